//! The steps of the covariance recursion along a sequence.
//!
//! They depend on which cells are observed, but not on their values. So a steady step serves a
//! whole run of rows, and a sequence that starts like the one before it reuses its steps.
//! Neither holds if the model varies with time.

use estep_numeric::{Data, Result};

use super::row_reader::RowReader;
use super::step::{GAINS, Given, LINK, Step, Stepper};
use crate::model::Kalman;
use crate::model::reduction::Readings;
use crate::schedule::piece::COMPLETE;
use crate::tiles::{Tile, ZERO_TILE};

/// The most bytes of links (each step's S', J and V) that are held. Earlier links are recomputed from
/// checkpoints when the smoother reaches them.
const LINK_BYTES: usize = if cfg!(test) { 1 << 12 } else { 64 << 20 };
/// The most steps that one sequence passes on to the next.
const SHARED_STEPS: usize = 512;

#[derive(Clone, Copy, Debug)]
struct Entry {
    /// Equal for rows with the same observed cells.
    pattern: usize,
    /// Where to find their [`Readings`]. If the model varies, this is the row of the data.
    group: usize,
    step: Step,
}

#[derive(Debug, Default)]
pub(crate) struct Steps {
    /// One for each group of the piece, if the model is constant.
    pub(crate) readings: Vec<Readings>,
    /// If it varies, a copy that holds the matrices of the latest step, and that row's readings.
    at_row: Option<Kalman>,
    reader: RowReader,
    entries: Vec<Entry>,
    /// The gains of the first `shared` steps, and then of the latest one.
    gains: Vec<Tile>,
    shared: usize,
    /// The links of segment number `loaded`, where a segment has 2^`segment_bits` steps.
    links: Vec<Tile>,
    loaded: usize,
    segment_bits: u32,
    /// The factor before the first step of each segment.
    checkpoints: Vec<Tile>,
    stepper: Stepper,
}

impl Steps {
    /// Forgets all steps. Few links are held unless a smoother will `look_back`.
    pub(crate) fn reset(&mut self, model: &Kalman, sequences: usize, look_back: bool) {
        let affordable = (LINK_BYTES / (LINK * model.tiling.area() * size_of::<Tile>())).max(2);
        self.segment_bits =
            if look_back { affordable } else { affordable.min(2 * SHARED_STEPS) }.ilog2();
        let is_shared = sequences > 1 && !model.is_varying();
        self.shared = if is_shared { SHARED_STEPS.min(1 << (self.segment_bits - 1)) } else { 0 };
        self.at_row = model.is_varying().then(|| model.clone());
        self.reader.reset();
        self.entries.clear();
        self.checkpoints.clear();
        self.checkpoints.resize(model.tiling.area(), ZERO_TILE);
        self.stepper.resize(model.tiling);
    }

    /// Makes room for the links of about this many steps. Growing bit by bit would copy them often.
    pub(crate) fn reserve(&mut self, model: &Kalman, steps: usize) {
        let tiles = steps.min(1 << self.segment_bits) * LINK * model.tiling.area();
        self.links.reserve(tiles.saturating_sub(self.links.len()));
    }

    /// Shows `visit` the steps of a constant model over complete rows, each with its gains, until
    /// one is steady or there are `most` of them.
    pub(crate) fn of_complete_rows(
        &mut self,
        model: &Kalman,
        most: usize,
        visit: &mut dyn FnMut(Step, &[Tile]),
    ) {
        self.reset(model, 1, false);
        self.at_row = None;
        self.readings.resize_with(1, Readings::default);
        model.reduction.describe(model.states(), model.tiling, &mut self.readings[0]);
        for index in 0..most {
            self.advance(model, index.checked_sub(1), (COMPLETE, 0));
            let (_, _, step, gains) = self.latest(model, index);
            visit(step, gains);
            if step.steady {
                break;
            }
        }
    }

    /// For a time-varying model, sets the matrices to those of `row`, and collapses that row into its
    /// `slot`. Returns the part of the row's log-density that does not depend on the state.
    #[inline]
    pub(crate) fn enter_row(
        &mut self,
        data: Data<'_>,
        (row, first): (usize, bool),
        slot: &mut [f64],
    ) -> Result<f64> {
        self.move_to(data, row).map_err(|error| error.after_rows(row))?;
        let cells = [data.row(row), data.input(row)];
        Ok(self.at_row.as_ref().map_or(0.0, |model| self.reader.reduce(model, first, cells, slot)))
    }

    #[inline]
    fn move_to(&mut self, data: Data<'_>, row: usize) -> Result<()> {
        if let Some(model) = &mut self.at_row {
            model.set_inputs(data.input(row))?;
            self.reader.select(model, data.row(row));
        }
        Ok(())
    }

    /// The index of the step after `current`, or of the first step of a sequence. The step is computed
    /// only if it is new: a steady step is its own successor while the `pattern` of observed cells
    /// stays the same, and the first steps of the previous sequence are reused as long as the patterns
    /// match.
    #[inline]
    pub(crate) fn advance(
        &mut self,
        model: &Kalman,
        current: Option<usize>,
        (pattern, group): (usize, usize),
    ) -> usize {
        let index = match current {
            Some(index)
                if self.entries[index].step.steady && self.entries[index].pattern == pattern =>
            {
                return index;
            }
            Some(index) => index + 1,
            None => {
                self.entries.truncate(if self.loaded == 0 { self.shared } else { 0 });
                self.loaded = 0;
                0
            }
        };
        if self.entries.get(index).is_some_and(|entry| entry.pattern == pattern) {
            return index;
        }
        self.entries.truncate(index);
        if index >> self.segment_bits > self.loaded {
            let area = model.tiling.area();
            let last = self.slot(index - 1) * LINK * area;
            self.loaded += 1;
            self.checkpoints.truncate(self.loaded * area);
            self.checkpoints.extend_from_slice(&self.links[last..last + area]);
        }
        let mut step = self.compute(model, group, index);
        step.steady &= self.at_row.is_none();
        self.entries.push(Entry { pattern, group, step });
        index
    }

