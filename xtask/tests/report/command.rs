//! `cargo xtask`, as a user runs it.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::child::{Running, limited};
use crate::copy_of_fixtures;

/// Whether the command succeeded, and what it said.
fn run(command: &mut Command) -> (bool, String) {
    let output = Running::start(command.stdout(Stdio::null()).stderr(Stdio::piped())).finish();
    (output.status.success(), String::from_utf8(output.stderr).unwrap())
}

fn report(data: &Path, out: &Path, options: &[&str]) -> (bool, String) {
    let mut xtask = limited(env!("CARGO_BIN_EXE_xtask"));
    run(xtask.arg("report").arg("--data").arg(data).arg("--out").arg(out).args(options))
}

fn read(folder: &Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap()
}

#[test]
fn a_bad_file_is_named_and_the_last_report_stays() {
    let out = tempfile::tempdir().unwrap();
    assert!(report(&xtask::fixtures(), out.path(), &["--only", "helsinki-2"]).0);
    let before =
        ["index.html", "numbers.json", "figures/limits.svg"].map(|name| read(out.path(), name));

    for (name, text, cause) in [
        ("geyser.txt", None, ""),
        ("geyser.txt", Some(String::new()), ""),
        ("geyser.txt", Some("1 2\n3 4\n5 x\n".into()), "line 3"),
        ("geyser.txt", Some("1 2\n3 NaN\n".into()), "a value is missing"),
        ("geyser.txt", Some("1 2\n3 4\n".into()), "too few"),
        ("geyser.txt", Some("1 2\n3 2\n".repeat(60)), "column 2 is constant"),
        ("binarydigits.txt", Some("0 1 1 0\n0 2 1 0\n".into()), "0 or 1, not 2"),
        ("binarydigits.txt", Some("0 1 1\n".repeat(30)), "a square image"),
        ("abc.txt", Some("ABCABD".into()), "`D` is not A, B or C"),
        ("ssm_spins_test.txt", Some("1 2 3 4\n".repeat(200)), "5 sensors"),
    ] {
        let data = copy_of_fixtures();
        let path = data.path().join(name);
        text.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
        let (succeeded, message) = report(data.path(), out.path(), &[]);
        assert!(!succeeded && message.contains(name) && message.contains(cause), "{message}");
    }
    assert!(
        before
            == ["index.html", "numbers.json", "figures/limits.svg"]
                .map(|name| read(out.path(), name))
    );
}

#[test]
fn only_keeps_the_questions_whose_data_are_unchanged() {
    let (data, out) = (copy_of_fixtures(), tempfile::tempdir().unwrap());
    let (data, out) = (data.path(), out.path());
    fs::remove_file(data.join("binarydigits.txt")).unwrap();
    fs::write(out.join("notes.txt"), "mine").unwrap();
    let has = |id: &str| read(out, "index.html").contains(&format!(r#"<h2 id="{id}">"#));

    assert!(report(data, out, &["--only", "helsinki-4"]).0);
    assert!(report(data, out, &["--only", "helsinki-2.3"]).0);
    assert!(has("helsinki-2") && has("helsinki-4") && !has("gatsby-1"));
    assert!(read(out, "numbers.json").contains("clusters.full.formula"));

    fs::write(data.join("geyser.txt"), read(data, "geyser.txt") + "3.5 70\n").unwrap();
    assert!(report(data, out, &["--only", "helsinki-1"]).0);
    assert!(has("helsinki-1") && has("helsinki-2") && !has("helsinki-4"));
    assert!(!out.join("figures/clusters.svg").exists());
    assert_eq!(read(out, "notes.txt"), "mine");

    let (succeeded, message) = report(data, out, &["--only", "gatsby-5"]);
    assert!(!succeeded && message.contains("gatsby-4"), "{message}");
}

#[test]
fn check_uses_the_snapshots_or_a_reference_that_is_there() {
    let (data, out) = (copy_of_fixtures(), tempfile::tempdir().unwrap());
    let check = || report(data.path(), out.path(), &["--only", "helsinki-1", "--check"]);
    let (succeeded, message) = check();
    assert!(succeeded && message.contains("numbers agree with the snapshots"), "{message}");

    fs::write(data.path().join("reference.json"), "{}").unwrap();
    let (succeeded, message) = check();
    assert!(!succeeded && message.contains("reference.json: it has no answers"), "{message}");
}

#[test]
fn only_leaves_out_a_kept_question_whose_number_was_lost() {
    let out = tempfile::tempdir().unwrap();
    assert!(report(&xtask::fixtures(), out.path(), &["--only", "helsinki-2"]).0);
    let mut kept: serde_json::Value = read(out.path(), ".answers.json").parse().unwrap();
    kept["helsinki-2"]["results"]["entries"][0]["value"] = f64::NAN.into();
    fs::write(out.path().join(".answers.json"), kept.to_string()).unwrap();
    assert!(report(&xtask::fixtures(), out.path(), &["--only", "helsinki-1"]).0);
    assert!(read(out.path(), "index.html").contains("it leaves out helsinki-2"));
}

#[test]
fn a_closed_pipe_changes_neither_the_report_nor_the_status() {
    let out = tempfile::tempdir().unwrap();
    let status = |options: &[&str]| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut xtask = limited(env!("CARGO_BIN_EXE_xtask"));
        xtask.args(["report", "--out"]).arg(out.path()).args(options);
        Running::start(xtask.stdout(writer.try_clone().unwrap()).stderr(writer))
            .finish()
            .status
            .code()
    };
    assert_eq!(status(&["--only", "helsinki-2", "--check"]), Some(0));
    assert!(read(out.path(), "index.html").contains(r#"<h2 id="helsinki-2">"#));
    assert_eq!(status(&["--data", "no such folder"]), Some(1));
    assert_eq!(status(&["--help"]), Some(0));
}

#[test]
fn the_spins_fixtures_are_what_the_seeds_give() {
    let out = tempfile::tempdir().unwrap();
    assert!(
        run(limited(env!("CARGO_BIN_EXE_xtask")).args(["fixtures", "--out"]).arg(out.path())).0
    );
    for name in ["ssm_spins.txt", "ssm_spins_test.txt"] {
        let [new, stored] = [out.path(), &xtask::fixtures()].map(|folder| {
            read(folder, name).split_whitespace().map(|x| x.parse().unwrap()).collect::<Vec<f64>>()
        });
        assert_eq!((new.len(), stored.len()), (5000, 5000));
        // One unit in the last place, in case another CPU rounds a value the other way.
        assert!(new.iter().zip(&stored).all(|(new, stored)| (new - stored).abs() < 1.5e-5));
    }
}
