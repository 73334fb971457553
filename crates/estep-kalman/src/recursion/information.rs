//! How much the data say about the noise in a state and in a row.
//!
//! This is Durbin and Koopman's N and D (§4.5). With the gain K = A G of the next prediction, and
//! L = A − K H:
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
    /// For a sequence of complete `rows`: N at the first, the mean of N over the others, and the mean
    /// of D, which is about the readings. Entries that vary keep the values in the system.
    /// Its interface is unstable.
    pub fn information(&self, rows: usize) -> [Matrix; 3] {
        let (t, mut readings) = (self.tiling, Readings::default());
        self.reduction.describe(self.states(), t, &mut readings);

        // Hᵀ F⁻¹ H, Lᵀ, F⁻¹ and −Kᵀ for each step. The last step serves all the rows that follow.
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
            // Once N has settled too, it is the same back to the row at which the filter did.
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
