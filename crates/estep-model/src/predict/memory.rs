//! How much memory inference needs, so that too much is an error and not the end of the process.

use estep_lgssm::Lgssm;
use estep_numeric::limits::has_memory;

use crate::{AnyModel, Data, Error, Result};

/// Above this many numbers (256 MB), memory is estimated more closely, and a filter runs row by
/// row.
pub(super) const MANY_NUMBERS: usize = 1 << 25;
/// A Kalman filter whose covariance still moves after this many rows is taken never to settle.
const SETTLING_ROWS: usize = 5000;

impl AnyModel {
    /// A bound on the numbers that inference holds for each row, its result included. The factors
    /// are above the peaks measured with chains that never forget and filters that never settle.
    pub(super) fn most_numbers_per_row(&self) -> usize {
        let states = self.states();
        match self {
            Self::Mixture(model) if model.is_by_subject() => 3 * states + 4,
            Self::Mixture(_) => states + 2,
            Self::Hmm(model) if model.durations().is_some() => 10 * states + 2,
            Self::Hmm(_) => 4 * states + 2,
            Self::Lgssm(model) if model.is_constant() => 3 * states * states + 8 * states + 160,
            Self::Lgssm(model) => (8 * states + 20) * (states + model.columns()) + 160,
            Self::Structural(model) => model.numbers_per_row(),
        }
    }

    /// The same for all these rows, less what a Kalman filter saves once it has settled.
    pub(super) fn most_numbers(&self, data: Data<'_>) -> usize {
        let numbers = |rows: usize| rows.saturating_mul(self.most_numbers_per_row());
        let worst = numbers(data.rows());
        match self {
            Self::Lgssm(model) if worst > MANY_NUMBERS && model.is_constant() => {
                let settled = data.rows() * (8 * model.states() + 8);
                worst.min(numbers(unsettled_rows(model, data)).saturating_add(settled))
            }
            _ => worst,
        }
    }
}

/// A bound on the rows at which the Kalman covariance has not reached its steady state, and so must
/// be stored: those near a missing value or an end of a sequence.
fn unsettled_rows(model: &Lgssm, data: Data<'_>) -> usize {
    // Covariances do not depend on the values.
    let (row, inputs) = (vec![0.0; model.columns()], vec![0.0; model.input_columns()]);
    let mut filter = model.online();
    let settling = (1..SETTLING_ROWS.min(data.rows())).find(|_| {
        let before = filter.covariance().to_owned();
        let is_still = |now: crate::faer::MatRef<'_, f64>| {
            (0..now.nrows()).all(|i| (now[(i, i)] - before[(i, i)]).abs() <= 1e-13 * now[(i, i)])
        };
        filter.observe_with_inputs(&row, &inputs).is_ok() && is_still(filter.covariance())
    });
    let gaps = (0..data.rows()).filter(|&row| data.row(row).iter().any(|x| x.is_nan())).count();
    settling.map_or(data.rows(), |rows| 4 * rows * (gaps + data.sequences().count()))
}

/// Refuses work on `rows` rows that holds this many numbers, unless the memory can be had now.
pub(super) fn require_memory(rows: usize, numbers: usize) -> Result<()> {
    if has_memory(numbers) {
        return Ok(());
    }
    Err(Error::Data(format!(
        "the states of {rows} rows need up to {:.0} MB at once, which is more memory than there \
         is; use shorter sequences, or filter them",
        numbers as f64 * 8e-6
    )))
}
