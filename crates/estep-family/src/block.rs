//! The rows that a family works on at once.

use estep_logspace::strip::{BLOCK, Strip, gather};

use crate::Data;

/// Memory that a family may use during one call.
#[derive(Debug, Default)]
pub(crate) struct Scratch {
    pub(crate) strips: Vec<Strip>,
    pub(crate) numbers: Vec<f64>,
    pub(crate) slots: Vec<usize>,
    pub(crate) tiles: Vec<crate::families::gaussian::Tile>,
    pub(crate) gaps: crate::families::gaussian::GapScratch,
    /// All zeros between calls.
    pub(crate) nibbles: crate::indicators::IndicatorTable,
    /// For values that a family derives from the rows, and shows to another.
    pub(crate) derived: Workspace,
}

/// The rows that are being worked on, and the buffers that go with them.
#[derive(Debug, Default)]
pub struct Workspace {
    indices: Vec<usize>,
    /// How often rows have been chosen, which tells whether scratch is about these ones.
    pub(crate) selections: u64,
    /// The positions of the rows with some cells missing, and of those with all missing.
    pub(crate) partial: Vec<usize>,
    pub(crate) blank: Vec<usize>,
    columns: Vec<Strip>,
    gathered: bool,
    pub(crate) classified: bool,
    /// A stack, so that a family can hold scratch while it calls another.
    scratch: Vec<Scratch>,
    /// One for each group of columns, and whether they have the same rows selected.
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

    /// Selects the rows 0, 1, .. of a table that has the gaps of `other`, and returns its columns
    /// for the caller to fill. The table itself need only hold the rows with a gap.
    pub(crate) fn derive(&mut self, other: &Self, columns: usize) -> &mut [Strip] {
        self.select(0..other.indices.len());
        self.partial.clone_from(&other.partial);
        (self.gathered, self.classified) = (true, true);
        Strip::reuse(&mut self.columns, columns)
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

/// The columns and inputs that a family sees, row after row.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a> {
    pub(crate) values: &'a [f64],
    pub(crate) columns: usize,
    pub(crate) inputs: &'a [f64],
    /// The inputs that the family takes, and those that a row has.
    pub(crate) input_columns: usize,
    pub(crate) input_stride: usize,
}

impl<'a> Cells<'a> {
    #[inline]
    pub(crate) fn of(data: Data<'a>, input_columns: usize) -> Self {
        Self {
            values: data.values(),
            columns: data.columns(),
            inputs: data.inputs(),
            input_columns,
            input_stride: data.input_columns(),
        }
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> &'a [f64] {
        &self.values[row * self.columns..][..self.columns]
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
    pub(crate) fn gather_inputs(&self, strips: &mut [Strip]) {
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
        let columns = Strip::reuse(columns, self.data.columns);
        if !std::mem::replace(gathered, true) {
            gather(columns, self.data.values, self.data.columns, indices);
            for column in columns.iter_mut() {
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
