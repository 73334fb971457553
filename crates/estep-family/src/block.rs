//! Blocks: the rows that a family works on at once.
//!
//! A strip is an aligned array with one number for each row of a block, and a slot is a row's position in
//! the block and so in every strip. A row is blank if all its cells are missing, and partial if only some
//! are.

use std::any::Any;

use estep_logspace::strip::{BLOCK, Strip, gather};

use crate::Data;

/// Whether a row has all of its cells, some, or none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Presence {
    Whole,
    Partial,
    Blank,
}

/// Values precomputed once for a data set: what the family's `pack` stores, and which rows have missing
/// cells. They can be reused by any family of the same type and size, whatever its parameters.
#[derive(Debug, Default)]
pub struct Packed<P> {
    pub(crate) family: P,
    /// Empty if no cell is missing.
    pub(crate) presence: Vec<Presence>,
}

/// The rows that are being worked on, and the buffers that go with them.
#[derive(Debug, Default)]
pub struct Workspace {
    indices: Vec<usize>,
    /// How often rows have been selected: see [`Block::selection`].
    selections: u64,
    /// The positions of the rows with some cells missing, and of those with all missing.
    pub(crate) partial: Vec<usize>,
    pub(crate) blank: Vec<usize>,
    columns: Vec<Strip>,
    gathered: bool,
    pub(crate) classified: bool,
    /// The buffers that [`Block::with_scratch`] lends, of any types.
    scratch: Vec<Box<dyn Any + Send + Sync>>,
    /// A workspace for each group of a product, and whether they have the same rows selected as this one.
    groups: Vec<Self>,
    groups_selected: bool,
}

impl Workspace {
    /// Chooses at most [`BLOCK`] rows of the data, in any order.
    pub fn select(&mut self, rows: impl IntoIterator<Item = usize>) {
        self.indices.clear();
        self.indices.extend(rows);
        self.selections += 1;
        assert!(self.indices.len() <= BLOCK, "too many rows for one block");
        (self.gathered, self.classified, self.groups_selected) = (false, false, false);
    }

    /// A workspace for each group of columns, with the same rows.
    pub(crate) fn groups(&mut self, count: usize) -> &mut [Self] {
        if !std::mem::replace(&mut self.groups_selected, true) {
            self.groups.resize_with(count, Self::default);
            self.groups.iter_mut().for_each(|group| group.select(self.indices.iter().copied()));
        }
        &mut self.groups
    }

    /// The slots of the rows with every cell missing, once a family has seen the block.
    pub fn blank(&self) -> &[usize] {
        &self.blank
    }

    /// Zeroes the slots of blank rows, and the padding between the last row and the end of its SIMD vector.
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

/// The columns and inputs that a family sees, row after row.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a> {
    /// Empty if the data are `sparse`.
    pub(crate) values: &'a [f64],
    pub(crate) sparse: Option<&'a Data<'a>>,
    pub(crate) columns: usize,
    pub(crate) inputs: &'a [f64],
    /// The number of inputs that the family uses, and the number stored for each row. The second is larger
    /// if the rows also have covariates.
    pub(crate) input_columns: usize,
    pub(crate) input_stride: usize,
}

impl<'a> Cells<'a> {
    #[inline]
    pub(crate) fn of(data: &'a Data<'a>, input_columns: usize) -> Self {
        Self {
            values: if data.is_sparse() { &[] } else { data.values() },
            sparse: data.is_sparse().then_some(data),
            columns: data.columns(),
            inputs: data.inputs(),
            input_columns,
            input_stride: data.input_columns(),
        }
    }

    /// All values. Sparse data become dense only if a family asks for this.
    #[inline]
    fn values(&self) -> &'a [f64] {
        self.sparse.map_or(self.values, Data::values)
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> &'a [f64] {
        &self.values()[row * self.columns..][..self.columns]
    }
}

/// At most [`BLOCK`] rows of the data, as a family sees them.
pub struct Block<'a, P = ()> {
    pub(crate) data: Cells<'a>,
    pub(crate) packed: &'a P,
    pub(crate) workspace: &'a mut Workspace,
}

