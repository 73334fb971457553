//! The M-step of a table of probabilities, under a Dirichlet or a stick-breaking prior.

use estep_em::{Posterior, PseudoCounts};
use estep_variational::{Sticks, dirichlet};

use super::{NO_WEIGHT, Stochastic};

impl Stochastic {
    /// The M-step, pᵢⱼ ∝ countᵢⱼ + αᵢⱼ, where α is the prior's pseudo-count, or 0 with no prior. That is the
    /// mode of the posterior under Dirichlet(α + 1), and in variational Bayes its mean under Dirichlet(α).
    ///
    /// Zeros stay zero. A row with no counts stays as it is, unless the caller chose its prior.
    #[must_use]
    pub fn update(&self, count: impl Fn(usize, usize) -> f64, prior: Option<PseudoCounts>) -> Self {
        if self.fixed {
            return self.with_values(self.values.clone());
        }
        match prior {
            Some(PseudoCounts { sticks: Some(concentration), prior, .. }) => {
                let counts: Vec<f64> = (0..self.outcomes).map(|state| count(0, state)).collect();
                let logs = Sticks::new(&counts, concentration).log_means();
                let of_sticks = |plain| Posterior { sticks: Some(concentration), ..plain };
                self.in_proportion(|_, state| logs[state].exp().max(1e-290), 0.0)
                    .with_posterior(prior.posterior(|| counts).map(of_sticks))
            }
            Some(prior) if !prior.is_weak() => {
                let concentration = |i, j| count(i, j) + prior.at(i, j);
                let total = |i| self.possible(i).map(|j| concentration(i, j)).sum();
                let posterior = prior.prior.posterior(|| (0..self.rows()).map(total).collect());
                self.in_proportion(concentration, 0.0).with_posterior(posterior)
            }
            _ => self.in_proportion(count, prior.map_or(0.0, |prior| prior.least)),
        }
    }

    /// Σ αᵢⱼ ln pᵢⱼ over the entries that are not structural zeros, which is the log prior up to a constant.
    /// In variational Bayes it is −KL(posterior ‖ prior).
    pub fn log_prior(&self, prior: PseudoCounts) -> f64 {
        let sum_over_rows = |term: &dyn Fn(usize) -> f64| (0..self.rows()).map(term).sum::<f64>();
        match &self.posterior {
            _ if prior.prior.is_variational() && self.fixed => 0.0,
            Some(Posterior { rows, sticks, .. }) if prior.prior.is_variational() => match sticks {
                Some(concentration) => -Sticks::new(rows, *concentration).divergence(),
                None => -sum_over_rows(&|i| {
                    let pair = |j: usize| (self.row(i)[j] * rows[i], prior.at(i, j));
                    dirichlet::divergence(self.possible(i).map(pair))
                }),
            },
            _ if prior.is_weak() => {
                prior.least * self.logs.iter().filter(|log| log.is_finite()).sum::<f64>()
            }
            _ => sum_over_rows(&|i| {
                self.possible(i).map(|j| prior.at(i, j) * self.logs[i * self.outcomes + j]).sum()
            }),
        }
    }

    /// The same probabilities as the mean of this posterior.
    pub(super) fn with_posterior(mut self, posterior: Option<Posterior>) -> Self {
        match &posterior {
            Some(Posterior { rows, sticks: Some(concentration), is_averaged: true }) => {
                self.logs = Sticks::new(rows, *concentration).expected_logs();
            }
            Some(Posterior { rows, sticks: None, is_averaged: true }) => {
                let possible = self.logs.iter_mut().zip(&self.values).enumerate();
                for (at, (log, p)) in possible.filter(|(_, (_, p))| **p > 0.0) {
                    let total = rows[at / self.outcomes];
                    *log = dirichlet::expected_log((p * total).max(1e-290), total);
                }
            }
            _ => {}
        }
        Self { posterior, ..self }
    }

    fn in_proportion(&self, count: impl Fn(usize, usize) -> f64, pseudo_count: f64) -> Self {
        let mut values = self.values.clone();
        // A known length makes the many short rows of a Bernoulli family several times faster.
        match self.outcomes {
            2 => update_rows(&mut values, &self.values, 2, count, pseudo_count),
            outcomes => update_rows(&mut values, &self.values, outcomes, count, pseudo_count),
        }
        self.with_values(values)
    }

    fn rows(&self) -> usize {
        self.values.len() / self.outcomes
    }

    /// The outcomes of one row that are not structural zeros.
    fn possible(&self, row: usize) -> impl Iterator<Item = usize> {
        (0..self.outcomes).filter(move |&outcome| self.row(row)[outcome] > 0.0)
    }
}

#[inline(always)]
fn update_rows(
    values: &mut [f64],
    old: &[f64],
    outcomes: usize,
    count: impl Fn(usize, usize) -> f64,
    pseudo_count: f64,
) {
    let rows = values.chunks_exact_mut(outcomes).zip(old.chunks_exact(outcomes));
    for (i, (row, old)) in rows.enumerate() {
        let (mut seen, mut total) = (0.0, 0.0);
        for (j, p) in row.iter_mut().enumerate() {
            // Masks rather than branches: in a wide table the zeros fall at random.
            let mask = u64::from(*p > 0.0).wrapping_neg();
            let unless_zero = |x: f64| f64::from_bits(x.to_bits() & mask);
            let count = unless_zero(count(i, j));
            *p = count + unless_zero(pseudo_count);
            (seen, total) = (seen + count, total + *p);
        }
        if seen > NO_WEIGHT {
            row.iter_mut().for_each(|p| *p /= total);
        } else {
            row.copy_from_slice(old);
        }
    }
}
