//! The discrete families against the plain formulas.

use estep_em::check::close;
use estep_mixture::faer::{Mat, mat};
use estep_mixture::rand::RngExt;
use estep_mixture::*;

use crate::support::*;

/// Checks one update of a family with independent columns. `probability` is that of one cell, and
/// each of the `parameters` should become the weighted mean of `feature`.
fn assert_textbook_update<F: Family>(
    (family, holes): (F, f64),
    probability: impl Fn(&F, usize, usize, f64) -> f64 + Sync,
    feature: fn(f64) -> f64,
    parameter: impl Fn(&F, usize, usize) -> f64 + Sync,
) {
    let (states, columns) = (family.states(), family.columns());
    let model = Mixture::new(&weights(states), family).unwrap();
    let mut values = model.sample(1301, &mut seeded(1)).unwrap().values;
    if holes > 0.0 {
        punch_holes(&mut values, columns, holes, &mut seeded(2));
    }
    let data = Data::from_rows(&values, columns).unwrap();
    let (log_likelihood, shares) = bayes(data, model.weights(), |row, state| {
        (0..columns)
            .filter(|&j| !row[j].is_nan())
            .map(|j| probability(model.family(), state, j, row[j]).ln())
            .sum()
    });
    on_each_instruction_set(|| {
        let fit = Em::textbook(1).refine(model.clone(), data).unwrap();
        close(fit.trace[0], log_likelihood, 1e-12, "log-likelihood");
        for (state, j) in (0..states).flat_map(|state| (0..columns).map(move |j| (state, j))) {
            let seen = || {
                (0..data.rows())
                    .map(|row| (shares[(row, state)], data.row(row)[j]))
                    .filter(|(_, x)| !x.is_nan())
            };
            let mean = seen().map(|(w, x)| w * feature(x)).sum::<f64>()
                / seen().map(|(w, _)| w).sum::<f64>();
            close(parameter(fit.model.family(), state, j), mean, 1e-11, "parameter");
        }
    });
}

#[test]
fn updates_follow_the_formulas_at_every_size() {
    for (states, columns) in [(1, 1), (3, 7), (5, 67), (9, 2), (17, 5), (27, 3)] {
        let random = &mut seeded(3);
        let mut unit = |columns| {
            Mat::from_fn(states, columns, |_, _| random.random_range(-0.1..1.1f64).clamp(0.0, 1.0))
        };

        let one = |family: &Bernoulli, state, j| family.probabilities()[(state, j)];
        let probability = |family: &Bernoulli, state, j, x| {
            if x == 1.0 { one(family, state, j) } else { 1.0 - one(family, state, j) }
        };
        // With no holes, rows as dense as these are taken four columns at a time.
        for holes in [0.1, 0.0] {
            let family = Bernoulli::new(unit(columns)).unwrap();
            assert_textbook_update((family, holes), probability, |x| x, one);
        }

        let rate = |family: &Poisson, state, j| family.rates()[(state, j)];
        let probability = |family: &Poisson, state, j, x: f64| {
            (1..=x as u32).fold(f64::exp(-rate(family, state, j)), |p, n| {
                p * rate(family, state, j) / f64::from(n)
            })
        };
        assert_textbook_update(
            (Poisson::new(unit(columns) * 9.0).unwrap(), 0.1),
            probability,
            |x| x,
            rate,
        );

        let column = |j: usize| {
            let raw = unit(2 + j) + Mat::from_fn(states, 2 + j, |_, symbol| f64::from(symbol == 0));
            Mat::from_fn(states, 2 + j, |state, symbol| raw[(state, symbol)] / raw.row(state).sum())
        };
        let probability =
            |family: &Categorical, state, j, x: f64| family.probabilities(j)[(state, x as usize)];
        let family = Categorical::new((0..columns).map(column).collect()).unwrap();
        assert_textbook_update(
            (family, 0.1),
            probability,
            |x| f64::from(x == 1.0),
            |family, state, j| probability(family, state, j, 1.0),
        );
    }
}

#[test]
fn huge_counts_keep_their_digits() {
    // Within a few deviations of λ, the density is the normal one up to terms of order 1 / √λ.
    for rate in [1e10f64, 1e15] {
        let x = rate + (2.0 * rate.sqrt()).round();
        let found =
            log_densities(&Poisson::new(mat![[rate]]).unwrap(), Data::from_rows(&[x], 1).unwrap())
                .unwrap()[(0, 0)];
        let normal = -0.5 * ((x - rate).powi(2) / rate + (std::f64::consts::TAU * rate).ln());
        assert!((found - normal).abs() < 1.0 / rate.sqrt(), "{found} against {normal}");
    }
}

#[test]
fn values_outside_the_support_are_refused_with_their_place() {
    let place = |error: Error| match error {
        Error::Value { row, part: Part::Column(column), .. } => (row, column),
        other => panic!("{other}"),
    };
    for bad in [-1.0, 0.5] {
        let (values, em) = ([0.0, 1.0, 1.0, 1.0, 0.0, bad], Em::default());
        let data = Data::from_rows(&values, 2).unwrap();
        assert_eq!(place(Mixture::fit(Bernoulli::start(2), data, &em).unwrap_err()), (2, 1));
        assert_eq!(place(Mixture::fit(Poisson::start(2), data, &em).unwrap_err()), (2, 1));
        assert_eq!(place(Mixture::fit(Categorical::start(2), data, &em).unwrap_err()), (2, 1));
    }
    assert_eq!(
        place(Data::from_rows(&[0.0, f64::NAN, f64::INFINITY, 0.0], 2).unwrap_err()),
        (1, 0)
    );
    let ids = Data::from_rows(&[1e12], 1).unwrap();
    assert!(
        Mixture::fit(Categorical::start(2), ids, &Em::default())
            .unwrap_err()
            .to_string()
            .contains("limit")
    );
}

#[test]
fn the_prior_keeps_structural_zeros_and_creates_none() {
    let start = Mixture::new(&[1.0], Bernoulli::new(mat![[0.0, 1.0, 0.5]]).unwrap()).unwrap();
    let data = Data::from_rows(&[0.0, 1.0, 0.0, 0.0, 1.0, 0.0], 3).unwrap();
    let model = Em::default().refine(start, data).unwrap().model;
    assert!(model.log_likelihood(Data::from_rows(&[0.0, 1.0, 1.0], 3).unwrap()).is_ok());
    for impossible in [[1.0, 1.0, 0.0], [0.0, 0.0, 0.0]] {
        assert_eq!(
            model.predict(Data::from_rows(&impossible, 3).unwrap()),
            Err(Error::Impossible { row: 0 })
        );
    }
}
