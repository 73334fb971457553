//! Multivariate normal distributions.

mod conjugate;
mod coupled;
mod density;
mod described;
mod draw;
mod e_step;
mod factors;
mod family;
mod gaps;
mod gradient;
mod law;
mod optimism;
mod patterns;
mod scatter;
mod shape;
mod statistics;
mod tied;
mod update;
mod variational;

use std::sync::Arc;

pub(crate) use described::COVARIANCES;
pub use described::MEANS;
use estep_em::{Covariance, Sharing};
use estep_family::faer::{ColRef, Mat, MatRef};
use estep_family::parts::require_room;
use estep_family::{Blueprint, Described, Error, Family, Prior, Result};
use factors::Covariances;
pub use law::ShiftedLaw;
pub use statistics::GaussianStatistics;
pub use variational::precision_of;

/// A field of [`Gaussian`] that a fit can hold fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GaussianField {
    /// The means. Covariances are then taken about them.
    Means,
    /// The covariances.
    Covariances,
}

/// p(x | k) = N(x; μₖ, Σₖ)
#[derive(Clone, Debug)]
pub struct Gaussian {
    columns: usize,
    structure: Covariance,
    /// K × D, row after row.
    means: Vec<f64>,
    /// The covariances, with their Cholesky factors.
    factored: Covariances,
    fixed_means: bool,
    fixed_covariances: bool,
    followed: Option<Arc<conjugate::Followed>>,
    posteriors: variational::Posteriors,
}

impl Gaussian {
    /// From the K × D means and K positive-definite covariances that have the given structure.
    pub fn new(means: Mat<f64>, covariances: Vec<Mat<f64>>, structure: Covariance) -> Result<Self> {
        let (states, columns) = means.shape();
        let means = checked_means(means)?;
        if covariances.len() != states {
            let reason = format!("there are {} matrices for {states} means", covariances.len());
            return Err(Error::parameter("covariances", reason));
        }
        for (state, covariance) in covariances.iter().enumerate() {
            if let Some(fault) = fault(covariance, &covariances[0], columns, structure) {
                return Err(Error::parameter("covariances", format!("matrix {state} {fault}")));
            }
        }
        let factored = Covariances::new(structure, covariances).map_err(|state| {
            Error::parameter("covariances", format!("matrix {state} is not positive definite"))
        })?;
        Self::free(columns, structure, means, factored).checked()
    }

    /// From the K × D means and variances of a diagonal or spherical structure.
    fn from_variances(means: Mat<f64>, variances: Mat<f64>, structure: Covariance) -> Result<Self> {
        let refuse = |reason: String| Error::parameter("covariances", reason);
        let ((states, columns), (rows, each)) = (means.shape(), variances.shape());
        if (rows, each) != (states, columns) {
            let means = format!("the means are {states} by {columns}");
            return Err(refuse(format!("the variances are {rows} by {each}, but {means}")));
        }
        for (state, row) in variances.row_iter().enumerate() {
            if let Some(fault) = diagonal_fault(row.transpose(), structure) {
                return Err(refuse(format!("matrix {state} {fault}")));
            }
        }
        let variances = variances.row_iter().flat_map(|row| row.iter().copied()).collect();
        let factored = Covariances::diagonal(columns, variances)
            .map_err(|state| refuse(format!("matrix {state} is not positive definite")))?;
        let means = checked_means(means)?;
        Self::free(columns, structure, means, factored).checked()
    }

    fn free(columns: usize, structure: Covariance, means: Vec<f64>, factored: Covariances) -> Self {
        let (followed, posteriors) = Default::default();
        Self {
            columns,
            structure,
            means,
            factored,
            fixed_means: false,
            fixed_covariances: false,
            followed,
            posteriors,
        }
    }

    /// The same kind of family with other parameters, and no posterior.
    fn with(&self, means: Vec<f64>, factored: Covariances) -> Self {
        Self {
            means,
            factored,
            followed: self.followed.clone(),
            posteriors: Default::default(),
            ..*self
        }
    }

    /// Refuses covariances that do not share what their structure says, to within a hundredth.
    fn checked(self) -> Result<Self> {
        // A tied matrix has been compared entry by entry.
        if self.structure == Covariance::Tied || !self.form().letters().contains(&Sharing::Equal) {
            return Ok(self);
        }
        let given = self.matrices();
        let form = if self.columns == 1 { Covariance::Eei } else { self.structure };
        let is_near = |(k, nearest): (usize, &Mat<f64>)| {
            let deviations: Vec<f64> =
                (0..self.columns).map(|j| self.variance(k, j).sqrt()).collect();
            let unit = |i: usize, j: usize| {
                deviations[i] * deviations[if form.is_diagonal() { i } else { j }]
            };
            let mut cells =
                (0..nearest.ncols()).flat_map(|j| (0..self.columns).map(move |i| (i, j)));
            cells.all(|(i, j)| (nearest[(i, j)] - given[k][(i, j)]).abs() <= 0.01 * unit(i, j))
        };
        if crate::forms::nearest(form, &given).iter().enumerate().all(is_near) {
            return Ok(self);
        }
        let reason = format!("the matrices do not share what {} says", self.structure.name());
        Err(Error::parameter("covariances", reason))
    }

    /// The simplest structure that is the same model at these numbers of states and columns.
    fn form(&self) -> Covariance {
        self.structure.simplest(self.states(), self.columns)
    }

