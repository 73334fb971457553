//! What a model says of some data.

use estep_model::estep_hmm::Hmm;
use estep_model::faer::Mat;
use estep_model::{
    AnyFamily, AnyModel, Beliefs, Data, Error, Forecast, Given, Model as _, Result, Score, central,
    seeded,
};
use estep_page::{Page, Times};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::arrange::FutureRows;
use crate::arrays::{Array, Table};
use crate::fit::Selection;
use crate::model::Model;
use crate::threads::run;

fn not_for(what: &str, model: &Model) -> Error {
    Error::Data(format!("a {} has no {what}", model.summary.parameters().name()))
}

fn hmm(model: &Model) -> Result<&Hmm<AnyFamily>> {
    let AnyModel::Hmm(hmm) = &model.model else { return Err(not_for("chain of states", model)) };
    Ok(hmm)
}

/// ln p(data), or with `best_path` the largest ln p(data, states); and the observations.
#[pyfunction]
pub(crate) fn score(
    model: &Model,
    table: Table<'_>,
    threads: usize,
    best_path: bool,
) -> PyResult<(f64, f64)> {
    let model = &model.model;
    table.run(threads, |data| match best_path {
        true => Ok((model.objective(&model.prepare(data)?, 0.0)?, model.observations(data))),
        false => Ok((model.log_likelihood(data)?, model.observations(data))),
    })
}

/// Refuses rows that the diffuse start of a structural model uses up.
#[pyfunction]
pub(crate) fn require_rows_to_score(model: &Model, table: Table<'_>) -> PyResult<()> {
    let AnyModel::Structural(model) = &model.model else { return Ok(()) };
    table.run(1, |data| model.require_rows_to_score(data))
}

/// AIC and BIC.
#[pyfunction]
pub(crate) fn criteria(model: &Model, log_likelihood: f64, observations: f64) -> (f64, f64) {
    let score = Score { log_likelihood, observations, parameters: model.model.parameters() };
    (score.aic(), score.bic())
}

#[pyfunction]
pub(crate) fn row_log_likelihoods(
    model: &Model,
    table: Table<'_>,
    threads: usize,
) -> PyResult<Array> {
    table.run(threads, |data| match &model.model {
        AnyModel::Mixture(mixture) => {
            Ok(Array::new(&[data.rows()], mixture.row_log_likelihoods(data)?))
        }
        _ => Err(not_for("independent rows", model)),
    })
}

/// The most probable state of each row, or the most probable path.
#[pyfunction]
pub(crate) fn states<'py>(
    py: Python<'py>,
    model: &Model,
    table: Table<'_>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let states = table.run(threads, |data| match &model.model {
        AnyModel::Mixture(mixture) => mixture.predict(data),
        AnyModel::Hmm(hmm) => hmm.viterbi(data),
        AnyModel::Lgssm(_) | AnyModel::Structural(_) => Err(not_for("discrete states", model)),
    })?;
    Ok(Vec::from_iter(states.into_iter().map(|state| state as i64)).into_pyarray(py))
}

/// The largest ln p(data, states) of an HMM, and those states.
#[pyfunction]
pub(crate) fn decode<'py>(
    py: Python<'py>,
    model: &Model,
    table: Table<'_>,
    threads: usize,
) -> PyResult<(f64, Bound<'py, PyArray1<usize>>)> {
    let path = table.run(threads, |data| hmm(model)?.decode(data))?;
    Ok((path.log_joint, path.states.into_pyarray(py)))
}

/// The log-likelihood of an HMM, and the probability of each state at each row.
#[pyfunction]
pub(crate) fn smooth(model: &Model, table: Table<'_>, threads: usize) -> PyResult<(f64, Array)> {
    table.run(threads, |data| {
        let hmm = hmm(model)?;
        let found = hmm.infer(data, |chain, evidence| chain.smooth(evidence))?;
        Ok((found.log_likelihood(), Array::new(&[data.rows(), hmm.states()], found.into_vec())))
    })
}

/// The mean of the state at each row. For discrete states, that is the probability of each.
#[pyfunction]
pub(crate) fn state_means(
    model: &Model,
    table: Table<'_>,
    threads: usize,
    filter: bool,
) -> PyResult<Array> {
    let (model, given) = (&model.model, if filter { Given::RowsSoFar } else { Given::Sequence });
    table.run(threads, |data| {
        let means = model.state_means(data, given)?;
        Ok(Array::new(&[data.rows(), means.len() / data.rows()], means))
    })
}

/// The means and the covariances of continuous states. The components of a structural model have
/// variances in place of covariances.
#[pyfunction]
pub(crate) fn beliefs(
    model: &Model,
    table: Table<'_>,
    threads: usize,
    filter: bool,
) -> PyResult<(Array, Array)> {
    let (named, model, states) = (model, &model.model, model.model.states());
    table.run(threads, |data| match if filter { model.filter(data) } else { model.smooth(data) }? {
        Beliefs::Discrete { .. } => Err(not_for("continuous states", named)),
        Beliefs::Components(parts) => {
            Ok((Array::of(parts.means.as_ref())?, Array::of(parts.variances.as_ref())?))
        }
        Beliefs::Gaussian(beliefs) => {
            let mut covariances = Array::reserve(&[data.rows(), states, states])?;
            let (mut means, beliefs) = (Array::reserve(&[data.rows(), states])?, beliefs.plain());
            means.values.extend_from_slice(beliefs.means().as_slice());
            for row in 0..data.rows() {
                covariances.values.extend_from_slice(beliefs.covariance(row));
            }
            Ok((means, covariances))
        }
    })
}

