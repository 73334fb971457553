//! The command under a cap on its memory.
#![cfg(target_os = "linux")]

use serde_json::json;

use crate::{Folder, Running, formats::wide};

/// The exit status and standard error, with 200 MB of address space.
fn capped(folder: &Folder, line: &str) -> (Option<i32>, String) {
    let script = format!("ulimit -v 200000 && exec \"$0\" --threads 1 {line}");
    let output = Running::start(&mut folder.shell(&script)).finish();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn wide_diagonal_models_hold_only_their_variances() {
    let folder = Folder::new();
    // One 8000 × 8000 matrix is 512 MB.
    folder.write("wide.csv", &wide(8000, 12));
    for kind in [
        "gaussian-mixture --covariance diag",
        "gaussian-hmm --covariance spherical",
        "lgssm --covariance diag",
    ] {
        let fit = format!(
            "fit {kind} wide.csv -k 2 --restarts 1 --search none --iters 2 -o m.json --report m.html"
        );
        for line in [&fit, "predict m.json wide.csv", "sample m.json -n 2"] {
            let (status, errors) = capped(&folder, line);
            assert_eq!(status, Some(0), "{line}: {errors}");
        }
        assert!(folder.read("m.json").len() < 2_000_000, "{kind}");
    }
}

#[test]
fn predict_streams_or_says_why_it_cannot() {
    // The 200,000 × 128 probabilities are 205 MB, and all but one in each row are 0.
    let (folder, states, rows) = (Folder::new(), 128, 200_000);
    let unit =
        |state: usize| (0..states).map(|other| f64::from(other == state)).collect::<Vec<_>>();
    let rates = vec![[1.0]; states];
    let mixture = json!({"format": 2, "model": "poisson-mixture", "columns": ["n"], "weights": unit(0), "rates": rates});
    let hmm = json!({"format": 2, "model": "poisson-hmm", "columns": ["n"], "initial": unit(0),
        "transitions": vec![unit(0); states], "rates": rates});
    let lines: String = (0..rows).map(|row| format!("{},{}\n", row / 1000, row % 3)).collect();
    folder.write("mixture.json", &mixture.to_string()).write("hmm.json", &hmm.to_string());
    folder.write("d.csv", &format!("id,n\n{lines}"));

    for options in [
        "mixture.json",
        "mixture.json --method sample",
        "hmm.json --method filter",
        "hmm.json --group id",
    ] {
        let (status, errors) = capped(&folder, &format!("predict {options} d.csv -o out.csv"));
        assert_eq!(status, Some(0), "{options}: {errors}");
        assert_eq!(folder.read("out.csv").lines().count(), 1 + rows, "{options}");
    }
    for method in ["smooth", "sample"] {
        let (status, errors) =
            capped(&folder, &format!("predict hmm.json d.csv --method {method}"));
        assert!(status == Some(1) && errors.contains("memory"), "{method}: {errors}");
    }
}

#[test]
fn a_kalman_smoother_is_refused_only_if_its_covariances_do_not_settle() {
    let folder = Folder::new();
    folder.write("d.csv", &format!("y\n{}", "1\n2\n".repeat(50_000)));
    let scaled = |by: f64| -> Vec<Vec<f64>> {
        (0..12).map(|i| (0..12).map(|j| by * f64::from(i == j)).collect()).collect()
    };
    // With no noise in the state, every row adds to what is known of it.
    for (decay, noise, method, status) in
        [(0.5, 1.0, "smooth", 0), (1.0, 0.0, "smooth", 1), (1.0, 0.0, "filter", 0)]
    {
        let model = json!({"format": 2, "model": "lgssm", "transition": scaled(decay),
            "transition_noise": scaled(noise), "observation": [scaled(1.0)[0]], "observation_noise": [[1]],
            "initial_mean": scaled(0.0)[0], "initial_covariance": scaled(1.0)});
        folder.write("m.json", &model.to_string());
        let (found, errors) =
            capped(&folder, &format!("predict m.json d.csv --method {method} -o out.csv"));
        assert_eq!((found, errors.contains("memory")), (Some(status), status == 1), "{errors}");
    }
}

#[test]
fn a_forecast_that_the_memory_cannot_hold_is_refused() {
    let folder = Folder::new();
    folder.run("fit structural data.csv --columns x -o structural.json");
    for model in ["poisson-hmm", "lgssm", "structural"] {
        for options in ["--steps 50000000", "--steps 9000000 --level 0.9"] {
            let (status, errors) =
                capped(&folder, &format!("forecast {model}.json data.csv {options}"));
            assert!(status == Some(1) && errors.contains("memory"), "{model} {options}: {errors}");
        }
    }
}
