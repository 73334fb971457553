//! The posterior over the states of a whole data set.

use std::ops::Range;

use estep_em::Random;
use estep_em::{Data, Error, Result};
use estep_numeric::factor::Factor;
use estep_numeric::parallel;
use faer::{Mat, MatRef};

use crate::diffuse::Moments;
use crate::kalman::prepared::LgssmData;
use crate::kalman::smoother::Smoothed;
use crate::kalman::track::Track;
use crate::model::Lgssm;
use crate::schedule::piece::Piece;
use crate::tiles::Tile;

/// A Gaussian belief about the state at each row. Rows in a steady state share one covariance.
#[derive(Clone, Debug, Default)]
pub struct Beliefs {
    states: usize,
    /// Row after row.
    means: Vec<f64>,
    /// For each row, where its covariance starts in `matrices`, and whether the lag-one covariance
    /// follows it.
    places: Vec<(usize, bool)>,
    matrices: Vec<f64>,
    log_likelihood: f64,
}

impl Beliefs {
    /// The means, one row per row of the data.
    pub fn means(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.means, self.places.len(), self.states)
    }

    /// The covariance of the state at a row. A diffuse state that the rows do not determine has an
    /// infinite variance.
    pub fn covariance(&self, row: usize) -> MatRef<'_, f64> {
        self.matrix(self.places[row].0)
    }

    /// Cov(xₜ, xₜ₋₁) for t = `row`. The first row of a sequence has none, and nor has a filter.
    pub fn lag_covariance(&self, row: usize) -> Option<MatRef<'_, f64>> {
        let (start, lagged) = self.places[row];
        lagged.then(|| self.matrix(start + self.states * self.states))
    }

    /// ln det of [`Self::covariance`], which is −∞ if that is singular.
    pub fn log_determinant(&self, row: usize) -> f64 {
        let factor = Factor::new(self.covariance(row));
        if factor.rank() < self.states {
            return f64::NEG_INFINITY;
        }
        factor.triangle().diagonal().column_vector().iter().map(|pivot| 2.0 * pivot.ln()).sum()
    }

    /// ln p(data), in nats.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    fn matrix(&self, start: usize) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(
            &self.matrices[start..][..self.states * self.states],
            self.states,
            self.states,
        )
    }

    fn record(
        &mut self,
        model: &Lgssm,
        rows: Range<usize>,
        covariance: &[Tile],
        lagged: Option<&[Tile]>,
    ) {
        self.places[rows].fill((self.matrices.len(), lagged.is_some()));
        let (t, states) = (model.tiling, self.states);
        let entries = || (0..states).flat_map(|j| (0..states).map(move |i| (i, j)));
        let variance = |i| t.entry(covariance, i, i).clamp(0.0, f64::INFINITY);
        self.matrices.extend(entries().map(|(i, j)| {
            if i == j { variance(i) } else { t.entry(covariance, i.max(j), i.min(j)) }
        }));
        if let Some(lagged) = lagged {
            self.matrices.extend(entries().map(|(i, j)| t.entry(lagged, i, j)));
        }
    }

    /// Sets a row from the filter of a model that is not constant.
    fn set(&mut self, row: usize, moments: &Moments, lagged: Option<&Mat<f64>>) -> Result<()> {
        self.means[row * self.states..][..self.states].copy_from_slice(&moments.means);
        self.places[row] = (self.matrices.len(), lagged.is_some());
        self.matrices.extend(moments.entries());
        self.matrices
            .extend(lagged.iter().flat_map(|own| own.col_iter()).flat_map(|own| own.iter()));
        require_finite_states(&[moments.means.iter().sum(), moments.covariance.sum()])
    }

    fn append(&mut self, other: Self) {
        self.means.extend(other.means);
        self.places.extend(
            other.places.iter().map(|&(start, lagged)| (self.matrices.len() + start, lagged)),
        );
        self.matrices.extend(other.matrices);
        self.log_likelihood += other.log_likelihood;
    }
}

impl Lgssm {
    /// The belief about each state, given the rows of its sequence up to and including its own.
    pub fn filter(&self, data: Data<'_>) -> Result<Beliefs> {
        if !self.is_constant() {
            let (mut beliefs, states, mut outcome) =
                (self.no_beliefs(data)?, self.every_state(), Ok(()));
            for rows in data.sequences() {
                beliefs.log_likelihood += self.filter_by_row(data, rows, &mut |row, filter| {
                    outcome = outcome.clone().and(beliefs.set(row, &filter.moments(&states), None));
                })?;
            }
            return outcome.map(|()| beliefs);
        }
        self.infer(data, &|track, states| {
            let mut covariance = self.tiling.zeros(1);
            for run in track.step_runs.iter().rev() {
                let (_, factor) = track.steps.link(self, &track.readings, run.step);
                self.tiling.product_transposed(&mut covariance, factor, factor);
                states.record(self, run.rows.clone(), &covariance, None);
            }
        })
    }

