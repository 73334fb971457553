//! `--by`: each group's results are those of its rows alone.

use std::collections::HashMap;

use serde_json::Value;

use crate::{Folder, column};

const SHOPS: [&str; 3] = ["north", "7", "east"];
const HEADER: &str = "shop,till,day,sales,visits,sky,area,price,n";

/// The row of a shop on a day. The shops differ in their scale, their step, their symbols, their
/// levels and the kind of their weights.
fn row(shop: usize, till: usize, day: usize) -> String {
    let noise = |salt: usize| (day * day * 31 + day * salt + till * 17 + shop * 5) % 23;
    let sales = (noise(3) + day / 10 % 2 * 40) * 10usize.pow(shop as u32);
    let sky = [["sun", "fog", "rain"], ["sun", "rain", "sun"], ["hail", "fog", "fog"]][shop];
    let area = [["a", "b", "c"], ["c", "b", "b"], ["a", "c", "c"]][shop];
    let (sky, area, n) =
        (sky[noise(7) % 3], area[noise(11) % 3], 1.0 + (day % 2 * shop) as f64 / 2.0);
    let (day, visits, price) = (day * (shop + 1), noise(5), noise(13));
    format!("{},{till},{day},{sales},{visits},{sky},{area},{price},{n}\n", SHOPS[shop])
}

/// `all.csv` and `future.csv` have the shops' rows mixed, and `north.csv` and so on those of one.
fn panel() -> Folder {
    let folder = Folder::new();
    let table = |days: &[usize], shops: &[usize]| {
        let days = days.iter().flat_map(|&day| [(day, 0), (day, 1)]);
        let rows = days.flat_map(|(day, till)| shops.iter().map(move |&shop| row(shop, till, day)));
        format!("{HEADER}\n{}", String::from_iter(rows))
    };
    // Out of order, and with one day absent.
    let days = Vec::from_iter((0..41).map(|day| day * 7 % 41).filter(|&day| day != 20));
    folder
        .write("all.csv", &table(&days, &[0, 1, 2]))
        .write("future.csv", &table(&[42, 41], &[2, 0, 1]));
    for (shop, name) in SHOPS.iter().enumerate() {
        folder.write(&format!("{name}.csv"), &table(&days, &[shop]));
        folder.write(&format!("future-{name}.csv"), &table(&[42, 41], &[shop]));
    }
    folder
}

fn untimed(mut model: Value) -> Value {
    model["fit"]["seconds"].take();
    model
}

/// The cells of each line that are not empty, by the names of their columns.
fn records(csv: &str) -> Vec<HashMap<String, String>> {
    let header = csv.lines().next().unwrap().split(',');
    let cells = |line| header.clone().zip(str::split(line, ',')).filter(|cell| !cell.1.is_empty());
    csv.lines()
        .skip(1)
        .map(|line| cells(line).map(|(a, b)| (a.into(), b.into())).collect())
        .collect()
}

