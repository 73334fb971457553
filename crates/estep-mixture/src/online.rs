//! The class of each row given the rows so far, and forecasts from it.

use std::borrow::Cow;

use estep_family::parts::{Past, require_input_columns};
use estep_latent::{Origin, forecast, forecast_quantiles};

use crate::faer::{Mat, RowRef};
use crate::subjects::{Subjects, is_informative, varies};
use crate::{Data, Error, Family, Forecast, Mixture, Part, Result, log_densities};

/// A filter that is fed one row at a time, in constant memory. In a mixture [by subject](Mixture::by_subject)
/// its rows are those of one subject, and each adds to what is known of the class.
#[derive(Clone, Debug)]
pub struct Online<'a, F: Family> {
    model: Cow<'a, Mixture<F>>,
    class: Class,
    past: Past,
    rows: usize,
}

/// What is known of the class of the latest row.
#[derive(Clone, Debug)]
struct Class {
    probabilities: Vec<f64>,
    /// Their logarithms, which do not underflow, so that later rows can still favour a very improbable
    /// class.
    logs: Vec<f64>,
    /// The covariates of the subject, once it has had an informative row.
    covariates: Option<Vec<f64>>,
}

impl Class {
    fn new<F: Family>(model: &Mixture<F>) -> Self {
        let logs = model.weights.logs().to_vec();
        Self { probabilities: model.weights().to_vec(), logs, covariates: None }
    }

    /// Takes in a row of the data that has these log-densities, and returns its log-density given the
    /// earlier rows. After an error nothing has changed.
    fn observe<F: Family>(
        &mut self,
        model: &Mixture<F>,
        (data, row): (Data<'_>, usize),
        log_densities: RowRef<'_, f64>,
    ) -> Result<f64> {
        let (first, is_informative) = (model.family.input_columns(), is_informative(data, row));
        let covariates = &data.input(row)[first..];
        let mut logs = match (&self.covariates, model.logits()) {
            (Some(known), _) => match known.iter().zip(covariates).position(|(a, b)| a != b) {
                Some(j) if is_informative => return Err(varies(row, Part::Input(first + j))),
                _ => self.logs.clone(),
            },
            (None, Some(logits)) => logits.values(covariates).iter().map(|p| p.ln()).collect(),
            (None, None) => model.weights.logs().to_vec(),
        };
        logs.iter_mut().zip(log_densities.iter()).for_each(|(log, density)| *log += density);
        let total = estep_logspace::log_sum_exp(&logs);
        if !total.is_finite() {
            // A row of weight 0 took no part in the fit, so it may be impossible.
            return if data.weight(row) > 0.0 { Err(Error::Impossible { row }) } else { Ok(0.0) };
        }
        for (log, probability) in logs.iter_mut().zip(&mut self.probabilities) {
            *log -= total;
            *probability = log.exp();
        }
        self.logs = logs;
        if model.is_by_subject && is_informative && self.covariates.is_none() {
            self.covariates = Some(covariates.to_vec());
        }
        Ok(total)
    }
}

impl<F: Family> Mixture<F> {
    /// A filter at the start of a sequence.
    pub fn online(&self) -> Online<'_, F> {
        let (class, past) = (Class::new(self), Past::new(&self.family));
        Online { model: Cow::Borrowed(self), class, past, rows: 0 }
    }

    /// In a mixture by subject, the K probabilities of each row given the rows of its subject so far, row
    /// after row, and the log-density of each row given those before it.
    pub(crate) fn filter_subjects(&self, data: Data<'_>) -> Result<(Vec<f64>, Vec<f64>)> {
        require_input_columns(&self.family, self.covariates(), data)?;
        Subjects::new(data, self.covariates())?;
        let table = log_densities(&self.family, data)?;
        let (mut filtered, mut densities) = (Vec::new(), Vec::new());
        for rows in data.sequences() {
            let mut class = Class::new(self);
            for row in rows {
                densities.push(class.observe(self, (data, row), table.row(row))?);
                filtered.extend(&class.probabilities);
            }
        }
        Ok((filtered, densities))
    }
}

impl<F: Family> Online<'_, F> {
    /// The same filter with a copy of the model.
    pub fn into_owned<'b>(self) -> Online<'b, F> {
        let Self { model, class, past, rows } = self;
        Online { model: Cow::Owned(model.into_owned()), class, past, rows }
    }

    /// Takes in the next row, with any inputs and any known class, and returns its log-density given
    /// the rows before. After an error the filter is as it was.
    pub fn observe_with_inputs(
        &mut self,
        row: &[f64],
        inputs: &[f64],
        label: Option<usize>,
    ) -> Result<f64> {
        let Self { model, class, past, rows } = self;
        let observe = |data: Data<'_>| {
            require_input_columns(&model.family, model.covariates(), data)?;
            let (table, last) = (log_densities(&model.family, data)?, data.rows() - 1);
            class.observe(model, (data, last), table.row(last))
        };
        let log_density =
            past.before((row, inputs, label), observe).map_err(|error| error.after_rows(*rows))?;
        past.push(row);
        *rows += 1;
        Ok(log_density)
    }

    /// p(class of the latest row | the rows so far). Before the first row, the weights.
    pub fn belief(&self) -> &[f64] {
        &self.class.probabilities
    }

    /// The next `steps` rows, given those so far and any `inputs`, one row after another.
    pub fn forecast_with_inputs(&self, steps: usize, inputs: &[f64]) -> Result<Forecast> {
        forecast(&self.model.family, &self.model.linkage(), &[self.origin(steps, inputs)])
    }

    /// For each probability, the steps × D quantiles of that forecast.
    pub fn forecast_quantiles(
        &self,
        steps: usize,
        inputs: &[f64],
        probabilities: &[f64],
    ) -> Result<Vec<Mat<f64>>> {
        let (family, linkage) = (&self.model.family, self.model.linkage());
        forecast_quantiles(family, &linkage, self.origin(steps, inputs), probabilities)
    }

    fn origin<'b>(&'b self, steps: usize, inputs: &'b [f64]) -> Origin<'b> {
        let belief = self.class.covariates.as_ref().map(|_| self.belief());
        Origin { belief, ..Origin::new(&self.past, steps, inputs) }
    }
}

impl<F: Family> Mixture<F> {
    /// The filter at the end of the last sequence.
    pub(crate) fn online_after(&self, data: Data<'_>) -> Result<Online<'_, F>> {
        crate::Model::log_likelihood(self, data)?;
        let mut online = Online { past: Past::after(&self.family, data), ..self.online() };
        if let Some(rows) = data.sequences().last().filter(|_| self.is_by_subject) {
            let last = data.slice(rows)?;
            let table = log_densities(&self.family, last)?;
            for row in 0..last.rows() {
                online.class.observe(self, (last, row), table.row(row))?;
            }
        }
        Ok(online)
    }
}
