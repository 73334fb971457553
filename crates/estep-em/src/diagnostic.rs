//! What a fit's log-likelihood does not show.

use std::fmt;
use std::mem::discriminant;

use crate::ShapePrior;

/// A reason to distrust a fit. States and columns count from 0.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Diagnostic {
    /// Columns are fitted without noise: they take one value, or follow exactly from the rest of
    /// the model. Their likelihood is then set by the prior's floor.
    Collapsed {
        /// The state in which that is so, or `None` for the whole model.
        state: Option<usize>,
        /// The columns.
        columns: Vec<usize>,
    },
    /// A state has too few rows to predict new ones.
    FewRows {
        /// The state.
        state: usize,
        /// The total weight of its rows.
        rows: f64,
    },
    /// A state has too few rows for its number of columns, and its covariance was nearly singular. So it
    /// keeps a [`ShapePrior`], and its covariance is not the maximum-likelihood one.
    Shrunk {
        /// The state.
        state: usize,
        /// The total weight of its rows, or of those that have the cells to show its thinnest direction.
        rows: f64,
    },
    /// Two states of a mixture are the same distribution.
    Copies {
        /// The two states.
        states: [usize; 2],
    },
    /// Many values of the parameters fit equally well.
    Unidentified {
        /// The number of free parameters.
        parameters: usize,
        /// The most that the data can determine.
        identifiable: usize,
    },
    /// Inputs or covariates predict some outcomes without error, so that the likelihood rises for as
    /// long as their coefficients grow.
    Separated {
        /// The state whose regression or transitions that is about, or `None` for the weights.
        state: Option<usize>,
        /// The column of that regression, or `None` for weights and transitions.
        column: Option<usize>,
    },
    /// An input or a covariate is constant, or is a linear function of the others.
    Redundant {
        /// Its number, if the inputs are counted on from the last column.
        column: usize,
    },
    /// Rows are left out of the likelihood, since a missing cell is among their lags.
    RowsAfterGaps {
        /// Their number.
        rows: usize,
        /// The number of all rows that have a value.
        total: usize,
    },
}

/// The columns that a message names before it counts the rest.
const NAMED_COLUMNS: usize = 5;

impl Diagnostic {
    /// A sentence that calls the columns, and after them the inputs, by these names. Those with none
    /// keep their numbers.
    pub fn describe(&self, names: &[String]) -> String {
        let name = |&j: &usize| names.get(j).cloned().unwrap_or_else(|| j.to_string());
        match self {
            Self::Collapsed { state, columns } => {
                let named: Vec<String> = columns.iter().take(NAMED_COLUMNS).map(name).collect();
                let list = match columns.len() {
                    1 => format!("column {}", named[0]),
                    count if count == named.len() => format!("columns {}", named.join(", ")),
                    count => {
                        format!("columns {} and {} more", named.join(", "), count - named.len())
                    }
                };
                let who = state.map_or("the model".to_owned(), |state| format!("state {state}"));
                format!(
                    "{who} has collapsed in {list}: it fits the values there without noise, \
                     which inflates the log-likelihood"
                )
            }
            Self::FewRows { state, rows } => {
                format!("state {state} has too few rows ({rows:.1}) to estimate its spread")
            }
            Self::Shrunk { state, rows } => format!(
                "state {state} has too few rows ({rows:.1}) for its columns, so it keeps a prior \
                 that draws its covariance towards the shape of the others"
            ),
            Self::Copies { states: [a, b] } => {
                format!("states {a} and {b} are copies of each other, so fewer states fit as well")
            }
            Self::Unidentified { parameters, identifiable } => format!(
                "the model has {parameters} free parameters, but these data can identify at most \
                 {identifiable}"
            ),
            Self::Separated { state, column } => {
                let what = match (state, column) {
                    (Some(k), Some(j)) => {
                        format!("inputs separate column {} in state {k}", name(j))
                    }
                    (Some(k), None) => format!("covariates separate the moves from state {k}"),
                    (None, _) => "covariates separate the states".to_owned(),
                };
                format!(
                    "the {what}: they predict some rows without error, so the data set no bound \
                     on the size of the coefficients"
                )
            }
            Self::Redundant { column } => format!(
                "column {} is constant or follows from the other inputs or covariates, so its \
                 coefficients mean nothing",
                name(column)
            ),
            Self::RowsAfterGaps { rows, total } => format!(
                "the fit leaves out {rows} of the {total} rows, since a missing cell is among their \
                 lags"
            ),
        }
    }

