//! Learning from the statistics that `estep-kalman` gives as its E-step.
//!
//! `m_step` runs one regression for each equation of the model. `chart` turns the same statistics
//! into a gradient for quasi-Newton steps, which it scales by the `metrics`.

mod chart;
mod collapse;
mod count;
mod directions;
mod em;
mod floors;
mod lead_in;
mod m_step;
mod metrics;
