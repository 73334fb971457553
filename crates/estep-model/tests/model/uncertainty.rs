//! Standard errors, against second differences of the log-likelihood and against formulas.

use estep_em::Sharing;
use estep_model::estep_hmm::{Gaussian, Hmm};
use estep_model::faer::Mat;
use estep_model::*;
use estep_numeric::factor::Factor;
use estep_numeric::linalg::symmetric_eigen;

use crate::regressions::{drawn, model};
use crate::support::{Case, case};

fn flat(parameters: &Parameters) -> Vec<f64> {
    parameters.fields.iter().flat_map(|field| &field.values).copied().collect()
}

fn reasons(errors: &StandardErrors, name: &str) -> Vec<Option<Withheld>> {
    let fields = &errors.parameters().fields;
    let field = fields.iter().position(|field| field.spec.name == name).unwrap();
    (0..fields[field].values.len()).map(|index| errors.entry(field, index).err()).collect()
}

fn best(start: &AnyModel, data: Data<'_>) -> Fit<AnyModel> {
    start.clone().refine(data, &Em::default().tolerance(1e-12).iterations(3000)).unwrap()
}

#[track_caller]
fn assert_near(found: &[f64], wanted: &[f64], tolerance: f64) {
    assert_eq!(found.len(), wanted.len());
    for (a, b) in found.iter().zip(wanted) {
        let is_near = (a.is_nan() && b.is_nan()) || (a / b - 1.0).abs() < tolerance;
        assert!(is_near, "{a} is not {b}, in\n{found:?}\n{wanted:?}");
    }
}

/// The model's parameters as a function of the free ones, which knows no gradient and no chart. Each
/// direction moves plain entries. Structures that are curved are then restored by projection.
struct Plain {
    origin: Parameters,
    directions: Vec<Vec<(usize, usize, f64)>>,
}

impl Plain {
    /// Only entries that have an error move, or that are `not identified`.
    fn new(origin: Parameters, errors: &StandardErrors) -> Self {
        let mut directions = Vec::new();
        for (number, field) in origin.fields.iter().enumerate() {
            let moves = |&at: &usize| errors.entry(number, at).is_ok();
            let (side, count) = (*field.shape.last().unwrap(), field.values.len());
            for at in (0..count).filter(moves) {
                let (row, column) = (at / side, at % side);
                let entries = match field.spec.domain {
                    Domain::Simplex => match (at + 1..(row + 1) * side).rfind(moves) {
                        Some(last) => vec![(at, 1.0), (last, -1.0)],
                        None => continue,
                    },
                    Domain::Covariance if !field.is_diagonal() => match column <= row % side {
                        true => {
                            vec![(at, 1.0), ((row - row % side + column) * side + row % side, 1.0)]
                        }
                        false => continue,
                    },
                    _ => {
                        let places = field
                            .ties
                            .shared
                            .iter()
                            .map(|set| set.iter().map(|[i, j]| i * side + j));
                        match places.map(Vec::from_iter).find(|set| set.contains(&at)) {
                            Some(set) if set[0] != at => continue,
                            set => {
                                set.unwrap_or(vec![at]).into_iter().map(|at| (at, 1.0)).collect()
                            }
                        }
                    }
                };
                let room = entries.iter().map(|&(at, _)| match field.spec.domain {
                    Domain::Probability => field.values[at].min(1.0 - field.values[at]),
                    Domain::Simplex | Domain::Positive => field.values[at],
                    _ => f64::INFINITY,
                });
                let step = 2e-3 * room.fold(errors.entry(number, at).unwrap(), f64::min);
                directions.push(
                    entries.into_iter().map(|(at, sign)| (number, at, sign * step)).collect(),
                );
            }
        }
        Self { origin, directions }
    }

