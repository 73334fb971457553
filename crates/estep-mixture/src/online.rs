//! The class of each row given the rows so far.

use std::borrow::Cow;

use estep_family::parts::{Past, require_input_columns};
use estep_latent::{Origin, forecast, forecast_quantiles};

use crate::faer::{Mat, RowRef};
use crate::subjects::{is_informative, require_constant, varies};
use crate::{Data, Error, Family, Forecast, Mixture, Part, Result, log_densities};

/// A filter that is fed one row at a time, in constant memory. In a mixture [by subject](Mixture::by_subject)
/// its rows are those of one subject, and each adds to what is known of the class.
#[derive(Clone, Debug)]
pub struct Online<'a, F: Family> {
    model: Cow<'a, Mixture<F>>,
    class: Class,
    /// Those of the subject, once [`Class::has_subject`].
    covariates: Vec<f64>,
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
    /// Storage for ln p(class, latest row | the earlier rows).
    joint: Vec<f64>,
    /// Whether a subject has had an informative row. Until then, each row starts from the weights.
    has_subject: bool,
}

impl Class {
    fn new<F: Family>(model: &Mixture<F>) -> Self {
        let (probabilities, logs) = (model.weights().to_vec(), model.weights.logs().to_vec());
        Self { probabilities, joint: logs.clone(), logs, has_subject: false }
    }

    /// Takes in a row of the data that has these log-densities, and returns its log-density given the
    /// earlier rows. After an error nothing has changed.
    fn observe<F: Family>(
        &mut self,
        model: &Mixture<F>,
        (data, row): (Data<'_>, usize),
        log_densities: RowRef<'_, f64>,
    ) -> Result<f64> {
        let Self { probabilities, logs, joint, has_subject } = self;
        match model.logits() {
            _ if *has_subject => joint.copy_from_slice(logs),
            None => joint.copy_from_slice(model.weights.logs()),
            Some(logits) => {
                *joint = logits.values(&data.input(row)[model.family.input_columns()..]);
                joint.iter_mut().for_each(|weight| *weight = weight.ln());
            }
        }
        joint.iter_mut().zip(log_densities.iter()).for_each(|(log, density)| *log += density);
        let total = estep_logspace::log_sum_exp(joint);
        if !total.is_finite() {
            // A row of weight 0 took no part in the fit, so it may be impossible.
            return if data.weight(row) > 0.0 { Err(Error::Impossible { row }) } else { Ok(0.0) };
        }
        for ((log, probability), joint) in logs.iter_mut().zip(probabilities).zip(joint) {
            *log = *joint - total;
            *probability = log.exp();
        }
        *has_subject = *has_subject || model.is_by_subject && is_informative(data, row);
        Ok(total)
    }
}

impl<F: Family> Mixture<F> {
    /// A filter at the start of a sequence.
    pub fn online(&self) -> Online<'_, F> {
        let (class, past) = (Class::new(self), Past::new(&self.family));
        Online { model: Cow::Borrowed(self), class, covariates: Vec::new(), past, rows: 0 }
    }

    /// In a mixture by subject, the K probabilities of each row given the rows of its subject so far, row
    /// after row, and the log-density of each row given those before it.
    pub(crate) fn filter_subjects(&self, data: Data<'_>) -> Result<(Vec<f64>, Vec<f64>)> {
        require_input_columns(&self.family, self.covariates(), data)?;
        let table = log_densities(&self.family, data)?;
        let (mut filtered, mut densities) = (Vec::new(), Vec::new());
        for rows in data.sequences() {
            require_constant(data, rows.clone(), self.covariates())?;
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
        let Self { model, class, covariates, past, rows } = self;
        Online { model: Cow::Owned(model.into_owned()), class, covariates, past, rows }
    }

    /// Takes in the next row, with any inputs and any known class, and returns its log-density given
    /// the rows before. After an error the filter is as it was.
    pub fn observe_with_inputs(
        &mut self,
        row: &[f64],
        inputs: &[f64],
        label: Option<usize>,
    ) -> Result<f64> {
        let Self { model, class, covariates, past, rows } = self;
        let observe = |data: Data<'_>| {
            require_input_columns(&model.family, model.covariates(), data)?;
            let (table, last) = (log_densities(&model.family, data)?, data.rows() - 1);
            let first = model.family.input_columns();
            if !class.has_subject {
                inputs[first..].clone_into(covariates);
            } else if let Some(j) =
                covariates.iter().zip(&inputs[first..]).position(|(a, b)| a != b)
                && is_informative(data, last)
            {
                return Err(varies(last, Part::Input(first + j)));
            }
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
        let belief = self.class.has_subject.then(|| self.belief());
        Origin { belief, ..Origin::new(&self.past, steps, inputs) }
    }
}
