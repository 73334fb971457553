//! What travels between a fit and its chunks.

use estep_em::Subsample;
use serde::{Deserialize, Serialize};

use crate::{Error, Expectation, Merge, Part, Result, Statistics, Survey};

/// A call of a `Source`. A model is the bytes of its file.
#[derive(Serialize, Deserialize)]
pub(super) enum Question {
    Survey,
    Sample { model: Vec<u8>, fitted: bool, rows: usize, seed: u64 },
    Expect { model: Vec<u8>, temperature: f64 },
    ScoreProducts { pairs: Vec<[Vec<u8>; 2]> },
}

#[derive(Serialize, Deserialize)]
pub(super) enum Finding {
    NoRows,
    Survey(Survey),
    Sample(Subsample),
    Expectation(Expectation<Statistics>),
    ScoreProducts(Vec<f64>),
}

/// A chunk's reply. It may hold an error, since the search recovers from errors that only one start
/// causes, such as a collapse.
#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    rows: usize,
    outcome: Result<Finding, Failure>,
}

impl Answer {
    pub(super) fn new(rows: usize, outcome: Result<Finding>) -> Self {
        Self { rows, outcome: outcome.map_err(Failure::from) }
    }

    pub(super) fn into_finding(self) -> Result<Finding> {
        self.outcome.map_err(Failure::into_error)
    }

    /// The answer for these rows and then those of `next`.
    pub(super) fn followed_by(self, next: Self) -> Self {
        let (before, rows) = (self.rows, self.rows + next.rows);
        let merged = self.into_finding().and_then(|mut sum| {
            match (&mut sum, next.into_finding().map_err(|error| error.after_rows(before))?) {
                (_, Finding::NoRows) => {}
                (Finding::NoRows, term) => return Ok(term),
                (Finding::Survey(sum), Finding::Survey(term)) => sum.merge(term)?,
                (Finding::Sample(sum), Finding::Sample(term)) => sum.merge(term),
                (Finding::Expectation(sum), Finding::Expectation(term)) => sum.merge(term),
                (Finding::ScoreProducts(sum), Finding::ScoreProducts(term)) => sum.merge(term),
                _ => return Err(mismatch()),
            }
            Ok(sum)
        });
        Self::new(rows, merged)
    }
}

pub(super) fn mismatch() -> Error {
    Error::Source("an answer is to another question".into())
}

/// The errors that a fit tells apart. The others keep only their words.
#[derive(Serialize, Deserialize)]
enum Failure {
    Cell(usize, usize, String),
    Input(usize, usize, String),
    Weight(usize, String),
    Label(usize, String),
    Impossible(usize),
    Collapsed(String),
    Overflow(String),
    Source(String),
    Other(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Value { row, part: Part::Column(j), reason } => Self::Cell(row, j, reason),
            Error::Value { row, part: Part::Input(j), reason } => Self::Input(row, j, reason),
            Error::Value { row, part: Part::Weight, reason } => Self::Weight(row, reason),
            Error::Value { row, part: Part::Label, reason } => Self::Label(row, reason),
            Error::Impossible { row } => Self::Impossible(row),
            Error::Collapsed { what } => Self::Collapsed(what),
            Error::Overflow(what) => Self::Overflow(what),
            Error::Source(reason) => Self::Source(reason),
            other => Self::Other(other.to_string()),
        }
    }
}

impl Failure {
    /// This is not a `From` impl: another one for `Error` would break type inference for `?` in
    /// users' code.
    fn into_error(self) -> Error {
        match self {
            Self::Cell(row, j, reason) => Error::Value { row, part: Part::Column(j), reason },
            Self::Input(row, j, reason) => Error::Value { row, part: Part::Input(j), reason },
            Self::Weight(row, reason) => Error::Value { row, part: Part::Weight, reason },
            Self::Label(row, reason) => Error::Value { row, part: Part::Label, reason },
            Self::Impossible(row) => Error::Impossible { row },
            Self::Collapsed(what) => Error::Collapsed { what },
            Self::Overflow(what) => Error::Overflow(what),
            Self::Source(reason) => Error::Source(reason),
            Self::Other(reason) => Error::Data(reason),
        }
    }
}