    fn at(&self, steps: &[(usize, f64)]) -> Parameters {
        let mut moved = self.origin.clone();
        for &(direction, length) in steps {
            self.directions[direction]
                .iter()
                .for_each(|&(f, at, step)| moved.fields[f].values[at] += length * step);
        }
        for (field, origin) in moved.fields.iter_mut().zip(&self.origin.fields) {
            let Some(form) = field
                .structure
                .filter(|form| form.is_spherical() || form.letters().contains(&Sharing::Equal))
            else {
                continue;
            };
            let side = *field.shape.last().unwrap();
            let width = if field.is_diagonal() { 1 } else { side };
            let [given, start] = [&field.values, &origin.values].map(|values| {
                let matrix =
                    |entries: &[f64]| Mat::from_fn(side, width, |i, j| entries[i * width + j]);
                values.chunks(side * width).map(matrix).collect::<Vec<_>>()
            });
            let found =
                estep_gaussian::parts::estimate(form, &vec![1.0; given.len()], &given, &start);
            field.values = found
                .iter()
                .flat_map(|matrix| (0..side * width).map(|at| matrix[(at / width, at % width)]))
                .collect();
        }
        moved
    }

    /// The errors by the delta method, from the Hessian in an orthogonal basis of what the directions do.
    fn errors(mut self, data: Data<'_>) -> Vec<f64> {
        let change = |plain: &Self, a: usize| -> Vec<f64> {
            let [up, down] = [1.0, -1.0].map(|length| flat(&plain.at(&[(a, length)])));
            up.iter().zip(down).map(|(up, down)| 0.5 * (up - down)).collect()
        };
        let all: Vec<_> = (0..self.directions.len()).map(|a| change(&self, a)).collect();
        let size = |entry: usize| {
            all.iter().fold(1e-300, |size, direction| direction[entry].abs().max(size))
        };
        let sizes: Vec<f64> = (0..all[0].len()).map(size).collect();
        let gram = |a: usize, b: usize| {
            (0..sizes.len()).map(|e| (all[a][e] / sizes[e]) * (all[b][e] / sizes[e])).sum()
        };
        let gram = Mat::from_fn(all.len(), all.len(), gram);
        let mixes = Factor::with_tolerance(gram.as_ref(), 1e-5).whitener();
        let tangent =
            |i: usize, entry: usize| (0..all.len()).map(|a| mixes[(i, a)] * all[a][entry]).sum();
        let kept: Vec<Vec<f64>> =
            (0..mixes.nrows()).map(|i| (0..sizes.len()).map(|e| tangent(i, e)).collect()).collect();
        let fields = self.origin.fields.iter().enumerate();
        let places =
            fields.flat_map(|(number, field)| (0..field.values.len()).map(move |at| (number, at)));
        let direction = |steps: &Vec<f64>| {
            places.clone().zip(steps).map(|((f, at), &step)| (f, at, step)).collect()
        };
        self.directions = kept.iter().map(direction).collect();
        let kept: Vec<_> = (0..kept.len()).map(|a| change(&self, a)).collect();

        let start = AnyModel::from_parameters(&self.origin).unwrap();
        let prepared = start.prepare(data).unwrap();
        let value = |steps: &[(usize, f64)]| {
            AnyModel::from_parameters(&self.at(steps)).unwrap().objective(&prepared, 1.0).unwrap()
        };
        let centre = value(&[]);
        let fall = |steps: &[usize]| {
            let [up, down] = [1.0, -1.0]
                .map(|length| value(&Vec::from_iter(steps.iter().map(|&a| (a, length)))));
            2.0 * centre - up - down
        };
        let falls: Vec<f64> = (0..kept.len()).map(|a| fall(&[a])).collect();
        let information = Mat::from_fn(kept.len(), kept.len(), |a, b| match a.cmp(&b) {
            std::cmp::Ordering::Greater => {
                0.5 * (fall(&[a, b]) - falls[a] - falls[b]) / (falls[a] * falls[b]).sqrt()
            }
            order => f64::from(order.is_eq()),
        });
        let (values, axes) = symmetric_eigen(information.as_ref()).unwrap();
        let along = |entry: usize, axis: usize| -> f64 {
            (0..kept.len()).map(|a| kept[a][entry] / falls[a].sqrt() * axes[(a, axis)]).sum()
        };
        let variance = |entry| {
            (0..kept.len()).map(|axis| along(entry, axis).powi(2) / values[axis]).sum::<f64>()
        };
        (0..sizes.len()).map(|entry| variance(entry).sqrt()).collect()
    }
}

