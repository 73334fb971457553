//! Starts and moves for the search.

use estep_em::{Effort, Interest, Moves, Problem, Start};
use estep_latent::{Assigner, Seeding, effort, interest, shares_of, window};
use estep_numeric::linalg::product;

use crate::context::{self, Relabelling};
use crate::faer::Mat;
use crate::rand::RngExt;
use crate::{Chain, Data, Family, Hmm, Logits, Prior, Random, Result, simpler, sweep, viterbi};

impl<F: Family> Hmm<F> {
    fn assigner<'a>(&'a self, problem: &'a Problem<Self>) -> Assigner<'a, F> {
        let Problem { data, prepared, prior, .. } = *problem;
        Assigner { family: &self.family, data, packed: &prepared.packed, prior, sequential: true }
    }

    /// The HMM of a family that was fitted to these shares of the rows. Its transitions are those
    /// between the shares of successive rows, except for any given part that comes from a `guess`.
    fn linked(
        &self,
        shares: &Mat<f64>,
        family: F,
        guess: Option<(f64, Mat<f64>)>,
        prior: &Prior,
    ) -> Self {
        let counts = product(shares.get(..shares.nrows() - 1, ..).transpose(), shares.get(1.., ..));
        let (blend, guess) =
            guess.as_ref().map_or((0.0, &counts), |(blend, guess)| (*blend, guess));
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

    fn posterior_of(&self, problem: &Problem<Self>) -> Result<Mat<f64>> {
        problem.prepared.with_evidence(self, |evidence| sweep::smooth(&self.chain, evidence))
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
        let per_update = 5000.0 + 50.0 * states * states + per_update;
        effort(&self.family, data, recursions + per_row, per_update)
    }

    fn draw(&self, problem: &Problem<Self>, index: usize, random: &mut Random) -> Result<Self> {
        let (data, prior, states) = (problem.data, problem.prior, self.states());
        let (assigner, components) = (self.assigner(problem), self.family.component_count());
        let is_by_time = Seeding::of(index) == Seeding::Stretches && !data.has_labels();
        // The sequences of a subsample are only windows.
        let is_whole = data.observed_rows() == prior.observed_rows();
        if is_by_time && index == 1 && is_whole && data.sequences().count() > 1 {
            let fitted =
                simpler::left_to_right(problem, assigner.along(&assigner.stages(), random)?.1)?;
            return Ok(self.linked(&fitted.posterior_of(problem)?, fitted.family, None, prior));
        }
        let (shares, family) = if is_by_time && components > 1 {
            let count = 2 * states * components;
            let clusters = (&assigner.clusters(count, random)[..], count);
            assigner.along(&simpler::path_of_clusters(data, clusters, states, random)?, random)?
        } else {
            assigner.start(index, random)?
        };
        let guess = match Seeding::of(index) {
            Seeding::Careful => None,
            Seeding::Stretches => Some((1.0, simpler::sticky(states))),
            // Each state has a favourite successor or two.
            Seeding::Even => {
                Some((0.5, Mat::from_fn(states, states, |_, _| random.random::<f64>().powi(3))))
            }
        };
        Ok(self.linked(&shares, family, guess, prior))
    }

    fn moves(&self, problem: &Problem<Self>, random: &mut Random) -> Result<Moves<Self>> {
        let (data, states, assigner) = (problem.data, self.states(), self.assigner(problem));
        let posterior = self.posterior_of(problem)?;
        let likeliest =
            |row| (0..states).max_by(|&a, &b| posterior[(row, a)].total_cmp(&posterior[(row, b)]));
        let path: Vec<usize> = (0..data.rows()).map(|row| likeliest(row).unwrap_or(0)).collect();
        let (mut table, mut emissions) =
            (Mat::zeros(data.rows(), states), Mat::zeros(states, states));
        problem.prepared.packed.fill_table(&self.family, data, &mut table);
        for heir in 0..states {
            let densities = path.iter().zip(table.col_as_slice(heir));
            densities.for_each(|(&state, log_density)| emissions[(state, heir)] += log_density);
        }
        let (merges, found) = context::relabellings(data, &path, emissions.as_ref());

        let link = |shares: &_, family| self.linked(shares, family, None, problem.prior);
        let mut moves = assigner.moves(&posterior, &merges, random, link)?;
        // These follow the best of the other moves. Those that promise nothing alternate with the rest.
        for (rank, Relabelling { gain, path }) in found.into_iter().enumerate() {
            moves.settled &= gain <= 0.0;
            if !moves.settled
                && let Ok((shares, family)) = assigner.along(&path, random)
            {
                let place = if gain > 0.0 { rank + 1 } else { 2 * rank + 2 };
                moves.starts.insert(place.min(moves.starts.len()), link(&shares, family));
            }
        }
        Ok(moves)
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
