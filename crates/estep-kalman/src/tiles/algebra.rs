//! Products and sums of tiled matrices.

use super::{Quad, Tile, Tiling, UNIT_TILE, ZERO, ZERO_TILE};

impl Tiling {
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

    /// out = a b
    #[inline(always)]
    pub(crate) fn product(self, out: &mut [Tile], a: &[Tile], b: &[Tile]) {
        self.multiply::<false, 0>(out, a, b);
    }

    /// out = a bᵀ
    #[inline(always)]
    pub(crate) fn product_transposed(self, out: &mut [Tile], a: &[Tile], b: &[Tile]) {
        self.multiply::<true, 0>(out, a, b);
    }

    /// out += a b
    #[inline(always)]
    pub(crate) fn add_product(self, out: &mut [Tile], a: &[Tile], b: &[Tile]) {
        self.multiply::<false, 1>(out, a, b);
    }

    /// out += a bᵀ
    #[inline(always)]
    pub(crate) fn add_product_transposed(self, out: &mut [Tile], a: &[Tile], b: &[Tile]) {
        self.multiply::<true, 1>(out, a, b);
    }

    /// out −= a bᵀ
    #[inline(always)]
    pub(crate) fn subtract_product_transposed(self, out: &mut [Tile], a: &[Tile], b: &[Tile]) {
        self.multiply::<true, -1>(out, a, b);
    }

    /// Adds `SIGN` times the product to `out`, or overwrites it if `SIGN` is 0.
    #[inline(always)]
    fn multiply<const TRANSPOSE: bool, const SIGN: i8>(
        self,
        out: &mut [Tile],
        a: &[Tile],
        b: &[Tile],
    ) {
        let n = self.n;
        for j in 0..n {
            for i in 0..n {
                let mut sum = ZERO_TILE;
                for k in 0..n {
                    let (a, b) = (&a[k * n + i], &b[if TRANSPOSE { k * n + j } else { j * n + k }]);
                    for inner in 0..4 {
                        for column in 0..4 {
                            let b = if TRANSPOSE { b[inner].0[column] } else { b[column].0[inner] };
                            sum[column] = self.scale_add(a[inner], b, sum[column]);
                        }
                    }
                }
                for (old, new) in out[j * n + i].iter_mut().zip(sum) {
                    *old = match SIGN {
                        0 => new,
                        1 => self.add(*old, new),
                        _ => self.sub(*old, new),
                    };
                }
            }
        }
    }

    /// out = aᵀ
    #[inline(always)]
    pub(crate) fn transpose(self, out: &mut [Tile], a: &[Tile]) {
        for j in 0..self.n {
            for i in 0..self.n {
                let [w, x, y, z] = a[i * self.n + j];
                for lane in 0..4 {
                    out[j * self.n + i][lane] = Quad([w.0[lane], x.0[lane], y.0[lane], z.0[lane]]);
                }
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