#[test]
fn fits_and_results_are_those_of_each_group_alone() {
    let folder = panel();
    let timed = "--group till --time day";
    for (model, has_inputs) in [
        (format!("structural --columns sales --inputs area,price {timed}"), true),
        (format!("lgssm -k 1 --columns sales --iters 20 {timed}"), false),
        (format!("mixed-hmm -k 2 --columns sales,sky {timed}"), false),
        (format!("poisson-hmm -k 2 --columns visits --covariates area {timed}"), true),
        ("gaussian-mixture -k 2 --columns sales --weights n --standard-errors".to_owned(), false),
        ("categorical-mixture -k 2 --columns sky,area --subject till".to_owned(), false),
    ] {
        let fit = |data: &str| model.replacen(' ', &format!(" {data} "), 1);
        folder.run(&format!("fit {} -o all.json", fit("all.csv --by shop")));
        let saved: Value = serde_json::from_str(&folder.read("all.json")).unwrap();
        let scores = folder.json("score all.json all.csv --json");
        for (place, shop) in SHOPS.iter().enumerate() {
            let alone = folder.run(&format!("fit {}", fit(&format!("{shop}.csv"))));
            folder.write(&format!("{shop}.json"), &alone);
            let group = &saved["groups"][place];
            assert_eq!(group["name"], *shop);
            let alone = untimed(serde_json::from_str(&alone).unwrap());
            assert_eq!(untimed(group["model"].clone()), alone, "{model}");
            let score = folder.json(&format!("score {shop}.json {shop}.csv --json"));
            assert_eq!(scores["groups"][place]["bic"], score["bic"], "{model}");
        }
        let bics = scores["groups"].as_array().unwrap().iter().map(|group| group["bic"].as_f64());
        assert_eq!(scores["bic"].as_f64(), bics.sum());

        for command in ["predict", "predict --method filter", "predict --fill", "score --rows"] {
            let all = folder.run(&format!("{command} all.json all.csv --keep shop"));
            for (place, shop) in SHOPS.iter().enumerate() {
                let alone = folder.run(&format!("{command} {shop}.json {shop}.csv --keep shop"));
                let rows = Vec::from_iter(records(&all).into_iter().skip(place).step_by(3));
                assert_eq!(rows, records(&alone), "{command} of {model}");
            }
        }
        if model.contains("mixture") {
            continue;
        }
        let forecast = |name: &str, future: &str| {
            let ahead =
                if has_inputs { format!("--future {future}.csv") } else { "--steps 2".into() };
            folder.run(&format!("forecast {name}.json {name}.csv {ahead} --level 0.9"))
        };
        let all = forecast("all", "future");
        for (shop, rows) in SHOPS.iter().zip(records(&all).chunks_mut(4)) {
            assert!(rows.iter_mut().all(|row| row.remove("shop").unwrap() == *shop), "{all}");
            let alone = forecast(shop, &format!("future-{shop}"));
            assert_eq!(rows.to_vec(), records(&alone), "{model}");
        }
    }
}

#[test]
fn a_group_that_fails_is_named_and_stops_no_other() {
    let folder = panel();
    folder.write("more.csv", &(folder.read("all.csv") + "west,0,1,5,-3,sun,a,1,1\n"));
    let fit = "fit poisson-hmm more.csv -k 2 --columns visits --by shop --group till --time day";
    let (status, summary, warnings) = folder.outcome(&format!("{fit} -o m.json"));
    assert_eq!(status, Some(0));
    assert!(summary.starts_with("3 poisson-hmm models by shop"), "{summary}");
    assert!(warnings.contains("\"west\" (more.csv, line 242, column visits"), "{warnings}");

    for (command, last) in [("predict", "1,,,"), ("forecast --steps 1", "west,,,,")] {
        let (status, rows, warnings) = folder.outcome(&format!("{command} m.json more.csv"));
        assert_eq!((status, rows.lines().last()), (Some(0), Some(last)), "{warnings}");
        assert!(warnings.contains("1 of 4 groups: \"west\""), "{warnings}");
    }
    assert_eq!(folder.json("score m.json more.csv --json")["observations"], 240);

    // Rows that their model cannot explain have no results, and there is no total without them.
    folder.write("bad.csv", &(folder.read("all.csv") + "east,0,123,5,-3,sun,a,1,1\n"));
    let (_, rows, warnings) = folder.outcome("predict m.json bad.csv");
    assert_eq!(records(&rows).iter().filter(|row| row.contains_key("state")).count(), 160);
    assert!(warnings.contains("\"east\" (bad.csv, line 242"), "{warnings}");
    folder.fails("score m.json bad.csv", 1, &["\"east\"", "line 242"]);

    folder.write("west.csv", &format!("{HEADER}\nwest,0,1,5,-3,sun,a,1,1\n"));
    folder.fails(&fit.replace("more", "west"), 1, &["no group could be fitted", "\"west\""]);
    folder.fails("predict m.json west.csv", 1, &["no group has a result", "\"west\""]);
}

