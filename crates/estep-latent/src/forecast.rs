//! The rows to come, from the probabilities of their states.

use estep_family::faer::{Mat, RowRef};
use estep_family::parts::Past;
use estep_family::{Autoregression, Family, Moments, Result};
use estep_numeric::limits::{require_finite, require_inputs, require_room};

use crate::lags::Lagged;
use crate::linkage::Linkage;

/// The distribution of the rows to come, one row per step ahead.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Forecast {
    /// The mean of each column, or the probability of each symbol; see [`Moments`].
    pub means: Mat<f64>,
    /// The variances, which include the spread between the states.
    pub variances: Mat<f64>,
    /// The probability of each state.
    pub states: Mat<f64>,
}

/// The `steps` rows with these `inputs` that follow the `past`. `belief` is about the state of the
/// latest row, if there is one.
pub fn forecast<F: Family>(
    family: &F,
    linkage: &Linkage<'_>,
    (belief, past): (Option<&[f64]>, &Past),
    steps: usize,
    inputs: &[f64],
) -> Result<Forecast> {
    let mut parts: Vec<_> = (0..family.states()).map(|state| family.moments(state)).collect();
    let (count, columns) = (parts.len(), parts[0].means.len());
    require_room("steps", steps, count + 2 * columns)?;
    let (family_inputs, width) =
        (family.input_columns(), family.input_columns() + linkage.covariates());
    require_inputs(inputs, steps, width)?;
    let [mut means, mut variances, mut states] =
        [columns, columns, count].map(|columns| Mat::zeros(steps, columns));
    let mut probabilities = belief.map_or(vec![1.0], <[f64]>::to_vec);
    let mut lagged = match family.lags() {
        0 => Vec::new(),
        _ => vec![Lagged::known(past)?; probabilities.len()],
    };
    let (types, mut has_infinite_variance) = (Moments::types(family), false);

    for step in 0..steps {
        let inputs = &inputs[step * width..][..width];
        let next = linkage.next(step == 0 && belief.is_none(), inputs);
        // p(the state before, this state)
        let joint = |state: usize| {
            let moves = next.chunks(count).cycle().map(move |row| row[state]);
            probabilities.iter().zip(moves).map(|(before, moving)| before * moving)
        };
        if !lagged.is_empty() {
            // The new state is independent of the earlier rows, given the previous state. So their
            // moments in the new state are a mixture of those in width previous state.
            let advance = |state: usize| {
                let before = Lagged::pooled(&Vec::from_iter(joint(state).zip(&lagged)));
                let steps = family.law(state, &inputs[..family_inputs]).autoregression();
                has_infinite_variance |= joint(state).sum::<f64>() > 0.0
                    && steps.iter().any(|step| step.inflation().is_none());
                let later = |step: &Autoregression| {
                    before.predicted(step).with_noise(step, step.inflation().unwrap_or(0.0))
                };
                let later: Vec<Lagged> = steps.iter().map(later).collect();
                Lagged::pooled(&Vec::from_iter(steps.iter().map(|step| step.weight).zip(&later)))
            };
            lagged = (0..count).map(advance).collect();
        }
        for (state, part) in parts.iter_mut().enumerate() {
            if let Some(Lagged { mean, covariance }) = lagged.get(state) {
                let variance =
                    |j| if has_infinite_variance { f64::INFINITY } else { covariance[(j, j)] };
                (part.means, part.variances) = (0..columns).map(|j| (mean[j], variance(j))).unzip();
                require_finite(mean.norm_l1() + covariance.norm_l1(), "the forecast")?;
            } else if family_inputs > 0 {
                *part = family.law(state, &inputs[..family_inputs]).moments();
            }
        }
        probabilities = match next.len() == count {
            true => next.to_vec(),
            false => (0..count).map(|state| joint(state).sum()).collect(),
        };
        let moments = Moments::of_mixture(&types, &probabilities, &parts);
        means.row_mut(step).copy_from(RowRef::from_slice(&moments.means));
        variances.row_mut(step).copy_from(RowRef::from_slice(&moments.variances));
        states.row_mut(step).copy_from(RowRef::from_slice(&probabilities));
    }
    Ok(Forecast { means, variances, states })
}
