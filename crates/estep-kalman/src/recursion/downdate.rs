//! A short cut for rows that miss a few of many columns, when R is diagonal.
//!
//! Such rows seldom share their pattern, and [`Reduction::select`] would cost D K² for each. But the
//! basis U of a complete row nearly serves. Without the missing rows uᵢ, its Gram matrix is
//! G = I − Σ uᵢ uᵢᵀ = L Lᵀ, so U L⁻ᵀ is orthonormal, and the loadings become Lᵀ H.

use estep_numeric::factor::Factor;
use estep_numeric::linalg::dot;
use faer::Mat;

use crate::model::Lgssm;
use crate::model::reduction::{Readings, Reduction};

/// The least share of its information that the missing cells may leave in a direction. Below it,
/// the subtraction would lose digits.
const LEAST_LEFT: f64 = 0.01;

pub(crate) struct Downdate<'a> {
    model: &'a Lgssm,
    complete: &'a Reduction,
    missing: Vec<usize>,
    gram: Factor,
}

impl<'a> Downdate<'a> {
    /// For rows with the same cells as `row`, if the short cut applies.
    pub(crate) fn new(model: &'a Lgssm, row: &[f64]) -> Option<Self> {
        let complete = &model.reduction;
        if complete.is_correlated() || complete.exact() > 0 {
            return None;
        }
        let missing: Vec<usize> = (0..row.len()).filter(|&column| row[column].is_nan()).collect();
        let basis = complete.basis();
        let size = basis.ncols();
        let lost = |i: usize, j: usize| {
            missing.iter().map(|&m| basis[(m, i)] * basis[(m, j)]).sum::<f64>()
        };
        let gram =
            Factor::new(Mat::from_fn(size, size, |i, j| f64::from(i == j) - lost(i, j)).as_ref());
        let is_sound =
            |i: usize| gram.pivots().get(i) == Some(&i) && gram.root()[(i, i)].powi(2) > LEAST_LEFT;
        (0..size).all(is_sound).then_some(Self { model, complete, missing, gram })
    }

    pub(crate) fn describe(&self, readings: &mut Readings) {
        let (size, root, loadings) =
            (self.gram.rank(), self.gram.root(), self.complete.loadings(self.model.states()));
        let entry = |i: usize, j: usize| (i..size).map(|l| root[(l, i)] * loadings[(l, j)]).sum();
        *readings = Readings {
            loadings: self.model.tiling.pack(size, loadings.ncols(), entry),
            noisy: size,
            count: size,
        };
    }

    /// [`Reduction::reduce`] for one row.
    pub(crate) fn reduce(&self, row: &[f64], input: &[f64], readings: &mut [f64]) -> f64 {
        let (scales, basis, root) =
            (self.complete.scales(), self.complete.basis(), self.gram.root());
        let direction = |j: usize| {
            basis.col(j).try_as_col_major().expect("the basis is stored by columns").as_slice()
        };
        let mut rest: Vec<f64> = (0..row.len())
            .map(|i| scales[i] * (row[i] - self.model.observation_mean.intercept(i, input)))
            .collect();
        self.missing.iter().for_each(|&column| rest[column] = 0.0);

        let weights = self
            .gram
            .solve(Mat::from_fn(basis.ncols(), 1, |j, _| dot(direction(j), &rest)).as_ref());
        for (j, &weight) in weights.col_as_slice(0).iter().enumerate() {
            rest.iter_mut().zip(direction(j)).for_each(|(value, unit)| *value -= weight * unit);
            (0..=j).for_each(|i| readings[i] += root[(j, i)] * weight);
        }
        self.missing.iter().for_each(|&column| rest[column] = 0.0);
        self.complete.log_peak_without(&self.missing) - 0.5 * dot(&rest, &rest)
    }
}
