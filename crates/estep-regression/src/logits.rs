//! Probabilities of the states that depend on covariates.

use estep_family::Hyperparameter::Counts;
use estep_family::faer::{Mat, MatRef};
use estep_family::parts::{NO_WEIGHT, Stochastic, softmax};
use estep_family::{
    Coordinates, Data, Error, Field, FieldSpec, Merge, Parameters, Prior, Result, Strip,
};
use estep_logspace::kernel;
use estep_logspace::simd::Lanes;
use estep_logspace::strip::{gather, sum};

use crate::derivatives::{BATCH, Derivatives, Design, single_row};
use crate::newton::{CoefficientPrior, LogitStep};
use crate::predictors::Predictors;

/// Multinomial logits: p(j | i, z) ∝ exp(aᵢⱼ + bᵢⱼᵀ z), for covariates z.
///
/// The source i is the state that a transition leaves, and j is the state that it enters. An HMM has a
/// source for each state, and a mixture only source 0. A fit sets aᵢᵢ and bᵢᵢ to 0, so the reference
/// category is state 0 in a mixture, and staying in the same state in an HMM.
#[derive(Clone, Debug)]
pub struct Logits {
    states: usize,
    predictors: Predictors,
}

/// The statistics of [`Logits`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct LogitStatistics {
    counts: Vec<f64>,
    derivatives: Derivatives,
}

impl Merge for LogitStatistics {
    fn merge(&mut self, other: Self) {
        self.counts.merge(other.counts);
        self.derivatives.merge(other.derivatives);
    }
}

/// What [`Logits`] give for a block of rows, in a strip for each source and state.
#[derive(Debug, Default)]
pub struct LogitBlock {
    /// p(j | i, z)
    pub probabilities: Vec<Strip>,
    /// Their logarithms.
    pub logs: Vec<Strip>,
    rows: usize,
    covariates: Vec<Strip>,
    zeros: Vec<f64>,
    room: Vec<Strip>,
}

impl Logits {
    /// The sources × K intercepts a.
    pub fn intercepts(&self) -> Mat<f64> {
        self.predictors.intercepts(self.states)
    }

    /// The K × C coefficients b of one source.
    pub fn coefficients(&self, source: usize) -> Mat<f64> {
        self.predictors.coefficients(source * self.states..(source + 1) * self.states)
    }

    /// The number of covariates, C.
    pub fn covariates(&self) -> usize {
        self.predictors.regressors()
    }

    /// The sources × K probabilities for a row whose inputs end with its covariates.
    ///
    /// # Panics
    /// If there are fewer than C.
    pub fn probabilities(&self, inputs: &[f64]) -> Mat<f64> {
        MatRef::from_row_major_slice(&self.values(inputs), self.sources(), self.states).to_owned()
    }

    /// The sources × K probabilities as one vector, row after row.
    #[doc(hidden)]
    pub fn values(&self, inputs: &[f64]) -> Vec<f64> {
        let mut values = vec![0.0; self.predictors.len()];
        self.fill(inputs, &mut values, &mut Vec::new());
        values
    }

    fn sources(&self) -> usize {
        self.predictors.len() / self.states
    }

    fn pairs(&self) -> usize {
        self.states * (self.states - 1) / 2
    }

    fn rows(&self, source: usize) -> Vec<Vec<f64>> {
        (0..self.states).map(|j| self.predictors.row(source * self.states + j).to_vec()).collect()
    }

    fn coefficient_prior(&self, prior: &Prior) -> CoefficientPrior {
        let first = prior.inputs().means().len().saturating_sub(self.covariates());
        CoefficientPrior::new(prior, first, self.covariates())
    }

    /// Subtracts the predictor of staying in each source from all of that source's predictors, which
    /// changes no probability.
    fn relative_to_staying(mut self) -> Self {
        for source in 0..self.sources() {
            let staying = self.predictors.row(source * self.states + source).to_vec();
            for index in (source * self.states..).take(self.states) {
                self.predictors.change(index, |term, value| value - staying[term]);
            }
        }
        self
    }

