//! Fits and selections, with progress and Ctrl-C.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use estep_model::{
    AnyModel, Candidate, Dataset, Em, Fit, PriorChoice, Progress, Result, Search, Spec, Summary,
};
use pyo3::prelude::*;

use crate::arrays::{Array, Table};
use crate::error::fault;
use crate::model::{Groups, Model, StructuralShape};
use crate::names::Names;
use crate::registry::{family, structure};
use crate::remote::{self, Call, Elsewhere};
use crate::threads::{locked, run_served};

/// The `Options` of the Python package.
#[derive(FromPyObject)]
pub(crate) struct Options {
    iterations: usize,
    tolerance: f64,
    restarts: Option<usize>,
    pub(crate) seed: u64,
    temperature: f64,
    #[pyo3(from_py_with = crate::prior::choice)]
    prior: PriorChoice,
    variational: bool,
    accelerate: bool,
    search: String,
    threads: usize,
    /// Called now and then with K, the update, the objective and how far the search has come.
    on_progress: Option<Py<PyAny>>,
}

/// A kind, the numbers of states and of components in each, a structure, any groups, the number
/// of lags, whether there are durations, and whether classes are by subject.
#[derive(Clone, FromPyObject)]
pub(crate) struct Shape(String, usize, usize, String, Groups, usize, bool, bool);

impl Shape {
    fn spec(self, names: &Names) -> Result<Spec> {
        let Self(kind, states, components, covariance, groups, lags, has_durations, is_by_subject) =
            self;
        let mut spec = Spec::new(kind.parse()?, states);
        let groups = groups.into_iter().map(|(name, columns)| Ok((family(&name)?, columns)));
        spec.groups = groups.collect::<Result<_>>()?;
        (spec.components, spec.covariance) = (components, structure(&covariance)?);
        (spec.lags, spec.has_durations, spec.is_by_subject) = (lags, has_durations, is_by_subject);
        Ok(spec.with_schema(&names.schema()?))
    }
}

/// State shared between a running fit and the Python thread that waits for it: a request to stop,
/// and the latest K and progress.
#[derive(Default)]
pub(crate) struct Monitor {
    stopped: AtomicBool,
    latest: Mutex<(usize, Option<Progress>)>,
}

impl Monitor {
    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }

    pub(crate) fn begin(&self, states: usize) {
        *locked(&self.latest) = (states, None);
    }
}

/// The rows that are to be fitted.
#[derive(FromPyObject)]
pub(crate) enum Input<'py> {
    Memory(Table<'py>),
    Elsewhere(Elsewhere),
}

/// Adds the size of the data to a summary.
type Sizing<'a> = &'a dyn Fn(Summary) -> Summary;

impl Options {
    pub(crate) fn run<T: Send>(
        &self,
        py: Python<'_>,
        input: &Input<'_>,
        work: impl FnOnce(&Dataset<'_>, Sizing<'_>, &Em, &Monitor) -> Result<T> + Send,
    ) -> PyResult<T> {
        let monitor = Arc::new(Monitor::default());
        let em = self.em(monitor.clone());
        let report = |py: Python<'_>| {
            let latest = *locked(&monitor.latest);
            if let (Some(callback), (states, Some(now))) = (&self.on_progress, latest) {
                callback.call1(py, (states, now.iteration, now.objective, now.search))?;
            }
            Ok(())
        };
        let stop = || monitor.stopped.store(true, Ordering::Relaxed);
        match input {
            Input::Memory(table) => {
                let slices = table.slices()?;
                let dataset =
                    if table.has_sampling_weights { Dataset::sampled } else { Dataset::from };
                let work = |_calls| {
                    let data = slices.data()?;
                    work(&dataset(data), &|summary| summary.with_data(data, &[]), &em, &monitor)
                };
                run_served(py, self.threads, work, |py, _: Option<Call>| report(py), stop)
            }
            Input::Elsewhere(elsewhere) => {
                let (rows, sequences, missing) = elsewhere.size;
                let work = |calls| {
                    let sizing = |summary: Summary| summary.with_size(rows, sequences, missing);
                    let source = remote::source(calls);
                    let mut dataset = Dataset::of(&source)?;
                    if elsewhere.has_sampling_weights {
                        dataset = dataset.with_score_products(|pairs| source.score_products(pairs));
                    }
                    work(&dataset, &sizing, &em, &monitor)
                };
                let serve = |py: Python<'_>, call: Option<Call>| {
                    report(py)?;
                    call.map_or(Ok(()), |call| elsewhere.serve(py, call))
                };
                run_served(py, self.threads, work, serve, stop)
            }
        }
    }

    /// [`Self::run`] for `work` that has its rows. The callback gets the number of groups `done`.
    pub(crate) fn run_for_groups<T: Send>(
        &self,
        py: Python<'_>,
        done: &AtomicUsize,
        work: impl FnOnce(&Em, &Monitor) -> Result<T> + Send,
    ) -> PyResult<T> {
        let monitor = Arc::new(Monitor::default());
        let em = self.em(monitor.clone());
        let report = |py: Python<'_>, _: Option<()>| {
            let done = (done.load(Ordering::Relaxed),);
            self.on_progress.iter().try_for_each(|callback| callback.call1(py, done).map(drop))
        };
        let stop = || monitor.stopped.store(true, Ordering::Relaxed);
        // The work is served for as long as it holds the sender.
        run_served(py, self.threads, |_sender| work(&em, &monitor), report, stop)
    }

    fn em(&self, monitor: Arc<Monitor>) -> Em {
        let em =
            Em::default().iterations(self.iterations).tolerance(self.tolerance).seed(self.seed);
        let em = em.temperature(self.temperature).accelerate(self.accelerate);
        let em = em.prior(self.prior.clone()).variational(self.variational);
        let search = match &self.search[..] {
            "thorough" => Search::Thorough,
            other => (other == "moves").into(),
        };
        self.restarts.into_iter().fold(em, Em::restarts).search(search).on_update(move |now| {
            // Threads that fit different groups must not wait for each other.
            if let Ok(mut latest) = monitor.latest.try_lock() {
                latest.1 = Some(*now);
            }
            match monitor.is_stopped() {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        })
    }
}

