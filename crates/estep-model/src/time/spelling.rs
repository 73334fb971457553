//! The ways that dates are written, as the formats of `strftime`.

use jiff::civil::{DateTime, Time, Weekday};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;

use super::moment::Moment;

const ISO: &str = "%Y-%m-%d";

/// The formats of dates that are not also numbers. Any with a day may be followed by a time of day.
#[rustfmt::skip]
pub(super) const FORMATS: &[&str] = &[
    ISO, "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d",
    "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y",
    "%d.%m.%y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d", "%y/%m/%d",
    "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%Y-%b-%d",
    "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%a, %d %b %Y", "%A, %B %d, %Y",
    "%Y-%m", "%Y/%m", "%YM%m", "%Ym%m", "%m/%Y", "%m-%Y",
    "%b %Y", "%B %Y", "%b-%Y", "%B-%Y", "%b-%y", "%b %y", "%Y %b", "%Y %B", "%Y-%b",
    "%YQ%q", "%Yq%q", "%Y-Q%q", "%Y Q%q", "Q%q %Y", "Q%q-%Y", "Q%q/%Y",
    "%G-W%V", "%GW%V", "%G W%V", "%G-W%V-%u",
];

/// How a column writes its dates.
#[derive(Clone, Debug)]
pub(super) struct Spelling {
    /// The format of the date, and of all of a time.
    date: String,
    whole: String,
    /// Whether no other format reads the column too.
    is_certain: bool,
}

impl Spelling {
    /// The one with this format of the `date` that writes most of some cells as they are, and how
    /// many. Formats read numbers with or without their leading zeros, but write them in one way.
    pub(super) fn like(date: &str, cells: &[(&str, Moment)]) -> (Self, usize) {
        let longest = cells.iter().map(|cell| cell.0).max_by_key(|cell| cell.len());
        let clock = longest.and_then(|cell| Reader::new(date).split(cell)).map(|parts| parts.1);
        let padded =
            format!("{date}{}", clock.map_or(String::new(), |rest| Clock::of(rest).format()));
        let variant = |choice: usize| {
            let unpadded = ["m", "d", "H", "I"].into_iter().enumerate();
            let unpadded = unpadded.filter(|(bit, _)| choice >> bit & 1 == 1);
            let whole = unpadded.fold(padded.clone(), |format, (_, field)| {
                format.replace(&format!("%{field}"), &format!("%-{field}"))
            });
            let spelling = Self { date: date.to_owned(), whole, is_certain: true };
            let is_alike =
                |&&(cell, time): &&(&str, Moment)| spelling.write(time).as_deref() == Some(cell);
            let alike = cells.iter().filter(is_alike).count();
            (spelling, alike)
        };
        let mut best = variant(0);
        // A day and a month mostly drop their zeros together.
        for choice in [3, 1, 2].into_iter().chain(4..16) {
            if best.1 < cells.len() {
                best = std::cmp::max_by_key(variant(choice), best, |found| found.1);
            }
        }
        best
    }

    /// Whether a field, such as the `m` of `%m`, is written with its leading zero.
    pub(super) fn pads(&self, field: char) -> bool {
        !self.whole.contains(&format!("%-{field}"))
    }

    pub(super) fn uncertain(self) -> Self {
        Self { is_certain: false, ..self }
    }

    /// The format of the date, if it is worth remembering.
    pub(super) fn memorable(&self) -> Option<&str> {
        (self.is_certain && self.date != ISO).then_some(&self.date)
    }

    pub(super) fn write(&self, time: Moment) -> Option<String> {
        let mut fields = BrokenDownTime::from(time.civil()?);
        fields.set_offset(Offset::from_seconds(time.offset).ok());
        fields.to_string(&self.whole).ok()
    }
}

/// Reads the cells that have one format of the date.
pub(super) struct Reader {
    /// jiff cannot read a quarter, so it is read as a month.
    format: String,
    is_quarterly: bool,
}

impl Reader {
    pub(super) fn new(format: &str) -> Self {
        Self { format: format.replace("%q", "%m"), is_quarterly: format.contains("%q") }
    }