    /// The belief about each state, given its whole sequence.
    pub fn smooth(&self, data: Data<'_>) -> Result<Beliefs> {
        if !self.is_constant() {
            return self.smooth_varying(data);
        }
        self.infer(data, &|track, states| {
            track.visit_smoothed(self, &mut |Smoothed {
                                                 rows, first, covariance, lagged, ..
                                             }| {
                states.record(self, rows, covariance, (!first).then_some(lagged));
            });
        })
    }

    /// A path of states drawn from the posterior, one row per row of the data.
    pub fn sample_posterior(&self, data: Data<'_>, random: &mut Random) -> Result<Mat<f64>> {
        if !self.is_constant() {
            return self.simulate_posterior(data, random);
        }
        let prepared = LgssmData::new(self, data)?;
        let (mut track, mut means) = (Track::default(), Vec::new());
        for plan in &prepared.plans {
            let piece = plan.whole(data);
            prepared.filter(
                self,
                piece,
                &mut track,
                Some(&mut |track| track.draw_path(self, random)),
            )?;
            means.extend(self.means(piece, &track));
        }
        require_finite_states(&means)?;
        Ok(MatRef::from_row_major_slice(&means, data.rows(), self.states()).to_owned())
    }

    fn no_beliefs(&self, data: Data<'_>) -> Result<Beliefs> {
        self.require_data(data)?;
        let (states, rows) = (self.states(), data.rows());
        let (means, places) = (vec![0.0; rows * states], vec![(0, false); rows]);
        Ok(Beliefs { states, means, places, ..Beliefs::default() })
    }

    fn smooth_varying(&self, data: Data<'_>) -> Result<Beliefs> {
        let (mut beliefs, mut later) = (self.no_beliefs(data)?, Moments::new(0));
        for rows in data.sequences() {
            // A row's lag covariance comes with the row before it.
            beliefs.log_likelihood +=
                self.smooth_by_row(data, rows.clone(), &mut |row, state, lagged| {
                    lagged.iter().try_for_each(|own| beliefs.set(row + 1, &later, Some(own)))?;
                    later.clone_from(state);
                    Ok(())
                })?;
            beliefs.set(rows.start, &later, None)?;
        }
        Ok(beliefs)
    }

    /// The error in smoothing a draw from the model is a draw of the error in smoothing the data
    /// (Durbin and Koopman's simulation smoother).
    fn simulate_posterior(&self, data: Data<'_>, random: &mut Random) -> Result<Mat<f64>> {
        let smoothed = self.smooth(data)?;
        if smoothed.matrices.contains(&f64::INFINITY) {
            return Err(Error::Data("the rows do not determine the diffuse states".into()));
        }
        let mut path = smoothed.means().to_owned();
        for rows in data.sequences() {
            let own = data.slice(rows.clone())?;
            let mut draw = self.sample_with_inputs(own.rows(), own.inputs(), random)?;
            let cells = draw.values.iter_mut().zip(own.values());
            cells.filter(|cell| cell.1.is_nan()).for_each(|cell| *cell.0 = f64::NAN);
            let mut part = path.get_mut(rows, ..);
            part += &draw.states - self.smooth(draw.data()?)?.means();
        }
        Ok(path)
    }

    fn infer(
        &self,
        data: Data<'_>,
        look_back: &(dyn Fn(&mut Track, &mut Beliefs) + Sync),
    ) -> Result<Beliefs> {
        let prepared = LgssmData::new(self, data)?;
        let parts = parallel::map(prepared.plans.len(), |index| {
            let piece = prepared.plans[index].whole(data);
            let mut part = Beliefs {
                states: self.states(),
                places: vec![(0, false); piece.rows.len()],
                ..Beliefs::default()
            };
            prepared.tracks.with(|track| {
                part.log_likelihood = prepared.filter(
                    self,
                    piece,
                    track,
                    Some(&mut |track| look_back(track, &mut part)),
                )?;
                part.means = self.means(piece, track);
                Result::<_>::Ok(part)
            })
        });
        let mut parts = parts.into_iter();
        let mut states = parts.next().expect("the data have rows")?;
        for part in parts {
            states.append(part?);
        }
        require_finite_states(&states.means)?;
        require_finite_states(&states.matrices)?;
        Ok(states)
    }

    fn means(&self, piece: &Piece, track: &Track) -> Vec<f64> {
        let mut means = Vec::with_capacity(piece.rows.len() * self.states());
        for row in track.rows.chunks_exact(self.tiling.stride()).take(piece.rows.len()) {
            means.extend(&row[..self.states()]);
        }
        means
    }
}

/// Unstable dynamics overflow if they go unobserved for long enough.
pub(crate) fn require_finite_states(values: &[f64]) -> Result<()> {
    if values.iter().all(|value| value.is_finite()) {
        Ok(())
    } else {
        Err(Error::Overflow("the state".into()))
    }
}
