//! Where each row goes: to its sequence, and within that to the step of its time.

use std::ops::Range;

use super::Needs;
use crate::time::{Moment, Pace, Step, Times, infer_step};
use crate::{Error, Part, Result, Schema};

/// Stands for "no row": in [`Order::positions`] for a given row that was dropped, having neither a
/// time nor values, and in [`Order::sources`] for an absent time step.
pub const NO_ROW: usize = usize::MAX;
/// The most cells that absent steps may add: 400 MB.
pub(super) const MAX_ABSENT_CELLS: usize = 50_000_000;
/// How many rows at the end of a sequence are used to extrapolate its times.
const RECENT_ROWS: usize = 24;

/// How the rows as they were given relate to the arranged ones.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Order {
    /// The number of arranged rows in each sequence.
    pub lengths: Vec<usize>,
    /// The number that each of those sequences had as it was given.
    pub sequences: Vec<usize>,
    /// The name of each sequence by that number, if a column of groups gave them.
    pub groups: Vec<String>,
    /// The arranged place of each given row, or [`NO_ROW`]. It is empty if no row moved.
    pub positions: Vec<usize>,
    /// The given row at each arranged place, or [`NO_ROW`]. It is empty likewise.
    pub sources: Vec<usize>,
    /// The times of the given rows.
    pub times: Option<Times>,
    /// The step, unless the times are only labels, or no sequence has two rows to show one.
    pub step: Option<Step>,
}

pub(super) fn time_fault(row: usize, reason: String) -> Error {
    Error::Value { row, part: Part::Time, reason }
}

fn ranges(lengths: &[usize]) -> impl Iterator<Item = Range<usize>> + Clone {
    lengths.iter().scan(0, |end, length| {
        *end += length;
        Some(*end - length..*end)
    })
}

impl Order {
    pub(super) fn new(
        (runs, groups, times): (&[(usize, usize)], Vec<String>, Option<Times>),
        (schema, needs, may_be_labels): (&Schema, &Needs, bool),
        is_blank: &dyn Fn(usize) -> bool,
    ) -> Result<Self> {
        let as_they_come = schema.step.filter(|&step| needs.is_ordered && step == Step::Row);
        let mut order = Self::by_sequence(runs, &[]);
        if let Some(times) = times.as_ref().filter(|_| needs.is_ordered && as_they_come.is_none()) {
            match Self::by_sequence(runs, &groups).by_time(times, schema, needs, is_blank) {
                Err(_) if may_be_labels => {}
                timed => order = timed?,
            }
        }
        if !order.sources.is_empty() {
            let rows = runs.iter().map(|run| run.1).sum();
            order.positions = vec![NO_ROW; rows];
            let given = order.sources.iter().enumerate().filter(|(_, row)| **row != NO_ROW);
            given.for_each(|(place, &row)| order.positions[row] = place);
            if order.sources.iter().copied().eq(0..rows) {
                (order.positions, order.sources) = (Vec::new(), Vec::new());
            }
        }
        Ok(Self { step: order.step.or(as_they_come), groups, times, ..order })
    }

    /// Gathers the rows of each sequence. Sequences are sorted by any `names`, so that shuffling
    /// the rows of a table with times leaves the result exactly the same.
    fn by_sequence(runs: &[(usize, usize)], names: &[String]) -> Self {
        let mut sequences: Vec<usize> =
            (0..runs.iter().map(|run| run.0 + 1).max().unwrap_or(0)).collect();
        // Shorter names first keep 9 before 10.
        sequences.sort_by_key(|&sequence| names.get(sequence).map(|name| (name.len(), name)));
        let mut counts = vec![0; sequences.len()];
        runs.iter().for_each(|&(sequence, length)| counts[sequence] += length);
        sequences.retain(|&sequence| counts[sequence] > 0);
        let lengths: Vec<usize> = sequences.iter().map(|&sequence| counts[sequence]).collect();
        let mut sources = Vec::new();
        if !runs.iter().map(|run| run.0).eq(sequences.iter().copied()) {
            let mut next = counts;
            sequences
                .iter()
                .zip(ranges(&lengths))
                .for_each(|(&sequence, rows)| next[sequence] = rows.start);
            sources.resize(lengths.iter().sum(), 0);
            let of_rows =
                runs.iter().flat_map(|&(sequence, length)| std::iter::repeat_n(sequence, length));
            for (row, sequence) in of_rows.enumerate() {
                sources[next[sequence]] = row;
                next[sequence] += 1;
            }
        }
        Self { lengths, sequences, sources, ..Self::default() }
    }

