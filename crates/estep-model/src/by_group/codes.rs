//! The symbols and the levels of one group, which are those that its rows alone would have.

use std::collections::{BTreeSet, HashMap};

use crate::cells::symbol_key;
use crate::text::quoted;
use crate::{Error, Part, Result, Schema};

/// Those of each column's `symbols` that occur in `cells`, which hold their codes row after row.
pub(super) fn occurring(
    cells: &[f64],
    symbols: &[Vec<String>],
    part: fn(usize) -> Part,
) -> Result<Vec<Vec<String>>> {
    let of_column = |(column, all): (usize, &Vec<String>)| {
        let known = cells[column..].iter().step_by(symbols.len()).filter(|cell| !cell.is_nan());
        let codes = known.take(if all.is_empty() { 0 } else { usize::MAX });
        let mut codes = Vec::from_iter(BTreeSet::from_iter(codes.map(|&code| code as usize)));
        match (&codes[..], part(column)) {
            ([], part) if !all.is_empty() => {
                let reason = "the column has no values".into();
                return Err(Error::Value { row: 0, part, reason });
            }
            // A factor needs a second level. With the group's level first, the coded inputs are all
            // 0, as a column of numbers may be, and the fit warns that their effect is not known.
            (&[only], Part::Input(_)) => codes.extend((0..all.len()).filter(|&code| code != only)),
            _ => {}
        }
        Ok(codes.into_iter().map(|code| all[code].clone()).collect())
    };
    symbols.iter().enumerate().map(of_column).collect()
}

impl Schema {
    /// Changes the codes in rows of `values` and `inputs` to those of a group's `fitted` model.
    pub fn recode(&self, fitted: &Self, values: &mut [f64], inputs: &mut [f64]) -> Result<()> {
        recode(values, [&self.symbols, &fitted.symbols], Part::Column)?;
        recode(inputs, [&self.factors, &fitted.factors], Part::Input)
    }
}

/// Changes `cells`, row after row, `from` the codes of each column's symbols `to` those of others.
pub(super) fn recode(
    cells: &mut [f64],
    [from, to]: [&[Vec<String>]; 2],
    part: fn(usize) -> Part,
) -> Result<()> {
    let width = from.len();
    for (column, (from, to)) in from.iter().zip(to).enumerate().filter(|(_, (a, b))| a != b) {
        let keys = to.iter().map(|symbol| symbol_key(symbol)).zip(0..);
        let codes: HashMap<String, u32> = keys.chain(to.iter().cloned().zip(0..)).collect();
        let cells = cells.iter_mut().skip(column).step_by(width).enumerate();
        for (row, cell) in cells.filter(|(_, cell)| !cell.is_nan()) {
            let (symbol, part) = (&from[*cell as usize], part(column));
            let Some(&code) = codes.get(symbol).or_else(|| codes.get(&symbol_key(symbol))) else {
                let noun = if matches!(part, Part::Input(_)) { "level" } else { "symbol" };
                let reason = format!("the model of this group has no {noun} {}", quoted(symbol));
                return Err(Error::Value { row, part, reason });
            };
            *cell = code.into();
        }
    }
    Ok(())
}
