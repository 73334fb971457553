//! A shortcut for small models and rows with many gaps: the piece is cut into *stretches*, which are
//! filtered and smoothed side by side, one in each lane of the processor's vectors.
//!
//! Between close gaps the covariances never settle, so every row needs a step of its own, and each step
//! waits for the divisions of the one before. Stretches do not wait for each other. They overlap as
//! windows do, and are checked by the same `seams`. If a seam fails or a step loses digits, the result
//! is dropped, and the piece is taken row by row.
//!
//! A stretch may hold part of a long sequence, or many short ones.

mod algebra;
mod filter;
mod link;
mod smoother;
mod stretches;

use std::ops::Range;

use estep_logspace::{kernel, simd};

pub(crate) use self::smoother::Totals;
use self::stretches::Stretches;
use super::prepared::Prepared;
use super::seams::{self, Seam};
use super::track::Track;
use crate::model::Kalman;
use crate::schedule::piece::Piece;
use crate::schedule::plan::MARGIN;

/// Shorter pieces would be mostly margins, and the links of longer ones would take too much memory.
const ROWS: Range<usize> = 1024..16384;
/// A step in all the lanes takes at most as long as this many steps of one row.
const COST: usize = 2;
/// The margin, as a multiple of the rows in which the covariance settles. Means take twice as many rows
/// to forget their start, and the rest is to spare.
const OVERLAP: f64 = 2.25;

impl Prepared<'_> {
    /// The log-likelihood of the counted rows, if lanes save time and pass their checks. If it is to
    /// `look_back`, it also leaves the smoothed means in the track, and adds up their covariances.
    pub(crate) fn in_lanes(
        &self,
        model: &Kalman,
        piece: &Piece,
        track: &mut Track,
        look_back: bool,
    ) -> Option<(f64, Totals)> {
        let mut stretches = stretches(model, piece, track)?;
        track.reserve(model, piece);
        let of_reduction = self.reduce(model, piece, track);
        let (of_readings, totals) = pass(model, &mut stretches, track, look_back)?;
        track.seams = Seam::join(stretches.seams)?;
        let log_likelihood = of_reduction + of_readings;
        log_likelihood.is_finite().then_some((log_likelihood, totals))
    }
}

/// The stretches of a piece, if the model suits lanes and they would save time.
fn stretches(model: &Kalman, piece: &Piece, track: &mut Track) -> Option<Stretches> {
    let (rows, lanes) = (piece.rows.len(), simd::lanes());
    let has_full_rank = |first| model.disturbance(first).factor.rank() == model.states();
    let suits = ROWS.contains(&rows)
        && model.tiling.n == 1
        && !model.is_varying()
        && model.system.diffuse.is_empty()
        && model.reduction.exact() == 0
        && has_full_rank(true)
        && has_full_rank(false);
    let sequences = || piece.sequences.iter().map(|runs| &piece.runs[runs.clone()]);
    // Row by row, each run needs new steps until it settles, but sequences share their first run's.
    let saves = |settling: usize, margin: usize| {
        let later_runs = sequences().flat_map(|runs| &runs[1..]);
        let steps: usize = later_runs.map(|run| run.rows.len().min(settling)).sum();
        steps > COST * (rows / lanes + 2 * margin)
    };
    if !(suits && saves(rows, 0)) {
        return None;
    }
    // A margin as long as any sequence is always enough.
    let mut margin = sequences().map(|runs| runs.iter().map(|run| run.rows.len()).sum()).max()?;
    let settling = seams::settling_rows(model, &mut track.steps);
    if let Some(settling) = settling {
        // With a share s of its readings, a filter forgets about √s times as fast.
        let share = piece.observed_cells as f64 / (rows * model.columns()) as f64;
        margin = MARGIN.min(margin).min((OVERLAP * settling as f64 / share.sqrt()) as usize);
    }
    saves(settling.unwrap_or(rows), margin).then(|| Stretches::new(piece, lanes, margin))?
}

