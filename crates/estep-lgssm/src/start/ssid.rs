//! Subspace identification by the method of Ho and Kalman.
//!
//! For a stationary state with covariance P, the lag covariances are Mₗ = C Aˡ P Cᵀ. So their block
//! Hankel matrix has rank K, and factors as [C; CA; CA²; ..] [G, AG, A²G, ..] with G = A P Cᵀ.

use estep_em::{Covariance, Data, Error, Prior, Result};
use estep_kalman::parts::{require_states, require_unannotated};
use estep_numeric::linalg::{outer_square, product, symmetric_eigen};
use faer::{Mat, MatRef};

use super::matrices::{map_eigenvalues, map_singular_values, pseudo_inverse, symmetrised};
use super::series::Series;
use crate::model::noise::require_structure;
use crate::model::{Lgssm, Noise, System};

/// Sample moments need not be those of any model, so the eigenvalues of P, Q and R are kept above
/// this share of their natural scale.
const FLOOR: f64 = 1e-3;
/// Singular values below this share of the largest are rounding.
const NEGLIGIBLE: f64 = 1e-6;
/// The most rows of the Hankel matrix when the lag is chosen here, and when the caller chooses it.
const USUAL_SIZE: usize = 160;
const MOST_SIZE: usize = 4096;

/// The options of subspace identification. [`Lgssm::ssid`] uses the defaults.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Ssid {
    states: usize,
    lag: Option<usize>,
    offset: bool,
    standardise: bool,
    structure: Covariance,
}

/// The result of subspace identification.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Identified {
    /// A model whose state is standard normal at every row. Any input matrices are 0, for EM to learn.
    pub model: Lgssm,
    /// The singular values of the Hankel matrix, largest first. A drop among them suggests the number
    /// of states.
    pub singular_values: Vec<f64>,
}

impl Lgssm {
    /// A model from the lag covariances of the data, with no iteration.
    pub fn ssid(data: Data<'_>, states: usize) -> Result<Self> {
        Ok(Ssid::new(states).identify(data)?.model)
    }
}

impl Ssid {
    /// The defaults for this number of states.
    pub fn new(states: usize) -> Self {
        Self { states, lag: None, offset: true, standardise: true, structure: Covariance::Full }
    }

    /// The number of blocks a side in the Hankel matrix, which holds lags 1 to 2 `lag` − 1.
    /// By default it is 10, or less for short or wide data, or more if the states need it.
    pub fn lag(self, lag: usize) -> Self {
        Self { lag: Some(lag), ..self }
    }

    /// Whether the columns are centred and the model has an observation offset (the default).
    pub fn offset(self, offset: bool) -> Self {
        Self { offset, ..self }
    }

    /// Whether the columns are first scaled alike (the default), so that their units do not matter.
    pub fn standardise(self, standardise: bool) -> Self {
        Self { standardise, ..self }
    }

    /// The structure of the observation noise; full by default.
    pub fn structure(self, structure: Covariance) -> Self {
        Self { structure, ..self }
    }

    /// Identifies a model of the data.
    pub fn identify(&self, data: Data<'_>) -> Result<Identified> {
        require_states("states", self.states)?;
        require_structure(self.structure)?;
        require_unannotated(data)?;
        let series = self.series(data, &Prior::new(data))?;
        let (dynamics, singular_values) =
            self.realise(&series, self.lag.unwrap_or_else(|| self.usual_lag(data, &series)))?;
        Ok(Identified {
            model: Lgssm::new(self.complete(&series, dynamics, data.input_columns(), FLOOR)?)?,
            singular_values,
        })
    }

