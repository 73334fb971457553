//! The E-step: sums of the disturbance smoother's output (Durbin and Koopman, §4.5), which give the
//! score of every parameter.

use std::ops::Range;

use estep_em::{Data, Merge, Prior, Result};
use estep_kalman::sparse::Sparse;
use faer::MatRef;

use crate::{Structural, Transform, Trend};

/// Innovations are only rounding error if their variance is below this share of the mean square of the
/// values.
const ROUNDING: f64 = 1e-24;

/// What an E-step finds in some sequences. Those taken under one model merge.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct StructuralStatistics {
    /// The number of observed values, and the residual degrees of freedom: that number less the number
    /// of diffuse states that they determine.
    pub(super) observations: f64,
    pub(super) residual_degrees: f64,
    /// Σ y² over the values, and Σ ln F over the variances F of the innovations.
    value_squares: f64,
    log_variances: f64,
    /// The generalised least-squares products aᵀΣ⁻¹b, where Σ is the covariance of the series. a and b
    /// run over the inputs with fixed coefficients, and then the series less their current effect.
    products: Vec<f64>,
    /// For each variance: the number of disturbances that have it, and the smoother's Σ r² and Σ N over
    /// them. For the irregular these are Σ u² and Σ D.
    pub(super) shocks: Vec<f64>,
    pub(super) squares: Vec<f64>,
    pub(super) information: Vec<f64>,
    /// Σ N for the disturbances that a steady slope would have, were it not steady.
    pub(super) slope_information: f64,
    /// Among the stationary states: the gradient in A, Σ E[x xᵀ] over rows that have a next one, and
    /// Σ (r rᵀ − N) over first rows.
    transition: Vec<f64>,
    moments: Vec<f64>,
    start: Vec<f64>,
    /// The smoothed diffuse states at the first row, times the residual degrees of freedom.
    pub(super) first_states: Vec<f64>,
    pub(super) sequences: f64,
    pub(super) rows: f64,
}

impl Merge for StructuralStatistics {
    fn merge(&mut self, other: Self) {
        self.observations += other.observations;
        self.residual_degrees += other.residual_degrees;
        self.value_squares += other.value_squares;
        self.log_variances += other.log_variances;
        self.products.merge(other.products);
        self.shocks.merge(other.shocks);
        self.squares.merge(other.squares);
        self.information.merge(other.information);
        self.slope_information += other.slope_information;
        self.transition.merge(other.transition);
        self.moments.merge(other.moments);
        self.start.merge(other.start);
        self.first_states.merge(other.first_states);
        self.sequences += other.sequences;
        self.rows += other.rows;
    }
}

fn square(values: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_row_major_slice(values, values.len().isqrt(), values.len().isqrt())
}

impl StructuralStatistics {
    pub(super) fn products(&self) -> MatRef<'_, f64> {
        square(&self.products)
    }

    /// The matrices `transition`, `moments` and `start`, which are among the stationary states.
    pub(super) fn stationary(&self) -> [MatRef<'_, f64>; 3] {
        [&self.transition, &self.moments, &self.start].map(|values| square(values))
    }

    /// The sum of the squares of the standardised innovations.
    pub(super) fn misfit(&self) -> f64 {
        self.products[self.products.len() - 1]
    }

    /// The derivative of the log-likelihood in a variance.
    pub(super) fn derivative(&self, term: usize) -> f64 {
        0.5 * (self.squares[term] - self.information[term])
    }

    /// The smallest factor by which all variances may be multiplied, before the
    /// [`Self::innovation_variance`] falls to the size of rounding error.
    pub(super) fn least_scale(&self, model: &Structural, prior: Option<&Prior>) -> f64 {
        let spread = prior.map_or(0.0, |prior| model.spread(prior));
        let floor =
            (ROUNDING * self.value_squares / self.observations).max(f64::EPSILON * spread * spread);
        floor.max(1e-280) / self.innovation_variance()
    }

    /// The geometric mean of the innovation variances F.
    pub(super) fn innovation_variance(&self) -> f64 {
        (self.log_variances / self.observations).exp()
    }

    /// Whether the components leave no noise in the series.
    pub(super) fn is_collapsed(&self, model: &Structural, prior: Option<&Prior>) -> bool {
        self.misfit() < self.least_scale(model, prior) * self.residual_degrees
    }

    fn add(&mut self, term: usize, shocks: f64, square: f64, information: f64) {
        self.shocks[term] += shocks;
        self.squares[term] += square;
        self.information[term] += information;
    }
}

