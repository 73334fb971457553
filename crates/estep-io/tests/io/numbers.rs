//! Numbers as spreadsheets format them.

use estep_io::estep_model::cells::Mark;
use estep_io::{Cells, Options, Rows};

use crate::{assert_refused, read, values};

/// A table whose second column has these cells, which are separated by `|`.
fn table(cells: &str) -> String {
    format!("x,y\n{}", cells.split('|').map(|cell| format!("0.5,\"{cell}\"\n")).collect::<String>())
}

#[test]
fn a_column_that_agrees_on_one_reading_is_numbers() {
    for (cells, expected) in [
        ("41,000.00|950.50|1,234", &[41000.0, 950.5, 1234.0][..]),
        ("1,234|2,500|1,000,000", &[1234.0, 2500.0, 1e6]),
        ("1.234|2.500|1.000,5", &[1234.0, 2500.0, 1000.5]),
        ("950|41,500|1,234", &[950.0, 41500.0, 1234.0]),
        ("41 000|41\u{a0}000,5|1'000", &[41000.0, 41000.5, 1000.0]),
        ("1,23,456|1,000", &[123_456.0, 1000.0]),
        ("$41|-$1,200|($3.50)|$-2", &[41.0, -1200.0, -3.5, -2.0]),
        ("41,5 €|1.200 €", &[41.5, 1200.0]),
        ("41%|0|-2.5 %", &[41.0, 0.0, -2.5]),
        ("7|(41)|41-|４１", &[7.0, -41.0, -41.0, 41.0]),
    ] {
        for cells_are in [Cells::Numbers, Cells::Mixed] {
            let table = read(&table(cells), &Options { cells: cells_are, ..Options::default() });
            assert_eq!(
                Vec::from_iter(table.values().iter().skip(1).step_by(2).copied()),
                expected,
                "{cells}"
            );
            assert!(table.schema().symbols.is_empty() && table.warnings().is_empty(), "{cells}");
        }
    }
}

#[test]
fn any_other_is_refused_in_a_mixed_model_too() {
    for (cells, parts) in [
        ("41,000|38,500", &["line 2, column y", "thousands", "--decimal"][..]),
        ("1,234.5|1.234,5", &["line 3, column y", "points and commas"]),
        ("$41|€41", &["line 3", "$"]),
        ("41%|0.41", &["line 3", "%"]),
        ("$41|free|$12|$9", &["line 3", "not a number"]),
        ("12,34,5|1|2", &["line 2", "not a number"]),
    ] {
        for cells_are in [Cells::Numbers, Cells::Mixed] {
            assert_refused(
                &table(cells),
                &Options { cells: cells_are, ..Options::default() },
                parts,
            );
        }
    }
    let with =
        |mark| values("y;z\n41,000;1\n", &Options { decimal: Some(mark), ..Options::default() });
    assert_eq!([with(Mark::Point), with(Mark::Comma)], ["[41000.0, 1.0]", "[41.0, 1.0]"]);
}

#[test]
fn a_cell_far_down_decides_for_those_above() {
    let text = table(&format!("{}1,000.5", "1,234|".repeat(500)));
    assert_eq!(read(&text, &Options::default()).values()[1], 1234.0);
    assert_refused(
        &table(&format!("{}1,5", "1.5|".repeat(500))),
        &Options::default(),
        &["line 502"],
    );
}

#[test]
fn a_live_stream_goes_by_the_rows_so_far() {
    let text = table("1,000.5|1,234");
    let mut rows = Rows::new("live", text.as_bytes(), &Options::default()).unwrap();
    assert!(rows.advance().unwrap() && rows.advance().unwrap());
    assert_eq!(rows.row().values, [0.5, 1234.0]);
    let text = table("1,234|1,000.5");
    assert!(Rows::new("live", text.as_bytes(), &Options::default()).unwrap().advance().is_err());
}

#[test]
fn formatted_cells_do_not_confuse_the_layout() {
    let plain = Options::default();
    assert_eq!(read("5%,95%\n1,2\n3,4\n", &plain).schema().headings(), ["5%", "95%"]);
    assert_eq!(values("$5,95%\n$1,2%\n", &plain), "[5.0, 95.0, 1.0, 2.0]");
    assert_eq!(values("salary\n41 000\n38 500\n", &plain), "[41000.0, 38500.0]");
}
