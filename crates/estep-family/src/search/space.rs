//! Distances between rows, free of the columns' units, and clustering by them.

use super::Assigner;
use crate::rand::RngExt;
use crate::stochastic::Stochastic;
use crate::{Data, Random};

/// One way to compare rows.
pub(super) struct Space<'a> {
    data: Data<'a>,
    /// The weight of each column's squared difference, or of its mismatch.
    scales: Vec<f64>,
    nominal: bool,
    /// Row t is placed by the values of row t + lag.
    lag: isize,
}

impl<'a> Space<'a> {
    /// Columns in units of their spread, which favours those with gaps between clusters, or of
    /// their standard deviation.
    pub(super) fn new(assigner: &Assigner<'a>, by_spread: bool) -> Self {
        let scale = |column: &estep_em::ColumnSummary| match assigner.nominal {
            true => 1.0,
            false if by_spread => column.spread.powi(-2),
            false => column.variance.max(column.spread.powi(2)).recip(),
        };
        let scales =
            assigner.prior.columns().iter().map(|column| scale(column).min(1e300)).collect();
        Self { data: assigner.data, scales, nominal: assigner.nominal, lag: 0 }
    }

    /// A space that at times looks at only some columns, or at the neighbouring row.
    pub(super) fn random(assigner: &Assigner<'a>, random: &mut Random) -> Self {
        let mut space = Self::new(assigner, random.random());
        if random.random_bool(0.3) {
            let (kept, share) =
                (random.random_range(0..space.scales.len()), random.random::<f64>());
            for (_, scale) in
                space.scales.iter_mut().enumerate().filter(|(column, _)| *column != kept)
            {
                *scale *= f64::from(random.random_bool(share));
            }
        }
        if assigner.sequential && random.random_bool(if assigner.nominal { 0.6 } else { 0.3 }) {
            space.lag = if random.random() { 1 } else { -1 };
        }
        space
    }

