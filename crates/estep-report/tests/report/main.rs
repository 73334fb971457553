//! Figures and pages, through the public API.

mod figures;
#[cfg(feature = "markdown")]
mod markdown;
