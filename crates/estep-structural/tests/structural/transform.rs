//! A model of the logarithm, against the same model of data whose logarithms were taken by hand.

use super::*;

/// A model of the logarithm, the same with no transform, positive data, and their logarithms.
fn pair(index: usize) -> ([Structural; 2], [Rows; 2]) {
    let random = &mut seeded(index as u64);
    let mut plain = model(index, random);
    for (name, variance) in plain.clone().variances() {
        plain = plain.with_variance(name, 1e-4 * variance).unwrap();
    }
    let mut parameters = plain.to_parameters();
    let field = Structural::FIELDS.iter().find(|spec| spec.name == "transformed").unwrap();
    parameters.fields.push(field.named([("log".to_owned(), 1.0)]));
    let logs = series(&plain, &[40, 30], 0.1, random);
    let rows = Rows { values: logs.values.iter().map(|x| x.exp()).collect(), ..logs.clone() };
    ([Structural::from_parameters(&parameters).unwrap(), plain], [rows, logs])
}

#[test]
fn densities_and_forecasts_are_those_of_the_data() {
    for index in [1, 6, 41] {
        let ([model, plain], [rows, logs]) = pair(index);
        let (data, logs) = (rows.data().unwrap(), logs.data().unwrap());
        let sum: f64 = logs.values().iter().filter(|x| !x.is_nan()).sum();
        let expected = plain.log_likelihood(logs).unwrap() - sum;
        close(model.log_likelihood(data).unwrap(), expected, 1e-9, "the log-likelihood");
        let rows = model.predictions(data).unwrap().log_densities;
        close(rows.iter().sum(), expected, 1e-9, "the rows");
        let mut online = model.online();
        for row in 0..40 {
            let found = online.observe_with_inputs(data.row(row), data.input(row)).unwrap();
            assert!(row < 20 || (found - rows[row]).abs() < 1e-9);
        }
        assert!(
            (model.smooth(data).unwrap().means - plain.smooth(logs).unwrap().means).norm_max()
                < 1e-8
        );

        // The moments of exp(x), by the midpoint rule.
        let inputs = data.input(0);
        let normal = plain.forecast_with_inputs(logs, 1, inputs).unwrap();
        let (centre, deviation) = (normal.means[(0, 0)], normal.variances[(0, 0)].sqrt());
        let expect = |of: &dyn Fn(f64) -> f64| -> f64 {
            let term = |z: f64| of((centre + deviation * z).exp()) * (-0.5 * z * z).exp();
            (-100..100).map(|z| 0.1 * term(0.1 * f64::from(z)) / TAU.sqrt()).sum()
        };
        let (ahead, mean) = (model.forecast_with_inputs(data, 1, inputs).unwrap(), expect(&|y| y));
        close(ahead.means[(0, 0)], mean, 1e-9, "the mean");
        close(ahead.variances[(0, 0)], expect(&|y| (y - mean).powi(2)), 1e-7, "the variance");
        let upper = model.forecast_quantiles(data, 1, inputs, &[0.975]).unwrap()[0][(0, 0)];
        close(upper.ln(), centre + 1.959964 * deviation, 1e-8, "the quantile");

        let path = model.sample_posterior(data, &mut seeded(0)).unwrap();
        assert!((path - plain.sample_posterior(logs, &mut seeded(0)).unwrap()).norm_max() < 1e-8);
    }
}

#[test]
fn its_fit_is_that_of_the_logarithms_in_any_units() {
    let ([model, plain], [rows, logs]) = pair(1);
    check::model(&model, rows.data().unwrap());
    let expected = Structural::fit(plain.shape(), logs.data().unwrap(), &Em::default()).unwrap();
    for unit in [1.0, 1e-30] {
        let rows = Rows { values: rows.values.iter().map(|y| y * unit).collect(), ..rows.clone() };
        let fit = Structural::fit(model.shape(), rows.data().unwrap(), &Em::default()).unwrap();
        let sum: f64 = rows.values.iter().filter(|y| !y.is_nan()).map(|y| y.ln()).sum();
        close(fit.log_likelihood + sum, expected.log_likelihood, 1e-6, "the fit");
    }
}

#[test]
fn a_value_that_has_no_logarithm_is_named() {
    let shape = Shape { transform: Transform::Log, ..Shape::default() };
    let data = Data::from_rows(&[3.0, f64::NAN, 4.0, 0.0, 5.0], 1).unwrap();
    let model = Structural::new(&shape, 0).unwrap();
    let mut online = model.online();
    let refusals = [
        Structural::fit(&shape, data, &Em::default()).unwrap_err(),
        model.forecast(data, 1).unwrap_err(),
        data.values().iter().find_map(|&value| online.observe(value).err()).unwrap(),
    ];
    for refusal in refusals {
        assert!(
            refusal.to_string().starts_with("row 3, column 0: a model of the log"),
            "{refusal}"
        );
    }
}
