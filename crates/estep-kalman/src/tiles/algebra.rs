//! Products and sums of tiled matrices.

use super::{Quad, Tile, Tiling, UNIT_TILE, ZERO, ZERO_TILE};

/// A product inside a kernel, which is not yet computed. What is known of its shape lets it skip tiles.
#[derive(Clone, Copy)]
#[must_use]
pub(crate) struct Product<'a> {
    t: Tiling,
    left: &'a [Tile],
    right: &'a [Tile],
    is_right_transposed: bool,
    is_left_lower: bool,
    is_right_lower: bool,
    is_symmetric: bool,
    columns: usize,
    inner: usize,
}

impl Product<'_> {
    /// The left factor is lower triangular.
    #[inline(always)]
    pub(crate) fn left_lower(self) -> Self {
        Self { is_left_lower: true, ..self }
    }

    /// The right factor is lower triangular, before any transpose.
    #[inline(always)]
    pub(crate) fn right_lower(self) -> Self {
        Self { is_right_lower: true, ..self }
    }

    /// The result is symmetric, so the tiles above the diagonal are copied from those below.
    #[inline(always)]
    pub(crate) fn symmetric(self) -> Self {
        Self { is_symmetric: true, ..self }
    }

    /// Only this many columns of tiles are wanted. The others are left as they are.
    #[inline(always)]
    pub(crate) fn columns(self, columns: usize) -> Self {
        Self { columns, ..self }
    }

    /// Only the first `inner` columns of tiles in the left factor take part.
    #[inline(always)]
    pub(crate) fn inner(self, inner: usize) -> Self {
        Self { inner, ..self }
    }

    /// Tile (i, j) of the product.
    #[inline(always)]
    pub(crate) fn tile(self, i: usize, j: usize) -> Tile {
        let (t, n, transposed) = (self.t, self.t.n, self.is_right_transposed);
        let first = if self.is_right_lower && !transposed { j } else { 0 };
        let end = if self.is_left_lower { self.inner.min(i + 1) } else { self.inner };
        let end = if self.is_right_lower && transposed { end.min(j + 1) } else { end };
        // Two sums for each column, so that neither waits long for the other's result.
        let mut sums = [[ZERO; 2]; 4];
        for k in first..end {
            let a = &self.left[k * n + i];
            let b = &self.right[if transposed { k * n + j } else { j * n + k }];
            // Written out, because the compiler does not always unroll loops of this size.
            sums = [
                t.add_column::<0>(sums[0], a, b, transposed),
                t.add_column::<1>(sums[1], a, b, transposed),
                t.add_column::<2>(sums[2], a, b, transposed),
                t.add_column::<3>(sums[3], a, b, transposed),
            ];
        }
        let [w, x, y, z] = sums;
        [t.add(w[0], w[1]), t.add(x[0], x[1]), t.add(y[0], y[1]), t.add(z[0], z[1])]
    }

    /// out = the product
    #[inline(always)]
    pub(crate) fn store(self, out: &mut [Tile]) {
        self.write::<0>(out);
    }

    /// out += the product
    #[inline(always)]
    pub(crate) fn add_to(self, out: &mut [Tile]) {
        self.write::<1>(out);
    }

    /// out −= the product
    #[inline(always)]
    pub(crate) fn subtract_from(self, out: &mut [Tile]) {
        self.write::<-1>(out);
    }

    /// Adds `SIGN` times the product to `out`, or overwrites it if `SIGN` is 0.
    #[inline(always)]
    fn write<const SIGN: i8>(self, out: &mut [Tile]) {
        let (t, n) = (self.t, self.t.n);
        for j in 0..self.columns {
            for i in if self.is_symmetric { j } else { 0 }..n {
                let (new, old) = (self.tile(i, j), &mut out[j * n + i]);
                for column in 0..4 {
                    old[column] = match SIGN {
                        0 => new[column],
                        1 => t.add(old[column], new[column]),
                        _ => t.sub(old[column], new[column]),
                    };
                }
                if self.is_symmetric && i > j {
                    out[i * n + j] = transposed(*old);
                }
            }
        }
    }
}

#[inline(always)]
fn transposed([Quad(w), Quad(x), Quad(y), Quad(z)]: Tile) -> Tile {
    [
        Quad([w[0], x[0], y[0], z[0]]),
        Quad([w[1], x[1], y[1], z[1]]),
        Quad([w[2], x[2], y[2], z[2]]),
        Quad([w[3], x[3], y[3], z[3]]),
    ]
}

