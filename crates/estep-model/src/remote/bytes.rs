//! Models, questions and answers as bytes.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{AnyModel, Error, FileError, ModelFile, Result, digest};

/// Statistics have no stable form, so they are read only by the version that wrote them.
const HEADER: &[u8] = concat!("estep ", env!("CARGO_PKG_VERSION"), " statistics\n").as_bytes();

/// Its model file in binary, which keeps every bit and what is fixed.
pub(super) fn from_model(model: &AnyModel) -> Result<Vec<u8>> {
    Ok(ModelFile::unnamed(model).map_err(unreadable)?.to_bytes())
}

/// The inverse of [`from_model`].
pub(super) fn to_model(bytes: &[u8]) -> Result<AnyModel> {
    ModelFile::from_bytes("the model", bytes).and_then(|file| file.model()).map_err(unreadable)
}

/// The value between the version and a checksum.
pub(super) fn seal(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = postcard::to_extend(value, HEADER.to_vec())
        .map_err(|error| Error::Source(format!("the statistics cannot be written: {error}")))?;
    bytes.extend(digest::of_bytes(&bytes).to_le_bytes());
    Ok(bytes)
}

pub(super) fn unseal<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let whole = bytes.split_last_chunk();
    let whole = whole.filter(|(body, sum)| digest::of_bytes(body).to_le_bytes() == **sum);
    let body = whole.and_then(|(body, _)| body.strip_prefix(HEADER));
    body.and_then(|body| postcard::from_bytes(body).ok()).ok_or_else(|| {
        Error::Source("the statistics are damaged, or come from another version of estep".into())
    })
}

fn unreadable(error: FileError) -> Error {
    Error::Data(error.to_string())
}