/// How a fit went. It becomes a dictionary.
#[derive(IntoPyObject)]
pub(crate) struct Record {
    model: Model,
    log_likelihood: f64,
    observations: f64,
    corrected_bic: f64,
    stop: String,
    trace: Array,
    seconds: f64,
    warning: Option<String>,
}

impl Record {
    fn new(fit: &Fit<AnyModel>, seconds: f64, sizing: Sizing<'_>, names: &Names) -> Result<Self> {
        let summary = sizing(Summary::new(fit)).with_seconds(seconds);
        let model = Model::named(fit.model.clone(), summary, Some(names))?;
        Ok(Self {
            warning: model.summary.warning().as_deref().map(estep_model::text::printable),
            model,
            log_likelihood: fit.log_likelihood,
            observations: fit.score().observations,
            corrected_bic: fit.corrected_bic(),
            stop: format!("{:?}", fit.stop),
            trace: Array::new(&[fit.trace.len()], fit.trace.clone()),
            seconds,
        })
    }
}

/// What is to be fitted.
#[derive(FromPyObject)]
pub(crate) enum Goal {
    /// The best model of a shape.
    Shape(Shape),
    /// The optimum above a start.
    Start(Py<Model>),
    /// The best model with the zeros and fixed fields of a template.
    Template((Py<Model>,)),
    /// The best structural model with these components.
    Structural(StructuralShape),
}

impl Goal {
    pub(crate) fn fit(
        &self,
        dataset: &Dataset<'_>,
        names: &Names,
        em: &Em,
        monitor: &Monitor,
    ) -> Result<Fit<AnyModel>> {
        let search = |spec: Spec| {
            monitor.begin(spec.states);
            spec.fit_on(dataset, em)
        };
        match self {
            Self::Shape(shape) => search(shape.clone().spec(names)?),
            Self::Structural(shape) => search(crate::structural::spec(shape, names)?),
            Self::Start(start) => {
                monitor.begin(start.get().model.states());
                dataset.refine(start.get().model.clone(), em)
            }
            Self::Template((template,)) => {
                monitor.begin(template.get().model.states());
                dataset.search(&template.get().model, em)
            }
        }
    }
}

#[pyfunction]
pub(crate) fn fit(
    py: Python<'_>,
    goal: Goal,
    input: Input<'_>,
    names: Names,
    options: Options,
) -> PyResult<Record> {
    options.run(py, &input, |dataset, sizing, em, monitor| {
        let clock = Instant::now();
        let fit = goal.fit(dataset, &names, em, monitor)?;
        Record::new(&fit, clock.elapsed().as_secs_f64(), sizing, &names)
    })
}

/// Fits of several shapes, for their table and their page.
#[pyclass(frozen, module = "estep._core")]
pub(crate) struct Selection(pub(crate) estep_model::Selection);

#[pymethods]
impl Selection {
    #[getter]
    fn best(&self) -> Option<usize> {
        self.0.candidates().iter().position(|candidate| self.0.is_best(candidate))
    }

    #[getter]
    fn icl(&self) -> Vec<Option<f64>> {
        self.0.candidates().iter().map(|candidate| candidate.icl).collect()
    }

    /// Each K that could not be fitted, and the exception that says why.
    #[getter]
    fn left_out(&self) -> Vec<(usize, PyErr)> {
        self.0.left_out().iter().map(|(spec, error)| (spec.states, fault(error.clone()))).collect()
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}

#[pyfunction]
pub(crate) fn select(
    py: Python<'_>,
    shapes: Vec<Shape>,
    input: Input<'_>,
    names: Names,
    options: Options,
) -> PyResult<(Selection, Vec<Record>)> {
    options.run(py, &input, |dataset, sizing, em, monitor| {
        let specs: Vec<_> =
            shapes.into_iter().map(|shape| shape.spec(&names)).collect::<Result<_>>()?;
        let selection =
            estep_model::Selection::on(specs, dataset, em, |spec| monitor.begin(spec.states))?;
        let record =
            |candidate: &Candidate| Record::new(&candidate.fit, candidate.seconds, sizing, &names);
        let records = selection.candidates().iter().map(record).collect::<Result<_>>()?;
        Ok((Selection(selection), records))
    })
}
