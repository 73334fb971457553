//! [`Student`] as the noise of a regression.

use estep_family::{Block, Strip};

use super::family::FIRST_UPDATES;
use super::{FIRST_DEGREES, Student, StudentStatistics};
use crate::scale_mixture::ScaleMixture;
use crate::{Gaussian, GaussianStatistics};

impl ScaleMixture for Student {
    const REGRESSION: &'static str = "student regression";
    const FIRST_UPDATES: usize = FIRST_UPDATES - 1;

    fn normal(&self) -> &Gaussian {
        &self.normal
    }

    fn restarted(&self, normal: Gaussian, is_new: &[bool]) -> Self {
        let first =
            |(&old, &is_new)| if is_new && !self.fixed_degrees { FIRST_DEGREES } else { old };
        Self { normal, degrees: self.degrees.iter().zip(is_new).map(first).collect(), ..*self }
    }

    fn degrees(&self, state: usize) -> f64 {
        self.degrees[state]
    }

    fn add_weighted(&self, block: &mut Block, weights: &mut Strip, sums: &mut StudentStatistics) {
        let plain = weights.clone();
        self.add(block, std::slice::from_ref(&plain), std::slice::from_mut(weights), sums);
    }

    fn joined(
        each: &[&StudentStatistics],
        change: impl FnOnce(&mut GaussianStatistics),
    ) -> StudentStatistics {
        let mut normal = GaussianStatistics::joined(each.iter().map(|state| &state.normal));
        change(&mut normal);
        StudentStatistics {
            normal,
            scales: each.iter().flat_map(|state| &state.scales).cloned().collect(),
        }
    }
}
