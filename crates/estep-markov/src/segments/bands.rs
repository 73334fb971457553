//! The sums Gᵢⱼ = Σₜ αₜ₋₁(i) uₜ(j), from which the expected transitions follow. The rows of the matrix
//! are taken in bands, and each band leaves out the columns of zeros on either side.

use std::ops::Range;

use estep_logspace::strip::{Strip, add_products, sum};

/// The rows in a band. Neighbouring bands that have the same columns are then joined.
const HEIGHT: usize = 8;

/// The rows and the columns of each band.
pub(super) struct Bands(Vec<[Range<usize>; 2]>);

impl Bands {
    /// For K × K transitions. The first states follow as row K, all of which is summed.
    pub(super) fn new(states: usize, transitions: &[f64]) -> Self {
        let band = |first: usize| {
            let rows = first..states.min(first + HEIGHT);
            let used = |&to: &usize| rows.clone().any(|from| transitions[from * states + to] > 0.0);
            let columns = (0..states).find(used).unwrap_or(0)
                ..(0..states).rfind(used).map_or(0, |last| last + 1);
            [rows, columns]
        };
        let mut bands: Vec<_> = (0..states).step_by(HEIGHT).map(band).collect();
        bands.push([states..states + 1, 0..states]);
        bands.dedup_by(|[rows, columns], [above, same]| {
            if columns == same {
                above.end = rows.end;
            }
            columns == same
        });
        Self(bands)
    }

    /// Adds a block to the (K + 2) × K `products`. If some entries are left out, the last row
    /// gets Σₜ uₜ(j). As α sums to 1, that is at least the sum of those left out of column j.
    pub(super) fn add(&self, before: &[Strip], u: &[Strip], slots: usize, products: &mut [f64]) {
        if self.0.len() == 1 {
            return add_products(before, u, slots, products);
        }
        let (states, mut band) = (u.len(), Vec::new());
        for [rows, columns] in &self.0 {
            band.clear();
            band.resize(rows.len() * columns.len(), 0.0);
            add_products(&before[rows.clone()], &u[columns.clone()], slots, &mut band);
            for (from, terms) in rows.clone().zip(band.chunks(columns.len())) {
                let sums = &mut products[from * states + columns.start..];
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            }
        }
        let bounds = &mut products[(states + 1) * states..];
        bounds.iter_mut().zip(u).for_each(|(bound, u)| *bound += sum(u, slots));
    }
}
