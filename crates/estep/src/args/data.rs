//! The options that say how to read data.

use anyhow::Result;
use clap::Args;
use estep_io::{Cells, Options, Separator};
use estep_model::{Emission, Kind, Schema};

use super::{require, values::choice};

#[derive(Args)]
#[command(next_help_heading = "Data")]
pub(crate) struct DataArgs {
    /// The features, by name or by position from 1 (2-9 is a range) [default: all others]
    #[arg(long, value_name = "COLUMN,..", value_delimiter = ',')]
    columns: Vec<String>,
    /// Split each file into one sequence per value of this column
    #[arg(long, value_name = "COLUMN")]
    pub(crate) group: Option<String>,
    /// How many times each row counts, in a mixture
    #[arg(long, value_name = "COLUMN")]
    weights: Option<String>,
    /// Known states from 0, missing where unknown, in a mixture or HMM
    #[arg(long, value_name = "COLUMN")]
    labels: Option<String>,
    /// What each state's mean is a regression on, or the inputs of a state-space model
    #[arg(long, value_name = "COLUMN,..", value_delimiter = ',')]
    inputs: Vec<String>,
    /// What the weights of a mixture, or the transitions of an HMM, are a logit in
    #[arg(long, value_name = "COLUMN,..", value_delimiter = ',')]
    covariates: Vec<String>,
    /// Inputs whose coefficients are random walks, in a structural model
    #[arg(long, value_name = "COLUMN,..", value_delimiter = ',')]
    drifting: Vec<String>,
    /// Label the rows with this column in figures and results; it is not a feature [default: the model file's]
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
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
    /// Read every character as a symbol
    #[arg(long, conflicts_with_all = ["columns", "group", "weights", "labels", "covariates", "separator", "time"])]
    chars: bool,
}

impl DataArgs {
    /// How to read data for a model of this kind, and with this schema if it exists already.
    pub(crate) fn options(&self, kind: Kind, schema: Option<&Schema>) -> Result<Options> {
        for (given, suits, complaint) in [
            (self.weights.is_some(), matches!(kind, Kind::Mixture(_)), "--weights is for mixtures"),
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
            group: self.group.clone(),
            weights: self.weights.clone(),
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

    /// How many columns `--drifting` names, of the `inputs` that were read in all.
    pub(crate) fn drifting_columns(&self, inputs: usize) -> usize {
        let range = |name: &str| {
            let (first, last) =
                name.split_once('-').filter(|_| inputs > self.all_inputs().len())?;
            Some(last.parse::<usize>().ok()?.checked_sub(first.parse().ok()?)? + 1)
        };
        self.drifting.iter().map(|name| range(name).unwrap_or(1)).sum()
    }

    /// How to read a file that has a model's [distinct](Schema::distinct_inputs) inputs and
    /// covariates, and need have no features.
    pub(crate) fn input_options(&self, schema: &Schema) -> Options {
        // A position is one in the data file, and says nothing about this one.
        let inputs = self.all_inputs();
        let given = || inputs.iter().chain(&self.covariates);
        let is_position = |column: &String| column.chars().all(|c| c.is_ascii_digit() || c == '-');
        let by_name = given().next().is_some() && !given().any(is_position);
        let own = schema.by_role(schema.input_names.as_deref().unwrap_or_default());
        let mut columns = Vec::new();
        for (given, own) in [&inputs, &self.covariates].into_iter().zip(own) {
            let more = if given.is_empty() { own } else { given }.iter();
            columns.extend(Vec::from_iter(more.filter(|name| !columns.contains(*name)).cloned()));
        }
        let distinct = schema.distinct_inputs().0;
        let named = |names: &Vec<String>| distinct.iter().map(|&j| names[j].clone()).collect();
        let inputs = Schema {
            columns: distinct.len(),
            column_names: schema.input_names.as_ref().map(named),
            ..Schema::default()
        };
        Options {
            header: self.header,
            separator: self.separator,
            missing: self.missing(Some(schema)),
            columns: if by_name { columns } else { Vec::new() },
            schema: Some(inputs),
            ..Options::default()
        }
    }
}
