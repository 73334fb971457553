//! Which hyperparameters a model uses, and their defaults in variational Bayes.

use super::Hyperparameter::{self, *};
use super::{Array, Hyperparameters};
use crate::tuning::TRIAL_PSEUDO_COUNT;
use crate::{ColumnSummary, Error, Prior, Result};

/// By default the prior of a mean is at least ten times as wide as its state, as in mclust.
const MEAN_ROWS: f64 = 0.01;
/// The default shape of the gamma prior on a rate, which is that of Jeffreys's prior.
const RATE_COUNTS: f64 = 0.5;

/// The hyperparameters that a model uses, which its parts list in [`crate::Model::prior_uses`].
#[derive(Clone, Debug)]
pub struct PriorUses {
    columns: usize,
    /// Each with the shape that its values must fit.
    shapes: Vec<(Hyperparameter, Vec<usize>)>,
    /// The most columns in one covariance matrix, or 1 if all are diagonal.
    side: usize,
    /// A part that has no conjugate posterior.
    obstacle: Option<&'static str>,
    /// A part whose means cannot have the prior of Gaussian means.
    other_means: Option<&'static str>,
}

impl PriorUses {
    pub(crate) fn new(columns: usize) -> Self {
        Self { columns, shapes: Vec::new(), side: 0, obstacle: None, other_means: None }
    }

    /// Lists one hyperparameter.
    pub fn add(&mut self, name: Hyperparameter, shape: &[usize]) {
        self.shapes.push((name, shape.to_vec()));
    }

    /// Lists a table of probabilities, whose pseudo-counts have this name.
    pub fn add_table(&mut self, name: Hyperparameter, shape: &[usize]) {
        self.add(name, shape);
        self.add(Counts, &[]);
    }

    /// Lists the Poisson rates of this many states.
    pub fn add_rates(&mut self, states: usize) {
        [RateCounts, RateRows].into_iter().for_each(|name| self.add(name, &[states, self.columns]));
    }

    /// Lists the Gaussian means of this many states.
    pub fn add_means(&mut self, states: usize) {
        self.add(Mean, &[states, self.columns]);
        self.add(MeanRows, &[states]);
    }

    /// Lists the covariances of this many states, in which up to `side` columns are correlated.
    pub fn add_covariances(&mut self, states: usize, side: usize) {
        let columns = self.columns;
        self.add(Ridge, &[columns]);
        self.add(Floor, &[columns]);
        self.add(Shrink, &[]);
        self.add(Scatter, &[states, columns, columns]);
        self.add(Squares, &[states, columns]);
        self.add(ScatterRows, &[states]);
        self.side = self.side.max(side);
    }

    /// Says that the model has a `part`, such as `"durations"`, that rules out variational Bayes.
    pub fn has_no_posterior(&mut self, part: &'static str) {
        self.obstacle.get_or_insert(part);
    }

    /// Says that a `part` has Gaussian covariances, but means for which no prior is conjugate.
    pub fn has_other_means(&mut self, part: &'static str) {
        self.other_means = Some(part);
        self.has_no_posterior(part);
    }

    pub(super) fn shape(&self, name: Hyperparameter) -> Option<&[usize]> {
        self.shapes.iter().find(|(other, _)| *other == name).map(|(_, shape)| &shape[..])
    }

