//! Moves: changes to a few states of a fit that EM would not make by itself.
//!
//! Most are split-and-merge moves, here called swaps: a state that is hardly needed is emptied, and is
//! given part of the rows of another state that gains from a split. An heir is a state that takes over rows
//! of the emptied one.

use estep_em::Moves;
use estep_family::faer::Mat;
use estep_family::parts::BLUR;
use estep_family::rand::RngExt;
use estep_family::{Family, Random, Result, seeded};
use estep_numeric::parallel;

use super::divide::{Division, Parent};
use super::estimate::{Removal, Split, States};
use super::{Assigner, Member, log_uniform};
use crate::tuning::{FREED, MARGIN, WINDOW};

/// The kinds of move.
#[derive(Clone, Copy)]
enum Kind {
    /// The state that is cheapest to remove is used for the best split. So is every further such pair
    /// whose gain exceeds its loss.
    BestSwaps,
    /// One of the cheaper states is used for one of the better splits.
    GoodSwap,
    /// As `GoodSwap`, with a merge that the model suggests. If it suggests none, the state that shares most
    /// rows with others is split in two. That finds a wide state which lies across several clusters, whose
    /// split gains only once its neighbours have moved too.
    SuggestedSwap,
    /// The smallest state is removed, whatever that seems to lose, and used for the best split. If the
    /// best split is of the smallest state itself, that state keeps only one of the two parts.
    SmallestSwap,
    /// One of the cheaper states is used for a random part of another.
    RandomSwap,
    /// Each state is fitted again without the rows that it explains worst.
    FreeWorst,
    /// Each state is fitted again without some random rows.
    FreeAny,
    /// The state in use that is cheapest to remove is left empty. So is every further one that is not worth
    /// its parameters.
    EmptyCheapest,
    /// One of the cheaper states in use is left empty.
    EmptyOne,
}

/// The estimates are rough, so the best moves are followed by good ones, and then by random ones.
const ROUND: [Kind; 7] = {
    use Kind::*;
    [BestSwaps, SuggestedSwap, GoodSwap, FreeWorst, FreeAny, SmallestSwap, RandomSwap]
};
/// A settled fit gets only the first two of these, unless a state has few rows. Such a state can
/// stretch to fit a few rows of another cluster, and EM then never takes them away.
const SETTLED_ROUND: [Kind; 4] =
    [Kind::BestSwaps, Kind::SmallestSwap, Kind::FreeWorst, Kind::FreeAny];

/// The rows' shares in the states after a move, and the states that have to be fitted anew.
struct Move {
    shares: Mat<f64>,
    changed: Vec<bool>,
}

