//! Distances between rows, free of the columns' units, and k-means by them.

mod points;

use std::borrow::Cow;

use points::Points;

use crate::rand::RngExt;
use crate::stochastic::Stochastic;
use crate::{Data, Family, Prior, Random};

/// A row, and its share in some state.
pub type Member = (usize, f64);

/// Distances that differ by less than this share are equal, so that rounding, and with it the
/// columns' units, decides nothing.
pub const SLACK: f64 = 1e-6;

/// A new state gets this many rows' worth of all the data besides its cluster, so that it is not singular.
pub const BLUR: f64 = 0.1;
/// The k-means of a start may take as long as this many E-steps.
pub const K_MEANS_E_STEPS: f64 = 8.0;

/// One way to compare rows.
pub struct Space<'a> {
    points: Cow<'a, [f64]>,
    rows: usize,
    /// The weight of each coordinate's squared difference.
    scales: Vec<f64>,
    /// The most that a squared difference counts: 1 where values are names.
    caps: Vec<f64>,
    /// Row t is placed by the values of row t + lag.
    lag: isize,
}

impl<'a> Space<'a> {
    /// Columns in units of their spread, which outliers do not inflate, or of their deviation.
    pub fn new(family: &impl Family, data: Data<'a>, prior: &Prior, by_spread: bool) -> Self {
        let types = Vec::from_iter((0..data.columns()).map(|j| family.column_type(j)));
        let Points { values: points, columns, variances } = Points::new(data, &types);
        let coordinate = |&j: &usize| {
            let column = &prior.columns()[j];
            let variance = column.spread.powi(2).max(if by_spread { 0.0 } else { column.variance });
            let scale = variances[j].unwrap_or(variance).recip().min(1e300);
            if types[j].is_nominal() { (1.0, 1.0) } else { (scale, f64::INFINITY) }
        };
        let (scales, caps) = columns.iter().map(coordinate).unzip();
        Self { points, rows: data.rows(), scales, caps, lag: 0 }
    }

    /// Euclidean distances between `points`, given one after another, with a weight for each squared
    /// difference.
    pub fn of_points(points: Vec<f64>, scales: Vec<f64>) -> Self {
        let (rows, caps) = (points.len() / scales.len(), vec![f64::INFINITY; scales.len()]);
        Self { points: points.into(), rows, scales, caps, lag: 0 }
    }

    /// A random variant. Half the time it looks at only some columns, and in a sequence it may look
    /// at the row before or after.
    #[must_use]
    pub fn varied(self, sequential: bool, random: &mut Random) -> Self {
        let mut space = self;
        if random.random() {
            let (kept, share) = (random.random_range(0..space.scales.len()), random.random());
            for (column, scale) in space.scales.iter_mut().enumerate() {
                *scale *= f64::from(column == kept || random.random_bool(share));
            }
        }
        space.lag = if sequential { random.random_range(-1..=1i8).into() } else { 0 };
        space
    }

    /// The coordinates of a row.
    pub fn point(&self, row: usize) -> &[f64] {
        let (row, width) =
            (row.saturating_add_signed(self.lag).min(self.rows - 1), self.scales.len());
        &self.points[row * width..][..width]
    }

    /// The distance of a row from a point, over the cells that both have.
    #[inline]
    pub fn distance(&self, row: usize, point: &[f64]) -> f64 {
        self.between(self.point(row), point)
    }

    /// The squared distance between two points, over the coordinates that both have.
    #[inline]
    pub fn between(&self, a: &[f64], b: &[f64]) -> f64 {
        // Selects rather than branches, and four sums, so that it vectorises. NaN compares false.
        let term = |a: f64, b: f64, scale: f64, cap: f64| {
            let square = (a - b) * (a - b);
            let present = if square > 0.0 { square } else { 0.0 };
            scale * if present < cap { present } else { cap }
        };
        let [a, b, scales, caps] = [a, b, &self.scales, &self.caps].map(<[f64]>::as_chunks::<4>);
        let mut sums = [0.0; 4];
        for (((a, b), scales), caps) in a.0.iter().zip(b.0).zip(scales.0).zip(caps.0) {
            (0..4).for_each(|j| sums[j] += term(a[j], b[j], scales[j], caps[j]));
        }
        let rest = a.1.iter().zip(b.1).zip(scales.1).zip(caps.1);
        let rest = rest.map(|(((&a, &b), &scale), &cap)| term(a, b, scale, cap));
        rest.fold((sums[0] + sums[2]) + (sums[1] + sums[3]), |sum, term| sum + term).min(1e290)
    }

