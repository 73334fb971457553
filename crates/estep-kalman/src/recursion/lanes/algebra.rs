//! 4 × 4 matrices whose entries are vectors, so that each lane has a matrix of its own.
//!
//! Every loop is written out, so the compiler drops the entries that nothing reads.

use estep_logspace::simd::{Lanes, Simd};

use crate::recursion::step::LEAST_KEPT;

/// The state is padded to this many numbers.
pub(super) const K: usize = 4;
/// The number of vectors in a stored *belief*: a mean, and then the lower triangle of a matrix, row after row.
pub(super) const BELIEF: usize = K + K * (K + 1) / 2;

pub(super) type Vector<S> = [Lanes<S>; K];
/// Row after row.
pub(super) type Matrix<S> = [Vector<S>; K];

/// How a product reads a matrix: as it is, transposed, as its lower triangle, or as the transpose of
/// its lower triangle.
pub(super) const AS_IS: u8 = 0;
pub(super) const TRANSPOSED: u8 = 1;
pub(super) const LOWER: u8 = 2;
pub(super) const UPPER: u8 = LOWER | TRANSPOSED;

/// Writes out a statement for each value of its indices in `0..K`.
macro_rules! each {
    ($i:ident, $($more:ident),+ => $body:expr) => { each!($i => each!($($more),+ => $body)) };
    ($i:ident => $body:expr) => { each!(@ $i, $body, 0 1 2 3) };
    (@ $i:ident, $body:expr, $($value:literal)+) => {{ $({ let $i: usize = $value; $body; })+ }};
}
pub(super) use each;

/// Where an entry of a symmetric matrix is in a belief.
#[inline(always)]
pub(super) const fn place(i: usize, j: usize) -> usize {
    K + if j <= i { i * (i + 1) / 2 + j } else { j * (j + 1) / 2 + i }
}

/// sum + a x, where x is 0 outside `first..=last`.
#[inline(always)]
fn apply_part<const A: u8, S: Simd>(
    mut sum: Vector<S>,
    a: &Matrix<S>,
    x: Vector<S>,
    [first, last]: [usize; 2],
) -> Vector<S> {
    each!(j, i => {
        let (row, column) = if A & TRANSPOSED == 0 { (i, j) } else { (j, i) };
        if first <= j && j <= last && (A & LOWER == 0 || column <= row) {
            sum[i] = x[j].mul_add(a[row][column], sum[i]);
        }
    });
    sum
}

/// sum + a x
#[inline(always)]
pub(super) fn apply<const A: u8, S: Simd>(
    sum: Vector<S>,
    a: &Matrix<S>,
    x: Vector<S>,
) -> Vector<S> {
    apply_part::<A, S>(sum, a, x, [0, K - 1])
}

#[inline(always)]
fn column<S: Simd>(matrix: &Matrix<S>, j: usize) -> Vector<S> {
    [matrix[0][j], matrix[1][j], matrix[2][j], matrix[3][j]]
}

/// sum + a b
#[inline(always)]
pub(super) fn add_product<const A: u8, const B: u8, S: Simd>(
    sum: &Matrix<S>,
    a: &Matrix<S>,
    b: &Matrix<S>,
) -> Matrix<S> {
    let mut columns = *sum;
    each!(j => {
        let x = if B & TRANSPOSED == 0 { column(b, j) } else { b[j] };
        let part = [if B == LOWER { j } else { 0 }, if B == UPPER { j } else { K - 1 }];
        columns[j] = apply_part::<A, S>(column(sum, j), a, x, part);
    });
    [column(&columns, 0), column(&columns, 1), column(&columns, 2), column(&columns, 3)]
}

/// sum += weight · term, in all entries or in the lower triangle.
#[inline(always)]
pub(super) fn accumulate<const A: u8, S: Simd>(
    sum: &mut Matrix<S>,
    weight: Lanes<S>,
    term: &Matrix<S>,
) {
    each!(i, j => if A == AS_IS || j <= i { sum[i][j] = weight.mul_add(term[i][j], sum[i][j]) });
}

