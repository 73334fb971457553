//! One step of the covariance recursion, in square-root form.
//!
//! The filtered state is written x = m + S ξ, with ξ standard normal. The next readings z, the next
//! state x' and ξ itself are then sums of independent standard normal sources:
//!
//! ```text
//!          ξ       state noise   reading noise
//!   z   [ H A S       H √Q            I      ]
//!   x'  [   A S         √Q            0      ]
//!   ξ   [   I            0            0      ]
//! ```
//!
//! Gram–Schmidt on the rows of z conditions the others on the readings, and gives the gains. Carried
//! on through the rows of x', it gives the next factor S', and ξ = shift + B ξ' + N(0, V) for the
//! smoother. No covariance is inverted or subtracted, and B is a contraction, so vague starts,
//! singular noise and unstable dynamics need no special treatment.

use std::f64::consts::TAU;

use crate::Lgssm;
use crate::sensors::Readings;
use crate::tiles::{Quad, Tile, Tiling, ZERO, ZERO_TILE, element, split_mut};

/// A factor that changes by less than this share has reached its steady state.
pub(crate) const SETTLED: f64 = 1e-13;
/// A deviation that an exact reading shrinks to this share of its prediction is zero.
const VANISHED: f64 = 1e-13;
/// Smaller variances are on the way to underflow.
const UNDERFLOW: f64 = 1e-290;

/// The number of matrices that a step leaves for the smoother: S', B and V.
pub(crate) const LINK: usize = 3;
/// The number that it leaves for the filter. Each is applied to the prediction error H x − z, and
/// they give the standardised innovations, the change in the mean, the shift of ξ, and the errors
/// in those exact readings that were known beforehand.
pub(crate) const GAINS: usize = 4;

/// The blocks of rows.
const READING: usize = 0;
const STATE: usize = 1;
const SOURCE: usize = 2;

/// Four rows of each block, in one column.
type Entries = [Quad; 3];

/// What a step finds apart from its matrices.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Step {
    /// The log-density of the readings at their predicted values, but for the constant of the
    /// noisy ones.
    pub(crate) log_peak: f64,
    /// Whether S' = S, so that the same step serves the next row with the same cells.
    pub(crate) steady: bool,
    /// Whether an exact reading was known beforehand.
    pub(crate) redundant: bool,
}

/// The working storage of a step.
#[derive(Clone, Debug, Default)]
pub(crate) struct Array {
    /// Column after column, and then the covariances of all rows with the pivot row.
    entries: Vec<Entries>,
    products: Vec<Tile>,
    /// The variances of x' before the readings and after them.
    variances: Vec<Quad>,
}

impl Array {
    pub(crate) fn resize(&mut self, tiling: Tiling) {
        self.entries.resize((12 * tiling.n + 1) * tiling.n, [ZERO; 3]);
        self.products.resize(3 * tiling.area(), ZERO_TILE);
        self.variances.resize(2 * tiling.n, ZERO);
    }

