//! [`Linear`] as a [`Family`]. The M-step is weighted least squares, which is best whatever the
//! covariance since all columns have the same regressors, and then the M-step of the noise.

use estep_family::faer::{Mat, MatRef};
use estep_family::parts::{Packed, conditioned};
use estep_family::{
    Assessment, Autoregression, Block, Coordinates, Cost, Data, Family, Laws, LentLaws, Merge,
    Moments, Prior, PriorUses, Random, Result, StateLaw, Strip,
};
use estep_gaussian::GaussianStatistics;
use estep_gaussian::parts::ShiftedLaw;
use estep_numeric::moments::RegressionMoments;
use estep_numeric::regression::Regression;

use super::rows::Conditioned;
use super::{Linear, LinearNoise};

/// A variance that is the difference of large terms is not trusted below this share of them.
const CANCELLATION: f64 = 1e-14;

impl<F: LinearNoise> Linear<F> {
    fn noise_statistics(
        &self,
        sums: &[(F::Statistics, RegressionMoments)],
        change: impl FnOnce(&mut GaussianStatistics),
    ) -> F::Statistics {
        F::joined(&sums.iter().map(|(noise, _)| noise).collect::<Vec<_>>(), change)
    }
}

impl<F: LinearNoise> Family for Linear<F> {
    /// For each state, the statistics of its noise family, and the joint moments of its regressors and
    /// residuals.
    type Statistics = Vec<(F::Statistics, RegressionMoments)>;
    type Packed = Conditioned;

    fn states(&self) -> usize {
        self.noise.states()
    }

    fn columns(&self) -> usize {
        self.noise.columns()
    }

    fn input_columns(&self) -> usize {
        self.predictors.regressors() - self.lags * self.columns()
    }

    fn lags(&self) -> usize {
        self.lags
    }

    fn parameters(&self) -> usize {
        self.predictors.len() * self.predictors.free_terms() + self.noise.parameters()
    }

    fn pack(&self, data: Data<'_>, packed: &mut Conditioned) -> Result<()> {
        packed.clear();
        packed.extend(conditioned(data, self.lags).take_while(|_| self.lags > 0));
        Ok(())
    }

    fn log_densities(&self, block: &mut Block<Conditioned>, out: &mut [Strip]) {
        self.with_rows(block, 0, |rows, _| {
            for (state, (noise, out)) in
                self.single_states.iter().zip(out.chunks_mut(1)).enumerate()
            {
                noise.log_densities(&mut self.residuals(state, rows), out);
                rows.left_out.iter().for_each(|&slot| out[0][slot] = 0.0);
            }
        });
    }

    fn zero(&self) -> Self::Statistics {
        let is_correlated = !self.noise.normal().structure().is_diagonal();
        let moments =
            RegressionMoments::new(self.predictors.regressors(), self.columns(), is_correlated);
        self.single_states.iter().map(|noise| (noise.zero(), moments.clone())).collect()
    }

    fn accumulate(
        &self,
        block: &mut Block<Conditioned>,
        weights: &[Strip],
        sums: &mut Self::Statistics,
    ) {
        let (regressors, has_gaps) = (self.predictors.regressors(), block.has_gaps());
        let mut gaps = vec![0.0; regressors + self.columns()];
        self.with_rows(block, 1 + gaps.len(), |rows, room| {
            let [state_weights, variables @ ..] = room else { return };
            for (state, (noise_sums, moments)) in sums.iter_mut().enumerate() {
                state_weights.clone_from(&weights[state]);
                rows.left_out.iter().for_each(|&slot| state_weights[slot] = 0.0);
                let mut residuals = self.residuals(state, rows);
                self.single_states[state].add_weighted(&mut residuals, state_weights, noise_sums);
                // The noise family has replaced missing residuals by their conditional means. With a
                // diagonal covariance it leaves them NaN, and their conditional means are 0.
                variables[regressors..].clone_from_slice(residuals.columns());
                for strip in variables[regressors..].iter_mut().filter(|_| has_gaps) {
                    strip.iter_mut().filter(|x| x.is_nan()).for_each(|x| *x = 0.0);
                }
                variables[..regressors].clone_from_slice(rows.regressors);
                moments.add_weighted_rows(variables, state_weights, rows.count, &mut gaps);
            }
        });
    }

