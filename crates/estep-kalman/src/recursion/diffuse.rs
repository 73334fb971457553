//! The exact diffuse start, by de Jong's augmented filter (Durbin and Koopman, §5.7).
//!
//! Write the first state as μ + δ + N(0, P), where the entries of δ for the diffuse states are unknown
//! and the others are 0. Given δ this is an ordinary model, whose gains do not depend on δ and whose
//! means are linear in δ. So the ordinary filter runs with δ = 0, and this module tracks the matrix M
//! for which the filtered mean is m + M δ. With the loadings H, the gain G and the innovation v of the
//! parent module, each row does:
//!
//! ```text
//! M ← A M        V = H M        M ← M − G V        the innovation is v − V δ
//! ```
//!
//! The standardised innovations F^(−1/2) v are regressed on F^(−1/2) V, which gives δ ~ N(δ̂, L Lᵀ). In
//! most models M decays to 0. Once M L is negligible beside the factor S of the filtered covariance,
//! M δ̂ is added to the mean and the ordinary filter goes on alone.
//!
//! The smoother works with the standardised filter error ξ, the smoother gain J and the error gain W,
//! which `step` defines. The smoothed mean of ξ depends on δ through Ξ δ, where Ξₜ₋₁ = J Ξₜ − W V. So
//! the smoothed state depends on δ through (M + S Ξ) δ, and the uncertainty of δ adds X Xᵀ to its
//! covariance, with X = (M + S Ξ) L.

use estep_logspace::simd::Scalar;

use crate::chunks::{self, Chunk};
use crate::least_squares::{Solution, Triangle};
use crate::model::Kalman;
use crate::model::reduction::Readings;
use crate::tiles::{Quad, Tile, Tiling, ZERO, ZERO_TILE, element, element_mut, split_mut};

/// The augmented filter ends once the uncertainty of δ contributes less than this share of the filtered
/// standard deviation of each state.
const FORGOTTEN: f64 = 1e-15;
/// The rows between two tests of that.
const TEST_ROWS: usize = 8;

/// The effect of the diffuse states on one sequence.
#[derive(Clone, Debug, Default)]
pub(crate) struct DiffuseStart {
    /// Whether the filtered state still depends on δ.
    pub(crate) is_active: bool,
    /// The number of rows that the augmented filter has processed.
    pub(crate) rows: usize,
    /// The number of diffuse states.
    count: usize,
    /// M, with a column for each diffuse state.
    pub(crate) effect: Vec<Tile>,
    /// For the smoother, M and −W V at each of those rows, after zeros for the row before the first.
    history: Vec<Tile>,
    triangle: Triangle,
    /// As of the latest [`Self::solve`]: the regression, δ̂ and L.
    solution: Solution,
    estimate: Vec<Quad>,
    root: Vec<Tile>,
    /// The smoother's Ξ, and its [`Self::spreads`].
    backward: Vec<Tile>,
    work: Vec<Tile>,
    coefficients: Vec<Chunk>,
}

impl DiffuseStart {
    /// Goes back to before the first row. The rows are recorded only if a smoother will `look_back`.
    pub(crate) fn reset(&mut self, model: &Kalman, look_back: bool) {
        let (t, diffuse) = (model.tiling, &model.system.diffuse);
        (self.is_active, self.rows, self.count) = (!diffuse.is_empty(), 0, diffuse.len());
        if !self.is_active {
            return;
        }
        t.pack(&mut self.effect, [model.states(), self.count], |i, j| f64::from(i == diffuse[j]));
        let sizes = [2 * usize::from(look_back), 3, 3];
        for (tiles, size) in
            [&mut self.history, &mut self.backward, &mut self.work].into_iter().zip(sizes)
        {
            tiles.clear();
            tiles.resize(size * t.area(), ZERO_TILE);
        }
        self.triangle.reset(self.count + 1);
        self.coefficients.resize((self.count + 1).div_ceil(8), Chunk::default());
    }

