//! Coordinates for a stack of covariances that keep their structure.
//!
//! Each is Σ = F Fᵀ with F = B T diag(s e^(z/2)). A stretch moves some of the z, and a turn one entry
//! of X. If the states share shape and orientation alike, B is the Cholesky factor and T = I + X is a
//! shear. Otherwise B holds the eigenvectors and T = I + X + X²/2 is a rotation, with X = −Xᵀ.

use std::ops::Range;

use estep_numeric::axes::{common_axes, principal_axes};
use estep_numeric::linalg::{cholesky, outer_square, product};
use faer::{Mat, MatRef};

use crate::{Domain, Field, Sharing};

/// With less than this share of its variance to itself, a column moves by less than the rounding of
/// its matrix.
const SINGULAR: f64 = 1e-10;

enum Move {
    /// Adds a multiple of the coordinate to the z of each of these axes.
    Stretch(Vec<(usize, f64)>),
    /// Adds this multiple to X at (i, j), below the diagonal.
    Turn(usize, usize, f64),
}

pub(super) struct Spread {
    /// Where the field begins among all entries.
    first: usize,
    side: usize,
    /// B for each matrix, unless they are diagonal, and its s.
    bases: Vec<Mat<f64>>,
    scales: Vec<Vec<f64>>,
    rotates: bool,
    /// Each coordinate, and the matrices that share it.
    moves: Vec<(Move, Range<usize>)>,
}

/// The Cholesky factor of one matrix of a field, unless it holds only variances.
pub(super) fn root(field: &Field, matrix: usize) -> Option<Mat<f64>> {
    cholesky(field.matrices().nth(matrix).filter(|_| !field.is_diagonal())?)
}

/// The entries of the matrices that are too near singular for differences, and of any that they share
/// a part with.
pub(super) fn singular(field: &Field) -> impl Iterator<Item = usize> {
    let is_singular = |matrix: MatRef<'_, f64>| {
        let is_thin = |root: Mat<f64>| {
            (0..root.nrows()).any(|j| root[(j, j)].powi(2) < SINGULAR * matrix[(j, j)])
        };
        cholesky(matrix).is_none_or(is_thin)
    };
    let is_dense = field.spec.domain == Domain::Covariance && !field.is_diagonal() && !field.fixed;
    let each: Vec<bool> = field.matrices().take_while(|_| is_dense).map(is_singular).collect();
    let shares = field.structure.is_some_and(|form| form.letters().contains(&Sharing::Equal));
    let (all, size) = (shares && each.contains(&true), field.values.len() / each.len().max(1));
    (0..size * each.len()).filter(move |at| all || each[at / size])
}

impl Spread {
    /// Only the matrices move whose entries are free. There is none if one has no factor.
    pub(super) fn new(
        field: &Field,
        first: usize,
        is_free: &dyn Fn(usize) -> bool,
    ) -> Option<Self> {
        let side = field.shape[field.shape.len() - 1];
        let count = field.values.len() / if field.is_diagonal() { side } else { side * side };
        let form = field.structure.unwrap_or_default().simplest(count, side);
        let [volume, shape, orientation] = form.letters();
        let rotates = orientation != Sharing::Identity && orientation != shape;
        let (bases, scales) = frames(field, count, rotates.then_some(orientation))?;
        let mut spread = Self { first, side, bases, scales, rotates, moves: Vec::new() };

        let sharers = |sharing| match sharing {
            Sharing::Identity => Vec::new(),
            Sharing::Equal => Vec::from_iter(std::iter::once(0..count)),
            Sharing::Variable => (0..count).map(|k| k..k + 1).collect(),
        };
        let mut stretch = |sharing, axes: Vec<(usize, f64)>| {
            let each = sharers(sharing).into_iter();
            spread.moves.extend(each.map(|own| (Move::Stretch(axes.clone()), own)));
        };
        if volume == shape {
            (0..side).for_each(|j| stretch(shape, vec![(j, 1.0)]));
        } else {
            stretch(volume, (0..side).map(|j| (j, 1.0)).collect());
            (1..side).for_each(|j| stretch(shape, vec![(j, 1.0), (0, -1.0)]));
        }
        for own in sharers(orientation) {
            for (i, j) in (0..side).flat_map(|i| (0..i).map(move |j| (i, j))) {
                // The thinner an ellipse, the more a rotation changes it.
                let ratio = |s: &Vec<f64>| s[i].min(s[j]) / s[i].max(s[j]);
                let unit = spread.scales[own.clone()].iter().map(ratio).fold(1.0, f64::min);
                spread.moves.push((Move::Turn(i, j, unit), own.clone()));
            }
        }
        let size = field.values.len() / count;
        spread.moves.retain(|(_, matrices)| is_free(first + matrices.start * size));
        Some(spread)
    }

