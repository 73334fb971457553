//! Quasi-Newton updates (L-BFGS), for when EM converges slowly, as it does when a variance tends to 0.

use estep_numeric::linalg::dot;

use crate::{Chart, Expectation, Model, Prior};

/// The steps after which a chart is out of date, and the curvature is measured afresh in a new one.
const MEMORY: usize = 200;
/// Fewer than `MEMORY` steps are kept if steps × coordinates would exceed this.
const MAX_HISTORY_ENTRIES: usize = 1 << 24;
/// Wolfe's conditions: a step must gain `LEAST_GAIN` of what the slope at its start predicts, and the
/// slope at its end should be at most `MOST_SLOPE` of that at its start.
const LEAST_GAIN: f64 = 1e-4;
const MOST_SLOPE: f64 = 0.9;
/// The most E-steps in one line search.
const TRIES: usize = 12;

/// A model with its E-step done.
pub(crate) struct Point<M: Model> {
    pub(crate) model: M,
    /// Absent only after the last update.
    pub(crate) expectation: Option<Expectation<M::Statistics>>,
    /// The objective without the log prior.
    pub(crate) data_term: f64,
    pub(crate) objective: f64,
    /// Whether the caller chose the prior.
    pub(crate) has_chosen_prior: bool,
}

impl<M: Model> Point<M> {
    /// What the search compares: the objective under a prior that the caller chose, and otherwise the
    /// objective without the log prior.
    pub(crate) fn merit(&self) -> f64 {
        if self.has_chosen_prior { self.objective } else { self.data_term }
    }
}

pub(crate) struct QuasiNewton<M: Model> {
    chart: Box<dyn Chart<M>>,
    at: Vec<f64>,
    gradient: Vec<f64>,
    /// Oldest first.
    steps: Vec<Step>,
}

/// One pair of L-BFGS: the step s, the decrease y of the gradient over that step, and sᵀ y.
struct Step {
    moved: Vec<f64>,
    gradient_fall: Vec<f64>,
    curvature: f64,
}

fn add(sum: &mut [f64], weight: f64, term: &[f64]) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += weight * term);
}

/// Turns a gradient into a step, by the two-loop recursion of L-BFGS (Nocedal, 1980).
///
/// The initial Hessian is the identity, since a chart's units are about one standard error. It is usual
/// to scale it by the curvature along the latest step. But in a narrow valley that is the largest
/// curvature, and steps in every other direction would be far too short.
fn direction(steps: &[Step], gradient: &[f64]) -> Vec<f64> {
    let (mut direction, mut weights) = (gradient.to_vec(), Vec::new());
    for step in steps.iter().rev() {
        let weight = dot(&step.moved, &direction) / step.curvature;
        add(&mut direction, -weight, &step.gradient_fall);
        weights.push(weight);
    }
    for (step, weight) in steps.iter().zip(weights.iter().rev()) {
        let weight = weight - dot(&step.gradient_fall, &direction) / step.curvature;
        add(&mut direction, weight, &step.moved);
    }
    direction
}

impl<M: Model> QuasiNewton<M> {
    /// Starts at this point, if its model has a chart.
    pub(crate) fn new(point: &Point<M>, prior: Option<&Prior>) -> Option<Self> {
        let statistics = &point.expectation.as_ref()?.statistics;
        let chart = point.model.chart(statistics, prior).filter(|chart| chart.dimension() > 0)?;
        let at = vec![0.0; chart.dimension()];
        let gradient = chart.gradient(&at, &point.model, statistics);
        Some(Self { chart, at, gradient, steps: Vec::new() })
    }

    /// Whether the next step from this point, which the last one reached, should use this chart.
    pub(crate) fn serves(&self, Point { model, expectation, .. }: &Point<M>) -> bool {
        self.steps.len() < MEMORY.min(MAX_HISTORY_ENTRIES / self.at.len()).max(3)
            && expectation
                .as_ref()
                .is_some_and(|expected| self.chart.serves(&self.at, model, &expected.statistics))
    }

    /// |g|²/2, the gain that a quadratic with unit curvature predicts. It holds in a new chart.
    pub(crate) fn predicted_gain(&self) -> f64 {
        0.5 * dot(&self.gradient, &self.gradient)
    }

    /// One L-BFGS step with a line search: a point whose objective is above `objective`, that of the
    /// current point. It is `None` if the line search fails, or if the gradient predicts a gain of no more
    /// than `negligible` nats.
    pub(crate) fn step(
        &mut self,
        objective: f64,
        negligible: f64,
        evaluate: &mut dyn FnMut(M) -> Option<Point<M>>,
    ) -> Option<Point<M>> {
        let direction = direction(&self.steps, &self.gradient);
        let slope = dot(&self.gradient, &direction);

        let mut best: Option<(Point<M>, Vec<f64>, Vec<f64>)> = None;
        let (mut length, mut tries, mut may_grow) = (1.0, 0, true);
        while tries < TRIES && slope.is_finite() && length * slope > negligible {
            let at: Vec<f64> =
                self.at.iter().zip(&direction).map(|(x, d)| x + length * d).collect();
            let model = self.chart.model(&at);
            tries += usize::from(model.is_ok());
            let point = model.ok().and_then(&mut *evaluate);
            let gain = point.as_ref().map(|point| point.objective - objective);
            let least_gain =
                best.as_ref().map_or(LEAST_GAIN * length * slope, |b| b.0.objective - objective);
            match point.filter(|_| gain > Some(least_gain)) {
                Some(point) => {
                    let statistics = &point.expectation.as_ref()?.statistics;
                    let gradient = self.chart.gradient(&at, &point.model, statistics);
                    let left = dot(&gradient, &direction) / slope;
                    best = Some((point, at, gradient));
                    if !(left > MOST_SLOPE && may_grow) {
                        break;
                    }
                    length *= 4.0;
                }
                None if best.is_some() => break,
                None => {
                    // Backtrack to the maximum of the quadratic that matches the initial slope and this
                    // gain.
                    let top = |gain: f64| 0.5 / (1.0 - gain / (length * slope));
                    length *= gain.map_or(0.5, |gain| top(gain).clamp(0.05, 0.5));
                    may_grow = false;
                }
            }
        }
        let (point, at, gradient) = best?;
        let (mut moved, mut gradient_fall) =
            (at.clone(), std::mem::replace(&mut self.gradient, gradient));
        add(&mut moved, -1.0, &std::mem::replace(&mut self.at, at));
        add(&mut gradient_fall, -1.0, &self.gradient);
        let curvature = dot(&moved, &gradient_fall);
        if curvature > f64::MIN_POSITIVE {
            self.steps.push(Step { moved, gradient_fall, curvature });
        }
        Some(point)
    }
}
