//! The posterior over the states of a whole data set.

use std::ops::Range;

use estep_numeric::factor::Factor;
use estep_numeric::{Data, Error, Result, parallel};

use super::marginals::require_finite_states;
use crate::Matrix;
use crate::model::Kalman;
use crate::recursion::diffuse::DiffuseStart;
use crate::recursion::filter::{Filtered, Then};
use crate::recursion::prepared::Prepared;
use crate::recursion::track::Track;
use crate::schedule::piece::Piece;
use crate::tiles::{Tile, split_mut};

/// A Gaussian belief about the state at each row. Rows in a steady state share one covariance.
#[derive(Clone, Debug, Default)]
pub struct Beliefs {
    states: usize,
    means: Matrix,
    /// For each row, where its covariance starts in `matrices`, and whether the lag-one covariance is
    /// stored after that covariance.
    places: Vec<(usize, bool)>,
    matrices: Vec<f64>,
    /// The places in `matrices` of the variances that are to be infinite.
    undetermined: Vec<usize>,
    log_likelihood: f64,
}

impl Beliefs {
    /// The means, one row per row of the data.
    pub fn means(&self) -> &Matrix {
        &self.means
    }

    /// The K × K covariance of the state at a row. A diffuse state that the rows do not determine has
    /// an infinite variance.
    #[inline]
    pub fn covariance(&self, row: usize) -> &[f64] {
        &self.matrices[self.places[row].0..][..self.states * self.states]
    }

    /// Cov(xₜ, xₜ₋₁) for t = `row`, as a K × K matrix in row-major order. It is `None` at the first row
    /// of a sequence, and for filtered rather than smoothed beliefs.
    pub fn lag_covariance(&self, row: usize) -> Option<&[f64]> {
        let ((start, is_lagged), area) = (self.places[row], self.states * self.states);
        is_lagged.then(|| &self.matrices[start + area..][..area])
    }

    /// ln det of [`Self::covariance`], which is −∞ if that is singular.
    pub fn log_determinant(&self, row: usize) -> f64 {
        let factor = Factor::from_fn(self.states, |i, j| self.covariance(row)[i * self.states + j]);
        if factor.rank() < self.states {
            return f64::NEG_INFINITY;
        }
        factor.pivots().iter().enumerate().map(|(j, &i)| 2.0 * factor.column(j)[i].ln()).sum()
    }

    /// ln p(data), in nats.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    /// Stores the covariance, and any lag-one covariance, that these `rows` share. While the state
    /// still depends on the diffuse vector δ, `start` holds the diffuse start and the matrix M of δ's
    /// effect on the state. It is used to mark the states whose variance is infinite.
    fn record(
        &mut self,
        model: &Kalman,
        rows: Range<usize>,
        (covariance, lagged): (&[Tile], Option<&[Tile]>),
        start: Option<(&DiffuseStart, &[Tile])>,
    ) {
        let (t, states, at) = (model.tiling, self.states, self.matrices.len());
        self.places[rows].fill((at, lagged.is_some()));
        self.matrices.resize(at + states * states * (1 + usize::from(lagged.is_some())), 0.0);
        let (symmetric, rest) = self.matrices[at..].split_at_mut(states * states);
        t.write_symmetric(covariance, states, symmetric);
        if let Some(lagged) = lagged {
            for (i, row) in rest.chunks_exact_mut(states).enumerate() {
                row.iter_mut().enumerate().for_each(|(j, entry)| *entry = t.entry(lagged, i, j));
            }
        }
        if let Some((start, effect)) = start {
            let unknown =
                (0..states).filter(|&i| !start.determines(t, effect, [(i, 1.0)].into_iter()));
            self.undetermined.extend(unknown.map(|i| at + i * (states + 1)));
        }
    }

    fn append(&mut self, other: Self) {
        let offset = self.matrices.len();
        self.means.append(&other.means);
        self.places.extend(other.places.iter().map(|&(at, is_lagged)| (offset + at, is_lagged)));
        self.matrices.extend(other.matrices);
        self.log_likelihood += other.log_likelihood;
    }
}

