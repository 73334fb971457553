//! States that emit alike, and differ in what comes before and after them.

use estep_hmm::faer::Mat;
use estep_hmm::{Chain, Covariance, Data, Em, Gaussian, Hmm, seeded};

/// The nats by which the default fit of some sequences ends below EM from the truth. State k has the
/// mean `levels[k]`, and moves on to `next(k)`.
fn shortfall(levels: &[f64], next: impl Fn(usize) -> usize, lengths: &[usize], seed: u64) -> f64 {
    let states = levels.len();
    let transitions = Mat::from_fn(states, states, |i, j| {
        0.85 * f64::from(j == i) + 0.15 * f64::from(j == next(i))
    });
    let initial: Vec<f64> = (0..states).map(|state| f64::from(state == 0)).collect();
    let means = Mat::from_fn(states, 1, |state, _| levels[state]);
    let family = Gaussian::new(means, vec![Mat::ones(1, 1); states], Covariance::Full).unwrap();
    let truth = Hmm::new(Chain::new(&initial, transitions).unwrap(), family).unwrap();

    let random = &mut seeded(seed);
    let values: Vec<f64> =
        lengths.iter().flat_map(|&rows| truth.sample(rows, random).unwrap().values).collect();
    let data = Data::from_rows(&values, 1).unwrap().with_lengths(lengths).unwrap();
    let found = Hmm::fit(Gaussian::start(states, Covariance::Full), data, &Em::default()).unwrap();
    Em::default().refine(truth, data).unwrap().log_likelihood - found.log_likelihood
}

#[test]
fn stages_that_return_to_a_level_are_told_apart() {
    let levels = [0.0, 4.0, 0.0, 4.0, 8.0, 4.0, 0.0, 8.0];
    for seed in 0..4 {
        let nats = shortfall(&levels, |state| (state + 1).min(7), &[70; 30], seed);
        assert!(nats < 1.0, "seed {seed}: {nats}");
    }
}

#[test]
fn a_level_that_comes_twice_in_a_cycle_gets_two_states() {
    let levels = [0.0, 5.0, 0.0, 10.0, 15.0, 10.0, 20.0];
    for seed in 0..4 {
        let nats = shortfall(&levels, |state| (state + 1) % 7, &[3000], seed);
        assert!(nats < 1.0, "seed {seed}: {nats}");
    }
}