fn state_width(model: &AnyModel) -> usize {
    if model.family().is_some() { 1 } else { model.states() }
}

/// Hidden paths from the posterior, as [draw, row, dimension].
#[pyfunction]
pub(crate) fn sample_posterior(
    model: &Model,
    table: Table<'_>,
    threads: usize,
    draws: usize,
    seed: u64,
) -> PyResult<Array> {
    let (model, mut random) = (&model.model, seeded(seed));
    table.run(threads, |data| {
        let mut paths = Array::reserve(&[draws, data.rows(), state_width(model)])?;
        for some in model.sample_posteriors(data, draws, &mut random) {
            paths.values.extend_from_slice(&some?);
        }
        Ok(paths)
    })
}

/// The same for an HMM, as the states of one path after another.
#[pyfunction]
pub(crate) fn sample_paths<'py>(
    py: Python<'py>,
    model: &Model,
    table: Table<'_>,
    threads: usize,
    draws: usize,
    seed: u64,
) -> PyResult<Bound<'py, PyArray1<usize>>> {
    let states =
        table.run(threads, |data| hmm(model)?.sample_paths(data, draws, &mut seeded(seed)))?;
    Ok(states.into_pyarray(py))
}

/// The means, the variances, any probabilities of states, and any lower and upper ends of intervals,
/// a row for each step.
pub(crate) type ForecastArrays = Vec<Option<Array>>;

/// `quantiles` gives those of the forecast, if there is a `level`.
pub(crate) fn forecast_arrays(
    forecast: Forecast,
    level: Option<f64>,
    quantiles: impl Fn(&[f64]) -> Result<Vec<Mat<f64>>>,
) -> Result<ForecastArrays> {
    let bounds = level.map(|level| quantiles(&central(level)?)).transpose()?;
    let mut bounds = bounds.into_iter().flatten();
    let parts = [
        Some(forecast.means),
        Some(forecast.variances),
        forecast.states,
        bounds.next(),
        bounds.next(),
    ];
    parts
        .iter()
        .map(|part| part.as_ref().map(|table| Array::of(table.as_ref())).transpose())
        .collect()
}

/// The forecast after each sequence in turn.
#[pyfunction]
pub(crate) fn forecast(
    model: &Model,
    table: Table<'_>,
    threads: usize,
    future_rows: &FutureRows,
    level: Option<f64>,
) -> PyResult<ForecastArrays> {
    table.run(threads, |data| forecast_after(&model.model, data, &future_rows.each, level))
}

/// `future_rows` has the rows after each sequence, or one entry for all.
pub(crate) fn forecast_after(
    model: &AnyModel,
    data: Data<'_>,
    future_rows: &[estep_model::Ahead],
    level: Option<f64>,
) -> Result<ForecastArrays> {
    let each = data.sequences().zip(future_rows.iter().cycle());
    let futures = Vec::from_iter(each.map(|(_, next)| (next.steps, &next.inputs[..])));
    let quantiles = |ends: &[f64]| model.forecast_quantiles_each(data, &futures, ends);
    forecast_arrays(model.forecast_each(data, &futures)?, level, quantiles)
}

/// New rows, and their hidden states.
#[pyfunction]
pub(crate) fn sample(
    py: Python<'_>,
    model: &Model,
    future_rows: &FutureRows,
    seed: u64,
) -> PyResult<(Array, Array)> {
    let (model, rows, future) =
        (&model.model, future_rows.each[0].steps, &future_rows.each[0].inputs);
    run(py, 1, || {
        let mut values = Array::reserve(&[rows, model.columns()])?;
        let mut states = Array::reserve(&[rows, state_width(model)])?;
        let (mut sampler, mut random) = (model.sampler(), seeded(seed));
        let mut inputs = future.chunks(model.input_columns().max(1));
        for _ in 0..rows {
            values.values.extend(sampler.draw(inputs.next().unwrap_or(&[]), &mut random)?);
            states.values.extend(sampler.state());
        }
        Ok((values, states))
    })
}

/// The HTML page. `sources` say what the rows are, and `time` is a name with a label for each.
#[pyfunction]
pub(crate) fn page(
    model: &Model,
    table: Table<'_>,
    threads: usize,
    sources: Vec<String>,
    shape: Option<(usize, usize)>,
    selection: Option<Py<Selection>>,
    time: Option<(String, Vec<String>, Vec<String>)>,
) -> PyResult<String> {
    table.run(threads, |data| {
        let summary = model.summary.clone().with_data(data, &sources);
        let selection = selection.iter().map(|selection| &selection.get().0);
        let page = selection.fold(Page::new(&summary, data), Page::with_selection);
        let labels: Vec<&str> = time.iter().flat_map(|time| &time.1).map(String::as_str).collect();
        let times = time.iter().map(|(name, _, later)| Times { name, labels: &labels, later });
        let page = times.fold(page, Page::with_times);
        shape.map_or(page, |(rows, columns)| page.with_images(rows, columns)).html()
    })
}
