//! The expected sufficient statistics against the dense joint Gaussian.

use std::ops::Range;

use estep_kalman::{Data, Field, Kalman, Matrix, Noise, System};
use estep_logspace::simd::on_each_instruction_set;
use estep_numeric::moments::RegressionMoments;

use crate::cases::{self, FORMS, Form, Table, close, seeded};
use crate::diffuse::{MATRICES, vague};
use crate::oracle::Joint;

/// A constant, plus a weighted sum of variables of the joint Gaussian.
type Term = (f64, Vec<(usize, f64)>);

/// The regressors and then the noise of one equation at one row, and the posterior of its sequence.
type Row<'a> = (&'a Joint, Vec<Term>);

/// `rows` are all those that the equation applies to.
#[track_caller]
fn assert_moments(found: &RegressionMoments, rows: &[Row<'_>], is_full: bool) {
    let mean = |joint: &Joint, (constant, terms): &Term| {
        constant + terms.iter().map(|&(a, w)| w * joint.mean(a)).sum::<f64>()
    };
    let covariance = |joint: &Joint, a: &Term, b: &Term| -> f64 {
        let pairs = a.1.iter().flat_map(|a| b.1.iter().map(move |b| (a, b)));
        pairs.map(|(a, b)| a.1 * b.1 * joint.covariance(a.0, b.0)).sum()
    };
    let count = rows.len() as f64;
    let centre =
        |i: usize| rows.iter().map(|(joint, row)| mean(joint, &row[i])).sum::<f64>() / count;
    let centres: Vec<f64> = (0..found.mean.len()).map(centre).collect();
    assert_eq!(found.count, count);
    for i in 0..centres.len() {
        close(found.mean[i], centres[i], 1e-7, "a mean");
        for j in (0..=i).filter(|&j| is_full || j == i || j < found.regressors) {
            let product = |(joint, row): &Row<'_>| {
                (mean(joint, &row[i]) - centres[i]) * (mean(joint, &row[j]) - centres[j])
                    + covariance(joint, &row[i], &row[j])
            };
            close(
                found.entry(i, j),
                rows.iter().map(product).sum(),
                1e-7,
                &format!("sum ({i}, {j})"),
            );
        }
    }
}

/// For data with one input for B and E, whose sequences each have these `systems` at their rows.
fn assert_statistics(model: &Kalman, mut systems: Vec<System>, data: Data<'_>) {
    systems[0].initial_covariance = vague(model).initial_covariance;
    let posterior = |rows: Range<usize>| {
        let mut joint = Joint::by_row(&|t| &systems[t], data, rows.clone());
        rows.enumerate().for_each(|(t, row)| joint.observe(t, data.row(row)));
        joint
    };
    let joints: Vec<Joint> = data.sequences().map(posterior).collect();
    let equation = |row: usize,
                    state: usize,
                    target: usize,
                    parts: (&Matrix, &Option<Matrix>, &Option<Vec<f64>>)| {
        let (weights, input) = (parts.0, data.input(row)[0]);
        let noise = |i: usize| {
            let intercept =
                parts.1.as_ref().unwrap()[(i, 0)] * input + parts.2.as_ref().unwrap()[i];
            let terms = weights.row(i).iter().enumerate().map(|(j, weight)| (state + j, -weight));
            (-intercept, terms.chain([(target + i, 1.0)]).collect())
        };
        let states = (0..weights.columns()).map(|j| (0.0, vec![(state + j, 1.0)]));
        states.chain([(input, Vec::new())]).chain((0..weights.rows()).map(noise)).collect()
    };
    let (mut initial, mut transitions, mut observations) = (Vec::new(), Vec::new(), Vec::new());
    for (joint, rows) in joints.iter().zip(data.sequences()) {
        let errors =
            systems[0].initial_mean.iter().enumerate().map(|(i, mean)| (-mean, vec![(i, 1.0)]));
        initial.push((joint, errors.collect()));
        for (t, row) in rows.enumerate() {
            let (system, state) = (&systems[t], joint.state(t, 0));
            if t > 0 {
                let parts =
                    (&system.transition, &system.transition_input, &system.transition_offset);
                transitions.push((joint, equation(row, joint.state(t - 1, 0), state, parts)));
            }
            if !data.is_blank(row) {
                let parts =
                    (&system.observation, &system.observation_input, &system.observation_offset);
                observations.push((joint, equation(row, state, joint.cell(t, 0), parts)));
            }
        }
    }

    let is_full = matches!(systems[0].observation_noise, Noise::Full(_));
    on_each_instruction_set(|| {
        let prepared = model.prepare(data).unwrap();
        let (log_likelihood, found) = model.statistics(&prepared, &Field::ALL).unwrap();
        if model.system().diffuse.is_empty() {
            let expected = joints.iter().map(|joint| joint.log_likelihood).sum();
            close(log_likelihood, expected, 1e-8, "the log-likelihood");
        }
        assert_moments(&found.initial, &initial, true);
        assert_moments(&found.transition, &transitions, true);
        assert_moments(&found.observation, &observations, is_full);
    });
}

#[test]
fn constant_models_have_the_moments_of_the_joint_gaussian() {
    for index in 0..48 {
        let (random, k, d) =
            (&mut seeded(index as u64), 1 + index % 5, [1, 3, 14, 4][index / 3 % 4]);
        let mut system = cases::system(k, d, 1, FORMS[index % 3], random);
        system.diffuse = (0..k).filter(|i| index >= 24 && i % 2 == 0).collect();
        if index % 4 == 3 {
            // Noise this small makes the sums be taken as square roots.
            system.transition_noise = cases::scaled_identity(k, 1e-9);
        }
        if index % 12 == 9 {
            system.observation_noise = Noise::Full(cases::covariance(d, d - 1, random));
        }
        let table = Table::draw(&system, &[14], random).with_gaps(0.2, 0.1, random);
        let model = Kalman::new(system).unwrap();
        println!("case {index}");
        assert_statistics(&model, vec![model.system().clone(); 14], table.data());
    }
}

#[test]
fn varying_models_have_the_moments_of_the_joint_gaussian() {
    for index in 1..48 {
        let (random, k, d) = (&mut seeded(index as u64), 1 + index % 5, 1 + index / 2 % 4);
        let fields = Vec::from_iter((0..4).filter(|i| index >> i & 1 == 1).map(|i| MATRICES[i]));
        let mut base = cases::system(k, d, 1, [Form::Full, Form::Diagonal][index / 16 % 2], random);
        base.diffuse = (0..1).filter(|_| index > 24).collect();
        let (model, systems, table) = cases::varying(base, &fields, 12, random);
        println!("case {index}");
        assert_statistics(&model, systems, table.with_gaps(0.2, 0.1, random).data());
    }
}

/// These have enough rows and gaps to be taken side by side in vector lanes.
#[test]
fn many_short_sequences_have_the_moments_of_their_joint_gaussians() {
    for index in 0..12 {
        let (random, k, d) = (&mut seeded(index as u64), 1 + index % 4, [1, 3, 5][index / 4]);
        let system = cases::system(k, d, 1, FORMS[index % 3], random);
        let lengths: Vec<usize> = (0..170 + index).map(|i| 1 + i * 5 % 14).collect();
        let table = Table::draw(&system, &lengths, random).with_gaps(0.3, 0.2, random);
        let model = Kalman::new(system).unwrap();
        println!("case {index}");
        assert_statistics(&model, vec![model.system().clone(); 14], table.data());
    }
}
