//! Starts and moves for the search.

use estep_em::{Effort, Problem, Start};
use estep_family::parts::Assigner;

use crate::faer::Mat;
use crate::{Data, Family, Mixture, Random, Result};

impl<F: Family> Mixture<F> {
    fn assigned(
        &self,
        problem: &Problem<Self>,
        shares: &Mat<f64>,
        random: &mut Random,
    ) -> Result<Self> {
        let Problem { data, prepared, prior, .. } = *problem;
        let count =
            |_, state| (0..data.rows()).map(|row| shares[(row, state)] * data.weight(row)).sum();
        Ok(Self {
            weights: self.weights.update(count, Some(prior)),
            family: self.family.assigned(data, &prepared.packed, shares.as_ref(), prior, random)?,
        })
    }
}

impl<F: Family> Start for Mixture<F> {
    const INDEPENDENT_ROWS: bool = true;

    fn effort(&self, data: Data<'_>) -> Effort {
        Assigner::effort(&self.family, data, 4.0 * self.states() as f64, 3000.0)
    }

    fn draw(&self, problem: &Problem<Self>, index: usize, random: &mut Random) -> Result<Self> {
        let shares = Assigner::for_rows(&self.family, problem.data, problem.prior).start(
            self.states(),
            index,
            random,
        );
        self.assigned(problem, &shares, random)
    }

    fn perturb(&self, best: &Self, problem: &Problem<Self>, random: &mut Random) -> Result<Self> {
        let assigner = Assigner::for_rows(&self.family, problem.data, problem.prior);
        let shares = assigner.perturb(
            &best.family,
            &problem.prepared.packed,
            problem.prepared.posterior(best)?,
            random,
        );
        self.assigned(problem, &shares, random)
    }
}