    fn slot(&self, index: usize) -> usize {
        index & ((1 << self.segment_bits) - 1)
    }

    fn compute(&mut self, model: &Kalman, group: usize, index: usize) -> Step {
        let area = model.tiling.area();
        let (link_at, gains_at) =
            (self.slot(index) * LINK * area, index.min(self.shared) * GAINS * area);
        for (tiles, end) in
            [(&mut self.links, link_at + LINK * area), (&mut self.gains, gains_at + GAINS * area)]
        {
            if tiles.len() < end {
                tiles.resize(end, ZERO_TILE);
            }
        }
        let (model, readings) = match &self.at_row {
            Some(at_row) => (at_row, &self.reader.readings),
            None => (model, &self.readings[group]),
        };
        let (earlier, link) = self.links.split_at_mut(link_at);
        let previous = factor_before(earlier, &self.checkpoints[self.loaded * area..], area);
        self.stepper.step(
            &Given { model, first: index == 0, readings, previous },
            link,
            &mut self.gains[gains_at..],
        )
    }

    /// For the step that [`Self::advance`] has just returned: the model at its rows, their
    /// readings, the step and its gains.
    #[inline]
    pub(crate) fn latest<'a>(
        &'a self,
        model: &'a Kalman,
        index: usize,
    ) -> (&'a Kalman, &'a Readings, Step, &'a [Tile]) {
        let Entry { group, step, .. } = self.entries[index];
        let gains = &self.gains[index.min(self.shared) * GAINS * model.tiling.area()..];
        match &self.at_row {
            Some(at_row) => (at_row, &self.reader.readings, step, gains),
            None => (model, &self.readings[group], step, gains),
        }
    }

    /// The factor S before a step, and the step's link (S', J, V). If the step's segment is not the one
    /// in memory, the segment is recomputed from its checkpoint.
    #[inline]
    pub(crate) fn link(
        &mut self,
        model: &Kalman,
        data: Data<'_>,
        index: usize,
    ) -> (&[Tile], &[Tile]) {
        if index >> self.segment_bits != self.loaded {
            self.loaded = index >> self.segment_bits;
            for index in self.loaded << self.segment_bits
                ..self.entries.len().min((self.loaded + 1) << self.segment_bits)
            {
                let group = self.entries[index].group;
                self.move_to(data, group).expect("the filter has accepted these inputs");
                self.compute(model, group, index);
            }
        }
        let area = model.tiling.area();
        let (earlier, link) = self.links.split_at(self.slot(index) * LINK * area);
        (factor_before(earlier, &self.checkpoints[self.loaded * area..], area), link)
    }
}

/// The factor in the last of the `earlier` links of a segment, or else in its checkpoint.
#[inline]
fn factor_before<'a>(earlier: &'a [Tile], checkpoint: &'a [Tile], area: usize) -> &'a [Tile] {
    &earlier.len().checked_sub(LINK * area).map_or(checkpoint, |last| &earlier[last..])[..area]
}

#[cfg(test)]
mod tests {
    use crate::{Data, Field, Kalman, Noise, System, Varying};

    /// Under test a segment has 8 steps, so these sequences are recomputed many times.
    #[test]
    fn recomputed_steps_give_the_smoother_of_the_reversed_series() {
        // With a symmetric A and Q = I − A², the chain is stationary and looks the same in reverse.
        let (transition, noise) = ([[0.8, 0.1], [0.1, 0.6]], [[0.35, -0.14], [-0.14, 0.63]]);
        let system = System::new(transition, noise, [[1.0, 0.4]], Noise::Spherical(0.3));
        let loading = Varying { field: Field::Observation, position: [0, 1], input: 0 };
        for varying in [vec![], vec![loading]] {
            let model = Kalman::new(System { varying, ..system.clone() }).unwrap();
            let value = |t: usize| if t % 7 == 5 { f64::NAN } else { ((t * t) as f64).sin() };
            let smooth = |rows: Vec<usize>, lengths: [usize; 4]| {
                let values: Vec<f64> = rows.iter().map(|&t| value(t)).collect();
                let inputs: Vec<f64> = rows.iter().map(|&t| (t as f64).cos()).collect();
                let (data, each) = (Data::from_rows(&values, 1)?, model.input_columns());
                model.smooth(data.with_lengths(&lengths)?.with_inputs(&inputs[..150 * each], each)?)
            };
            let forward = smooth((0..150).collect(), [64, 3, 33, 50]).unwrap();
            let backward = smooth((0..150).rev().collect(), [50, 33, 3, 64]).unwrap();
            let agree = |a: &[f64], b: &[f64]| a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-12);
            for row in 0..150 {
                assert!(agree(forward.means().row(row), backward.means().row(149 - row)));
                assert!(agree(forward.covariance(row), backward.covariance(149 - row)));
            }
        }
    }
}
