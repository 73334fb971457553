//! The E-step and the M-step.
//!
//! `e_step` filters and smooths each piece, and adds up the smoothed means (`smoothed_rows`) and
//! covariances (`covariance_sums`). `m_step` runs one regression for each equation of the model.
//! `chart` turns the same sums into a gradient, in the units of `metrics`.

mod by_row;
mod chart;
mod collapse;
mod count;
mod covariance_sums;
mod directions;
mod e_step;
mod em;
mod floors;
mod lead_in;
mod m_step;
mod metrics;
mod smoothed_rows;
mod statistics;

pub use statistics::LgssmStatistics;
