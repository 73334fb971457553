//! Standard errors beside the numbers of a summary.

use std::fmt;
use std::sync::Arc;

use super::Summary;
use crate::text::rounded;

/// What is known of the precision of one number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Margin {
    /// Its standard error.
    Error(f64),
    /// Why it has none, in a word or two, such as `boundary`.
    Reason(&'static str),
    /// Nothing.
    Unknown,
}

impl fmt::Display for Margin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Error(error) => write!(f, "({})", rounded(*error, 3)),
            Self::Reason(reason) => write!(f, "({reason})"),
            Self::Unknown => Ok(()),
        }
    }
}

type Lookup = dyn Fn(usize, &[(usize, f64)]) -> Margin + Send + Sync;

#[derive(Clone)]
pub(super) struct Margins {
    pub(super) method: String,
    lookup: Arc<Lookup>,
}

impl fmt::Debug for Margins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.method)
    }
}

/// A number of a table, with its derivatives by the values of one field if those are known.
pub(super) struct Estimate {
    pub(super) value: f64,
    pub(super) field: usize,
    pub(super) gradient: Vec<(usize, f64)>,
}

impl Estimate {
    /// A number that gets no standard error.
    pub(super) fn bare(value: f64) -> Self {
        Self { value, field: 0, gradient: Vec::new() }
    }
}

impl Summary {
    /// The same with a standard error beside each number. `method` says where they come from, such
    /// as `from the observed information`.
    ///
    /// `margin(field, gradient)` returns the standard error of Σ d × `fields[field].values[index]`
    /// over the pairs (index, d) in `gradient`. A parameter itself is one pair with d = 1. For
    /// standard deviations, correlations and durations, the pairs are the derivatives of the delta
    /// method.
    #[must_use]
    pub fn with_standard_errors(
        self,
        method: &str,
        margin: impl Fn(usize, &[(usize, f64)]) -> Margin + Send + Sync + 'static,
    ) -> Self {
        let margins = Margins { method: method.to_owned(), lookup: Arc::new(margin) };
        Self { margins: Some(margins), ..self }
    }

    pub(super) fn margin(&self, Estimate { field, gradient, .. }: &Estimate) -> Margin {
        let margins = self.margins.as_ref().filter(|_| !gradient.is_empty());
        match margins.map_or(Margin::Unknown, |margins| (margins.lookup)(*field, gradient)) {
            Margin::Error(error) if !error.is_finite() => Margin::Unknown,
            margin => margin,
        }
    }
}
