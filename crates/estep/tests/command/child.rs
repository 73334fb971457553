//! The processes that tests start. None can outlive its test, or fill the memory or the disk.

use std::{
    io::Read,
    process::{Child, Command, Output},
    thread,
    time::{Duration, Instant},
};

/// Only a hang takes this long.
pub(crate) const DEADLINE: Duration = Duration::from_secs(300);
/// The most bytes that are read from a pipe, which is then closed.
const MOST_OUTPUT: u64 = 1 << 27;

/// On Unix the system ends it after 10 minutes of CPU time, or when a file reaches 2 million blocks
/// (1 GB), even if the test has been killed.
pub(crate) fn limited(program: &str) -> Command {
    if cfg!(not(unix)) {
        return Command::new(program);
    }
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -t 600; ulimit -f 2000000; exec "$0" "$@""#, program]);
    shell
}

/// A child that is killed when this is dropped, as it is by a test that fails.
pub(crate) struct Running {
    pub(crate) child: Child,
    deadline: Instant,
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        Self::until(command, Instant::now() + DEADLINE)
    }

    pub(crate) fn until(command: &mut Command, deadline: Instant) -> Self {
        Self { child: command.spawn().unwrap(), deadline }
    }

    /// Waits until `is_done`, and fails at the deadline.
    pub(crate) fn wait_for(&mut self, mut is_done: impl FnMut(&mut Child) -> bool) {
        while !is_done(&mut self.child) {
            assert!(Instant::now() < self.deadline, "the child has not ended by its deadline");
            thread::sleep(Duration::from_millis(2));
        }
    }

    /// Its status, and what it wrote to any pipes.
    pub(crate) fn finish(mut self) -> Output {
        let (stdout, stderr) = (read(self.child.stdout.take()), read(self.child.stderr.take()));
        self.wait_for(|child| child.try_wait().unwrap().is_some());
        let [stdout, stderr] = [stdout, stderr].map(|reader| reader.join().unwrap());
        Output { status: self.child.wait().unwrap(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn read(pipe: Option<impl Read + Send + 'static>) -> thread::JoinHandle<Vec<u8>> {
    thread::spawn(move || {
        let mut bytes = Vec::new();
        if let Some(pipe) = pipe {
            pipe.take(MOST_OUTPUT).read_to_end(&mut bytes).unwrap();
        }
        assert!((bytes.len() as u64) < MOST_OUTPUT, "the child has written too much");
        bytes
    })
}
