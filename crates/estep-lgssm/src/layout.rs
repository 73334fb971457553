//! How the rows are cut up. It depends on the data alone, so threads change no result.

use std::collections::HashMap;
use std::ops::Range;

use estep_em::Data;

use crate::moments::BATCH;

/// Whole sequences that one thread filters and smooths. Rows count from the start of the piece.
#[derive(Debug, Default)]
pub(crate) struct Piece {
    /// Where the piece lies in the data.
    pub(crate) rows: Range<usize>,
    /// The `runs` of each sequence.
    pub(crate) sequences: Vec<Range<usize>>,
    pub(crate) runs: Vec<Run>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) groups: Vec<Group>,
}

/// Consecutive rows of one sequence and one group.
#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) rows: Range<usize>,
    pub(crate) group: usize,
}

/// Consecutive rows that are one task outside the recursions.
#[derive(Debug)]
pub(crate) struct Block {
    pub(crate) rows: Range<usize>,
    pub(crate) groups: Range<usize>,
    /// The rows that begin a sequence, counted from the start of the block.
    pub(crate) first_rows: Vec<usize>,
    /// The row before each of the others.
    pub(crate) previous_rows: Vec<usize>,
}

/// The rows of a block that have the same cells observed.
#[derive(Debug)]
pub(crate) struct Group {
    /// Equal for groups with the same cells.
    pub(crate) pattern: usize,
    /// Counted from the start of the block.
    pub(crate) rows: Vec<usize>,
}

/// The pattern of rows with every cell.
pub(crate) const COMPLETE: usize = 0;
/// The pattern of rows with no cell.
pub(crate) const BLANK: usize = 1;

/// The fewest rows that are worth a thread.
const PIECE_ROWS: usize = 4096;

pub(crate) fn pieces(data: Data<'_>) -> Vec<Piece> {
    // Blocks of wide rows are shorter, so that there are enough of them to share out.
    let block_rows = BATCH * (128 / data.columns()).clamp(2, 16);
    let mut pieces = Vec::new();
    let mut sequences = data.sequences().peekable();
    while let Some(start) = sequences.peek().map(|rows| rows.start) {
        let mut piece = Piece { rows: start..start, ..Piece::default() };
        let mut patterns = Patterns::default();
        while let Some(rows) = sequences.next_if(|rows| rows.start - start < PIECE_ROWS) {
            piece.add_sequence(data, rows, block_rows, &mut patterns);
        }
        pieces.push(piece);
    }
    pieces
}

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
    fn add_sequence(
        &mut self,
        data: Data<'_>,
        sequence: Range<usize>,
        block_rows: usize,
        patterns: &mut Patterns,
    ) {
        let (origin, first_run) = (self.rows.start, self.runs.len());
        self.rows.end = sequence.end;
        let (first, end) = (sequence.start - origin, sequence.end - origin);
        let mut row = first;
        while row < end {
            if row == self.blocks.len() * block_rows {
                let groups = self.groups.len()..self.groups.len();
                self.blocks.push(Block {
                    rows: row..row,
                    groups,
                    first_rows: Vec::new(),
                    previous_rows: Vec::new(),
                });
            }
            let limit = end.min(self.blocks.len() * block_rows);
            let pattern = patterns.of(data.row(origin + row));
            let changes = |next: &usize| patterns.of(data.row(origin + next)) != pattern;
            let stop = if data.has_missing() {
                (row + 1..limit).find(changes).unwrap_or(limit)
            } else {
                limit
            };

            let block = self.blocks.last_mut().expect("a block was opened");
            if patterns.latest_groups.len() <= pattern {
                patterns.latest_groups.resize(pattern + 1, None);
            }
            let latest = &mut patterns.latest_groups[pattern];
            let group = latest.filter(|group| block.groups.contains(group)).unwrap_or_else(|| {
                self.groups.push(Group { pattern, rows: Vec::new() });
                self.groups.len() - 1
            });
            *latest = Some(group);
            self.groups[group].rows.extend(row - block.rows.start..stop - block.rows.start);
            self.runs.push(Run { rows: row..stop, group });
            (block.rows.end, block.groups.end) = (stop, self.groups.len());
            if row == first {
                block.first_rows.push(row - block.rows.start);
            }
            block.previous_rows.extend(row.max(first + 1) - 1..stop - 1);
            row = stop;
        }
        self.sequences.push(first_run..self.runs.len());
    }
}
