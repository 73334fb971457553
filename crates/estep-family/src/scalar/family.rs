//! [`Independent`] as a [`Family`].

use estep_variational::gamma;

use super::cells::PackedCells;
use super::contract::{ColumnPrior, Scalar};
use super::histogram::Levels;
use super::independent::Independent;
use super::sparse::CellSums;
use crate::optimism::assess_independent;
use crate::sparse_counts::WeightedCounts;
use crate::{
    Assessment, Block, Blueprint, ColumnType, Coordinates, Cost, Data, Error, Family, Moments,
    Prior, PriorUses, Random, Registered, Result, Sizes, StateLaw, Strip, unconditional,
};

impl<S: Scalar> Independent<S> {
    fn of_state(&self, state: usize) -> &[S] {
        &self.cells[state * self.columns..][..self.columns]
    }

    #[inline]
    fn of_column(&self, column: usize) -> impl Iterator<Item = &S> {
        self.cells.chunks(self.columns).map(move |state| &state[column])
    }

    fn free_fields(&self) -> impl Iterator<Item = usize> {
        (0..S::FIELDS.len()).filter(|&index| !self.fixed[index])
    }

    /// The prior of each distribution in turn.
    fn priors<'a>(&self, prior: &'a Prior) -> impl Iterator<Item = ColumnPrior<'a>> {
        let of_state =
            move |state| (0..self.columns).map(move |column| ColumnPrior { prior, state, column });
        (0..self.states()).flat_map(of_state)
    }
}

impl<S: Scalar> Registered for Independent<S> {
    const ABOUT: &'static str = S::ABOUT;

    fn blueprint(sizes: &Sizes) -> Blueprint<Self> {
        Self::start(sizes.states)
    }
}

impl<S: Scalar> Family for Independent<S> {
    type Statistics = CellSums<S::Sums>;
    type Packed = PackedCells;
    const COLUMN_TYPE: ColumnType = S::COLUMN_TYPE;

    fn states(&self) -> usize {
        self.cells.len() / self.columns
    }

    fn columns(&self) -> usize {
        self.columns
    }

    /// Where a mean is held at 0, the other fields have no effect either.
    fn parameters(&self) -> usize {
        let held =
            |index: usize| self.held_zeros[index].max(self.held_zeros[0]) + self.unused(index);
        self.free_fields().map(|index| self.cells.len().saturating_sub(held(index))).sum()
    }

    fn reads_sparse(&self) -> bool {
        S::LOG_LINEAR.is_some()
    }

    fn pack(&self, data: Data<'_>, packed: &mut PackedCells) -> Result<()> {
        let PackedCells { features, log_bases, ranges, levels, sparse } = packed;
        if Self::is_linear_in(data) {
            return sparse.get_or_insert_default().refill(data, |_| 0.0);
        }
        *sparse = None;
        data.require_dense("a very large count")?;
        features.clear();
        features.resize(data.values().len() * S::FEATURES, f64::NAN);
        log_bases.clear();
        ranges.clear();
        ranges.resize(self.columns, [f64::INFINITY, f64::NEG_INFINITY]);
        for (row, values) in data.values().chunks_exact(self.columns).enumerate() {
            let mut log_base = 0.0;
            for (column, (&x, [least, greatest])) in values.iter().zip(&mut *ranges).enumerate() {
                if x.is_nan() {
                    continue;
                }
                S::check(x, self.of_column(column))
                    .map_err(|reason| Error::cell(row, column, reason))?;
                S::features(
                    x,
                    &mut features[(row * self.columns + column) * S::FEATURES..][..S::FEATURES],
                );
                log_base += S::log_base(x);
                *least = if x < *least { x } else { *least };
                *greatest = if x > *greatest { x } else { *greatest };
            }
            log_bases.push(log_base);
        }
        levels.resize_with(self.columns, Default::default);
        for (column, levels) in levels.iter_mut().enumerate().filter(|_| S::HAS_HISTOGRAM) {
            let cells = data.values()[column..].iter().step_by(self.columns);
            levels.refill(cells.copied(), ranges[column][1]);
        }
        Ok(())
    }

    fn log_densities(&self, block: &mut Block<PackedCells>, out: &mut [Strip]) {
        if let Some(counts) = &block.packed().sparse {
            return self.sparse_log_densities(&block.with_packed(counts), out);
        }
        let [first, others @ ..] = out else { return };
        first
            .iter_mut()
            .zip(block.indices())
            .for_each(|(sum, &row)| *sum = block.packed().log_bases[row]);
        others
            .iter_mut()
            .for_each(|strip| strip[..block.len()].copy_from_slice(&first[..block.len()]));
        let count = |_: &Levels, x: f64| if x < 2e9 { x as u32 } else { u32::MAX };
        block.for_each_column(S::FEATURES, S::HAS_HISTOGRAM.then_some(count), |column, cells| {
            for (distribution, strip) in self.of_column(column).zip(&mut *out) {
                distribution.add_log_densities(cells, strip);
            }
        });
    }

    fn zero(&self) -> Self::Statistics {
        CellSums::default()
    }

