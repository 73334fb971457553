//! Residuals, quantiles and filled cells, against references and against integrals of the likelihood.

use std::f64::consts::PI;

use estep_em::check::close;
use estep_model::{
    AnyModel, ColumnType, Data, Described, Kind, Model, ModelFile, Rows, normal_quantile,
};

use crate::support::{Case, case};

pub(crate) fn model(kind: &str, fields: &str) -> AnyModel {
    let text = format!(r#"{{"format": 2, "model": "{kind}", {fields}}}"#);
    ModelFile::parse("m.json", text.as_bytes()).unwrap().model().unwrap()
}

#[test]
fn residuals_keep_their_digits_in_the_tails() {
    let fields =
        r#""weights": [0.3, 0.7], "means": [[39], [47]], "covariances": [[[6.25]], [[9]]]"#;
    let bills = Data::from_rows(&[390.0, 44.0, -1e6], 1).unwrap();
    let scores = model("gaussian-mixture", fields).score_rows(bills).unwrap();
    for (row, expected) in [114.336452658, -0.242403817889, -333349.000001].into_iter().enumerate()
    {
        close(scores.residuals[(row, 0)], expected, 1e-11, "a bill");
    }
    close(normal_quantile(0.975), 1.959963984540054, 1e-14, "the normal quantile");
}

/// Every kind, every regression, and states with components.
fn cases() -> impl Iterator<Item = Case> {
    let compound = ["student-hmm", "mixed-hmm"].map(case).map(|mut case| {
        case.spec.components = 2;
        case
    });
    Kind::all().map(Case::new).chain(Case::regressions()).chain(compound)
}

/// The first rows of a case, the last three of them whole.
fn head(case: &Case) -> Rows {
    let is_whole = |row: usize| case.data().row(row).iter().all(|x| !x.is_nan());
    let end = (6..).find(|&end| (end - 3..end).all(is_whole)).unwrap();
    let data = case.data().slice(0..end).unwrap();
    let mut rows = Rows::new(data.values().to_vec(), data.columns());
    (rows.inputs, rows.input_columns) = (data.inputs().to_vec(), data.input_columns());
    rows
}

/// The columns whose density is not conditional on a total: a few, with one of every family.
fn plain_columns(model: &AnyModel) -> Vec<usize> {
    let parameters = model.to_parameters();
    let groups = parameters.groups.iter().filter(|group| group.family != "multinomial");
    match parameters.family {
        Some("multinomial") => Vec::new(),
        Some("mixed") => groups.map(|group| group.columns[0]).collect(),
        _ => vec![model.columns() - 1],
    }
}

/// The nodes and weights of a sum or an integral over the values of a column, below `at` and from it
/// on. A mass at `at` counts half on each side. Angles end half a turn from `centre`.
fn quadrature(kind: ColumnType, at: f64, centre: f64) -> [Vec<(f64, f64)>; 2] {
    const STEP: f64 = 0.03;
    let logs = || (-700..700).map(|index| f64::from(index) * STEP);
    let ray = |way: f64| Vec::from_iter(logs().map(|s| (at + way * s.exp(), STEP * s.exp())));
    let arc = |end: f64| -> Vec<_> {
        let shares = logs().step_by(2).map(|s| (1.0 + s.exp()).recip());
        shares
            .map(|u| (end + (at - end) * u, 2.0 * STEP * u * (1.0 - u) * (at - end).abs()))
            .collect()
    };
    let count = |k: u32| (f64::from(k), if f64::from(k) == at { 0.5 } else { 1.0 });
    let counts =
        |last: u32| [(0..=at as u32).map(count).collect(), (at as u32..=last).map(count).collect()];
    match kind {
        ColumnType::Binary => counts(1),
        ColumnType::Symbol => counts(2),
        ColumnType::Count => counts(700),
        ColumnType::Positive if at == 0.0 => [vec![count(0)], [vec![count(0)], ray(1.0)].concat()],
        ColumnType::Positive => [[vec![count(0)], arc(0.0)].concat(), ray(1.0)],
        ColumnType::Proportion => [arc(0.0), arc(1.0)],
        ColumnType::Angle => {
            let centre = centre + 2.0 * PI * ((at - centre) / (2.0 * PI)).round();
            [arc(centre - PI), arc(centre + PI)]
        }
        _ => [ray(-1.0), ray(1.0)],
    }
}

/// The probability of one cell's being below its value, given all other cells, and its mean or its
/// likeliest symbol: from the likelihood alone.
fn integrated(model: &AnyModel, rows: &Rows, cell: usize, centre: f64) -> (f64, f64) {
    let (mut changed, kind) = (rows.clone(), model.column_type(cell % rows.columns));
    let mut log_likelihood = |x: f64| {
        changed.values[cell] = x;
        model.log_likelihood(changed.data().unwrap()).unwrap_or(f64::NEG_INFINITY)
    };
    let without = log_likelihood(f64::NAN);
    let sides = quadrature(kind, rows.values[cell], centre).map(|nodes| {
        Vec::from_iter(
            nodes.iter().map(|&(x, weight)| (x, weight * (log_likelihood(x) - without).exp())),
        )
    });
    let sum = |value: &dyn Fn(f64) -> f64| {
        sides.iter().flatten().map(|(x, p)| p * value(*x)).sum::<f64>()
    };
    let chance = |symbol: &f64| sum(&|x| f64::from(x == *symbol));
    let mean = match kind {
        ColumnType::Angle => sum(&f64::sin).atan2(sum(&f64::cos)),
        ColumnType::Symbol => {
            [0.0, 1.0, 2.0].into_iter().max_by(|a, b| chance(a).total_cmp(&chance(b))).unwrap()
        }
        _ => sum(&|x| x),
    };
    (sides[0].iter().map(|node| node.1).sum(), mean)
}

#[test]
fn every_kind_has_the_marginals_of_its_likelihood() {
    for case in cases() {
        let (model, whole) = (case.start(), head(&case));
        let (scores, width) = (model.score_rows(whole.data().unwrap()).unwrap(), whole.columns);
        let last = scores.log_densities.len() - 1;
        for column in plain_columns(&model) {
            // With lags, later rows say nothing of a gap.
            let row = if model.lags() > 0 { last } else { last - 1 };
            let mut holed = whole.clone();
            holed.values[row * width + column] = f64::NAN;
            let filled = model.fill(holed.data().unwrap()).unwrap()[(row, column)];
            close(
                filled,
                integrated(&model, &whole, row * width + column, filled).1,
                1e-5,
                "a gap",
            );

            let (fitted, residual) =
                (scores.fitted[(last, column)], scores.residuals[(last, column)]);
            if model.column_type(column) == ColumnType::Symbol {
                assert!(fitted.is_nan() && residual.is_nan());
                continue;
            }
            let mut alone = whole.clone();
            (0..width)
                .filter(|&j| j != column)
                .for_each(|j| alone.values[last * width + j] = f64::NAN);
            let (below, mean) = integrated(&model, &alone, last * width + column, fitted);
            close(fitted, mean, 1e-5, "the fitted value");
            close(residual, normal_quantile(below), 1e-5, "the residual");
        }
    }
}

#[test]
fn every_kind_scores_its_rows() {
    for case in cases() {
        let (model, data) = (case.start(), case.data());
        let (scores, filled) = (model.score_rows(data).unwrap(), model.fill(data).unwrap());
        let total = model.log_likelihood(data).unwrap();
        close(scores.log_densities.iter().sum(), total, 1e-10, "the sum of the rows");
        let numbers = (0..data.columns()).filter(|&j| model.column_type(j) != ColumnType::Symbol);
        let mut unforeseen = 0;
        for (row, j) in numbers.flat_map(|j| (0..data.rows()).map(move |row| (row, j))) {
            let (x, has_fit) = (data.row(row)[j], scores.fitted[(row, j)].is_finite());
            assert_eq!(scores.residuals[(row, j)].is_finite(), has_fit && !x.is_nan());
            assert!(
                filled[(row, j)] == x || x.is_nan() && (filled[(row, j)].is_finite() || !has_fit)
            );
            unforeseen += usize::from(!has_fit);
        }
        assert_eq!(unforeseen > 0, model.lags() > 0 || case.spec.kind == Kind::Structural);

        let states = model.marginals(data).unwrap();
        if model.family().is_some() {
            close(states.iter().map(|state| state.share).sum(), 1.0, 1e-12, "the shares");
            let symbols =
                (0..data.columns()).filter(|&j| model.column_type(j) == ColumnType::Symbol);
            close(scores.probabilities.row(7).sum(), symbols.count() as f64, 1e-12, "the symbols");
        }
    }
}

#[test]
fn a_forecast_has_the_quantiles_of_the_next_rows_residual() {
    for case in cases() {
        // With these fields, a structural model's intervals would allow for the errors of its fit.
        let (mut parameters, wider) = (
            case.start().to_parameters(),
            ["intervals", "variance_margins", "coefficient_covariance"],
        );
        parameters.fields.retain(|field| !wider.contains(&field.spec.name));
        let (model, mut rows) = (AnyModel::from_parameters(&parameters).unwrap(), head(&case));
        let (last, columns) = (rows.values.len() / rows.columns - 1, plain_columns(&model));
        let (data, inputs) = (case.data().slice(0..last).unwrap(), case.data().input(last));
        let quantiles = &model.forecast_quantiles(data, 1, inputs, &[0.9]).unwrap()[0];
        for j in columns.into_iter().filter(|&j| !model.column_type(j).is_nominal()) {
            let mut residual = |x: f64| {
                rows.values[last * rows.columns + j] = x;
                model.score_rows(rows.data().unwrap()).unwrap().residuals[(last, j)]
            };
            let (x, score) = (quantiles[(0, j)], normal_quantile(0.9));
            match model.column_type(j) {
                ColumnType::Count => {
                    assert!(residual(x - 1.0) < score && score < residual(x + 1.0))
                }
                _ => close(residual(x), score, 1e-7, "the residual of a quantile"),
            }
        }
    }
}
