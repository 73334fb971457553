//! Priors that the caller chooses, and the posteriors of variational fits.

use estep_model::{Hyperparameters, PriorChoice, Result};
use numpy::{PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::Array;
use crate::error::fault;

/// Each hyperparameter's name and values.
type Terms<A> = Vec<(String, A)>;

/// The `prior` of the package's `Options`: a word, or terms.
pub(crate) fn choice(prior: &Bound<'_, PyAny>) -> PyResult<PriorChoice> {
    let choice = match prior.extract::<String>() {
        Ok(word) => word.parse(),
        Err(_) => hyperparameters(prior.extract()?).map(PriorChoice::from),
    };
    choice.map_err(fault)
}

fn hyperparameters(terms: Terms<PyReadonlyArrayDyn<'_, f64>>) -> Result<Hyperparameters> {
    terms.into_iter().try_fold(Hyperparameters::default(), |chosen, (name, array)| {
        let values = array.as_array().iter().copied().collect();
        chosen.with(name.parse()?, estep_model::Array::new(array.shape(), values)?)
    })
}

pub(crate) fn terms(prior: &Hyperparameters) -> Terms<Array> {
    let array = |values: &estep_model::Array| Array::new(values.shape(), values.values().to_vec());
    prior.iter().map(|(name, values)| (name.to_string(), array(values))).collect()
}

/// The terms of a prior that is given as a text or as terms, once they have been checked.
#[pyfunction]
pub(crate) fn prior_terms(#[pyo3(from_py_with = choice)] prior: PriorChoice) -> Terms<Array> {
    match prior {
        PriorChoice::Chosen(chosen) => terms(&chosen),
        _ => Vec::new(),
    }
}
