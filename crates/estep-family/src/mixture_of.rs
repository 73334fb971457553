//! States that each emit a mixture.

use crate::space::{BLUR, K_MEANS_E_STEPS};
use estep_logspace::strip::sum;

use crate::Hyperparameter::ComponentCounts;
use crate::block::Packed;
use crate::faer::{Mat, MatRef};
use crate::lags::Past;
use crate::packed::log_densities;
use crate::softmax::softmax;
use crate::space::{Member, Space};
use crate::stochastic::Stochastic;
use crate::{
    Assessment, Autoregression, Axis, Block, Blueprint, ColumnType, Coordinates, Cost, Data,
    Described, Diagnostic, Domain, Error, Family, FieldSpec, Laws, LentLaws, Merge, Moments,
    Parameters, Prior, PriorUses, Random, Result, StateLaw, Strip,
};

const WEIGHTS: FieldSpec = FieldSpec::new(
    "component_weights",
    &[Axis::State, Axis::Component],
    Domain::Simplex,
    "The share of each component within each state.",
)
.with_role(estep_em::Role::MixtureWeights)
.optional();

/// p(x | k) = Σₘ wₖₘ p(x | component k·M + m), with components from another family.
/// In an HMM, a mixture of Gaussians makes a GMM-HMM.
#[derive(Clone, Debug)]
pub struct MixtureOf<F> {
    weights: Stochastic,
    components: F,
}

/// The statistics of [`MixtureOf`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct MixtureOfStatistics<S> {
    counts: Vec<f64>,
    components: S,
}

impl<S: Merge> Merge for MixtureOfStatistics<S> {
    fn merge(&mut self, other: Self) {
        self.counts.merge(other.counts);
        self.components.merge(other.components);
    }
}

/// A field of [`MixtureOf`] that a fit can hold fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MixtureOfField {
    /// The weights of the components within each state.
    ComponentWeights,
}

impl<F: Family> MixtureOf<F> {
    /// From K × M weights and a family of K·M components, those of state 0 first.
    pub fn new(weights: Mat<f64>, components: F) -> Result<Self> {
        let (needed, given) = (weights.nrows() * weights.ncols(), components.states());
        if needed != given {
            return Err(Error::parameter(
                "component_weights",
                format!("there are {needed} weights for {given} components"),
            ));
        }
        Ok(Self { weights: Stochastic::new("component_weights", weights.as_ref())?, components })
    }

    /// The states of `family`, each with this many components of its kind, to be fitted.
    pub fn start(components: usize, family: Blueprint<F>) -> Blueprint<Self>
    where
        F: 'static,
    {
        family.wrapped(move |family, states, data| {
            let family = family.build_with(states.saturating_mul(components), data)?;
            Ok(Self { weights: Stochastic::uniform(states, components), components: family })
        })
    }

    /// The same family, with a field that a fit leaves alone.
    #[must_use]
    pub fn fix(self, MixtureOfField::ComponentWeights: MixtureOfField) -> Self {
        Self { weights: self.weights.fixed_if(true), ..self }
    }

    /// The K × M weights.
    pub fn component_weights(&self) -> MatRef<'_, f64> {
        self.weights.matrix()
    }

    /// The K·M components.
    pub fn components(&self) -> &F {
        &self.components
    }

    fn per_state(&self) -> usize {
        self.component_weights().ncols()
    }

    fn components_of(&self, state: usize) -> std::ops::Range<usize> {
        state * self.per_state()..(state + 1) * self.per_state()
    }

    /// The moments of a state, from those of its components.
    fn pooled(&self, state: usize, parts: impl Iterator<Item = Moments>) -> Moments {
        let types = Moments::types(&self.components);
        Moments::of_mixture(&types, self.weights.row(state), &Vec::from_iter(parts))
    }

    /// Returns p(component | row, state), and sets `totals` to ln p(row | state).
    fn responsibilities<'a>(
        &self,
        block: &mut Block<F::Packed>,
        strips: &'a mut [Strip],
        totals: &mut [Strip],
    ) -> &'a mut [Strip] {
        self.components.log_densities(block, strips);
        strips.iter_mut().for_each(|strip| strip.clear_tail(block.len()));
        let states =
            strips.chunks_mut(self.per_state()).zip(self.weights.logs().chunks(self.per_state()));
        for ((strips, log_weights), totals) in states.zip(totals) {
            softmax(strips, log_weights, 1.0, block.len(), totals);
        }
        strips
    }

    /// Splits each state's responsibilities among its components by k-means, and returns them as a
    /// rows × K·M matrix. Every component also gets a little of each of its state's rows (`BLUR`), so that
    /// none is singular.
    fn subdivide(
        &self,
        data: Data<'_>,
        weights: MatRef<'_, f64>,
        prior: &Prior,
        random: &mut Random,
    ) -> Mat<f64> {
        let (space, parts) = (Space::new(self, data, prior, false), self.per_state());
        let mass = |row: usize| if data.is_blank(row) { 0.0 } else { data.weight(row) };
        let mut shares = Mat::zeros(weights.nrows(), weights.ncols() * parts);
        for state in 0..weights.ncols() {
            let members = (0..weights.nrows()).map(|row| (row, mass(row) * weights[(row, state)]));
            let members: Vec<Member> = members.filter(|member| member.1 > 0.0).collect();
            let mut groups = space.seed(&members, &vec![None; parts], 2, random);
            space.refine(&members, &mut groups, parts, K_MEANS_E_STEPS as usize);
            let blur = BLUR / members.len() as f64;
            for (&(row, _), group) in members.iter().zip(groups) {
                for part in 0..parts {
                    let share = (blur + f64::from(part == group)) / (blur * parts as f64 + 1.0);
                    shares[(row, state * parts + part)] = share * weights[(row, state)];
                }
            }
        }
        shares
    }
}

