//! The scales of the data, from which every model builds its weak prior.

use std::collections::HashMap;
use std::f64::consts::TAU;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use estep_numeric::floor::dependent_columns;
use faer::Mat;

use super::row::SampledRow;
use crate::{Array, Hyperparameter, Hyperparameters, InputSummary, Posterior, ShapePrior};

/// The pseudo-count given to each outcome of a discrete distribution, in rows.
const PSEUDO_COUNT: f64 = 1e-3;
/// Deviations below this share of a value, a few hundred units in its last place, are lost in the
/// rounding of sums.
const ARITHMETIC: f64 = 1e-13;
/// For a column that the others determine exactly, the data give no lower limit for its variance. Its
/// floor is then this share of its squared spread, which keeps a covariance well conditioned.
const NOISELESS: f64 = 1e-8;
/// The least variance whose inverse is safe.
const TINY: f64 = 1e-290;

/// What the prior knows about one column.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct ColumnSummary {
    /// The mean of the values, or 0 if there are none.
    pub mean: f64,
    /// Their variance, which is exactly 0 for a constant column.
    pub variance: f64,
    /// A positive width that outliers and the gaps between clusters do not inflate.
    pub spread: f64,
    /// The step between levels if ties are common, and otherwise 0.
    pub resolution: f64,
    /// The size of a typical value.
    pub magnitude: f64,
    /// The least and the greatest value, or 0 if there are none.
    pub range: [f64; 2],
}

impl ColumnSummary {
    /// The least variance that the data can resolve in this column. Rounding to a step h, the `resolution`,
    /// has the variance h²/12. That is capped at a third of the column's variance, and is at least the
    /// variance of floating-point rounding. For a constant column, h is the place value of its last decimal
    /// digit.
    pub fn variance_floor(&self) -> f64 {
        let arithmetic = Self::arithmetic_floor(self.magnitude);
        if self.variance <= arithmetic {
            return (last_digit(self.mean).powi(2) / 12.0).max(self.noiseless_floor());
        }
        (self.resolution.powi(2) / 12.0).min(self.variance / 3.0).max(arithmetic)
    }

    /// The least variance that 64-bit arithmetic resolves about this value.
    pub fn arithmetic_floor(value: f64) -> f64 {
        (ARITHMETIC * value).powi(2).max(TINY)
    }

    /// The variance that stands in for 0 where the whole column is fitted exactly.
    fn noiseless_floor(&self) -> f64 {
        (NOISELESS * self.spread.powi(2)).max(Self::arithmetic_floor(self.magnitude))
    }

    /// h²/2π, where h is the `resolution`. Below this variance, the peak of a normal density times h
    /// exceeds 1, so that one rounded value would get a probability above 1.
    pub fn level_variance(&self) -> f64 {
        self.resolution.powi(2) / TAU
    }
}

/// The place value of the last decimal digit of `value`, which is 1 for a whole number. A constant
/// column shows no other sign of how finely it was measured.
fn last_digit(value: f64) -> f64 {
    let text = format!("{value:.11e}");
    let Some((digits, exponent)) = text.split_once('e') else { return 1.0 };
    let decimals = digits.trim_end_matches('0').split_once('.').map_or(0, |parts| parts.1.len());
    10f64.powi((exponent.parse().unwrap_or(0) - decimals as i32).min(0))
}

/// The weak default prior, scaled to the data so that units and offsets do not matter.
///
/// Covariances are flat above a floor, and probabilities and rates get a tiny pseudo-count.
/// The search makes it stronger for its trial runs, and for states that have too few rows. A fit
/// adds any [`Hyperparameters`] that its caller chose.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(from = "Scales", into = "Scales"))]
pub struct Prior {
    scales: Arc<Scales>,
    pub(super) stage: Stage,
    shapes: Vec<ShapePrior>,
    chosen: Option<Arc<Hyperparameters>>,
    estimate: Estimate,
}

