//! Parallel loops whose results do not depend on the number of threads, bit for bit: work is divided
//! according to its size alone, and results are added in a fixed order.

use std::cell::Cell;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use crate::{Merge, Result};

thread_local! {
    /// Whether this thread is within [`serially`].
    static IS_SERIAL: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, and every [`map`] and [`sum`] within it, on the calling thread. No pool is started
/// or woken, which for a few rows would take longer than the work.
pub fn serially<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_SERIAL.set(self.0);
        }
    }
    let _restore = Restore(IS_SERIAL.replace(true));
    work()
}

fn join<A: Send, B: Send>(a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    #[cfg(feature = "rayon")]
    if !IS_SERIAL.get() {
        return rayon::join(a, b);
    }
    (a(), b())
}

fn tree<T: Send>(
    indices: Range<usize>,
    leaf: &(dyn Fn(usize) -> T + Sync),
    combine: &(dyn Fn(T, T) -> T + Sync),
) -> T {
    if indices.len() == 1 {
        return leaf(indices.start);
    }
    let middle = indices.start + indices.len() / 2;
    let (left, right) = join(
        || tree(indices.start..middle, leaf, combine),
        || tree(middle..indices.end, leaf, combine),
    );
    combine(left, right)
}

/// `work(0)`, .., `work(count − 1)`, in that order.
pub fn map<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    if count == 0 {
        return Vec::new();
    }
    tree(0..count, &|index| vec![work(index)], &|mut left, right| {
        left.extend(right);
        left
    })
}

/// The merged results of `work(0)`, .., `work(count − 1)`, or the first error among them.
///
/// # Panics
/// If `count` is 0.
pub fn sum<T: Merge + Send, E: Send>(
    count: usize,
    work: impl Fn(usize) -> Result<T, E> + Sync,
) -> Result<T, E> {
    assert!(count > 0, "a sum needs a first term");
    tree(0..count, &work, &|left, right| {
        let mut sum = left?;
        sum.merge(right?);
        Ok(sum)
    })
}

/// Items cut into ranges of nearly equal length.
#[derive(Clone, Copy, Debug)]
pub struct Pieces {
    items: usize,
    count: usize,
}

impl Pieces {
    /// One range, or up to 256 with at least `least` items each. Their number is a power of two,
    /// so that it suits most thread counts.
    pub fn new(items: usize, least: usize) -> Self {
        Self { items, count: 1 << (items / least.max(1)).clamp(1, 256).ilog2() }
    }

    fn range(&self, index: usize) -> Range<usize> {
        self.items * index / self.count..self.items * (index + 1) / self.count
    }

    /// [`map`] over the ranges.
    pub fn map<T: Send>(&self, work: impl Fn(Range<usize>) -> T + Sync) -> Vec<T> {
        map(self.count, |index| work(self.range(index)))
    }

    /// [`sum`] over the ranges.
    pub fn sum<T: Merge + Send, E: Send>(
        &self,
        work: impl Fn(Range<usize>) -> Result<T, E> + Sync,
    ) -> Result<T, E> {
        sum(self.count, |index| work(self.range(index)))
    }
}

/// Workspaces that outlive an update, because the first touch of fresh memory is slow.
#[derive(Debug, Default)]
pub struct Pool<T>(Mutex<Vec<T>>);

impl<T: Default> Pool<T> {
    /// Lends `work` a workspace, holding whatever its last user left.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let idle = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut workspace = idle().pop().unwrap_or_default();
        let result = work(&mut workspace);
        idle().push(workspace);
        result
    }
}
