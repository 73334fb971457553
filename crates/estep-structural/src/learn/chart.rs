//! The parameterisation in which the quasi-Newton steps are taken. A *chart* is a set of local
//! coordinates around one model, each in units of about one standard error.
//!
//! For a variance q, let N be the disturbance smoother's N (Durbin and Koopman, §4.5), summed over all
//! the disturbances that have this variance. Then q N is about the effective number of them that the
//! data can estimate. For q above 1 / N the log-likelihood is nearly quadratic in ln q, and below that
//! in q itself, so the coordinate is ln(q + 1 / N). A step that would make q negative stops at 0. A
//! variance at 0 has no coordinate until the derivative in it is positive.

use std::f64::consts::{PI, TAU};

use estep_em::{Chart, Error, Prior, Result};

use super::StructuralStatistics;
use super::m_step::Regression;
use crate::Structural;
use crate::stationary::{MARGIN, damping_range, orders, partial_correlations, partial_gradient};

/// The most that a step may change a logarithm or a logit.
const REACH: f64 = 6.0;
/// A chart is rebuilt once any of the `effective_sizes`, which set its units, has changed by this
/// factor.
const STALE: f64 = 8.0;
/// Variances that are all too large or too small by more than this factor are left to the M-step.
const MISSCALED: f64 = 8.0;

struct Variance {
    term: usize,
    /// The variance below which the data can hardly tell it from 0.
    resolution: f64,
    /// About one standard error of ln(q + resolution).
    unit: f64,
}

impl Variance {
    fn new(model: &Structural, statistics: &StructuralStatistics, term: usize) -> Self {
        let (variance, information) = (model.values.variances[term], statistics.information[term]);
        // The irregular is estimated from every row. Any other variance is estimated from about q N
        // disturbances. `spread` is that effective sample size.
        let (spread, resolution) = match term {
            0 => (statistics.residual_degrees, statistics.residual_degrees.sqrt() / information),
            _ => (1.0 + variance * information, 1.0 / information),
        };
        Self {
            term,
            resolution,
            unit: (2.0 * spread).sqrt() / (information * (variance + resolution)),
        }
    }

    /// The derivative of the log-likelihood in this variance's coordinate, at `model`.
    fn derivative(&self, model: &Structural, statistics: &StructuralStatistics) -> f64 {
        statistics.derivative(self.term)
            * (model.values.variances[self.term] + self.resolution)
            * self.unit
    }
}

/// A parameter between two bounds, whose coordinate is the logit of (value − `low`) / `width`.
struct Bounded {
    low: f64,
    width: f64,
    logit: f64,
    unit: f64,
}

impl Bounded {
    /// `error` is about one standard error of the number.
    fn new(value: f64, [low, high]: [f64; 2], error: f64) -> Self {
        let (below, above, width) = (value - low, high - value, high - low);
        let unit = (error * width / (below * above)).min(1.0);
        Self { low, width, logit: (below / above).ln(), unit }
    }

    /// The number at a coordinate, and its derivative there.
    fn at(&self, step: f64) -> (f64, f64) {
        let most = -MARGIN.ln().min(-self.logit.abs());
        let logit = self.logit + self.unit * step;
        let share = 1.0 / (1.0 + (-logit.clamp(-most, most)).exp());
        let derivative = if logit.abs() <= most { share * (1.0 - share) * self.unit } else { 0.0 };
        (self.low + self.width * share, self.width * derivative)
    }
}

/// The damping of a slope. Like a variance, it stops at an end of its range, and has no coordinate
/// there until the derivative points inwards.
struct Damping {
    logit: Bounded,
    range: [f64; 2],
    /// The slope's place among the stationary states.
    state: usize,
}

impl Damping {
    /// It is `None` if there is none that a fit may change.
    fn new(model: &Structural, statistics: &StructuralStatistics) -> Option<Self> {
        let block = model.layout.damped_slope.as_ref().filter(|_| !model.held.damping[0])?;
        let (damping, size) = (model.damping()?, effective_sizes(model, statistics)[block.term]);
        let logit = Bounded::new(damping, [0.0, 1.0], ((1.0 - damping * damping) / size).sqrt());
        Some(Self { logit, range: damping_range(damping), state: block.states.start })
    }

    /// The damping at a coordinate, and its derivative there.
    fn at(&self, step: f64) -> (f64, f64) {
        let (free, derivative) = self.logit.at(step);
        let damping = free.clamp(self.range[0], self.range[1]);
        (damping, if (damping - free).abs() > MARGIN { 0.0 } else { derivative })
    }

