//! One state's chances of ending a spell, by the spell's age.

use estep_logspace::simd::MAX_LANES;

use crate::duration::Duration;

/// No hazard is taken to be below this, so that a spell of any length stays possible.
pub(super) const LEAST_HAZARD: f64 = 1e-100;
/// The law is cut at the age that this share of spells outlast, but not before `EARLIEST_CUT`.
const BEYOND_CUT: f64 = 1e-9;
const EARLIEST_CUT: usize = 1024;

/// The age at which the law is cut, if these [`Duration::log_hazards`] reach it.
pub(super) fn cut(log_hazards: &[[f64; 2]]) -> Option<usize> {
    let mut log_survival = 0.0;
    let outlasted = log_hazards.iter().position(|[_, going_on]| {
        log_survival += going_on;
        log_survival < BEYOND_CUT.ln()
    });
    outlasted.map(|index| EARLIEST_CUT.max(index + 1))
}

/// Each table runs from the oldest age down to 1, so that it lines up with spells in the order in which
/// they began. Then comes a SIMD vector of padding.
#[derive(Clone, Debug)]
pub(super) struct Hazards {
    duration: Duration,
    pub(super) ending: Vec<f64>,
    pub(super) going_on: Vec<f64>,
    /// The reciprocals of `going_on`, with which the backward pass undoes a step.
    pub(super) undoing: Vec<f64>,
    /// See [`cut`].
    pub(super) cut: Option<usize>,
}

impl Hazards {
    pub(super) fn new(duration: Duration, oldest: usize) -> Self {
        let logs = duration.log_hazards(oldest);
        let chances = |which: usize| logs.iter().rev().map(move |logs| logs[which].exp());
        let ending = chances(0).map(|h| h.max(LEAST_HAZARD)).chain([0.0; MAX_LANES]).collect();
        let going_on = Vec::from_iter(chances(1).chain([1.0; MAX_LANES]));
        let undoing = chances(1).map(f64::recip).chain([0.0; MAX_LANES]).collect();
        Self { duration, ending, going_on, undoing, cut: cut(&logs) }
    }

    /// Extends the tables if they stop short of this age.
    pub(super) fn reach(&mut self, age: usize) {
        if age > self.place(0) {
            *self = Self::new(self.duration, 2 * age);
        }
    }

    /// Where the tables have this age.
    #[inline(always)]
    pub(super) fn place(&self, age: usize) -> usize {
        self.ending.len() - MAX_LANES - age
    }

    /// The chances of ending and of going on, at an age that need not be whole.
    pub(super) fn at(&self, age: f64) -> [f64; 2] {
        [&self.ending, &self.going_on].map(|table| {
            neighbours(age).iter().map(|&(age, share)| share * table[self.place(age)]).sum()
        })
    }
}

/// The two whole ages around `age`, with shares that average to it.
pub(super) fn neighbours(age: f64) -> [(usize, f64); 2] {
    [(age as usize, 1.0 - age.fract()), (age as usize + 1, age.fract())]
}
