//! How much a change to each equation shows in the data.
//!
//! A change that the filter soon forgets shows in a few rows, and one that reaches a trend or a season
//! with no noise shows in all. The information about the noise in a state and in a row is Durbin and
//! Koopman's N and D (§4.5). With the gain K = A G of the next prediction, and L = A − K H:
//!
//! ```text
//! Nₜ = Hᵀ Fₜ⁻¹ H + Lₜᵀ Nₜ₊₁ Lₜ          Dₜ = Fₜ⁻¹ + Kₜᵀ Nₜ₊₁ Kₜ
//! ```

use estep_numeric::factor::Factor;
use estep_numeric::linalg::{outer_square, product};
use faer::{Mat, MatRef};

use super::directions::Metric;
use super::floors::sandwich;
use super::statistics::LgssmStatistics;
use crate::model::Lgssm;

/// A sequence is followed for at most this many rows, and fewer if a matrix for each would hold more
/// numbers.
const MOST_ROWS: usize = 1024;
const MOST_NUMBERS: usize = 1 << 20;
/// A covariance has settled if its variances change by less than this share.
const STEADY: f64 = 1e-6;

/// The metric of each equation: 1 / N or 1 / D. That of a state is no more than its spread.
pub(super) fn metrics(model: &Lgssm, statistics: &LgssmStatistics) -> [Metric; 3] {
    let k = model.states();
    let spread = statistics.observation.covariance(k) + &model.system.initial_covariance;
    let spread = Factor::new(spread.as_ref());
    let of_state = |information: Mat<f64>| {
        let seen = sandwich(&spread.root().transpose().to_owned(), &information);
        let identity = Mat::<f64>::identity(spread.rank(), spread.rank());
        Metric::Dense(inverse_along(spread.root(), (seen + identity).as_ref()))
    };
    let rows = 1 + (statistics.transition.count / statistics.initial.count) as usize;
    let [first, later, readings] =
        information(model, rows.min(MOST_ROWS).min(MOST_NUMBERS / (k * k)));
    [of_state(first), of_state(later), of_row(model, readings.as_ref())]
}

/// The model in the basis where the metric of its transitions is I. In another, noise that is lost
/// in the rounding of Q may still build up in a trend, and cost nats.
pub(super) fn balanced(model: &Lgssm, statistics: &LgssmStatistics) -> Option<Lgssm> {
    let [_, Metric::Dense(metric), _] = metrics(model, statistics) else { return None };
    let metric = Some(Factor::new(metric.as_ref())).filter(|own| own.others().is_empty())?;
    let moved =
        model.with_system(model.in_basis(metric.whitener().as_ref(), metric.root())).ok()?;
    (moved.ranks() == model.ranks()).then_some(moved)
}

/// X M⁻¹ Xᵀ
fn inverse_along(x: MatRef<'_, f64>, m: MatRef<'_, f64>) -> Mat<f64> {
    outer_square(product(x, Factor::new(m).whitener().transpose()).as_ref())
}

/// The whitened cells of a row have the information I − U Uᵀ + U D Uᵀ. Where R is diagonal, each
/// cell is taken alone.
fn of_row(model: &Lgssm, readings: MatRef<'_, f64>) -> Metric {
    let (reduction, basis) = (&model.reduction, model.reduction.basis());
    let readings = readings.get(..basis.ncols(), ..basis.ncols());
    if reduction.is_correlated() {
        let root = reduction.factor().root();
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

/// For some complete rows: N at the first, its mean over the others, and the mean of D.
fn information(model: &Lgssm, rows: usize) -> [Mat<f64>; 3] {
    let (system, reduction, k) = (&model.system, &model.reduction, model.states());
    let noisy = reduction.basis().ncols();
    let h = reduction.loadings(k).subrows(0, noisy + reduction.exact()).to_owned();
    let noise = Mat::from_fn(h.nrows(), h.nrows(), |i, j| f64::from(i == j && i < noisy));

    // The last step serves all the rows that follow.
    let (mut steps, mut predicted) = (Vec::new(), system.initial_covariance.clone());
    while steps.len() < rows {
        let whitener = Factor::new((sandwich(&h, &predicted) + &noise).as_ref()).whitener();
        let whitened = product(whitener.as_ref(), h.as_ref());
        let moved = product(system.transition.as_ref(), predicted.as_ref());
        let gain =
            product(product(moved.as_ref(), whitened.transpose()).as_ref(), whitener.as_ref());
        let passed = &system.transition - product(gain.as_ref(), h.as_ref());
        let next = sandwich(&passed, &predicted)
            + outer_square(gain.subcols(0, noisy))
            + &system.transition_noise;
        steps.push([
            [outer_square(whitened.transpose()), passed.transpose().to_owned()],
            [outer_square(whitener.transpose()), gain.transpose().to_owned()],
        ]);
        if (0..k).all(|i| (next[(i, i)] - predicted[(i, i)]).abs() <= STEADY * next[(i, i)]) {
            break;
        }
        predicted = next;
    }

    let [mut first, mut later, mut readings] = [k, k, h.nrows()].map(|size| Mat::zeros(size, size));
    for [state, row] in (0..rows).rev().map(|row| &steps[row.min(steps.len() - 1)]) {
        let back = |[own, passed]: &[Mat<f64>; 2]| sandwich(passed, &first) + own;
        later += &first;
        readings += back(row);
        first = back(state);
    }
    [first, later / (rows - 1).max(1) as f64, readings / rows as f64]
}
