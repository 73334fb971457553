//! What the questions on the geyser data share.

use anyhow::Result;
use estep_em::faer::Mat;
use estep_em::{Data, Error};
use estep_mixture::{Covariance, Gaussian};
use estep_report::{Plot, Style};

use crate::inputs::{File, Input, Inputs};
use crate::numeric::{column, deviation, mean};
use crate::results::Results;

/// Runs a question that illustrates theory with plain maximum likelihood. On a reader's data a
/// Gaussian may collapse, which leaves nothing to illustrate, so the fixture then stands in.
pub(crate) fn illustrate(
    run: fn(Data<'_>, &mut Results) -> Result<()>,
    inputs: &Inputs,
    results: &mut Results,
) -> Result<()> {
    let outcome = run(inputs[&File::Geyser].data(), results);
    let cause = outcome.as_ref().err().and_then(|error| error.downcast_ref());
    if !matches!(cause, Some(Error::Collapsed { .. })) {
        return outcome;
    }
    *results = Results::default();
    results.at("stand_in").note("used", true);
    run(Input::read(&crate::fixtures(), File::Geyser)?.data(), results)
}

/// Three round Gaussians, `offsets` standard deviations from the mean. The questions place them
/// badly on purpose, so that EM has something to show.
pub(crate) fn start_at(offsets: [[f64; 2]; 3], data: Data<'_>) -> Result<Gaussian> {
    let columns = [column(data, 0), column(data, 1)];
    let place = |k: usize, j: usize| mean(&columns[j]) + offsets[k][j] * deviation(&columns[j]);
    let spread = |i, j: usize| if i == j { (0.4 * deviation(&columns[j])).powi(2) } else { 0.0 };
    Ok(Gaussian::new(
        Mat::from_fn(3, 2, place),
        vec![Mat::from_fn(2, 2, spread); 3],
        Covariance::Full,
    )?)
}

/// The mean and covariance of one state.
pub(crate) fn moments(gaussians: &Gaussian, state: usize) -> ([f64; 2], [[f64; 2]; 2]) {
    let (means, covariance) = (gaussians.means(), gaussians.covariance(state));
    ([0, 1].map(|j| means[(state, j)]), [0, 1].map(|i| [0, 1].map(|j| covariance[(i, j)])))
}

/// The eruptions, each in the colour of its state, under the states' numbered ellipses.
pub(crate) fn plot_states(data: Data<'_>, states: &[usize], gaussians: &Gaussian) -> Plot {
    let mut plot = Plot::new("duration (min)", "wait before it (min)");
    let count = gaussians.means().nrows();
    for state in 0..count {
        let rows = (0..data.rows()).filter(|&t| states[t] == state).map(|t| data.row(t));
        plot = plot.scatter(rows.map(|x| [x[0], x[1]]), Style::series(state).thin());
    }
    for state in 0..count {
        let (mean, covariance) = moments(gaussians, state);
        plot = plot
            .ellipse(mean, covariance, Style::series(state))
            .label(mean, (state + 1).to_string());
    }
    plot
}
