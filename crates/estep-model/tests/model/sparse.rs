//! Sparse rows give the results of the dense matrix, without making it.

use estep_model::estep_family::rand::RngExt;
use estep_model::*;

const KINDS: [&str; 6] = [
    "bernoulli-mixture",
    "poisson-mixture",
    "multinomial-mixture",
    "bernoulli-hmm",
    "poisson-hmm",
    "multinomial-hmm",
];

fn spec(kind: &str) -> Spec {
    Spec::new(kind.parse().unwrap(), 3)
}

/// Spells of three topics. Column 0 is always 0 and column 1 never, and some zeros are stored.
fn documents(kind: &str, rows: usize, columns: usize) -> (Vec<f64>, SparseRows<'static>) {
    let (mut random, mut dense) = (seeded(0), vec![0.0; rows * columns]);
    let (mut sparse, most) = (SparseRows::new(columns), if kind.starts_with('b') { 1 } else { 4 });
    // Wide rows are empty enough to be compared by their angles.
    let share = if columns > 256 { 0.1 } else { 0.4 };
    for (row, cells) in dense.chunks_mut(columns).enumerate() {
        for (j, cell) in cells.iter_mut().enumerate().skip(1) {
            if j == 1 || random.random_bool(share * if j % 3 == row / 30 % 3 { 1.0 } else { 0.07 })
            {
                *cell = f64::from(random.random_range(1..=most));
            }
        }
        sparse.push((0..).zip(cells.iter().copied()).filter(|&(j, x)| x > 0.0 || j % 11 == 10));
    }
    (dense, sparse)
}

fn assert_close(found: impl IntoIterator<Item = f64>, expected: impl IntoIterator<Item = f64>) {
    let (found, expected) = (Vec::from_iter(found), Vec::from_iter(expected));
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.into_iter().zip(expected) {
        assert!((found - expected).abs() <= 1e-6 * expected.abs() + 1e-9, "{found} ≠ {expected}");
    }
}

fn assert_same_fit(found: &Fit<AnyModel>, expected: &Fit<AnyModel>) {
    let numbers = |fit: &Fit<AnyModel>| {
        let fields = fit.model.to_parameters().fields.into_iter();
        fields.flat_map(|field| field.values).chain([fit.log_likelihood])
    };
    assert_close(numbers(found), numbers(expected));
}

fn cells(matrix: &faer::Mat<f64>) -> Vec<f64> {
    matrix.col_iter().flat_map(|column| column.iter().copied()).collect()
}

#[test]
fn the_default_fit_and_its_predictions_are_those_of_the_dense_matrix() {
    for (kind, columns) in KINDS.into_iter().flat_map(|kind| [(kind, 41), (kind, 400)]) {
        println!("{kind} of {columns} columns");
        let (values, matrix) = documents(kind, 400, columns);
        let both = [Data::from_sparse(&matrix), Data::from_rows(&values, columns)];
        let [sparse, dense] = both.map(|data| data.unwrap().with_lengths(&[150, 1, 249]).unwrap());
        let fits = [sparse, dense].map(|data| spec(kind).fit(data, &Em::default()).unwrap());
        assert_same_fit(&fits[0], &fits[1]);

        let predictions = |data| {
            let (model, mut numbers) = (&fits[0].model, Vec::new());
            for beliefs in [model.smooth(data).unwrap(), model.filter(data).unwrap()] {
                (0..400).for_each(|row| beliefs.append(row, &mut numbers));
            }
            numbers.extend(cells(&model.sample_posterior(data, &mut seeded(0)).unwrap()));
            numbers.extend(cells(&model.forecast(data, 2, &[]).unwrap().means));
            numbers
        };
        assert_close(predictions(sparse), predictions(dense));
        Summary::new(&fits[0]).with_data(sparse, &[]).facts();
        assert!(!matrix.has_dense_copy());
    }
}

#[test]
fn weights_labels_and_components_keep_the_rows_sparse() {
    let weights: Vec<f64> = (0..300).map(|row| f64::from(row % 4) * 0.7).collect();
    let labels: Vec<_> = (0..300).map(|row| (row % 17 == 0).then_some(row / 30 % 3)).collect();
    for kind in KINDS {
        let (values, matrix) = documents(kind, 300, 29);
        let (mut spec, is_hmm) = (spec(kind), kind.ends_with("hmm"));
        spec.components += usize::from(is_hmm);
        let fits = [Data::from_sparse(&matrix), Data::from_rows(&values, 29)].map(|data| {
            let data = data.unwrap().with_labels(&labels).unwrap();
            let data = if is_hmm { data } else { data.with_weights(&weights).unwrap() };
            spec.fit(data, &Em::textbook(5).prior(true)).unwrap()
        });
        assert_same_fit(&fits[0], &fits[1]);
        assert!(!matrix.has_dense_copy(), "{kind}");
    }
}

