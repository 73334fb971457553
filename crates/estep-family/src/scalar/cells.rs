//! The data as a scalar family sees them.

use estep_logspace::strip::gather;

use super::histogram::{Histogram, Levels};
use crate::sparse_counts::SparseCounts;
use crate::{Block, Strip};

/// One column of a block of rows. Missing cells are NaN. A row with every cell missing may hold 0
/// instead, since it has no weight and its density is ignored.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Cells<'a> {
    /// The number of rows.
    pub rows: usize,
    /// Their values.
    pub values: &'a Strip,
    /// A strip for each of the [features](super::Scalar::features).
    pub features: &'a [Strip],
    /// The least and the greatest value that the column has in all the rows, not only in these.
    pub range: [f64; 2],
    /// If the family has a histogram, each of the `rows` values as an index: for the densities the count
    /// itself, and for the sums its place in the histogram. It is `u32::MAX` if missing or too large.
    pub indices: &'a [u32],
    /// The distinct counts of the column, if the family has a histogram.
    levels: &'a Levels,
}

impl Cells<'_> {
    /// The number of distinct counts in the column, if the family has a histogram.
    pub fn distinct(&self) -> usize {
        self.levels.counts.len()
    }

    /// Adds the cells to a histogram, with their weights.
    ///
    /// # Panics
    /// Unless the family [has a histogram](super::Scalar::HAS_HISTOGRAM).
    pub fn count(&self, weights: &Strip, histogram: &mut Histogram) {
        histogram.add(self.levels, self.indices, weights);
    }
}

/// What an [`Independent`](super::Independent) family computes once about some data.
#[derive(Debug, Default)]
pub struct PackedCells {
    /// The features of each cell, row after row.
    pub(super) features: Vec<f64>,
    /// The sum of the [base terms](super::Scalar::log_base) of each row.
    pub(super) log_bases: Vec<f64>,
    /// For each column, the least and the greatest value, and the distinct counts.
    pub(super) ranges: Vec<[f64; 2]>,
    pub(super) levels: Vec<Levels>,
    /// The nonzero counts, if the family reads these data as sparse. The other fields are then unused.
    pub(super) sparse: Option<SparseCounts>,
}

/// The features of the selected rows, which the statistics need again after the densities.
#[derive(Default)]
struct Features {
    strips: Vec<Strip>,
    selection: u64,
    indices: Vec<u32>,
}

impl Block<'_, PackedCells> {
    /// Calls `visit` with the number and the cells of each column. A cell has `count` features. If `index`
    /// is given, it maps each value to its entry in `Cells::indices`.
    pub(super) fn for_each_column(
        &mut self,
        count: usize,
        index: Option<impl Fn(&Levels, f64) -> u32>,
        mut visit: impl FnMut(usize, &Cells),
    ) {
        self.with_scratch(|block, Features { strips, selection, indices }| {
            let (packed, rows, width) = (block.packed(), block.len(), count * block.width());
            let strips = Strip::reuse(strips, width);
            if width > 0 && std::mem::replace(selection, block.selection()) != block.selection() {
                gather(strips, &packed.features, width, block.indices());
            }
            for (column, values) in block.columns().iter().enumerate() {
                let (range, levels) = (packed.ranges[column], &packed.levels[column]);
                let features = &strips[column * count..][..count];
                if let Some(index) = &index {
                    indices.clear();
                    indices.extend(values[..rows].iter().map(|&x| index(levels, x)));
                }
                visit(column, &Cells { rows, values, features, range, indices, levels });
            }
        });
    }
}
