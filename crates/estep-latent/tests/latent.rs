//! Forecasts, row scores, starts and moves, on Poisson states whose answers are known.

use estep_em::check::close;
use estep_family::faer::{Mat, mat};
use estep_family::parts::{Packed, Past, Stochastic};
use estep_family::{Data, Family, Poisson, Prior, seeded};
use estep_latent::{Assigner, Linkage, Origin, fill, forecast, forecast_quantiles, score_rows};

fn table(probabilities: Mat<f64>) -> Stochastic {
    Stochastic::new("table", probabilities.as_ref()).unwrap()
}

/// P(X ≤ `count`) in a mixture of Poisson distributions, given as (weight, rate).
fn distribution(parts: [(f64, f64); 2], count: f64) -> f64 {
    let mass = |rate: f64, x: i32| (1..=x).fold((-rate).exp(), |p, i| p * rate / f64::from(i));
    let at_most = |rate| (0..=count as i32).map(|x| mass(rate, x)).sum::<f64>();
    parts.iter().map(|&(weight, rate)| weight * at_most(rate)).sum()
}

#[test]
fn a_forecast_follows_the_powers_of_the_transitions() {
    let family = Poisson::new(mat![[2.0], [12.0]]).unwrap();
    let (initial, transitions) = (table(mat![[0.5, 0.5]]), table(mat![[0.9, 0.1], [0.3, 0.7]]));
    let (linkage, past) = (Linkage::new(&initial, Some(&transitions), None), Past::new(&family));
    let origin = Origin { belief: Some(&[0.0, 1.0]), ..Origin::new(&past, 5, &[]) };
    let ahead = forecast(&family, &linkage, &[origin]).unwrap();
    let quantiles = forecast_quantiles(&family, &linkage, origin, &[0.8]).unwrap();
    for step in 0..5 {
        // The chain's second eigenvalue is 0.6, and it spends a quarter of its time in state 1.
        let p = 0.25 + 0.75 * 0.6f64.powi(step as i32 + 1);
        close(ahead.means[(step, 0)], 2.0 + 10.0 * p, 1e-13, "mean");
        close(
            ahead.variances[(step, 0)],
            2.0 + 10.0 * p + 100.0 * p * (1.0 - p),
            1e-13,
            "variance",
        );
        let (parts, count) = ([(1.0 - p, 2.0), (p, 12.0)], quantiles[0][(step, 0)]);
        assert!(distribution(parts, count - 1.0) < 0.8 && distribution(parts, count) >= 0.8);
    }
}

#[test]
fn rows_get_the_means_and_the_masses_of_the_mixture() {
    let (family, weights) = (Poisson::new(mat![[2.0], [12.0]]).unwrap(), table(mat![[0.3, 0.7]]));
    let data = Data::from_rows(&[3.0, f64::NAN], 1).unwrap();
    let linkage = Linkage::new(&weights, None, None);
    let scores = score_rows(&family, &linkage, data, vec![0.0; 2], [&[]; 2]).unwrap();
    let below = |count| distribution([(0.3, 2.0), (0.7, 12.0)], count);
    close(scores.fitted[(0, 0)], 9.0, 1e-13, "fitted value");
    close(scores.jumps[(0, 0)], below(3.0) - below(2.0), 1e-12, "mass");
    assert!(scores.residuals[(0, 0)] < 0.0 && scores.residuals[(1, 0)].is_nan());

    let filled = fill(&family, data, mat![[1.0, 0.0], [0.25, 0.75]].as_ref());
    assert_eq!(filled, mat![[3.0], [9.5]]);
}

#[test]
fn a_start_and_the_best_move_each_find_three_clusters() {
    let values =
        Vec::from_iter((0..90).map(|row| [10.0, 100.0, 200.0][row / 30] + (row % 7) as f64));
    let data = Data::from_rows(&values, 1).unwrap();
    // Two states share the first cluster, and one covers both of the others.
    let family = Poisson::new(mat![[13.0], [13.0], [153.0]]).unwrap();
    let posterior =
        Mat::from_fn(90, 3, |row, k| if row < 30 { [0.5, 0.5, 0.0] } else { [0.0, 0.0, 1.0] }[k]);
    let (packed, prior) = (Packed::new(&family, data).unwrap(), Prior::new(data));
    let assigner =
        Assigner { family: &family, data, packed: &packed, prior: &prior, sequential: false };

    let moves = assigner.moves(&posterior, &[], &mut seeded(0), |_, family| family).unwrap();
    assert!(!moves.settled);
    for found in [&moves.starts[0], &assigner.start(0, &mut seeded(0)).unwrap().1] {
        let mut rates = Vec::from_iter((0..3).map(|state| found.moments(state).means[0]));
        rates.sort_by(f64::total_cmp);
        let is_near = |(rate, centre): (&f64, f64)| (rate - centre).abs() < 2.0;
        assert!(rates.iter().zip([13.0, 103.0, 203.0]).all(is_near), "{rates:?}");
    }
}
