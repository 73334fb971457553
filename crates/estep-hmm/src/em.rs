//! Baum-Welch, and Viterbi training at temperature 0.

use estep_family::parts::{Packed, Workspace, require_input_columns};
use estep_latent::{left_out, observations, rows_after_gaps};
use estep_regression::parts::{LogitStatistics, redundant_inputs};

use estep_numeric::parallel;

use crate::evidence::{Evidence, Timeline};
use crate::varying::{Expected, Varying};
use crate::{
    Assessment, BLOCK, Chain, Coordinates, Data, Diagnostic, Error, Expectation, Family, Hmm,
    Logits, Merge, Model, Prior, Result, Strip, sweep, viterbi,
};

/// Below this temperature, dividing by it could overflow, and the result is hard EM's anyway.
pub(crate) const FROZEN: f64 = 1e-100;

/// Data that are ready for an [`Hmm`]'s E-steps.
#[derive(Debug)]
pub struct HmmData<'a, P> {
    data: Data<'a>,
    pub(crate) packed: Packed<P>,
    timeline: Timeline,
    observations: f64,
    rows_after_gaps: usize,
}

impl<P: Default + Sync> HmmData<'_, P> {
    pub(crate) fn with_evidence<F: Family<Packed = P>, T>(
        &self,
        model: &Hmm<F>,
        infer: impl FnOnce(Evidence<'_>) -> T,
    ) -> T {
        let family = &model.family;
        let log_densities = |workspace: &mut Workspace, strips: &mut [Strip]| {
            self.packed.log_densities(family, self.data, workspace, strips)
        };
        infer(Evidence {
            timeline: &self.timeline,
            states: family.states(),
            log_densities: &log_densities,
            varying: model.logits().map(|logits| Varying { logits, data: self.data }),
        })
    }
}

/// The statistics of [`Hmm`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct HmmStatistics<S> {
    /// The expected number of sequences that start in each state.
    initial: Vec<f64>,
    /// The expected transitions, K × K, or else the statistics of their logits.
    transitions: Vec<f64>,
    logits: Option<LogitStatistics>,
    family: S,
    rows_after_gaps: usize,
}

impl<S: Merge> Merge for HmmStatistics<S> {
    fn merge(&mut self, other: Self) {
        self.initial.merge(other.initial);
        self.transitions.merge(other.transitions);
        self.logits.merge(other.logits);
        self.family.merge(other.family);
        self.rows_after_gaps += other.rows_after_gaps;
    }
}

impl<F: Family> Hmm<F> {
    /// The statistics of one path.
    fn count(
        &self,
        prepared: &HmmData<F::Packed>,
        path: &[usize],
    ) -> Result<HmmStatistics<F::Statistics>> {
        let states = self.states();
        let (mut initial, mut transitions) = (vec![0.0; states], vec![0.0; states * states]);
        for rows in prepared.data.sequences() {
            initial[path[rows.start]] += 1.0;
            path[rows].windows(2).for_each(|step| transitions[step[0] * states + step[1]] += 1.0);
        }
        let family = parallel::Pieces::new(path.len(), 16 * BLOCK).sum(|rows| {
            let (mut workspace, mut strips) =
                (Workspace::default(), vec![Strip::default(); states]);
            let mut statistics = self.family.zero();
            for (block, path) in path[rows.clone()].chunks(BLOCK).enumerate() {
                workspace.select((rows.start + block * BLOCK..).take(path.len()));
                strips.fill(Strip::default());
                path.iter().enumerate().for_each(|(slot, &state)| strips[state][slot] = 1.0);
                prepared.packed.accumulate(
                    &self.family,
                    prepared.data,
                    &mut workspace,
                    &mut strips,
                    &mut statistics,
                );
            }
            Result::<_>::Ok(statistics)
        })?;
        Ok(HmmStatistics { initial, transitions, logits: None, family, rows_after_gaps: 0 })
    }

    /// The objective and the statistics under transitions that vary.
    fn expect_varying(
        &self,
        prepared: &HmmData<F::Packed>,
        (varying, evidence): (Varying<'_>, Evidence<'_>),
        temperature: f64,
    ) -> Result<(f64, HmmStatistics<F::Statistics>)> {
        let zero = || HmmStatistics {
            initial: vec![0.0; self.states()],
            transitions: Vec::new(),
            logits: Some(varying.logits.zero()),
            family: self.family.zero(),
            rows_after_gaps: 0,
        };
        let add = |sums: &mut HmmStatistics<F::Statistics>, block: &mut Expected| {
            sums.initial.iter_mut().zip(&block.initial).for_each(|(sum, term)| *sum += term);
            if let Some(sums) = &mut sums.logits {
                varying.logits.accumulate(&mut block.transitions, &block.moves, sums);
            }
            let Expected { workspace, states, .. } = block;
            prepared.packed.accumulate(
                &self.family,
                prepared.data,
                workspace,
                states,
                &mut sums.family,
            );
        };
        varying.expect(&self.chain, evidence, temperature, &zero, &add)
    }
}

impl<F: Family> Model for Hmm<F> {
    type Prepared<'a> = HmmData<'a, F::Packed>;
    type Statistics = HmmStatistics<F::Statistics>;

