//! The command line.

mod data;
mod precision;
mod structural;
mod training;
mod values;

use std::{num::NonZeroUsize, path::PathBuf};

use clap::{Args, Parser, Subcommand, ValueEnum, error::ErrorKind};
pub(crate) use data::DataArgs;
pub(crate) use precision::PrecisionArgs;
use structural::StructuralArgs;
pub(crate) use training::TrainingArgs;
use values::level;
pub(crate) use values::{Shape, StateRange};

/// Mixtures, hidden Markov models, state-space models and structural time series, fitted by EM.
#[derive(Parser)]
#[command(
    version,
    after_help = "\
Examples:
  estep fit gaussian-hmm geyser.csv -k 3 -o model.json --report fit.html
  estep predict model.json geyser.csv
  estep select gaussian-mixture geyser.csv -k 1..8"
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// The most threads to use; results do not depend on it [default: one per core]
    #[arg(long, global = true, value_name = "N")]
    pub(crate) threads: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    Fit(Fit),
    Select(Select),
    Score(Score),
    Predict(Predict),
    Forecast(Forecast),
    Sample(Sample),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(estep completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Fit a model, and print its model file
#[derive(Args)]
#[command(after_help = training::after_help("\
Examples:
  estep fit gaussian-mixture geyser.csv -k 2 -o model.json
  estep fit poisson-hmm quakes.csv --columns count -k 3 -o model.json --report fit.html
  estep fit gaussian-hmm prices.csv --columns change -k 2 --lags 1 --covariates rate
  estep fit categorical-hmm genome.txt --chars -k 4 > model.json
  estep fit structural sales.csv --time month --trend linear --season 12 -o model.json
  estep fit structural shops.csv --by shop --time month --season 12 -o models.json
  estep fit lgssm sensors.csv --init guess.json --fix transition,observation"))]
pub(crate) struct Fit {
    /// The number of components, states or latent dimensions; a structural model has none
    #[arg(short)]
    pub(crate) k: Option<NonZeroUsize>,
    /// Start from this model file alone, keeping its order of states
    #[arg(long, value_name = "FILE")]
    pub(crate) init: Option<PathBuf>,
    /// Hold these fields of the --init file, or entries (transition.0.1), or share entries (A=B)
    #[arg(long, value_name = "NAME,..", value_delimiter = ',', requires = "init")]
    pub(crate) fix: Vec<String>,
    #[command(flatten)]
    pub(crate) training: TrainingArgs,
    #[command(flatten)]
    pub(crate) structural: StructuralArgs,
    #[command(flatten)]
    pub(crate) precision: PrecisionArgs,
}

/// Fit several values of K, and compare them by BIC
#[derive(Args)]
#[command(after_help = training::after_help("\
Examples:
  estep select gaussian-mixture geyser.csv -k 1..8
  estep select bernoulli-mixture digits.csv -k 2,4,8 -o best.json --report select.html --shape 8x8"))]
pub(crate) struct Select {
    /// The values to try: a range with both ends, or a list
    #[arg(short, default_value = "1..8")]
    pub(crate) k: StateRange,
    /// Test each K against K + 1, by fitting both to up to this many data sets drawn from the smaller
    #[arg(long, value_name = "DRAWS")]
    pub(crate) bootstrap: Option<usize>,
    /// Print JSON in place of the table
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) training: TrainingArgs,
}

/// A model file, and data for it.
#[derive(Args)]
pub(crate) struct Applied {
    /// The model file
    #[arg(value_name = "FILE")]
    pub(crate) model: PathBuf,
    /// Data files, each one sequence; - is standard input
    #[arg(value_name = "DATA", required = true)]
    pub(crate) files: Vec<PathBuf>,
    /// Write the result here in place of standard output
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) data: DataArgs,
}

/// Print the log-likelihood, AIC and BIC of data under a model
#[derive(Args)]
#[command(after_help = "\
Examples:
  estep score model.json held-out.csv --json
  estep score model.json penguins.csv --rows --keep id")]
pub(crate) struct Score {
    /// Print JSON in place of the table
    #[arg(long)]
    pub(crate) json: bool,
    /// Print CSV: each row's log-density, fitted values and residuals, given the rows before it
    #[arg(long, conflicts_with = "json")]
    pub(crate) rows: bool,
    /// Copy these columns, such as a date or an id, into those rows
    #[arg(long, value_name = "COLUMN,..", value_delimiter = ',', requires = "rows")]
    pub(crate) keep: Vec<String>,
    /// Name their columns after the features: residual_mass in place of residual_0
    #[arg(long, requires = "rows")]
    pub(crate) names: bool,
    #[command(flatten)]
    pub(crate) applied: Applied,
}

