//! The quantiles of the rows to come.

use estep_family::faer::Mat;
use estep_family::{Family, Result};
use estep_numeric::limits::require_room;

use super::paths::Paths;
use super::{Emissions, Mixed, Of};
use crate::forecast::{Origin, forecast};
use crate::linkage::Linkage;

/// For each of the `probabilities`, the steps × D quantiles of [`forecast`]'s distribution.
pub fn forecast_quantiles<F: Family>(
    family: &F,
    linkage: &Linkage<'_>,
    origin: Origin<'_>,
    probabilities: &[f64],
) -> Result<Vec<Mat<f64>>> {
    let states = forecast(family, linkage, &[origin])?.states;
    quantiles(&Of(family), linkage, origin, &states, probabilities)
}

fn quantiles(
    family: &dyn Emissions,
    linkage: &Linkage<'_>,
    origin: Origin<'_>,
    states: &Mat<f64>,
    probabilities: &[f64],
) -> Result<Vec<Mat<f64>>> {
    let (steps, mut mixed) = (states.nrows(), Mixed::new(family));
    let columns = mixed.marginals.len();
    require_room("steps", steps, probabilities.len() * columns)?;
    let mut quantiles = vec![Mat::zeros(steps, columns); probabilities.len()];
    let (family_inputs, blank) = (family.input_columns(), vec![f64::NAN; columns]);
    let width = family_inputs + linkage.covariates();
    let mut paths = (family.lags() > 0).then(|| Paths::new(origin)).transpose()?;
    for step in 0..steps {
        let inputs = &origin.inputs[step * width..][..width];
        match &mut paths {
            Some(paths) => {
                let next = linkage.next(step == 0 && origin.belief.is_none(), inputs);
                paths.advance(family, &next, &inputs[..family_inputs], &mut mixed.marginals)?;
            }
            None => mixed.set(states.row(step).iter().copied(), |state, add| {
                family.law(state, &inputs[..family_inputs]).marginals(&blank, add)
            }),
        }
        for (table, &probability) in quantiles.iter_mut().zip(probabilities) {
            for (column, marginal) in mixed.marginals.iter().enumerate() {
                table[(step, column)] = marginal.quantile(probability);
            }
        }
    }
    Ok(quantiles)
}
