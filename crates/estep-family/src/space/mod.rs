//! Distances between rows, free of the columns' units, and k-means by them.

mod angles;
mod points;

use std::borrow::Cow;

use points::Points;

use crate::rand::RngExt;
use crate::stochastic::Stochastic;
use crate::{BLOCK, Data, Family, Prior, Random};

/// The index of a row, and its weight in some state. That weight is called its mass below.
pub type Member = (usize, f64);

/// Distances that differ by less than this share count as equal. Otherwise rounding would break ties, and
/// results would depend on the columns' units.
pub const SLACK: f64 = 1e-6;

/// When a state is initialised from a cluster, it also gets this total weight, in rows, spread evenly over
/// all the rows. That keeps its estimates from being singular.
pub const BLUR: f64 = 0.1;
/// The k-means of a start may take as long as this many E-steps.
pub const K_MEANS_E_STEPS: f64 = 8.0;

/// A distance between the rows of a data set: weighted Euclidean, or cosine for wide sparse counts.
pub struct Space<'a> {
    /// Empty if the coordinates are the `cells` of some data.
    points: Cow<'a, [f64]>,
    /// The data, if they are sparse or are compared by angle.
    cells: Option<Data<'a>>,
    /// 1 / the length of each row, if rows are compared by angle.
    inverse_lengths: Option<Vec<f64>>,
    rows: usize,
    /// The weight of each coordinate's squared difference.
    scales: Vec<f64>,
    /// The most that a squared difference counts: 1 for nominal columns, whose values only match or differ.
    caps: Vec<f64>,
    /// Row t is represented by the values of row t + lag.
    lag: isize,
}

/// A point that rows are compared with.
#[derive(Clone, Debug)]
pub struct Centre {
    coordinates: Vec<f64>,
    /// Its squared distance from a row of zeros, if the rows are sparse.
    from_zero: f64,
}

impl<'a> Space<'a> {
    /// Measures each column in standard deviations, or if `by_spread` in a robust spread that outliers do not
    /// inflate.
    pub fn new(family: &impl Family, data: Data<'a>, prior: &Prior, by_spread: bool) -> Self {
        let types = Vec::from_iter((0..data.columns()).map(|j| family.column_type(j)));
        let by_angle = family.reads_sparse() && angles::suit(data);
        let cells = (by_angle || (data.is_sparse() && family.reads_sparse())).then_some(data);
        let Points { values: points, columns, variances } = match cells {
            Some(_) => Points::unchanged(&[], data.columns()),
            None => Points::new(data, &types),
        };
        let coordinate = |&j: &usize| {
            let column = &prior.columns()[j];
            if by_angle {
                // The weight 1 / standard deviation favours rare words, but less than 1 / variance, which
                // would amplify their noise.
                let scale =
                    if column.variance > 0.0 { column.variance.sqrt().recip() } else { 0.0 };
                return (scale, f64::INFINITY);
            }
            let variance = column.spread.powi(2).max(if by_spread { 0.0 } else { column.variance });
            let scale = variances[j].unwrap_or(variance).recip().min(1e300);
            if types[j].is_nominal() { (1.0, 1.0) } else { (scale, f64::INFINITY) }
        };
        let (scales, caps) = columns.iter().map(coordinate).unzip();
        let inverse_lengths = by_angle.then(Vec::new);
        Self { points, cells, inverse_lengths, rows: data.rows(), scales, caps, lag: 0 }.measured()
    }

    /// Recomputes the lengths of the rows under the current `scales`, if the distance is the cosine
    /// distance.
    fn measured(mut self) -> Self {
        if let Some((data, lengths)) = self.cells.zip(self.inverse_lengths.as_mut()) {
            let of_row = |row| angles::inverse_length(angles::nonzero(&data, row), &self.scales);
            *lengths = (0..self.rows).map(of_row).collect();
        }
        self
    }

    /// Whether rows are compared by the angle between them, as wide counts that are mostly 0 are.
    /// [`Self::between`] then does not apply.
    pub fn is_by_angle(&self) -> bool {
        self.inverse_lengths.is_some()
    }

    /// Euclidean distances between `points`, given one after another, with a weight for each squared
    /// difference.
    pub fn of_points(points: Vec<f64>, scales: Vec<f64>) -> Self {
        let (rows, caps) = (points.len() / scales.len(), vec![f64::INFINITY; scales.len()]);
        Self {
            points: points.into(),
            cells: None,
            inverse_lengths: None,
            rows,
            scales,
            caps,
            lag: 0,
        }
    }

