//! One cell as a number, plain or as a spreadsheet formats it.

use super::symbol::truth;

/// The signs that may stand before or after the digits.
const UNITS: &str = "%$€£¥₹₩₽₺₪₫฿₱₦₴";
/// What may separate thousands, besides a point or a comma.
const SPACES: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// A decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// As in `1,234.5`.
    Point,
    /// As in `1.234,5`.
    Comma,
}

impl Mark {
    fn of(character: char) -> Option<Self> {
        match character {
            '.' => Some(Self::Point),
            ',' => Some(Self::Comma),
            _ => None,
        }
    }

    pub(super) fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }
}

/// A cell that is a number, and how it is written.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Number {
    /// Its value if `mark` is the decimal mark.
    pub value: f64,
    /// The decimal mark that it has, or that its thousands marks imply.
    pub mark: Option<Mark>,
    /// Whether that mark could separate thousands instead, as in `1,234`.
    pub is_ambiguous: bool,
    /// A currency or a percent sign.
    pub unit: Option<char>,
    /// Whether it has a unit, thousands marks, brackets or the like.
    pub is_formatted: bool,
}

/// The value of a cell that has no formatting, under either decimal mark.
pub fn plain_number(cell: &str) -> Option<f64> {
    Number::parse(cell).filter(|number| !number.is_formatted).map(|number| number.value)
}

impl Number {
    /// Reads `-1.5e3`, `TRUE`, `1,5`, `41,000.00`, `41 000`, `$41`, `41%` (as 41), and `(41)` and
    /// `41-` (as −41). NaN is no number, but infinities are.
    pub fn parse(cell: &str) -> Option<Self> {
        let bare = |value| Self {
            value,
            mark: None,
            is_ambiguous: false,
            unit: None,
            is_formatted: false,
        };
        if let Some(value) = truth(cell) {
            return Some(bare(f64::from(value)));
        }
        if let Ok(value) = cell.parse::<f64>() {
            let mark = cell.contains('.').then_some(Mark::Point);
            let parts = cell.trim_start_matches(['-', '+']).split_once('.');
            let is_ambiguous = parts.is_some_and(|(whole, rest)| could_be_thousands(whole, rest));
            return (!value.is_nan()).then_some(Self { mark, is_ambiguous, ..bare(value) });
        }
        if !cell.contains(char::is_numeric) {
            return None;
        }
        let narrowed: String = cell.chars().map(narrow).collect();
        let (body, is_negative, unit, is_decorated) = undecorated(&narrowed)?;
        let (digits, exponent) = body.split_at(body.find(['e', 'E']).unwrap_or(body.len()));
        // A decimal mark is the last mark, and occurs once.
        let last = digits.chars().rfind(|c| !c.is_ascii_digit());
        let decimal = last.filter(|&c| Mark::of(c).is_some() && digits.matches(c).count() == 1);
        let (whole, fraction) = decimal.and_then(|c| digits.split_once(c)).unwrap_or((digits, ""));
        let separator = whole.chars().find(|c| !c.is_ascii_digit());
        if decimal.is_some() && fraction.is_empty()
            || separator.is_some_and(|separator| !is_grouped(whole, separator))
        {
            return None;
        }
        let joined: String = whole.chars().filter(char::is_ascii_digit).collect();
        let size: f64 = format!("{joined}.{fraction}{exponent}").parse().ok()?;
        Some(Self {
            value: if is_negative { -size } else { size },
            mark: decimal.and_then(Mark::of).or(separator.and_then(Mark::of).map(Mark::other)),
            is_ambiguous: exponent.is_empty() && could_be_thousands(whole, fraction),
            unit,
            is_formatted: is_decorated || separator.is_some(),
        })
    }
}

/// The ASCII form of a full-width character, or of a true minus sign.
fn narrow(character: char) -> char {
    match character {
        '−' => '-',
        '！'..='～' => char::from((u32::from(character) - 0xfee0) as u8),
        _ => character,
    }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_first_group(digits: &str) -> bool {
    (1..=3).contains(&digits.len()) && is_digits(digits) && !digits.starts_with('0')
}

fn could_be_thousands(whole: &str, rest: &str) -> bool {
    is_first_group(whole) && rest.len() == 3 && is_digits(rest)
}

/// Whether digits are in groups of three, or of two and then three as in India.
fn is_grouped(whole: &str, separator: char) -> bool {
    let groups: Vec<&str> = whole.split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else { return false };
    let all_have = |length| middle.iter().all(|group| group.len() == length && is_digits(group));
    (Mark::of(separator).is_some() || SPACES.contains(&separator))
        && could_be_thousands(first, last)
        && (all_have(3) || separator == ',' && all_have(2))
}

/// Strips a sign and a unit, in either order. Returns the remaining text, whether the number is
/// negative, the unit, and whether there was any formatting beyond a leading sign.
fn undecorated(mut text: &str) -> Option<(&str, bool, Option<char>, bool)> {
    let (mut signs, mut units, mut is_decorated) = (Vec::new(), Vec::new(), false);
    loop {
        let (first, last) = (text.chars().next()?, text.chars().next_back()?);
        let (after_first, before_last) = (first.len_utf8(), text.len() - last.len_utf8());
        is_decorated |= first == '(' || last == '-';
        text = match (first, last) {
            ('(', ')') => {
                signs.push('-');
                &text[1..before_last]
            }
            ('-' | '+', _) => {
                signs.push(first);
                &text[1..]
            }
            (_, '-') => {
                signs.push(last);
                &text[..before_last]
            }
            _ if UNITS.contains(first) => {
                units.push(first);
                text[after_first..].trim_start()
            }
            _ if UNITS.contains(last) => {
                units.push(last);
                text[..before_last].trim_end()
            }
            _ => break,
        };
        if signs.len() > 1 || units.len() > 1 {
            return None;
        }
    }
    Some((text, signs == ['-'], units.first().copied(), is_decorated || !units.is_empty()))
}
