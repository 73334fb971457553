//! The step from one row to the next.

use std::fmt;
use std::str::FromStr;

use jiff::{SignedDuration, Span, SpanRelativeTo};

use super::moment::{DAY, DECIMALS, Moment, SECOND, number_text};
use crate::text::quoted;
use crate::{Error, Result};

/// A gap may miss a whole number of steps by one part in this many of a step, since clocks jitter,
/// weekly figures move with holidays, and decimal years are rounded.
const SLACK: i128 = 5;

/// What one row of a sequence stands for. It is written `1d`, `15min`, `3mo`, `0.25`, `row`, ..
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// `row`: the rows as they come, whatever their times.
    Row,
    /// `uneven`: the rows in the order of their times, with none absent.
    Uneven,
    /// `workday`: the same where weekends and holidays have no rows. Forecasts skip the weekends.
    Workday,
    /// `weekday`: each day from Monday to Friday, so that a holiday is a missing row.
    Weekday,
    /// So many nanoseconds.
    Duration(i128),
    /// So many calendar months.
    Months(i32),
    /// 10¹⁸ times the gap between times that are plain numbers.
    Number(i128),
}

/// The whole number of `step`s that a `gap` is, if it is near one.
fn multiple(gap: i128, step: i128) -> Option<i128> {
    if gap == step {
        return Some(1);
    }
    let count = (gap + step / 2).checked_div(step)?;
    ((gap - count * step).abs() <= step / SLACK).then_some(count)
}

impl Step {
    /// Whether it needs dates, or plain numbers, or will do with either.
    pub(crate) fn needs_dates(self) -> Option<bool> {
        match self {
            Self::Row | Self::Uneven => None,
            Self::Number(_) => Some(false),
            _ => Some(true),
        }
    }

    /// The step of rows that are all `gap` apart. It is `None` for dates 27 days or more apart,
    /// which may be calendar months.
    pub(crate) fn of_even(gap: i128, are_dates: bool) -> Option<Self> {
        match are_dates {
            true => (gap < 27 * DAY).then_some(Self::Duration(gap)),
            false => Some(Self::Number(gap)),
        }
    }

    /// The steps from one time to a later one, unless that lies between two steps.
    #[inline]
    pub(crate) fn count(self, from: Moment, to: Moment) -> Option<i128> {
        let divided = |gap: i128, step: i128| (gap.checked_rem(step)? == 0).then(|| gap / step);
        match self {
            Self::Row | Self::Uneven | Self::Workday => Some(1),
            Self::Weekday => Some(to.weekday()? - from.weekday()?),
            Self::Months(months) => divided(to.month()? - from.month()?, months.into()),
            Self::Number(step) => multiple(to.local - from.local, step),
            // A step of whole days ignores the time of day.
            Self::Duration(step) => multiple(to.instant() - from.instant(), step)
                .or_else(|| divided(to.day() - from.day(), divided(step, DAY)?)),
        }
    }

    /// Whether the times that follow keep the hour of the local clock when that changes.
    pub fn follows_the_calendar(self) -> bool {
        self != Self::Uneven && !matches!(self, Self::Duration(step) if step % DAY != 0)
    }

    /// The step of a whole data set, given the steps that were inferred from two parts of it.
    #[must_use]
    pub fn shared_with(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Duration(a), Self::Duration(b)) => Self::Duration(a.min(b)),
            (Self::Number(a), Self::Number(b)) => Self::Number(a.min(b)),
            (Self::Months(a), Self::Months(b)) => Self::Months(a.min(b)),
            (Self::Workday | Self::Weekday, Self::Duration(DAY))
            | (Self::Duration(DAY), Self::Workday | Self::Weekday) => Self::Duration(DAY),
            _ => Self::Uneven,
        }
    }

    /// The step in words, such as `a step of 3 months`.
    pub(crate) fn description(self) -> String {
        match self {
            Self::Row => "a step for each row, as they come".to_owned(),
            Self::Uneven => "a step for each row, as the times are uneven".to_owned(),
            Self::Workday => "a step of 1 working day, without weekends and holidays".to_owned(),
            Self::Weekday => "a step of 1 weekday, without weekends".to_owned(),
            Self::Number(_) => format!("a step of {self}"),
            Self::Duration(_) | Self::Months(_) => {
                let (amount, _, unit) = self.in_units();
                format!("a step of {amount} {unit}{}", if amount == "1" { "" } else { "s" })
            }
        }
    }

    /// An amount of the largest unit that divides it, with the unit's short and long names.
    fn in_units(self) -> (String, &'static str, &'static str) {
        let (size, units): (i128, &[_]) = match self {
            Self::Months(months) => (months.into(), &[(12, "y", "year"), (1, "mo", "month")]),
            Self::Duration(step) => (
                step,
                &[
                    (7 * DAY, "w", "week"),
                    (DAY, "d", "day"),
                    (3600 * SECOND, "h", "hour"),
                    (60 * SECOND, "min", "minute"),
                ],
            ),
            _ => (0, &[]),
        };
        match units.iter().find(|unit| size % unit.0 == 0) {
            Some(&(unit, short, long)) => ((size / unit).to_string(), short, long),
            None => (number_text(size * SECOND, 0), "s", "second"),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Row => f.write_str("row"),
            Self::Uneven => f.write_str("uneven"),
            Self::Workday => f.write_str("workday"),
            Self::Weekday => f.write_str("weekday"),
            Self::Number(step) => f.write_str(&number_text(step, 0)),
            Self::Duration(_) | Self::Months(_) => {
                let (amount, unit, _) = self.in_units();
                write!(f, "{amount}{unit}")
            }
        }
    }
}

