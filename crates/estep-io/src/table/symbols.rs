//! The symbols of the features and the levels of the inputs, once whole columns have been read:
//! checked, and put in order.

use estep_model::Part;

use super::{
    Cells,
    alphabet::{Alphabet, NOT_SYMBOLS},
    origin::Origins,
    words::is_number,
};
use crate::error::{Place, Result, quoted, suggestion};

/// The sorted symbols of each column, or an empty list if all columns hold numbers. The `cells`,
/// row after row, get the codes of that order. `part` says whether they are features or inputs.
pub(super) fn sort_and_check(
    cells: &mut [f64],
    alphabets: &[Alphabet],
    (part, kind): (fn(usize) -> Part, Cells),
    origins: &Origins,
    warnings: &mut Vec<String>,
) -> Result<Vec<Vec<String>>> {
    let (width, mut all) = (alphabets.len(), Vec::new());
    for (column, alphabet) in alphabets.iter().enumerate() {
        let cells = &mut cells[column..];
        if alphabet.closed || alphabet.may_be_for_numbers() {
            // Until a column showed its first number, words such as `None` were given codes.
            let blank = if alphabet.closed { alphabet.numbers_from } else { usize::MAX };
            cells.iter_mut().step_by(width).take(blank).for_each(|cell| *cell = f64::NAN);
            all.push(if alphabet.closed { alphabet.symbols.clone() } else { Vec::new() });
            continue;
        }
        let (symbols, counts) = renumber(cells, width, alphabet);
        let row = cells.iter().step_by(width).position(|cell| !cell.is_nan()).unwrap_or(0);
        let first = origins.place(row, Some(part(column)));
        let (place, total) = (Place { line: None, ..first.clone() }, counts.iter().sum::<usize>());
        if total == 0 {
            return Err(place.error("the column has no values"));
        }
        let first_code = cells[row * width] as usize;
        let only_first_is_unique = symbols.len() > 1
            && counts.iter().enumerate().all(|(code, &count)| (count == 1) == (code == first_code));
        if matches!(part(column), Part::Input(_)) {
            require_factor(&symbols, first)?;
        } else if kind == Cells::Symbols && only_first_is_unique {
            warnings.push(format!(
                "{first}: {} occurs only here; if it is a header, start the lines above with #, \
                 and if a second one, add --skip 1",
                quoted(&symbols[first_code])
            ));
        }
        let count = symbols.len();
        if kind != Cells::Characters && total >= 20 && count * 20 > total * 19 {
            let reason = format!("{count} different symbols in {total} rows; {NOT_SYMBOLS}");
            return Err(place.error(reason));
        }
        if let Some((a, b)) = alphabet.lookalikes() {
            let (a, b) = (quoted(a), quoted(b));
            warnings.push(format!("{place}: {a} and {b} count as different symbols"));
        }
        all.push(symbols);
    }
    Ok(if all.iter().all(Vec::is_empty) { Vec::new() } else { all })
}

/// Refuses an input that mixes numbers with text, or has one level. `first` is its first cell.
fn require_factor(levels: &[String], first: Place) -> Result<()> {
    let text = levels.iter().find(|level| !is_number(level));
    if let Some(text) = text.filter(|_| levels.iter().any(|level| is_number(level))) {
        let (shown, remedy) = (quoted(text), suggestion(text));
        return Err(first.error(format!("{shown} is not a number, as other cells are{remedy}")));
    }
    let [only] = levels else { return Ok(()) };
    let reason = format!("a factor needs two levels or more, but this has only {}", quoted(only));
    Err(Place { line: None, ..first }.error(reason))
}

/// Gives every `width`-th cell the code of its symbol in sorted order. Returns the sorted symbols,
/// and how often each occurs.
fn renumber(cells: &mut [f64], width: usize, alphabet: &Alphabet) -> (Vec<String>, Vec<usize>) {
    let mut occurs = vec![false; alphabet.symbols.len()];
    for cell in cells.iter().step_by(width).filter(|cell| !cell.is_nan()) {
        occurs[*cell as usize] = true;
    }
    // A symbol may have come only from a row of totals that was left out.
    let (symbols, codes) = alphabet.sorted(|code| occurs[code]);
    let mut counts = vec![0; symbols.len()];
    for cell in cells.iter_mut().step_by(width).filter(|cell| !cell.is_nan()) {
        let code = codes[*cell as usize];
        counts[code] += 1;
        *cell = code as f64;
    }
    (symbols, counts)
}
