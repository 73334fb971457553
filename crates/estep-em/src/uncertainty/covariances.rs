//! Coordinates for a stack of covariances that keep their structure.
//!
//! Each matrix is Σ = F Fᵀ with F = B T diag(s e^(z/2)). The basis B and the scales s are constants, such
//! that z = 0 and T = I give the fitted matrix. A coordinate changes the log-variances z, or one entry of a
//! matrix X. If shape and orientation are both shared by the states, or both free, B is the Cholesky
//! factor, s = 1 and T = I + X, with X strictly lower triangular. Otherwise B holds the eigenvectors, s the
//! standard deviations along them, and T = I + X + X²/2 with X = −Xᵀ, which is a rotation to second order.

use std::ops::Range;

use estep_numeric::axes::{common_axes, principal_axes};
use estep_numeric::linalg::{cholesky, outer_square, product};
use faer::{Mat, MatRef};

use crate::{Domain, Field, Sharing};

/// If the earlier columns explain all but this share of a column's variance, a step in it would be
/// lost in the rounding of the matrix.
const SINGULAR: f64 = 1e-10;

enum Coordinate {
    /// Adds a multiple of the coordinate to the z of each of these axes.
    LogVariance(Vec<(usize, f64)>),
    /// Adds this multiple to X at (i, j), below the diagonal.
    OffDiagonal(usize, usize, f64),
}

pub(super) struct Covariances {
    /// Where the field begins among all entries.
    first: usize,
    side: usize,
    /// B for each matrix, unless they are diagonal, and its s.
    bases: Vec<Mat<f64>>,
    scales: Vec<Vec<f64>>,
    rotates: bool,
    /// Each coordinate, and the matrices that share it.
    coordinates: Vec<(Coordinate, Range<usize>)>,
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

impl Covariances {
    /// The coordinates of the matrices whose entries are free, or `None` if a matrix is singular.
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
        let mut chart = Self { first, side, bases, scales, rotates, coordinates: Vec::new() };

        let sharers = |sharing| match sharing {
            Sharing::Identity => Vec::new(),
            Sharing::Equal => Vec::from_iter(std::iter::once(0..count)),
            Sharing::Variable => (0..count).map(|k| k..k + 1).collect(),
        };
        let mut add_log_variances = |sharing, axes: Vec<(usize, f64)>| {
            let each = sharers(sharing).into_iter();
            chart
                .coordinates
                .extend(each.map(|matrices| (Coordinate::LogVariance(axes.clone()), matrices)));
        };
        if volume == shape {
            (0..side).for_each(|j| add_log_variances(shape, vec![(j, 1.0)]));
        } else {
            add_log_variances(volume, (0..side).map(|j| (j, 1.0)).collect());
            (1..side).for_each(|j| add_log_variances(shape, vec![(j, 1.0), (0, -1.0)]));
        }
        for matrices in sharers(orientation) {
            for (i, j) in (0..side).flat_map(|i| (0..i).map(move |j| (i, j))) {
                // The thinner an ellipse, the more a rotation changes it.
                let ratio = |s: &Vec<f64>| s[i].min(s[j]) / s[i].max(s[j]);
                let unit = chart.scales[matrices.clone()].iter().map(ratio).fold(1.0, f64::min);
                chart.coordinates.push((Coordinate::OffDiagonal(i, j, unit), matrices.clone()));
            }
        }
        let size = field.values.len() / count;
        chart.coordinates.retain(|(_, matrices)| is_free(first + matrices.start * size));
        Some(chart)
    }

    pub(super) fn dimension(&self) -> usize {
        self.coordinates.len()
    }

    /// The entries that each coordinate is about.
    pub(super) fn entries(&self) -> impl Iterator<Item = Vec<usize>> {
        self.coordinates.iter().map(move |(coordinate, matrices)| {
            let has = |i: usize, j: usize| match *coordinate {
                _ if self.rotates => true,
                Coordinate::LogVariance(ref axes) => {
                    axes.iter().any(|axis| [i, j].contains(&axis.0))
                }
                Coordinate::OffDiagonal(a, b, _) => [i.max(j), i.min(j)] == [a, b],
            };
            let row = |at: usize| if self.bases.is_empty() { at } else { at / self.side };
            let cells = (0..self.cells(0).len()).filter(|&at| has(row(at), at % self.side));
            cells.flat_map(|at| matrices.clone().map(move |k| self.cells(k).start + at)).collect()
        })
    }

