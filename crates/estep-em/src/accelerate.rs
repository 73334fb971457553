//! Anderson acceleration: a guess at the fixed point of EM from its last few steps.
//!
//! With gᵢ the result of an EM step and fᵢ the step itself, find the combination of recent steps
//! that comes nearest to cancelling, and take the same combination of their results:
//!
//! ```text
//! γ = argmin |f − Σ γᵢ (f − fᵢ)|² + λ |f|² |γ|²        guess = g − Σ γᵢ (g − gᵢ)
//! ```
//!
//! The damping λ falls while guesses gain and rises when one fails. Where EM is leaving a saddle,
//! the nearest fixed point is that saddle, and the guess would point backwards. There the guess extends
//! the latest steps instead, further each time.

use std::collections::VecDeque;

use estep_numeric::linalg::{cholesky, invert_lower, outer_square, product};
use faer::Mat;

use crate::{Coordinates, Model};

impl Coordinates {
    pub(crate) fn of(model: &impl Model) -> Self {
        let mut coordinates = Self::default();
        model.coordinates(&mut coordinates);
        coordinates
    }
}

/// The earlier steps that a guess combines.
const MEMORY: usize = 8;
/// Fewer steps are kept if they would hold more numbers than this.
const MAX_HISTORY_ENTRIES: usize = 1 << 26;

struct Step {
    result: Vec<f64>,
    change: Vec<f64>,
}

pub(crate) struct Anderson {
    /// Oldest first.
    steps: VecDeque<Step>,
    /// The inverse units of the latest result.
    scales: Vec<f64>,
    damping: f64,
    /// Near a saddle, the guess is the latest result plus this multiple of the last two steps together.
    momentum: f64,
}

impl Default for Anderson {
    fn default() -> Self {
        Self { steps: VecDeque::new(), scales: Vec::new(), damping: 1e-2, momentum: 1.0 }
    }
}

impl Anderson {
    /// Notes that an EM step leads from one model to the other.
    pub(crate) fn learn<M: Model>(&mut self, from: &M, to: &M) {
        let (mut change, Coordinates { values: result, units }) =
            (Coordinates::of(from).values, Coordinates::of(to));
        if result.len() != self.scales.len() || result.len() != change.len() {
            self.steps.clear();
        }
        change.resize(result.len(), 0.0);
        change.iter_mut().zip(&result).for_each(|(from, to)| *from = to - *from);
        self.scales =
            units.into_iter().map(|unit| if unit > 0.0 { unit.recip() } else { 0.0 }).collect();
        if self.steps.len() > MEMORY.min(MAX_HISTORY_ENTRIES / result.len().max(1)) {
            self.steps.pop_front();
        }
        self.steps.push_back(Step { result, change });
    }

    /// The coordinates to try next, if the steps so far suggest any.
    pub(crate) fn guess(&mut self) -> Option<Vec<f64>> {
        let earlier = self.steps.len().checked_sub(1).filter(|&earlier| earlier > 0)?;
        let (Step { result, change }, scales) = (&self.steps[earlier], &self.scales);

        // The columns f − fᵢ and then f, with each coordinate divided by its unit. Their Gram matrix gives
        // the normal equations of the ridge regression for γ.
        let mut columns = Mat::zeros(result.len(), earlier + 1);
        for (i, step) in self.steps.iter().enumerate() {
            let differences = change
                .iter()
                .zip(&step.change)
                .map(|(f, old)| if i < earlier { f - old } else { *f });
            for ((entry, difference), scale) in
                columns.col_as_slice_mut(i).iter_mut().zip(differences).zip(scales)
            {
                *entry = difference * scale;
            }
        }
        let mut products = outer_square(columns.transpose());
        for i in 0..earlier {
            products[(i, i)] +=
                1e-12 * products[(i, i)] + self.damping * products[(earlier, earlier)];
        }
        let whitener = invert_lower(cholesky(products.get(..earlier, ..earlier))?.as_ref());
        let gamma = product(
            whitener.transpose(),
            product(whitener.as_ref(), products.get(..earlier, earlier..)).as_ref(),
        );

        let mut guess = result.clone();
        for (step, gamma) in self.steps.iter().zip(gamma.col_as_slice(0)) {
            for ((guess, g), old) in guess.iter_mut().zip(result).zip(&step.result) {
                *guess -= gamma * (g - old);
            }
        }
        let ahead = (0..guess.len())
            .map(|j| (guess[j] - result[j] + change[j]) * scales[j] * (change[j] * scales[j]));
        if ahead.sum::<f64>() < 0.0 {
            self.momentum *= 1.5;
            let behind = &self.steps[earlier.saturating_sub(2)].result;
            guess =
                result.iter().zip(behind).map(|(g, old)| g + self.momentum * (g - old)).collect();
        }
        Some(guess)
    }

    /// Notes whether the last guess gained.
    pub(crate) fn record(&mut self, gained: bool) {
        if gained {
            self.damping = (self.damping / 4.0).max(1e-12);
        } else {
            self.damping = (self.damping * 30.0).min(100.0);
            self.momentum = (self.momentum / 4.0).max(0.5);
        }
    }
}
