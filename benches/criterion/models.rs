//! Seeded models of any size, whose states overlap.

use estep_hmm::{Chain, Hmm};
use estep_lgssm::{Lgssm, Noise, System};
use estep_mixture::faer::Mat;
use estep_mixture::rand::RngExt;
use estep_mixture::{
    Bernoulli, Categorical, Covariance, Family, Gaussian, Mixture, Poisson, seeded,
};

fn uniform(rows: usize, columns: usize, low: f64, high: f64) -> Mat<f64> {
    let mut random = seeded(1);
    Mat::from_fn(rows, columns, |_, _| random.random_range(low..high))
}

fn normalised(raw: &Mat<f64>) -> Mat<f64> {
    Mat::from_fn(raw.nrows(), raw.ncols(), |i, j| raw[(i, j)] / raw.row(i).sum())
}

fn correlated(size: usize) -> Mat<f64> {
    Mat::from_fn(size, size, |i, j| 0.4f64.powi(i.abs_diff(j) as i32))
}

pub(crate) fn gaussian(states: usize, columns: usize, structure: Covariance) -> Gaussian {
    let reach = 4.0 / (columns as f64).sqrt();
    let family = Gaussian::new(
        uniform(states, columns, -reach, reach),
        vec![correlated(columns); states],
        Covariance::Full,
    );
    family.unwrap().with_structure(structure).unwrap()
}

/// 14% ones.
pub(crate) fn bernoulli(states: usize, columns: usize) -> Bernoulli {
    Bernoulli::new(uniform(states, columns, 0.1, 0.18)).unwrap()
}

pub(crate) fn poisson(states: usize, columns: usize) -> Poisson {
    Poisson::new(uniform(states, columns, 1.0, 10.0)).unwrap()
}

pub(crate) fn categorical(states: usize, symbols: usize) -> Categorical {
    let odds = uniform(states, symbols, 0.0, 1.0);
    Categorical::new(vec![normalised(&Mat::from_fn(states, symbols, |i, j| odds[(i, j)].powi(4)))])
        .unwrap()
}

pub(crate) fn mixture<F: Family>(family: F) -> Mixture<F> {
    Mixture::new(&vec![1.0 / family.states() as f64; family.states()], family).unwrap()
}

/// An HMM whose transitions are proportional to `odds(from, to)`.
pub(crate) fn hmm_with<F: Family>(family: F, odds: impl Fn(usize, usize) -> f64) -> Hmm<F> {
    let states = family.states();
    let chain = Chain::new(
        &vec![1.0 / states as f64; states],
        normalised(&Mat::from_fn(states, states, odds)),
    );
    Hmm::new(chain.unwrap(), family).unwrap()
}

pub(crate) fn hmm<F: Family>(family: F) -> Hmm<F> {
    let states = family.states() as f64;
    hmm_with(family, |from, to| if from == to { 2.0 * states } else { 1.0 })
}

pub(crate) fn lgssm(states: usize, columns: usize) -> Lgssm {
    let transition = Mat::<f64>::identity(states, states) * 0.9
        + uniform(states, states, -0.05, 0.05) / states as f64;
    let observation = uniform(columns, states, -1.5, 1.5) / (states as f64).sqrt();
    Lgssm::new(System::new(
        transition,
        correlated(states) * 0.1,
        observation,
        Noise::Full(correlated(columns)),
    ))
    .unwrap()
}
