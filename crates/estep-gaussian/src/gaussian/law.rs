//! The law of one Gaussian or Student state.

use estep_family::parts::{Point, StudentT};
use estep_family::{Family, Laws, Moments, Random, StateLaw};
use estep_numeric::linalg::dot;

use super::Gaussian;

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

    /// For both the normal and the t, the conditional means of the missing cells are the values that
    /// minimise |W (x − μ)|², where W is the inverse Cholesky factor of Σ. That is a least-squares problem
    /// in the columns of W that belong to the missing cells.
    fn imputations(&self, row: &[f64], add: &mut Laws) {
        let missing: Vec<usize> = (0..row.len()).filter(|&j| row[j].is_nan()).collect();
        let mut offsets = vec![0.0; missing.len()];
        if let Some(whitener) = self.normal.whitener(self.state) {
            // The columns of W for the missing cells, and then the target W (μ − x) of the others.
            let mut columns = Vec::with_capacity((missing.len() + 1) * row.len());
            missing.iter().for_each(|&j| columns.extend_from_slice(whitener.col_as_slice(j)));
            columns.resize((missing.len() + 1) * row.len(), 0.0);
            let target = &mut columns[missing.len() * row.len()..];
            for (j, x) in row.iter().enumerate().filter(|(_, x)| !x.is_nan()) {
                let gap = self.centre(j) - x;
                let entries = target[j..].iter_mut().zip(&whitener.col_as_slice(j)[j..]);
                entries.for_each(|(entry, weight)| *entry += weight * gap);
            }
            least_squares(&mut columns, &mut offsets);
        }
        for (&column, offset) in missing.iter().zip(offsets) {
            add(column, 1.0, Box::new(Point(self.centre(column) + offset)));
        }
    }
}

/// Sets `solution` to the b that minimises |A b − y|², by modified Gram-Schmidt. `columns` has the
/// independent columns of A and then y, and is overwritten. The problem is small and comes once for each
/// row and state, so a library's factorisation would spend most of its time in allocation.
fn least_squares(columns: &mut [f64], solution: &mut [f64]) {
    let Some((first, rest)) = solution.split_first_mut() else { return };
    let (pivot, others) = columns.split_at_mut(columns.len() / (rest.len() + 2));
    let square = dot(pivot, pivot);
    let mut projections = Vec::with_capacity(rest.len() + 1);
    for other in others.chunks_exact_mut(pivot.len()) {
        let projection = dot(pivot, other) / square;
        other.iter_mut().zip(&*pivot).for_each(|(entry, along)| *entry -= projection * along);
        projections.push(projection);
    }
    least_squares(others, rest);
    *first = projections[rest.len()] - dot(&projections[..rest.len()], rest);
}
