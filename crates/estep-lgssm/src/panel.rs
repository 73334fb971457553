//! Kernels that work on many rows at once, with the rows in the vector lanes.

use estep_em::Data;
use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, MAX_LANES, Simd};
use faer::RowRef;

use crate::tiles::Quad;

/// The most rows in a panel.
pub(crate) const CAPACITY: usize = 256;

/// One variable's values in the rows of a panel. The spare vector at the end keeps successive
/// lines out of each other's cache sets.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub(crate) struct Line(pub(crate) [f64; CAPACITY + MAX_LANES]);

impl Line {
    /// Zeroes the lanes that follow the first `rows` values.
    #[inline]
    pub(crate) fn end_at(&mut self, rows: usize) {
        self.0[rows..rows + MAX_LANES].fill(0.0);
    }

    /// Takes the entries of a row of a matrix as its values.
    pub(crate) fn load(&mut self, values: RowRef<'_, f64>) {
        self.0.iter_mut().zip(values.iter()).for_each(|(slot, &value)| *slot = value);
        self.end_at(values.ncols());
    }

    /// Takes the first `rows` values of another line.
    pub(crate) fn copy(&mut self, other: &Self, rows: usize) {
        self.0[..rows + MAX_LANES].copy_from_slice(&other.0[..rows + MAX_LANES]);
    }

    /// self ← Σⱼ weightⱼ xⱼ
    pub(crate) fn combine(&mut self, weights: RowRef<'_, f64>, x: &[Line], rows: usize) {
        self.0[..rows + MAX_LANES].fill(0.0);
        Residual { scale: -1.0, ..Residual::of(weights) }.apply(self, x, rows);
    }
}

/// Space for any number of [`Line`]s.
#[derive(Clone, Debug, Default)]
pub(crate) struct Panel(Vec<Line>);

impl Panel {
    /// `count` lines, which hold whatever was left in them.
    pub(crate) fn lines(&mut self, count: usize) -> &mut [Line] {
        if self.0.len() < count {
            self.0.resize(count, Line([0.0; _]));
        }
        &mut self.0[..count]
    }
}

/// Makes line j hold column j of the given rows of a row-major table with one column per line.
pub(crate) fn gather(lines: &mut [Line], table: &[f64], rows: &[usize]) {
    let width = lines.len();
    transpose(lines, rows, |row| &table[row * width..][..width]);
}

/// Makes line j hold input j of the given rows, which count from `start`.
pub(crate) fn gather_inputs(lines: &mut [Line], data: Data<'_>, start: usize, rows: &[usize]) {
    if !lines.is_empty() {
        transpose(lines, rows, |row| data.input(start + row));
    }
}

/// Makes line j hold element j of the vectors that start at `row · stride` in `quads`.
pub(crate) fn gather_vectors(lines: &mut [Line], quads: &[Quad], stride: usize, rows: &[usize]) {
    for (index, four) in lines.chunks_mut(4).enumerate() {
        transpose(four, rows, |row| &quads[row * stride + index].0);
    }
}

/// Takes four rows at a time, so that whole vectors are stored.
#[inline(always)]
fn transpose<'a>(lines: &mut [Line], rows: &[usize], values: impl Fn(usize) -> &'a [f64]) {
    let (fours, rest) = rows.as_chunks::<4>();
    let width = lines.len();
    for (index, &[a, b, c, d]) in fours.iter().enumerate().take(CAPACITY / 4) {
        let (a, b, c, d) =
            (&values(a)[..width], &values(b)[..width], &values(c)[..width], &values(d)[..width]);
        for j in 0..width {
            lines[j].0.as_chunks_mut().0[index] = [a[j], b[j], c[j], d[j]];
        }
    }
    for (&row, slot) in rest.iter().zip(4 * fours.len()..) {
        lines.iter_mut().zip(values(row)).for_each(|(line, &value)| line.0[slot] = value);
    }
    lines.iter_mut().for_each(|line| line.end_at(rows.len()));
}

/// The reverse of [`gather_vectors`], with zeros after the last line in its quad.
pub(crate) fn scatter_vectors(lines: &[Line], quads: &mut [Quad], stride: usize, rows: &[usize]) {
    static BLANK: Line = Line([0.0; _]);
    for (index, four) in lines.chunks(4).enumerate() {
        let [a, b, c, d] = std::array::from_fn(|lane| &four.get(lane).unwrap_or(&BLANK).0);
        for (slot, &row) in rows.iter().enumerate().take(CAPACITY) {
            quads[row * stride + index] = Quad([a[slot], b[slot], c[slot], d[slot]]);
        }
    }
}

/// y ← scale · (y − offset − Σⱼ weightⱼ xⱼ)
#[derive(Clone, Copy)]
pub(crate) struct Residual<'a> {
    pub(crate) offset: f64,
    pub(crate) weights: RowRef<'a, f64>,
    pub(crate) scale: f64,
}

