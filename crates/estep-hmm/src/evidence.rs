//! A family's log-densities of some data, as `estep-markov` asks for them: a block at a time.

use estep_em::Data;
use estep_family::Family;
use estep_family::parts::{Packed, Workspace};
use estep_markov::{Block, Evidence, Sequences, Strip};
use estep_regression::parts::LogitBlock;

/// Data that are ready for an [`Hmm`](crate::Hmm)'s E-steps.
#[derive(Debug)]
pub struct HmmData<'a, P> {
    pub(crate) data: Data<'a>,
    pub(crate) packed: Packed<P>,
    pub(crate) sequences: Sequences,
    pub(crate) observations: f64,
    pub(crate) rows_after_gaps: usize,
}

/// The working memory that stays with a thread's [`Block`].
#[derive(Default)]
pub(crate) struct Scratch {
    family: Workspace,
    pub(crate) logits: LogitBlock,
}

/// The family's working memory, with the block's rows selected.
pub(crate) fn workspace(block: &mut Block) -> &mut Workspace {
    let (rows, Scratch { family, .. }) = block.with_scratch();
    family.select(rows.iter().copied());
    family
}

/// A family together with data that were prepared for it.
pub(crate) struct Emissions<'a, F: Family> {
    pub(crate) family: &'a F,
    pub(crate) prepared: &'a HmmData<'a, F::Packed>,
}

impl<F: Family> Evidence for Emissions<'_, F> {
    fn states(&self) -> usize {
        self.family.states()
    }

    fn sequences(&self) -> &Sequences {
        &self.prepared.sequences
    }

    fn log_densities(&self, block: &mut Block, out: &mut [Strip]) {
        let HmmData { data, packed, .. } = self.prepared;
        packed.log_densities(self.family, *data, workspace(block), out);
    }
}