    /// Adds the prior's pseudo-observation: one row at the mean of the covariates, in which every outcome
    /// has the prior's pseudo-count as its weight.
    fn add_pseudo_row(&self, prior: &Prior, statistics: &mut LogitStatistics) {
        let covariates = single_row(&self.coefficient_prior(prior).means);
        let mut block = LogitBlock { rows: 1, covariates, ..LogitBlock::default() };
        self.complete(&mut block);
        let counts = single_row(&vec![pseudo_count(prior); self.predictors.len()]);
        self.accumulate(&mut block, &counts, statistics);
    }

    /// The Newton step for one source, with the curvatures of `sums` and the gradients of `gradients`.
    fn logit_step<'a>(
        &'a self,
        source: usize,
        sums: &'a LogitStatistics,
        gradients: &Derivatives,
    ) -> LogitStep<'a> {
        let outcomes = source * self.states..(source + 1) * self.states;
        let counts = &sums.counts[outcomes.clone()];
        LogitStep {
            derivatives: &sums.derivatives,
            rows: self.rows(source),
            gradients: outcomes.map(|index| gradients.gradient(index).to_vec()).collect(),
            first_pair: source * self.pairs(),
            reference: (0..self.states)
                .max_by(|&a, &b| counts[a].total_cmp(&counts[b]))
                .unwrap_or(0),
            is_poisson: false,
            predictors: &self.predictors,
        }
    }

    /// Works out the probabilities of the rows whose covariates are in the block.
    fn complete(&self, block: &mut LogitBlock) {
        let LogitBlock { probabilities, logs, rows, covariates, zeros, room } = block;
        probabilities.resize(self.predictors.len(), Strip::default());
        logs.resize(self.predictors.len(), Strip::default());
        zeros.resize(self.states, 0.0);
        for (index, (log, probability)) in logs.iter_mut().zip(&mut *probabilities).enumerate() {
            self.predictors.evaluate(index, covariates, *rows, log);
            probability.clone_from(log);
        }
        let totals = &mut Strip::reuse(room, 1)[0];
        for (logs, shares) in
            logs.chunks_mut(self.states).zip(probabilities.chunks_mut(self.states))
        {
            softmax(shares, zeros, 1.0, *rows, totals);
            subtract(logs, totals, *rows);
        }
    }
}

/// The [parts](crate::parts) that mixtures and HMMs are built from, which may change in any release.
#[doc(hidden)]
impl Logits {
    /// Equal probabilities, or `None` if there are no covariates.
    pub fn uniform(sources: usize, states: usize, covariates: usize) -> Result<Option<Self>> {
        if covariates == 0 {
            return Ok(None);
        }
        Predictors::require_room(
            "covariates",
            0.5 * (sources * states * states) as f64,
            covariates,
        )?;
        Ok(Some(Self { states, predictors: Predictors::zero(sources * states, covariates) }))
    }

    /// Reads the logits from the fields of the intercepts and the coefficients. Returns `None` if both are
    /// absent, and an error if only one is.
    pub fn from_fields(parameters: &Parameters, specs: [FieldSpec; 2]) -> Result<Option<Self>> {
        if parameters.optional(&specs[0])?.or(parameters.optional(&specs[1])?).is_none() {
            return Ok(None);
        }
        let fields = [parameters.field(&specs[0])?, parameters.field(&specs[1])?];
        let (states, predictors) = (fields[0].shape[0], Predictors::from_fields(&fields)?);
        if fields[0].shape.iter().any(|&length| length != states) {
            return Err(Error::parameter(specs[0].name, "the matrix is not square"));
        }
        let pairs = 0.5 * predictors.len() as f64 * states as f64;
        Predictors::require_room("covariates", pairs, predictors.regressors())?;
        Ok(Some(Self { states, predictors }))
    }

