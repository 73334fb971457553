use crate::{Folder, SAVED, assert_close, column, numbers};

const COIN: &str = r#"{"format": 1, "model": "categorical-hmm", "symbols": ["h", "t"], "initial": [0.5, 0.5],
    "transitions": [[0.9, 0.1], [0.1, 0.9]], "probabilities": [[0.6, 0.4], [0.1, 0.9]]}"#;

/// x ← x + 2u + N(0, 1) from N(0, 1), seen as y = x + N(0, 1).
const WALK: &str = r#"{"format": 1, "model": "lgssm", "columns": ["y"], "inputs": ["u"], "transition": [[1]],
    "transition_noise": [[1]], "transition_input": [[2]], "observation": [[1]],
    "observation_noise": [[1]], "initial_mean": [0], "initial_covariance": [[1]]}"#;

#[test]
fn an_hmm_agrees_with_its_four_paths() {
    let folder = Folder::new();
    folder.write("m.json", COIN).write("d.csv", "toss\nt\nh\n");
    // p(s₁, s₂, t, h) for the paths 00, 01, 10 and 11.
    let paths = [0.2 * 0.9 * 0.6, 0.2 * 0.1 * 0.1, 0.45 * 0.1 * 0.6, 0.45 * 0.9 * 0.1];
    let total: f64 = paths.iter().sum();
    let smooth = [(paths[0] + paths[1]) / total, (paths[0] + paths[2]) / total];

    let csv = folder.run("predict m.json d.csv");
    assert_eq!(
        (csv.lines().next(), column(&csv, "state")),
        (Some("state,p_0,p_1"), vec![0.0, 0.0])
    );
    assert_close(&column(&csv, "p_0"), &smooth, 1e-12);

    let csv = folder.run("predict m.json d.csv --method filter");
    assert_eq!(column(&csv, "state"), [1.0, 0.0]);
    assert_close(&column(&csv, "p_0"), &[0.2 / 0.65, smooth[1]], 1e-12);

    let draws = column(&folder.run("predict m.json d.csv --method sample --draws 4000"), "state");
    let share = draws.chunks(2).filter(|path| path == &[1.0, 0.0]).count() as f64 / 4000.0;
    assert_close(&[share], &[paths[2] / total], 0.025);

    let next = 0.1 + 0.8 * smooth[1];
    assert_close(
        &column(&folder.run("forecast m.json d.csv --steps 1"), "p_h"),
        &[0.1 + 0.5 * next],
        1e-12,
    );
}

#[test]
fn inputs_drive_filters_forecasts_and_samples() {
    let folder = Folder::new();
    folder
        .write("m.json", WALK)
        .write("d.csv", "u,y\n5,2\n1,NA\n")
        .write("next.csv", "day,u\nMon,10\nTue,-1\n");
    let csv = folder.run("predict m.json d.csv --method filter");
    assert_close(
        &[column(&csv, "mean_0"), column(&csv, "var_0")].concat(),
        &[1.0, 3.0, 0.5, 1.5],
        1e-12,
    );
    let csv = folder.run("forecast m.json d.csv --future next.csv");
    assert_close(
        &[column(&csv, "mean_0"), column(&csv, "var_0")].concat(),
        &[23.0, 21.0, 3.5, 4.5],
        1e-12,
    );

    let draws = column(&folder.run("predict m.json d.csv --method sample --draws 2000"), "state_0");
    assert_close(&[draws.iter().skip(1).step_by(2).sum::<f64>() / 2000.0], &[3.0], 0.04);

    let csv =
        folder.write("big.csv", "u\n0\n1000\n").run("sample m.json --future big.csv --states");
    assert_eq!(csv.lines().next(), Some("y,u,state_0"));
    assert_close(&column(&csv, "y")[1..], &[2000.0], 0.01);
}

#[test]
fn rows_line_up_with_interleaved_input_and_text_stays_text() {
    let folder = Folder::new();
    folder.write("m.json", COIN).write("q.csv", "toss\nh\nh\n");
    folder.write("d.csv", "id,state,toss\np,\"a,\"\"b\"\"\",t\nq,=A1,h\np,-3,h\nq,,h\n");
    let csv = folder.run("predict m.json d.csv --group id --keep id,state");
    let alone = folder.run("predict m.json q.csv");
    let (lines, alone): (Vec<_>, Vec<_>) = (csv.lines().collect(), alone.lines().collect());
    assert_eq!(lines[0], "id,kept_state,state,p_0,p_1");
    assert!(
        lines[1].starts_with("p,\"a,\"\"b\"\"\",0,") && lines[3].starts_with("p,-3,0,"),
        "{csv}"
    );
    assert_eq!([lines[2], lines[4]], [format!("q,'=A1,{}", alone[1]), format!("q,,{}", alone[2])]);

    let both = folder.run("forecast m.json d.csv --group id --columns toss --steps 1");
    let alone = folder.run("forecast m.json q.csv --steps 1");
    assert_eq!(both.lines().nth(2).and_then(|line| line.strip_prefix("q,")), alone.lines().nth(1));
}

