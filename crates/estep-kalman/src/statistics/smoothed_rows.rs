//! The moments of a task of smoothed rows.
//!
//! The missing cells of a row that has any value are hidden variables, like the state: their noise
//! has the mean and the covariance that the noise of the observed cells implies.

use estep_logspace::strip::{Strip, gather};
use estep_numeric::linalg::product;
use estep_numeric::moments::{BLOCK_ROWS, RegressionMoments};
use estep_numeric::strips::{combine, load};
use faer::Mat;

use super::covariance_sums::ByGroup;
use super::statistics::LgssmStatistics;
use crate::kalman::prepared::LgssmData;
use crate::kalman::scratch::Scratch;
use crate::model::Lgssm;
use crate::model::reduction::Reduction;
use crate::schedule::gather::{gather_cells, gather_inputs};
use crate::schedule::piece::{BLANK, Piece, Task};
use crate::schedule::row_list::RowList;
use crate::tiles::Tile;

/// A piece after smoothing.
pub(crate) struct SmoothedRows<'a> {
    pub(crate) model: &'a Lgssm,
    pub(crate) prepared: &'a LgssmData<'a>,
    pub(crate) piece: &'a Piece,
    pub(crate) means: &'a [f64],
    pub(crate) covariances: ByGroup<'a>,
}

