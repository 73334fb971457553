//! Headers that look like rows, since the columns' labels are numbers: `,400,410` or `0,1,2`.

use std::collections::HashSet;

use estep_model::cells::plain_number;

use super::{head::Line, header::HeaderRules, names::positions, words::is_number};

/// A line with at least this [`header_score`] is the header. One with a lower positive score is
/// read as a row, with a warning.
pub(super) const HEADER_SCORE: usize = 2;
/// Fewer rows say too little about the range of a column.
const MIN_ROWS: usize = 10;

/// The number of ways in which a line is like a header and unlike the rows below it.
pub(super) fn header_score(rules: &HeaderRules, line: &Line) -> usize {
    if !rules.fits(line) {
        return 0;
    }
    let rows: Vec<_> = rules.head.below(line).collect();
    let corner = line.cells.iter().take_while(|cell| cell.is_empty()).count();
    let has_corner = corner > 0 && rows.iter().all(|row| !row.cells[0].is_empty());
    let starts_apart = has_corner || rules.numeric() && rules.starts_oddly(line);
    let score = usize::from(starts_apart) + usize::from(has_corner && is_index(&rows, corner));

    let columns: Vec<_> = (0..rules.width).filter(|&j| is_number(&line.cells[j])).collect();
    let numbers = |line: &Line| -> Vec<_> {
        columns.iter().filter_map(|&j| plain_number(&line.cells[j])).collect()
    };
    let labels = numbers(line);
    let counts_from = |first: u32| labels.iter().zip(first..).all(|(&x, j)| x == f64::from(j));
    let is_numbering = counts_from(0) && (starts_apart || labels.len() == rules.width)
        || labels.len() > 2 && (counts_from(0) || counts_from(1));
    let is_distinct =
        labels.iter().map(|x| x.to_bits()).collect::<HashSet<_>>().len() == labels.len();
    if labels.is_empty() || !is_distinct || labels.len() == 1 && !is_numbering && !starts_apart {
        return score;
    }

    let is_whole = |line: &Line, j: usize| line.cells[j].parse::<i64>().is_ok();
    let all_whole = columns.iter().all(|&j| is_whole(line, j));
    let is_step_of_no_row = |step| !rows.iter().any(|row| step_of(&numbers(row)) == Some(step));
    let is_regular = is_numbering && all_whole || step_of(&labels).is_some_and(is_step_of_no_row);
    let is_spelt_apart = |&j: &usize| {
        let mut cells = rows.iter().filter(|row| is_number(&row.cells[j])).peekable();
        cells.peek().is_some() && cells.all(|row| is_whole(row, j) != is_whole(line, j))
    };
    // How far each label is, at least, from the values of its column, in units of their range.
    let distance = |(&j, &label): (&usize, &f64)| {
        let values = rows.iter().filter_map(|row| plain_number(&row.cells[j]));
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(a, b), x| (a.min(x), b.max(x)));
        if low < high { (label - high).max(low - label) / (high - low) } else { 0.0 }
    };
    let distance = columns.iter().zip(&labels).map(distance).fold(f64::INFINITY, f64::min);
    let is_beyond = |ranges: f64| rows.len() >= MIN_ROWS && distance > ranges;
    // What the user or the model calls the columns, unless it could be their positions.
    let options = rules.options;
    let wanted: Vec<_> = match options.columns.is_empty() {
        true => options.model_names().take(20).collect(),
        false => options.columns.iter().take(20).collect(),
    };
    let is_wanted = wanted.iter().all(|name| line.cells.contains(name))
        && wanted
            .iter()
            .any(|name| options.columns.is_empty() || positions(name, rules.width).is_none());
    let is_years = all_whole
        && rules.width > 2
        && are_successive_years(&labels)
        && !rows.iter().any(|row| are_successive_years(&numbers(row)));

    let ways = [
        is_regular,
        is_regular && labels.len() > 4,
        columns.iter().all(is_spelt_apart),
        is_beyond(1.0),
        is_beyond(10.0) && all_whole && labels.len() > 2 && labels.is_sorted(),
        is_wanted,
    ];
    let is_certain = rules.numeric() && (is_years || is_wanted && !counts_from(0));
    score + ways.into_iter().filter(|&way| way).count() + HEADER_SCORE * usize::from(is_certain)
}

/// Whether the first columns tell the rows apart, and are no measurements: text, whole or rising.
fn is_index(rows: &[&Line], columns: usize) -> bool {
    let keys: HashSet<_> = rows.iter().map(|row| &row.cells[..columns]).collect();
    let numbers: Vec<_> = rows.iter().filter_map(|row| plain_number(&row.cells[0])).collect();
    let counts = numbers.first() == Some(&0.0) && numbers.iter().all(|x| x.fract() == 0.0);
    let is_key = numbers.iter().all(|x| x.fract() == 0.0) || numbers.is_sorted();
    keys.len() == rows.len()
        && (counts || rows.len() >= MIN_ROWS && is_key || numbers.len() < rows.len())
}

/// The difference between neighbours, if there are three or more and it is always the same.
fn step_of(labels: &[f64]) -> Option<f64> {
    let is_even = |x: &[f64]| (x[2] - 2.0 * x[1] + x[0]).abs() < 1e-6 * (x[1] - x[0]).abs();
    (labels.len() > 2 && labels.windows(3).all(is_even)).then(|| labels[1] - labels[0])
}

fn are_successive_years(labels: &[f64]) -> bool {
    let follows = |pair: &[f64]| (1800.0..2200.0).contains(&pair[0]) && pair[1] == pair[0] + 1.0;
    labels.len() > 1 && labels.windows(2).all(follows)
}