/// Every error agrees with [`Plain`]'s, and only entries on a boundary or fixed have none.
#[track_caller]
fn assert_agrees(model: &AnyModel, data: Data<'_>) -> StandardErrors {
    let errors = StandardErrors::new(model, data).unwrap();
    let (found, wanted) =
        (flat(errors.parameters()), Plain::new(model.to_parameters(), &errors).errors(data));
    let known = || found.iter().zip(&wanted).filter(|pair| !pair.0.is_nan());
    let (found_known, wanted_known): (Vec<f64>, Vec<f64>) = known().unzip();
    assert_near(&found_known, &wanted_known, 0.01);
    for (number, field) in errors.parameters().fields.iter().enumerate() {
        for index in 0..field.values.len() {
            let entry = errors.entry(number, index);
            let is_fine = matches!(entry, Ok(_) | Err(Withheld::Fixed | Withheld::Boundary));
            assert!(is_fine, "{} {index}: {entry:?}", field.spec.name);
        }
    }
    assert!(4 * found_known.len() >= 3 * model.parameters(), "few have errors: {found:?}");
    errors
}

/// Two states of a case, at the maximum that rows drawn from them have. They have its inputs and gaps.
fn smaller(mut case: Case) -> (AnyModel, Rows) {
    case.spec.states = 2;
    println!("{:?}", case.spec);
    let mut parameters =
        case.spec.fit(case.data(), &Em::textbook(12).prior(true)).unwrap().model.to_parameters();
    for field in
        parameters.fields.iter_mut().filter(|field| field.spec.name == "degrees_of_freedom")
    {
        field.values.fill(4.0);
    }
    let truth = AnyModel::from_parameters(&parameters).unwrap();
    let (data, mut sampler, mut random) = (case.data(), truth.sampler(), seeded(0));
    let mut rows = Rows::new(Vec::new(), case.columns);
    (rows.inputs, rows.input_columns, rows.lengths) =
        (case.inputs.clone(), case.input_columns(), vec![40; 12]);
    for row in 0..data.rows() {
        let cells = sampler.draw(data.input(row), &mut random).unwrap().iter().zip(data.row(row));
        rows.values.extend(cells.map(|(&new, old)| if old.is_nan() { *old } else { new }));
    }
    (best(&truth, rows.data().unwrap()).model, rows)
}

#[test]
fn every_family_and_form_agrees_with_second_differences() {
    // Second differences cost the square of the parameters, which these have many of.
    let is_small = |case: &Case| case.spec.components == 1 && case.spec.groups.is_empty();
    for case in Case::all().filter(|case| case.spec.kind.emission().is_some()).filter(is_small) {
        let (model, rows) = smaller(case);
        assert_agrees(&model, rows.data().unwrap());
    }
}

#[test]
fn families_of_families_agree_with_second_differences() {
    let truth = model(
        "mixed-hmm",
        r#""initial": [0.5, 0.5], "transitions": [[0.9, 0.1], [0.2, 0.8]],
        "component_weights": [[0.4, 0.6], [0.5, 0.5]], "families": [
        {"family": "poisson", "columns": [1], "rates": [[2], [9], [4], [20]]},
        {"family": "gaussian", "columns": [0], "means": [[0], [3], [6], [9]], "covariances": [[[1]], [[1]], [[2]], [[1]]]}]"#,
    );
    let rows = Rows { lengths: vec![40; 15], ..drawn(&truth, 600, 0) };
    let errors = assert_agrees(&best(&truth, rows.data().unwrap()).model, rows.data().unwrap());
    assert!(flat(errors.parameters()).iter().all(|error| *error > 0.0));
}

const LGSSM: &str = r#""transition": [[0.8, 0.2], [0, 0.8]], "transition_noise": [[1, 0], [0, 0.5]],
    "observation": [[1, 0], [0, 1], [0.7, -0.6]], "covariance": "diag", "observation_noise": [0.5, 0.3, 0.4],
    "observation_offset": [1, 2, 3], "observation_input": [[0.5], [-1], [0]],
    "initial_mean": [0, 0], "initial_covariance": [[2, 0], [0, 1]]"#;

