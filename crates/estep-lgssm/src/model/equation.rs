//! The three equations of the model, each of which is a regression.

use estep_kalman::Statistics;
use estep_numeric::moments::RegressionMoments;

use super::LgssmField;

/// The fields of one equation: target = state · x + input · u + offset + N(0, noise).
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Equation {
    pub(crate) state: Option<LgssmField>,
    pub(crate) input: Option<LgssmField>,
    pub(crate) offset: LgssmField,
    pub(crate) noise: LgssmField,
}

impl Equation {
    pub(crate) const ALL: [Self; 3] = [Self::INITIAL, Self::TRANSITION, Self::OBSERVATION];
    pub(crate) const INITIAL: Self = Self {
        state: None,
        input: None,
        offset: LgssmField::InitialMean,
        noise: LgssmField::InitialCovariance,
    };
    pub(crate) const TRANSITION: Self = Self {
        state: Some(LgssmField::Transition),
        input: Some(LgssmField::TransitionInput),
        offset: LgssmField::TransitionOffset,
        noise: LgssmField::TransitionNoise,
    };
    pub(crate) const OBSERVATION: Self = Self {
        state: Some(LgssmField::Observation),
        input: Some(LgssmField::ObservationInput),
        offset: LgssmField::ObservationOffset,
        noise: LgssmField::ObservationNoise,
    };

    /// The moments of this equation's regressors and noise.
    pub(crate) fn moments(self, statistics: &Statistics) -> &RegressionMoments {
        match self.noise {
            LgssmField::InitialCovariance => &statistics.initial,
            LgssmField::TransitionNoise => &statistics.transition,
            _ => &statistics.observation,
        }
    }
}
