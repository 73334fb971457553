//! The starts of the search, and the default fit.

use std::f64::consts::TAU;

use estep_em::tuning::SERIES_WINDOW;
use estep_em::{Data, Effort, Em, Fit, Model, Moves, Plan, Problem, Random, Result, Source, Start};
use rand::RngExt;

use crate::model::PerParameter;
use crate::stationary::{Cycle, LEAST_DAMPING, MOST_DAMPING, orders};
use crate::{Shape, Structural};

/// The number of periods that are tried for a cycle, or for an autoregression with complex roots. They
/// are evenly spaced in their logarithm.
const PERIODS: usize = 24;
/// A starting cycle has the damping exp(−`BANDWIDTH` × frequency), so that its spectral peak is broad.
const BANDWIDTH: f64 = 0.15;
/// Where an autoregression starts as a slow cycle, the level's variance starts at this share of the
/// mean square of the differences, and the slope's at the square of this share. The trend would
/// otherwise absorb the cycle, and the search would stay at that local optimum.
const STIFFENING: f64 = 1e-4;
/// The most rows that are fetched from elsewhere, to choose a shape on.
const ROWS_TO_CHOOSE_ON: usize = 4 * SERIES_WINDOW;

impl Structural {
    /// The most likely model of this shape. All the sequences share its parameters, and each has a
    /// separate initial state. The last [`Shape::drifting`] inputs of the data are those that drift.
    ///
    /// Where the shape has `Auto`, the fit first chooses one that has not. See [`Self::shape`].
    pub fn fit(shape: &Shape, data: Data<'_>, em: &Em) -> Result<Fit<Self>> {
        let mut shape = shape.supported_by(data.rows() as f64 / data.sequences().count() as f64)?;
        if shape.has_auto() {
            shape = shape.chosen(data, !data.values().iter().any(|&value| value <= 0.0), em);
        }
        em.fit(&Self::new(&shape, data.input_columns())?, data)
    }

    /// [`Self::fit`] for data that are elsewhere, such as in [`Chunks`](crate::Chunks).
    pub fn fit_from(shape: &Shape, source: &dyn Source<Self>, em: &Em) -> Result<Fit<Self>> {
        let survey = source.survey()?;
        let inputs = survey.outline().input_columns;
        let (plain, prior) = (Self::new(&shape.simplest(), inputs)?, survey.prior());
        let mut supported = shape.settled()?;
        if shape.supported_by(1.0)? != supported {
            // The harmonics depend on the length of the sequences, which a survey does not give.
            let sizes = source.expect(&plain, 1.0)?.statistics;
            supported = shape.supported_by(sizes.rows / sizes.sequences)?;
        }
        if shape.has_auto() {
            let plan = Plan { model: &plain, fitted: false, rows: ROWS_TO_CHOOSE_ON, seed: 0 };
            let sample = source.sample(&plan)?.into_rows();
            let is_positive = prior.columns()[0].range[0] > 0.0;
            supported = supported.chosen(sample.data()?.unweighted(), is_positive, em);
        }
        em.fit_from(&Self::new(&supported, inputs)?, source, &prior)
    }

    /// This template, with the `drawn` values for the parameters that it does not hold.
    fn with_free(&self, mut drawn: PerParameter<f64>) -> Result<Self> {
        let PerParameter { variances, coefficients, cycle, autoregression, damping } = &mut drawn;
        let parts = [variances, coefficients, cycle, autoregression, damping].into_iter().flatten();
        let template = self.values.parts().concat().into_iter().zip(self.held.parts().concat());
        parts
            .zip(template)
            .filter(|(_, (_, held))| *held)
            .for_each(|(value, (kept, _))| *value = kept);
        self.with_values(drawn)
    }

    /// Makes the autoregression an AR(2) whose complex roots have the period and the damping of
    /// `cycle`. `scale` is the mean square of the series' first differences. The AR(2) and the
    /// irregular each get half of it, and the trend is nearly deterministic.
    fn set_complex_roots(&self, drawn: &mut PerParameter<f64>, cycle: Cycle, scale: f64) {
        let Some(block) = &self.layout.autoregression else { return };
        let [first, second] =
            [2.0 * cycle.damping * cycle.frequency().cos(), -cycle.damping.powi(2)];
        drawn.autoregression.fill(0.0);
        drawn.autoregression[..2].copy_from_slice(&[first, second]);
        // With disturbances of variance 1, the first differences of this AR(2) have the variance
        // 2 / ((1 + φ₂) (1 + φ₁ − φ₂)), where φ₁ is `first` and φ₂ is `second`.
        drawn.variances[block.term] = 0.25 * scale * (1.0 + second) * (1.0 + first - second);
        drawn.variances[0] = 0.25 * scale;
        for (term, variance) in self.layout.terms.iter().zip(&mut drawn.variances) {
            if let Some(power) = ["level", "slope"].iter().position(|&name| name == term.name) {
                *variance = scale * STIFFENING.powi(power as i32 + 1);
            }
        }
    }

    /// The log-likelihood once the coefficients and the scale are at their best.
    fn profile_likelihood(&self, problem: &Problem<Self>) -> Result<f64> {
        let statistics = self.e_step(problem.prepared, 1.0)?.statistics;
        self.m_step(&statistics, Some(problem.prior))?.objective(problem.prepared, 1.0)
    }
}

