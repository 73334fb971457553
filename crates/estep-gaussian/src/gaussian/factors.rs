//! Covariances, with the factors that densities need.

use std::f64::consts::TAU;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use estep_family::faer::Mat;
use estep_numeric::linalg::{cholesky, invert_lower, outer_square};

use super::gaps::Precisions;
use super::tied::FEW_COLUMNS;
use super::{Covariance, density, draw};

/// The covariances of all states. Constructors fail with the first state that is singular.
#[derive(Clone, Debug)]
pub(super) enum Covariances {
    Diagonal(Diagonal),
    Dense(Matrices),
}

/// One per state; tied states share theirs.
#[derive(Clone, Debug)]
pub(super) struct Matrices {
    each: Vec<Arc<Dense>>,
    /// Σ⁻¹ for each state, computed when a missing cell is first met.
    precisions: OnceLock<Arc<Precisions>>,
}

#[derive(Clone, Debug)]
pub(super) struct Diagonal {
    /// K × D, row after row.
    pub(super) variances: Vec<f64>,
    pub(super) precisions: Vec<f64>,
    /// ln 2πσ². Half of it is added back to the constant for each missing cell.
    pub(super) logs: Vec<f64>,
    /// −½ ln det 2πΣ for each state.
    pub(super) constants: Vec<f64>,
}

#[derive(Debug)]
pub(super) struct Dense {
    pub(super) covariance: Mat<f64>,
    /// The lower-triangular L with L Lᵀ = Σ.
    pub(super) factor: Mat<f64>,
    /// L in the order in which draws read it, made at the first draw.
    pub(super) factor_slabs: OnceLock<Vec<draw::Column>>,
    /// W = L⁻¹, so that (x − μ)ᵀ Σ⁻¹ (x − μ) = |W (x − μ)|².
    pub(super) whitener: Mat<f64>,
    pub(super) slabs: Vec<density::SlabColumn>,
    /// −½ ln det 2πΣ
    pub(super) constant: f64,
}

impl Covariances {
    pub(super) fn is_diagonal(structure: Covariance, columns: usize) -> bool {
        columns == 1 || structure.is_diagonal()
    }

    /// −½ ln det 2πΣ of one state.
    pub(super) fn constant(&self, state: usize) -> f64 {
        match self {
            Self::Diagonal(diagonal) => diagonal.constants[state],
            Self::Dense(matrices) => matrices[state].constant,
        }
    }

    pub(super) fn new(structure: Covariance, covariances: Vec<Mat<f64>>) -> Result<Self, usize> {
        let (states, columns) = (covariances.len(), covariances[0].nrows());
        if Self::is_diagonal(structure, columns) {
            return Self::diagonal(
                columns,
                covariances
                    .iter()
                    .flat_map(|matrix| (0..columns).map(|j| matrix[(j, j)]))
                    .collect(),
            );
        }
        Self::dense(structure, states, |state| Some(covariances[state].clone()))
    }

    pub(super) fn diagonal(columns: usize, variances: Vec<f64>) -> Result<Self, usize> {
        if let Some(at) =
            variances.iter().position(|variance| !(1e-300..f64::INFINITY).contains(variance))
        {
            return Err(at / columns);
        }
        let mut logs: Vec<f64> = variances.iter().map(|variance| TAU * variance).collect();
        estep_logspace::ln(&mut logs);
        let constants = logs.chunks(columns).map(|logs| -0.5 * logs.iter().sum::<f64>()).collect();
        Ok(Self::Diagonal(Diagonal {
            precisions: variances.iter().map(|v| v.recip()).collect(),
            variances,
            logs,
            constants,
        }))
    }

    /// If the structure is tied, only the covariance of state 0 is asked for.
    pub(super) fn dense(
        structure: Covariance,
        states: usize,
        mut covariance: impl FnMut(usize) -> Option<Mat<f64>>,
    ) -> Result<Self, usize> {
        let mut factored =
            |state| covariance(state).and_then(Dense::new).map(Arc::new).ok_or(state);
        Ok(Self::Dense(Matrices::new(match structure {
            Covariance::Tied => vec![factored(0)?; states],
            _ => (0..states).map(factored).collect::<Result<_, _>>()?,
        })))
    }
}

impl Dense {
    fn new(covariance: Mat<f64>) -> Option<Self> {
        let factor = cholesky(covariance.as_ref())?;
        let whitener = invert_lower(factor.as_ref());
        // If the other columns predict one to within rounding, densities have no correct digit, so the matrix
        // counts as singular. An infinite precision fails the same test.
        let precision = |j: usize| whitener.col_as_slice(j).iter().map(|w| w * w).sum::<f64>();
        if (0..factor.nrows()).any(|j| precision(j) * covariance[(j, j)] > 1e14) {
            return None;
        }
        let constant =
            -(0..factor.nrows()).map(|j| (TAU.sqrt() * factor[(j, j)]).ln()).sum::<f64>();
        let slabs = density::slabs(whitener.as_ref());
        Some(Self { covariance, factor, factor_slabs: OnceLock::new(), whitener, slabs, constant })
    }
}

impl Matrices {
    pub(super) fn new(each: Vec<Arc<Dense>>) -> Self {
        Self { each, precisions: OnceLock::new() }
    }

    /// The covariance that all the states share, if they share one and there are enough states and columns
    /// for the kernels in `tied.rs` to be faster.
    pub(super) fn shared(&self) -> Option<&Arc<Dense>> {
        let [first, others @ ..] = &self.each[..] else { return None };
        let pays = !others.is_empty() && first.factor.nrows() > FEW_COLUMNS;
        (pays && others.iter().all(|other| Arc::ptr_eq(first, other))).then_some(first)
    }

    pub(super) fn precisions(&self) -> &Arc<Precisions> {
        let of = |state: usize| outer_square(self[state].whitener.transpose());
        let new = || Arc::new(Precisions::new(self.len(), self[0].factor.nrows(), of));
        self.precisions.get_or_init(new)
    }
}

impl Deref for Matrices {
    type Target = [Arc<Dense>];
    fn deref(&self) -> &[Arc<Dense>] {
        &self.each
    }
}
