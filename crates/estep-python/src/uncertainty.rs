//! Standard errors and the bootstrap. Their numbers are those of all fields, one after another.

use estep_model::{Bootstrap, Intervals, Parameters, Withheld};
use pyo3::prelude::*;

use crate::arrays::Array;
use crate::fit::{Input, Options, Selection};
use crate::model::Model;
use crate::threads::run;

fn flat(parameters: &Parameters) -> Array {
    let values: Vec<f64> =
        parameters.fields.iter().flat_map(|field| &field.values).copied().collect();
    Array::new(&[values.len()], values)
}

/// The errors, the reason for each that is NaN, and the summary that shows them.
#[pyfunction]
pub(crate) fn standard_errors(
    py: Python<'_>,
    model: &Model,
    input: Input<'_>,
    options: Options,
) -> PyResult<(Array, Vec<&'static str>, String)> {
    options.run(py, &input, |dataset, _, _, monitor| {
        let (errors, mut reasons) =
            (dataset.standard_errors(&model.model, &|| monitor.is_stopped())?, Vec::new());
        for (number, field) in errors.parameters().fields.iter().enumerate() {
            let reason = |index| errors.entry(number, index).err().map_or("", Withheld::name);
            reasons.extend((0..field.values.len()).map(reason));
        }
        Ok((
            flat(errors.parameters()),
            reasons,
            model.summary.clone().with_information(errors).to_string(),
        ))
    })
}

/// The lower ends, the upper ends and the deviations; the draws that were fitted; and their table.
#[pyfunction]
pub(crate) fn intervals(
    py: Python<'_>,
    goal: (Py<Model>, usize, f64),
    input: Input<'_>,
    options: Options,
) -> PyResult<([Array; 3], usize, String)> {
    let (model, bootstrap) = (goal.0.get(), Bootstrap::new(goal.1).seed(options.seed));
    options.run(py, &input, |dataset, _, em, _| {
        Ok(listed(model, &bootstrap.intervals(&model.model, dataset.in_memory()?, em, goal.2)?))
    })
}

/// The same from the posterior of a variational fit.
#[pyfunction]
pub(crate) fn credible_intervals(
    py: Python<'_>,
    model: &Model,
    level: f64,
) -> PyResult<([Array; 3], usize, String)> {
    run(py, 1, || Ok(listed(model, &Intervals::credible(model.summary.parameters(), level)?)))
}

fn listed(model: &Model, found: &Intervals) -> ([Array; 3], usize, String) {
    (
        [&found.lower, &found.upper, &found.deviations].map(flat),
        found.draws,
        model.summary.intervals(found),
    )
}

/// K, the statistic and the p-value of each test.
type Tests = Vec<(usize, f64, f64)>;

/// The tests of a selection with this many draws, and their table.
#[pyfunction]
pub(crate) fn ratio_tests(
    py: Python<'_>,
    goal: (Py<Selection>, usize),
    input: Input<'_>,
    options: Options,
) -> PyResult<(Tests, String)> {
    let (selection, bootstrap) = (&goal.0.get().0, Bootstrap::new(goal.1).seed(options.seed));
    options.run(py, &input, |dataset, _, em, monitor| {
        let tests = bootstrap
            .tests(selection, dataset.in_memory()?, em, &mut |spec| monitor.begin(spec.states))?;
        let each = tests.0.iter().map(|test| (test.states, test.statistic, test.p_value));
        Ok((each.collect(), tests.to_string()))
    })
}
