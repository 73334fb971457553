//! The families of this crate, a file or folder each.

mod bernoulli;
mod beta;
mod categorical;
mod gamma;
mod multinomial;
mod negative_binomial;
mod poisson;
mod von_mises;

pub use bernoulli::*;
pub use beta::*;
pub use categorical::*;
pub use gamma::*;
pub use multinomial::*;
pub use negative_binomial::*;
pub use poisson::*;
pub use von_mises::*;