#[test]
fn a_long_result_keeps_its_order_on_any_number_of_threads() {
    let folder = Folder::new();
    let rows: String = (0..12_000).map(|row| format!("{row},{}\n", ["h", "t"][row % 2])).collect();
    let model = COIN.replace("[[0.9, 0.1], [0.1, 0.9]]", "[[0.5, 0.5], [0.5, 0.5]]");
    folder.write("m.json", &model).write("d.csv", &format!("row,toss\n{rows}"));
    let csv = folder.run("predict m.json d.csv --keep row");
    assert_eq!(column(&csv, "row"), Vec::from_iter((0..12_000).map(f64::from)));
    assert_close(&column(&csv, "p_0"), &[6.0 / 7.0, 4.0 / 13.0].repeat(6000), 1e-12);
    assert!(csv == folder.run("predict m.json d.csv --keep row --threads 1"));
}

#[test]
fn every_model_samples_what_it_can_read_and_forecasts_it() {
    let folder = Folder::new();
    for (name, _) in SAVED {
        let future = if name == "lgssm-inputs" { "--future data.csv" } else { "" };
        let sample =
            |seed: u32| folder.run(&format!("sample {name}.json -n 50 --seed {seed} {future}"));
        assert!(sample(1) == sample(1) && sample(1) != sample(2), "{name}");
        folder.write("s.csv", &sample(1));
        assert_eq!(
            folder.json(&format!("score {name}.json s.csv --json"))["observations"],
            50,
            "{name}"
        );
        assert_eq!(folder.run(&format!("predict {name}.json s.csv")).lines().count(), 51, "{name}");
        assert_eq!(
            folder.run(&format!("forecast {name}.json s.csv --steps 3 {future}")).lines().count(),
            4,
            "{name}"
        );
    }
    let csv = folder.run("forecast categorical-mixture.json data.csv --steps 1");
    assert_close(&[column(&csv, "p_mood_good")[0] + column(&csv, "p_mood_bad")[0]], &[1.0], 1e-12);
}

#[test]
fn awkward_symbols_survive_a_sample_and_a_fit() {
    let folder = Folder::new();
    let symbols = r##"[" ", "#tag", "=1+1", "a \"b\"", "c,d", "e;f"]"##;
    let probabilities = [0.1, 0.1, 0.1, 0.2, 0.2, 0.3];
    let model = format!(
        r#"{{"format": 1, "model": "categorical-mixture", "symbols": {symbols}, "weights": [1], "probabilities": [{probabilities:?}]}}"#
    );
    folder.write("m.json", &model).run("sample m.json -n 5000 -o s.csv");
    let fitted = folder.json("fit categorical-mixture s.csv -k 1");
    assert_eq!(fitted["symbols"], serde_json::from_str::<serde_json::Value>(symbols).unwrap());
    assert_close(&numbers(&fitted["probabilities"]), &probabilities, 0.03);
}

#[test]
fn inputs_given_by_position_do_not_apply_to_the_future_file() {
    let folder = Folder::new();
    let rows: String =
        (0..40).map(|t| format!("{},{}\n", f64::from(t).sin() + f64::from(t % 2), t % 2)).collect();
    folder
        .write("bare.csv", &rows)
        .write("next.csv", "0\n1\n")
        .run("fit lgssm bare.csv -k 1 --inputs 2 -o m.json");
    let means =
        column(&folder.run("forecast m.json bare.csv --inputs 2 --future next.csv"), "mean_0");
    assert_eq!(means.len(), 2);
}

#[test]
fn a_forecast_of_heavy_tails_has_no_finite_variance() {
    let folder = Folder::new();
    let model = r#"{"format": 2, "model": "student-mixture", "columns": ["x"], "weights": [1],
        "means": [[3]], "scales": [[[1]]], "degrees_of_freedom": [1.5]}"#;
    let forecast = folder.write("t.json", model).run("forecast t.json data.csv --steps 1");
    assert_eq!(forecast, "mean_0,var_0\n3,inf\n");
}
