//! Models chosen at run time.

mod covariates;
mod families;
mod files;
mod forms;
mod inputs;
mod limits;
mod mixed;
mod predictions;
mod registry;
mod regressions;
mod sources;
mod structural;
mod suite;
mod summaries;
mod support;
