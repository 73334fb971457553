use std::io::{self, Read};

use estep_io::{Cells, Options, Rows, Schema, Table};

use crate::{assert_refused, names, read, values};

fn picking(list: &str) -> Options {
    Options { columns: names(list), ..Options::default() }
}

fn expecting(list: &str) -> Options {
    let schema =
        Schema { columns: names(list).len(), column_names: Some(names(list)), ..Schema::default() };
    Options { schema: Some(schema), ..Options::default() }
}

#[test]
fn columns_are_picked_by_name_or_position() {
    let text = "day,a,b,c\nMon,1,2,3\n";
    assert_eq!(values(text, &picking("c,A")), "[3.0, 1.0]");
    assert_eq!(values(text, &picking("3-4,2")), "[2.0, 3.0, 1.0]");
    assert_eq!(values("# a,b\n1,2\n", &picking("b")), "[2.0]");
    assert_eq!(values("land,2019,2020\nChad,1,2\n", &picking("2020")), "[2.0]");
    assert_refused(text, &picking("z"), &["\"z\"", "\"day\""]);
    assert_refused(text, &picking("a,2"), &["twice"]);
    assert_refused("a,a\n1,2\n", &picking("a"), &["several"]);
}

#[test]
fn a_model_finds_its_columns_by_name() {
    let options = expecting("a,b");
    assert_eq!(values("day,B,a\nMon,2,1\n", &options), "[1.0, 2.0]");
    assert_eq!(values("1,2\n", &options), "[1.0, 2.0]");
    assert_eq!(
        values("b,a\n2,1\n", &Options { columns: names("b,a"), ..options.clone() }),
        "[1.0, 2.0]"
    );
    assert_eq!(
        values("y,x\n2,1\n", &Options { columns: names("x,y"), ..options.clone() }),
        "[1.0, 2.0]"
    );
    assert_refused("y,x\n2,1\n", &options, &["\"a\"", "--columns"]);
    assert_refused("1,2,3\n", &options, &["2 columns", "3"]);
}

#[test]
fn interleaved_groups_are_gathered_and_traced_back() {
    let text = "id,day,x\np,Mon,1\nq,Mon,10\n# pause\nr,Mon,100\np,Tue,2\nq,Tue,20\np,Wed,3\n";
    let table =
        read(text, &Options { group: Some("id".into()), keep: names("day"), ..Options::default() });
    assert_eq!(
        (table.values(), table.lengths()),
        (&[1.0, 2.0, 3.0, 10.0, 20.0, 100.0][..], &[3, 2, 1][..])
    );
    assert_eq!([0, 1, 2, 3, 4, 5].map(|index| table.position(index)), [0, 3, 5, 1, 4, 2]);
    assert_eq!(table.kept(3).collect::<Vec<_>>(), ["Tue"]);
    assert_eq!(table.place(1, Some(0)).to_string(), "t.csv, line 6, column x");
}

#[test]
fn later_files_follow_the_first_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["one.csv", "two.csv"].map(|name| folder.path().join(name));
    std::fs::write(&paths[0], "a,b\n1,2\n,\n").unwrap();
    std::fs::write(&paths[1], "b;a\n4;3\n6;5\n").unwrap();
    let table = Table::read(&paths, &Options::default()).unwrap();
    assert_eq!(
        (table.values(), table.lengths()),
        (&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0][..], &[1, 2][..])
    );
    assert!(table.place(2, Some(0)).to_string().ends_with("two.csv, line 3, column a"));
}

/// Gives some lines, one a call, and fails if asked for more.
struct Trickle<'a>(std::str::SplitInclusive<'a, char>);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.next().ok_or_else(|| io::Error::other("this would block"))?.as_bytes().read(buffer)
    }
}

#[test]
fn a_live_stream_is_never_read_ahead() {
    let schema = Schema { columns: 1, symbols: vec![names("b,a")], ..Schema::default() };
    let letters = Options { cells: Cells::Symbols, schema: Some(schema), ..Options::default() };
    for (text, options, first) in [
        ("1\n", expecting("x"), "[1.0]"),
        ("# note\nb,a\n2,1\n", expecting("a,b"), "[1.0, 2.0]"),
        ("1,\n", expecting("a,b"), "[1.0, NaN]"),
        ("a\n", letters.clone(), "[1.0]"),
        ("letter\nb\n", letters, "[0.0]"),
    ] {
        let mut rows = Rows::new("t", Trickle(text.split_inclusive('\n')), &options).unwrap();
        assert!(rows.advance().unwrap());
        assert_eq!(format!("{:?}", rows.row().values), first);
    }
}
