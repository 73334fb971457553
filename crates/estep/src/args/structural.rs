//! The components of a structural model.

use clap::Args;
use estep_model::estep_structural::{Season, Shape, Transform, Trend};

use super::values::choice;

#[derive(Args)]
#[command(next_help_heading = "Structural models")]
pub(crate) struct StructuralArgs {
    /// level is a random walk; steady adds a constant slope, linear a slope that is a random walk, and
    /// damped one that decays; smooth has noise in the slope alone; auto chooses, and may drop a season
    /// [default: level]
    #[arg(long, value_parser = choice(Trend::ALL.map(|trend| (trend.name(), trend))))]
    trend: Option<Trend>,
    /// The rows in each season, such as 12 or 24,168; 365.25:4 is one of 4 harmonics
    #[arg(long, value_name = "P,..", value_delimiter = ',')]
    season: Vec<Season>,
    /// Add a damped cycle, whose period is learned
    #[arg(long)]
    cycle: bool,
    /// Add a stationary autoregression of this order
    #[arg(long, value_name = "P")]
    ar: Option<usize>,
    /// Model the series, its logarithm, or whichever suits the data [default: none]
    #[arg(long, value_parser = choice(Transform::ALL.map(|transform| (transform.name(), transform))))]
    transform: Option<Transform>,
}

impl StructuralArgs {
    pub(crate) fn is_given(&self) -> bool {
        let has_components = !self.season.is_empty() || self.cycle || self.ar.is_some();
        has_components || self.trend.is_some() || self.transform.is_some()
    }

    /// The shape, with no drifting inputs yet.
    pub(crate) fn shape(&self) -> Shape {
        Shape {
            seasons: self.season.clone(),
            cycle: self.cycle,
            autoregression: self.ar.unwrap_or(0),
            transform: self.transform.unwrap_or_default(),
            ..Shape::new(self.trend.unwrap_or_default())
        }
    }
}
