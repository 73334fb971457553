//! [`Student`] as a [`Family`].

use estep_family::faer::MatRef;
use estep_family::parts::Packed;
use estep_family::{
    Assessment, Block, Coordinates, Cost, Data, Family, Moments, Prior, PriorUses, Random, Result,
    StateLaw, Strip,
};
use rand_distr::{Distribution, Gamma};

use super::degrees::{self, ScaleSums, log_constant};
use super::{LIMITS, Student, StudentStatistics};
use crate::scale_mixture::ScaleMixture;

/// The M-steps of a start. The first fits a Gaussian, and the others lower the weights of outliers.
pub(super) const FIRST_UPDATES: usize = 3;

/// Sets `cells` to the number of cells that are present in each row.
fn count_cells(block: &Block, cells: &mut Strip) {
    cells.fill(block.width() as f64);
    for &slot in block.partial() {
        let row = block.row(slot);
        cells[slot] = row.iter().filter(|x| !x.is_nan()).count() as f64;
    }
}

impl Student {
    /// Adds the rows with their `weights` w, and sets `scaled` to w u.
    pub(super) fn add(
        &self,
        block: &mut Block,
        weights: &[Strip],
        scaled: &mut [Strip],
        sums: &mut StudentStatistics,
    ) {
        let cells = &mut Strip::default();
        count_cells(block, cells);
        self.normal.densities(block, scaled, Some(&mut []));
        for (k, (scaled, state)) in scaled.iter_mut().zip(&mut sums.scales).enumerate() {
            degrees::reweigh(block.len(), self.degrees[k], cells, &weights[k], scaled, state);
            for &slot in block.partial() {
                state.weights[cells[slot] as usize] += weights[k][slot];
            }
        }
        // Given u, the missing cells have the conditional covariance V/u. The u cancels against the weight
        // w u, so V is weighted by w alone.
        self.normal.add(block, scaled, weights, &mut sums.normal);
    }
}

impl Family for Student {
    type Statistics = StudentStatistics;
    type Packed = ();

    fn states(&self) -> usize {
        self.normal.states()
    }

    fn columns(&self) -> usize {
        self.normal.columns()
    }

    fn parameters(&self) -> usize {
        self.normal.parameters() + if self.fixed_degrees { 0 } else { self.states() }
    }

    fn log_densities(&self, block: &mut Block, out: &mut [Strip]) {
        block.with_scratch(|block, strips: &mut Vec<Strip>| {
            let [cells, constants @ ..] = Strip::reuse(strips, 1 + out.len()) else { return };
            count_cells(block, cells);
            self.normal.densities(block, out, Some(constants));
            for ((strip, constants), &degrees) in out.iter_mut().zip(constants).zip(&self.degrees) {
                let whole = log_constant(degrees, self.columns() as f64);
                constants.iter_mut().for_each(|constant| *constant += whole);
                for &slot in block.partial() {
                    constants[slot] += log_constant(degrees, cells[slot]) - whole;
                }
                degrees::log_densities(block.len(), degrees, cells, constants, strip);
            }
        });
    }

    fn zero(&self) -> StudentStatistics {
        let state = ScaleSums { weights: vec![0.0; self.columns() + 1], scaled: 0.0, logs: 0.0 };
        StudentStatistics { normal: self.normal.zero(), scales: vec![state; self.states()] }
    }

    fn accumulate(&self, block: &mut Block, weights: &[Strip], sums: &mut StudentStatistics) {
        block.with_scratch(|block, strips: &mut Vec<Strip>| {
            self.add(block, weights, Strip::reuse(strips, weights.len()), sums);
        });
    }

