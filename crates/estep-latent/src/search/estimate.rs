//! Estimates of the log-likelihood gained by splitting each state, and lost by removing it.
//!
//! Both compare two states with one on the same rows, while the other states stay as they are. A
//! family holds K states, so one pass fits a candidate for every state at once.

use estep_family::faer::Mat;
use estep_family::parts::BLUR;
use estep_family::{Family, Random, Result};

use super::divide::{Division, Parent};
use super::{Assigner, Member};
use crate::tuning::{MARGIN, MEMBER, SPLIT_UPDATES};

/// A way to give some members of `parent` a state of their own.
pub(super) struct Split {
    pub(super) gain: f64,
    pub(super) parent: usize,
    pub(super) division: Division,
    /// The share of each member that leaves.
    pub(super) leaving: Vec<f64>,
}

/// A state whose rows could go to the others. Its `heir` is the state that would get most of them.
pub(super) struct Removal {
    pub(super) loss: f64,
    pub(super) state: usize,
    pub(super) heir: usize,
}

/// K states that were fitted to given rows.
pub(super) struct Fitted {
    pub(super) log_densities: Mat<f64>,
    pub(super) optimism: Vec<f64>,
    pub(super) sizes: Vec<f64>,
}

/// The rows of each state of a fit.
pub(super) struct States<'a, F: Family> {
    assigner: &'a Assigner<'a, F>,
    pub(super) posterior: &'a Mat<f64>,
    pub(super) members: Vec<Vec<Member>>,
    /// The states, fitted again to their members, so that they compare fairly with splits and merges.
    pub(super) refitted: Fitted,
}

impl<F: Family> Assigner<'_, F> {
    pub(super) fn members(&self, shares: impl Iterator<Item = f64>) -> Vec<Member> {
        shares.enumerate().filter(|&(row, share)| share > MEMBER && self.mass(row) > 0.0).collect()
    }

    /// One M-step, which fits state k to the rows `members[k]`. Member i has the weight responsibility ×
    /// `part(k, i)`. Returns each state's log-density at every row, its overfitting penalty (optimism) and
    /// its total weight.
    fn fit(&self, members: &[Vec<Member>], part: impl Fn(usize, usize) -> f64) -> Result<Fitted> {
        let Self { family, data, packed, prior, .. } = *self;
        let (mut weights, mut sizes) =
            (Mat::zeros(data.rows(), members.len()), vec![0.0; members.len()]);
        for (state, members) in members.iter().enumerate() {
            let column = weights.col_as_slice_mut(state);
            for (index, &(row, share)) in members.iter().enumerate() {
                column[row] = share * part(state, index);
                sizes[state] += column[row] * data.weight(row);
            }
        }
        // A row of a subsample may stand for many. A state is then fitted as if it had only its effective
        // number of rows, (Σw)² / Σw². Its gain by chance is multiplied by `inflation`, the rows that each
        // effective row stands for.
        let is_sample = data.observed_rows() < prior.observed_rows();
        let mean_weight = prior.observations() / prior.observed_rows() as f64;
        let mut inflation = vec![1.0; members.len()];
        for (state, members) in
            members.iter().enumerate().filter(|(k, _)| is_sample && sizes[*k] > 0.0)
        {
            let squares =
                members.iter().map(|&(row, _)| weights[(row, state)] * data.weight(row).powi(2));
            inflation[state] = (squares.sum::<f64>() / sizes[state] / mean_weight).max(1.0);
            weights
                .col_as_slice_mut(state)
                .iter_mut()
                .for_each(|weight| *weight /= inflation[state]);
        }
        let statistics = packed.statistics(family, data, weights.as_ref());
        let family = family.update(&statistics, Some(prior))?;
        let mut optimism = family.assess(&statistics, prior).optimism;
        optimism.resize(members.len(), 0.0);
        // By overfitting alone, the best of many splits gains about a nat per parameter. `MARGIN` allows
        // for the variation about that.
        let chance = MARGIN * mean_weight * family.parameters() as f64 / members.len() as f64;
        for (nats, inflation) in optimism.iter_mut().zip(inflation) {
            *nats = *nats * inflation + chance * (inflation - 1.0);
        }
        packed.fill_table(&family, data, &mut weights);
        Ok(Fitted { log_densities: weights, optimism, sizes })
    }
}

