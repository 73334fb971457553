//! One cell at a time, for the Gaussian and for the families that are built on it.

use estep_family::Laws;
use estep_family::faer::Mat;
use estep_family::parts::{Bell, Point};
use estep_numeric::factor::Factor;
use estep_numeric::linalg::{outer_square, product};

use super::Gaussian;
use super::factors::Covariances;

impl Gaussian {
    /// The law of each column, with the scales of one state and with these `means` and tails.
    #[doc(hidden)]
    pub fn bells(&self, state: usize, means: &[f64], degrees: f64, add: &mut Laws) {
        for (column, &centre) in means.iter().enumerate() {
            let scale = self.variance(state, column).sqrt();
            add(column, 1.0, Box::new(Bell { centre, scale, degrees }));
        }
    }

    /// The mean of each missing cell given the others, whatever the tails: the values that minimise
    /// |W (x − μ)|², where W whitens one state.
    #[doc(hidden)]
    pub fn regress_gaps(&self, state: usize, means: &[f64], row: &[f64], add: &mut Laws) {
        let missing: Vec<usize> = (0..row.len()).filter(|&j| row[j].is_nan()).collect();
        let mut shifts = Mat::zeros(missing.len(), 1);
        if let Covariances::Dense(matrices) = &self.sigmas {
            let whitener = matrices[state].whitener.as_ref();
            let gap = |j: usize, _| if row[j].is_nan() { 0.0 } else { means[j] - row[j] };
            let target = product(whitener, Mat::from_fn(row.len(), 1, gap).as_ref());
            let own = Mat::from_fn(missing.len(), row.len(), |i, j| whitener[(j, missing[i])]);
            shifts = Factor::new(outer_square(own.as_ref()).as_ref())
                .solve(product(own.as_ref(), target.as_ref()).as_ref());
        }
        for (index, &column) in missing.iter().enumerate() {
            add(column, 1.0, Box::new(Point(means[column] + shifts[(index, 0)])));
        }
    }
}
