//! A start from the spectrum, for what a few lags cannot show: slow or faint cycles, and trends.

use estep_em::Result;
use faer::c64;

use super::mode::{self, Mode};
use super::periodogram::Periodogram;
use super::series::Series;
use super::ssid::Dynamics;
use super::whittle::Whittle;

/// Placing modes costs the cube of their number. Further states start as principal components.
const MOST_STATES: usize = 24;
/// A line that carries this share of some column's variance is also tried as a trend.
const TREND: f64 = 0.25;
/// A mode's damping is divided by `NARROWING` again and again, as long as each division raises the
/// log-likelihood by more than `LEAST_GAIN`.
const NARROWING: f64 = 8.0;
const LEAST_GAIN: f64 = 0.5;

/// Some modes, and the variance that they leave to the noise.
type Candidate = (Vec<Mode>, f64);

/// Fits modes to the periodogram, with and without a linear trend, and returns the most likely of the
/// resulting models. `build` takes some dynamics and the share of the variance that is noise, and
/// returns a log-likelihood and a model.
pub(super) fn best<M>(
    series: &Series<'_>,
    states: usize,
    build: impl Fn(Dynamics, f64) -> Result<(f64, M)>,
) -> Result<M> {
    let narrowed = |(mut modes, noise): Candidate| {
        let share = noise / (noise + modes.iter().map(Mode::variance).sum::<f64>());
        let build = |modes: &[Mode]| build(mode::dynamics(modes, series.width()), share);
        let mut best = build(&modes)?;
        // A periodogram of T rows cannot resolve a peak that is narrower than about 1 / T, and EM
        // narrows a peak very slowly. So smaller dampings are tried on the exact likelihood.
        for index in 0..modes.len() {
            loop {
                let mut narrower = modes.clone();
                narrower[index].damping /= NARROWING;
                match build(&narrower) {
                    Ok(next) if next.0 > best.0 + LEAST_GAIN => (best, modes) = (next, narrower),
                    _ => break,
                }
            }
        }
        Result::Ok(best)
    };
    let states = states.min(MOST_STATES);
    let mut best = narrowed(plain(series, states)?)?;
    for next in with_trend(series, states)?.into_iter().flat_map(narrowed) {
        if next.0 > best.0 {
            best = next;
        }
    }
    Ok(best.1)
}

fn plain(series: &Series<'_>, states: usize) -> Result<Candidate> {
    let Some(periodogram) = Periodogram::new(series, false) else { return Ok((Vec::new(), 1.0)) };
    let whittle = Whittle::new(&periodogram);
    whittle.modes(&whittle.best(states)[1])
}

/// Candidates with a linear trend. A steep trend leaks power into all frequencies and hides slow
/// cycles, so the modes are fitted to the detrended series. The trend then either gets a state of its
/// own, or is merged with a mode at frequency 0 into a near random walk with drift.
fn with_trend(series: &Series<'_>, states: usize) -> Result<Vec<Candidate>> {
    let Some(periodogram) = Periodogram::new(series, true) else { return Ok(Vec::new()) };
    // The standard deviation of the row number t, which is uniform over the sequence.
    let deviation = periodogram.longest as f64 / 12f64.sqrt();
    let loadings: Vec<c64> =
        periodogram.slopes.iter().map(|slope| (slope * deviation).into()).collect();
    if loadings.iter().zip(&series.powers).all(|(c, power)| c.norm_sqr() < TREND * power) {
        return Ok(Vec::new());
    }
    let line = Mode { frequency: 0.0, damping: 0.0, drift: deviation.recip(), loadings };
    // One AR(1) state with drift that approximates the linear trend plus an AR(1) component with this
    // `variance` and the coefficient exp(−damping). The state has variance 1, so the loadings grow to carry
    // both variances, and the drift shrinks to keep the slope. The damping is multiplied by the component's
    // share of the total variance, which keeps its innovation variance about the same.
    let wandering = |variance: f64, damping: f64| {
        let scale = (1.0 + variance / line.variance()).sqrt();
        Mode {
            frequency: 0.0,
            damping: damping * variance / (line.variance() + variance),
            drift: line.drift / scale,
            loadings: line.loadings.iter().map(|loading| loading * scale).collect(),
        }
    };
    let whittle = Whittle::new(&periodogram);
    let [fewer, all] = whittle.best(states);

    let (mut modes, noise) = whittle.modes(&fewer)?;
    modes.push(wandering(noise / deviation, 1.0));
    let mut candidates = vec![(modes, noise)];
    let (mut modes, noise) = whittle.modes(&all)?;
    if let Some(mode) = modes.iter_mut().find(|mode| mode.frequency == 0.0) {
        *mode = wandering(mode.variance(), mode.damping);
        candidates.push((modes, noise));
    }
    Ok(candidates)
}
