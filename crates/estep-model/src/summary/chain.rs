//! How long a Markov chain stays in each state, and where it spends its time.

use estep_hmm::durations::{self, Duration};

use super::grid::{MAX_SIDE, Side};
use super::margin::Estimate;
use super::{Grid, Summary};
use crate::estep_mixture::Logits;
use crate::faer::Mat;
use crate::{Axis, Data, Domain, Field};

const ABOUT: &str =
    "The mean number of rows in one stay, and the share of the rows of an endless sequence.";
const ABOUT_SPELLS: &str = "The mean number of rows in one stay, their standard deviation, and the \
    share of the rows of an endless sequence.";
const ABOUT_TYPICAL: &str =
    "The probability of each move, where the covariates are at their means.";

/// The transitions at the means of the covariates.
pub(super) fn typical_transitions(logits: &Logits, data: Data<'_>) -> Mat<f64> {
    let mut means = vec![0.0; data.input_columns()];
    for row in 0..data.rows() {
        for (mean, value) in means.iter_mut().zip(data.input(row)) {
            *mean += value / data.rows() as f64;
        }
    }
    logits.probabilities(&means)
}

/// The limit of the mean of initial · Aᵗ, which is the stationary distribution if there is only one.
/// (I + A)/2 has the same limit and no period, and is squared until it has taken 2⁶⁴ steps.
fn long_run(initial: &[f64], transitions: &Mat<f64>) -> Vec<f64> {
    let states = initial.len();
    let mut power = Mat::from_fn(states, states, |i, j| transitions[(i, j)] + f64::from(i == j));
    for squarings in 0..=64 {
        if squarings > 0 {
            let entry = |i, j| (0..states).map(|k| power[(i, k)] * power[(k, j)]).sum();
            power = Mat::from_fn(states, states, entry);
        }
        let totals: Vec<f64> = power.row_iter().map(|row| row.iter().sum()).collect();
        power = Mat::from_fn(states, states, |i, j| power[(i, j)] / totals[i]);
    }
    (0..states).map(|j| (0..states).map(|i| initial[i] * power[(i, j)]).sum()).collect()
}

impl Summary {
    /// Nothing unless the states form a chain, and are few enough to be shown.
    pub(super) fn chain_grids(&self) -> Vec<Grid> {
        let (fields, states) = (&self.parameters.fields, self.sizes.states);
        let find = |axes: &[Axis]| {
            fields
                .iter()
                .position(|field| field.spec.domain == Domain::Simplex && field.axes == axes)
        };
        let constant = find(&[Axis::State; 2]);
        let transitions =
            constant.map(|index| fields[index].to_matrix()).or(self.transitions.clone());
        let chain = find(&[Axis::State]).zip(transitions);
        let Some((initial, transitions)) = chain.filter(|_| (2..=MAX_SIDE).contains(&states))
        else {
            return Vec::new();
        };

        if let Some(laws) = durations::laws(&self.parameters) {
            return vec![self.spell_grid(&fields[initial], &transitions, &laws)];
        }
        let shares = long_run(&fields[initial].values, &transitions);
        let names = Side::new(None, 2, &|row| ["mean duration", "long-run share"][row].to_owned());
        let title = if constant.is_some() { "stays" } else { "stays at the means" };
        let estimate = |row, k: usize| {
            // 1 / (1 − Aₖₖ), with no subtraction.
            let leaving: f64 = (0..states).filter(|&j| j != k).map(|j| transitions[(k, j)]).sum();
            let value = leaving.recip();
            match (row, constant) {
                (0, Some(field)) => {
                    Estimate { value, field, gradient: vec![(k * states + k, value * value)] }
                }
                (0, None) => Estimate::bare(value),
                _ => Estimate::bare(shares[k]),
            }
        };
        let sides = [names, self.side(&fields[initial], 0)];
        let stays = self.grid((title, ABOUT, Domain::Positive), sides, &estimate);
        let typical = constant.is_none().then(|| {
            let side = |way| Side::new(Some(Axis::State), states, &|k| format!("{way} state {k}"));
            let heading = ("transitions at the means", ABOUT_TYPICAL, Domain::Simplex);
            self.grid(heading, ["from", "to"].map(side), &|i, j| {
                Estimate::bare(transitions[(i, j)])
            })
        });
        typical.into_iter().chain([stays]).collect()
    }

    /// The stays of a chain whose `transitions` lead from spell to spell.
    fn spell_grid(&self, initial: &Field, transitions: &Mat<f64>, laws: &[Duration]) -> Grid {
        // Geometric spells of the same mean lengths give the same shares.
        let plain = Mat::from_fn(laws.len(), laws.len(), |i, j| match i == j {
            true => 1.0 - laws[i].mean().recip(),
            false => transitions[(i, j)] / laws[i].mean(),
        });
        let shares = long_run(&initial.values, &plain);
        let means = self.parameters.fields.iter().position(|field| field.spec == durations::MEANS);
        let estimate = |row, k: usize| match (row, means) {
            (0, Some(field)) => Estimate { value: laws[k].mean(), field, gradient: vec![(k, 1.0)] },
            (1, _) => Estimate::bare(laws[k].deviation()),
            _ => Estimate::bare(shares[k]),
        };
        let names = ["mean duration", "standard deviation", "long-run share"];
        let sides = [Side::new(None, 3, &|row| names[row].to_owned()), self.side(initial, 0)];
        self.grid(("stays", ABOUT_SPELLS, Domain::Positive), sides, &estimate)
    }
}
