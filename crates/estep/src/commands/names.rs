//! The headers of results.

use estep_model::Schema;

use crate::output::{Csv, Output};

/// The columns that hold numbers.
pub(super) fn numbers(schema: &Schema) -> Vec<usize> {
    (0..schema.columns).filter(|&column| schema.symbols_of(column).is_none()).collect()
}

/// Each stem with each column of numbers, by its place or by its name: `mean_0` or `mean_sales`.
pub(super) fn about_numbers(schema: &Schema, stems: &[&str], is_named: bool) -> Vec<String> {
    let title = |column: usize| if is_named { schema.heading(column) } else { column.to_string() };
    let titles: Vec<String> = numbers(schema).into_iter().map(title).collect();
    stems
        .iter()
        .flat_map(|stem| titles.iter().map(move |title| format!("{stem}_{title}")))
        .collect()
}

/// `p_SYMBOL` for each symbol, or `p_COLUMN_SYMBOL` if there are several columns.
pub(super) fn about_symbols(schema: &Schema) -> impl Iterator<Item = String> {
    schema.symbols.iter().zip(schema.headings()).flat_map(|(symbols, column)| {
        let column = if schema.columns > 1 { column + "_" } else { String::new() };
        symbols.iter().map(move |symbol| format!("p_{column}{symbol}"))
    })
}

/// A kept column that has the name of a result, as a true `state` often does, becomes `kept_state`.
pub(super) fn with_header(
    output: Output,
    kept: &[String],
    results: impl IntoIterator<Item = String>,
) -> Csv {
    let results: Vec<_> = results.into_iter().collect();
    let distinct =
        |name: &String| if results.contains(name) { format!("kept_{name}") } else { name.clone() };
    Csv::new(output, kept.iter().map(distinct).chain(results.iter().cloned()))
}
