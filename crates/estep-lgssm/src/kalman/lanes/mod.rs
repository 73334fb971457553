//! A sequence with many gaps, in stretches that run side by side, one in each vector lane.
//!
//! Between close gaps the covariances never settle, and each step waits for the divisions of the
//! one before. Stretches do not wait for each other. They overlap as windows do, and their `seams`
//! prove the result. If they do not, or a step loses digits, the piece is taken row by row.

mod algebra;
mod filter;
mod smoother;
mod stretches;

use estep_logspace::{kernel, simd};

use self::stretches::Stretches;
use super::prepared::LgssmData;
use super::seams::{self, Seam};
use super::track::Track;
use crate::model::Lgssm;
use crate::schedule::piece::Piece;
use crate::schedule::plan::MARGIN;

pub(crate) use smoother::Totals;

/// Shorter pieces would be mostly margins, and the links of longer ones take too much room.
const ROWS: std::ops::Range<usize> = 2048..16384;
/// A step of all the lanes costs at most this many steps of one row.
const COST: usize = 2;
/// Means take twice as many rows to forget their start as covariances do. The rest is to spare.
const OVERLAP: f64 = 2.25;

impl LgssmData<'_> {
    /// The log-likelihood of the counted rows, if lanes are worth using and prove exact. Given
    /// `totals`, it also smooths: the means into the track, and the covariances into those.
    pub(crate) fn in_lanes(
        &self,
        model: &Lgssm,
        piece: &Piece,
        track: &mut Track,
        totals: Option<&mut Totals>,
    ) -> Option<f64> {
        let mut stretches = Stretches::new(piece, simd::lanes(), margin(model, piece, track)?);
        let omitted = self.reduce(model, piece, track);
        let (log_density, found) = pass(model, &mut stretches, track, totals.is_some())?;
        let log_likelihood = Some(omitted + log_density).filter(|sum| sum.is_finite())?;
        track.seams = Seam::join(stretches.seams)?;
        totals.into_iter().zip(found).for_each(|(totals, found)| *totals = found);
        Some(log_likelihood)
    }
}

/// The rows by which a stretch must reach into each neighbour, if lanes would save time.
fn margin(model: &Lgssm, piece: &Piece, track: &mut Track) -> Option<usize> {
    let (rows, lanes) = (piece.rows.len(), simd::lanes());
    let saves = |settling: usize, margin: usize| {
        let unsettled: usize = piece.runs.iter().map(|run| run.rows.len().min(settling)).sum();
        unsettled > COST * (rows / lanes + 2 * margin)
    };
    let suits = piece.sequences.len() == 1
        && ROWS.contains(&rows)
        && model.tiling.n == 1
        && model.transition_noise.factor.others().is_empty();
    if !(suits && saves(MARGIN / 2, 0)) {
        return None;
    }
    let settling = seams::settling_rows(model, &mut track.steps)?;
    // With a share s of its readings, a filter forgets at least √s times as fast.
    let share = piece.observed_cells as f64 / (rows * model.columns()) as f64;
    let margin = (OVERLAP * settling as f64 / share.sqrt()).min(MARGIN as f64) as usize;
    saves(settling, margin).then_some(margin)
}

kernel! {
    fn pass(
        simd,
        model: &'_ Lgssm,
        stretches: &'_ mut Stretches,
        track: &'_ mut Track,
        look_back: bool,
    ) -> Option<(f64, Option<Totals>)> {
        // One lane never saves time, and need not be compiled.
        if const { S::F64_LANES == 1 } {
            None
        } else {
            let log_density = filter::filter(simd, model, stretches, track, look_back)?;
            if !look_back {
                return Some((log_density, None));
            }
            Some((log_density, Some(smoother::smooth(simd, model, stretches, track))))
        }
    }
}

#[cfg(test)]
mod tests {
    use estep_em::rand::RngExt;
    use estep_em::{Data, Model, check, seeded};
    use faer::Mat;

    use super::*;
    use crate::model::{Noise, System};

    fn system(states: usize, noise: Noise) -> System {
        let wave =
            |rows| Mat::from_fn(rows, states, |i, j| ((1 + i * i + 3 * j * (i + 2)) as f64).sin());
        let identity = Mat::<f64>::identity(states, states);
        System {
            initial_mean: vec![2.0; states],
            initial_covariance: &identity * 3.0,
            transition_offset: Some(vec![0.1; states]),
            transition_input: Some(Mat::full(states, 1, 0.3)),
            ..System::new(&identity * 0.6 + wave(states) * 0.04, identity, wave(3), noise)
        }
    }

    /// Asserts that each instruction set gives the update that rows one at a time do, and returns
    /// whether the widest kept to its lanes.
    fn is_sound_in_lanes(system: System, is_lost: impl Fn(usize, f64) -> bool) -> bool {
        const ROWS: usize = 3001;
        let (model, mut random) = (Lgssm::new(system).unwrap(), seeded(0));
        let inputs: Vec<f64> = (0..ROWS).map(|_| random.random()).collect();
        let mut values = model.sample_with_inputs(ROWS, &inputs, &mut random).unwrap().values;
        for (cell, value) in values.iter_mut().enumerate() {
            if is_lost(cell / 3, random.random()) {
                *value = f64::NAN;
            }
        }
        let data = Data::from_rows(&values, 3).unwrap().with_inputs(&inputs, 1).unwrap();
        let (prepared, mut updates) = (model.prepare(data).unwrap(), Vec::new());
        simd::on_each_instruction_set(|| {
            let step = model.e_step(&prepared, 1.0).unwrap();
            check::close(model.objective(&prepared, 1.0).unwrap(), step.objective, 1e-13, "score");
            updates.push((step.objective, model.m_step(&step.statistics, None).unwrap()));
        });
        for (objective, update) in &updates[1..] {
            check::close(*objective, updates[0].0, 1e-12, "the objective");
            for field in model.free_fields() {
                let [found, expected] =
                    [update, &updates[0].1].map(|model| model.system.field(field).unwrap());
                assert!((found - expected).norm_max() < 1e-8 * expected.norm_max(), "{field:?}");
            }
        }
        let (piece, totals) = (prepared.plans[0].whole(data), &mut Totals::default());
        prepared.in_lanes(&model, piece, &mut Track::default(), Some(totals)).is_some()
    }

    #[test]
    fn lanes_give_what_single_rows_do() {
        let correlated = Noise::Full(Mat::from_fn(3, 3, |i, j| if i == j { 1.0 } else { 0.3 }));
        for states in 1..=4 {
            for noise in [correlated.clone(), Noise::Diagonal(vec![0.5, 1.0, 2.0])] {
                let is_lost = |row: usize, draw: f64| draw < 0.2 || row.is_multiple_of(10);
                assert_eq!(is_sound_in_lanes(system(states, noise), is_lost), simd::lanes() > 2);
            }
        }
    }

    #[test]
    fn lanes_give_way_to_a_vague_start_and_to_a_blank_margin() {
        let vague = Mat::<f64>::identity(4, 4) * 1e9;
        let vague = System { initial_covariance: vague, ..system(4, Noise::Spherical(1.0)) };
        assert!(!is_sound_in_lanes(vague, |_, draw| draw < 0.2));

        let walk = System { transition: Mat::identity(1, 1), ..system(1, Noise::Spherical(1.0)) };
        assert_eq!(is_sound_in_lanes(walk.clone(), |_, draw| draw < 0.2), simd::lanes() > 2);
        assert!(!is_sound_in_lanes(walk, |row, draw| draw < 0.2 || (1400..1600).contains(&row)));
    }
}