impl<F: Family + Described> Described for MixtureOf<F> {
    const NAME: &'static str = "components";
    const FIELDS: &'static [FieldSpec] = &[WEIGHTS];

    fn to_parameters(&self) -> Parameters {
        let mut parameters = self.components.to_parameters();
        let axes = parameters.fields.iter_mut().flat_map(|field| &mut field.axes);
        axes.filter(|axis| **axis == Axis::State).for_each(|axis| *axis = Axis::StateComponent);
        parameters.fields.insert(0, self.weights.to_field(WEIGHTS));
        parameters
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let (weights, mut others) = (parameters.field(&WEIGHTS)?, parameters.clone());
        others.fields.retain(|field| field.spec != WEIGHTS);
        let family = Self::new(weights.to_matrix(), F::from_parameters(&others)?)?;
        Ok(Self { weights: family.weights.held_like(weights), ..family })
    }
}

#[deny(clippy::missing_trait_methods)]
impl<F: Family> Family for MixtureOf<F> {
    type Statistics = MixtureOfStatistics<F::Statistics>;
    type Packed = F::Packed;

    fn states(&self) -> usize {
        self.component_weights().nrows()
    }

    fn columns(&self) -> usize {
        self.components.columns()
    }

    fn input_columns(&self) -> usize {
        self.components.input_columns()
    }

    fn reads_sparse(&self) -> bool {
        self.components.reads_sparse()
    }

    fn component_count(&self) -> usize {
        self.per_state()
    }

    fn lags(&self) -> usize {
        self.components.lags()
    }

    fn column_type(&self, column: usize) -> ColumnType {
        self.components.column_type(column)
    }

    fn symbols(&self, column: usize) -> Option<usize> {
        self.components.symbols(column)
    }

    fn parameters(&self) -> usize {
        self.weights.parameters() + self.components.parameters()
    }

    fn pack(&self, data: Data<'_>, packed: &mut F::Packed) -> Result<()> {
        self.components.pack(data, packed)
    }

    fn log_densities(&self, block: &mut Block<F::Packed>, out: &mut [Strip]) {
        block.with_scratch(|block, strips: &mut Vec<Strip>| {
            self.responsibilities(block, Strip::reuse(strips, self.components.states()), out);
        });
    }

    fn zero(&self) -> Self::Statistics {
        MixtureOfStatistics {
            counts: vec![0.0; self.components.states()],
            components: self.components.zero(),
        }
    }

    fn accumulate(
        &self,
        block: &mut Block<F::Packed>,
        weights: &[Strip],
        statistics: &mut Self::Statistics,
    ) {
        block.with_scratch(|block, strips: &mut Vec<Strip>| {
            let strips = Strip::reuse(strips, self.states() + self.components.states());
            let (totals, strips) = strips.split_at_mut(self.states());
            let shares = self.responsibilities(block, strips, totals);
            for (component, share) in shares.iter_mut().enumerate() {
                let weights = &weights[component / self.per_state()][..block.len()];
                for (share, &weight) in share.iter_mut().zip(weights) {
                    // A blank row has no weight, and its share may be anything.
                    *share = if weight > 0.0 { *share * weight } else { 0.0 };
                }
                share.clear_tail(block.len());
                statistics.counts[component] += sum(share, block.len());
            }
            self.components.accumulate(block, shares, &mut statistics.components);
        });
    }

