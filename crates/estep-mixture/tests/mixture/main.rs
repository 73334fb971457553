//! Mixtures against the textbook formulas, and on hard input.

mod defaults;
mod discrete;
mod features;
mod fitting;
mod hard;
mod search;
mod subjects;
mod support;