    /// Updates M and the regression on δ for one row, whose step has these `gains`. `minus_innovation`
    /// is −v. In the code, `seen` is V = H A M and `whitened` is F^(−1/2) V.
    pub(crate) fn update(
        &mut self,
        model: &Kalman,
        readings: &Readings,
        gains: &[Tile],
        minus_innovation: &[Quad],
    ) {
        let t = model.tiling;
        let [whitener, minus_gain, minus_error_gain] = t.split(gains);
        let [moved, seen, whitened] = split_mut(&mut self.work, t.area());
        if self.rows > 0 {
            t.product(moved, &model.transition, &self.effect);
            self.effect.copy_from_slice(moved);
        }
        t.product(seen, &readings.loadings, &self.effect);
        t.add_product(&mut self.effect, minus_gain, seen);
        if !self.history.is_empty() {
            t.product(moved, minus_error_gain, seen);
            self.history.extend_from_slice(&self.effect);
            self.history.extend_from_slice(moved);
        }
        t.product(whitened, whitener, seen);
        for i in 0..readings.count {
            for j in 0..self.count {
                *chunks::at(&mut self.coefficients, j) = t.entry(whitened, i, j);
            }
            let terms = (0..=i).map(|j| t.entry(whitener, i, j) * element(minus_innovation, j));
            *chunks::at(&mut self.coefficients, self.count) = terms.sum();
            self.triangle.push(Scalar, 1.0, &self.coefficients);
        }
        self.rows += 1;
    }

    /// Finds δ̂ and L from the rows so far. Combinations that they do not determine are held at 0.
    pub(crate) fn solve(&mut self, t: Tiling) {
        self.triangle.solve(self.count, &[], &mut self.solution);
        self.estimate.clear();
        self.estimate.resize(t.n, ZERO);
        self.root.clear();
        self.root.resize(t.area(), ZERO_TILE);
        // Back substitution in R L = I and R δ̂ = −r, where r is the data's column of R.
        for i in (0..self.count).rev() {
            let (row, inverse) = self.solution.row(i);
            let mut estimate = chunks::get(row, self.count);
            for j in i + 1..self.count {
                estimate += chunks::get(row, j) * element(&self.estimate, j);
                let terms = (i + 1..j + 1).map(|l| chunks::get(row, l) * t.entry(&self.root, l, j));
                *t.entry_mut(&mut self.root, i, j) = -inverse * terms.sum::<f64>();
            }
            *t.entry_mut(&mut self.root, i, i) = inverse;
            *element_mut(&mut self.estimate, i) = -inverse * estimate;
        }
    }

    /// The part of the diffuse log-likelihood that depends on δ: −½ (residual sum of squares + ln det
    /// of the precision of δ). The terms in ln det F are counted by each step's `log_peak`.
    pub(crate) fn log_density(&self) -> f64 {
        -0.5 * (self.solution.product(0, 0) + self.solution.log_determinant())
    }

    /// Whether the rows determine all of δ, as of the latest [`Self::solve`].
    pub(crate) fn is_complete(&self) -> bool {
        self.rows == 0 && !self.is_active || self.solution.is_complete()
    }

    /// Whether the rows so far determine wᵀx, for the `weights` w and a state x whose mean depends on δ
    /// through `effect` δ. If not, wᵀx has an infinite variance.
    pub(crate) fn determines(
        &self,
        t: Tiling,
        effect: &[Tile],
        weights: impl Iterator<Item = (usize, f64)>,
    ) -> bool {
        if self.is_complete() {
            return true;
        }
        let (mut coefficients, mut size) = ([Chunk::default(); Kalman::MAX_STATES / 8 + 1], 0.0);
        for (i, weight) in weights {
            size = weight.abs().max(size);
            for j in 0..self.count {
                *chunks::at(&mut coefficients, j) += weight * t.entry(effect, i, j);
            }
        }
        self.solution.standardise(&mut coefficients[..self.coefficients.len()], size)
    }

    /// Integrates out δ, for a state whose mean depends on δ through `effect` δ. Adds `effect` δ̂ to
    /// `mean`, and writes X = `effect` L to `spread`. The caller must add X Xᵀ to the state's
    /// covariance.
    pub(crate) fn apply(&self, t: Tiling, effect: &[Tile], mean: &mut [f64], spread: &mut [Tile]) {
        t.add_image(mean, effect, &self.estimate);
        t.product(spread, effect, &self.root);
    }

