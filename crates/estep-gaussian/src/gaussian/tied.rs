//! States that share one covariance, for which a row costs D² + K D operations instead of K D².
//!
//! With c the average of the means, d = x − c and mₖ = μₖ − c,
//!
//! ```text
//! ln N(x; μₖ, Σ) = ln N(x; c, Σ) + dᵀ Σ⁻¹ mₖ − ½ mₖᵀ Σ⁻¹ mₖ
//! ```
//!
//! and the within-state scatter is the total scatter minus the between-state scatter. Both identities lose
//! digits to cancellation if the states are far apart. So each is checked, and where the check fails the
//! states are computed one by one.

use std::borrow::Cow;
use std::sync::{Arc, Weak};

use estep_family::faer::Mat;
use estep_family::parts::NO_WEIGHT;
use estep_family::{Block, Merge, Strip};
use estep_logspace::kernel;
use estep_logspace::simd::Lanes;
use estep_logspace::strip::{add_products, sum};
use estep_numeric::linalg::{outer_square, product};

use super::factors::Dense;
use super::statistics::WeightedMoments;
use super::{Gaussian, GaussianStatistics, scatter};

/// With no more columns than this, the kernels for a single state keep everything in registers, and are as fast.
pub(super) const FEW_COLUMNS: usize = 4;
/// The linear form is used only if the terms of dᵀ Σ⁻¹ mₖ add up to less than this in magnitude, in nats.
/// Larger terms would lose too many digits when they cancel.
const LARGEST_TERM: f64 = 1e5;
/// The most that the total scatter of a column may exceed its scatter within the states.
const LARGEST_RATIO: f64 = 1e3;
/// The states, and the vectors of rows, whose sums are held in registers together.
const STATES: usize = 4;
const VECTORS: usize = 2;

/// The linear discriminant functions dᵀ Σ⁻¹ mₖ − ½ mₖᵀ Σ⁻¹ mₖ, which are the terms of the log-densities
/// that depend on the state. Their coefficients are computed once for each set of parameters.
#[derive(Default)]
pub(super) struct Discriminants {
    /// The parameters that they are for.
    covariance: Weak<Dense>,
    means: Vec<f64>,
    /// c
    pub(super) centre: Vec<f64>,
    /// For each group of `STATES` states, −½ mₖᵀ Σ⁻¹ mₖ and then the D entries of Σ⁻¹ mₖ.
    coefficients: Vec<[f64; STATES]>,
    is_precise: bool,
}

impl Discriminants {
    /// Computes the coefficients for `family`, unless they are cached. Returns whether they can be used
    /// without serious cancellation.
    pub(super) fn prepare(&mut self, family: &Gaussian, covariance: &Arc<Dense>) -> bool {
        if self.covariance.as_ptr() == Arc::as_ptr(covariance) && self.means == family.means {
            return self.is_precise;
        }
        let ((states, columns), centre) = (family.means().shape(), family.centre());
        let offsets = Mat::from_fn(columns, states, |j, k| family.mean(k)[j] - centre[j]);
        let white = product(covariance.whitener.as_ref(), offsets.as_ref());
        let slopes = product(covariance.whitener.transpose(), white.as_ref());
        // How far from c the rows of any state lie, in each column.
        let reach = |j: usize| offsets.row(j).norm_max() + covariance.covariance[(j, j)].sqrt();
        let reach: Vec<f64> = (0..columns).map(reach).collect();
        let largest_term =
            |k: usize| (0..columns).map(|j| slopes[(j, k)].abs() * reach[j]).sum::<f64>();
        let coefficient = |k: usize, term: usize| match term {
            _ if k >= states => 0.0,
            0 => -0.5 * white.col(k).squared_norm_l2(),
            _ => slopes[(term - 1, k)],
        };
        let of_few = |first: usize| {
            (0..=columns).map(move |term| std::array::from_fn(|k| coefficient(first + k, term)))
        };
        *self = Self {
            covariance: Arc::downgrade(covariance),
            means: family.means.clone(),
            centre,
            coefficients: (0..states).step_by(STATES).flat_map(of_few).collect(),
            is_precise: (0..states).all(|k| largest_term(k) < LARGEST_TERM),
        };
        self.is_precise
    }

    /// Sets `out` to the log-density of each state, given `common`, which is ln N(x; c, Σ).
    pub(super) fn apply(
        &self,
        block: &mut Block,
        common: &Strip,
        room: &mut Vec<Strip>,
        out: &mut [Strip],
    ) {
        let (rows, centred) = (block.len(), Strip::reuse(room, self.centre.len()));
        subtract(rows, block.columns(), &self.centre, centred);
        discriminate(rows, centred, &self.coefficients, common, out);
    }
}

/// Sums about c, over the blocks whose states were not taken one by one.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct PooledSums {
    /// Σw for each state, and K × D sums Σw d.
    weights: Vec<f64>,
    totals: Vec<f64>,
    /// Σw, Σw d and Σw d dᵀ over all the states, as [`scatter`] lays them out.
    overall: Vec<f64>,
}

impl PooledSums {
    /// Adds `other` to sums that may not exist yet.
    pub(super) fn add(sums: &mut Option<Self>, other: Self) {
        let Some(sums) = sums else { return *sums = Some(other) };
        sums.weights.merge(other.weights);
        sums.totals.merge(other.totals);
        sums.overall.merge(other.overall);
    }
}

