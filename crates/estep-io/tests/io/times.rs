//! Columns of times: their spellings, their steps, and the rows that they move.

use estep_io::estep_mixture::rand::{RngExt, seq::SliceRandom};
use estep_io::estep_mixture::seeded;
use estep_io::estep_model::estep_structural::Season;
use estep_io::estep_model::{NO_ROW, Spec};
use estep_io::{Options, Table};

use crate::{assert_refused, names, read, values};

fn timed(seasons: &[f64]) -> Options {
    let mut spec = Spec::new("structural".parse().unwrap(), 1);
    spec.shape.seasons = seasons.iter().map(|&period| Season::new(period)).collect();
    Options { time: Some("t".into()), needs: spec.needs(), ..Options::default() }
}

fn stepping(step: &str) -> Options {
    Options { step: Some(step.parse().unwrap()), ..timed(&[]) }
}

/// A table with these times, which are separated by `|`.
fn series(times: &str) -> String {
    let rows = times.split('|').zip(1..).map(|(time, value)| format!("\"{time}\",{value}\n"));
    format!("t,y\n{}", rows.collect::<String>())
}

/// The step, the number of rows, and the label of the next.
fn outline(times: &str, options: &Options) -> (String, usize, String) {
    let table = read(&series(times), options);
    let next = table.order().pace(0..table.rows()).and_then(|pace| pace.ahead(1));
    let step = table.schema().step.map_or(String::new(), |step| step.to_string());
    (step, table.rows(), table.later_time(table.rows() - 1, 1, next).unwrap())
}

#[test]
fn times_go_on_in_their_spelling() {
    for (times, step, rows, next) in [
        ("1969|1970|1972", "1", 4, "1973"),
        ("1600000000|1600000060|1600000180", "60", 4, "1600000240"),
        ("1|2|2.5|3|3.5", "0.5", 6, "4"),
        ("1960.25|1960.50|1960.75", "0.25", 3, "1961.00"),
        ("0.1|0.2|0.30000000000000004|0.5", "0.1", 5, "0.6"),
        ("2.5|5|7.5", "2.5", 3, "10"),
        ("1986Q2|1986Q3|1987Q1", "3mo", 4, "1987Q2"),
        ("Q3 1986|Q4 1986", "3mo", 2, "Q1 1987"),
        ("202210|202211|202212", "1mo", 3, "202301"),
        ("202211.0|202212.0|202302.0", "1mo", 4, "202303"),
        ("202251|202252|202301", "1w", 3, "202302"),
        ("2020-W52|2020-W53", "1w", 2, "2021-W01"),
        ("20221229|20221230|20221231", "1d", 3, "20230101"),
        ("2022123122|2022123123", "1h", 2, "2023010100"),
        ("31.12.2022|30.12.2022", "1d", 2, "01.01.2023"),
        ("12/30/2022|12/31/2022", "1d", 2, "01/01/2023"),
        ("9/29/2022|9/30/2022", "1d", 2, "10/1/2022"),
        ("Nov 2022|Dec 2022", "1mo", 2, "Jan 2023"),
        ("May 2022|June 2022", "1mo", 2, "July 2022"),
        ("Nov-68|Dec-68|Jan-69", "1mo", 3, "Feb-69"),
        ("30 Jan 2024|31 Jan 2024", "1d", 2, "01 Feb 2024"),
        ("2023-11-30|2023-12-31|2024-01-31", "1mo", 3, "2024-02-29"),
        ("2023-12-30|2024-01-30|2024-02-29", "1mo", 3, "2024-03-30"),
        ("2022-03-31|2022-04-29|2022-05-31|2022-07-29|2022-08-31", "1mo", 6, "2022-09-30"),
        ("2019-01-01|2020-01-01|2021-01-01", "1y", 3, "2022-01-01"),
        ("2024-01-01|2024-01-29|2024-02-26", "4w", 3, "2024-03-25"),
        ("2024-12-31T22:00:00Z|2024-12-31T23:00:00Z", "1h", 2, "2025-01-01T00:00:00Z"),
        ("2024-03-01 23:00|2024-03-01 23:30", "30min", 2, "2024-03-02 00:00"),
        ("2024-03-01 00:00:00.0|2024-03-01 00:00:02.5", "2.5s", 2, "2024-03-01 00:00:05.0"),
        ("2024-03-01 00:00:00|2024-03-01 00:00:02.500", "2.5s", 2, "2024-03-01 00:00:05.000"),
        ("3/13/2024 9:00 AM|3/13/2024 11:00 AM", "2h", 2, "3/13/2024 1:00 PM"),
        // The clocks go back, and the hour comes twice.
        (
            "2024-10-27T01:00+02:00|2024-10-27T02:00+02:00|2024-10-27T02:00+01:00",
            "1h",
            3,
            "2024-10-27T03:00+01:00",
        ),
        (
            "2024-03-07|2024-03-08|2024-03-11|2024-03-13|2024-03-14|2024-03-15",
            "workday",
            6,
            "2024-03-18",
        ),
        ("1|4|6|13|14|20", "uneven", 6, "20+1"),
        ("-9999-01-01|9999-01-01", "19998y", 2, "9999-01-01+1"),
        ("Aug 2022|Sept 2022", "1mo", 2, "Oct 2022"),
        ("2010-11|2011-12|2012-13", "", 3, "2012-13+1"),
        ("Mon|Tue", "", 2, "Tue+1"),
    ] {
        assert_eq!(outline(times, &timed(&[])), (step.into(), rows, next.into()), "{times}");
    }
}

