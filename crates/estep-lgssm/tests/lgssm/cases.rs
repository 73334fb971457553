//! Random models and data.

use estep_lgssm::faer::Mat;
use estep_lgssm::kalman::Kalman;
use estep_lgssm::rand::RngExt;
use estep_lgssm::{Covariance, Lgssm, Noise};
pub(crate) use estep_lgssm::{Random, System};

pub(crate) use crate::table::Table;

pub(crate) const STRUCTURES: [Covariance; 3] =
    [Covariance::Full, Covariance::Diagonal, Covariance::Spherical];

pub(crate) fn uniform(rows: usize, columns: usize, random: &mut Random) -> Mat<f64> {
    Mat::from_fn(rows, columns, |_, _| random.random_range(-1.0..1.0))
}

/// A covariance of this rank, with entries that are exact in binary so that the rank is too.
pub(crate) fn covariance(size: usize, rank: usize, random: &mut Random) -> Mat<f64> {
    let root = Mat::from_fn(size, rank, |i, j| {
        f64::from(random.random_range(-8..=8) + if i == j { 20 } else { 0 }) / 32.0
    });
    &root * root.transpose()
}

/// A stable system with both offsets, and with both input matrices if there are inputs.
pub(crate) fn system(
    k: usize,
    d: usize,
    u: usize,
    structure: Covariance,
    random: &mut Random,
) -> System {
    let mut vector = |size| uniform(size, 1, random).col_as_slice(0).to_vec();
    System {
        initial_mean: vector(k),
        transition_offset: Some(vector(k)),
        observation_offset: Some(vector(d)),
        transition: uniform(k, k, random) * (0.5 / (k as f64).sqrt())
            + Mat::<f64>::identity(k, k) * 0.5,
        transition_noise: covariance(k, k, random),
        observation: uniform(d, k, random),
        observation_noise: Noise::nearest(covariance(d, d, random), structure).unwrap(),
        initial_covariance: covariance(k, k, random),
        transition_input: (u > 0).then(|| uniform(k, u, random)),
        observation_input: (u > 0).then(|| uniform(d, u, random)),
    }
}

/// The filter of a system, as [`Table`] asks for it.
pub(crate) fn kalman(system: &System) -> Kalman {
    Lgssm::new(system.clone()).unwrap().kalman().clone()
}
