//! The intervals and the samples of a fitted model.

use super::*;

/// The upper end of the 95% interval of the last step.
fn upper(model: &Structural, data: Data<'_>, inputs: &[f64]) -> f64 {
    let steps = inputs.len() / model.input_columns();
    model.forecast_quantiles(data, steps, inputs, &[0.975]).unwrap()[0][(steps - 1, 0)]
}

#[test]
fn with_a_constant_level_the_interval_is_that_of_a_regression() {
    let random = &mut seeded(0);
    let x = Mat::from_fn(14, 3, |_, j| if j == 0 { 1.0 } else { random.random_range(-1.0..3.0) });
    let y = Mat::from_fn(13, 1, |i, _| 5.0 + x[(i, 1)] - x[(i, 2)] + random.random::<f64>());
    let (past, next) = (x.subrows(0, 13), x.subrows(13, 1));
    let spread = (past.transpose() * past).llt(Side::Lower).unwrap().inverse();
    let estimates = &spread * past.transpose() * &y;
    let variance = (&y - past * &estimates).squared_norm_l2() / 10.0;
    let leverage = (next * &spread * next.transpose())[(0, 0)];
    // The quantile of Student's t with 10 degrees of freedom is from a table.
    let expected = (next * &estimates)[(0, 0)] + 2.228139 * (variance * (1.0 + leverage)).sqrt();

    let inputs = Vec::from_iter((0..14).flat_map(|i| [x[(i, 1)], x[(i, 2)]]));
    let data =
        Data::from_rows(y.col_as_slice(0), 1).unwrap().with_inputs(&inputs[..26], 2).unwrap();
    let start = Structural::new(&Shape::default(), 2).unwrap().with_variance("level", 0.0).unwrap();
    let start = start.fix_variance("level").unwrap();
    // A textbook run ends without the statistics of its last model.
    for em in [Em::default(), Em::textbook(2)] {
        let model = em.refine(start.clone(), data).unwrap().model;
        let saved = Structural::from_parameters(&model.to_parameters()).unwrap();
        close(upper(&saved, data, &inputs[26..]), expected, 1e-6, "the interval");
    }
}

/// A coefficient that drifts with no noise is a diffuse state, whose error the filter knows.
#[test]
fn an_estimated_coefficient_is_as_uncertain_as_a_diffuse_one() {
    for index in [1, 2, 3, 41] {
        let random = &mut seeded(index as u64);
        let mut parameters = model(index, random).to_parameters();
        parameters
            .fields
            .iter_mut()
            .for_each(|field| field.fixed = field.spec.name != "coefficients");
        let start = Structural::from_parameters(&parameters).unwrap();
        let rows = series(&start, &[80], 0.1, random);
        let (data, inputs) = (rows.data().unwrap(), [1.0, -20.0, 30.0]);
        let model = Em::default().refine(start.clone(), data).unwrap().model;

        let field = Structural::FIELDS.iter().find(|spec| spec.name == "drift_variances").unwrap();
        parameters.fields[1] = field.vector(&[0.0]);
        let diffuse = Structural::from_parameters(&parameters).unwrap();
        let ahead = diffuse.forecast_with_inputs(data, 3, &inputs).unwrap();
        let expected = ahead.means[(2, 0)] + 1.959964 * ahead.variances[(2, 0)].sqrt();
        close(upper(&model, data, &inputs), expected, 1e-6, "the interval");

        let mut online = model.online();
        for row in 0..data.rows() {
            online.observe_with_inputs(data.row(row), data.input(row)).unwrap();
        }
        let found = online.forecast_quantiles(3, &inputs, &[0.975]).unwrap();
        close(found[0][(2, 0)], expected, 1e-6, "that of the online filter");
    }
}

#[test]
fn a_sample_starts_where_the_data_did() {
    let random = &mut seeded(0);
    let truth = |t: usize| 300.0 + 2.0 * t as f64 + [9.0, -3.0, 0.0, -6.0][t % 4];
    for transform in [Transform::None, Transform::Log] {
        let values = Vec::from_iter((0..12).map(|t| truth(t) + random.random_range(-0.1..0.1)));
        let (shape, data) =
            (Shape { transform, ..quarterly() }, Data::from_rows(&values, 1).unwrap());
        let model = Structural::fit(&shape, data, &Em::default()).unwrap().model;
        let saved = Structural::from_parameters(&model.to_parameters()).unwrap();
        let mut sampler = saved.sampler();
        for t in 0..5 {
            let drawn = sampler.draw_with_inputs(&[], random).unwrap()[0];
            assert!((drawn - truth(t)).abs() < 1.5, "row {t} is {drawn}");
        }
    }
}

#[test]
fn a_variance_at_zero_still_widens_the_intervals() {
    // The noise alternates, so nothing of it can pass for a change in the level.
    let values = Vec::from_iter((0..20).map(|t| f64::from(t) + 3.0 * f64::from(t % 2)));
    let data = Data::from_rows(&values, 1).unwrap();
    let model = Structural::fit(&Shape::new(Trend::Steady), data, &Em::default()).unwrap().model;
    let [irregular, level] = [0, 1].map(|term| model.variances().nth(term).unwrap().1);
    assert_eq!(level, 0.0);

    // N is the sum of squares that a line leaves of the responses to all shocks, over the irregular.
    let line = Mat::from_fn(20, 2, |t, power| (t as f64).powi(power as i32));
    let hat =
        &line * (line.transpose() * &line).llt(Side::Lower).unwrap().inverse() * line.transpose();
    let mut wider = Structural::new(&Shape::new(Trend::Linear), 0).unwrap();
    for (name, power) in [("level", 0), ("slope", 1)] {
        let response = |t: usize, shock: usize| {
            t.checked_sub(shock).map_or(0.0, |lag| (lag as f64).powi(power))
        };
        let responses = Mat::from_fn(20, 20, response);
        let left = (&responses - &hat * &responses).squared_norm_l2();
        wider = wider.with_variance(name, irregular / left).unwrap();
    }
    let variances =
        wider.with_variance("irregular", irregular).unwrap().forecast(data, 9).unwrap().variances;

    // Two diffuse states and a second variance leave 17 degrees of freedom.
    let width = 2.109816 * (variances[(8, 0)] * 18.0 / 17.0).sqrt();
    let upper = model.forecast_quantiles(data, 9, &[], &[0.975]).unwrap()[0][(8, 0)];
    close(upper - model.forecast(data, 9).unwrap().means[(8, 0)], width, 1e-6, "the width");
}
