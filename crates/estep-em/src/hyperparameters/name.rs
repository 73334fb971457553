//! The names of the hyperparameters.

use std::fmt;
use std::str::FromStr;

use super::Array;
use crate::{Error, Result};

/// Larger values could overflow in a square.
const LARGEST: f64 = 1e150;

macro_rules! hyperparameters {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $rank:expr;)*) => {
        /// One term of a prior. K is the number of states, or of all components if each state has several,
        /// and D is the number of columns.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Hyperparameter {
            $($(#[$doc])* $variant,)*
        }

        impl Hyperparameter {
            /// All of them.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in the command, in Python and in model files.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// Its number of axes, if the first of them runs over the states.
            fn rank_with_states(self) -> Option<usize> {
                match self { $(Self::$variant => $rank,)* }
            }
        }
    };
}

hyperparameters! {
    /// \[D\] Added to each variance.
    Ridge = "ridge", None;
    /// So many rows' worth of the pooled covariance in each state.
    Shrink = "shrink", None;
    /// \[D\] The least variance.
    Floor = "floor", None;
    /// The pseudo-count of every probability that has no counts of its own among the terms below.
    Counts = "counts", None;
    /// The further pseudo-count of staying in a state.
    Sticky = "sticky", None;
    /// The concentration γ of stick-breaking weights, for variational Bayes.
    Sticks = "sticks", None;
    /// \[K\] The pseudo-counts of a mixture's weights.
    WeightCounts = "weight_counts", Some(1);
    /// \[K\] Those of the first state.
    InitialCounts = "initial_counts", Some(1);
    /// \[K, K\] Those of the transitions.
    TransitionCounts = "transition_counts", Some(1);
    /// \[states, M\] Those of the M components within each state.
    ComponentCounts = "component_counts", Some(1);
    /// \[K, symbols\] Those of the symbols, of the columns of a multinomial, or of 0 and 1.
    SymbolCounts = "symbol_counts", Some(2);
    /// \[K, D\] The shape a of a gamma prior on Poisson rates: the total count in imaginary rows.
    RateCounts = "rate_counts", Some(2);
    /// \[K, D\] Its rate b: the number of those rows.
    RateRows = "rate_rows", Some(2);
    /// \[K, D\] The centre m₀ of a normal-inverse-Wishart prior. By default it is the mean of the data.
    Mean = "mean", Some(2);
    /// \[K\] κ₀, the number of imaginary rows at that centre.
    MeanRows = "mean_rows", Some(1);
    /// \[K, D, D\] Ψ₀, the scatter of imaginary rows. A shared covariance gets the mean over the states.
    Scatter = "scatter", Some(3);
    /// \[K, D\] Added to the diagonal of Ψ₀.
    Squares = "squares", Some(2);
    /// \[K\] ν₀, the number of the rows that have that scatter.
    ScatterRows = "scatter_rows", Some(1);
}

impl Hyperparameter {
    pub(super) fn error(self, reason: impl Into<String>) -> Error {
        Error::parameter(self.name(), reason.into())
    }

    pub(super) fn is_by_state(self, array: &Array) -> bool {
        array.values().len() > 1
            && self.rank_with_states().is_some_and(|rank| array.shape().len() >= rank)
    }

    /// Refuses values that no model could use.
    pub(super) fn check(self, array: &Array) -> Result<()> {
        let is_signed = matches!(self, Self::Mean | Self::Scatter);
        let range = if is_signed { -LARGEST..=LARGEST } else { 0.0..=LARGEST };
        if let Some(bad) = array.values().iter().find(|value| !range.contains(value)) {
            let least = if is_signed { "-1e150" } else { "0" };
            return Err(self.error(format!("{bad:?} is not a number from {least} to 1e150")));
        }
        if array.values().is_empty() {
            return Err(self.error("there are no values"));
        }
        if self == Self::Scatter && array.shape().len() > 3 {
            return Err(self.error("it has more than three axes"));
        }
        let side = array.shape().iter().rev().take(2).copied().max().unwrap_or(1);
        if self == Self::Scatter && !array.has_eigenvalues_above(-1e-9, side) {
            return Err(self.error("each matrix must be symmetric and positive semi-definite"));
        }
        Ok(())
    }
}

impl fmt::Display for Hyperparameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Hyperparameter {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|known| known.name() == name).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|known| known.name()).collect();
            Error::parameter("prior", format!("{name:?} is not one of {}", known.join(", ")))
        })
    }
}
