//! Tables and model files through the public API.

mod cells;
mod factors;
mod footers;
mod headers;
mod layouts;
mod mixed;
mod numbers;
mod roles;
mod symbols;
mod time_cells;
mod times;

use estep_io::{Options, Table};

fn read(text: &str, options: &Options) -> Table {
    Table::parse("t.csv", text.as_bytes(), options)
        .unwrap_or_else(|error| panic!("{text:?}: {error}"))
}

/// The values as text, so that NaN compares equal.
fn values(text: &str, options: &Options) -> String {
    format!("{:?}", read(text, options).values())
}

#[track_caller]
fn assert_refused(text: &str, options: &Options, parts: &[&str]) {
    let Err(error) = Table::parse("t.csv", text.as_bytes(), options) else {
        panic!("{text:.80} was read")
    };
    let message = error.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{text:.80}: {message}");
}

#[track_caller]
fn assert_warned(text: &str, options: &Options, part: &str) {
    let warnings = read(text, options).warnings().join("\n");
    assert!(warnings.contains(part), "{text:?}: {warnings}");
}

fn names(list: &str) -> Vec<String> {
    list.split(',').map(str::to_owned).collect()
}
