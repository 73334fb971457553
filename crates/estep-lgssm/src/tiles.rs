//! The small square matrices of the recursions, zero-padded and stored as 4 × 4 tiles.
//!
//! With n tiles a side, a vector is n [`Quad`]s, and tile (i, j) of a matrix is at j n + i.

use faer::Mat;

/// Four numbers: one AVX2 register.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
pub(crate) struct Quad(pub(crate) [f64; 4]);

/// Four columns of four.
pub(crate) type Tile = [Quad; 4];

pub(crate) const ZERO: Quad = Quad([0.0; 4]);
pub(crate) const ZERO_TILE: Tile = [ZERO; 4];
pub(crate) const UNIT_TILE: Tile = [
    Quad([1., 0., 0., 0.]),
    Quad([0., 1., 0., 0.]),
    Quad([0., 0., 1., 0.]),
    Quad([0., 0., 0., 1.]),
];

#[inline(always)]
pub(crate) fn element(vector: &[Quad], i: usize) -> f64 {
    vector[i / 4].0[i % 4]
}

#[inline(always)]
pub(crate) fn element_mut(vector: &mut [Quad], i: usize) -> &mut f64 {
    &mut vector[i / 4].0[i % 4]
}

/// A matrix size, and the arithmetic on matrices of that size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiling {
    /// The number of tiles a side.
    pub(crate) n: usize,
    #[cfg(target_arch = "x86_64")]
    avx2: Option<pulp::x86::V3>,
}

macro_rules! lanewise {
    ($name:ident, $instruction:ident, |$($operand:ident),+| $plain:expr) => {
        #[inline(always)]
        pub(crate) fn $name(self, $($operand: Quad),+) -> Quad {
            #[cfg(target_arch = "x86_64")]
            if let Some(simd) = self.avx2 {
                let register = |Quad([a, b, c, d])| pulp::f64x4(a, b, c, d);
                let pulp::f64x4(a, b, c, d) = simd.$instruction($(register($operand)),+);
                return Quad([a, b, c, d]);
            }
            Quad(std::array::from_fn(|lane| {
                $(let $operand = $operand.0[lane];)+
                $plain
            }))
        }
    };
}

impl Tiling {
    pub(crate) fn new(size: usize) -> Self {
        Self {
            n: size.div_ceil(4),
            #[cfg(target_arch = "x86_64")]
            avx2: None,
        }
    }

    /// Runs `kernel`, which must be `#[inline(always)]`, with the best arithmetic of this CPU.
    /// For up to 4 and up to 8 rows it is compiled with n a constant, so that its loops unroll.
    #[inline(always)]
    pub(crate) fn run<R>(self, kernel: impl FnOnce(Self) -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        {
            use estep_logspace::simd::{Arch, instruction_set};
            let avx2 = match instruction_set() {
                Arch::V3(simd) => Some(simd),
                Arch::V4(simd) => Some(*simd),
                _ => None,
            };
            if let Some(simd) = avx2 {
                return simd.vectorize(
                    #[inline(always)]
                    || match self.n {
                        1 => kernel(Self { n: 1, avx2: Some(simd) }),
                        2 => kernel(Self { n: 2, avx2: Some(simd) }),
                        n => kernel(Self { n, avx2: Some(simd) }),
                    },
                );
            }
        }
        kernel(Self::new(4 * self.n))
    }

    /// Lends `work` the storage of `COUNT` vectors or matrices. If each is a single item, it gets a
    /// local copy, which the compiler keeps in registers.
    #[inline(always)]
    pub(crate) fn hold<T: Copy, const COUNT: usize, R>(
        self,
        storage: &mut [T],
        length: usize,
        work: impl FnOnce([&mut [T]; COUNT]) -> R,
    ) -> R {
        if self.n > 1 {
            return work(split_mut(storage, length));
        }
        let storage = storage.first_chunk_mut::<COUNT>().expect("the storage is large enough");
        let mut local = *storage;
        let result = work(split_mut(&mut local, 1));
        *storage = local;
        result
    }

    /// Room for `COUNT` matrices: `local` if each is one tile, since that can stay in registers.
    #[inline(always)]
    pub(crate) fn scratch<'a, const COUNT: usize>(
        self,
        local: &'a mut [Tile; COUNT],
        heap: &'a mut [Tile],
    ) -> [&'a mut [Tile]; COUNT] {
        split_mut(if self.n == 1 { local } else { heap }, self.area())
    }

    lanewise!(add, add_f64x4, |a, b| a + b);
    lanewise!(sub, sub_f64x4, |a, b| a - b);
    lanewise!(mul, mul_f64x4, |a, b| a * b);
    lanewise!(mul_add, mul_add_f64x4, |a, b, c| a * b + c);

    /// x a + y
    #[inline(always)]
    pub(crate) fn scale_add(self, x: Quad, a: f64, y: Quad) -> Quad {
        self.mul_add(x, Quad([a; 4]), y)
    }

    /// x a
    #[inline(always)]
    pub(crate) fn scale(self, x: Quad, a: f64) -> Quad {
        self.mul(x, Quad([a; 4]))
    }

    /// The number of tiles in a matrix.
    #[inline(always)]
    pub(crate) fn area(self) -> usize {
        self.n * self.n
    }

    #[inline(always)]
    pub(crate) fn entry(self, matrix: &[Tile], i: usize, j: usize) -> f64 {
        matrix[j / 4 * self.n + i / 4][j % 4].0[i % 4]
    }

    #[inline(always)]
    pub(crate) fn entry_mut(self, matrix: &mut [Tile], i: usize, j: usize) -> &mut f64 {
        &mut matrix[j / 4 * self.n + i / 4][j % 4].0[i % 4]
    }

    /// Quad `i` of the diagonal.
    #[inline(always)]
    pub(crate) fn diagonal(self, matrix: &[Tile], i: usize) -> Quad {
        let [a, b, c, d] = &matrix[i * self.n + i];
        Quad([a.0[0], b.0[1], c.0[2], d.0[3]])
    }

    pub(crate) fn zeros(self, matrices: usize) -> Vec<Tile> {
        vec![ZERO_TILE; matrices * self.area()]
    }

    pub(crate) fn pack(
        self,
        rows: usize,
        columns: usize,
        entry: impl Fn(usize, usize) -> f64,
    ) -> Vec<Tile> {
        let mut matrix = self.zeros(1);
        for j in 0..columns {
            for i in 0..rows {
                *self.entry_mut(&mut matrix, i, j) = entry(i, j);
            }
        }
        matrix
    }

    /// The leading `size` × `size` block.
    pub(crate) fn unpack(self, matrix: &[Tile], size: usize) -> Mat<f64> {
        Mat::from_fn(size, size, |i, j| self.entry(matrix, i, j))
    }

    /// The first `COUNT` matrices that are stored one after another in `tiles`.
    #[inline(always)]
    pub(crate) fn split<const COUNT: usize>(self, tiles: &[Tile]) -> [&[Tile]; COUNT] {
        let mut parts = [&tiles[..0]; COUNT];
        for index in 0..COUNT {
            parts[index] = &tiles[index * self.area()..][..self.area()];
        }
        parts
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

/// The first `COUNT` parts of `length` items each.
#[inline(always)]
pub(crate) fn split_mut<T, const COUNT: usize>(
    mut items: &mut [T],
    length: usize,
) -> [&mut [T]; COUNT] {
    let mut parts: [&mut [T]; COUNT] = std::array::from_fn(|_| Default::default());
    for part in &mut parts {
        (*part, items) = items.split_at_mut(length);
    }
    parts
}
