//! A list of rows, held as runs of consecutive ones.

use std::ops::Range;

use estep_logspace::strip::BLOCK;

#[derive(Debug, Default)]
pub(crate) struct RowList {
    runs: Vec<Range<usize>>,
    len: usize,
}

impl RowList {
    pub(crate) fn push(&mut self, rows: Range<usize>) {
        self.len += rows.len();
        match self.runs.last_mut() {
            _ if rows.is_empty() => {}
            Some(last) if last.end == rows.start => last.end = rows.end,
            _ => self.runs.push(rows),
        }
    }

    pub(crate) fn append(&mut self, other: &Self) {
        other.runs.iter().for_each(|run| self.push(run.clone()));
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn first(&self) -> usize {
        self.runs[0].start
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = usize> {
        self.runs.iter().cloned().flatten()
    }

    /// Shows `visit` the rows in order, `size` at a time. The size is at most [`BLOCK`].
    pub(crate) fn for_each_block(&self, size: usize, mut visit: impl FnMut(&[usize])) {
        let (mut block, mut filled) = ([0; BLOCK], 0);
        for mut run in self.runs.iter().cloned() {
            while !run.is_empty() {
                let taken = run.len().min(size - filled);
                block[filled..filled + taken]
                    .iter_mut()
                    .zip(run.clone())
                    .for_each(|(slot, row)| *slot = row);
                (filled, run.start) = (filled + taken, run.start + taken);
                if filled == size {
                    visit(&block[..std::mem::take(&mut filled)]);
                }
            }
        }
        if filled > 0 {
            visit(&block[..filled]);
        }
    }
}