impl Gaussian {
    /// c, the average of the means.
    fn centre(&self) -> Vec<f64> {
        let (mut centre, share) =
            (vec![0.0; self.columns], self.columns as f64 / self.means.len() as f64);
        for mean in self.means.chunks_exact(self.columns) {
            centre.iter_mut().zip(mean).for_each(|(sum, mean)| *sum += share * mean);
        }
        centre
    }

    /// The sums of a block with no missing cell, unless they would cancel too many digits.
    pub(super) fn pooled_sums(
        &self,
        block: &mut Block,
        weights: &[Strip],
        room: &mut Vec<Strip>,
    ) -> Option<PooledSums> {
        let (rows, columns, centre) = (block.len(), self.columns, self.centre());
        let mut overall = Strip::default();
        add_strips(rows, weights, &mut overall);
        let mut sums = vec![0.0; 1 + columns + columns * columns];
        scatter::dense(rows, block.columns(), &centre, &overall, room, &mut sums);

        let (centred, mut totals) = (Strip::reuse(room, columns), vec![0.0; self.means.len()]);
        subtract(rows, block.columns(), &centre, centred);
        add_products(weights, centred, rows, &mut totals);
        let weights: Vec<f64> = weights.iter().map(|strip| sum(strip, rows)).collect();
        let mut between = vec![0.0; columns];
        for (&weight, totals) in
            weights.iter().zip(totals.chunks(columns)).filter(|state| *state.0 > NO_WEIGHT)
        {
            between
                .iter_mut()
                .zip(totals)
                .for_each(|(sum, total)| *sum += total * weight.recip() * total);
        }
        let mut diagonal = sums[1 + columns..].iter().step_by(columns + 1).zip(between);
        let is_precise =
            diagonal.all(|(total, between)| *total <= LARGEST_RATIO * (total - between));
        is_precise.then_some(PooledSums { weights, totals, overall: sums })
    }

    /// The statistics with any pooled sums turned into the moments of the states. The heaviest state is given
    /// all their scatter, since only its sum over the states matters to a tied covariance.
    pub(super) fn unpooled<'a>(
        &self,
        statistics: &'a GaussianStatistics,
    ) -> Cow<'a, GaussianStatistics> {
        let Some(PooledSums { weights, totals, overall }) = &statistics.pooled else {
            return Cow::Borrowed(statistics);
        };
        let (columns, centre, mut states) =
            (self.columns, self.centre(), statistics.states.clone());
        let scaled =
            |j: usize, k: usize| totals[k * columns + j] / weights[k].max(NO_WEIGHT).sqrt();
        let between = outer_square(Mat::from_fn(columns, weights.len(), scaled).as_ref());
        let heaviest = (0..weights.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b]));
        for (k, &weight) in weights.iter().enumerate().filter(|state| *state.1 > NO_WEIGHT) {
            let shift = |j: usize| totals[k * columns + j] / weight - (self.mean(k)[j] - centre[j]);
            let mut moments = WeightedMoments { weight, ..WeightedMoments::empty(columns, false) };
            moments.shift = (0..columns).map(shift).collect();
            if Some(k) == heaviest {
                let between = (0..columns).flat_map(|j| between.col_as_slice(j));
                moments.scatter = overall[1 + columns..]
                    .iter()
                    .zip(between)
                    .map(|(total, between)| total - between)
                    .collect();
            }
            states[k].merge(moments);
        }
        Cow::Owned(GaussianStatistics { states, pooled: None, ..*statistics })
    }
}

kernel! {
    /// dⱼ = xⱼ − cⱼ
    fn subtract(simd, rows: usize, columns: &[Strip], centre: &[f64], out: &mut [Strip]) {
        for ((column, &centre), out) in columns.iter().zip(centre).zip(out) {
            for v in 0..Strip::vectors::<S>(rows) {
                out.store(v, column.load(simd, v) - centre);
            }
        }
    }
}

kernel! {
    /// Adds each of the `strips` to `out`.
    fn add_strips(simd, rows: usize, strips: &[Strip], out: &mut Strip) {
        for strip in strips {
            for v in 0..Strip::vectors::<S>(rows) {
                out.store(v, out.load(simd, v) + strip.load(simd, v));
            }
        }
    }
}

kernel! {
    /// outₖ = common + aₖ + bₖᵀ d, for the `coefficients` a and b of [`Discriminants`].
    fn discriminate(simd, rows: usize, centred: &[Strip], coefficients: &[[f64; STATES]], common: &Strip, out: &mut [Strip]) {
        for tile in 0..Strip::vectors::<S>(rows).div_ceil(VECTORS) {
            let first = tile * VECTORS;
            for (out, coefficients) in out.chunks_mut(STATES).zip(coefficients.chunks(1 + centred.len())) {
                let mut sums = [[Lanes::splat(simd, 0.0); VECTORS]; STATES];
                for (column, slopes) in centred.iter().zip(&coefficients[1..]) {
                    for v in 0..VECTORS {
                        let d = column.load(simd, first + v);
                        for k in 0..STATES {
                            sums[k][v] = d.mul_add(slopes[k], sums[k][v]);
                        }
                    }
                }
                for k in 0..STATES {
                    for v in 0..VECTORS {
                        if k < out.len() {
                            out[k].store(first + v, sums[k][v] + coefficients[0][k] + common.load(simd, first + v));
                        }
                    }
                }
            }
        }
    }
}
