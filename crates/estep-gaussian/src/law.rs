//! The law of one Gaussian or Student state.

use estep_family::faer::Mat;
use estep_family::parts::{Bell, Point};
use estep_family::{Laws, Moments, Random, StateLaw};
use estep_numeric::factor::Factor;
use estep_numeric::linalg::{outer_square, product};

use crate::scale_mixture::ScaleMixture;

/// One state of a Gaussian or a Student family, perhaps moved by the prediction of a regression.
#[derive(Debug)]
pub struct ShiftedLaw<'a, F> {
    /// The family.
    pub family: &'a F,
    /// Its state.
    pub state: usize,
    /// What is added to each column, or nothing.
    pub shifts: Vec<f64>,
}

impl<F: ScaleMixture> ShiftedLaw<'_, F> {
    fn centre(&self, column: usize) -> f64 {
        self.family.normal().mean(self.state)[column] + self.shifts.get(column).unwrap_or(&0.0)
    }

    fn shift(&self, values: &mut [f64]) {
        values.iter_mut().zip(&self.shifts).for_each(|(value, shift)| *value += shift);
    }
}

impl<F: ScaleMixture> StateLaw for ShiftedLaw<'_, F> {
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
        let (normal, degrees) = (self.family.normal(), self.family.degrees(self.state));
        for column in 0..self.family.columns() {
            let scale = normal.variance(self.state, column).sqrt();
            add(column, 1.0, Box::new(Bell { centre: self.centre(column), scale, degrees }));
        }
    }

    /// Whatever the tails, the conditional means are the values that minimise |W (x − μ)|².
    fn imputations(&self, row: &[f64], add: &mut Laws) {
        let missing: Vec<usize> = (0..row.len()).filter(|&j| row[j].is_nan()).collect();
        let mut offsets = Mat::zeros(missing.len(), 1);
        if let Some(whitener) = self.family.normal().whitener(self.state) {
            let gap = |j: usize, _| if row[j].is_nan() { 0.0 } else { self.centre(j) - row[j] };
            let target = product(whitener, Mat::from_fn(row.len(), 1, gap).as_ref());
            let design = Mat::from_fn(missing.len(), row.len(), |i, j| whitener[(j, missing[i])]);
            offsets = Factor::new(outer_square(design.as_ref()).as_ref())
                .solve(product(design.as_ref(), target.as_ref()).as_ref());
        }
        for (index, &column) in missing.iter().enumerate() {
            add(column, 1.0, Box::new(Point(self.centre(column) + offsets[(index, 0)])));
        }
    }
}
