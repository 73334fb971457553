//! The small square matrices of the recursions, zero-padded and stored as 4 × 4 tiles.
//!
//! With n tiles a side, a vector is n [`Quad`]s, and tile (i, j) of a matrix is at j n + i.

mod algebra;

#[cfg(target_arch = "x86_64")]
use {
    bytemuck::cast,
    estep_logspace::simd::{Avx2, avx2, f64x4},
};

use crate::Matrix;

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
    avx2: Option<Avx2>,
}

macro_rules! lanewise {
    ($name:ident, $instruction:ident, |$($operand:ident),+| $plain:expr) => {
        #[inline(always)]
        pub(crate) fn $name(self, $($operand: Quad),+) -> Quad {
            #[cfg(target_arch = "x86_64")]
            if let Some(simd) = self.avx2 {
                return Quad(cast(simd.$instruction($(cast::<_, f64x4>($operand.0)),+)));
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
        if let Some(simd) = avx2() {
            return simd.vectorize(
                #[inline(always)]
                || match self.n {
                    1 => kernel(Self { n: 1, avx2: Some(simd) }),
                    2 => kernel(Self { n: 2, avx2: Some(simd) }),
                    n => kernel(Self { n, avx2: Some(simd) }),
                },
            );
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

    /// The numbers that a track holds for each row: two vectors.
    #[inline(always)]
    pub(crate) fn stride(self) -> usize {
        8 * self.n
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

    /// Storage for this many matrices, one after another.
    pub(crate) fn zeros(self, matrices: usize) -> Vec<Tile> {
        vec![ZERO_TILE; matrices * self.area()]
    }

    /// Makes `matrix` hold these entries in its leading rows and columns, and zeros elsewhere.
    pub(crate) fn pack(
        self,
        matrix: &mut Vec<Tile>,
        [rows, columns]: [usize; 2],
        entry: impl Fn(usize, usize) -> f64,
    ) {
        matrix.clear();
        matrix.resize(self.area(), ZERO_TILE);
        for j in 0..columns {
            for i in 0..rows {
                *self.entry_mut(matrix, i, j) = entry(i, j);
            }
        }
    }

    /// The leading `size` × `size` block.
    pub(crate) fn unpack(self, matrix: &[Tile], size: usize) -> Matrix {
        Matrix::from_fn(size, size, |i, j| self.entry(matrix, i, j))
    }

    /// Writes the leading block of a covariance to `out`, exactly symmetric and with no negative
    /// variance.
    #[inline]
    pub(crate) fn write_symmetric(self, covariance: &[Tile], size: usize, out: &mut [f64]) {
        for j in 0..size {
            out[j * size + j] = self.entry(covariance, j, j).clamp(0.0, f64::INFINITY);
            for i in j + 1..size {
                let entry = self.entry(covariance, i, j);
                (out[i * size + j], out[j * size + i]) = (entry, entry);
            }
        }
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
