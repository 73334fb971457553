//! The scale of the quasi-Newton steps in each equation.
//!
//! A disturbance that the filter soon forgets affects a few rows, and one that enters a trend or a
//! season with no noise affects all later rows. The *metric* of an equation is the inverse of the
//! information that the data hold about its disturbance. That information is Durbin and Koopman's N for
//! a state and D for an observation (§4.5).

use estep_kalman::Statistics;
use estep_numeric::factor::Factor;
use estep_numeric::linalg::{outer_square, product};
use faer::{Mat, MatRef};

use super::directions::Metric;
use super::floors::sandwich;
use crate::model::{Lgssm, LgssmField, view};

/// N and D are computed for a sequence of at most `MOST_ROWS` rows, and fewer if a K × K matrix for
/// each row would take more than `MOST_NUMBERS` numbers.
const MOST_ROWS: usize = 1024;
const MOST_NUMBERS: usize = 1 << 20;

/// The metrics of the initial, the transition and the observation equation. The first two are
/// (N + V⁻¹)⁻¹, where V is P plus the covariance of the states over the data, so that V caps them where
/// N is small. The third is D⁻¹, expanded from the readings to the columns.
pub(super) fn metrics(model: &Lgssm, statistics: &Statistics) -> [Metric; 3] {
    let k = model.states();
    let spread = statistics.observation.covariance(k) + &model.system.initial_covariance;
    let spread = Factor::new(spread.as_ref());
    let of_state = |information: Mat<f64>| {
        let seen = sandwich(&spread.root().transpose().to_owned(), &information);
        let identity = Mat::<f64>::identity(spread.rank(), spread.rank());
        Metric::Dense(inverse_along(spread.root(), (seen + identity).as_ref()))
    };
    let rows = 1 + (statistics.transition.count / statistics.initial.count) as usize;
    let [first, later, readings] = model
        .kalman
        .information(rows.min(MOST_ROWS).min(MOST_NUMBERS / (k * k)))
        .map(|matrix| view(&matrix).to_owned());
    [of_state(first), of_state(later), of_row(model, readings.as_ref())]
}

/// The model in the basis where the metric of its transitions is I. In another basis, the rounding
/// of Q may add noise that builds up along a trend, and lowers the likelihood.
pub(super) fn balanced(model: &Lgssm, statistics: &Statistics) -> Option<Lgssm> {
    let [_, Metric::Dense(metric), _] = metrics(model, statistics) else { return None };
    let metric = Some(Factor::new(metric.as_ref())).filter(|factor| factor.others().is_empty())?;
    let moved =
        model.with_system(model.in_basis(metric.whitener().as_ref(), metric.root())).ok()?;
    (moved.ranks() == model.ranks()).then_some(moved)
}

/// X M⁻¹ Xᵀ
fn inverse_along(x: MatRef<'_, f64>, m: MatRef<'_, f64>) -> Mat<f64> {
    outer_square(product(x, Factor::new(m).whitener().transpose()).as_ref())
}

/// The metric of the observation equation, given the information D about the `readings`. With R = L Lᵀ
/// and the orthonormal basis U of the reduction, the whitened row L⁻¹ y has the information
/// I − U Uᵀ + U D Uᵀ, so the metric is L (I − U Uᵀ + U D⁻¹ Uᵀ) Lᵀ. If R is diagonal, only the diagonal
/// of the information is used, and inverted.
fn of_row(model: &Lgssm, readings: MatRef<'_, f64>) -> Metric {
    let (reduction, rank) = (model.kalman.reduction(), model.kalman.reduction().rank());
    let basis = Mat::from_fn(reduction.scales().len(), rank, |i, j| reduction.basis_row(i)[j]);
    let (basis, readings) = (basis.as_ref(), readings.get(..rank, ..rank));
    if let Some(root) = model.factor(LgssmField::ObservationNoise).map(Factor::root) {
        let read = product(root, basis);
        let rest = root - product(read.as_ref(), basis.transpose());
        return Metric::Dense(outer_square(rest.as_ref()) + inverse_along(read.as_ref(), readings));
    }
    let (mut variances, weighed) = (vec![0.0; model.columns()], product(basis, readings));
    for (i, (&column, scale)) in reduction.observed().iter().zip(reduction.scales()).enumerate() {
        let rest = (1.0 - basis.row(i).squared_norm_l2()).max(0.0);
        let read: f64 = weighed.row(i).iter().zip(basis.row(i).iter()).map(|(a, b)| a * b).sum();
        variances[column] = 1.0 / ((rest + read) * scale * scale);
    }
    Metric::Variances(variances)
}
