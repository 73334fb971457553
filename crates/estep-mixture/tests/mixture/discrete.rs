//! Mixtures of discrete families.

use estep_em::check::close;
use estep_mixture::faer::mat;
use estep_mixture::*;

use crate::support::*;

#[test]
fn an_update_follows_bayes_rule() {
    let model =
        Mixture::new(&weights(3), Poisson::new(mat![[1.0], [3.0], [7.0]]).unwrap()).unwrap();
    let mut values = model.sample(1301, &mut seeded(1)).unwrap().values;
    punch_holes(&mut values, 1, 0.1, &mut seeded(2));
    let data = Data::from_rows(&values, 1).unwrap();
    let (log_likelihood, shares) = bayes(data, model.weights(), |row, state| {
        let rate = model.family().rates()[(state, 0)];
        (1..=row[0] as u32).map(|n| (rate / f64::from(n)).ln()).sum::<f64>() - rate
    });
    on_each_instruction_set(|| {
        let fit = Em::textbook(1).refine(model.clone(), data).unwrap();
        close(fit.trace[0], log_likelihood, 1e-12, "log-likelihood");
        for (state, shares) in shares.col_iter().enumerate() {
            let total: f64 = shares.iter().zip(&values).map(|(share, x)| share * x.max(0.0)).sum();
            close(fit.model.weights()[state], shares.sum() / data.observations(), 1e-11, "weight");
            close(fit.model.family().rates()[(state, 0)], total / shares.sum(), 1e-11, "rate");
        }
    });
}

#[test]
fn weights_must_sum_to_1_but_for_rounding_by_hand() {
    let family = Poisson::new(mat![[1.0], [2.0], [3.0]]).unwrap();
    assert!(
        Mixture::new(&[0.3, 0.3, 0.3], family.clone())
            .unwrap_err()
            .to_string()
            .starts_with("weights: the values sum to 0.9,")
    );
    close(
        Mixture::new(&[0.33, 0.33, 0.33], family).unwrap().weights()[0],
        1.0 / 3.0,
        1e-15,
        "hand-rounded weight",
    );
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
