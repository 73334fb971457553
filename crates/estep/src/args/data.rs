//! The options that say how to read data.

use anyhow::Result;
use clap::Args;
use estep_io::{Cells, Options, Separator};
use estep_model::{Emission, Kind, Needs, Schema, cells::Mark, time::Step};

use super::{
    require,
    values::{choice, step},
};

#[derive(Args)]
#[command(next_help_heading = "Data")]
pub(crate) struct DataArgs {
    /// The features, by name or by position from 1 (2-9 is a range) [default: all others]
    #[arg(long, value_name = "COLUMN,..", value_delimiter = ',')]
    columns: Vec<String>,
    /// Split each file into one sequence per value of this column [default: the model file's]
    #[arg(long, value_name = "COLUMN")]
    pub(crate) group: Option<String>,
    /// Give each value of this column a model of its own [default: the model file's]
    #[arg(long, value_name = "COLUMN")]
    pub(crate) by: Option<String>,
    /// All the rows with one value of this column share one class of a mixture [default: the model file's]
    #[arg(long, value_name = "COLUMN", conflicts_with = "group")]
    pub(crate) subject: Option<String>,
    /// How many times each row counts, in a mixture; fractions are sampling weights [default: the model file's]
    #[arg(long, value_name = "COLUMN")]
    weights: Option<String>,
    /// Survey weights, whose scale changes nothing, in a mixture [default: the model file's]
    #[arg(long, value_name = "COLUMN", conflicts_with = "weights")]
    sampling_weights: Option<String>,
    /// Known states from 0, missing where unknown, in a mixture or HMM
    #[arg(long, value_name = "COLUMN")]
    labels: Option<String>,
    /// What each state's mean is a regression on, or the inputs of a state-space model; text is a factor
    #[arg(long, value_name = "COLUMN,..", value_delimiter = ',')]
    inputs: Vec<String>,
    /// What is added to the log of each state's mean count, such as the log of an exposure
    #[arg(long, value_name = "COLUMN")]
    offset: Option<String>,
    /// What the weights of a mixture, or the transitions of an HMM, are a logit in
    #[arg(long, value_name = "COLUMN,..", value_delimiter = ',')]
    covariates: Vec<String>,
    /// Inputs whose coefficients are random walks, in a structural model
    #[arg(long, value_name = "COLUMN,..", value_delimiter = ',')]
    drifting: Vec<String>,
    /// The time of each row, which orders a sequence and shows its absent steps [default: the model file's]
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// The step between rows, such as 1d, 15min, 3mo or weekday; row takes them as they come [default: the model file's, or the commonest gap]
    #[arg(long, value_parser = step)]
    step: Option<Step>,
    /// How the times are written, such as %d/%m/%Y [default: inferred]
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<String>,
    /// Cells that are missing too, such as ? or -99 [default: those in the model file]
    #[arg(long, value_name = "CODE,..", value_delimiter = ',', allow_hyphen_values = true)]
    missing: Vec<String>,
    /// Ignore this many lines under the header
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: usize,
    /// Whether the first row names the columns [default: inferred]
    #[arg(long, value_parser = choice([("yes", true), ("no", false)]))]
    header: Option<bool>,
    /// What separates cells [default: inferred]
    #[arg(long, value_parser = choice([
        ("comma", Separator::Comma),
        ("semicolon", Separator::Semicolon),
        ("tab", Separator::Tab),
        ("tabs", Separator::Tabs),
        ("blanks", Separator::Blanks),
        ("none", Separator::None),
    ]))]
    separator: Option<Separator>,
    /// The decimal mark, for numbers such as 1,234 [default: inferred]
    #[arg(long, value_parser = choice([("point", Mark::Point), ("comma", Mark::Comma)]))]
    decimal: Option<Mark>,
    /// Read every character as a symbol
    #[arg(long, conflicts_with_all = ["columns", "group", "by", "subject", "weights", "sampling_weights", "labels", "covariates", "separator", "time"])]
    chars: bool,
}