    /// Writes the matrices at a point among the `values` of all entries.
    pub(super) fn set(&self, steps: &[f64], values: &mut [f64]) {
        // A matrix that does not move is not rebuilt, since rounding matters if it is nearly singular.
        let is_moved = |k: &usize| {
            self.coordinates
                .iter()
                .zip(steps)
                .any(|((_, matrices), &step)| step != 0.0 && matrices.contains(k))
        };
        for (k, (scales, x)) in
            self.scales_and_offsets(steps).into_iter().enumerate().filter(|(k, _)| is_moved(k))
        {
            let entries = &mut values[self.cells(k)];
            if self.bases.is_empty() {
                entries.iter_mut().zip(scales).for_each(|(variance, s)| *variance = s * s);
            } else {
                let matrix = outer_square(self.factor(k, &scales, &x).as_ref());
                entries
                    .iter_mut()
                    .enumerate()
                    .for_each(|(at, v)| *v = matrix[(at / self.side, at % self.side)]);
            }
        }
    }

    /// Appends the gradient in the coordinates, by the chain rule from G = ∂ℓ/∂Σ, which is read from
    /// `in_entries`. Since Σ = F Fᵀ, ∂ℓ/∂F = 2 G F.
    pub(super) fn chain_rule(&self, steps: &[f64], in_entries: &[f64], gradient: &mut Vec<f64>) {
        let side = self.side;
        let in_z_and_x = |(k, (scales, x)): (usize, (Vec<f64>, Mat<f64>))| -> (Vec<f64>, Mat<f64>) {
            let g = &in_entries[self.cells(k)];
            if self.bases.is_empty() {
                return (
                    g.iter().zip(scales).map(|(derivative, s)| derivative * s * s).collect(),
                    x,
                );
            }
            let factor = self.factor(k, &scales, &x);
            let half = product(MatRef::from_row_major_slice(g, side, side), factor.as_ref());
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
        let each: Vec<_> =
            self.scales_and_offsets(steps).into_iter().enumerate().map(in_z_and_x).collect();
        gradient.extend(self.coordinates.iter().map(|(coordinate, matrices)| {
            let derivative = |(in_z, in_x): &(Vec<f64>, Mat<f64>)| match *coordinate {
                Coordinate::LogVariance(ref axes) => {
                    axes.iter().map(|&(j, weight)| weight * in_z[j]).sum()
                }
                Coordinate::OffDiagonal(i, j, unit) => unit * in_x[(i, j)],
            };
            each[matrices.clone()].iter().map(derivative).sum::<f64>()
        }));
    }

    fn cells(&self, matrix: usize) -> Range<usize> {
        let size = if self.bases.is_empty() { self.side } else { self.side * self.side };
        self.first + matrix * size..self.first + (matrix + 1) * size
    }

    /// For each covariance matrix, its scales s e^(z/2) and its X, after moving the coordinates by `steps`.
    fn scales_and_offsets(&self, steps: &[f64]) -> Vec<(Vec<f64>, Mat<f64>)> {
        let side = if self.bases.is_empty() { 0 } else { self.side };
        let mut states: Vec<_> =
            self.scales.iter().map(|s| (s.clone(), Mat::zeros(side, side))).collect();
        for ((coordinate, matrices), &step) in
            self.coordinates.iter().zip(steps).filter(|(_, step)| **step != 0.0)
        {
            for (scales, x) in &mut states[matrices.clone()] {
                match *coordinate {
                    Coordinate::LogVariance(ref axes) => {
                        axes.iter()
                            .for_each(|&(j, weight)| scales[j] *= (0.5 * weight * step).exp());
                    }
                    Coordinate::OffDiagonal(i, j, unit) => {
                        x[(i, j)] = unit * step;
                        x[(j, i)] = if self.rotates { -unit * step } else { 0.0 };
                    }
                }
            }
        }
        states
    }

    /// F = B T diag(`scales`) for one matrix, with T built from `x` as in the module's comment.
    fn factor(&self, matrix: usize, scales: &[f64], x: &Mat<f64>) -> Mat<f64> {
        let square = self.rotates.then(|| product(x.as_ref(), x.as_ref()));
        let turn = |i: usize, j: usize| {
            f64::from(i == j)
                + x[(i, j)]
                + square.as_ref().map_or(0.0, |square| 0.5 * square[(i, j)])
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
        let roots = |variances: &[f64]| variances.iter().map(|variance| variance.sqrt()).collect();
        return Some((Vec::new(), field.values.chunks(side).map(roots).collect()));
    }
    let roots: Vec<Mat<f64>> = field.matrices().map(cholesky).collect::<Option<_>>()?;
    let matrices = || field.matrices().map(|matrix| matrix.to_owned()).collect::<Vec<_>>();
    let bases = match axes {
        None => return Some((roots, vec![vec![1.0; side]; count])),
        Some(Sharing::Equal) => vec![common_axes(&matrices()); count],
        Some(_) => field.matrices().map(|matrix| principal_axes(matrix).1).collect(),
    };
    let deviations = |(root, axes): (&Mat<f64>, &Mat<f64>)| {
        let seen = product(root.transpose(), axes.as_ref());
        seen.col_iter().map(|column| column.iter().fold(0.0, |sum: f64, x| sum.hypot(*x))).collect()
    };
    let scales = roots.iter().zip(&bases).map(deviations).collect();
    Some((bases, scales))
}
