//! From the text of a whole column to its times.

use std::collections::HashMap;

use super::moment::{DECIMALS, Moment};
use super::spelling::{FORMATS, Reader, Spelling};
use super::times::Writing;
use super::{Step, Times, infer_step};
use crate::cells::{Texts, is_missing, plain_number};
use crate::text::quoted;
use crate::{Error, Part, Result};

/// How many cells, spread over the column, are examined for leading zeros and for whether it holds
/// times at all.
const SAMPLE: usize = 100;
/// The most different cells whose times are remembered, since a table of many series repeats them.
const REMEMBERED: usize = 4096;

/// What is known of a column of times before it is read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints<'a> {
    /// The `strftime` format that every cell must have.
    pub format: Option<&'a str>,
    /// One that is taken if it reads every cell, such as that of the data that a model was fitted to.
    pub usual_format: Option<&'a str>,
    /// The step, which tells the year 2024 from the number.
    pub step: Option<Step>,
}

/// The rows that have a time, and their cells.
struct Column<'a> {
    rows: usize,
    cells: Vec<(usize, &'a str)>,
}

/// The time of each of those cells.
type Reading = Vec<Moment>;

fn fault(row: usize, reason: String) -> Error {
    Error::Value { row, part: Part::Time, reason }
}

impl Times {
    /// Reads a column. Text that is no time gives `None`: it stays a label, unless there
    /// is a step.
    pub fn parse(cells: &Texts, hints: Hints<'_>) -> Result<Option<Self>> {
        let has_time = |(_, cell): &(usize, &str)| !is_missing(cell) && *cell != "NaT";
        let column = Column {
            rows: cells.len(),
            cells: cells.iter().enumerate().filter(has_time).collect(),
        };
        let found = if column.cells.is_empty() { None } else { Self::of_column(&column, hints)? };
        match (found, hints.step.filter(|&step| step != Step::Row), column.cells.first()) {
            (None, Some(_), Some(&(row, cell))) => {
                let remedy =
                    "name its format with --time-format, or add --step row for mere labels";
                Err(fault(row, format!("{} is not a time; {remedy}", quoted(cell))))
            }
            (None, Some(step), None) => {
                let blank = Self::of_dates(vec![Self::BLANK; cells.len()], 1, Vec::new());
                Ok(Some(match step {
                    Step::Number(_) => Self { writing: Writing::Numbers(0), ..blank },
                    _ => blank,
                }))
            }
            (found, ..) => Ok(found),
        }
    }

    fn of_column(column: &Column<'_>, hints: Hints<'_>) -> Result<Option<Self>> {
        if let Some(format) = hints.format {
            let reading = column.read(format).map_err(|(row, cell)| {
                fault(row, format!("{} does not have the format {format}", quoted(cell)))
            })?;
            return Ok(Some(column.dates(&reading, column.spelling(format, &reading).0)));
        }
        let varies = column.cells.iter().any(|cell| cell.1 != column.cells[0].1);
        if varies && column.cells.iter().all(|cell| is_fiscal_year(cell.1)) {
            return Ok(None);
        }
        let numbers: Option<Vec<f64>> = column.cells.iter().map(|cell| number(cell.1)).collect();
        let wants_dates = hints.step.and_then(Step::needs_dates);
        let formats = match &numbers {
            Some(_) if wants_dates == Some(false) => Vec::new(),
            Some(_) => column.numeric_formats(wants_dates == Some(true)),
            None => FORMATS.to_vec(),
        };
        let usual = hints.usual_format.filter(|_| wants_dates != Some(false));
        if let Some((format, Ok(reading))) = usual.map(|format| (format, column.read(format))) {
            return Ok(Some(column.dates(&reading, column.spelling(format, &reading).0)));
        }
        let mut readings =
            formats.iter().filter_map(|&format| Some((format, column.read(format).ok()?)));
        match numbers {
            Some(numbers) => Ok(match readings.next() {
                Some((format, reading)) => {
                    Some(column.dates(&reading, column.spelling(format, &reading).0))
                }
                None => column.numbers(&numbers),
            }),
            None => match readings.collect::<Vec<_>>() {
                readings if readings.is_empty() => column.require_labels().map(|()| None),
                readings => column.likeliest(readings).map(Some),
            },
        }
    }
}

/// About [`SAMPLE`] evenly spread indices below `cells`, followed by the last.
pub(super) fn sample(cells: usize) -> impl Iterator<Item = usize> {
    // An odd stride does not keep meeting the same month or hour.
    (0..cells).step_by((cells / SAMPLE) | 1).chain([cells - 1])
}

fn number(cell: &str) -> Option<f64> {
    cell.parse().ok().or_else(|| plain_number(cell)).filter(|number: &f64| number.is_finite())
}

/// Whether a column that has this number may hold dates, such as `202212`.
pub(super) fn may_be_date(cell: &str) -> bool {
    !Column { rows: 1, cells: vec![(0, cell)] }.numeric_formats(true).is_empty()
}

