//! What the search needs from a model.

use crate::{Data, Model, Prior, Random, Result};

/// The data that a search runs on: all of them, or a subsample.
#[non_exhaustive]
pub struct Problem<'a, 'data, M: Model> {
    /// The rows.
    pub data: Data<'data>,
    /// The same rows, after [`Model::prepare`].
    pub prepared: &'a M::Prepared<'data>,
    /// The scales of the full data, which are there even if the fit uses no prior.
    pub prior: &'a Prior,
}

/// What a search costs and how much of it is worthwhile. Costs are rough CPU cycles.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// The cost of one row in an E-step.
    pub per_row: f64,
    /// The cost of an update apart from its rows.
    pub per_update: f64,
    /// The number of starts, unless the caller or the budget says otherwise.
    pub starts: usize,
    /// The number of moves in a row that may fail before the search gives up; 0 for no moves.
    pub patience: usize,
}

/// A model that can propose where EM should start. `self` is a template: it gives the shape and
/// the fixed fields.
pub trait Start: Model {
    /// Whether the order of the rows is irrelevant, so that large data can be sampled row by row.
    const INDEPENDENT_ROWS: bool = false;

    /// What to spend on a search of these data.
    fn effort(&self, data: Data<'_>) -> Effort;

    /// Start number `index`, from 0. The first should be the most reliable.
    fn draw(&self, problem: &Problem<Self>, index: usize, random: &mut Random) -> Result<Self>;

    /// A start that differs from the fit `best` in a few components.
    fn perturb(&self, best: &Self, _problem: &Problem<Self>, _random: &mut Random) -> Result<Self> {
        Ok(best.clone())
    }
}
