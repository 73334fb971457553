//! The statistics of a logit or a generalised linear model, which has no sufficient statistics. They
//! are the gradient and the curvature (minus the Hessian) of the log-likelihood at the current
//! coefficients, and the range of the inputs, which bounds how much the curvature changes in a step.

use estep_family::{Merge, Strip};
use estep_logspace::kernel;
use estep_logspace::simd::Lanes;
use estep_logspace::strip::{add_lower_products, add_products};

/// The origin is the median of each input over this many first rows.
const ORIGIN_ROWS: usize = 15;
/// The most products of two regressors that a block keeps: those of 10 inputs and an intercept.
const MOST_PRODUCTS: usize = 66;
/// The curvatures that [`Derivatives::add_curvatures`] sums together, in registers.
pub(crate) const BATCH: usize = 4;

/// Sums over rows with the regressors z = (1, u − origin), of which there are `size`.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Derivatives {
    pub(crate) size: usize,
    /// What the inputs u are centred on, so that a large offset costs no digits. It is empty until
    /// a row has been added.
    pub(crate) origin: Vec<f64>,
    /// The least and the greatest of each input.
    ranges: Vec<[f64; 2]>,
    /// The gradients Σ g z, one after another. For each, g is a row's weighted derivative of the
    /// log-likelihood with respect to one linear predictor.
    gradients: Vec<f64>,
    /// The lower triangles of the curvatures Σ h z zᵀ, where h is a row's working weight, as in IRLS. The
    /// last one has h = 1, and is the Gram matrix of the regressors.
    curvatures: Vec<f64>,
}

/// The design matrix of a block, with a strip for each regressor z, and scratch space for the products h z.
pub(crate) struct Design<'a> {
    rows: usize,
    regressors: &'a [Strip],
    multiples: &'a mut [Strip],
    /// zᵢ zⱼ for j ≤ i, once [`Derivatives::add_curvatures`] has needed them.
    products: &'a mut [Strip],
    has_products: bool,
}

impl Design<'_> {
    /// The strips that [`Derivatives::begin`] needs.
    pub(crate) fn strips(inputs: usize) -> usize {
        2 * (1 + inputs) + Self::products(1 + inputs)
    }

    /// The number of products zᵢ zⱼ that are kept: all, or none if they would not stay in cache.
    fn products(size: usize) -> usize {
        Some(size * (size + 1) / 2).filter(|&count| count <= MOST_PRODUCTS).unwrap_or(0)
    }
}

impl Derivatives {
    pub(crate) fn zero(inputs: usize, gradients: usize, curvatures: usize) -> Self {
        let size = 1 + inputs;
        Self {
            size,
            origin: Vec::new(),
            ranges: vec![[f64::INFINITY, f64::NEG_INFINITY]; inputs],
            gradients: vec![0.0; gradients * size],
            curvatures: vec![0.0; (curvatures + 1) * size * size],
        }
    }

