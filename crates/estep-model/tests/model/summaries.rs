//! The numbers that a summary adds to the parameters, and its width.

use estep_model::estep_family::Poisson;
use estep_model::estep_hmm::{Chain, Hmm};
use estep_model::faer::{Mat, mat};
use estep_model::*;

use crate::support::{Case, case};

fn grid(summary: &Summary, title: &str) -> Grid {
    summary.grids().into_iter().find(|grid| grid.title == title).expect(title)
}

fn assert_close(found: f64, wanted: f64) {
    assert!(
        found == wanted || (found - wanted).abs() < 1e-7 * wanted.abs(),
        "{found} for {wanted}"
    );
}

#[test]
fn durations_and_long_run_shares_hold_for_any_chain() {
    let check = |initial: [f64; 3], transitions: Mat<f64>, wanted: [[f64; 3]; 2]| {
        let family = Poisson::new(mat![[1.0], [2.0], [3.0]]).unwrap();
        let model = Hmm::new(Chain::new(&initial, transitions).unwrap(), family).unwrap();
        let stays = grid(&Summary::of_model(&model), "stays").values;
        (0..6).for_each(|at| assert_close(stays[(at / 3, at % 3)], wanted[at / 3][at % 3]));
    };
    // In a ring, each share is proportional to the duration.
    let ring = |[a, b, c]: [f64; 3]| mat![[1.0 - a, a, 0.0], [0.0, 1.0 - b, b], [c, 0.0, 1.0 - c]];
    let first = [1.0, 0.0, 0.0];
    check(first, ring([0.1, 0.5, 0.125]), [[10.0, 2.0, 8.0], [0.5, 0.1, 0.4]]);
    check(first, ring([1e-13, 5e-13, 1.25e-13]), [[1e13, 2e12, 8e12], [0.5, 0.1, 0.4]]);
    check(first, ring([1.0; 3]), [[1.0; 3], [1.0 / 3.0; 3]]);
    let absorbing = mat![[0.6, 0.1, 0.3], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    check([0.8, 0.2, 0.0], absorbing, [[2.5, f64::INFINITY, f64::INFINITY], [0.0, 0.4, 0.6]]);
}

#[test]
fn latent_classes_agree_with_a_sum_over_every_pattern() {
    // Three items with 3, 2 and 3 answers; the patterns come with counts, some of them 0.
    let answers = |cell: usize| [cell / 6, cell / 3 % 2, cell % 3];
    let values: Vec<f64> = (0..18).flat_map(answers).map(|code| code as f64).collect();
    let counts: Vec<f64> =
        (0..18).map(|cell| f64::from(cell * cell % 7 * (1 + cell % 4))).collect();
    let data = Data::from_rows(&values, 3).unwrap().with_weights(&counts).unwrap();
    let spec = Spec::new("categorical-mixture".parse().unwrap(), 2);
    let fit = spec.fit(data, &Em::textbook(20)).unwrap();
    let fields = fit.model.to_parameters().fields;

    let total: f64 = counts.iter().sum();
    let [mut deviance, mut pearson, mut entropy, mut expected, mut assigned, mut sure] = [0.0; 6];
    for (cell, &count) in counts.iter().enumerate() {
        let joint = [0, 1].map(|k| {
            let chance = |j: usize| fields[1 + j].to_matrix()[(k, answers(cell)[j])];
            fields[0].values[k] * chance(0) * chance(1) * chance(2)
        });
        let (mean, p) = (total * (joint[0] + joint[1]), joint[1] / (joint[0] + joint[1]));
        pearson += (count - mean).powi(2) / mean;
        if count > 0.0 {
            deviance += 2.0 * count * (count / mean).ln();
            entropy -= count * (p * p.max(1e-300).ln() + (1.0 - p) * (1.0 - p).max(1e-300).ln());
            expected += count * p;
            assigned += count * f64::from(p > 0.5);
            sure += count * f64::from(p > 0.5) * p;
        }
    }
    let summary = Summary::new(&fit).with_data(data, &[]);
    let (classes, sizes) = (summary.classes().unwrap(), grid(&summary, "sizes").values);
    assert_close(classes.table.as_ref().unwrap().deviance, deviance);
    assert_close(classes.table.as_ref().unwrap().pearson, pearson);
    assert_close(classes.relative_entropy, 1.0 - entropy / total / 2f64.ln());
    for (row, wanted) in [expected, assigned, sure / assigned].into_iter().enumerate() {
        assert_close(sizes[(row, 1)], wanted);
    }
    let text = summary.to_string();
    assert!(text.contains(&format!("{deviance:.4} on 6 degrees of freedom")), "{text}");

    let items = grid(&summary, "probabilities");
    assert_eq!((items.rows.len(), &*items.rows[4]), (8, "x1 = 1"));
    assert_eq!(items.values[(4, 1)], fields[2].to_matrix()[(1, 1)]);

    // Many rows are taken in pieces, and a gap leaves no table to test.
    let mut many = values.repeat(5000);
    let weights = counts.repeat(5000);
    many[4] = f64::NAN;
    let data = Data::from_rows(&many, 3).unwrap().with_weights(&weights).unwrap();
    let summary = summary.with_data(data, &[]);
    assert!((summary.classes().unwrap().expected[1] - 5000.0 * expected).abs() < counts[1]);
    assert_eq!(summary.classes().unwrap().table, None);
}

#[test]
fn the_slopes_behind_each_standard_error_are_those_of_its_number() {
    let mut cases = vec![case("gaussian-hmm").with_inputs(2, 2, 0), case("mixed-hmm")];
    cases.push(case("lgssm").with_inputs(2, 0, 0));
    for case in cases {
        let model = case.start();
        // As a margin, the derivative along a direction that keeps covariances symmetric.
        let along = |value: f64| value * (1.0 - value).tanh();
        let (fields, mut moved) = (model.to_parameters().fields, model.to_parameters());
        let summary =
            Summary::of_model(&model).with_standard_errors("made up", move |field, gradient| {
                Margin::Error(
                    gradient.iter().map(|&(at, by)| by * along(fields[field].values[at])).sum(),
                )
            });
        for field in &mut moved.fields {
            let (before, side) = (field.values.clone(), field.shape[field.shape.len() - 1]);
            field.values.iter_mut().for_each(|value| *value += 1e-7 * along(*value));
            // A row of transitions keeps its sum.
            if field.spec.domain == Domain::Simplex && field.axes == [Axis::State; 2] {
                for k in 0..side {
                    field.values[k * side..][..side].copy_from_slice(&before[k * side..][..side]);
                    let step = 1e-7 * along(before[k * side + k]);
                    field.values[k * side + k] += step;
                    field.values[k * side + (k + 1) % side] -= step;
                }
            }
        }
        let after = Summary::of_model(&Listed(moved)).grids();
        for (grid, after) in summary.grids().iter().zip(after) {
            let cells = (0..grid.margins.len())
                .map(|at| (at, (at / grid.columns.len(), at % grid.columns.len())));
            for (at, cell) in cells.filter(|_| grid.title != "transitions") {
                let Margin::Error(slope) = grid.margins[at] else {
                    assert!(grid.domain == Domain::Shape || grid.rows[cell.0] == "long-run share");
                    continue;
                };
                let found = (after.values[cell] - grid.values[cell]) / 1e-7;
                assert!(
                    (found - slope).abs() < 1e-4 * (1.0 + slope.abs()),
                    "{} {cell:?}",
                    grid.title
                );
            }
        }
    }
}

/// Parameters that need not be those of a valid model.
struct Listed(Parameters);

impl Described for Listed {
    const NAME: &'static str = AnyModel::NAME;
    const FIELDS: &'static [FieldSpec] = &[];

    fn to_parameters(&self) -> Parameters {
        self.0.clone()
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        Ok(Self(parameters.clone()))
    }
}

#[test]
fn a_summary_fits_a_terminal_and_loses_no_number() {
    let mut cases = Case::regressions();
    cases.extend([case("gaussian-hmm"), case("poisson-hmm")]);
    (cases[10].spec.states, cases[11].spec.states) = (9, 15);
    for case in cases {
        let summary = Summary::of_model(&case.start());
        let name = |j: usize| format!("a_long_name_{}_{j}", "x".repeat(20 * j));
        let names = Some((0..case.columns).map(name).collect());
        let schema = Schema { column_names: names, ..summary.schema().clone() };
        let summary = summary.named(&schema).unwrap().with_data(case.data(), &[]);
        let summary = summary.with_standard_errors("made up", |field, _| match field {
            0 => Margin::Reason("not identified"),
            _ => Margin::Error(0.012345),
        });
        let text = summary.to_string();
        assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
        assert!(text.contains(" (0.0123)") && text.contains(" (not identified)"), "{text}");
        for cells in summary.grids().iter().map(Grid::cells) {
            assert!(
                cells[1..].iter().flat_map(|row| &row[1..]).all(|cell| text.contains(cell.trim()))
            );
        }
    }
}