impl<'a, F: Family> States<'a, F> {
    pub(super) fn new(assigner: &'a Assigner<'a, F>, posterior: &'a Mat<f64>) -> Result<Self> {
        let members: Vec<_> =
            posterior.col_iter().map(|shares| assigner.members(shares.iter().copied())).collect();
        Ok(Self { refitted: assigner.fit(&members, |_, _| 1.0)?, assigner, posterior, members })
    }

    pub(super) fn parent(&self, state: usize, block_length: usize) -> Parent<'_> {
        Parent {
            members: &self.members[state],
            log_densities: self.refitted.log_densities.col_as_slice(state),
            block_length,
        }
    }

    /// −Σ r ln r over the responsibilities r of a state's members, in nats. It is large if the state
    /// shares many rows with others, and then the estimates here may be far out.
    pub(super) fn ambiguity(&self, state: usize) -> f64 {
        let entropy = |&(row, share): &Member| -self.assigner.data.weight(row) * share * share.ln();
        self.members[state].iter().map(entropy).sum()
    }

    /// A split of every state, by a few steps of EM on its own rows from one kind of division.
    pub(super) fn splits(
        &self,
        division: Division,
        block_length: usize,
        random: &mut Random,
    ) -> Result<Vec<Split>> {
        let (assigner, states) = (self.assigner, 0..self.members.len());
        let space = assigner.space(false);
        let guess = |parent: usize| {
            let leaving =
                assigner.divide(&self.parent(parent, block_length), division, &space, random);
            let blur = (BLUR * assigner.prior.row_weight() / self.refitted.sizes[parent]).min(0.5);
            Split {
                gain: 0.0,
                parent,
                division,
                leaving: leaving.into_iter().map(|share| share.clamp(blur, 1.0 - blur)).collect(),
            }
        };
        let mut splits: Vec<Split> = states.map(guess).collect();
        for _ in 0..SPLIT_UPDATES {
            let new = assigner.fit(&self.members, |state, index| splits[state].leaving[index])?;
            let rest =
                assigner.fit(&self.members, |state, index| 1.0 - splits[state].leaving[index])?;
            for (k, split) in splits.iter_mut().enumerate() {
                let gain = self.compare(
                    &self.parent(k, block_length),
                    [(&new, k), (&rest, k)],
                    &mut split.leaving,
                );
                split.gain = (gain + self.refitted.optimism[k]).max(f64::MIN);
            }
        }
        Ok(splits)
    }

    /// The estimated loss of log-likelihood from removing each state: the lesser of deleting it, and of
    /// merging it with its heir (the state that would take most of its rows). A merger's loss is the larger
    /// of two estimates: with rows assigned one by one, and in blocks of `block_length` consecutive rows.
    pub(super) fn removals(&self, block_length: usize) -> Result<Vec<Removal>> {
        let (assigner, posterior, states) = (self.assigner, self.posterior, self.members.len());
        let mut removals: Vec<Removal> =
            (0..states).map(|state| self.plain_removal(state)).collect();
        let pair = |removal: &Removal| {
            let [removed, heirs] =
                [removal.state, removal.heir].map(|state| posterior.col_as_slice(state));
            assigner.members(removed.iter().zip(heirs).map(|(a, b)| a + b))
        };
        let pairs: Vec<_> = removals.iter().map(pair).collect();
        let merged = assigner.fit(&pairs, |_, _| 1.0)?;
        for (removal, members) in removals.iter_mut().zip(&pairs) {
            let (k, log_densities) =
                (removal.state, merged.log_densities.col_as_slice(removal.state));
            let loss = |block_length| {
                let parts = [(&self.refitted, k), (&self.refitted, removal.heir)];
                self.compare(
                    &Parent { members, log_densities, block_length },
                    parts,
                    &mut Vec::new(),
                )
            };
            let loss = if block_length > 1 { loss(1).max(loss(block_length)) } else { loss(1) };
            if loss + merged.optimism[k] < removal.loss {
                // Either state of a merged pair could go. The larger stays, since it may be worth a split.
                let (mut state, mut heir) = (k, removal.heir);
                if self.refitted.sizes[state] > self.refitted.sizes[heir] {
                    (state, heir) = (heir, state);
                }
                *removal = Removal { loss: loss + merged.optimism[k], state, heir };
            }
        }
        Ok(removals)
    }

    /// The loss from deleting a state without refitting the others. A row in which the state had the
    /// responsibility r becomes less likely by the factor 1 − r. Renormalising the other states' weights
    /// gains back about a nat for each row of the deleted state.
    fn plain_removal(&self, state: usize) -> Removal {
        let mut inherited = vec![0.0; self.members.len()];
        let mut loss = -self.refitted.sizes[state] - self.refitted.optimism[state];
        for &(row, share) in &self.members[state] {
            let others = self.posterior.row(row).iter().enumerate().filter(|(k, _)| *k != state);
            let others: f64 = others.map(|(_, share)| share).sum();
            loss -= self.assigner.data.weight(row) * others.max(f64::MIN_POSITIVE).ln();
            inherited[self.heir(state, row)] += share * self.assigner.data.weight(row);
        }
        let heirs = (0..inherited.len()).filter(|&other| other != state);
        let heir = heirs.max_by(|&a, &b| inherited[a].total_cmp(&inherited[b])).unwrap_or(state);
        Removal { loss, state, heir }
    }

    /// Whether a state has more than a trace of any row.
    pub(super) fn is_in_use(&self, state: usize) -> bool {
        !self.members[state].is_empty()
    }

    /// The other state that explains a row best.
    pub(super) fn heir(&self, state: usize, row: usize) -> usize {
        let densities = self.refitted.log_densities.row(row);
        let is_heir = |other: usize| {
            other != state && (self.is_in_use(other) || !self.assigner.prior.may_empty_states())
        };
        let others = densities.iter().enumerate().filter(|(other, _)| is_heir(*other));
        others.max_by(|a, b| a.1.total_cmp(b.1)).map_or(state, |(heir, _)| heir)
    }

    /// The log-likelihood ratio of a mixture of the two `parts` against the single state `parent`, on the
    /// parent's rows, less the overfitting penalties of the parts. The mixing weights are proportional to
    /// their sizes, and all rows of a block come from the same part. Sets `first` to each member's
    /// posterior probability of the first part.
    fn compare(&self, parent: &Parent, parts: [(&Fitted, usize); 2], first: &mut Vec<f64>) -> f64 {
        let sizes = parts.map(|(fitted, state)| fitted.sizes[state].max(f64::MIN_POSITIVE));
        let log_shares = sizes.map(|size| (size / (sizes[0] + sizes[1])).ln());
        let densities = parts.map(|(fitted, state)| fitted.log_densities.col_as_slice(state));
        // For each block: its rows, its weight, and the log-likelihood ratios a and b of the parts with their shares.
        let mut blocks = Vec::with_capacity(parent.members.len());
        blocks.extend(parent.blocks().map(|block| {
            // A block's weight is the largest responsibility among its rows.
            let presence = block.iter().map(|member| member.1).fold(0.0, f64::max);
            let log_ratio = |part: usize| {
                let ratio = |&(row, share): &Member| {
                    share * (densities[part][row] - parent.log_densities[row])
                };
                (log_shares[part] + block.iter().map(ratio).sum::<f64>() / presence)
                    .clamp(f64::MIN, f64::MAX)
                    .max(f64::MIN)
            };
            let weight = self.assigner.data.weight(block[0].0) * presence;
            (block.len(), weight, log_ratio(0), log_ratio(1))
        }));
        // ln(eᵃ + eᵇ) = max(a, b) + ln(1 + lesser), where lesser = exp(−|a − b|).
        let mut lessers: Vec<f64> = blocks.iter().map(|(.., a, b)| -(a - b).abs()).collect();
        estep_logspace::exp(&mut lessers);
        let mut logs: Vec<f64> = lessers.iter().map(|lesser| 1.0 + lesser).collect();
        estep_logspace::ln(&mut logs);
        let mut gain = -parts.iter().map(|(fitted, state)| fitted.optimism[*state]).sum::<f64>();
        first.clear();
        for (((rows, weight, a, b), lesser), log) in blocks.into_iter().zip(lessers).zip(logs) {
            gain += weight * (a.max(b) + log);
            first.extend(std::iter::repeat_n(
                if a > b { 1.0 } else { lesser } / (1.0 + lesser),
                rows,
            ));
        }
        gain
    }
}
