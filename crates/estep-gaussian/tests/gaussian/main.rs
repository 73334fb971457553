//! The Gaussian and Student families, without a model.

mod kernels;
mod student;
