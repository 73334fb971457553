//! The forward pass alone, in memory that does not grow with the rows.

use std::ops::Range;

use estep_logspace::strip::Strip;
use estep_numeric::Result;

use super::forward::Forward;
use crate::block::{Buffers, blocks};
use crate::chain::{Spells, Trellis};
use crate::posterior::{Expectation, Filtered, Posterior, Visit};

/// A filter that is fed one row at a time.
#[derive(Clone, Debug)]
pub(crate) struct SpellFilter {
    pub(crate) forward: Forward,
    pub(crate) probabilities: Vec<f64>,
    log_densities: Vec<Strip>,
}

impl SpellFilter {
    pub(crate) fn new(spells: Spells<'_>) -> Self {
        Self {
            forward: Forward::new(spells, &mut Buffers::default()),
            probabilities: spells.initial.to_vec(),
            log_densities: vec![Strip::default(); spells.initial.len()],
        }
    }

    /// See [`Forward::observe`].
    pub(crate) fn update(&mut self, is_start: bool, log_densities: &[f64]) -> Option<f64> {
        self.log_densities.iter_mut().zip(log_densities).for_each(|(strip, log)| strip[0] = *log);
        let log_density = self.forward.observe(is_start, &self.log_densities)?;
        self.probabilities.clear();
        self.probabilities.extend(self.forward.records.iter().map(|record| record.probability));
        Some(log_density)
    }
}

/// Gives `visit` the filtered probabilities of some whole sequences.
pub(super) fn filter(
    trellis: Trellis<'_>,
    spells: Spells<'_>,
    rows: Range<usize>,
    buffers: &mut Buffers,
    visit: &mut Visit,
) -> Result<Expectation> {
    let (mut forward, states) = (Forward::new(spells, &mut Buffers::default()), trellis.states);
    let mut found = Expectation::zero(states, ());
    for rows in blocks(rows) {
        forward.forget();
        found.objective += forward.read(trellis, rows, buffers)?;
        for (slot, records) in forward.records.chunks(states).enumerate() {
            let strips = buffers.states.iter_mut().zip(records);
            strips.for_each(|(strip, record)| strip[slot] = record.probability);
        }
        let (block, states) = (&mut buffers.block, &mut buffers.states[..states]);
        visit(Posterior { block, states, transitions: &[], moves: &[] });
    }
    Ok(found)
}

/// Gives `visit` what the filter knows after one row after another.
pub(crate) fn filter_each(
    trellis: Trellis<'_>,
    spells: Spells<'_>,
    visit: &mut dyn FnMut(Filtered<'_>),
) -> Result<()> {
    let mut forward = Forward::new(spells, &mut Buffers::default());
    let (mut probabilities, mut endings) = (Vec::new(), Vec::new());
    for rows in blocks(0..trellis.sequences.rows) {
        forward.forget();
        trellis.sequences.buffers.with(|buffers| forward.read(trellis, rows.clone(), buffers))?;
        let each = forward.records.chunks(trellis.states).zip(forward.predictive.iter());
        for (row, (records, &log_density)) in rows.zip(each) {
            probabilities.splice(.., records.iter().map(|record| record.probability));
            endings.splice(.., records.iter().map(|record| record.ends));
            visit(Filtered { row, log_density, probabilities: &probabilities, endings: &endings });
        }
    }
    Ok(())
}

/// [`Forward::endings_ahead`] after each sequence, for its number of `steps`.
pub(crate) fn endings_ahead(
    trellis: Trellis<'_>,
    spells: Spells<'_>,
    steps: &dyn Fn(usize) -> usize,
) -> Result<Vec<Vec<f64>>> {
    let mut forward = Forward::new(spells, &mut Buffers::default());
    let after = |(sequence, rows)| {
        for rows in blocks(rows).filter(|_| steps(sequence) > 0) {
            forward.forget();
            trellis.sequences.buffers.with(|buffers| forward.read(trellis, rows, buffers))?;
        }
        forward.endings_ahead(steps(sequence))
    };
    trellis.sequences.iter().enumerate().map(after).collect()
}