    /// The fields of the intercepts and of the coefficients.
    pub fn to_fields(&self, [intercepts, coefficients]: [FieldSpec; 2]) -> Vec<Field> {
        let shape = &[self.sources(), self.states, self.covariates()][2 - intercepts.axes.len()..];
        vec![
            self.predictors.to_field(intercepts, &shape[..shape.len() - 1], 0..1),
            self.predictors.to_field(coefficients, shape, 1..1 + self.covariates()),
        ]
    }

    #[must_use]
    pub fn fixed(mut self) -> Self {
        self.predictors.fixed.fill(true);
        self
    }

    pub fn parameters(&self) -> usize {
        self.sources() * (self.states - 1) * self.predictors.free_terms()
    }

    /// [`Self::probabilities`] row after row, and their logarithms.
    pub fn fill(&self, inputs: &[f64], probabilities: &mut [f64], logs: &mut Vec<f64>) {
        let covariates = &inputs[inputs.len() - self.covariates()..];
        logs.clear();
        logs.extend((0..self.predictors.len()).map(|index| self.predictors.at(index, covariates)));
        probabilities.copy_from_slice(logs);
        for (logs, shares) in
            logs.chunks_mut(self.states).zip(probabilities.chunks_mut(self.states))
        {
            let total = estep_logspace::softmax(shares);
            logs.iter_mut().for_each(|log| *log -= total);
        }
    }

    /// The probabilities at the mean covariates of the fit, or else at 0. None is a structural zero.
    pub fn typical(&self) -> Stochastic {
        let mut values = self.values(&self.predictors.centre);
        values.iter_mut().for_each(|p| *p = p.max(1e-290));
        Stochastic::from_values(self.states, values, false)
    }

    /// Works out the probabilities of some rows of the data.
    pub fn evaluate(&self, data: Data<'_>, rows: &[usize], block: &mut LogitBlock) {
        self.select(data.inputs(), data.input_columns(), rows, block);
        self.complete(block);
    }

    /// Reads the covariates of some rows, which are the last of the `stride` inputs of each.
    pub fn select(&self, inputs: &[f64], stride: usize, rows: &[usize], block: &mut LogitBlock) {
        block.rows = rows.len();
        block.covariates.resize(self.covariates(), Strip::default());
        gather(&mut block.covariates, &inputs[stride - self.covariates()..], stride, rows);
    }

    /// Sets `out` to a + bᵀz for the selected rows, with a strip for each source and state.
    pub fn log_odds(&self, block: &LogitBlock, out: &mut [Strip]) {
        for (index, strip) in out.iter_mut().enumerate() {
            self.predictors.evaluate(index, &block.covariates, block.rows, strip);
        }
    }

    /// Adds the log-probability of each state to its strip, in a model with one source.
    pub fn add_logs(block: &LogitBlock, strips: &mut [Strip]) {
        add(strips, &block.logs, block.rows);
    }

    pub fn zero(&self) -> LogitStatistics {
        let (count, curvatures) = (self.predictors.len(), self.sources() * self.pairs());
        let derivatives = Derivatives::zero(self.covariates(), count, curvatures);
        LogitStatistics { counts: vec![0.0; count], derivatives }
    }

    /// Adds the rows of a block to the statistics. `counts` has their weights, in a strip for each source
    /// and state, and must be 0 in the padding after the last row.
    pub fn accumulate(&self, block: &mut LogitBlock, counts: &[Strip], sums: &mut LogitStatistics) {
        let probabilities = std::mem::take(&mut block.probabilities);
        self.accumulate_with(block, &probabilities, counts, sums);
        block.probabilities = probabilities;
    }

