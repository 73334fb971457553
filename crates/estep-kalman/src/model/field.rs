//! Names for the parameters.

/// One of the matrices or vectors of a `System`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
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

impl Field {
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

    /// Whether it is Q, R or P.
    pub fn is_covariance(self) -> bool {
        matches!(self, Self::TransitionNoise | Self::ObservationNoise | Self::InitialCovariance)
    }

    /// The name in a `System` and in model files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Transition => "transition",
            Self::TransitionNoise => "transition_noise",
            Self::Observation => "observation",
            Self::ObservationNoise => "observation_noise",
            Self::InitialMean => "initial_mean",
            Self::InitialCovariance => "initial_covariance",
            Self::TransitionOffset => "transition_offset",
            Self::ObservationOffset => "observation_offset",
            Self::TransitionInput => "transition_input",
            Self::ObservationInput => "observation_input",
        }
    }
}
