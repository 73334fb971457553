//! Long data, which are cut into segments, against a plain forward-backward in logarithms.
//! The cases reach each of the ways in which the sweep can finish.

use estep_em::check::{close, threads_change_nothing};
use estep_hmm::faer::{Mat, MatRef, mat};
use estep_hmm::{Chain, Data, Em, Gaussian, Hmm, Model, seeded};

use crate::support::*;

struct Plain {
    log_likelihood: f64,
    filtered: Mat<f64>,
    smoothed: Mat<f64>,
    transitions: Mat<f64>,
    firsts: Vec<f64>,
}

fn forward_backward(chain: &Chain, table: MatRef<'_, f64>, data: Data<'_>) -> Plain {
    let (rows, k) = table.shape();
    let a = Mat::from_fn(k, k, |i, j| chain.transitions()[(i, j)].ln());
    let (mut alpha, mut beta, mut scale) =
        (Mat::<f64>::zeros(rows, k), Mat::<f64>::zeros(rows, k), vec![0.0; rows]);
    let (mut transitions, mut firsts) = (Mat::zeros(k, k), vec![0.0; k]);
    for sequence in data.sequences() {
        for t in sequence.clone() {
            for j in 0..k {
                let predicted = if t == sequence.start {
                    chain.initial()[j].ln()
                } else {
                    log_sum((0..k).map(|i| alpha[(t - 1, i)] + a[(i, j)]))
                };
                alpha[(t, j)] = predicted + table[(t, j)];
            }
            scale[t] = log_sum((0..k).map(|j| alpha[(t, j)]));
            (0..k).for_each(|j| alpha[(t, j)] -= scale[t]);
        }
        for t in (sequence.start + 1..sequence.end).rev() {
            for i in 0..k {
                let term = |j: usize| a[(i, j)] + table[(t, j)] + beta[(t, j)] - scale[t];
                (0..k).for_each(|j| transitions[(i, j)] += (alpha[(t - 1, i)] + term(j)).exp());
                beta[(t - 1, i)] = log_sum((0..k).map(term));
            }
        }
        (0..k).for_each(|j| {
            firsts[j] += (alpha[(sequence.start, j)] + beta[(sequence.start, j)]).exp()
        });
    }
    let smoothed = Mat::from_fn(rows, k, |t, j| (alpha[(t, j)] + beta[(t, j)]).exp());
    let filtered = Mat::from_fn(rows, k, |t, j| alpha[(t, j)].exp());
    Plain { log_likelihood: scale.iter().sum(), filtered, smoothed, transitions, firsts }
}

/// The highest ln p(x, s) among the paths whose every (row, state) is `allowed`.
fn best_joint(
    chain: &Chain,
    table: MatRef<'_, f64>,
    data: Data<'_>,
    allowed: impl Fn(usize, usize) -> bool,
) -> f64 {
    let a = Mat::from_fn(chain.states(), chain.states(), |i, j| chain.transitions()[(i, j)].ln());
    let of_sequence = |rows: std::ops::Range<usize>| {
        let mut delta: Vec<f64> = Vec::new();
        for t in rows {
            let before = |j: usize| {
                delta
                    .iter()
                    .enumerate()
                    .map(|(i, delta)| delta + a[(i, j)])
                    .reduce(f64::max)
                    .unwrap_or(chain.initial()[j].ln())
            };
            delta = (0..chain.states())
                .map(|j| if allowed(t, j) { before(j) + table[(t, j)] } else { f64::NEG_INFINITY })
                .collect();
        }
        delta.into_iter().fold(f64::NEG_INFINITY, f64::max)
    };
    data.sequences().map(of_sequence).sum()
}

