//! The checks of parameters and of data.

use std::collections::HashSet;

use estep_numeric::factor::Factor;
use estep_numeric::{Data, Error, Result};

use super::field::Field;
use super::system::{Noise, System, Varying};
use crate::Matrix;

/// How far a covariance may be from symmetric or from semi-definite, as a correlation. It allows
/// for entries written with seven digits.
const HAND_ROUNDING: f64 = 1e-6;
/// The most inputs that entries may be read from.
const MOST_INPUTS: usize = 1 << 20;

pub(super) const MAX_STATES: usize = 256;

/// Refuses a number of states that is 0 or too large, in the name of this `field`.
pub fn require_states(field: &'static str, states: usize) -> Result<()> {
    if (1..=MAX_STATES).contains(&states) {
        return Ok(());
    }
    Err(Error::parameter(field, format!("{states} states are not within 1 to {MAX_STATES}")))
}

/// Checks everything but the definiteness of the covariances. It makes them exactly symmetric, clears
/// the diffuse states' part of P, and drops what is listed twice.
pub(super) fn system(system: &mut System) -> Result<()> {
    let (k, d, u) = system.shape();
    require_states(Field::Transition.name(), k)?;
    if d == 0 {
        return Err(Error::parameter(Field::Observation.name(), "it has no rows"));
    }
    let noise_shape = match system.observation_noise {
        Noise::Full(_) => [d, d],
        Noise::Diagonal(_) => [d, 1],
        Noise::Spherical(_) => [1, 1],
    };
    for field in Field::ALL {
        let Some((values, shape)) = system.entries(field) else { continue };
        let refuse = |reason: String| Err(Error::parameter(field.name(), reason));
        let [rows, columns] = match field {
            Field::Transition | Field::TransitionNoise | Field::InitialCovariance => [k, k],
            Field::Observation => [d, k],
            Field::ObservationNoise => noise_shape,
            Field::InitialMean | Field::TransitionOffset => [k, 1],
            Field::ObservationOffset => [d, 1],
            Field::TransitionInput => [k, u],
            Field::ObservationInput => [d, u],
        };
        match shape {
            _ if shape == [rows, columns] => {}
            [found, 1] if columns == 1 => {
                return refuse(format!("its length is {found}, not {rows}"));
            }
            [r, c] => return refuse(format!("it is {r} × {c}, not {rows} × {columns}")),
        }
        if !values.iter().all(|value| value.is_finite()) {
            return refuse("it holds a value that is not finite".into());
        }
        if !field.is_covariance() {
            continue;
        }
        variances(field, values, columns)?;
        for (i, j) in (0..columns).flat_map(|i| (0..i).map(move |j| (i, j))) {
            let (below, above) = (values[i * columns + j], values[j * columns + i]);
            let variances = [i, j].map(|index| values[index * (columns + 1)]);
            if below != above && !is_negligible(below - above, variances) {
                return refuse(format!(
                    "it is not symmetric: entries ({i}, {j}) and ({j}, {i}) differ"
                ));
            }
            values[j * columns + i] = below;
        }
    }

    system.diffuse.sort_unstable();
    system.diffuse.dedup();
    for &state in &system.diffuse {
        if state >= k {
            return Err(Error::parameter("diffuse", format!("there is no state {state}")));
        }
        system.initial_covariance.row_mut(state).fill(0.0);
        (0..k).for_each(|i| system.initial_covariance[(i, state)] = 0.0);
    }

    system.varying.iter().try_for_each(|entry| varying(system, entry))?;
    // Of several inputs for one entry, the last counts.
    let mut listed = HashSet::new();
    system.varying.reverse();
    system.varying.retain(|entry| listed.insert((entry.field, entry.position)));
    system.varying.reverse();
    Ok(())
}

fn varying(system: &System, &Varying { field, position: [i, j], input }: &Varying) -> Result<()> {
    let refuse = |reason: &str| Err(Error::parameter(field.name(), reason));
    let (k, d, _) = system.shape();
    let [rows, columns] = match field {
        Field::Transition | Field::TransitionNoise => [k, k],
        Field::Observation => [d, k],
        Field::ObservationNoise => [d, d],
        _ => return refuse("only A, Q, C and R can vary; give the others inputs"),
    };
    match (field, &system.observation_noise) {
        _ if i >= rows || j >= columns => refuse(&format!("it has no entry ({i}, {j})")),
        _ if input >= MOST_INPUTS => {
            refuse(&format!("input {input} is beyond the limit of {MOST_INPUTS} inputs"))
        }
        (Field::ObservationNoise, Noise::Spherical(_)) if d > 1 => {
            refuse("to vary, it must be diagonal or full")
        }
        (Field::ObservationNoise, Noise::Diagonal(_)) if i != j => {
            refuse("it is diagonal, so only its variances can vary")
        }
        _ => Ok(()),
    }
}

/// Refuses a negative variance in a square covariance with this many `columns`, or in one column of
/// variances.
pub(super) fn variances(field: Field, entries: &[f64], columns: usize) -> Result<()> {
    let stride = if columns == 1 { 1 } else { columns + 1 };
    match entries.iter().step_by(stride).position(|&variance| variance < 0.0) {
        Some(i) => Err(Error::parameter(field.name(), format!("variance {i} is negative"))),
        None => Ok(()),
    }
}

/// Whether an error in the covariance of two variables with these variances is mere rounding.
fn is_negligible(error: f64, [first, second]: [f64; 2]) -> bool {
    error.abs() <= HAND_ROUNDING * first.sqrt() * second.sqrt()
}

/// Checks that `factor` accounts for all of `covariance`, as it does if that is positive
/// semi-definite.
pub(super) fn semi_definite(field: Field, covariance: &Matrix, factor: &Factor) -> Result<()> {
    let matches = |i: usize, j: usize| {
        let terms = (0..factor.rank()).map(|l| factor.column(l)[i] * factor.column(l)[j]);
        let variances = [covariance[(i, i)], covariance[(j, j)]];
        is_negligible(covariance[(i, j)] - terms.sum::<f64>(), variances)
    };
    if factor.others().iter().all(|&i| factor.others().iter().all(|&j| matches(i, j))) {
        return Ok(());
    }
    Err(Error::parameter(field.name(), "it is not positive semi-definite"))
}

/// Refuses weights and labels, which only other models use.
pub fn require_unannotated(data: Data<'_>) -> Result<()> {
    if data.weights().is_some() {
        return Err(Error::Data("a state-space model takes no weights".into()));
    }
    if data.labels().is_some() {
        return Err(Error::Data("a state-space model takes no labels".into()));
    }
    Ok(())
}
