//! Starts and moves for the search.

use estep_em::tuning::STIRRING;
use estep_em::{Effort, Interest, Moves, Problem, Start};
use estep_family::parts::{Assigner, Seeding, effort, interest, shares_of, window};
use estep_numeric::linalg::product;

use crate::faer::Mat;
use crate::rand::RngExt;
use crate::{Chain, Data, Family, Hmm, Logits, Prior, Random, Result, sweep, viterbi};

impl<F: Family> Hmm<F> {
    fn assigner<'a>(&'a self, problem: &'a Problem<Self>) -> Assigner<'a, F> {
        let Problem { data, prepared, prior, .. } = *problem;
        Assigner { family: &self.family, data, packed: &prepared.packed, prior, sequential: true }
    }

    /// The HMM of a family that was fitted to these shares of the rows. Its transitions are those
    /// between the shares of successive rows, except for a part `blend` that comes from the `guess`.
    fn linked(
        &self,
        shares: &Mat<f64>,
        family: F,
        (blend, guess): (f64, &Mat<f64>),
        prior: &Prior,
    ) -> Self {
        let counts = product(shares.get(..shares.nrows() - 1, ..).transpose(), shares.get(1.., ..));
        let totals = |matrix: &Mat<f64>| {
            let total = |row: crate::faer::RowRef<f64>| row.sum().max(f64::MIN_POSITIVE);
            matrix.row_iter().map(total).collect::<Vec<_>>()
        };
        let (counted, guessed) = (totals(&counts), totals(guess));
        let probability =
            |i, j| (1.0 - blend) * counts[(i, j)] / counted[i] + blend * guess[(i, j)] / guessed[i];
        let chain = Chain {
            initial: self.chain.initial.update(|_, _| 1.0, None),
            transitions: self.chain.transitions.update(probability, None),
        };
        match &self.logits {
            Some(logits) => Self::with_logits(
                chain.initial,
                logits.flattened(&chain.transitions, prior),
                family,
            ),
            None => Self { chain, logits: None, family },
        }
    }

    /// Transitions in which each state has a favourite successor or two.
    fn favourites(&self, random: &mut Random) -> Mat<f64> {
        Mat::from_fn(self.states(), self.states(), |_, _| random.random::<f64>().powi(3))
    }
}

impl<F: Family> Start for Hmm<F> {
    fn window(&self) -> usize {
        window(&self.family)
    }

    fn effort(&self, data: Data<'_>) -> Effort {
        let states = self.states() as f64;
        let recursions = 40.0 + 12.0 * states + 0.6 * states * states;
        // Transitions that vary are worked out twice, and are taken one row at a time.
        let varying =
            |[per_row, per_update]: [f64; 2]| [2.0 * per_row + 8.0 * states * states, per_update];
        let [per_row, per_update] = self.logits().map(Logits::cost).map_or([0.0; 2], varying);
        let own = effort(
            &self.family,
            data,
            recursions + per_row,
            5000.0 + 50.0 * states * states + per_update,
        );
        // A state is also told apart by what follows it, which multiplies the optima.
        Effort { patience: own.patience * self.states(), ..own }
    }

    fn draw(&self, problem: &Problem<Self>, index: usize, random: &mut Random) -> Result<Self> {
        let states = self.states();
        let (shares, family) = self.assigner(problem).start(index, random)?;
        let (blend, guess) = match Seeding::of(index) {
            Seeding::Careful => (0.0, Mat::ones(states, states)),
            Seeding::Stretches => (
                1.0,
                Mat::from_fn(states, states, |i, j| if i == j { 9.0 * states as f64 } else { 1.0 }),
            ),
            Seeding::Even => (0.5, self.favourites(random)),
        };
        Ok(self.linked(&shares, family, (blend, &guess), problem.prior))
    }

    fn moves(&self, problem: &Problem<Self>, random: &mut Random) -> Result<Moves<Self>> {
        let smooth = |evidence: crate::evidence::Evidence| sweep::smooth(&self.chain, evidence);
        let posterior = problem.prepared.with_evidence(self, smooth)?;
        self.assigner(problem).moves(&posterior, random, |shares, family, random| {
            let blend = if random.random() { 0.0 } else { STIRRING };
            self.linked(shares, family, (blend, &self.favourites(random)), problem.prior)
        })
    }

    fn interest(&self, data: Data<'_>, prepared: &Self::Prepared<'_>) -> Result<Vec<Interest>> {
        // These rows may begin in the middle of a sequence.
        let initial = estep_family::parts::Stochastic::uniform(1, self.states());
        let chain = Chain { initial, ..self.chain.clone() };
        let (path, _) =
            prepared.with_evidence(self, |evidence| viterbi::viterbi(&chain, evidence))?;
        let shares = shares_of(&path, self.states());
        Ok(interest(data, &path, &prepared.packed.along(&self.family, data, &path), &shares))
    }
}
