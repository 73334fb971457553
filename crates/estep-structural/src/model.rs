//! A model with values for its parameters, and its equations.

use std::ops::Range;
use std::sync::Arc;

use estep_em::{Data, Error, Result};
use estep_kalman::sparse::{Filter, Reading, Sparse};
use estep_numeric::linalg::dot;
use faer::Mat;

use crate::fitted::Fitted;
use crate::layout::{Layout, Weights};
use crate::shape::{Shape, Trend};
use crate::stationary::{Cycle, companion, lyapunov};

/// Something for each parameter: its value, or whether it is held.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PerParameter<T> {
    /// In the order of [`Layout::terms`].
    pub(crate) variances: Vec<T>,
    pub(crate) coefficients: Vec<T>,
    /// The period and the damping, if there is a cycle.
    pub(crate) cycle: Vec<T>,
    pub(crate) autoregression: Vec<T>,
    /// That of a damped slope.
    pub(crate) damping: Vec<T>,
}

impl<T> PerParameter<T> {
    pub(crate) fn parts(&self) -> [&[T]; 5] {
        [&self.variances, &self.coefficients, &self.cycle, &self.autoregression, &self.damping]
    }
}

/// One column as a sum of components, each of which has noise with a separate variance:
///
/// ```text
/// yₜ = level + seasons + cycle + autoregression + Σⱼ βⱼ uⱼₜ + irregular
/// ```
///
/// The components may add up to ln yₜ instead. Likelihoods, forecasts and samples are then still those
/// of yₜ. [`Self::fit`] finds one from its [`Shape`].
#[derive(Clone, Debug)]
pub struct Structural {
    pub(crate) layout: Arc<Layout>,
    pub(crate) values: PerParameter<f64>,
    pub(crate) held: PerParameter<bool>,
    pub(crate) fitted: Arc<Fitted>,
    /// A and Q.
    pub(crate) transition: Sparse,
    pub(crate) noise: Sparse,
    /// A among the stationary states, and their covariance if each variance were 1.
    pub(crate) dynamics: Mat<f64>,
    pub(crate) unit_covariance: Mat<f64>,
}

impl Structural {
    /// A model of this shape for data with this many `inputs` in all, to fit from or to change. Its
    /// variances are 1, and its coefficients 0.
    pub fn new(shape: &Shape, inputs: usize) -> Result<Self> {
        let layout = Layout::new(shape)?;
        let fixed_inputs = inputs.checked_sub(shape.drifting).ok_or_else(|| {
            Error::Data(format!("{} inputs are to drift, but there are {inputs}", shape.drifting))
        })?;
        if fixed_inputs > Shape::MAX_STATES {
            let most = Shape::MAX_STATES;
            return Err(Error::Data(format!(
                "{fixed_inputs} inputs are beyond the limit of {most}"
            )));
        }
        let values = PerParameter {
            variances: vec![1.0; layout.terms.len()],
            coefficients: vec![0.0; fixed_inputs],
            cycle: if shape.cycle { vec![10.0, 0.9] } else { Vec::new() },
            autoregression: vec![0.0; shape.autoregression],
            damping: if shape.trend == Trend::Damped { vec![0.9] } else { Vec::new() },
        };
        let [variances, coefficients, cycle, autoregression, damping] =
            values.parts().map(|part| vec![false; part.len()]);
        Self::build(
            Arc::new(layout),
            values,
            PerParameter { variances, coefficients, cycle, autoregression, damping },
            Arc::default(),
        )
    }

    /// Other values, with the same ones held.
    pub(crate) fn with_values(&self, values: PerParameter<f64>) -> Result<Self> {
        Self::build(self.layout.clone(), values, self.held.clone(), self.fitted.clone())
    }

