//! Cells as symbols, levels and the names of groups.

use unicode_normalization::UnicodeNormalization;

/// The value of `TRUE`, `False` and their like.
pub fn truth(cell: &str) -> Option<bool> {
    match cell {
        "TRUE" | "True" | "true" => Some(true),
        "FALSE" | "False" | "false" => Some(false),
        _ => None,
    }
}

/// One spelling for equal symbols: accents composed, plain spaces between words, and `3.0` as `3`,
/// since pandas writes whole numbers with a point once their column has a gap.
pub fn canonical(cell: &str) -> String {
    match cell.strip_suffix(".0") {
        Some(whole) if whole.parse::<i64>().is_ok() => whole.to_owned(),
        _ if cell.is_ascii() => cell.to_owned(),
        // A space by itself is a character like any other.
        _ if cell.chars().count() > 1 => cell.replace(['\u{a0}', '\u{202f}'], " ").nfc().collect(),
        _ => cell.nfc().collect(),
    }
}

/// The key by which symbols are compared: the [`canonical`] spelling, with `TRUE` and `FALSE` in
/// capitals.
pub fn symbol_key(cell: &str) -> String {
    truth(cell).map_or_else(|| canonical(cell), |_| cell.to_ascii_uppercase())
}
