//! Guesses at which rows of a state would be better off in a state of their own.

use estep_family::parts::{SLACK, Space, is_nominal};
use estep_family::rand::RngExt;
use estep_family::{Family, Random};

use super::{Assigner, Member, log_uniform};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Division {
    /// One of two clusters.
    Half,
    /// The rows that are nearer to the one that is explained worst than to the state's centre.
    Worst,
    /// The rows around the point where they are densest, which may be a tight cluster inside the state.
    Densest,
    /// A stretch of time.
    Stretch,
}

/// The state that is to be split. Its members are its rows, each with its responsibility.
pub(super) struct Parent<'a> {
    pub(super) members: &'a [Member],
    /// ln p(row | the state), for every row.
    pub(super) log_densities: &'a [f64],
    /// The number of consecutive rows that change state together.
    pub(super) block_length: usize,
}

impl Parent<'_> {
    /// The members in runs that change state together.
    pub(super) fn blocks(&self) -> impl Iterator<Item = &[Member]> {
        let mut rest = self.members;
        std::iter::from_fn(move || {
            let end = (rest.first()?.0 + 1).next_multiple_of(self.block_length);
            rest.split_off(..rest.iter().take_while(|member| member.0 < end).count())
        })
    }
}

impl<F: Family> Assigner<'_, F> {
    /// An initial split of `parent`: for each member, the fraction of its responsibility that goes to the
    /// new state.
    pub(super) fn divide(
        &self,
        parent: &Parent,
        division: Division,
        space: &Space,
        random: &mut Random,
    ) -> Vec<f64> {
        let (members, count) = (parent.members, parent.members.len());
        if count < 2 {
            return vec![0.0; count];
        }
        // The usual number of neighbours for an estimate of a density, ln n.
        let neighbours = (count as f64).ln().ceil() as usize;
        let size = log_uniform(
            if is_nominal(self.family) { 1.0 } else { neighbours as f64 },
            count as f64 / 2.0,
            random,
        ) as usize;
        let distances = |seed: usize| space.distances(members, &space.centre(space.point(seed)));
        let radius = |mut distances: Vec<f64>, rank: usize| {
            *distances.select_nth_unstable_by(rank.min(count - 1), f64::total_cmp).1
        };
        // Tied rows go together.
        let around = |seed: usize| {
            let distances = distances(seed);
            let radius = radius(distances.clone(), size.min(count / 2) - 1) * (1.0 + SLACK);
            distances.into_iter().map(|distance| f64::from(distance <= radius)).collect()
        };
        let within = |rows: std::ops::RangeInclusive<usize>| {
            members.iter().map(|(row, _)| f64::from(rows.contains(row))).collect()
        };
        match division {
            Division::Half => {
                let masses: Vec<Member> =
                    members.iter().map(|&(row, share)| (row, share * self.mass(row))).collect();
                let mut groups = space.seed(&masses, &[None, None], 1, random);
                space.refine(&masses, &mut groups, 2, 2);
                groups.into_iter().map(|group| group as f64).collect()
            }
            Division::Worst => {
                let sum = |members: &[Member], of: &dyn Fn(usize) -> f64| {
                    members.iter().map(|&(row, share)| share * of(row)).sum::<f64>()
                };
                let mean = sum(members, &|row| parent.log_densities[row]) / sum(members, &|_| 1.0);
                let fit = |block: &&[Member]| sum(block, &|row| parent.log_densities[row] - mean);
                let worst =
                    parent.blocks().min_by(|a, b| fit(a).total_cmp(&fit(b))).unwrap_or(members);
                if parent.block_length > 1 {
                    return within(worst[0].0..=worst[worst.len() - 1].0);
                }
                // Symbols have no centre.
                let weighted = members.iter().map(|&(row, share)| (row, share * self.mass(row), 0));
                let centre =
                    space.means(weighted, 1).remove(0).filter(|_| !is_nominal(self.family));
                let Some(centre) = centre else { return around(worst[0].0) };
                let both = distances(worst[0].0).into_iter().zip(space.distances(members, &centre));
                both.map(|(from_worst, from_centre)| f64::from(from_worst <= from_centre)).collect()
            }
            Division::Densest => {
                // The density is highest at the seed whose k-th neighbour is nearest. Ties are not counted,
                // since they come from rounding.
                let (mut least, mut densest, rank) =
                    (f64::INFINITY, None, neighbours.min(count - 1));
                for _ in 0..neighbours.pow(2) {
                    let seed = members[random.random_range(0..count)].0;
                    let mut nearer = distances(seed);
                    nearer.retain(|&distance| distance < least * (1.0 - SLACK) && distance > 0.0);
                    if nearer.len() > rank {
                        (least, densest) = (radius(nearer, rank), Some(seed));
                    }
                    densest.get_or_insert(seed);
                }
                around(densest.unwrap_or_default())
            }
            Division::Stretch => {
                let first = random.random_range(0..count - size.min(count - 1));
                within(members[first].0..=members[(first + size).min(count) - 1].0)
            }
        }
    }
}