impl<'a> Residual<'a> {
    pub(crate) fn of(weights: RowRef<'a, f64>) -> Self {
        Self { offset: 0.0, weights, scale: 1.0 }
    }

    pub(crate) fn apply(self, y: &mut Line, x: &[Line], rows: usize) {
        subtract(&self, y, x, rows);
    }
}

kernel! {
    fn subtract(simd, residual: &Residual<'_>, y: &mut Line, x: &[Line], rows: usize) {
        let vectors = rows.div_ceil(S::F64_LANES);
        let whole = vectors / 8 * 8;
        for first in (0..whole).step_by(8) {
            subtract_vectors::<S, 8>(simd, residual, y, x, first);
        }
        for first in whole..vectors {
            subtract_vectors::<S, 1>(simd, residual, y, x, first);
        }
    }
}

#[inline(always)]
fn subtract_vectors<S: Simd, const COUNT: usize>(
    simd: S,
    residual: &Residual<'_>,
    y: &mut Line,
    x: &[Line],
    first: usize,
) {
    let start = (first * S::F64_LANES).min(CAPACITY + MAX_LANES - COUNT * S::F64_LANES);
    let span = start..start + COUNT * S::F64_LANES;
    let mut sums = [Lanes::splat(simd, 0.0); COUNT];
    for index in 0..COUNT {
        sums[index] = Lanes::load(simd, &y.0[span.clone()], index) - residual.offset;
    }
    for (line, &weight) in x.iter().zip(residual.weights.iter()) {
        for index in 0..COUNT {
            sums[index] =
                Lanes::load(simd, &line.0[span.clone()], index).mul_add(-weight, sums[index]);
        }
    }
    for index in 0..COUNT {
        (sums[index] * residual.scale).store(&mut y.0[span.clone()], index);
    }
}

kernel! {
    /// The sum of the squares of all the values.
    pub(crate) fn sum_of_squares(simd, lines: &mut [Line], rows: usize) -> f64 {
        let mut sums = [Lanes::splat(simd, 0.0); 2];
        for line in lines {
            line.end_at(rows);
            for vector in 0..rows.div_ceil(S::F64_LANES) {
                let x = Lanes::load(simd, &line.0, vector);
                sums = [sums[1], x.mul_add(x, sums[0])];
            }
        }
        (sums[0] + sums[1]).sum()
    }
}

kernel! {
    /// Subtracts the mean from the values, and returns it.
    pub(crate) fn centre(simd, line: &mut Line, rows: usize) -> f64 {
        let vectors = rows.div_ceil(S::F64_LANES);
        line.end_at(rows);
        let mut sums = [Lanes::splat(simd, 0.0); 2];
        for vector in 0..vectors {
            sums = [sums[1], sums[0] + Lanes::load(simd, &line.0, vector)];
        }
        let mean = (sums[0] + sums[1]).sum() / rows as f64;
        for vector in 0..vectors {
            (Lanes::load(simd, &line.0, vector) - mean).store(&mut line.0, vector);
        }
        mean
    }
}

/// The side of the block of products that is kept in registers.
const SIDE: usize = 3;

kernel! {
    /// Adds Σ xᵢ xⱼ over the rows to `sums[i (dense + 1) + min(j, dense)]`, for j = i and for each
    /// j below both i and `dense`.
    pub(crate) fn add_products(simd, sums: &mut [f64], dense: usize, lines: &mut [Line], rows: usize) {
        lines.iter_mut().for_each(|line| line.end_at(rows));
        let vectors = rows.min(CAPACITY).div_ceil(S::F64_LANES);
        let last = lines.len() - 1;
        for top in (0..=last).step_by(SIDE) {
            for left in (0..=top).step_by(SIDE).filter(|&left| left < dense || left == top) {
                let a: [&Line; SIDE] = std::array::from_fn(|i| &lines[last.min(top + i)]);
                let b: [&Line; SIDE] = std::array::from_fn(|j| &lines[last.min(left + j)]);
                let mut block = [[Lanes::splat(simd, 0.0); SIDE]; SIDE];
                for vector in 0..vectors {
                    for i in 0..SIDE {
                        let x = Lanes::load(simd, &a[i].0, vector);
                        for j in 0..SIDE {
                            block[i][j] = x.mul_add(Lanes::load(simd, &b[j].0, vector), block[i][j]);
                        }
                    }
                }
                for i in 0..SIDE {
                    for j in 0..SIDE {
                        let (row, column) = (top + i, left + j);
                        if row <= last && (column == row || column < row.min(dense)) {
                            sums[row * (dense + 1) + column.min(dense)] += block[i][j].sum();
                        }
                    }
                }
            }
        }
    }
}
