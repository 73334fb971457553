//! A few hundred rows at a time, laid out so that vectors run across rows.

use std::ops::{Deref, DerefMut};

use estep_logspace::simd::{Lanes, MAX_LANES, Simd};

use crate::Data;

/// The most rows in a [`Block`]. Every register tile divides it, and strips of this length do not
/// compete for the same cache sets.
pub const BLOCK: usize = 288;

/// One number for each row of a block.
#[derive(Clone, Debug)]
#[repr(align(64))]
pub struct Strip([f64; BLOCK]);

impl Strip {
    /// Vector number `index`.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, index: usize) -> Lanes<S> {
        Lanes::load(simd, &self.0, index)
    }

    /// Overwrites vector number `index`.
    #[inline(always)]
    pub fn store<S: Simd>(&mut self, index: usize, lanes: Lanes<S>) {
        lanes.store(&mut self.0, index);
    }

    /// The number of vectors that cover `rows` rows.
    #[inline(always)]
    pub fn vectors<S: Simd>(rows: usize) -> usize {
        rows.min(BLOCK).div_ceil(S::F64_LANES)
    }

    /// Zeroes what follows `rows` rows in their last vector.
    #[inline]
    pub fn clear_tail(&mut self, rows: usize) {
        if !rows.is_multiple_of(MAX_LANES) {
            self.0[rows..rows.next_multiple_of(MAX_LANES)].fill(0.0);
        }
    }

    /// The first `count` strips of a buffer, which grows if it must.
    pub fn reuse(buffer: &mut Vec<Self>, count: usize) -> &mut [Self] {
        if buffer.len() < count {
            buffer.resize(count, Self::default());
        }
        &mut buffer[..count]
    }
}

impl Default for Strip {
    fn default() -> Self {
        Self([0.0; BLOCK])
    }
}

impl Deref for Strip {
    type Target = [f64; BLOCK];
    #[inline(always)]
    fn deref(&self) -> &[f64; BLOCK] {
        &self.0
    }
}

impl DerefMut for Strip {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64; BLOCK] {
        &mut self.0
    }
}

/// Memory that a family may use during one call.
#[derive(Debug, Default)]
pub(crate) struct Scratch {
    pub(crate) strips: Vec<Strip>,
    pub(crate) numbers: Vec<f64>,
    pub(crate) tiles: Vec<crate::gaussian::Tile>,
    pub(crate) gaps: crate::gaussian::GapScratch,
}

/// The rows that are being worked on, and the buffers that go with them.
#[derive(Debug, Default)]
pub struct Workspace {
    indices: Vec<usize>,
    /// The positions of the rows with some cells missing, and of those with all missing.
    pub(crate) partial: Vec<usize>,
    pub(crate) blank: Vec<usize>,
    columns: Vec<Strip>,
    gathered: bool,
    pub(crate) classified: bool,
    /// A stack, so that a family can hold scratch while it calls another.
    scratch: Vec<Scratch>,
}

impl Workspace {
    /// Chooses at most [`BLOCK`] rows of the data, in any order.
    pub fn select(&mut self, rows: impl IntoIterator<Item = usize>) {
        self.indices.clear();
        self.indices.extend(rows);
        assert!(self.indices.len() <= BLOCK, "too many rows for one block");
        (self.gathered, self.classified) = (false, false);
    }

    /// The slots of the rows with every cell missing, once a family has seen the block.
    pub fn blank(&self) -> &[usize] {
        &self.blank
    }

    /// Zeroes the tail of a strip, and the slots of blank rows.
    pub(crate) fn clear_blank_rows(&self, strip: &mut Strip) {
        strip.clear_tail(self.indices.len());
        self.blank.iter().for_each(|&slot| strip[slot] = 0.0);
    }

    /// The chosen rows.
    #[inline]
    pub fn indices(&self) -> &[usize] {
        &self.indices
    }
}

/// At most [`BLOCK`] rows of the data, as a family sees them.
pub struct Block<'a, P = ()> {
    pub(crate) data: Data<'a>,
    pub(crate) packed: &'a P,
    pub(crate) workspace: &'a mut Workspace,
}

impl<'a, P> Block<'a, P> {
    /// The values of each row, in the order of the strips.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &'a [f64]> {
        self.indices().iter().map(|&row| self.data.row(row))
    }

    /// Where each row is in the data.
    #[inline]
    pub fn indices(&self) -> &[usize] {
        &self.workspace.indices
    }

    /// What [`crate::Family::pack`] made of the data.
    pub fn packed(&self) -> &'a P {
        self.packed
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.indices().len()
    }

    /// Whether any row has some cells missing, but not all.
    #[inline]
    pub(crate) fn has_gaps(&self) -> bool {
        !self.workspace.partial.is_empty()
    }

    /// The values as one strip per column. Blank rows hold 0, and other missing cells NaN or
    /// whatever the family last wrote there.
    pub(crate) fn columns(&mut self) -> &mut [Strip] {
        let Workspace { indices, columns, gathered, blank, .. } = &mut *self.workspace;
        let columns = Strip::reuse(columns, self.data.columns());
        if !std::mem::replace(gathered, true) {
            gather(self.data.values(), indices, columns);
            for column in columns.iter_mut() {
                column.clear_tail(indices.len());
                blank.iter().for_each(|&slot| column[slot] = 0.0);
            }
        }
        columns
    }

    pub(crate) fn with_scratch<R>(&mut self, work: impl FnOnce(&mut Self, &mut Scratch) -> R) -> R {
        let mut scratch = self.workspace.scratch.pop().unwrap_or_default();
        let result = work(self, &mut scratch);
        self.workspace.scratch.push(scratch);
        result
    }
}

/// columns[j][i] = x[indices[i]][j], a few columns at a time so that the strips being written stay
/// in cache.
fn gather(values: &[f64], indices: &[usize], columns: &mut [Strip]) {
    let (width, mut first) = (columns.len(), 0);
    while first < width {
        let (values, columns) = (&values[first..], &mut columns[first..]);
        first += match columns.len() {
            1 => gather_columns::<1>(values, width, indices, columns),
            2 | 3 => gather_columns::<2>(values, width, indices, columns),
            4..8 => gather_columns::<4>(values, width, indices, columns),
            _ => gather_columns::<8>(values, width, indices, columns),
        };
    }
}

/// The first J columns. Returns J.
fn gather_columns<const J: usize>(
    values: &[f64],
    width: usize,
    indices: &[usize],
    columns: &mut [Strip],
) -> usize {
    let columns = &mut columns[..J];
    for (slot, &row) in (0..BLOCK).zip(indices) {
        let cells = &values[row * width..row * width + J];
        for j in 0..J {
            columns[j][slot] = cells[j];
        }
    }
    J
}
