//! Standard error: warnings, and on a terminal a line of progress once work has taken a while.

use std::{
    io::{self, IsTerminal, Write},
    ops::ControlFlow,
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use estep_model::{Progress, text::printable};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::interrupt;

const PATIENCE: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);
const STEPS: u64 = 1000;

static ON_TERMINAL: LazyLock<bool> = LazyLock::new(|| io::stderr().is_terminal());
static BAR: LazyLock<ProgressBar> = LazyLock::new(|| {
    if *ON_TERMINAL {
        std::thread::spawn(draw);
    }
    ProgressBar::with_draw_target(Some(STEPS), ProgressDrawTarget::hidden())
});
static TASK: Mutex<Task> =
    Mutex::new(Task { name: String::new(), detail: String::new(), done: None });

/// The work under way, which has no name once it is over.
struct Task {
    name: String,
    detail: String,
    /// The share that is done, where that is known.
    done: Option<f64>,
}

fn task() -> MutexGuard<'static, Task> {
    TASK.lock().unwrap_or_else(PoisonError::into_inner)
}

fn draw() {
    let start = Instant::now();
    loop {
        std::thread::sleep(TICK);
        let task = task();
        if task.name.is_empty() || start.elapsed() < PATIENCE {
            continue;
        }
        if BAR.is_hidden() {
            BAR.set_draw_target(ProgressDrawTarget::stderr());
        }
        let bar = if task.done.is_some() { "{bar:20} " } else { "" };
        let template = format!("{{spinner}} {{elapsed}} {bar}{{wide_msg}}");
        BAR.set_style(ProgressStyle::with_template(&template).expect("the template is valid"));
        BAR.set_position((task.done.unwrap_or(0.0) * STEPS as f64) as u64);
        BAR.set_message(format!("{}{}", task.name, task.detail));
        BAR.tick();
    }
}

pub(crate) fn begin(name: impl Into<String>) {
    LazyLock::force(&BAR);
    *task() = Task { name: name.into(), detail: String::new(), done: None };
}

pub(crate) fn advance(done: usize, total: usize) {
    task().done = Some(done as f64 / total as f64);
}

/// The callback for EM.
pub(crate) fn on_update(progress: &Progress) -> ControlFlow<()> {
    if *ON_TERMINAL && let Ok(mut task) = TASK.try_lock() {
        task.done = progress.search;
        task.detail = match progress.search {
            Some(_) => ": comparing starts".to_owned(),
            None => format!(": update {}, objective {:.3}", progress.iteration, progress.objective),
        };
    }
    interrupt::flow()
}

/// Clears the line, so that results can follow on the same terminal.
pub(crate) fn finish() {
    let mut task = task();
    if !std::mem::take(&mut task.name).is_empty() {
        BAR.finish_and_clear();
        BAR.set_draw_target(ProgressDrawTarget::hidden());
    }
}

pub(crate) fn warn(message: &str) {
    say("warning", message);
}

pub(crate) fn say(level: &str, message: &str) {
    // If standard error is closed, there is nobody left to tell.
    let _ = BAR.suspend(|| writeln!(io::stderr(), "{level}: {}", printable(message)));
}
