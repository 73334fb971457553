//! The rows without their noise, and the cells that are missing, given the whole sequence.

use estep_em::{Data, Result};
use estep_numeric::factor::Factor;
use estep_numeric::linalg::product;
use faer::{Mat, MatRef, RowRef};

use crate::model::{Lgssm, Noise};

/// The belief about C x + E u + d at each row, given its whole sequence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Signal {
    /// The rows × D means.
    pub means: Mat<f64>,
    /// Their variances. One is infinite where the rows do not determine the signal.
    pub variances: Mat<f64>,
}

impl Signal {
    /// One that is to be filled in.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { means: Mat::zeros(rows, columns), variances: Mat::zeros(rows, columns) }
    }

    /// The data with the signal in each missing cell where it is determined.
    pub fn fill(&self, data: Data<'_>) -> Mat<f64> {
        Mat::from_fn(data.rows(), data.columns(), |row, j| match data.row(row)[j] {
            x if x.is_nan() && self.variances[(row, j)].is_finite() => self.means[(row, j)],
            x => x,
        })
    }
}

impl Lgssm {
    /// The smoothed signal.
    pub fn smooth_signal(&self, data: Data<'_>) -> Result<Signal> {
        self.require_data(data)?;
        let mut out = Signal::zeros(data.rows(), self.columns());
        if self.is_constant() {
            let (beliefs, mut variances) = (self.smooth(data)?, Vec::new());
            for row in 0..data.rows() {
                if row == 0 || beliefs.covariance(row) != beliefs.covariance(row - 1) {
                    variances = self.signal_variances(beliefs.covariance(row));
                }
                for (j, &variance) in variances.iter().enumerate() {
                    out.means[(row, j)] = self.signal(j, beliefs.means().row(row), data.input(row));
                    out.variances[(row, j)] = variance;
                }
            }
            return Ok(out);
        }
        for rows in data.sequences() {
            self.smooth_by_row(data, rows, &mut |row, state, _| {
                let (own, mean) = (self.at(data.input(row))?, RowRef::from_slice(&state.means));
                for (j, variance) in
                    own.signal_variances(state.covariance.as_ref()).into_iter().enumerate()
                {
                    // A cell that is seen determines its own signal, whatever it leaves of the states.
                    let mut loadings =
                        own.system.observation.row(j).iter().zip(&state.is_determined);
                    let is_determined = !data.row(row)[j].is_nan()
                        || loadings.all(|(&weight, &is_determined)| weight == 0.0 || is_determined);
                    out.means[(row, j)] = own.signal(j, mean, data.input(row));
                    out.variances[(row, j)] = if is_determined { variance } else { f64::INFINITY };
                }
                Ok(())
            })?;
        }
        Ok(out)
    }

    /// The diagonal of C V Cᵀ.
    fn signal_variances(&self, covariance: MatRef<'_, f64>) -> Vec<f64> {
        let (loadings, states) = (self.system.observation.as_ref(), 0..self.states());
        let half = product(loadings, covariance);
        let variance =
            |j| states.clone().map(|k| half[(j, k)] * loadings[(j, k)]).sum::<f64>().max(0.0);
        (0..self.columns()).map(variance).collect()
    }

    /// The data with each missing cell at its posterior mean: its signal, and the regression of its
    /// noise on that of the row's other cells. One that the rows do not determine stays missing.
    pub fn fill(&self, data: Data<'_>) -> Result<Mat<f64>> {
        let signal = self.smooth_signal(data)?;
        let mut filled = signal.fill(data);
        if !matches!(self.system.observation_noise, Noise::Full(_)) {
            return Ok(filled);
        }
        for row in (0..data.rows()).filter(|&row| !data.is_blank(row)) {
            let cells = data.row(row);
            let (missing, seen): (Vec<_>, Vec<_>) =
                (0..cells.len()).partition(|&j| cells[j].is_nan());
            if missing.is_empty() {
                continue;
            }
            let own = self.at(data.input(row))?;
            let noise = |i: usize, j: usize| own.system.observation_noise.entry(i, j);
            let errors =
                Mat::from_fn(seen.len(), 1, |i, _| cells[seen[i]] - signal.means[(row, seen[i])]);
            let covariance = Mat::from_fn(seen.len(), seen.len(), |i, j| noise(seen[i], seen[j]));
            let weights = Factor::new(covariance.as_ref()).solve(errors.as_ref());
            for j in missing {
                let terms = seen.iter().enumerate().map(|(at, &i)| noise(j, i) * weights[(at, 0)]);
                filled[(row, j)] += terms.sum::<f64>();
            }
        }
        Ok(filled)
    }
}
