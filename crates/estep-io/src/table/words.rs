//! What the cells of the first lines look like, which tells names from values.

use estep_model::cells::{Mark, Number, is_missing, plain_number};

pub(super) fn is_number(cell: &str) -> bool {
    plain_number(cell).is_some()
}

pub(super) fn is_text(cell: &str) -> bool {
    !is_missing(cell) && !is_number(cell)
}

/// Whether a cell is text, and more than a mark for a gap such as `?`, `.` or `--`.
pub(super) fn is_word(cell: &str) -> bool {
    is_text(cell) && !cell.chars().all(|c| "?.-–—*".contains(c))
}

/// Whether a cell shows that commas are decimal marks: `1,5` or `0,125`, but not `1,234`.
pub(super) fn has_decimal_comma(cell: &str) -> bool {
    Number::parse(cell)
        .is_some_and(|number| number.mark == Some(Mark::Comma) && !number.is_ambiguous)
}

/// A formatted number such as `$41` as a plain one, with a comma if it has a decimal comma.
pub(super) fn unformatted(cell: &str) -> Option<String> {
    let Number { value, .. } = Number::parse(cell).filter(|number| number.is_formatted)?;
    Some(if has_decimal_comma(cell) {
        format!("{value:.1}").replace('.', ",")
    } else {
        value.to_string()
    })
}
