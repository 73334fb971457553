//! Independent starts.

use estep_family::faer::Mat;
use estep_family::parts::is_nominal;
use estep_family::parts::{BLUR, K_MEANS_E_STEPS};
use estep_family::rand::RngExt;
use estep_family::{Family, Random, Result};

use super::segments::segments;
use super::{Assigner, Member, log_uniform};

/// How a start divides the rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seeding {
    /// k-means from seeds that are spread out.
    Careful,
    /// By stretches of time if rows are in sequence, and otherwise as `Careful`.
    Stretches,
    /// Around seeds that are drawn evenly, which outliers do not attract.
    Even,
}

impl Seeding {
    /// That of start number `index`.
    pub fn of(index: usize) -> Self {
        [Self::Careful, Self::Stretches, Self::Even][index % 3]
    }
}

impl<F: Family> Assigner<'_, F> {
    /// Start number `index`: the rows' shares in the states, and the family that is fitted to them.
    pub fn start(&self, index: usize, random: &mut Random) -> Result<(Mat<f64>, F)> {
        self.fitted(self.shares(index, random), random)
    }

    /// The state of each row if every sequence passes through all the states in order.
    pub fn stages(&self) -> Vec<usize> {
        let (space, states) = (self.space(false), self.family.states());
        let has_symbols = (0..self.data.columns()).any(|j| self.family.symbols(j).is_some());
        let of_sequence = |rows: std::ops::Range<usize>| -> Vec<usize> {
            // Symbols and directions have no plain mean, so their stretches are equal.
            if has_symbols || space.is_by_angle() {
                return (0..rows.len()).map(|step| step * states / rows.len()).collect();
            }
            let lengths = segments(&space, rows, states).into_iter().enumerate();
            lengths.flat_map(|(state, length)| std::iter::repeat_n(state, length)).collect()
        };
        self.data.sequences().flat_map(of_sequence).collect()
    }

    /// The number of each row's cluster among `count` from k-means, or NaN for a row that does not count.
    pub fn clusters(&self, count: usize, random: &mut Random) -> Vec<f64> {
        let (space, members) = (self.space(false), self.counted_rows());
        let mut groups = space.seed(&members, &vec![None; count], 1, random);
        space.refine(&members, &mut groups, count, 2);
        let mut clusters = vec![f64::NAN; self.data.rows()];
        members.iter().zip(groups).for_each(|(&(row, _), group)| clusters[row] = group as f64);
        clusters
    }

    fn counted_rows(&self) -> Vec<Member> {
        let all = (0..self.data.rows()).map(|row| (row, self.mass(row)));
        all.filter(|member| member.1 > 0.0).collect()
    }

    /// The shares of rows that are each given to one state, and the family that is fitted to them.
    pub fn along(&self, path: &[usize], random: &mut Random) -> Result<(Mat<f64>, F)> {
        let shares =
            Mat::from_fn(path.len(), self.family.states(), |row, k| f64::from(path[row] == k));
        self.fitted(self.blurred(shares, BLUR), random)
    }

    fn fitted(&self, shares: Mat<f64>, random: &mut Random) -> Result<(Mat<f64>, F)> {
        let family =
            self.family.assigned(self.data, self.packed, shares.as_ref(), self.prior, random)?;
        Ok((shares, family))
    }

    /// The first starts look at all columns, and later ones vary the metric.
    fn shares(&self, index: usize, random: &mut Random) -> Mat<f64> {
        let (rows, states, labelled) =
            (self.data.rows(), self.family.states(), self.data.has_labels());
        let mut weights = Mat::zeros(rows, states);
        // Regression lines may cross, and k-means would cut across them. So every other start of a
        // regression assigns rows without regard to their values, and lets EM separate the lines.
        let is_regression = self.family.input_columns() + self.family.lags() > 0;
        let is_broad = is_regression && index % 2 == 1 && !labelled;
        if is_broad && !self.sequential {
            (0..rows).for_each(|row| weights[(row, random.random_range(0..states))] = 1.0);
            return self.blurred(weights, BLUR);
        }
        if is_broad || (self.sequential && Seeding::of(index) == Seeding::Stretches && !labelled) {
            let longest = rows.div_ceil(states);
            let stretch = if index == 1 {
                longest
            } else {
                log_uniform(1.0, longest as f64, random) as usize
            };
            for (number, first) in (0..rows).step_by(stretch).enumerate() {
                let state = if number < states { number } else { random.random_range(0..states) };
                weights.col_as_slice_mut(state)[first..rows.min(first + stretch)].fill(1.0);
            }
            return self.blurred(weights, BLUR);
        }

        let space = match index {
            _ if labelled => self.space(index == 1),
            0 | 2 => self.space(false),
            1 => self.space_of_groups().unwrap_or_else(|| self.space(true)),
            _ => self.random_space(random),
        };
        let members = self.counted_rows();
        let labels = self.data.labels().unwrap_or_default();
        let known =
            members.iter().filter_map(|&(row, mass)| Some((row, mass, (*labels.get(row)?)?)));
        let careful = Seeding::of(index) != Seeding::Even;
        let tries = if careful { 2 + states.ilog2() as usize / 2 } else { 0 };
        let mut groups = space.seed(&members, &space.means(known, states), tries, random);
        // In many columns, full covariances adapt to any partition, so EM hardly improves a poor one. So
        // k-means gets more rounds where an E-step costs more.
        let rounds =
            K_MEANS_E_STEPS * self.family.cost().per_row / (states * self.data.columns()) as f64;
        space.refine(
            &members,
            &mut groups,
            states,
            if careful && !labelled { rounds as usize } else { 0 },
        );
        for (&(row, _), state) in members.iter().zip(groups) {
            weights[(row, state)] = 1.0;
        }
        // With categorical data, a cluster around one row is a poor guess. So each state also gets a weight
        // that is spread evenly over all rows, of up to 1/K of their total.
        let each = self.data.observations() / self.prior.row_weight() / states as f64;
        let most = if is_nominal(self.family) { each } else { 0.0 };
        self.blurred(weights, log_uniform(BLUR.max(most / 10.0), most, random))
    }
}