impl Kalman {
    /// The belief about each state, given the rows of its sequence up to and including its own.
    pub fn filter(&self, data: Data<'_>) -> Result<Beliefs> {
        self.infer(data, &|prepared, piece, track, beliefs| {
            let (t, mut work) = (self.tiling, self.tiling.zeros(2));
            let mut record = |Filtered { rows, slots, factor, start }: Filtered<'_>| {
                let [covariance, spread] = split_mut(&mut work, t.area());
                t.product_transposed(covariance, factor, factor);
                // With diffuse initial states δ, add the effect of δ̂ to the means, and its variance to P.
                let start = start.map(|start| {
                    start.solve(t);
                    start.apply(t, &start.effect, slots, spread);
                    t.add_product_transposed(covariance, spread, spread);
                    (&*start, &start.effect[..])
                });
                beliefs.record(self, rows, (covariance, None), start);
            };
            prepared.filter(self, piece, track, Then::Show(&mut record))
        })
    }

    /// The belief about each state, given its whole sequence.
    pub fn smooth(&self, data: Data<'_>) -> Result<Beliefs> {
        self.infer(data, &|prepared, piece, track, beliefs| {
            let mut smooth = |track: &mut Track| {
                track.visit_smoothed(self, data, &mut |smoothed| {
                    let lagged = (!smoothed.first).then_some(smoothed.lagged);
                    let start = smoothed
                        .start
                        .map(|(start, row)| (start, start.effect_at(self.tiling, row)));
                    beliefs.record(self, smoothed.rows, (smoothed.covariance, lagged), start);
                });
            };
            prepared.filter(self, piece, track, Then::LookBack(&mut smooth))
        })
    }

    /// A path of states drawn from the posterior, one row per row of the data. `normal` must give
    /// independent standard normal numbers.
    pub fn sample_posterior(
        &self,
        data: Data<'_>,
        normal: &mut dyn FnMut() -> f64,
    ) -> Result<Matrix> {
        let (prepared, mut track) = (self.prepare(data)?, Track::default());
        let (mut path, mut is_determined) = (Matrix::zeros(0, self.states()), true);
        for piece in prepared.plans.iter().map(|plan| plan.whole(data)) {
            let mut draw = |track: &mut Track| {
                is_determined &= track.start.is_complete();
                track.draw_path(self, data, normal);
            };
            prepared.filter(self, piece, &mut track, Then::LookBack(&mut draw))?;
            path.append(&self.means(piece, &track));
        }
        require_finite_states(path.as_slice())?;
        let refusal = || Error::Data("the rows do not determine the diffuse states".into());
        is_determined.then_some(path).ok_or_else(refusal)
    }

    /// Joins the beliefs of all pieces. `run` records the covariances of one, leaves its means in the
    /// track, and returns its log-likelihood.
    fn infer(&self, data: Data<'_>, run: &Inference<'_>) -> Result<Beliefs> {
        let prepared = self.prepare(data)?;
        let parts = parallel::map(prepared.plans.len(), |index| {
            let piece = prepared.plans[index].whole(data);
            let places = vec![(0, false); piece.rows.len()];
            let mut part = Beliefs { states: self.states(), places, ..Beliefs::default() };
            prepared.tracks.with(|track| {
                part.log_likelihood = run(&prepared, piece, track, &mut part)?;
                part.means = self.means(piece, track);
                require_finite_states(part.means.as_slice())?;
                require_finite_states(&part.matrices)?;
                part.undetermined.iter().for_each(|&at| part.matrices[at] = f64::INFINITY);
                Result::<_>::Ok(part)
            })
        });
        let mut parts = parts.into_iter();
        let mut beliefs = parts.next().expect("the data have rows")?;
        for part in parts {
            beliefs.append(part?);
        }
        Ok(beliefs)
    }

    fn means(&self, piece: &Piece, track: &Track) -> Matrix {
        let stride = self.tiling.stride();
        Matrix::from_fn(piece.rows.len(), self.states(), |row, i| track.rows[row * stride + i])
    }
}

type Inference<'a> =
    dyn Fn(&Prepared<'_>, &Piece, &mut Track, &mut Beliefs) -> Result<f64> + Sync + 'a;
