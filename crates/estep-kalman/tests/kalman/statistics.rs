//! The expected sufficient statistics against the dense joint Gaussian.

use estep_kalman::{Data, Field, Kalman, Matrix, Noise, System};
use estep_numeric::moments::RegressionMoments;

use crate::cases::{self, FORMS, Form, Table, close, seeded};
use crate::diffuse::{MATRICES, vague};
use crate::oracle::Joint;

/// A constant, plus a weighted sum of variables of the joint Gaussian.
type Term = (f64, Vec<(usize, f64)>);

/// `rows` has the regressors and then the noise of one equation, at each row that it applies to.
#[track_caller]
fn assert_moments(found: &RegressionMoments, joint: &Joint, rows: &[Vec<Term>], is_full: bool) {
    let mean = |(constant, terms): &Term| {
        constant + terms.iter().map(|&(a, w)| w * joint.mean(a)).sum::<f64>()
    };
    let covariance = |a: &Term, b: &Term| -> f64 {
        let pairs = a.1.iter().flat_map(|a| b.1.iter().map(move |b| (a, b)));
        pairs.map(|(a, b)| a.1 * b.1 * joint.covariance(a.0, b.0)).sum()
    };
    let count = rows.len() as f64;
    let centre = |i: usize| rows.iter().map(|row| mean(&row[i])).sum::<f64>() / count;
    let centres: Vec<f64> = (0..found.mean.len()).map(centre).collect();
    assert_eq!(found.count, count);
    for i in 0..centres.len() {
        close(found.mean[i], centres[i], 1e-7, "a mean");
        for j in (0..=i).filter(|&j| is_full || j == i || j < found.regressors) {
            let product = |row: &Vec<Term>| {
                (mean(&row[i]) - centres[i]) * (mean(&row[j]) - centres[j])
                    + covariance(&row[i], &row[j])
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

/// For one sequence with one input for B and E, which has these `systems` at its rows.
fn assert_statistics(model: &Kalman, mut systems: Vec<System>, data: Data<'_>) {
    systems[0].initial_covariance = vague(model).initial_covariance;
    let mut joint = Joint::by_row(&|t| &systems[t], data, 0..data.rows());
    (0..data.rows()).for_each(|t| joint.observe(t, data.row(t)));
    let equation = |t: usize,
                    state: usize,
                    target: usize,
                    parts: (&Matrix, &Option<Matrix>, &Option<Vec<f64>>)| {
        let (weights, input) = (parts.0, data.input(t)[0]);
        let noise = |i: usize| {
            let intercept =
                parts.1.as_ref().unwrap()[(i, 0)] * input + parts.2.as_ref().unwrap()[i];
            let terms = weights.row(i).iter().enumerate().map(|(j, weight)| (state + j, -weight));
            (-intercept, terms.chain([(target + i, 1.0)]).collect())
        };
        let states = (0..weights.columns()).map(|j| (0.0, vec![(state + j, 1.0)]));
        states.chain([(input, Vec::new())]).chain((0..weights.rows()).map(noise)).collect()
    };
    let transition = |t: usize| {
        let System { transition, transition_input, transition_offset, .. } = &systems[t];
        equation(
            t,
            joint.state(t - 1, 0),
            joint.state(t, 0),
            (transition, transition_input, transition_offset),
        )
    };
    let observation = |t: usize| {
        let System { observation, observation_input, observation_offset, .. } = &systems[t];
        equation(
            t,
            joint.state(t, 0),
            joint.cell(t, 0),
            (observation, observation_input, observation_offset),
        )
    };
    let initial =
        systems[0].initial_mean.iter().enumerate().map(|(i, mean)| (-mean, vec![(i, 1.0)]));

    let (_, found) = model.statistics(&model.prepare(data).unwrap(), &Field::ALL).unwrap();
    assert_moments(&found.initial, &joint, &[initial.collect()], true);
    assert_moments(
        &found.transition,
        &joint,
        &Vec::from_iter((1..data.rows()).map(transition)),
        true,
    );
    let observed = (0..data.rows()).filter(|&t| !data.is_blank(t));
    let is_full = matches!(systems[0].observation_noise, Noise::Full(_));
    assert_moments(&found.observation, &joint, &Vec::from_iter(observed.map(observation)), is_full);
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
