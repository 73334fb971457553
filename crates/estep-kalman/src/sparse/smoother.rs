//! The disturbance smoother (Durbin and Koopman, §4.5), with a column of r for each column of the
//! filter's means M. z, v, F and g are the filter's loadings, innovations, innovation variance and
//! gain. Going back over a reading, and then over a transition:
//!
//! ```text
//! u = v / F − gᵀr        D = 1 / F + gᵀN g        r += z u        N += D z zᵀ − z gᵀN − N g zᵀ
//! r = Aᵀr                N = AᵀN A
//! ```
//!
//! A state disturbance of variance s then has the smoothed mean s r and variance s − s² N, so the
//! derivative of the log-likelihood in s is (r² − N) / 2. That holds at s = 0 too. For the observation
//! noise, u and D take the places of r and N.

use estep_logspace::kernel;
use estep_logspace::simd::Scalar;
use estep_numeric::Result;

use super::filter::{Filter, Moments, Reading, TIDY_ROWS, size};
use crate::chunks::{Chunk, Dense, Sparse, add, at, dot, get, pick, zeros};
use crate::least_squares::Solution;

/// A filter that keeps what the smoother needs.
#[derive(Clone, Debug)]
pub struct Track<'a> {
    /// The filter. Predict with it, but observe through the track.
    pub filter: Filter,
    /// The linear combinations wᵀx of the states whose smoothed moments are wanted, with a row for each
    /// w.
    watched: &'a Sparse,
    /// g and v of each reading, and after those of a row, P w and wᵀM for each combination.
    vectors: Vec<Chunk>,
    /// F of each reading, and where its loadings start.
    readings: Vec<(f64, usize)>,
    loadings: Vec<(usize, f64)>,
    /// The number of readings up to the end of each row.
    ends: Vec<usize>,
}

impl<'a> Track<'a> {
    /// A track with room for this many rows of one reading. It keeps about 2 K numbers for each
    /// reading, and as many for each row of the data and of `watched`.
    pub fn new(filter: Filter, watched: &'a Sparse, rows: usize) -> Self {
        let each = (filter.gain.len() + filter.innovations.len()) * (1 + watched.rows());
        Self {
            filter,
            watched,
            vectors: Vec::with_capacity(rows * each),
            readings: Vec::with_capacity(rows),
            loadings: Vec::new(),
            ends: Vec::with_capacity(rows),
        }
    }

    /// [`Filter::observe`]
    pub fn observe(&mut self, reading: Reading<'_>) -> Result<()> {
        self.filter.observe(reading)?;
        self.vectors.extend_from_slice(&self.filter.gain);
        self.vectors.extend_from_slice(&self.filter.innovations);
        self.readings.push((self.filter.variance, self.loadings.len()));
        self.loadings.extend_from_slice(reading.loadings);
        Ok(())
    }

    /// Ends a row, after any readings that it has.
    pub fn end_row(&mut self) {
        let Self { filter, watched, vectors, .. } = self;
        for terms in (0..watched.rows()).map(|index| watched.row(index)) {
            for matrix in [&filter.covariance, &filter.means] {
                let start = vectors.len();
                vectors.resize(start + matrix.bands, Chunk::default());
                matrix.combine(Scalar, terms, &mut vectors[start..]);
            }
        }
        self.ends.push(self.readings.len());
    }

    /// The smoother, after the last row. It gives [`Smoother::transition_gradient`] for the states from
    /// `first_learned` on.
    pub fn smoother(mut self, first_learned: usize) -> Smoother<'a> {
        let (states, columns) = (self.filter.covariance.rows, self.filter.last + 1);
        let spare = [Dense::zeros(states, columns), Dense::zeros(states, states)];
        let count = self.watched.rows();
        let (solution, mut is_diffuse) = (self.filter.solution().clone(), zeros(columns));
        // The matrix by which `Solution::standardise` multiplies.
        let mut standardiser = Dense::zeros(columns, columns);
        for j in 0..columns {
            let mut row = zeros(columns);
            *at(&mut row, j) = 1.0;
            solution.standardise(&mut row, 0.0);
            standardiser.set_row(Scalar, j, 1.0, &row);
        }
        (0..self.filter.diffuse).for_each(|column| *at(&mut is_diffuse, column) = 1.0);
        Smoother {
            standardiser,
            solution,
            is_diffuse,
            first_learned,
            vectors: [zeros(columns), zeros(columns), zeros(states)],
            weights: spare[0].clone(),
            information: spare[1].clone(),
            moments: Moments::new(count),
            transition_gradients: Dense::zeros(count, states),
            scores: Vec::new(),
            coefficients: Dense::zeros(count, columns),
            carried: vec![zeros(states); count],
            spare,
            track: self,
        }
    }
}