impl Structural {
    /// A positive width of the transformed series.
    pub(super) fn spread(&self, prior: &Prior) -> f64 {
        let column = prior.columns()[0];
        match self.shape().transform {
            Transform::Log => (column.spread / column.range[1]).ln_1p(),
            _ => column.spread,
        }
    }
}

/// The log-likelihood and the statistics of one sequence.
pub(super) fn sequence(
    model: &Structural,
    transposed: &Sparse,
    data: Data<'_>,
    rows: Range<usize>,
) -> Result<(f64, StructuralStatistics)> {
    let (layout, size) = (&model.layout, model.dynamics.nrows());
    let first = layout.diffuse();
    let watched = Sparse::from_rows((first..layout.states).map(|state| [(state, 1.0)]));
    let mut track = model.track(data, rows.clone(), &watched)?;
    let log_likelihood = track.filter.log_likelihood() + model.log_jacobian(data, rows.clone());
    let (observations, used) = track.filter.counts();

    let (per_term, per_pair) = (vec![0.0; layout.terms.len()], vec![0.0; size * size]);
    let values =
        rows.clone().map(|row| model.transformed(data, row)).filter(|value| !value.is_nan());
    let mut sums = StructuralStatistics {
        observations: observations as f64,
        residual_degrees: (observations - used) as f64,
        value_squares: values.map(|value| value * value).sum(),
        log_variances: track.filter.log_variances(),
        products: track.filter.products().as_slice().to_vec(),
        shocks: per_term.clone(),
        squares: per_term.clone(),
        information: per_term,
        slope_information: 0.0,
        transition: per_pair.clone(),
        moments: per_pair.clone(),
        start: per_pair,
        first_states: Vec::new(),
        sequences: 1.0,
        rows: rows.len() as f64,
    };

    let pairs = |states: Range<usize>| {
        states.clone().flat_map(move |i| states.clone().map(move |j| (i, j)))
    };
    let mut smoother = track.smoother(first);
    sums.first_states.extend(smoother.first_states().map(|state| state * sums.residual_degrees));
    for row in rows.clone().rev() {
        smoother.retreat(&model.transition, transposed);
        for score in smoother.reading_scores() {
            sums.add(0, 1.0, score.mean.powi(2), score.information);
        }
        for (i, j) in pairs(0..size).filter(|_| row + 1 < rows.end) {
            let states = smoother.moments();
            sums.transition[i * size + j] += smoother.transition_gradient(first + i, j);
            sums.moments[i * size + j] +=
                states.covariance[(i, j)] + states.means[i] * states.means[j];
        }
        if layout.shape.trend == Trend::Steady && row > rows.start {
            sums.slope_information += smoother.shock_information(1, 1);
        }
        for (index, term) in layout.terms.iter().enumerate().filter(|_| row > rows.start) {
            for i in term.shocks.clone() {
                sums.add(index, 1.0, smoother.shock(i).powi(2), smoother.shock_information(i, i));
            }
        }
    }
    // The initial covariance of a stationary block is its variance times `unit_covariance`. So the
    // initial state adds to that variance's score, as one more disturbance for each state.
    for block in layout.blocks() {
        for (i, j) in pairs(block.states.clone()) {
            let square = smoother.shock(first + i) * smoother.shock(first + j);
            let information = smoother.shock_information(first + i, first + j);
            let weight = model.unit_covariance[(i, j)];
            sums.add(block.term, f64::from(i == j), weight * square, weight * information);
            sums.start[i * size + j] = square - information;
        }
    }
    Ok((log_likelihood, sums))
}
