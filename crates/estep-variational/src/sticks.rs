//! Stick-breaking weights, as in a Dirichlet process.

use crate::dirichlet::{divergence, expected_log};

/// The posterior of the weights πₖ = vₖ Πⱼ (1 − vⱼ), where j runs over the states before k, and each
/// vₖ has the prior Beta(1, γ).
///
/// The states take their turns in descending order of their counts, since that order has the highest
/// lower bound. So it does not matter how they are numbered.
#[derive(Clone, Debug)]
pub struct Sticks {
    /// Each state in its turn, with the parameters (a, b) of the beta posterior of its v.
    turns: Vec<(usize, f64, f64)>,
    concentration: f64,
}

impl Sticks {
    /// The posterior for these expected counts of the states, and the `concentration` γ.
    pub fn new(counts: &[f64], concentration: f64) -> Self {
        let mut order: Vec<usize> = (0..counts.len()).collect();
        order.sort_by(|&a, &b| counts[b].total_cmp(&counts[a]));
        let (mut turns, mut later) = (Vec::new(), concentration);
        for &state in order.iter().rev() {
            turns.push((state, 1.0 + counts[state], later));
            later += counts[state];
        }
        turns.reverse();
        Self { turns, concentration }
    }

    /// E\[ln πₖ\] for each state.
    pub fn expected_logs(&self) -> Vec<f64> {
        self.sums(expected_log)
    }

    /// ln E\[πₖ\] for each state. The means add up to less than 1, and the rest belongs to states that
    /// have no rows yet.
    pub fn log_means(&self) -> Vec<f64> {
        self.sums(|part, total| (part / total).ln())
    }

    /// ln E\[πₖ²\] for each state.
    pub fn log_mean_squares(&self) -> Vec<f64> {
        self.sums(|part, total| (part / total * (part + 1.0) / (total + 1.0)).ln())
    }

    /// KL(posterior ‖ prior)
    pub fn divergence(&self) -> f64 {
        let of_turn = |&(_, a, b): &_| divergence([(a, 1.0), (b, self.concentration)].into_iter());
        self.turns.iter().map(of_turn).sum()
    }

    /// For each state, the `term` of its v plus that of 1 − v in each earlier turn. A term is a function
    /// of one parameter of the beta distribution, and of their total.
    fn sums(&self, term: impl Fn(f64, f64) -> f64) -> Vec<f64> {
        let (mut sums, mut earlier) = (vec![0.0; self.turns.len()], 0.0);
        for &(state, a, b) in &self.turns {
            sums[state] = earlier + term(a, a + b);
            earlier += term(b, a + b);
        }
        sums
    }
}
