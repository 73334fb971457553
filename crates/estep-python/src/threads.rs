//! Work without the GIL, on threads that survive a fork and heed Ctrl-C.
//!
//! Work runs on the calling thread, or in a pool of this module. Rayon's global pool must never
//! start: a forked child would wait for ever on its threads.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use estep_numeric::parallel::serially;
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// How often a waiting thread looks for signals.
const TICK: Duration = Duration::from_millis(50);

/// Pools that no call is using, each with the process that started it. The lock is only held with
/// the GIL, so never across a fork.
static IDLE: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The threads that this process can run at once.
#[pyfunction]
pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn with_pool<T: Send>(
    py: Python<'_>,
    threads: usize,
    work: impl FnOnce(&ThreadPool) -> T + Send,
) -> PyResult<T> {
    let process = std::process::id();
    let suits = |(owner, pool): &(u32, ThreadPool)| {
        *owner == process && pool.current_num_threads() == threads
    };
    let idle = {
        let mut idle = locked(&IDLE);
        idle.iter().rposition(suits).map(|index| idle.remove(index).1)
    };
    let start =
        || ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "estep".into()).build();
    let pool =
        idle.map_or_else(start, Ok).map_err(|error| PyOSError::new_err(error.to_string()))?;
    let result = py.detach(|| work(&pool));
    locked(&IDLE).push((process, pool));
    Ok(result)
}

/// Runs `work` on this many threads.
pub(crate) fn run<T: Send>(
    py: Python<'_>,
    threads: usize,
    work: impl FnOnce() -> estep_model::Result<T> + Send,
) -> PyResult<T> {
    let result = match threads {
        1 => py.detach(|| serially(work)),
        _ => with_pool(py, threads, |pool| pool.install(work))?,
    };
    result.map_err(crate::error::fault)
}

/// Runs `work` while the calling thread, which alone sees Ctrl-C, serves it.
///
/// `serve` gets each message that `work` sends, and `None` at every tick. After a signal or an error
/// of `serve`, `stop` is called, messages are dropped, and that error is raised when `work` ends.
pub(crate) fn run_served<M: Send, T: Send>(
    py: Python<'_>,
    threads: usize,
    work: impl FnOnce(Sender<M>) -> estep_model::Result<T> + Send,
    serve: impl Fn(Python<'_>, Option<M>) -> PyResult<()> + Sync,
    stop: impl Fn() + Sync,
) -> PyResult<T> {
    let (mut result, mut served) = (None, Ok(()));
    with_pool(py, threads, |pool| {
        pool.in_place_scope(|scope| {
            let (sender, receiver) = channel();
            scope.spawn(|_| result = Some(work(sender)));
            while served.is_ok() {
                let message = match receiver.recv_timeout(TICK) {
                    Err(RecvTimeoutError::Disconnected) => return,
                    other => other.ok(),
                };
                served = Python::attach(|py| py.check_signals().and_then(|()| serve(py, message)));
            }
            stop();
        })
    })?;
    served?;
    result.expect("the scope waits for its work").map_err(crate::error::fault)
}