impl SmoothedRows<'_> {
    /// All the moments of a task, but for the covariances of the initial state and the transitions.
    pub(crate) fn statistics(&self, task: &Task, scratch: &mut Scratch) -> LgssmStatistics {
        LgssmStatistics {
            initial: self.initial(task, &mut scratch.buffer),
            transition: self.transition(task, &mut scratch.buffer),
            observation: match self.model.reduction.is_correlated() {
                true => self.correlated_observation(task, scratch),
                false => self.independent_observation(task, &mut scratch.buffer),
            },
        }
    }

    /// Makes strip j hold the mean of state j at the given rows, which count from `start`.
    fn gather_means(&self, strips: &mut [Strip], start: usize, rows: &[usize]) {
        let stride = self.model.tiling.stride();
        gather(strips, &self.means[start * stride..], stride, rows);
    }

    fn initial(&self, task: &Task, buffer: &mut Vec<Strip>) -> RegressionMoments {
        let initial_mean = &self.model.system.initial_mean;
        let mut moments = RegressionMoments::new(0, initial_mean.len(), true);
        task.first_rows.for_each_block(BLOCK_ROWS, |block| {
            let strips = Strip::reuse(buffer, initial_mean.len());
            self.gather_means(strips, task.rows.start, block);
            for (strip, mean) in strips.iter_mut().zip(initial_mean) {
                strip[..block.len()].iter_mut().for_each(|value| *value -= mean);
            }
            moments.add_rows(strips, block.len());
        });
        moments
    }

    fn transition(&self, task: &Task, buffer: &mut Vec<Strip>) -> RegressionMoments {
        let (k, _, u) = self.model.system.shape();
        let mut moments = RegressionMoments::new(k + u, k, true);
        task.previous_rows.for_each_block(BLOCK_ROWS, |block| {
            let strips = Strip::reuse(buffer, k + u + k);
            let (regressors, targets) = strips.split_at_mut(k + u);
            self.gather_means(&mut regressors[..k], 0, block);
            gather_inputs(
                &mut regressors[k..],
                self.prepared.data,
                self.piece.rows.start + 1,
                block,
            );
            self.gather_means(targets, 1, block);
            for (i, target) in targets.iter_mut().enumerate() {
                self.model.transition_mean.subtract(i, target, regressors, block.len());
            }
            moments.add_rows(strips, block.len());
        });
        moments
    }

    /// With a full R, each group of rows has its own regression of missing noise on observed noise.
    fn correlated_observation(&self, task: &Task, scratch: &mut Scratch) -> RegressionMoments {
        let (system, (k, d, u)) = (&self.model.system, self.model.system.shape());
        let mut moments = RegressionMoments::new(k + u, d, true);
        for index in self.observed_groups(task) {
            let group = &self.piece.groups[index];
            let (reduction, buffer) =
                scratch.reduction(self.model, group, self.example(task, index));
            let (strips, spare) = Strip::reuse(buffer, k + u + 2 * d).split_at_mut(k + u + d);
            group.rows.for_each_block(BLOCK_ROWS, |block| {
                impute(reduction, self.residuals(task, block, strips), spare, block.len());
                moments.add_rows(strips, block.len());
            });

            strips
                .iter_mut()
                .zip(system.observation.row_iter())
                .for_each(|(strip, row)| load(strip, row));
            impute(reduction, strips, spare, k);
            self.add_group_error(&mut moments, index, |i, j| strips[i][j]);
            for (at, &i) in reduction.missing().iter().enumerate() {
                for &j in &reduction.missing()[..=at] {
                    let explained: f64 = reduction
                        .correlations(i)
                        .iter()
                        .zip(reduction.correlations(j).iter())
                        .map(|(a, b)| a * b)
                        .sum();
                    let left = system.observation_noise.entry(i, j) - explained;
                    moments.add_entry(k + u + i, k + u + j, group.rows.len() as f64 * left);
                }
            }
        }
        moments
    }

    /// With a diagonal R, the sums are taken as if every cell were there. A missing cell's noise
    /// is independent of the state, so it then gets back its share of C Σ, and has variance Rᵢᵢ.
    fn independent_observation(&self, task: &Task, buffer: &mut Vec<Strip>) -> RegressionMoments {
        let (system, (k, d, u)) = (&self.model.system, self.model.system.shape());
        let mut moments = RegressionMoments::new(k + u, d, false);
        let (mut rows, mut total) = (RowList::default(), Mat::zeros(k, k));
        for index in self.observed_groups(task) {
            let (group, example) = (&self.piece.groups[index], self.example(task, index));
            rows.append(&group.rows);
            let missing: Vec<usize> = (0..d).filter(|&i| example[i].is_nan()).collect();
            for &i in &missing {
                moments.add_entry(
                    k + u + i,
                    k + u + i,
                    group.rows.len() as f64 * system.observation_noise.entry(i, i),
                );
            }
            let ByGroup::Sums(sums) = self.covariances else {
                self.add_group_error(&mut moments, index, |i, j| {
                    if example[i].is_nan() { 0.0 } else { system.observation[(i, j)] }
                });
                continue;
            };
            let covariance = self.unpack(sums, index);
            let loadings =
                Mat::from_fn(missing.len(), k, |at, j| system.observation[(missing[at], j)]);
            let shared = product(loadings.as_ref(), covariance.as_ref());
            for (at, &i) in missing.iter().enumerate() {
                (0..k).for_each(|j| moments.add_entry(k + u + i, j, shared[(at, j)]));
                moments.add_entry(
                    k + u + i,
                    k + u + i,
                    -(0..k).map(|j| shared[(at, j)] * loadings[(at, j)]).sum::<f64>(),
                );
            }
            total += covariance;
        }
        moments.add_covariance(
            self.error_map(|i, j| system.observation[(i, j)]).as_ref(),
            total.as_ref(),
        );

        let strips = Strip::reuse(buffer, k + u + d);
        rows.for_each_block(BLOCK_ROWS, |block| {
            let residuals = self.residuals(task, block, strips);
            if self.prepared.data.has_missing() {
                for strip in residuals {
                    strip[..block.len()]
                        .iter_mut()
                        .for_each(|value| *value = if value.is_nan() { 0.0 } else { *value });
                }
            }
            moments.add_rows(strips, block.len());
        });
        moments
    }

    fn observed_groups(&self, task: &Task) -> impl Iterator<Item = usize> {
        task.groups.clone().filter(|&index| self.piece.groups[index].pattern != BLANK)
    }

    /// One of the rows of a group.
    fn example(&self, task: &Task, group: usize) -> &[f64] {
        self.prepared
            .data
            .row(self.piece.rows.start + task.rows.start + self.piece.groups[group].rows.first())
    }

    fn unpack(&self, sums: &[Tile], group: usize) -> Mat<f64> {
        self.model.tiling.unpack(&sums[group * self.model.tiling.area()..], self.model.states())
    }

    /// Fills `strips` with x, u and y − C x − E u − d, and returns the last, which is NaN where y is.
    fn residuals<'a>(
        &self,
        task: &Task,
        block: &[usize],
        strips: &'a mut [Strip],
    ) -> &'a mut [Strip] {
        let (data, start) = (self.prepared.data, self.piece.rows.start + task.rows.start);
        let (k, _, u) = self.model.system.shape();
        let (regressors, residuals) = strips.split_at_mut(k + u);
        self.gather_means(&mut regressors[..k], task.rows.start, block);
        gather_inputs(&mut regressors[k..], data, start, block);
        gather_cells(residuals, data, start, block);
        for (column, residual) in residuals.iter_mut().enumerate() {
            self.model.observation_mean.subtract(column, residual, regressors, block.len());
        }
        residuals
    }

    /// How an error in the state enters x, u and the residuals, which it lowers by `loading`.
    fn error_map(&self, loading: impl Fn(usize, usize) -> f64) -> Mat<f64> {
        let (k, d, u) = self.model.system.shape();
        Mat::from_fn(k + u + d, k, |i, j| {
            i.checked_sub(k + u).map_or(f64::from(i == j), |i| -loading(i, j))
        })
    }

    fn add_group_error(
        &self,
        moments: &mut RegressionMoments,
        group: usize,
        loading: impl Fn(usize, usize) -> f64,
    ) {
        let (map, k) = (self.error_map(loading), self.model.states());
        match self.covariances {
            ByGroup::Sums(sums) => {
                moments.add_covariance(map.as_ref(), self.unpack(sums, group).as_ref())
            }
            ByGroup::Roots(roots) => moments.add_covariance(
                product(map.as_ref(), roots[group].as_ref()).as_ref(),
                Mat::identity(k, k).as_ref(),
            ),
        }
    }
}

/// Sets the noise in the missing columns to its expectation given the noise in the others.
fn impute(reduction: &Reduction, noise: &mut [Strip], spare: &mut [Strip], rows: usize) {
    if !reduction.missing().is_empty() {
        reduction.whiten(reduction.arrange(noise, spare, rows), rows);
    }
    for &column in reduction.missing() {
        combine(&mut noise[column], reduction.correlations(column), spare, rows);
    }
}
