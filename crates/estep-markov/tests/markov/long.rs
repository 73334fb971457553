//! Long data, which are cut into segments, against a plain forward-backward in logarithms.
//! The cases reach each of the ways in which forward-backward can finish.

use crate::support::*;

#[derive(Default)]
struct Plain {
    objective: f64,
    /// The highest ln p(x, s).
    best: f64,
    filtered: Vec<f64>,
    smoothed: Vec<f64>,
    initial: Vec<f64>,
    transitions: Vec<f64>,
    /// As in [`Shown`].
    shown: [Vec<f64>; 3],
}

fn plain(case: &Case, temperature: f64) -> Plain {
    let (rows, k, constant) = (case.values.len(), case.states(), case.log_matrix(0));
    let matrix = |t| if case.swing == 0.0 { constant.clone() } else { case.log_matrix(t) };
    let density = |t, j| case.log_density(t, j) / temperature;
    let (mut alpha, mut beta, mut scale) =
        (vec![0.0; rows * k], vec![0.0; rows * k], vec![0.0; rows]);
    let mut found = Plain {
        initial: vec![0.0; k],
        transitions: vec![0.0; k * k],
        shown: [k, k * k, k * k].map(|size| vec![0.0; size]),
        ..Plain::default()
    };
    for sequence in case.sequences() {
        let mut delta: Vec<f64> = Vec::new();
        for t in sequence.clone() {
            let (a, before) = (matrix(t), std::mem::take(&mut delta));
            for j in 0..k {
                let into = (0..k).map(|i| alpha[(t - 1) * k + i] + a[i * k + j] / temperature);
                let first = case.initial[j].ln();
                let predicted =
                    if t == sequence.start { first / temperature } else { log_sum(into) };
                alpha[t * k + j] = predicted + density(t, j);
                let best = before.iter().enumerate().map(|(i, delta)| delta + a[i * k + j]);
                delta.push(best.reduce(f64::max).unwrap_or(first) + case.log_density(t, j));
            }
            scale[t] = log_sum(alpha[t * k..][..k].iter().copied());
            alpha[t * k..][..k].iter_mut().for_each(|log| *log -= scale[t]);
            found.shown[2].iter_mut().zip(a).for_each(|(sum, log)| *sum += weight(t) * log.exp());
        }
        found.best += delta.into_iter().fold(f64::MIN, f64::max);
        for t in sequence.clone().skip(1).rev() {
            let a = matrix(t);
            for i in 0..k {
                let term =
                    |j| a[i * k + j] / temperature + density(t, j) + beta[t * k + j] - scale[t];
                for j in 0..k {
                    let moves = (alpha[(t - 1) * k + i] + term(j)).exp();
                    found.transitions[i * k + j] += moves;
                    found.shown[1][i * k + j] += moves * weight(t);
                }
                beta[(t - 1) * k + i] = log_sum((0..k).map(term));
            }
        }
        let first = sequence.start * k;
        (0..k).for_each(|j| found.initial[j] += (alpha[first + j] + beta[first + j]).exp());
    }
    found.smoothed = alpha.iter().zip(&beta).map(|(alpha, beta)| (alpha + beta).exp()).collect();
    found
        .smoothed
        .iter()
        .enumerate()
        .for_each(|(at, p)| found.shown[0][at % k] += p * weight(at / k));
    found.filtered = alpha.iter().map(|alpha| alpha.exp()).collect();
    Plain { objective: temperature * scale.iter().sum::<f64>(), ..found }
}

#[track_caller]
fn assert_counts(case: &Case, temperature: f64) -> Plain {
    let plain = plain(case, temperature);
    case.check(|chain, table| {
        let (found, near) = (expect(chain, table, temperature), [1e-8, 1e-2]);
        let objectives = [found.objective, chain.objective(table, temperature).unwrap()];
        assert_close(&objectives, &[plain.objective; 2], [1e-12, 1.0], "objective");
        assert_close(&found.initial, &plain.initial, near, "first states");
        assert_close(&found.transitions, &plain.transitions, near, "transitions");
        let shown = if case.swing == 0.0 { 1 } else { 3 };
        assert_close(
            &found.sum.0[..shown].concat(),
            &plain.shown[..shown].concat(),
            near,
            "blocks",
        );
    });
    plain
}