    /// The same with each sequence in the order of its times, and a place for each absent step.
    fn by_time(
        mut self,
        times: &Times,
        schema: &Schema,
        needs: &Needs,
        is_blank: &dyn Fn(usize) -> bool,
    ) -> Result<Self> {
        let are_dates = times.are_dates();
        schema.step.map_or(Ok(()), |step| step.require_kind(times))?;
        // Rows that are in order and evenly spaced stay where they are.
        if self.sources.is_empty()
            && let Some(gap) = times.even_gap(ranges(&self.lengths))
            && let Some(step) = Step::of_even(gap, are_dates)
            && schema.step.is_none_or(|given| given == step)
        {
            return Ok(Self { step: Some(step), ..self });
        }

        if !(self.sources.is_empty() && self.ranges().all(|rows| times.rise(rows))) {
            self.sort(times, is_blank)?;
        }
        let moment = |row: usize| times.get(row).expect("it has a time");
        let moments = |[from, to]: [usize; 2]| [moment(from), moment(to)];
        let pairs = self.ranges().flat_map(|rows| self.neighbours(rows)).map(moments);
        let step = schema.step.or_else(|| infer_step(pairs, are_dates, &needs.seasons));
        if schema.step.is_none() && step == Some(Step::Uneven) && !needs.seasons.is_empty() {
            let reason = "the times are uneven, but a season needs even steps; name the step, as in \
                          --step 1d, or add --step uneven to make each row a step";
            return Err(time_fault(self.source(0), reason.to_owned()));
        }

        let (mut sources, mut lengths) = (Vec::with_capacity(times.rows()), Vec::new());
        let mut room = MAX_ABSENT_CELLS / (schema.columns + schema.input_columns + 2);
        let grid = step.unwrap_or(Step::Uneven);
        let are_one_step_apart = times.are_one_step_apart(grid);
        for rows in self.ranges() {
            let start = sources.len();
            sources.push(self.source(rows.start));
            for pair in self.neighbours(rows) {
                if !are_one_step_apart(pair) {
                    let absent = grid.absent(times, moments(pair), room);
                    let absent = absent.map_err(|reason| time_fault(pair[1], reason))?;
                    sources.extend(std::iter::repeat_n(NO_ROW, absent));
                    room -= absent;
                }
                sources.push(pair[1]);
            }
            lengths.push(sources.len() - start);
        }
        Ok(Self { sources, lengths, step, ..self })
    }

    /// The given row numbers of each pair of consecutive arranged rows.
    fn neighbours(&self, places: Range<usize>) -> impl Iterator<Item = [usize; 2]> + Clone {
        (places.start + 1..places.end).map(|place| [self.source(place - 1), self.source(place)])
    }

    /// Puts each sequence in the order of its times, none of which may be repeated. Rows that are
    /// blank and have no time are left out.
    fn sort(&mut self, times: &Times, is_blank: &dyn Fn(usize) -> bool) -> Result<()> {
        let (mut sorted, mut lengths, mut sequences) =
            (Vec::with_capacity(times.rows()), Vec::new(), Vec::new());
        for (rows, &sequence) in ranges(&self.lengths).zip(&self.sequences) {
            let start = sorted.len();
            for row in rows.map(|place| self.source(place)) {
                match times.get(row) {
                    Some(_) => sorted.push(row),
                    None if is_blank(row) => {}
                    None => return Err(time_fault(row, "the row has no time".to_owned())),
                }
            }
            sorted[start..].sort_by_key(|&row| times.get(row).map(Moment::instant));
            if sorted.len() > start {
                lengths.push(sorted.len() - start);
                sequences.push(sequence);
            }
        }
        if sorted.is_empty() {
            return Err(time_fault(0, "no row has a time".to_owned()));
        }
        (self.sources, self.lengths, self.sequences) = (sorted, lengths, sequences);
        let pairs = self.ranges().flat_map(|rows| self.neighbours(rows));
        let repeats = pairs.filter_map(|[from, to]| {
            let time = times.get(to)?;
            (times.get(from)?.instant() == time.instant()).then_some((to, time))
        });
        match repeats.min_by_key(|(_, time)| time.instant()) {
            Some((row, time)) => Err(repeated(row, &times.shown(time))),
            None => Ok(()),
        }
    }

    /// Whether the arranged rows are other than the given ones.
    pub fn has_moved(&self) -> bool {
        !self.positions.is_empty()
    }

    /// The arranged place of a given row, or [`NO_ROW`].
    pub fn position(&self, row: usize) -> usize {
        self.positions.get(row).copied().unwrap_or(row)
    }

    /// The given row at an arranged place, or [`NO_ROW`].
    #[inline]
    pub fn source(&self, place: usize) -> usize {
        self.sources.get(place).copied().unwrap_or(place)
    }

    /// The given row at an arranged place, or at the last before it that has one.
    pub fn nearest_source(&self, place: usize) -> usize {
        let place = place.min(self.lengths.iter().sum::<usize>().saturating_sub(1));
        (0..=place).rev().map(|place| self.source(place)).find(|&row| row != NO_ROW).unwrap_or(0)
    }

