//! The one error type of the estep libraries.

use std::fmt;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model could not be built, fitted or used. Rows and columns count from 0.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Error {
    /// The data as a whole do not suit the model: their shape, or a part that it has no use for.
    Data(String),
    /// One value in the data is not allowed.
    Value {
        /// The row of the value.
        row: usize,
        /// Where it is in that row.
        part: Part,
        /// What is wrong with it.
        reason: String,
    },
    /// A parameter or an option is not allowed.
    Parameter {
        /// Its name, as in a model file.
        field: &'static str,
        /// What is wrong with it.
        reason: String,
    },
    /// The model gives the data probability zero.
    Impossible {
        /// The first row that cannot follow those before it.
        row: usize,
    },
    /// Maximum likelihood needs more rows than the data have.
    TooFewRows {
        /// The rows with at least one value.
        rows: usize,
        /// The fewest that the model can use.
        needed: usize,
    },
    /// A covariance became singular, so that the likelihood has no maximum.
    Collapsed {
        /// The covariance, in words.
        what: String,
    },
    /// A quantity left the range of `f64`.
    Overflow(String),
    /// Data that are elsewhere could not be read.
    Source(String),
}

/// The part of a row that an [`Error::Value`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// The observed column with this index.
    Column(usize),
    /// The control input with this index.
    Input(usize),
    /// The row's weight.
    Weight,
    /// The row's known state.
    Label,
    /// The row's time.
    Time,
}

impl Error {
    /// An [`Error::Parameter`].
    pub fn parameter(field: &'static str, reason: impl Into<String>) -> Self {
        Self::Parameter { field, reason: reason.into() }
    }

    /// The same error in data that have `first` more rows at the front.
    #[must_use]
    pub fn after_rows(mut self, first: usize) -> Self {
        if let Self::Value { row, .. } | Self::Impossible { row } = &mut self {
            *row += first;
        }
        self
    }

    /// An [`Error::Value`] about an observed cell.
    pub fn cell(row: usize, column: usize, reason: impl Into<String>) -> Self {
        Self::Value { row, part: Part::Column(column), reason: reason.into() }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Column(index) => write!(f, "column {index}"),
            Self::Input(index) => write!(f, "input {index}"),
            Self::Weight => f.write_str("weight"),
            Self::Label => f.write_str("label"),
            Self::Time => f.write_str("time"),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Data(reason) | Self::Source(reason) => f.write_str(reason),
            Self::Value { row, part, reason } => write!(f, "row {row}, {part}: {reason}"),
            Self::Parameter { field, reason } => write!(f, "{field}: {reason}"),
            Self::Impossible { row } => write!(f, "row {row} has probability zero under the model"),
            Self::TooFewRows { rows, needed } => write!(
                f,
                "{rows} rows are too few to fit {needed} states by maximum likelihood; \
                 use fewer states or the default prior"
            ),
            Self::Collapsed { what } => write!(
                f,
                "{what} became singular, so the likelihood has no maximum; \
                 the default prior prevents this"
            ),
            Self::Overflow(what) => write!(f, "{what} left the range of floating-point numbers"),
        }
    }
}

impl std::error::Error for Error {}
