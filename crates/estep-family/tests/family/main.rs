//! The families of this crate, without a model.

mod references;
mod updates;