    fn accumulate(
        &self,
        block: &mut Block<PackedCells>,
        weights: &[Strip],
        sums: &mut Self::Statistics,
    ) {
        if let Some(counts) = &block.packed().sparse {
            let zeros = || WeightedCounts::zeros(self.states(), self.columns);
            let sums = sums.sparse.get_or_insert_with(zeros);
            return block.with_packed(counts).add_counts(weights, sums);
        }
        let sums = sums.dense.get_or_insert_with(|| vec![S::Sums::default(); self.cells.len()]);
        block.for_each_column(
            S::FEATURES,
            S::HAS_HISTOGRAM.then_some(Levels::place),
            |column, cells| {
                for (state, weights) in weights.iter().enumerate() {
                    S::add(&mut sums[state * self.columns + column], cells, weights);
                }
            },
        );
    }

    fn update(&self, sums: &Self::Statistics, prior: Option<&Prior>) -> Result<Self> {
        let sums = &*self.totals(sums);
        let mut values = Vec::with_capacity(sums.len());
        let mut priors = prior.map(|prior| self.priors(prior));
        for (distribution, sums) in self.cells.iter().zip(sums) {
            let prior = priors.as_mut().and_then(Iterator::next);
            values.push(distribution.maximise(sums, &self.fixed, prior).ok_or_else(|| {
                let state = values.len() / self.columns;
                Error::Collapsed { what: format!("the {} distribution of state {state}", S::NAME) }
            })?);
        }
        let posterior = prior.zip(S::RATE).filter(|_| !self.fixed[0]).and_then(|(prior, rate)| {
            let rows = |(prior, sums): (ColumnPrior, _)| prior.gamma()[1] + (rate.weight)(sums);
            prior.posterior(|| self.priors(prior).zip(sums).map(rows).collect())
        });
        Ok(self.with(&values).with_posterior(posterior))
    }

    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        for (value, distribution) in row.iter_mut().zip(self.of_state(state)) {
            *value = distribution.draw(random);
        }
    }

    fn moments(&self, state: usize) -> Moments {
        let (means, variances) = self.of_state(state).iter().map(S::moments).unzip();
        Moments { means, variances }
    }

    fn law(&self, state: usize, _inputs: &[f64]) -> Box<dyn StateLaw + '_> {
        unconditional(self, state, move |add| {
            for (column, distribution) in self.of_state(state).iter().enumerate() {
                distribution.laws(&mut |weight, law| add(column, weight, law));
            }
        })
    }

    fn prior_uses(&self, uses: &mut PriorUses) {
        match S::RATE {
            Some(_) => uses.add_rates(self.states()),
            None => uses.has_no_posterior(S::NAME),
        }
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        if !prior.is_variational() {
            let term = |(cell, prior): (&S, _)| cell.log_prior(&self.fixed, prior);
            return self.cells.iter().zip(self.priors(prior)).map(term).sum();
        }
        let rows = self.posterior.iter().flat_map(|posterior| &posterior.rows);
        let learned = self.fields[0]
            .iter()
            .zip(rows)
            .zip(self.priors(prior))
            .filter(|((rate, _), _)| **rate > 0.0);
        learned
            .map(|((rate, &rows), prior)| -gamma::divergence([rate * rows, rows], prior.gamma()))
            .sum()
    }

    fn gradient(&self, sums: &Self::Statistics, out: &mut Vec<f64>) {
        let sums = &*self.totals(sums);
        let each: Vec<_> =
            self.cells.iter().zip(sums).map(|(cell, sums)| cell.gradient(sums)).collect();
        self.listed()
            .for_each(|index| out.extend(each.iter().map(|gradient| gradient.as_ref()[index])));
    }

    /// A change in the first field, the location, is measured in standard deviations of the distribution.
    fn coordinates(&self, out: &mut Coordinates) {
        for index in self.free_fields() {
            for (&value, cell) in self.fields[index].iter().zip(&self.cells) {
                S::RANGES[index].push(value, (index == 0).then(|| cell.moments().1.sqrt()), out);
            }
        }
        self.posterior.iter().for_each(|posterior| posterior.coordinates(out));
    }

    fn with_coordinates(&self, coordinates: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        let mut values: Vec<_> = (0..self.cells.len()).map(|cell| self.values(cell)).collect();
        for index in self.free_fields() {
            for value in values.iter_mut().map(|values| &mut values.as_mut()[index]) {
                *value = S::RANGES[index].take(*value, coordinates);
            }
        }
        let posterior = self.posterior.as_ref().map(|old| old.with_coordinates(coordinates, 0.0));
        Ok(self.with(&values).with_posterior(posterior))
    }

    fn assess(&self, sums: &Self::Statistics, prior: &Prior) -> Assessment {
        let sums = &*self.totals(sums);
        let normals =
            self.cells.iter().zip(sums).map(|(cell, sums)| cell.normal_approximation(sums));
        match normals.collect::<Option<Vec<_>>>() {
            Some(normals) if self.fixed.get(1) != Some(&true) => {
                assess_independent(&normals, prior)
            }
            _ => Assessment::default(),
        }
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let source = |cell: usize| order[cell / self.columns] * self.columns + cell % self.columns;
        let values = Vec::from_iter((0..self.cells.len()).map(|cell| self.values(source(cell))));
        Some(
            self.with(&values)
                .with_posterior(self.posterior.as_ref().map(|old| old.rearranged(source))),
        )
    }

    fn cost(&self) -> Cost {
        let [per_value, per_update] = S::COST.map(|cycles| cycles * self.cells.len() as f64);
        let overhead = 2 * self.states() + S::FEATURES * self.columns;
        Cost::new(per_value + overhead as f64, per_update)
    }
}
