//! The data as inference takes them, and the passes over their pieces.

use estep_em::{Data, Merge, Result};
use estep_numeric::parallel::{self, Pool};

use super::scratch::Scratch;
use super::seams::{self, Joined};
use super::track::Track;
use crate::model::Lgssm;
use crate::schedule::piece::Piece;
use crate::schedule::plan::{Plan, plans};

/// Data that are cut into pieces, with storage that is reused between updates.
#[derive(Debug)]
pub struct LgssmData<'a> {
    pub(crate) data: Data<'a>,
    pub(crate) plans: Vec<Plan>,
    pub(crate) scratch: Pool<Scratch>,
    pub(crate) tracks: Pool<Track>,
}

impl<'a> LgssmData<'a> {
    pub(crate) fn new(model: &Lgssm, data: Data<'a>) -> Result<Self> {
        model.require_data(data)?;
        let (scratch, tracks) = Default::default();
        Ok(Self { data, plans: plans(data), scratch, tracks })
    }

    /// Merges what `work` makes of each sequence.
    pub(crate) fn sum_sequences<T: Merge + Send>(
        &self,
        work: impl Fn(std::ops::Range<usize>) -> Result<T> + Sync,
    ) -> Result<T> {
        let sequences: Vec<_> = self.data.sequences().collect();
        parallel::sum(sequences.len(), |index| work(sequences[index].clone()))
    }

    /// Merges what `work` makes of the counted rows of each piece. A long sequence goes in
    /// windows if their seams prove that exact, and otherwise whole.
    pub(crate) fn sum<T: Merge + Send>(
        &self,
        model: &Lgssm,
        work: impl Fn(&Piece, &mut Track) -> Result<T> + Sync,
    ) -> Result<T> {
        let worth_trying = self.plans.iter().any(|plan| !plan.windows.is_empty())
            && self.tracks.with(|track| seams::settling_rows(model, &mut track.steps).is_some());
        parallel::sum(self.plans.len(), |index| {
            let plan = &self.plans[index];
            let window = |index| {
                self.tracks.with(|track| {
                    let sum = work(plan.window(self.data, index), track)?;
                    Result::<_>::Ok(Joined::new(sum, std::mem::take(&mut track.seams)))
                })
            };
            let joined = (worth_trying && !plan.windows.is_empty())
                .then(|| parallel::sum(plan.windows.len(), window));
            match joined.and_then(|joined| joined.ok()?.exact()) {
                Some(sum) => Ok(sum),
                None => self.tracks.with(|track| work(plan.whole(self.data), track)),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use estep_em::rand::RngExt;
    use estep_em::{Model, check, seeded};
    use faer::{Mat, mat};

    use super::*;
    use crate::model::{Noise, System};

    const ROWS: usize = 16_411;

    fn system(states: usize, noise: Noise) -> System {
        let wave =
            |rows| Mat::from_fn(rows, states, |i, j| ((1 + i * i + 3 * j * (i + 2)) as f64).sin());
        let identity = Mat::<f64>::identity(states, states);
        System {
            transition_offset: Some(vec![0.1; states]),
            observation_offset: Some(vec![1e4; 3]),
            transition_input: Some(Mat::full(states, 1, 0.3)),
            ..System::new(&identity * 0.7 + wave(states) * 0.04, identity, wave(3), noise)
        }
    }

    /// Asserts that an update gives what it does without windows, and returns the number of
    /// pieces that its sums came from.
    fn pieces_of_a_sound_update(system: System, is_lost: impl Fn(usize, f64) -> bool) -> usize {
        let (model, mut random) = (Lgssm::new(system).unwrap(), seeded(0));
        let inputs: Vec<f64> = (0..ROWS * model.input_columns()).map(|_| random.random()).collect();
        let mut values = model.sample_with_inputs(ROWS, &inputs, &mut random).unwrap().values;
        for (cell, value) in values.iter_mut().enumerate() {
            if is_lost(cell / model.columns(), random.random()) {
                *value = f64::NAN;
            }
        }
        let data = Data::from_rows(&values, model.columns()).unwrap();
        let data = data.with_inputs(&inputs, model.input_columns()).unwrap();
        let [windowed, mut whole] = [(); 2].map(|()| model.prepare(data).unwrap());
        whole.plans[0].windows.clear();

        let [found, expected] = [&windowed, &whole].map(|data| model.e_step(data, 1.0).unwrap());
        check::close(found.objective, expected.objective, 1e-12, "the E-step's objective");
        check::close(
            model.objective(&windowed, 1.0).unwrap(),
            expected.objective,
            1e-12,
            "the score",
        );
        let [found, expected] =
            [found, expected].map(|step| model.m_step(&step.statistics, None).unwrap());
        for field in model.free_fields() {
            let [found, expected] =
                [&found, &expected].map(|model| model.system.field(field).unwrap());
            assert!((found - expected).norm_max() < 1e-9 * expected.norm_max(), "{field:?}");
        }
        let count = |piece: &Piece, track: &mut Track| {
            let mut smooth = |track: &mut Track| track.visit_smoothed(&model, &mut |_| ());
            windowed.filter(&model, piece, track, Some(&mut smooth)).map(|_| 1)
        };
        windowed.sum(&model, count).unwrap()
    }

    #[test]
    fn windows_give_what_the_whole_sequence_does() {
        let correlated = Noise::Full(Mat::from_fn(3, 3, |i, j| if i == j { 1.0 } else { 0.3 }));
        for (states, noise) in [(2, correlated), (5, Noise::Diagonal(vec![0.5, 1.0, 2.0]))] {
            for share in [0.0, 0.001, 0.3] {
                let system = system(states, noise.clone());
                assert_eq!(pieces_of_a_sound_update(system, |_, draw| draw < share), 4);
            }
        }
    }

    /// The sum of the two states is seen, and their difference is not.
    #[test]
    fn windows_can_add_up_square_roots() {
        let identity = Mat::<f64>::identity(2, 2);
        let vague =
            System::new(&identity * 0.5, identity * 1e7, mat![[1.0, 1.0]], Noise::Spherical(1.0));
        assert_eq!(pieces_of_a_sound_update(vague, |_, _| false), 4);
    }

    #[test]
    fn a_model_that_remembers_is_taken_whole() {
        let walk = |noise: f64| {
            System::new(mat![[1.0]], mat![[noise]], mat![[1.0]], Noise::Spherical(1.0))
        };
        assert_eq!(pieces_of_a_sound_update(walk(1.0), |_, _| false), 4);
        assert_eq!(pieces_of_a_sound_update(walk(1e-5), |_, _| false), 1);
        // Only the seams can tell that a margin is blank, whether before the cut or after it.
        for blank in [ROWS / 2 - 500..ROWS / 2, ROWS / 2..ROWS / 2 + 500] {
            assert_eq!(pieces_of_a_sound_update(walk(1.0), |row, _| blank.contains(&row)), 1);
        }
        // Its covariance is steady at once, but its mean is never forgotten.
        let mut clock = system(2, Noise::Spherical(1.0));
        clock.transition = mat![[0.5, 0.0], [0.0, 1.0]];
        clock.transition_noise = mat![[1.0, 0.0], [0.0, 0.0]];
        clock.initial_covariance = clock.transition_noise.clone();
        assert_eq!(pieces_of_a_sound_update(clock, |_, _| false), 1);
    }
}
