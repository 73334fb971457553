use estep_io::{MAX_COLUMNS, Options, Separator, Table};

use crate::{assert_refused, assert_warned, names, read, values};

const VALUES: [f64; 6] = [1.5, -2.0, 3.0, 400.0, 0.25, 6.0];

#[test]
fn every_way_of_saving_a_table_gives_the_same_numbers() {
    let with_header = [
        "a,b\n1.5,-2\n3,400\n0.25,6\n",
        "\u{feff}a,b\r\n1.5,-2\r\n3,400\r\n0.25,6",
        "a,b\r1.5,-2\r3,4e2\r.25,+6\r",
        "a;b\n1,5;-2\n3;400\n0,25;6\n;\n;\n",
        "sep=;\na;b;\n1.5;-2;\n3;400;\n0.25;6;\n",
        "a\tb\n1,5\t-2\n3\t400\n0,25\t6\n",
        "a\tb\n1.5\t\t-2\t\n3\t\t400\t\n0.25\t\t6\t\n",
        "a,b\n\"1,5\",-2\n3,400\n\"0,25\",6\n",
        " \"a\" , \"b\" \n \"1.5\" , −2\n3,\t400\n\n   \n0.25,6\n\n\n",
        "a,\tb\n1.5,\t-2\n3,\t400\n0.25,\t6\n",
        "```csv\na,b\n1.5,-2\n3,400\n0.25,6\n```\n",
        "a,b\n1.5,-2,\n3,400,\n0.25,6,\n",
        "Field notes, 2020, draft\n\n# units: m\na,b\n1.5,-2\n# pause\n3,400\n0.25,6\n",
        "Field notes,\nRows,3\n,\na,b\n1.5,-2\n3,400\n0.25,6\n",
        "Field notes\na b\n1.5 -2\n3 400\n0.25 6\n",
        ",a,b\n0,1.5,-2\n1,3,400\n2,0.25,6\n",
        "\ta\tb\n0\t1.5\t-2\n1\t3\t400\n2\t0.25\t6\n",
        "\"\",\"a\",\"b\"\n\"x\",1.5,-2\n\"y\",3,400\n\"z\",0.25,6\n",
        "\"a\" \"b\"\n\"7\" 1.5 -2\n\"row 9\" 3 400\n\"4\" 0.25 6\n",
        "     a    b\n0  1.5   -2\n1    3  400\n2 0.25    6\n",
    ];
    for text in with_header {
        let table = read(text, &Options::default());
        assert_eq!(
            (table.values(), &table.schema().column_names),
            (&VALUES[..], &Some(names("a,b"))),
            "{text:?}"
        );
    }
    let without = [
        "1.5,-2\n3,400\n0.25,6\n",
        "1.5\t\t-2\t\n3\t\t400\t\n0.25\t\t6\t\n\n",
        "   1.5000000e+00  -2.0000000e+00\n   3.0e+00   4.0e+02\n   2.5e-01   6.0e+00\n",
        "1.5 -2\t\n3 400\t\n0.25 6\t\n",
        "# a b\n1.5 -2\n3 400\n0.25 6\n",
        "% saved on Monday\n1.5 -2\n3 400\n0.25 6\n",
    ];
    for text in without {
        let table = read(text, &Options::default());
        assert_eq!(
            (table.values(), &table.schema().column_names),
            (&VALUES[..], &None),
            "{text:?}"
        );
    }
}

#[test]
fn decimals_round_as_the_standard_library_does() {
    let mut bits = 1u64;
    let cells: Vec<String> = (0..20_000usize)
        .map(|i| {
            bits = bits.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let digits = &format!("{bits:020}")[i % 20..];
            let (whole, fraction) = digits.split_at(i / 20 % (digits.len() + 1));
            format!("{}{whole}.{fraction}", ["", "-", "+"][i % 3])
        })
        .collect();
    let table = read(&format!("x\n{}", cells.join("\n")), &Options::default());
    let expected = cells.iter().map(|cell| cell.parse::<f64>().unwrap().to_bits());
    assert!(table.values().iter().map(|value| value.to_bits()).eq(expected));
}

#[test]
fn utf16_is_read() {
    let bytes: Vec<u8> =
        "\u{feff}é\tb\r\n1\t2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let table = Table::parse("t.txt", &bytes[..], &Options::default()).unwrap();
    assert_eq!((table.values(), table.schema().headings()), (&[1.0, 2.0][..], names("é,b")));
}

#[test]
fn missing_cells_keep_their_places() {
    let plain = Options::default();
    assert_eq!(
        values("a,b\nNA,1\n,\n#N/A,nan\n2,\n", &plain),
        "[NaN, 1.0, NaN, NaN, NaN, NaN, 2.0, NaN]"
    );
    assert_eq!(values("a\tb\tc\n1\t\t3\n\t5\t\n", &plain), "[1.0, NaN, 3.0, NaN, 5.0, NaN]");
    assert_eq!(values("1\t\t3\n4\t5\t6\n", &plain), "[1.0, NaN, 3.0, 4.0, 5.0, 6.0]");
    assert_eq!(values("x\n\"\"\n1\n\"\"\n", &plain), "[NaN, 1.0, NaN]");
    assert_eq!(values("NA,NA\n1,2\n", &plain), "[NaN, NaN, 1.0, 2.0]");
    assert_eq!(values(",\n1,2\n", &plain), "[NaN, NaN, 1.0, 2.0]");
    assert_eq!(values("a,b\nTRUE,False\n", &plain), "[1.0, 0.0]");
}

