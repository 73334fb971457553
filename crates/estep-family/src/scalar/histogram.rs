//! Weighted histograms, for distributions of counts that have no sufficient statistic of fixed size.

use std::sync::Arc;

use crate::{Merge, Strip};

/// The distinct counts of one column. They are found once for a fit, so that an E-step can add each
/// weight straight to its place.
#[derive(Debug, Default)]
pub(super) struct Levels {
    /// In ascending order.
    pub(super) counts: Arc<Vec<f64>>,
    /// The place in `counts` of 0, 1, 2 and so on. Larger counts are found by bisection.
    places: Vec<u32>,
}

impl Levels {
    /// Indexes the `cells` of a column, whose greatest value is `largest`.
    pub(super) fn refill(&mut self, cells: impl ExactSizeIterator<Item = f64>, largest: f64) {
        let (counts, places) = (Arc::make_mut(&mut self.counts), &mut self.places);
        counts.clear();
        places.clear();
        // The table has a few entries for each row at most, and always one for the 0 of a blank row.
        places.resize(1 + (largest as usize).min(4 * cells.len()).min(1 << 24), 0);
        for x in cells.filter(|x| !x.is_nan()).chain([0.0]) {
            if places.get_mut(x as usize).is_none_or(|seen| std::mem::replace(seen, 1) == 0) {
                counts.push(x.abs());
            }
        }
        counts.sort_unstable_by(f64::total_cmp);
        counts.dedup();
        for (place, &x) in counts.iter().enumerate() {
            places.get_mut(x as usize).into_iter().for_each(|entry| *entry = place as u32);
        }
    }

    /// The place of a count among the distinct ones, or `u32::MAX` for a missing cell.
    #[inline]
    pub(super) fn place(&self, x: f64) -> u32 {
        match self.places.get(x as u32 as usize) {
            _ if x.is_nan() => u32::MAX,
            Some(&place) => place,
            None => self.counts.partition_point(|&count| count < x) as u32,
        }
    }
}

/// The total weight of each distinct count, in one column and state.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(from = "Vec<(f64, f64)>", into = "Vec<(f64, f64)>"))]
pub struct Histogram {
    counts: Arc<Vec<f64>>,
    weights: Vec<f64>,
}

impl Histogram {
    /// Adds the `weights` of the counts that have these `places` among the `levels`.
    pub(super) fn add(&mut self, levels: &Levels, places: &[u32], weights: &Strip) {
        if !Arc::ptr_eq(&self.counts, &levels.counts) {
            let mut block =
                Self { counts: levels.counts.clone(), weights: vec![0.0; levels.counts.len()] };
            block.add(levels, places, weights);
            return self.merge(block);
        }
        let totals = &mut self.weights[..];
        for (&place, weight) in places.iter().zip(weights.iter()) {
            if let Some(total) = totals.get_mut(place as usize) {
                *total += weight;
            }
        }
    }

    /// Each count that has any weight, in ascending order and with that weight.
    pub fn iter(&self) -> impl Iterator<Item = (f64, f64)> {
        let all = self.counts.iter().copied().zip(self.weights.iter().copied());
        all.filter(|&(_, weight)| weight > crate::stochastic::NO_WEIGHT)
    }
}

impl Merge for Histogram {
    fn merge(&mut self, other: Self) {
        if Arc::ptr_eq(&self.counts, &other.counts) {
            self.weights.merge(other.weights);
        } else if self.weights.is_empty() {
            *self = other;
        } else {
            *self = Vec::from_iter(self.iter().chain(other.iter())).into();
        }
    }
}

impl From<Vec<(f64, f64)>> for Histogram {
    /// From counts with their weights, in any order and with repeats.
    fn from(mut pairs: Vec<(f64, f64)>) -> Self {
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let total = |same: &[(f64, f64)]| (same[0].0, same.iter().map(|pair| pair.1).sum::<f64>());
        let (counts, weights) = pairs.chunk_by(|a, b| a.0 == b.0).map(total).unzip();
        Self { counts: Arc::new(counts), weights }
    }
}

impl From<Histogram> for Vec<(f64, f64)> {
    fn from(histogram: Histogram) -> Self {
        histogram.iter().collect()
    }
}