    /// The step from the factor `previous`, which is zero before the `first` row of a sequence.
    pub(crate) fn step(
        &mut self,
        model: &Lgssm,
        first: bool,
        readings: &Readings,
        previous: &[Tile],
        link: &mut [Tile],
        gains: &mut [Tile],
    ) -> Step {
        model.tiling.run(
            #[inline(always)]
            |t| {
                let (n, states) = (t.n, model.states());
                let (array, pivot) = self.entries.split_at_mut(12 * n * n);
                let [predicted, filtered] = split_mut(&mut self.variances, n);
                let shared =
                    lay_out(t, array, &mut self.products, model, first, readings, previous);
                let sources = shared + readings.noisy;
                let has_exact = readings.count > readings.noisy;
                row_squares(t, predicted, &array[..shared * n]);

                gains[..GAINS * t.area()].fill(ZERO_TILE);
                let [innovate, correct, shift, verify] = split_mut(gains, t.area());
                let mut step = Step::default();
                let mut determinant = 1.0;
                for i in 0..readings.count {
                    // A reading's own noise column also records what is done to the readings, so
                    // an exact reading has one too, which is no source.
                    let active = &mut array[..(shared + i + 1) * n];
                    let variance = covariances::<READING>(
                        t,
                        pivot,
                        &active[..sources.min(shared + i + 1) * n],
                        i,
                    );
                    let is_exact = i >= readings.noisy;
                    let known =
                        is_exact && variance <= rounding_variance(t, readings, predicted, i);
                    let (out, scale) = if known {
                        (&mut *verify, 1.0)
                    } else {
                        (&mut *innovate, 1.0 / variance.sqrt())
                    };
                    for j in 0..=i {
                        *t.entry_mut(out, i, j) =
                            scale * active[(shared + j) * n + i / 4][READING].0[i % 4];
                    }
                    step.redundant |= known;
                    if !known {
                        eliminate::<READING>(t, active, pivot, i, variance);
                        determinant *= if is_exact { TAU * variance } else { variance };
                    }
                    if !(1e-10..1e50).contains(&determinant) || i + 1 == readings.count {
                        step.log_peak -= 0.5 * std::mem::replace(&mut determinant, 1.0).ln();
                    }
                }
                for j in 0..readings.count {
                    for q in 0..n {
                        let entries = &array[(shared + j) * n + q];
                        correct[j / 4 * n + q][j % 4] = entries[STATE];
                        shift[j / 4 * n + q][j % 4] = entries[SOURCE];
                    }
                }

                let array = &mut array[..sources * n];
                if has_exact {
                    row_squares(t, filtered, array);
                    for i in (0..states).filter(|&i| {
                        element(filtered, i) <= VANISHED.powi(2) * element(predicted, i)
                    }) {
                        array
                            .chunks_exact_mut(n)
                            .for_each(|column| column[i / 4][STATE].0[i % 4] = 0.0);
                    }
                }
                link[..LINK * t.area()].fill(ZERO_TILE);
                let [factor, back, spread] = split_mut(link, t.area());
                for i in 0..states {
                    let variance = covariances::<STATE>(t, pivot, array, i);
                    if variance < UNDERFLOW
                        || has_exact && variance <= VANISHED.powi(2) * element(predicted, i)
                    {
                        continue;
                    }
                    eliminate::<STATE>(t, array, pivot, i, variance);
                    let scale = 1.0 / variance.sqrt();
                    for q in 0..n {
                        factor[i / 4 * n + q][i % 4] = t.scale(pivot[q][STATE], scale);
                        back[i / 4 * n + q][i % 4] = t.scale(pivot[q][SOURCE], scale);
                    }
                }
                source_covariance(t, spread, array);
                step.steady = !first && has_settled(t, factor, previous, predicted, states);
                step
            },
        )
    }
}

/// Writes the array, and returns the number of columns before those of the reading noise.
#[inline(always)]
fn lay_out(
    t: Tiling,
    array: &mut [Entries],
    products: &mut [Tile],
    model: &Lgssm,
    first: bool,
    readings: &Readings,
    previous: &[Tile],
) -> usize {
    let (n, shock, states) = (t.n, model.shock(first), model.states());
    let [moved, moved_seen, noise_seen] = split_mut(products, t.area());
    t.product(moved, &model.transition, previous);
    t.product(moved_seen, &readings.loadings, moved);
    t.product(noise_seen, &readings.loadings, &shock.root);

    const UNITS: Tile = [
        Quad([1., 0., 0., 0.]),
        Quad([0., 1., 0., 0.]),
        Quad([0., 0., 1., 0.]),
        Quad([0., 0., 0., 1.]),
    ];
    let unit = |q: usize, j: usize| if q == j / 4 { UNITS[j % 4] } else { ZERO };
    let shared = states + shock.factor.rank();
    for q in 0..n {
        for j in 0..states {
            array[j * n + q] =
                [moved_seen[j / 4 * n + q][j % 4], moved[j / 4 * n + q][j % 4], unit(q, j)];
        }
        for j in 0..shock.factor.rank() {
            array[(states + j) * n + q] =
                [noise_seen[j / 4 * n + q][j % 4], shock.root[j / 4 * n + q][j % 4], ZERO];
        }
        for j in 0..readings.count {
            array[(shared + j) * n + q] = [unit(q, j), ZERO, ZERO];
        }
    }
    shared
}

