//! The 14 structures of a covariance, and the choice among them.

use estep_em::check::{self, close};
use estep_model::{
    AnyModel, Chunks, Covariance, Data, Dataset, Described, Em, Fit, Rows, Selection, Spec,
};

/// Three clusters of 50 rows, which take turns.
fn rows() -> Vec<f64> {
    let row = |i: u32| {
        let (k, i) = (f64::from(i % 3), f64::from(i));
        let u = [1.0, 2.0, 3.0]
            .map(|j| ((i * i + 1.0) * j).sin() + (i * (j + 0.5) * (i % 7.0 + 1.0)).sin());
        [
            3.0 * k + (1.0 + k) * u[0] + 0.5 * u[1],
            4.0 * f64::from(k == 1.0) + u[1] + (k - 1.0) * u[0],
            2.0 * f64::from(k == 2.0) + (1.5 - 0.5 * k) * u[2] + 0.3 * u[0],
        ]
    };
    (0..150).flat_map(row).collect()
}

fn spec(states: usize, covariance: Covariance) -> Spec {
    Spec::new("gaussian-mixture".parse().unwrap(), states).with_covariance(covariance)
}

/// EM from the clusters that made the rows.
fn from_truth(values: &[f64], covariance: Covariance, em: &Em) -> Fit<AnyModel> {
    let (data, labels) = (Data::from_rows(values, 3).unwrap(), [0, 1, 2].map(Some).repeat(50));
    let start =
        spec(3, covariance).fit(data.with_labels(&labels).unwrap(), &Em::textbook(5).prior(true));
    start.unwrap().model.refine(data, em).unwrap()
}

#[test]
fn each_form_agrees_with_mclust() {
    // From `me` and `nMclustParams` of mclust 6, at a tolerance of 1e-13. Its VVE stops short, at
    // -880.59719; the value here is that of SciPy's BFGS on the likelihood itself.
    let expected = [
        ("VVV", 29, -876.50328),
        ("VVI", 20, -912.21917),
        ("EEE", 17, -921.11080),
        ("VII", 14, -956.31037),
        ("EII", 12, -960.63084),
        ("EEI", 14, -939.53353),
        ("VEI", 16, -935.77706),
        ("EVI", 18, -912.29457),
        ("VEE", 19, -916.72843),
        ("EVE", 21, -882.11151),
        ("VVE", 23, -880.41839),
        ("EEV", 23, -903.09261),
        ("VEV", 25, -901.51987),
        ("EVV", 27, -879.02843),
    ];
    for (covariance, (code, parameters, log_likelihood)) in
        Covariance::ALL.into_iter().zip(expected)
    {
        let fit = from_truth(&rows(), covariance, &Em::default().tolerance(1e-11));
        assert_eq!((covariance.code(), fit.score().parameters), (code, parameters));
        close(fit.log_likelihood, log_likelihood, 1e-7, code);
    }
}

#[test]
fn no_form_falls_in_odd_units_or_on_its_floor() {
    let changed = |change: &dyn Fn(usize, &[f64]) -> [f64; 3]| -> Vec<f64> {
        rows().chunks(3).enumerate().flat_map(|(i, row)| change(i, row)).collect()
    };
    let tables = [
        changed(&|_, x| [1e-8 * x[0], 1e9 * x[1], 1e9 + x[2]]),
        changed(&|_, x| [x[0], 7.0, x[2]]),
        changed(&|_, x| [x[0], x[1], x[0] - 2.0 * x[1]]),
        changed(&|i, x| [x[0].round(), if i % 3 == 0 { 0.0 } else { x[1].round() }, x[2]]),
    ];
    for covariance in Covariance::ALL {
        for (table, values) in tables.iter().enumerate() {
            println!("{covariance:?} on table {table}");
            let fit = from_truth(values, covariance, &Em::default().iterations(30));
            if table == 2 {
                check::monotone_on_a_floor(&fit)
            } else {
                check::monotone(&fit)
            }
            AnyModel::from_parameters(&fit.model.to_parameters()).unwrap();
        }
        // The others change with the units of one column, as their axes do.
        if ["VVV", "VVI", "EEE", "EEI", "VEI", "EVI", "VEE", "EVV"].contains(&covariance.code()) {
            let [old, new] =
                [&rows(), &tables[0]].map(|values| from_truth(values, covariance, &Em::default()));
            close(
                new.log_likelihood + 150.0 * f64::ln(10.0),
                old.log_likelihood,
                1e-6,
                "other units",
            );
        }
    }
}

#[test]
fn a_selection_searches_each_size_once_and_gives_the_fit_of_the_best() {
    let (values, em, mut searches) = (rows(), Em::default(), Vec::new());
    let data = Data::from_rows(&values, 3).unwrap();
    let specs = (1..=7).map(|states| spec(states, Covariance::Full));
    let selection = Selection::new(specs, data, &em, |spec| searches.push(spec.states)).unwrap();
    assert_eq!(searches, [1, 2, 3, 4, 5, 6, 7]);
    let (best, largest) = (selection.best(), &selection.candidates()[6].fit);
    assert_eq!((largest.starts, largest.moves), (1, 0));
    let alone = best.spec.fit(data, &em).unwrap();
    close(best.fit.log_likelihood, alone.log_likelihood, 1e-8, "log-likelihood");
    assert_eq!((best.fit.starts, best.fit.moves), (alone.starts, alone.moves));
    estep_em::check::monotone(&best.fit);
}

#[test]
fn a_selection_finds_what_searching_every_form_does_with_fewer_searches() {
    let (values, em, mut searches) = (rows(), Em::default(), 0);
    let data = Data::from_rows(&values, 3).unwrap();
    let specs =
        || (1..=4).flat_map(|states| spec(states, Covariance::Full).with_each_covariance(3));
    let selection = Selection::new(specs(), data, &em, |_| searches += 1).unwrap();
    assert!(selection.candidates().len() == 4 && searches < 20, "{searches} searches");
    let each = specs().map(|spec| spec.fit(data, &em).unwrap().corrected_bic());
    let best = selection.best();
    assert!(best.fit.corrected_bic() < each.fold(f64::INFINITY, f64::min) + 0.1);

    let chunks = Chunks::new(2, |half| Ok(Rows::new(values[225 * half..][..225].to_vec(), 3)));
    let remote = Selection::on(specs(), &Dataset::of(&chunks).unwrap(), &em, |_| {}).unwrap();
    assert_eq!(remote.best().spec, best.spec);
    close(remote.best().icl.unwrap(), best.icl.unwrap(), 1e-5, "ICL from chunks");

    let full = Selection::new([spec(3, Covariance::Full)], data, &em, |_| {}).unwrap();
    close(full.best().icl.unwrap(), 1917.193, 1e-5, "mclust's ICL");
    assert!(selection.has_rivals() && !full.has_rivals());
}