    /// Checks that the model uses all that is `chosen`, and adds the defaults.
    pub(crate) fn complete(
        &self,
        mut chosen: Hyperparameters,
        is_variational: bool,
        prior: &Prior,
    ) -> Result<Hyperparameters> {
        if let Some(part) = self.other_means.filter(|_| chosen.get(MeanRows).is_some()) {
            return Err(MeanRows.error(format!("it is for Gaussian means, and not for {part}")));
        }
        for (name, array) in chosen.iter() {
            if self.shape(name).is_none() {
                return Err(name.error("this model has no parameter that it is a prior for"));
            }
            let mut needed = self.shapes.iter().filter(|(other, _)| *other == name);
            if let Some((_, shape)) = needed.find(|(_, shape)| !array.fits(shape)) {
                let given = array.shape();
                return Err(name.error(match shape[..] {
                    [] => format!("it must be one number, not of the shape {given:?}"),
                    _ => format!("its shape is {given:?}, which does not fit {shape:?}"),
                }));
            }
        }
        if chosen.get(Sticks).is_some() && (!is_variational || chosen.get(WeightCounts).is_some()) {
            return Err(Sticks.error("it is for variational Bayes, in place of weight_counts"));
        }
        if let Some(part) = self.obstacle.filter(|_| is_variational) {
            let reason = format!(
                "it is for mixtures and HMMs of Gaussian, Bernoulli, categorical, multinomial or \
                 Poisson states, and not for {part}"
            );
            return Err(Error::parameter("variational", reason));
        }
        for (name, shape) in &self.shapes {
            let is_needed = is_variational || (*name == Mean && chosen.get(MeanRows).is_some());
            if is_needed
                && chosen.get(*name).is_none()
                && let Some(values) = self.default(*name, shape, &chosen, prior.columns())
            {
                chosen = chosen.with(*name, values)?;
            }
        }
        if is_variational {
            self.require_proper(&chosen)?;
        }
        Ok(chosen)
    }

    /// The defaults follow the scale of each column, so that units and offsets do not matter.
    fn default(
        &self,
        name: Hyperparameter,
        shape: &[usize],
        chosen: &Hyperparameters,
        columns: &[ColumnSummary],
    ) -> Option<Array> {
        let each =
            |value: &dyn Fn(&ColumnSummary) -> f64| Vec::from_iter(columns.iter().map(value));
        Some(match name {
            WeightCounts if chosen.get(Sticks).is_some() => return None,
            WeightCounts | InitialCounts | TransitionCounts | ComponentCounts | SymbolCounts
                if chosen.get(Counts).is_some() =>
            {
                return None;
            }
            // One imaginary row in all, which lets a state that is not needed fall to no weight.
            WeightCounts | InitialCounts | TransitionCounts | ComponentCounts => {
                (*shape.last()? as f64).recip().into()
            }
            SymbolCounts => TRIAL_PSEUDO_COUNT.into(),
            RateCounts => RATE_COUNTS.into(),
            // The prior mean of a rate is then the root mean square of its column.
            RateRows => {
                each(&|x| RATE_COUNTS / x.mean.hypot(x.variance.sqrt()).max(RATE_COUNTS)).into()
            }
            Mean => each(&|column| column.mean).into(),
            // Clusters that are far apart need a wider prior, or their distance would inflate them.
            MeanRows => {
                let narrowness = each(&|column| column.spread.powi(2) / column.variance);
                (MEAN_ROWS * narrowness.into_iter().fold(1.0, f64::min)).into()
            }
            // K states share the volume of the data.
            Squares if chosen.get(Scatter).is_none() => {
                let share = (shape[0] as f64).powf(-2.0 / columns.len() as f64);
                let squares = |column: &ColumnSummary| match column.variance > 0.0 {
                    true => share * column.spread.powi(2),
                    false => column.variance_floor(),
                };
                each(&squares).into()
            }
            // The fewest whole rows that give a covariance a prior mean, which is then Ψ₀.
            ScatterRows => (self.side as f64 + 2.0).into(),
            _ => return None,
        })
    }

    /// The evidence exists only under a prior that integrates to 1.
    fn require_proper(&self, chosen: &Hyperparameters) -> Result<()> {
        if let Some(scatter) = chosen.get(Scatter).filter(|_| chosen.get(Squares).is_none())
            && !scatter.has_eigenvalues_above(1e-13, self.columns)
        {
            return Err(
                Scatter.error("variational Bayes needs matrices that are positive definite")
            );
        }
        for (name, array) in chosen.iter() {
            let least = match name {
                Ridge | Shrink | Floor | Sticky | Mean | Scatter => continue,
                Squares if chosen.get(Scatter).is_some() => continue,
                ScatterRows => self.side as f64 - 1.0,
                _ => 0.0,
            };
            if let Some(bad) = array.values().iter().find(|&&value| value <= least) {
                return Err(
                    name.error(format!("variational Bayes needs more than {least}, not {bad}"))
                );
            }
        }
        Ok(())
    }
}
