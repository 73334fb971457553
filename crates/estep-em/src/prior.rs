//! The scales of the data, from which every model builds its weak prior.

use std::f64::consts::TAU;

use crate::{Data, Error, Result};

/// The pseudo-count given to each outcome of a discrete distribution, in rows.
const PSEUDO_COUNT: f64 = 1e-3;
/// The least variance, as a share of a column's squared spread.
const RELATIVE_FLOOR: f64 = 1e-8;
/// The most rows that are sorted to find spreads and ties.
const SAMPLE_ROWS: usize = 2048;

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
    /// The step between levels if the values are heavily tied, and otherwise 0.
    pub resolution: f64,
}

impl ColumnSummary {
    /// The least variance that the prior allows in this column: far below the spread, or the
    /// variance of rounding to the resolution.
    pub fn variance_floor(&self) -> f64 {
        let rounding = (self.resolution.powi(2) / 12.0).min(self.variance / 3.0);
        (RELATIVE_FLOOR * self.spread.powi(2)).max(rounding).max(1e-290)
    }

    /// The variance below which a normal density gives one level a probability above 1.
    pub fn level_variance(&self) -> f64 {
        self.resolution.powi(2) / TAU
    }
}

/// The weak default prior, scaled to the data so that units and offsets do not matter.
///
/// Covariances are flat above a floor, and probabilities and rates get a tiny pseudo-count.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Prior {
    columns: Vec<ColumnSummary>,
    observations: f64,
    row_weight: f64,
}

impl Prior {
    /// The prior for data that are all in memory.
    pub fn new(data: Data<'_>) -> Self {
        let mut survey = Survey::new(data.columns());
        survey.add_rows(data);
        survey.prior()
    }

    /// One summary per column.
    pub fn columns(&self) -> &[ColumnSummary] {
        &self.columns
    }

    /// The [`ColumnSummary::variance_floor`] of each column.
    pub fn variance_floors(&self) -> Vec<f64> {
        self.columns.iter().map(ColumnSummary::variance_floor).collect()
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

/// Builds the [`Prior`] of data that come in chunks. The same rows in the same order give the same
/// prior, wherever the chunks end.
#[derive(Clone, Debug)]
pub struct Survey {
    columns: Vec<Sums>,
    rows: u64,
    observations: f64,
    /// Each sampled row with its hash and weight. A row is kept if `level` bits of its hash are 0.
    sample: Vec<(u64, f64, Vec<f64>)>,
    level: u32,
}

/// Weighted sums of powers of x − origin, where the origin is the column's first value.
#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    origin: f64,
    weight: f64,
    first: f64,
    second: f64,
}

impl Survey {
    /// A survey of no rows yet.
    pub fn new(columns: usize) -> Self {
        Self {
            columns: vec![Sums::default(); columns],
            rows: 0,
            observations: 0.0,
            sample: Vec::new(),
            level: 0,
        }
    }

    /// Takes in the next chunk.
    pub fn add(&mut self, chunk: Data<'_>) -> Result<()> {
        let (before, now) = (self.columns.len(), chunk.columns());
        if before != now {
            return Err(Error::Data(format!(
                "a chunk has {now} columns, but the survey has {before}"
            )));
        }
        self.add_rows(chunk);
        Ok(())
    }

    fn add_rows(&mut self, data: Data<'_>) {
        for row in (0..data.rows()).filter(|&row| data.weight(row) > 0.0 && !data.is_blank(row)) {
            let (values, weight) = (data.row(row), data.weight(row));
            for (sums, &x) in self.columns.iter_mut().zip(values).filter(|(_, x)| !x.is_nan()) {
                if sums.weight == 0.0 {
                    sums.origin = x;
                }
                let offset = x - sums.origin;
                sums.weight += weight;
                sums.first += weight * offset;
                sums.second += weight * offset * offset;
            }
            self.rows += 1;
            self.observations += weight;

            // Hashed rather than every nth row, which periodic data would fool.
            let hash = scramble(self.rows);
            if hash.leading_zeros() >= self.level {
                self.sample.push((hash, weight, values.to_vec()));
            }
            if self.sample.len() > SAMPLE_ROWS {
                self.level += 1;
                self.sample.retain(|(hash, ..)| hash.leading_zeros() >= self.level);
            }
        }
    }

    /// The prior for the rows so far.
    pub fn prior(&self) -> Prior {
        let row_weight = (self.observations / self.rows as f64).min(1.0);
        let columns =
            (0..self.columns.len()).map(|column| self.summarise(column, row_weight)).collect();
        Prior { columns, observations: self.observations, row_weight }
    }

    fn summarise(&self, column: usize, row_weight: f64) -> ColumnSummary {
        let sums = self.columns[column];
        let weight = sums.weight.max(f64::MIN_POSITIVE);
        let shift = sums.first / weight;
        let (mean, variance) =
            (sums.origin + shift, (sums.second / weight - shift * shift).max(0.0));

        let seen = || self.sample.iter().filter(|(.., row)| !row[column].is_nan());
        let mut values: Vec<f64> = seen().map(|(.., row)| row[column]).collect();
        values.sort_unstable_by(f64::total_cmp);
        // Values a few units in the last place apart are the same level, reached by other arithmetic.
        let distinct = |pair: &&[f64]| pair[1] - pair[0] > 8.0 * f64::EPSILON * pair[0].abs();
        let mut gaps: Vec<f64> =
            values.windows(2).filter(distinct).map(|pair| pair[1] - pair[0]).collect();
        gaps.sort_unstable_by(f64::total_cmp);

        let levels = (gaps.len() + 1) as f64;
        let occupied =
            gaps.get(gaps.len().saturating_sub(1) / 2).map_or(f64::INFINITY, |gap| gap * levels);
        // Variation at the level of rounding is no width, and a constant column has only its size.
        let width = variance.sqrt().min(occupied);
        let varies = width > 8.0 * f64::EPSILON * mean.abs();
        let spread = if varies {
            width
        } else if mean != 0.0 {
            mean.abs()
        } else {
            1.0
        };
        let tied = seen().map(|(_, weight, _)| weight).sum::<f64>() >= 2.0 * levels * row_weight;
        let resolution = gaps.first().copied().filter(|_| tied).unwrap_or(0.0);
        ColumnSummary { mean, variance, spread, resolution }
    }
}

/// The output function of SplitMix64.
fn scramble(counter: u64) -> u64 {
    let x = counter.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ (x >> 31)
}
