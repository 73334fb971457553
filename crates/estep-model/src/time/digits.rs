//! A shortcut for dates and times in digits that are all written alike, as those of long series are.
//!
//! A row mostly has the month of the row before, so only its day and its time of day are read.

use std::ops::Range;

use jiff::civil::Date;

use super::Times;
use super::moment::{Moment, SECOND};
use super::spelling::{FORMATS, Reader, Spelling};
use super::times::Writing;

/// Cells with one spelling: a year, a month and a day in any order, and then any of `T23:59`, `:59`,
/// `.999` and a zone.
#[derive(Clone, Debug)]
pub(super) struct DateCells {
    /// Such as `%d.%m.%Y`.
    pub(super) format: &'static str,
    /// Whether the month, the day and the hour have leading zeros.
    pads_month: bool,
    pads_day: bool,
    pads_hour: bool,
    month: Month,
    clock: Option<Clock>,
    ticks_per_second: i64,
    pub(super) times: Times,
}

/// How the date of the latest cell is written, apart from its day.
#[derive(Clone, Debug, Default)]
struct Month {
    /// The bytes in the date.
    length: usize,
    /// The [`ends`] of the date, and the bits of those that are not the day's.
    ends: [u64; 2],
    masks: [u64; 2],
    /// Where the day is, and which days are written with so many digits.
    day_at: Range<usize>,
    days: Range<i64>,
    first_second: i64,
}

/// What follows the date.
#[derive(Clone, Debug)]
struct Clock {
    /// The byte before the hour.
    mark: u8,
    /// The bytes from the hour to the zone.
    after_hour: usize,
    /// The ticks in the last digit of a fraction.
    last_digit: i64,
    zone: Vec<u8>,
}

impl DateCells {
    /// An empty reader for the format of `cells`. It is `None` unless the last cell matches exactly
    /// one format, and every cell can be reproduced from its time.
    pub(super) fn like(cells: &[&str]) -> Option<Self> {
        let last = *cells.last()?;
        let is_in_digits = |format: &str| {
            format.len() == 8 && ["%Y", "%m", "%d"].iter().all(|field| format.contains(field))
        };
        let mut formats = FORMATS.iter().filter(|format| Reader::new(format).read(last).is_some());
        let format = *formats.next().filter(|format| is_in_digits(format))?;
        let reader = Reader::new(format);
        let read: Vec<_> =
            cells.iter().map(|&cell| Some((cell, reader.read(cell)?))).collect::<Option<_>>()?;
        let (spelling, alike) = Spelling::like(format, &read);
        if alike < cells.len() || formats.next().is_some() || last.ends_with(['M', 'm']) {
            return None;
        }
        let (mut clock, mut places) = (None, 6);
        if let [mark, ref rest @ ..] = *reader.split(last)?.1.as_bytes() {
            let hour = rest.iter().position(|&byte| byte == b':')?;
            let is_clock = |byte: &&u8| matches!(byte, b'0'..=b'9' | b':' | b'.');
            let after_hour = rest[hour..].iter().take_while(is_clock).count();
            let decimals = after_hour.saturating_sub(":59:59.".len()) as u32;
            places = if decimals > 6 { 9 } else { 6 };
            let last_digit = 10i64.pow(u32::checked_sub(places, decimals)?);
            let zone = rest[hour + after_hour..].to_vec();
            clock = Some(Clock { mark, after_hour, last_digit, zone });
        }
        let ticks_per_second = 10i64.pow(places);
        let (unit, offset) = (SECOND / i128::from(ticks_per_second), read[0].1.offset);
        let [pads_month, pads_day, pads_hour] = ['m', 'd', 'H'].map(|field| spelling.pads(field));
        let writing = Writing::Dates(Some(spelling));
        let mut dates = Self {
            format,
            pads_month,
            pads_day,
            pads_hour,
            month: Month::default(),
            clock,
            ticks_per_second,
            times: Times { ticks: Vec::new(), unit, offsets: vec![offset], writing },
        };
        let agrees = |&(cell, time): &(&str, Moment)| {
            let ticks = dates.read_in_new_month(cell.as_bytes());
            ticks.map(|ticks| Moment { local: i128::from(ticks) * unit, offset }) == Some(time)
        };
        read.iter().all(agrees).then_some(dates)
    }

    /// Takes in a cell, unless it is written in another way.
    #[inline]
    pub(super) fn push(&mut self, cell: &str) -> bool {
        let ticks = self.read(cell.as_bytes()).or_else(|| self.read_in_new_month(cell.as_bytes()));
        ticks.map(|ticks| self.times.ticks.push(ticks)).is_some()
    }

