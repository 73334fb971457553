//! Independent starts.

use super::space::Space;
use super::{Assigner, log_uniform};
use crate::Random;
use crate::faer::{Mat, MatRef};
use crate::rand::RngExt;

/// How a start divides the rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seeding {
    /// k-means from seeds that are spread out.
    Careful,
    /// By stretches of time if rows are in sequence, and otherwise by the nearest seed.
    Stretches,
    /// Around seeds that are drawn evenly, which outliers do not attract.
    Even,
}

impl Seeding {
    /// That of start number `index`.
    pub fn of(index: usize) -> Self {
        [Self::Careful, Self::Stretches, Self::Careful, Self::Even][index % 4]
    }
}

impl Assigner<'_> {
    /// Start number `index`. The first is k-means from careful seeds. Later ones vary the metric
    /// and the seeding, and some for sequences assign whole stretches of time.
    pub fn start(&self, states: usize, index: usize, random: &mut Random) -> Mat<f64> {
        let rows = self.data.rows();
        let labelled = self.data.has_labels();
        let mut weights = Mat::zeros(rows, states);
        if self.sequential && Seeding::of(index) == Seeding::Stretches && !labelled {
            let stretch =
                log_uniform(1.0, (rows as f64 / states as f64).max(1.0), random).ceil() as usize;
            let stretch = if index == 1 { rows.div_ceil(states) } else { stretch };
            for (number, first) in (0..rows).step_by(stretch).enumerate() {
                let state = if number < states { number } else { random.random_range(0..states) };
                weights.col_as_slice_mut(state)[first..rows.min(first + stretch)].fill(1.0);
            }
            return self.finish(weights, 0.5);
        }

        let space = if index < 3 || labelled {
            Space::new(self, index == 2)
        } else {
            Space::random(self, random)
        };
        let (tries, rounds) = match Seeding::of(index) {
            Seeding::Careful => (3, self.rounds),
            Seeding::Stretches => (1, 0),
            Seeding::Even => (0, 1),
        };
        let members: Vec<_> =
            self.masses().into_iter().enumerate().filter(|(_, mass)| *mass > 0.0).collect();
        let labels = self.data.labels().unwrap_or_default();
        let known =
            members.iter().filter_map(|&(row, mass)| Some((row, mass, (*labels.get(row)?)?)));
        let (centres, rounds) = (space.means(known, states), if labelled { 0 } else { rounds });
        // Where k-means is cheap it is also tried several times.
        let attempts = (0..(rounds / 6).clamp(1, 3))
            .map(|_| space.cluster(&members, centres.clone(), tries, rounds, random));
        let scatter = |groups: &[usize]| space.scatter(&members, groups, states);
        let groups = attempts.min_by(|a, b| scatter(a).total_cmp(&scatter(b))).unwrap_or_default();
        for (&(row, _), state) in members.iter().zip(groups) {
            weights[(row, state)] = 1.0;
        }
        // Symbols start far from certain, since a probability near 0 is slow to recover.
        let blur = if self.nominal {
            log_uniform(0.1, 1.0, random) * rows as f64 / states as f64
        } else {
            0.01
        };
        self.finish(weights, blur)
    }

    /// Divides each state's share of the rows among `parts` columns of the result.
    pub(crate) fn subdivide(
        &self,
        weights: MatRef<'_, f64>,
        parts: usize,
        random: &mut Random,
    ) -> Mat<f64> {
        let (space, masses) = (Space::new(self, false), self.masses());
        let mut shares = Mat::zeros(weights.nrows(), weights.ncols() * parts);
        for state in 0..weights.ncols() {
            let members: Vec<_> = masses
                .iter()
                .enumerate()
                .map(|(row, mass)| (row, mass * weights[(row, state)]))
                .collect();
            let groups = space.cluster(&members, vec![None; parts], 2, 3, random);
            for (row, group) in groups.into_iter().enumerate() {
                for part in 0..parts {
                    let share = 0.01 / parts as f64 + if part == group { 0.99 } else { 0.0 };
                    shares[(row, state * parts + part)] = share * weights[(row, state)];
                }
            }
        }
        shares
    }
}