impl DataArgs {
    /// How to read data for a model of this kind and these needs, and with this schema if it exists already.
    pub(crate) fn options(
        &self,
        kind: Kind,
        needs: Needs,
        schema: Option<&Schema>,
    ) -> Result<Options> {
        for (given, suits, complaint) in [
            (self.subject.is_some(), matches!(kind, Kind::Mixture(_)), "--subject is for mixtures"),
            (self.weights.is_some(), matches!(kind, Kind::Mixture(_)), "--weights is for mixtures"),
            (
                self.sampling_weights.is_some(),
                matches!(kind, Kind::Mixture(_)),
                "--sampling-weights is for mixtures",
            ),
            (
                self.offset.is_some(),
                kind.takes_offset(),
                "--offset is for poisson and negative-binomial states",
            ),
            (
                self.step.is_some_and(|step| step != Step::Row),
                needs.is_ordered,
                "--step is for sequences and lags",
            ),
            (self.labels.is_some(), kind.emission().is_some(), "--labels is for mixtures and HMMs"),
            (
                !self.drifting.is_empty(),
                kind == Kind::Structural,
                "--drifting is for structural models",
            ),
            (!self.inputs.is_empty(), kind.takes_inputs(), "--inputs is for models with inputs"),
            (
                !self.covariates.is_empty(),
                kind.takes_covariates(),
                "--covariates is for mixtures and HMMs",
            ),
            (self.chars, kind.has_symbols(), "--chars is for categorical models"),
        ] {
            require(!given || suits, || format!("{complaint}, not for {kind}"))?;
        }
        Ok(Options {
            cells: match (self.chars, kind.has_symbols()) {
                (true, _) => Cells::Characters,
                _ if kind.emission() == Some(Emission::Mixed) => Cells::Mixed,
                (false, true) => Cells::Symbols,
                (false, false) => Cells::Numbers,
            },
            header: self.header,
            separator: self.separator,
            skip: self.skip,
            missing: self.missing(schema),
            columns: self.columns.clone(),
            parts: Vec::new(),
            group: self.group.clone().or_else(|| self.subject.clone()),
            by: self.by.clone(),
            weights: self.weights.clone(),
            sampling_weights: self.sampling_weights.clone(),
            offset: self.offset.clone(),
            step: self.step,
            time_format: self.time_format.clone(),
            decimal: self.decimal,
            needs,
            labels: self.labels.clone(),
            inputs: self.all_inputs(),
            covariates: self.covariates.clone(),
            time: self.time.clone(),
            keep: Vec::new(),
            schema: schema.cloned(),
        })
    }

    /// The codes for a missing value: those given now, or else those that a model was fitted with.
    fn missing(&self, schema: Option<&Schema>) -> Vec<String> {
        let remembered = schema.filter(|_| self.missing.is_empty());
        remembered.map_or(&self.missing, |schema| &schema.missing).clone()
    }

    /// Those that drift come last.
    fn all_inputs(&self) -> Vec<String> {
        [self.inputs.clone(), self.drifting.clone()].concat()
    }

    /// How many coded inputs `--drifting` names, of those that were read.
    pub(crate) fn drifting_columns(&self, schema: &Schema) -> usize {
        let inputs = schema.input_columns;
        let range = |name: &str| {
            let (first, last) =
                name.split_once('-').filter(|_| inputs > self.all_inputs().len())?;
            Some(last.parse::<usize>().ok()?.checked_sub(first.parse().ok()?)? + 1)
        };
        schema.coded_last(self.drifting.iter().map(|name| range(name).unwrap_or(1)).sum())
    }

    /// How to read the table of `--future`, after data with this schema.
    pub(crate) fn future_options(&self, schema: &Schema) -> Options {
        let given =
            self.all_inputs().into_iter().chain(self.offset.clone()).chain(self.covariates.clone());
        let given: Vec<String> = given.collect();
        // A position is one in the data file, and says nothing about this one.
        let is_position = |column: &String| column.chars().all(|c| c.is_ascii_digit() || c == '-');
        let mut columns = Vec::new();
        if !given.is_empty() && !given.iter().any(is_position) {
            let names = schema.input_names.as_deref().unwrap_or_default();
            let [inputs, offset, covariates] = schema.by_role(names);
            for (given, known) in [
                (&self.all_inputs()[..], inputs),
                (self.offset.as_slice(), offset),
                (&self.covariates, covariates),
            ] {
                let more = if given.is_empty() { known } else { given }.iter();
                columns
                    .extend(Vec::from_iter(more.filter(|name| !columns.contains(*name)).cloned()));
            }
        }
        Options {
            header: self.header,
            separator: self.separator,
            decimal: self.decimal,
            missing: self.missing(Some(schema)),
            columns,
            ..Options::default()
        }
    }
}
