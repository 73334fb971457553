//! One time, and its place in the calendar.

use jiff::civil::{Date, DateTime, datetime};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

/// In nanoseconds.
pub(super) const SECOND: i128 = 1_000_000_000;
pub(super) const DAY: i128 = 86_400 * SECOND;
/// A time that is a plain number is held to this many decimals, as a whole number.
pub(super) const DECIMALS: u32 = 18;

const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);

/// A date with its time of day, or a plain number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// The nanoseconds from the start of 1970 on the local clock, or 10¹⁸ times the number.
    pub local: i128,
    /// The seconds by which the local clock is ahead of UTC, or 0 if that is not known.
    pub offset: i32,
}

impl Moment {
    pub(super) fn of(time: DateTime, offset: i32) -> Self {
        Self { local: time.duration_since(EPOCH).as_nanos(), offset }
    }

    /// The seconds from the start of 1970 to that of a date.
    pub(super) fn seconds_at(date: Date) -> i64 {
        date.duration_since(EPOCH.date()).as_secs()
    }

    /// The same time in UTC, which orders the rows when clocks change.
    #[inline]
    pub fn instant(self) -> i128 {
        self.local - i128::from(self.offset) * SECOND
    }

    /// There is none beyond the years ±9999.
    pub(super) fn civil(self) -> Option<DateTime> {
        let since = SignedDuration::try_from_nanos_i128(self.local)?;
        // A timestamp is much quicker to convert, but cannot hold a date such as 9999-12-31.
        let quick = Timestamp::from_duration(since).map(|time| Offset::UTC.to_datetime(time));
        quick.or_else(|_| EPOCH.checked_add(since)).ok()
    }

    /// The days from 1 January 1970.
    pub(super) fn day(self) -> i128 {
        self.local.div_euclid(DAY)
    }

    /// The months from the year 0.
    pub(super) fn month(self) -> Option<i128> {
        self.civil().map(|time| 12 * i128::from(time.year()) + i128::from(time.month()))
    }

    /// The weeks from Monday 29 December 1969, and the day within the week, from 0 for Monday.
    pub(super) fn week(self) -> (i128, i128) {
        let day = self.day() + 3;
        (day.div_euclid(7), day.rem_euclid(7))
    }

    /// The weekdays from that Monday, unless it is a Saturday or a Sunday.
    pub(super) fn weekday(self) -> Option<i128> {
        let (week, day) = self.week();
        (day < 5).then_some(5 * week + day)
    }
}

/// A plain number from 10¹⁸ times it, with at least this many decimals.
pub(super) fn number_text(scaled: i128, decimals: usize) -> String {
    let (size, one) = (scaled.unsigned_abs(), 10u128.pow(DECIMALS));
    let fraction = format!("{:018}", size % one);
    let fraction = &fraction[..fraction.trim_end_matches('0').len().max(decimals.min(18))];
    let (sign, point) =
        (if scaled < 0 { "-" } else { "" }, if fraction.is_empty() { "" } else { "." });
    format!("{sign}{}{point}{fraction}", size / one)
}
