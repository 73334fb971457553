//! Part (b): the sheet's updates, written out, against the library's.

use anyhow::Result;
use estep_em::faer::Mat;
use estep_lgssm::{Data, Em, Lgssm, Model};

use super::{SENSORS, STATES, printed};
use crate::numeric::{distance, entries, inverse};
use crate::results::Results;

// BEGIN update
/// One EM update. Returns the new A, Q, C and R.
fn update(model: &Lgssm, data: Data<'_>) -> Result<[Mat<f64>; 4]> {
    let (states, steps) = (model.smooth(data)?, data.rows());
    let (x, y) = (data.matrix(), states.means());
    let outer = |s: usize, t: usize| y.row(s).transpose() * y.row(t);

    // The sums of ⟨y yᵀ⟩ over t = 2..T, over t = 1..T−1, and between the two.
    let [mut now, mut before, mut across] = [(); 3].map(|_| Mat::zeros(STATES, STATES));
    for t in 1..steps {
        now += outer(t, t) + states.covariance(t);
        before += outer(t - 1, t - 1) + states.covariance(t - 1);
        across += outer(t, t - 1) + states.lag_covariance(t).expect("t has a past");
    }
    let all = &now + outer(0, 0) + states.covariance(0);

    let a = &across * inverse(&before)?;
    let q = (&now - &across * a.transpose()) / (steps - 1) as f64;
    let c = x.transpose() * y * inverse(&all)?;
    let r = (x.transpose() * x - x.transpose() * y * c.transpose()) / steps as f64;
    Ok([a, q, c, r])
}
// END

pub(super) fn check(data: Data<'_>, results: &mut Results) -> Result<()> {
    let model = printed()?;
    let library = Em::textbook(1).refine(model.clone(), data)?.model;
    let system = library.system();
    let noise = Mat::from_fn(SENSORS, SENSORS, |i, j| system.observation_noise.entry(i, j));
    let theirs = [&system.transition, &system.transition_noise, &system.observation, &noise];
    for ((name, ours), theirs) in
        ["a", "q", "c", "r"].into_iter().zip(update(&model, data)?).zip(theirs)
    {
        let error = distance(entries(ours.as_ref()), entries(theirs.as_ref())) / theirs.norm_max();
        results.at("spins.update_error").note(name, error);
    }
    results.at("spins").count("parameters", model.parameters());
    Ok(())
}
