//! Data drawn from a model. The tests of estep-lgssm use this too, with their own type of system.

use estep_kalman::Data;
use rand::RngExt;

use crate::cases::{Random, System, kalman};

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
        let model = kalman(system);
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
            let (mut sampler, each) = (model.sampler(), model.input_columns());
            for row in 0..length {
                let mut normal = || random.sample(rand_distr::StandardNormal);
                let drawn = sampler.draw(&inputs[row * each..][..each], &mut normal);
                table.values.extend(drawn.unwrap());
            }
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
