//! What makes parameters valid, and data fit for them.

use estep_em::{Covariance, Data, Error, Result};
use estep_numeric::factor::Factor;
use faer::MatRef;

use super::field::LgssmField;
use super::system::System;

/// How far a covariance may be from symmetric or from semi-definite, as a correlation. It allows
/// for entries written with seven digits.
const HAND_ROUNDING: f64 = 1e-6;

pub(crate) const MAX_STATES: usize = 256;

pub(crate) fn states(field: &'static str, states: usize) -> Result<()> {
    if (1..=MAX_STATES).contains(&states) {
        return Ok(());
    }
    Err(Error::parameter(field, format!("{states} states are not within 1 to {}", MAX_STATES)))
}

/// Checks everything but the definiteness of the matrices, and makes them exactly symmetric.
pub(crate) fn system(system: &mut System) -> Result<()> {
    let (k, d, u) = system.shape();
    states(LgssmField::Transition.name(), k)?;
    if d == 0 {
        return Err(Error::parameter(LgssmField::Observation.name(), "it has no rows"));
    }
    let structure = system.observation_noise.structure();
    for field in LgssmField::ALL {
        let Some(mut values) = system.field_mut(field) else { continue };
        let refuse = |reason: String| Err(Error::parameter(field.name(), reason));
        let (rows, columns, is_covariance) = match (field, structure) {
            (LgssmField::Transition, _) => (k, k, false),
            (LgssmField::TransitionNoise | LgssmField::InitialCovariance, _) => (k, k, true),
            (LgssmField::Observation, _) => (d, k, false),
            (LgssmField::ObservationNoise, Covariance::Diagonal) => (d, 1, true),
            (LgssmField::ObservationNoise, Covariance::Spherical) => (1, 1, true),
            (LgssmField::ObservationNoise, _) => (d, d, true),
            (LgssmField::InitialMean | LgssmField::TransitionOffset, _) => (k, 1, false),
            (LgssmField::ObservationOffset, _) => (d, 1, false),
            (LgssmField::TransitionInput, _) => (k, u, false),
            (LgssmField::ObservationInput, _) => (d, u, false),
        };
        match values.shape() {
            shape if shape == (rows, columns) => {}
            (found, 1) if columns == 1 => {
                return refuse(format!("its length is {found}, not {rows}"));
            }
            (r, c) => return refuse(format!("it is {r} × {c}, not {rows} × {columns}")),
        }
        if !values.as_ref().is_all_finite() {
            return refuse("it holds a value that is not finite".into());
        }
        if !is_covariance {
            continue;
        }
        if let Some(i) = (0..rows).find(|&i| values[(i, i.min(columns - 1))] < 0.0) {
            return refuse(format!("variance {i} is negative"));
        }
        for (i, j) in (0..columns).flat_map(|i| (0..i).map(move |j| (i, j))) {
            let (below, above) = (values[(i, j)], values[(j, i)]);
            if below != above && !is_negligible(below - above, values.as_ref(), i, j) {
                return refuse(format!(
                    "it is not symmetric: entries ({i}, {j}) and ({j}, {i}) differ"
                ));
            }
            values[(j, i)] = below;
        }
    }
    Ok(())
}

fn is_negligible(error: f64, covariance: MatRef<'_, f64>, i: usize, j: usize) -> bool {
    error.abs() <= HAND_ROUNDING * covariance[(i, i)].sqrt() * covariance[(j, j)].sqrt()
}

/// Checks that `factor` accounts for all of `covariance`.
pub(crate) fn semi_definite(
    field: LgssmField,
    covariance: MatRef<'_, f64>,
    factor: &Factor,
) -> Result<()> {
    let root = factor.root();
    let explained = |i, j| (0..factor.rank()).map(|l| root[(i, l)] * root[(j, l)]).sum::<f64>();
    let matches = |i, j| is_negligible(covariance[(i, j)] - explained(i, j), covariance, i, j);
    if factor.others().iter().all(|&i| factor.others().iter().all(|&j| matches(i, j))) {
        return Ok(());
    }
    Err(Error::parameter(field.name(), "it is not positive semi-definite"))
}

/// Refuses the parts of the data that only other models use.
pub(crate) fn unannotated(data: Data<'_>) -> Result<()> {
    if data.weights().is_some() {
        return Err(Error::Data("a state-space model takes no weights".into()));
    }
    if data.labels().is_some() {
        return Err(Error::Data("a state-space model takes no labels".into()));
    }
    Ok(())
}