/// Whether a cell is like `2011-12` or `2011/12`, which among others of its kind is no month.
fn is_fiscal_year(cell: &str) -> bool {
    let years =
        cell.split_once(['-', '/']).filter(|parts| (parts.0.len(), parts.1.len()) == (4, 2));
    years.is_some_and(|(first, second)| {
        first.parse::<u32>().is_ok_and(|year| second.parse() == Ok((year + 1) % 100))
    })
}

/// pandas writes `202212.0` once a column has a gap.
fn without_point(cell: &str) -> &str {
    cell.strip_suffix(".0").filter(|whole| whole.parse::<u64>().is_ok()).unwrap_or(cell)
}

impl<'a> Column<'a> {
    /// The times in one format, or the first cell that does not have it.
    fn read(&self, format: &str) -> std::result::Result<Reading, (usize, &'a str)> {
        let (reader, mut known) = (Reader::new(format), HashMap::new());
        let read = |&(row, cell): &(usize, &'a str)| {
            if let Some(&time) = known.get(cell) {
                return Ok(time);
            }
            let time = reader.read(without_point(cell)).ok_or((row, cell))?;
            known.extend((known.len() < REMEMBERED).then_some((cell, time)));
            Ok(time)
        };
        let reading = self.cells.iter().map(read).collect::<std::result::Result<_, _>>()?;
        Ok(if format.contains("%y") { within_a_century(reading) } else { reading })
    }

    /// The date formats that a column of numbers may have, the likeliest first. A plain count can
    /// look like weeks or quarters, so those formats need the column to span a change of year, or a
    /// step that asks for dates.
    fn numeric_formats(&self, wants_dates: bool) -> Vec<&'static str> {
        let cells = || self.cells.iter().map(|cell| without_point(cell.1));
        let first = without_point(self.cells[0].1);
        let years = if first.len() > 8 { 1900..2200 } else { 1600..2400 };
        let year =
            |cell: &str| cell.get(..4)?.parse::<i32>().ok().filter(|year| years.contains(year));
        if !cells().all(|cell| cell.len() == first.len() && year(cell).is_some()) {
            // Only this one does not begin with the year.
            let is_month = |cell: &str| {
                cell.len() == 7 && cell.find('.') == Some(2) && year(&cell[3..]).is_some()
            };
            return if cells().all(is_month) { vec!["%m.%Y"] } else { Vec::new() };
        }
        let is_sure = wants_dates || cells().any(|cell| year(cell) != year(first));
        match (first.len(), first.contains('.')) {
            (4, _) if wants_dates => vec!["%Y"],
            (5, false) if is_sure => vec!["%Y%q"],
            (6, false) if is_sure => vec!["%Y%m", "%G%V"],
            (6, false) => vec!["%Y%m"],
            (6, true) if is_sure => vec!["%Y.%q"],
            (7, true) if is_sure => vec!["%Y.%m"],
            (8 | 10 | 12 | 14, false) => vec!["%Y%m%d"],
            _ => Vec::new(),
        }
    }

    fn sample(&self) -> impl Iterator<Item = usize> + use<> {
        sample(self.cells.len())
    }

    fn spelling(&self, format: &str, reading: &Reading) -> (Spelling, usize) {
        let cells: Vec<_> =
            self.sample().map(|at| (without_point(self.cells[at].1), reading[at])).collect();
        Spelling::like(format, &cells)
    }

    /// Chooses among formats that all parse the column. If they give different times, as with day
    /// and month swapped, the one that gives evenly spaced times wins. It is an error if none or
    /// several do.
    fn likeliest(&self, mut readings: Vec<(&str, Reading)>) -> Result<Times> {
        let (is_only, formats) =
            (readings.len() == 1, [0, readings.len() - 1].map(|at| readings[at].0));
        let all_agree =
            |readings: &[(&str, Reading)]| readings.iter().all(|other| other.1 == readings[0].1);
        let were_alike = all_agree(&readings);
        if !were_alike {
            let differs =
                |at: &usize| readings.iter().any(|other| other.1[*at] != readings[0].1[*at]);
            let at = (0..self.cells.len()).find(differs).unwrap_or(0);
            let other = readings.iter().find(|other| other.1[at] != readings[0].1[at]);
            let (first, second) = (formats[0], other.map_or(formats[1], |other| other.0));
            readings.retain(|(_, reading)| is_dense(reading));
            if readings.is_empty() || !all_agree(&readings) {
                let (row, cell) = (self.cells[at].0, quoted(self.cells[at].1));
                let reason = format!(
                    "{cell} can be read in two ways, and the rest of the column does not show \
                     which; add --time-format {first} or --time-format {second}"
                );
                return Err(fault(row, reason));
            }
        }
        let spellings =
            readings.iter().rev().map(|(format, reading)| self.spelling(format, reading));
        let (spelling, _) = spellings.max_by_key(|found| found.1).expect("a reading is left");
        let spelling = if is_only || !were_alike { spelling } else { spelling.uncertain() };
        Ok(self.dates(&readings[0].1, spelling))
    }

    /// Refuses a column that holds times in many of its cells, but not in all, or not in one format.
    fn require_labels(&self) -> Result<()> {
        type Test = Box<dyn Fn(&str) -> bool>;
        let readers = FORMATS.iter().map(|format| Reader::new(format));
        let mut tests: Vec<Test> = vec![Box::new(|cell| number(cell).is_some())];
        tests.extend(
            readers.map(|reader| Box::new(move |cell: &str| reader.read(cell).is_some()) as _),
        );
        let passed = |test: &dyn Fn(&str) -> bool| {
            self.sample().filter(|&at| test(self.cells[at].1)).count()
        };
        let Some((count, test)) =
            tests.iter().map(|test| (passed(test), test)).max_by_key(|found| found.0)
        else {
            return Ok(());
        };
        let [good, bad] =
            [true, false].map(|wanted| self.cells.iter().find(|cell| test(cell.1) == wanted));
        match good.zip(bad).filter(|_| 3 * count > self.sample().count()) {
            Some((good, bad)) => {
                let (cell, like) = (quoted(bad.1), quoted(good.1));
                let reason =
                    format!("{cell} is not a time like {like}; for mere labels, add --step row");
                Err(fault(bad.0, reason))
            }
            None => Ok(()),
        }
    }

    fn ticks(&self, each: impl Iterator<Item = i64>) -> Vec<i64> {
        let mut ticks = vec![Times::BLANK; self.rows];
        self.cells.iter().zip(each).for_each(|(cell, found)| ticks[cell.0] = found);
        ticks
    }

    fn dates(&self, reading: &Reading, spelling: Spelling) -> Times {
        // 64 bits of nanoseconds reach only from 1678 to 2262.
        let unit =
            if reading.iter().all(|time| time.local.abs() < i64::MAX.into()) { 1 } else { 1000 };
        let mut offsets = vec![reading[0].offset];
        if reading.iter().any(|time| time.offset != offsets[0]) {
            offsets = vec![0; self.rows];
            self.cells.iter().zip(reading).for_each(|(cell, time)| offsets[cell.0] = time.offset);
        }
        let ticks = self.ticks(reading.iter().map(|time| (time.local / unit) as i64));
        Times { ticks, unit, offsets, writing: Writing::Dates(Some(spelling)) }
    }

    /// The column as plain numbers, or `None` if they are too large to be held exactly.
    fn numbers(&self, numbers: &[f64]) -> Option<Times> {
        let cells = || self.cells.iter().map(|cell| cell.1);
        if let Ok(whole) = cells().map(str::parse).collect::<std::result::Result<Vec<i64>, _>>() {
            return Some(Times::of_whole_numbers(self.ticks(whole.into_iter())));
        }
        let decimals = cells().zip(numbers).map(|(cell, number)| {
            let count = |text: &str| text.split_once(['.', ',']).map_or(0, |parts| parts.1.len());
            if cell.contains(['e', 'E']) { count(&number.to_string()) } else { count(cell) }
        });
        let (fewest, most) = (decimals.clone().min()?, decimals.max()?);
        // Beyond 15 digits there is only the noise of binary fractions.
        let largest = numbers.iter().fold(f64::MIN_POSITIVE, |largest, x| x.abs().max(largest));
        let room = (14.0 - largest.log10().floor()).clamp(0.0, DECIMALS.into()) as usize;
        let decimals = most.min(room);
        let ticks = numbers.iter().map(|x| (x * 10f64.powi(decimals as i32)).round() as i64);
        (1e-9..9e18).contains(&largest).then(|| Times {
            ticks: self.ticks(ticks),
            unit: 10i128.pow(DECIMALS - decimals as u32),
            offsets: Vec::new(),
            writing: Writing::Numbers(fewest.min(decimals)),
        })
    }
}

