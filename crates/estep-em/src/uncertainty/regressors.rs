//! The means and the covariance of the regressors u that a field's coefficients multiply.

use estep_numeric::factor::Factor;
use estep_numeric::regression::COLLINEAR;
use faer::Mat;

use crate::{Axis, Domain, Field, Parameters, Prior, Role};

pub(super) struct Regressors {
    pub(super) means: Vec<f64>,
    covariance: Mat<f64>,
    /// The field of the intercepts that go with the coefficients, if they are learned.
    pub(super) intercepts: Option<usize>,
}

impl Regressors {
    /// The regressors of field `number`. A field that holds no coefficients has the single regressor 1.
    pub(super) fn of(parameters: &Parameters, number: usize, prior: &Prior) -> Self {
        let field = &parameters.fields[number];
        let Some(axis) = regressor_axis(field) else {
            return Self { means: vec![1.0], covariance: Mat::zeros(1, 1), intercepts: None };
        };
        let is_intercepts = |other: &Field| {
            other.spec.role == Role::Intercepts
                && other.group == field.group
                && other.axes == field.axes[..axis]
        };
        let intercepts = parameters.fields[..number].iter().rposition(is_intercepts);
        let intercepts = intercepts.filter(|&number| !parameters.fields[number].fixed);
        let width: usize = field.shape[axis..].iter().product();
        if field.axes[axis] == Axis::Lag {
            let column = |term: usize| prior.columns()[field.columns[term % field.columns.len()]];
            let variance = |term| column(term).variance.max(column(term).variance_floor());
            let covariance = Mat::from_fn(width, width, |a, b| f64::from(a == b) * variance(a));
            let means = (0..width).map(|term| column(term).mean).collect();
            return Self { means, covariance, intercepts };
        }
        let (means, covariance) = (prior.inputs().means(), prior.inputs().covariance());
        let first = if field.axes[axis] == Axis::Covariate { means.len() - width } else { 0 };
        let covariance = covariance.submatrix(first, first, width, width).to_owned();
        Self { means: means[first..][..width].to_vec(), covariance, intercepts }
    }

    /// W, such that the entries of W u are uncorrelated and have a mean square of 1. If intercepts are
    /// learned, u is centred first. A regressor that is a linear function of the others is left out.
    pub(super) fn whitener(&self) -> Mat<f64> {
        let (size, share) = (self.means.len(), f64::from(self.intercepts.is_none()));
        let square = |a, b| self.covariance[(a, b)] + share * self.means[a] * self.means[b];
        Factor::with_tolerance(Mat::from_fn(size, size, square).as_ref(), COLLINEAR).whitener()
    }

    /// Each set of regressors of which a linear combination is constant, and whether that constant is
    /// other than 0, in which case it is confounded with the intercept.
    fn dependent(&self) -> Vec<(Vec<usize>, bool)> {
        let factor = Factor::with_tolerance(self.covariance.as_ref(), COLLINEAR);
        let weights = factor.extend(Mat::identity(factor.rank(), factor.rank()).as_ref());
        let (deviation, small) =
            (|term| f64::sqrt(self.covariance[(term, term)]), COLLINEAR.sqrt());
        let set = |&other: &usize| {
            let (mut set, mut constant) = (vec![other], self.means[other]);
            for (&pivot, weight) in factor.pivots().iter().zip(weights.row(other).iter()) {
                if weight.abs() * deviation(pivot) > small * deviation(other) {
                    set.push(pivot);
                    constant -= weight * self.means[pivot];
                }
            }
            (set, constant.abs() > small * deviation(other))
        };
        factor.others().iter().map(set).collect()
    }
}

pub(super) fn regressor_axis(field: &Field) -> Option<usize> {
    field.axes.iter().position(|axis| matches!(axis, Axis::Input | Axis::Covariate | Axis::Lag))
}

/// A chart leaves out the coefficient of an input that is collinear with others. This returns the
/// coefficients of all the inputs in that collinear set, and any intercept that is confounded with them,
/// since none of those is identified either.
pub(super) fn confounded(
    parameters: &Parameters,
    offsets: &[usize],
    prior: &Prior,
    is_left_out: &dyn Fn(usize) -> bool,
) -> Vec<usize> {
    let mut found = Vec::new();
    for (number, field) in parameters.fields.iter().enumerate() {
        if regressor_axis(field).is_none() || field.spec.domain == Domain::Shape {
            continue;
        }
        let regressors = Regressors::of(parameters, number, prior);
        let width = regressors.means.len();
        for (set, has_constant) in regressors.dependent() {
            for cell in 0..field.values.len() / width {
                let entries = set.iter().map(|term| offsets[number] + cell * width + term);
                if entries.clone().any(is_left_out) {
                    found.extend(entries);
                    let intercepts = regressors.intercepts.filter(|_| has_constant);
                    found.extend(intercepts.map(|number| offsets[number] + cell));
                }
            }
        }
    }
    found
}
