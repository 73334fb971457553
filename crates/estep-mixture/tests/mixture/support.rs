//! Random models and data.

use estep_mixture::faer::Mat;
use estep_mixture::rand::RngExt;
use estep_mixture::*;

pub(crate) const STRUCTURES: [Covariance; 4] =
    [Covariance::Full, Covariance::Diagonal, Covariance::Tied, Covariance::Spherical];

/// Unequal weights that sum to 1.
pub(crate) fn weights(states: usize) -> Vec<f64> {
    (0..states)
        .map(|state| (states + state) as f64 / (states * (3 * states - 1) / 2) as f64)
        .collect()
}

/// Correlated components of about unit variance, with means up to `reach` from the origin.
pub(crate) fn gaussians(
    states: usize,
    columns: usize,
    structure: Covariance,
    reach: f64,
    random: &mut Random,
) -> Mixture<Gaussian> {
    let means = Mat::from_fn(states, columns, |_, _| random.random_range(-reach..reach));
    let covariance = |_| {
        let root = Mat::from_fn(columns, columns + 3, |_, _| random.random_range(-1.5..1.5));
        Mat::from_fn(columns, columns, |i, j| {
            (0..columns + 3).map(|n| root[(i, n)] * root[(j, n)]).sum::<f64>()
                / (columns + 3) as f64
                + f64::from(i == j) / 4.0
        })
    };
    let family =
        Gaussian::new(means, (0..states).map(covariance).collect(), Covariance::Full).unwrap();
    Mixture::new(&weights(states), family.with_structure(structure).unwrap()).unwrap()
}

/// Removes this share of the cells, and all of row 5.
pub(crate) fn punch_holes(values: &mut [f64], columns: usize, share: f64, random: &mut Random) {
    values.iter_mut().filter(|_| random.random_bool(share)).for_each(|value| *value = f64::NAN);
    values[5 * columns..6 * columns].fill(f64::NAN);
}

/// The share of rows on which two labellings with two or three states agree, after renaming.
pub(crate) fn agreement(found: &[usize], truth: &[usize]) -> f64 {
    let renamings = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    let matches = |names: &[usize; 3]| {
        found.iter().zip(truth).filter(|(found, truth)| names[**found] == **truth).count()
    };
    renamings.iter().map(matches).max().unwrap() as f64 / truth.len() as f64
}

/// Runs `test` on each instruction set, in one thread so that the choice reaches all its work.
pub(crate) fn on_each_instruction_set(test: impl FnMut() + Send) {
    estep_em::check::on_one_thread(|| estep_logspace::simd::on_each_instruction_set(test));
}

/// The log-likelihood and responsibilities from ln p(row | state). Blank rows get no weight.
pub(crate) fn bayes(
    data: Data<'_>,
    weights: &[f64],
    log_density: impl Fn(&[f64], usize) -> f64,
) -> (f64, Mat<f64>) {
    let (mut total, mut shares) = (0.0, Mat::zeros(data.rows(), weights.len()));
    for row in (0..data.rows()).filter(|&row| !data.is_blank(row)) {
        let joint: Vec<f64> = weights
            .iter()
            .enumerate()
            .map(|(state, w)| w.ln() + log_density(data.row(row), state))
            .collect();
        let top = joint.iter().copied().fold(f64::MIN, f64::max);
        let sum: f64 = joint.iter().map(|log| (log - top).exp()).sum();
        total += top + sum.ln();
        joint
            .iter()
            .enumerate()
            .for_each(|(state, log)| shares[(row, state)] = (log - top).exp() / sum);
    }
    (total, shares)
}
