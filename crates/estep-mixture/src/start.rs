//! Starts and moves for the search.

use estep_em::{Effort, Interest, Moves, Problem, Start};
use estep_latent::{Assigner, effort, interest, shares_of, window};

use crate::faer::Mat;
use crate::{Data, Family, Logits, Mixture, Random, Result};

impl<F: Family> Mixture<F> {
    fn assigner<'a>(&'a self, problem: &'a Problem<Self>) -> Assigner<'a, F> {
        let Problem { data, prepared, prior, .. } = *problem;
        Assigner { family: &self.family, data, packed: &prepared.packed, prior, sequential: false }
    }

    /// The mixture of a family that was fitted to these shares of the rows.
    fn linked(&self, problem: &Problem<Self>, shares: &Mat<f64>, family: F) -> Self {
        let Problem { data, prior, .. } = *problem;
        let count =
            |_, state| (0..data.rows()).map(|row| shares[(row, state)] * data.weight(row)).sum();
        let weights = self.weights.update(count, Some(prior));
        match &self.logits {
            Some(logits) => Self::with_logits(logits.flattened(&weights, prior), family),
            None => Self { weights, logits: None, family },
        }
    }
}

impl<F: Family> Start for Mixture<F> {
    fn window(&self) -> usize {
        if self.family.lags() == 0 { 1 } else { window(&self.family) }
    }

    fn effort(&self, data: Data<'_>) -> Effort {
        let [per_row, per_update] = self.logits().map_or([0.0; 2], Logits::cost);
        effort(&self.family, data, per_row + 4.0 * self.states() as f64, per_update + 3000.0)
    }

    fn draw(&self, problem: &Problem<Self>, index: usize, random: &mut Random) -> Result<Self> {
        let (shares, family) = self.assigner(problem).start(index, random)?;
        Ok(self.linked(problem, &shares, family))
    }

    fn moves(&self, problem: &Problem<Self>, random: &mut Random) -> Result<Moves<Self>> {
        let link = |shares: &_, family| self.linked(problem, shares, family);
        self.assigner(problem).moves(&problem.prepared.posterior(self)?, &[], random, link)
    }

    fn interest(&self, data: Data<'_>, prepared: &Self::Prepared<'_>) -> Result<Vec<Interest>> {
        let (mut states, mut logs) = (vec![0; data.rows()], vec![0.0; data.rows()]);
        prepared.visit(self, 0.0, |rows, winners, totals| {
            for (slot, row) in rows.enumerate() {
                states[row] = winners.iter().position(|won| won[slot] == 1.0).unwrap_or(0);
                logs[row] = totals[slot];
            }
        })?;
        let counted = self.logits().map(|_| shares_of(&states, self.states()));
        Ok(interest(data, &states, &logs, counted.as_deref().unwrap_or(self.weights())))
    }
}
