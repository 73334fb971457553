//! Text as a CSV cell.

use std::borrow::Cow;

use estep_model::cells::plain_number;

/// A CSV cell that reads back as `text`, and that no spreadsheet runs as a formula.
///
/// ```
/// assert_eq!(estep_io::escaped("fog"), "fog");
/// assert_eq!(estep_io::escaped("light rain"), "\"light rain\"");
/// assert_eq!(estep_io::escaped("=A1"), "'=A1");
/// ```
pub fn escaped(text: &str) -> Cow<'_, str> {
    let text: Cow<str> = if is_formula(text) { format!("'{text}").into() } else { text.into() };
    let is_special = |c: char| ",;\"#`".contains(c) || c.is_whitespace();
    if text.contains(is_special) {
        format!("\"{}\"", text.replace('"', "\"\"")).into()
    } else {
        text
    }
}

/// Removes the apostrophe that [`escaped`] puts before a formula.
pub(super) fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell)
}

/// A sign starts a formula too, as in `-A1`, unless the whole cell is a number.
fn is_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '@', '+', '-'])
        && !plain_number(text).is_some_and(f64::is_finite)
}
