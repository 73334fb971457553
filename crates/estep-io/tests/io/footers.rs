use estep_io::{
    Options,
    estep_mixture::{rand::RngExt, seeded},
};

use crate::{assert_refused, assert_warned, names, read};

const SHOPS: &str = "shop,a,b\np,1.5,10\nq,2.25,12\np,2,9\nq,3,11\np,2.5,10\nq,1,8\n";

fn picking() -> Options {
    Options { columns: names("a,b"), ..Options::default() }
}

#[test]
fn a_last_row_of_sums_is_left_out() {
    let grouped = Options { group: Some("shop".into()), keep: names("shop"), ..Options::default() };
    for footer in [
        "Total,12.25,60\n",
        "Gesamt,12.25,60\n",
        "TOTAL:,12.3,\n",
        ",,\nTotal,12.25,60\n,,\n",
        "Total,12.25,60\nAverage,2.04,10\nSource: tills,,\n",
        "All,2.0416666,10\n",
    ] {
        let text = format!("{SHOPS}{footer}");
        assert_eq!(read(&text, &picking()).values(), read(SHOPS, &picking()).values(), "{footer}");
        assert_warned(&text, &picking(), "left out");
        assert_eq!(read(&text, &grouped).lengths(), [3, 3], "{footer}");
    }
    let plain = Options::default();
    assert_eq!(read("year,x\n2001,4\n2002,5\n2003,7\nTotal,16\n", &plain).rows(), 3);
    assert_eq!(read("x\n1.234567\n-2.1\n0.4\n-0.465433\n", &plain).rows(), 3);
}

#[test]
fn a_padded_note_is_no_row() {
    assert_eq!(read(&format!("{SHOPS},,\nSource: tills,,\n"), &picking()).rows(), 6);
    assert_eq!(read(&format!("{SHOPS}p,,\n"), &picking()).rows(), 7);
    assert_eq!(read("land,a,b\nNew Zealand,1,2\nSri Lanka,,\n", &picking()).rows(), 2);
}

#[test]
fn a_total_that_is_none_is_not_passed_in_silence() {
    assert_warned(&format!("{SHOPS}Total,7,30\np,1,9\n"), &picking(), "line 8");
    let text = "year,x\n2001,4\n2002,5\nTotal,9\n2003,7\n2004,1\n";
    assert_refused(text, &Options::default(), &["line 4, column year"]);
}

#[test]
fn ordinary_last_rows_are_kept_even_where_they_add_up() {
    let (mut random, options) = (seeded(1), Options { header: Some(false), ..Options::default() });
    for trial in 0..20_000 {
        let (rows, columns) = (3 + trial % 11, 1 + trial % 3);
        let (low, high, unit) =
            [(0, 2, 1.0), (0, 6, 1.0), (-20, 20, 10.0), (-3, 4, 1.0)][trial % 4];
        let mut cell = |_| (f64::from(random.random_range(low..high)) / unit).to_string();
        let text: String = (0..rows)
            .map(|_| (0..columns).map(&mut cell).collect::<Vec<_>>().join(" ") + "\n")
            .collect();
        assert_eq!(read(&text, &options).rows(), rows, "{text}");
    }
}

#[test]
fn a_last_row_called_all_is_no_mean_of_a_column_of_bits() {
    let text = "brand,a,b\nAriel,0,31\nPersil,1,12\nTide,1,25\nAll,1,40\n";
    assert_eq!(read(text, &picking()).rows(), 4);
}