/// Whether the times lie on an even grid, and fill at least half of its steps.
fn is_dense(reading: &Reading) -> bool {
    let mut times = reading.clone();
    times.sort_unstable_by_key(|time| time.instant());
    times.dedup();
    let pairs = times.windows(2).map(|pair| [pair[0], pair[1]]);
    let step = match infer_step(pairs.clone(), true, &[1.0]) {
        Some(Step::Uneven) => return false,
        Some(step) => step,
        None => return true,
    };
    pairs.filter_map(|[from, to]| step.count(from, to)).sum::<i128>() <= 2 * times.len() as i128
}

/// Years of two digits are read as 1969 to 2068, which would cut a series that begins earlier in
/// two. So the years after the widest gap go back by a century, if they then come nearer.
fn within_a_century(mut reading: Reading) -> Reading {
    let year = |time: &Moment| time.civil().map_or(0, |date| date.year());
    let mut years: Vec<i16> = reading.iter().map(year).collect();
    years.sort_unstable();
    years.dedup();
    let around = years[0] + 100 - years[years.len() - 1];
    let widest = years.windows(2).max_by_key(|pair| pair[1] - pair[0]);
    if let Some(&[last, _]) = widest.filter(|pair| pair[1] - pair[0] > around) {
        for time in reading.iter_mut().filter(|time| year(time) > last) {
            let earlier =
                time.civil().and_then(|date| date.with().year(date.year() - 100).build().ok());
            *time = earlier.map_or(*time, |date| Moment::of(date, time.offset));
        }
    }
    reading
}
