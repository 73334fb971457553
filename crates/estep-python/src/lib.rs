//! `estep._core`: estep-model for the Python package, which adds the conventions of its peers.
//! Nothing here names a family. `python/estep/_core.pyi` lists what the module has.

mod arrange;
mod arrays;
mod by_group;
mod cells;
mod checks;
mod error;
mod fit;
mod infer;
mod model;
mod names;
mod online;
mod panel;
mod prior;
mod registry;
mod remote;
mod structural;
mod threads;
mod uncertainty;

/// A fit to few rows makes thousands of small, aligned matrices, and would spend a third of its time in the
/// allocator of glibc.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::{
        arrange::{FutureRows, Order, arrange_rows, sampling_scale, shared_step, weight_totals},
        arrays::{checksum, factorize},
        by_group::{ByGroup, GroupModel, about_groups, parse_saved},
        cells::{missing_numbers, numbers, spellings, tally},
        checks::{fill, score_rows, signal},
        error::{Fault, Impossible},
        fit::{Selection, fit, select},
        infer::{
            beliefs, criteria, decode, forecast, page, require_rows_to_score, row_log_likelihoods,
            sample, sample_paths, sample_posterior, score, smooth, state_means, states,
        },
        model::{Model, parse, unpickle, write},
        names::needs,
        online::Online,
        panel::Panel,
        prior::prior_terms,
        registry::{families, fields, is_mostly_distinct, selects_structure, structures},
        remote::{Chunk, merge},
        structural::structural,
        threads::cores,
        uncertainty::{credible_intervals, intervals, ratio_tests, standard_errors},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