#[test]
fn doubtful_lines_are_never_passed_in_silence() {
    let plain = Options::default();
    for (text, expected, warning) in [
        ("0,1\n0.5,1.0\n", "[0.5, 1.0]", "--header no"),
        ("0,1\n1,1\n", "[0.0, 1.0, 1.0, 1.0]", "--header yes"),
        ("2019,2020,2021\n1,2,3\n", "[1.0, 2.0, 3.0]", "--header no"),
        ("x,x,y\n1,2,1\n", "[1.0, 2.0, 1.0]", "--skip 1"),
        ("oops,1\n2,3\n", "[2.0, 3.0]", "--header no"),
        ("x\n1,5\n2\n-3,25\n", "[1.5, 2.0, -3.25]", "--separator comma"),
        ("Title\n\nx\n1\n2\n", "[1.0, 2.0]", "title"),
        ("a,b\n1,2\n#3,4\n", "[1.0, 2.0]", "line 3"),
        ("a,b\n1,\n2,\n", "[1.0, NaN, 2.0, NaN]", "column b"),
        ("a,b\n1,2\n,\n", "[1.0, 2.0]", "line 3"),
        ("1,5\n-2,25\n", "[1.0, 5.0, -2.0, 25.0]", "--separator none"),
    ] {
        assert_eq!(values(text, &plain), expected, "{text:?}");
        assert_warned(text, &plain, warning);
    }
    assert_eq!(values(",0,1\n0,5,6\n1,7,8\n", &plain), "[5.0, 6.0, 7.0, 8.0]");
}

#[test]
fn options_override_the_inference() {
    assert_eq!(
        values("2019,2020\n1,2\n", &Options { header: Some(true), ..Options::default() }),
        "[1.0, 2.0]"
    );
    assert_eq!(
        values("0\n0.5\n", &Options { header: Some(false), ..Options::default() }),
        "[0.0, 0.5]"
    );
    let whole_lines = Options { separator: Some(Separator::None), ..Options::default() };
    assert_eq!(values("1,5\n-2,25\n", &whole_lines), "[1.5, -2.25]");
    let commas = Options { separator: Some(Separator::Comma), ..Options::default() };
    assert_eq!(values("Counts\n3,4\n5,6\n", &commas), "[3.0, 4.0, 5.0, 6.0]");
}

#[test]
fn bad_tables_are_refused_by_line_and_column() {
    let plain = Options::default();
    for (text, parts) in [
        ("", &["no rows"][..]),
        ("a,b\n", &["no rows"]),
        ("a,b\n1,2\n3\n4,5\n", &["line 3", "expected 2"]),
        ("a,b\n1,2\n3,4,5\n6,7\n", &["line 3", "has 3"]),
        ("1,2\n3,4,5\n6,7,8\n", &["line 1"]),
        ("a,b\n1,5,2,5\n3,5,4,5\n", &["line 1", "header has 2"]),
        ("a,b\noops,1\n2,3\n4,5\n", &["line 2, column a", "oops"]),
        ("a,b\n1,2\n3,4\n5,6\n7,oops\n", &["line 5, column b", "oops"]),
        ("a,b\n1,2\n#DIV/0!,4\n5,6\n", &["line 3, column a"]),
        ("a,b\n1,2\n3,-inf\n", &["line 3, column b", "not finite"]),
        ("a,b\n\"1,234\",2\n", &["line 2", "thousands"]),
        ("a;b\n1.234;2,5\n", &["line 2", "thousands"]),
        ("x\n#DIV/0!\n1\n2\n", &["line 2, column x"]),
        ("x\nabout 2.5\n1\n2\n", &["line 2, column x"]),
        ("a,b\n?,?\n1,2\n3,4\n", &["line 2, column a", "--missing '?'"]),
        ("#DIV/0!,1\n2,3\n4,5\n", &["line 1, column 1"]),
        ("(9 9),1\n2,3\n4,5\n", &["line 1, column 1"]),
        ("x\nabout -9\n1\n2\n", &["line 2, column x"]),
        ("1,.\n2,3\n4,5\n", &["line 1, column 2", "--missing ."]),
        ("a,b\n1/s,1\n1,2\n3,4\n", &["line 2, column a", "--skip 1"]),
        ("x\n1\n\n2\n", &["line 3", "missing value"]),
        ("a,b\n1,2\n\"3,4\n5,6\n", &["line 3", "quote"]),
        ("day,a,b c\nMon,1,2\nTue,3,4\n", &["column day", "--columns \"a,b c\""]),
        ("Mon,1,2\nTue,3,4\n", &["column 1", "--columns 2,3"]),
        ("weather\nsun\nrain\n", &["column weather", "categorical"]),
        ("PK\u{3}\u{4}\0\0", &["not plain text"]),
    ] {
        assert_refused(text, &plain, parts);
    }
    assert_refused(&"0,".repeat(MAX_COLUMNS + 1), &plain, &["100000 columns"]);
}

#[test]
fn line_ends_may_straddle_the_chunks_of_a_long_file() {
    let text: String = (0..50_000).map(|i| format!("{i},{}\r\n", i % 7)).collect();
    let table = read(&format!("a,b\r\n{text}"), &Options::default());
    assert!(
        table.values().chunks(2).zip(0..).all(|(row, i)| row == [f64::from(i), f64::from(i % 7)])
    );
    assert_eq!(table.place(49_999, Some(1)).to_string(), "t.csv, line 50001, column b");
}
