//! The symbols and the levels of whole columns: checked, and put in order.

use estep_model::Part;

use super::{
    Cells,
    alphabet::{Alphabet, NOT_SYMBOLS},
    origin::Origins,
    words::is_number,
};
use crate::error::{Place, Result, quoted, suggestion};

pub(super) struct Settler<'a> {
    pub(super) origins: &'a Origins,
    pub(super) cells: Cells,
    pub(super) warnings: &'a mut Vec<String>,
}

/// The symbols of one column in order, and how often each occurs.
type Census = Vec<(String, usize)>;

impl Settler<'_> {
    /// The symbols of each feature, whose `values` get their codes.
    pub(super) fn features(
        &mut self,
        values: &mut [f64],
        alphabets: &[Alphabet],
    ) -> Result<Vec<Vec<String>>> {
        self.each(values, alphabets, Part::Column, |settler, census, first| {
            let is_table = settler.cells == Cells::Symbols;
            let others_recur = census.len() > 1 && census.iter().filter(|found| found.1 == 1).count() == 1;
            if let Some(symbol) = first.1.filter(|_| is_table && others_recur) {
                let (place, symbol) = (first.0, quoted(symbol));
                settler.warnings.push(format!("{place}: {symbol} occurs only here; if it is a header, start the lines above with #, and if a second one, add --skip 1"));
            }
            Ok(())
        })
    }

    /// The levels of each input, likewise.
    pub(super) fn inputs(
        &mut self,
        inputs: &mut [f64],
        alphabets: &[Alphabet],
    ) -> Result<Vec<Vec<String>>> {
        self.each(inputs, alphabets, Part::Input, |_, census, (place, _)| {
            let [number, text] =
                [true, false].map(|kind| census.iter().find(|level| is_number(&level.0) == kind));
            match (number, text, census.len()) {
                (Some(_), Some((text, _)), _) => {
                    let reason = format!(
                        "{} is not a number, as other cells are{}",
                        quoted(text),
                        suggestion(text)
                    );
                    Err(place.error(reason))
                }
                (_, _, 1) => Err(Place { line: None, ..place }.error(format!(
                    "a factor needs two levels or more, but this has only {}",
                    quoted(&census[0].0)
                ))),
                _ => Ok(()),
            }
        })
    }

    /// `check` gets a column's census, and the place of its first symbol, with that symbol if it
    /// occurs nowhere else.
    fn each(
        &mut self,
        cells: &mut [f64],
        alphabets: &[Alphabet],
        part: fn(usize) -> Part,
        check: impl Fn(&mut Self, &Census, (Place, Option<&str>)) -> Result<()>,
    ) -> Result<Vec<Vec<String>>> {
        let (width, mut all) = (alphabets.len(), Vec::new());
        for (column, alphabet) in alphabets.iter().enumerate() {
            let cells = &mut cells[column..];
            if alphabet.closed || alphabet.may_be_for_numbers() {
                // Until a column has a number, words such as `None` are given codes.
                let blank = if alphabet.closed { alphabet.numbers_from } else { usize::MAX };
                cells.iter_mut().step_by(width).take(blank).for_each(|cell| *cell = f64::NAN);
                all.push(if alphabet.closed { alphabet.symbols.clone() } else { Vec::new() });
                continue;
            }
            let census = renumber(cells, width, alphabet);
            let row = cells.iter().step_by(width).position(|cell| !cell.is_nan()).unwrap_or(0);
            let first = self.origins.place(row, Some(part(column)));
            let (place, total) = (
                Place { line: None, ..first.clone() },
                census.iter().map(|found| found.1).sum::<usize>(),
            );
            if total == 0 {
                return Err(place.error("the column has no values"));
            }
            let (symbol, count) = &census[cells[row * width] as usize];
            check(self, &census, (first, (*count == 1).then_some(symbol)))?;
            if self.cells != Cells::Characters && total >= 20 && census.len() * 20 > total * 19 {
                return Err(place.error(format!(
                    "{} different symbols in {total} rows; {NOT_SYMBOLS}",
                    census.len()
                )));
            }
            if let Some((a, b)) = alphabet.lookalikes() {
                let (a, b) = (quoted(a), quoted(b));
                self.warnings.push(format!("{place}: {a} and {b} count as different symbols"));
            }
            all.push(census.into_iter().map(|found| found.0).collect());
        }
        Ok(if all.iter().all(Vec::is_empty) { Vec::new() } else { all })
    }
}

/// Gives every `width`-th cell the code of its symbol in sorted order.
fn renumber(cells: &mut [f64], width: usize, alphabet: &Alphabet) -> Census {
    let mut counts = vec![0; alphabet.symbols.len()];
    cells
        .iter()
        .step_by(width)
        .filter(|cell| !cell.is_nan())
        .for_each(|&cell| counts[cell as usize] += 1);
    // A symbol may have come only from a row of totals that was left out.
    let (symbols, codes) = alphabet.sorted(|code| counts[code] > 0);
    let known = cells.iter_mut().step_by(width).filter(|cell| !cell.is_nan());
    known.for_each(|cell| *cell = codes[*cell as usize] as f64);
    let mut census: Census = symbols.into_iter().map(|symbol| (symbol, 0)).collect();
    counts
        .iter()
        .zip(codes)
        .filter(|found| *found.0 > 0)
        .for_each(|(&count, code)| census[code].1 = count);
    census
}
