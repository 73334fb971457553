//! Models chosen at run time.

mod bootstrap;
mod calibration;
mod covariates;
mod coverage;
mod criteria;
mod evidence;
mod families;
mod files;
mod forms;
mod inputs;
mod limits;
mod marginals;
mod mixed;
mod predictions;
mod priors;
mod registry;
mod regressions;
mod sources;
mod sparse;
mod structural;
mod suite;
mod summaries;
mod support;
mod uncertainty;
mod weak_prior;
