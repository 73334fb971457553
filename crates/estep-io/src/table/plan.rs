//! How a file is to be read: its layout, the role of each column, and which features are symbols.

use super::{Cells, Options, alphabet::Alphabet, columns::Columns, layout::Layout, lines::Lines};
use crate::error::Result;

pub(super) struct Plan {
    /// [`Cells::Mixed`] only if there are both numbers and symbols.
    pub(super) cells: Cells,
    pub(super) layout: Layout,
    pub(super) columns: Columns,
}

impl Plan {
    /// Leaves one of `alphabets` for each feature, or none if all are numbers.
    pub(super) fn new(
        lines: &mut Lines,
        options: &Options,
        alphabets: &mut Vec<Alphabet>,
        live: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let has_only_symbols = |alphabets: &[Alphabet]| {
            !alphabets.is_empty() && !alphabets.iter().any(Alphabet::may_be_for_numbers)
        };
        // Words do not tell a header from a row of symbols, so such a table has rules of its own.
        if options.cells == Cells::Mixed && has_only_symbols(alphabets) {
            lines.rewind();
            warnings.clear();
            let options = Options { cells: Cells::Symbols, ..options.clone() };
            return Self::new(lines, &options, alphabets, live, warnings);
        }
        let layout = match options.cells {
            Cells::Characters => Layout::characters(options),
            _ => Layout::infer(lines, options, alphabets, live, warnings)?,
        };
        let columns = Columns::choose(&lines.file, &layout, options)?;
        match options.cells {
            Cells::Mixed if options.schema.is_none() => {
                *alphabets = mixed_alphabets(&layout, &columns, options, live);
                if has_only_symbols(alphabets) {
                    return Self::new(lines, options, alphabets, live, warnings);
                }
            }
            Cells::Numbers | Cells::Mixed => {}
            _ => alphabets.resize_with(columns.features.len(), Alphabet::default),
        }
        if alphabets.iter().all(Alphabet::is_for_numbers) {
            alphabets.clear();
        }
        columns.require_numbers(&lines.file, &layout, alphabets)?;
        let cells = if alphabets.is_empty() { Cells::Numbers } else { options.cells };
        Ok(Self { cells, layout, columns })
    }
}

/// An alphabet for each feature. It accepts new symbols if the options or the first rows show that
/// the column holds symbols. If the first rows are blank, the first value decides, except in a live
/// stream, which cannot wait and assumes numbers.
fn mixed_alphabets(
    layout: &Layout,
    columns: &Columns,
    options: &Options,
    live: bool,
) -> Vec<Alphabet> {
    let alphabet =
        |has_symbols| if has_symbols { Alphabet::default() } else { Alphabet::closed(&[]) };
    let shown = |&j: &usize| match layout.blanks[j] && !live {
        true => Alphabet::undecided(),
        false => alphabet(layout.text[j].is_some() || layout.truths[j]),
    };
    let mut alphabets: Vec<Alphabet> = columns.features.iter().map(shown).collect();
    for (places, (cells, _)) in columns.parts.iter().zip(&options.parts) {
        places.iter().for_each(|&place| alphabets[place] = alphabet(!cells.has_numbers()));
    }
    alphabets
}

/// An alphabet for each input: the levels of a model, or else one that its first value decides.
pub(super) fn input_alphabets(columns: &Columns, options: &Options, live: bool) -> Vec<Alphabet> {
    let offset = columns.has_offset.then(|| columns.inputs.len() - columns.covariates - 1);
    let alphabet = |input: usize| match &options.schema {
        Some(schema) => Alphabet::closed(schema.levels_of(input).unwrap_or_default()),
        None if live || Some(input) == offset => Alphabet::closed(&[]),
        None => Alphabet::undecided(),
    };
    (0..columns.inputs.len()).map(|input| alphabet(input).of_factor()).collect()
}