#[track_caller]
fn assert_plain(model: &Hmm<Gaussian>, values: &[f64], lengths: &[usize]) {
    let data = Data::from_rows(values, 1).unwrap().with_lengths(lengths).unwrap();
    let table = table(model, values);
    let plain = forward_backward(model.chain(), table.as_ref(), data);
    let best = best_joint(model.chain(), table.as_ref(), data, |_, _| true);
    on_each_instruction_set(|| {
        let path = model.viterbi(data).unwrap();
        close(
            best_joint(model.chain(), table.as_ref(), data, |t, j| path[t] == j),
            best,
            1e-12,
            "Viterbi",
        );
        close(model.log_likelihood(data).unwrap(), plain.log_likelihood, 1e-12, "log-likelihood");
        assert_near(&model.smooth(data).unwrap(), &plain.smoothed, 1e-8, "smoother");
        // Later rows can revive a state, so a filter must also have the digits of small probabilities.
        let (found, wanted) = (model.filter(data).unwrap(), &plain.filtered);
        let relative = |t, j| (found[(t, j)] - wanted[(t, j)]) / (wanted[(t, j)] + 1e-90);
        let errors = Mat::from_fn(values.len(), model.states(), relative);
        assert_near(&errors, &Mat::zeros(values.len(), model.states()), 1e-8, "filter");

        let expectation = model.expectation(data, 1.0).unwrap();
        close(expectation.objective, plain.log_likelihood, 1e-12, "objective");
        let family = model.family().clone().fix(estep_hmm::GaussianField::Covariances);
        let updated = Hmm::new(model.chain().clone(), family)
            .unwrap()
            .m_step(&expectation.statistics, None)
            .unwrap();
        for i in 0..model.states() {
            close(
                updated.chain().initial()[i],
                plain.firsts[i] / lengths.len() as f64,
                1e-8,
                "initial",
            );
            let left = plain.transitions.row(i).sum();
            for j in (0..model.states()).filter(|_| left > 1e-6) {
                close(
                    updated.chain().transitions()[(i, j)],
                    plain.transitions[(i, j)] / left,
                    1e-8,
                    "transition",
                );
            }
            let seen = || {
                (0..values.len())
                    .filter(|&t| !values[t].is_nan())
                    .map(|t| (plain.smoothed[(t, i)], values[t]))
            };
            let weight: f64 = seen().map(|(w, _)| w).sum();
            if weight > 1e-6 {
                close(
                    updated.family().means()[(i, 0)],
                    seen().map(|(w, x)| w * x).sum::<f64>() / weight,
                    1e-8,
                    "mean",
                );
            }
        }
    });
}

fn ergodic_values(rows: usize, gap: f64) -> Vec<f64> {
    let mut values =
        normals(chain(3, &mut seeded(1), sticky), gap).sample(rows, &mut seeded(2)).unwrap().values;
    values.iter_mut().skip(50).step_by(97).for_each(|value| *value = f64::NAN);
    values
}

#[test]
fn chains_that_forget_quickly() {
    for (states, rows) in
        [(1, 1601), (2, 1537), (3, 40_003), (5, 3001), (7, 1999), (9, 2500), (17, 1700)]
    {
        let model = normals(chain(states, &mut seeded(3), sticky), 1.0);
        assert_plain(&model, &ergodic_values(rows, 2.0), &[rows]);
    }
}

#[test]
fn sequences_of_uneven_length() {
    let lengths = [1, 1, 700, 2, 36, 1, 3000, 35, 288, 1];
    let values = ergodic_values(lengths.iter().sum(), 2.0);
    assert_plain(&normals(chain(4, &mut seeded(4), sticky), 1.0), &values, &lengths);
    assert_plain(&normals(chain(4, &mut seeded(4), left_to_right), 1.5), &values, &lengths);
}

#[test]
fn chains_that_forget_slowly_or_never() {
    for (states, stay, gap) in [(3, 30.0, 0.2), (3, 1e4, 0.01), (2, 1e9, 0.0), (33, 1e5, 0.001)] {
        let model =
            normals(chain(states, &mut seeded(5), |i, j| if i == j { stay } else { 1.0 }), gap);
        let rows = if states > 3 { 1600 } else { 9001 };
        assert_plain(&model, &ergodic_values(rows, 0.3), &[rows]);
    }
}

#[test]
fn left_to_right_chains_on_data_that_go_back() {
    for states in [2, 5, 33] {
        let model = normals(chain(states, &mut seeded(6), left_to_right), 4.0 / states as f64);
        assert_plain(&model, &ergodic_values(5000, 3.0), &[5000]);
    }
}

#[test]
fn left_to_right_chains_on_many_sequences() {
    for lengths in [[390, 150, 1, 389, 260, 390, 129].repeat(2), [100, 1, 17].repeat(15)] {
        for states in [5, 33] {
            let model = normals(chain(states, &mut seeded(6), left_to_right), 4.0 / states as f64);
            let mut random = seeded(9);
            let own: Vec<f64> = lengths
                .iter()
                .flat_map(|&rows| model.sample(rows, &mut random).unwrap().values)
                .collect();
            assert_plain(&model, &own, &lengths);
            // These go back, which only the recursion on logarithms can follow.
            assert_plain(&model, &ergodic_values(own.len(), 9.0), &lengths);
        }
    }
}