/// The disturbance smoother's output for one disturbance. The derivative of the log-likelihood in that
/// disturbance's variance is (`mean`² − `information`) / 2.
#[derive(Clone, Copy, Debug, Default)]
pub struct Score {
    /// The smoothed disturbance divided by its variance: Durbin and Koopman's u or r.
    pub mean: f64,
    /// The sampling variance of `mean` under the model: Durbin and Koopman's D or N.
    pub information: f64,
}

/// Goes back over a [`Track`], a row at a time.
#[derive(Clone, Debug)]
pub struct Smoother<'a> {
    track: Track<'a>,
    solution: Solution,
    standardiser: Dense,
    /// 1 in the columns of the diffuse states.
    is_diffuse: Vec<Chunk>,
    /// r and N, for the noise that entered the state at the present row.
    weights: Dense,
    information: Dense,
    moments: Moments,
    transition_gradients: Dense,
    first_learned: usize,
    scores: Vec<Score>,
    /// For each watched combination, its coefficients on the standardised errors of δ, and A P w.
    coefficients: Dense,
    carried: Vec<Vec<Chunk>>,
    /// Room for two rows of r, and one of N.
    vectors: [Vec<Chunk>; 3],
    spare: [Dense; 2],
}

impl Smoother<'_> {
    /// Steps back to the latest row that has not been visited. `transition` is the A from that row to
    /// the next, and `transposed` is Aᵀ. At the last row of the data, r and N are 0, so A has no
    /// effect.
    pub fn retreat(&mut self, transition: &Sparse, transposed: &Sparse) {
        if !self.carried.is_empty() {
            smooth_watched(self, transition);
        }
        go_back(self, transposed);
    }

    /// The mean of each diffuse state at the first row, given all the rows. Where they do not determine
    /// it, that is one of many that fit equally well.
    pub fn first_states(&self) -> impl Iterator<Item = f64> {
        let Filter { diffuse, last, .. } = self.track.filter;
        (0..diffuse).map(move |column| self.standardiser.get(column, last))
    }

    /// The belief about the watched combinations at the present row, given all the rows.
    pub fn moments(&self) -> &Moments {
        &self.moments
    }

    /// The derivative of the log-likelihood in t at t = 0, if t wᵀx were added to this `state` at the
    /// next row. Here x is the present state, and w is the combination number `watched`. If w picks out
    /// one state, this is the present row's term of the gradient in one entry of A.
    pub fn transition_gradient(&self, state: usize, watched: usize) -> f64 {
        self.transition_gradients.get(watched, state)
    }

    /// The scores of the noise in the present row's readings, last to first.
    pub fn reading_scores(&self) -> &[Score] {
        &self.scores
    }

    /// [`Score::mean`] of the noise that entered a state at the present row. At the first row, that
    /// is the initial state less its mean.
    #[inline]
    pub fn shock(&self, state: usize) -> f64 {
        self.weights.get(state, self.track.filter.last)
    }

    /// The covariance that two of [`Self::shock`] have under the model.
    #[inline]
    pub fn shock_information(&self, i: usize, j: usize) -> f64 {
        self.information.get(i, j) - start_product(self, i, j)
    }
}