    /// Collapses to the ordinary filter if δ is determined and M L is negligible beside `factor`, which
    /// is S. In that case M δ̂ is added to the filtered `mean`.
    pub(crate) fn try_to_end(&mut self, model: &Kalman, factor: &[Tile], mean: &mut [Quad]) {
        if !self.rows.is_multiple_of(TEST_ROWS) {
            return;
        }
        // Entries that decay would become subnormal, and slow.
        for quad in self.effect.as_flattened_mut() {
            quad.0 = quad.0.map(|entry| if entry.abs() < 1e-145 { 0.0 } else { entry });
        }
        let (t, states) = (model.tiling, model.states());
        self.solve(t);
        t.product(&mut self.work, &self.effect, &self.root);
        let variance = |root, i| (0..states).map(|j| t.entry(root, i, j).powi(2)).sum::<f64>();
        let is_forgotten =
            |i| variance(&self.work, i) <= FORGOTTEN * FORGOTTEN * variance(factor, i);
        if self.solution.is_complete() && (0..states).all(is_forgotten) {
            for (i, quad) in mean[..t.n].iter_mut().enumerate() {
                *quad = t.apply(&self.effect, &self.estimate, i, *quad);
            }
            self.is_active = false;
        }
    }

    /// The filter ran with δ = 0. This adds M δ̂ to the filtered mean, and −W V δ̂ to W v, in the
    /// `slots` of each recorded row, so that the smoother gives the means for δ = δ̂. Given `errors` ε,
    /// it uses L ε in place of δ̂, which moves rows that are at δ̂ to the posterior draw δ̂ + L ε.
    pub(crate) fn shift_rows(&self, t: Tiling, slots: &mut [f64], errors: Option<&[Quad]>) {
        let drawn =
            errors.map(|x| Vec::from_iter((0..t.n).map(|i| t.apply(&self.root, x, i, ZERO))));
        let effects = self.history.chunks_exact(t.area()).skip(2);
        for (vector, effect) in slots.chunks_exact_mut(4 * t.n).zip(effects) {
            t.add_image(vector, effect, drawn.as_ref().unwrap_or(&self.estimate));
        }
    }

    /// M at a recorded row.
    pub(crate) fn effect_at(&self, t: Tiling, row: usize) -> &[Tile] {
        &self.history[2 * (row + 1) * t.area()..][..t.area()]
    }

    /// The smoother's step back over a recorded row: Ξₜ₋₁ = J Ξₜ − W V, where `error_effect` is Ξ. It
    /// also finds (M + S Ξ) L at rows t and t − 1, and what they add to the covariances. `link` holds S
    /// and J of row t, and `previous` is S of row t − 1.
    pub(crate) fn go_back(&mut self, t: Tiling, row: usize, link: &[Tile], previous: &[Tile]) {
        let [earlier_effect, _, effect, shift] = t.split(&self.history[2 * row * t.area()..]);
        let [factor, smoother_gain] = t.split(link);
        let [error_effect, spread, earlier_spread] = split_mut(&mut self.backward, t.area());
        let [total, covariance, lagged] = split_mut(&mut self.work, t.area());
        total.copy_from_slice(effect);
        t.add_product(total, factor, error_effect);
        t.product(spread, total, &self.root);

        total.copy_from_slice(shift);
        t.add_product(total, smoother_gain, error_effect);
        error_effect.copy_from_slice(total);

        total.copy_from_slice(earlier_effect);
        t.add_product(total, previous, error_effect);
        t.product(earlier_spread, total, &self.root);
        t.product_transposed(covariance, spread, spread);
        t.product_transposed(lagged, spread, earlier_spread);
    }

    /// After [`Self::go_back`]: (M + S Ξ) L at that row, and at the row before it.
    pub(crate) fn spreads(&self, t: Tiling) -> [&[Tile]; 2] {
        t.split(&self.backward[t.area()..])
    }

    /// After `go_back`: what the uncertainty of δ adds to Cov(xₜ) and to Cov(xₜ, xₜ₋₁).
    #[inline(always)]
    pub(crate) fn covariances(&self, t: Tiling) -> [&[Tile]; 2] {
        t.split(&self.work[t.area()..])
    }
}
