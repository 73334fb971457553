//! One M-step, against the plain formulas.

use estep_em::check::close;
use estep_family::check::{updated, weighted_rows};
use estep_family::faer::{Mat, mat};
use estep_family::parts::Packed;
use estep_family::rand::RngExt;
use estep_family::scalar::{Independent, Scalar};
use estep_family::*;
use estep_logspace::simd::on_each_instruction_set;

use crate::references::single;

/// Checks one update of a family with independent columns. `probability` is that of one cell, and
/// each of the `parameters` should become the weighted mean of `feature`.
fn assert_textbook_update<F: Family>(
    (family, holes): (F, f64),
    probability: impl Fn(&F, usize, usize, f64) -> f64,
    feature: fn(f64) -> f64,
    parameter: impl Fn(&F, usize, usize) -> f64,
) {
    let (states, columns) = (family.states(), family.columns());
    let (values, shares) = weighted_rows(&family, 1001, holes);
    let data = Data::from_rows(&values, columns).unwrap();
    // As in a model, a row has no weight in a state that cannot emit it.
    let possible = log_densities(&family, data).unwrap();
    let shares = Mat::from_fn(data.rows(), states, |row, k| {
        shares[(row, k)] * f64::from(possible[(row, k)].is_finite())
    });
    on_each_instruction_set(|| {
        let (table, fitted) =
            (log_densities(&family, data).unwrap(), updated(&family, data, &shares));
        for (row, state) in (0..data.rows()).flat_map(|row| (0..states).map(move |k| (row, k))) {
            let cells = data.row(row).iter().enumerate().filter(|cell| !cell.1.is_nan());
            let expected: f64 = cells.map(|(j, &x)| probability(&family, state, j, x).ln()).sum();
            close(table[(row, state)].max(-1e9), expected.max(-1e9), 1e-12, "density");
        }
        for (state, j) in (0..states).flat_map(|state| (0..columns).map(move |j| (state, j))) {
            let seen = || {
                (0..data.rows())
                    .map(|row| (shares[(row, state)], data.row(row)[j]))
                    .filter(|(_, x)| !x.is_nan())
            };
            let mean = seen().map(|(w, x)| w * feature(x)).sum::<f64>()
                / seen().map(|(w, _)| w).sum::<f64>();
            close(parameter(&fitted, state, j), mean, 1e-11, "parameter");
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

/// From each of the `starts`, one update on rows drawn with the `truth` gives parameters that no small change
/// improves.
fn assert_finds_the_maximum<S: Scalar>(truth: [f64; 2], starts: &[[f64; 2]]) {
    let values = weighted_rows(&single::<S>(&truth), 2000, 0.05).0;
    let data = Data::from_rows(&values, 1).unwrap();
    for start in starts {
        let fitted = updated(&single::<S>(start), data, &Mat::ones(2000, 1));
        let [location, spread] = [0, 1].map(|field| fitted.matrix(field)[(0, 0)]);
        assert!((spread / truth[1]).ln().abs() < 0.3, "{spread} for {truth:?}");
        let at = |a: f64, b: f64| {
            log_densities(&single::<S>(&[location * a, spread * b]), data).unwrap().sum()
        };
        let nearby = [at(1.001, 1.0), at(0.999, 1.0), at(1.0, 1.001), at(1.0, 0.999)];
        assert!(
            nearby.iter().all(|&other| other < at(1.0, 1.0)),
            "{location} and {spread} for {truth:?}"
        );
    }
}

#[test]
fn one_update_finds_the_maximum_from_any_start() {
    let starts = [[0.5, 1e-8], [0.5, 1.0], [0.01, 1e15]];
    for truth in [[0.5, 0.05], [3.0, 1.0], [40.0, 20.0], [3e3, 4.0], [1e9, 3.0], [1e6, 1e5]] {
        assert_finds_the_maximum::<NegativeBinomialCell>(truth, &starts);
    }
    for truth in [[2.0, 0.1], [1e-8, 30.0], [5.0, 3e3], [1e9, 1e12]] {
        assert_finds_the_maximum::<GammaCell>(truth, &starts);
    }
    for truth in [[0.3, 0.8], [0.9, 40.0], [1e-9, 3e9], [0.5, 1e12]] {
        assert_finds_the_maximum::<BetaCell>(truth, &starts);
    }
    assert_finds_the_maximum::<VonMisesCell>([2.0, 4.0], &starts);
}

#[test]
fn small_samples_have_known_estimates() {
    fn fitted<S: Scalar>(start: Independent<S>, values: &[f64]) -> [f64; 2] {
        let family =
            updated(&start, Data::from_rows(values, 1).unwrap(), &Mat::ones(values.len(), 1));
        [0, 1].map(|field| family.matrix(field)[(0, 0)])
    }
    // Counts that vary less than Poisson counts do.
    assert_eq!(
        fitted(single::<NegativeBinomialCell>(&[1.0; 2]), &[4.0, 5.0, 5.0, 6.0]),
        [5.0, 1e15]
    );
    // From SciPy's `beta.fit`.
    let [mean, precision] =
        fitted(single::<BetaCell>(&[0.5, 2.0]), &[0.12, 0.31, 0.25, 0.58, 0.44, 0.09, 0.37]);
    close(mean, 0.3070064275, 1e-9, "mean");
    close(precision, 7.33365447, 1e-8, "precision");
}

/// The ties are too few to show the prior a resolution, so the limit of the arithmetic is the only floor.
#[test]
fn a_state_on_a_few_tied_values_has_collapsed() {
    fn diagnostics<S: Scalar>() -> Vec<Diagnostic> {
        let value = |row: u32| if row < 10 { 0.03 } else { 0.5 + 0.3 * f64::from(row).sin() };
        let values: Vec<f64> = (0..200).map(value).collect();
        let (data, weights) = (
            Data::from_rows(&values, 1).unwrap(),
            Mat::from_fn(200, 2, |row, k| f64::from((row < 10) == (k == 1))),
        );
        let (start, prior) = (Independent::<S>::start(2).build(data).unwrap(), Prior::new(data));
        let sums = Packed::new(&start, data).unwrap().statistics(&start, data, weights.as_ref());
        start.update(&sums, Some(&prior)).unwrap().assess(&sums, &prior).diagnostics
    }
    for found in
        [diagnostics::<BetaCell>(), diagnostics::<GammaCell>(), diagnostics::<VonMisesCell>()]
    {
        assert_eq!(found, [Diagnostic::Collapsed { state: Some(1), columns: vec![0] }]);
    }
}

#[test]
fn histograms_of_parts_with_other_counts_merge() {
    let family = NegativeBinomial::new(mat![[30.0, 1e7]], mat![[2.0, 5.0]]).unwrap();
    let (values, weights) = weighted_rows(&family, 900, 0.1);
    let data = Data::from_rows(&values, 2).unwrap();
    let of_rows = |rows: std::ops::Range<usize>| {
        let part = data.slice(rows.clone()).unwrap();
        Packed::new(&family, part).unwrap().statistics(&family, part, weights.get(rows, ..))
    };
    let mut merged = of_rows(0..7);
    merged.merge(of_rows(7..900));
    let [split, whole] = [merged, of_rows(0..900)].map(|sums| family.update(&sums, None).unwrap());
    (0..2).for_each(|j| close(split.shapes()[(0, j)], whole.shapes()[(0, j)], 1e-6, "shape"));
}

#[test]
fn bad_parameters_and_counts_are_refused() {
    for (means, shapes) in [(-1.0, 1.0), (1.0, 0.0), (f64::NAN, 1.0), (1.0, f64::INFINITY)] {
        assert!(NegativeBinomial::new(mat![[means]], mat![[shapes]]).is_err());
    }
    assert!(NegativeBinomial::new(mat![[1.0, 2.0]], mat![[1.0]]).is_err());
    let error = log_densities(
        &single::<NegativeBinomialCell>(&[1.0; 2]),
        Data::from_rows(&[1.0, -2.0], 1).unwrap(),
    );
    assert!(error.unwrap_err().to_string().starts_with("row 1, column 0: -2 is not a count"));
}
