//! The command, run as a user runs it.

mod checks;
mod child;
mod errors;
mod fitting;
mod formats;
mod groups;
mod inference;
mod memory;
mod mixed;
mod pages;
mod process;
mod regressions;
mod structural;
mod tables;
mod uncertainty;

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
};

use child::{Running, limited};
use serde_json::Value;
use tempfile::TempDir;

/// Each model in `tests/format-1`, and the arguments that fit its kind to `data.csv` there.
const SAVED: [(&str, &str); 11] = [
    ("gaussian-mixture", "gaussian-mixture --columns x,y"),
    ("bernoulli-mixture", "bernoulli-mixture --columns a,b"),
    ("poisson-mixture", "poisson-mixture --columns visits"),
    ("categorical-mixture", "categorical-mixture --columns sky,mood"),
    ("gaussian-hmm", "gaussian-hmm --columns x,y"),
    ("gaussian-hmm-components", "gaussian-hmm --columns x --components 2"),
    ("bernoulli-hmm", "bernoulli-hmm --columns a,b"),
    ("poisson-hmm", "poisson-hmm --columns visits"),
    ("categorical-hmm", "categorical-hmm --columns sky"),
    ("lgssm", "lgssm --columns x,y"),
    ("lgssm-inputs", "lgssm --columns x,y --inputs dose --covariance diag"),
];

/// A scratch folder that starts as a copy of `tests/format-1`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for entry in
            fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1")).unwrap()
        {
            let entry = entry.unwrap();
            fs::write(folder.path().join(entry.file_name()), fs::read(entry.path()).unwrap())
                .unwrap();
        }
        Self(folder)
    }

    fn write(&self, name: &str, text: &str) -> &Self {
        fs::write(self.0.path().join(name), text).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn files(&self) -> usize {
        fs::read_dir(self.0.path()).unwrap().count()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = limited(env!("CARGO_BIN_EXE_estep"));
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// A script, in which `$0` is the command.
    #[cfg(unix)]
    fn shell(&self, script: &str) -> Command {
        let mut command = limited("sh");
        command.args(["-c", script, env!("CARGO_BIN_EXE_estep")]).current_dir(self.0.path());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        command
    }

    /// The exit status, standard output and standard error.
    fn outcome(&self, line: &str) -> (Option<i32>, String, String) {
        let output = Running::start(&mut self.command(line)).finish();
        (
            output.status.code(),
            String::from_utf8(output.stdout).unwrap(),
            String::from_utf8(output.stderr).unwrap(),
        )
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        let (status, out, errors) = self.outcome(line);
        assert_eq!(status, Some(0), "{line}: {errors}");
        out
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(line)).unwrap()
    }

    /// Standard error must have each of the `parts`, and standard output nothing.
    #[track_caller]
    fn fails(&self, line: &str, status: i32, parts: &[&str]) {
        let (found, out, errors) = self.outcome(line);
        assert_eq!((found, out.as_str()), (Some(status), ""), "{line}: {errors}");
        assert!(parts.iter().all(|part| errors.contains(part)), "{line}: {errors}");
    }
}

/// A column of CSV text that has no quoted commas.
#[track_caller]
fn column(csv: &str, name: &str) -> Vec<f64> {
    let mut rows = csv.lines().map(|line| line.split(','));
    let index = rows.next().unwrap().position(|cell| cell == name).unwrap();
    rows.map(|mut row| row.nth(index).unwrap().parse().unwrap()).collect()
}

/// Every number in a JSON value, in order.
fn numbers(value: &Value) -> Vec<f64> {
    value.as_array().map_or_else(
        || vec![value.as_f64().unwrap()],
        |items| items.iter().flat_map(numbers).collect(),
    )
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * b.abs().max(1.0);
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(close),
        "{found:?}, not {expected:?}"
    );
}
