//! Baum-Welch, and Viterbi training at temperature 0.

use estep_em::{
    Assessment, Coordinates, Data, Error, Expectation, Merge, Model, Prior, PriorUses, Result,
};
use estep_family::Family;
use estep_family::parts::{Packed, require_input_columns};
use estep_latent::{left_out, observations, rows_after_gaps};
use estep_markov::{Posterior, Sequences};
use estep_regression::parts::redundant_inputs;

use crate::evidence::{HmmData, workspace};
use crate::hmm::Hmm;
use crate::transitions::Counts;

/// The statistics of [`Hmm`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct HmmStatistics<S> {
    transitions: Counts,
    family: S,
    rows_after_gaps: usize,
}

impl<S: Merge> Merge for HmmStatistics<S> {
    fn merge(&mut self, other: Self) {
        self.transitions.merge(other.transitions);
        self.family.merge(other.family);
        self.rows_after_gaps += other.rows_after_gaps;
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
            sequences: Sequences::new(data.sequences().map(|rows| rows.len()))?,
        })
    }

    fn e_step(
        &self,
        prepared: &Self::Prepared<'_>,
        temperature: f64,
    ) -> Result<Expectation<Self::Statistics>> {
        let &HmmData { data, ref packed, observations, rows_after_gaps, .. } = prepared;
        let zero = || (self.transitions.zero(), self.family.zero());
        let add = |sums: &mut (_, _), mut posterior: Posterior<'_>| {
            self.transitions.accumulate(data, &mut posterior, &mut sums.0);
            let workspace = workspace(posterior.block);
            packed.accumulate(&self.family, data, workspace, posterior.states, &mut sums.1);
        };
        let found = self.with_evidence(prepared, |chain, evidence| {
            chain.expect(evidence, temperature, &zero, &add)
        })?;
        let (objective, (transitions, family)) = (found.objective, Counts::new(found));
        let statistics = HmmStatistics { transitions, family, rows_after_gaps };
        Ok(Expectation { objective, observations, statistics })
    }

    fn objective(&self, prepared: &Self::Prepared<'_>, temperature: f64) -> Result<f64> {
        self.with_evidence(prepared, |chain, evidence| chain.objective(evidence, temperature))
    }

    fn m_step(&self, statistics: &Self::Statistics, prior: Option<&Prior>) -> Result<Self> {
        let family = self.family.update(&statistics.family, prior)?;
        Ok(Self { transitions: self.transitions.update(&statistics.transitions, prior), family })
    }

    fn parameters(&self) -> usize {
        self.transitions.parameters() + self.family.parameters()
    }

    fn observations(&self, data: Data<'_>) -> f64 {
        observations(&self.family, data)
    }

    fn gradient(&self, statistics: &Self::Statistics, out: &mut Vec<f64>) {
        self.transitions.gradient(&statistics.transitions, out);
        self.family.gradient(&statistics.family, out);
    }

    fn prior_uses(&self, uses: &mut PriorUses) {
        self.transitions.prior_uses(uses);
        self.family.prior_uses(uses);
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        self.transitions.log_prior(prior) + self.family.log_prior(prior)
    }

    fn assess(&self, statistics: &Self::Statistics, prior: &Prior) -> Assessment {
        let mut assessment = self.family.assess(&statistics.family, prior);
        assessment.diagnostics.extend(self.transitions.diagnostics(&statistics.transitions, prior));
        assessment.diagnostics.extend(redundant_inputs(self.family.input_columns(), prior));
        assessment.diagnostics.extend(left_out(statistics.rows_after_gaps, prior));
        assessment
    }

    fn fewest_rows(&self) -> usize {
        self.states()
    }

    fn coordinates(&self, out: &mut Coordinates) {
        self.transitions.coordinates(out);
        self.family.coordinates(out);
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        let transitions = self.transitions.with_coordinates(values);
        Ok(Self { transitions, family: self.family.with_coordinates(values)? })
    }
}