/// What an M-step is to give.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Estimate {
    /// The mode of the posterior.
    Mode,
    /// The same, as a start for variational Bayes.
    VariationalStart,
    /// A variational posterior, which the next E-step averages over.
    Posterior,
    /// The same posterior as a result. The model then stands for its mean.
    PosteriorMean,
}

/// The part of a search that a prior is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stage {
    /// A trial run in which all states share one covariance.
    Tied,
    /// A trial run of the whole model.
    Trial,
    /// A run whose result may be returned.
    Final,
}

/// What a [`crate::Survey`] found.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Scales {
    pub(super) columns: Vec<ColumnSummary>,
    pub(super) inputs: InputSummary,
    pub(super) rows: usize,
    pub(super) observations: f64,
    pub(super) row_weight: f64,
    pub(super) labelled: bool,
    /// Where each column is in the data, if these are only some of the columns.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) places: Vec<usize>,
    /// A few rows with no gap, which show the columns that others determine.
    pub(super) whole_rows: Vec<SampledRow>,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) joint_floors: OnceLock<Vec<f64>>,
    /// The results of [`Prior::of_columns`], cached so that their joint floors are computed once.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) subsets: Arc<Mutex<HashMap<Vec<usize>, Arc<Self>>>>,
}

impl From<Scales> for Prior {
    fn from(scales: Scales) -> Self {
        Self {
            scales: Arc::new(scales),
            stage: Stage::Final,
            shapes: Vec::new(),
            chosen: None,
            estimate: Estimate::Mode,
        }
    }
}

impl From<Prior> for Scales {
    fn from(prior: Prior) -> Self {
        Arc::unwrap_or_clone(prior.scales)
    }
}

impl Prior {
    /// One summary per column.
    pub fn columns(&self) -> &[ColumnSummary] {
        &self.scales.columns
    }

    /// Whether the states of some rows are given.
    pub fn has_labels(&self) -> bool {
        self.scales.labelled
    }

    /// The summary of the inputs.
    pub fn inputs(&self) -> &InputSummary {
        &self.scales.inputs
    }

    /// The prior of a family that sees only these columns.
    pub fn of_columns(&self, columns: &[usize]) -> Self {
        let mut subsets = self.scales.subsets.lock().unwrap_or_else(PoisonError::into_inner);
        let subset = subsets.entry(columns.to_vec()).or_insert_with(|| {
            let rows = self.scales.whole_rows.iter();
            Arc::new(Scales {
                columns: columns.iter().map(|&column| self.scales.columns[column]).collect(),
                whole_rows: rows.map(|row| row.of_columns(columns)).collect(),
                inputs: self.scales.inputs.clone(),
                places: columns.iter().map(|&column| self.place(column)).collect(),
                joint_floors: OnceLock::new(),
                subsets: Arc::default(),
                ..*self.scales
            })
        });
        let shapes = self.shapes.iter().filter_map(|shape| {
            let mut shape = shape.clone();
            shape.first_column = columns.iter().position(|&column| column == shape.first_column)?;
            Some(shape)
        });
        Self { scales: Arc::clone(subset), ..self.at(self.stage, shapes.collect()) }
    }

    /// The same scales for a stage of the search, with these priors on the shapes of states.
    pub(crate) fn at(&self, stage: Stage, shapes: Vec<ShapePrior>) -> Self {
        Self {
            scales: Arc::clone(&self.scales),
            stage,
            shapes,
            chosen: self.chosen.clone(),
            ..*self
        }
    }

    /// The same scales with hyperparameters that have been checked.
    pub(crate) fn with_chosen(&self, chosen: Hyperparameters, is_variational: bool) -> Self {
        let estimate = if is_variational { Estimate::Posterior } else { Estimate::Mode };
        Self { chosen: Some(Arc::new(chosen)), estimate, ..self.clone() }
    }

    /// The weak prior alone. Starts and moves use it, since under it a state with no rows keeps its
    /// parameters.
    pub(crate) fn for_starts(&self) -> Self {
        let estimate =
            if self.may_empty_states() { Estimate::VariationalStart } else { Estimate::Mode };
        Self { chosen: None, estimate, ..self.clone() }
    }