    pub(crate) fn build(
        layout: Arc<Layout>,
        values: PerParameter<f64>,
        held: PerParameter<bool>,
        fitted: Arc<Fitted>,
    ) -> Result<Self> {
        for (term, variance) in layout.terms.iter().zip(&values.variances) {
            if !(0.0..f64::INFINITY).contains(variance) {
                let reason = format!("that of {} is not a finite number of at least 0", term.name);
                return Err(Error::parameter("variances", reason));
            }
        }
        if !values.coefficients.iter().all(|coefficient| coefficient.is_finite()) {
            return Err(Error::parameter("coefficients", "one is not finite"));
        }
        if !values.damping.iter().all(|&damping| damping > 0.0 && damping < 1.0) {
            return Err(Error::parameter("damping", "it must be between 0 and 1"));
        }
        let (first, size) = (layout.diffuse(), layout.states - layout.diffuse());
        let cycle = cycle_of(&values).map(Cycle::transition).transpose()?;
        let companions = [companion(&values.autoregression)?, companion(&values.damping)?];
        let parts = cycle.into_iter().chain(companions).filter(|part| part.nrows() > 0);
        let (mut dynamics, mut shocks) = (Mat::zeros(size, size), Mat::zeros(size, size));
        for (block, part) in layout.blocks().zip(parts) {
            dynamics.get_mut(block.states.clone(), block.states.clone()).copy_from(part);
            layout.terms[block.term]
                .shocks
                .clone()
                .for_each(|i| shocks[(i - first, i - first)] = 1.0);
        }
        let later = (0..size).map(|i| (0..size).map(|j| (first + j, dynamics[(i, j)])).collect());
        let mut noise = vec![0.0; layout.states];
        for (term, &variance) in layout.terms.iter().zip(&values.variances) {
            noise[term.shocks.clone()].fill(variance);
        }
        Ok(Self {
            transition: Sparse::from_rows(layout.transition.iter().cloned().chain(later)),
            noise: Sparse::from_rows(noise.into_iter().enumerate().map(|entry| [entry])),
            unit_covariance: lyapunov(dynamics.as_ref(), shocks.as_ref()),
            dynamics,
            layout,
            values,
            held,
            fitted,
        })
    }

    /// The same model with another variance for one of [`Self::variances`].
    pub fn with_variance(&self, name: &str, variance: f64) -> Result<Self> {
        let mut values = self.values.clone();
        values.variances[self.term(name)?] = variance;
        self.with_values(values)
    }

    /// Holds one of [`Self::variances`] at its value. At 0, its component is deterministic.
    pub fn fix_variance(mut self, name: &str) -> Result<Self> {
        let term = self.term(name)?;
        self.held.variances[term] = true;
        Ok(self)
    }

    fn term(&self, name: &str) -> Result<usize> {
        self.variances().position(|(known, _)| known == name).ok_or_else(|| {
            let names: Vec<_> = self.variances().map(|(known, _)| known).collect();
            Error::parameter("variances", format!("{name:?} is not one of {}", names.join(", ")))
        })
    }

    /// The components, with the harmonics that each season has.
    pub fn shape(&self) -> &Shape {
        &self.layout.shape
    }

    /// The variance of each noise by name: `irregular`, and any of `level`, `slope`, `seasonal`,
    /// `cycle`, `ar` and `drift_0`, .. Several seasons are called `seasonal_7` and so on.
    pub fn variances(&self) -> impl Iterator<Item = (&str, f64)> {
        let names = self.layout.terms.iter().map(|term| term.name.as_str());
        names.zip(self.values.variances.iter().copied())
    }

    /// The coefficients of the inputs that do not drift.
    pub fn coefficients(&self) -> &[f64] {
        &self.values.coefficients
    }

    /// The cycle, if there is one.
    pub fn cycle(&self) -> Option<Cycle> {
        cycle_of(&self.values)
    }

    /// The coefficients of the autoregression, from lag 1.
    pub fn autoregression(&self) -> &[f64] {
        &self.values.autoregression
    }

    /// The share of itself that a damped slope keeps from one row to the next.
    pub fn damping(&self) -> Option<f64> {
        self.values.damping.first().copied()
    }

    /// The number of [`Self::component_names`].
    pub fn states(&self) -> usize {
        self.layout.names.len() + usize::from(self.input_columns() > 0) + 1
    }

    /// What the series is taken apart into: `level`, and any of `slope`, the seasons, `cycle`, `ar`
    /// and the drifting coefficients; `regression`, the effect of all inputs, if there are any; and
    /// `irregular`. But for the slope and the coefficients, they add up to the transformed series.
    pub fn component_names(&self) -> Vec<String> {
        let derived = (self.input_columns() > 0).then_some("regression").into_iter();
        let derived = derived.chain(["irregular"]).map(str::to_owned);
        self.layout.names.iter().cloned().chain(derived).collect()
    }