/// Dense Poisson rows share no kernel with sparse ones.
#[test]
fn any_number_of_states_fits_the_vectors() {
    let (values, matrix) = documents("poisson", 300, 13);
    for states in [1, 5, 9, 14, 21, 37] {
        let spec = Spec::new("poisson-mixture".parse().unwrap(), states);
        let fits = [Data::from_sparse(&matrix), Data::from_rows(&values, 13)]
            .map(|data| spec.fit(data.unwrap(), &Em::textbook(2).prior(true)).unwrap());
        assert_same_fit(&fits[0], &fits[1]);
    }
}

#[test]
fn chunks_may_be_sparse_dense_or_both() {
    for kind in &KINDS[..3] {
        let (values, matrix) = documents(kind, 12_000, 20);
        let parts = [Rows::new(values, 20), Rows::from_sparse(matrix)];
        let fit = |choices: [usize; 2]| {
            let files = Chunks::new(2, |number| Ok(parts[choices[number]].clone()));
            spec(kind).fit_on(&Dataset::of(&files).unwrap(), &Em::default()).unwrap()
        };
        let dense = fit([0, 0]);
        assert_same_fit(&fit([1, 1]), &dense);
        assert_same_fit(&fit([1, 0]), &dense);
    }
}

#[test]
fn a_survey_counts_the_zeros_that_are_not_stored() {
    let (mut random, mut values, mut matrix) = (seeded(0), Vec::new(), SparseRows::new(6));
    for _ in 0..101 {
        let mut cell = |share, least: f64| {
            f64::from(random.random_bool(share)) * random.random_range(least..least + 9.0)
        };
        let kinds = [(0.0, 0.0), (0.2, -4.0), (0.8, -10.0), (0.8, 1.0), (0.3, 1.0), (1.0, 1.0)];
        let row = kinds.map(|(share, least)| cell(share, least));
        matrix.push((0..).zip(row).filter(|&(_, x)| x != 0.0));
        values.extend(row);
    }
    let summary = |data: Result<Data<'_>>| {
        let prior = Prior::new(data.unwrap());
        let of = |c: &estep_em::ColumnSummary| {
            [c.mean, c.variance, c.spread, c.resolution, c.magnitude, c.range[0], c.range[1]]
        };
        prior.columns().iter().flat_map(of).collect::<Vec<_>>()
    };
    assert_close(summary(Data::from_sparse(&matrix)), summary(Data::from_rows(&values, 6)));
    assert!(!matrix.has_dense_copy());
}

#[test]
fn anything_else_gives_the_dense_answer() {
    let (values, matrix) = documents("poisson", 120, 5);
    let inputs: Vec<f64> = (0..120).map(|row| f64::from(row).sin()).collect();
    let kinds = ["gaussian-mixture", "student-hmm", "negative-binomial-mixture", "lgssm"];
    for (kind, width) in kinds.map(|kind| (kind, 0)).into_iter().chain([("poisson-mixture", 1)]) {
        println!("{kind}");
        let both = [Data::from_sparse(&matrix), Data::from_rows(&values, 5)];
        let both =
            both.map(|data| data.unwrap().with_inputs(&inputs[..120 * width], width).unwrap());
        let fits = both.map(|data| spec(kind).fit(data, &Em::textbook(3).prior(true)).unwrap());
        assert_same_fit(&fits[0], &fits[1]);
        let [found, expected] = both.map(|data| fits[0].model.score_rows(data).unwrap());
        assert_close(cells(&found.fitted), cells(&expected.fitted));
    }
}

#[test]
fn a_dense_copy_beyond_the_memory_is_an_error() {
    let mut matrix = SparseRows::new(200_000);
    (0..1_000_000).for_each(|row| matrix.push([(row % 200_000, 1.0)]));
    let data = Data::from_sparse(&matrix).unwrap();
    for kind in ["negative-binomial-mixture", "categorical-mixture"] {
        let error = spec(kind).fit(data, &Em::default()).unwrap_err().to_string();
        assert!(error.contains("needs dense rows"), "{kind}: {error}");
    }
}

#[test]
fn a_faulty_matrix_is_an_error_that_names_its_row() {
    let fault = |kind, starts: &[usize], columns: &[u32], values: &[f64]| {
        let matrix = SparseRows::from_csr(4, starts, columns, values);
        let fit = |data| Spec::new(spec(kind).kind, 1).fit(data, &Em::default());
        Data::from_sparse(&matrix).and_then(fit).unwrap_err()
    };
    for (kind, x) in KINDS.into_iter().flat_map(|kind| [-1.0, f64::NAN].map(|x| (kind, x))) {
        let error = fault(kind, &[0, 1, 3], &[0, 1, 3], &[1.0, 1.0, x]);
        assert!(matches!(error, Error::Value { row: 1, part: Part::Column(3), .. }), "{error}");
    }
    let text = |starts, columns| fault(KINDS[0], starts, columns, &[1.0; 2]).to_string();
    assert!(text(&[0, 0, 2], &[1, 1]).contains("row 1 must ascend"));
    assert!(text(&[0, 2], &[1, 4]).contains("below 4"));
    assert!(text(&[0, 3, 2], &[0, 1]).contains("starts"));
    assert!(text(&[0, 1], &[0, 1]).contains("starts"));
    assert!(text(&[], &[0, 1]).contains("empty"));
}
