//! A mode of the dynamics: one AR(1) state for a real eigenvalue of A, or two states that form a damped
//! cycle for a complex pair.

use std::f64::consts::PI;

use faer::{Mat, c64};

use super::ssid::Dynamics;

/// With less, the noise 1 − exp(−2 damping) would round to 0, which EM never leaves.
const LEAST_DAMPING: f64 = 1e-14;

/// x' = exp(−damping) R(frequency) x + drift + noise, with R a rotation, and x of variance 1.
#[derive(Clone, Debug)]
pub(super) struct Mode {
    pub(super) frequency: f64,
    pub(super) damping: f64,
    pub(super) drift: f64,
    /// The columns are Re(loadings · (x₁ + i x₂)).
    pub(super) loadings: Vec<c64>,
}

impl Mode {
    /// The variance that this mode contributes, summed over the columns.
    pub(super) fn variance(&self) -> f64 {
        self.loadings.iter().map(c64::norm_sqr).sum()
    }
}

/// The number of states in a mode: 1 at the frequencies 0 and π, where the eigenvalue is real, and 2
/// between them.
pub(super) fn states_at(frequency: f64) -> usize {
    if frequency == 0.0 || frequency == PI { 1 } else { 2 }
}

/// A, b and C of some modes.
pub(super) fn dynamics(modes: &[Mode], width: usize) -> Dynamics {
    let states = modes.iter().map(|mode| states_at(mode.frequency)).sum();
    let (mut transition, mut observation) = (Mat::zeros(states, states), Mat::zeros(width, states));
    let (mut first, mut drifts) = (0, vec![0.0; states]);
    for Mode { frequency, damping, drift, loadings } in modes {
        let (size, turn) = (
            states_at(*frequency),
            c64::from_polar((-damping.max(LEAST_DAMPING)).exp(), *frequency),
        );
        for j in 0..size {
            for i in 0..size {
                transition[(first + i, first + j)] =
                    [[turn.re, -turn.im], [turn.im, turn.re]][i][j];
            }
            for (i, loading) in loadings.iter().enumerate() {
                observation[(i, first + j)] = [loading.re, -loading.im][j];
            }
        }
        drifts[first] = *drift;
        first += size;
    }
    Dynamics { transition, observation, drifts }
}