#[test]
fn a_symbol_that_only_a_failed_group_has_stops_no_other() {
    let folder = Folder::new();
    folder.write("d.csv", "shop,day,sky\na,1,sun\na,2,fog\na,3,sun\nb,1,hail\nb,1,hail\n");
    folder.run("fit categorical-hmm d.csv -k 1 --by shop --time day -o m.json");
    assert!(folder.run("predict m.json d.csv").ends_with("3,0,1\n1,,\n1,,\n"));
}

#[test]
fn what_makes_no_sense_is_refused() {
    let folder = panel();
    let fit = "fit poisson-mixture all.csv -k 1 --columns visits";
    folder.run(&format!("{fit} --by shop -o m.json"));
    folder.run(&format!("{fit} -o one.json"));
    folder.write("new.csv", "shop,visits\nnorth,1\nwest,2\n").write("none.csv", "visits\n1\n2\n");
    for command in ["predict", "score", "forecast --steps 1"] {
        folder.fails(&format!("{command} m.json new.csv"), 1, &["no model for \"west\""]);
    }
    folder.fails("predict m.json none.csv", 1, &["no column \"shop\"", "--by"]);
    folder.fails("predict one.json all.csv --by shop", 2, &["fitted without it"]);
    folder.fails("predict m.json all.csv --signal", 2, &["--signal is for"]);
    folder.fails(&format!("{fit} --by shop --report page.html"), 2, &["--report", "--by"]);
    folder.fails(&format!("{fit} --by visits"), 1, &["used twice"]);
    folder.fails("select poisson-mixture all.csv --by shop", 2, &["--by"]);
    folder.write("m.json", &folder.read("m.json").replacen("\"rates\"", "\"rate\"", 1));
    folder.fails("predict m.json all.csv", 1, &["m.json, group \"north\": field \"rate\""]);
}

#[test]
fn a_level_that_a_group_lacks_does_not_stop_its_fit() {
    let folder = Folder::new();
    let rows = (0..24)
        .map(|i| format!("{},{},{}\n", i % 2, i * i % 7, ["no", "yes"][usize::from(i % 4 == 0)]));
    folder.write("d.csv", &format!("shop,sales,promo\n{}", String::from_iter(rows)));
    for model in ["structural", "gaussian-mixture -k 1"] {
        let saved = folder.json(&format!("fit {model} d.csv --by shop --inputs promo"));
        assert_eq!(crate::numbers(&saved["groups"][1]["model"]["coefficients"]), [0.0]);
        assert!(saved["groups"][1]["warning"].is_string(), "{saved}");
    }
}

#[test]
fn columns_with_no_names_are_remembered_by_position() {
    let folder = panel();
    folder.write("bare.csv", folder.read("all.csv").split_once('\n').unwrap().1);
    folder
        .run("fit structural all.csv --by shop --group till --time day --columns sales -o a.json");
    folder.run("fit structural bare.csv --by 1 --group 2 --time 3 --columns 4 -o b.json");
    let [named, bare] = ["a.json all.csv", "b.json bare.csv --header no"]
        .map(|job| column(&folder.run(&format!("forecast {job} --steps 1")), "mean_0"));
    assert_eq!((bare.len(), bare), (6, named));
}

#[test]
fn each_group_starts_from_the_init_file() {
    let folder = panel();
    let fit = "fit poisson-mixture all.csv --columns visits";
    let one = folder.json(&format!("{fit} -k 2"));
    folder.write("one.json", &one.to_string());
    let shared = folder.json(&format!("{fit} --by shop --init one.json --fix rates"));
    let models = |file: &Value, field: &str| {
        Vec::from_iter((0..3).map(|place| file["groups"][place]["model"][field].clone()))
    };
    assert_eq!(models(&shared, "rates"), vec![one["rates"].clone(); 3]);
    assert_ne!(models(&shared, "weights")[0], models(&shared, "weights")[1]);
    folder.write("each.json", &shared.to_string());
    let again = folder.json(&format!("{fit} --init each.json --iters 0"));
    assert_eq!(models(&again, "weights"), models(&shared, "weights"));
}

