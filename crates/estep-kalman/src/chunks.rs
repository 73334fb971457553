//! Sparse matrices, and dense ones that are padded with zeros to whole vectors.

use estep_logspace::simd::{Lanes, MAX_LANES as LANES, Simd};

/// Eight numbers: a whole number of vectors on every instruction set.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(crate) struct Chunk(pub(crate) [f64; LANES]);

pub(crate) const ZERO: Chunk = Chunk([0.0; LANES]);

/// The rows of the identity.
static UNITS: [Chunk; LANES] = {
    let (mut units, mut lane) = ([ZERO; LANES], 0);
    while lane < LANES {
        units[lane].0[lane] = 1.0;
        lane += 1;
    }
    units
};

impl Chunk {
    /// self + weight · other
    #[inline(always)]
    pub(crate) fn plus<S: Simd>(self, simd: S, weight: f64, other: Self) -> Self {
        let (mut sum, weight) = (ZERO, Lanes::splat(simd, weight));
        for index in 0..LANES / S::F64_LANES {
            let term = Lanes::load(simd, &other.0, index);
            term.mul_add(weight, Lanes::load(simd, &self.0, index)).store(&mut sum.0, index);
        }
        sum
    }

    /// self + other², entry by entry.
    #[inline(always)]
    pub(crate) fn plus_square<S: Simd>(mut self, simd: S, other: Self) -> Self {
        for index in 0..LANES / S::F64_LANES {
            let term = Lanes::load(simd, &other.0, index);
            term.mul_add(term, Lanes::load(simd, &self.0, index)).store(&mut self.0, index);
        }
        self
    }
}

#[inline(always)]
pub(crate) fn get(vector: &[Chunk], j: usize) -> f64 {
    vector[j / LANES].0[j % LANES]
}

#[inline(always)]
pub(crate) fn at(vector: &mut [Chunk], j: usize) -> &mut f64 {
    &mut vector[j / LANES].0[j % LANES]
}

pub(crate) fn zeros(length: usize) -> Vec<Chunk> {
    vec![ZERO; length.div_ceil(LANES)]
}

#[inline(always)]
pub(crate) fn scale<S: Simd>(simd: S, vector: &mut [Chunk], factor: f64) {
    for chunk in vector {
        *chunk = ZERO.plus(simd, factor, *chunk);
    }
}

/// target += weight · source
#[inline(always)]
pub(crate) fn add<S: Simd>(simd: S, target: &mut [Chunk], weight: f64, source: &[Chunk]) {
    for index in 0..target.len() {
        target[index] = target[index].plus(simd, weight, source[index]);
    }
}

#[inline(always)]
pub(crate) fn dot<S: Simd>(simd: S, a: &[Chunk], b: &[Chunk]) -> f64 {
    let mut sum = Lanes::splat(simd, 0.0);
    for chunk in 0..a.len() {
        for index in 0..LANES / S::F64_LANES {
            sum = Lanes::load(simd, &a[chunk].0, index)
                .mul_add(Lanes::load(simd, &b[chunk].0, index), sum);
        }
    }
    sum.sum()
}

/// A matrix in bands of eight columns, so that inner loops run down all the rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dense {
    chunks: Vec<Chunk>,
    pub(crate) rows: usize,
    /// The rows with their padding, and the number of bands.
    height: usize,
    pub(crate) bands: usize,
}

impl Dense {
    pub(crate) fn zeros(rows: usize, columns: usize) -> Self {
        let (height, bands) = (rows.next_multiple_of(LANES), columns.div_ceil(LANES));
        Self { chunks: vec![ZERO; height * bands], rows, height, bands }
    }

    #[inline(always)]
    fn band(&self, band: usize) -> &[Chunk] {
        &self.chunks[band * self.height..][..self.height]
    }

    #[inline(always)]
    fn band_mut(&mut self, band: usize) -> &mut [Chunk] {
        &mut self.chunks[band * self.height..][..self.height]
    }

    #[inline(always)]
    pub(crate) fn get(&self, i: usize, j: usize) -> f64 {
        self.chunks[j / LANES * self.height + i].0[j % LANES]
    }

    #[inline(always)]
    pub(crate) fn at(&mut self, i: usize, j: usize) -> &mut f64 {
        &mut self.chunks[j / LANES * self.height + i].0[j % LANES]
    }

    /// row i = weight · source
    #[inline(always)]
    pub(crate) fn set_row<S: Simd>(&mut self, simd: S, i: usize, weight: f64, source: &[Chunk]) {
        for band in 0..source.len() {
            self.chunks[band * self.height + i] = ZERO.plus(simd, weight, source[band]);
        }
    }

