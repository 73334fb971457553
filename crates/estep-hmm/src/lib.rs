#![doc = include_str!("../README.md")]

mod belief;
mod chain;
mod em;
mod evidence;
mod filter;
mod hmm;
mod online;
mod start;
mod sweep;
mod viterbi;

pub use chain::Chain;
pub use em::{HmmData, HmmStatistics};
pub use estep_family::{
    BLOCK, Bernoulli, BernoulliField, BernoulliStatistics, Block, Blueprint, Categorical,
    CategoricalField, Coordinates, Covariance, Data, Em, Error, Expectation, Family, Fit, Gaussian,
    GaussianField, GaussianStatistics, IndicatorCounts, Merge, MixtureOf, MixtureOfField,
    MixtureOfStatistics, Model, Moments, Part, Poisson, PoissonField, PoissonStatistics, Prior,
    Progress, Random, Result, Sample, Sampler, Score, Strip, Survey, faer, log_densities, rand,
    seeded,
};
pub use hmm::{Hmm, HmmField};
pub use online::{Forecast, Online};
