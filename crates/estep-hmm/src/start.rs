//! Starts and moves for the search.

use estep_em::faer::{Mat, RowRef};
use estep_em::rand::RngExt;
use estep_em::{Data, Effort, Interest, Moves, Prior, Problem, Random, Result, Start};
use estep_family::Family;
use estep_latent::{Assigner, Seeding, effort, interest, shares_of, window};
use estep_numeric::linalg::product;

use crate::context::{self, Relabelling};
use crate::hmm::Hmm;
use crate::{chain, simpler};

impl<F: Family> Hmm<F> {
    fn assigner<'a>(&'a self, problem: &'a Problem<Self>) -> Assigner<'a, F> {
        let Problem { data, prepared, prior, .. } = *problem;
        Assigner { family: &self.family, data, packed: &prepared.packed, prior, sequential: true }
    }

    /// The HMM of a family that was fitted with these rows × K `shares` as weights. Its transitions
    /// are counted from the shares of successive rows. A `guess` is a fraction and a matrix of odds,
    /// and that fraction of each transition comes from those odds instead.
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
            let total = |row: RowRef<f64>| row.sum().max(f64::MIN_POSITIVE);
            matrix.row_iter().map(total).collect::<Vec<_>>()
        };
        let (counted, guessed) = (totals(&counts), totals(guess));
        let probability =
            |i, j| (1.0 - blend) * counts[(i, j)] / counted[i] + blend * guess[(i, j)] / guessed[i];
        Self { transitions: self.transitions.start(probability, prior), family }
    }

    fn posterior_of(&self, problem: &Problem<Self>) -> Result<Mat<f64>> {
        self.with_evidence(problem.prepared, chain::smooth)
    }
}

impl<F: Family> Start for Hmm<F> {
    fn window(&self) -> usize {
        // A window cuts a spell short at either end, so it should hold many.
        window(&self.family) * if self.durations().is_some() { 4 } else { 1 }
    }

    fn effort(&self, data: Data<'_>) -> Effort {
        let [per_row, per_update] = self.transitions.cost();
        effort(&self.family, data, per_row, per_update)
    }

    fn draw(&self, problem: &Problem<Self>, index: usize, random: &mut Random) -> Result<Self> {
        let (data, prior, states) = (problem.data, problem.prior, self.states());
        if index == 0
            && let Some(transitions) = self.transitions.without_durations()
        {
            // Durations refine the best plain HMM, which is much cheaper to search for.
            let plain = Self { transitions: transitions?, family: self.family.clone() };
            let Self { transitions, family } =
                problem.em.clone().prior(true).seed(random.random()).fit(&plain, data)?.model;
            let moves = transitions.chain.transitions();
            return Ok(Self {
                transitions: self.transitions.start(|from, to| moves[(from, to)], prior),
                family,
            });
        }
        let (assigner, components) = (self.assigner(problem), self.family.component_count());
        let is_by_time = Seeding::of(index) == Seeding::Stretches && !data.has_labels();
        // A left-to-right start needs whole sequences, and those of a subsample are only windows.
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
        for other in 0..states {
            let densities = path.iter().zip(table.col_as_slice(other));
            densities.for_each(|(&state, log_density)| emissions[(state, other)] += log_density);
        }
        let (merges, found) = context::relabellings(data, &path, emissions.as_ref());

        let link = |shares: &_, family| self.linked(shares, family, None, problem.prior);
        let mut moves = assigner.moves(&posterior, &merges, random, link)?;
        // Relabellings that are expected to gain are tried right after the best of the other moves.
        // The rest alternate with those moves.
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
        // These rows may begin in the middle of a sequence, so any first state is allowed.
        let uniform = vec![1.0 / self.states() as f64; self.states()];
        let path = self.with_evidence(prepared, |chain, evidence| {
            Ok(estep_markov::Chain::with_weights(&uniform, chain.transitions())?
                .viterbi(evidence)?
                .states)
        })?;
        let shares = shares_of(&path, self.states());
        Ok(interest(data, &path, &prepared.packed.along(&self.family, data, &path), &shares))
    }
}
