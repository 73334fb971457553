//! [`Glm`] as a [`Family`].

use estep_family::faer::MatRef;
use estep_family::parts::{Count, LARGEST, NO_WEIGHT, Packed, Point, check_count, log_saturated};
use estep_family::rand::RngExt;
use estep_family::{
    Assessment, Block, ColumnType, Coordinates, Cost, Data, Error, Family, Laws, Moments, Prior,
    PriorUses, Random, Result, StateLaw, Strip,
};

use super::update::{GlmStatistics, Rows};
use super::{Glm, Response, SHAPE_LIMITS, kernels};

/// The number of Newton steps that initialise a state, starting from an intercept-only model.
const FIRST_UPDATES: usize = 4;

impl Glm {
    /// Lends `work` the rows of a block, and [`Self::room`] spare strips.
    fn with_rows(&self, block: &mut Block<Vec<f64>>, work: impl FnOnce(Rows, &mut [Strip])) {
        block.with_scratch(|block, strips: &mut Vec<Strip>| {
            let strips = Strip::reuse(strips, self.input_columns() + self.room());
            let (inputs, room) = strips.split_at_mut(self.input_columns());
            block.gather_inputs(inputs);
            work(Rows { count: block.len(), inputs, columns: block.columns() }, room);
        });
    }
}

impl Family for Glm {
    type Statistics = GlmStatistics;
    /// The saturated log-likelihood Σⱼ ln Poisson(yⱼ | yⱼ) of each row, or 0 for a Bernoulli response.
    type Packed = Vec<f64>;

    fn states(&self) -> usize {
        self.predictors.len() / self.columns
    }

    fn columns(&self) -> usize {
        self.columns
    }

    fn input_columns(&self) -> usize {
        self.predictors.regressors()
    }

    fn column_type(&self, _column: usize) -> ColumnType {
        if self.response == Response::Bernoulli { ColumnType::Binary } else { ColumnType::Count }
    }

    fn parameters(&self) -> usize {
        let shapes = if self.fixed_shapes { 0 } else { self.shapes.len() };
        self.predictors.len() * self.predictors.free_terms() + shapes
    }

    fn pack(&self, data: Data<'_>, constants: &mut Vec<f64>) -> Result<()> {
        constants.clear();
        for row in 0..data.rows() {
            let mut sum = 0.0;
            for (column, &y) in data.row(row).iter().enumerate().filter(|(_, y)| !y.is_nan()) {
                if self.response != Response::Bernoulli {
                    check_count(y).map_err(|reason| Error::cell(row, column, reason))?;
                    sum += log_saturated(y);
                } else if y != 0.0 && y != 1.0 {
                    return Err(Error::cell(row, column, format!("{y} is neither 0 nor 1")));
                }
            }
            constants.push(sum);
        }
        Ok(())
    }

    fn log_densities(&self, block: &mut Block<Vec<f64>>, out: &mut [Strip]) {
        for (density, &row) in out[0].iter_mut().zip(block.indices()) {
            *density = block.packed()[row];
        }
        if let [first, others @ ..] = out {
            others.fill(first.clone());
        }
        self.with_rows(block, |rows, room| {
            for index in 0..self.predictors.len() {
                let cells = self.cells(index, rows, &mut room[0]);
                kernels::add_log_densities(cells, &mut out[index / self.columns]);
            }
        });
    }

    fn zero(&self) -> GlmStatistics {
        self.empty()
    }

    fn accumulate(&self, block: &mut Block<Vec<f64>>, weights: &[Strip], sums: &mut GlmStatistics) {
        self.with_rows(block, |rows, room| self.add(rows, (weights, true), room, sums));
    }