    fn update(&self, sums: &Self::Statistics, prior: Option<&Prior>) -> Result<Self> {
        let (mut predictors, mut all) = (self.predictors.clone(), sums[0].1.clone());
        sums[1..].iter().for_each(|(_, moments)| all.merge(moments.clone()));
        let (size, columns) = (predictors.regressors(), self.columns());
        if all.count == 0.0 {
            return Ok(self.clone());
        }
        predictors.centre = all.mean[..size].to_vec();
        predictors.spread = (0..size).map(|j| (all.entry(j, j) / all.count).sqrt()).collect();
        // `Regression` has the intercept last, where the predictors have it first.
        let is_free: Vec<bool> =
            (1..=size).chain([0]).map(|term| !predictors.fixed[term]).collect();

        let residuals = self.noise_statistics(sums, |residuals| {
            for (state, (_, moments)) in sums.iter().enumerate() {
                // Less weight than this changes no likelihood.
                if moments.count <= f64::EPSILON * all.count {
                    residuals.set_scatter(state, |_, _| 0.0);
                    continue;
                }
                let fit = Regression::new(moments, &is_free);
                for column in 0..columns {
                    let change = |term: usize| fit.changes[((term + size) % (size + 1), column)];
                    predictors.change(state * columns + column, |term, old| old + change(term));
                }
                let variance = |j: usize| {
                    let explained =
                        (0..size).map(|i| fit.changes[(i, j)].powi(2) * moments.entry(i, i));
                    let terms = moments.entry(size + j, size + j) + explained.sum::<f64>();
                    (moments.count * fit.variance(j)).max(0.0) + CANCELLATION * terms
                };
                let products =
                    std::cell::LazyCell::new(|| fit.covariance(&Vec::from_iter(0..columns)));
                residuals.set_scatter(state, |i, j| match i == j {
                    true => variance(j),
                    false => moments.count * products[(i, j)],
                });
            }
        });
        let mut next = self.with(predictors, self.noise.refit(residuals, prior)?);
        if self.lags > 0 && !self.levels.fixed {
            let level =
                |(state, (_, moments)): (usize, &(_, RegressionMoments))| match moments.count > 0.0
                {
                    true => moments.mean[self.input_columns()..][..columns].to_vec(),
                    false => self.level(state),
                };
            next.levels.values = sums.iter().enumerate().flat_map(level).collect();
        }
        Ok(next)
    }

    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        self.law(state, &self.predictors.centre).draw(&[], random, row);
    }

    fn moments(&self, state: usize) -> Moments {
        self.law(state, &self.predictors.centre).moments()
    }

    fn law(&self, state: usize, inputs: &[f64]) -> Box<dyn StateLaw + '_> {
        let indices = (state * self.columns()..).take(self.columns());
        let shifts = indices.map(|index| self.predictors.at(index, inputs)).collect();
        Box::new(State(self, self.noise.shifted(state, shifts)))
    }

    /// The gradient with respect to a state's coefficients is Σ⁻¹ Σw r zᵀ, for residuals r and regressors
    /// z. The derivatives for the intercepts equal those for the means of the noise family.
    fn gradient(&self, sums: &Self::Statistics, out: &mut Vec<f64>) {
        let (size, columns, mut noise) = (self.predictors.regressors(), self.columns(), Vec::new());
        self.noise.gradient(&self.noise_statistics(sums, |_| ()), &mut noise);
        let centred = |(state, (_, moments)): (usize, &(_, RegressionMoments))| {
            let products = Mat::from_fn(columns, size, |j, term| moments.entry(size + j, term));
            self.noise.normal().solve(state, products.as_ref())
        };
        let centred: Vec<_> = sums.iter().enumerate().map(centred).collect();
        let derivative = |index: usize, term: usize| {
            let (state, j) = (index / columns, index % columns);
            let of =
                |term: usize| centred[state][(j, term)] + noise[index] * sums[state].1.mean[term];
            term.checked_sub(1).map_or(noise[index], of)
        };
        self.predictors.list(self.input_columns(), &derivative, out);
        out.extend(self.levels.values.iter().map(|_| f64::NAN));
        out.extend(&noise[self.predictors.len()..]);
    }

    fn prior_uses(&self, uses: &mut PriorUses) {
        self.noise.normal().covariance_uses(uses);
        uses.has_other_means("regressions");
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        self.noise.log_prior(prior)
    }

    fn coordinates(&self, out: &mut Coordinates) {
        let normal = self.noise.normal();
        let variances: Vec<f64> =
            (0..self.states()).flat_map(|k| normal.moments(k).variances).collect();
        self.predictors.coordinates(out, |index| variances[index].sqrt());
        self.noise.coordinates(out);
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        let predictors = self.predictors.with_coordinates(values);
        Ok(self.with(predictors, self.noise.with_coordinates(values)?))
    }

    fn assess(&self, sums: &Self::Statistics, prior: &Prior) -> Assessment {
        let free = self.predictors.fixed[1..].iter().filter(|fixed| !**fixed).count();
        let residuals = self.noise_statistics(sums, |residuals| residuals.regressors = free);
        self.noise.assess(&residuals, prior)
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let cells = order.iter().flat_map(|&state| (state * self.columns()..).take(self.columns()));
        let mut next =
            self.with(self.predictors.selected(cells.clone()), self.noise.reordered(order)?);
        next.levels.values =
            cells.filter_map(|cell| self.levels.values.get(cell).copied()).collect();
        Some(next)
    }

    fn cost(&self) -> Cost {
        let (noise, states) = (self.noise.cost(), self.states() as f64);
        let size = (self.predictors.regressors() + self.columns()) as f64;
        Cost {
            per_row: noise.per_row + size + states * (3.0 + size * (1.5 + 0.15 * size)),
            per_gap: noise.per_gap,
            per_update: noise.per_update + states * (15_000.0 + size.powi(3)),
        }
    }

    /// A state may be assigned rows far from its old regression line, and Student noise would treat them
    /// all as outliers. So the state is first fitted by least squares, with Gaussian noise.
    fn assigned(
        &self,
        data: Data<'_>,
        packed: &Packed<Conditioned>,
        weights: MatRef<'_, f64>,
        prior: &Prior,
        _random: &mut Random,
    ) -> Result<Self> {
        let normal = self.with(self.predictors.clone(), self.noise.normal().clone());
        // The first M-step imputes missing cells from the placeholder parameters of `self`, and it takes a
        // few more to remove their influence.
        let rounds = if data.has_missing() { 3 } else { 1 };
        let fitted = packed.refit(normal, data, weights, prior, rounds)?;
        let is_new: Vec<bool> =
            weights.col_iter().map(|column| column.iter().any(|&w| w > 0.0)).collect();
        let start = fitted
            .with(fitted.predictors.clone(), self.noise.restarted(fitted.noise.clone(), &is_new));
        packed.refit(start, data, weights, prior, F::FIRST_UPDATES)
    }
}

struct State<'a, F>(&'a Linear<F>, ShiftedLaw<'a, F>);

#[deny(clippy::missing_trait_methods)]
impl<F: LinearNoise> StateLaw for State<'_, F> {
    fn draw(&self, observed: &[f64], random: &mut Random, row: &mut [f64]) {
        self.1.draw(observed, random, row);
    }

    fn moments(&self) -> Moments {
        self.1.moments()
    }

    fn marginals(&self, row: &[f64], add: &mut Laws) {
        self.1.marginals(row, add);
    }

    fn imputations(&self, row: &[f64], add: &mut LentLaws) {
        self.1.imputations(row, add);
    }

    fn autoregression(&self) -> Vec<Autoregression> {
        let (linear, state) = (self.0, self.1.state);
        vec![Autoregression {
            weight: 1.0,
            constant: self.1.shifts.clone(),
            coefficients: linear.coefficients(state).get(.., linear.input_columns()..).to_owned(),
            level: linear.level(state),
            scale: linear.noise.normal().covariance(state),
            degrees_of_freedom: linear.noise.degrees(state),
        }]
    }
}
