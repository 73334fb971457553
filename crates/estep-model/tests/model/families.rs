//! Fits of the Student, gamma, beta, von Mises and multinomial families, against what is known of each.

use std::f64::consts::PI;

use estep_em::check::{self, close};
use estep_model::estep_mixture::Mixture;
use estep_model::estep_mixture::{Gamma, Gaussian, Student, VonMises};
use estep_model::faer::{Mat, mat};
use estep_model::{
    AnyFamily, AnyModel, Covariance, Data, Described, Diagnostic, Domain, Em, Fit, Model, Result,
    Spec, seeded,
};

use crate::support::case;

fn fit(kind: &str, states: usize, values: &[f64], columns: usize) -> Result<Fit<AnyModel>> {
    Spec::new(kind.parse()?, states).fit(Data::from_rows(values, columns)?, &Em::default())
}

fn field(model: &AnyModel, name: &str) -> Option<Vec<f64>> {
    let mut fields = model.to_parameters().fields.into_iter();
    fields.find(|field| field.spec.name == name).map(|field| field.values)
}

/// With missing cells, and with the means held too, where an M-step is easiest to get wrong.
#[test]
fn no_small_change_of_a_parameter_improves_a_fit() {
    let em = Em::default().prior(false).tolerance(1e-13);
    for (kind, covariance, held) in [
        ("student-mixture", Covariance::Full, None),
        ("student-mixture", Covariance::Diagonal, Some("means")),
        ("gamma-mixture", Covariance::Full, None),
        ("gamma-mixture", Covariance::Full, Some("means")),
        ("beta-mixture", Covariance::Full, None),
        ("beta-mixture", Covariance::Full, Some("means")),
        ("beta-mixture", Covariance::Full, Some("precisions")),
        ("von-mises-mixture", Covariance::Full, None),
        ("von-mises-mixture", Covariance::Full, Some("directions")),
        ("multinomial-mixture", Covariance::Full, None),
    ] {
        let mut case = case(kind);
        (case.spec.covariance, case.spec.states) = (covariance, 2);
        let start = case.start().to_parameters().with_fixed(held.as_slice()).unwrap();
        let best = AnyModel::from_parameters(&start).unwrap().refine(case.data(), &em).unwrap();
        let parameters = best.model.to_parameters();
        for (index, field) in parameters.fields.iter().enumerate().filter(|(_, field)| !field.fixed)
        {
            let mut tried = 0;
            for (at, factor) in (0..field.values.len()).flat_map(|at| [(at, 0.999), (at, 1.001)]) {
                let mut changed = parameters.clone();
                changed.fields[index].values[at] *= factor;
                // Limits and symmetry rule some changes out.
                let Ok(model) = AnyModel::from_parameters(&changed) else { continue };
                let gain = model.log_likelihood(case.data()).unwrap() - best.log_likelihood;
                assert!(gain < 1e-7, "{} {at} gains {gain}", field.spec.name);
                tried += 1;
            }
            assert!(tried > 0 || field.spec.domain == Domain::Covariance);
        }
    }
}

#[test]
fn degrees_of_freedom_are_found_from_cauchy_to_normal() {
    let unit =
        Gaussian::new(Mat::zeros(1, 2), vec![Mat::identity(2, 2)], Covariance::Full).unwrap();
    for (degrees, found) in [(1.0, 0.9..1.1), (5.0, 4.3..5.8), (1000.0, 60.0..1000.1)] {
        let truth = Mixture::new(&[1.0], Student::new(unit.clone(), &[degrees]).unwrap()).unwrap();
        let values = truth.sample(4000, &mut seeded(3)).unwrap().values;
        let fit = fit("student-mixture", 1, &values, 2).unwrap();
        assert!(found.contains(&field(&fit.model, "degrees_of_freedom").unwrap()[0]), "{degrees}");
        assert!(fit.converged() && fit.iterations() < 40, "{} updates", fit.iterations());
    }
}

#[test]
fn states_with_no_variance_are_ordered_and_are_not_copies() {
    let normal = Gaussian::new(mat![[20.0], [0.0]], vec![mat![[1.0]]; 2], Covariance::Full);
    let truth = Mixture::new(&[0.7, 0.3], Student::new(normal.unwrap(), &[1.0; 2]).unwrap());
    let values = truth.unwrap().sample(300, &mut seeded(1)).unwrap().values;
    let fit = fit("student-mixture", 2, &values, 1).unwrap();
    assert!(fit.diagnostics.is_empty() && field(&fit.model, "means").unwrap().is_sorted());
}

