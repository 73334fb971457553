//! Tests through the public interface, against one dense Gaussian.

mod cases;
mod diffuse;
mod inference;
mod oracle;
mod prediction;
mod statistics;
mod table;
mod wide;