    /// If `model` is at an end of the range, the derivative of the log-likelihood in the direction
    /// that leads inside.
    fn inward(&self, model: &Structural, statistics: &StructuralStatistics) -> Option<f64> {
        let end = self.range.iter().position(|&end| Some(end) == model.damping())?;
        let in_damping = model.dynamics_gradient(statistics)[(self.state, self.state)];
        Some([1.0, -1.0][end] * in_damping * self.logit.at(0.0).1)
    }
}

/// The coordinates are those of the variances, the cycle, the autoregression, the damping of the slope
/// and the coefficients.
pub(super) struct StructuralChart {
    origin: Structural,
    /// The [`effective_sizes`] that the units were set by.
    sizes: Vec<f64>,
    variances: Vec<Variance>,
    /// The frequency and the damping, with their places among the cycle's parameters.
    cycle: Vec<(usize, Bounded)>,
    partials: Vec<Bounded>,
    damping: Option<Damping>,
    regression: Regression,
    prior: Option<Prior>,
}

/// For each variance q, the effective number 1 + q N of its disturbances that the data can estimate. If
/// there is a cycle, one more entry follows: the number of rows over which it keeps its phase, which is
/// about 1 / (1 − damping) but no more than the length of a sequence.
fn effective_sizes(model: &Structural, statistics: &StructuralStatistics) -> Vec<f64> {
    let variances = model.values.variances.iter().zip(&statistics.information);
    let rows = statistics.observations / statistics.sequences;
    let memory = model.cycle().map(|cycle| 1.0 / (1.0 - cycle.damping + 1.0 / rows));
    variances.map(|(q, information)| 1.0 + (q * information).max(0.0)).chain(memory).collect()
}

/// The variances that a fit may change, and that the data say something of.
fn free_variances(model: &Structural, statistics: &StructuralStatistics) -> Vec<Variance> {
    let terms = (0..model.held.variances.len()).filter(|&term| !model.held.variances[term]);
    let variances = terms.map(|term| Variance::new(model, statistics, term));
    variances
        .filter(|variance| variance.resolution > 0.0 && variance.resolution.is_finite())
        .collect()
}

impl StructuralChart {
    pub(super) fn new(
        model: &Structural,
        statistics: &StructuralStatistics,
        prior: Option<&Prior>,
    ) -> Option<Self> {
        if !is_scaled(model, statistics, prior) {
            return None;
        }
        let (layout, sizes) = (&model.layout, effective_sizes(model, statistics));
        let mut variances = free_variances(model, statistics);
        variances.retain(|free| {
            model.values.variances[free.term] > 0.0 || statistics.derivative(free.term) > 0.0
        });

        let (mut cycle, mut partials) = (Vec::new(), Vec::new());
        if let Some((current, block)) = model.cycle().zip(layout.cycle.as_ref()) {
            let error = 1.0 / (sizes[sizes.len() - 1] * sizes[block.term].sqrt());
            cycle.push((0, Bounded::new(current.frequency(), [0.0, PI], error)));
            cycle.push((1, Bounded::new(current.damping, [0.0, 1.0], error)));
            cycle.retain(|(place, _)| !model.held.cycle[*place]);
        }
        if let Some(block) =
            layout.autoregression.as_ref().filter(|_| !model.held.autoregression[0])
        {
            let error = |partial: f64| ((1.0 - partial * partial) / sizes[block.term]).sqrt();
            let each = partial_correlations(model.autoregression()).into_iter();
            partials.extend(each.map(|partial| Bounded::new(partial, [-1.0, 1.0], error(partial))));
        }
        let damping = Damping::new(model, statistics).filter(|free| {
            free.inward(model, statistics).is_none_or(|derivative| derivative > 0.0)
        });
        let (origin, regression) = (model.clone(), Regression::new(model, statistics));
        Some(Self {
            origin,
            sizes,
            variances,
            cycle,
            partials,
            damping,
            regression,
            prior: prior.cloned(),
        })
    }

    fn split<'a>(&self, at: &'a [f64]) -> [&'a [f64]; 5] {
        let (variances, rest) = at.split_at(self.variances.len());
        let (cycle, rest) = rest.split_at(self.cycle.len());
        let (partials, rest) = rest.split_at(self.partials.len());
        let (damping, coefficients) = rest.split_at(self.damping.iter().len());
        [variances, cycle, partials, damping, coefficients]
    }
}

/// Whether quasi-Newton steps can be used: the best common factor for the variances is within
/// `MISSCALED` of 1, some degrees of freedom are left, and the series is not fitted exactly.
fn is_scaled(model: &Structural, statistics: &StructuralStatistics, prior: Option<&Prior>) -> bool {
    let is_near = (1.0 / MISSCALED..MISSCALED).contains(&model.best_scale(statistics, 0.0));
    statistics.residual_degrees > 0.0 && is_near && !statistics.is_collapsed(model, prior)
}

