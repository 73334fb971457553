//! What a model asks of the rows of a table.

use crate::{AnyModel, Described, Kind, Spec};

/// What arranging the rows depends on. The default is for a model of independent rows.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Needs {
    /// Whether the order of the rows matters. If not, their times are only labels.
    pub is_ordered: bool,
    /// The periods of its seasons, in rows.
    pub seasons: Vec<f64>,
    /// The first rows of each sequence, which the likelihood is conditional on.
    pub lags: usize,
    /// Whether the states form a Markov chain. Covariates then act on the transition into a row, so
    /// those of a sequence's first row are not used.
    pub has_chain: bool,
    /// Whether inputs enter the state equation, so that they matter even in a row with no values.
    pub inputs_move_state: bool,
}

impl Spec {
    /// What a model of this shape asks of the rows.
    pub fn needs(&self) -> Needs {
        Needs {
            is_ordered: !matches!(self.kind, Kind::Mixture(_)) || self.lags > 0,
            seasons: self.shape.seasons.iter().map(|season| season.period).collect(),
            lags: self.lags,
            has_chain: matches!(self.kind, Kind::Hmm(_)),
            inputs_move_state: self.kind == Kind::Lgssm,
        }
    }
}

impl AnyModel {
    /// What it asks of the rows.
    pub fn needs(&self) -> Needs {
        let parameters = self.to_parameters();
        let mut needs = Spec::of(&parameters).map(|spec| spec.needs()).unwrap_or_default();
        needs.inputs_move_state &= parameters.fields.iter().any(|field| {
            field.spec.name == "transition_input"
                || field.terms.iter().any(|entry| entry.starts_with("transition"))
        });
        needs
    }
}
