//! What is said about a fit, in a terminal and on a page alike.

mod chain;
mod classes;
mod fields;
mod grid;
mod groups;
mod margin;
mod posterior;
mod precision;

use std::fmt;

pub use classes::{Classes, TableFit};
use estep_lgssm::Lgssm;
use estep_mixture::Mixture;
use estep_structural::season::clear_season;
use estep_structural::{Season, Shape};
pub use grid::Grid;
pub use groups::score_table;
pub use margin::Margin;
use margin::Margins;
pub use precision::cheap_standard_errors;

use crate::faer::Mat;
use crate::text::{NOTABLE_CREDIT, counted, labelled, paragraph, tabulated};
use crate::time::Step;
use crate::{
    AnyFamily, AnyModel, Data, Described, Diagnostic, Fit, Hyperparameters, Parameters, Result,
    Schema, Score, Sizes,
};

/// The facts and the parameters of a fit. It displays as text.
#[derive(Clone, Debug)]
pub struct Summary {
    parameters: Parameters,
    sizes: Sizes,
    schema: Schema,
    fit: Option<Fit<()>>,
    prior: Hyperparameters,
    sources: Vec<String>,
    rows: Option<String>,
    seconds: Option<f64>,
    /// The period of a clear season in data that a plain state-space model was fitted to, for a
    /// warning.
    season: Option<usize>,
    /// The mean length of the sequences, for a warning about seasons that are longer.
    length: f64,
    classes: Option<Classes>,
    /// The transition matrix at the means of the covariates, if there are any.
    transitions: Option<Mat<f64>>,
    margins: Option<Margins>,
}

impl Summary {
    /// The summary of a fit of any model.
    pub fn new<M: Described + Clone>(fit: &Fit<M>) -> Self {
        Self::of_model(&fit.model).with_fit(fit)
    }

    pub(crate) fn with_fit<M: Clone>(self, fit: &Fit<M>) -> Self {
        Self { fit: Some(fit.clone().map(|_| ())), ..self }.with_prior(&fit.hyperparameters)
    }

    /// The summary of a model with no record of its fit.
    pub fn of_model(model: &impl Described) -> Self {
        let parameters = model.to_parameters();
        Self::of_parameters(Schema::of_parameters(&parameters), parameters)
    }

    /// The summary of the model in a file, with its names and its prior.
    pub(crate) fn of_file(file: &crate::ModelFile) -> Self {
        Self::of_parameters(file.schema().clone(), file.parameters().clone())
            .with_prior(file.prior())
    }

    fn of_parameters(schema: Schema, parameters: Parameters) -> Self {
        let (sizes, sources) = (parameters.sizes(), Vec::new());
        Self {
            parameters,
            sizes,
            schema,
            fit: None,
            prior: Hyperparameters::default(),
            sources,
            rows: None,
            seconds: None,
            season: None,
            length: f64::INFINITY,
            classes: None,
            transitions: None,
            margins: None,
        }
    }

    /// The same with the prior that the model was fitted under.
    #[must_use]
    pub fn with_prior(self, prior: &Hyperparameters) -> Self {
        Self { prior: prior.clone(), ..self }
    }

    /// The prior that the model was fitted under, if one was chosen.
    pub fn prior(&self) -> &Hyperparameters {
        &self.prior
    }

    /// The same with names for the columns and symbols, which must be as many as the model has.
    pub fn named(self, schema: &Schema) -> Result<Self> {
        schema.check(&self.sizes)?;
        Ok(Self { schema: schema.clone(), ..self })
    }

    /// The same with the size of the data, what they say about the states, and the names of any
    /// files that they came from.
    #[must_use]
    pub fn with_data(self, data: Data<'_>, sources: &[String]) -> Self {
        let values = if data.has_missing() { data.values() } else { &[] };
        let missing = values.iter().filter(|value| value.is_nan()).count();
        let sized = self.with_size(data.rows(), data.sequences().count(), missing);
        let is_plain =
            sized.parameters.model == Some(Lgssm::NAME) && sized.parameters.fixed().is_empty();
        let season = (is_plain && sized.fit.is_some()).then(|| clear_season(data)).flatten();
        let needs_model = sized.is_mixture() || sized.sizes.covariates > 0;
        let model =
            needs_model.then(|| AnyModel::from_parameters(&sized.parameters).ok()).flatten();
        let (classes, transitions) = match &model {
            Some(AnyModel::Mixture(model)) => (Classes::new(model, data).ok(), None),
            Some(model) if model.input_columns() == data.input_columns() => {
                (None, model.logits().map(|logits| chain::typical_transitions(logits, data)))
            }
            _ => (None, None),
        };
        Self { sources: sources.to_vec(), season, classes, transitions, ..sized }
    }