    /// A random variant of this distance, to diversify the starts. With probability ½ it uses only a random
    /// subset of the coordinates. If the data are `sequential`, it may represent each row by the row before
    /// or after.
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
        space.measured()
    }

    /// The row whose values represent `row`: `lag` rows later, clamped to the data.
    #[inline]
    fn source(&self, row: usize) -> usize {
        row.saturating_add_signed(self.lag).min(self.rows - 1)
    }

    #[inline]
    fn dense_point(&self, row: usize) -> &[f64] {
        &self.points[self.source(row) * self.scales.len()..][..self.scales.len()]
    }

    /// The coordinates of a row.
    pub fn point(&self, row: usize) -> Vec<f64> {
        match &self.cells {
            Some(data) => data.dense_row(self.source(row)),
            None => self.dense_point(row).to_vec(),
        }
    }

    /// The centre at these coordinates.
    pub fn centre(&self, mut coordinates: Vec<f64>) -> Centre {
        if self.is_by_angle() {
            angles::to_direction(&mut coordinates, &self.scales);
            return Centre { coordinates, from_zero: 0.0 };
        }
        let squares = self.scales.iter().zip(&coordinates).map(|(scale, c)| scale * (c * c));
        Centre { from_zero: if self.cells.is_some() { squares.sum() } else { 0.0 }, coordinates }
    }

    /// The squared distance of each of the `rows` from a centre, over the cells that both have.
    pub fn distances(&self, rows: &[Member], centre: &Centre) -> Vec<f64> {
        if let Some(data) = &self.cells {
            let sources = rows.iter().map(|&(row, _)| self.source(row));
            return sources.map(|row| self.sparse_distance(data, row, centre)).collect();
        }
        let of_width = match self.scales.len() {
            1 => Self::dense_distances::<1>,
            2 => Self::dense_distances::<2>,
            3 => Self::dense_distances::<3>,
            4 => Self::dense_distances::<4>,
            _ => Self::dense_distances::<0>,
        };
        of_width(self, rows, &centre.coordinates)
    }

    /// A few coordinates take less time than a loop over them, so it is compiled for each small `WIDTH`.
    /// A `WIDTH` of 0 stands for any number.
    fn dense_distances<const WIDTH: usize>(&self, rows: &[Member], centre: &[f64]) -> Vec<f64> {
        let width = if WIDTH == 0 { self.scales.len() } else { WIDTH };
        let [centre, scales, caps] = [&centre[..width], &self.scales[..width], &self.caps[..width]];
        let (points, mut distances) = (&*self.points, vec![0.0; rows.len()]);
        for (distance, &(row, _)) in distances.iter_mut().zip(rows) {
            let point = &points[self.source(row) * width..][..width];
            *distance = squared_distance(point, centre, scales, caps);
        }
        distances
    }

    /// The squared distance of a row of the `cells` from a centre.
    #[inline]
    fn sparse_distance(&self, data: &Data<'_>, row: usize, centre: &Centre) -> f64 {
        if let Some(lengths) = &self.inverse_lengths {
            let terms = angles::nonzero(data, row).map(|(j, x)| x * centre.coordinates[j]);
            return angles::distance(terms.sum::<f64>() * lengths[row]);
        }
        let (columns, values) = data.sparse_row(row).unwrap_or_default();
        // Start from a row of zeros, and replace the terms of the stored cells. `replaced` is summed
        // in the order of `from_zero`, so a row is at exactly 0 from itself.
        let (mut stored, mut replaced) = (0.0, 0.0);
        for (&column, x) in columns.iter().zip(values) {
            let (scale, c) = (self.scales[column as usize], centre.coordinates[column as usize]);
            stored += scale * ((x - c) * (x - c));
            replaced += scale * (c * c);
        }
        (stored + (centre.from_zero - replaced).max(0.0)).min(1e290)
    }

    /// The squared distance between two points, over the coordinates that both have.
    pub fn between(&self, a: &[f64], b: &[f64]) -> f64 {
        squared_distance(a, b, &self.scales, &self.caps)
    }

    /// Chooses a centre for each entry of `known`, and returns the index of the nearest centre for each of
    /// `rows`.
    ///
    /// The centres given in `known` are placed first. Each other centre is a row drawn with probability
    /// proportional to its mass times its squared distance from the nearest centre so far, and the best of
    /// `tries` such draws is kept (greedy k-means++). With zero tries, rows are drawn by mass alone.
    pub fn seed(
        &self,
        rows: &[Member],
        known: &[Option<Centre>],
        tries: usize,
        random: &mut Random,
    ) -> Vec<usize> {
        // All rows are at nearly right angles, so one candidate is as good as another.
        let tries = if self.is_by_angle() { tries.min(1) } else { tries };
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
                let drawn = self.centre(self.point(rows[Stochastic::draw(&odds, random)].0));
                let centre = known[group].as_ref().unwrap_or(&drawn);
                let new = self.distances(rows, centre);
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

    /// Up to `rounds` rounds of k-means. Nominal values have no mean, so it does nothing if there are any.
    pub fn refine(&self, rows: &[Member], groups: &mut [usize], count: usize, rounds: usize) {
        for _ in 0..if self.caps.contains(&1.0) { 0 } else { rounds } {
            let members =
                rows.iter().zip(&*groups).map(|(&(row, mass), &group)| (row, mass, group));
            let (centres, mut moved) = (self.means(members, count), false);
            for (rows, groups) in rows.chunks(BLOCK).zip(groups.chunks_mut(BLOCK)) {
                let from = |centre: &Option<Centre>| match centre {
                    Some(centre) => self.distances(rows, centre),
                    None => vec![f64::INFINITY; rows.len()],
                };
                let distances: Vec<Vec<f64>> = centres.iter().map(from).collect();
                for (slot, group) in groups.iter_mut().enumerate() {
                    let mut least = distances[*group][slot];
                    for (other, distances) in distances.iter().enumerate() {
                        if distances[slot] < least * (1.0 - SLACK) {
                            (*group, least, moved) = (other, distances[slot], true);
                        }
                    }
                }
            }
            if !moved {
                break;
            }
        }
    }

    /// The centre of each group's (row, mass, group) members: their mean, or in a nominal
    /// column the value of the first. A column that no member has is NaN.
    pub fn means(
        &self,
        members: impl Iterator<Item = (usize, f64, usize)>,
        count: usize,
    ) -> Vec<Option<Centre>> {
        let mut sums: Vec<Option<Vec<(f64, f64)>>> = vec![None; count];
        // If the rows are read from `cells`, no value counts as missing, so one total mass per group serves
        // all its columns.
        let (mut masses, has_names) = (vec![0.0; count], self.caps.contains(&1.0));
        for (row, mass, group) in members {
            let sums = sums[group].get_or_insert_with(|| vec![(0.0, 0.0); self.scales.len()]);
            if let Some(data) = &self.cells {
                if !(has_names && masses[group] > 0.0) {
                    angles::nonzero(data, self.source(row))
                        .for_each(|(j, x)| sums[j].0 += mass * x);
                    masses[group] += mass;
                }
                continue;
            }
            for ((sum, x), &cap) in sums.iter_mut().zip(self.dense_point(row)).zip(&self.caps) {
                if !(x.is_nan() || cap == 1.0 && sum.1 > 0.0) {
                    *sum = (sum.0 + mass * x, sum.1 + mass);
                }
            }
        }
        let centre = |(sums, shared): (Option<Vec<(f64, f64)>>, f64)| {
            Some(self.centre(sums?.iter().map(|(sum, mass)| sum / (mass + shared)).collect()))
        };
        sums.into_iter().zip(masses).map(centre).collect()
    }
}

/// Σⱼ scaleⱼ min((aⱼ − bⱼ)², capⱼ), over the coordinates that are not missing.
#[inline(always)]
fn squared_distance(a: &[f64], b: &[f64], scales: &[f64], caps: &[f64]) -> f64 {
    // Selects rather than branches, and four sums, so that it vectorises. NaN compares false.
    let term = |a: f64, b: f64, scale: f64, cap: f64| {
        let square = (a - b) * (a - b);
        let present = if square > 0.0 { square } else { 0.0 };
        scale * if present < cap { present } else { cap }
    };
    let (a, b) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let (scales, caps) = (scales.as_chunks::<4>(), caps.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (((a, b), scales), caps) in a.0.iter().zip(b.0).zip(scales.0).zip(caps.0) {
        (0..4).for_each(|j| sums[j] += term(a[j], b[j], scales[j], caps[j]));
    }
    let rest = a.1.iter().zip(b.1).zip(scales.1).zip(caps.1);
    let rest = rest.map(|(((&a, &b), &scale), &cap)| term(a, b, scale, cap));
    rest.fold((sums[0] + sums[2]) + (sums[1] + sums[3]), |sum, term| sum + term).min(1e290)
}
