//! The observed information: minus the Hessian of the log-likelihood, by central differences of the
//! exact gradient.
//!
//! It is scaled to a unit diagonal and taken apart into eigenvectors. A direction is determined if
//! its eigenvalue exceeds what errors could make of 0. There are two, and both are measured:
//! rounding and truncation show as asymmetry, and a ridge that is bent looks curved in proportion to
//! the gradient that the fit has left. Where that matters, Newton's steps remove the gradient.

use estep_numeric::linalg::{dot, product, symmetric_eigen};
use faer::{ColRef, Mat, MatRef};

use crate::{Domain, Parameters, Result};

/// The step of a difference, in the units of a chart, and at most in standard errors.
const STEP: f64 = 1e-4;
const MOST_ERRORS: f64 = 0.03;
/// With more rounding than this in the differences, longer steps are tried.
const NOISY: f64 = 1e-5;
/// An eigenvalue counts if it is this many times its likely error, and is then accurate at as many
/// times again.
const MARGIN: f64 = 10.0;
/// The least eigenvalue that counts: an error 10⁴ times what it would be with all else known.
const LEAST_EIGENVALUE: f64 = 1e-8;
/// A value is at its bound if it is nearer to it than this many standard errors.
const NEAR: f64 = 0.1;
/// The most that the flat directions may add to a variance, as a share of it.
const LEAK: f64 = 0.05;
const ROUNDS: usize = 5;
const NEWTON_STEPS: usize = 12;

/// The nats that may be left to gain at a maximum: those of one standard error, and of the fit's
/// tolerance.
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
    /// What rounding does to each, if it may lie far from 0 for its spread.
    roundings: Vec<f64>,
}

impl Point {
    /// With the log-likelihood multiplied by `scale`. There is none unless all is finite.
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
type Look<'a> = &'a dyn Fn(&[f64]) -> Result<Option<Point>>;

#[derive(Clone, Debug, Default)]
pub(super) struct Information {
    /// The coordinates that take part, and for each its standard error with all others known, up to
    /// one unit of the chart. All else is in these units.
    live: Vec<usize>,
    units: Vec<f64>,
    dimension: usize,
    /// For each entry, its slope in the live coordinates that move it, and the length of its bends.
    slopes: Vec<Vec<(usize, f64)>>,
    bends: Vec<f64>,
    eigenvalues: Vec<f64>,
    /// Each column has one coordinate's part in every eigenvector.
    parts: Vec<Vec<f64>>,
    /// The asymmetry along each eigenvector, and the worst of that and of the entries' rounding.
    asymmetries: Vec<f64>,
    noise: f64,
    /// The length of Newton's steps in each coordinate by itself, in the units of the chart.
    drift: f64,
    /// What the log-likelihood was multiplied by.
    scale: f64,
    /// The point that it was measured at, and the step of the differences in each live coordinate.
    centre: Vec<f64>,
    steps: Vec<f64>,
    /// With sampling weights, B = Σᵢ wᵢ² gᵢ gᵢᵀ in the basis of the eigenvectors.
    score_products: Option<Mat<f64>>,
}

impl Information {
    /// That of the maximum near a chart's origin, unless it is more than `most_gain` nats away.
    /// If the units `are_natural`, such as logarithms, coordinates that run to a bound are held.
    pub(super) fn new(
        look: Look<'_>,
        dimension: usize,
        are_natural: bool,
        most_gain: f64,
    ) -> Result<Option<Self>> {
        let Some(mut point) = look(&vec![0.0; dimension])? else { return Ok(None) };
        let (steps, first) = (vec![Some(STEP); dimension], point.objective);
        let (mut gauge, mut round) = (Gauge { look, are_natural, steps, stretch: 1.0 }, 1);
        loop {
            let mut found = gauge.measure(&point)?;
            if found.noise > NOISY && gauge.stretch == 1.0 {
                // It balances noise / stretch against (stretch × STEP)².
                let stretch = (0.5 * found.noise.min(1.0) / (STEP * STEP)).cbrt();
                let mut longer = Gauge { stretch, ..gauge.clone() };
                let other = longer.measure(&point)?;
                if other.noise < found.noise && other.live == found.live {
                    (gauge, found) = (longer, other);
                }
            }
            if found.is_settled() || round == ROUNDS {
                return Ok(Some(found));
            }
            let higher = found.climb(look, &point)?;
            if higher.objective - first > most_gain {
                return Ok(None);
            }
            if found.drift(&higher) > 0.5 * found.drift && higher.objective - point.objective < 1e-6
            {
                return Ok(Some(found));
            }
            (point, round) = (higher, round + 1);
        }
    }

