//! A bounded, weighted copy of large data, which merges in any order.
//!
//! Rows are drawn in windows of consecutive rows, by priority sampling. The size s of a window is the sum
//! of weight × rarity over its rows. It gets the key u / s, with u uniform on (0, 1), and the windows with
//! the smallest keys are kept. If τ is the smallest key left out, then weighting each kept window by max(1,
//! 1 / (τ s)) makes every sum unbiased. The windows that a model explains worst are kept too, with a weight
//! of 1, since a few rows in a million may need a state of their own.

use std::collections::HashMap;
use std::ops::Range;

use estep_numeric::parallel;

use crate::survey::scramble;
use crate::{Data, Interest, Merge, Result, Rows, SparseRows, Start};

/// The rows that one thread looks at in one go, which bounds the memory of a draw.
const PIECE: usize = 1 << 15;

/// Which rows a [`Subsample`] is to hold.
#[derive(Clone, Copy, Debug)]
pub struct Plan<'a, M> {
    /// The model, which refuses rows that do not suit it.
    pub model: &'a M,
    /// Whether it is a fit, whose [`Start::interest`] is to guide the draw, rather than a template.
    pub fitted: bool,
    /// The number of rows to draw at random. Up to as many again are chosen for their surprise.
    pub rows: usize,
    /// The seed of the draw.
    pub seed: u64,
}

/// Consecutive rows of one sequence.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Window {
    chunk: usize,
    rows: Range<usize>,
    opens_sequence: bool,
    size: f64,
    key: f64,
    surprise: f64,
    /// Whether it is among the most surprising, and so is kept with a weight of 1.
    certain: bool,
    /// The values, inputs and weight of each row in turn. The values of sparse data are not here.
    cells: Vec<f64>,
    /// The stored cells of each row, if the data are sparse.
    sparse: Vec<Vec<(u32, f64)>>,
    labels: Vec<Option<usize>>,
}

/// The result of [`Plan::draw`]. Those of one plan merge.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Subsample {
    wanted: usize,
    columns: usize,
    input_columns: usize,
    windows: Vec<Window>,
    /// τ, or ∞ if nothing has been left out.
    threshold: f64,
}

impl<M: Start> Plan<'_, M> {
    /// The subsample of one chunk. Chunks that are to be merged need different numbers.
    pub fn draw(&self, chunk: Data<'_>, number: usize) -> Result<Subsample> {
        let (length, starts) = (self.model.window(), chunk.sequences().map(|rows| rows.start));
        let starts: Vec<usize> = starts.collect();
        // A piece begins where a window of its sequence does.
        let cut = |piece: usize| match piece * PIECE {
            row if row >= chunk.rows() => chunk.rows(),
            row => row - (row - starts[starts.partition_point(|&start| start <= row) - 1]) % length,
        };
        parallel::sum(chunk.rows().div_ceil(PIECE), |piece| {
            let rows = cut(piece)..cut(piece + 1);
            let inside = &starts[starts.partition_point(|&start| start < rows.start)..];
            let inside = &inside[..inside.partition_point(|&start| start < rows.end)];
            self.draw_piece(chunk, number, rows.clone(), inside)
                .map_err(|error| error.after_rows(rows.start))
        })
    }

    /// `starts` are the rows among `rows` at which sequences start.
    fn draw_piece(
        &self,
        chunk: Data<'_>,
        number: usize,
        rows: Range<usize>,
        starts: &[usize],
    ) -> Result<Subsample> {
        let mut bounds: Vec<usize> = [&[rows.start], starts, &[rows.end]].concat();
        bounds.dedup();
        let lengths: Vec<usize> = bounds.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let interest = match rows.is_empty() {
            true => Vec::new(),
            false => self.interest(chunk.slice(rows.clone())?.with_lengths(&lengths)?)?,
        };

        let (length, stream) = (self.model.window(), scramble(scramble(self.seed) ^ number as u64));
        let window = |span: Range<usize>| {
            let (mut size, mut surprise) = (0.0, 0.0);
            for row in span.clone().filter(|&row| chunk.weight(row) > 0.0 && !chunk.is_blank(row)) {
                let interest = interest[row - rows.start];
                size += chunk.weight(row) * interest.rarity;
                surprise += interest.surprise;
            }
            let uniform = (scramble(stream.wrapping_add(span.start as u64)) >> 11) as f64 + 1.0;
            Window {
                chunk: number,
                opens_sequence: starts.binary_search(&span.start).is_ok(),
                rows: span,
                size,
                key: uniform / (1u64 << 53) as f64 / size,
                surprise,
                certain: false,
                cells: Vec::new(),
                sparse: Vec::new(),
                labels: Vec::new(),
            }
        };
        let spans = bounds.windows(2).flat_map(|pair| {
            (pair[0]..pair[1]).step_by(length).map(|first| first..pair[1].min(first + length))
        });
        let mut sample = Subsample {
            wanted: self.rows,
            columns: chunk.columns(),
            input_columns: chunk.input_columns(),
            windows: spans.map(window).collect(),
            threshold: f64::INFINITY,
        };
        sample.thin();
        let width = if chunk.is_sparse() { 0 } else { chunk.columns() };
        for Window { rows, cells, sparse, labels, .. } in &mut sample.windows {
            cells.reserve_exact(rows.len() * (width + chunk.input_columns() + 1));
            for row in rows.clone() {
                match chunk.sparse_row(row) {
                    Some((columns, values)) => {
                        sparse.push(columns.iter().copied().zip(values.iter().copied()).collect());
                    }
                    None => cells.extend(chunk.row(row)),
                }
                cells.extend(chunk.input(row).iter().chain([&chunk.weight(row)]));
            }
            labels.extend(chunk.labels().map_or(&[][..], |all| &all[rows.clone()]));
        }
        Ok(sample)
    }

    /// Before there is a fit, the first few rows with each label are kept for certain, so that every
    /// labelled state has rows in the subsample.
    fn interest(&self, data: Data<'_>) -> Result<Vec<Interest>> {
        let prepared = self.model.prepare(data)?;
        if self.fitted {
            return self.model.interest(data, &prepared);
        }
        let mut seen = HashMap::new();
        let surprise = |row: usize| {
            let label = data.labels().and_then(|labels| labels[row])?;
            Some(1.0 / *seen.entry(label).and_modify(|count| *count += 1.0).or_insert(1.0))
        };
        let surprises = (0..data.rows()).map(surprise);
        Ok(surprises
            .map(|surprise| Interest { surprise: surprise.unwrap_or(0.0), rarity: 1.0 })
            .collect())
    }
}

