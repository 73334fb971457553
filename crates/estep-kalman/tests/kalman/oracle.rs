//! One dense Gaussian over every state and cell of a sequence, conditioned a cell at a time.

use std::f64::consts::TAU;
use std::ops::Range;

use estep_kalman::{Data, Matrix, System};

use crate::wide::Wide;

#[derive(Clone)]
pub(crate) struct Joint {
    states: usize,
    columns: usize,
    mean: Vec<Wide>,
    covariance: Vec<Vec<Wide>>,
    pub(crate) log_likelihood: f64,
}

impl Joint {
    /// The prior of the given rows of the data, which supply only the inputs.
    pub(crate) fn new(system: &System, data: Data<'_>, rows: Range<usize>) -> Self {
        Self::by_row(&|_| system, data, rows)
    }

    /// The same where each row has a different system.
    pub(crate) fn by_row<'a>(
        at: &dyn Fn(usize) -> &'a System,
        data: Data<'_>,
        rows: Range<usize>,
    ) -> Self {
        let (columns, states) = (at(0).observation.rows(), at(0).observation.columns());
        let mut joint =
            Self { states, columns, mean: Vec::new(), covariance: Vec::new(), log_likelihood: 0.0 };
        for (t, row) in rows.enumerate() {
            let system = at(t);
            let drive = |offset: &Option<Vec<f64>>, weights: &Option<Matrix>, i: usize| {
                let effect = |weights: &Matrix| {
                    weights.row(i).iter().zip(data.input(row)).map(|(w, u)| w * u).sum()
                };
                offset.as_ref().map_or(0.0, |offset| offset[i])
                    + weights.as_ref().map_or(0.0, effect)
            };
            if t == 0 {
                joint.push(
                    &Matrix::zeros(states, 0),
                    0,
                    |i| system.initial_mean[i],
                    |i, j| system.initial_covariance[(i, j)],
                );
            } else {
                let offset = |i| drive(&system.transition_offset, &system.transition_input, i);
                joint.push(&system.transition, joint.state(t - 1, 0), offset, |i, j| {
                    system.transition_noise[(i, j)]
                });
            }
            let offset = |i| drive(&system.observation_offset, &system.observation_input, i);
            joint.push(&system.observation, joint.state(t, 0), offset, |i, j| {
                system.observation_noise.entry(i, j)
            });
        }
        joint
    }

    /// The posterior of a whole sequence.
    pub(crate) fn given(system: &System, data: Data<'_>, rows: Range<usize>) -> Self {
        let mut joint = Self::new(system, data, rows.clone());
        rows.enumerate().for_each(|(t, row)| joint.observe(t, data.row(row)));
        joint
    }

    /// Appends weights · (the variables from `parent` on) + offset + noise.
    fn push(
        &mut self,
        weights: &Matrix,
        parent: usize,
        offset: impl Fn(usize) -> f64,
        noise: impl Fn(usize, usize) -> f64,
    ) {
        let first = self.mean.len();
        for i in 0..weights.rows() {
            let image = |of: &[Wide]| {
                (0..weights.columns())
                    .map(|j| of[parent + j] * weights[(i, j)].into())
                    .sum::<Wide>()
            };
            self.mean.push(image(&self.mean) + offset(i).into());
            let mut row: Vec<Wide> = self.covariance.iter().map(|other| image(other)).collect();
            row.push(image(&row));
            (0..=i).for_each(|j| row[first + j] = row[first + j] + noise(i, j).into());
            self.covariance.iter_mut().zip(&row).for_each(|(other, &entry)| other.push(entry));
            self.covariance.push(row);
        }
    }

    pub(crate) fn observe(&mut self, t: usize, row: &[f64]) {
        for (column, &value) in row.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            let cell = self.cell(t, column);
            let shared = self.covariance[cell].clone();
            let (variance, error) = (shared[cell], Wide::from(value) - self.mean[cell]);
            self.log_likelihood -= 0.5 * ((TAU * variance.0).ln() + (error * error / variance).0);
            for (i, row) in self.covariance.iter_mut().enumerate() {
                let gain = shared[i] / variance;
                self.mean[i] = self.mean[i] + gain * error;
                row.iter_mut()
                    .zip(&shared)
                    .for_each(|(entry, &other)| *entry = *entry - gain * other);
            }
        }
    }

    pub(crate) fn state(&self, t: usize, i: usize) -> usize {
        t * (self.states + self.columns) + i
    }

    pub(crate) fn cell(&self, t: usize, column: usize) -> usize {
        self.state(t, self.states + column)
    }

    pub(crate) fn mean(&self, variable: usize) -> f64 {
        self.mean[variable].0
    }

    pub(crate) fn covariance(&self, a: usize, b: usize) -> f64 {
        self.covariance[a][b].0
    }
}
