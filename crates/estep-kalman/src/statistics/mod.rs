//! The E-step: the moments of the three regressions, from the smoothed means and covariances.

use std::convert::Infallible;

use estep_em::{Expectation, Result};
use estep_numeric::parallel;

use super::by_row;
use super::covariance_sums::{Roots, Sums};
use super::smoothed_rows::SmoothedRows;
use super::statistics::LgssmStatistics;
use crate::kalman::prepared::LgssmData;
use crate::kalman::track::Track;
use crate::model::Lgssm;
use crate::schedule::piece::Piece;

pub(crate) fn e_step(
    model: &Lgssm,
    prepared: &LgssmData<'_>,
) -> Result<Expectation<LgssmStatistics>> {
    let (objective, statistics) = match model.is_constant() {
        true => prepared.sum(model, |piece, track| piece_step(model, prepared, piece, track))?,
        false => prepared.sum_sequences(|rows| by_row::sequence(model, prepared.data, rows))?,
    };
    Ok(Expectation { objective, observations: prepared.data.observations(), statistics })
}

fn piece_step(
    model: &Lgssm,
    prepared: &LgssmData<'_>,
    piece: &Piece,
    track: &mut Track,
) -> Result<(f64, LgssmStatistics)> {
    let mut sums = Sums::new(model, piece);
    let log_likelihood = match prepared.in_lanes(model, piece, track, Some(&mut sums.totals)) {
        Some(log_likelihood) => log_likelihood,
        None => {
            let mut add = |track: &mut Track| {
                track.smooth(
                    model,
                    #[inline(always)]
                    |t, smoothed| sums.add(t, smoothed),
                );
            };
            prepared.filter(model, piece, track, Some(&mut add))?
        }
    };

    let mut roots = sums.swamp_the_noise(model).then(|| Roots::new(model, piece));
    if let Some(roots) = &mut roots {
        let mut add = |track: &mut Track| {
            track.visit_smoothed(model, &mut |smoothed| roots.add(model, smoothed))
        };
        prepared.filter(model, piece, track, Some(&mut add))?;
    }

    let covariances = roots.as_ref().map_or(sums.by_group(), Roots::by_group);
    let rows = SmoothedRows { model, prepared, piece, means: &track.rows, covariances };
    let tasks = &piece.tasks[piece.counted_tasks()];
    let Ok(mut statistics) = parallel::sum(tasks.len(), |index| {
        Ok::<_, Infallible>(
            prepared.scratch.with(|scratch| rows.statistics(&tasks[index], scratch)),
        )
    });
    sums.add_to(model, roots.as_ref(), &mut statistics);
    Ok((log_likelihood, statistics))
}
