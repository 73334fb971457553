//! The E-step of EM: the moments of the model's three regressions, expected under the posterior.
//!
//! Each piece is filtered and smoothed. `covariance_sums` adds up the smoothed covariances on the
//! way back, and `smoothed_rows` then adds the moments of the smoothed means.

mod covariance_sums;
mod smoothed_rows;

use std::convert::Infallible;

use estep_numeric::moments::RegressionMoments;
use estep_numeric::{Merge, Result, parallel};

use self::covariance_sums::{Roots, Sums};
use self::smoothed_rows::SmoothedRows;
use crate::model::{Field, Kalman};
use crate::recursion::filter::Then;
use crate::recursion::prepared::Prepared;
use crate::recursion::track::Track;
use crate::schedule::piece::Piece;

/// The expected sufficient statistics of some sequences. Those taken under one model merge.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Statistics {
    /// The moments of x₁ − μ.
    pub initial: RegressionMoments,
    /// The moments of xₜ₋₁, uₜ and the state noise, from the second row on.
    pub transition: RegressionMoments,
    /// The moments of xₜ, uₜ and the observation noise, over rows with at least one value.
    pub observation: RegressionMoments,
}

impl Merge for Statistics {
    fn merge(&mut self, other: Self) {
        self.initial.merge(other.initial);
        self.transition.merge(other.transition);
        self.observation.merge(other.observation);
    }
}

impl Kalman {
    /// The log-likelihood of the data, and their statistics. If Q or R is among the fields that are to
    /// be `learned`, the sums are taken again as square roots where its noise would be lost in rounding.
    pub fn statistics(
        &self,
        prepared: &Prepared<'_>,
        learned: &[Field],
    ) -> Result<(f64, Statistics)> {
        prepared.sum(self, |piece, track| of_piece(self, learned, prepared, piece, track))
    }
}

fn of_piece(
    model: &Kalman,
    learned: &[Field],
    prepared: &Prepared<'_>,
    piece: &Piece,
    track: &mut Track,
) -> Result<(f64, Statistics)> {
    let (data, mut sums) = (prepared.data, Sums::new(model, piece));
    let mut add = |track: &mut Track| match model.is_varying() {
        true => track.visit_smoothed(model, data, &mut |row| sums.add_varying(model, data, row)),
        false => track.smooth(
            model,
            data,
            #[inline(always)]
            |t, smoothed| sums.add(t, smoothed),
        ),
    };
    let log_likelihood = match prepared.in_lanes(model, piece, track, true) {
        Some((log_likelihood, totals)) => {
            sums.set(totals);
            log_likelihood
        }
        None => prepared.filter(model, piece, track, Then::LookBack(&mut add))?,
    };

    let mut roots = sums.swamp_the_noise(model, learned).then(|| Roots::new(model, piece));
    if let Some(roots) = &mut roots {
        let mut add = |track: &mut Track| {
            track.visit_smoothed(model, data, &mut |smoothed| roots.add(model, smoothed))
        };
        prepared.filter(model, piece, track, Then::LookBack(&mut add))?;
    }

    let covariances = roots.as_ref().map_or(sums.by_group(), Roots::by_group);
    let rows = SmoothedRows { model, data, piece, means: &track.rows, covariances };
    let tasks = &piece.tasks[piece.counted_tasks()];
    let Ok(mut statistics) = parallel::sum(tasks.len(), |index| {
        let of_task =
            prepared.scratch.with(|scratch| rows.statistics(&tasks[index], &mut scratch.buffer));
        Ok::<_, Infallible>(of_task)
    });
    sums.add_to(model, roots.as_ref(), &mut statistics);
    Ok((log_likelihood, statistics))
}
