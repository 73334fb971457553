//! Each row, given those before it.

use std::ops::Range;

use estep_em::{Data, Result};
use estep_numeric::limits::require_finite;
use estep_numeric::linalg::{dot, product};
use faer::{Mat, MatRef, RowRef};

use super::Forecast;
use crate::diffuse::Sparse;
use crate::model::Lgssm;

/// The distribution of each row, given the earlier rows of its sequence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Predictions {
    /// What each row adds to the log-likelihood: its log-density, once any diffuse start is
    /// determined.
    pub log_densities: Vec<f64>,
    /// The rows × D means.
    pub means: Mat<f64>,
    /// Their variances, which are infinite until then.
    pub variances: Mat<f64>,
}

impl Predictions {
    /// Some that are to be filled in.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        let Forecast { means, variances } = Forecast::zeros(rows, columns);
        Self { log_densities: vec![0.0; rows], means, variances }
    }
}

impl Lgssm {
    /// The prediction of each row from the earlier rows of its sequence.
    pub fn predictions(&self, data: Data<'_>) -> Result<Predictions> {
        self.require_data(data)?;
        let mut out = Predictions::zeros(data.rows(), self.columns());
        for rows in data.sequences() {
            match self.is_constant() {
                true => self.predict_online(data, rows, &mut out)?,
                false => self.predict_by_row(data, rows, &mut out)?,
            }
        }
        Ok(out)
    }

    /// With S Sᵀ the covariance of the state before, a column c has the variance
    /// |c A S|² + c Q cᵀ + r.
    fn predict_online(
        &self,
        data: Data<'_>,
        rows: Range<usize>,
        out: &mut Predictions,
    ) -> Result<()> {
        let (system, states, mut online) = (&self.system, self.states(), self.online());
        let squares = |left: MatRef<'_, f64>, root: MatRef<'_, f64>| -> Vec<f64> {
            product(left, root).row_iter().map(|row| row.iter().map(|x| x * x).sum()).collect()
        };
        let observation = system.observation.as_ref();
        let [first, later] = [true, false].map(|first| {
            let own = squares(observation, self.disturbance(first).factor.root()).into_iter();
            Vec::from_iter(
                own.enumerate().map(|(j, own)| own + system.observation_noise.entry(j, j)),
            )
        });
        let (moved, transition) = (
            product(observation, system.transition.as_ref()),
            system.transition.transpose().to_owned(),
        );
        let (mut state, mut variances) = (system.initial_mean.clone(), first);
        let mut root = Vec::new();
        for row in rows.clone() {
            let inputs = data.input(row);
            if row > rows.start {
                for (i, own) in state.iter_mut().enumerate() {
                    *own = self.transition_mean.intercept(i, inputs)
                        + dot(transition.col_as_slice(i), online.mean());
                }
                let entry = |at: usize| self.tiling.entry(&online.factor, at % states, at / states);
                if !(0..states * states).map(entry).eq(root.iter().copied()) {
                    root = (0..states * states).map(entry).collect();
                    variances = squares(
                        moved.as_ref(),
                        MatRef::from_column_major_slice(&root, states, states),
                    );
                    variances.iter_mut().zip(&later).for_each(|(own, noise)| *own += noise);
                }
            }
            for (j, &variance) in variances.iter().enumerate() {
                out.means[(row, j)] = self.signal(j, RowRef::from_slice(&state), inputs);
                out.variances[(row, j)] = variance;
            }
            let seen = online.observe_with_inputs(data.row(row), inputs);
            out.log_densities[row] = seen.map_err(|error| error.after_rows(rows.start))?;
        }
        Ok(())
    }

    fn predict_by_row(
        &self,
        data: Data<'_>,
        rows: Range<usize>,
        out: &mut Predictions,
    ) -> Result<()> {
        let (mut filter, mut before) = (self.first_filter(), 0.0);
        for row in rows.clone() {
            let inputs = data.input(row);
            let own = self.at(inputs).map_err(|error| error.after_rows(row))?;
            if row > rows.start {
                own.enter(&mut filter, inputs);
            }
            let signal = filter.moments(&Sparse::new(own.system.observation.as_ref()));
            for j in 0..self.columns() {
                let mean = signal.means[j] + own.observation_mean.intercept(j, inputs);
                out.means[(row, j)] = require_finite(mean, "the state")?;
                out.variances[(row, j)] =
                    signal.variance(j) + own.system.observation_noise.entry(j, j);
            }
            let seen = own.read(data.row(row), inputs, &mut |reading| filter.observe(reading));
            seen.map_err(|error| error.after_rows(row))?;
            let total = require_finite(filter.log_likelihood(), "the log-likelihood")?;
            out.log_densities[row] = total - std::mem::replace(&mut before, total);
        }
        Ok(())
    }
}
