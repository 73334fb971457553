//! A shortcut for ISO dates and times that are all written alike, as those of long series are.
//!
//! A row mostly has the month of the row before, so only what follows that is read.

use jiff::civil::Date;

use super::Times;
use super::moment::{Moment, SECOND};
use super::spelling::{ISO, Reader, Spelling};
use super::times::Writing;

/// Cells of one length, whose marks are those of the first: `2024-01-31`, and then any of `T23:59`,
/// `:59`, `.999` and a zone.
#[derive(Clone, Debug)]
pub(super) struct IsoCells {
    first: Vec<u8>,
    /// Where the digits of the time of day end.
    end_of_clock: usize,
    /// How the latest cell begins, as in `2024-01-`, with that month's days and first second.
    month: [u8; 8],
    days_in_month: i64,
    start_of_month: i64,
    ticks_per_second: i64,
    /// The ticks in the last digit of a fraction.
    last_digit: i64,
    pub(super) times: Times,
}

impl IsoCells {
    /// For cells like this one, which is not yet taken in, if they could be written again exactly.
    pub(super) fn like(cell: &str) -> Option<Self> {
        let time = Reader::new(ISO).read(cell)?;
        let (spelling, alike) = Spelling::like(ISO, &[(cell, time)]);
        let clock = cell.get(11..).unwrap_or_default();
        let length =
            clock.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b':' | b'.')).count();
        let decimals = length.saturating_sub(9) as u32;
        let places = if decimals > 6 { 9 } else { 6 };
        let (ticks_per_second, writing) = (10i64.pow(places), Writing::Dates(Some(spelling)));
        let unit = SECOND / i128::from(ticks_per_second);
        let mut cells = Self {
            first: cell.into(),
            end_of_clock: if length == 0 { 10 } else { 11 + length },
            month: [0; 8],
            days_in_month: 0,
            start_of_month: 0,
            ticks_per_second,
            last_digit: 10i64.pow(places.checked_sub(decimals)?),
            times: Times { ticks: Vec::new(), unit, offsets: vec![time.offset], writing },
        };
        let is_padded =
            cell.len() >= 10 && matches!(length, 0 | 5 | 8 | 10..) && !cell.ends_with('M');
        let agrees = is_padded
            && cells.read(cell.as_bytes()).map(|ticks| i128::from(ticks) * unit)
                == Some(time.local);
        (alike == 1 && agrees).then_some(cells)
    }

    /// Takes in a cell, unless it is not like the first.
    #[inline]
    pub(super) fn push(&mut self, cell: &str) -> bool {
        self.read(cell.as_bytes()).map(|ticks| self.times.ticks.push(ticks)).is_some()
    }

    #[inline]
    fn read(&mut self, cell: &[u8]) -> Option<i64> {
        let (month, end) =
            (cell.first_chunk().filter(|_| cell.len() == self.first.len())?, self.end_of_clock);
        if *month != self.month {
            self.enter(month)?;
        }
        // A zone is too short to repay a call to `memcmp`.
        if cell[end..].iter().zip(&self.first[end..]).any(|(found, first)| found != first) {
            return None;
        }
        let (day, clock) = cell.get(8..end)?.split_first_chunk()?;
        let day = below(*day, self.days_in_month + 1).filter(|&day| day > 0)?;
        let (mut seconds, mut fraction) = (self.start_of_month + 86_400 * (day - 1), 0);
        if let [mark, h, hh, b':', m, mm, ref rest @ ..] = *clock
            && mark == self.first[10]
        {
            seconds += 3600 * below([h, hh], 24)? + 60 * below([m, mm], 60)?;
            match *rest {
                [] => {}
                [b':', s, ss] => seconds += below([s, ss], 60)?,
                [b':', s, ss, b'.', ref decimals @ ..] => {
                    seconds += below([s, ss], 60)?;
                    fraction = digits(decimals)? * self.last_digit;
                }
                _ => return None,
            }
        } else if !clock.is_empty() {
            return None;
        }
        seconds.checked_mul(self.ticks_per_second)?.checked_add(fraction)
    }

    #[cold]
    fn enter(&mut self, month: &[u8; 8]) -> Option<()> {
        let [year @ .., b'-', m, mm, b'-'] = month else { return None };
        let first = Date::new(digits(year)? as i16, below([*m, *mm], 13)? as i8, 1).ok()?;
        (self.month, self.days_in_month) = (*month, first.days_in_month().into());
        self.start_of_month = Moment::seconds_at(first);
        Some(())
    }
}

/// The number that two digits make, if it is below `end`.
#[inline]
fn below(pair: [u8; 2], end: i64) -> Option<i64> {
    let (tens, ones) = (pair[0].wrapping_sub(b'0'), pair[1].wrapping_sub(b'0'));
    let number = 10 * i64::from(tens) + i64::from(ones);
    (ones < 10 && number < end).then_some(number)
}

/// The number that up to 18 digits make.
#[inline]
pub(super) fn digits(bytes: &[u8]) -> Option<i64> {
    let next = |number: i64, byte: &u8| {
        byte.is_ascii_digit().then(|| number.wrapping_mul(10).wrapping_add((byte & 15).into()))
    };
    bytes.iter().try_fold(0, next).filter(|_| (1..=18).contains(&bytes.len()))
}