    /// The number of observed columns, which is 1.
    pub fn columns(&self) -> usize {
        1
    }

    /// The number of inputs, those that drift included.
    pub fn input_columns(&self) -> usize {
        self.values.coefficients.len() + self.layout.drifting.len()
    }

    /// A bound on the numbers that smoothing holds for each row.
    pub fn numbers_per_row(&self) -> usize {
        let watched = self.states().max(self.dynamics.nrows());
        (2 * self.layout.states + self.input_columns() + 20) * (2 + watched)
    }

    pub(crate) fn require_data(&self, data: Data<'_>) -> Result<()> {
        let (columns, needed, found) = (data.columns(), self.input_columns(), data.input_columns());
        let reason = if data.weights().is_some() || data.labels().is_some() {
            "a structural model takes no weights and no labels".to_owned()
        } else if columns != 1 {
            format!("a structural model is of one column, but the data have {columns}")
        } else if needed != found {
            format!("the model has {needed} inputs, but the data have {found}")
        } else {
            return self.shape().transform.require_domain(data.values());
        };
        Err(Error::Data(reason))
    }

    /// The covariance of the stationary states.
    pub(crate) fn stationary_covariance(&self) -> Mat<f64> {
        let mut covariance = self.unit_covariance.clone();
        for block in self.layout.blocks() {
            let mut rows = covariance.get_mut(block.states.clone(), ..);
            rows *= self.values.variances[block.term];
        }
        covariance
    }

    /// The filter at the first row of a sequence.
    pub(crate) fn start(&self, regressors: usize) -> Filter {
        let (layout, stationary) = (&self.layout, self.stationary_covariance());
        let first = layout.diffuse();
        // The finite part of a diffuse state's variance does not change the result. The level gets the
        // sum of the variances, so that the first innovation variance is positive even if the
        // irregular's is 0.
        let total =
            self.values.variances[..layout.terms.len() - layout.drifting.len()].iter().sum();
        let row = |i: usize| match i {
            0 => vec![(0, total)],
            _ if i < first => self.noise.row(i).to_vec(),
            _ => (first..layout.states).zip(stationary.row(i - first).iter().copied()).collect(),
        };
        let (covariance, diffuse) = (Sparse::from_rows((0..layout.states).map(row)), 0..first);
        Filter::new(&vec![0.0; layout.states], &covariance, &Vec::from_iter(diffuse), regressors)
    }

    /// The value of a row on the scale of the components.
    pub(crate) fn transformed(&self, data: Data<'_>, row: usize) -> f64 {
        self.shape().transform.apply(data.row(row)[0])
    }

    /// What the transform adds to the log-likelihood of these rows.
    pub(crate) fn log_jacobian(&self, data: Data<'_>, rows: Range<usize>) -> f64 {
        data.values()[rows].iter().map(|&value| self.shape().transform.log_jacobian(value)).sum()
    }

    /// Σⱼ βⱼ uⱼ over the inputs with fixed coefficients.
    pub(crate) fn fixed_effect(&self, inputs: &[f64]) -> f64 {
        dot(self.coefficients(), &inputs[..self.coefficients().len()])
    }

    /// A row's observation equation, in the form that the filter takes. `loadings` is storage for its
    /// loadings.
    pub(crate) fn reading<'a>(
        &self,
        value: f64,
        inputs: &'a [f64],
        loadings: &'a mut Weights,
    ) -> Reading<'a> {
        let (regressors, drifting) = inputs.split_at(self.coefficients().len());
        loadings.clone_from(&self.layout.loadings);
        loadings.extend(self.layout.drifting.clone().zip(drifting.iter().copied()));
        let (variance, value) = (self.values.variances[0], value - self.fixed_effect(inputs));
        Reading { loadings, variance, value, regressors }
    }
}

fn cycle_of(values: &PerParameter<f64>) -> Option<Cycle> {
    values.cycle.first_chunk().map(|&[period, damping]| Cycle { period, damping })
}
