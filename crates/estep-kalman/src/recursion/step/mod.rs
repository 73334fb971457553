//! One step of the covariance recursion.
//!
//! The filtered state is written x = m + S ξ, where S is the lower-triangular factor of its covariance,
//! so that the standardised error ξ is standard normal. A prime marks the next row. A step takes the
//! joint Gaussian of the next readings z, the next state x' and ξ. Conditioning on z gives the gains: G
//! for x', and the *error gain* W = Cov(ξ, v) F⁻¹ for ξ, where v is the innovation and F its
//! covariance. Conditioning then on x' gives the next factor S', and the smoother's equation
//! ξ = W v + J ξ' + N(0, V), where J is the *smoother gain* and V the *backward noise*.
//!
//! [`square_root`] does this for any model. [`direct`] is the textbook arithmetic, which is over
//! twice as fast, and is used at each step where it is seen to have kept its digits. [`rounding`]
//! adds a gain for any readings that are known beforehand.

mod common;
mod direct;
mod rounding;
mod square_root;

pub(crate) use common::{GAINS, Given, LINK, SETTLED, Step, Stepper};
pub(crate) use direct::{LEAST_BACKWARD_VARIANCE, LEAST_KEPT};

use crate::tiles::{Tile, Tiling, ZERO, ZERO_TILE};

impl Stepper {
    pub(crate) fn resize(&mut self, tiling: Tiling) {
        self.matrices.resize(direct::MATRICES * tiling.area(), ZERO_TILE);
        self.array.resize((12 * tiling.n + 1) * tiling.n, [ZERO; 3]);
        self.variances.resize(2 * tiling.n, ZERO);
        self.rounding.reset(tiling);
    }

    /// Writes [`LINK`] matrices to `link`, and [`GAINS`] to `gains`.
    #[inline]
    pub(crate) fn step(
        &mut self,
        given: &Given<'_>,
        link: &mut [Tile],
        gains: &mut [Tile],
    ) -> Step {
        direct::step(given, self, link, gains).unwrap_or_else(|| {
            let mut step = square_root::step(given, self, link, gains);
            if step.redundant {
                step.steady &= self.rounding.add_gain(given, gains);
            }
            step
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::reduction::Readings;
    use crate::{Kalman, Matrix, Noise, System};

    #[test]
    fn both_forms_give_the_same_matrices() {
        for (k, d) in [(1, 1), (3, 2), (4, 6), (7, 7), (9, 5), (18, 3)] {
            let wave = |rows, phase: f64, size: f64| {
                Matrix::from_fn(rows, k, |i, j| {
                    size * (phase * (1 + i * i + 3 * j * (i + 2)) as f64).sin()
                })
            };
            let system = System::new(
                wave(k, 0.7, 0.3),
                Matrix::identity(k),
                wave(d, 1.9, 1.0),
                Noise::Spherical(0.5),
            );
            let model = Kalman::new(system).unwrap();
            let (t, mut readings, mut stepper) =
                (model.tiling, Readings::default(), Stepper::default());
            model.reduction.describe(k, t, &mut readings);
            stepper.resize(t);
            let mut previous = Vec::new();
            t.pack(&mut previous, [k, k], |i, j| f64::from(i >= j) / (1 + i - j.min(i)) as f64);
            let given =
                Given { model: &model, first: false, readings: &readings, previous: &previous };

            let [mut quick, mut careful] = [(); 2].map(|()| (t.zeros(LINK), t.zeros(GAINS)));
            let direct = direct::step(&given, &mut stepper, &mut quick.0, &mut quick.1).unwrap();
            let root = square_root::step(&given, &mut stepper, &mut careful.0, &mut careful.1);
            assert!((direct.log_peak - root.log_peak).abs() < 1e-12);
            let links = t
                .split::<LINK>(&quick.0)
                .into_iter()
                .zip(t.split::<LINK>(&careful.0))
                .map(|pair| (pair, k));
            let gains = t
                .split::<GAINS>(&quick.1)
                .into_iter()
                .zip(t.split::<GAINS>(&careful.1))
                .map(|pair| (pair, readings.count));
            for ((a, b), columns) in links.chain(gains) {
                for (i, j) in (0..k).flat_map(|i| (0..columns).map(move |j| (i, j))) {
                    assert!((t.entry(a, i, j) - t.entry(b, i, j)).abs() < 1e-12);
                }
            }
        }
    }
}