#[test]
fn units_and_rotations_change_nothing() {
    let (student, em) = (case("student-hmm"), Em::default().restarts(1).search(false));
    check::unchanged_by_units(student.data(), 1e-3, |data| student.spec.fit(data, &em));

    let best = |kind: &str, change: &dyn Fn(f64) -> f64| {
        let values: Vec<f64> = case(kind).values.into_iter().map(change).collect();
        let positive = values.iter().filter(|x| **x > 0.0).count() as f64;
        (fit(kind, 3, &values, 3).unwrap().log_likelihood, positive)
    };
    let (amounts, positive) = best("gamma-mixture", &|x| x);
    for unit in [1e-8, 1e9] {
        let found = best("gamma-mixture", &|x| x * unit).0;
        close(found + positive * f64::ln(unit), amounts, 1e-7, "other units");
    }
    let turned = best("von-mises-mixture", &|x| (x + 2.0 + PI).rem_euclid(2.0 * PI) - PI).0;
    close(turned, best("von-mises-mixture", &|x| x).0, 1e-7, "turned angles");
}

#[test]
fn only_a_column_with_zeros_has_a_mass_there() {
    let values = [1.0, 0.0, 2.0, 3.0, 4.0, 1.5, 3.5, 2.5];
    let both = fit("gamma-mixture", 1, &values, 2).unwrap();
    let zeros = field(&both.model, "zero_probabilities").unwrap();
    assert!(zeros[0] == 0.0 && (zeros[1] - 0.25).abs() < 1e-3 && both.score().parameters == 5);
    let error = both.model.log_likelihood(Data::from_rows(&[0.0, 1.0], 2).unwrap()).unwrap_err();
    assert!(error.to_string().starts_with("row 0, column 0: 0 is impossible"), "{error}");

    let neither = fit("gamma-mixture", 1, &values[2..], 2).unwrap();
    assert_eq!(
        (field(&neither.model, "zero_probabilities"), neither.score().parameters),
        (None, 4)
    );
}

#[test]
fn a_state_on_tied_values_is_held_up_and_reported() {
    let values: Vec<f64> = (0..200)
        .map(|i| if i % 2 == 0 { 0.75 } else { 0.25 + 0.05 * f64::from(i).sin() })
        .collect();
    for kind in ["student-mixture", "gamma-mixture", "beta-mixture", "von-mises-mixture"] {
        let fit = fit(kind, 2, &values, 1).unwrap();
        check::monotone(&fit);
        assert_eq!(fit.diagnostics, [Diagnostic::Collapsed { state: Some(1), columns: vec![0] }]);
    }
}

#[test]
fn values_that_cannot_be_emitted_are_refused() {
    for (kind, values, columns, start) in [
        ("gamma-hmm", [1.0, -2.0], 1, "row 1, column 0: -2 is not an amount"),
        ("beta-hmm", [0.5, 1.0], 1, "row 1, column 0: 1 is not a share strictly between"),
        ("von-mises-hmm", [1.0, 270.0], 1, "row 1, column 0: 270 is not an angle in radians"),
        ("multinomial-hmm", [1.0, 0.5], 2, "row 0, column 1: 0.5 is not a count"),
        ("multinomial-hmm", [1.0, 2.0], 1, "a multinomial shares a total among two columns"),
    ] {
        let error = fit(kind, 1, &values, columns).unwrap_err().to_string();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn a_forecast_of_angles_goes_the_short_way_round() {
    let angles = VonMises::new(mat![[3.0], [-3.1]], mat![[50.0], [50.0]]).unwrap();
    let mixture = Mixture::new(&[0.5; 2], angles).unwrap();
    let ahead = mixture.forecast(Data::from_rows(&[3.0], 1).unwrap(), 1).unwrap();
    close(ahead.means[(0, 0)], PI - 0.05, 1e-12, "the mean direction");
    assert!(ahead.variances[(0, 0)] < 0.03);
}

/// Raw distances would sort these rows by their largest amount, or by their side of ±π.
#[test]
fn the_first_start_compares_rows_as_the_family_does() {
    let amounts = Gamma::new(mat![[1.0], [30.0], [1e3], [3e4]], Mat::full(4, 1, 8.0)).unwrap();
    let angles = VonMises::new(mat![[PI], [-0.5 * PI], [0.0], [0.5 * PI]], Mat::full(4, 1, 60.0));
    for family in [AnyFamily::new(amounts), AnyFamily::new(angles.unwrap())] {
        let truth = Mixture::new(&[0.25; 4], family).unwrap();
        let sample = truth.sample(400, &mut seeded(1)).unwrap();
        let (data, spec) = (sample.data().unwrap(), Spec::of(&truth.to_parameters()).unwrap());
        let fit = spec.fit(data, &Em::default().restarts(1).search(false)).unwrap();
        assert!(fit.log_likelihood > truth.log_likelihood(data).unwrap(), "{}", spec.kind);
    }
}
