//! The E-step: the moments of the three regressions, from the smoothed means and covariances.

use std::convert::Infallible;

use estep_em::linalg::product;
use estep_em::{Expectation, Merge, Result, parallel};
use faer::Mat;

use crate::filter::{LgssmData, Scratch, Track};
use crate::layout::{BLANK, Block, Piece};
use crate::moments::{BATCH, Moments};
use crate::panel::{Line, Panel, gather, gather_inputs, gather_vectors};
use crate::roughness::Roughness;
use crate::sensors::Sensors;
use crate::smoother::Smoothed;
use crate::tiles::{Quad, Tile, Tiling};
use crate::{Covariance, Lgssm};

/// The expected sufficient statistics of some sequences. Those taken under one model merge.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct LgssmStatistics {
    pub(crate) regressions: Regressions,
    pub(crate) roughness: Roughness,
}

impl Merge for LgssmStatistics {
    fn merge(&mut self, other: Self) {
        self.regressions.merge(other.regressions);
        self.roughness.merge(other.roughness);
    }
}

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Regressions {
    /// Of x₁ − μ.
    pub(crate) initial: Moments,
    /// Of xₜ₋₁, uₜ and the state noise, from the second row on.
    pub(crate) transition: Moments,
    /// Of xₜ, uₜ and the observation noise, over rows with at least one value.
    pub(crate) observation: Moments,
}

impl Merge for Regressions {
    fn merge(&mut self, other: Self) {
        self.initial.merge(other.initial);
        self.transition.merge(other.transition);
        self.observation.merge(other.observation);
    }
}

/// Smoothed covariances, summed over the rows of a piece.
struct CovarianceSums {
    /// Over the first rows, the later rows and the rows before those, and then Σ Cov(xₜ, xₜ₋₁).
    by_position: Vec<Tile>,
    by_group: Vec<Tile>,
}

impl CovarianceSums {
    #[inline(always)]
    fn add(&mut self, t: Tiling, smoothed: Smoothed<'_>) {
        let rows = smoothed.rows.len() as f64;
        let [first, later, earlier, lagged] =
            crate::tiles::split_mut(&mut self.by_position, t.area());
        t.accumulate(if smoothed.first { first } else { later }, rows, smoothed.covariance);
        if !smoothed.last {
            t.accumulate(earlier, rows, smoothed.covariance);
        }
        t.accumulate(lagged, rows, smoothed.lagged);
        t.accumulate(&mut self.by_group[smoothed.group * t.area()..], rows, smoothed.covariance);
    }

    fn add_to(&self, model: &Lgssm, regressions: &mut Regressions) {
        let (k, _, u) = model.system.shape();
        let [first, later, earlier, lagged] =
            model.tiling.split(&self.by_position).map(|sum| model.tiling.unpack(sum, k));
        regressions.initial.add_scatter(|i, j| first[(i, j)]);

        // With w = xₜ − A xₜ₋₁, Cov(w, xₜ₋₁) and Cov(w) = Cov(w, xₜ) − Cov(w, xₜ₋₁) Aᵀ.
        let a = model.system.transition.as_ref();
        let cross = &lagged - product(a, earlier.as_ref());
        let noise = later - product(a, lagged.transpose()) - product(cross.as_ref(), a.transpose());
        regressions.transition.add_scatter(|i, j| {
            match (i.checked_sub(k + u), j.checked_sub(k + u)) {
                (Some(i), Some(j)) => noise[(i, j)],
                (Some(i), None) if j < k => cross[(i, j)],
                (None, None) if i < k => earlier[(i, j)],
                _ => 0.0,
            }
        });
    }
}

pub(crate) fn e_step(
    model: &Lgssm,
    prepared: &LgssmData<'_>,
) -> Result<Expectation<LgssmStatistics>> {
    let (objective, regressions) = parallel::sum(prepared.pieces.len(), |index| {
        let piece = &prepared.pieces[index];
        let mut sums = CovarianceSums {
            by_position: model.tiling.zeros(4),
            by_group: model.tiling.zeros(piece.groups.len()),
        };
        prepared.with_track(|track| {
            let mut smooth = |track: &mut Track| {
                track.smooth(
                    model,
                    #[inline(always)]
                    |t, smoothed| sums.add(t, smoothed),
                );
            };
            let log_likelihood = prepared.filter(model, piece, track, Some(&mut smooth))?;
            let rows = SmoothedRows {
                model,
                prepared,
                piece,
                means: &track.rows,
                covariances: &sums.by_group,
            };
            let Ok(mut regressions) = parallel::sum(piece.blocks.len(), |index| {
                Ok::<_, Infallible>(
                    prepared
                        .scratch
                        .with(|scratch| rows.regressions(&piece.blocks[index], scratch)),
                )
            });
            sums.add_to(model, &mut regressions);
            Result::<_>::Ok((log_likelihood, regressions))
        })
    })?;
    let roughness = prepared.roughness.get_or_init(|| Roughness::new(prepared.data)).clone();
    Ok(Expectation {
        objective,
        observations: prepared.data.observations(),
        statistics: LgssmStatistics { regressions, roughness },
    })
}

/// A piece after smoothing.
struct SmoothedRows<'a> {
    model: &'a Lgssm,
    prepared: &'a LgssmData<'a>,
    piece: &'a Piece,
    means: &'a [Quad],
    /// Summed over each group.
    covariances: &'a [Tile],
}

