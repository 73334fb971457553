use estep_io::{Cells, MAX_SYMBOLS, Options, Schema, Table};

use crate::{assert_refused, assert_warned, names, read, values};

fn symbols() -> Options {
    Options { cells: Cells::Symbols, ..Options::default() }
}

fn spelt(text: &str, options: &Options) -> String {
    let table = read(text, options);
    let alphabets = table.schema().symbols.iter().cycle();
    let word = |(&code, symbols): (&f64, &Vec<String>)| {
        if code.is_nan() { "?".to_owned() } else { symbols[code as usize].clone() }
    };
    table.values().iter().zip(alphabets).map(word).collect::<Vec<_>>().join("|")
}

#[test]
fn the_first_row_is_the_header_unless_it_recurs() {
    for (text, expected) in [
        ("sky\nsun\nrain\nsun\n", "sun|rain|sun"),
        ("sun\nrain\nsun\n", "sun|rain|sun"),
        ("sky\nlight rain\nheavy rain\n", "light rain|heavy rain"),
        ("sky type\nsun\nlight rain\nsun\n", "sun|light rain|sun"),
        ("Diary\n\nsky\nsun\nsun\n", "sun|sun"),
        ("sky mood\nsun good\nrain NA\n", "sun|good|rain|?"),
        ("Diary,\n,\nsky,mood\nsun,good\nrain,\n", "sun|good|rain|?"),
        (",sky\n0,sun\n1,\"a, \"\"b\"\"\nc\"\n", "sun|a, \"b\"\nc"),
        ("\"sky\"\n\"1\" \"sun\"\n\"2\" \"rain\"\n", "sun|rain"),
    ] {
        assert_eq!(spelt(text, &symbols()), expected, "{text:?}");
    }
    let late = format!("rare\n{}rare\n", "a\nb\n".repeat(50_000));
    assert_eq!(read(&late, &symbols()).rows(), 100_002);
    assert_eq!(spelt("sun\nrain\n", &Options { header: Some(false), ..symbols() }), "sun|rain");
}

#[test]
fn symbols_are_sorted_and_spelt_one_way() {
    let table = read("roll\n10\n2.0\nb\n2\ne\u{301}\né\n", &symbols());
    assert_eq!(table.schema().symbols, [names("2,10,b,é")]);
    assert_eq!(table.values(), [1.0, 0.0, 2.0, 0.0, 3.0, 3.0]);
    assert_warned("sky\nrain\nRain\nrain\n", &symbols(), "different symbols");
    assert_warned("Diary\nsky\nsun\nsun\n", &symbols(), "occurs only here");
}

#[test]
fn a_model_fixes_the_codes() {
    let schema = Schema { columns: 1, symbols: vec![names("sun,rain")], ..Schema::default() };
    let options = Options { schema: Some(schema), ..symbols() };
    assert_eq!(values("rain\nsun\n", &options), "[1.0, 0.0]");
    assert_refused("sky\nsun\nfog\n", &options, &["line 3", "\"fog\""]);
}

#[test]
fn characters_run_across_lines() {
    let options = Options { cells: Cells::Characters, ..Options::default() };
    assert_eq!(spelt("ab a\r\n\n#e\u{301}\n", &options), "a|b| |a|#|é");
    let table = read("abc\nab\n", &options);
    assert_eq!([2, 3, 4].map(|row| table.place(row, None).line), [Some(1), Some(2), Some(2)]);
}

#[test]
fn ids_and_broken_text_are_refused() {
    let ids = |count: usize| {
        (0..count).fold("id,sky\n".to_owned(), |text, i| text + &format!("r{i},sun\n"))
    };
    assert_refused(&ids(40), &symbols(), &["column id", "--columns"]);
    assert_refused(&ids(MAX_SYMBOLS + 1), &symbols(), &["column id", "100000 symbols"]);
    let latin1 = Table::parse("t.csv", &b"sky\n\xe9t\xe9\n"[..], &symbols());
    assert!(latin1.is_err_and(|error| error.to_string().contains("UTF-8")));
}
