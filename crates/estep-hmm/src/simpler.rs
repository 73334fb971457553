//! Simpler chains, whose rough fits give the search its starts.

use estep_em::faer::Mat;
use estep_em::rand::RngExt;
use estep_em::tuning::TRIAL_TOLERANCE;
use estep_em::{Data, Em, Model, Problem, Random, Result};
use estep_family::{Categorical, Family};

use crate::chain::Chain;
use crate::hmm::Hmm;

/// Transitions that stay nine times in ten, and otherwise go to any state.
pub(crate) fn sticky(states: usize) -> Mat<f64> {
    Mat::from_fn(states, states, |from, to| 0.9 * f64::from(from == to) + 0.1 / states as f64)
}

/// A rough fit of the chain that begins in its first state and only ever moves on to the next. It
/// tells apart stages with the same emissions, which an unrestricted chain would take for one state.
pub(crate) fn left_to_right<F: Family>(problem: &Problem<Hmm<F>>, family: F) -> Result<Hmm<F>> {
    let (data, states) = (problem.data, family.states());
    let leave = ((states * data.sequences().count()) as f64 / data.rows() as f64).min(0.5);
    let transitions = Mat::from_fn(states, states, |from, to| match to.checked_sub(from) {
        Some(0) if to + 1 == states => 1.0,
        Some(0) => 1.0 - leave,
        Some(1) => leave,
        _ => 0.0,
    });
    let initial: Vec<f64> = (0..states).map(|state| f64::from(state == 0)).collect();
    let start = Hmm::new(Chain::new(&initial, transitions)?, family)?;
    let e_step = |model: &Hmm<F>, temperature| model.e_step(problem.prepared, temperature);
    Ok(Em::default().tolerance(TRIAL_TOLERANCE).refine_with(start, problem.prior, e_step)?.model)
}

/// The most probable path of a chain that emits only the number of each row's cluster, of which there
/// are `count`. It groups clusters that occur together in time, however far apart they lie.
pub(crate) fn path_of_clusters(
    data: Data<'_>,
    (clusters, count): (&[f64], usize),
    states: usize,
    random: &mut Random,
) -> Result<Vec<usize>> {
    let lengths: Vec<usize> = data.sequences().map(|rows| rows.len()).collect();
    let data = Data::from_rows(clusters, 1)?.with_lengths(&lengths)?;
    let odds = Mat::from_fn(states, count, |_, _| random.random_range(0.5..1.5));
    let totals: Vec<f64> = odds.row_iter().map(|row| row.sum()).collect();
    let family =
        Categorical::new(vec![Mat::from_fn(states, count, |k, j| odds[(k, j)] / totals[k])])?;
    let chain = Chain::new(&vec![1.0 / states as f64; states], sticky(states))?;
    Em::default()
        .tolerance(TRIAL_TOLERANCE)
        .refine(Hmm::new(chain, family)?, data)?
        .model
        .viterbi(data)
}
