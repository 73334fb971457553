//! Credible intervals, from the posterior of a variational fit.

use estep_family::scalar::ratio::{INFINITE_SHAPE, quantile};
use estep_gaussian::parts::precision_of;
use estep_variational::Sticks;

use crate::{Domain, Error, Intervals, Parameters, Result};

/// The marginal posterior of one parameter.
#[derive(Clone, Copy, Debug)]
pub(crate) enum MarginalPosterior {
    Beta([f64; 2]),
    Gamma { shape: f64, mean: f64 },
    InverseGamma { shape: f64, scale: f64 },
    Student { centre: f64, scale: f64, degrees: f64 },
}

impl MarginalPosterior {
    /// That of an entry of field `number`. An entry that is held has none, and the covariance of two
    /// different columns has none in closed form.
    pub(crate) fn of(parameters: &Parameters, number: usize, index: usize) -> Option<Self> {
        let field = &parameters.fields[number];
        let (posterior, value) = (field.posterior.as_ref()?, field.values[index]);
        let rows = posterior.rows[index / (field.values.len() / posterior.rows.len())];
        match field.spec.domain {
            Domain::Simplex | Domain::Probability if value == 0.0 || value == 1.0 => None,
            Domain::Simplex | Domain::Probability => {
                // A stick-breaking weight is a product of betas, for which one beta with the same
                // coefficient of variation stands in.
                let total = posterior.sticks.map_or(rows, |concentration| {
                    let sticks = Sticks::new(&posterior.rows, concentration);
                    let log_ratio =
                        sticks.log_mean_squares()[index] - 2.0 * sticks.log_means()[index];
                    ((1.0 - value) / (value * log_ratio.exp_m1()) - 1.0).max(1e-3)
                });
                Some(Self::Beta([value * total, (1.0 - value) * total]))
            }
            Domain::Positive => {
                (value > 0.0).then_some(Self::Gamma { shape: value * rows, mean: value })
            }
            Domain::Covariance => {
                let (columns, place) =
                    (field.columns.len(), index % (field.values.len() / field.shape[0]));
                let is_variance = field.is_diagonal() || place % (columns + 1) == 0;
                let [shape, factor] = precision_of(field.structure?).variance(columns, rows);
                is_variance.then_some(Self::InverseGamma { shape, scale: factor * value })
            }
            // Given its variance v, a mean is normal with the variance v / κ.
            _ => {
                let (state, j) = (index / field.columns.len(), index % field.columns.len());
                let covariances = parameters.fields.get(number + 1)?;
                let [shape, factor] = match &covariances.posterior {
                    Some(of_covariances) => precision_of(covariances.structure?)
                        .variance(field.columns.len(), of_covariances.rows[state]),
                    None => [INFINITE_SHAPE; 2],
                };
                let scale = (covariances.covariance(state, j, j) * (factor / shape) / rows).sqrt();
                Some(Self::Student { centre: value, scale, degrees: 2.0 * shape })
            }
        }
    }

    /// The ends of the central interval. Each of these laws is a function of a ratio of two gammas.
    pub(crate) fn interval(self, level: f64) -> [f64; 2] {
        let tails = [0.5 - 0.5 * level, 0.5 + 0.5 * level];
        match self {
            Self::Beta([a, b]) => tails.map(|p| (1.0 + b / a * (-quantile(a, b, p)).exp()).recip()),
            Self::Gamma { shape, mean } => {
                tails.map(|p| mean * quantile(shape, INFINITE_SHAPE, p).exp())
            }
            Self::InverseGamma { shape, scale } => {
                tails.map(|p| scale / shape * quantile(INFINITE_SHAPE, shape, p).exp())
            }
            Self::Student { centre, scale, degrees } => {
                let reach = scale * (0.5 * quantile(0.5, 0.5 * degrees, level)).exp();
                [centre - reach, centre + reach]
            }
        }
    }

    /// The standard deviation, which may be infinite.
    fn deviation(self) -> f64 {
        match self {
            Self::Beta([a, b]) => (a * b / (a + b + 1.0)).sqrt() / (a + b),
            Self::Gamma { shape, mean } => mean / shape.sqrt(),
            Self::InverseGamma { shape, scale } => {
                scale / ((shape - 1.0).abs() * (shape - 2.0).max(0.0).sqrt())
            }
            Self::Student { scale, degrees, .. } => {
                scale * (degrees / (degrees - 2.0).max(0.0)).sqrt()
            }
        }
    }
}

impl Intervals {
    /// Central credible intervals for the parameters of a variational fit, such as at a `level` of 0.95.
    /// They take each row's share in the states as known, so they are too short where states overlap.
    pub fn credible(parameters: &Parameters, level: f64) -> Result<Self> {
        Self::check_level(level)?;
        if !parameters.is_variational() {
            return Err(Error::parameter("variational", "only such a fit has credible intervals"));
        }
        let [mut lower, mut upper, mut deviations] = [(); 3].map(|()| parameters.clone());
        for (number, field) in parameters.fields.iter().enumerate() {
            for index in 0..field.values.len() {
                let marginal = MarginalPosterior::of(parameters, number, index);
                let ends = marginal.map_or([f64::NAN; 2], |marginal| marginal.interval(level));
                [lower.fields[number].values[index], upper.fields[number].values[index]] = ends;
                deviations.fields[number].values[index] =
                    marginal.map_or(f64::NAN, MarginalPosterior::deviation);
            }
        }
        Ok(Self { level, draws: 0, lower, upper, deviations })
    }

    pub(crate) fn check_level(level: f64) -> Result<()> {
        match level > 0.0 && level < 1.0 {
            true => Ok(()),
            false => Err(Error::parameter("level", format!("{level} is not between 0 and 1"))),
        }
    }
}
