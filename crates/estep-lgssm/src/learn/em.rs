//! The model as the EM loop sees it.

use estep_em::{
    Assessment, Chart, Coordinates, Data, Diagnostic, Error, Expectation, Model, Prior, Result,
    Ties,
};
use estep_kalman::{Prepared, Statistics};
use estep_numeric::linalg::{outer_square, product};
use faer::Mat;

use super::chart::LgssmChart;
use super::{collapse, count, m_step, metrics};
use crate::model::{Lgssm, LgssmField};

fn require_untempered(temperature: f64) -> Result<()> {
    if temperature == 1.0 {
        return Ok(());
    }
    Err(Error::parameter(
        "temperature",
        "it applies to mixtures and HMMs, not to a state-space model",
    ))
}

impl Model for Lgssm {
    type Prepared<'a> = Prepared<'a>;
    type Statistics = Statistics;

    fn prepare<'a>(&self, data: Data<'a>) -> Result<Prepared<'a>> {
        self.kalman.prepare(data)
    }

    fn e_step(&self, data: &Prepared<'_>, temperature: f64) -> Result<Expectation<Statistics>> {
        require_untempered(temperature)?;
        let (objective, statistics) =
            self.kalman.statistics(data, &Vec::from_iter(self.free_fields()))?;
        Ok(Expectation { objective, observations: data.data().observations(), statistics })
    }

    fn objective(&self, data: &Prepared<'_>, temperature: f64) -> Result<f64> {
        require_untempered(temperature)?;
        self.kalman.log_likelihood_of(data)
    }

    fn m_step(&self, statistics: &Statistics, prior: Option<&Prior>) -> Result<Self> {
        m_step::m_step(self, statistics, prior)
    }

    /// The numbers in the free fields that data can tell apart.
    fn parameters(&self) -> usize {
        count::parameters(self)
    }

    fn assess(&self, statistics: &Statistics, prior: &Prior) -> Assessment {
        let mut assessment = Assessment::default();
        let columns = collapse::columns(self, statistics, prior);
        if !columns.is_empty() {
            assessment.diagnostics.push(Diagnostic::Collapsed { state: None, columns });
        }
        assessment
    }

    fn fewest_rows(&self) -> usize {
        self.states()
    }

    fn balanced(&self, statistics: &Statistics) -> Option<Self> {
        self.structure.may_change_basis.then(|| metrics::balanced(self, statistics))?
    }

    fn chart(
        &self,
        statistics: &Statistics,
        prior: Option<&Prior>,
    ) -> Option<Box<dyn Chart<Self>>> {
        self.require_learnable().ok()?;
        Some(Box::new(LgssmChart::new(self, statistics, prior).ok()?))
    }

    /// Lists the free parameters for extrapolation, each with a unit that makes their changes
    /// comparable. The unit of a coefficient is the change that moves its target by one standard
    /// deviation of the noise. Covariances are listed as their Cholesky factors. The initial state and
    /// the input matrices have the unit 0: they are extrapolated too, but do not count when the length
    /// of the step is chosen.
    fn coordinates(&self, out: &mut Coordinates) {
        let system = &self.system;
        let state_noise = |i: usize| system.transition_noise[(i, i)].sqrt();
        let column_noise = |i: usize| system.observation_noise.entry(i, i).sqrt();
        let covariance = self.state_covariance();
        let per_state: Vec<f64> = (0..self.states())
            .map(|j| if covariance[(j, j)] > 0.0 { 1.0 / covariance[(j, j)].sqrt() } else { 0.0 })
            .collect();
        for field in self.free_fields() {
            let factor = self.factor(field);
            let Some(values) = factor.map(|factor| factor.root()).or(system.field(field)) else {
                continue;
            };
            for (i, j) in (0..values.ncols()).flat_map(|j| (0..values.nrows()).map(move |i| (i, j)))
            {
                let unit = match field {
                    LgssmField::Transition => state_noise(i) * per_state[j],
                    LgssmField::Observation => column_noise(i) * per_state[j],
                    LgssmField::TransitionNoise | LgssmField::TransitionOffset => state_noise(i),
                    LgssmField::ObservationNoise | LgssmField::ObservationOffset => column_noise(i),
                    _ => 0.0,
                };
                let is_variance = field.is_covariance() && factor.is_none();
                out.push(if is_variance { values[(i, j)].sqrt() } else { values[(i, j)] }, unit);
            }
        }
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        let mut system = self.system.clone();
        for field in self.free_fields() {
            let Some(mut target) = system.field_mut(field) else { continue };
            let factor = self.factor(field);
            let mut given =
                Mat::zeros(target.nrows(), factor.map_or(target.ncols(), |factor| factor.rank()));
            let is_variance = field.is_covariance() && factor.is_none();
            for (slot, value) in
                given.col_iter_mut().flat_map(|column| column.iter_mut()).zip(&mut *values)
            {
                *slot = if is_variance { value * value } else { value };
            }
            target.copy_from(if factor.is_some() { outer_square(given.as_ref()) } else { given });
        }
        // Squaring a root rounds its entries, so held and shared ones are set to their exact values.
        for field in self.free_fields().filter(|field| field.is_covariance()) {
            let Ties { fixed, shared } = self.ties(field);
            fixed
                .iter()
                .for_each(|&position| system.set(field, position, self.entry(field, position)));
            for (&[first, _], set) in shared.iter().map(|set| (&set[0], set)) {
                let value = system
                    .field(field)
                    .map_or(0.0, |values| values[(first, first.min(values.ncols() - 1))]);
                set.iter().for_each(|&position| system.set(field, position, value));
            }
        }
        let mut model = self.with_system(system)?;
        // EM cannot raise the rank of a covariance again, so a step that lowers one is refused.
        if model.ranks() != self.ranks() {
            return Err(Error::Collapsed { what: "an extrapolated covariance".into() });
        }
        model.extrapolated_from = Some(Box::new(self.clone()));
        Ok(model)
    }
}

impl Lgssm {
    /// Σₜ Aᵗ Q Aᵗᵀ over t < 16, by doubling. Unlike the stationary covariance, it always exists.
    fn state_covariance(&self) -> Mat<f64> {
        let (mut power, mut covariance) =
            (self.system.transition.clone(), self.system.transition_noise.clone());
        for _ in 0..4 {
            covariance +=
                product(product(power.as_ref(), covariance.as_ref()).as_ref(), power.transpose());
            power = product(power.as_ref(), power.as_ref());
        }
        covariance
    }
}
