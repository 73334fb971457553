//! The parametric bootstrap: new data are drawn from a fitted model, and fitted in their turn.

mod intervals;
mod matching;
mod ratio;
mod replica;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use estep_numeric::parallel;
pub use intervals::Intervals;
pub use ratio::{RatioTest, RatioTests};
use replica::Replica;

use crate::{AnyModel, Data, Error, Fit, Result, Stop, seeded};

/// How many data sets to draw, and from which seed. Threads share them out, and change no bit.
///
/// Each data set keeps the sequence lengths, the inputs and the pattern of missing cells of the
/// real data, and anything else that the likelihood conditions on. A row of weight w is drawn w
/// times. A row that had a label gets the state that was drawn for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Bootstrap {
    draws: usize,
    seed: u64,
}

impl Bootstrap {
    /// The most data sets.
    const MAX_DRAWS: usize = 100_000;

    /// This many data sets, from the seed 0.
    pub fn new(draws: usize) -> Self {
        Self { draws, seed: 0 }
    }

    /// The same seed gives the same data sets.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Refuses too few draws to estimate a tail of this probability, too many, and weights that are
    /// not counts.
    fn require(&self, probability: f64, data: Data<'_>) -> Result<()> {
        let (least, most) = (fewest_draws(probability), Self::MAX_DRAWS);
        if !(least..=most).contains(&self.draws) {
            let reason = format!("it needs from {least} to {most} draws, not {}", self.draws);
            return Err(Error::parameter("bootstrap", reason));
        }
        data.require_dense("the bootstrap")?;
        replica::require_whole_weights(data)
    }

    /// Draws the data sets with these numbers and applies `work` to each. A data set that cannot be
    /// drawn or fitted gives an inner error, and an interruption the outer one.
    fn each<T: Send>(
        &self,
        numbers: Range<usize>,
        (model, data): (&AnyModel, Data<'_>),
        work: &(dyn Fn(&Replica) -> Result<T> + Sync),
    ) -> Result<Vec<Result<T>>> {
        let is_stopped = AtomicBool::new(false);
        let results = parallel::map(numbers.len(), |index| {
            if is_stopped.load(Ordering::Relaxed) {
                return Err(interrupted());
            }
            let mut random = seeded(self.seed);
            random.set_stream((1 + numbers.start + index) as u64);
            let result = Replica::draw(model, data, &mut random).and_then(|replica| work(&replica));
            is_stopped.fetch_or(matches!(result, Err(Error::Source(_))), Ordering::Relaxed);
            result
        });
        if is_stopped.into_inner() { Err(interrupted()) } else { Ok(results) }
    }
}

/// The fewest draws that estimate this tail probability: the smallest of n draws is the quantile at
/// 1 / (n + 1).
fn fewest_draws(probability: f64) -> usize {
    ((probability.recip() - 1e-6).ceil() as usize).saturating_sub(1)
}

fn interrupted() -> Error {
    Error::Source("the bootstrap was interrupted".into())
}

fn uninterrupted(fit: Fit<AnyModel>) -> Result<Fit<AnyModel>> {
    if fit.stop == Stop::Interrupted { Err(interrupted()) } else { Ok(fit) }
}

/// Refuses a bootstrap in which more than a tenth of the fits failed. Failures are not random, so
/// the rest would be biased.
fn require_most<T>(results: &[Result<T>]) -> Result<()> {
    let errors: Vec<_> = results.iter().filter_map(|result| result.as_ref().err()).collect();
    if 10 * errors.len() <= results.len() {
        return Ok(());
    }
    let (failed, all, first) = (errors.len(), results.len(), errors[0]);
    Err(Error::Data(format!("{failed} of the bootstrap's {all} data sets failed: {first}")))
}
