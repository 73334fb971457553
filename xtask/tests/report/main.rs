//! The report on the fixtures, on other data, and as a command.

mod checks;
#[path = "../../../crates/estep/tests/command/child.rs"]
mod child;
mod command;
mod own_data;
mod page;

use std::fs;
use std::sync::LazyLock;

use tempfile::TempDir;
use xtask::Report;

static ON_FIXTURES: LazyLock<Report> =
    LazyLock::new(|| Report::run(&xtask::fixtures(), None, None).unwrap());

fn copy_of_fixtures() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(xtask::fixtures()).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
    }
    folder
}

#[test]
fn the_numbers_have_not_moved() {
    let mut settings = insta::Settings::new();
    settings.set_snapshot_path("../../snapshots");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    for (question, numbers) in ON_FIXTURES.snapshots() {
        settings.bind(|| insta::assert_snapshot!(question, numbers));
    }
}

#[test]
fn a_number_that_moves_is_named() {
    let folder = copy_of_fixtures();
    let path = folder.path().join("geyser.txt");
    fs::write(&path, fs::read_to_string(&path).unwrap().replacen(" 80\n", " 81\n", 1)).unwrap();
    let only = xtask::Question::containing("helsinki-3").ok();
    let moved = Report::run(folder.path(), only, None).unwrap().compare_with_snapshots().moved;
    assert!(moved.iter().any(|line| line.starts_with("ascent.last was -1347.")), "{moved:?}");
    assert!(!moved.iter().any(|line| line.contains("joint_integral")), "{moved:?}");
}

/// These values are known from closed forms or from other software.
#[test]
fn known_optima_are_reached() {
    let numbers = ON_FIXTURES.numbers();
    for (key, known, tolerance) in [
        ("abc.log_likelihood", -73.5837, 1e-4),
        ("geyser.hmm_3.log_likelihood", -1168.840, 2e-3),
        ("geyser.markov_chain_2.bic", 2475.0, 0.1),
        ("geyser.markov_chain_2.held_out", -384.9, 0.1),
        ("viterbi.example.limit_at_half", 0.957_504_024, 1e-8),
        ("spins.plateau.printed_memory", 0.99, 1e-9),
        ("digits.boundary.largest_gain", 14.0, 0.1),
        ("geyser.var_1.log_likelihood", -1309.026, 1e-3),
        ("spins.filtered.middle.log_determinant", -9.345_044_7, 1e-6),
    ] {
        let found = numbers[key].as_f64().unwrap();
        assert!((found - known).abs() < tolerance, "{key} is {found}");
    }
}

#[test]
fn what_differs_from_a_reference_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("reference.json");
    let by_states = r#"{"1": {"log_likelihood": -147.364}, "2": {"log_likelihood": -130}}"#;
    fs::write(&path, format!(r#"{{"abc": {{"by_states": {by_states}}}}}"#)).unwrap();
    let moved = ON_FIXTURES.compare_with_reference(&path).unwrap().moved.join("\n");
    assert!(moved.contains("abc.states_2.log_likelihood is -138.07"), "{moved}");
    assert!(moved.contains("/abc/by_states/3/log_likelihood is not in the reference"), "{moved}");
    assert!(!moved.contains("states_1"), "{moved}");
}