    fn update(&self, statistics: &GlmStatistics, prior: Option<&Prior>) -> Result<Self> {
        Ok(self.improved(statistics, prior))
    }

    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        self.law(state, &self.predictors.centre).draw(&[], random, row);
    }

    fn moments(&self, state: usize) -> Moments {
        self.law(state, &self.predictors.centre).moments()
    }

    fn law(&self, state: usize, inputs: &[f64]) -> Box<dyn StateLaw + '_> {
        let indices = (state * self.columns..).take(self.columns);
        let columns = indices.map(|index| (self.predictors.at(index, inputs), self.shape(index)));
        Box::new(State { response: self.response, columns: columns.collect() })
    }

    fn gradient(&self, sums: &GlmStatistics, out: &mut Vec<f64>) {
        self.predictors.list(
            self.regressors(),
            &|index, term| sums.derivatives.partial_derivative(2 * index, term),
            out,
        );
        out.extend(
            self.shapes.iter().enumerate().map(|(index, shape)| sums.totals(index)[2] / shape),
        );
    }

    fn prior_uses(&self, uses: &mut PriorUses) {
        uses.has_no_posterior("regressions");
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        self.log_prior_density(prior)
    }

    fn coordinates(&self, out: &mut Coordinates) {
        self.predictors.logit_coordinates(out);
        if !self.fixed_shapes {
            out.extend(self.shapes.iter().map(|shape| shape.sqrt().recip()), 1.0);
        }
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        let mut moved =
            Self { predictors: self.predictors.with_coordinates(values), ..self.clone() };
        for (shape, root) in moved.shapes.iter_mut().filter(|_| !self.fixed_shapes).zip(values) {
            *shape = root.powi(-2).clamp(SHAPE_LIMITS[0], SHAPE_LIMITS[1]);
        }
        Ok(moved)
    }

    fn assess(&self, statistics: &GlmStatistics, prior: &Prior) -> Assessment {
        Assessment { diagnostics: self.separated(statistics, prior), ..Assessment::default() }
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let cells = || order.iter().flat_map(|&state| (state * self.columns..).take(self.columns));
        let shapes = cells().filter_map(|index| self.shapes.get(index)).copied().collect();
        Some(Self { predictors: self.predictors.selected(cells()), shapes, ..*self })
    }

    fn cost(&self) -> Cost {
        let (size, count) = ((1 + self.input_columns()) as f64, self.predictors.len() as f64);
        let functions = if self.shapes.is_empty() { 15.0 } else { 70.0 };
        Cost::new(count * (functions + 0.3 * size * size), count * (15_000.0 + size.powi(3)))
    }

    /// A state may be assigned rows that its old coefficients fit badly, and the damped Newton steps from
    /// there would be short. So it restarts from an intercept-only model at the mean of those rows.
    fn assigned(
        &self,
        data: Data<'_>,
        packed: &Packed<Vec<f64>>,
        weights: MatRef<'_, f64>,
        prior: &Prior,
        _random: &mut Random,
    ) -> Result<Self> {
        let (mut flat, centre) = (self.clone(), self.coefficient_prior(prior).means);
        let sums = packed.statistics(self, data, weights);
        for index in (0..self.predictors.len()).filter(|&index| sums.totals(index)[0] > NO_WEIGHT) {
            let ([weight, total, ..], (value, extra)) =
                (sums.totals(index), self.pseudo_cell(index % self.columns, prior));
            let mean = (total + extra * value) / (weight + extra);
            let odds =
                if self.response == Response::Bernoulli { mean / (1.0 - mean) } else { mean };
            flat.predictors.flatten(index, odds.min(LARGEST).ln(), &centre);
            flat.shapes
                .get_mut(index)
                .into_iter()
                .filter(|_| !self.fixed_shapes)
                .for_each(|shape| *shape = 1.0);
        }
        packed.refit(flat, data, weights, prior, FIRST_UPDATES)
    }
}

struct State {
    response: Response,
    /// η and θ for each column.
    columns: Vec<(f64, f64)>,
}

fn logistic(predictor: f64) -> f64 {
    (1.0 + (-predictor).exp()).recip()
}

impl State {
    /// The distribution of a column of counts. No count is impossible, even where its mean underflows.
    fn counts(&self, (predictor, shape): (f64, f64)) -> Count {
        let mean = predictor.exp().clamp(f64::MIN_POSITIVE, LARGEST);
        if self.response == Response::Poisson {
            Count::poisson(mean)
        } else {
            Count { mean, shape }
        }
    }
}

impl StateLaw for State {
    fn draw(&self, _observed: &[f64], random: &mut Random, row: &mut [f64]) {
        for (value, &column) in row.iter_mut().zip(&self.columns) {
            *value = match self.response {
                Response::Bernoulli => f64::from(random.random::<f64>() < logistic(column.0)),
                _ => self.counts(column).draw(random),
            };
        }
    }

    fn moments(&self) -> Moments {
        if self.response == Response::Bernoulli {
            return Moments::of_indicators(
                self.columns.iter().map(|column| logistic(column.0)).collect(),
            );
        }
        let (means, variances) =
            self.columns.iter().map(|&column| self.counts(column).moments()).unzip();
        Moments { means, variances }
    }

    fn marginals(&self, _row: &[f64], add: &mut Laws) {
        for (j, &column) in self.columns.iter().enumerate() {
            if self.response != Response::Bernoulli {
                add(j, 1.0, Box::new(self.counts(column)));
                continue;
            }
            for (bit, logit) in [(0.0, -column.0), (1.0, column.0)] {
                add(j, logistic(logit).max(f64::MIN_POSITIVE), Box::new(Point(bit)));
            }
        }
    }
}
