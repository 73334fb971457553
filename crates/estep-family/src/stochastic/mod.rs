//! Rows of probabilities: mixture weights, transitions and discrete emissions all are such.

mod update;

use std::borrow::Cow;
use std::sync::OnceLock;

use estep_em::Posterior;

use crate::faer::MatRef;
use crate::rand::RngExt;
use crate::{Coordinates, Error, Field, FieldSpec, Random, Result};

/// A total weight up to this counts as 0, since dividing by it could overflow.
pub const NO_WEIGHT: f64 = 1e-200;

/// A matrix whose rows are probability distributions. Its zeros are structural: no update fills them.
#[derive(Clone, Debug)]
pub struct Stochastic {
    outcomes: usize,
    values: Vec<f64>,
    logs: Vec<f64>,
    /// The running sums of each row, made at the first draw, since a fit has no use for them.
    cumulative: OnceLock<Vec<f64>>,
    fixed: bool,
    /// The number of structural zeros, which do not count as parameters.
    held_zeros: usize,
    posterior: Option<Posterior>,
}

impl PartialEq for Stochastic {
    fn eq(&self, other: &Self) -> bool {
        self.outcomes == other.outcomes && self.values == other.values && self.fixed == other.fixed
    }
}

impl Stochastic {
    /// Checks the matrix, which errors call `field`. Rows that miss a sum of 1 by hand rounding,
    /// such as 0.33 three times, are rescaled.
    pub fn new(field: &'static str, matrix: MatRef<'_, f64>) -> Result<Self> {
        let outcomes = matrix.ncols();
        if matrix.nrows() == 0 || outcomes == 0 {
            return Err(Error::parameter(field, "there are no values"));
        }
        let mut values = Vec::new();
        for (index, row) in matrix.row_iter().enumerate() {
            let place = if matrix.nrows() > 1 { format!(" of row {index}") } else { String::new() };
            if let Some(bad) = row.iter().find(|p| !(0.0..=1.0 + 1e-12).contains(*p)) {
                return Err(Error::parameter(
                    field,
                    format!("the value {bad}{place} is not a probability"),
                ));
            }
            let sum: f64 = row.iter().sum();
            if (sum - 1.0).abs() > (5e-4 * outcomes as f64).clamp(0.0101, 0.03) {
                return Err(Error::parameter(
                    field,
                    format!("the values{place} sum to {}, not 1", sum as f32),
                ));
            }
            let scale = if (sum - 1.0).abs() > 1e-11 { sum } else { 1.0 };
            values.extend(row.iter().map(|p| p / scale));
        }
        Ok(Self::given(outcomes, values))
    }

    /// From checked values, whose zeros are structural and so not parameters.
    pub(crate) fn given(outcomes: usize, values: Vec<f64>) -> Self {
        let held_zeros = values.iter().filter(|&&p| p == 0.0).count();
        Self { held_zeros, ..Self::from_values(outcomes, values, false) }
    }

    /// Equal probabilities.
    pub fn uniform(rows: usize, outcomes: usize) -> Self {
        Self::from_values(outcomes, vec![1.0 / outcomes as f64; rows * outcomes], false)
    }

    /// From checked values, row after row, whose zeros still count as parameters.
    pub fn from_values(outcomes: usize, values: Vec<f64>, fixed: bool) -> Self {
        let mut logs = values.clone();
        estep_logspace::ln(&mut logs);
        Self {
            outcomes,
            values,
            logs,
            cumulative: OnceLock::new(),
            fixed,
            held_zeros: 0,
            posterior: None,
        }
    }

    /// The same matrix, which updates leave alone if it is `fixed`.
    #[must_use]
    pub fn fixed_if(self, fixed: bool) -> Self {
        Self { fixed, ..self }
    }

    /// This matrix, with the fixed flag, the number of structural zeros and any posterior copied from
    /// `field`.
    #[must_use]
    pub fn held_like(self, field: &Field) -> Self {
        Self { fixed: field.fixed, held_zeros: field.held_zeros(), ..self }
            .with_posterior(field.posterior.clone())
    }

    /// The inverse of [`Self::held_like`], for a `field` that has these probabilities.
    pub(crate) fn mark(&self, field: Field) -> Field {
        field
            .fixed_if(self.fixed)
            .with_held_zeros(self.held_zeros)
            .with_posterior(self.posterior.clone())
    }

    /// Whether updates leave it alone.
    pub fn is_fixed(&self) -> bool {
        self.fixed
    }

    /// The probabilities as a field with one axis, for a single row, or two.
    pub fn to_field(&self, spec: FieldSpec) -> Field {
        let shape = [self.values.len() / self.outcomes, self.outcomes];
        self.mark(spec.array(&shape[2 - spec.axes.len()..], self.values.clone()))
    }

    /// The probabilities, row after row.
    #[inline]
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// Their logarithms, or in a variational E-step their expected logarithms.
    #[inline]
    pub fn logs(&self) -> &[f64] {
        &self.logs
    }

