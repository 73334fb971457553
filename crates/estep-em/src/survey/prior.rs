//! The scales of the data, from which every model builds its weak prior.

use std::collections::HashMap;
use std::f64::consts::TAU;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use estep_numeric::floor::dependent_columns;
use faer::MatRef;

use crate::{Data, InputSummary, Survey};

/// The pseudo-count given to each outcome of a discrete distribution, in rows.
const PSEUDO_COUNT: f64 = 1e-3;
/// Deviations below this share of a value, a few hundred units in its last place, are lost in the
/// rounding of sums.
const ARITHMETIC: f64 = 1e-13;
/// A column with no noise of its own resolves nothing, so its floor is a convention: this share of
/// its squared spread, which keeps a covariance well conditioned.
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
    /// The least variance that the data can resolve in this column: that of rounding to its
    /// resolution, or to 64 bits.
    pub fn variance_floor(&self) -> f64 {
        let arithmetic = Self::arithmetic_floor(self.magnitude);
        if self.variance <= arithmetic {
            return self.noiseless_floor();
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

    /// The variance below which a normal density gives one level a probability above 1.
    pub fn level_variance(&self) -> f64 {
        self.resolution.powi(2) / TAU
    }
}

/// The weak default prior, scaled to the data so that units and offsets do not matter.
///
/// Covariances are flat above a floor, and probabilities and rates get a tiny pseudo-count.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Prior {
    pub(super) columns: Vec<ColumnSummary>,
    pub(super) inputs: InputSummary,
    pub(super) rows: usize,
    pub(super) observations: f64,
    pub(super) row_weight: f64,
    pub(super) labelled: bool,
    /// A few rows with no gap, one after another, which show the columns that others determine.
    pub(super) whole_rows: Vec<f64>,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) joint_floors: OnceLock<Vec<f64>>,
    /// Those that [`Self::of_columns`] has made, so that their joint floors too are found once.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) subsets: Arc<Mutex<HashMap<Vec<usize>, Arc<Self>>>>,
}

impl Prior {
    /// The prior for data that are all in memory.
    pub fn new(data: Data<'_>) -> Self {
        Survey::of_chunk(data, 0).prior()
    }

    /// One summary per column.
    pub fn columns(&self) -> &[ColumnSummary] {
        &self.columns
    }

    /// Whether the states of some rows are given.
    pub fn has_labels(&self) -> bool {
        self.labelled
    }

    /// The summary of the inputs.
    pub fn inputs(&self) -> &InputSummary {
        &self.inputs
    }

    /// The prior of a family that sees only these columns.
    pub fn of_columns(&self, columns: &[usize]) -> Arc<Self> {
        let mut subsets = self.subsets.lock().unwrap_or_else(PoisonError::into_inner);
        let subset = subsets.entry(columns.to_vec()).or_insert_with(|| {
            let rows = self.whole_rows.chunks(self.columns.len());
            Arc::new(Self {
                columns: columns.iter().map(|&column| self.columns[column]).collect(),
                whole_rows: rows
                    .flat_map(|row| columns.iter().map(|&column| row[column]))
                    .collect(),
                inputs: self.inputs.clone(),
                joint_floors: OnceLock::new(),
                subsets: Arc::default(),
                ..*self
            })
        });
        Arc::clone(subset)
    }

    /// The [`ColumnSummary::variance_floor`] of each column.
    pub fn variance_floors(&self) -> Vec<f64> {
        self.columns.iter().map(ColumnSummary::variance_floor).collect()
    }

    /// The floors of a covariance between the columns. One that is a linear function of earlier
    /// ones has no noise of its own, and gets its `ColumnSummary::noiseless_floor`.
    pub fn joint_floors(&self) -> &[f64] {
        self.joint_floors.get_or_init(|| {
            let (mut floors, columns) = (self.variance_floors(), self.columns.len());
            let rows = self.whole_rows.len() / columns;
            for j in
                dependent_columns(MatRef::from_row_major_slice(&self.whole_rows, rows, columns))
            {
                floors[j] = floors[j].max(self.columns[j].noiseless_floor());
            }
            floors
        })
    }

    /// The [`Data::observed_rows`] of all the data.
    pub fn observed_rows(&self) -> usize {
        self.rows
    }

    /// The [`Data::observations`] of all the data.
    pub fn observations(&self) -> f64 {
        self.observations
    }

    /// The weight that counts as one row: 1, or the mean weight if that is less.
    pub fn row_weight(&self) -> f64 {
        self.row_weight
    }

    /// The weight added to each possible outcome of a discrete distribution.
    pub fn pseudo_count(&self) -> f64 {
        PSEUDO_COUNT * self.row_weight
    }
}