    fn prepare<'a>(&self, data: Data<'a>) -> Result<Self::Prepared<'a>> {
        if data.weights().is_some() {
            return Err(Error::Data("row weights are for mixtures only".into()));
        }
        require_input_columns(&self.family, self.covariates(), data)?;
        Ok(HmmData {
            data,
            observations: self.observations(data),
            rows_after_gaps: rows_after_gaps(&self.family, data),
            packed: Packed::new(&self.family, data)?,
            timeline: Timeline::new(data.sequences()),
        })
    }

    fn e_step(
        &self,
        prepared: &Self::Prepared<'_>,
        temperature: f64,
    ) -> Result<Expectation<Self::Statistics>> {
        let HmmData { data, packed, .. } = prepared;
        let (objective, statistics) = prepared.with_evidence(self, |evidence| {
            if let Some(varying) = evidence.varying {
                return self.expect_varying(prepared, (varying, evidence), temperature);
            }
            if temperature < FROZEN {
                let (path, log_joint) = viterbi::viterbi(&self.chain, evidence)?;
                return Result::<_>::Ok((log_joint, self.count(prepared, &path)?));
            }
            let accumulate = |statistics: &mut _, workspace: &mut _, weights: &mut _| {
                packed.accumulate(&self.family, *data, workspace, weights, statistics)
            };
            let mut sweep = sweep::expect(
                &self.chain,
                evidence,
                temperature,
                &|| self.family.zero(),
                &accumulate,
            )?;
            let mut initial = sweep.counts.split_off(self.states() * self.states());
            initial.truncate(self.states());
            Ok((
                sweep.objective,
                HmmStatistics {
                    initial,
                    transitions: sweep.counts,
                    logits: None,
                    family: sweep.sum,
                    rows_after_gaps: 0,
                },
            ))
        })?;
        let statistics = HmmStatistics { rows_after_gaps: prepared.rows_after_gaps, ..statistics };
        Ok(Expectation { objective, observations: prepared.observations, statistics })
    }

    fn objective(&self, prepared: &Self::Prepared<'_>, temperature: f64) -> Result<f64> {
        prepared.with_evidence(self, |evidence| match temperature < FROZEN {
            true => Ok(viterbi::viterbi(&self.chain, evidence)?.1),
            false => sweep::objective(&self.chain, evidence, temperature),
        })
    }

    fn m_step(&self, statistics: &Self::Statistics, prior: Option<&Prior>) -> Result<Self> {
        let initial = self.chain.initial.update(|_, to| statistics.initial[to], prior);
        let family = self.family.update(&statistics.family, prior)?;
        if let Some((logits, sums)) = self.logits().zip(statistics.logits.as_ref()) {
            return Ok(Self::with_logits(initial, logits.update(sums, prior), family));
        }
        let count = |from: usize, to: usize| statistics.transitions[from * self.states() + to];
        let transitions = self.chain.transitions.update(count, prior);
        Ok(Self { chain: Chain { initial, transitions }, logits: None, family })
    }

    fn parameters(&self) -> usize {
        self.chain.initial.parameters()
            + self.logits().map_or(self.chain.transitions.parameters(), Logits::parameters)
            + self.family.parameters()
    }

    fn observations(&self, data: Data<'_>) -> f64 {
        observations(&self.family, data)
    }

    fn gradient(&self, sums: &Self::Statistics, out: &mut Vec<f64>) {
        self.chain.initial.gradient(|_, to| sums.initial[to], out);
        match self.logits().zip(sums.logits.as_ref()) {
            Some((logits, own)) => logits.gradient(own, out),
            None => self
                .chain
                .transitions
                .gradient(|from, to| sums.transitions[from * self.states() + to], out),
        }
        self.family.gradient(&sums.family, out);
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        let constant = || self.chain.transitions.log_prior(prior);
        self.chain.initial.log_prior(prior)
            + self.logits().map_or_else(constant, |logits| logits.log_prior(prior))
            + self.family.log_prior(prior)
    }

    fn assess(&self, statistics: &Self::Statistics, prior: &Prior) -> Assessment {
        let mut assessment = self.family.assess(&statistics.family, prior);
        if let Some((logits, sums)) = self.logits().zip(statistics.logits.as_ref()) {
            let separated = |state| Diagnostic::Separated { state: Some(state), column: None };
            assessment.diagnostics.extend(logits.separated(sums, prior).into_iter().map(separated));
        }
        assessment.diagnostics.extend(redundant_inputs(self.family.input_columns(), prior));
        assessment.diagnostics.extend(left_out(statistics.rows_after_gaps, prior));
        assessment
    }

    fn fewest_rows(&self) -> usize {
        self.states()
    }

    fn coordinates(&self, out: &mut Coordinates) {
        self.chain.initial.coordinates(out);
        match &self.logits {
            Some(logits) => logits.coordinates(out),
            None => self.chain.transitions.coordinates(out),
        }
        self.family.coordinates(out);
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        let initial = self.chain.initial.with_coordinates(values);
        if let Some(logits) = self.logits().map(|logits| logits.with_coordinates(values)) {
            return Ok(Self::with_logits(initial, logits, self.family.with_coordinates(values)?));
        }
        let transitions = self.chain.transitions.with_coordinates(values);
        Ok(Self {
            chain: Chain { initial, transitions },
            logits: None,
            family: self.family.with_coordinates(values)?,
        })
    }
}
