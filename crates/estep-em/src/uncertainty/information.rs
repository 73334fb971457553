//! The observed information: minus the Hessian of the log-likelihood, by central differences of the
//! exact gradient.
//!
//! It is scaled to a unit diagonal and decomposed into eigenvectors. A direction is determined if its
//! eigenvalue is larger than errors could make a zero eigenvalue. Two kinds of error are measured:
//!
//! - Rounding and truncation, which show as asymmetry in the matrix of differences.
//! - The gradient that the fit has left. Along a curved ridge of equal likelihood, it gives a false
//!   curvature in proportion to its size. Where that matters, Newton steps remove the gradient first.

use estep_numeric::linalg::{dot, product, symmetric_eigen};
use faer::{ColRef, Mat, MatRef};

use crate::{Domain, Parameters, Result};

/// The step of a difference, in the units of a chart.
const STEP: f64 = 1e-4;
/// If a difference step is longer than `MARGIN` times this many standard errors, it is shortened to this
/// many.
const MOST_ERRORS: f64 = 0.03;
/// If the relative rounding error of the differences exceeds this, longer steps are tried.
const NOISY: f64 = 1e-5;
/// An eigenvalue counts as positive if it is this many times its estimated error. If every eigenvalue is
/// `MARGIN`² times the error due to the remaining gradient, no Newton steps are needed.
const MARGIN: f64 = 10.0;
/// The least eigenvalue that counts. It stands for a standard error 10⁴ times what it would be if all
/// other parameters were known.
const LEAST_EIGENVALUE: f64 = 1e-8;
/// A value is at its bound if it is nearer to it than this many standard errors.
const NEAR: f64 = 0.1;
/// The most that the flat directions may add to a variance, as a share of it.
const FLAT_SHARE: f64 = 0.05;
const ROUNDS: usize = 5;
const NEWTON_STEPS: usize = 12;

/// How far below the maximum a fit's log-likelihood may be, in nats: 0.5, which is the loss at a distance
/// of one standard error, plus an allowance for the stopping tolerance.
pub(super) fn most_gain(observations: f64) -> f64 {
    0.5 + 1e-6 * observations
}

/// A point of a chart.
#[derive(Clone)]
pub(super) struct Point {
    at: Vec<f64>,
    objective: f64,
    gradient: Vec<f64>,
    /// The entries of all fields.
    values: Vec<f64>,
    /// The rounding error of each real entry, which matters if it is far from 0 compared with its
    /// standard error.
    roundings: Vec<f64>,
}

impl Point {
    /// The point with its log-likelihood and gradient multiplied by `scale`, or `None` if either is not
    /// finite.
    pub(super) fn new(
        at: &[f64],
        objective: f64,
        mut gradient: Vec<f64>,
        scale: f64,
        parameters: &Parameters,
    ) -> Option<Self> {
        gradient.iter_mut().for_each(|slope| *slope *= scale);
        let (mut values, mut roundings) = (Vec::new(), Vec::new());
        for field in &parameters.fields {
            let share = f64::EPSILON * f64::from(field.spec.domain == Domain::Real);
            values.extend(&field.values);
            roundings.extend(field.values.iter().map(|value| share * value.abs()));
        }
        let is_finite = objective.is_finite() && gradient.iter().all(|slope| slope.is_finite());
        let (at, objective) = (at.to_vec(), scale * objective);
        is_finite.then_some(Self { at, objective, gradient, values, roundings })
    }
}

/// Takes an E-step at a point, unless there is no model there.
type Evaluate<'a> = &'a dyn Fn(&[f64]) -> Result<Option<Point>>;

#[derive(Clone, Debug, Default)]
pub(super) struct Information {
    /// The coordinates that are not held at a bound.
    active: Vec<usize>,
    /// For each active coordinate, its standard error if all others were known, but at most one unit of the
    /// chart. The fields below are in these units.
    units: Vec<f64>,
    dimension: usize,
    /// For each entry, its derivative in each active coordinate that moves it.
    jacobian: Vec<Vec<(usize, f64)>>,
    /// For each entry, the norm of its second derivatives in those coordinates.
    second_derivatives: Vec<f64>,
    eigenvalues: Vec<f64>,
    /// The matrix of eigenvectors, with a row for each active coordinate.
    eigenvectors: Vec<Vec<f64>>,
    /// The asymmetry of the differences along each eigenvector.
    asymmetries: Vec<f64>,
    /// The largest relative error, from asymmetry or from the rounding of an entry.
    noise: f64,
    /// The distance to the maximum in the units of the chart, by a Newton step in each coordinate alone.
    distance_left: f64,
    /// What the log-likelihood was multiplied by.
    scale: f64,
    /// The point that it was measured at, and the step of the differences in each active coordinate.
    centre: Vec<f64>,
    steps: Vec<f64>,
    /// With sampling weights, B = Σᵢ wᵢ² gᵢ gᵢᵀ in the basis of the eigenvectors.
    score_products: Option<Mat<f64>>,
}