    /// Starts on a block: adds its rows to the ranges and to Σ z zᵀ, and returns its regressors. Rows
    /// whose `weights` are all 0 are left out, and a block of only such rows gives `None`.
    pub(crate) fn begin<'a>(
        &mut self,
        inputs: &[Strip],
        weights: &[Strip],
        rows: usize,
        room: &'a mut [Strip],
    ) -> Option<Design<'a>> {
        let (regressors, room) = room.split_at_mut(self.size);
        let (multiples, room) = room.split_at_mut(self.size);
        let products = &mut room[..Design::products(self.size)];
        let (has_weight, centred) = regressors.split_first_mut()?;
        mark_weighted(weights, rows, has_weight);
        let slots = || (0..rows).filter(|&slot| has_weight[slot] > 0.0);
        slots().next()?;
        if self.origin.is_empty() {
            self.origin.extend(inputs.iter().map(|input| {
                let mut values: Vec<f64> =
                    slots().take(ORIGIN_ROWS).map(|slot| input[slot]).collect();
                values.sort_unstable_by(f64::total_cmp);
                values[values.len() / 2]
            }));
        }
        for (j, centred) in centred.iter_mut().enumerate() {
            centre(&inputs[j], self.origin[j], has_weight, rows, centred, &mut self.ranges[j]);
        }
        let last = self.curvatures.len() - self.size * self.size;
        add_lower_products(regressors, regressors, rows, &mut self.curvatures[last..]);
        Some(Design { rows, regressors, multiples, products, has_products: false })
    }

    /// Adds Σ g z for each strip g of `terms`, to the gradients from number `first` on. The strips
    /// must be finite to the end of their last vector.
    pub(crate) fn add_gradients(&mut self, design: &Design, first: usize, terms: &[Strip]) {
        let sums = &mut self.gradients[first * self.size..];
        add_products(terms, design.regressors, design.rows, sums);
    }

    /// Adds Σ h z zᵀ to one curvature, for the strip h of `terms`.
    pub(crate) fn add_curvature(&mut self, design: &mut Design, index: usize, terms: &Strip) {
        let Design { rows, regressors, multiples, .. } = design;
        multiply(regressors, terms, *rows, multiples);
        let sums = &mut self.curvatures[index * self.size * self.size..];
        add_lower_products(multiples, regressors, *rows, sums);
    }

    /// [`Self::add_curvature`] for up to [`BATCH`] consecutive curvatures. A whole batch shares the
    /// products zᵢ zⱼ, and so costs one multiplication for each sum.
    pub(crate) fn add_curvatures(&mut self, design: &mut Design, first: usize, terms: &[Strip]) {
        if terms.len() < BATCH || design.products.is_empty() {
            return (first..)
                .zip(terms)
                .for_each(|(at, terms)| self.add_curvature(design, at, terms));
        }
        let (Design { rows, regressors, products, has_products, .. }, size) = (design, self.size);
        for i in (0..size).filter(|_| !*has_products) {
            multiply(&regressors[..=i], &regressors[i], *rows, &mut products[i * (i + 1) / 2..]);
        }
        *has_products = true;
        let mut found = [0.0; BATCH * MOST_PRODUCTS];
        add_products(terms, products, *rows, &mut found);
        let mut at = 0;
        for sums in self.curvatures[first * size * size..].chunks_mut(size * size).take(BATCH) {
            for i in 0..size {
                for j in 0..i + 1 {
                    sums[i * size + j] += found[at];
                    at += 1;
                }
            }
        }
    }

    pub(crate) fn gradient(&self, index: usize) -> &[f64] {
        &self.gradients[index * self.size..][..self.size]
    }

    /// One entry of a gradient, for the uncentred regressors (1, u). Term 0 is the intercept.
    pub(crate) fn partial_derivative(&self, index: usize, term: usize) -> f64 {
        let origin = term.checked_sub(1).and_then(|input| self.origin.get(input));
        self.gradient(index)[term] + origin.map_or(0.0, |origin| origin * self.gradient(index)[0])
    }

    pub(crate) fn curvature(&self, index: usize, i: usize, j: usize) -> f64 {
        self.curvatures[(index * self.size + i.max(j)) * self.size + i.min(j)]
    }

    /// Σ zᵢ zⱼ
    fn gram(&self, i: usize, j: usize) -> f64 {
        self.curvature(self.curvatures.len() / (self.size * self.size) - 1, i, j)
    }

    /// The mean over the rows of aᵀz.
    fn mean(&self, a: &[f64]) -> f64 {
        (0..self.size).map(|i| a[i] * self.gram(i, 0)).sum::<f64>() / self.gram(0, 0)
    }

    /// Σ (aᵀz − its mean) (bᵀz − its mean), over the rows.
    pub(crate) fn scatter(&self, a: &[f64], b: &[f64]) -> f64 {
        let entry = |i, j| self.gram(i, j) - self.gram(i, 0) * self.gram(j, 0) / self.gram(0, 0);
        let row = |i: usize| a[i] * (1..self.size).map(|j| entry(i, j) * b[j]).sum::<f64>();
        (1..self.size).map(row).sum()
    }

    /// The mean and the standard deviation of each input.
    pub(crate) fn scales(&self) -> (Vec<f64>, Vec<f64>) {
        let scale = |j: usize| {
            let [first, second] = [0, j].map(|i| self.gram(j, i) / self.gram(0, 0));
            (self.origin[j - 1] + first, (second - first * first).max(0.0).sqrt())
        };
        (1..self.size).map(scale).unzip()
    }

    /// The distance from the least to the greatest value of an input.
    pub(crate) fn width(&self, input: usize) -> f64 {
        self.ranges[input][1] - self.ranges[input][0]
    }

    /// A lower and an upper bound on aᵀz over the rows, as the intersection of two intervals. The first
    /// comes from the range of each input. The second is the mean of aᵀz plus or minus the root of its sum
    /// of squared deviations, which no single row can exceed. The second is tighter where inputs are
    /// correlated.
    pub(crate) fn bounds(&self, a: &[f64]) -> [f64; 2] {
        let (mut low, mut high) = (a[0], a[0]);
        for ((coefficient, range), origin) in a[1..].iter().zip(&self.ranges).zip(&self.origin) {
            let [first, second] = range.map(|end| coefficient * (end - origin));
            (low, high) = (low + first.min(second), high + first.max(second));
        }
        let (mean, radius) = (self.mean(a), self.scatter(a, a).abs().sqrt());
        [low.max(mean - radius), high.min(mean + radius)]
    }

    /// Re-centres the sums on a new `origin`: each centred input gains old origin − new origin.
    fn move_to(&mut self, origin: &[f64]) {
        let size = self.size;
        let gaps = self.origin.iter().zip(origin).map(|(old, new)| old - new);
        let shift: Vec<f64> = std::iter::once(0.0).chain(gaps).collect();
        for sums in self.gradients.chunks_exact_mut(size) {
            (1..size).for_each(|i| sums[i] += shift[i] * sums[0]);
        }
        for sums in self.curvatures.chunks_exact_mut(size * size) {
            for (i, j) in (1..size).flat_map(|i| (1..=i).map(move |j| (i, j))) {
                sums[i * size + j] +=
                    shift[i] * (sums[j * size] + shift[j] * sums[0]) + shift[j] * sums[i * size];
            }
            (1..size).for_each(|i| sums[i * size] += shift[i] * sums[0]);
        }
    }
}

