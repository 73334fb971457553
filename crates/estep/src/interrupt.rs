//! Signals. The first Ctrl-C during a fit ends it with the best model so far. Any other signal to
//! stop ends the program at once, and leaves no drafts.

use std::{
    ops::ControlFlow,
    path::PathBuf,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

pub(crate) use system::install;

static FITTING: AtomicBool = AtomicBool::new(false);
static REQUESTED: AtomicBool = AtomicBool::new(false);
static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// From now on the first Ctrl-C stops the fit, and lets the best model so far be saved.
pub(crate) fn start_fitting() {
    FITTING.store(true, SeqCst);
}

/// The model is saved, so nothing that is left is worth waiting for.
pub(crate) fn stop_fitting() {
    FITTING.store(false, SeqCst);
}

pub(crate) fn requested() -> bool {
    REQUESTED.load(SeqCst)
}

/// Whether EM should go on.
pub(crate) fn flow() -> ControlFlow<()> {
    if requested() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

/// If a Ctrl-C was deferred to save the model, ends the program by that signal now, so that a
/// shell's loop stops too.
pub(crate) fn pass_on() {
    if requested() {
        end(system::CTRL_C);
    }
}

/// The files that a signal removes. Signals wait while the guard is held.
pub(crate) fn drafts() -> MutexGuard<'static, Vec<PathBuf>> {
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn handle(signal: system::Signal) {
    if signal != system::CTRL_C || !FITTING.load(SeqCst) || REQUESTED.swap(true, SeqCst) {
        end(signal);
    }
}

fn end(signal: system::Signal) -> ! {
    let drafts = drafts();
    for draft in drafts.iter() {
        let _ = std::fs::remove_file(draft);
    }
    #[cfg(unix)]
    system::die_of(signal);
    std::process::exit(128 + signal as i32)
}

#[cfg(unix)]
mod system {
    pub(super) use nix::sys::signal::Signal;
    use nix::sys::signal::{SigSet, raise};

    pub(super) const CTRL_C: Signal = Signal::SIGINT;

    /// Must come before any other thread starts, since each inherits the blocked signals.
    pub(crate) fn install() {
        let ignored = ignored().unwrap_or(0);
        let stops = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP].into_iter();
        let signals: SigSet = stops.filter(|&stop| ignored >> (stop as i32 - 1) & 1 == 0).collect();
        if signals.thread_block().is_ok() {
            std::thread::spawn(move || {
                while let Ok(signal) = signals.wait() {
                    super::handle(signal);
                }
            });
        }
    }

    /// A bit for each signal that the parent, such as `nohup`, set to be ignored. Linux would
    /// deliver these once they are blocked.
    fn ignored() -> Option<u128> {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
        u128::from_str_radix(mask.trim(), 16).ok()
    }

    pub(super) fn die_of(signal: Signal) {
        let _ = SigSet::from(signal).thread_unblock().and_then(|()| raise(signal));
    }
}

#[cfg(not(unix))]
mod system {
    #[derive(Clone, Copy, PartialEq)]
    pub(super) enum Signal {
        Interrupt = 2,
    }

    pub(super) const CTRL_C: Signal = Signal::Interrupt;

    pub(crate) fn install() {
        // Without a handler, Ctrl-C still ends the program.
        let _ = ctrlc::set_handler(|| super::handle(CTRL_C));
    }
}