    /// The same with the numbers of rows, sequences and missing cells of data that are elsewhere.
    #[must_use]
    pub fn with_size(self, rows: usize, sequences: usize, missing: usize) -> Self {
        let (length, mut rows) = (rows as f64 / sequences as f64, rows.to_string());
        if self.is_by_subject() {
            rows += &format!(" of {}", counted(sequences, "subject"));
        } else if sequences > 1 && (!self.is_mixture() || self.sizes.lags > 0) {
            rows += &format!(" in {sequences} sequences");
        }
        if missing > 0 {
            rows += &format!(", with {}", counted(missing, "missing cell"));
        }
        Self { rows: Some(rows), length, ..self }
    }

    /// The same with the time that the fit took.
    #[must_use]
    pub fn with_seconds(self, seconds: f64) -> Self {
        Self { seconds: Some(seconds), ..self }
    }

    /// The model's fields.
    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    /// The names of its columns and symbols.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The record of the fit, if there is one.
    pub fn fit(&self) -> Option<&Fit<()>> {
        self.fit.as_ref()
    }

    /// Such as `gaussian-hmm with 3 states`.
    pub fn title(&self) -> String {
        if let Ok(shape) = Shape::of(&self.parameters) {
            return format!("{} model: {shape}", self.parameters.name());
        }
        let noun = match self.parameters.family {
            None => "latent dimension",
            Some(_) if self.is_mixture() => "component",
            Some(_) => "state",
        };
        let each = match self.sizes.components {
            1 => String::new(),
            each => format!(" of {each} components"),
        };
        format!("{} with {}{each}", self.parameters.name(), counted(self.sizes.states, noun))
    }

    /// Lines of a label and a value.
    pub fn facts(&self) -> Vec<Vec<String>> {
        let (schema, headings) = (&self.schema, self.schema.headings());
        let list =
            |label, names: &[String]| (!names.is_empty()).then(|| fact(label, shortlist(names)));
        let mut facts = Vec::from_iter(list("data", &self.sources));
        facts.extend(self.rows.as_ref().map(|rows| fact("rows", rows)));
        facts.extend(list("columns", &headings));
        for group in &self.parameters.groups {
            let names: Vec<_> = group.columns.iter().map(|&j| headings[j].clone()).collect();
            facts.extend(list(group.family, &names));
        }
        let group = if self.is_by_subject() { "subject" } else { "group" };
        facts.extend(schema.group.as_ref().map(|name| fact(group, name)));
        let time = schema.time.iter().cloned().chain(schema.step.map(Step::description));
        facts.extend(
            time.reduce(|name, step| format!("{name}, with {step}")).map(|time| fact("time", time)),
        );
        let weights = if schema.has_sampling_weights { "sampling weights" } else { "row weights" };
        facts.extend(schema.weights.as_ref().map(|name| fact(weights, name)));
        let title = |(input, name): (usize, String)| match schema.levels_of(input) {
            Some(levels) => format!("{name} (against {})", levels[0]),
            None => name,
        };
        let inputs: Vec<_> = schema.input_titles().into_iter().enumerate().map(title).collect();
        let [inputs, offset, covariates] = schema.by_role(&inputs);
        facts.extend(list("inputs", inputs));
        facts.extend(list("offset", offset));
        facts.extend((self.sizes.lags > 0).then(|| fact("lags", self.sizes.lags)));
        facts.extend(list("covariates", covariates));
        facts.extend(self.parameters.covariance().map(|kept| fact("covariance", kept.name())));
        let fixed = self.parameters.fixed();
        facts.extend((!fixed.is_empty()).then(|| fact("held fixed", fixed.join(", "))));
        facts.extend((!self.prior.is_empty()).then(|| fact("prior", &self.prior)));
        facts.extend(self.use_of_states().map(|states| fact("states in use", states)));
        facts.extend(self.fit.iter().flat_map(|fit| self.fit_facts(fit)));
        facts.extend(self.classes.iter().flat_map(Classes::facts));
        let method =
            self.margins.as_ref().map(|margins| format!("in brackets, {}", margins.method));
        facts.extend(method.map(|method| fact("standard errors", method)));
        facts
    }

