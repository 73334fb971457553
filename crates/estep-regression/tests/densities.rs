//! A regression gives each row the density of the plain family that has the row's mean.

use estep_em::check::close;
use estep_family::check::{updated, weighted_rows};
use estep_family::faer::{Mat, mat};
use estep_family::*;
use estep_gaussian::{Gaussian, Student};
use estep_logspace::simd::on_each_instruction_set;
use estep_regression::{Glm, Linear, LinearNoise, Response};

/// `plain` gives the family of one state, from the row's inputs and then the rows before it.
#[track_caller]
fn assert_has_the_plain_densities<P: Family>(
    family: &impl Family,
    data: Data<'_>,
    plain: impl Fn(usize, &[f64]) -> P,
) {
    on_each_instruction_set(|| {
        let table = log_densities(family, data).unwrap();
        for (first, row) in
            data.sequences().flat_map(|rows| rows.clone().map(move |row| (rows.start, row)))
        {
            let before =
                (first..row).rev().take(family.lags()).flat_map(|earlier| data.row(earlier));
            let regressors: Vec<f64> = data.input(row).iter().chain(before).copied().collect();
            let lacks_lags = row - first < family.lags() || regressors.iter().any(|x| x.is_nan());
            let alone = Data::from_rows(data.row(row), data.columns()).unwrap();
            for state in 0..family.states() {
                let expected = || log_densities(&plain(state, &regressors), alone).unwrap()[(0, 0)];
                close(
                    table[(row, state)],
                    if lacks_lags { 0.0 } else { expected() },
                    1e-9,
                    "density",
                );
            }
        }
    });
}

/// a + B u for one state, as a row.
fn predicted(
    intercepts: Mat<f64>,
    coefficients: Mat<f64>,
    state: usize,
    regressors: &[f64],
) -> Mat<f64> {
    let terms =
        |j: usize| coefficients.row(j).iter().zip(regressors).map(|(b, u)| b * u).sum::<f64>();
    Mat::from_fn(1, intercepts.ncols(), |_, j| intercepts[(state, j)] + terms(j))
}

/// Fits a few updates to rows from `source`, with gaps and two inputs, and lends `test` the result.
fn with_fitted<F: Family>(source: &impl Family, start: Blueprint<F>, test: impl Fn(&F, Data<'_>)) {
    let (values, weights) = weighted_rows(source, 301, 0.04);
    let inputs: Vec<f64> = (0..602).map(|cell| f64::from(cell * cell).sin()).collect();
    let data = Data::from_rows(&values, 3).unwrap().with_inputs(&inputs, 2).unwrap();
    let data = data.with_lengths(&[100, 1, 200]).unwrap();
    test(
        &(0..3).fold(start.build(data).unwrap(), |family, _| updated(&family, data, &weights)),
        data,
    );
}

fn counts() -> Poisson {
    Poisson::new(mat![[1.0, 9.0, 40.0], [5.0, 3.0, 20.0]]).unwrap()
}

fn normal<F: LinearNoise>(family: &Linear<F>, state: usize, regressors: &[f64]) -> Gaussian {
    let means = predicted(family.intercepts(), family.coefficients(state), state, regressors);
    Gaussian::new(means, vec![family.noise().normal().covariance(state)], Covariance::Full).unwrap()
}

#[test]
fn linear_states_are_their_noise_about_the_prediction() {
    for (structure, lags) in
        [(Covariance::Full, 0), (Covariance::Diagonal, 2), (Covariance::Vve, 1)]
    {
        with_fitted(
            &counts(),
            Linear::start(Gaussian::start(2, structure), lags),
            |family, data| {
                assert_has_the_plain_densities(family, data, |state, at| normal(family, state, at));
            },
        );
        with_fitted(
            &counts(),
            Linear::start(Student::start(2, structure), lags),
            |family, data| {
                assert_has_the_plain_densities(family, data, |state, at| {
                    let degrees = family.noise().degrees_of_freedom()[state];
                    Student::new(normal(family, state, at), &[degrees]).unwrap()
                });
            },
        );
    }
}

fn assert_has_the_plain_response(family: &Glm, data: Data<'_>, response: Response) {
    let means = |state, at: &[f64], link: fn(f64) -> f64| {
        let predictors = predicted(family.intercepts(), family.coefficients(state), state, at);
        Mat::from_fn(1, data.columns(), |_, j| link(predictors[(0, j)]))
    };
    match response {
        Response::Bernoulli => assert_has_the_plain_densities(family, data, |state, at| {
            Bernoulli::new(means(state, at, |logit| 1.0 / (1.0 + (-logit).exp()))).unwrap()
        }),
        Response::Poisson => assert_has_the_plain_densities(family, data, |state, at| {
            Poisson::new(means(state, at, f64::exp)).unwrap()
        }),
        _ => assert_has_the_plain_densities(family, data, |state, at| {
            let shapes =
                Mat::from_fn(1, data.columns(), |_, j| family.shapes()[state * data.columns() + j]);
            NegativeBinomial::new(means(state, at, f64::exp), shapes).unwrap()
        }),
    }
}

#[test]
fn generalised_linear_states_are_their_response_at_its_mean() {
    let test = |response| {
        move |family: &Glm, data: Data<'_>| assert_has_the_plain_response(family, data, response)
    };
    for response in [Response::Poisson, Response::NegativeBinomial] {
        with_fitted(&counts(), Glm::start(2, response), test(response));
    }
    let bits = Bernoulli::new(Mat::full(2, 3, 0.3)).unwrap();
    with_fitted(&bits, Glm::start(2, Response::Bernoulli), test(Response::Bernoulli));
}

#[test]
fn extreme_counts_and_shapes_keep_their_digits() {
    let counts = [0.0, 1.0, 7.0, 8.0, 500.0, 1.000001e9, 1e9, 3e9, 0.0];
    let inputs = [0.3, -20.0, 2.0, 2.0, 6.2, 1e9_f64.ln(), 1e9_f64.ln(), 21.0, 9.0];
    let data = Data::from_rows(&counts, 1).unwrap().with_inputs(&inputs, 1).unwrap();
    // The input is an offset, so it is the logarithm of the mean.
    let of = |response| Glm::start_with_offset(1, response).build(data).unwrap();
    assert_has_the_plain_response(&of(Response::Poisson), data, Response::Poisson);
    for shape in [1e-8, 0.5, 7.5, 300.0, 1e15] {
        let mut parameters = of(Response::NegativeBinomial).to_parameters();
        parameters.fields.last_mut().unwrap().values[0] = shape;
        let family = Glm::from_parameters(&parameters).unwrap();
        assert_has_the_plain_response(
            &family,
            data.slice(0..5).unwrap(),
            Response::NegativeBinomial,
        );
    }
}
