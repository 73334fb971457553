//! Known states, the online filter, mixture emissions, and states that cannot be reached.

use estep_em::check::close;
use estep_hmm::faer::{Mat, mat};
use estep_hmm::*;

use crate::support::{assert_near, chain, left_to_right, normals, sticky};

#[test]
fn with_all_states_known_the_fit_is_counting() {
    let sample =
        normals(chain(3, &mut seeded(1), sticky), 0.5).sample(6000, &mut seeded(2)).unwrap();
    // Reversed, so that sorting the states by their means would show.
    let states: Vec<usize> = sample.states.iter().map(|state| 2 - state).collect();
    let labels: Vec<_> = states.iter().copied().map(Some).collect();
    let data = sample.data().unwrap().with_labels(&labels).unwrap();
    let model = Hmm::fit(Gaussian::start(3, Covariance::Full), data, &Em::default().prior(false))
        .unwrap()
        .model;
    for i in 0..3 {
        let emitted: Vec<f64> =
            sample.values.iter().zip(&states).filter(|(_, s)| **s == i).map(|(x, _)| *x).collect();
        close(
            model.family().means()[(i, 0)],
            emitted.iter().sum::<f64>() / emitted.len() as f64,
            1e-12,
            "mean",
        );
        let next: Vec<usize> =
            states.windows(2).filter(|pair| pair[0] == i).map(|pair| pair[1]).collect();
        for j in 0..3 {
            let share = next.iter().filter(|&&state| state == j).count() as f64 / next.len() as f64;
            close(model.chain().transitions()[(i, j)], share, 1e-12, "transition");
        }
    }
}

#[test]
fn a_few_labels_name_the_states_of_long_data() {
    let sample =
        normals(chain(3, &mut seeded(1), sticky), 4.0).sample(30_000, &mut seeded(3)).unwrap();
    let labels: Vec<_> = sample
        .states
        .iter()
        .enumerate()
        .map(|(row, state)| (row % 1000 == 7).then_some([1, 2, 0][*state]))
        .collect();
    let data = sample.data().unwrap().with_labels(&labels).unwrap();
    let model = Hmm::fit(Gaussian::start(3, Covariance::Full), data, &Em::default()).unwrap().model;
    assert_near(&model.family().means().to_owned(), &mat![[8.0], [0.0], [4.0]], 0.05, "means");
}

#[test]
fn bad_labels_weights_and_inputs_are_refused_by_name() {
    let model = normals(chain(2, &mut seeded(1), sticky), 1.0);
    let data = Data::from_rows(&[0.0, 1.0], 1).unwrap();
    let message =
        |data: Result<Data<'_>>| model.log_likelihood(data.unwrap()).unwrap_err().to_string();
    assert!(
        message(data.with_labels(&[None, Some(2)]))
            .starts_with("row 1, label: there is no state 2")
    );
    assert!(message(data.with_weights(&[1.0, 2.0])).contains("weights"));
    assert!(message(data.with_inputs(&[1.0, 2.0], 1)).contains("inputs"));
    assert!(
        Hmm::fit(Poisson::start(1_000_000_000), data, &Em::default())
            .unwrap_err()
            .to_string()
            .contains("limit")
    );
}

#[test]
fn the_online_filter_matches_the_batch_and_survives_errors() {
    let family = Bernoulli::new(mat![[0.9, 0.1, 0.0], [0.2, 0.7, 0.0], [0.5, 0.5, 0.0]]).unwrap();
    let model = Hmm::new(chain(3, &mut seeded(4), sticky), family).unwrap();
    let mut sample = model.sample(400, &mut seeded(5)).unwrap();
    sample.values.iter_mut().step_by(7).for_each(|value| *value = f64::NAN);
    let (data, mut online, mut total) = (sample.data().unwrap(), model.online(), 0.0);
    let batch = model.filter(data).unwrap();
    for row in 0..400 {
        assert_eq!(online.observe(&[0.0, 0.0, 1.0]), Err(Error::Impossible { row }));
        assert!(
            matches!(online.observe(&[0.0, 3.0, 0.0]), Err(Error::Value { row: at, .. }) if at == row)
        );
        total += online.observe(data.row(row)).unwrap();
        (0..3).for_each(|k| close(online.belief()[k], batch[(row, k)], 1e-14, "belief"));
    }
    close(total, model.log_likelihood(data).unwrap(), 1e-13, "sum of predictive densities");
    let [live, whole] = [online.forecast(3), model.forecast(data, 3)].map(Result::unwrap);
    assert_near(&live.means, &whole.means, 1e-14, "forecast");
    assert!(online.forecast(usize::MAX).is_err());
}

#[test]
fn mixture_emissions_equal_an_hmm_over_the_components() {
    let (outer, weights) =
        (chain(2, &mut seeded(6), sticky), mat![[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]]);
    let components = Poisson::new(Mat::from_fn(6, 2, |component, column| {
        1.0 + ((component * 5 + column * 3) % 7) as f64
    }))
    .unwrap();
    let nested =
        Hmm::new(outer.clone(), MixtureOf::new(weights.clone(), components.clone()).unwrap())
            .unwrap();
    let weight = |c: usize| weights[(c / 3, c % 3)];
    let initial: Vec<f64> = (0..6).map(|c| outer.initial()[c / 3] * weight(c)).collect();
    let transitions = Mat::from_fn(6, 6, |a, b| outer.transitions()[(a / 3, b / 3)] * weight(b));
    let flat = Hmm::new(Chain::new(&initial, transitions).unwrap(), components).unwrap();

    let mut sample = nested.sample(2001, &mut seeded(7)).unwrap();
    sample.values[10..15].fill(f64::NAN);
    let data = sample.data().unwrap().with_lengths(&[1, 2000]).unwrap();
    let (nested, flat) = (
        Em::textbook(1).refine(nested, data).unwrap(),
        Em::textbook(1).refine(flat, data).unwrap(),
    );
    close(nested.trace[0], flat.trace[0], 1e-13, "log-likelihood");
    assert_near(
        &nested.model.family().components().rates().to_owned(),
        &flat.model.family().rates().to_owned(),
        1e-11,
        "rates",
    );
}

#[test]
fn states_out_of_reach_keep_their_parameters_and_zeros() {
    // Sequences of two rows reach state 2 last and the later ones never.
    for states in [4, 20] {
        let chain = chain(states, &mut seeded(8), left_to_right);
        let rates = Mat::from_fn(states, 1, |state, _| 1.0 + (state % 4) as f64);
        let model = Hmm::new(chain, Poisson::new(rates.clone()).unwrap()).unwrap();
        let values: Vec<f64> = (0..2000).map(|t| f64::from(t % 7)).collect();
        let data = Data::from_rows(&values, 1).unwrap().with_lengths(&[2; 1000]).unwrap();
        let fitted = Em::textbook(3).prior(true).refine(model.clone(), data).unwrap().model;
        assert_eq!(fitted.family().rates().get(3.., ..), rates.get(3.., ..));
        let [before, after] = [&model, &fitted].map(|model| model.chain().transitions());
        assert_eq!(after.get(2.., ..), before.get(2.., ..));
        assert_eq!((after[(1, 0)], fitted.chain().initial()[2]), (0.0, 0.0));
        assert_eq!(fitted.smooth(data).unwrap().col(3).sum(), 0.0);
    }
}
