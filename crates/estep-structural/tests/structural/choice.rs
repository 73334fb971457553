//! A trend, a transform and seasons that are left to the data.

use super::*;

fn open(periods: &[f64]) -> Shape {
    let seasons = periods.iter().map(|&period| Season::new(period)).collect();
    Shape { seasons, transform: Transform::Auto, ..Shape::new(Trend::Auto) }
}

fn chosen(shape: &Shape, values: &[f64]) -> Shape {
    let fit = Structural::fit(shape, Data::from_rows(values, 1).unwrap(), &Em::default()).unwrap();
    assert!(shape.allows(fit.model.shape()).unwrap());
    fit.model.shape().clone()
}

/// A level from 0 with noise in it and about it, whose slope keeps this share of itself.
fn trend(rows: usize, [mut slope, damping, noise]: [f64; 3], random: &mut Random) -> Vec<f64> {
    let (mut level, mut draw) = (0.0, || random.random_range(-1.0..1.0));
    Vec::from_iter((0..rows).map(|_| {
        level += slope + 0.5 * draw();
        slope = damping * slope + noise * draw();
        level + draw()
    }))
}

fn wave(t: usize, period: f64) -> f64 {
    (TAU * t as f64 / period).sin()
}

#[test]
fn it_finds_the_trend_and_whether_there_is_a_season() {
    let truths = [
        (Trend::Level, [0.0, 0.0, 0.0]),
        (Trend::Steady, [0.5, 1.0, 0.0]),
        (Trend::Linear, [0.0, 1.0, 1.0]),
        (Trend::Damped, [0.0, 0.8, 2.0]),
    ];
    for (truth, slope) in truths {
        let is_found = |&seed: &u64| {
            let (mut values, seasons) = (trend(200, slope, &mut seeded(seed)), seed as usize % 2);
            let size = 5.0 * seasons as f64;
            values.iter_mut().enumerate().for_each(|(t, y)| *y += size * wave(t, 4.0) - 3.0);
            let shape = chosen(&open(&[4.0]), &values);
            (shape.trend, shape.seasons.len()) == (truth, seasons)
        };
        let found = (0..20).filter(is_found).count();
        assert!(found >= 13, "{truth:?} is found {found} times in 20");
    }
}

#[test]
fn it_finds_the_transform_in_any_units() {
    for seed in 0..6 {
        let sums = trend(120, [1.0, 1.0, 0.0], &mut seeded(seed));
        let sums =
            Vec::from_iter(sums.iter().enumerate().map(|(t, y)| 9.0 + y + 5.0 * wave(t, 4.0)));
        for unit in [1e-6, 1e9] {
            let added = Vec::from_iter(sums.iter().map(|y| unit * y));
            let multiplied = Vec::from_iter(sums.iter().map(|y| unit * (y / 30.0).exp()));
            let found = [added, multiplied].map(|values| chosen(&open(&[4.0]), &values));
            let expected =
                [Transform::None, Transform::Log].map(|transform| (Trend::Steady, transform));
            assert_eq!(found.map(|shape| (shape.trend, shape.transform)), expected);
        }
    }
}

#[test]
fn each_season_is_kept_or_dropped_by_itself() {
    let noise = trend(300, [0.0; 3], &mut seeded(0));
    for period in [5.0, 7.5] {
        let values =
            Vec::from_iter(noise.iter().enumerate().map(|(t, y)| y + 3.0 * wave(t, period)));
        let seasons = chosen(&open(&[7.5, 5.0]), &values).seasons;
        assert_eq!(Vec::from_iter(seasons.iter().map(|season| season.period)), [period]);
    }
    // A season is dropped only with an open trend.
    assert_eq!(chosen(&Shape { trend: Trend::Level, ..open(&[5.0]) }, &noise).seasons.len(), 1);
    assert_eq!(chosen(&open(&[365.25]), &days(800, &mut seeded(0))).seasons.len(), 1);
}

#[test]
fn few_rows_or_no_noise_still_give_a_forecast() {
    let ahead = |values: &[f64]| {
        let data = Data::from_rows(values, 1).unwrap();
        let model = Structural::fit(&open(&[12.0]), data, &Em::default()).unwrap().model;
        model.forecast(data, 3).unwrap().means[(2, 0)]
    };
    for rows in 2..30 {
        let values = trend(rows, [0.0; 3], &mut seeded(rows as u64));
        let found = ahead(&Vec::from_iter(values.iter().map(|y| y + 50.0)));
        assert!((found - 50.0).abs() < 8.0, "{found} after {rows} rows");
    }
    let exact: [&dyn Fn(usize) -> f64; 4] =
        [&|_| 0.0, &|t| 5.0 + t as f64, &|t| 1.1f64.powi(t as i32), &|t| 2.0 + wave(t, 12.0)];
    for truth in exact {
        close(ahead(&Vec::from_iter((0..48).map(truth))), truth(50), 1e-6, "the forecast");
    }
}

#[test]
fn values_near_zero_do_not_pass_for_a_logarithm() {
    let random = &mut seeded(0);
    let sold = |_| if random.random_bool(0.3) { random.random_range(1.0..3.0) } else { 1e-6 };
    assert_eq!(chosen(&open(&[]), &Vec::from_iter((0..60).map(sold))).transform, Transform::None);
}

#[test]
fn blank_rows_at_the_ends_change_no_choice() {
    let noise = trend(60, [1.0, 1.0, 0.0], &mut seeded(0));
    let values = Vec::from_iter(noise.iter().enumerate().map(|(t, y)| y + 5.0 * wave(t, 4.0)));
    let padded = [&[f64::NAN; 40][..], &values, &[f64::NAN; 400]].concat();
    assert_eq!(
        chosen(&open(&[4.0]), &padded),
        Shape { seasons: vec![Season::new(4.0)], ..Shape::new(Trend::Steady) }
    );
}

#[test]
fn chunks_give_the_same_choice() {
    let chunks = [0, 1].map(|seed| {
        let sums = trend(80, [1.0, 1.0, 0.0], &mut seeded(seed));
        Rows::new(sums.iter().map(|y| (y / 20.0).exp()).collect(), 1)
    });
    let source = Chunks::new(2, |index| Ok(chunks[index].clone()));
    let found = Structural::fit_from(&open(&[4.0]), &source, &Em::default()).unwrap().model;
    assert_eq!(*found.shape(), Shape { transform: Transform::Log, ..Shape::new(Trend::Steady) });
}

#[test]
fn a_damping_is_learned_and_stops_at_the_ends_of_its_range() {
    let fit = |slope: [f64; 3], seed: u64| {
        let values = trend(400, slope, &mut seeded(seed));
        let (shape, data) = (Shape::new(Trend::Damped), Data::from_rows(&values, 1).unwrap());
        let fit = Structural::fit(&shape, data, &Em::default()).unwrap();
        assert!(fit.converged() && fit.iterations() < 60, "{} updates", fit.iterations());
        fit.model.damping().unwrap()
    };
    for seed in 0..4 {
        close(fit([0.0, 0.85, 1.0], seed), 0.85, 0.08, "the damping");
        assert_eq!(fit([30.0, 1.0, 0.1], seed), 0.99);
    }
}