#[test]
fn state_space_models_agree_with_second_differences() {
    let held = r#""fixed": ["observation.0.0", "observation.0.1", "observation.1.0", "observation.1.1",
        "transition.0.0=transition.1.1", "transition_noise.off-diagonal", "initial_mean", "initial_covariance"]"#;
    let structural = r#""variances": {"irregular": 1, "level": 0.1, "seasonal": 0.1, "cycle": 1}, "periods": {"seasonal": 4},
        "coefficients": [2, -1], "cycle": {"period": 11, "damping": 0.93}"#;
    let autoregression = r#""variances": {"irregular": 1, "level": 0.05, "ar": 2}, "autoregression": {"lag_1": 1.1, "lag_2": -0.6}"#;
    for truth in [
        model("lgssm", &format!("{LGSSM}, {held}")),
        model("structural", structural),
        model("structural", autoregression),
    ] {
        let rows = drawn(&truth, 400, 1);
        let fitted = best(&truth, rows.data().unwrap()).model;
        let errors = assert_agrees(&fitted, rows.data().unwrap());
        assert!(
            flat(errors.parameters()).iter().filter(|error| **error > 0.0).count()
                >= fitted.parameters()
        );
    }
}

#[test]
fn a_free_basis_leaves_the_errors_of_what_does_not_depend_on_it() {
    let truth = model("lgssm", LGSSM);
    for seed in 0..4 {
        let rows = drawn(&truth, 300, seed);
        let data = rows.data().unwrap();
        let fit = truth.clone().refine(data, &Em::default()).unwrap();
        let free = fit.standard_errors(data).unwrap();
        for name in
            ["transition", "transition_noise", "observation", "initial_mean", "initial_covariance"]
        {
            assert!(
                reasons(&free, name).iter().all(Option::is_some),
                "{name}: {:?}",
                free.field(name)
            );
        }
        assert_eq!(reasons(&free, "observation"), [Some(Withheld::Unidentified); 6]);
        // Four held loadings choose a basis, and change nothing else.
        let held = ["observation.0.0", "observation.0.1", "observation.1.0", "observation.1.1"];
        let pinned =
            AnyModel::from_parameters(&fit.model.to_parameters().with_fixed(&held).unwrap())
                .unwrap();
        let pinned = StandardErrors::new(&pinned, data).unwrap();
        assert_eq!(reasons(&pinned, "transition"), [None; 4]);
        assert_eq!(reasons(&pinned, "initial_covariance"), [Some(Withheld::Boundary); 4]);
        for name in ["observation_noise", "observation_offset", "observation_input"] {
            assert_eq!(reasons(&free, name), [None; 3]);
            assert_near(
                &free.field(name).unwrap().values,
                &pinned.field(name).unwrap().values,
                0.01,
            );
        }
    }
}

#[test]
fn labelled_rows_with_weights_have_the_textbook_errors() {
    let values: Vec<f64> =
        (0..40).map(|row| f64::from(row * row % 17 + 5 * (row % 2))).map(|x| x.sqrt()).collect();
    let labels: Vec<_> = (0..40).map(|row| Some(row % 2)).collect();
    for scale in [1.0, 1e-4, 1e4] {
        let weights: Vec<f64> = (0..40).map(|row| scale * f64::from(1 + row % 4)).collect();
        let data = Data::from_rows(&values, 1)
            .unwrap()
            .with_labels(&labels)
            .unwrap()
            .with_weights(&weights)
            .unwrap();
        let fit =
            Spec::new("gaussian-mixture".parse().unwrap(), 2).fit(data, &Em::default()).unwrap();
        let (errors, found) =
            (fit.standard_errors(data).unwrap(), flat(&fit.model.to_parameters()));
        let (counts, share) = ([40.0 * scale, 60.0 * scale], f64::sqrt(0.24 / (100.0 * scale)));
        let means = [0, 1].map(|k| (found[4 + k] / counts[k]).sqrt());
        let variances = [0, 1].map(|k| found[4 + k] * (2.0 / counts[k]).sqrt());
        assert_near(&flat(errors.parameters()), &[[share; 2], means, variances].concat(), 1e-3);
        assert_near(
            &[errors.combination(1, &[(0, 1.0), (1, -1.0)]).unwrap()],
            &[means[0].hypot(means[1])],
            1e-3,
        );
    }
}