#[test]
fn a_season_gets_the_days_that_it_needs() {
    let days = "2024-03-07|2024-03-08|2024-03-11|2024-03-13|2024-03-14|2024-03-15";
    assert_eq!(outline(days, &timed(&[5.0])), ("weekday".into(), 7, "2024-03-18".into()));
    assert_eq!(outline(days, &timed(&[7.0])), ("1d".into(), 9, "2024-03-16".into()));
}

#[test]
fn a_season_of_the_open_days_is_not_shifted_by_the_closed_one() {
    let days = (1..=27).filter(|day| day % 7 != 0).map(|day| format!("2024-01-{day:02}"));
    let days = days.collect::<Vec<_>>().join("|");
    assert_eq!(outline(&days, &timed(&[7.0])).1, 27);
    assert_refused(&series(&days), &timed(&[6.0]), &["season", "--step uneven"]);
}

#[test]
fn trading_hours_are_no_grid() {
    let hours =
        (4..8).flat_map(|day| (9..17).map(move |hour| format!("2024-03-0{day} {hour:02}:00")));
    let hours = hours.collect::<Vec<_>>().join("|");
    assert_eq!(outline(&hours, &timed(&[])).1, 32);
    assert_refused(&series(&hours), &timed(&[8.0]), &["uneven", "season", "--step"]);
    assert_eq!(outline(&hours, &stepping("1h")).1, 3 * 24 + 8);
}

#[test]
fn a_step_may_be_named() {
    assert_eq!(
        values(&series("2024-01-05|2024-01-01|2024-01-03"), &stepping("1d")),
        "[2.0, NaN, 3.0, NaN, 1.0]"
    );
    assert_eq!(
        values(&series("2024-01-05|2024-01-01|2024-01-01"), &stepping("row")),
        "[1.0, 2.0, 3.0]"
    );
    assert_eq!(values(&series("2020|2022"), &stepping("1y")), "[1.0, NaN, 2.0]");
    assert_refused(&series("2024-01-01|2024-01-02"), &stepping("3mo"), &["line 3", "same step"]);
    assert_refused(&series("2024-01-01|2024-01-04"), &stepping("2d"), &["line 3", "whole number"]);
    assert_refused(&series("2024-01-01|2124-01-01"), &stepping("1s"), &["line 3", "memory"]);
    assert_refused(&series("1|2"), &stepping("1d"), &["plain numbers"]);
    assert_refused(&series("Mon|Tue"), &stepping("1d"), &["line 2", "not a time"]);
}

#[test]
fn doubtful_times_are_refused() {
    for (times, parts) in [
        (
            "2024-01-02|2024-01-01|2024-01-02",
            &["line 4, column t", "2024-01-02", "--group", "--step row"][..],
        ),
        ("01/02/2024|01/03/2024|01/04/2024", &["line 2", "--time-format %d/%m/%Y"]),
        ("2024-01-01|2024-01-02|2024-02-30", &["line 4", "2024-02-30"]),
        ("2024-01-01|2024-01-02|2024-01-00", &["line 4", "2024-01-00"]),
        ("2024-01-01 10:58|2024-01-01 10:59|2024-01-01 10:60", &["line 4", "10:60"]),
        ("2024-01-01||2024-01-03", &["line 3", "no time"]),
    ] {
        assert_refused(&series(times), &timed(&[]), parts);
    }
    let day_first = Options { time_format: Some("%d/%m/%Y".into()), ..timed(&[]) };
    assert_eq!(outline("01/02/2024|01/03/2024", &day_first).2, "01/04/2024");
    assert_refused(&series("01/02/2024|01/13/2024"), &day_first, &["line 3", "format"]);
}

