//! The E-step and M-step.

use estep_family::Hyperparameter::{Sticks, WeightCounts};
use estep_family::parts::Workspace;
use estep_family::{Assessment, Coordinates, PriorUses};
use estep_latent::{left_out, observations};
use estep_logspace::strip::sum;
use estep_regression::parts::{LogitStatistics, redundant_inputs};

use crate::pass::{MixtureData, Responsibilities};
use crate::{
    Data, Diagnostic, Expectation, Family, Logits, Merge, Mixture, Model, Prior, Result, Strip,
};

/// The statistics of [`Mixture`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct MixtureStatistics<S> {
    /// Σₙ wₙ p(state | row n)
    counts: Vec<f64>,
    logits: Option<LogitStatistics>,
    family: S,
    rows_after_gaps: usize,
}

impl<S: Merge> Merge for MixtureStatistics<S> {
    fn merge(&mut self, other: Self) {
        self.counts.merge(other.counts);
        self.logits.merge(other.logits);
        self.family.merge(other.family);
        self.rows_after_gaps += other.rows_after_gaps;
    }
}

impl<F: Family> Model for Mixture<F> {
    type Prepared<'a> = MixtureData<'a, F::Packed>;
    type Statistics = MixtureStatistics<F::Statistics>;

    fn prepare<'a>(&self, data: Data<'a>) -> Result<Self::Prepared<'a>> {
        MixtureData::new(self, data)
    }

    fn e_step(
        &self,
        prepared: &Self::Prepared<'_>,
        temperature: f64,
    ) -> Result<Expectation<Self::Statistics>> {
        let data = prepared.data;
        let zero = || {
            let (counts, logits) = (vec![0.0; self.states()], self.logits().map(Logits::zero));
            let family = self.family.zero();
            (0.0, MixtureStatistics { counts, logits, family, rows_after_gaps: 0 })
        };
        let (objective, statistics) =
            prepared.sum(self, temperature, zero, |(objective, statistics), block| {
                *objective += weighted_total(data, block)?;
                block.strips.iter_mut().for_each(|strip| weigh(data, &block.workspace, strip));
                // The weights of the classes count each subject once, and the family each row.
                let counted = match &prepared.subjects {
                    None => &block.strips,
                    Some(subjects) => {
                        block.at_leads.resize(block.strips.len(), Strip::default());
                        subjects.keep_leads(block.rows.clone(), &block.strips, &mut block.at_leads);
                        &block.at_leads
                    }
                };
                for (count, strip) in statistics.counts.iter_mut().zip(counted) {
                    *count += sum(strip, block.rows.len());
                }
                if let (Some(logits), Some(sums)) = (&self.logits, &mut statistics.logits) {
                    logits.accumulate(&mut block.weights, counted, sums);
                }
                prepared.packed.accumulate(
                    &self.family,
                    data,
                    &mut block.workspace,
                    &mut block.strips,
                    &mut statistics.family,
                );
                Ok(())
            })?;
        let statistics =
            MixtureStatistics { rows_after_gaps: prepared.rows_after_gaps, ..statistics };
        Ok(Expectation { objective, observations: prepared.observations, statistics })
    }

    fn objective(&self, prepared: &Self::Prepared<'_>, temperature: f64) -> Result<f64> {
        prepared.sum(
            self,
            temperature,
            || 0.0,
            |objective, block| {
                *objective += weighted_total(prepared.data, block)?;
                Ok(())
            },
        )
    }

    fn m_step(&self, statistics: &Self::Statistics, prior: Option<&Prior>) -> Result<Self> {
        let family = self.family.update(&statistics.family, prior)?;
        if let Some((logits, sums)) = self.logits().zip(statistics.logits.as_ref()) {
            return Ok(self.with_logits(logits.update(sums, prior), family));
        }
        let prior = prior.map(|prior| prior.pseudo_counts(WeightCounts));
        let weights = self.weights.update(|_, state| statistics.counts[state], prior);
        Ok(self.with_weights(weights, family))
    }

    fn parameters(&self) -> usize {
        self.logits().map_or(self.weights.parameters(), Logits::parameters)
            + self.family.parameters()
    }

    fn observations(&self, data: Data<'_>) -> f64 {
        match self.is_by_subject {
            true => crate::subjects::observations(data, self.family.lags()),
            false => observations(&self.family, data),
        }
    }

    fn gradient(&self, sums: &Self::Statistics, out: &mut Vec<f64>) {
        match self.logits().zip(sums.logits.as_ref()) {
            Some((logits, of_logits)) => logits.gradient(of_logits, out),
            None => self.weights.gradient(|_, state| sums.counts[state], out),
        }
        // The field that marks a mixture by subject is not a parameter.
        out.extend(self.is_by_subject.then_some(f64::NAN));
        self.family.gradient(&sums.family, out);
    }

    fn prior_uses(&self, uses: &mut PriorUses) {
        match &self.logits {
            Some(logits) => logits.prior_uses(uses),
            None => {
                uses.add_table(WeightCounts, &[self.states()]);
                uses.add(Sticks, &[]);
            }
        }
        self.family.prior_uses(uses);
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        self.logits().map_or_else(
            || self.weights.log_prior(prior.pseudo_counts(WeightCounts)),
            |logits| logits.log_prior(prior),
        ) + self.family.log_prior(prior)
    }

    fn assess(&self, statistics: &Self::Statistics, prior: &Prior) -> Assessment {
        let mut assessment = self.family.assess(&statistics.family, prior);
        assessment.diagnostics.extend(self.identification(prior));
        if let Some((logits, sums)) = self.logits().zip(statistics.logits.as_ref()) {
            let separated = |_| Diagnostic::Separated { state: None, column: None };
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
        match &self.logits {
            Some(logits) => logits.coordinates(out),
            None => self.weights.coordinates(out),
        }
        self.family.coordinates(out);
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        if let Some(logits) = self.logits().map(|logits| logits.with_coordinates(values)) {
            return Ok(self.with_logits(logits, self.family.with_coordinates(values)?));
        }
        let weights = self.weights.with_coordinates(values);
        Ok(self.with_weights(weights, self.family.with_coordinates(values)?))
    }
}

/// Multiplies a strip by the rows' weights. A row with no value and no label gets the weight 0.
fn weigh(data: Data<'_>, workspace: &Workspace, strip: &mut Strip) {
    let rows = workspace.indices();
    let unlabelled =
        |&&slot: &&usize| data.labels().is_none_or(|labels| labels[rows[slot]].is_none());
    workspace.blank().iter().filter(unlabelled).for_each(|&slot| strip[slot] = 0.0);
    if let Some(weights) = data.weights() {
        for (value, &weight) in strip.iter_mut().zip(&weights[rows[0]..][..rows.len()]) {
            *value = if weight > 0.0 { *value * weight } else { 0.0 };
        }
    }
    strip.clear_tail(rows.len());
}

/// Σₙ wₙ ln p(row n) over a block.
fn weighted_total(data: Data<'_>, block: &mut Responsibilities) -> Result<f64> {
    weigh(data, &block.workspace, &mut block.totals);
    let total = sum(&block.totals, block.rows.len());
    if !total.is_finite() {
        block.require_possible()?;
    }
    Ok(total)
}
