//! The cells that stand for a missing value.

use super::number::plain_number;

/// Whether a cell of symbols is a missing value.
pub fn is_missing_symbol(cell: &str) -> bool {
    matches!(cell, "" | "NA" | "NaN" | "nan" | "<NA>" | "#N/A")
}

/// Whether a cell of numbers is a missing value.
pub fn is_missing(cell: &str) -> bool {
    let words = ["na", "nan", "-nan", "n/a", "null", "none"];
    is_missing_symbol(cell.trim()) || words.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// The further codes that a user declares. One that is a number matches every spelling of it, so
/// `-99` matches `-99.0`.
#[derive(Clone, Debug, Default)]
pub struct Missing {
    texts: Vec<String>,
    numbers: Vec<f64>,
}

impl Missing {
    /// These codes.
    pub fn new(codes: &[String]) -> Self {
        let texts: Vec<_> = codes.iter().map(|code| code.trim().to_owned()).collect();
        Self { numbers: texts.iter().filter_map(|code| plain_number(code)).collect(), texts }
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    /// Those that are numbers.
    pub fn numbers(&self) -> &[f64] {
        &self.numbers
    }

    /// Whether a cell is one of them.
    #[inline]
    pub fn contains(&self, cell: &str) -> bool {
        self.texts.iter().any(|code| code == cell)
            || !self.numbers.is_empty()
                && plain_number(cell).is_some_and(|x| self.numbers.contains(&x))
    }
}
