//! A column of times that has been read.

use std::ops::Range;

use super::Step;
use super::moment::{DECIMALS, Moment, number_text};
use super::spelling::Spelling;

/// How the times of a column are written.
#[derive(Clone, Debug)]
pub(super) enum Writing {
    /// With at least this many decimals.
    Numbers(usize),
    /// With no spelling if they did not come as text.
    Dates(Option<Spelling>),
}

/// The time of each row: dates, or plain numbers.
#[derive(Clone, Debug)]
pub struct Times {
    /// Each is a [`Moment::local`] divided by the `unit`, or [`Self::BLANK`].
    pub(super) ticks: Vec<i64>,
    pub(super) unit: i128,
    /// The offset of each row, or one for all, or none.
    pub(super) offsets: Vec<i32>,
    pub(super) writing: Writing,
}

impl Times {
    /// The ticks of a row that has no time, as in NumPy.
    pub(super) const BLANK: i64 = i64::MIN;

    /// Dates as `ticks` of so many `nanoseconds` each, from the start of 1970 on the local clock. As in
    /// NumPy, `i64::MIN` is no time. `offsets` is empty, or has the seconds by which each is ahead of UTC.
    pub fn of_dates(ticks: Vec<i64>, nanoseconds: u32, offsets: Vec<i32>) -> Self {
        Self { ticks, unit: nanoseconds.into(), offsets, writing: Writing::Dates(None) }
    }

    pub(super) fn of_whole_numbers(ticks: Vec<i64>) -> Self {
        Self {
            ticks,
            unit: 10i128.pow(DECIMALS),
            offsets: Vec::new(),
            writing: Writing::Numbers(0),
        }
    }

    /// The times of some rows.
    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        let mut offsets = Vec::from_iter(rows.iter().filter_map(|&row| self.offset(row)));
        if offsets.windows(2).all(|pair| pair[0] == pair[1]) {
            offsets.truncate(1);
        }
        let ticks = rows.iter().map(|&row| self.ticks[row]).collect();
        Self { ticks, unit: self.unit, offsets, writing: self.writing.clone() }
    }

    #[inline]
    fn offset(&self, row: usize) -> Option<i32> {
        self.offsets.get(row).or(self.offsets.first()).copied()
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.ticks.len()
    }

    /// Whether they are dates, and not plain numbers.
    pub(crate) fn are_dates(&self) -> bool {
        matches!(self.writing, Writing::Dates(_))
    }

    /// The time of a row, unless it has none.
    #[inline]
    pub fn get(&self, row: usize) -> Option<Moment> {
        let (ticks, offset) = (self.ticks[row], self.offset(row).unwrap_or(0));
        (ticks != Self::BLANK).then(|| Moment { local: i128::from(ticks) * self.unit, offset })
    }

    /// The format of the dates, if a model file must record it to read later data in the same way.
    pub fn format(&self) -> Option<&str> {
        let Writing::Dates(Some(spelling)) = &self.writing else { return None };
        spelling.memorable()
    }

    /// A time as the column would write it, unless it is beyond the calendar.
    pub fn text(&self, time: Moment) -> Option<String> {
        match &self.writing {
            Writing::Numbers(decimals) => {
                let half = if time.local < 0 { -self.unit / 2 } else { self.unit / 2 };
                let ticks = time.local.checked_add(half)? / self.unit;
                let is_whole = *decimals == 0 && self.unit == 10i128.pow(DECIMALS);
                Some(if is_whole {
                    ticks.to_string()
                } else {
                    number_text(ticks * self.unit, *decimals)
                })
            }
            Writing::Dates(Some(spelling)) => spelling.write(time),
            Writing::Dates(None) => {
                let text = time.civil()?.to_string();
                Some(text.strip_suffix("T00:00:00").unwrap_or(&text).replace('T', " "))
            }
        }
    }

    /// [`Self::text`] for a message.
    pub(crate) fn shown(&self, time: Moment) -> String {
        self.text(time).unwrap_or_else(|| "a time beyond the calendar".to_owned())
    }

    /// Whether each of some rows has a time, which is plainly later than that of the row before.
    pub(crate) fn rise(&self, rows: Range<usize>) -> bool {
        let ticks = &self.ticks[rows];
        self.offsets.len() < 2 && ticks[0] != Self::BLANK && ticks.is_sorted_by(|a, b| a < b)
    }

    /// A quick test of whether two rows that have times are exactly one `step` apart. It fails where
    /// that takes the calendar or their offsets to tell.
    pub(crate) fn are_one_step_apart(&self, step: Step) -> impl Fn([usize; 2]) -> bool {
        let ticks = match step {
            Step::Duration(gap) | Step::Number(gap) if gap % self.unit == 0 => {
                i64::try_from(gap / self.unit).ok().filter(|_| self.offsets.len() < 2)
            }
            _ => None,
        };
        move |[from, to]| ticks.is_some() && self.ticks[to].checked_sub(self.ticks[from]) == ticks
    }

    /// The gap between all neighbours within each of some ranges of rows, if it is always the same,
    /// is positive, and no row lacks a time.
    pub(crate) fn even_gap(&self, ranges: impl Iterator<Item = Range<usize>>) -> Option<i128> {
        let mut gap = None;
        for rows in ranges {
            let ticks = &self.ticks[rows];
            let gaps = ticks.iter().zip(&ticks[1..]).map(|(from, to)| to.saturating_sub(*from));
            gap = gap.or(gaps.clone().next());
            if ticks[0] == Self::BLANK || !gaps.into_iter().all(|found| Some(found) == gap) {
                return None;
            }
        }
        let is_even = |&gap: &i64| 0 < gap && gap < i64::MAX && self.offsets.len() < 2;
        gap.filter(is_even).map(|gap| i128::from(gap) * self.unit)
    }
}