    pub(super) fn dimension(&self) -> usize {
        self.moves.len()
    }

    /// The entries that each coordinate is about.
    pub(super) fn entries(&self) -> impl Iterator<Item = Vec<usize>> {
        self.moves.iter().map(move |(own, matrices)| {
            let has = |i: usize, j: usize| match *own {
                _ if self.rotates => true,
                Move::Stretch(ref axes) => axes.iter().any(|axis| [i, j].contains(&axis.0)),
                Move::Turn(a, b, _) => [i.max(j), i.min(j)] == [a, b],
            };
            let row = |at: usize| if self.bases.is_empty() { at } else { at / self.side };
            let cells = (0..self.cells(0).len()).filter(|&at| has(row(at), at % self.side));
            cells.flat_map(|at| matrices.clone().map(move |k| self.cells(k).start + at)).collect()
        })
    }

    /// Writes the matrices at a point among the `values` of all entries.
    pub(super) fn set(&self, steps: &[f64], values: &mut [f64]) {
        // The others keep their bits, which matter if they are nearly singular.
        let is_moved = |k: &usize| {
            self.moves.iter().zip(steps).any(|(own, &step)| step != 0.0 && own.1.contains(k))
        };
        for (k, (scales, x)) in
            self.states(steps).into_iter().enumerate().filter(|own| is_moved(&own.0))
        {
            let own = &mut values[self.cells(k)];
            if self.bases.is_empty() {
                own.iter_mut().zip(scales).for_each(|(variance, s)| *variance = s * s);
            } else {
                let matrix = outer_square(self.factor(k, &scales, &x).as_ref());
                own.iter_mut()
                    .enumerate()
                    .for_each(|(at, v)| *v = matrix[(at / self.side, at % self.side)]);
            }
        }
    }

    /// Appends the slope in each coordinate, given the `slopes` G in all entries. That in F is 2 G F.
    pub(super) fn pull_back(&self, steps: &[f64], slopes: &[f64], gradient: &mut Vec<f64>) {
        let side = self.side;
        let in_z_and_x = |(k, (scales, x)): (usize, (Vec<f64>, Mat<f64>))| -> (Vec<f64>, Mat<f64>) {
            let own = &slopes[self.cells(k)];
            if self.bases.is_empty() {
                return (own.iter().zip(scales).map(|(slope, s)| slope * s * s).collect(), x);
            }
            let factor = self.factor(k, &scales, &x);
            let half = product(MatRef::from_row_major_slice(own, side, side), factor.as_ref());
            let in_z = (0..side).map(|j| (0..side).map(|i| factor[(i, j)] * half[(i, j)]).sum());
            let in_t = product(self.bases[k].transpose(), half.as_ref());
            let in_t = Mat::from_fn(side, side, |i, j| 2.0 * in_t[(i, j)] * scales[j]);
            if !self.rotates {
                return (in_z.collect(), in_t);
            }
            let [left, right] =
                [(&in_t, &x), (&x, &in_t)].map(|(a, b)| product(a.as_ref(), b.as_ref()));
            let in_x = |i, j| in_t[(i, j)] - 0.5 * (left[(i, j)] + right[(i, j)]);
            (in_z.collect(), Mat::from_fn(side, side, |i, j| in_x(i, j) - in_x(j, i)))
        };
        let each: Vec<_> = self.states(steps).into_iter().enumerate().map(in_z_and_x).collect();
        gradient.extend(self.moves.iter().map(|(own, matrices)| {
            let slope = |(in_z, in_x): &(Vec<f64>, Mat<f64>)| match *own {
                Move::Stretch(ref axes) => axes.iter().map(|&(j, weight)| weight * in_z[j]).sum(),
                Move::Turn(i, j, unit) => unit * in_x[(i, j)],
            };
            each[matrices.clone()].iter().map(slope).sum::<f64>()
        }));
    }