    fn update(&self, sums: &StudentStatistics, prior: Option<&Prior>) -> Result<Self> {
        let total: f64 = sums.scales.iter().map(ScaleSums::weight).sum();
        let step = |(state, &old): (&ScaleSums, &f64)| {
            if self.fixed_degrees || state.weight() <= f64::EPSILON * total {
                return (old, 1.0);
            }
            let new = state.best_degrees(old);
            (new, state.factor(old, new))
        };
        let (degrees, factors): (_, Vec<_>) =
            sums.scales.iter().zip(&self.degrees).map(step).unzip();
        let normal = sums.normal.with_weights(sums.scales.iter().map(ScaleSums::weight));
        let scaled = sums.scales.iter().zip(&factors).map(|(state, c)| [*c, state.scaled]);
        let normal = self.normal.update(&self.normal.scaled(normal, scaled), prior)?;
        Ok(Self { normal, degrees, ..*self })
    }

    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        self.normal.sample(state, random, row);
        let shape = 0.5 * self.degrees[state];
        let u = Gamma::new(shape, shape.recip()).map_or(1.0, |weights| weights.sample(random));
        for (x, mean) in row.iter_mut().zip(self.means().row(state).iter()) {
            *x = mean + (*x - mean) / u.sqrt();
        }
    }

    /// The variances are infinite up to ν = 2. Up to ν = 1 the centre stands in for the mean.
    fn moments(&self, state: usize) -> Moments {
        let (mut moments, degrees) = (self.normal.moments(state), self.degrees[state]);
        let inflation = degrees / (degrees - 2.0).max(0.0);
        moments.variances.iter_mut().for_each(|variance| *variance *= inflation);
        moments
    }

    fn law(&self, state: usize, _inputs: &[f64]) -> Box<dyn StateLaw + '_> {
        Box::new(self.shifted(state, Vec::new()))
    }

    fn gradient(&self, sums: &StudentStatistics, out: &mut Vec<f64>) {
        let counts: Vec<f64> = sums.scales.iter().map(ScaleSums::weight).collect();
        self.normal.add_gradient(&sums.normal, Some(&counts), out);
        out.extend(
            sums.scales
                .iter()
                .zip(&self.degrees)
                .map(|(state, &degrees)| state.derivative(degrees, 1.0)),
        );
    }

    fn prior_uses(&self, uses: &mut PriorUses) {
        self.normal.covariance_uses(uses);
        uses.has_other_means("student");
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        self.normal.log_prior(prior)
    }

    /// The Gaussian's coordinates, and then 1/√ν. On that scale EM approaches the normal limit at a steady
    /// rate.
    fn coordinates(&self, out: &mut Coordinates) {
        self.normal.coordinates(out);
        if !self.fixed_degrees {
            out.extend(self.degrees.iter().map(|degrees| degrees.sqrt().recip()), 1.0);
        }
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        let normal = self.normal.with_coordinates(values)?;
        let moved = |&old: &f64| match self.fixed_degrees {
            true => old,
            false => values.next().map_or(old, |root| root.powi(-2).clamp(LIMITS[0], LIMITS[1])),
        };
        Ok(Self { normal, degrees: self.degrees.iter().map(moved).collect(), ..*self })
    }

    fn assess(&self, sums: &StudentStatistics, prior: &Prior) -> Assessment {
        self.normal
            .assess(&sums.normal.with_weights(sums.scales.iter().map(ScaleSums::weight)), prior)
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let degrees = order.iter().map(|&state| self.degrees[state]).collect();
        Some(Self { normal: self.normal.reordered(order)?, degrees, ..*self })
    }

    fn cost(&self) -> Cost {
        let (normal, states) = (self.normal.cost(), self.states() as f64);
        Cost {
            per_row: 1.5 * normal.per_row + 10.0 * states,
            per_gap: 1.5 * normal.per_gap + 150.0 * states,
            per_update: normal.per_update + 4000.0 * states,
        }
    }

    /// A state may be given rows far from its old mean, which would all count as outliers. So a Gaussian is
    /// fitted to them first.
    fn assigned(
        &self,
        data: Data<'_>,
        packed: &Packed<()>,
        weights: MatRef<'_, f64>,
        prior: &Prior,
        random: &mut Random,
    ) -> Result<Self> {
        let normal = self.normal.assigned(data, packed, weights, prior, random)?;
        let is_new: Vec<bool> =
            weights.col_iter().map(|column| column.iter().any(|&w| w > 0.0)).collect();
        packed.refit(self.restarted(normal, &is_new), data, weights, prior, FIRST_UPDATES - 1)
    }
}
