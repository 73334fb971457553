#![doc = include_str!("../README.md")]

mod error;
mod table;

use std::{io::Read, path::Path};

pub use error::{Error, Place, Result};
pub use estep_model::{self, ModelFile, Saved, Schema, estep_hmm, estep_lgssm, estep_mixture};
pub use table::{
    Cells, FutureTable, MAX_COLUMNS, MAX_SYMBOLS, Options, PanelTable, Row, Rows, Separator, Table,
    escaped,
};

/// Reads a model file. As for a table, `-` is standard input.
pub fn read_model(path: impl AsRef<Path>) -> Result<ModelFile> {
    let (file, bytes) = read_bytes(path.as_ref())?;
    Ok(ModelFile::parse(&file, &bytes)?)
}

/// The same for a file that may have a model for each group.
pub fn read_saved(path: impl AsRef<Path>) -> Result<Saved> {
    let (file, bytes) = read_bytes(path.as_ref())?;
    Ok(Saved::parse(&file, &bytes)?)
}

/// What messages call a file, and its contents.
fn read_bytes(path: &Path) -> Result<(String, Vec<u8>)> {
    let (file, mut input) = table::open(path)?;
    let mut bytes = Vec::new();
    match input.read_to_end(&mut bytes) {
        Ok(_) => Ok((file, bytes)),
        Err(cause) => Err(Error::Io { file, cause }),
    }
}