    /// [`Self::accumulate`] for selected rows whose probabilities are known already.
    pub fn accumulate_with(
        &self,
        block: &mut LogitBlock,
        probabilities: &[Strip],
        counts: &[Strip],
        sums: &mut LogitStatistics,
    ) {
        let (states, rows, derivatives) = (self.states, block.rows, &mut sums.derivatives);
        let room =
            Strip::reuse(&mut block.room, 2 * states + BATCH + Design::strips(self.covariates()));
        let (terms, room) = room.split_at_mut(2 * states + BATCH);
        let Some(mut design) = derivatives.begin(&block.covariates, counts, rows, room) else {
            return;
        };
        sums.counts.iter_mut().zip(counts).for_each(|(total, strip)| *total += sum(strip, rows));
        let (batch, terms) = terms.split_at_mut(BATCH);
        let (expected, gradients) = terms.split_at_mut(states);
        let sources = counts.chunks(states).zip(probabilities.chunks(states));
        for (source, (counts, probabilities)) in sources.enumerate() {
            compare(counts, probabilities, rows, expected, gradients);
            derivatives.add_gradients(&design, source * states, gradients);
            // For k ≠ l, the second derivative of a row's log-likelihood with respect to the predictors k
            // and l is n pₖ pₗ, where n is the row's total count. The diagonal blocks follow from these, so
            // only the pairs are summed.
            let mut pairs = (0..states).flat_map(|k| (0..k).map(move |l| (k, l)));
            for first in (0..self.pairs()).step_by(BATCH) {
                let batch = &mut batch[..BATCH.min(self.pairs() - first)];
                for (curvature, (k, l)) in batch.iter_mut().zip(&mut pairs) {
                    multiply(&expected[k], &probabilities[l], rows, curvature);
                }
                derivatives.add_curvatures(&mut design, source * self.pairs() + first, batch);
            }
        }
    }

    /// An M-step that raises the likelihood, without maximising it. A source with no counts stays as it is.
    #[must_use]
    pub fn update(&self, statistics: &LogitStatistics, prior: Option<&Prior>) -> Self {
        let (mut next, mut sums) = (self.clone(), statistics.clone());
        if statistics.derivatives.origin.is_empty() {
            return next;
        }
        (next.predictors.centre, next.predictors.spread) = statistics.derivatives.scales();
        prior.into_iter().for_each(|prior| self.add_pseudo_row(prior, &mut sums));
        let coefficient_prior = prior.map(|prior| self.coefficient_prior(prior));
        for (source, counts) in statistics.counts.chunks(self.states).enumerate() {
            if counts.iter().sum::<f64>() > NO_WEIGHT {
                let step = self
                    .logit_step(source, &sums, &sums.derivatives)
                    .step(coefficient_prior.as_ref(), 1.0);
                for (index, changes) in (source * self.states..).zip(step) {
                    next.predictors.change(index, |term, value| value + changes[term]);
                }
            }
        }
        next.relative_to_staying()
    }

    /// See [`estep_em::Model::gradient`]. The predictor of staying is 0, and is not a parameter.
    pub fn gradient(&self, sums: &LogitStatistics, out: &mut Vec<f64>) {
        let derivative = |index: usize, term| match index / self.states == index % self.states {
            true => f64::NAN,
            false => sums.derivatives.partial_derivative(index, term),
        };
        self.predictors.list(self.covariates(), &derivative, out);
    }

    /// Initial logits that give these probabilities: the free coefficients are 0, and the intercepts are
    /// the log-odds.
    #[must_use]
    pub fn flattened(&self, probabilities: &Stochastic, prior: &Prior) -> Self {
        let (mut flat, means) = (self.clone(), self.coefficient_prior(prior).means);
        for (index, &log) in probabilities.logs().iter().enumerate() {
            flat.predictors.flatten(index, log, &means);
        }
        flat.predictors.centre = means;
        flat.relative_to_staying()
    }

    pub fn prior_uses(&self, uses: &mut estep_family::PriorUses) {
        uses.add(Counts, &[]);
        uses.has_no_posterior("covariates");
    }

    pub fn log_prior(&self, prior: &Prior) -> f64 {
        let (coefficient_prior, mut logs) = (self.coefficient_prior(prior), Vec::new());
        self.fill(&coefficient_prior.means, &mut vec![0.0; self.predictors.len()], &mut logs);
        let sources =
            (0..self.sources()).map(|source| coefficient_prior.log_density(&self.rows(source)));
        pseudo_count(prior) * logs.iter().sum::<f64>() + sources.sum::<f64>()
    }

