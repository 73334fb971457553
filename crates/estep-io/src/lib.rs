#![doc = include_str!("../README.md")]

mod error;
mod table;

use std::{io::Read, path::Path};

pub use error::{Error, Place, Result};
pub use estep_model::{self, ModelFile, Schema, estep_hmm, estep_lgssm, estep_mixture};
pub use table::{
    Cells, FutureTable, MAX_COLUMNS, MAX_SYMBOLS, Options, Row, Rows, Separator, Table, escaped,
};

/// Reads a model file. As for a table, `-` is standard input.
pub fn read_model(path: impl AsRef<Path>) -> Result<ModelFile> {
    let (file, mut input) = table::open(path.as_ref())?;
    let mut bytes = Vec::new();
    match input.read_to_end(&mut bytes) {
        Ok(_) => Ok(ModelFile::parse(&file, &bytes)?),
        Err(cause) => Err(Error::Io { file, cause }),
    }
}
