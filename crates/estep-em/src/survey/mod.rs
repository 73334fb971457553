//! One pass over the data that collects the summaries from which the prior is built. The summaries of
//! separate chunks can be merged.

mod counts;
mod inputs;
mod prior;
mod row;
mod shape;

pub use counts::PseudoCounts;
pub use inputs::InputSummary;
pub(crate) use prior::Stage;
pub use prior::{ColumnSummary, Prior};
use row::SampledRow;
pub use shape::ShapePrior;

use crate::{Data, Error, Merge, Result, Rows};

/// A column counts as rounded if it has at least this many sampled rows per distinct value. The smallest
/// gap between its values is then taken as the rounding step.
const TIED: f64 = 1.2;
/// The most rows that are sorted to find spreads and ties.
const SAMPLE_ROWS: usize = 2048;

/// Builds the [`Prior`] of data that come in chunks, either one after another by [`Self::add`], or
/// side by side by [`Self::of_chunk`] and [`Self::merge`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Survey {
    columns: Vec<Sums>,
    input_columns: usize,
    inputs: InputSummary,
    labelled: bool,
    rows: usize,
    observations: f64,
    /// What the next row's hash is made from.
    counter: u64,
    /// Each sampled row with its hash and weight. A row is kept if the leading `level` bits of its hash are
    /// 0, that is with probability 2^−`level`.
    sample: Vec<(u64, f64, SampledRow)>,
    level: u32,
}

/// Weighted sums of powers of x − origin, where the origin is the column's first value.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Sums {
    origin: f64,
    weight: f64,
    first: f64,
    second: f64,
    least: f64,
    greatest: f64,
}

impl Sums {
    /// Those of one value.
    #[inline]
    fn of(x: f64, weight: f64) -> Self {
        Self { origin: x, weight, least: x, greatest: x, ..Self::default() }
    }
}

/// What the sample has in one column.
#[derive(Clone, Default)]
struct SampledColumn {
    /// The values that are stored, and not missing.
    values: Vec<f64>,
    /// The number of the missing cells, and their total weight.
    missing: usize,
    missing_weight: f64,
}

impl Merge for Sums {
    #[inline]
    fn merge(&mut self, other: Self) {
        if self.weight == 0.0 {
            *self = other;
        } else if other.weight > 0.0 {
            let shift = other.origin - self.origin;
            self.weight += other.weight;
            self.first += other.first + other.weight * shift;
            self.second += other.second + (2.0 * other.first + other.weight * shift) * shift;
            self.least = self.least.min(other.least);
            self.greatest = self.greatest.max(other.greatest);
        }
    }
}

impl Survey {
    /// A survey of no rows yet.
    pub fn new(columns: usize) -> Self {
        let columns = vec![Sums::default(); columns];
        Self {
            columns,
            input_columns: 0,
            inputs: InputSummary::default(),
            labelled: false,
            rows: 0,
            observations: 0.0,
            counter: 0,
            sample: Vec::new(),
            level: 0,
        }
    }

    /// The survey of one chunk. Chunks that are to be merged need different numbers.
    pub fn of_chunk(chunk: Data<'_>, number: usize) -> Self {
        let mut survey = Self { counter: scramble(number as u64), ..Self::new(chunk.columns()) };
        survey.add_rows(chunk);
        survey
    }

    /// Takes in the next chunk. The same rows in the same order give the same prior, wherever the
    /// chunks end.
    pub fn add(&mut self, chunk: Data<'_>) -> Result<()> {
        self.require_columns(chunk.columns(), chunk.input_columns())?;
        self.add_rows(chunk);
        Ok(())
    }

