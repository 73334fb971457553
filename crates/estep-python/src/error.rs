//! Errors as Python's exceptions.

use estep_model::{Error, FileError, Part};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(
    estep._core,
    Fault,
    PyValueError,
    "Its arguments are a reason, a row, a part or a field, and an index within that part."
);

pyo3::create_exception!(estep._core, Impossible, Fault, "The data have probability zero.");

/// The place is kept apart from the reason, since Python knows the rows and columns by other names.
pub(crate) fn fault(error: Error) -> PyErr {
    Fault::new_err(match error {
        Error::Value { row, part, reason } => match part {
            Part::Column(index) => (reason, Some(row), Some("column".to_owned()), Some(index)),
            Part::Input(index) => (reason, Some(row), Some("input".to_owned()), Some(index)),
            other => (reason, Some(row), Some(other.to_string()), None),
        },
        Error::Impossible { row } => {
            let reason = "the model gives this row probability zero";
            return Impossible::new_err((reason, row, None::<String>, None::<usize>));
        }
        Error::Parameter { field, reason } => (reason, None, Some(field.to_owned()), None),
        other => (other.to_string(), None, None, None),
    })
}

pub(crate) fn file_fault(error: FileError) -> PyErr {
    match error {
        FileError::Io { file, cause } => match cause.raw_os_error().filter(|_| cfg!(unix)) {
            Some(number) => PyOSError::new_err((number, cause.kind().to_string(), file)),
            None => std::io::Error::new(cause.kind(), format!("{file}: {cause}")).into(),
        },
        invalid => PyValueError::new_err(invalid.to_string()),
    }
}
