//! Random models and data.

use estep_lgssm::Random;
use estep_lgssm::faer::Mat;
use estep_lgssm::rand::RngExt;
use estep_lgssm::{Covariance, Data, Lgssm, Noise, System};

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

/// Sequences with their inputs.
#[derive(Clone)]
pub(crate) struct Table {
    pub(crate) values: Vec<f64>,
    pub(crate) columns: usize,
    pub(crate) inputs: Vec<f64>,
    pub(crate) lengths: Vec<usize>,
}

impl Table {
    pub(crate) fn draw(system: &System, lengths: &[usize], random: &mut Random) -> Self {
        let model = Lgssm::new(system.clone()).unwrap();
        let mut table = Self {
            values: Vec::new(),
            columns: model.columns(),
            inputs: Vec::new(),
            lengths: lengths.to_vec(),
        };
        for &length in lengths {
            let inputs: Vec<f64> = (0..length * model.input_columns())
                .map(|_| random.random_range(-1.0..2.0))
                .collect();
            table.values.extend(model.sample_with_inputs(length, &inputs, random).unwrap().values);
            table.inputs.extend(inputs);
        }
        table
    }

    /// Loses these shares of the cells and of the whole rows.
    pub(crate) fn with_gaps(mut self, cells: f64, rows: f64, random: &mut Random) -> Self {
        for row in self.values.chunks_mut(self.columns) {
            let share = if random.random_bool(rows) { 1.0 } else { cells };
            row.iter_mut().filter(|_| random.random_bool(share)).for_each(|cell| *cell = f64::NAN);
        }
        self
    }

    pub(crate) fn data(&self) -> Data<'_> {
        let data = Data::from_rows(&self.values, self.columns)
            .unwrap()
            .with_lengths(&self.lengths)
            .unwrap();
        data.with_inputs(&self.inputs, self.inputs.len() / data.rows()).unwrap()
    }
}