impl<F: Family> Assigner<'_, F> {
    /// The moves from a fit with this `posterior`. `link` makes a model from the new shares and the
    /// family that was fitted to them. The model may know of states that could be merged, for reasons
    /// that emissions do not show: `merges` are (state, heir), the cheapest first.
    pub fn moves<M>(
        &self,
        posterior: &Mat<f64>,
        merges: &[(usize, usize)],
        random: &mut Random,
        link: impl Fn(&Mat<f64>, F) -> M,
    ) -> Result<Moves<M>> {
        let states = States::new(self, posterior)?;
        let (splits, removals) = self.estimate(&states, random)?;
        // A split gains about a nat per parameter by overfitting alone. The estimated gains also keep the
        // other states fixed, which is inaccurate where states overlap, so the largest entropy of a state's
        // responsibilities is added as a margin.
        let chance =
            self.prior.row_weight() * self.family.parameters() as f64 / removals.len() as f64;
        let ambiguities: Vec<f64> = (0..removals.len()).map(|k| states.ambiguity(k)).collect();
        let most_shared = (0..removals.len())
            .max_by(|&a, &b| ambiguities[a].total_cmp(&ambiguities[b]))
            .unwrap_or(0);
        // In variational Bayes a state may be empty, and one in use costs about what BIC charges for it.
        let may_empty = self.prior.may_empty_states();
        let price = 0.5 * chance * (self.prior.observations() / self.prior.row_weight()).ln();
        let in_use: Vec<_> =
            removals.iter().filter(|removal| states.is_in_use(removal.state)).collect();
        let is_clear = |removal: &Removal| {
            removal.loss > MARGIN * (splits[0].gain.max(chance) + ambiguities[most_shared])
        };
        let settled = match may_empty && in_use.len() < removals.len() {
            true => splits[0].gain < price && (in_use.len() < 2 || is_clear(in_use[0])),
            false => is_clear(&removals[0]),
        };
        let halving = (splits.iter())
            .find(|split| split.parent == most_shared && split.division == Division::Half)
            .zip(removals.iter().find(|removal| removal.state != most_shared));
        let has_small = states.refitted.optimism.iter().any(|&nats| nats > self.prior.row_weight())
            || states.refitted.sizes.iter().any(|&size| size < chance);
        let mut round = match (settled, has_small) {
            (false, _) => ROUND.to_vec(),
            (true, true) => SETTLED_ROUND.to_vec(),
            (true, false) => SETTLED_ROUND[..2].to_vec(),
        };
        let size = |state: &usize| states.refitted.sizes[*state];
        let smallest = (0..removals.len()).min_by(|a, b| size(a).total_cmp(&size(b))).unwrap_or(0);
        // If the smallest state is the one that most needs a split, it probably holds stray rows.
        if splits[0].parent == smallest {
            round[1..].sort_by_key(|kind| !matches!(kind, Kind::SmallestSwap));
        }

        if may_empty && in_use.len() > 1 {
            let place = usize::from(in_use[0].loss > price);
            round.splice(place..place, [Kind::EmptyCheapest, Kind::EmptyOne]);
        }

        let mut starts = Vec::new();
        for kind in round {
            let (removal, split) = (by_rank(&removals, random), by_rank(&splits, random));
            let (vacant, is_same_state) = (removal.state, split.parent == removal.state);
            let mut next = Move { shares: posterior.clone(), changed: vec![false; removals.len()] };
            let freed =
                log_uniform(if settled { FREED / 2.0 } else { FREED / 10.0 }, FREED, random);
            let merge = (!merges.is_empty()).then(|| *by_rank(merges, random));
            match (kind, merge) {
                (Kind::SuggestedSwap, None) if let Some((split, removal)) = halving => {
                    next.swap(&states, removal.state, split)
                }
                (Kind::BestSwaps, _) => best_pairs(&splits, &removals)
                    .into_iter()
                    .for_each(|(split, removal)| next.swap(&states, removal.state, split)),
                (Kind::SuggestedSwap, Some((vacant, heir))) if vacant != split.parent => {
                    next.vacate(&states, vacant, |_| heir);
                    next.split(&states.members[split.parent], &split.leaving, split.parent, vacant);
                }
                (Kind::GoodSwap | Kind::SuggestedSwap, _) if !is_same_state => {
                    next.swap(&states, vacant, split)
                }
                (Kind::SmallestSwap, _) if splits[0].parent == smallest => {
                    next.trim(&states, &splits[0])
                }
                (Kind::SmallestSwap, _) => next.swap(&states, smallest, &splits[0]),
                (Kind::FreeWorst, _) => next
                    .free(&states, freed, |state, row| states.refitted.log_densities[(row, state)]),
                (Kind::EmptyCheapest, _) => {
                    for (rank, removal) in in_use.iter().enumerate() {
                        let is_untouched =
                            !next.changed[removal.state] && !next.changed[removal.heir];
                        if is_untouched && (rank == 0 || removal.loss < price) {
                            next.merge(&states, removal);
                        }
                    }
                }
                (Kind::EmptyOne, _) => {
                    next.merge(&states, by_rank::<&Removal>(&in_use[1..], random))
                }
                (Kind::FreeAny, _) => next.free(&states, freed, |_, _| random.random()),
                _ => {
                    let parent =
                        if is_same_state || random.random() { removal.heir } else { split.parent };
                    self.swap_at_random(&mut next, &states, vacant, parent, random);
                }
            }
            let Move { shares, changed } = next;
            let shares = self.blurred(shares, BLUR);
            // A state with no weight keeps its parameters, which a subsample would only make worse.
            let mut weights = shares.clone();
            (0..changed.len()).filter(|&k| !changed[k]).for_each(|k| weights.col_mut(k).fill(0.0));
            if let Ok(family) =
                self.family.assigned(self.data, self.packed, weights.as_ref(), self.prior, random)
            {
                starts.push(link(&shares, family));
            }
        }
        Ok(Moves { starts, settled })
    }

    /// The splits by falling gain, and the removals by rising loss.
    fn estimate(
        &self,
        states: &States<F>,
        random: &mut Random,
    ) -> Result<(Vec<Split>, Vec<Removal>)> {
        let block_length = if self.sequential {
            log_uniform(2.0, WINDOW as f64, random).ceil() as usize
        } else {
            1
        };
        let mut kinds = vec![(Division::Half, 1), (Division::Worst, 1), (Division::Densest, 1)];
        if self.sequential {
            kinds.extend([
                (Division::Half, block_length),
                (Division::Worst, block_length),
                (Division::Worst, WINDOW),
            ]);
        }
        let seeds: Vec<u64> = kinds.iter().map(|_| random.random()).collect();
        let splits = parallel::map(kinds.len(), |i| {
            states.splits(kinds[i].0, kinds[i].1, &mut seeded(seeds[i]))
        });
        let mut splits: Vec<Split> =
            splits.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        let mut removals = states.removals(block_length)?;
        splits.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        removals.sort_by(|a, b| a.loss.total_cmp(&b.loss));
        Ok((splits, removals))
    }

    /// Gives `vacant` a random part of `parent`, which may just have inherited its rows.
    fn swap_at_random(
        &self,
        next: &mut Move,
        states: &States<F>,
        vacant: usize,
        parent: usize,
        random: &mut Random,
    ) {
        next.vacate(states, vacant, |row| states.heir(vacant, row));
        let members = self.members(next.shares.col(parent).iter().copied());
        let divisions =
            [Division::Half, Division::Half, Division::Worst, Division::Densest, Division::Stretch];
        let division =
            divisions[random.random_range(0..divisions.len() - usize::from(!self.sequential))];
        let rows = Parent { members: &members, ..states.parent(parent, 1) };
        let leaving = self.divide(&rows, division, &self.random_space(random), random);
        next.split(&members, &leaving, parent, vacant);
    }
}