    /// Gives each of `rows` to the nearest of some centres, and returns their groups.
    ///
    /// The centres are `known` ones, then rows drawn by mass times the distance from the centres so
    /// far, the best of `tries` each (k-means++). Zero tries draw by mass alone.
    pub fn seed(
        &self,
        rows: &[Member],
        known: &[Option<Vec<f64>>],
        tries: usize,
        random: &mut Random,
    ) -> Vec<usize> {
        let mut nearest = vec![(0, f64::INFINITY); rows.len()];
        let mut order: Vec<usize> = (0..known.len()).filter(|_| !rows.is_empty()).collect();
        order.sort_by_key(|&group| known[group].is_none());
        for (placed, &group) in order.iter().enumerate() {
            let odds = |(&(_, mass), &(_, distance)): (&Member, &(usize, f64))| match placed {
                0 => mass,
                _ if tries == 0 => mass * f64::from(distance > 0.0),
                _ => mass * distance,
            };
            let odds: Vec<f64> = rows.iter().zip(&nearest).map(odds).collect();
            let candidates = (0..if placed == 0 { 1 } else { tries.max(1) }).map(|_| {
                let drawn = self.point(rows[Stochastic::draw(&odds, random)].0);
                let centre = known[group].as_deref().unwrap_or(drawn);
                let new: Vec<f64> =
                    rows.iter().map(|&(row, _)| self.distance(row, centre)).collect();
                let terms = rows.iter().zip(&nearest).zip(&new);
                (terms.map(|((row, old), new)| row.1 * old.1.min(*new)).sum::<f64>(), new)
            });
            let best = candidates.reduce(|a, b| if b.0 < a.0 * (1.0 - SLACK) { b } else { a });
            for (old, new) in nearest.iter_mut().zip(best.unwrap_or_default().1) {
                // Ties are common among symbols, and go either way.
                if new < old.1 * (1.0 - SLACK) || (new <= old.1 * (1.0 + SLACK) && random.random())
                {
                    *old = (group, new);
                }
            }
        }
        nearest.into_iter().map(|(group, _)| group).collect()
    }

    /// Up to `rounds` rounds of k-means. Names have no mean, so they get none.
    pub fn refine(&self, rows: &[Member], groups: &mut [usize], count: usize, rounds: usize) {
        for _ in 0..if self.caps.contains(&1.0) { 0 } else { rounds } {
            let members =
                rows.iter().zip(&*groups).map(|(&(row, mass), &group)| (row, mass, group));
            let (centres, mut moved) = (self.means(members, count), false);
            for (&(row, _), group) in rows.iter().zip(&mut *groups) {
                let distance = |group: usize| {
                    centres[group]
                        .as_ref()
                        .map_or(f64::INFINITY, |centre| self.distance(row, centre))
                };
                let mut least = distance(*group);
                for (other, distance) in (0..count).map(|other| (other, distance(other))) {
                    if distance < least * (1.0 - SLACK) {
                        (*group, least, moved) = (other, distance, true);
                    }
                }
            }
            if !moved {
                break;
            }
        }
    }

    /// The centre of each group's (row, mass, group) members: their mean, or the first if values
    /// are names. A column that no member has is NaN.
    pub fn means(
        &self,
        members: impl Iterator<Item = (usize, f64, usize)>,
        count: usize,
    ) -> Vec<Option<Vec<f64>>> {
        let mut sums: Vec<Option<Vec<(f64, f64)>>> = vec![None; count];
        for (row, mass, group) in members {
            let sums = sums[group].get_or_insert_with(|| vec![(0.0, 0.0); self.scales.len()]);
            for ((sum, x), &cap) in sums.iter_mut().zip(self.point(row)).zip(&self.caps) {
                if !(x.is_nan() || cap == 1.0 && sum.1 > 0.0) {
                    *sum = (sum.0 + mass * x, sum.1 + mass);
                }
            }
        }
        sums.into_iter()
            .map(|sums| Some(sums?.iter().map(|(sum, mass)| sum / mass).collect()))
            .collect()
    }
}