#[test]
fn units_and_offsets_scale_the_errors() {
    let regression = r#""initial": [0.5, 0.5], "transition_intercepts": [[0, -2], [-2, 0]],
        "transition_coefficients": [[[0], [1]], [[-1], [0]]], "intercepts": [[0, 0], [3, 1]],
        "coefficients": [[[1], [0]], [[-1], [2]]], "covariances": [[[1, 0.5], [0.5, 1]], [[1, 0], [0, 2]]]"#;
    let lags = r#""weights": [0.5, 0.5], "intercepts": [[0], [4]], "lag_coefficients": [[[[0.5]]], [[[0.2]]]], "covariances": [[[1]], [[1]]]"#;
    let factor = r#""transition": [[0.8]], "transition_noise": [[1]], "observation": [[1], [2]], "covariance": "diag",
        "observation_noise": [1, 1], "initial_mean": [0], "initial_covariance": [[1]]"#;
    // The fields that no offset changes, with their power of the unit.
    let cases: [(_, _, &[(&str, i32)]); 4] = [
        (
            "gaussian-hmm",
            regression,
            &[("coefficients", 0), ("transition_coefficients", -1), ("covariances", 2)],
        ),
        ("gaussian-mixture", lags, &[("lag_coefficients", 0), ("weights", 0), ("covariances", 2)]),
        (
            "structural",
            r#""variances": {"irregular": 1, "level": 0.3}, "coefficients": [2]"#,
            &[("variances", 2), ("coefficients", 0)],
        ),
        (
            "lgssm",
            factor,
            &[("transition", 0), ("observation_noise", 2), ("observation_offset", 1)],
        ),
    ];
    for (kind, fields, names) in cases {
        let truth = model(kind, fields);
        let (spec, rows) = (Spec::of(&truth.to_parameters()).unwrap(), drawn(&truth, 300, 2));
        let errors = |unit: f64, offset: f64| -> Vec<f64> {
            println!("{kind} in {unit} from {offset}");
            let change = |values: &[f64]| values.iter().map(|x| unit * x + offset).collect();
            let rows =
                Rows { values: change(&rows.values), inputs: change(&rows.inputs), ..rows.clone() };
            let data = rows.data().unwrap();
            let found = spec
                .fit(data, &Em::default().restarts(2).search(false))
                .unwrap()
                .standard_errors(data)
                .unwrap();
            let each = |&(name, power): &(&str, i32)| {
                found.field(name).unwrap().values.iter().map(move |x| x / unit.powi(power))
            };
            names.iter().flat_map(each).collect()
        };
        let plain = errors(1.0, 0.0);
        assert!(plain.iter().filter(|error| error.is_nan()).count() <= 2, "{plain:?}");
        for (unit, offset) in [(1e-8, 0.0), (1e9, 0.0), (1.0, 1e9), (1e-6, -3.0)] {
            assert_near(&errors(unit, offset), &plain, 0.01);
        }
    }
}