impl FromStr for Step {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = [Self::Row, Self::Uneven, Self::Workday, Self::Weekday];
        let number = || {
            let digits = text.parse::<f64>().ok()?.to_string();
            let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
            let width = DECIMALS as usize;
            let step: i128 = format!("{whole}{fraction:0<width$.width$}").parse().ok()?;
            (1..10i128.pow(2 * DECIMALS)).contains(&step).then_some(Self::Number(step))
        };
        let span = || {
            // To jiff `1M` is a minute, and to pandas a month.
            let span = text
                .parse::<Span>()
                .ok()
                .filter(|span| span.is_positive() && !text.ends_with('M'))?;
            let (months, rest) =
                (12 * i32::from(span.get_years()) + span.get_months(), span.years(0).months(0));
            let rest = rest.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
            match (months, rest) {
                (0, _) => Some(Self::Duration(rest.as_nanos())),
                (_, SignedDuration::ZERO) => Some(Self::Months(months)),
                _ => None,
            }
        };
        let found = named.into_iter().find(|step| step.to_string() == text);
        found.or_else(number).or_else(span).ok_or_else(|| {
            let known = "1d, 15min, 3mo or 1y, a positive number, workday, weekday, uneven or row";
            Error::parameter("step", format!("{} is not a step such as {known}", quoted(text)))
        })
    }
}

/// The last time of a sequence and its step, from which the times of a forecast follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pace {
    pub(crate) last: Moment,
    pub(crate) step: Step,
    /// The day of the month that monthly rows fall on, or the last day of a shorter month.
    day_of_month: i8,
}

impl Pace {
    /// The pace after the last of `times`, unless there are none.
    pub(crate) fn after(times: &[Moment], step: Step) -> Option<Self> {
        let mut counts = [0; 32];
        let dates = times.iter().filter(|_| matches!(step, Step::Months(_)));
        for date in dates.filter_map(|time| time.civil()) {
            // The last day of a short month stands for any later day too.
            let latest = if date.day() == date.days_in_month() { 31 } else { date.day() };
            (date.day()..=latest).for_each(|day| counts[day as usize] += 1);
        }
        let day_of_month = (1..=31).max_by_key(|&day: &i8| counts[day as usize])?;
        Some(Self { last: *times.last()?, step, day_of_month })
    }

    /// The step that it takes.
    pub fn step(&self) -> Step {
        self.step
    }

    /// The time so many steps on, unless the steps are uneven or it is beyond the calendar.
    pub fn ahead(&self, steps: usize) -> Option<Moment> {
        let (last, steps) = (self.last, steps as i128);
        let local = match self.step {
            Step::Row | Step::Uneven => return None,
            Step::Duration(step) | Step::Number(step) => {
                last.local.checked_add(step.checked_mul(steps)?)?
            }
            Step::Workday | Step::Weekday => {
                let (week, day) = last.week();
                let later = day.min(4) + steps;
                let days = 7 * (week + later / 5) + later % 5 - (7 * week + day);
                last.local + days * DAY
            }
            Step::Months(months) => {
                let months = i64::try_from(i128::from(months) * steps).ok()?;
                let span = Span::new().try_months(months).ok()?;
                let month = last.civil()?.first_of_month().checked_add(span).ok()?;
                let day = self.day_of_month.min(month.days_in_month());
                Moment::of(month.with().day(day).build().ok()?, 0).local
            }
        };
        Some(Moment { local, ..last })
    }
}
