//! When to stop: a small gain is not enough, since many small gains may follow.

/// The fewest updates after which [`has_converged`] can be true while the objective still rises: two
/// windows of two updates.
pub(crate) const FEWEST_UPDATES: usize = 4;

/// Whether the objective is within `tolerance` nats of its limit.
///
/// If the gains over the last two windows were g₀ and g₁, and go on shrinking by r = g₁ / g₀, then
/// g₁ / (1 − r) covers the last window and all that is to come (Aitken). Gains that do not shrink
/// never count as convergence. The windows widen as the run goes on, to average over the bursts of acceleration.
pub(crate) fn has_converged(trace: &[f64], tolerance: f64) -> bool {
    let last = trace.len() - 1;
    if last >= 1 && trace[last] <= trace[last - 1] {
        return true;
    }
    let window = 2 * (1 + last / 16);
    if last < 2 * window {
        return false;
    }
    let recent = trace[last] - trace[last - window];
    let earlier = trace[last - window] - trace[last - 2 * window];
    recent < tolerance * (1.0 - recent / earlier)
}

/// Whether the objective would stay below `target` even if it kept its recent pace for all the updates
/// that are `left`.
pub(crate) fn is_out_of_reach(trace: &[f64], target: f64, left: usize) -> bool {
    matches!(trace, [.., a, _, c] if c + 0.5 * (c - a) * (left as f64) < target)
}

#[cfg(test)]
mod tests {
    use super::has_converged;

    /// The distance from the limit at which a geometric approach is stopped.
    fn shortfall(rate: f64, tolerance: f64) -> f64 {
        let trace: Vec<f64> = (0..100_000).map(|t| -rate.powi(t)).collect();
        let stop = (1..trace.len()).find(|&t| has_converged(&trace[..=t], tolerance));
        -trace[stop.unwrap()]
    }

    #[test]
    fn slow_progress_is_not_convergence() {
        // At 0.9999 every single gain is below the tolerance from the start.
        for rate in [0.5, 0.99, 0.9999] {
            let shortfall = shortfall(rate, 1e-3);
            assert!((1e-5..1e-3).contains(&shortfall), "{rate}: {shortfall}");
        }
    }

    #[test]
    fn leaving_a_saddle_is_not_convergence() {
        let trace: Vec<f64> = (0..50).map(|t| 1e-9 * 1.01f64.powi(t)).collect();
        assert!((1..50).all(|t| !has_converged(&trace[..=t], 1e-3)));
    }
}
