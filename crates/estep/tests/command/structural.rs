//! Structural models, `--time`, and single entries in `--fix`.

use serde_json::json;

use crate::{Folder, assert_close, column};

/// Six years of months, with a trend, a peak each December, and the effect of a price.
fn shop() -> Folder {
    let line = |t: i32| {
        let (price, noise) = (f64::from(t * t % 5), f64::from(t * t * t).sin());
        let sales = f64::from(t) + 20.0 * f64::from(t % 12 == 11) - 3.0 * price + 0.3 * noise;
        format!("{}-{:02},{sales},{price},{}\n", 2001 + t / 12, 1 + t % 12, t % 7)
    };
    let folder = Folder::new();
    folder.write(
        "shop.csv",
        &("month,sales,price,rain\n".to_owned() + &String::from_iter((0..72).map(line))),
    );
    folder.write("future.csv", "rain,price\n0,1\n0,2\n");
    folder
}

#[test]
fn a_series_is_fitted_taken_apart_and_forecast() {
    let folder = shop();
    let summary = folder.run(
        "fit structural shop.csv --time month --trend linear --season 12 --inputs price \
         --drifting rain -o m.json --report m.html",
    );
    assert!(
        summary.contains("linear trend, season 12") && summary.contains("\nprice  "),
        "{summary}"
    );
    let (page, score) = (folder.read("m.html"), folder.json("score m.json shop.csv --json"));
    assert!(
        ["2003-01", "2007-01", "coefficient of rain", "Forecast"]
            .iter()
            .all(|text| page.contains(text))
    );
    assert_eq!(score["parameters"], 6);

    let parts = folder.run("predict m.json shop.csv --time month");
    assert!(
        parts.starts_with("month,level,slope,seasonal,drift_0,regression,irregular,var_level,")
    );
    let added = ["level", "seasonal", "regression", "irregular"].map(|name| column(&parts, name));
    let sums: Vec<f64> =
        (0..72).map(|t| added.iter().map(|component| component[t]).sum()).collect();
    assert_close(&sums, &column(&folder.read("shop.csv"), "sales"), 1e-10);
    // One row cannot tell the level from the season.
    let filtered = folder.run("predict m.json shop.csv --method filter");
    assert!(
        filtered.lines().nth(1).unwrap().contains(",,")
            && !filtered.lines().last().unwrap().contains(",,")
    );

    let ahead = folder.run("forecast m.json shop.csv --future future.csv --time month");
    assert!(ahead.starts_with("month,mean_0,var_0\n2007-01,"), "{ahead}");
    assert_close(&column(&ahead, "mean_0"), &[69.0, 67.0], 0.01);

    let held =
        folder.json("fit structural shop.csv --init m.json --fix variances.slope,coefficients");
    assert_eq!(held["fixed"], json!(["variances.slope", "coefficients"]));
}

#[test]
fn options_that_do_not_suit_are_refused() {
    let folder = shop();
    let fit = "fit structural shop.csv --columns sales";
    folder.fails(&format!("{fit} -k 2"), 2, &["no -k"]);
    folder.fails(&format!("{fit} --season 1"), 1, &["season", "at least 2"]);
    folder.fails(&format!("{fit} --season 12:7"), 1, &["1 to 6 harmonics"]);
    folder.fails(&format!("{fit} --season 8766"), 1, &["limit", "harmonics"]);
    folder.fails("fit structural shop.csv --time month", 1, &["one column", "--columns"]);
    folder.fails("fit lgssm shop.csv -k 2 --season 12", 2, &["structural"]);
    folder.fails("fit lgssm shop.csv -k 2 --drifting rain", 2, &["--drifting"]);
    folder.fails("select structural shop.csv", 2, &["no K"]);
    folder.write(
        "m.json",
        r#"{"format": 2, "model": "structural", "variances": {"irregular": 1, "levl": 1}}"#,
    );
    folder.fails("score m.json shop.csv --columns sales", 1, &["variances", "irregular, level"]);
}