    pub(super) fn read(&self, cell: &str) -> Option<Moment> {
        // British usage has four letters for this one month.
        if self.format.contains("%b") && cell.contains("Sept") {
            return self.read(&cell.replace("Sept", "Sep"));
        }
        let (date, rest) = self.split(cell)?;
        if rest.is_empty() {
            return Some(date);
        }
        let clock = Clock::of(rest);
        let is_apart = !clock.separator.is_empty() || self.format == "%Y%m%d";
        let (time, offset) = clock.read().filter(|_| is_apart && self.format.contains("%d"))?;
        Some(Moment {
            local: date.local + time.duration_since(Time::midnight()).as_nanos(),
            offset,
        })
    }

    /// What the format reads of a cell, and the rest of it. A period stands for its first day.
    pub(super) fn split<'a>(&self, cell: &'a str) -> Option<(Moment, &'a str)> {
        let (mut fields, length) = BrokenDownTime::parse_prefix(&self.format, cell).ok()?;
        let (text, rest) = cell.split_at_checked(length)?;
        if let Some(instant) = fields.timestamp() {
            return Some((Moment::of(Offset::UTC.to_datetime(instant), 0), rest));
        }
        // A year has four digits, and not whichever number comes in its place.
        let year = fields.year().or(fields.iso_week_year())?;
        if year < 1000 && !text.contains(&format!("{:04}", year.unsigned_abs())) {
            return None;
        }
        if self.is_quarterly {
            fields.set_month(Some(3 * fields.month().filter(|&quarter| quarter <= 4)? - 2)).ok()?;
        }
        if fields.iso_week().is_some() {
            fields.set_weekday(fields.weekday().or(Some(Weekday::Monday)));
        } else if fields.day().is_none() && fields.day_of_year().is_none() {
            fields.set_month(fields.month().or(Some(1))).ok()?;
            fields.set_day(Some(1)).ok()?;
        }
        let time = DateTime::from_parts(fields.to_date().ok()?, fields.to_time().ok()?);
        Some((Moment::of(time, fields.offset().map_or(0, Offset::seconds)), rest))
    }
}

/// The parts of what follows a date.
struct Clock<'a> {
    separator: &'a str,
    time: &'a str,
    zone: &'a str,
}

impl<'a> Clock<'a> {
    fn of(text: &'a str) -> Self {
        let rest = text.trim_start_matches(['T', ' ', ',', '_']);
        let start_of_zone = rest.find(['+', '-', 'Z', 'U', 'G']).unwrap_or(rest.len());
        let time = rest[..start_of_zone].trim_end();
        Self { separator: &text[..text.len() - rest.len()], time, zone: &rest[time.len()..] }
    }

    fn time_format(&self) -> &'static str {
        let has_noon = self.time.ends_with(['M', 'm']);
        match (self.time.matches(':').count(), has_noon, self.time.len()) {
            (_, _, 0) => "",
            (0, false, 4) => "%H%M",
            (0, false, 6) => "%H%M%S",
            (0, false, _) => "%H",
            (0, true, _) => "%I %p",
            (1, false, _) => "%H:%M",
            (1, true, _) => "%I:%M %p",
            (_, false, _) => "%H:%M:%S%.f",
            (_, true, _) => "%I:%M:%S%.f %p",
        }
    }

    /// There is none for a zone that is a name, or is absent.
    fn zone_format(&self) -> Option<&'static str> {
        let zone = self.zone.trim_start();
        zone.starts_with(['+', '-']).then_some(match zone.len() {
            3 => "%:::z",
            5 => "%z",
            _ => "%:z",
        })
    }

    fn read(&self) -> Option<(Time, i32)> {
        let time = Time::strptime(self.time_format(), self.time).ok()?;
        let offset = match (self.zone_format(), self.zone.trim_start()) {
            (Some(format), zone) => BrokenDownTime::parse(format, zone).ok()?.offset()?.seconds(),
            (None, "" | "Z" | "UTC" | "GMT") => 0,
            _ => return None,
        };
        Some((time, offset))
    }

    /// The format that writes it.
    fn format(&self) -> String {
        let fraction = self.time.split_once('.').map_or("", |parts| parts.1);
        let time = match fraction.bytes().take_while(u8::is_ascii_digit).count() {
            0 => self.time_format().to_owned(),
            digits => self.time_format().replace("%.f", &format!("%.{digits}f")),
        };
        let name = self.zone.trim_start();
        let zone = self.zone.replace(name, self.zone_format().unwrap_or(name));
        format!("{}{time}{zone}", self.separator)
    }
}
