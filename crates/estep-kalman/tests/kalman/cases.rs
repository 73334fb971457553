//! Random models and data.

pub(crate) use estep_kalman::System;
use estep_kalman::{Field, Kalman, Matrix, Noise, Varying};
use rand::{RngExt, SeedableRng};
pub(crate) use rand_chacha::ChaCha8Rng as Random;

pub(crate) use crate::table::Table;

pub(crate) fn seeded(seed: u64) -> Random {
    Random::seed_from_u64(seed)
}

pub(crate) fn normal(random: &mut Random) -> impl FnMut() -> f64 {
    || random.sample(rand_distr::StandardNormal)
}

/// Asserts agreement to a relative `tolerance`, which is absolute below 1.
#[track_caller]
pub(crate) fn close(found: f64, expected: f64, tolerance: f64, what: &str) {
    let allowed = tolerance * expected.abs().max(1.0);
    assert!((found - expected).abs() <= allowed, "{what} is {found}, not {expected}");
}

/// The largest difference between two lists of numbers.
pub(crate) fn distance(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}

/// The forms of R.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    Full,
    Diagonal,
    Spherical,
}

pub(crate) const FORMS: [Form; 3] = [Form::Full, Form::Diagonal, Form::Spherical];

pub(crate) fn uniform(rows: usize, columns: usize, random: &mut Random) -> Matrix {
    Matrix::from_fn(rows, columns, |_, _| random.random_range(-1.0..1.0))
}

pub(crate) fn scaled_identity(size: usize, scale: f64) -> Matrix {
    Matrix::from_fn(size, size, |i, j| scale * f64::from(i == j))
}

/// A covariance of this rank, with entries that are exact in binary so that the rank is too.
pub(crate) fn covariance(size: usize, rank: usize, random: &mut Random) -> Matrix {
    let root = Matrix::from_fn(size, rank, |i, j| {
        f64::from(random.random_range(-8..=8) + if i == j { 20 } else { 0 }) / 32.0
    });
    root.times(&root.transposed())
}

/// A stable system with both offsets, and with both input matrices if there are inputs.
pub(crate) fn system(k: usize, d: usize, u: usize, form: Form, random: &mut Random) -> System {
    let (mixing, noise) = (uniform(k, k, random), covariance(d, d, random));
    let transition = |i, j| 0.5 * (mixing[(i, j)] / (k as f64).sqrt() + f64::from(i == j));
    let noise = match form {
        Form::Full => Noise::Full(noise),
        Form::Diagonal => Noise::Diagonal((0..d).map(|i| noise[(i, i)]).collect()),
        Form::Spherical => Noise::Spherical(noise[(0, 0)]),
    };
    let (transition, loadings) = (Matrix::from_fn(k, k, transition), uniform(d, k, random));
    System {
        initial_mean: uniform(1, k, random).row(0).to_vec(),
        initial_covariance: covariance(k, k, random),
        transition_offset: Some(uniform(1, k, random).row(0).to_vec()),
        observation_offset: Some(uniform(1, d, random).row(0).to_vec()),
        transition_input: (u > 0).then(|| uniform(k, u, random)),
        observation_input: (u > 0).then(|| uniform(d, u, random)),
        ..System::new(transition, covariance(k, k, random), loadings, noise)
    }
}

/// A model in which these `fields` vary, the system that it has at each row, and a sequence from it.
pub(crate) fn varying(
    mut base: System,
    fields: &[Field],
    rows: usize,
    random: &mut Random,
) -> (Kalman, Vec<System>, Table) {
    let (k, d) = (base.observation.columns(), base.observation.rows());
    let form =
        if matches!(base.observation_noise, Noise::Full(_)) { Form::Full } else { Form::Diagonal };
    let (mut systems, mut inputs) = (Vec::new(), Vec::new());
    for _ in 0..rows {
        let (drawn, mut at_row) = (system(k, d, 0, form, random), base.clone());
        // The first input is for B and E.
        let (mut row, mut entries) = (vec![random.random()], Vec::new());
        for &field in fields {
            let noise = Matrix::from_fn(d, d, |i, j| drawn.observation_noise.entry(i, j));
            let (matrix, ()) = match field {
                Field::Transition => {
                    (&drawn.transition, at_row.transition.clone_from(&drawn.transition))
                }
                Field::TransitionNoise => (
                    &drawn.transition_noise,
                    at_row.transition_noise.clone_from(&drawn.transition_noise),
                ),
                Field::Observation => {
                    (&drawn.observation, at_row.observation.clone_from(&drawn.observation))
                }
                _ => (&noise, at_row.observation_noise.clone_from(&drawn.observation_noise)),
            };
            let is_diagonal = field == Field::ObservationNoise && matches!(form, Form::Diagonal);
            let positions =
                (0..matrix.rows()).flat_map(|i| (0..matrix.columns()).map(move |j| [i, j]));
            for position @ [i, j] in positions.filter(|[i, j]| !is_diagonal || i == j) {
                entries.push(Varying { field, position, input: row.len() });
                row.push(matrix[(i, j)]);
            }
        }
        base.varying = entries;
        systems.push(at_row);
        inputs.extend(row);
    }
    let model = Kalman::new(base).unwrap();
    let (mut sampler, mut values) = (model.sampler(), Vec::new());
    for row in inputs.chunks(model.input_columns()) {
        values.extend(sampler.draw(row, &mut normal(random)).unwrap());
    }
    (model, systems, Table { values, columns: d, inputs, lengths: vec![rows] })
}

/// The filter of a system, as [`Table`] asks for it.
pub(crate) fn kalman(system: &System) -> Kalman {
    Kalman::new(system.clone()).unwrap()
}
