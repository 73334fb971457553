//! What a summary says of a variational fit.

use super::Summary;
use crate::Axis;
use crate::Hyperparameter::{InitialCounts, TransitionCounts, WeightCounts};
use crate::credible::MarginalPosterior;

impl Summary {
    /// For each state of a variational fit, whether it is expected to hold more than half a row.
    pub fn states_in_use(&self) -> Option<Vec<bool>> {
        let (states, mut counts) = (self.sizes.states, None);
        for (name, of_prior) in [
            ("weights", WeightCounts),
            ("initial", InitialCounts),
            ("transitions", TransitionCounts),
        ] {
            let Some(field) = self.parameters.fields.iter().find(|field| field.spec.name == name)
            else {
                continue;
            };
            let (posterior, imaginary) = (field.posterior.as_ref()?, self.prior.counts(of_prior));
            let counts = counts.get_or_insert_with(|| vec![0.0; states]);
            for (at, probability) in field.values.iter().enumerate().filter(|(_, p)| **p > 0.0) {
                let (row, state) = (at / states, at % states);
                counts[state] += match posterior.sticks {
                    Some(_) => posterior.rows[state],
                    None => probability * posterior.rows[row] - imaginary.at(row, state),
                };
            }
        }
        counts.map(|counts| counts.into_iter().map(|rows| rows > 0.5).collect())
    }

    /// Such as `3 of 10: 0, 4, 9`.
    pub(super) fn use_of_states(&self) -> Option<String> {
        let in_use = self.states_in_use()?;
        let names: Vec<_> =
            (0..in_use.len()).filter(|&k| in_use[k]).map(|k| k.to_string()).collect();
        let which = (names.len() < in_use.len()).then(|| format!(": {}", super::shortlist(&names)));
        Some(format!("{} of {}{}", names.len(), in_use.len(), which.unwrap_or_default()))
    }

    /// A table of the first parameters of the states in use.
    pub(super) fn credible_intervals(&self, level: f64) -> String {
        let in_use = self.states_in_use();
        let ends = |number: usize, index: usize| {
            let (field, mut rest) = (&self.parameters.fields[number], index);
            for (axis, length) in field.axes.iter().zip(&field.shape).rev() {
                let state = match axis {
                    Axis::State => Some(rest % length),
                    Axis::StateComponent => Some(rest % length / self.sizes.components),
                    _ => None,
                };
                if state.zip(in_use.as_ref()).is_some_and(|(state, in_use)| !in_use[state]) {
                    return None;
                }
                rest /= length;
            }
            MarginalPosterior::of(&self.parameters, number, index)
                .map(|marginal| move || marginal.interval(level))
        };
        self.interval_table(level, "credible intervals, from the variational posterior", ends)
    }
}
