//! The options of `fit` about how sure it is.

use clap::Args;

#[derive(Args)]
#[command(next_help_heading = "Uncertainty")]
pub(crate) struct PrecisionArgs {
    /// Put the standard errors in the model file, and in the summary whatever they cost
    #[arg(long)]
    pub(crate) standard_errors: bool,
    /// Find intervals by fitting this many data sets drawn from the model, such as 999
    #[arg(long, value_name = "DRAWS")]
    pub(crate) bootstrap: Option<usize>,
    /// The probability of each of those intervals
    #[arg(long, default_value_t = 0.95, value_name = "P", requires = "bootstrap")]
    pub(crate) level: f64,
}