#[test]
fn narrow_chains_on_sequences_that_span_several_stretches() {
    // In any order of the states. They last long, so that the state is in doubt where a stretch ends.
    for (stride, lengths) in [(1, vec![3, 4000, 1, 15_000, 200]), (7, vec![2100])] {
        let place = |state: usize| state * stride % 17;
        let shape = |i, j| if i == j { 1000.0 } else { left_to_right(place(i), place(j)) };
        let (model, random) = (normals(chain(17, &mut seeded(6), shape), 0.05), &mut seeded(7));
        let draw = |&rows: &usize| model.sample(rows, random).unwrap().values;
        let values: Vec<f64> = lengths.iter().flat_map(draw).collect();
        assert_plain(&model, &values, &lengths);
        let data = Data::from_rows(&values, 1).unwrap().with_lengths(&lengths).unwrap();
        threads_change_nothing(|| Em::textbook(2).refine(model.clone(), data));
    }
}

#[test]
fn banded_chains_on_their_own_data_and_on_jumps() {
    for reach in [1, 5] {
        let band = |i: usize, j: usize| if i.abs_diff(j) <= reach { sticky(i, j) } else { 0.0 };
        let model = normals(chain(35, &mut seeded(6), band), 2.0);
        let mut values = model.sample(1700, &mut seeded(7)).unwrap().values;
        assert_plain(&model, &values, &[1700]);
        // Only the floor could follow these, by transitions whose counts the bands leave out.
        values[900..].chunks_mut(40).zip([0.0, 68.0].repeat(5)).for_each(|(run, x)| run.fill(x));
        assert_plain(&model, &values, &[1700]);
    }
}

#[test]
fn a_filter_keeps_to_the_first_state_that_is_given() {
    let transitions = mat![[0.9, 0.1], [0.2, 0.8]];
    for (rare, first) in [(0.0, 0.0), (0.0, 60.0), (0.0, 200.0), (1e-200, 155.0)] {
        let model = normals(Chain::new(&[1.0, rare], transitions.clone()).unwrap(), 3.0);
        let mut values = ergodic_values(2000, 1.5);
        (values[0], values[1200]) = (first, first);
        assert_plain(&model, &values, &[1200, 800]);
    }
}

#[test]
fn an_underflowed_state_returns() {
    // A scaled forward pass alone gives −2055.8 for one repeat.
    let model = normals(Chain::new(&[0.5, 0.5], Mat::identity(2, 2)).unwrap(), 10.0);
    for repeats in [1, 100] {
        let values = [vec![0.0; 20 * repeats], vec![10.0; 40 * repeats]].concat();
        let data = Data::from_rows(&values, 1).unwrap();
        let truth = 0.5f64.ln() - repeats as f64 * (1000.0 + 30.0 * std::f64::consts::TAU.ln());
        close(model.log_likelihood(data).unwrap(), truth, 1e-13, "log-likelihood");
        close(model.filter(data).unwrap()[(values.len() - 1, 1)], 1.0, 1e-13, "filter");
        assert_eq!(model.viterbi(data).unwrap(), vec![1; values.len()]);
        assert_plain(&model, &values, &[values.len()]);
    }
}

#[test]
fn nearly_sparse_chains_and_outliers() {
    let transitions = mat![[0.9, 0.1, 1e-300], [1e-120, 0.8, 0.2], [0.3, 1e-40, 0.7]];
    let model = normals(Chain::new(&[1.0, 0.0, 0.0], transitions).unwrap(), 3.0);
    let mut values = model.sample(4000, &mut seeded(7)).unwrap().values;
    assert_plain(&model, &values, &[4000]);
    (values[0], values[1500], values[1501]) = (300.0, -900.0, 2000.0);
    assert_plain(&model, &values, &[4000]);
}

#[test]
fn states_out_of_reach_keep_their_parameters_and_zeros() {
    // Sequences of two rows reach state 2 last and the later ones never.
    for states in [4, 20] {
        let chain = chain(states, &mut seeded(8), left_to_right);
        let rates = Mat::from_fn(states, 1, |state, _| 1.0 + (state % 4) as f64);
        let model = Hmm::new(chain, estep_hmm::Poisson::new(rates.clone()).unwrap()).unwrap();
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
