//! Standard errors and bootstrap intervals in a summary.

use estep_em::Start;

use super::{Margin, Summary};
use crate::text::{counted, paragraph, rounded, tabulated};
use crate::{AnyModel, Axis, Dataset, Domain, Fit, Intervals, Model, StandardErrors};

/// Standard errors are computed unasked only within these limits on CPU cycles and on free
/// parameters.
const MAX_CYCLES: f64 = 3e8;
const MAX_PARAMETERS: usize = 200;
const MAX_INTERVALS: usize = 60;

/// The standard errors of a fit that has converged, if they cost little and any entry has one.
pub fn cheap_standard_errors<'a>(
    fit: &Fit<AnyModel>,
    rows: impl Into<Dataset<'a>>,
) -> Option<StandardErrors> {
    let dataset = rows.into();
    let data = dataset.in_memory().ok()?;
    let (parameters, effort) = (fit.model.parameters(), fit.model.effort(data));
    let cycles =
        2.0 * parameters as f64 * (effort.per_row * data.rows() as f64 + effort.per_update);
    // They are those of maximum likelihood.
    let is_cheap = fit.hyperparameters.is_empty()
        && fit.converged()
        && parameters <= MAX_PARAMETERS
        && cycles <= MAX_CYCLES;
    let errors = is_cheap.then(|| dataset.standard_errors(&fit.model, &|| false).ok())??;
    let mut all = errors.parameters().fields.iter().flat_map(|field| &field.values);
    all.any(|error| !error.is_nan()).then_some(errors)
}

impl Summary {
    /// [`Self::with_standard_errors`], with those that the observed information gives its model.
    #[must_use]
    pub fn with_information(self, errors: StandardErrors) -> Self {
        let method = match errors.is_sandwich() {
            true => "by the sandwich formula, for sampling weights",
            false => "from the observed information",
        };
        self.with_standard_errors(method, move |field, slopes| {
            let found = errors.combination(field, slopes);
            found.map_or_else(|reason| Margin::Reason(reason.name()), Margin::Error)
        })
    }

    /// A table of the first entries of its model that have an interval.
    pub fn intervals(&self, intervals: &Intervals) -> String {
        if intervals.draws == 0 {
            return self.credible_intervals(intervals.level);
        }
        let ends = |number: usize, index: usize| {
            let ends = [&intervals.lower, &intervals.upper]
                .map(|bounds| bounds.fields[number].values[index]);
            (!ends[0].is_nan()).then_some(move || ends)
        };
        let source = format!(
            "intervals, from {} of a parametric bootstrap",
            counted(intervals.draws, "draw")
        );
        self.interval_table(intervals.level, &source, ends)
    }

    /// `ends` takes the number of a field and the index of an entry. If that has an interval, it returns a
    /// function that computes it.
    pub(super) fn interval_table<F: FnOnce() -> [f64; 2]>(
        &self,
        level: f64,
        what: &str,
        ends: impl Fn(usize, usize) -> Option<F>,
    ) -> String {
        let header = ["", "estimate", "lower", "upper"].map(str::to_owned).to_vec();
        let (mut rows, mut more) = (vec![header], 0);
        for (number, field) in self.parameters.fields.iter().enumerate() {
            let is_symmetric = field.spec.domain == Domain::Covariance && !field.is_diagonal();
            for (index, &value) in field.values.iter().enumerate() {
                let place = |axis: usize| {
                    index / field.shape[axis + 1..].iter().product::<usize>() % field.shape[axis]
                };
                let rank = field.shape.len();
                let is_repeated = is_symmetric && place(rank - 2) > place(rank - 1);
                let Some(ends) = ends(number, index).filter(|_| !is_repeated) else { continue };
                if rows.len() > MAX_INTERVALS {
                    more += 1;
                    continue;
                }
                let column = field
                    .axes
                    .contains(&Axis::Symbol)
                    .then(|| self.schema.heading(field.columns[0]));
                let labels = column
                    .into_iter()
                    .chain((0..rank).map(|axis| self.label(field, axis, place(axis))));
                let name = format!("{}: {}", field.spec.name, Vec::from_iter(labels).join(", "));
                let ends = ends();
                // Enough digits to tell the ends apart.
                let hidden = (value.abs() / (ends[1] - ends[0])).log10().min(12.0);
                let numbers = [value, ends[0], ends[1]]
                    .map(|number| rounded(number, (hidden as usize + 3).max(4)));
                rows.push([name].into_iter().chain(numbers).collect());
            }
        }
        let title = format!("{}% {what}", (level * 1e6).round() / 1e4);
        let omission = (more > 0).then(|| format!("and {more} more\n"));
        paragraph(&title) + &tabulated(&rows) + &omission.unwrap_or_default()
    }
}
