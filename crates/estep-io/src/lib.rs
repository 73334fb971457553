#![doc = include_str!("../README.md")]

mod error;
mod model;
mod schema;
mod table;

use std::{fs::File, io::Read, path::Path};

pub use error::{Error, Place, Result};
pub use model::{Axis, FamilyKind, Field, FitRecord, Kind, ModelFile, Stored, StoredFamily};
pub use schema::Schema;
pub use table::{Cells, MAX_COLUMNS, MAX_SYMBOLS, Options, Row, Rows, Separator, Table, escaped};
pub use {estep_hmm, estep_lgssm, estep_mixture};

/// A file's name for messages, and its bytes. `-` is standard input.
fn open(path: &Path) -> Result<(String, Box<dyn Read>)> {
    if path == "-" {
        return Ok(("standard input".to_owned(), Box::new(std::io::stdin().lock())));
    }
    let file = path.display().to_string();
    match File::open(path) {
        Ok(input) => Ok((file, Box::new(input))),
        Err(cause) => Err(Error::Io { file, cause }),
    }
}
