//! The default fit.

use std::sync::Arc;

use estep_em::tuning::SERIES_WINDOW;
use estep_em::{Covariance, Data, Em, Fit, Model, Plan, Result, Rows, Source};
use estep_kalman::parts::require_states;
use estep_numeric::limits::require_room;
use faer::Mat;

use crate::model::noise::require_structure;
use crate::model::{Lgssm, LgssmField, Noise, System};

/// A change of basis is accepted if it moves the log-likelihood by fewer nats per observation than
/// this.
const UNCHANGED: f64 = 1e-6;

/// The shape of the model that [`Lgssm::fit`] looks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blueprint {
    states: usize,
    structure: Covariance,
}

impl Lgssm {
    /// A model with this many states and this structure of observation noise.
    pub fn start(states: usize, structure: Covariance) -> Blueprint {
        Blueprint { states, structure }
    }

    /// Learns A, Q, C, R, the initial state, both offsets and the effects of any inputs.
    ///
    /// The origin and basis of the state are arbitrary, so they are chosen. Over the data, the states
    /// are uncorrelated with mean 0 and variance 1. They are the principal components of the
    /// standardised signal, largest first, and the largest loading of each is positive.
    pub fn fit(start: Blueprint, data: Data<'_>, em: &Em) -> Result<Fit<Self>> {
        Ok(Self::with_principal_basis(em.fit(&Self::template(start, data)?, data)?, data))
    }

    /// [`Self::fit`] for data that are elsewhere, such as in [`Chunks`](crate::Chunks). The origin and
    /// the basis are those of a subsample.
    pub fn fit_from(start: Blueprint, source: &dyn Source<Self>, em: &Em) -> Result<Fit<Self>> {
        let survey = source.survey()?;
        let template = Self::template(start, survey.outline().data()?)?;
        let fit = em.fit_from(&template, source, &survey.prior())?;
        let plan = Plan { model: &template, fitted: false, rows: 2 * SERIES_WINDOW, seed: 0 };
        let sample = Rows { weights: Vec::new(), ..source.sample(&plan)?.into_rows() };
        Ok(Self::with_principal_basis(fit, sample.data()?))
    }

    /// A placeholder with the right dimensions and noise structure, in which the fit may change the
    /// basis of the state. Only the numbers of columns and of inputs are read from `shape`.
    fn template(start: Blueprint, shape: Data<'_>) -> Result<Self> {
        let (k, d, u) = (start.states, shape.columns(), shape.input_columns());
        require_states("states", k)?;
        require_structure(start.structure)?;
        if start.structure == Covariance::Full {
            require_room(LgssmField::ObservationNoise.name(), d, d)?;
        }
        let noise = Noise::uncorrelated(vec![1.0; d], start.structure);
        let mut template = Self::new(System {
            transition_offset: Some(vec![0.0; k]),
            observation_offset: Some(vec![0.0; d]),
            transition_input: (u > 0).then(|| Mat::zeros(k, u)),
            observation_input: (u > 0).then(|| Mat::zeros(d, u)),
            ..System::new(Mat::zeros(k, k), Mat::identity(k, k), Mat::zeros(d, k), noise)
        })?;
        Arc::make_mut(&mut template.structure).may_change_basis = true;
        Ok(template)
    }

    /// A degenerate fit may not survive the rounding of a change of basis, and then stays as it is.
    fn with_principal_basis(mut fit: Fit<Self>, data: Data<'_>) -> Fit<Self> {
        fit.model.structure = Arc::default();
        let moved = fit.model.in_principal_basis(data).and_then(|model| {
            Ok((model.log_likelihood(data)? - fit.model.log_likelihood(data)?, model))
        });
        if let Ok((change, model)) = moved
            && change.abs() < UNCHANGED * data.observations()
        {
            (fit.model, fit.log_likelihood) = (model, fit.log_likelihood + change);
        }
        fit
    }
}
