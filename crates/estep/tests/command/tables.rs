//! Times, groups, factors, offsets and weights, and what a model file remembers of them.

use std::io::Write;
use std::process::Stdio;

use estep_model::estep_mixture::rand::{RngExt, seq::SliceRandom};
use estep_model::seeded;

use crate::{Folder, Running, assert_close, column, numbers};

const HEADER: &str = "shop,month,price,area,size,share,sales\n";

/// Two shops over 40 months, of which every seventh has no row. Some sales are the code -99.
fn shops(seed: u64) -> Vec<String> {
    let mut random = seeded(seed);
    let months = (0..40).filter(|month| month % 7 != 3);
    let cells = months.flat_map(|month| ["north", "east"].map(|shop| (shop, month)));
    let row = |(shop, month): (&str, usize)| {
        let (price, area) =
            (random.random_range(1..9), ["town", "mall", "road"][random.random_range(0..3)]);
        let sales = if month == 20 {
            -99
        } else {
            30 * (month as i32 / 10 % 2) + 40 - 3 * price + random.random_range(0..6)
        };
        let (size, share) = (random.random_range(1..5), random.random_range(0.5..2.0));
        format!(
            "{shop},{}-{:02},{price},{area},{size},{share},{sales}\n",
            2020 + month / 12,
            month % 12 + 1
        )
    };
    cells.map(row).collect()
}