    fn update(&self, statistics: &Self::Statistics, prior: Option<&Prior>) -> Result<Self> {
        Ok(Self {
            weights: self.weights.update(
                |state, m| statistics.counts[state * self.per_state() + m],
                prior.map(|prior| prior.pseudo_counts(ComponentCounts)),
            ),
            components: self.components.update(&statistics.components, prior)?,
        })
    }

    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        let component = state * self.per_state() + self.weights.sample(state, random);
        self.components.sample(component, random, row);
    }

    fn moments(&self, state: usize) -> Moments {
        self.pooled(state, self.components_of(state).map(|m| self.components.moments(m)))
    }

    fn law(&self, state: usize, inputs: &[f64]) -> Box<dyn StateLaw + '_> {
        let laws = self.components_of(state).map(|m| self.components.law(m, inputs)).collect();
        Box::new(State { family: self, state, inputs: inputs.to_vec(), laws })
    }

    fn gradient(&self, sums: &Self::Statistics, out: &mut Vec<f64>) {
        self.weights.gradient(|state, m| sums.counts[state * self.per_state() + m], out);
        self.components.gradient(&sums.components, out);
    }

    fn prior_uses(&self, uses: &mut PriorUses) {
        uses.add_table(ComponentCounts, &[self.states(), self.per_state()]);
        self.components.prior_uses(uses);
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        self.weights.log_prior(prior.pseudo_counts(ComponentCounts))
            + self.components.log_prior(prior)
    }

    fn coordinates(&self, out: &mut Coordinates) {
        self.weights.coordinates(out);
        self.components.coordinates(out);
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        let weights = self.weights.with_coordinates(values);
        Ok(Self { weights, components: self.components.with_coordinates(values)? })
    }

    fn assess(&self, statistics: &Self::Statistics, prior: &Prior) -> Assessment {
        let assessment = self.components.assess(&statistics.components, prior);
        let of_state =
            |found: Diagnostic| found.renumbered(|component| component / self.per_state());
        let mut diagnostics: Vec<_> = assessment.diagnostics.into_iter().map(of_state).collect();
        diagnostics.dedup();
        let optimism = assessment
            .optimism
            .chunks(self.per_state())
            .map(|components| components.iter().sum())
            .collect();
        Assessment { diagnostics, optimism, ..assessment }
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let size = self.per_state();
        let ranked = crate::order::canonical_order(&self.components, |component| {
            self.weights.values()[component]
        });
        let of_state = |&state: &usize| {
            ranked.iter().copied().filter(move |component| component / size == state)
        };
        let order: Vec<usize> = order.iter().flat_map(of_state).collect();
        let source = |state: usize, m: usize| {
            (order[state * size + m] / size, order[state * size + m] % size)
        };
        Some(Self {
            weights: self.weights.rearranged(source),
            components: self.components.reordered(&order)?,
        })
    }

    fn cost(&self) -> Cost {
        let cost = self.components.cost();
        let per_row = 1.5 * cost.per_row + 6.0 * self.components.states() as f64;
        Cost { per_row, per_gap: 1.5 * cost.per_gap, ..cost }
    }

    /// Divides the rows of each state among its components, which would otherwise stay identical.
    fn assigned(
        &self,
        data: Data<'_>,
        packed: &Packed<F::Packed>,
        weights: MatRef<'_, f64>,
        prior: &Prior,
        random: &mut Random,
    ) -> Result<Self> {
        let shares = self.subdivide(data, weights, prior, random);
        let total = |state, m| shares.col(state * self.per_state() + m).iter().sum();
        Ok(Self {
            weights: self.weights.update(total, Some(prior.pseudo_counts(ComponentCounts))),
            components: self.components.assigned(data, packed, shares.as_ref(), prior, random)?,
        })
    }
}

struct State<'a, F> {
    family: &'a MixtureOf<F>,
    state: usize,
    inputs: Vec<f64>,
    /// The distribution of each of the state's components.
    laws: Vec<Box<dyn StateLaw + 'a>>,
}

#[deny(clippy::missing_trait_methods)]
impl<F: Family> StateLaw for State<'_, F> {
    fn draw(&self, observed: &[f64], random: &mut Random, row: &mut [f64]) {
        self.laws[self.family.weights.sample(self.state, random)].draw(observed, random, row);
    }

    fn moments(&self) -> Moments {
        self.family.pooled(self.state, self.laws.iter().map(|law| law.moments()))
    }

    fn marginals(&self, row: &[f64], add: &mut Laws) {
        for (share, law) in self.family.weights.row(self.state).iter().zip(&self.laws) {
            law.marginals(row, &mut |column, weight, law| add(column, share * weight, law));
        }
    }

    /// Each component is weighted by its posterior probability, given the cells that are present.
    fn imputations(&self, row: &[f64], add: &mut LentLaws) {
        let (family, components) = (self.family, self.family.components_of(self.state));
        let (inputs, earlier) = self.inputs.split_at(family.input_columns());
        let mut shares = family.weights.logs()[components.clone()].to_vec();
        let densities = |data: Data<'_>| log_densities(&family.components, data);
        if let Ok(table) = Past::of(family, earlier).before((row, inputs, None), densities) {
            let latest = table.row(table.nrows() - 1);
            shares.iter_mut().zip(components).for_each(|(log, m)| *log += latest[m]);
        }
        estep_logspace::softmax(&mut shares);
        for (share, law) in shares.iter().zip(&self.laws) {
            law.imputations(row, &mut |column, weight, law| add(column, share * weight, law));
        }
    }

    fn autoregression(&self) -> Vec<Autoregression> {
        let components = self.family.weights.row(self.state).iter().zip(&self.laws);
        let parts = components.flat_map(|(share, law)| {
            let parts = law.autoregression().into_iter();
            parts.map(move |part| Autoregression { weight: share * part.weight, ..part })
        });
        parts.collect()
    }
}
