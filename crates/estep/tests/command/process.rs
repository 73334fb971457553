//! Pipes and signals.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use crate::{Folder, Running, assert_close, child::DEADLINE, column};

const ENDLESS_SAMPLE: &str = "sample lgssm.json -n 1000000000000";
const ENDLESS_FIT: &str =
    "fit gaussian-hmm data.csv --init gaussian-hmm.json --tol 0 --iters 1000000000";

#[test]
#[should_panic(expected = "has not ended by its deadline")]
fn a_child_that_hangs_fails_its_test() {
    Running::until(&mut Folder::new().command(ENDLESS_FIT), Instant::now()).finish();
}

#[test]
fn a_name_cannot_turn_the_text_in_a_terminal_round() {
    let folder = Folder::new();
    folder.write("d.csv", "a\u{202e}b,c\u{2066}d\n1,5\n2,5\n4,5\n");
    let (_, summary, warnings) = folder.outcome("fit gaussian-mixture d.csv -k 1 -o m.json");
    assert!(
        summary.contains(r"a\u{202e}b") && warnings.contains(r"c\u{2066}d"),
        "{summary}{warnings}"
    );
    assert!(!(summary + &warnings).contains(['\u{202e}', '\u{2066}']));
}

#[test]
fn a_filter_answers_each_line_before_the_next_arrives() {
    let folder = Folder::new();
    for (name, result) in
        [("gaussian-mixture", "p_1"), ("categorical-hmm", "p_1"), ("lgssm-inputs", "mean_1")]
    {
        let options = "--method filter --group mood --keep day";
        let mut command = folder.command(&format!("predict {name}.json - {options}"));
        let mut running = Running::start(command.stdin(Stdio::piped()));
        let child = &mut running.child;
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
                live += &answers.recv_timeout(DEADLINE).unwrap();
            }
        }
        drop(input);
        assert!(running.finish().status.success());
        let batch = folder.run(&format!("predict {name}.json data.csv {options}"));
        assert_close(&column(&live, result), &column(&batch, result), 1e-9);
    }
}