fn sorted(csv: &str) -> Vec<&str> {
    let mut lines: Vec<_> = csv.lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
fn a_saved_model_needs_no_role_again_and_the_order_of_dated_rows_changes_no_bit() {
    let dated = "--group shop --time month";
    let fits = [
        format!("structural {dated} --inputs price,area"),
        format!("gaussian-hmm -k 2 {dated} --inputs area --covariates price"),
        format!("poisson-hmm -k 2 {dated} --offset share --inputs price"),
        format!("gaussian-mixture -k 2 --lags 1 {dated}"),
        format!("lgssm -k 1 {dated}"),
        "gaussian-mixture -k 2 --weights size --covariates area".to_owned(),
        "poisson-mixture -k 2 --sampling-weights size --offset share".to_owned(),
    ];
    for (fit, seed) in fits.iter().zip(0..) {
        let (folder, mut rows) = (Folder::new(), shops(seed));
        folder.write("a.csv", &(HEADER.to_owned() + &rows.concat()));
        rows.shuffle(&mut seeded(seed));
        folder.write("b.csv", &(HEADER.to_owned() + &rows.concat()));
        let (kind, options) = fit.split_once(' ').unwrap();
        let options = format!(
            "--columns sales --missing -99 --restarts 1 --search none --iters 30 {options}"
        );
        folder.run(&format!("fit {kind} a.csv {options} -o m.json"));
        let saved: serde_json::Value = serde_json::from_str(&folder.read("m.json")).unwrap();
        let fitted = numbers(&saved["fit"]["log_likelihood"]);
        for file in ["a.csv", "b.csv"] {
            assert_close(
                &numbers(&folder.json(&format!("score m.json {file} --json"))["log_likelihood"]),
                &fitted,
                1e-10,
            );
        }
        if !fit.contains(dated) {
            continue;
        }
        assert_eq!(
            folder.json(&format!("fit {kind} b.csv {options}"))["fit"]["trace"],
            saved["fit"]["trace"],
            "{fit}"
        );
        for verb in ["predict", "predict --method filter", "predict --fill", "score --rows"] {
            let [a, b] = ["a.csv", "b.csv"]
                .map(|file| folder.run(&format!("{verb} m.json {file} --keep shop")));
            assert_eq!(sorted(&a), sorted(&b), "{fit}: {verb}");
            let keys =
                b.lines().skip(1).map(|line| line.splitn(3, ',').take(2).collect::<Vec<_>>());
            assert!(
                keys.zip(&rows)
                    .all(|(key, row)| row.starts_with(&format!("{},{}", key[1], key[0])))
            );
            assert_eq!(b.lines().count(), 1 + rows.len());
        }
    }
}

#[test]
fn a_file_with_no_header_is_read_again_by_position() {
    let folder = Folder::new();
    folder.write("a.csv", &shops(0).concat());
    let options = "--group 1 --time 2 --inputs 3,4 --columns 7 --missing -99";
    let summary = folder.run(&format!("fit structural a.csv {options} -o m.json"));
    assert!(
        summary.contains("a step of 1 month") && summary.contains("80 in 2 sequences"),
        "{summary}"
    );
    assert_eq!(
        folder.run("score m.json a.csv"),
        folder.run(&format!("score m.json a.csv {options}"))
    );
}

#[test]
fn the_future_is_matched_by_group_and_time() {
    let folder = Folder::new();
    folder.write("a.csv", &(HEADER.to_owned() + &shops(1).concat()));
    folder.run("fit structural a.csv --columns sales --missing -99 --group shop --time month --inputs price,area -o m.json");
    let forecast = |rows: &str, steps: &str| {
        folder.write("f.csv", &format!("area,month,shop,price\n{rows}"));
        format!("forecast m.json a.csv --future f.csv {steps}")
    };
    let (north, east) = (
        "town,2023-05,north,1\ntown,2023-06,north,5\n",
        "mall,2023-05,east,8\nmall,2023-06,east,2\n",
    );
    let plain = folder.run(&forecast(&format!("{north}{east}"), ""));
    assert!(plain.starts_with("shop,month,mean_0,var_0\nnorth,2023-05,"), "{plain}");
    let means = column(&plain, "mean_0");
    let price = numbers(
        &serde_json::from_str::<serde_json::Value>(&folder.read("m.json")).unwrap()["coefficients"],
    )[0];
    assert_close(&[means[1] - means[0], means[3] - means[2]], &[4.0 * price, -6.0 * price], 1e-9);

    let mixed = format!(
        "road,2023-04,east,\n{}\nroad,2023-05,west,3\n",
        sorted(&format!("{north}{east}")).iter().rev().copied().collect::<Vec<_>>().join("\n")
    );
    assert_eq!(folder.run(&forecast(&mixed, "")), plain);
    folder.fails(&forecast(north, ""), 1, &["f.csv", "0 rows of \"east\""]);
    folder.fails(
        &forecast(&format!("{north}mall,2023-06,east,2\n"), "--steps 1"),
        1,
        &["line 4", "2023-05"],
    );
    folder.fails(
        &forecast(&format!("{north}{east}").replace("mall", "pier"), ""),
        1,
        &["line 4", "pier"],
    );
    let drawn = folder.run(&forecast(north, "").replace("forecast m.json a.csv", "sample m.json"));
    assert!(drawn.starts_with("sales,price,area\n") && drawn.ends_with(",5,town\n"), "{drawn}");
}

#[test]
fn a_live_stream_has_its_absent_steps_and_must_be_in_order() {
    let (folder, rows) = (Folder::new(), shops(2));
    let text = HEADER.to_owned() + &rows.concat();
    folder.write("a.csv", &text);
    let options =
        "--columns sales --missing -99 --group shop --time month --covariates area --restarts 1";
    folder.run(&format!("fit gaussian-hmm a.csv -k 2 {options} -o m.json"));
    let live = |text: &str| {
        let mut command = folder.command("predict m.json - --method filter");
        let mut running = Running::start(command.stdin(Stdio::piped()));
        running.child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
        let output = running.finish();
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let whole = folder.run("predict m.json a.csv --method filter");
    assert_close(&column(&live(&text)[0], "p_1"), &column(&whole, "p_1"), 1e-9);
    let [_, errors] = live(&format!("{HEADER}{}{}", rows[2], rows[0]));
    assert!(
        errors.contains("line 3, column month") && errors.contains("cannot be sorted"),
        "{errors}"
    );
}

#[test]
fn an_offset_has_no_coefficient() {
    let folder = Folder::new();
    let exposures = [1.0, 2.0, 5.0, 40.0f64];
    let rows = exposures
        .iter()
        .zip([3, 4, 20, 93])
        .map(|(exposure, count)| format!("{count},{}\n", exposure.ln()));
    folder.write("a.csv", &format!("n,log_years\n{}", rows.collect::<String>()));
    let model = folder
        .json("fit poisson-mixture a.csv -k 1 --offset log_years --prior none --standard-errors");
    // The rate is the total count over the total exposure, and its log has the variance 1 / count.
    assert_close(&numbers(&model["intercepts"]), &[2.5f64.ln()], 1e-6);
    assert_close(
        &numbers(&model["fit"]["standard_errors"]["intercepts"]),
        &[120f64.sqrt().recip()],
        1e-4,
    );
    folder.write("m.json", &model.to_string());
    assert_eq!(folder.json("score m.json a.csv --json")["parameters"], 1);
    folder.write("f.csv", "log_years\n0\n");
    assert_close(
        &column(&folder.run("forecast m.json a.csv --future f.csv"), "mean_0"),
        &[2.5],
        1e-5,
    );
    folder.fails("fit gaussian-mixture a.csv -k 1 --offset log_years", 2, &["--offset"]);
}

#[test]
fn sampling_weights_have_no_scale_and_get_sandwich_errors() {
    let (folder, mut random) = (Folder::new(), seeded(3));
    let rows: Vec<[f64; 2]> = (0..200)
        .map(|_| [random.random::<f64>().powi(3), random.random_range(1..9).into()])
        .collect();
    let sum = |term: &dyn Fn(f64, f64) -> f64| rows.iter().map(|&[y, w]| term(y, w)).sum::<f64>();
    let (total, mean) = (sum(&|_, w| w), sum(&|y, w| w * y) / sum(&|_, w| w));
    let variance = sum(&|y, w| w * (y - mean).powi(2)) / total;
    // The errors of a weighted mean and variance, by linearisation.
    let expected = [
        sum(&|y, w| (w * (y - mean)).powi(2)),
        sum(&|y, w| (w * ((y - mean).powi(2) - variance)).powi(2)),
    ];
    let log_likelihood = -100.0 * ((std::f64::consts::TAU * variance).ln() + 1.0);
    for (scale, option) in
        [(1.0, "--sampling-weights"), (2500.5, "--weights"), (total.recip(), "--weights")]
    {
        folder.write(
            "a.csv",
            &format!(
                "y,w\n{}",
                rows.iter().map(|[y, w]| format!("{y},{}\n", w * scale)).collect::<String>()
            ),
        );
        let fit = &folder
            .json(&format!("fit gaussian-mixture a.csv -k 1 {option} w --standard-errors"))["fit"];
        let errors =
            ["means", "covariances"].map(|field| numbers(&fit["standard_errors"][field])[0]);
        assert_close(&errors, &expected.map(|square| square.sqrt() / total), 1e-6);
        assert_close(&numbers(&fit["log_likelihood"]), &[log_likelihood], 1e-8);
    }
}

#[test]
fn a_row_that_lacks_its_input_has_no_fitted_value() {
    let folder = Folder::new();
    folder.write("a.csv", "u,y\n1,2.1\n2,3.9\nNA,NA\n4,8.2\n5,NA\n3,6\n");
    folder.run("fit gaussian-mixture a.csv -k 1 --inputs u -o m.json");
    let filled = folder.run("predict m.json a.csv --fill --keep u");
    let lines: Vec<_> = filled.lines().collect();
    assert!(lines[3] == "NA," && lines[5].starts_with("5,10."), "{filled}");
}
