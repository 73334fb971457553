//! Ctrl-C. The first one during a fit ends it with the best model so far; any other ends the program.

use std::{
    path::{Path, PathBuf},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

/// The exit status of a program that a shell's user interrupted.
pub(crate) const STATUS: u8 = 130;

static FITTING: AtomicBool = AtomicBool::new(false);
static REQUESTED: AtomicBool = AtomicBool::new(false);
static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub(crate) fn install() {
    // Without a handler, Ctrl-C still ends the program.
    let _ = ctrlc::set_handler(|| {
        if FITTING.load(SeqCst) && !REQUESTED.swap(true, SeqCst) {
            return;
        }
        for draft in DRAFTS.lock().iter().flat_map(|drafts| drafts.iter()) {
            let _ = std::fs::remove_file(draft);
        }
        std::process::exit(STATUS.into());
    });
}

/// From now on there is a model to save.
pub(crate) fn start_fitting() {
    FITTING.store(true, SeqCst);
}

pub(crate) fn requested() -> bool {
    REQUESTED.load(SeqCst)
}

pub(crate) fn remove_on_exit(draft: &Path) {
    if let Ok(mut drafts) = DRAFTS.lock() {
        drafts.push(draft.to_owned());
    }
}
