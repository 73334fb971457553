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

/// A family, its fields, and values with their residuals.
type Reference = (&'static str, &'static str, &'static [(f64, f64)]);

/// From mpmath at 60 digits, by sums and by quadrature. The multinomial has a total of 1000.
#[rustfmt::skip]
#[expect(clippy::approx_constant, reason = "an angle just short of the cut")]
const REFERENCES: &[Reference] = &[
    ("student", r#""means": [[0]], "scales": [[[1]]], "degrees_of_freedom": [0.5]"#, &[(-0.3, -0.195681900126), (0.0, 0.0), (40.0, 1.63805701884), (1e+99, 14.9324010601)]),
    ("student", r#""means": [[0]], "scales": [[[1]]], "degrees_of_freedom": [4.5]"#, &[(0.001, 0.000946369484579), (-2.0, -1.60607283743), (10000.0, 8.56834388326)]),
    ("student", r#""means": [[0]], "scales": [[[1]]], "degrees_of_freedom": [1000]"#, &[(1.7, 1.69834913089), (-80.0, -44.7285274049)]),
    ("gamma", r#""means": [[2]], "shapes": [[0.0001]]"#, &[(1e-09, 2.74773202734), (3.0, 3.14782496555), (10000000.0, 31.9700343931)]),
    ("gamma", r#""means": [[2]], "shapes": [[2.5]]"#, &[(1e-200, -47.8987932413), (1.9, 0.13287555052), (2.9, 0.832010499782), (100000.0, 499.951091837)]),
    ("gamma", r#""means": [[2]], "shapes": [[1e+06]]"#, &[(1.999, -0.499750010415), (2.0001, 0.0503324986436), (2.03, 14.9259824019)]),
    ("gamma", r#""means": [[2]], "shapes": [[1e+12]]"#, &[(1.999999, -0.499999749959), (2.00002, 9.99996700026)]),
    ("poisson", r#""rates": [[1e-200]]"#, &[(1.0, 30.2285080807), (3.0, 52.5196244237)]),
    ("poisson", r#""rates": [[3.5]]"#, &[(0.0, -2.16749167988), (3.0, -0.179583108224), (4.0, 0.334605919732), (900.0, 90.5289952577)]),
    ("poisson", r#""rates": [[2000]]"#, &[(0.0, -63.1763884315), (1990.0, -0.220050080929), (2100.0, 2.22137365918)]),
    ("poisson", r#""rates": [[1e+13]]"#, &[(10000003000000.0, 0.948683303321)]),
    ("negative-binomial", r#""means": [[5]], "shapes": [[0.01]]"#, &[(0.0, -0.0756132158395), (1.0, 1.59296588199), (300.0, 2.60613012722)]),
    ("negative-binomial", r#""means": [[5]], "shapes": [[2.5]]"#, &[(2.0, -0.727581739375), (9.0, 1.06654569681), (5000.0, 63.428613053)]),
    ("negative-binomial", r#""means": [[5]], "shapes": [[1e+15]]"#, &[(1.0, -1.98480986975), (6.0, 0.493221791228), (400.0, 52.1060678636)]),
    ("negative-binomial", r#""means": [[800]], "shapes": [[30]]"#, &[(3.0, -13.2816712216), (790.0, -0.00651516328935)]),
    ("von-mises", r#""directions": [[0]], "concentrations": [[1e-12]]"#, &[(-3.0, -2.00399737655), (0.5, 0.20081266821)]),
    ("von-mises", r#""directions": [[0]], "concentrations": [[2]]"#, &[(0.1, 0.12924266034), (-2.0, -2.11278017521), (3.14159, 5.4507908265)]),
    ("von-mises", r#""directions": [[0]], "concentrations": [[40]]"#, &[(0.3, 1.88421738355), (-3.0, -12.4454805453)]),
    ("von-mises", r#""directions": [[0]], "concentrations": [[1e+08]]"#, &[(0.0001, 0.999999998333), (-2.0, -16829.4196596)]),
    ("multinomial", r#""probabilities": [[0.3, 0.7]], "totals": [1]"#, &[(0.0, -26.5769711108), (290.0, -0.68721722582), (301.0, 0.0735312361941), (999.0, 48.8283191113), (1000.0, 48.9868358864)]),
];

#[test]
fn residuals_keep_their_digits_in_the_tails() {
    for &(family, fields, points) in REFERENCES {
        let model = model(&format!("{family}-mixture"), &format!(r#""weights": [1], {fields}"#));
        for &(x, expected) in points {
            let row = &[x, 1000.0 - x][..model.columns()];
            let scores = model.score_rows(Data::from_rows(row, row.len()).unwrap()).unwrap();
            close(scores.residuals[(0, 0)], expected, 2e-9, &format!("{fields} at {x}"));
        }
    }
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

#[test]
fn quantiles_invert_the_distribution_function() {
    for &(family, fields, _) in REFERENCES {
        let model = model(&format!("{family}-mixture"), &format!(r#""weights": [1], {fields}"#));
        let row = &[1.0, 999.0][..model.columns()];
        let states = model.marginals(Data::from_rows(row, row.len()).unwrap()).unwrap();
        let marginal = &states[0].columns[0];
        for p in [1e-9, 0.025, 0.45, 0.5, 0.55, 1.0 - 1e-9] {
            let (x, what) = (marginal.quantile(p), format!("{fields} at {p}"));
            if model.column_type(0) == ColumnType::Count {
                let [before, after] = [-0.5, 0.5].map(|half| marginal.distribution(x + half));
                assert!(x.fract() == 0.0 && before < p && p <= after + 1e-14, "{what}: {x}");
                close(marginal.density(x), after - before, 1e-12, &what);
            } else if x != 0.0 || family != "gamma" {
                close(marginal.residual(x), normal_quantile(p), 1e-7, &what);
            }
        }
    }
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
        let (model, mut rows) = (case.start(), head(&case));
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