#[test]
fn the_turn_of_a_year_shows_which_number_is_the_month() {
    let months = (0..24).map(|month| format!("{:02}/01/{}", month % 12 + 1, 2020 + month / 12));
    assert_eq!(
        outline(&months.collect::<Vec<_>>().join("|"), &timed(&[])),
        ("1mo".into(), 24, "01/01/2022".into())
    );
}

#[test]
fn in_a_mixture_times_are_labels() {
    let text = series("2024-01-05|2024-01-01|2024-01-01|soon");
    let table = read(&text, &Options { time: Some("t".into()), ..Options::default() });
    assert_eq!((table.values(), table.schema().step), (&[1.0, 2.0, 3.0, 4.0][..], None));
    assert_eq!(table.times().unwrap(), ["2024-01-05", "2024-01-01", "2024-01-01", "soon"]);
}

#[test]
fn moved_rows_are_traced_back() {
    let table = read("t,y\n2024-04,4\n,\n2024-01,1\n2024-02,2\nTotal,7\n", &timed(&[]));
    assert_eq!([0, 1, 2, 3].map(|index| table.position(index)), [3, NO_ROW, 0, 1]);
    assert_eq!(table.times().unwrap(), ["2024-01", "2024-02", "2024-03", "2024-04"]);
    assert_eq!(table.place(3, Some(0)).to_string(), "t.csv, line 2, column y");
}

/// The time of step `t` in one of some spellings.
fn spelt(spelling: usize, t: usize) -> String {
    let (year, month) = (1990 + t / 12, t % 12 + 1);
    let (day, hour) = (1 + t / 24, t % 24);
    match spelling {
        0 => format!("{year}-{month:02}"),
        1 => format!("{year}{month:02}"),
        2 => format!("15.{month:02}.{year}"),
        3 => format!("{}Q{}", 1990 + t / 4, t % 4 + 1),
        4 => format!("2024-01-{day:02}T{hour:02}:30:00"),
        5 => format!("{:.2}", 1990.0 + t as f64 / 12.0),
        _ => format!("{}", 5 * t),
    }
}

/// Everything that a model sees of a table.
fn seen(table: &Table) -> String {
    let data = table.data().unwrap();
    format!(
        "{:?}",
        (data.values(), data.inputs(), table.lengths(), table.sequence_names(), table.schema())
    )
}

#[test]
fn shuffling_dated_rows_or_dropping_the_blank_ones_changes_nothing() {
    let mut random = seeded(26);
    let options = Options {
        group: Some("id".into()),
        inputs: names("u"),
        covariates: names("site"),
        ..timed(&[])
    };
    for trial in 0..700 {
        let (mut rows, mut filled) = (Vec::new(), Vec::new());
        for id in 0..random.random_range(1..4) {
            let (first, length) = (random.random_range(0..50), random.random_range(30..90));
            for step in 0..length {
                let time = spelt(trial % 7, first + step);
                if 0 < step && step + 1 < length && random.random_bool(0.2) {
                    rows.push(format!("g{id},{time},,,\n"));
                    continue;
                }
                let (u, y) = (random.random_range(0..99), random.random::<f64>());
                let row = format!("g{id},{time},{u},{},{y}\n", ["hill", "dale", "moor"][u % 3]);
                rows.push(row.clone());
                filled.push(row);
            }
        }
        let table = |rows: &[String]| read(&format!("id,t,u,site,y\n{}", rows.concat()), &options);
        let expected = table(&rows);
        assert_eq!(expected.rows(), rows.len());
        assert_eq!(seen(&table(&filled)), seen(&expected), "trial {trial}");
        for rows in [&mut rows, &mut filled] {
            rows.shuffle(&mut random);
            let shuffled = table(rows);
            assert_eq!(seen(&shuffled), seen(&expected), "trial {trial}");
            for (index, row) in rows.iter().enumerate() {
                let value = row.trim_end().rsplit(',').next().unwrap().parse().unwrap_or(f64::NAN);
                assert_eq!(
                    shuffled.values()[shuffled.position(index)].to_bits(),
                    f64::to_bits(value)
                );
            }
        }
    }
}