impl Subsample {
    /// Keeps the windows with the smallest keys, and those with the largest surprise, about `wanted` rows
    /// of each.
    fn thin(&mut self) {
        let (windows, wanted) = (&self.windows, self.wanted);
        // The first windows in ascending order of `rank` that together have `wanted` rows, and the rank of
        // the next window.
        let leading = |rank: &dyn Fn(&Window) -> f64| {
            let mut order: Vec<(f64, usize)> = windows.iter().map(rank).zip(0..).collect();
            let place = |index: usize| (windows[index].chunk, windows[index].rows.start);
            let compare = |a: &(f64, usize), b: &(f64, usize)| {
                a.0.total_cmp(&b.0).then_with(|| place(a.1).cmp(&place(b.1)))
            };
            if wanted < order.len() {
                order.select_nth_unstable_by(wanted, compare);
                order.truncate(wanted + 1);
            }
            order.sort_unstable_by(compare);
            let mut rows = 0;
            let count = order.iter().take_while(|(_, index)| {
                rows += windows[*index].rows.len();
                rows - windows[*index].rows.len() < wanted
            });
            let count = count.count();
            let next = order.get(count).map_or(f64::INFINITY, |next| next.0);
            order.truncate(count);
            (order, next)
        };
        let (drawn, next) = leading(&|window| window.key);
        let any_surprise = windows.iter().any(|window| window.surprise > 0.0);
        let surprising =
            if any_surprise { leading(&|window| -window.surprise).0 } else { Vec::new() };

        self.threshold = self.threshold.min(next);
        let mut kept = vec![false; windows.len()];
        self.windows.iter_mut().for_each(|window| window.certain = false);
        drawn.into_iter().for_each(|(_, index)| kept[index] = true);
        for (_, index) in surprising.into_iter().filter(|(rank, _)| *rank < 0.0) {
            (kept[index], self.windows[index].certain) = (true, true);
        }
        let mut kept = kept.into_iter();
        self.windows.retain(|_| kept.next() == Some(true));
        // One subsample is alive at each level of the tree of merges, so give the spare memory back.
        self.windows.shrink_to_fit();
    }

    /// The rows in their order in the data, weighted to stand for all of it.
    pub fn into_rows(mut self) -> Rows {
        self.windows.sort_unstable_by_key(|window| (window.chunk, window.rows.start));
        let Self { columns, input_columns, .. } = self;
        let mut rows = Rows { columns, input_columns, ..Rows::default() };
        let is_sparse = self.windows.iter().all(|window| !window.sparse.is_empty());
        rows.sparse = is_sparse.then(|| SparseRows::new(columns));
        let labelled = self.windows.iter().any(|window| !window.labels.is_empty());
        let mut end = None;
        for window in self.windows {
            let follows = end == Some((window.chunk, window.rows.start)) && !window.opens_sequence;
            match rows.lengths.last_mut().filter(|_| follows) {
                Some(length) => *length += window.rows.len(),
                None => rows.lengths.push(window.rows.len()),
            }
            end = Some((window.chunk, window.rows.end));
            let sure = window.certain || window.size == 0.0;
            let scale = if sure { 1.0 } else { (self.threshold * window.size).recip().max(1.0) };
            let width = if window.sparse.is_empty() { columns } else { 0 };
            for cells in window.cells.chunks_exact(width + input_columns + 1) {
                rows.values.extend(&cells[..width]);
                rows.inputs.extend(&cells[width..][..input_columns]);
                rows.weights.push(scale * cells[width + input_columns]);
            }
            for cells in window.sparse {
                if let Some(matrix) = &mut rows.sparse {
                    matrix.push(cells);
                } else {
                    // Some other chunk was dense.
                    let first = rows.values.len();
                    rows.values.resize(first + columns, 0.0);
                    cells.into_iter().for_each(|(j, x)| rows.values[first + j as usize] = x);
                }
            }
            rows.labels.extend(window.labels);
            if labelled {
                rows.labels.resize(rows.weights.len(), None);
            }
        }
        rows
    }
}

impl Merge for Subsample {
    fn merge(&mut self, other: Self) {
        self.windows.extend(other.windows);
        self.threshold = self.threshold.min(other.threshold);
        self.thin();
    }
}
