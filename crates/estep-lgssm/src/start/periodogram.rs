//! The power of a series at each frequency, and the columns that carry it.

use std::f64::consts::TAU;

use estep_em::Result;
use estep_numeric::linalg::{dot, outer_square, symmetric_eigen};
use faer::{Mat, c64};

use super::fourier::Fourier;
use super::series::Series;

/// The most rows that are transformed.
const MOST_ROWS: usize = 1 << 16;
/// Shorter sequences have too few frequencies to say more than their lag covariances do.
const LEAST_ROWS: usize = 8;

/// The periodogram I(ω), at frequencies from about 2π / T up to π, for T rows in the longest sequence.
/// The series is padded with zeros, so the frequencies are at most π / T apart.
pub(super) struct Periodogram {
    pub(super) frequencies: Vec<f64>,
    /// I(ω), summed over the columns. Its mean is about the sum of their variances.
    pub(super) powers: Vec<f64>,
    /// The sum of I(ω) over the frequencies below these, where a slow drift has much of its power.
    below: f64,
    /// The weight of each frequency in Whittle's likelihood: the number of rows over the padded length.
    /// It corrects for the oversampling, and counts all the sequences.
    pub(super) weight: f64,
    /// The rows of the longest sequence.
    pub(super) longest: usize,
    /// The mean slope that was taken out of each column.
    pub(super) slopes: Vec<f64>,
    /// For each sequence, the transform of each column.
    transforms: Vec<Vec<Vec<c64>>>,
}

impl Periodogram {
    /// The periodogram of the sequences that are at least a quarter as long as the longest, or `None`
    /// if even that one is too short. `detrend` first subtracts a least-squares line from each.
    pub(super) fn new(series: &Series<'_>, detrend: bool) -> Option<Self> {
        let longest = series.sequences().map(|rows| rows.len()).max()?.min(MOST_ROWS);
        if longest < LEAST_ROWS {
            return None;
        }
        let length = (2 * longest).next_power_of_two();
        let (fourier, lowest) = (Fourier::new(length), length / longest);
        let (mut transforms, mut slopes, mut total) = (Vec::new(), vec![0.0; series.width()], 0);
        let mut below = 0.0;
        for rows in series.sequences().filter(|rows| 4 * rows.len() >= longest) {
            if total >= MOST_ROWS {
                break;
            }
            let rows = rows.start..rows.end.min(rows.start + longest);
            total += rows.len();
            let transform = |column| {
                let (values, slope) = series.column(column, rows.clone(), detrend);
                slopes[column] += slope;
                let mut sums = fourier.transform(values.into_iter());
                below += sums.drain(..lowest).map(|sum| sum.norm_sqr()).sum::<f64>();
                sums
            };
            transforms.push((0..series.width()).map(transform).collect::<Vec<_>>());
        }
        let frequencies: Vec<f64> =
            (lowest..=length / 2).map(|j| TAU * j as f64 / length as f64).collect();
        let mut powers = vec![0.0; frequencies.len()];
        for transform in transforms.iter().flatten() {
            for (power, sum) in powers.iter_mut().zip(transform) {
                *power += sum.norm_sqr() / total as f64;
            }
        }
        slopes.iter_mut().for_each(|slope| *slope /= transforms.len() as f64);
        let weight = total as f64 / length as f64;
        Some(Self {
            frequencies,
            powers,
            below: below / total as f64,
            weight,
            longest,
            slopes,
            transforms,
        })
    }

    /// The variance that is made up of these `shares` of the power at each frequency.
    pub(super) fn variance(&self, shares: &[f64]) -> f64 {
        let step = self.frequencies[1] - self.frequencies[0];
        (dot(shares, &self.powers) + shares[0] * self.below) * 2.0 * step / TAU
    }

    /// The unit vector c of loadings for which Re(c exp(iωt)) best fits the columns, over the
    /// frequencies with these `weights`. It is the leading eigenvector of Σ weight(ω) Y(ω) Y(ω)*, where
    /// Y is the Fourier transform of the columns. It is real unless the columns may differ in `phase`.
    pub(super) fn direction(&self, weights: &[(usize, f64)], phase: bool) -> Result<Vec<c64>> {
        let width = self.transforms[0].len();
        let parts = Mat::from_fn(2 * width, self.transforms.len() * weights.len(), |i, j| {
            let (frequency, weight) = weights[j % weights.len()];
            let sum = self.transforms[j / weights.len()][i % width][frequency];
            weight.sqrt() * if i < width { sum.re } else { sum.im }
        });
        let products = outer_square(parts.as_ref());
        // A Hermitian matrix U + iV acts on (Re c, Im c) as [U −V; V U].
        let size = if phase { 2 * width } else { width };
        let embedded = Mat::from_fn(size, size, |i, j| {
            let (a, b) = (i % width, j % width);
            if i / width == j / width {
                products[(a, b)] + products[(width + a, width + b)]
            } else {
                products[(width + a, b)] - products[(a, width + b)]
            }
        });
        let (_, vectors) = symmetric_eigen(embedded.as_ref())?;
        let part = |i| if i < size { vectors[(i, size - 1)] } else { 0.0 };
        Ok((0..width).map(|i| c64::new(part(i), part(width + i))).collect())
    }
}
