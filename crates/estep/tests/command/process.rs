//! Pipes and signals.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
    sync::mpsc,
    thread,
    time::Duration,
};

use crate::{Folder, assert_close, column};

/// Only a hang takes this long.
const FOREVER: Duration = Duration::from_secs(60);

#[test]
fn a_filter_answers_each_line_before_the_next_arrives() {
    let folder = Folder::new();
    for (name, result) in
        [("gaussian-mixture", "p_1"), ("categorical-hmm", "p_1"), ("lgssm-inputs", "mean_1")]
    {
        let options = "--method filter --group mood --keep day";
        let mut child = folder
            .command(&format!("predict {name}.json - {options}"))
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut input, output) =
            (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
        let (sender, answers) = mpsc::channel();
        thread::spawn(move || {
            output.lines().try_for_each(|line| sender.send(line.unwrap() + "\n"))
        });

        let mut live = String::new();
        for (index, line) in folder.read("data.csv").lines().enumerate() {
            writeln!(input, "{line}").unwrap();
            // The header is answered together with the first row.
            while index > 0 && live.lines().count() <= index {
                live += &answers.recv_timeout(FOREVER).unwrap();
            }
        }
        drop(input);
        assert!(child.wait().unwrap().success());
        let batch = folder.run(&format!("predict {name}.json data.csv {options}"));
        assert_close(&column(&live, result), &column(&batch, result), 1e-9);
    }
}

#[test]
fn a_sample_streams_and_stops_quietly_when_its_reader_leaves() {
    let folder = Folder::new();
    let mut child = folder.command("sample gaussian-hmm.json -n 1000000000000").spawn().unwrap();
    assert_eq!(
        BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(),
        "x,y"
    );
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[cfg(unix)]
mod unix {
    use std::{fs, os::unix::fs::PermissionsExt, process::Command};

    use super::*;

    /// Interrupts a command a while after it has opened its output, and gives its exit status.
    fn interrupt(folder: &Folder, line: &str, delay: Duration) -> Option<i32> {
        let files = folder.files();
        let mut child = folder.command(line).spawn().unwrap();
        while folder.files() == files {
            assert!(child.try_wait().unwrap().is_none());
            thread::sleep(Duration::from_millis(5));
        }
        thread::sleep(delay);
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -INT {}", child.id())])
                .status()
                .unwrap()
                .success()
        );
        child.wait_with_output().unwrap().status.code()
    }

    #[test]
    fn an_interrupted_fit_saves_its_best_model() {
        for start in [
            "--init gaussian-hmm.json --tol 0 --iters 1000000000",
            "--columns x,y -k 3 --restarts 1000000000",
        ] {
            let folder = Folder::new();
            // On a busy machine the signal may come before the fit has begun.
            let saved = [100, 1000, 10_000].into_iter().any(|delay| {
                let files = folder.files();
                let status = interrupt(
                    &folder,
                    &format!("fit gaussian-hmm data.csv {start} -o m.json"),
                    Duration::from_millis(delay),
                );
                assert_eq!(status, Some(130));
                folder.files() > files
            });
            assert!(saved && folder.read("m.json").contains("\"converged\": false"));
            folder.run("score m.json data.csv");
        }
    }

    #[test]
    fn an_interrupted_sample_leaves_no_file() {
        let folder = Folder::new();
        let files = folder.files();
        let status = interrupt(
            &folder,
            "sample lgssm.json -n 1000000000000 -o s.csv",
            Duration::from_millis(20),
        );
        assert_eq!((status, folder.files()), (Some(130), files));
    }

    #[test]
    fn links_and_permissions_are_respected() {
        let folder = Folder::new();
        let path = |name: &str| folder.0.path().join(name);
        std::os::unix::fs::symlink("data.csv", path("soft")).unwrap();
        fs::hard_link(path("data.csv"), path("hard")).unwrap();
        folder.fails("predict lgssm.json data.csv -o soft", 1, &["overwritten"]);
        folder.fails("predict lgssm.json hard -o data.csv", 1, &["overwritten"]);
        let redirected = folder
            .command("predict lgssm.json - -o data.csv")
            .stdin(fs::File::open(path("data.csv")).unwrap())
            .output();
        assert_eq!(redirected.unwrap().status.code(), Some(1));

        fs::set_permissions(path("data.csv"), fs::Permissions::from_mode(0o600)).unwrap();
        folder.run("sample lgssm.json -n 0 -o soft");
        assert!(path("soft").is_symlink() && folder.read("data.csv") == "x,y\n");
        assert_eq!(fs::metadata(path("data.csv")).unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn the_commands_in_the_readme_run() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let read = |path| std::fs::read_to_string(root.join(path)).unwrap();
    let (folder, readme) = (Folder::new(), read("README.md"));
    std::fs::create_dir(folder.0.path().join("fixtures")).unwrap();
    folder.write("fixtures/geyser.txt", &read("fixtures/geyser.txt"));
    let commands = readme.lines().filter_map(|line| line.strip_prefix("estep "));
    let outputs: Vec<String> = commands.map(|line| folder.run(line)).collect();
    assert_eq!(outputs.last().unwrap().lines().count(), 1 + 295);
    assert!(folder.read("fit.html").contains("<svg"));
}