    /// The arranged rows of each sequence.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        ranges(&self.lengths)
    }

    /// The last time and the step of these arranged rows of one sequence, if they are evenly
    /// spaced.
    pub fn pace(&self, rows: Range<usize>) -> Option<Pace> {
        let times = self.times.as_ref()?;
        let given = rows.rev().map(|place| self.source(place)).filter(|&row| row != NO_ROW);
        let mut latest: Vec<Moment> =
            given.take(RECENT_ROWS).map(|row| times.get(row)).collect::<Option<_>>()?;
        latest.reverse();
        let step = self.step.filter(|&step| step != Step::Row).or_else(|| {
            let pairs = latest.windows(2).map(|pair| [pair[0], pair[1]]);
            let is_rising = pairs.clone().all(|[from, to]| from.instant() < to.instant());
            is_rising.then(|| infer_step(pairs, times.are_dates(), &[]))?
        })?;
        Pace::after(&latest, step)
    }

    /// The number of absent steps between the `earlier` rows of one sequence in their order, and these
    /// arranged `rows`. It is `None` unless both have times, and these come later on the same steps.
    pub fn steps_after(&self, rows: Range<usize>, earlier: (&Self, Range<usize>)) -> Option<usize> {
        let (times, known) = (self.times.as_ref()?, earlier.0.times.as_ref()?);
        let step = earlier.0.step.filter(|_| times.are_dates() == known.are_dates())?;
        let from = known.get(earlier.0.source(earlier.1.last()?))?;
        let to = times.get(self.source(rows.start)).filter(|to| to.instant() > from.instant())?;
        usize::try_from(step.count(from, to)? - 1).ok()
    }

    /// The time of each arranged row, absent ones included.
    pub fn moments(&self) -> Vec<Option<Moment>> {
        let mut moments = Vec::new();
        let Some(times) = &self.times else { return moments };
        for rows in self.ranges() {
            let (mut last, mut pace) = (rows.start, None);
            for place in rows.clone() {
                moments.push(match self.source(place) {
                    NO_ROW => {
                        pace = pace.or_else(|| self.pace(rows.start..last + 1));
                        pace.and_then(|pace| pace.ahead(place - last))
                    }
                    row => {
                        (last, pace) = (place, None);
                        times.get(row)
                    }
                });
            }
        }
        moments
    }

    /// Moves the cells of each given row to its place, and fills the absent rows. It works in place,
    /// one cycle of the permutation at a time.
    pub(super) fn move_cells<T: Copy>(&self, cells: &mut Vec<T>, filler: T) {
        let (given, arranged) = (self.positions.len(), self.sources.len());
        let width = cells.len() / given;
        if width == 0 {
            return;
        }
        // If the rows are already in order, they only shift towards the end to make room for the
        // absent ones.
        if self.positions.is_sorted() && self.positions[given - 1] != NO_ROW {
            cells.resize(arranged * width, filler);
            let mut end = arranged;
            for run in self.sources.rsplit(|&row| row == NO_ROW) {
                let start = end - run.len();
                if let Some(&row) = run.first() {
                    cells.copy_within(row * width..(row + run.len()) * width, start * width);
                }
                end = start.saturating_sub(1);
                cells[end * width..start * width].fill(filler);
            }
            return;
        }
        // Complete the permutation: dropped rows go beyond the end, and filler rows that are
        // appended there go to the absent places.
        let mut left_out = arranged..;
        let kept = self.positions.iter().map(|&place| match place {
            NO_ROW => left_out.next().unwrap_or(place),
            place => place,
        });
        let absent = (0..arranged).filter(|&place| self.sources[place] == NO_ROW);
        let mut targets: Vec<usize> = kept.chain(absent).collect();
        cells.resize(targets.len() * width, filler);
        for row in 0..targets.len() {
            while targets[row] != row {
                let target = targets[row];
                (0..width).for_each(|j| cells.swap(row * width + j, target * width + j));
                targets.swap(row, target);
            }
        }
        cells.truncate(arranged * width);
    }
}

pub(super) fn repeated(row: usize, time: &str) -> Error {
    let reason = format!(
        "the time {time} is repeated; if the rows are of several sequences, tell them apart with \
         --group or --by, or else add --step row to take the rows as they come"
    );
    time_fault(row, reason)
}

impl Step {
    /// Refuses a calendar step for times that are plain numbers, and a numeric step for dates.
    pub(super) fn require_kind(self, times: &Times) -> Result<()> {
        let (found, example) = match self.needs_dates() {
            Some(true) if !times.are_dates() => ("plain numbers", "1"),
            Some(false) if times.are_dates() => ("dates", "1d"),
            _ => return Ok(()),
        };
        let reason = format!(
            "the times are {found}, but the step is {self}; name one such as --step {example}"
        );
        Err(time_fault(0, reason))
    }

    /// The number of absent time steps between two consecutive rows. More than `room` is an error.
    #[inline]
    pub(super) fn absent(
        self,
        times: &Times,
        [from, to]: [Moment; 2],
        room: usize,
    ) -> std::result::Result<usize, String> {
        let fault = match self.count(from, to) {
            Some(count) if (1..=room as i128 + 1).contains(&count) => return Ok(count as usize - 1),
            Some(..=0) => "in the same step as".to_owned(),
            Some(count) => format!("{count} steps, more than memory would hold, after"),
            None => "not a whole number of steps after".to_owned(),
        };
        let (from, to) = (times.shown(from), times.shown(to));
        Err(format!(
            "with {}, the time {to} is {fault} {from}; name another --step, or add --step uneven \
             to make each row a step",
            self.description()
        ))
    }
}