impl Start for Structural {
    fn window(&self) -> usize {
        SERIES_WINDOW
    }

    fn effort(&self, _: Data<'_>) -> Effort {
        let states = (self.layout.states + self.coefficients().len()) as f64;
        let stationary = self.dynamics.nrows() as f64;
        let per_row = 300.0 + (5.0 + stationary) * states * (states + 10.0);
        // Each variance gets a start in which it is the largest, and a random one. Cycles and
        // autoregressions have further local optima.
        let patience = self.layout.terms.len() * (2 + self.layout.blocks().count());
        Effort { per_row, per_update: 30_000.0, chance: 1.0, patience }
    }

    /// With no cycle, autoregression or drifting coefficient, local optima differ in which variance is
    /// zero. So a fit in which all variances are positive needs no more starts.
    fn moves(&self, _: &Problem<Self>, _: &mut Random) -> Result<Moves<Self>> {
        let is_plain = self.layout.drifting.is_empty() && self.layout.blocks().count() == 0;
        let settled = is_plain && self.values.variances.iter().all(|&variance| variance > 0.0);
        Ok(Moves { starts: Vec::new(), settled })
    }

    /// Local optima differ in which component explains the variance of the series' first differences.
    /// So the first start shares that variance equally, each of the next gives most of it to one
    /// component, and the rest are random.
    fn draw(&self, problem: &Problem<Self>, index: usize, random: &mut Random) -> Result<Self> {
        let (data, layout, mut drawn) = (problem.data, &self.layout, self.values.clone());
        let seen = || (0..data.rows()).filter(|&row| !data.is_blank(row));
        let mean_square = |values: &mut dyn Iterator<Item = f64>| {
            let (count, sum) =
                values.fold((0.0, 0.0), |(count, sum), x| (count + 1.0, sum + x * x));
            Some(sum / count).filter(|mean: &f64| mean.is_normal())
        };
        let mut changes = seen()
            .zip(seen().skip(1))
            .map(|(a, b)| self.transformed(data, b) - self.transformed(data, a));
        let scale = mean_square(&mut changes).unwrap_or(self.spread(problem.prior).powi(2));

        let terms = layout.terms.len();
        for (term, variance) in drawn.variances.iter_mut().enumerate() {
            let share = match index {
                0 => 0.2,
                _ if index <= terms => [0.003, 1.0][usize::from(term == index % terms)],
                _ => 10f64.powf(random.random_range(-5.0..0.0)),
            };
            // The drifting coefficients are the last terms, and their inputs are the last inputs.
            let input = data.input_columns().checked_sub(terms - term);
            let size = (input.filter(|_| terms - term <= layout.drifting.len()))
                .and_then(|input| mean_square(&mut seen().map(|row| data.input(row)[input])));
            let shocks = layout.terms[term].shocks.len().max(1) as f64;
            *variance = scale * share / (shocks * size.unwrap_or(1.0));
        }
        if let Some(block) = &layout.damped_slope {
            // Its share is that of the slope itself, and not of its disturbances.
            drawn.damping[0] =
                if index <= terms { 0.9 } else { random.random_range(LEAST_DAMPING..MOST_DAMPING) };
            drawn.variances[block.term] *= 1.0 - drawn.damping[0].powi(2);
        }
        let partial = |lag: usize| match (index, lag) {
            (0, 0) => 0.5,
            (0, _) => 0.0,
            (_, 0) => random.random_range(-0.7..1.0),
            _ => random.random_range(-0.9..0.9) / lag as f64,
        };
        let partials: Vec<f64> = (0..drawn.autoregression.len()).map(partial).collect();
        drawn.autoregression = orders(&partials).swap_remove(partials.len());
        // A cycle takes the best period of a grid in every other start, and otherwise a random period.
        // In every third start, an autoregression of order 2 or more takes the best period of the grid,
        // as a pair of complex roots.
        let has_complex_roots = drawn.autoregression.len() >= 2 && index % 3 == 1;
        if drawn.cycle.is_empty() && !has_complex_roots {
            return self.with_free(drawn);
        }
        let longest = data.sequences().map(|rows| rows.len()).max().unwrap_or(0).max(8) as f64;
        let period = |share: f64| 2.1 * (longest / 2.1).powf(share);
        let damping = |period: f64| (-BANDWIDTH * TAU / period).exp();
        let (count, offset) = (
            if has_complex_roots || index.is_multiple_of(2) { PERIODS } else { 1 },
            random.random::<f64>(),
        );
        if has_complex_roots && !drawn.cycle.is_empty() {
            let period = period(random.random());
            drawn.cycle = vec![period, damping(period)];
        }
        let mut best: Option<(f64, Self)> = None;
        for step in 0..count {
            let (period, mut drawn) =
                (period((step as f64 + offset) / count as f64), drawn.clone());
            match has_complex_roots {
                true => self.set_complex_roots(
                    &mut drawn,
                    Cycle { period, damping: damping(period) },
                    scale,
                ),
                false => drawn.cycle = vec![period, damping(period)],
            }
            let start = self.with_free(drawn)?;
            let likelihood = start.profile_likelihood(problem)?;
            best = best.filter(|best| best.0 >= likelihood).or(Some((likelihood, start)));
        }
        Ok(best.expect("a period was tried").1)
    }
}
