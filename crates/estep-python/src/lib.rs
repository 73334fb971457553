//! `estep._core`: estep-model for the Python package, which adds the conventions of its peers.
//! Nothing here names a family. `python/estep/_core.pyi` lists what the module has.

mod arrays;
mod checks;
mod error;
mod fit;
mod infer;
mod model;
mod online;
mod registry;
mod remote;
mod structural;
mod threads;
mod uncertainty;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::{
        checks::{fill, score_rows, signal},
        error::{Fault, Impossible},
        fit::{Selection, fit, select},
        infer::{
            beliefs, criteria, forecast, page, row_log_likelihoods, sample, sample_posterior,
            score, states,
        },
        model::{Model, parse},
        online::Online,
        registry::{families, fields, selects_structure, structures},
        remote::{Chunk, merge},
        structural::structural,
        threads::cores,
        uncertainty::{intervals, ratio_tests, standard_errors},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