    /// The exponentials of [`Self::logs`]. In a variational E-step, a row of them sums to less than 1.
    pub fn weights(&self) -> Cow<'_, [f64]> {
        match self.posterior.as_ref().is_some_and(|posterior| posterior.is_averaged) {
            // Only a structural zero may be 0.
            true => (self.logs.iter().zip(&self.values))
                .map(|(log, p)| log.exp().max(p.min(1e-290)))
                .collect(),
            false => Cow::Borrowed(&self.values),
        }
    }

    /// The probabilities of one row.
    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.outcomes..][..self.outcomes]
    }

    /// The probabilities as a matrix.
    pub fn matrix(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.values, self.values.len() / self.outcomes, self.outcomes)
    }

    /// The number of free parameters.
    pub fn parameters(&self) -> usize {
        let rows = self.values.len() / self.outcomes;
        if self.fixed { 0 } else { self.values.len() - rows - self.held_zeros }
    }

    /// Appends the derivative of Σ count ln p in each entry, which is 0 at a structural zero.
    pub fn gradient(&self, count: impl Fn(usize, usize) -> f64, out: &mut Vec<f64>) {
        let derivative = |(at, &p): (usize, &f64)| {
            if p > 0.0 { count(at / self.outcomes, at % self.outcomes) / p } else { 0.0 }
        };
        out.extend(self.values.iter().enumerate().map(derivative));
    }

    /// Appends √p for each entry, as the coordinates for acceleration. The square root stabilises the
    /// sampling variance, and an extrapolation past 0 still gives a valid p.
    pub fn coordinates(&self, out: &mut Coordinates) {
        if !self.fixed {
            out.extend(self.values.iter().map(|p| p.sqrt()), 0.5);
            self.posterior.iter().for_each(|posterior| posterior.coordinates(out));
        }
    }

    /// The inverse of [`Self::coordinates`].
    #[must_use]
    pub fn with_coordinates(&self, roots: &mut dyn Iterator<Item = f64>) -> Self {
        if self.fixed {
            return self.clone();
        }
        // The lower bound keeps an extrapolation from creating a structural zero.
        let squares: Vec<f64> =
            roots.take(self.values.len()).map(|root| (root * root).clamp(1e-290, 1e100)).collect();
        let posterior = self.posterior.as_ref().map(|old| old.with_coordinates(roots, 0.0));
        self.update(|i, j| squares[i * self.outcomes + j], None).with_posterior(posterior)
    }

    /// The matrix whose entry (i, j) is this one's entry `source(i, j)`.
    #[must_use]
    pub fn rearranged(&self, source: impl Fn(usize, usize) -> (usize, usize)) -> Self {
        let cells = (0..self.values.len()).map(|at| source(at / self.outcomes, at % self.outcomes));
        let posterior = self.posterior.as_ref().map(|old| match old.sticks {
            Some(_) => old.rearranged(|state| source(0, state).1),
            None => old.rearranged(|row| source(row, 0).0),
        });
        self.with_values(cells.map(|(i, j)| self.row(i)[j]).collect()).with_posterior(posterior)
    }

    fn with_values(&self, values: Vec<f64>) -> Self {
        Self { held_zeros: self.held_zeros, ..Self::from_values(self.outcomes, values, self.fixed) }
    }

    /// An outcome drawn from one row, by bisection.
    pub fn sample(&self, row: usize, random: &mut Random) -> usize {
        let cumulative = self.cumulative.get_or_init(|| {
            let mut sums = self.values.clone();
            for row in sums.chunks_exact_mut(self.outcomes) {
                (1..row.len()).for_each(|j| row[j] += row[j - 1]);
            }
            sums
        });
        let sums = &cumulative[row * self.outcomes..][..self.outcomes];
        // The first running sum above the target belongs to an outcome whose probability is not 0.
        let target = random.random::<f64>() * sums[self.outcomes - 1];
        sums.partition_point(|&sum| sum <= target)
    }

    /// An index drawn in proportion to `weights`, or 0 if none is positive.
    pub fn draw(weights: &[f64], random: &mut Random) -> usize {
        let mut rest = random.random::<f64>() * weights.iter().sum::<f64>();
        let mut chosen = 0;
        for (index, weight) in weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
            chosen = index;
            rest -= weight;
            if rest < 0.0 {
                break;
            }
        }
        chosen
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bisection_draws_what_a_scan_draws() {
        let values = vec![0.0, 0.2, 0.0, 0.5, 0.3, 0.0, 0.9, 0.0, 0.0, 0.0, 0.0, 0.1];
        let rows = Stochastic::from_values(6, values, false);
        let (mut first, mut second) = (estep_em::seeded(1), estep_em::seeded(1));
        for row in (0..2).cycle().take(2000) {
            assert_eq!(rows.sample(row, &mut first), Stochastic::draw(rows.row(row), &mut second));
        }
        assert_eq!(rows, rows.rearranged(|i, j| (i, j)));
    }
}