impl<'a, P> Block<'a, P> {
    /// The values of each row, in the order of the strips.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &'a [f64]> {
        self.indices().iter().map(|&row| self.data.row(row))
    }

    /// The inputs of each row, in the same order.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = &'a [f64]> {
        let Cells { inputs, input_columns, input_stride, .. } = self.data;
        self.indices().iter().map(move |&row| &inputs[row * input_stride..][..input_columns])
    }

    /// Fills a strip for each input.
    pub fn gather_inputs(&self, strips: &mut [Strip]) {
        gather(strips, self.data.inputs, self.data.input_stride, self.indices());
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

    /// The same rows with other packed data, for a family that holds another.
    pub fn with_packed<'b, Q>(&'b mut self, packed: &'b Q) -> Block<'b, Q> {
        Block { data: self.data, packed, workspace: self.workspace }
    }

    /// The values of the row in one slot of the strips.
    #[inline]
    pub fn row(&self, slot: usize) -> &'a [f64] {
        self.data.row(self.indices()[slot])
    }

    /// One value of the row in a slot. Unlike [`Self::row`], it leaves sparse data sparse.
    pub fn value(&self, slot: usize, column: usize) -> f64 {
        match self.data.sparse.and_then(|data| data.sparse_row(self.indices()[slot])) {
            Some((columns, values)) => {
                columns.binary_search(&(column as u32)).map_or(0.0, |at| values[at])
            }
            None => self.row(slot)[column],
        }
    }

    /// The number of values in a row.
    #[inline]
    pub fn width(&self) -> usize {
        self.data.columns
    }

    /// Fills a strip for each column from any `rows` of the data, such as those before the block's.
    pub fn gather_rows(&self, rows: &[usize], strips: &mut [Strip]) {
        gather(strips, self.data.values(), self.data.columns, rows);
    }

    /// The slots of the rows that have some cells missing, but not all.
    #[inline]
    pub fn partial(&self) -> &[usize] {
        &self.workspace.partial
    }

    /// The slots of the rows that have every cell missing.
    #[inline]
    pub fn blank(&self) -> &[usize] {
        &self.workspace.blank
    }

    /// A number that changes whenever other rows are selected. It tells whether what a family left in
    /// its [scratch](Self::with_scratch) is about these rows.
    pub fn selection(&self) -> u64 {
        self.workspace.selections
    }

    /// The number of rows.
    #[inline]
    #[expect(clippy::len_without_is_empty, reason = "a block always has rows")]
    pub fn len(&self) -> usize {
        self.indices().len()
    }

    /// Whether any row has some cells missing, but not all.
    #[inline]
    pub fn has_gaps(&self) -> bool {
        !self.workspace.partial.is_empty()
    }

    /// The values as one strip per column. Blank rows hold 0, and other missing cells NaN or
    /// whatever the family last wrote there.
    pub fn columns(&mut self) -> &mut [Strip] {
        let Workspace { indices, columns, gathered, blank, .. } = &mut *self.workspace;
        let columns = Strip::reuse(columns, self.data.columns);
        if !std::mem::replace(gathered, true) {
            gather(columns, self.data.values(), self.data.columns, indices);
            for column in columns.iter_mut() {
                blank.iter().for_each(|&slot| column[slot] = 0.0);
            }
        }
        columns
    }

    /// Calls `work` with a scratch buffer of type `T`, which is kept from call to call to avoid allocation.
    /// Calls may be nested, so a family can hold a buffer while it calls another family.
    pub fn with_scratch<T: Any + Default + Send + Sync, R>(
        &mut self,
        work: impl FnOnce(&mut Self, &mut T) -> R,
    ) -> R {
        let stack = &mut self.workspace.scratch;
        let kept = stack.iter().rposition(|scratch| scratch.is::<T>());
        let mut scratch: Box<T> =
            kept.and_then(|at| stack.remove(at).downcast().ok()).unwrap_or_default();
        let result = work(self, &mut scratch);
        self.workspace.scratch.push(scratch);
        result
    }
}

/// Values that one family computes from the rows of a block and passes to another family as its data, such
/// as the residuals of a regression.
#[derive(Debug, Default)]
pub struct Derived {
    workspace: Workspace,
    /// The same values row after row. Only the rows that have a missing cell are filled in.
    table: Vec<f64>,
}

impl Derived {
    /// A block with the shape and the missing cells of `source`, whose columns `fill` sets.
    pub fn block<P>(&mut self, source: &Block<P>, fill: impl FnOnce(&mut [Strip])) -> Block<'_> {
        let (Self { workspace, table }, columns) = (self, source.width());
        workspace.select(0..source.len());
        source.partial().clone_into(&mut workspace.partial);
        (workspace.gathered, workspace.classified) = (true, true);
        let strips = Strip::reuse(&mut workspace.columns, columns);
        fill(strips);
        table.resize(if source.has_gaps() { source.len() * columns } else { 0 }, 0.0);
        for &slot in source.partial() {
            for (column, (strip, x)) in strips.iter().zip(source.row(slot)).enumerate() {
                table[slot * columns + column] = if x.is_nan() { f64::NAN } else { strip[slot] };
            }
        }
        let data = Cells {
            values: table,
            sparse: None,
            columns,
            inputs: &[],
            input_columns: 0,
            input_stride: 0,
        };
        Block { data, packed: &(), workspace }
    }
}
