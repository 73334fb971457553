//! The variance recursions of the disturbance smoother: Durbin and Koopman's N and D (§4.5). They
//! measure the information in the data about the state noise and about the observation noise.
//!
//! With H, F and the gain G as in the parent module, K = A G and L = A − K H:
//!
//! ```text
//! Nₜ = Hᵀ Fₜ⁻¹ H + Lₜᵀ Nₜ₊₁ Lₜ          Dₜ = Fₜ⁻¹ + Kₜᵀ Nₜ₊₁ Kₜ
//! ```

use super::smoother::has_settled;
use super::steps::Steps;
use crate::Matrix;
use crate::model::Kalman;
use crate::model::reduction::Readings;
use crate::tiles::{Tile, split_mut};

impl Kalman {
    /// For a sequence of this many complete `rows`, returns three matrices: N at the first row, the
    /// mean of N over the later rows, and the mean of D over all rows. D refers to the collapsed
    /// readings, not to the data's columns. Time-varying entries keep the values that they have in the
    /// system. This interface is unstable.
    pub fn information(&self, rows: usize) -> [Matrix; 3] {
        let (t, mut readings) = (self.tiling, Readings::default());
        self.reduction.describe(self.states(), t, &mut readings);

        // `seen` = Hᵀ F⁻¹ H, `passed` = Lᵀ, `precision` = F⁻¹ and `gain` = −Kᵀ for each step. The last
        // step is the steady state, and serves all the rows that follow.
        let (mut terms, mut work) = (Vec::<Tile>::new(), t.zeros(4));
        Steps::default().of_complete_rows(self, rows, &mut |_, gains| {
            let [whitener, minus_gain] = t.split(gains);
            let [product, transposed] = split_mut(&mut work, t.area());
            let start = terms.len();
            terms.extend(t.zeros(4));
            let [seen, passed, precision, gain] = split_mut(&mut terms[start..], t.area());
            t.transpose(transposed, whitener);
            t.product_transposed(precision, transposed, transposed);
            t.product(product, whitener, &readings.loadings);
            t.transpose(transposed, product);
            t.product_transposed(seen, transposed, transposed);
            t.product(product, &self.transition, minus_gain);
            t.transpose(gain, product);
            transposed.copy_from_slice(&self.transition);
            t.add_product(transposed, product, &readings.loadings);
            t.transpose(passed, transposed);
        });

        let (last, mut sums) = (terms.len() / (4 * t.area()) - 1, t.zeros(2));
        let [of_states, of_readings] = split_mut(&mut sums, t.area());
        let [later, current, of_row, half] = split_mut(&mut work, t.area());
        later.copy_from_slice(&t.zeros(1));
        let mut end = rows;
        while end > 0 {
            let [seen, passed, precision, gain] =
                t.split(&terms[(end - 1).min(last) * 4 * t.area()..]);
            for (out, direct, map) in
                [(&mut *current, seen, passed), (&mut *of_row, precision, gain)]
            {
                out.copy_from_slice(direct);
                t.product(half, map, later);
                t.add_product_transposed(out, half, map);
            }
            // Once N has converged too, it stays constant back to the row where the filter became
            // steady.
            let start = if end > last && has_settled(t, current, later) { last } else { end - 1 };
            t.accumulate(of_states, (end - start) as f64 / (rows - 1).max(1) as f64, later);
            t.accumulate(of_readings, (end - start) as f64 / rows as f64, of_row);
            later.copy_from_slice(current);
            end = start;
        }
        let states = self.states();
        [
            t.unpack(later, states),
            t.unpack(of_states, states),
            t.unpack(of_readings, readings.count),
        ]
    }
}
