//! Tables with numbers in some columns and symbols in others.

use std::io::Read;

use estep_io::{Cells, Options, Rows};

use crate::{assert_refused, assert_warned, names, read, values};

fn mixed() -> Options {
    Options { cells: Cells::Mixed, ..Options::default() }
}

#[test]
fn words_and_truth_values_are_symbols() {
    let rows = "m,1.5,TRUE\nf,NA,FALSE\n,3,\nf,4,TRUE\n";
    let expected = "[1.0, 1.5, 1.0, 0.0, NaN, 0.0, NaN, 3.0, NaN, 0.0, 4.0, 1.0]";
    for text in [rows.to_owned(), format!("sex,mass,ringed\n{rows}")] {
        assert_eq!(values(&text, &mixed()), expected);
        assert_eq!(
            read(&text, &mixed()).schema().symbols,
            [names("f,m"), vec![], names("FALSE,TRUE")]
        );
    }
    let rare = read("x,note\n1,odd\n2,\n3,\n4,\n5,\n", &mixed());
    assert_eq!(rare.schema().symbols, [vec![], names("odd")]);
    assert_refused("x,y\n1,a\n2,b\n2.5x,a\n4,b\n", &mixed(), &["line 4", "not a number"]);
}

#[test]
fn a_table_of_one_type_is_read_by_its_own_rules() {
    assert!(read("x,y\n1,2\n3,4\n", &mixed()).schema().symbols.is_empty());
    for (text, rows) in
        [("sky,mood\nsun,up\nrain,up\nsun,down\n", 3), ("sun,up\nrain,up\nsun,down\n", 3)]
    {
        assert_eq!(read(text, &mixed()).rows(), rows, "{text}");
    }
}

#[test]
fn parts_say_which_columns_are_symbols() {
    let parts = vec![(Cells::Symbols, names("code")), (Cells::Numbers, names("1-2"))];
    let table = read("x,y,z,code\n1,2,9,30\n3,4,9,10\n", &Options { parts, ..mixed() });
    assert_eq!(table.values(), [1.0, 1.0, 2.0, 0.0, 3.0, 4.0]);
    assert_eq!(table.parts(), [vec![0], vec![1, 2]]);
}

#[test]
fn a_row_of_totals_leaves_no_symbol() {
    let text = "shop,sales\nnorth,12\nsouth,30\nnorth,8\nTotal,50\n";
    assert_warned(text, &mixed(), "sums up");
    assert_eq!(read(text, &mixed()).schema().symbols[0], names("north,south"));
}

#[test]
fn a_live_stream_is_answered_at_its_first_row() {
    struct Silent;
    impl Read for Silent {
        fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
            panic!("the reader waited for a second row")
        }
    }
    let schema = read("x,sky\n1,sun\n2,rain\n", &mixed()).schema().clone();
    let options = Options { schema: Some(schema), ..mixed() };
    for text in ["x,sky\n7,sun\n", "7,sun\n"] {
        let mut rows = Rows::new("live", text.as_bytes().chain(Silent), &options).unwrap();
        assert!(rows.advance().unwrap());
        assert_eq!(rows.row().values, [7.0, 1.0]);
    }
}

#[test]
fn a_column_that_starts_blank_is_decided_by_its_first_value() {
    let table = |blank: &str, rest: &str| {
        read(&format!("x,v\n{}{rest}", format!("1,{blank}\n").repeat(300)), &mixed())
    };
    assert_eq!(table("", "2,yes\n3,no\n").schema().symbols, [vec![], names("no,yes")]);
    assert_eq!(table("None", "2,Mild\n").schema().symbols, [vec![], names("Mild,None")]);
    let numbers = table("None", "2,4.5\n");
    assert!(
        numbers.schema().symbols.is_empty()
            && numbers.values()[1].is_nan()
            && numbers.values()[601] == 4.5
    );
}

#[test]
fn truth_values_are_the_same_in_any_letter_case() {
    let schema = read("x,b\n1,TRUE\n2,FALSE\n", &mixed()).schema().clone();
    assert_eq!(
        values("x,b\n1,False\n2,true\n", &Options { schema: Some(schema), ..mixed() }),
        "[1.0, 0.0, 2.0, 1.0]"
    );
}