#[test]
fn samples_are_drawn_for_each_group_and_independently() {
    let folder = Folder::new();
    folder.write("d.csv", "shop,x\na,1\na,3\nb,1\nb,3\nc,1001\nc,1003\n");
    folder.run("fit gaussian-mixture d.csv -k 1 --by shop -o m.json");
    let sample = folder.run("sample m.json -n 4");
    let drawn = column(&sample, "x");
    assert!(drawn[..4] != drawn[4..8] && drawn[8..].iter().all(|&x| x > 990.0), "{sample}");
    folder.write("s.csv", &sample);
    assert_eq!(folder.json("score m.json s.csv --json")["groups"][2]["observations"], 4);
    let paths = folder.run("predict m.json d.csv --method sample --draws 2");
    assert_eq!(column(&paths, "draw"), [[0.0; 6], [1.0; 6]].concat());
}

#[cfg(unix)]
#[test]
fn a_live_stream_uses_the_model_of_each_row() {
    let folder = panel();
    // This is how results spell a name that a spreadsheet would take for a formula.
    folder.write("all.csv", &folder.read("all.csv").replace("north", "'-north"));
    folder.run("fit categorical-hmm all.csv -k 2 --columns sky --by shop --group till -o m.json");
    let mut live = folder.shell("$0 predict m.json - --method filter -o live.csv < all.csv");
    assert!(crate::Running::start(&mut live).finish().status.success());
    let whole = column(&folder.run("predict m.json all.csv --method filter"), "p_1");
    crate::assert_close(&column(&folder.read("live.csv"), "p_1"), &whole, 1e-9);
}

#[test]
fn the_summary_of_many_groups_is_short() {
    let folder = Folder::new();
    let rows = (0..3000).map(|i| format!("g{},{}\n", i / 3, if i % 30 == 0 { -1 } else { i % 7 }));
    folder.write("d.csv", &format!("id,count\n{}", String::from_iter(rows)));
    let (_, summary, warnings) = folder.outcome("fit poisson-mixture d.csv -k 1 --by id -o m.json");
    assert!(summary.lines().count() < 80 && summary.contains("(880 more)"), "{summary}");
    assert!(warnings.contains("100 of 1000 groups") && warnings.len() < 1500, "{warnings}");
}

#[test]
fn the_summary_names_the_model_that_each_group_got() {
    let folder = Folder::new();
    let row = |t: usize| format!("flat,{}\nrising,{}\n", t * t % 7, 10 * t + t * t % 7);
    folder.write("d.csv", &format!("shop,y\n{}", String::from_iter((0..40).map(row))));
    let summary = folder.run("fit structural d.csv --by shop --trend auto -o m.json");
    let has =
        |shop, trend| summary.lines().any(|line| line.starts_with(shop) && line.contains(trend));
    assert!(has("flat", "level") && has("rising", "steady"), "{summary}");
}

#[test]
fn a_file_that_lacks_the_subjects_is_not_passed_over_in_silence() {
    let folder = Folder::new();
    let rows =
        String::from_iter((0..40).map(|t| format!("{},{}\n", t / 4, t / 20 * 9 + t * t % 5)));
    folder.write("d.csv", &format!("id,y\n{rows}")).write("e.csv", &format!("patient,y\n{rows}"));
    folder.run("fit gaussian-mixture d.csv -k 2 --subject id -o m.json");
    assert!(folder.outcome("predict m.json e.csv").2.contains("no column \"id\""));
    let expected = (Some(0), folder.run("predict m.json d.csv"), String::new());
    assert_eq!(folder.outcome("predict m.json e.csv --subject patient"), expected);
}
