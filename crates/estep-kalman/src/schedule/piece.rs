//! How the rows of a piece are cut up, by position and by which cells they have.

use std::collections::HashMap;
use std::ops::Range;

use estep_numeric::Data;
use estep_numeric::moments::BLOCK_ROWS;

use super::row_list::RowList;

/// Sequences that one thread filters and smooths. Rows count from the start of the piece.
#[derive(Debug, Default)]
pub(crate) struct Piece {
    /// Where the piece lies in the data.
    pub(crate) rows: Range<usize>,
    /// The rows that count towards the log-likelihood and the statistics: all but the margins, where a
    /// window overlaps its neighbours.
    pub(crate) counted: Range<usize>,
    pub(crate) observed_cells: usize,
    /// The `runs` of each sequence.
    pub(crate) sequences: Vec<Range<usize>>,
    pub(crate) runs: Vec<Run>,
    pub(crate) tasks: Vec<Task>,
    pub(crate) groups: Vec<Group>,
}

/// Consecutive rows of one sequence and one group.
#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) rows: Range<usize>,
    pub(crate) group: usize,
}

/// Consecutive rows that one thread reduces before the filter, and adds up after the smoother.
#[derive(Debug)]
pub(crate) struct Task {
    pub(crate) rows: Range<usize>,
    pub(crate) groups: Range<usize>,
    /// The rows that begin a sequence, counted from the start of the task.
    pub(crate) first_rows: RowList,
    /// Row t − 1, for each row t of the task that does not begin a sequence. These count from the start
    /// of the piece.
    pub(crate) previous_rows: RowList,
}

/// The rows of a task that have the same cells observed.
#[derive(Debug)]
pub(crate) struct Group {
    /// Equal for groups with the same cells.
    pub(crate) pattern: usize,
    /// Counted from the start of the task.
    pub(crate) rows: RowList,
}

/// The pattern of rows with every cell.
pub(crate) const COMPLETE: usize = 0;
/// The pattern of rows with no cell.
pub(crate) const BLANK: usize = 1;

/// Numbers the sets of observed cells, and remembers the latest group of each.
#[derive(Default)]
struct Patterns {
    numbers: HashMap<Vec<u8>, usize>,
    mask: Vec<u8>,
    latest_groups: Vec<Option<usize>>,
}

impl Patterns {
    fn of(&mut self, row: &[f64]) -> usize {
        match row.iter().filter(|value| value.is_nan()).count() {
            0 => return COMPLETE,
            missing if missing == row.len() => return BLANK,
            _ => {}
        }
        self.mask.clear();
        self.mask.extend(
            row.chunks(8)
                .map(|cells| cells.iter().fold(0, |bits, x| bits << 1 | u8::from(x.is_nan()))),
        );
        let fresh = BLANK + 1 + self.numbers.len();
        self.numbers
            .get(&self.mask)
            .copied()
            .unwrap_or_else(|| *self.numbers.entry(self.mask.clone()).or_insert(fresh))
    }
}

impl Piece {
    pub(crate) fn new(data: Data<'_>, sequences: &[Range<usize>], counted: Range<usize>) -> Self {
        let start = sequences[0].start;
        let counted = counted.start - start..counted.end - start;
        let mut piece = Self { rows: start..start, counted, ..Self::default() };
        let mut patterns = Patterns::default();
        sequences.iter().for_each(|rows| piece.add_sequence(data, rows.clone(), &mut patterns));
        piece
    }

    /// The indices of the tasks that are not margins.
    pub(crate) fn counted_tasks(&self) -> Range<usize> {
        let at = |row| self.tasks.partition_point(|task| task.rows.start < row);
        at(self.counted.start)..at(self.counted.end)
    }

    /// The row at which the latest task is full.
    fn task_limit(&self, columns: usize) -> usize {
        let Some(start) = self.tasks.last().map(|task| task.rows.start) else { return 0 };
        // Tasks of wide rows are shorter, so that there are enough of them to share out.
        let most = start + BLOCK_ROWS * (128 / columns).clamp(2, 16);
        [self.counted.start, self.counted.end]
            .into_iter()
            .filter(|&edge| edge > start)
            .fold(most, usize::min)
    }

    fn add_sequence(&mut self, data: Data<'_>, sequence: Range<usize>, patterns: &mut Patterns) {
        let (origin, first_run) = (self.rows.start, self.runs.len());
        self.rows.end = sequence.end;
        let (first, end) = (sequence.start - origin, sequence.end - origin);
        let mut row = first;
        while row < end {
            if row == self.task_limit(data.columns()) {
                let groups = self.groups.len()..self.groups.len();
                self.tasks.push(Task {
                    rows: row..row,
                    groups,
                    first_rows: RowList::default(),
                    previous_rows: RowList::default(),
                });
            }
            let limit = end.min(self.task_limit(data.columns()));
            let pattern = patterns.of(data.row(origin + row));
            let changes = |next: &usize| patterns.of(data.row(origin + next)) != pattern;
            let stop = if data.has_missing() {
                (row + 1..limit).find(changes).unwrap_or(limit)
            } else {
                limit
            };
            let cells = data.row(origin + row).iter().filter(|value| !value.is_nan()).count();
            self.observed_cells += cells * (stop - row);

            let task = self.tasks.last_mut().expect("a task was opened");
            if patterns.latest_groups.len() <= pattern {
                patterns.latest_groups.resize(pattern + 1, None);
            }
            let latest = &mut patterns.latest_groups[pattern];
            let group = latest.filter(|group| task.groups.contains(group)).unwrap_or_else(|| {
                self.groups.push(Group { pattern, rows: RowList::default() });
                self.groups.len() - 1
            });
            *latest = Some(group);
            self.groups[group].rows.push(row - task.rows.start..stop - task.rows.start);
            self.runs.push(Run { rows: row..stop, group });
            (task.rows.end, task.groups.end) = (stop, self.groups.len());
            if row == first {
                task.first_rows.push(row - task.rows.start..row - task.rows.start + 1);
            }
            task.previous_rows.push(row.max(first + 1) - 1..stop - 1);
            row = stop;
        }
        self.sequences.push(first_run..self.runs.len());
    }
}
