//! The data as inference takes them, and the passes over their pieces.

use estep_logspace::strip::Strip;
use estep_numeric::parallel::{self, Pool};
use estep_numeric::{Data, Merge, Result};

use super::seams::{self, Joined};
use super::track::Track;
use crate::model::Kalman;
use crate::model::reduction::Reduction;
use crate::schedule::piece::Piece;
use crate::schedule::plan::{Plan, plans};

/// The working storage of a task, which a thread reuses for the next.
#[derive(Debug, Default)]
pub(crate) struct Scratch {
    pub(crate) buffer: Vec<Strip>,
    pub(crate) reduction: Reduction,
}

/// Data that are laid out for the filter, with storage that is reused from one model to the next.
#[derive(Debug)]
pub struct Prepared<'a> {
    pub(crate) data: Data<'a>,
    pub(crate) plans: Vec<Plan>,
    pub(crate) scratch: Pool<Scratch>,
    pub(crate) tracks: Pool<Track>,
}

impl Kalman {
    /// Checks that the data suit this model. The result serves every model of the same shape.
    pub fn prepare<'a>(&self, data: Data<'a>) -> Result<Prepared<'a>> {
        self.require_data(data)?;
        let (scratch, tracks) = Default::default();
        Ok(Prepared { data, plans: plans(data), scratch, tracks })
    }
}

impl<'a> Prepared<'a> {
    /// The rows.
    pub fn data(&self) -> Data<'a> {
        self.data
    }

    /// Runs `work` on each piece, and merges the results. A long sequence is first tried as overlapping
    /// windows in parallel. That result is kept if neighbouring windows agree at every cut (see
    /// `seams`). Otherwise the sequence is processed again as one piece.
    pub(crate) fn sum<T: Merge + Send>(
        &self,
        model: &Kalman,
        work: impl Fn(&Piece, &mut Track) -> Result<T> + Sync,
    ) -> Result<T> {
        model.require_data(self.data)?;
        let worth_trying = self.plans.iter().any(|plan| !plan.windows.is_empty())
            && self.tracks.with(|track| seams::settling_rows(model, &mut track.steps)).is_some();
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
    use super::*;
    use crate::recursion::cases::{assert_same_statistics, draw, system};
    use crate::recursion::filter::Then;
    use crate::{Field, Matrix, Noise, System};

    const ROWS: usize = 16_411;

    /// Asserts that the statistics are what they are without windows, and returns the number of
    /// pieces that they came from.
    fn pieces_of_a_sound_update(system: System, is_lost: impl Fn(usize, f64) -> bool) -> usize {
        let model = Kalman::new(system).unwrap();
        let (values, inputs) = draw(&model, ROWS, is_lost);
        let data = Data::from_rows(&values, model.columns()).unwrap();
        let data = data.with_inputs(&inputs, model.input_columns()).unwrap();
        let [windowed, mut whole] = [(); 2].map(|()| model.prepare(data).unwrap());
        whole.plans[0].windows.clear();

        let [(found, of_windows), (expected, of_whole)] =
            [&windowed, &whole].map(|data| model.statistics(data, &Field::ALL).unwrap());
        for found in [found, model.log_likelihood_of(&windowed).unwrap()] {
            assert!((found / expected - 1.0).abs() < 1e-12, "{found}, not {expected}");
        }
        assert_same_statistics(of_windows, of_whole);
        let count = |piece: &Piece, track: &mut Track| {
            let mut smooth = |track: &mut Track| track.visit_smoothed(&model, data, &mut |_| ());
            windowed.filter(&model, piece, track, Then::LookBack(&mut smooth)).map(|_| 1)
        };
        windowed.sum(&model, count).unwrap()
    }

    #[test]
    fn windows_give_what_the_whole_sequence_does() {
        let correlated = Noise::Full(Matrix::from_fn(3, 3, |i, j| if i == j { 1.0 } else { 0.3 }));
        for (states, noise) in [(2, correlated), (5, Noise::Diagonal(vec![0.5, 1.0, 2.0]))] {
            for share in [0.0, 0.001, 0.3] {
                let system = system(states, noise.clone());
                let diffuse = System { diffuse: vec![0, 1], ..system.clone() };
                assert_eq!(pieces_of_a_sound_update(system, |_, draw| draw < share), 4);
                assert_eq!(pieces_of_a_sound_update(diffuse, |_, draw| draw < share), 4);
            }
        }
    }

    /// The sum of the two states is seen, and their difference is not.
    #[test]
    fn windows_can_add_up_square_roots() {
        let (transition, noise) = ([[0.5, 0.0], [0.0, 0.5]], [[1e7, 0.0], [0.0, 1e7]]);
        let vague = System::new(transition, noise, [[1.0, 1.0]], Noise::Spherical(1.0));
        assert_eq!(pieces_of_a_sound_update(vague, |_, _| false), 4);
    }

    #[test]
    fn a_model_that_remembers_is_taken_whole() {
        let walk = |noise: f64| System::new([[1.0]], [[noise]], [[1.0]], Noise::Spherical(1.0));
        assert_eq!(pieces_of_a_sound_update(walk(1.0), |_, _| false), 4);
        assert_eq!(pieces_of_a_sound_update(walk(1e-5), |_, _| false), 1);
        // Only the seams can tell that a margin is blank, whether before the cut or after it.
        for blank in [ROWS / 2 - 500..ROWS / 2, ROWS / 2..ROWS / 2 + 500] {
            assert_eq!(pieces_of_a_sound_update(walk(1.0), |row, _| blank.contains(&row)), 1);
        }
        // Its covariance is steady at once, but its mean is never forgotten.
        let mut clock = system(2, Noise::Spherical(1.0));
        clock.transition = [[0.5, 0.0], [0.0, 1.0]].into();
        clock.transition_noise = [[1.0, 0.0], [0.0, 0.0]].into();
        clock.initial_covariance = clock.transition_noise.clone();
        assert_eq!(pieces_of_a_sound_update(clock, |_, _| false), 1);
    }
}