impl Information {
    /// The information at the maximum nearest to the chart's origin, or `None` if that maximum is more than
    /// `most_gain` nats above the origin. If the chart `has_log_scales`, coordinates whose parameter tends
    /// to a bound are held fixed and left out.
    pub(super) fn new(
        evaluate: Evaluate<'_>,
        dimension: usize,
        has_log_scales: bool,
        most_gain: f64,
    ) -> Result<Option<Self>> {
        let Some(mut point) = evaluate(&vec![0.0; dimension])? else { return Ok(None) };
        let (steps, first) = (vec![Some(STEP); dimension], point.objective);
        let (mut differences, mut round) =
            (Differences { evaluate, has_log_scales, steps, step_factor: 1.0 }, 1);
        loop {
            let mut found = differences.measure(&point)?;
            if found.noise > NOISY && differences.step_factor == 1.0 {
                // This factor minimises the sum of the rounding error, noise / step_factor, and the
                // truncation error, (step_factor × STEP)².
                let step_factor = (0.5 * found.noise.min(1.0) / (STEP * STEP)).cbrt();
                let mut longer = Differences { step_factor, ..differences.clone() };
                let other = longer.measure(&point)?;
                if other.noise < found.noise && other.active == found.active {
                    (differences, found) = (longer, other);
                }
            }
            if found.is_settled() || round == ROUNDS {
                return Ok(Some(found));
            }
            let higher = found.newton_steps(evaluate, &point)?;
            if higher.objective - first > most_gain {
                return Ok(None);
            }
            if found.distance_left(&higher) > 0.5 * found.distance_left
                && higher.objective - point.objective < 1e-6
            {
                return Ok(Some(found));
            }
            (point, round) = (higher, round + 1);
        }
    }

    pub(super) fn weighted(self, scale: f64) -> Self {
        Self { scale, ..self }
    }

    /// The points on either side of the centre, along each active coordinate.
    pub(super) fn sides(&self) -> impl Iterator<Item = [Vec<f64>; 2]> {
        self.active.iter().zip(&self.steps).map(|(&coordinate, &step)| {
            [-step, step].map(|step| {
                let mut at = self.centre.clone();
                at[coordinate] += step;
                at
            })
        })
    }

    /// Turns the errors into sandwich ones, given the products of the differences between the
    /// rows' log-densities at the [`Self::sides`].
    pub(super) fn set_score_products(&mut self, products: &[f64]) {
        let size = self.active.len();
        let to_axes = Mat::from_fn(size, size, |a, axis| {
            self.eigenvectors[a][axis] * self.units[a] / (2.0 * self.steps[a])
        });
        let half = product(MatRef::from_row_major_slice(products, size, size), to_axes.as_ref());
        self.score_products = Some(product(to_axes.transpose(), half.as_ref()));
    }

    pub(super) fn is_sandwich(&self) -> bool {
        self.score_products.is_some()
    }

    /// The coordinates that are not active: those held fixed at a bound, and left out of the information.
    pub(super) fn held(&self) -> impl Iterator<Item = usize> {
        (0..self.dimension).filter(|coordinate| self.active.binary_search(coordinate).is_err())
    }