#[test]
fn each_entry_without_an_error_has_its_reason() {
    use Withheld::{Boundary, Fixed, NoMaximum, Unidentified};
    let fitted = |kind: &str, states, data: Data<'_>| {
        let fit =
            Spec::new(kind.parse().unwrap(), states).fit(data, &Em::default().restarts(2)).unwrap();
        fit.standard_errors(data).unwrap()
    };
    // One sequence, and a state that is never left.
    let values: Vec<f64> =
        (0..80).map(|row| f64::from(row / 50 * 9) + f64::from(row * row).sin()).collect();
    let data = Data::from_rows(&values, 1).unwrap();
    let fit =
        Hmm::fit(Gaussian::start(2, Covariance::Full), data, &Em::default().restarts(2)).unwrap();
    let errors = fit.standard_errors(data).unwrap();
    assert_eq!(reasons(&errors, "initial"), [Some(Boundary); 2]);
    assert_eq!(reasons(&errors, "transitions"), [None, None, Some(Boundary), Some(Boundary)]);
    assert_near(
        &errors.field("transitions").unwrap().values[..1],
        &[f64::sqrt(0.02 * 0.98 / 50.0)],
        2e-3,
    );
    let held =
        AnyModel::from_parameters(&fit.model.to_parameters().with_fixed(&["means"]).unwrap())
            .unwrap();
    assert_eq!(reasons(&StandardErrors::new(&held, data).unwrap(), "means"), [Some(Fixed); 2]);
    let elsewhere = StandardErrors::new(&fit.model, data.slice(40..80).unwrap()).unwrap();
    assert_eq!(reasons(&elsewhere, "means"), [Some(NoMaximum); 2]);

    // Tails that are lighter than a normal's, counts that vary less than Poisson's, and tied values.
    assert_eq!(
        reasons(&fitted("student-mixture", 1, data.slice(0..50).unwrap()), "degrees_of_freedom"),
        [Some(Boundary)]
    );
    let counts =
        fitted("negative-binomial-mixture", 1, Data::from_rows(&[4.0, 5.0, 5.0, 6.0], 1).unwrap());
    assert_eq!(reasons(&counts, "shapes"), [Some(Boundary)]);
    assert_near(&counts.field("means").unwrap().values, &[f64::sqrt(5.0 / 4.0)], 1e-3);
    let tied = [&values[..50], &[9.0; 30]].concat();
    assert_eq!(
        reasons(&fitted("gaussian-mixture", 2, Data::from_rows(&tied, 1).unwrap()), "covariances"),
        [None, Some(Boundary)]
    );

    // Two classes in a table of two items, and a third item that is never 1.
    let items =
        Data::from_rows(&[0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0, 1.0, 1.0, 0.0], 3).unwrap();
    let classes =
        fitted("bernoulli-mixture", 2, items.with_weights(&[400.0, 150.0, 200.0, 250.0]).unwrap());
    assert_eq!(reasons(&classes, "weights"), [Some(Unidentified); 2]);
    assert_eq!(
        reasons(&classes, "probabilities"),
        [Unidentified, Unidentified, Boundary].map(Some).repeat(2)
    );

    // Counts that one component explains, so that two are copies.
    let copies =
        fitted("poisson-mixture", 2, Data::from_rows(&[4.0, 5.0, 5.0, 6.0].repeat(9), 1).unwrap());
    assert_eq!(reasons(&copies, "rates"), [Some(Unidentified); 2]);

    // The second input is twice the first.
    let inputs: Vec<f64> =
        (0..50).map(f64::from).flat_map(|t| [t.cos(), 2.0 * t.cos(), (3.0 * t).sin()]).collect();
    for kind in ["gaussian-mixture", "structural"] {
        let errors = fitted(kind, 1, data.slice(0..50).unwrap().with_inputs(&inputs, 3).unwrap());
        assert_eq!(
            reasons(&errors, "coefficients"),
            [Some(Unidentified), Some(Unidentified), None]
        );
    }
    let zigzag: Vec<f64> =
        values[..50].iter().zip([1.0, -1.0].repeat(25)).map(|(x, y)| x + y).collect();
    assert_eq!(
        reasons(&fitted("structural", 1, Data::from_rows(&zigzag, 1).unwrap()), "variances"),
        [None, Some(Boundary)]
    );
}

#[test]
fn chunks_give_the_errors_of_the_whole() {
    let (model, rows) = smaller(case("student-hmm").with_inputs(1, 0, 1));
    let (data, whole) =
        (rows.data().unwrap(), StandardErrors::new(&model, rows.data().unwrap()).unwrap());
    let chunks = Chunks::new(12, |number: usize| {
        let chunk = data.slice(40 * number..40 * (number + 1))?;
        Ok(Rows {
            inputs: chunk.inputs().to_vec(),
            input_columns: 2,
            ..Rows::new(chunk.values().to_vec(), 3)
        })
    });
    let dataset = Dataset::of(&chunks).unwrap();
    assert_near(
        &flat(dataset.standard_errors(&model, &|| false).unwrap().parameters()),
        &flat(whole.parameters()),
        1e-4,
    );
    assert!(matches!(dataset.standard_errors(&model, &|| true), Err(Error::Source(_))));
}

#[test]
fn too_many_parameters_are_refused_before_any_work() {
    let wide = model("poisson-mixture", &format!(r#""weights": [1], "rates": [{:?}]"#, [1; 2001]));
    let prior = Prior::new(Data::from_rows(&[1.0], 1).unwrap());
    let error = StandardErrors::with(&wide, &prior, &mut |_| panic!("an E-step")).unwrap_err();
    assert!(
        error.to_string().contains("2001 free parameters, beyond the limit of 2000"),
        "{error}"
    );
}
