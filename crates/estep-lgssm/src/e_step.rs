//! The E-step: the moments of the three regressions, from the smoothed means and covariances.

use std::convert::Infallible;

use estep_em::linalg::product;
use estep_em::{Expectation, Merge, Result, parallel};

use crate::Lgssm;
use crate::filter::{LgssmData, Track};
use crate::moments::Moments;
use crate::roughness::Roughness;
use crate::smoothed_rows::SmoothedRows;
use crate::smoother::Smoothed;
use crate::tiles::{Tile, Tiling, split_mut};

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
        let [first, later, earlier, lagged] = split_mut(&mut self.by_position, t.area());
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
