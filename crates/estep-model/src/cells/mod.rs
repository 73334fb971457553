//! What the text of a cell means, whether it comes from a file or from a data frame.

mod missing;
mod notation;
mod number;
mod symbol;
mod texts;

pub use missing::{Missing, is_missing, is_missing_symbol};
pub use notation::Notation;
pub use number::{Mark, Number, plain_number};
pub use symbol::{canonical, symbol_key, truth};
pub use texts::Texts;