kernel! {
    fn pass(
        simd,
        model: &'_ Kalman,
        stretches: &'_ mut Stretches,
        track: &'_ mut Track,
        look_back: bool,
    ) -> Option<(f64, Totals)> {
        // So few lanes never save time, and need not be compiled.
        if const { S::F64_LANES <= COST } {
            None
        } else {
            let log_density = filter::filter(simd, model, stretches, track, look_back)?;
            let totals = match look_back {
                true => smoother::smooth(simd, model, stretches, track),
                false => Totals::default(),
            };
            Some((log_density, totals))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recursion::cases::{assert_same_statistics, draw, system};
    use crate::{Data, Field, Matrix, Noise, System};

    /// Asserts that each instruction set gives what the scalar one does, which goes row by row.
    /// Returns whether the widest keeps to its lanes in the first piece, if it has enough of them.
    fn keeps_to_lanes(
        system: System,
        lengths: &[usize],
        is_lost: impl Fn(usize, f64) -> bool,
    ) -> Option<bool> {
        let model = Kalman::new(system).unwrap();
        let (values, inputs) = draw(&model, lengths.iter().sum(), is_lost);
        let data =
            Data::from_rows(&values, model.columns()).unwrap().with_lengths(lengths).unwrap();
        let data = data.with_inputs(&inputs, model.input_columns()).unwrap();
        let (prepared, mut by_rows) = (model.prepare(data).unwrap(), None);
        simd::on_each_instruction_set(|| {
            let (found, statistics) = model.statistics(&prepared, &Field::ALL).unwrap();
            let (expected, of_rows) = by_rows.get_or_insert((found, statistics.clone())).clone();
            for found in [found, model.log_likelihood_of(&prepared).unwrap()] {
                assert!((found / expected - 1.0).abs() < 1e-12, "{found}, not {expected}");
            }
            assert_same_statistics(statistics, of_rows);
        });
        let plan = &prepared.plans[0];
        let piece = if plan.windows.is_empty() { plan.whole(data) } else { plan.window(data, 0) };
        let result = prepared.in_lanes(&model, piece, &mut Track::default(), true);
        (simd::lanes() > COST).then_some(result.is_some())
    }

    fn has_gaps(row: usize, draw: f64) -> bool {
        draw < 0.2 || row.is_multiple_of(10)
    }

    fn walk(noise: f64) -> System {
        System::new([[1.0]], [[noise]], [[1.0]], Noise::Spherical(1.0))
    }

    #[test]
    fn lanes_give_what_single_rows_do() {
        let correlated = Noise::Full(Matrix::from_fn(3, 3, |i, j| if i == j { 1.0 } else { 0.3 }));
        let short: Vec<usize> = (0..101).map(|i| 1 + i * i % 53).collect();
        for states in 1..=4 {
            for noise in [correlated.clone(), Noise::Diagonal(vec![0.5, 1.0, 2.0])] {
                let initial_covariance =
                    Matrix::from_fn(states, states, |i, j| 1.0 + 2.0 * f64::from(i == j));
                let initial_mean = vec![2.0; states];
                let system = System { initial_mean, initial_covariance, ..system(states, noise) };
                for lengths in [&[3001][..], &[700, 1, 1502, 800], &short] {
                    assert_ne!(keeps_to_lanes(system.clone(), lengths, has_gaps), Some(false));
                }
            }
        }
    }

    #[test]
    fn short_sequences_need_not_forget_their_start() {
        assert_ne!(keeps_to_lanes(walk(1e-5), &[37; 81], has_gaps), Some(false));
        assert_ne!(keeps_to_lanes(walk(1e-5), &[2997], has_gaps), Some(true));
    }

    #[test]
    fn lanes_give_way_to_lost_digits_and_to_a_blank_margin() {
        assert_ne!(keeps_to_lanes(walk(1.0), &[3001], has_gaps), Some(false));
        let is_lost = |row, draw| has_gaps(row, draw) || (1400..1600).contains(&row);
        assert_ne!(keeps_to_lanes(walk(1.0), &[3001], is_lost), Some(true));

        let vague = System { initial_covariance: [[1e9]].into(), ..walk(1.0) };
        assert_ne!(keeps_to_lanes(vague, &[3001], has_gaps), Some(true));
        let precise = System { observation_noise: Noise::Spherical(1e-12), ..walk(1.0) };
        assert_ne!(keeps_to_lanes(precise, &[3001], |row, _| row % 2 == 1), Some(true));
        assert_ne!(keeps_to_lanes(walk(1e-12), &[37; 81], has_gaps), Some(true));
    }
}