    /// The prior for the last M-step of variational Bayes.
    pub(crate) fn for_posterior_mean(&self) -> Self {
        Self { estimate: Estimate::PosteriorMean, ..self.clone() }
    }

    /// All that the caller chose, unless this is the weak prior alone.
    pub fn hyperparameters(&self) -> Option<&Hyperparameters> {
        self.chosen.as_deref()
    }

    /// The values of one hyperparameter, if it was chosen. Its axes of columns go by [`Self::place`].
    pub fn chosen(&self, name: Hyperparameter) -> Option<&Array> {
        self.hyperparameters()?.get(name)
    }

    /// Where one of [`Self::columns`] is in the data.
    pub fn place(&self, column: usize) -> usize {
        self.scales.places.get(column).copied().unwrap_or(column)
    }

    /// Whether the prior depends on the statistics, and so is set anew by each M-step. A ridge does: it is
    /// an inverse-Wishart prior in proportion to the rows of each state. So does shrinkage, whose target is
    /// the pooled covariance.
    pub fn follows_the_fit(&self) -> bool {
        [Hyperparameter::Ridge, Hyperparameter::Shrink]
            .iter()
            .any(|&name| self.chosen(name).is_some())
    }

    /// Whether an M-step is to give a variational posterior.
    pub fn is_variational(&self) -> bool {
        matches!(self.estimate, Estimate::Posterior | Estimate::PosteriorMean)
    }

    /// The posterior that an M-step gives a field with these `rows`, if the fit is variational.
    pub fn posterior(&self, rows: impl FnOnce() -> Vec<f64>) -> Option<Posterior> {
        let is_averaged = self.estimate == Estimate::Posterior;
        self.is_variational().then(|| Posterior { rows: rows(), sticks: None, is_averaged })
    }

    /// Whether a fit can gain by leaving a state empty, as a variational one can.
    pub fn may_empty_states(&self) -> bool {
        self.estimate != Estimate::Mode
    }

    /// The states whose covariances are drawn towards the shape of the others.
    pub fn shapes(&self) -> &[ShapePrior] {
        &self.shapes
    }

    /// Whether all states are to share one covariance for now, which leaves fewer local optima.
    pub fn ties_covariances(&self) -> bool {
        self.stage == Stage::Tied
    }

    /// The [`ColumnSummary::variance_floor`] of each column.
    pub fn variance_floors(&self) -> Vec<f64> {
        self.scales.columns.iter().map(ColumnSummary::variance_floor).collect()
    }

    /// The floors of a covariance between the columns. One that is a linear function of earlier
    /// ones has no independent noise, and gets its `ColumnSummary::noiseless_floor`.
    pub fn joint_floors(&self) -> &[f64] {
        self.scales.joint_floors.get_or_init(|| {
            let Scales { whole_rows, columns, .. } = &*self.scales;
            let cell = |row: usize, j: usize| {
                if columns[j].variance > 0.0 { whole_rows[row].get(j) } else { 0.0 }
            };
            let mut floors = self.variance_floors();
            for j in dependent_columns(Mat::from_fn(whole_rows.len(), columns.len(), cell).as_ref())
            {
                floors[j] = floors[j].max(self.scales.columns[j].noiseless_floor());
            }
            floors
        })
    }

    /// The [`crate::Data::observed_rows`] of all the data.
    pub fn observed_rows(&self) -> usize {
        self.scales.rows
    }

    /// The [`crate::Data::observations`] of all the data.
    pub fn observations(&self) -> f64 {
        self.scales.observations
    }

    /// The weight that counts as one row: 1, or the mean weight if that is less.
    pub fn row_weight(&self) -> f64 {
        self.scales.row_weight
    }

    /// The weight added to each possible outcome of a discrete distribution.
    pub fn pseudo_count(&self) -> f64 {
        PSEUDO_COUNT * self.scales.row_weight
    }
}
