//! Inference against a sum over every path, and against plain recursions.

mod enumeration;
mod errors;
mod long;
mod spells;
mod support;
