//! Runs the Rust examples of the manual, which no published crate can include.

#[doc = include_str!("../../README.md")]
struct Readme;

#[doc = include_str!("../../docs/library.md")]
struct Library;

#[doc = include_str!("../../docs/priors.md")]
struct Priors;

#[doc = include_str!("../../docs/regressions.md")]
struct Regressions;

#[doc = include_str!("../../docs/state-space.md")]
struct StateSpace;

#[doc = include_str!("../../docs/uncertainty.md")]
struct Uncertainty;
