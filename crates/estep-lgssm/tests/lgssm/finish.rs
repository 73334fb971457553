//! Fits whose optimum has singular noise, and the first state on its floor.

use estep_lgssm::faer::{Mat, Side};
use estep_lgssm::{Covariance, Data, Em, Lgssm, System};

/// A trend, a slow wave and a growing season, with little noise.
fn quarters() -> Vec<f64> {
    let value = |row: usize| {
        let (t, noise) = (row as f64, (row.pow(3) % 1009 * 7919 % 1009) as f64 / 1009.0 - 0.5);
        let season = (0.3 + 0.003 * t) * [1.0, 0.0, -1.2, 0.2][row % 4];
        0.02 * t + 0.3 * (t / 12.0).sin() + season + 0.2 * noise
    };
    (0..120).map(value).collect()
}

/// Whether P keeps this share of its floor, for one sequence of one column.
fn keeps(system: &System, share: f64) -> bool {
    let (a, q) = (&system.transition, &system.transition_noise);
    let earlier = (1..a.nrows()).fold(q.clone(), |sum, _| q + a * sum * a.transpose());
    let left: Mat<f64> = &system.initial_covariance - (q * 0.9 + earlier * 0.1) * share;
    left.self_adjoint_eigenvalues(Side::Lower).unwrap()[0] > -1e-12
}

#[test]
fn a_seasonal_series_converges_to_one_optimum_in_any_units() {
    let fit = |scale: f64| {
        let values: Vec<f64> = quarters().iter().map(|value| scale * (value + 3.0)).collect();
        let data = Data::from_rows(&values, 1).unwrap();
        let fit = Lgssm::fit(Lgssm::start(7, Covariance::Full), data, &Em::default()).unwrap();
        assert!(fit.converged() && fit.iterations() < 500, "{:?}", (fit.stop, fit.iterations()));
        assert!(keeps(fit.model.system(), 0.999));
        fit.log_likelihood + 120.0 * scale.ln()
    };
    let (small, large) = (fit(1.0), fit(1e3));
    assert!((small - large).abs() < 2e-3, "{small} and {large}");
}

#[test]
fn plain_updates_climb_along_the_floor_of_the_first_state() {
    let values = quarters();
    let em =
        Em::default().accelerate(false).restarts(1).search(false).tolerance(0.0).iterations(200);
    let fit =
        Lgssm::fit(Lgssm::start(3, Covariance::Full), Data::from_rows(&values, 1).unwrap(), &em)
            .unwrap();
    assert!(fit.trace.is_sorted());
    assert!(keeps(fit.model.system(), 0.999) && !keeps(fit.model.system(), 1.001));
}
