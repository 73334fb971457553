//! University of Helsinki, Unsupervised Machine Learning 2015, exercise set 6.

pub(crate) mod ascent;
pub(crate) mod clusters;
pub(crate) mod limits;
pub(crate) mod sums;
pub(crate) mod theta;