    /// Takes in the survey of other rows.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        let inputs = if other.rows > 0 { other.input_columns } else { self.input_columns };
        self.require_columns(other.columns.len(), inputs)?;
        self.inputs.merge(other.inputs);
        self.columns.merge(other.columns);
        self.input_columns = self.input_columns.max(other.input_columns);
        self.labelled |= other.labelled;
        self.rows += other.rows;
        self.observations += other.observations;
        self.sample.extend(other.sample);
        self.level = self.level.max(other.level);
        self.thin();
        Ok(())
    }

    fn require_columns(&self, columns: usize, inputs: usize) -> Result<()> {
        let expected = self.input_columns;
        if expected != inputs && self.rows > 0 {
            return Err(Error::Data(format!(
                "a chunk has {inputs} inputs, but the survey has {expected}"
            )));
        }
        match self.columns.len() {
            expected if expected == columns => Ok(()),
            expected => Err(Error::Data(format!(
                "a chunk has {columns} columns, but the survey has {expected}"
            ))),
        }
    }

    fn add_rows(&mut self, data: Data<'_>) {
        self.input_columns = data.input_columns();
        self.labelled |= data.has_labels();
        if data.is_sparse() {
            self.add_implicit_zeros(data);
        }
        for row in (0..data.rows()).filter(|&row| data.weight(row) > 0.0 && !data.is_blank(row)) {
            let weight = data.weight(row);
            let present = data.stored(row).filter(|(_, x)| !x.is_nan());
            present.for_each(|(column, x)| self.columns[column].merge(Sums::of(x, weight)));
            self.inputs.add(data.input(row), weight);
            self.rows += 1;
            self.observations += weight;

            // Hashed rather than every nth row, which periodic data would fool.
            self.counter = self.counter.wrapping_add(1);
            let hash = scramble(self.counter);
            if hash.leading_zeros() >= self.level {
                self.sample.push((hash, weight, SampledRow::of(data, row)));
            }
            if self.sample.len() > SAMPLE_ROWS {
                self.thin();
            }
        }
    }

    /// Takes in all the cells of each column that sparse data do not store, in one step.
    fn add_implicit_zeros(&mut self, data: Data<'_>) {
        let mut zeros = vec![(data.observed_rows(), data.observations()); data.columns()];
        for row in (0..data.rows()).filter(|&row| data.weight(row) > 0.0) {
            data.stored(row).for_each(|(column, _)| {
                zeros[column] = (zeros[column].0 - 1, zeros[column].1 - data.weight(row));
            });
        }
        // The count decides, since the weight of no rows may be left as a rounding error.
        for (sums, (_, weight)) in self.columns.iter_mut().zip(zeros).filter(|x| x.1.0 > 0) {
            sums.merge(Sums::of(0.0, weight.max(f64::MIN_POSITIVE)));
        }
    }

    fn thin(&mut self) {
        loop {
            self.sample.retain(|(hash, ..)| hash.leading_zeros() >= self.level);
            if self.sample.len() <= SAMPLE_ROWS {
                return;
            }
            self.level += 1;
        }
    }

    /// Two rows that have the shape of the data, for building a template: the least and the greatest
    /// value of each column, inputs of 0, and a label if the data have any.
    pub fn outline(&self) -> Rows {
        let (least, greatest) = (
            self.columns.iter().map(|sums| sums.least),
            self.columns.iter().map(|sums| sums.greatest),
        );
        Rows {
            labels: vec![self.labelled.then_some(0); 2],
            inputs: vec![0.0; 2 * self.input_columns],
            input_columns: self.input_columns,
            ..Rows::new(least.chain(greatest).collect(), self.columns.len())
        }
    }

    /// The prior for the rows so far.
    pub fn prior(&self) -> Prior {
        let row_weight = (self.observations / self.rows as f64).min(1.0);
        let mut sampled = vec![SampledColumn::default(); self.columns.len()];
        for (_, weight, row) in &self.sample {
            for (column, x) in row.stored() {
                let SampledColumn { values, missing, missing_weight } = &mut sampled[column];
                match x.is_nan() {
                    true => (*missing, *missing_weight) = (*missing + 1, *missing_weight + weight),
                    false => values.push(x),
                }
            }
        }
        let sample_weight = self.sample.iter().map(|(_, weight, _)| weight).sum();
        let summary = |(&sums, column)| self.summarise(sums, column, sample_weight, row_weight);
        let columns: Vec<_> = self.columns.iter().zip(sampled).map(summary).collect();

        // Take rows in the order of their hashes, so that sorted data give a fair sample. A gap in a
        // constant column does not disqualify a row.
        let is_whole = |row: &&SampledRow| {
            row.stored().all(|(j, x)| !x.is_nan() || columns[j].variance == 0.0)
        };
        let mut sample: Vec<_> = self.sample.iter().collect();
        sample.sort_unstable_by_key(|(hash, ..)| hash);
        let whole = sample.iter().map(|(.., row)| row).filter(is_whole);
        Prior::from(prior::Scales {
            whole_rows: whole.take(2 * columns.len() + 64).cloned().collect(),
            columns,
            inputs: self.inputs.clone(),
            rows: self.rows,
            observations: self.observations,
            row_weight,
            labelled: self.labelled,
            places: Vec::new(),
            joint_floors: Default::default(),
            subsets: Default::default(),
        })
    }

    fn summarise(
        &self,
        sums: Sums,
        SampledColumn { mut values, missing, missing_weight }: SampledColumn,
        sample_weight: f64,
        row_weight: f64,
    ) -> ColumnSummary {
        let weight = sums.weight.max(f64::MIN_POSITIVE);
        let shift = sums.first / weight;
        let (mean, variance) =
            (sums.origin + shift, (sums.second / weight - shift * shift).max(0.0));

        // One 0 stands for all the cells that sparse rows do not store.
        let present = self.sample.len() - missing;
        let other_zeros = (present - values.len()).saturating_sub(1);
        values.extend((present > values.len()).then_some(0.0));
        values.sort_unstable_by(f64::total_cmp);
        let (middle, negative) = (present / 2, values.partition_point(|&x| x < 0.0));
        let median = values.get(middle.saturating_sub(other_zeros).max(middle.min(negative)));
        // Values a few units in the last place apart are the same level, reached by other arithmetic.
        let distinct = |pair: &&[f64]| pair[1] - pair[0] > 8.0 * f64::EPSILON * pair[0].abs();
        let mut gaps: Vec<f64> =
            values.windows(2).filter(distinct).map(|pair| pair[1] - pair[0]).collect();

        // The median gap times the number of levels is the range that the values would span if there
        // were no outliers and no empty stretches between clusters.
        let levels = (gaps.len() + 1) as f64;
        let occupied = match gaps.len() {
            0 => f64::INFINITY,
            count => *gaps.select_nth_unstable_by((count - 1) / 2, f64::total_cmp).1 * levels,
        };
        // Variation as small as rounding error does not count. A constant column's width is its value.
        let width = variance.sqrt().min(occupied);
        let varies = width > 8.0 * f64::EPSILON * mean.abs();
        let spread = if varies {
            width
        } else if mean != 0.0 {
            mean.abs()
        } else {
            1.0
        };
        let tied = sample_weight - missing_weight >= TIED * levels * row_weight;
        let resolution = gaps.into_iter().reduce(f64::min).filter(|_| tied).unwrap_or(0.0);
        let magnitude = median.unwrap_or(&mean).abs().max(spread);
        let range = [sums.least, sums.greatest];
        ColumnSummary { mean, variance, spread, resolution, magnitude, range }
    }
}

impl Prior {
    /// The prior for data that are all in memory.
    pub fn new(data: Data<'_>) -> Self {
        Survey::of_chunk(data, 0).prior()
    }
}

/// The output function of SplitMix64.
pub(crate) fn scramble(counter: u64) -> u64 {
    let x = counter.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ (x >> 31)
}