    /// A family with this many states, to be fitted.
    pub fn start(states: usize, structure: Covariance) -> Blueprint<Self> {
        Blueprint::new(states, move |states, data| {
            let (prior, columns) = (Prior::new(data), data.columns());
            let variances =
                prior.columns().iter().map(|column| column.variance.max(column.variance_floor()));
            let mut variances: Vec<f64> = variances.collect();
            if structure.is_spherical() {
                variances = vec![variances.iter().sum::<f64>() / columns as f64; columns];
            }
            let factored = if Covariances::is_diagonal(structure, columns) {
                Covariances::diagonal(columns, variances.repeat(states))
            } else {
                require_room(states, (columns as f64).powi(2))?;
                let matrix =
                    Mat::from_fn(columns, columns, |i, j| if i == j { variances[i] } else { 0.0 });
                Covariances::new(structure, vec![matrix; states])
            };
            let factored =
                factored.map_err(|_| Error::Overflow("the variance of a column".into()))?;
            let means: Vec<f64> = prior.columns().iter().map(|column| column.mean).collect();
            Ok(Self::free(columns, structure, means.repeat(states), factored))
        })
    }

    /// The same family, with one more field that a fit leaves alone.
    #[must_use]
    pub fn fix(self, field: GaussianField) -> Self {
        match field {
            GaussianField::Means => Self { fixed_means: true, ..self },
            GaussianField::Covariances => Self { fixed_covariances: true, ..self },
        }
    }

    /// The same means with another structure; see [`estep_family::Parameters::with_covariance`].
    pub fn with_structure(&self, structure: Covariance) -> Result<Self> {
        Self::from_parameters(&self.to_parameters().with_covariance(structure)?)
    }

    /// The structure of the covariances.
    pub fn structure(&self) -> Covariance {
        self.structure
    }

    /// The K × D means.
    pub fn means(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.means, self.states(), self.columns)
    }

    /// The D × D covariance of one state, whatever the structure.
    pub fn covariance(&self, state: usize) -> Mat<f64> {
        match &self.factored {
            Covariances::Dense(matrices) => matrices[state].covariance.clone(),
            Covariances::Diagonal(_) => Mat::from_fn(self.columns, self.columns, |i, j| {
                if i == j { self.variance(state, i) } else { 0.0 }
            }),
        }
    }

    pub(crate) fn mean(&self, state: usize) -> &[f64] {
        &self.means[state * self.columns..][..self.columns]
    }

    pub(crate) fn variance(&self, state: usize, column: usize) -> f64 {
        match &self.factored {
            Covariances::Dense(matrices) => matrices[state].covariance[(column, column)],
            Covariances::Diagonal(diagonal) => diagonal.variances[state * self.columns + column],
        }
    }
}

/// The means, row after row.
fn checked_means(matrix: Mat<f64>) -> Result<Vec<f64>> {
    let means: Vec<f64> = matrix.row_iter().flat_map(|row| row.iter().copied()).collect();
    let reason = match means.iter().position(|mean| !(-1e100..=1e100).contains(mean)) {
        _ if means.is_empty() => "there are no values".to_owned(),
        Some(at) => {
            format!("the value {:e} of row {} is not within ±1e100", means[at], at / matrix.ncols())
        }
        None => return Ok(means),
    };
    Err(Error::parameter("means", reason))
}

/// The reason, if any, why `variances` cannot be the diagonal of a covariance of this structure.
fn diagonal_fault(variances: ColRef<'_, f64>, structure: Covariance) -> Option<String> {
    if let Some(bad) = variances.iter().find(|v| !(1e-300..=1e250).contains(*v)) {
        return Some(format!("has the variance {bad}, which is not positive and finite"));
    }
    let unequal = variances.iter().any(|v| (v - variances[0]).abs() > 1e-9 * v);
    (unequal && structure.is_spherical())
        .then(|| "has unequal variances, but the structure is spherical".to_owned())
}

/// The reason, if any, why `matrix` cannot be a covariance of this structure. Positive definiteness is
/// checked later.
fn fault(
    matrix: &Mat<f64>,
    first: &Mat<f64>,
    columns: usize,
    structure: Covariance,
) -> Option<String> {
    if matrix.shape() != (columns, columns) {
        return Some(format!(
            "is {} by {}, but the means have {columns} columns",
            matrix.nrows(),
            matrix.ncols()
        ));
    }
    if let Some(fault) = diagonal_fault(matrix.diagonal().column_vector(), structure) {
        return Some(fault);
    }
    let deviations: Vec<f64> = (0..columns).map(|j| matrix[(j, j)].sqrt()).collect();
    let same =
        |a: f64, b: f64, i: usize, j: usize| (a - b).abs() <= 1e-9 * deviations[i] * deviations[j];
    let is_diagonal = structure.is_diagonal();
    (0..columns).flat_map(|i| (0..=i).map(move |j| (i, j))).find_map(|(i, j)| {
        let value = matrix[(i, j)];
        let fault = match structure {
            _ if !same(value, matrix[(j, i)], i, j) => "is not symmetric",
            Covariance::Tied if !same(value, first[(i, j)], i, j) => {
                "differs from matrix 0, but the structure is tied"
            }
            _ if is_diagonal && i != j && value != 0.0 => {
                "is not diagonal, as its structure requires"
            }
            _ => return None,
        };
        Some(fault.to_owned())
    })
}
