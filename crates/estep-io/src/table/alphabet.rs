//! Cells as symbols.

use estep_model::cells::{self, Number, is_missing, is_missing_symbol, symbol_key, truth};
use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use super::{escape::unguarded, lines::decoded};
use crate::error::{listed, quoted, suggestion};

/// The most different symbols in a column.
pub const MAX_SYMBOLS: usize = 100_000;

/// The symbols of one column, and their codes.
#[derive(Default)]
pub(super) struct Alphabet {
    pub(super) symbols: Vec<String>,
    /// The code of every spelling met so far.
    codes: HashMap<String, usize>,
    /// Whether a model fixes the symbols.
    pub(super) closed: bool,
    /// Whether they are the levels of an input.
    is_factor: bool,
    /// Whether the column has had no value yet, and may still turn out to hold numbers.
    is_undecided: bool,
    /// The row at which the column turned out to hold numbers. Earlier cells, such as `None`, were
    /// given codes and are really missing.
    pub(super) numbers_from: usize,
}

impl Alphabet {
    pub(super) fn closed(symbols: &[String]) -> Self {
        let numbered = || symbols.iter().zip(0..);
        let canonical = numbered().map(|(symbol, code)| (key(symbol), code));
        let exact = numbered().map(|(symbol, code)| (symbol.clone(), code));
        Self {
            symbols: symbols.to_vec(),
            codes: canonical.chain(exact).collect(),
            closed: true,
            ..Self::default()
        }
    }

    /// The alphabet of a column whose first value will show whether it holds numbers.
    pub(super) fn undecided() -> Self {
        Self { is_undecided: true, ..Self::default() }
    }

    pub(super) fn of_factor(self) -> Self {
        Self { is_factor: true, ..self }
    }

    /// Whether the column is not known to hold symbols.
    pub(super) fn may_be_for_numbers(&self) -> bool {
        self.is_undecided || self.is_for_numbers()
    }

    /// Decides an undecided column by this cell, and returns whether it has thereby become one of
    /// numbers. `TRUE` and `FALSE` count as numbers in an input, and as symbols in a feature.
    #[inline]
    pub(super) fn turns_to_numbers(&mut self, cell: &str, row: usize) -> bool {
        if !self.is_undecided || is_missing(cell) {
            return false;
        }
        self.is_undecided = false;
        if Number::parse(cell).is_some() && (self.is_factor || truth(cell).is_none()) {
            *self = Self { numbers_from: row, ..Self::closed(&[]) };
        }
        self.is_for_numbers()
    }

    /// Whether the column holds numbers, which is marked by an alphabet that is closed and empty.
    #[inline]
    pub(super) fn is_for_numbers(&self) -> bool {
        self.closed && self.symbols.is_empty()
    }

    pub(super) fn contains(&self, cell: &str) -> bool {
        self.codes.contains_key(&key(cell))
    }

    /// The code of a cell, or NaN for a missing one.
    #[inline]
    pub(super) fn code(&mut self, cell: &str) -> Result<f64, String> {
        match self.codes.get(cell) {
            Some(&code) => Ok(code as f64),
            None => self.learn(cell),
        }
    }

    fn learn(&mut self, cell: &str) -> Result<f64, String> {
        if is_missing_symbol(cell) {
            return Ok(f64::NAN);
        }
        let code = match self.codes.get(&key(decoded(cell)?)) {
            Some(&code) => code,
            None => self.add(cells::canonical(unguarded(cell)))?,
        };
        self.codes.insert(cell.to_owned(), code);
        Ok(code as f64)
    }

    fn add(&mut self, symbol: String) -> Result<usize, String> {
        if self.closed {
            let (shown, known, remedy) =
                (quoted(&symbol), listed(&self.symbols), suggestion(&symbol));
            let noun = if self.is_factor { "level" } else { "symbol" };
            return Err(format!("the model has no {noun} {shown}; it has {known}{remedy}"));
        }
        if self.symbols.len() == MAX_SYMBOLS {
            return Err(format!("more than {MAX_SYMBOLS} symbols; {NOT_SYMBOLS}"));
        }
        self.codes.insert(key(&symbol), self.symbols.len());
        self.symbols.push(symbol);
        Ok(self.symbols.len() - 1)
    }

    /// The symbols that are `kept` in order, numbers first and by value, and the new code for each
    /// old one.
    pub(super) fn sorted(&self, kept: impl Fn(usize) -> bool) -> (Vec<String>, Vec<usize>) {
        let values: Vec<f64> = self.symbols.iter().map(|s| s.parse().unwrap_or(f64::NAN)).collect();
        let keys: Vec<String> = self.symbols.iter().map(|symbol| symbol_key(symbol)).collect();
        let mut order: Vec<usize> = (0..self.symbols.len()).filter(|&code| kept(code)).collect();
        order.sort_by(|&a, &b| values[a].total_cmp(&values[b]).then_with(|| keys[a].cmp(&keys[b])));
        let mut codes = vec![0; self.symbols.len()];
        order.iter().enumerate().for_each(|(new, &old)| codes[old] = new);
        (order.iter().map(|&old| self.symbols[old].clone()).collect(), codes)
    }

    /// Two symbols that may be one word typed in two ways, such as `Rain` and `rain.`.
    pub(super) fn lookalikes(&self) -> Option<(&str, &str)> {
        let mut seen = HashMap::default();
        self.symbols.iter().filter(|symbol| symbol.chars().count() > 1).find_map(|symbol| {
            let folded = symbol.trim_end_matches('.').nfkc().collect::<String>().to_lowercase();
            Some((seen.insert(folded, symbol.as_str())?, symbol.as_str()))
        })
    }
}

pub(super) const NOT_SYMBOLS: &str =
    "if this is an id or a measurement, pick the other columns with --columns";

/// The key by which the spellings of one symbol compare equal.
pub(super) fn key(cell: &str) -> String {
    symbol_key(unguarded(cell))
}
