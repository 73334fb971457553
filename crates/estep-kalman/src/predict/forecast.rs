//! The distributions of rows, given those before them.

use estep_numeric::limits::require_room;
use estep_numeric::{Data, Result};

use super::marginals::{Marginals, Predictions};
use super::online::Online;
use crate::model::{Kalman, move_to};
use crate::recursion::filter::Then;
use crate::recursion::track::Track;
use crate::schedule::piece::Piece;

impl Kalman {
    /// The `steps` rows that follow the last sequence of the data, observation noise included.
    /// `inputs` are those of these rows, one row after another, if the model has any. A cell that
    /// depends on diffuse states which the rows do not determine has the mean NaN.
    pub fn forecast(&self, data: Data<'_>, steps: usize, inputs: &[f64]) -> Result<Marginals> {
        let (prepared, mut track) = (self.prepare(data)?, Track::default());
        self.require_inputs(inputs, data.rows(), steps)?;
        let last = data.sequences().last().unwrap_or_default();
        let piece = Piece::new(data, std::slice::from_ref(&last), last.clone());
        prepared.filter(self, &piece, &mut track, Then::Nothing)?;
        self.resume(data, track).forecast(steps, inputs)
    }

    /// The prediction of each row from the earlier rows of its sequence.
    pub fn predictions(&self, data: Data<'_>) -> Result<Predictions> {
        self.require_data(data)?;
        let (mut cells, mut log_densities) =
            (Marginals::zeros(data.rows(), self.columns()), Vec::new());
        let Online { mut model, state: mut at_start } = self.online();
        at_start.may_allocate = true;
        for rows in data.sequences() {
            let mut state = at_start.clone();
            for row in rows.clone() {
                move_to(&mut model, row, data.input(row))?;
                state.predict(&model, data.input(row), &mut cells, row)?;
                let log_density = state.update(&model, data.row(row), data.input(row));
                log_densities.push(log_density.map_err(|error| error.after_rows(rows.start))?);
            }
        }
        Ok(Predictions::new(log_densities, cells))
    }
}

impl Online<'_> {
    /// [`Kalman::forecast`], given the rows so far. It is the filter carried on through blank rows.
    pub fn forecast(&self, steps: usize, inputs: &[f64]) -> Result<Marginals> {
        let Self { mut model, mut state } = self.clone();
        let (blank, each) = (vec![f64::NAN; model.columns()], model.input_columns());
        require_room("steps", steps, 2 * blank.len())?;
        model.require_inputs(inputs, state.rows, steps)?;
        let mut forecast = Marginals::zeros(steps, blank.len());
        for step in 0..steps {
            let inputs = &inputs[step * each..][..each];
            move_to(&mut model, state.rows, inputs)?;
            state.predict(&model, inputs, &mut forecast, step)?;
            for column in (0..blank.len()).filter(|&j| forecast.variances[(step, j)].is_infinite())
            {
                forecast.means[(step, column)] = f64::NAN;
            }
            state.update(&model, &blank, inputs)?;
        }
        Ok(forecast)
    }
}
