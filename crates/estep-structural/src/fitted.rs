//! What a model keeps from its fit besides the parameters, for its samples and intervals.

use estep_family::parts::StudentT;
use estep_family::{ColumnType, Marginal};
use estep_numeric::linalg::dot;

/// A model that has not been fitted has none of these.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fitted {
    /// The smoothed diffuse states at the first row, averaged over the sequences.
    pub(crate) start: Vec<f64>,
    /// The covariance of the estimated coefficients, row after row.
    pub(crate) coefficient_covariance: Vec<f64>,
    /// What an interval adds to each variance but those of drifting coefficients, and then the variance
    /// that it gives a steady slope.
    pub(crate) margins: Vec<f64>,
    pub(crate) student: Option<Student>,
    /// Whether a fit leaves each of those four alone.
    pub(crate) held: [bool; 4],
}

/// A forecast's error over its standard deviation is Student's t with these `degrees` of freedom,
/// once its variance has been multiplied by `variance_factor`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Student {
    pub(crate) degrees: f64,
    pub(crate) variance_factor: f64,
}

impl Fitted {
    /// What a fit has `found`, but for what is held here.
    pub(crate) fn updated(&self, found: &Self) -> Self {
        let [start, covariance, margins, student] =
            self.held.map(|held| if held { self } else { found });
        Self {
            start: start.start.clone(),
            coefficient_covariance: covariance.coefficient_covariance.clone(),
            margins: margins.margins.clone(),
            student: student.student,
            held: self.held,
        }
    }

    /// The number of coefficients whose errors widen an interval: all or none.
    pub(crate) fn regressors(&self) -> usize {
        self.coefficient_covariance.len().isqrt()
    }

    /// The variance that the error of the coefficients gives to their effect on these inputs.
    pub(crate) fn variance_of_effect(&self, inputs: &[f64]) -> f64 {
        let rows = self.coefficient_covariance.chunks(inputs.len().max(1));
        rows.zip(inputs).map(|(row, input)| input * dot(row, inputs)).sum::<f64>().max(0.0)
    }

    /// A quantile of a forecast's error, in its standard deviations.
    pub(crate) fn error_quantile(&self, probability: f64) -> f64 {
        let known = Student { degrees: f64::INFINITY, variance_factor: 1.0 };
        let Student { degrees, variance_factor } = self.student.unwrap_or(known);
        let mut error = Marginal::new(ColumnType::Real);
        error.add(1.0, Box::new(StudentT { centre: 0.0, scale: variance_factor.sqrt(), degrees }));
        error.quantile(probability)
    }
}