    pub(super) fn weighted(self, scale: f64) -> Self {
        Self { scale, ..self }
    }

    /// The points on either side of the centre, along each live coordinate.
    pub(super) fn sides(&self) -> impl Iterator<Item = [Vec<f64>; 2]> {
        self.live.iter().zip(&self.steps).map(|(&coordinate, &step)| {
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
        let size = self.live.len();
        let to_axes = Mat::from_fn(size, size, |a, axis| {
            self.parts[a][axis] * self.units[a] / (2.0 * self.steps[a])
        });
        let half = product(MatRef::from_row_major_slice(products, size, size), to_axes.as_ref());
        self.score_products = Some(product(to_axes.transpose(), half.as_ref()));
    }

    pub(super) fn is_sandwich(&self) -> bool {
        self.score_products.is_some()
    }

    /// The coordinates that take no part.
    pub(super) fn held(&self) -> impl Iterator<Item = usize> {
        (0..self.dimension).filter(|coordinate| self.live.binary_search(coordinate).is_err())
    }

    /// The standard error of Σ weight × entry, unless a flat direction moves it. It is 0 if nothing does.
    pub(super) fn error(&self, terms: &[(usize, f64)]) -> Option<f64> {
        let slopes = || {
            let each = terms.iter().map(|&(entry, weight)| (&self.slopes[entry], weight));
            each.flat_map(|(own, weight)| own.iter().map(move |&(at, slope)| (at, weight * slope)))
        };
        // The square of a variance's slope may be out of range.
        let size = slopes().fold(0.0, |size, (_, slope)| slope.abs().max(size));
        if size == 0.0 {
            return Some(0.0);
        }
        let mut along = vec![0.0; self.live.len()];
        for (coordinate, slope) in slopes() {
            let each = along.iter_mut().zip(&self.parts[coordinate]);
            each.for_each(|(sum, part)| *sum += slope / size * part);
        }
        let (mut variance, mut leak) = (0.0, 0.0);
        for (axis, slope) in along.iter().enumerate() {
            match self.eigenvalues[axis] > self.doubt(axis) {
                true => variance += slope * slope / self.eigenvalues[axis],
                false => leak += slope * slope / self.doubt(axis),
            }
        }
        if leak > LEAK * variance || (leak + variance).is_nan() {
            return None;
        }
        let Some(products) = &self.score_products else {
            return Some(size * (self.scale * variance).sqrt());
        };
        // vᵀ B v, where v = H⁻¹ × the slopes, along the directions that are determined.
        for (axis, slope) in along.iter_mut().enumerate() {
            let eigenvalue = self.eigenvalues[axis];
            *slope = if eigenvalue > self.doubt(axis) { *slope / eigenvalue } else { 0.0 };
        }
        let terms =
            along.iter().enumerate().map(|(j, v)| v * dot(products.col_as_slice(j), &along));
        Some(size * self.scale * terms.sum::<f64>().max(0.0).sqrt())
    }

    /// Whether an entry is at its least in the chart, as a square is where its root is 0.
    pub(super) fn is_at_least(&self, entry: usize) -> bool {
        let slope = self.slopes[entry].iter().fold(0.0, |sum: f64, own| sum.hypot(own.1));
        slope < NEAR * self.bends[entry]
    }

    /// The largest eigenvalue that a flat direction might seem to have.
    fn doubt(&self, axis: usize) -> f64 {
        MARGIN * (self.asymmetries[axis] + self.drift) + LEAST_EIGENVALUE
    }

    fn drift(&self, point: &Point) -> f64 {
        let steps =
            self.live.iter().zip(&self.units).map(|(&i, unit)| point.gradient[i] * unit * unit);
        steps.fold(0.0, f64::hypot)
    }

    /// Whether the gradient that is left casts no doubt on any direction.
    fn is_settled(&self) -> bool {
        (0..self.live.len()).all(|axis| {
            let unavoidable = self.asymmetries[axis] + LEAST_EIGENVALUE / MARGIN;
            self.eigenvalues[axis] > MARGIN * MARGIN * self.drift || self.drift <= unavoidable
        })
    }

    /// Newton's steps with this information, which are short along the flat directions.
    fn climb(&self, look: Look<'_>, start: &Point) -> Result<Point> {
        let mut point = start.clone();
        'steps: for _ in 0..NEWTON_STEPS {
            let mut along = vec![0.0; self.live.len()];
            for ((&i, unit), parts) in self.live.iter().zip(&self.units).zip(&self.parts) {
                let slope = point.gradient[i] * unit;
                along.iter_mut().zip(parts).for_each(|(sum, part)| *sum += slope * part);
            }
            for (axis, step) in along.iter_mut().enumerate() {
                *step /= self.eigenvalues[axis].abs().max(self.doubt(axis) / MARGIN);
            }
            for length in [1.0, 0.25, 0.05] {
                let mut at = point.at.clone();
                for ((&i, unit), parts) in self.live.iter().zip(&self.units).zip(&self.parts) {
                    at[i] += length * unit * dot(parts, &along);
                }
                // The last gains are lost in rounding, but still show in the gradient.
                let is_better = |next: &Point| {
                    let gain = next.objective - point.objective;
                    gain > 1e-7 || (gain > -1e-7 && self.drift(next) < 0.9 * self.drift(&point))
                };
                if let Some(next) = look(&at)?.filter(is_better) {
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
struct Gauge<'a> {
    look: Look<'a>,
    are_natural: bool,
    /// The step in each coordinate that is not held, which `stretch` multiplies.
    steps: Vec<Option<f64>>,
    stretch: f64,
}

impl Gauge<'_> {
    /// The points on either side along one coordinate, and the step. There are none if it is held.
    fn sides(&mut self, centre: &Point, i: usize) -> Result<Option<([Point; 2], f64)>> {
        while let Some(short) = self.steps[i].take().filter(|&step| step > f64::EPSILON) {
            let step = short * self.stretch;
            let [below, above] = [-step, step].map(|step| {
                let mut at = centre.at.clone();
                at[i] += step;
                (self.look)(&at)
            });
            let (Some(below), Some(above)) = (below?, above?) else { break };
            let fall = 2.0 * centre.objective - below.objective - above.objective;
            let errors = fall.max(0.0).sqrt() / self.stretch;
            if errors > MARGIN * MOST_ERRORS {
                self.steps[i] = Some(short * MOST_ERRORS / errors);
                continue;
            }
            // Towards a bound ℓ = −c eᵗ, so Newton's step in t stays at 1. In the interior it is 0,
            // and the curvature is the square of the distance from the bound in standard errors.
            let curvature = (below.gradient[i] - above.gradient[i]) / (2.0 * step);
            if self.are_natural && curvature < centre.gradient[i].abs() / NEAR + NEAR * NEAR {
                break;
            }
            self.steps[i] = Some(short);
            return Ok(Some(([below, above], step)));
        }
        Ok(None)
    }

    fn measure(&mut self, centre: &Point) -> Result<Information> {
        let (dimension, entries) = (centre.at.len(), centre.values.len());
        let (slopes, bends) = (vec![Vec::new(); entries], vec![0.0; entries]);
        let mut found = Information { dimension, slopes, bends, ..Information::default() };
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
                    found.slopes[entry].push((found.live.len(), 0.5 * (rise + fall) * unit / step));
                    found.bends[entry] =
                        found.bends[entry].hypot((rise - fall) * (unit / step).powi(2));
                    moves[entry] = (rise + fall).abs().max(moves[entry]);
                }
            }
            found.live.push(i);
            found.units.push(unit);
            found.steps.push(step);
            columns.push(column);
        }
        let (live, units, size) = (&found.live, &found.units, found.live.len());
        if size == 0 {
            return Ok(found);
        }
        let half = |a: usize, b: usize| 0.5 * units[a] * columns[a][live[b]] * units[b];
        let symmetric = Mat::from_fn(size, size, |a, b| half(a, b) + half(b, a));
        let (eigenvalues, axes) = symmetric_eigen(symmetric.as_ref())?;
        let skew = Mat::from_fn(size, size, |a, b| half(a, b) - half(b, a));
        let length = |column: ColRef<'_, f64>| column.iter().map(|x| x * x).sum::<f64>().sqrt();
        found.asymmetries = product(skew.as_ref(), axes.as_ref()).col_iter().map(length).collect();
        found.parts = axes.row_iter().map(|row| row.iter().copied().collect()).collect();

        let moved = centre.roundings.iter().zip(&moves).filter(|own| *own.1 > 0.0);
        let roundings = moved.map(|(rounding, change)| rounding / change);
        found.noise = roundings.chain(found.asymmetries.iter().copied()).fold(0.0, f64::max);
        (found.eigenvalues, found.drift) = (eigenvalues, found.drift(centre));
        Ok(found)
    }
}