    /// One text about all of [`Fit::diagnostics`], which also says if a structural model would suit
    /// the data better, or has a season that they do not cover.
    pub fn warning(&self) -> Option<String> {
        let names = [self.schema.headings(), self.schema.input_headings()].concat();
        let found = self.fit.as_ref().and_then(|fit| Diagnostic::summary(&fit.diagnostics, &names));
        let season = self.season.map(|period| {
            format!(
                "the series repeats every {period} rows; a structural model with a season of \
                 {period} describes that with few parameters, and usually forecasts better"
            )
        });
        let seasons = Shape::of(&self.parameters).map(|shape| shape.seasons).unwrap_or_default();
        let uncovered =
            seasons.into_iter().filter(|season| self.fit.is_some() && self.length < season.period);
        let uncovered = uncovered.filter_map(|Season { period, harmonics }| {
            Some(format!(
                "{:.0} rows do not cover the season of {period}, so it has {}, and the rest of its \
                 period is extrapolated",
                self.length,
                counted(harmonics?, "harmonic")
            ))
        });
        found
            .into_iter()
            .chain(season)
            .chain(uncovered)
            .reduce(|first, second| format!("{first}. Also, {second}"))
    }

    fn fit_facts(&self, fit: &Fit<()>) -> Vec<Vec<String>> {
        let mut facts = score_facts(&[fit.score()]);
        if let Some(bound) = fit.trace.last().filter(|_| self.parameters.is_variational()) {
            // The bound takes the place of criteria that would count the empty states.
            facts.retain(|fact| !["parameters", "AIC", "BIC"].contains(&fact[0].as_str()));
            facts.push(fact("evidence lower bound", format!("{bound:.4}")));
        }
        if fit.spike_credit >= NOTABLE_CREDIT {
            facts.push(fact("owed to collapse", format!("{:.2} nats", fit.spike_credit)));
        }
        let outcome = if fit.converged() { "converged" } else { "not converged" };
        let time = self.seconds.map_or(String::new(), |seconds| format!(", in {seconds:.2} s"));
        let updates = counted(fit.iterations(), "update");
        facts.push(fact("fit", format!("{outcome} after {updates}{time}")));
        let moves = match fit.moves {
            0 => String::new(),
            moves => format!("; {} tried to improve on them", counted(moves, "move")),
        };
        facts.push(fact("starts", format!("{}{moves}", fit.starts)));
        facts.extend(fit.runner_up.map(|next| fact("next best optimum", format!("{next:.4}"))));
        facts
    }

    fn is_by_subject(&self) -> bool {
        estep_mixture::is_by_subject(&self.parameters)
    }

    fn is_mixture(&self) -> bool {
        self.parameters.model == Some(Mixture::<AnyFamily>::NAME)
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", paragraph(&self.title()), labelled(&self.facts()))?;
        self.grids().iter().try_for_each(|grid| write!(f, "\n{}", tabulated(&grid.cells())))?;
        self.omission().iter().try_for_each(|note| write!(f, "\n{note}\n"))?;
        if self.parameters.is_variational() {
            write!(f, "\n{}", self.credible_intervals(0.95))?;
        }
        let warning = |text: &String| write!(f, "\n{}", paragraph(&format!("warning: {text}")));
        self.warning().iter().try_for_each(warning)
    }
}

/// The sums of the scores of one or more models, as lines of a label and a value.
pub fn score_facts(scores: &[Score]) -> Vec<Vec<String>> {
    let total = |part: fn(&Score) -> f64| scores.iter().map(part).sum::<f64>();
    vec![
        fact("observations", (total(|score| score.observations) * 1e4).round() / 1e4),
        fact("parameters", total(|score| score.parameters as f64)),
        fact("log-likelihood", format!("{:.4}", total(|score| score.log_likelihood))),
        fact("AIC", format!("{:.4}", total(Score::aic))),
        fact("BIC", format!("{:.4}", total(Score::bic))),
    ]
}

fn fact(label: &str, value: impl ToString) -> Vec<String> {
    vec![label.to_owned(), value.to_string()]
}

fn shortlist(names: &[String]) -> String {
    match names {
        [first, second, .., last] if names.len() > 12 => {
            format!("{first}, {second}, .., {last} ({} in all)", names.len())
        }
        _ => names.join(", "),
    }
}