#[track_caller]
fn assert_plain(case: &Case) {
    let (plain, k) = (assert_counts(case, 1.0), case.states());
    let last = case.sequences().flat_map(|rows| &plain.filtered[(rows.end - 1) * k..][..k]);
    let last: Vec<f64> = last.copied().collect();
    case.check(|chain, table| {
        let path = chain.viterbi(table).unwrap();
        let joints = [path.log_joint, case.log_joint(&path.states)];
        assert_close(&joints, &[plain.best; 2], [1e-12, 1.0], "Viterbi");
        let smoothed = chain.smooth(table).unwrap().into_vec();
        assert_close(&smoothed, &plain.smoothed, [1e-8, 1.0], "smoother");
        // Later rows can revive a state, so a filter must also have the digits of small probabilities.
        let (relative, mut by_row) = ([1e-8, 1e-90], Vec::new());
        chain.for_each_filtered(table, &mut |now| by_row.extend(now.probabilities)).unwrap();
        assert_close(&by_row, &plain.filtered, relative, "filter by row");
        assert_close(&chain.filter(table).unwrap().into_vec(), &plain.filtered, relative, "filter");
        assert_close(&chain.last_states(table).unwrap().into_vec(), &last, relative, "last states");
    });
}

/// Values from a chain of three states that reaches each from each, with some missing.
fn ergodic_values(rows: usize, gap: f64) -> Vec<f64> {
    let mut values = Case::new(3, sticky, gap).sampled(&[rows]).values;
    values.iter_mut().skip(50).step_by(97).for_each(|value| *value = f64::NAN);
    values
}

#[test]
fn chains_that_forget_quickly() {
    for (states, rows) in
        [(1, 1601), (2, 1537), (3, 40_003), (5, 3001), (7, 1999), (9, 2500), (17, 1700)]
    {
        let case = Case::new(states, sticky, 1.0).on(&ergodic_values(rows, 2.0), &[rows]);
        assert_plain(&case);
        assert_plain(&case.varying(3.0));
    }
}

#[test]
fn sequences_of_uneven_length() {
    let lengths = [1, 1, 700, 2, 36, 1, 3000, 35, 288, 1];
    let values = ergodic_values(lengths.iter().sum(), 2.0);
    for swing in [0.0, 2.0] {
        assert_plain(&Case::new(4, sticky, 1.0).varying(swing).on(&values, &lengths));
        assert_plain(&Case::new(4, left_to_right, 1.5).varying(swing).on(&values, &lengths));
    }
}

#[test]
fn chains_that_forget_slowly_or_never() {
    for (states, stay, gap) in [(3, 30.0, 0.2), (3, 1e4, 0.01), (2, 1e9, 0.0), (33, 1e5, 0.001)] {
        let rows = if states > 3 { 1600 } else { 9001 };
        let case = Case::new(states, |i, j| if i == j { stay } else { 1.0 }, gap);
        let case = case.on(&ergodic_values(rows, 0.3), &[rows]);
        assert_plain(&case);
        assert_plain(&case.varying(1.0));
    }
}

#[test]
fn other_temperatures() {
    for (states, swing, temperature) in [(3, 0.0, 0.4), (11, 0.0, 2.0), (3, 2.0, 0.4)] {
        let case = Case::new(states, sticky, 1.0).varying(swing);
        assert_counts(&case.on(&ergodic_values(10_000, 2.0), &[9000, 1000]), temperature);
    }
}

#[test]
fn transitions_that_vary_between_nearly_certain_and_nearly_impossible() {
    for swing in [100.0, 1000.0] {
        let case = Case::new(3, sticky, 30.0).varying(swing);
        assert_plain(&case.clone().sampled(&[2000, 100]));
        assert_plain(&case.on(&ergodic_values(2100, 30.0), &[2000, 100]));
    }
}

#[test]
fn left_to_right_chains_on_data_that_go_back() {
    for states in [2, 5, 33] {
        let case = Case::new(states, left_to_right, 4.0 / states as f64);
        assert_plain(&case.on(&ergodic_values(5000, 3.0), &[5000]));
    }
}

#[test]
fn left_to_right_chains_on_many_sequences() {
    for lengths in [[390, 150, 1, 389, 260, 390, 129].repeat(2), [100, 1, 17].repeat(15)] {
        for states in [5, 33] {
            let case = Case::new(states, left_to_right, 4.0 / states as f64);
            assert_plain(&case.clone().sampled(&lengths));
            // These go back, which only the recursion on logarithms can follow.
            assert_plain(&case.on(&ergodic_values(lengths.iter().sum(), 9.0), &lengths));
        }
    }
}