    /// row i += weight · source
    #[inline(always)]
    pub(crate) fn add_to_row<S: Simd>(&mut self, simd: S, i: usize, weight: f64, source: &[Chunk]) {
        for band in 0..source.len() {
            let chunk = &mut self.chunks[band * self.height + i];
            *chunk = chunk.plus(simd, weight, source[band]);
        }
    }

    /// column j += weight · source
    #[inline(always)]
    pub(crate) fn add_to_column<S: Simd>(
        &mut self,
        simd: S,
        j: usize,
        weight: f64,
        source: &[Chunk],
    ) {
        let blocks = self.band_mut(j / LANES).as_chunks_mut::<LANES>().0;
        let unit = ZERO.plus(simd, weight, UNITS[j % LANES]);
        for block in 0..blocks.len() {
            for lane in 0..LANES {
                blocks[block][lane] = blocks[block][lane].plus(simd, source[block].0[lane], unit);
            }
        }
    }

    /// Σⱼ maskⱼ selfₐⱼ self_bⱼ
    #[inline(always)]
    pub(crate) fn dot_rows<S: Simd>(&self, simd: S, a: usize, b: usize, mask: &[Chunk]) -> f64 {
        let mut sum = Lanes::splat(simd, 0.0);
        for band in 0..mask.len() {
            let (a, b) = (&self.band(band)[a].0, &self.band(band)[b].0);
            for index in 0..LANES / S::F64_LANES {
                let product = Lanes::load(simd, a, index) * Lanes::load(simd, b, index);
                sum = product.mul_add(Lanes::load(simd, &mask[band].0, index), sum);
            }
        }
        sum.sum()
    }

    /// out = Σ weight · row, over the `terms`.
    #[inline(always)]
    pub(crate) fn combine<S: Simd>(&self, simd: S, terms: &[(usize, f64)], out: &mut [Chunk]) {
        for band in 0..out.len() {
            let (rows, mut sum) = (self.band(band), ZERO);
            for &(i, weight) in terms {
                sum = sum.plus(simd, weight, rows[i]);
            }
            out[band] = sum;
        }
    }

    /// out = Σᵢ weightsᵢ · row i
    #[inline(always)]
    pub(crate) fn weigh<S: Simd>(&self, simd: S, weights: &[Chunk], out: &mut [Chunk]) {
        for band in 0..out.len() {
            let (blocks, mut even, mut odd) = (self.band(band).as_chunks::<LANES>().0, ZERO, ZERO);
            for block in 0..blocks.len() {
                let (x, w) = (&blocks[block], &weights[block].0);
                even = even
                    .plus(simd, w[0], x[0])
                    .plus(simd, w[2], x[2])
                    .plus(simd, w[4], x[4])
                    .plus(simd, w[6], x[6]);
                odd = odd
                    .plus(simd, w[1], x[1])
                    .plus(simd, w[3], x[3])
                    .plus(simd, w[5], x[5])
                    .plus(simd, w[7], x[7]);
            }
            out[band] = even.plus(simd, 1.0, odd);
        }
    }

    /// self += scale · a bᵀ
    #[inline(always)]
    pub(crate) fn add_outer<S: Simd>(&mut self, simd: S, scale: f64, a: &[Chunk], b: &[Chunk]) {
        for band in 0..b.len() {
            let (blocks, term) =
                (self.band_mut(band).as_chunks_mut::<LANES>().0, ZERO.plus(simd, scale, b[band]));
            for block in 0..blocks.len() {
                let (x, w) = (&mut blocks[block], &a[block].0);
                for lane in 0..LANES {
                    x[lane] = x[lane].plus(simd, w[lane], term);
                }
            }
        }
    }

    /// out = M self
    #[inline(always)]
    fn multiply_into<S: Simd>(&self, simd: S, map: &Sparse, out: &mut Self) {
        for band in 0..self.bands {
            let (source, target, mut sum) = (self.band(band), out.band_mut(band), ZERO);
            for &Step { row, column, value, starts } in &map.steps {
                sum = if starts { ZERO } else { sum }.plus(simd, value, source[column as usize]);
                target[row as usize] = sum;
            }
        }
    }

    /// self = M self. `spare` has the same shape.
    #[inline(always)]
    pub(crate) fn multiply<S: Simd>(&mut self, simd: S, map: &Sparse, spare: &mut Self) {
        self.multiply_into(simd, map, spare);
        std::mem::swap(&mut self.chunks, &mut spare.chunks);
    }

