//! How the data are cut into pieces. It depends on the data alone, so threads change no result.

use std::ops::Range;
use std::sync::OnceLock;

use estep_numeric::Data;

use super::piece::Piece;

/// The fewest rows that are worth a thread.
const PIECE_ROWS: usize = 4096;
/// The rows by which a window reaches into each of its neighbours.
pub(crate) const MARGIN: usize = 384;

/// How to take some short sequences, or one long one: as one piece, or the long one in overlapping
/// windows. Pieces are laid out when they are first needed.
#[derive(Debug)]
pub(crate) struct Plan {
    sequences: Vec<Range<usize>>,
    whole: OnceLock<Piece>,
    pub(crate) windows: Vec<OnceLock<Piece>>,
}

pub(crate) fn plans(data: Data<'_>) -> Vec<Plan> {
    let mut plans = Vec::new();
    let mut rest = data.sequences().peekable();
    while let Some(first) = rest.next() {
        let (start, length) = (first.start, first.len());
        let mut sequences = vec![first];
        let joins = |rows: &Range<usize>| rows.len().max(rows.start - start) < PIECE_ROWS;
        sequences.extend(std::iter::from_fn(|| rest.next_if(joins)));
        // A power of two suits most thread counts.
        let count = (length / PIECE_ROWS).checked_ilog2().map_or(0, |bits| 1 << bits.max(1));
        let windows = (0..count).map(|_| OnceLock::new()).collect();
        plans.push(Plan { sequences, whole: OnceLock::new(), windows });
    }
    plans
}

impl Plan {
    pub(crate) fn whole(&self, data: Data<'_>) -> &Piece {
        let rows = self.sequences[0].start..self.sequences[self.sequences.len() - 1].end;
        self.whole.get_or_init(|| Piece::new(data, &self.sequences, rows))
    }

    pub(crate) fn window(&self, data: Data<'_>, index: usize) -> &Piece {
        let all = &self.sequences[0];
        let cut = |index| all.start + all.len() * index / self.windows.len();
        let counted = cut(index)..cut(index + 1);
        let rows =
            counted.start.saturating_sub(MARGIN).max(all.start)..all.end.min(counted.end + MARGIN);
        self.windows[index].get_or_init(|| Piece::new(data, &[rows], counted))
    }
}