    /// The ticks of a cell in the latest month.
    #[inline(always)]
    fn read(&self, cell: &[u8]) -> Option<i64> {
        let month = &self.month;
        let (date, rest) = cell.split_at_checked(month.length)?;
        let [head, tail] = ends(date)?;
        if [head & month.masks[0], tail & month.masks[1]] != month.ends {
            return None;
        }
        let day = below(date.get(month.day_at.clone())?, month.days.end)?;
        let (mut seconds, mut fraction) = (month.first_second + 86_400 * (day - 1), 0);
        if day < month.days.start || rest.is_empty() != self.clock.is_none() {
            return None;
        }
        if let Some(clock) = &self.clock {
            let (rest, zone) = rest.split_at(rest.len().checked_sub(clock.zone.len())?);
            let (hour, rest) = rest.split_at(rest.len().checked_sub(clock.after_hour)?);
            let ((&mark, hour), &[b':', m, mm, ref rest @ ..]) = (hour.split_first()?, rest) else {
                return None;
            };
            // A zone is too short to repay a call to `memcmp`.
            let has_zone = zone.iter().zip(&clock.zone).all(|(found, first)| found == first);
            if mark != clock.mark || !has_zone || !is_spelled(hour, self.pads_hour) {
                return None;
            }
            seconds += 3600 * below(hour, 24)? + 60 * below(&[m, mm], 60)?;
            match *rest {
                [] => {}
                [b':', s, ss] => seconds += below(&[s, ss], 60)?,
                [b':', s, ss, b'.', ref decimals @ ..] => {
                    seconds += below(&[s, ss], 60)?;
                    fraction = digits(decimals)? * clock.last_digit;
                }
                _ => return None,
            }
        }
        seconds.checked_mul(self.ticks_per_second)?.checked_add(fraction)
    }

    #[inline(never)]
    fn read_in_new_month(&mut self, cell: &[u8]) -> Option<i64> {
        let (mut year, mut month, mut day_at, mut end) = (0, 0, 0..0, 0);
        // Each piece is a field such as `%m`, and any mark after it.
        for piece in self.format.as_bytes().chunks(3) {
            let start = end;
            end += cell.get(start..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let field = &cell[start..end];
            match piece[1] {
                b'Y' if field.len() == 4 => year = digits(field)?,
                b'm' if is_spelled(field, self.pads_month) => month = below(field, 13)?,
                b'd' if is_spelled(field, self.pads_day) => day_at = start..end,
                _ => return None,
            }
            if let Some(mark) = piece.get(2) {
                cell.get(end).filter(|&found| found == mark)?;
                end += 1;
            }
        }
        let first = Date::new(year as i16, month as i8, 1).ok()?;
        let mut mask = [u8::MAX; 10];
        mask[day_at.clone()].fill(0);
        let ([head, tail], masks) = (ends(&cell[..end])?, ends(&mask[..end])?);
        let lowest = if day_at.len() == 2 && !self.pads_day { 10 } else { 1 };
        self.month = Month {
            length: end,
            ends: [head & masks[0], tail & masks[1]],
            masks,
            day_at,
            days: lowest..i64::from(first.days_in_month()) + 1,
            first_second: Moment::seconds_at(first),
        };
        self.read(cell)
    }
}

/// The first and the last eight bytes of a date, which between them are all of it.
#[inline]
fn ends(date: &[u8]) -> Option<[u64; 2]> {
    Some([u64::from_le_bytes(*date.first_chunk()?), u64::from_le_bytes(*date.last_chunk()?)])
}

/// Whether a number below 100 has a leading zero just where it should.
#[inline(always)]
fn is_spelled(field: &[u8], is_padded: bool) -> bool {
    match *field {
        [_] => !is_padded,
        [tens, _] => is_padded || tens != b'0',
        _ => false,
    }
}

/// The number that one or two digits make, if it is below `end`.
#[inline(always)]
fn below(field: &[u8], end: i64) -> Option<i64> {
    let (tens, ones) = match *field {
        [tens, ones] => (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0')),
        [ones] => (0, ones.wrapping_sub(b'0')),
        _ => return None,
    };
    let number = 10 * i64::from(tens) + i64::from(ones);
    (ones < 10 && number < end).then_some(number)
}

/// The number that up to 18 digits make.
#[inline]
pub(super) fn digits(bytes: &[u8]) -> Option<i64> {
    let (first, rest) = match bytes.split_first_chunk() {
        Some((eight, rest)) => (eight_digits(*eight)?, rest),
        None => (0, bytes),
    };
    let next = |number: i64, byte: &u8| {
        byte.is_ascii_digit().then(|| number.wrapping_mul(10).wrapping_add((byte & 15).into()))
    };
    rest.iter().try_fold(first, next).filter(|_| (1..=18).contains(&bytes.len()))
}

/// All at once: neighbours join into numbers of two digits, those into four, and those into eight.
#[inline]
fn eight_digits(bytes: [u8; 8]) -> Option<i64> {
    let each = |byte: u8| u64::from_le_bytes([byte; 8]);
    let ones = u64::from_le_bytes(bytes) ^ each(b'0');
    // Only a byte below 10 stays below 16 when 6 is added.
    if (ones | ones.wrapping_add(each(6))) & each(0xf0) != 0 {
        return None;
    }
    let twos = (10 * ones + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (100 * twos + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    Some((10_000 * (fours & 0xffff) + (fours >> 32)) as i64)
}
