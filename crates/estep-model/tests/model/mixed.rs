//! Groups of columns with families of their own.

use estep_em::check::close;
use estep_model::estep_mixture::Mixture;
use estep_model::estep_mixture::{Categorical, Family, Gaussian, Poisson, Product, log_densities};
use estep_model::faer::mat;
use estep_model::{AnyFamily, Covariance, Data, Described, Em, Entry, Error, Model, Spec, seeded};

use crate::support::case;

/// A symbol, a number, a count and another number.
fn product() -> Product {
    let covariances = vec![mat![[1.0, 0.5], [0.5, 2.0]]; 2];
    let normal = Gaussian::new(mat![[0.0, 10.0], [2.0, 12.0]], covariances, Covariance::Full);
    let symbols = Categorical::new(vec![mat![[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]]]);
    Product::new(vec![
        (vec![3, 1], AnyFamily::new(normal.unwrap())),
        (vec![0], AnyFamily::new(symbols.unwrap())),
        (vec![2], AnyFamily::new(Poisson::new(mat![[1.0], [6.0]]).unwrap())),
    ])
    .unwrap()
}

#[test]
fn the_density_is_the_product_of_those_of_the_groups() {
    let case = case("mixed-mixture");
    let (model, data) = (case.start(), case.data());
    let product: &Product = model.family().unwrap().downcast().unwrap();
    let mut rest = log_densities(product, data).unwrap();
    for (columns, family) in product.groups() {
        let cells = |row| columns.iter().map(move |&column| data.row(row)[column]);
        let values: Vec<f64> = (0..data.rows()).flat_map(cells).collect();
        rest -= log_densities(family, Data::from_rows(&values, columns.len()).unwrap()).unwrap();
    }
    assert!(rest.norm_max() < 1e-11);
}

#[test]
fn gaussian_groups_of_one_column_fit_as_a_diagonal_gaussian_does() {
    let mut case = case("gaussian-hmm");
    case.spec.covariance = Covariance::Diagonal;
    let em = Em::textbook(6).prior(true);
    let whole = case.spec.fit(case.data(), &em).unwrap();
    let mut spec = Spec::new("mixed-hmm".parse().unwrap(), 3);
    spec.groups = [2, 0, 1].map(|j| (Entry::named("gaussian").unwrap(), vec![j])).to_vec();
    let split = spec.fit(case.data(), &em).unwrap();
    assert_eq!(split.score().parameters, whole.score().parameters);
    // Both starts forget their template, but by different routes where cells are missing.
    let [split, whole] =
        [split, whole].map(|fit| Em::default().refine(fit.model, case.data()).unwrap());
    close(split.log_likelihood, whole.log_likelihood, 1e-7, "groups of one column");
}

#[test]
fn the_default_fit_recovers_mixed_columns() {
    let truth = Mixture::new(&[0.4, 0.6], product()).unwrap();
    assert_eq!(truth.family().moments(1).means, [0.1, 0.2, 0.7, 12.0, 6.0, 2.0]);
    let sample = truth.sample(600, &mut seeded(2)).unwrap();
    let data = sample.data().unwrap();
    let fit = Spec::of(&truth.to_parameters()).unwrap().fit(data, &Em::default()).unwrap();
    let gain = fit.log_likelihood - truth.log_likelihood(data).unwrap();
    assert!((0.0..20.0).contains(&gain) && fit.score().parameters == 1 + 10 + 4 + 2, "{gain}");

    let mut spec = Spec::new("mixed-mixture".parse().unwrap(), 2);
    spec.symbols = vec![3, 0, 0, 0];
    let groups = spec.fit(data, &Em::textbook(1)).unwrap().model.to_parameters().groups;
    let groups: Vec<_> = groups.iter().map(|group| (group.family, &group.columns[..])).collect();
    assert_eq!(groups, [("gaussian", &[1, 2, 3][..]), ("categorical", &[0])]);
}

#[test]
fn faults_name_the_column_of_the_data() {
    let data = Data::from_rows(&[0.0, 1.0, 2.0, 3.0, 0.0, 1.0, 2.5, 3.0], 4).unwrap();
    let error = log_densities(&product(), data).unwrap_err();
    assert!(error.to_string().starts_with("row 1, column 2: 2.5 is not a count"), "{error}");

    for (columns, part) in [([0, 1, 1], "twice"), ([0, 1, 3], "column 2 is in no group")] {
        let mut spec = Spec::new("mixed-mixture".parse().unwrap(), 1);
        spec.groups = columns.map(|j| (Entry::named("gaussian").unwrap(), vec![j])).to_vec();
        let error = spec.fit(data, &Em::default()).unwrap_err();
        assert!(
            matches!(&error, Error::Parameter { reason, .. } if reason.contains(part)),
            "{error}"
        );
    }
}

#[test]
fn a_product_keeps_what_its_groups_ask_of_the_model() {
    let counts = Poisson::start(2).with_covariates(3).by_subject(true).erased();
    let symbols = Categorical::start(2).with_durations(true).erased();
    let product = Product::start(vec![(vec![0], counts), (vec![1], symbols)]);
    assert_eq!(
        (product.covariates(), product.is_by_subject(), product.has_durations()),
        (3, true, true)
    );
}
