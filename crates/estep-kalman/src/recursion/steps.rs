//! The steps of the covariance recursion along a sequence.
//!
//! They depend on which cells are observed, but not on their values. So a steady step serves a
//! whole run of rows, and a sequence that starts like the one before it reuses its steps.

use super::step::{GAINS, Given, LINK, Step, Stepper};
use crate::model::Lgssm;
use crate::model::reduction::Readings;
use crate::tiles::{Tile, ZERO_TILE};

/// The most bytes of links that are held. Earlier ones are recomputed when the smoother gets there.
const LINK_BYTES: usize = if cfg!(test) { 1 << 12 } else { 64 << 20 };
/// The most steps that one sequence passes on to the next.
const SHARED_STEPS: usize = 512;

#[derive(Clone, Copy, Debug)]
struct Entry {
    /// Equal for rows with the same observed cells.
    pattern: usize,
    /// Where to find their [`Readings`].
    group: usize,
    step: Step,
}

#[derive(Debug, Default)]
pub(crate) struct Steps {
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
    pub(crate) fn reset(&mut self, model: &Lgssm, sequences: usize, look_back: bool) {
        let affordable = (LINK_BYTES / (LINK * model.tiling.area() * size_of::<Tile>())).max(2);
        self.segment_bits =
            if look_back { affordable } else { affordable.min(2 * SHARED_STEPS) }.ilog2();
        self.shared =
            if sequences > 1 { SHARED_STEPS.min(1 << (self.segment_bits - 1)) } else { 0 };
        self.entries.clear();
        self.checkpoints.clear();
        self.checkpoints.resize(model.tiling.area(), ZERO_TILE);
        self.stepper.resize(model.tiling);
    }

    /// The index of the step after `current`, or of the first step of a sequence.
    #[inline]
    pub(crate) fn advance(
        &mut self,
        model: &Lgssm,
        groups: &[Readings],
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
        let step = self.compute(model, &groups[group], index);
        self.entries.push(Entry { pattern, group, step });
        index
    }

    fn slot(&self, index: usize) -> usize {
        index & ((1 << self.segment_bits) - 1)
    }

    fn compute(&mut self, model: &Lgssm, readings: &Readings, index: usize) -> Step {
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
        let (earlier, link) = self.links.split_at_mut(link_at);
        let previous = factor_before(earlier, &self.checkpoints[self.loaded * area..], area);
        self.stepper.step(
            &Given { model, first: index == 0, readings, previous },
            link,
            &mut self.gains[gains_at..],
        )
    }

    /// The step that [`Self::advance`] has just returned, and its gains.
    #[inline]
    pub(crate) fn gains(&self, model: &Lgssm, index: usize) -> (Step, &[Tile]) {
        (
            self.entries[index].step,
            &self.gains[index.min(self.shared) * GAINS * model.tiling.area()..],
        )
    }

    /// The factor before a step, and the step's link.
    #[inline]
    pub(crate) fn link(
        &mut self,
        model: &Lgssm,
        groups: &[Readings],
        index: usize,
    ) -> (&[Tile], &[Tile]) {
        if index >> self.segment_bits != self.loaded {
            self.loaded = index >> self.segment_bits;
            for index in self.loaded << self.segment_bits
                ..self.entries.len().min((self.loaded + 1) << self.segment_bits)
            {
                self.compute(model, &groups[self.entries[index].group], index);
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
    use estep_em::{Data, seeded};
    use faer::mat;

    use crate::model::{Lgssm, Noise, System};

    /// Under test a segment has 8 steps, so these sequences are recomputed many times.
    #[test]
    fn recomputed_steps_give_the_smoother_of_the_reversed_series() {
        // A stationary chain with a symmetric transition looks the same in reverse.
        let transition = mat![[0.8, 0.1], [0.1, 0.6]];
        let noise = faer::Mat::<f64>::identity(2, 2) - &transition * &transition;
        let model =
            Lgssm::new(System::new(transition, noise, mat![[1.0, 0.4]], Noise::Spherical(0.3)))
                .unwrap();
        let mut values = model.sample(150, &mut seeded(0)).unwrap().values;
        values.iter_mut().skip(5).step_by(7).for_each(|value| *value = f64::NAN);
        let reversed: Vec<f64> = values.iter().rev().copied().collect();
        let [forward, backward] =
            [(values, [64, 3, 33, 50]), (reversed, [50, 33, 3, 64])].map(|(values, lengths)| {
                model
                    .smooth(Data::from_rows(&values, 1).unwrap().with_lengths(&lengths).unwrap())
                    .unwrap()
            });
        assert!((forward.means() - backward.means().reverse_rows()).norm_max() < 1e-12);
        assert!((0..150).all(|row| {
            (forward.covariance(row) - backward.covariance(149 - row)).norm_max() < 1e-12
        }));
    }
}