    /// The sources whose outcomes the covariates separate.
    pub fn separated(&self, statistics: &LogitStatistics, prior: &Prior) -> Vec<usize> {
        if statistics.derivatives.origin.is_empty() {
            return Vec::new();
        }
        let (coefficient_prior, mut pseudo) = (self.coefficient_prior(prior), self.zero());
        pseudo.derivatives.origin.clone_from(&statistics.derivatives.origin);
        self.add_pseudo_row(prior, &mut pseudo);
        let is_separated = |&source: &usize| {
            let counts = &statistics.counts[source * self.states..][..self.states];
            self.logit_step(source, statistics, &pseudo.derivatives)
                .is_separated(counts, &coefficient_prior)
        };
        (0..self.sources()).filter(is_separated).collect()
    }

    pub fn coordinates(&self, out: &mut Coordinates) {
        self.predictors.logit_coordinates(out);
    }

    #[must_use]
    pub fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Self {
        Self { predictors: self.predictors.with_coordinates(values), ..*self }
    }

    /// The logits whose state k is state `order[k]` of these.
    #[must_use]
    pub fn reordered(&self, order: &[usize]) -> Self {
        let sources = if self.sources() == 1 { &[0] } else { order };
        let cells = sources.iter().flat_map(|i| order.iter().map(move |j| i * self.states + j));
        Self { predictors: self.predictors.selected(cells), ..*self }.relative_to_staying()
    }

    /// The CPU cycles for a row, and for the rest of an update.
    pub fn cost(&self) -> [f64; 2] {
        let (size, count) = ((1 + self.covariates()) as f64, self.predictors.len() as f64);
        let curvatures = (self.sources() * self.pairs()) as f64 * size * size;
        let solves = self.sources() as f64 * (self.states as f64 * size).powi(3);
        [count * (8.0 + size) + 0.5 * curvatures, 6000.0 * count + 100.0 * curvatures + solves]
    }
}

kernel! {
    fn subtract(simd, strips: &mut [Strip], terms: &Strip, rows: usize) {
        for strip in strips {
            for v in 0..Strip::vectors::<S>(rows) {
                strip.store(v, strip.load(simd, v) - terms.load(simd, v));
            }
        }
    }
}

kernel! {
    fn add(simd, strips: &mut [Strip], terms: &[Strip], rows: usize) {
        for (strip, terms) in strips.iter_mut().zip(terms) {
            for v in 0..Strip::vectors::<S>(rows) {
                strip.store(v, strip.load(simd, v) + terms.load(simd, v));
            }
        }
    }
}

kernel! {
    fn multiply(simd, a: &Strip, b: &Strip, rows: usize, out: &mut Strip) {
        for v in 0..Strip::vectors::<S>(rows) {
            out.store(v, a.load(simd, v) * b.load(simd, v));
        }
    }
}

kernel! {
    /// From a row's `counts` nₖ, with the total n = Σₖ nₖ, sets `expected` to n pₖ and `gradients` to
    /// nₖ − n pₖ, the derivative of the log-likelihood with respect to predictor k.
    fn compare(simd, counts: &[Strip], probabilities: &[Strip], rows: usize, expected: &mut [Strip], gradients: &mut [Strip]) {
        for v in 0..Strip::vectors::<S>(rows) {
            let mut total = Lanes::splat(simd, 0.0);
            for counts in counts {
                total += counts.load(simd, v);
            }
            for k in 0..counts.len() {
                let share = total * probabilities[k].load(simd, v);
                expected[k].store(v, share);
                gradients[k].store(v, counts[k].load(simd, v) - share);
            }
        }
    }
}

/// The weight of each outcome in the prior's pseudo-observation.
fn pseudo_count(prior: &Prior) -> f64 {
    prior.pseudo_counts(Counts).at(0, 0)
}
