use std::{fmt, io};

pub(crate) use estep_model::{Error as ModelError, text::quoted};
use estep_model::{FileError, Part};

/// A result whose error is [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why a file could not be read.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused.
    Io {
        /// The file's name.
        file: String,
        /// The system's reason.
        cause: io::Error,
    },
    /// The contents are wrong or ambiguous.
    Invalid {
        /// Where.
        place: Place,
        /// What is wrong and, where there is one, the remedy.
        reason: String,
    },
}

/// A position in a file, as exact as is known.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The file's name.
    pub file: String,
    /// The line, from 1.
    pub line: Option<usize>,
    /// The column's name, or its position from 1.
    pub column: Option<String>,
}

impl Place {
    pub(crate) fn file(file: &str) -> Self {
        Self { file: file.to_owned(), line: None, column: None }
    }

    pub(crate) fn line(file: &str, line: usize) -> Self {
        Self { line: Some(line), ..Self::file(file) }
    }

    pub(crate) fn column(self, column: &str) -> Self {
        Self { column: Some(column.to_owned()), ..self }
    }

    pub(crate) fn error(self, reason: impl Into<String>) -> Error {
        Error::Invalid { place: self, reason: reason.into() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.file)?;
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        if let Some(column) = &self.column {
            write!(f, ", column {column}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Io { file, cause } => write!(f, "cannot read {file}: {cause}"),
            Self::Invalid { place, reason } => write!(f, "{place}: {reason}"),
        }
    }
}

impl std::error::Error for Error {}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        match error {
            FileError::Io { file, cause } => Self::Io { file, cause },
            FileError::Invalid { file, reason } => Place::file(&file).error(reason),
        }
    }
}

/// The first few of some names, for a message.
pub(crate) fn listed(names: &[String]) -> String {
    let shown: Vec<_> = names.iter().take(12).map(|name| quoted(name)).collect();
    shown.join(", ") + if names.len() > shown.len() { ", ..." } else { "" }
}

/// The end of a message about a cell that may be a code for a missing value.
pub(crate) fn suggestion(cell: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-+._".contains(c);
    if cell.len() > 20 || cell.contains([',', '\'']) || cell.contains(char::is_control) {
        return String::new();
    }
    let quote = if cell.chars().all(is_plain) { "" } else { "'" };
    format!("; if it marks a missing value, add --missing {quote}{cell}{quote}")
}

/// A model's complaint about the rows of a `file`, at the place that `locate` gives a row.
pub(crate) fn located(
    error: ModelError,
    file: &str,
    locate: impl Fn(usize, Option<Part>) -> Place,
) -> Error {
    match error {
        ModelError::Value { row, part, reason } => locate(row, Some(part)).error(reason),
        ModelError::Impossible { row } => {
            locate(row, None).error("this row is impossible: the model gives it probability zero")
        }
        other => Place::file(file).error(other.to_string()),
    }
}
