//! What a model keeps from the last E-step of its fit.
//!
//! Were only the coefficients and a common factor of the variances estimated, a forecast's error would
//! be exactly Student's t, as in a regression: each coefficient costs a degree of freedom, and the factor
//! is unbiased once its divisor is what is left. Each further parameter is counted like a coefficient.
//!
//! That leaves the variance q of a component too small, above all where it is estimated as 0. The data
//! hold only about q N of its disturbances, for the smoother's N. So it gets the margin 1 / N, which is
//! to divide by one disturbance fewer.

use estep_em::Model;
use estep_numeric::linalg::dot;

use super::StructuralStatistics;
use super::m_step::Regression;
use crate::fitted::{Fitted, Student};
use crate::{Structural, Trend};

pub(super) fn fitted(model: &Structural, statistics: &StructuralStatistics) -> Fitted {
    let residual_degrees = statistics.residual_degrees;
    if residual_degrees == 0.0 {
        return Fitted::default();
    }
    let Regression { free, whitener } = Regression::new(model, statistics);
    // The rows of the whitener W are independent errors of the coefficients, whose covariance is WᵀW.
    let mut errors = vec![vec![0.0; whitener.nrows()]; model.coefficients().len()];
    for (&input, column) in free.iter().zip(whitener.col_iter()) {
        errors[input] = column.iter().copied().collect();
    }
    let mut fitted = Fitted {
        start: statistics.first_states.iter().map(|sum| sum / residual_degrees).collect(),
        coefficient_covariance: errors
            .iter()
            .flat_map(|a| errors.iter().map(|b| dot(a, b)))
            .collect(),
        ..Fitted::default()
    };
    if model.held.variances.contains(&false) {
        let estimated = model.parameters() - free.len() + whitener.nrows();
        let degrees = (residual_degrees + 1.0 - estimated as f64).max(1.0);
        fitted.student = Some(Student { degrees, variance_factor: residual_degrees / degrees });
        fitted.margins = margins(model, statistics);
    }
    fitted
}

/// Those of [`Fitted::margins`]. The irregular has none, since it stands for the common factor.
fn margins(model: &Structural, statistics: &StructuralStatistics) -> Vec<f64> {
    // Where the data say nothing of a variance, N is only rounding.
    let margin =
        |information: f64| information.max(0.0).recip().min(statistics.innovation_variance());
    let of_term = |term: usize| match term == 0 || model.held.variances[term] {
        true => 0.0,
        false => margin(statistics.information[term]),
    };
    let terms = model.layout.terms.len() - model.layout.drifting.len();
    let of_slope =
        (model.shape().trend == Trend::Steady).then(|| margin(statistics.slope_information));
    (0..terms).map(of_term).chain(of_slope).collect()
}