#[test]
fn narrow_chains_on_sequences_that_span_several_stretches() {
    // In any order of the states. They last long, so that the state is in doubt where a stretch ends.
    for (stride, lengths) in [(1, vec![3, 4000, 1, 15_000, 200]), (7, vec![2100])] {
        let place = |state: usize| state * stride % 17;
        let shape = |i, j| if i == j { 1000.0 } else { left_to_right(place(i), place(j)) };
        assert_plain(&Case::new(17, shape, 0.05).sampled(&lengths));
    }
}

#[test]
fn threads_change_no_bit() {
    let lengths = [5000, 30_000, 4500, 1];
    for (states, shape, swing) in
        [(3, sticky as fn(_, _) -> _, 0.0), (3, sticky, 2.0), (17, left_to_right, 0.0)]
    {
        let case = Case::new(states, shape, 0.5).varying(swing).sampled(&lengths);
        let [one, three] = [1, 3].map(|threads| {
            let found = case.run(threads, |chain, table| expect(chain, table, 1.0));
            (found.objective, found.transitions, found.sum)
        });
        assert_eq!(one, three);
    }
}

#[test]
fn banded_chains_on_their_own_data_and_on_jumps() {
    for reach in [1, 5] {
        let band = |i: usize, j: usize| if i.abs_diff(j) <= reach { sticky(i, j) } else { 0.0 };
        let mut case = Case::new(35, band, 2.0).sampled(&[1700]);
        assert_plain(&case);
        // Only the floor could follow these, by transitions whose counts the bands leave out.
        let runs = case.values[900..].chunks_mut(40);
        runs.zip([0.0, 68.0].repeat(5)).for_each(|(run, value)| run.fill(value));
        assert_plain(&case);
    }
}

#[test]
fn a_filter_keeps_to_the_first_state_that_is_given() {
    for (rare, first) in [(0.0, 0.0), (0.0, 60.0), (0.0, 200.0), (1e-200, 155.0)] {
        let mut values = ergodic_values(2000, 1.5);
        (values[0], values[1200]) = (first, first);
        let case = Case::given(&[1.0, rare], &[0.9, 0.1, 0.2, 0.8], 3.0).on(&values, &[1200, 800]);
        assert_plain(&case);
        assert_plain(&case.varying(1.0));
    }
}

#[test]
fn an_underflowed_state_returns() {
    // A scaled forward pass alone gives −2055.8 for one repeat.
    for repeats in [1, 100] {
        let values = [vec![0.0; 20 * repeats], vec![10.0; 40 * repeats]].concat();
        let case =
            Case::given(&[0.5, 0.5], &[1.0, 0.0, 0.0, 1.0], 10.0).on(&values, &[values.len()]);
        let truth = 0.5f64.ln() - repeats as f64 * (1000.0 + 30.0 * std::f64::consts::TAU.ln());
        case.check(|chain, table| {
            assert_close(&[chain.log_likelihood(table).unwrap()], &[truth], [1e-12, 0.0], "total");
            assert_eq!(chain.viterbi(table).unwrap().states, vec![1; values.len()]);
        });
        assert_plain(&case);
        assert_plain(&case.varying(1.0));
    }
}

#[test]
fn nearly_sparse_chains_and_outliers() {
    let matrix = [0.9, 0.1, 1e-300, 1e-120, 0.8, 0.2, 0.3, 1e-40, 0.7];
    let mut case = Case::given(&[1.0, 0.0, 0.0], &matrix, 3.0).sampled(&[4000]);
    assert_plain(&case);
    (case.values[0], case.values[1500], case.values[1501]) = (300.0, -900.0, 2000.0);
    assert_plain(&case);
}

#[test]
fn an_outlier_in_a_state_out_of_reach_does_not_erase_the_earlier_rows() {
    // State 2 is never reached, and state 1 is the better of the others until the last row.
    let values = [-2.0, -1.0, 0.0, -1e30, -1e30, 0.0];
    let stay = estep_markov::Transitions::Constant(&[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]);
    let chain = estep_markov::Chain::new(&[0.5, 0.5, 0.0], stay).unwrap();
    assert_eq!(
        chain.viterbi(&estep_markov::Table::new(&values, 3).unwrap()).unwrap().states,
        [1, 1]
    );
}
