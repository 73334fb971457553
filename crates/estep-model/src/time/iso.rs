//! A shortcut for ISO dates and times that are all written alike, as those of long series are.
//!
//! A row mostly has the date of the row before, so only its time of day is read.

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
    /// The date of the latest cell, and the ticks at its midnight.
    date: [u8; 10],
    midnight: i64,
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
            date: [0; 10],
            midnight: 0,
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
        let (date, end) =
            (cell.first_chunk().filter(|_| cell.len() == self.first.len())?, self.end_of_clock);
        if *date != self.date {
            (self.midnight, self.date) = (self.read_date(date)?, *date);
        }
        if end < cell.len() && cell[end..] != self.first[end..] {
            return None;
        }
        let (clock, mut fraction) = match cell[10..end] {
            [] => return Some(self.midnight),
            [mark, h, hh, b':', m, mm] => ([mark, h, hh, m, mm, b'0', b'0'], 0),
            [mark, h, hh, b':', m, mm, b':', s, ss] => ([mark, h, hh, m, mm, s, ss], 0),
            [mark, h, hh, b':', m, mm, b':', s, ss, b'.', ref rest @ ..] => {
                ([mark, h, hh, m, mm, s, ss], digits(rest)?)
            }
            _ => return None,
        };
        let [hour, minute, second] =
            [digits(&clock[1..3])?, digits(&clock[3..5])?, digits(&clock[5..])?];
        if clock[0] != self.first[10] || hour > 23 || minute > 59 || second > 59 {
            return None;
        }
        fraction *= self.last_digit;
        self.midnight
            .checked_add(((hour * 60 + minute) * 60 + second) * self.ticks_per_second + fraction)
    }

    #[inline]
    fn read_date(&self, date: &[u8; 10]) -> Option<i64> {
        let [year @ .., b'-', m, mm, b'-', d, dd] = date else { return None };
        let (month, day) = (digits(&[*m, *mm])?, digits(&[*d, *dd])?);
        let date = Date::new(digits(year)? as i16, month as i8, day as i8).ok()?;
        Moment::seconds_at(date).checked_mul(self.ticks_per_second)
    }
}

#[inline]
fn digits(bytes: &[u8]) -> Option<i64> {
    let is_valid = bytes.iter().fold(true, |is_valid, byte| is_valid & byte.is_ascii_digit());
    is_valid.then(|| bytes.iter().fold(0, |number, byte| 10 * number + i64::from(byte & 15)))
}