    pub(crate) fn series<'a>(&self, data: Data<'a>, prior: &Prior) -> Result<Series<'a>> {
        Series::new(data, prior, self.states, self.offset, self.standardise)
    }

    /// The shortest lag that can reveal every state.
    pub(crate) fn least_lag(&self, series: &Series<'_>) -> usize {
        1 + self.states.div_ceil(series.width())
    }

    pub(crate) fn usual_lag(&self, data: Data<'_>, series: &Series<'_>) -> usize {
        let longest = data.sequences().map(|rows| rows.len()).max().unwrap_or(0);
        let affordable = (data.observed_rows() / 10).min(USUAL_SIZE / series.width()).min(10);
        affordable.max(self.least_lag(series)).min(longest / 2).max(2)
    }

    /// The Ho–Kalman realisation: A and C for as many states as the Hankel matrix has rank, up to the
    /// number asked for, and the singular values. From the SVD U Σ Vᵀ, the observability matrix is
    /// U Σ^(1/2). Its first block is C, and A is the regression of its later blocks on its earlier
    /// ones. The state is then rescaled to covariance I, and the singular values of A are capped below
    /// 1.
    pub(crate) fn realise(&self, series: &Series<'_>, lag: usize) -> Result<(Dynamics, Vec<f64>)> {
        let width = series.width();
        if !(2..=MOST_SIZE / width).contains(&lag) {
            return Err(Error::parameter(
                "lag",
                format!("{lag} is not within 2 to {}", MOST_SIZE / width),
            ));
        }
        let size = lag * width;
        let moments: Vec<Mat<f64>> = (1..2 * lag).map(|lag| series.lag_covariance(lag)).collect();
        let hankel =
            Mat::from_fn(size, size, |i, j| moments[i / width + j / width][(i % width, j % width)]);
        let (squares, vectors) = symmetric_eigen(outer_square(hankel.as_ref()).as_ref())?;
        let values: Vec<f64> = squares.iter().rev().map(|square| square.max(0.0).sqrt()).collect();
        let significant =
            values.iter().take_while(|&&value| value > NEGLIGIBLE * values[0]).count();
        let rank = significant.min(self.states).min(size - width);
        if rank == 0 {
            return Ok((Dynamics::none(series), values));
        }

        let left = |power: f64| {
            Mat::from_fn(size, rank, |i, j| vectors[(i, size - 1 - j)] * values[j].powf(power))
        };
        let observability = left(0.5);
        let (c, g) = (
            observability.subrows(0, width),
            product(left(-0.5).transpose(), hankel.subcols(0, width)),
        );
        let shift = pseudo_inverse(observability.subrows(0, size - width), NEGLIGIBLE)?;
        let a = product(shift.as_ref(), observability.subrows(width, size - width));

        // Solve G = A P Cᵀ for the state covariance P. Any part of P that this does not determine, as
        // when K > D, is taken from P = I, which is about right in this balanced basis.
        let unexplained = g - product(a.as_ref(), c.transpose());
        let correction = triple(
            pseudo_inverse(a.as_ref(), FLOOR)?.as_ref(),
            unexplained.as_ref(),
            pseudo_inverse(c, FLOOR)?.transpose(),
        );
        let p = Mat::<f64>::identity(rank, rank) + symmetrised(correction.as_ref());
        let root = |power: f64| {
            map_eigenvalues(p.as_ref(), |value, _| value.clamp(FLOOR, 1.0 / FLOOR).powf(power))
        };
        let (root, whitener) = (root(0.5)?, root(-0.5)?);
        let transition = triple(whitener.as_ref(), a.as_ref(), root.as_ref());
        let transition =
            map_singular_values(transition.as_ref(), |value| value.min((1.0 - FLOOR).sqrt()))?;
        Ok((Dynamics::new(transition, product(c, root.as_ref())), values))
    }

    /// Completes A and C to a system. Q = I − A Aᵀ keeps the state standard normal, and R is the
    /// covariance of the columns less C Cᵀ. At least `noise_share` of each variance is left to R.
    pub(crate) fn complete(
        &self,
        series: &Series<'_>,
        dynamics: Dynamics,
        inputs: usize,
        noise_share: f64,
    ) -> Result<System> {
        let (k, d, scales) = (self.states, series.scales.len(), &series.scales);
        let total = series.lag_covariance(0);
        let Dynamics { transition, mut observation, .. } = dynamics.padded(total.as_ref(), k)?;
        let transition_noise = Mat::<f64>::identity(k, k) - outer_square(transition.as_ref());

        let powers = &series.powers;
        // R must not start below its floor, because the fit would then lower the floor to match.
        let least = |i: usize| (noise_share * powers[i]).max(series.floors[i]);
        if let Some(directions) = &series.directions {
            observation = product(directions.as_ref(), observation.as_ref());
        }
        let noise = if series.directions.is_none() && self.structure == Covariance::Full {
            let rest = total - outer_square(observation.as_ref());
            let unit = |i: usize, j: usize| least(i).sqrt() * least(j).sqrt();
            let shares = Mat::from_fn(d, d, |i, j| rest[(i, j)] / unit(i, j));
            let shares = map_eigenvalues(shares.as_ref(), |share, _| share.max(1.0))?;
            Noise::Full(Mat::from_fn(d, d, |i, j| {
                shares[(i, j)] * unit(i, j) * (scales[i] * scales[j])
            }))
        } else {
            let rest = |i: usize| (powers[i] - observation.row(i).squared_norm_l2()).max(least(i));
            Noise::uncorrelated(
                (0..d).map(|i| rest(i) * scales[i].powi(2)).collect(),
                self.structure,
            )
        };
        let observation = Mat::from_fn(d, k, |i, j| scales[i] * observation[(i, j)]);
        Ok(System {
            observation_offset: self.offset.then(|| series.centres.clone()),
            transition_input: (inputs > 0).then(|| Mat::zeros(k, inputs)),
            observation_input: (inputs > 0).then(|| Mat::zeros(d, inputs)),
            ..System::new(transition, transition_noise, observation, noise)
        })
    }
}

