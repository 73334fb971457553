//! Shapes whose likelihoods are conditional on different rows.
//!
//! A model with P lags does not predict the first P rows, nor a structural model those that
//! determine its first state. Each row that is left out takes a term from the log-likelihood whose
//! size depends on the units, so such fits are compared on the rows that all of them predict.

use estep_family::parts::conditioned;

use super::search::is_about_one_shape;
use super::{Candidate, Selection};
use crate::{Data, Dataset, Em, Error, Kind, Result, Score, Spec};

/// Whether the likelihoods of two specifications leave out the same first rows, whatever the data.
pub(super) fn condition_alike(a: &Spec, b: &Spec) -> bool {
    let diffuse = |Spec { kind, shape, .. }: &Spec| {
        let slope = shape.trend.has_diffuse_slope();
        (*kind == Kind::Structural)
            .then(|| (slope, shape.seasons.clone(), shape.drifting, shape.transform))
    };
    a.lags == b.lags && diffuse(a) == diffuse(b)
}

/// A selection within each set of shapes that condition alike, and then one ranking of all.
pub(super) fn select(
    specs: &[Spec],
    dataset: &Dataset<'_>,
    em: &Em,
    on_start: &mut dyn FnMut(&Spec),
) -> Result<Selection> {
    let data = dataset.in_memory().map_err(|_| {
        Error::Data("shapes with other lags or diffuse states are compared only in memory".into())
    })?;
    let (mut all, mut candidates) = (Selection::empty(), Vec::new());
    for (place, first) in specs.iter().enumerate() {
        if all.was_interrupted || specs[..place].iter().any(|spec| condition_alike(spec, first)) {
            continue;
        }
        let alike: Vec<Spec> =
            specs.iter().filter(|spec| condition_alike(spec, first)).cloned().collect();
        match Selection::on(alike.clone(), dataset, em, &mut *on_start) {
            Ok(part) => {
                candidates.extend(part.candidates);
                all.left_out.extend(part.left_out);
                all.has_rivals |= part.has_rivals;
                all.was_interrupted |= part.was_interrupted;
            }
            Err(error) if is_about_one_shape(&error) => {
                all.left_out.extend(alike.into_iter().map(|spec| (spec, error.clone())));
            }
            Err(error) => return Err(error),
        }
    }
    candidates.sort_by_key(|candidate| specs.iter().position(|spec| *spec == candidate.spec));
    rescore(&mut candidates, data)?;
    candidates.into_iter().for_each(|candidate| all.add(candidate));
    Selection { uses_common_rows: true, ..all }.unless_empty()
}

/// Gives each the score Σ ln p(row | the earlier rows) over the rows that all of them predict.
fn rescore(candidates: &mut [Candidate], data: Data<'_>) -> Result<()> {
    let mut is_common: Vec<bool> = (0..data.rows()).map(|row| !data.is_blank(row)).collect();
    let mut log_densities = Vec::new();
    for Candidate { spec, fit, .. } in &*candidates {
        let scores = fit.model.score_rows(data)?;
        for (row, lacks_lags) in conditioned(data, spec.lags).enumerate() {
            let is_diffuse = spec.kind == Kind::Structural && scores.fitted[(row, 0)].is_nan();
            is_common[row] &= !lacks_lags && !is_diffuse;
        }
        log_densities.push(scores.log_densities);
    }
    let rows = || (0..data.rows()).filter(|&row| is_common[row]);
    if rows().next().is_none() {
        return Err(Error::Data("there is no row that all of the shapes predict".into()));
    }
    for (candidate, log_densities) in candidates.iter_mut().zip(log_densities) {
        let score = Score {
            log_likelihood: rows().map(|row| log_densities[row]).sum(),
            observations: rows().count() as f64,
            ..candidate.score
        };
        candidate.icl = candidate.icl.map(|icl| icl - candidate.score.bic() + score.bic());
        candidate.score = score;
    }
    Ok(())
}