impl Tiling {
    /// Adds column `J` of the product of tile a and tile b, or the transpose of b, half to each sum.
    #[inline(always)]
    fn add_column<const J: usize>(
        self,
        [even, odd]: [Quad; 2],
        a: &Tile,
        b: &Tile,
        transposed: bool,
    ) -> [Quad; 2] {
        let [w, x, y, z] =
            if transposed { [b[0].0[J], b[1].0[J], b[2].0[J], b[3].0[J]] } else { b[J].0 };
        let even = self.scale_add(a[2], y, self.scale_add(a[0], w, even));
        [even, self.scale_add(a[3], z, self.scale_add(a[1], x, odd))]
    }

    /// Quad `i` of M x + y, given that quad of y.
    #[inline(always)]
    pub(crate) fn apply(self, matrix: &[Tile], x: &[Quad], i: usize, y: Quad) -> Quad {
        let (mut even, mut odd) = (y, ZERO);
        for j in 0..self.n {
            let (tile, x) = (&matrix[j * self.n + i], &x[j].0);
            even = self.scale_add(tile[2], x[2], self.scale_add(tile[0], x[0], even));
            odd = self.scale_add(tile[3], x[3], self.scale_add(tile[1], x[1], odd));
        }
        self.add(even, odd)
    }

    /// left · right
    #[inline(always)]
    pub(crate) fn times<'a>(self, left: &'a [Tile], right: &'a [Tile]) -> Product<'a> {
        Product {
            t: self,
            left,
            right,
            is_right_transposed: false,
            is_left_lower: false,
            is_right_lower: false,
            is_symmetric: false,
            columns: self.n,
            inner: self.n,
        }
    }

    /// left · rightᵀ
    #[inline(always)]
    pub(crate) fn times_transposed<'a>(self, left: &'a [Tile], right: &'a [Tile]) -> Product<'a> {
        Product { is_right_transposed: true, ..self.times(left, right) }
    }

    /// a − b, for single tiles.
    #[inline(always)]
    pub(crate) fn difference(self, a: Tile, b: Tile) -> Tile {
        [self.sub(a[0], b[0]), self.sub(a[1], b[1]), self.sub(a[2], b[2]), self.sub(a[3], b[3])]
    }

    /// out = aᵀ
    #[inline(always)]
    pub(crate) fn transpose(self, out: &mut [Tile], a: &[Tile]) {
        for j in 0..self.n {
            for i in 0..self.n {
                out[j * self.n + i] = transposed(a[i * self.n + j]);
            }
        }
    }

    /// out = I
    #[inline(always)]
    pub(crate) fn identity(self, out: &mut [Tile]) {
        out.fill(ZERO_TILE);
        for i in 0..self.n {
            out[i * self.n + i] = UNIT_TILE;
        }
    }

    /// sum += weight · term
    #[inline(always)]
    pub(crate) fn accumulate(self, sum: &mut [Tile], weight: f64, term: &[Tile]) {
        for tile in 0..self.area() {
            for column in 0..4 {
                sum[tile][column] = self.scale_add(term[tile][column], weight, sum[tile][column]);
            }
        }
    }
}

/// Products for code outside the kernels. Each is compiled once, and picks its instruction set.
impl Tiling {
    /// out += a b
    pub(crate) fn add_product(self, out: &mut [Tile], a: &[Tile], b: &[Tile]) {
        self.run(
            #[inline(always)]
            |t| t.times(a, b).add_to(out),
        );
    }

    /// out += a bᵀ
    pub(crate) fn add_product_transposed(self, out: &mut [Tile], a: &[Tile], b: &[Tile]) {
        self.run(
            #[inline(always)]
            |t| t.times_transposed(a, b).add_to(out),
        );
    }

    /// out = a b
    pub(crate) fn product(self, out: &mut [Tile], a: &[Tile], b: &[Tile]) {
        out[..self.area()].fill(ZERO_TILE);
        self.add_product(out, a, b);
    }

    /// out = a bᵀ
    pub(crate) fn product_transposed(self, out: &mut [Tile], a: &[Tile], b: &[Tile]) {
        out[..self.area()].fill(ZERO_TILE);
        self.add_product_transposed(out, a, b);
    }

    /// out += M x, where `out` may leave out the padding.
    pub(crate) fn add_image(self, out: &mut [f64], matrix: &[Tile], x: &[Quad]) {
        for (i, sums) in out.chunks_mut(4).take(self.n).enumerate() {
            let image = self.apply(matrix, x, i, ZERO);
            sums.iter_mut().zip(image.0).for_each(|(sum, term)| *sum += term);
        }
    }
}
