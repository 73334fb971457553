//! The law of one Gaussian or Student state.

use estep_family::parts::{Point, StudentT};
use estep_family::{Family, Laws, Moments, Random, StateLaw};

use super::Gaussian;
use super::factors::Covariances;

/// One state of a Gaussian or a Student family, perhaps moved by the prediction of a regression.
#[derive(Debug)]
pub struct ShiftedLaw<'a, F> {
    pub(crate) family: &'a F,
    /// The Gaussian with the family's μ and Σ, and the degrees of freedom ν of this state (∞ for a
    /// Gaussian).
    pub(crate) normal: &'a Gaussian,
    pub(crate) degrees: f64,
    /// The state.
    pub state: usize,
    /// What is added to each column, or nothing.
    pub shifts: Vec<f64>,
}

impl<F: Family> ShiftedLaw<'_, F> {
    #[inline]
    fn centre(&self, column: usize) -> f64 {
        self.normal.mean(self.state)[column] + self.shifts.get(column).unwrap_or(&0.0)
    }

    fn shift(&self, values: &mut [f64]) {
        values.iter_mut().zip(&self.shifts).for_each(|(value, shift)| *value += shift);
    }
}

impl<F: Family> StateLaw for ShiftedLaw<'_, F> {
    fn draw(&self, _observed: &[f64], random: &mut Random, row: &mut [f64]) {
        self.family.sample(self.state, random, row);
        self.shift(row);
    }

    fn moments(&self) -> Moments {
        let mut moments = self.family.moments(self.state);
        self.shift(&mut moments.means);
        moments
    }

    fn marginals(&self, _row: &[f64], add: &mut Laws) {
        let (normal, degrees) = (self.normal, self.degrees);
        for column in 0..self.family.columns() {
            let scale = normal.variance(self.state, column).sqrt();
            add(column, 1.0, Box::new(StudentT { centre: self.centre(column), scale, degrees }));
        }
    }

    /// For both the normal and the t, the missing cells m have the conditional means μₘ + δ, where the
    /// precision matrix Λ and the observed cells o give Λₘₘ δ = Λₘₒ (μₒ − xₒ).
    fn imputations(&self, row: &[f64], add: &mut Laws) {
        let missing = || (0..row.len()).filter(|&j| row[j].is_nan());
        let Covariances::Dense(matrices) = &self.normal.factored else {
            return missing().for_each(|j| add(j, 1.0, Box::new(Point(self.centre(j)))));
        };
        // Each equation in turn: its row of Λₘₘ, and then its right-hand side.
        let (precisions, count) = (matrices.precisions(), missing().count());
        let mut system = Vec::with_capacity(count * (count + 1));
        for i in missing() {
            let (mut right, entries) = (0.0, precisions.column(self.state, i, row.len()));
            for (j, (x, &entry)) in row.iter().zip(entries).enumerate() {
                match x.is_nan() {
                    true => system.push(entry),
                    false => right += entry * (self.centre(j) - x),
                }
            }
            system.push(right);
        }
        eliminate(&mut system, count);
        for (equation, j) in system.chunks_exact(count + 1).zip(missing()) {
            add(j, 1.0, Box::new(Point(self.centre(j) + equation[count])));
        }
    }
}

/// Solves `count` equations with a positive definite matrix by Gauss-Jordan elimination, which leaves the
/// solution in place of the right-hand sides. The system is small and comes once for each row and state, so
/// a library's factorisation would spend most of its time in allocation.
fn eliminate(system: &mut [f64], count: usize) {
    let at = |i: usize, j: usize| i * (count + 1) + j;
    for pivot in 0..count {
        let inverse = system[at(pivot, pivot)].recip();
        (pivot..=count).for_each(|j| system[at(pivot, j)] *= inverse);
        for i in (0..count).filter(|&i| i != pivot) {
            let factor = system[at(i, pivot)];
            (pivot..=count).for_each(|j| system[at(i, j)] -= factor * system[at(pivot, j)]);
        }
    }
}