impl Merge for Derivatives {
    fn merge(&mut self, mut other: Self) {
        if self.origin.is_empty() {
            *self = other;
        } else if !other.origin.is_empty() {
            other.move_to(&self.origin);
            for (range, other) in self.ranges.iter_mut().zip(other.ranges) {
                *range = [range[0].min(other[0]), range[1].max(other[1])];
            }
            self.gradients.merge(other.gradients);
            self.curvatures.merge(other.curvatures);
        }
    }
}

/// One row as a block.
pub(crate) fn single_row(values: &[f64]) -> Vec<Strip> {
    let mut strips = vec![Strip::default(); values.len()];
    strips.iter_mut().zip(values).for_each(|(strip, &value)| strip[0] = value);
    strips
}

kernel! {
    /// 1 where a row has any weight, and 0 elsewhere.
    fn mark_weighted(simd, weights: &[Strip], rows: usize, has_weight: &mut Strip) {
        for v in 0..Strip::vectors::<S>(rows) {
            let mut total = Lanes::splat(simd, 0.0);
            for weights in weights {
                total += weights.load(simd, v);
            }
            has_weight.store(v, Lanes::splat(simd, 0.0).less_than(total).select(1.0, 0.0));
        }
        has_weight.clear_tail(rows);
    }
}

kernel! {
    /// u − origin for the rows that have weight, and 0 for others. Widens the `range` to hold the former.
    fn centre(simd, input: &Strip, origin: f64, has_weight: &Strip, rows: usize, out: &mut Strip, range: &mut [f64; 2]) {
        let (mut negated, mut greatest) = (Lanes::splat(simd, -origin), Lanes::splat(simd, origin));
        for v in 0..Strip::vectors::<S>(rows) {
            let u = has_weight.load(simd, v).less_than(0.5).select(origin, input.load(simd, v));
            (negated, greatest) = (negated.max(u * -1.0), greatest.max(u));
            out.store(v, u - origin);
        }
        *range = [range[0].min(-negated.largest()), range[1].max(greatest.largest())];
    }
}

kernel! {
    fn multiply(simd, strips: &[Strip], factors: &Strip, rows: usize, out: &mut [Strip]) {
        for (strip, out) in strips.iter().zip(out) {
            for v in 0..Strip::vectors::<S>(rows) {
                out.store(v, strip.load(simd, v) * factors.load(simd, v));
            }
        }
    }
}
