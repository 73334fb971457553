//! Each value given those before it, and the series without its irregular.

use estep_em::{Data, Result};
use estep_lgssm::diffuse::Sparse;
use estep_lgssm::{Predictions, Signal};
use estep_numeric::limits::require_finite;
use faer::Mat;

use crate::Structural;

impl Structural {
    /// The prediction of each row from the earlier rows of its sequence.
    pub fn predictions(&self, data: Data<'_>) -> Result<Predictions> {
        self.require_data(data)?;
        let (mut out, mut loadings) = (Predictions::zeros(data.rows(), 1), Vec::new());
        for rows in data.sequences() {
            let (mut filter, mut before) = (self.start(0), 0.0);
            for row in rows.clone() {
                if row > rows.start {
                    filter.predict(&self.transition, &self.noise);
                }
                let reading = self.reading(data.row(row)[0], data.input(row), &mut loadings);
                let signal = filter.moments(&Sparse::from_rows([reading.loadings.iter().copied()]));
                let mean = signal.means[0] + self.fixed_effect(data.input(row));
                out.means[(row, 0)] = require_finite(mean, "the state")?;
                out.variances[(row, 0)] = signal.variance(0) + reading.variance;
                if !data.is_blank(row) {
                    filter.observe(reading).map_err(|error| error.after_rows(row))?;
                    let total = require_finite(filter.log_likelihood(), "the log-likelihood")?;
                    out.log_densities[row] = total - std::mem::replace(&mut before, total);
                }
            }
        }
        Ok(out)
    }

    /// The sum of all components but the irregular, given the whole sequence.
    pub fn smooth_signal(&self, data: Data<'_>) -> Result<Signal> {
        self.require_data(data)?;
        let mut out = Signal::zeros(data.rows(), 1);
        // The sum of the states that are added as they are, and then each drifting coefficient.
        let drifting = self.layout.drifting.clone().map(|state| vec![(state, 1.0)]);
        let watched = Sparse::from_rows([self.layout.loadings.clone()].into_iter().chain(drifting));
        let transposed = self.transition.transposed();
        for rows in data.sequences() {
            let mut smoother =
                self.track(data, rows.clone(), &watched)?.smoother(self.layout.states);
            for row in rows.rev() {
                smoother.retreat(&self.transition, &transposed);
                let (moments, inputs) = (smoother.moments(), data.input(row));
                let weights = [1.0].iter().chain(&inputs[self.coefficients().len()..]);
                let terms: Vec<_> =
                    weights.copied().enumerate().filter(|term| term.1 != 0.0).collect();
                let (mean, variance) = moments.sum(&terms);
                let is_determined =
                    !data.is_blank(row) || terms.iter().all(|term| moments.is_determined[term.0]);
                out.means[(row, 0)] =
                    require_finite(mean + self.fixed_effect(inputs), "the state")?;
                out.variances[(row, 0)] = if is_determined { variance } else { f64::INFINITY };
            }
        }
        Ok(out)
    }

    /// The series with the smoothed signal in each gap, where the rows determine it.
    pub fn fill(&self, data: Data<'_>) -> Result<Mat<f64>> {
        Ok(self.smooth_signal(data)?.fill(data))
    }
}
