//! Bad parameters and bad data are refused by name.

use estep_lgssm::Part;
use estep_lgssm::faer::{Mat, mat};
use estep_lgssm::{Covariance, Data, Em, Error, Lgssm, Model, Noise, Result, Ssid, System, seeded};

use crate::cases;

#[track_caller]
fn assert_refused<T>(result: Result<T>, words: &str) {
    let message = result.err().expect("it was accepted").to_string();
    assert!(message.contains(words), "{message}");
}

fn system() -> System {
    cases::system(2, 2, 1, Covariance::Full, &mut seeded(40))
}

#[test]
fn bad_parameters() {
    let refused = |change: &dyn Fn(&mut System), words| {
        let mut system = system();
        change(&mut system);
        assert_refused(Lgssm::new(system), words);
    };
    refused(&|s| s.transition = Mat::zeros(2, 3), "transition: it is 2 × 3");
    refused(&|s| s.transition = Mat::zeros(0, 0), "transition: 0 states");
    refused(&|s| s.observation = Mat::zeros(0, 2), "observation: it has no rows");
    refused(
        &|s| s.observation[(1, 0)] = f64::NAN,
        "observation: it holds a value that is not finite",
    );
    refused(&|s| s.initial_mean = vec![0.0], "initial_mean: its length is 1, not 2");
    refused(&|s| s.observation_input = Some(Mat::zeros(2, 2)), "observation_input: it is 2 × 2");
    refused(
        &|s| s.transition_noise = mat![[1.0, 0.5], [0.4, 1.0]],
        "transition_noise: it is not symmetric",
    );
    refused(
        &|s| s.initial_covariance = mat![[1e-20, 2.0], [2.0, 1e20]],
        "initial_covariance: it is not positive",
    );
    refused(
        &|s| s.observation_noise = Noise::Full(mat![[0.0, 0.1], [0.1, 1.0]]),
        "observation_noise: it is not positive",
    );
    refused(
        &|s| s.observation_noise = Noise::Diagonal(vec![1.0, -1e-30]),
        "observation_noise: variance 1 is negative",
    );
    // A singular matrix that was rounded by hand is slightly indefinite.
    assert!(
        Lgssm::new(System { transition_noise: mat![[0.3333333, 0.5], [0.5, 0.75]], ..system() })
            .is_ok()
    );
}

#[test]
fn bad_data() {
    let model = Lgssm::new(system()).unwrap();
    let bare = Data::from_rows(&[1.0, 2.0, 3.0, 5.0], 2).unwrap();
    let data = bare.with_inputs(&[0.0, 1.0], 1).unwrap();
    let fit =
        |states, data| Lgssm::fit(Lgssm::start(states, Covariance::Full), data, &Em::default());
    assert_refused(model.filter(bare), "the model has 1 inputs, but the data have 0");
    assert_refused(model.smooth(Data::from_rows(&[1.0], 1).unwrap()), "2 columns");
    assert_refused(model.score(data.with_weights(&[1.0, 2.0]).unwrap()), "weights");
    assert_refused(fit(1, data.with_labels(&[None, Some(0)]).unwrap()), "labels");
    assert_refused(Lgssm::ssid(data.with_weights(&[1.0, 2.0]).unwrap(), 1), "weights");
    assert_refused(fit(0, data), "states");
    assert_refused(Lgssm::fit(Lgssm::start(1, Covariance::Tied), data, &Em::default()), "tied");
    assert_refused(Noise::nearest(mat![[1.0]], Covariance::Tied), "tied");
    assert_refused(fit(1_000_000_000, data), "states");
    assert_refused(Ssid::new(1).lag(1).identify(data), "lag");
    assert_refused(Em::default().temperature(0.5).refine(model.clone(), data), "temperature");
    assert_refused(model.forecast(data, 3), "inputs");
    assert_refused(model.sample(3, &mut seeded(0)), "inputs");
    let missing = model.forecast_with_inputs(data, 2, &[0.0, f64::NAN]).unwrap_err();
    assert!(matches!(missing, Error::Value { row: 3, part: Part::Input(0), .. }), "{missing}");
}

#[test]
fn a_refused_row_leaves_the_online_filter_as_it_was() {
    let model = Lgssm::new(system()).unwrap();
    let (mut online, mut undisturbed) = (model.online(), model.online());
    for t in 0..100 {
        assert_refused(online.observe_with_inputs(&[1.0], &[0.0]), "2 columns");
        assert_refused(online.observe_with_inputs(&[1.0, f64::INFINITY], &[0.0]), "column 1");
        assert_refused(online.observe(&[1.0, 2.0]), "inputs");
        assert_refused(online.observe_with_inputs(&[f64::NAN, 1e300], &[0.0]), "limit");
        let [found, expected] = [&mut online, &mut undisturbed]
            .map(|filter| filter.observe_with_inputs(&[f64::from(t), 1.0], &[0.5]).unwrap());
        assert!((found - expected).abs() < 1e-11 * expected.abs());
    }
}

#[test]
fn overflow_is_an_error() {
    let model =
        Lgssm::new(System::new(mat![[3.0]], mat![[1.0]], mat![[1.0]], Noise::Spherical(1.0)))
            .unwrap();
    let mut values = vec![f64::NAN; 1000];
    values[0] = 1.0;
    let data = Data::from_rows(&values, 1).unwrap();
    assert_refused(model.smooth(data), "range");
    assert_refused(Em::default().refine(model.clone(), data), "range");
    assert_refused(model.forecast(Data::from_rows(&[1.0], 1).unwrap(), 1000), "range");
    assert_refused(model.sample(1000, &mut seeded(0)), "range");
    assert_refused(model.sample(usize::MAX, &mut seeded(0)), "limit");
}