    pub(super) fn point(&self, row: usize) -> &'a [f64] {
        self.data.row(row.saturating_add_signed(self.lag).min(self.data.rows() - 1))
    }

    /// The distance of a row from a point, over the cells that both have.
    pub(super) fn distance(&self, row: usize, point: &[f64]) -> f64 {
        let cap = if self.nominal { 1.0 } else { f64::INFINITY };
        // Selects rather than branches, and four sums, so that it vectorises. NaN compares false.
        let term = |a: f64, b: f64, scale: f64| {
            let square = (a - b) * (a - b);
            let present = if square > 0.0 { square } else { 0.0 };
            scale * if present < cap { present } else { cap }
        };
        let ((a, a_rest), (b, b_rest)) = (self.point(row).as_chunks::<4>(), point.as_chunks::<4>());
        let (scales, scales_rest) = self.scales.as_chunks::<4>();
        let mut sums = [0.0; 4];
        for ((a, b), scales) in a.iter().zip(b).zip(scales) {
            (0..4).for_each(|j| sums[j] += term(a[j], b[j], scales[j]));
        }
        let rest =
            a_rest.iter().zip(b_rest).zip(scales_rest).map(|((&a, &b), &scale)| term(a, b, scale));
        rest.fold((sums[0] + sums[2]) + (sums[1] + sums[3]), |sum, term| sum + term).min(1e290)
    }

    /// Divides `rows` among `groups` centres, and returns each row's group.
    ///
    /// The centres are `known` ones, then rows drawn by mass times the distance from the centres so
    /// far, the best of `tries` each (k-means++). Zero tries draw by mass alone.
    pub(super) fn cluster(
        &self,
        rows: &[(usize, f64)],
        known: Vec<Option<Vec<f64>>>,
        tries: usize,
        rounds: usize,
        random: &mut Random,
    ) -> Vec<usize> {
        let mut nearest = vec![(0, f64::INFINITY); rows.len()];
        let distances = |centre: &[f64]| {
            rows.iter().map(|&(row, _)| self.distance(row, centre)).collect::<Vec<_>>()
        };
        let mut order: Vec<usize> = (0..known.len()).collect();
        order.sort_by_key(|&group| known[group].is_none());
        for (placed, &group) in order.iter().enumerate() {
            let odds = |(&(_, mass), &(_, distance)): (&(usize, f64), &(usize, f64))| match placed {
                0 => mass,
                _ if tries == 0 => mass * f64::from(distance > 0.0),
                _ => mass * distance,
            };
            let odds: Vec<f64> = rows.iter().zip(&nearest).map(odds).collect();
            let cost = |new: &Vec<f64>| {
                rows.iter()
                    .zip(&nearest)
                    .zip(new)
                    .map(|((row, old), new)| row.1 * old.1.min(*new))
                    .sum::<f64>()
            };
            let candidates = (0..tries.max(1)).map(|_| match &known[group] {
                Some(centre) => distances(centre),
                None => distances(self.point(rows[Stochastic::draw(&odds, random)].0)),
            });
            let best = candidates.map(|new| (cost(&new), new)).min_by(|a, b| a.0.total_cmp(&b.0));
            for (old, new) in nearest.iter_mut().zip(best.map_or_else(Vec::new, |best| best.1)) {
                // Ties are common among symbols, and go either way. The slack keeps rounding,
                // and so the columns' units, from deciding.
                if new < old.1 * (1.0 - 1e-6) || (new <= old.1 * (1.0 + 1e-6) && random.random()) {
                    *old = (group, new);
                }
            }
        }
        let mut groups: Vec<usize> = nearest.into_iter().map(|(group, _)| group).collect();
        for _ in 0..if self.nominal { 0 } else { rounds } {
            if !self.move_to_nearest_mean(rows, &mut groups, known.len()) {
                break;
            }
        }
        groups
    }

    /// What k-means minimises: the total distance of the rows from the centres of their groups.
    pub(super) fn scatter(&self, rows: &[(usize, f64)], groups: &[usize], count: usize) -> f64 {
        let centres = self.means(members(rows, groups), count);
        members(rows, groups)
            .filter_map(|(row, mass, group)| {
                Some(mass * self.distance(row, centres[group].as_ref()?))
            })
            .sum()
    }

    /// One round of k-means. Returns whether any row moved.
    fn move_to_nearest_mean(
        &self,
        rows: &[(usize, f64)],
        groups: &mut [usize],
        count: usize,
    ) -> bool {
        let centres = self.means(members(rows, groups), count);
        let mut moved = false;
        for (&(row, _), group) in rows.iter().zip(groups) {
            let mut least =
                centres[*group].as_ref().map_or(0.0, |centre| self.distance(row, centre));
            for (other, centre) in centres.iter().enumerate() {
                let distance =
                    centre.as_ref().map_or(f64::INFINITY, |centre| self.distance(row, centre));
                if distance < least * (1.0 - 1e-6) {
                    (*group, least, moved) = (other, distance, true);
                }
            }
        }
        moved
    }

    /// The centre of each group's (row, mass, group) members: their mean, or the first if values
    /// are names. A column that no member has is NaN.
    pub(super) fn means(
        &self,
        members: impl Iterator<Item = (usize, f64, usize)>,
        count: usize,
    ) -> Vec<Option<Vec<f64>>> {
        let mut sums: Vec<Option<Vec<(f64, f64)>>> = vec![None; count];
        for (row, mass, group) in members {
            let sums = sums[group].get_or_insert_with(|| vec![(0.0, 0.0); self.scales.len()]);
            for (sum, x) in sums.iter_mut().zip(self.point(row)) {
                if !(x.is_nan() || self.nominal && sum.1 > 0.0) {
                    *sum = (sum.0 + mass * x, sum.1 + mass);
                }
            }
        }
        sums.into_iter()
            .map(|sums| Some(sums?.iter().map(|(sum, mass)| sum / mass).collect()))
            .collect()
    }
}

fn members(rows: &[(usize, f64)], groups: &[usize]) -> impl Iterator<Item = (usize, f64, usize)> {
    rows.iter().zip(groups).map(|(&(row, mass), &group)| (row, mass, group))
}