/// The Cholesky factor of a matrix, and the inverse of that factor. Only lower triangles are read and
/// written. `is_sound` becomes 0 in the lanes where digits are lost.
#[inline(always)]
pub(super) fn cholesky<S: Simd>(
    matrix: &Matrix<S>,
    identity: &Matrix<S>,
    is_sound: &mut Lanes<S>,
) -> [Matrix<S>; 2] {
    let (mut root, mut inverse) = (*matrix, *identity);
    each!(j => {
        *is_sound = (matrix[j][j] * LEAST_KEPT).less_than(root[j][j]).select(*is_sound, 0.0);
        let reciprocal = identity[0][0] / root[j][j];
        let scale = root[j][j].sqrt() * reciprocal;
        for i in j + 1..K {
            let weight = root[i][j] * -1.0 * reciprocal;
            each!(l => if l <= j {
                inverse[i][l] = weight.mul_add(inverse[j][l], inverse[i][l]);
            } else if l <= i {
                root[i][l] = weight.mul_add(root[l][j], root[i][l]);
            });
        }
        each!(i => (root[i][j], inverse[j][i]) = (root[i][j] * scale, inverse[j][i] * scale));
    });
    [root, inverse]
}

/// The transpose about the other diagonal, which keeps a lower triangle lower.
#[inline(always)]
pub(super) fn flipped<S: Simd>(matrix: &Matrix<S>) -> Matrix<S> {
    let mut out = *matrix;
    each!(i, j => out[i][j] = matrix[K - 1 - j][K - 1 - i]);
    out
}

/// The symmetric matrix that has this lower triangle.
#[inline(always)]
pub(super) fn mirrored<S: Simd>(mut matrix: Matrix<S>) -> Matrix<S> {
    each!(i, j => if j > i { matrix[i][j] = matrix[j][i] });
    matrix
}

/// A matrix of the model, over the leading entries of `padding`.
pub(super) fn padded(matrix: &crate::Matrix, mut padding: [[f64; K]; K]) -> [[f64; K]; K] {
    (0..matrix.rows()).for_each(|i| padding[i][..matrix.columns()].copy_from_slice(matrix.row(i)));
    padding
}

/// The same matrix in every lane.
#[inline(always)]
pub(super) fn splat<S: Simd>(simd: S, entries: [[f64; K]; K]) -> Matrix<S> {
    let mut out = [[Lanes::splat(simd, 0.0); K]; K];
    each!(i, j => out[i][j] = Lanes::splat(simd, entries[i][j]));
    out
}

#[inline(always)]
pub(super) fn load_vector<S: Simd>(simd: S, stored: &[f64]) -> Vector<S> {
    let mut vector = [Lanes::splat(simd, 0.0); K];
    each!(i => vector[i] = Lanes::load(simd, stored, i));
    vector
}

#[inline(always)]
pub(super) fn store_matrix<S: Simd>(matrix: &Matrix<S>, out: &mut [f64]) {
    each!(i, j => matrix[i][j].store(out, i * K + j));
}

#[inline(always)]
pub(super) fn load_matrix<S: Simd>(simd: S, stored: &[f64]) -> Matrix<S> {
    let mut matrix = [[Lanes::splat(simd, 0.0); K]; K];
    each!(i, j => matrix[i][j] = Lanes::load(simd, stored, i * K + j));
    matrix
}

#[inline(always)]
pub(super) fn store_belief<S: Simd>(mean: Vector<S>, matrix: &Matrix<S>, out: &mut [f64]) {
    each!(i => mean[i].store(out, i));
    each!(i, j => if j <= i { matrix[i][j].store(out, place(i, j)) });
}

#[inline(always)]
pub(super) fn load_belief<S: Simd>(simd: S, stored: &[f64]) -> (Vector<S>, Matrix<S>) {
    let mut matrix = [[Lanes::splat(simd, 0.0); K]; K];
    each!(i, j => matrix[i][j] = Lanes::load(simd, stored, place(i, j)));
    (load_vector(simd, stored), matrix)
}

pub(super) const IDENTITY: [[f64; K]; K] =
    [[1., 0., 0., 0.], [0., 1., 0., 0.], [0., 0., 1., 0.], [0., 0., 0., 1.]];