    /// self = M self Mᵀ, for a symmetric matrix.
    #[inline(always)]
    pub(crate) fn sandwich<S: Simd>(&mut self, simd: S, map: &Sparse, spare: &mut Self) {
        self.multiply_into(simd, map, spare);
        let (bands, from) = (self.bands, spare.chunks.as_chunks::<LANES>().0);
        let to = self.chunks.as_chunks_mut::<LANES>().0;
        for band in 0..bands {
            for block in 0..bands {
                transpose(&from[block * bands + band], &mut to[band * bands + block]);
            }
        }
        self.multiply(simd, map, spare);
    }

    /// Copies the lower triangle to the upper one. Rounding errors that are not symmetric would
    /// otherwise grow, since no update of the filter damps them.
    pub(crate) fn symmetrise(&mut self) {
        for i in 0..self.rows {
            (0..i).for_each(|j| *self.at(j, i) = self.get(i, j));
        }
    }

    /// Zeroes what has decayed so far that it would soon be subnormal, and slow.
    pub(crate) fn flush(&mut self) {
        for chunk in &mut self.chunks {
            chunk.0 = chunk.0.map(|value| if value.abs() < 1e-145 { 0.0 } else { value });
        }
    }
}

/// Transposes an 8 × 8 block. The loop is unrolled by hand, because the compiler would turn it into
/// slow gather instructions.
#[inline(always)]
fn transpose(x: &[Chunk; LANES], out: &mut [Chunk; LANES]) {
    macro_rules! columns {
        ($($j:literal)*) => {$(
            out[$j].0 = [x[0].0[$j], x[1].0[$j], x[2].0[$j], x[3].0[$j], x[4].0[$j], x[5].0[$j], x[6].0[$j], x[7].0[$j]];
        )*};
    }
    columns!(0 1 2 3 4 5 6 7);
}

/// One term of a sparse product: row `row` of the result gains `value` times row `column` of the right
/// factor. `starts` marks the first term of each row, which resets the running sum.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Step {
    row: u16,
    column: u16,
    starts: bool,
    value: f64,
}

/// A matrix as the entries of each row that are not 0. It has fewer than 2¹⁶ rows and columns.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sparse {
    /// Where each row's entries end.
    ends: Vec<usize>,
    entries: Vec<(usize, f64)>,
    /// The same entries in one flat list, which a product runs through without nested loops.
    steps: Vec<Step>,
}

impl Sparse {
    /// The matrix with these rows, each as its columns and their values.
    pub fn from_rows<R: IntoIterator<Item = (usize, f64)>>(
        rows: impl IntoIterator<Item = R>,
    ) -> Self {
        let mut matrix = Self::default();
        for row in rows {
            matrix.entries.extend(row.into_iter().filter(|entry| entry.1 != 0.0));
            let (index, first) = (matrix.rows(), matrix.ends.last().copied().unwrap_or(0));
            // An empty row still needs a step, which writes its zero.
            let entries = Some(&matrix.entries[first..]).filter(|entries| !entries.is_empty());
            matrix.steps.extend(entries.unwrap_or(&[(0, 0.0)]).iter().enumerate().map(
                |(place, &(column, value))| Step {
                    row: index as u16,
                    column: column as u16,
                    starts: place == 0,
                    value,
                },
            ));
            matrix.ends.push(matrix.entries.len());
        }
        matrix
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.ends.len()
    }

    /// The columns and the values of one row.
    #[inline(always)]
    pub fn row(&self, i: usize) -> &[(usize, f64)] {
        &self.entries[if i == 0 { 0 } else { self.ends[i - 1] }..self.ends[i]]
    }

    /// Adds the entries to a dense matrix.
    #[inline(always)]
    pub(crate) fn add_to(&self, dense: &mut Dense) {
        for step in self.steps.iter().filter(|step| step.value != 0.0) {
            *dense.at(step.row.into(), step.column.into()) += step.value;
        }
    }

    /// The transpose of a square matrix.
    #[must_use]
    pub fn transposed(&self) -> Self {
        let mut columns = vec![Vec::new(); self.rows()];
        for i in 0..self.rows() {
            self.row(i).iter().for_each(|&(j, value)| columns[j].push((i, value)));
        }
        Self::from_rows(columns)
    }
}

/// Σ weight · vectorᵢ, over the `terms`.
#[inline(always)]
pub(crate) fn pick(terms: &[(usize, f64)], vector: &[Chunk]) -> f64 {
    let mut sum = 0.0;
    for &(i, weight) in terms {
        sum += weight * get(vector, i);
    }
    sum
}
