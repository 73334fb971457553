//! Quasi-Newton updates (BFGS), for where EM only creeps, as it does towards a variance of 0.

use estep_numeric::linalg::dot;

use crate::climb::Point;
use crate::{Chart, Model, Prior};

/// The steps after which a chart is out of date, and the curvature is measured afresh in a new one.
const MEMORY: usize = 200;
/// There are fewer if they would hold more numbers than this.
const MAX_NUMBERS: usize = 1 << 24;
/// Wolfe's conditions: a step gains this share of what its first slope promises, and leaves at most
/// the other share of that slope.
const LEAST_GAIN: f64 = 1e-4;
const MOST_SLOPE: f64 = 0.9;
/// The most E-steps in one line search.
const TRIES: usize = 12;

pub(crate) struct Finish<M: Model> {
    chart: Box<dyn Chart<M>>,
    at: Vec<f64>,
    gradient: Vec<f64>,
    /// Oldest first.
    steps: Vec<Step>,
}

/// A move s, the fall y in the gradient along it, and sᵀ y.
struct Step {
    moved: Vec<f64>,
    fall: Vec<f64>,
    curvature: f64,
}

fn add(sum: &mut [f64], weight: f64, term: &[f64]) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += weight * term);
}

/// Turns a gradient into a step, by Nocedal's two loops.
///
/// The curvature that no step has measured is the chart's, 1. It is usual to take that of the latest
/// step instead, but in a narrow valley that is the steepest, and every other direction then crawls.
fn direction(steps: &[Step], gradient: &[f64]) -> Vec<f64> {
    let (mut direction, mut weights) = (gradient.to_vec(), Vec::new());
    for step in steps.iter().rev() {
        let weight = dot(&step.moved, &direction) / step.curvature;
        add(&mut direction, -weight, &step.fall);
        weights.push(weight);
    }
    for (step, weight) in steps.iter().zip(weights.iter().rev()) {
        let weight = weight - dot(&step.fall, &direction) / step.curvature;
        add(&mut direction, weight, &step.moved);
    }
    direction
}

impl<M: Model> Finish<M> {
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
        self.steps.len() < MEMORY.min(MAX_NUMBERS / self.at.len()).max(3)
            && expectation
                .as_ref()
                .is_some_and(|own| self.chart.serves(&self.at, model, &own.statistics))
    }

    /// About the nats that are left to gain, if the chart is new.
    pub(crate) fn promise(&self) -> f64 {
        0.5 * dot(&self.gradient, &self.gradient)
    }

    /// A point above the latest, which had this `objective`. There is none if no more than
    /// `negligible` nats are in sight.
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
            let bar =
                best.as_ref().map_or(LEAST_GAIN * length * slope, |b| b.0.objective - objective);
            match point.filter(|_| gain > Some(bar)) {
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
                    // The top of the parabola that has the first slope and this gain.
                    let top = |gain: f64| 0.5 / (1.0 - gain / (length * slope));
                    length *= gain.map_or(0.5, |gain| top(gain).clamp(0.05, 0.5));
                    may_grow = false;
                }
            }
        }
        let (point, at, gradient) = best?;
        let (mut moved, mut fall) = (at.clone(), std::mem::replace(&mut self.gradient, gradient));
        add(&mut moved, -1.0, &std::mem::replace(&mut self.at, at));
        add(&mut fall, -1.0, &self.gradient);
        let curvature = dot(&moved, &fall);
        if curvature > f64::MIN_POSITIVE {
            self.steps.push(Step { moved, fall, curvature });
        }
        Some(point)
    }
}
