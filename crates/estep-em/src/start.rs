//! What the search needs from a model.

use crate::{Data, Em, Model, Prior, Random, Result};

/// The data that starts and moves are made from: all of them, or a subsample.
#[non_exhaustive]
pub struct Problem<'a, 'data, M: Model> {
    /// The rows. Those of a subsample may have weights, even if the model takes none.
    pub data: Data<'data>,
    /// The same rows, after [`Model::prepare`].
    pub prepared: &'a M::Prepared<'data>,
    /// The scales of the full data, which are there even if the fit uses no prior.
    pub prior: &'a Prior,
    /// The caller's options. A start that fits a simpler model uses them, so that it too can be
    /// shortened or interrupted.
    pub em: &'a Em,
}

impl<'a, 'data, M: Model> Problem<'a, 'data, M> {
    /// The same problem for a model inside `M`, which prepares the rows in another way.
    pub fn for_inner<N: Model>(&self, prepared: &'a N::Prepared<'data>) -> Problem<'a, 'data, N> {
        Problem { data: self.data, prepared, prior: self.prior, em: self.em }
    }
}

/// What a search costs and how much of it is worthwhile. Costs are rough CPU cycles.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// The cost of one row in an E-step.
    pub per_row: f64,
    /// The cost of an update apart from its rows.
    pub per_update: f64,
    /// The log-likelihood that one more state is expected to gain by fitting noise: half a nat per
    /// parameter.
    pub chance: f64,
    /// The search ends when this many consecutive runs have together gained less than `chance`, or less
    /// than a nat. It is 0 if there is only one optimum.
    pub patience: usize,
}

/// The moves that might improve a fit.
#[derive(Clone, Debug)]
pub struct Moves<M> {
    /// Starts that differ from the fit in a few states, the most promising first.
    pub starts: Vec<M>,
    /// Whether removing any state would lose far more than splitting any other would gain. The search then
    /// ends unless one of these starts gains.
    pub settled: bool,
}

impl<M> Default for Moves<M> {
    fn default() -> Self {
        Self { starts: Vec::new(), settled: false }
    }
}

/// How much one row deserves a place in a subsample, according to a fitted model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interest {
    /// The mean log-density of the rows in this row's state, minus the log-density of this row.
    pub surprise: f64,
    /// The inverse of its state's share of the rows, so that every state is sampled alike.
    pub rarity: f64,
}

/// A model that can propose where EM should start.
pub trait Start: Model {
    /// The number of consecutive rows that a subsample keeps together: 1 if rows are independent,
    /// and then the model must take row weights.
    fn window(&self) -> usize;

    /// What to spend on a search of these data.
    fn effort(&self, data: Data<'_>) -> Effort;

    /// Start number `index`, from 0, with the shape and the fixed fields of this template.
    /// The first should be the most reliable.
    fn draw(&self, problem: &Problem<Self>, index: usize, random: &mut Random) -> Result<Self>;

    /// The moves that might improve this fit.
    fn moves(&self, _problem: &Problem<Self>, _random: &mut Random) -> Result<Moves<Self>> {
        Ok(Moves::default())
    }

    /// How much each row deserves a place in the subsample from which this fit's moves are made.
    fn interest(&self, data: Data<'_>, _prepared: &Self::Prepared<'_>) -> Result<Vec<Interest>> {
        Ok(vec![Interest { surprise: 0.0, rarity: 1.0 }; data.rows()])
    }
}
