//! Vector kernels on strips that more than one family or model uses.

mod products;
mod softmax;

pub(crate) use products::products;
pub use products::{add_products, sum};
pub use softmax::softmax;