    /// One text about all that was `found`: the first case of each kind, the number of others, and
    /// what to do about it.
    pub fn summary(found: &[Self], names: &[String]) -> Option<String> {
        let mut kinds: Vec<(&Self, usize)> = Vec::new();
        let is_said_twice = |case: &Self| {
            let Self::FewRows { state: few, .. } = case else { return false };
            found.iter().any(|other| matches!(other, Self::Shrunk { state, .. } if state == few))
        };
        for case in found.iter().filter(|case| !is_said_twice(case)) {
            match kinds.iter_mut().find(|(first, _)| discriminant(*first) == discriminant(case)) {
                Some((_, others)) => *others += 1,
                None => kinds.push((case, 0)),
            }
        }
        let sentences = kinds.into_iter().map(|(first, others)| {
            let others =
                if others > 0 { format!(" (and {others} more like it)") } else { String::new() };
            format!("{}{others}; {}", first.describe(names), first.advice())
        });
        sentences.reduce(|first, second| format!("{first}. Also, {second}"))
    }

    fn advice(&self) -> &'static str {
        match self {
            Self::Collapsed { .. } => {
                "leave out columns that are constant or follow from others, or give tied values a \
                 discrete family"
            }
            Self::FewRows { .. } | Self::Shrunk { .. } => {
                "use fewer states, or a tied or diagonal covariance"
            }
            Self::Copies { .. } | Self::Unidentified { .. } => "use a smaller model",
            Self::Separated { .. } => "trust their signs only, or use fewer inputs or covariates",
            Self::Redundant { .. } => "leave it out",
            Self::RowsAfterGaps { .. } => {
                "use fewer lags, or a state-space model, which loses no row"
            }
        }
    }

    /// The same diagnostic, with each state k called `new(k)`.
    #[must_use]
    pub fn renumbered(mut self, new: impl Fn(usize) -> usize) -> Self {
        match &mut self {
            Self::Collapsed { state, .. } | Self::Separated { state, .. } => {
                *state = state.map(new)
            }
            Self::FewRows { state, .. } | Self::Shrunk { state, .. } => *state = new(*state),
            Self::Copies { states } => {
                *states = states.map(new);
                states.sort_unstable();
            }
            Self::Unidentified { .. } | Self::Redundant { .. } | Self::RowsAfterGaps { .. } => {}
        }
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe(&[]))
    }
}

/// How far a model's log-likelihood on its own data can be trusted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assessment {
    /// For each state, the nats by which its log-likelihood is expected to be lower on new data, beyond
    /// the one nat for each parameter that AIC charges. The search subtracts them to rank optima. It
    /// may be empty.
    pub optimism: Vec<f64>,
    /// The part of `optimism` that is owed to collapsed states.
    pub spike_credit: f64,
    /// The further optimism that there would be if no state had more than 1/K of the rows. The search
    /// subtracts it too. Otherwise a fit could raise its rank by leaving one state nearly empty, so
    /// that the others have more rows and less optimism.
    pub uneven_credit: f64,
    /// The priors that would draw the states' covariances towards a common shape.
    pub shapes: Vec<ShapePrior>,
    /// What a user should be told.
    pub diagnostics: Vec<Diagnostic>,
}

impl Assessment {
    /// The shape priors of the states that have too few rows to do without one.
    pub(crate) fn needed_shapes(&self) -> impl Iterator<Item = &ShapePrior> {
        self.shapes.iter().filter(|shape| shape.is_needed)
    }
}