/// A and C for a standard normal state, in the units of a [`Series`]. A is a contraction.
pub(crate) struct Dynamics {
    pub(crate) transition: Mat<f64>,
    pub(crate) observation: Mat<f64>,
    /// The first entries of b. The rest are 0.
    pub(crate) drifts: Vec<f64>,
}

impl Dynamics {
    pub(crate) fn new(transition: Mat<f64>, observation: Mat<f64>) -> Self {
        Self { transition, observation, drifts: Vec::new() }
    }

    /// No states at all.
    pub(crate) fn none(series: &Series<'_>) -> Self {
        Self::new(Mat::zeros(0, 0), Mat::zeros(series.width(), 0))
    }

    /// Adds states up to `states`, each with its own rate of decay, along the principal components
    /// of what is unexplained in the `total` covariance.
    fn padded(self, total: MatRef<'_, f64>, states: usize) -> Result<Self> {
        let (known, width) = (self.transition.nrows(), total.nrows());
        let (variances, vectors) =
            symmetric_eigen((total - outer_square(self.observation.as_ref())).as_ref())?;
        let least = FLOOR * total.diagonal().column_vector().sum() / width as f64;
        let transition = Mat::from_fn(states, states, |i, j| match i.max(j) < known {
            true => self.transition[(i, j)],
            false => f64::from(i == j) * 0.9 * (states - i) as f64 / (states - known) as f64,
        });
        let observation = Mat::from_fn(width, states, |i, j| match j.checked_sub(known) {
            None => self.observation[(i, j)],
            Some(extra) => {
                let (component, share) =
                    (width - 1 - extra % width, 0.5f64.powi(1 + (extra / width) as i32));
                vectors[(i, component)] * (share * variances[component]).max(least).sqrt()
            }
        });
        Ok(Self { transition, observation, ..self })
    }
}

fn triple(a: MatRef<'_, f64>, b: MatRef<'_, f64>, c: MatRef<'_, f64>) -> Mat<f64> {
    product(product(a, b).as_ref(), c)
}