kernel! {
    /// The smoothed moments of each watched combination wᵀx. M and P are the filtered means and
    /// covariance, and r and N belong to the next row. With c = A P w, which is `carried`, the smoothed
    /// means are wᵀM + cᵀr, the variance given δ is wᵀP w − cᵀN c, and the gradient in A is
    /// `E[r xᵀw] − N c`.
    fn smooth_watched(simd, smoother: &mut Smoother<'_>, transition: &Sparse) {
        let Smoother { track, weights, information, moments, coefficients, carried, .. } = smoother;
        let (diffuse, last, watched) = (track.filter.diffuse, track.filter.last, track.watched);
        let (tall, wide, [columns, row, pulled]) = (information.bands, weights.bands, &mut smoother.vectors);
        let (start, is_complete) = (track.vectors.len() - watched.rows() * (tall + wide), smoother.solution.is_complete());
        for i in 0..watched.rows() {
            let (shared, filtered) = track.vectors[start + i * (tall + wide)..][..tall + wide].split_at_mut(tall);
            for state in 0..weights.rows {
                *at(&mut carried[i], state) = pick(transition.row(state), shared);
            }
            smoother.standardiser.weigh(simd, filtered, row);
            moments.is_determined[i] = is_complete || smoother.solution.standardise(filtered, size(watched.row(i)));
            weights.weigh(simd, &carried[i], columns);
            add(simd, columns, 1.0, row);
            moments.means[i] = get(columns, last);
            coefficients.set_row(simd, i, 1.0, columns);

            information.weigh(simd, &carried[i], pulled);
            for j in 0..=i {
                let given_start = pick(watched.row(j), shared) - dot(simd, &carried[j], pulled);
                let covariance = given_start + coefficients.dot_rows(simd, i, j, &smoother.is_diffuse);
                (moments.covariance[(i, j)], moments.covariance[(j, i)]) = (covariance, covariance);
            }
            for regressor in diffuse..last {
                *at(columns, regressor) = 0.0;
            }
            for state in smoother.first_learned..weights.rows {
                weights.combine(simd, &[(state, 1.0)], row);
                *smoother.transition_gradients.at(i, state) = dot(simd, row, columns) - get(pulled, state);
            }
        }
        track.vectors.truncate(start);
    }
}

kernel! {
    /// The backward recursions at the top of this file: over the transition, and then over the row's
    /// readings. `weights` is r, `information` is N, `residuals` is −u, `pulled` is N g and `precision`
    /// is D. The innovations are first rewritten for δ = δ̂ + R⁻¹ε; see `Solution::standardise`.
    /// One row of the backward recursion: over the transition, and then over its readings in reverse order.
    /// `weights` is r, `information` is N, `residuals` is −u, `pulled` starts as N g, and `precision` is D.
    /// Each reading's `Score` allows for the estimation of the diffuse states and the coefficients.
    fn go_back(simd, smoother: &mut Smoother<'_>, transposed: &Sparse) {
        let Smoother { track, weights, information, scores, spare, .. } = smoother;
        weights.multiply(simd, transposed, &mut spare[0]);
        information.sandwich(simd, transposed, &mut spare[1]);
        scores.clear();
        track.ends.pop();

        let (tall, wide, [residuals, standardised, pulled]) = (information.bands, weights.bands, &mut smoother.vectors);
        let (first, filter) = (track.ends.last().copied().unwrap_or(0), &track.filter);
        for index in (first..track.readings.len()).rev() {
            let (variance, loadings) = track.readings[index];
            let (start, terms) = (track.vectors.len() - tall - wide, &track.loadings[loadings..]);
            let (gain, innovations) = track.vectors[start..].split_at(tall);
            smoother.standardiser.weigh(simd, innovations, standardised);
            // −u, and N g.
            weights.weigh(simd, gain, residuals);
            add(simd, residuals, -variance.recip(), standardised);
            information.weigh(simd, gain, pulled);
            let precision = variance.recip() + dot(simd, gain, pulled);

            for &(i, weight) in terms {
                weights.add_to_row(simd, i, -weight, residuals);
                information.add_to_row(simd, i, -weight, pulled);
            }
            for &(i, weight) in terms {
                *at(pulled, i) -= precision * weight;
            }
            for &(j, weight) in terms {
                information.add_to_column(simd, j, -weight, pulled);
            }

            let mean = -get(residuals, filter.last);
            for column in filter.diffuse..filter.last + 1 {
                *at(residuals, column) = 0.0;
            }
            scores.push(Score { mean, information: precision - dot(simd, residuals, residuals) });
            track.vectors.truncate(start);
            track.loadings.truncate(loadings);
        }
        track.readings.truncate(first);
        if track.ends.len().is_multiple_of(TIDY_ROWS) {
            information.symmetrise();
        }
    }
}

kernel! {
    /// The posterior covariance of rᵢ and rⱼ that comes from the uncertainty of the diffuse states δ.
    fn start_product(simd, smoother: &Smoother<'_>, i: usize, j: usize) -> f64 {
        smoother.weights.dot_rows(simd, i, j, &smoother.is_diffuse)
    }
}