    fn cells(&self, matrix: usize) -> Range<usize> {
        let size = if self.bases.is_empty() { self.side } else { self.side * self.side };
        self.first + matrix * size..self.first + (matrix + 1) * size
    }

    /// s e^(z/2) and X for each matrix.
    fn states(&self, steps: &[f64]) -> Vec<(Vec<f64>, Mat<f64>)> {
        let side = if self.bases.is_empty() { 0 } else { self.side };
        let mut states: Vec<_> =
            self.scales.iter().map(|s| (s.clone(), Mat::zeros(side, side))).collect();
        for ((own, matrices), &step) in self.moves.iter().zip(steps).filter(|own| *own.1 != 0.0) {
            for (scales, x) in &mut states[matrices.clone()] {
                match *own {
                    Move::Stretch(ref axes) => {
                        axes.iter()
                            .for_each(|&(j, weight)| scales[j] *= (0.5 * weight * step).exp());
                    }
                    Move::Turn(i, j, unit) => {
                        x[(i, j)] = unit * step;
                        x[(j, i)] = if self.rotates { -unit * step } else { 0.0 };
                    }
                }
            }
        }
        states
    }

    fn factor(&self, matrix: usize, scales: &[f64], x: &Mat<f64>) -> Mat<f64> {
        let square = self.rotates.then(|| product(x.as_ref(), x.as_ref()));
        let turn = |i: usize, j: usize| {
            f64::from(i == j) + x[(i, j)] + square.as_ref().map_or(0.0, |own| 0.5 * own[(i, j)])
        };
        let inner = Mat::from_fn(self.side, self.side, |i, j| turn(i, j) * scales[j]);
        product(self.bases[matrix].as_ref(), inner.as_ref())
    }
}

type Frames = (Vec<Mat<f64>>, Vec<Vec<f64>>);

/// B and s for each matrix. `axes` says how eigenvectors are shared, if those are wanted.
fn frames(field: &Field, count: usize, axes: Option<Sharing>) -> Option<Frames> {
    let side = field.shape[field.shape.len() - 1];
    if field.is_diagonal() {
        let roots = |own: &[f64]| own.iter().map(|variance| variance.sqrt()).collect();
        return Some((Vec::new(), field.values.chunks(side).map(roots).collect()));
    }
    let roots: Vec<Mat<f64>> = field.matrices().map(cholesky).collect::<Option<_>>()?;
    let matrices = || field.matrices().map(|own| own.to_owned()).collect::<Vec<_>>();
    let bases = match axes {
        None => return Some((roots, vec![vec![1.0; side]; count])),
        Some(Sharing::Equal) => vec![common_axes(&matrices()); count],
        Some(_) => field.matrices().map(|own| principal_axes(own).1).collect(),
    };
    let deviations = |(root, axes): (&Mat<f64>, &Mat<f64>)| {
        let seen = product(root.transpose(), axes.as_ref());
        seen.col_iter().map(|own| own.iter().fold(0.0, |sum: f64, x| sum.hypot(*x))).collect()
    };
    let scales = roots.iter().zip(&bases).map(deviations).collect();
    Some((bases, scales))
}