#[test]
fn a_sample_streams_and_stops_quietly_when_its_reader_leaves() {
    let folder = Folder::new();
    let mut running = Running::start(&mut folder.command(ENDLESS_SAMPLE));
    let output = BufReader::new(running.child.stdout.take().unwrap());
    let header = thread::spawn(|| output.lines().next().unwrap().unwrap());
    let output = running.finish();
    assert_eq!(header.join().unwrap(), "x,y");
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[cfg(unix)]
mod unix {
    use std::{
        fs,
        os::unix::{fs::PermissionsExt, process::ExitStatusExt},
        process::Command,
        sync::{Arc, Once, atomic::AtomicBool},
    };

    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

    use super::*;
    use crate::limited;

    /// A child ignores what its parent ignores, as a background job does SIGINT. A signal that the
    /// parent handles has its default action in the child, so these get handlers that do just that.
    fn restore_signals() {
        static RESTORED: Once = Once::new();
        RESTORED.call_once(|| {
            for signal in [SIGHUP, SIGINT, SIGTERM] {
                let always = Arc::new(AtomicBool::new(true));
                signal_hook::flag::register_conditional_default(signal, always).unwrap();
            }
        });
    }

    /// Starts a command, and waits until it has opened its output.
    fn start(folder: &Folder, mut command: Command) -> Running {
        restore_signals();
        let (files, mut running) = (folder.files(), Running::start(&mut command));
        running.wait_for(|child| {
            assert!(child.try_wait().unwrap().is_none());
            folder.files() > files
        });
        running
    }

    fn send(signal: &str, running: &Running) {
        let kill = format!("kill -{signal} {}", running.child.id());
        assert!(Running::start(limited("sh").args(["-c", &kill])).finish().status.success());
    }

    /// Signals a command a while after its start, and gives the signal that it died of. A shell
    /// leaves its loop only if there is one.
    fn stop(folder: &Folder, line: &str, signal: &str, delay: Duration) -> Option<i32> {
        let running = start(folder, folder.command(line));
        thread::sleep(delay);
        send(signal, &running);
        running.finish().status.signal()
    }

    #[test]
    fn ctrl_c_does_not_wait_for_the_page() {
        let folder = Folder::new();
        let counts: String =
            (0..300_000u64).map(|row| format!("{}\n", row * 7919 % 50_021)).collect();
        folder.write("long.csv", &counts);
        let line =
            "fit negative-binomial-mixture long.csv -k 1 --iters 1 -o m.json --report r.html";
        let mut running = start(&folder, folder.command(line));
        running.wait_for(|_| folder.0.path().join("m.json").exists());
        send("INT", &running);
        assert_eq!(running.finish().status.signal(), Some(SIGINT));
        assert!(!folder.0.path().join("r.html").exists());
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
                let status = stop(
                    &folder,
                    &format!("fit gaussian-hmm data.csv {start} -o m.json"),
                    "INT",
                    Duration::from_millis(delay),
                );
                assert_eq!(status, Some(2));
                folder.files() > files
            });
            assert!(saved && folder.read("m.json").contains("\"converged\": false"));
            folder.run("score m.json data.csv");
        }
    }

    #[test]
    fn a_signal_leaves_no_draft() {
        let folder = Folder::new();
        let files = folder.files();
        let sample = format!("{ENDLESS_SAMPLE} -o s.csv");
        let fit = format!("{ENDLESS_FIT} -o m.json --report r.html");
        for (line, signal, number) in
            [(&sample, "INT", 2), (&sample, "TERM", 15), (&fit, "TERM", 15), (&fit, "HUP", 1)]
        {
            let died_of = stop(&folder, line, signal, Duration::from_millis(20));
            assert_eq!((died_of, folder.files()), (Some(number), files), "{line}");
        }
    }

    #[test]
    fn signals_that_the_parent_ignores_stay_ignored() {
        let folder = Folder::new();
        let script = format!("trap '' INT HUP; exec \"$0\" {ENDLESS_FIT} -o m.json");
        let (files, running) = (folder.files(), start(&folder, folder.shell(&script)));
        for signal in ["INT", "HUP", "INT", "TERM"] {
            send(signal, &running);
            thread::sleep(Duration::from_millis(50));
        }
        assert_eq!((running.finish().status.signal(), folder.files()), (Some(15), files));
    }

    #[test]
    fn a_log_behind_a_descriptor_is_added_to() {
        let folder = Folder::new();
        for output in ["/dev/stdout >>log", "/dev/stderr 2>>log", "/dev/fd/3 3>>log"] {
            folder.write("log", "earlier\n");
            let script = format!("\"$0\" sample lgssm.json -n 0 -o {output}");
            assert!(Running::start(&mut folder.shell(&script)).finish().status.success());
            assert_eq!(folder.read("log"), "earlier\nx,y\n", "{output}");
        }
    }

    #[test]
    fn a_dangling_link_is_followed() {
        let folder = Folder::new();
        let path = |name: &str| folder.0.path().join(name);
        fs::create_dir(path("runs")).unwrap();
        for (link, target) in [("latest", "runs/next"), ("runs/next", "new.csv"), ("loop", "loop")]
        {
            std::os::unix::fs::symlink(target, path(link)).unwrap();
        }
        folder.run("sample lgssm.json -n 0 -o latest");
        assert_eq!(folder.read("runs/new.csv"), "x,y\n");
        folder.fails("sample lgssm.json -n 0 -o loop", 1, &["cannot write loop"]);
        assert!(["latest", "runs/next", "loop"].iter().all(|link| path(link).is_symlink()));
    }

    #[test]
    fn links_and_permissions_are_respected() {
        let folder = Folder::new();
        let path = |name: &str| folder.0.path().join(name);
        std::os::unix::fs::symlink("data.csv", path("soft")).unwrap();
        fs::hard_link(path("data.csv"), path("hard")).unwrap();
        folder.fails("predict lgssm.json data.csv -o soft", 1, &["overwritten"]);
        folder.fails("predict lgssm.json hard -o data.csv", 1, &["overwritten"]);
        let mut redirected = folder.command("predict lgssm.json - -o data.csv");
        redirected.stdin(fs::File::open(path("data.csv")).unwrap());
        assert_eq!(Running::start(&mut redirected).finish().status.code(), Some(1));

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