impl SmoothedRows<'_> {
    /// All the moments of a block, but for the covariances of the initial state and the transitions.
    fn regressions(&self, block: &Block, scratch: &mut Scratch) -> Regressions {
        let model = self.model;
        let (k, d, u) = model.system.shape();

        let (data, start, stride) = (self.prepared.data, self.piece.rows.start, 2 * model.tiling.n);

        let mut initial = Moments::new(0, k, true);
        for batch in block.first_rows.chunks(BATCH) {
            let lines = scratch.panel.lines(k);
            gather_vectors(lines, &self.means[block.rows.start * stride..], stride, batch);
            for (line, mean) in lines.iter_mut().zip(&model.system.initial_mean) {
                line.0[..batch.len()].iter_mut().for_each(|value| *value -= mean);
            }
            initial.add_rows(lines, batch.len());
        }

        let mut transition = Moments::new(k + u, k, true);
        for batch in block.previous_rows.chunks(BATCH) {
            let lines = scratch.panel.lines(k + u + k);
            let (regressors, targets) = lines.split_at_mut(k + u);
            gather_vectors(&mut regressors[..k], self.means, stride, batch);
            gather_inputs(&mut regressors[k..], data, start + 1, batch);
            gather_vectors(targets, &self.means[stride..], stride, batch);
            for (i, target) in targets.iter_mut().enumerate() {
                model.next_state.subtract(i, target, regressors, batch.len());
            }
            transition.add_rows(lines, batch.len());
        }

        let mut observation =
            Moments::new(k + u, d, model.system.observation_noise.covariance() == Covariance::Full);
        for index in block.groups.clone().filter(|&index| self.piece.groups[index].pattern != BLANK)
        {
            let group = &self.piece.groups[index];
            let (sensors, panel) =
                scratch.sensors(model, group, data.row(start + block.rows.start + group.rows[0]));
            for batch in group.rows.chunks(BATCH) {
                self.add_observed_means(&mut observation, block, batch, sensors, panel);
            }
            self.add_observed_covariances(&mut observation, index, sensors, panel);
        }
        Regressions { initial, transition, observation }
    }

    fn add_observed_means(
        &self,
        moments: &mut Moments,
        block: &Block,
        batch: &[usize],
        sensors: &Sensors,
        panel: &mut Panel,
    ) {
        let (data, start, stride) =
            (self.prepared.data, self.piece.rows.start + block.rows.start, 2 * self.model.tiling.n);
        let (k, d, u) = self.model.system.shape();
        let (lines, spare) = panel.lines(k + u + 2 * d).split_at_mut(k + u + d);
        let (regressors, residuals) = lines.split_at_mut(k + u);
        gather_vectors(
            &mut regressors[..k],
            &self.means[block.rows.start * stride..],
            stride,
            batch,
        );
        gather_inputs(&mut regressors[k..], data, start, batch);
        gather(residuals, &data.values()[start * d..], batch);
        for &column in sensors.observed() {
            self.model.reading.subtract(column, &mut residuals[column], regressors, batch.len());
        }
        impute(sensors, residuals, spare, batch.len());
        moments.add_rows(lines, batch.len());
    }

    /// An error in the state gives the residuals an error of −C times it, imputed where missing.
    /// The noise of missing cells also has a part that the observed noise does not explain.
    fn add_observed_covariances(
        &self,
        moments: &mut Moments,
        index: usize,
        sensors: &Sensors,
        panel: &mut Panel,
    ) {
        let (system, tiling) = (&self.model.system, self.model.tiling);
        let (k, d, u) = system.shape();
        let (loadings, spare) = panel.lines(2 * d).split_at_mut(d);
        for (line, row) in loadings.iter_mut().zip(system.observation.row_iter()) {
            line.load(row);
        }
        impute(sensors, loadings, spare, k);
        let map = Mat::from_fn(k + u + d, k, |i, j| {
            i.checked_sub(k + u).map_or(f64::from(i == j), |i| -loadings[i].0[j])
        });
        moments.add_covariance(
            map.as_ref(),
            tiling.unpack(&self.covariances[index * tiling.area()..], k).as_ref(),
        );

        let rows = self.piece.groups[index].rows.len() as f64;
        let correlated = system.observation_noise.covariance() == Covariance::Full;
        for (at, &i) in sensors.missing().iter().enumerate() {
            for &j in &sensors.missing()[if correlated { 0 } else { at }..=at] {
                let explained: f64 = sensors
                    .correlations(i)
                    .iter()
                    .zip(sensors.correlations(j).iter())
                    .map(|(a, b)| a * b)
                    .sum();
                moments.add_entry(
                    k + u + i,
                    k + u + j,
                    rows * (system.observation_noise.entry(i, j) - explained),
                );
            }
        }
    }
}

/// Sets the noise in the missing columns to its expectation given the noise in the others.
fn impute(sensors: &Sensors, noise: &mut [Line], spare: &mut [Line], rows: usize) {
    let Some(&any) = sensors.missing().first() else { return };
    if sensors.correlations(any).ncols() > 0 {
        sensors.whiten(sensors.arrange(noise, spare, rows), rows);
    }
    for &column in sensors.missing() {
        noise[column].combine(sensors.correlations(column), spare, rows);
    }
}
