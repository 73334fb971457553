//! The nine models, and the fields that the file of each has.

use std::fmt;

use estep_mixture::Covariance;

/// The value of `"model"` in a model file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `*-mixture`
    Mixture(FamilyKind),
    /// `*-hmm`
    Hmm(FamilyKind),
    /// `lgssm`
    Lgssm,
}

/// The family of a mixture or an HMM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FamilyKind {
    /// Real numbers.
    Gaussian,
    /// Zeros and ones.
    Bernoulli,
    /// Counts.
    Poisson,
    /// Symbols.
    Categorical,
}

/// What an index of a field runs over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    /// The K states, components of a mixture, or latent dimensions.
    State,
    /// The M components within a state of an HMM.
    Component,
    /// All K·M components, those of state 0 first.
    StateComponent,
    /// The D features.
    Column,
    /// The symbols of this feature.
    Symbol(usize),
    /// The U control inputs.
    Input,
}

/// A numeric field that a file may have.
pub(super) struct Slot {
    pub(super) name: &'static str,
    pub(super) axes: Vec<Axis>,
    pub(super) required: bool,
}

pub(super) const COMPONENT_WEIGHTS: &str = "component_weights";

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 9] = [
        Self::Mixture(FamilyKind::Gaussian),
        Self::Mixture(FamilyKind::Bernoulli),
        Self::Mixture(FamilyKind::Poisson),
        Self::Mixture(FamilyKind::Categorical),
        Self::Hmm(FamilyKind::Gaussian),
        Self::Hmm(FamilyKind::Bernoulli),
        Self::Hmm(FamilyKind::Poisson),
        Self::Hmm(FamilyKind::Categorical),
        Self::Lgssm,
    ];

    /// The name in model files and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mixture(FamilyKind::Gaussian) => "gaussian-mixture",
            Self::Mixture(FamilyKind::Bernoulli) => "bernoulli-mixture",
            Self::Mixture(FamilyKind::Poisson) => "poisson-mixture",
            Self::Mixture(FamilyKind::Categorical) => "categorical-mixture",
            Self::Hmm(FamilyKind::Gaussian) => "gaussian-hmm",
            Self::Hmm(FamilyKind::Bernoulli) => "bernoulli-hmm",
            Self::Hmm(FamilyKind::Poisson) => "poisson-hmm",
            Self::Hmm(FamilyKind::Categorical) => "categorical-hmm",
            Self::Lgssm => "lgssm",
        }
    }

    /// The family, unless this is a state-space model.
    pub fn family(self) -> Option<FamilyKind> {
        match self {
            Self::Mixture(emission) | Self::Hmm(emission) => Some(emission),
            Self::Lgssm => None,
        }
    }

    /// Whether the data are symbols.
    pub fn has_symbols(self) -> bool {
        self.family() == Some(FamilyKind::Categorical)
    }

    /// The covariance structures that the model can have.
    pub fn structures(self) -> &'static [Covariance] {
        match self.family() {
            None => &[Covariance::Full, Covariance::Diagonal, Covariance::Spherical],
            Some(FamilyKind::Gaussian) => &Covariance::ALL,
            Some(_) => &[],
        }
    }

    /// The names of the fields that hold parameters.
    pub fn field_names(self) -> Vec<&'static str> {
        self.slots(false).iter().map(|slot| slot.name).collect()
    }

    /// The numeric fields in order. With `components`, each state emits a mixture.
    pub(super) fn slots(self, components: bool) -> Vec<Slot> {
        use Axis::{Column, Component, Input, State, StateComponent, Symbol};
        let field = |name, axes: &[Axis]| Slot { name, axes: axes.to_vec(), required: true };
        let optional = |name, axes| Slot { required: false, ..field(name, axes) };
        let mut slots = match self {
            Self::Mixture(_) => vec![field("weights", &[State])],
            Self::Hmm(_) => vec![field("initial", &[State]), field("transitions", &[State, State])],
            Self::Lgssm => vec![
                field("transition", &[State, State]),
                field("transition_noise", &[State, State]),
                field("observation", &[Column, State]),
                field("observation_noise", &[Column, Column]),
                field("initial_mean", &[State]),
                field("initial_covariance", &[State, State]),
                optional("transition_offset", &[State]),
                optional("observation_offset", &[Column]),
                optional("transition_input", &[State, Input]),
                optional("observation_input", &[Column, Input]),
            ],
        };
        if self == Self::Hmm(FamilyKind::Gaussian) {
            slots.push(optional(COMPONENT_WEIGHTS, &[State, Component]));
        }
        let each = if components { StateComponent } else { State };
        slots.extend(match self.family() {
            Some(FamilyKind::Gaussian) => {
                vec![field("means", &[each, Column]), field("covariances", &[each, Column, Column])]
            }
            Some(FamilyKind::Bernoulli) => vec![field("probabilities", &[each, Column])],
            Some(FamilyKind::Poisson) => vec![field("rates", &[each, Column])],
            Some(FamilyKind::Categorical) => vec![field("probabilities", &[each, Symbol(0)])],
            None => Vec::new(),
        });
        slots
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