/// One of the `ranked` items, with a chance of about 1 / its rank.
fn by_rank<'a, T>(ranked: &'a [T], random: &mut Random) -> &'a T {
    &ranked[(log_uniform(1.0, ranked.len() as f64 + 1.0, random) as usize).min(ranked.len()) - 1]
}

/// The best split with the cheapest removal, and every further pair whose gain exceeds its loss. No state is in two.
fn best_pairs<'a>(splits: &'a [Split], removals: &'a [Removal]) -> Vec<(&'a Split, &'a Removal)> {
    let (mut pairs, mut busy) = (Vec::new(), vec![false; removals.len()]);
    for removal in removals {
        if busy[removal.state] || busy[removal.heir] {
            continue;
        }
        let free = |split: &&Split| split.parent != removal.state && !busy[split.parent];
        let Some(split) = splits.iter().find(free) else { break };
        if split.gain <= removal.loss && !pairs.is_empty() {
            break;
        }
        [removal.state, removal.heir, split.parent]
            .into_iter()
            .for_each(|state| busy[state] = true);
        pairs.push((split, removal));
    }
    pairs
}

impl Move {
    fn swap<F: Family>(&mut self, states: &States<F>, vacant: usize, split: &Split) {
        self.vacate(states, vacant, |row| states.heir(vacant, row));
        self.split(&states.members[split.parent], &split.leaving, split.parent, vacant);
    }

    /// Gives all the rows of a state to its heir.
    fn merge<F: Family>(&mut self, states: &States<F>, &Removal { state, heir, .. }: &Removal) {
        self.vacate(states, state, |_| heir);
        (self.changed[state], self.changed[heir]) = (true, true);
    }

    /// Splits a state, and keeps in it only the part that the other states explain worse. The rows of the
    /// other part go to their heirs.
    fn trim<F: Family>(&mut self, states: &States<F>, split: &Split) {
        let (state, members) = (split.parent, &states.members[split.parent]);
        let part = |index: usize, is_leaving: bool| {
            members[index].1
                * if is_leaving { split.leaving[index] } else { 1.0 - split.leaving[index] }
        };
        let by_others = |is_leaving: bool| {
            let terms = members.iter().enumerate().map(|(index, &(row, _))| {
                (
                    part(index, is_leaving),
                    states.refitted.log_densities[(row, states.heir(state, row))].max(f64::MIN),
                )
            });
            let (sum, total) = terms
                .fold((0.0, 0.0), |(sum, total), (share, log)| (sum + share * log, total + share));
            sum / total
        };
        let keeps_leaving = by_others(true) < by_others(false);
        self.shares.col_mut(state).fill(0.0);
        for (index, &(row, _)) in members.iter().enumerate() {
            self.shares[(row, state)] = part(index, keeps_leaving);
            self.shares[(row, states.heir(state, row))] += part(index, !keeps_leaving);
        }
        self.changed[state] = true;
    }

    /// Takes from each state about this `share` of its rows, those of lowest `rank`, so that they can
    /// choose again.
    fn free<F: Family>(
        &mut self,
        states: &States<F>,
        share: f64,
        mut rank: impl FnMut(usize, usize) -> f64,
    ) {
        for (state, members) in states.members.iter().enumerate() {
            let mut ranked: Vec<_> =
                members.iter().map(|&(row, _)| (rank(state, row), row)).collect();
            ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
            let count = (share * ranked.len() as f64).round() as usize;
            ranked[..count].iter().for_each(|&(_, row)| self.shares[(row, state)] = 0.0);
        }
        self.changed.fill(true);
    }

    /// Passes the rows of `vacant` to their heirs.
    fn vacate<F: Family>(
        &mut self,
        states: &States<F>,
        vacant: usize,
        heir: impl Fn(usize) -> usize,
    ) {
        for &(row, share) in &states.members[vacant] {
            self.shares[(row, heir(row))] += share;
        }
        self.shares.col_mut(vacant).fill(0.0);
    }

    /// Moves the fraction `leaving[i]` of the responsibility of member i from `parent` to the emptied state
    /// `vacant`.
    fn split(&mut self, members: &[Member], leaving: &[f64], parent: usize, vacant: usize) {
        for (&(row, _), leaving) in members.iter().zip(leaving) {
            let share = self.shares[(row, parent)] * leaving;
            self.shares[(row, parent)] -= share;
            self.shares[(row, vacant)] += share;
        }
        (self.changed[parent], self.changed[vacant]) = (true, true);
    }
}
