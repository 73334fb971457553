//! The normal-Wishart distribution of the mean μ and the precision Λ of D columns. Λ is Wishart with ν
//! degrees of freedom and the mean Σ⁻¹ = ν Ψ⁻¹, and given Λ, μ is normal about m with the precision κ Λ.
//!
//! Then E\[ln N(x; μ, Λ⁻¹)\] is ln N(x; m, Σ) plus two offsets that do not depend on x.

use crate::gamma::{log_offset, shape_terms};

/// The offset that is owed to the mean, −D / 2κ.
pub fn mean_offset(columns: usize, kappa: f64) -> f64 {
    -0.5 * columns as f64 / kappa
}

/// The expected KL(posterior ‖ prior) of the mean, without its term κ₀ (m − m₀)ᵀ Σ⁻¹ (m − m₀) / 2.
pub fn mean_divergence(columns: usize, kappa: f64, prior_kappa: f64) -> f64 {
    let ratio = prior_kappa / kappa;
    0.5 * columns as f64 * (ratio - 1.0 - ratio.ln())
}

/// The form of the precision matrix Λ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// Any positive-definite matrix.
    Full,
    /// Each column has a precision of its own, which is gamma with the shape ν / 2.
    Diagonal,
    /// All the columns share one precision, which is gamma with the shape D ν / 2.
    Spherical,
}

impl Precision {
    /// ν must exceed this.
    pub fn least_degrees(self, columns: usize) -> f64 {
        if self == Self::Full { columns as f64 - 1.0 } else { 0.0 }
    }

    /// The offset that is owed to the precision, (E\[ln det Λ\] − ln det E\[Λ\]) / 2.
    pub fn offset(self, columns: usize, degrees: f64) -> f64 {
        let term = |j| {
            let shape = self.shape(columns, degrees, j);
            log_offset(shape) + (shape / self.shape(columns, degrees, 0)).ln()
        };
        0.5 * self.sum(columns, term)
    }

    /// KL(posterior ‖ prior) of the precision, without its terms
    /// (ν₀ ln det Σ + tr Ψ₀ Σ⁻¹ − ν₀ ln det Ψ₀) / 2.
    pub fn divergence(self, columns: usize, degrees: f64, prior_degrees: f64) -> f64 {
        let term = |j| {
            let [shape, prior] = [degrees, prior_degrees].map(|nu| self.shape(columns, nu, j));
            shape_terms(shape, prior) - prior * shape.ln() - 0.5 * j as f64
        };
        let terms = if self == Self::Spherical { term(0) } else { self.sum(columns, term) };
        terms + 0.5 * columns as f64 * prior_degrees * degrees.ln()
    }

    /// The variance of one column is inverse gamma. Gives its shape, and its scale over Σⱼⱼ.
    pub fn variance(self, columns: usize, degrees: f64) -> [f64; 2] {
        [self.shape(columns, degrees, columns - 1), self.shape(columns, degrees, 0)]
    }

    /// det Λ is a product of D gamma variables (Bartlett's decomposition). This is the shape of number j.
    fn shape(self, columns: usize, degrees: f64, j: usize) -> f64 {
        0.5 * match self {
            Self::Full => degrees - j as f64,
            Self::Diagonal => degrees,
            Self::Spherical => degrees * columns as f64,
        }
    }

    /// The sum of a `term` for each of those variables.
    fn sum(self, columns: usize, term: impl Fn(usize) -> f64) -> f64 {
        match self {
            Self::Full => (0..columns).map(term).sum(),
            Self::Diagonal | Self::Spherical => columns as f64 * term(0),
        }
    }
}
