//! The starts of the search.

use estep_em::tuning::SERIES_WINDOW;
use estep_em::{Covariance, Data, Effort, Model, Problem, Random, Result, Start};
use faer::Mat;

use super::matrices::{map_singular_values, normal};
use super::series::Series;
use super::spectrum;
use super::ssid::{Dynamics, Ssid};
use crate::model::{Lgssm, LgssmField, System};

/// The share of each variance that a start leaves to the observation noise. EM is slow to raise
/// noise that starts too low.
const NOISE_SHARE: f64 = 0.02;
/// The start from the spectrum may use a smaller share if its fit shows less noise, but no smaller than
/// this.
const LEAST_NOISE_SHARE: f64 = 1e-6;

impl Start for Lgssm {
    fn window(&self) -> usize {
        SERIES_WINDOW
    }

    fn effort(&self, _: Data<'_>) -> Effort {
        let (k, d, u) = self.system.shape();
        let (k, d, u) = (k as f64, d as f64, u as f64);
        let correlated =
            if self.system.observation_noise.structure() == Covariance::Full { d } else { 0.0 };
        let per_row = 80.0 + 2.0 * k * k + d * (4.0 + k + u + correlated / 8.0);
        let per_update = 40_000.0 + 100.0 * (500.0 + 4.0 * k.powi(3)) + d * correlated * correlated;
        // After the first start come three of other kinds, and then random ones.
        let patience = if self.is_only_start() { 0 } else { 3 };
        Effort { per_row, per_update, chance: 0.5 * self.parameters() as f64 / k, patience }
    }

    /// Subspace identification with the usual lag, the spectrum, principal components, the shortest
    /// lag, and then random dynamics. A template with fixed fields is itself the first start, and
    /// lends those fields to the others.
    fn draw(&self, problem: &Problem<Self>, index: usize, random: &mut Random) -> Result<Self> {
        let has_fixed = LgssmField::ALL.into_iter().any(|field| self.is_fixed(field));
        if self.is_only_start() || (index == 0 && has_fixed) {
            return Ok(self.clone());
        }
        let (k, ssid) = (self.states(), self.ssid_options());
        let series = ssid.series(problem.data, problem.prior)?;
        let (dynamics, noise_share) = match index {
            0 => (ssid.realise(&series, ssid.usual_lag(problem.data, &series))?.0, NOISE_SHARE),
            1 => {
                return spectrum::best(&series, k, |dynamics, noise_share| {
                    let model = self.with_dynamics(
                        &series,
                        dynamics,
                        noise_share.clamp(LEAST_NOISE_SHARE, NOISE_SHARE),
                    )?;
                    Ok((model.objective(problem.prepared, 1.0)?, model))
                });
            }
            2 => (Dynamics::none(&series), NOISE_SHARE),
            3 => (ssid.realise(&series, ssid.least_lag(&series))?.0, 0.2),
            _ => {
                // A is 0.9 times a random orthogonal matrix, which is near the identity in every other
                // start.
                let turn = normal(k, k, random)
                    + Mat::<f64>::identity(k, k) * ((index + 1) % 2 * 4 * k) as f64;
                let transition = map_singular_values(turn.as_ref(), |_| 0.9)?;
                let observation = normal(series.width(), k, random) * (0.5 / k as f64).sqrt();
                (Dynamics::new(transition, observation), 0.2)
            }
        };
        self.with_dynamics(&series, dynamics, noise_share)
    }
}

impl Lgssm {
    /// Whether this template must be the only start. Ties, diffuse states and time-varying entries give
    /// its states meanings that a drawn start would not keep.
    fn is_only_start(&self) -> bool {
        !self.is_constant() || LgssmField::ALL.into_iter().any(|field| self.is_tied(field))
    }

    fn ssid_options(&self) -> Ssid {
        Ssid::new(self.states())
            .offset(self.system.observation_offset.is_some())
            .structure(self.system.observation_noise.structure())
    }

    /// This template, with its free fields set to give the series these dynamics.
    fn with_dynamics(
        &self,
        series: &Series<'_>,
        dynamics: Dynamics,
        noise_share: f64,
    ) -> Result<Self> {
        let mut drifts = dynamics.drifts.clone();
        drifts.resize(self.states(), 0.0);
        let drawn = System {
            transition_offset: Some(drifts),
            ..self.ssid_options().complete(series, dynamics, self.input_columns(), noise_share)?
        };
        let mut system = self.system.clone();
        for field in self.free_fields() {
            match (system.field_mut(field), drawn.field(field)) {
                (Some(mut values), Some(drawn)) => values.copy_from(drawn),
                (Some(mut values), None) => values.fill(0.0),
                (None, _) => {}
            }
        }
        self.with_system(system)
    }
}
