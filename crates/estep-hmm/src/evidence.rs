//! All that inference knows of the data: where sequences start, and how to get log-densities.

use std::ops::Range;

use estep_em::parallel::Pool;
use estep_family::parts::Workspace;

use crate::sweep::Buffers;
use crate::{BLOCK, Strip};

/// Sequences are grouped until they have this many rows, to be worth a thread.
const GROUP_ROWS: usize = 4096;

/// The rows of all sequences, one after another, and the memory for working on them.
#[derive(Debug)]
pub(crate) struct Timeline {
    pub(crate) rows: usize,
    /// The first row of each sequence.
    starts: Vec<usize>,
    /// Runs of whole sequences.
    pub(crate) groups: Vec<Range<usize>>,
    pub(crate) buffers: Pool<Buffers>,
}

impl Timeline {
    pub(crate) fn new(sequences: impl IntoIterator<Item = Range<usize>>) -> Self {
        let mut timeline =
            Self { rows: 0, starts: Vec::new(), groups: Vec::new(), buffers: Pool::default() };
        for rows in sequences {
            timeline.starts.push(rows.start);
            timeline.rows = rows.end;
            match timeline.groups.last_mut() {
                Some(group) if group.len() < GROUP_ROWS => group.end = rows.end,
                _ => timeline.groups.push(rows),
            }
        }
        timeline
    }

    /// The rows in this range that start a sequence.
    pub(crate) fn starts_in(&self, rows: Range<usize>) -> impl Iterator<Item = usize> {
        let first = self.starts.partition_point(|&start| start < rows.start);
        self.starts[first..].iter().copied().take_while(move |&start| start < rows.end)
    }

    pub(crate) fn is_start(&self, row: usize) -> bool {
        self.starts.binary_search(&row).is_ok()
    }
}

/// Sets strip k to ln p(x | state k) for the rows selected in the workspace.
type LogDensities<'a> = dyn Fn(&mut Workspace, &mut [Strip]) + Sync + 'a;

#[derive(Clone, Copy)]
pub(crate) struct Evidence<'a> {
    pub(crate) timeline: &'a Timeline,
    pub(crate) states: usize,
    pub(crate) log_densities: &'a LogDensities<'a>,
}

impl Evidence<'_> {
    /// Shows `visit` each row in order: its index, whether it starts a sequence, and its log-densities.
    pub(crate) fn for_each_row<E>(
        &self,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, bool, &[f64]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut workspace, mut strips) =
            (Workspace::default(), vec![Strip::default(); self.states]);
        let mut starts = self.timeline.starts_in(rows.clone()).peekable();
        let mut densities = vec![0.0; self.states];
        for first in rows.clone().step_by(BLOCK) {
            let block = first..rows.end.min(first + BLOCK);
            workspace.select(block.clone());
            (self.log_densities)(&mut workspace, &mut strips);
            for (slot, row) in block.enumerate() {
                densities
                    .iter_mut()
                    .zip(&strips)
                    .for_each(|(density, strip)| *density = strip[slot]);
                visit(row, starts.next_if_eq(&row).is_some(), &densities)?;
            }
        }
        Ok(())
    }
}
