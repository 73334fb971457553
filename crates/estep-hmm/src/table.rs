//! Inference from a bare table of log-densities.

use estep_family::parts::Workspace;

use crate::evidence::{Evidence, Timeline};
use crate::faer::{Mat, MatRef};
use crate::{Chain, Error, Result, Strip, sweep, viterbi};

impl Chain {
    /// ln p(x₁..x_T)
    pub fn log_likelihood(&self, table: MatRef<'_, f64>) -> Result<f64> {
        self.on_table(table, |evidence| sweep::objective(self, evidence, 1.0))
    }

    /// The rows × K probabilities p(sₜ | x₁..xₜ).
    pub fn filter(&self, table: MatRef<'_, f64>) -> Result<Mat<f64>> {
        self.on_table(table, |evidence| sweep::filter(self, evidence))
    }

    /// The rows × K probabilities p(sₜ | x₁..x_T).
    pub fn smooth(&self, table: MatRef<'_, f64>) -> Result<Mat<f64>> {
        self.on_table(table, |evidence| sweep::smooth(self, evidence))
    }

    /// The most probable path.
    pub fn viterbi(&self, table: MatRef<'_, f64>) -> Result<Vec<usize>> {
        self.on_table(table, |evidence| Ok(viterbi::viterbi(self, evidence)?.0))
    }

    fn on_table<T>(
        &self,
        table: MatRef<'_, f64>,
        infer: impl FnOnce(Evidence<'_>) -> Result<T>,
    ) -> Result<T> {
        let ((rows, columns), states) = (table.shape(), self.states());
        if rows == 0 || columns != states {
            return Err(Error::Data(format!(
                "the table is {rows} by {columns}, but needs rows of {states}"
            )));
        }
        for (row, values) in table.row_iter().enumerate() {
            if let Some(state) = values.iter().position(|&value| value.is_nan() || value > 1e100) {
                return Err(Error::cell(
                    row,
                    state,
                    format!("{} is not a log-density", values[state]),
                ));
            }
        }
        let log_densities = |workspace: &mut Workspace, strips: &mut [Strip]| {
            for (state, strip) in strips.iter_mut().enumerate() {
                strip
                    .iter_mut()
                    .zip(workspace.indices())
                    .for_each(|(value, &row)| *value = table[(row, state)]);
                strip.clear_tail(workspace.indices().len());
            }
        };
        infer(Evidence {
            timeline: &Timeline::new(std::iter::once(0..rows)),
            states,
            log_densities: &log_densities,
            varying: None,
        })
    }
}
