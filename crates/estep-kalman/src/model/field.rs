//! Names for the parameters, and the three equations that they form.

/// A field of [`crate::System`], for [`crate::Lgssm::fix`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LgssmField {
    /// A
    Transition,
    /// Q
    TransitionNoise,
    /// C
    Observation,
    /// R
    ObservationNoise,
    /// μ
    InitialMean,
    /// P
    InitialCovariance,
    /// b
    TransitionOffset,
    /// d
    ObservationOffset,
    /// B
    TransitionInput,
    /// E
    ObservationInput,
}

impl LgssmField {
    /// Every field.
    pub const ALL: [Self; 10] = [
        Self::Transition,
        Self::TransitionNoise,
        Self::Observation,
        Self::ObservationNoise,
        Self::InitialMean,
        Self::InitialCovariance,
        Self::TransitionOffset,
        Self::ObservationOffset,
        Self::TransitionInput,
        Self::ObservationInput,
    ];

    pub(crate) fn is_covariance(self) -> bool {
        matches!(self, Self::TransitionNoise | Self::ObservationNoise | Self::InitialCovariance)
    }

    /// The name in [`crate::System`] and in model files.
    pub fn name(self) -> &'static str {
        super::described::FIELDS[self as usize].name
    }
}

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
}
