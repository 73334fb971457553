//! Where each sequence begins and ends.

use std::ops::Range;

use estep_numeric::parallel::Pool;
use estep_numeric::{Error, Result};

use crate::block::Buffers;

/// Sequences are grouped until they have this many rows, to be worth a thread.
const GROUP_ROWS: usize = 4096;

/// Independent sequences, whose rows are numbered one after another.
///
/// It also keeps the working memory of inference, so later calls on the same sequences are faster.
#[derive(Debug)]
pub struct Sequences {
    pub(crate) rows: usize,
    /// The first row of each sequence.
    starts: Vec<usize>,
    /// The length of the longest sequence.
    pub(crate) longest: usize,
    /// The rows of each group of whole sequences.
    pub(crate) groups: Vec<Range<usize>>,
    pub(crate) buffers: Pool<Buffers>,
}

impl Sequences {
    /// From the number of rows in each sequence. There must be a sequence, and none may be empty.
    pub fn new(lengths: impl IntoIterator<Item = usize>) -> Result<Self> {
        let (mut starts, mut groups) = (Vec::new(), Vec::<Range<usize>>::new());
        let (mut rows, mut longest) = (0_usize, 0);
        for (index, length) in lengths.into_iter().enumerate() {
            let Some(end) = rows.checked_add(length).filter(|_| length > 0) else {
                return Err(Error::Data(format!("sequence {index} cannot have {length} rows")));
            };
            starts.push(rows);
            match groups.last_mut() {
                Some(group) if group.len() < GROUP_ROWS => group.end = end,
                _ => groups.push(rows..end),
            }
            (rows, longest) = (end, longest.max(length));
        }
        if rows == 0 {
            return Err(Error::Data("there are no sequences".into()));
        }
        Ok(Self { rows, starts, longest, groups, buffers: Pool::default() })
    }

    /// The number of rows in all the sequences together.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The rows of each sequence.
    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        let ends = self.starts[1..].iter().chain([&self.rows]);
        self.starts.iter().zip(ends).map(|(&start, &end)| start..end)
    }

    /// The rows in this range that start a sequence.
    pub(crate) fn starts_in(&self, rows: Range<usize>) -> impl Iterator<Item = usize> {
        let first = self.starts.partition_point(|&start| start < rows.start);
        self.starts[first..].iter().copied().take_while(move |&start| start < rows.end)
    }
}