impl Chart<Structural> for StructuralChart {
    fn dimension(&self) -> usize {
        self.variances.len()
            + self.cycle.len()
            + self.partials.len()
            + self.damping.iter().len()
            + self.regression.whitener.nrows()
    }

    fn model(&self, at: &[f64]) -> Result<Structural> {
        let bounded = self.cycle.iter().map(|(_, bounded)| bounded).chain(&self.partials);
        let bounded = bounded.chain(self.damping.iter().map(|free| &free.logit));
        let units =
            self.variances.iter().map(|free| free.unit).chain(bounded.map(|bounded| bounded.unit));
        if units.zip(at).any(|(unit, step)| (unit * step).abs() > REACH) {
            return Err(Error::Overflow("a step".into()));
        }
        let ([variances, cycle, partials, damping, coefficients], mut values) =
            (self.split(at), self.origin.values.clone());
        for (free, step) in self.variances.iter().zip(variances) {
            let variance = &mut values.variances[free.term];
            *variance =
                (*variance + (*variance + free.resolution) * (free.unit * step).exp_m1()).max(0.0);
        }
        for ((place, bounded), &step) in self.cycle.iter().zip(cycle) {
            values.cycle[*place] =
                if *place == 0 { TAU / bounded.at(step).0 } else { bounded.at(step).0 };
        }
        if !partials.is_empty() {
            let each =
                self.partials.iter().zip(partials).map(|(bounded, &step)| bounded.at(step).0);
            values.autoregression = orders(&Vec::from_iter(each)).swap_remove(partials.len());
        }
        if let Some(free) = &self.damping {
            values.damping[0] = free.at(damping[0]).0;
        }
        self.regression.apply(coefficients, &mut values.coefficients);
        self.origin.with_values(values)
    }

    fn gradient(
        &self,
        at: &[f64],
        model: &Structural,
        statistics: &StructuralStatistics,
    ) -> Vec<f64> {
        let ([variances, cycle, partials, damping, _], mut gradient) = (self.split(at), Vec::new());
        for (free, &step) in self.variances.iter().zip(variances) {
            let is_stopped = model.values.variances[free.term] == 0.0 && step < 0.0;
            gradient.push(if is_stopped { 0.0 } else { free.derivative(model, statistics) });
        }
        let in_dynamics = model.dynamics_gradient(statistics);
        if let Some(derivatives) =
            model.cycle().map(|cycle| cycle.derivatives(in_dynamics.as_ref()))
        {
            let each = self.cycle.iter().zip(cycle);
            gradient.extend(
                each.map(|((place, bounded), &step)| derivatives[*place] * bounded.at(step).1),
            );
        }
        if let Some(block) = model.layout.autoregression.as_ref().filter(|_| !partials.is_empty()) {
            let (values, scales): (Vec<f64>, Vec<f64>) =
                self.partials.iter().zip(partials).map(|(bounded, &step)| bounded.at(step)).unzip();
            let in_lags =
                block.states.clone().map(|j| in_dynamics[(block.states.start, j)]).collect();
            gradient
                .extend(partial_gradient(&values, in_lags).iter().zip(scales).map(|(a, b)| a * b));
        }
        if let Some(free) = &self.damping {
            gradient.push(in_dynamics[(free.state, free.state)] * free.at(damping[0]).1);
        }
        gradient.extend(self.regression.gradient(statistics));
        gradient
    }

    /// The chart must be rebuilt if a variance has reached 0, or one at 0 now has the largest
    /// derivative. The same holds for a damping at an end of its range. It must also be rebuilt if the
    /// units are out of date, or a coordinate has moved by half of [`REACH`].
    fn serves(&self, at: &[f64], model: &Structural, statistics: &StructuralStatistics) -> bool {
        let steepest = self.gradient(at, model, statistics).iter().fold(0.0, |a, b| b.abs().max(a));
        let is_rightly_placed =
            |free: &Variance| match self.variances.iter().any(|v| v.term == free.term) {
                true => model.values.variances[free.term] > 0.0,
                false => free.derivative(model, statistics) <= steepest,
            };
        let inward =
            Damping::new(model, statistics).and_then(|free| free.inward(model, statistics));
        let now = effective_sizes(model, statistics);
        now.iter().zip(&self.sizes).all(|(now, then)| (1.0 / STALE..STALE).contains(&(now / then)))
            && free_variances(model, statistics).iter().all(is_rightly_placed)
            && inward.is_none_or(|derivative| self.damping.is_none() && derivative <= steepest)
            && is_scaled(model, statistics, self.prior.as_ref())
            && self.model(&at.iter().map(|step| 2.0 * step).collect::<Vec<_>>()).is_ok()
    }
}