/// Print the hidden state of each row, as CSV
#[derive(Args)]
#[command(after_help = "\
Examples:
  estep predict model.json quakes.csv --keep year
  estep predict model.json sensors.csv --fill
  tail -n +1 -f live.csv | estep predict model.json - --method filter
  estep predict model.json quakes.csv --method sample --draws 100")]
pub(crate) struct Predict {
    /// What each row's state is conditioned on
    #[arg(long, default_value = "smooth")]
    pub(crate) method: Method,
    /// Copy these columns, such as a date or an id, into the result
    #[arg(long, value_name = "COLUMN,..", value_delimiter = ',')]
    pub(crate) keep: Vec<String>,
    /// Print the features in place of the states, with each missing cell at its posterior mean
    #[arg(long, conflicts_with_all = ["method", "signal"])]
    pub(crate) fill: bool,
    /// Print a state-space or structural model's rows without their noise, and a band about them
    #[arg(long, conflicts_with = "method")]
    pub(crate) signal: bool,
    /// The probability that the band of --signal covers
    #[arg(long, default_value_t = 0.95, value_name = "P", value_parser = level, requires = "signal")]
    pub(crate) level: f64,
    /// Name the columns of --signal after the features: signal_sales in place of signal_0
    #[arg(long, requires = "signal")]
    pub(crate) names: bool,
    /// The number of paths for --method sample [default: 1]
    #[arg(long, value_name = "N")]
    pub(crate) draws: Option<NonZeroUsize>,
    /// The seed for --method sample
    #[arg(long, default_value_t = 0, value_name = "S")]
    pub(crate) seed: u64,
    #[command(flatten)]
    pub(crate) applied: Applied,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Method {
    /// The whole sequence; an HMM's `state` is the Viterbi path
    #[value(alias = "viterbi")]
    Smooth,
    /// The rows so far; standard input is answered line by line
    Filter,
    /// The whole sequence, as paths drawn from the posterior
    Sample,
}

/// Print the mean and variance of the rows that follow each sequence, as CSV
#[derive(Args)]
#[command(after_help = "\
Examples:
  estep forecast model.json sales.csv --steps 12 --level 0.95
  estep forecast model.json sales.csv --future prices.csv")]
pub(crate) struct Forecast {
    /// The number of rows ahead
    #[arg(long, value_name = "H", required_unless_present = "future")]
    pub(crate) steps: Option<NonZeroUsize>,
    /// The inputs and covariates of those rows, for a model that has any; matched by group and time
    #[arg(long, value_name = "FILE")]
    pub(crate) future: Option<PathBuf>,
    /// Add the ends of a central interval that has this probability, such as 0.95
    #[arg(long, value_name = "P", value_parser = level)]
    pub(crate) level: Option<f64>,
    /// Add a column of steps, and name the others after the features: mean_sales in place of mean_0
    #[arg(long)]
    pub(crate) names: bool,
    #[command(flatten)]
    pub(crate) applied: Applied,
}

/// Print rows drawn from a model, as CSV
#[derive(Args)]
#[command(after_help = "\
Examples:
  estep sample model.json -n 1000 --seed 7 > simulated.csv
  estep sample model.json --future prices.csv --states")]
pub(crate) struct Sample {
    /// The model file
    #[arg(value_name = "FILE")]
    pub(crate) model: PathBuf,
    /// The number of rows
    #[arg(short, required_unless_present = "future")]
    pub(crate) n: Option<usize>,
    /// The same seed gives the same rows
    #[arg(long, default_value_t = 0, value_name = "S")]
    pub(crate) seed: u64,
    /// Add the hidden state of each row
    #[arg(long)]
    pub(crate) states: bool,
    /// The inputs and covariates of the rows, for a model that has any
    #[arg(long, value_name = "FILE")]
    pub(crate) future: Option<PathBuf>,
    /// Write the result here in place of standard output
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) data: DataArgs,
}

/// Fails with the exit status of bad usage, unless the condition holds.
pub(crate) fn require(condition: bool, complaint: impl FnOnce() -> String) -> anyhow::Result<()> {
    match condition {
        true => Ok(()),
        false => Err(clap::Error::raw(ErrorKind::ArgumentConflict, complaint() + "\n").into()),
    }
}
