//! The law of one Gaussian or Student state.

use std::cell::RefCell;

use estep_family::parts::{Point, StudentT};
use estep_family::{Family, Laws, LentLaws, Moments, Random, StateLaw};

use super::Gaussian;
use super::factors::Covariances;

/// The working memory of [`StateLaw::imputations`], which is called for each row and state.
#[derive(Default)]
struct Room {
    /// μ − x, or 0 where x is missing.
    gaps: Vec<f64>,
    missing: Vec<usize>,
    /// Each equation in turn: its row of Λₘₘ, and then its right-hand side.
    system: Vec<f64>,
}

thread_local! {
    static ROOM: RefCell<Room> = RefCell::default();
}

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
    fn imputations(&self, row: &[f64], add: &mut LentLaws) {
        let Covariances::Dense(matrices) = &self.normal.factored else {
            let missing = (0..row.len()).filter(|&j| row[j].is_nan());
            return missing.for_each(|j| add(j, 1.0, &Point(self.centre(j))));
        };
        ROOM.with_borrow_mut(|Room { gaps, missing, system }| {
            gaps.clear();
            gaps.extend(self.normal.mean(self.state).iter().zip(row).map(|(mean, x)| mean - x));
            self.shift(gaps);
            // Without a branch, since the CPU cannot predict which cells are missing.
            missing.resize(row.len(), 0);
            let count = row.iter().enumerate().fold(0, |count, (j, x)| {
                missing[count] = j;
                count + usize::from(x.is_nan())
            });
            let missing = &missing[..count];
            missing.iter().for_each(|&j| gaps[j] = 0.0);
            system.clear();
            for &i in missing {
                let (entries, stride) = matrices.precisions().row(self.state, i, row.len());
                system.extend(missing.iter().map(|&j| entries[j * stride]));
                system.push(strided_dot(entries, stride, gaps));
            }
            eliminate(system, count);
            for (equation, &j) in system.chunks_exact(count + 1).zip(missing) {
                add(j, 1.0, &Point(self.centre(j) + equation[count]));
            }
        });
    }
}

/// Σⱼ aⱼ bⱼ, where the aⱼ lie `stride` apart.
#[inline(never)]
fn strided_dot(a: &[f64], stride: usize, b: &[f64]) -> f64 {
    // Two sums in turn, so that an addition need not wait for the one before.
    let mut sums = [0.0; 2];
    for j in 0..b.len() {
        sums = [sums[1], sums[0] + a[j * stride] * b[j]];
    }
    sums[0] + sums[1]
}

/// Solves `count` equations with a positive definite matrix by Gauss-Jordan elimination, which leaves the
/// solution in place of the right-hand sides. The system is small and comes once for each row and state, so
/// a library's factorisation would spend most of its time in allocation.
fn eliminate(system: &mut [f64], count: usize) {
    let width = count + 1;
    for pivot in 0..count {
        let (above, rest) = system.split_at_mut(pivot * width);
        let (equation, below) = rest.split_at_mut(width);
        let inverse = equation[pivot].recip();
        equation.iter_mut().for_each(|entry| *entry *= inverse);
        for others in [above, below] {
            for other in others.chunks_exact_mut(width) {
                let factor = other[pivot];
                for j in pivot..width {
                    other[j] -= factor * equation[j];
                }
            }
        }
    }
}