    /// The standard error of Σ weight × entry, by the delta method. It is `None` if the sum changes along a
    /// direction in which the likelihood is flat, and 0 if the sum depends on no active coordinate.
    pub(super) fn error(&self, terms: &[(usize, f64)]) -> Option<f64> {
        let derivatives = || {
            let each = terms.iter().map(|&(entry, weight)| (&self.jacobian[entry], weight));
            each.flat_map(|(row, weight)| row.iter().map(move |&(at, slope)| (at, weight * slope)))
        };
        // Scale first, since the square of a variance's derivative may overflow.
        let size = derivatives().fold(0.0, |size, (_, slope)| slope.abs().max(size));
        if size == 0.0 {
            return Some(0.0);
        }
        let mut along = vec![0.0; self.active.len()];
        for (coordinate, slope) in derivatives() {
            let each = along.iter_mut().zip(&self.eigenvectors[coordinate]);
            each.for_each(|(sum, entry)| *sum += slope / size * entry);
        }
        let (mut variance, mut flat_variance) = (0.0, 0.0);
        for (axis, slope) in along.iter().enumerate() {
            match self.eigenvalues[axis] > self.eigenvalue_error(axis) {
                true => variance += slope * slope / self.eigenvalues[axis],
                false => flat_variance += slope * slope / self.eigenvalue_error(axis),
            }
        }
        if flat_variance > FLAT_SHARE * variance || (flat_variance + variance).is_nan() {
            return None;
        }
        let Some(products) = &self.score_products else {
            return Some(size * (self.scale * variance).sqrt());
        };
        // vᵀ B v, where v = H⁻¹ × the derivatives, along the directions that are determined.
        for (axis, slope) in along.iter_mut().enumerate() {
            let eigenvalue = self.eigenvalues[axis];
            *slope =
                if eigenvalue > self.eigenvalue_error(axis) { *slope / eigenvalue } else { 0.0 };
        }
        let terms =
            along.iter().enumerate().map(|(j, v)| v * dot(products.col_as_slice(j), &along));
        Some(size * self.scale * terms.sum::<f64>().max(0.0).sqrt())
    }

    /// Whether an entry is at its minimum over the chart, as a square is where its root is 0.
    pub(super) fn is_at_minimum(&self, entry: usize) -> bool {
        let slope = self.jacobian[entry].iter().fold(0.0, |sum: f64, &(_, term)| sum.hypot(term));
        slope < NEAR * self.second_derivatives[entry]
    }

    /// The threshold at or below which this eigenvalue cannot be told from 0, given the errors in the
    /// Hessian.
    fn eigenvalue_error(&self, axis: usize) -> f64 {
        MARGIN * (self.asymmetries[axis] + self.distance_left) + LEAST_EIGENVALUE
    }

    /// The length, in the units of the chart, of the Newton step from `point` with the diagonal of the
    /// information.
    fn distance_left(&self, point: &Point) -> f64 {
        let steps =
            self.active.iter().zip(&self.units).map(|(&i, unit)| point.gradient[i] * unit * unit);
        steps.fold(0.0, f64::hypot)
    }

    /// Whether the gradient that is left is too small to make any eigenvalue unreliable.
    fn is_settled(&self) -> bool {
        (0..self.active.len()).all(|axis| {
            let unavoidable = self.asymmetries[axis] + LEAST_EIGENVALUE / MARGIN;
            self.eigenvalues[axis] > MARGIN * MARGIN * self.distance_left
                || self.distance_left <= unavoidable
        })
    }

    /// Newton's steps with this information, which are short along the flat directions.
    fn newton_steps(&self, evaluate: Evaluate<'_>, start: &Point) -> Result<Point> {
        let mut point = start.clone();
        'steps: for _ in 0..NEWTON_STEPS {
            let mut along = vec![0.0; self.active.len()];
            for ((&i, unit), eigenvectors) in
                self.active.iter().zip(&self.units).zip(&self.eigenvectors)
            {
                let slope = point.gradient[i] * unit;
                along.iter_mut().zip(eigenvectors).for_each(|(sum, entry)| *sum += slope * entry);
            }
            for (axis, step) in along.iter_mut().enumerate() {
                *step /= self.eigenvalues[axis].abs().max(self.eigenvalue_error(axis) / MARGIN);
            }
            for length in [1.0, 0.25, 0.05] {
                let mut at = point.at.clone();
                for ((&i, unit), eigenvectors) in
                    self.active.iter().zip(&self.units).zip(&self.eigenvectors)
                {
                    at[i] += length * unit * dot(eigenvectors, &along);
                }
                // The last gains are lost in rounding, but still show in the gradient.
                let is_better = |next: &Point| {
                    let gain = next.objective - point.objective;
                    gain > 1e-7
                        || (gain > -1e-7
                            && self.distance_left(next) < 0.9 * self.distance_left(&point))
                };
                if let Some(next) = evaluate(&at)?.filter(is_better) {
                    point = next;
                    continue 'steps;
                }
            }
            break;
        }
        Ok(point)
    }
}

/// How the differences are taken.
#[derive(Clone)]
struct Differences<'a> {
    evaluate: Evaluate<'a>,
    has_log_scales: bool,
    /// The step in each coordinate that is not held, which `step_factor` multiplies.
    steps: Vec<Option<f64>>,
    step_factor: f64,
}

