//! Models and data for the tests that compare two routes through the same rows.

use rand::{RngExt, SeedableRng};

use crate::{Kalman, Matrix, Noise, Statistics, System};

/// A stable system with three columns and one input.
pub(super) fn system(states: usize, noise: Noise) -> System {
    let wave = |i: usize, j: usize| ((1 + i * i + 3 * j * (i + 2)) as f64).sin();
    let transition =
        Matrix::from_fn(states, states, |i, j| 0.7 * f64::from(i == j) + 0.04 * wave(i, j));
    System {
        transition_offset: Some(vec![0.1; states]),
        observation_offset: Some(vec![1e4; 3]),
        transition_input: Some(Matrix::from_fn(states, 1, |_, _| 0.3)),
        ..System::new(transition, Matrix::identity(states), Matrix::from_fn(3, states, wave), noise)
    }
}

/// The cells and the inputs of some rows. `is_lost` gets each cell's row and a uniform random number.
pub(super) fn draw(
    model: &Kalman,
    rows: usize,
    is_lost: impl Fn(usize, f64) -> bool,
) -> (Vec<f64>, Vec<f64>) {
    let (mut random, mut sampler) = (rand_chacha::ChaCha8Rng::seed_from_u64(0), model.sampler());
    let (mut values, mut inputs) = (Vec::new(), Vec::new());
    for row in 0..rows {
        let input: Vec<f64> = (0..model.input_columns()).map(|_| random.random()).collect();
        let cells = sampler.draw(&input, &mut || random.sample(rand_distr::StandardNormal));
        let with_gap = |&cell: &f64| if is_lost(row, random.random()) { f64::NAN } else { cell };
        values.extend(cells.unwrap().iter().map(with_gap));
        inputs.extend(input);
    }
    (values, inputs)
}

pub(super) fn assert_same_statistics(found: Statistics, expected: Statistics) {
    for (found, expected) in [
        (found.initial, expected.initial),
        (found.transition, expected.transition),
        (found.observation, expected.observation),
    ] {
        for (i, j) in (0..found.mean.len()).flat_map(|i| [(i, i), (i, 0)]) {
            let size = (expected.entry(i, i) * expected.entry(j, j)).sqrt();
            assert!((found.entry(i, j) - expected.entry(i, j)).abs() <= 1e-9 * size);
        }
    }
}
