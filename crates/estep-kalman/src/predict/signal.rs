//! The rows without their noise, and the cells that are missing, given the whole sequence.

use std::borrow::Cow;

use estep_numeric::slices::dot;
use estep_numeric::{Data, Result, parallel};

use super::marginals::{Marginals, Spread, add_signal_variances, require_finite_states};
use crate::Matrix;
use crate::model::{Field, Kalman, move_to};
use crate::recursion::filter::Then;
use crate::recursion::prepared::Prepared;
use crate::recursion::smoother::Smoothed;
use crate::recursion::track::Track;
use crate::schedule::piece::Piece;
use crate::tiles::ZERO;

impl Kalman {
    /// One column of C x + E u + d: the mean of a row, given its state and its inputs.
    pub fn signal(&self, column: usize, state: &[f64], inputs: &[f64]) -> f64 {
        let entries = self.varying(Field::Observation).filter(|entry| entry.position[0] == column);
        let changes = entries.map(|entry| {
            let j = entry.position[1];
            (inputs[entry.input] - self.system.observation[(column, j)]) * state[j]
        });
        self.system.observation_mean().at(column, state, inputs) + changes.sum::<f64>()
    }

    /// The belief about the signal C x + E u + d at each row, given its whole sequence.
    pub fn smooth_signal(&self, data: Data<'_>) -> Result<Marginals> {
        let prepared = self.prepare(data)?;
        let parts = parallel::map(prepared.plans.len(), |index| {
            let piece = prepared.plans[index].whole(data);
            prepared.tracks.with(|track| self.signal_of_piece(&prepared, piece, track))
        });
        let mut parts = parts.into_iter();
        let mut signal = parts.next().expect("the data have rows")?;
        for part in parts {
            let Marginals { means, variances } = part?;
            signal.means.append(&means);
            signal.variances.append(&variances);
        }
        Ok(signal)
    }

    fn signal_of_piece(
        &self,
        prepared: &Prepared<'_>,
        piece: &Piece,
        track: &mut Track,
    ) -> Result<Marginals> {
        let (t, data, columns) = (self.tiling, prepared.data, self.columns());
        let (mut signal, mut at_row) =
            (Marginals::zeros(piece.rows.len(), columns), Cow::Borrowed(self));
        let (mut loadings, mut undetermined) = (vec![ZERO; t.n], Vec::new());
        let mut record = |Smoothed { rows, covariance, start, .. }: Smoothed<'_>| {
            let row = piece.rows.start + rows.start;
            if self.varies(Field::Observation) {
                move_to(&mut at_row, row, data.input(row))
                    .expect("the filter has accepted these inputs");
            }
            let variances = &mut signal.variances.entries[rows.start * columns..rows.end * columns];
            let (variances, others) = variances.split_at_mut(columns);
            add_signal_variances(&at_row, Spread::Covariance(covariance), &mut loadings, variances);
            others.chunks_exact_mut(columns).for_each(|other| other.copy_from_slice(variances));
            let Some((start, place)) = start else { return };
            // A cell that is observed determines its own signal, whatever it leaves of the states.
            for j in (0..columns).filter(|&j| data.row(row)[j].is_nan()) {
                let weights = at_row.system.observation.row(j).iter().copied().enumerate();
                if !start.determines(t, start.effect_at(t, place), weights) {
                    undetermined.push((rows.start, j));
                }
            }
        };
        let mut smooth = |track: &mut Track| track.visit_smoothed(self, data, &mut record);
        prepared.filter(self, piece, track, Then::LookBack(&mut smooth))?;

        for (place, row) in piece.rows.clone().enumerate() {
            let (state, inputs) = (&track.rows[place * t.stride()..], data.input(row));
            if self.varies(Field::Observation) {
                move_to(&mut at_row, row, inputs)?;
            }
            for (j, mean) in signal.means.row_mut(place).iter_mut().enumerate() {
                *mean = at_row.system.observation_mean().at(j, state, inputs);
            }
        }
        require_finite_states(signal.means.as_slice())?;
        require_finite_states(signal.variances.as_slice())?;
        undetermined.into_iter().for_each(|cell| signal.variances[cell] = f64::INFINITY);
        Ok(signal)
    }

    /// The data with each missing cell at its posterior mean: its smoothed signal, plus the regression
    /// of its noise on the noise of the row's observed cells. A cell that depends on diffuse states
    /// which the data do not determine stays NaN.
    pub fn fill(&self, data: Data<'_>) -> Result<Matrix> {
        let Marginals { means: mut filled, variances } = self.smooth_signal(data)?;
        let (mut at_row, mut noise) = (Cow::Borrowed(self), vec![0.0; self.columns()]);
        let (mut missing, mut missing_noise) = (Vec::new(), None);
        for row in 0..data.rows() {
            let (cells, signal) = (data.row(row), filled.row_mut(row));
            let gaps = || (0..cells.len()).filter(|&j| cells[j].is_nan());
            if gaps().next().is_some()
                && (self.observation_varies() || !gaps().eq(missing.iter().copied()))
            {
                move_to(&mut at_row, row, data.input(row))?;
                missing = gaps().collect();
                missing_noise = at_row.missing_noise(&missing);
            }
            for (j, &cell) in cells.iter().enumerate() {
                (noise[j], signal[j]) =
                    if cell.is_nan() { (0.0, signal[j]) } else { (cell - signal[j], cell) };
            }
            for (index, j) in gaps().enumerate() {
                signal[j] += match &missing_noise {
                    _ if variances[(row, j)].is_infinite() => f64::NAN,
                    Some(missing_noise) => dot(missing_noise.coefficients.row(index), &noise),
                    None => 0.0,
                };
            }
        }
        Ok(filled)
    }
}