impl Differences<'_> {
    /// The points on either side along one coordinate, and the step. There are none if it is held.
    fn sides(&mut self, centre: &Point, i: usize) -> Result<Option<([Point; 2], f64)>> {
        while let Some(short) = self.steps[i].take().filter(|&step| step > f64::EPSILON) {
            let step = short * self.step_factor;
            let [below, above] = [-step, step].map(|step| {
                let mut at = centre.at.clone();
                at[i] += step;
                (self.evaluate)(&at)
            });
            let (Some(below), Some(above)) = (below?, above?) else { break };
            let fall = 2.0 * centre.objective - below.objective - above.objective;
            let errors = fall.max(0.0).sqrt() / self.step_factor;
            if errors > MARGIN * MOST_ERRORS {
                self.steps[i] = Some(short * MOST_ERRORS / errors);
                continue;
            }
            // Let t be a logarithmic coordinate, and ℓ the log-likelihood. If the maximum is at the bound
            // t = −∞, then ℓ ≈ const − c eᵗ, and the Newton step |gradient| / curvature stays at 1. At an
            // interior maximum that step is 0, and the curvature is the squared distance from the bound in
            // standard errors. The coordinate is held if either test points to the bound.
            let curvature = (below.gradient[i] - above.gradient[i]) / (2.0 * step);
            if self.has_log_scales && curvature < centre.gradient[i].abs() / NEAR + NEAR * NEAR {
                break;
            }
            self.steps[i] = Some(short);
            return Ok(Some(([below, above], step)));
        }
        Ok(None)
    }

    /// The information at `centre`. Column i of minus the Hessian is the central difference of the gradient
    /// along coordinate i. After scaling by `units`, the symmetric part of that matrix gives the
    /// eigenvalues and eigenvectors, and the antisymmetric part estimates their error. The same points give
    /// the Jacobian of the entries, for the delta method.
    fn measure(&mut self, centre: &Point) -> Result<Information> {
        let (dimension, entries) = (centre.at.len(), centre.values.len());
        let (jacobian, second_derivatives) = (vec![Vec::new(); entries], vec![0.0; entries]);
        let mut found =
            Information { dimension, jacobian, second_derivatives, ..Information::default() };
        found.centre.clone_from(&centre.at);
        let (mut columns, mut moves) = (Vec::new(), vec![0.0; entries]);
        for i in 0..dimension {
            let Some(([below, above], step)) = self.sides(centre, i)? else { continue };
            let changes = below.gradient.iter().zip(&above.gradient);
            let column: Vec<f64> = changes.map(|(low, high)| (low - high) / (2.0 * step)).collect();
            let unit = column[i].max(1.0).sqrt().recip();
            for (entry, value) in centre.values.iter().enumerate() {
                let (fall, rise) = (value - below.values[entry], above.values[entry] - value);
                if fall != 0.0 || rise != 0.0 {
                    found.jacobian[entry]
                        .push((found.active.len(), 0.5 * (rise + fall) * unit / step));
                    found.second_derivatives[entry] = found.second_derivatives[entry]
                        .hypot((rise - fall) * (unit / step).powi(2));
                    moves[entry] = (rise + fall).abs().max(moves[entry]);
                }
            }
            found.active.push(i);
            found.units.push(unit);
            found.steps.push(step);
            columns.push(column);
        }
        let (active, units, size) = (&found.active, &found.units, found.active.len());
        if size == 0 {
            return Ok(found);
        }
        let half = |a: usize, b: usize| 0.5 * units[a] * columns[a][active[b]] * units[b];
        let symmetric = Mat::from_fn(size, size, |a, b| half(a, b) + half(b, a));
        let (eigenvalues, axes) = symmetric_eigen(symmetric.as_ref())?;
        let skew = Mat::from_fn(size, size, |a, b| half(a, b) - half(b, a));
        let length = |column: ColRef<'_, f64>| column.iter().map(|x| x * x).sum::<f64>().sqrt();
        found.asymmetries = product(skew.as_ref(), axes.as_ref()).col_iter().map(length).collect();
        found.eigenvectors = axes.row_iter().map(|row| row.iter().copied().collect()).collect();

        let moved = centre.roundings.iter().zip(&moves).filter(|(_, change)| **change > 0.0);
        let roundings = moved.map(|(rounding, change)| rounding / change);
        found.noise = roundings.chain(found.asymmetries.iter().copied()).fold(0.0, f64::max);
        (found.eigenvalues, found.distance_left) = (eigenvalues, found.distance_left(centre));
        Ok(found)
    }
}