/// Sets `pivot` to the covariances of row `i` of `BLOCK` with that block and those below it, and
/// returns the row's variance.
#[inline(always)]
fn covariances<const BLOCK: usize>(
    t: Tiling,
    pivot: &mut [Entries],
    sources: &[Entries],
    i: usize,
) -> f64 {
    for q in 0..t.n {
        let mut sums = [ZERO; 3];
        for column in sources.chunks_exact(t.n) {
            let weight = column[i / 4][BLOCK].0[i % 4];
            for block in BLOCK..3 {
                sums[block] = t.scale_add(column[q][block], weight, sums[block]);
            }
        }
        pivot[q] = sums;
    }
    pivot[i / 4][BLOCK].0[i % 4]
}

/// Subtracts from every row its regression on row `i` of `BLOCK`.
#[inline(always)]
fn eliminate<const BLOCK: usize>(
    t: Tiling,
    array: &mut [Entries],
    pivot: &[Entries],
    i: usize,
    variance: f64,
) {
    let scale = -1.0 / variance;
    for column in array.chunks_exact_mut(t.n) {
        let weight = scale * column[i / 4][BLOCK].0[i % 4];
        for q in 0..t.n {
            for block in BLOCK..3 {
                column[q][block] = t.scale_add(pivot[q][block], weight, column[q][block]);
            }
        }
    }
}

/// The variances of the rows of x'.
#[inline(always)]
fn row_squares(t: Tiling, variances: &mut [Quad], sources: &[Entries]) {
    for q in 0..t.n {
        let mut sum = ZERO;
        for column in sources.chunks_exact(t.n) {
            sum = t.mul_add(column[q][STATE], column[q][STATE], sum);
        }
        variances[q] = sum;
    }
}

/// The covariance of the rows of ξ.
#[inline(always)]
fn source_covariance(t: Tiling, out: &mut [Tile], sources: &[Entries]) {
    for j in 0..t.n {
        for q in 0..t.n {
            let mut sum = ZERO_TILE;
            for column in sources.chunks_exact(t.n) {
                for lane in 0..4 {
                    sum[lane] =
                        t.scale_add(column[q][SOURCE], column[j][SOURCE].0[lane], sum[lane]);
                }
            }
            out[j * t.n + q] = sum;
        }
    }
}

/// The variance that rounding alone could give to exact reading `i`.
fn rounding_variance(t: Tiling, readings: &Readings, predicted: &[Quad], i: usize) -> f64 {
    let terms = (0..4 * t.n)
        .map(|j| t.entry(&readings.loadings, i, j).abs() * element(predicted, j).sqrt());
    (VANISHED * terms.sum::<f64>()).powi(2).max(UNDERFLOW)
}

/// Whether each row of the factor has moved by a negligible share of its pivot, or only by rounding.
#[inline(always)]
fn has_settled(
    t: Tiling,
    factor: &[Tile],
    previous: &[Tile],
    predicted: &[Quad],
    states: usize,
) -> bool {
    (0..states).all(|i| {
        let allowed = (SETTLED * t.entry(factor, i, i)).powi(2)
            + (8.0 * f64::EPSILON).powi(2) * element(predicted, i);
        (0..=i).all(|j| (t.entry(factor, i, j) - t.entry(previous, i, j)).powi(2) <= allowed)
    })
}
