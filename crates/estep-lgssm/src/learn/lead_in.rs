//! The lower bound on the initial covariance P, where there are fewer columns D than states K.
//!
//! In that case the bound P ⪰ Q / n, for n sequences, is not enough. If Q has low rank, its noise may
//! take several rows to reach the observed columns, which costs a long series almost no likelihood. But
//! some combination of the first rows then has no noise, a learned μ fits it exactly, and the
//! likelihood rises without bound. So the bound is P ⪰ Φ / n, where Φ also includes a share c of the
//! state noise from m = K − D imagined rows before the first (the *lead-in*). That is enough rows for
//! the noise to reach every direction:
//!
//! ```text
//! Φ = (1 − c) Q + c Gₘ          G₀ = Q,  Gⱼ = Q + A Gⱼ₋₁ Aᵀ
//! ```

use estep_em::{Merge, Result};
use estep_kalman::Statistics;
use estep_numeric::factor::Factor;
use estep_numeric::linalg::{outer_square, product, symmetric_eigen};
use estep_numeric::moments::RegressionMoments;
use faer::{Mat, MatRef};

use super::floors::sandwich;
use crate::model::{Lgssm, LgssmField, System};

/// The share c in Φ.
const SHARE: f64 = 0.1;
const MOST_ROWS: usize = 16;

/// The rows before the first whose noise is in Φ. With none, Φ is Q.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct LeadIn(usize);

impl LeadIn {
    /// The lead-in of a model. It is empty if Q is fixed or tied, since the fit then cannot shape Q so
    /// that its noise reaches the columns late.
    pub(super) fn of(model: &Lgssm) -> Self {
        let noise = LgssmField::TransitionNoise;
        let rows = model.states().saturating_sub(model.columns()).min(MOST_ROWS);
        Self(if model.is_free(noise) && !model.is_tied(noise) { rows } else { 0 })
    }

    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// G₀ to Gₘ.
    fn sums(self, System { transition, transition_noise, .. }: &System) -> Vec<Mat<f64>> {
        let next = |sum: &Mat<f64>| Some(sandwich(transition, sum) + transition_noise);
        std::iter::successors(Some(transition_noise.clone()), next).take(self.0 + 1).collect()
    }

    /// Φ
    pub(super) fn floor(self, system: &System) -> Mat<f64> {
        let earlier = (&self.sums(system)[self.0] - &system.transition_noise) * (0.5 * SHARE);
        earlier.transpose() + &earlier + &system.transition_noise
    }

    /// The chain rule through Φ. Given the `gradient` in Φ, returns the gradient in A, the gradient in
    /// Q, and Σⱼ Gⱼ Γⱼ Gⱼ for j from 0 to m − 1, where Γⱼ is the gradient in Gⱼ.
    pub(super) fn chain_rule(self, system: &System, gradient: &Mat<f64>) -> [Mat<f64>; 3] {
        let (a, mut carried) = (&system.transition, gradient * SHARE);
        let (mut in_a, mut in_q) = (Mat::zeros(a.nrows(), a.nrows()), gradient.clone());
        let mut in_states = in_a.clone();
        for sum in self.sums(system)[..self.0].iter().rev() {
            let pulled = product(carried.as_ref(), a.as_ref());
            in_a += product(pulled.as_ref(), sum.as_ref()) * 2.0;
            carried = product(a.transpose(), pulled.as_ref());
            in_q += &carried;
            in_states += sandwich(sum, &carried);
        }
        [in_a, in_q, in_states]
    }

    /// An M-step under the constraint P ⪰ Φ / `divisor`, given the unconstrained `estimate` of P. It
    /// returns the most likely excess of P over the current Φ / `divisor`, and the moments to learn A
    /// and Q from.
    ///
    /// Φ is the covariance of a weighted sum of m + 2 independent N(0, Q) disturbances, carried forward
    /// by powers of A. EM treats them as missing data, so they count as m + 2 more transitions in each
    /// sequence. Their moments follow from the gradients: if the log-likelihood has the gradient Γ in
    /// the covariance Σ of a hidden variable, that variable has the posterior mean square Σ + 2 Σ Γ Σ.
    pub(super) fn impute(
        self,
        system: &System,
        estimate: &Mat<f64>,
        divisor: f64,
        statistics: &Statistics,
    ) -> Result<(Mat<f64>, RegressionMoments)> {
        // In this basis the floor has variances s, the estimate 1 − s, and P the larger of the two.
        let (floor, n) = (self.floor(system) / divisor, statistics.initial.count);
        let both = Factor::new((&floor + estimate).as_ref());
        let (shares, rotation) = symmetric_eigen(sandwich(&both.whitener(), &floor).as_ref())?;
        let square = |basis: MatRef<'_, f64>, variance: fn(f64) -> f64| {
            let mut axes = product(basis, rotation.as_ref());
            for (mut axis, &share) in axes.col_iter_mut().zip(&shares) {
                axis *= variance(share).sqrt();
            }
            outer_square(axes.as_ref())
        };
        let excess = square(both.root(), |s| (1.0 - 2.0 * s).max(0.0));
        let gradient =
            square(both.whitener().transpose(), |s| (2.0 * s - 1.0).max(0.0) / s.max(0.5).powi(2));
        let [in_a, in_q, in_states] = self.chain_rule(system, &(gradient * (-0.5 * n / divisor)));

        let (mut moments, q) = (statistics.transition.clone(), &system.transition_noise);
        let (k, p) = (q.nrows(), moments.regressors);
        let mut hidden = RegressionMoments::new(p, k, true);
        hidden.count = n * (self.0 + 2) as f64;
        // EM stays valid whatever mean these hidden states are given. That of the real states
        // constrains the offset least.
        hidden.mean[..p].copy_from_slice(&moments.mean[..p]);
        let states =
            self.sums(system)[..self.0].iter().fold(in_states * 2.0, |all, sum| all + sum * n);
        let cross = product(q.as_ref(), in_a.as_ref());
        let shocks = q * hidden.count + sandwich(q, &in_q) * 2.0;
        hidden.add_scatter(|i, j| match (i.checked_sub(p), j.checked_sub(p)) {
            (Some(i), Some(j)) => shocks[(i, j)],
            (Some(i), None) if j < k => cross[(i, j)],
            (None, None) if i < k => states[(i, j)],
            _ => 0.0,
        });
        moments.merge(hidden);
        Ok((excess, moments))
    }
}