#[test]
fn a_plain_fit_of_a_seasonal_series_points_to_a_structural_model() {
    let warnings = |data: &str| shop().outcome(&format!("fit lgssm {data} -k 1 --restarts 1")).2;
    assert!(warnings("shop.csv --columns sales").contains("a season of 12"));
    assert!(!warnings("data.csv --columns x").contains("season"));
}

#[test]
fn fix_names_single_entries() {
    let folder = Folder::new();
    folder.write(
        "m.json",
        r#"{"format": 2, "model": "lgssm", "transition": [[0.5, 0], [0, 0.5]],
        "transition_noise": [[1, 0], [0, 1]], "observation": [[1, 0], [0, 1]],
        "observation_noise": [[1, 0], [0, 1]], "initial_mean": [0, 0],
        "initial_covariance": [[1, 0], [0, 1]]}"#,
    );
    let fit = "fit lgssm data.csv --columns x,y --init m.json --fix";
    let names =
        ["transition.0.1", "transition.0.0=transition.1.1", "transition_noise.off-diagonal"];
    let model = folder.json(&format!("{fit} {}", names.join(",")));
    assert_eq!(model["fixed"], json!(names));
    let (a, q) = (&model["transition"], &model["transition_noise"]);
    assert!(
        a[0][0] == a[1][1] && a[0][0] != 0.5 && a[0][1] == 0.0 && a[1][0] != 0.0 && q[1][0] == 0.0
    );
    folder.fails(&format!("{fit} transition.2.0"), 1, &["transition.0.0 to transition.1.1"]);
    folder.fails(
        "fit gaussian-hmm data.csv --init gaussian-hmm.json --fix means.0.0",
        1,
        &["whole"],
    );
}

/// Quarters that grow by 5% each, times a pattern and 1% of noise.
#[test]
fn a_chosen_model_of_the_logarithm_gives_results_on_the_scale_of_the_data() {
    let truth = |t: usize| 50.0 * 1.05f64.powi(t as i32) * [1.2, 1.0, 0.7, 1.1][t % 4];
    let line = |t: usize| format!("{}\n", truth(t) * (1.0 + 0.01 * ((t * t) as f64).sin()));
    let folder = Folder::new();
    folder.write("y.csv", &("y\n".to_owned() + &String::from_iter((0..48).map(line))));
    let options = "fit structural y.csv --trend auto --season 4 --transform auto";
    let summary = folder.run(&format!("{options} -o m.json --report m.html"));
    assert!(
        summary.starts_with("structural model: steady trend, season 4, log transform"),
        "{summary}"
    );
    let fitted = &folder.json(&format!("{options} --init m.json"))["fit"]["log_likelihood"];
    let score = &folder.json("score m.json y.csv --json")["log_likelihood"];
    assert_close(&[score.as_f64().unwrap()], &[fitted.as_f64().unwrap()], 1e-6);

    for (command, first, names) in [
        ("forecast m.json y.csv --steps 4 --level 0.5", 48, &["mean_0", "lower_0", "upper_0"][..]),
        ("predict m.json y.csv --signal", 0, &["signal_0", "lower_0", "upper_0"]),
        ("sample m.json -n 4", 0, &["y"]),
    ] {
        let table = folder.run(command);
        for name in names {
            let ratios = (column(&table, name).into_iter().zip(first..)).map(|(y, t)| y / truth(t));
            assert_close(&Vec::from_iter(ratios.take(4)), &[1.0; 4], 0.03);
        }
    }
    let rows = folder.run("score m.json y.csv --rows");
    let last: Vec<f64> =
        rows.lines().last().unwrap().split(',').map(|x| x.parse().unwrap()).collect();
    assert!((last[1] / truth(47) - 1.0).abs() < 0.02 && last[2].abs() < 3.0, "{rows}");
}
