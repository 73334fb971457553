//! Random models and data.

use estep_hmm::faer::Mat;
use estep_hmm::rand::RngExt;
use estep_hmm::{Chain, Covariance, Gaussian, Hmm, Random};

/// A chain whose transitions are `shape(from, to)` times a random factor, normalised.
pub(crate) fn chain(
    states: usize,
    random: &mut Random,
    shape: impl Fn(usize, usize) -> f64,
) -> Chain {
    let raw = Mat::from_fn(states, states, |i, j| shape(i, j) * random.random_range(0.5..1.0));
    let transitions = Mat::from_fn(states, states, |i, j| raw[(i, j)] / raw.row(i).sum());
    let initial: Vec<f64> = transitions.row(0).iter().copied().collect();
    Chain::new(&initial, transitions).unwrap()
}

pub(crate) fn sticky(i: usize, j: usize) -> f64 {
    if i == j { 8.0 } else { 1.0 }
}

pub(crate) fn left_to_right(i: usize, j: usize) -> f64 {
    [20.0, 1.0].get(j.wrapping_sub(i)).copied().unwrap_or(0.0)
}

/// Unit normals in one column, with means `gap` apart.
pub(crate) fn normals(chain: Chain, gap: f64) -> Hmm<Gaussian> {
    let states = chain.states();
    let means = Mat::from_fn(states, 1, |state, _| gap * state as f64);
    Hmm::new(
        chain,
        Gaussian::new(means, vec![Mat::identity(1, 1); states], Covariance::Full).unwrap(),
    )
    .unwrap()
}

/// ln N(x; μ, 1) for the states of [`normals`], and 0 for a missing value.
pub(crate) fn table(model: &Hmm<Gaussian>, values: &[f64]) -> Mat<f64> {
    Mat::from_fn(values.len(), model.states(), |row, state| {
        let z = values[row] - model.family().means()[(state, 0)];
        if z.is_nan() { 0.0 } else { -0.5 * (z * z + std::f64::consts::TAU.ln()) }
    })
}

pub(crate) fn log_sum(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = terms.clone().fold(f64::MIN, f64::max);
    top + terms.map(|term| (term - top).exp()).sum::<f64>().ln()
}

#[track_caller]
pub(crate) fn assert_near(got: &Mat<f64>, want: &Mat<f64>, tolerance: f64, what: &str) {
    let error = (got - want).norm_max();
    assert!(got.is_all_finite() && error <= tolerance, "{what} is off by {error}");
}

/// Runs `test` on each instruction set, in one thread so that the choice reaches all its work.
pub(crate) fn on_each_instruction_set(test: impl FnMut() + Send) {
    estep_em::check::on_one_thread(|| estep_logspace::simd::on_each_instruction_set(test));
}
