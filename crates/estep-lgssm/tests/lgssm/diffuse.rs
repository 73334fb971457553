//! Diffuse states and entries that vary with time, against the dense oracle.

use estep_em::check::{self, close};
use estep_lgssm::LgssmField::{self, *};
use estep_lgssm::faer::{Mat, mat};
use estep_lgssm::rand::RngExt;
use estep_lgssm::{Covariance, Data, Em, Lgssm, Model, Noise, System, seeded};

use crate::cases::{self, STRUCTURES, Table};
use crate::oracle::Joint;
use crate::ties::assert_is_the_maximum;

/// The oracle's arithmetic has 32 digits, which leaves this start about 12.
const VAGUE: f64 = 1e20;

/// The variance of a state is infinite just where the oracle's is vague.
#[track_caller]
fn assert_state(joint: &Joint, t: usize, means: &[f64], covariance: Mat<f64>) {
    let known = |i: &usize| joint.covariance(joint.state(t, *i), joint.state(t, *i)) < 1e-8 * VAGUE;
    for i in 0..means.len() {
        assert_eq!(covariance[(i, i)].is_finite(), known(&i), "state {i} of row {t}");
    }
    for i in (0..means.len()).filter(known) {
        close(means[i], joint.mean(joint.state(t, i)), 1e-6, "a mean");
        for j in (0..means.len()).filter(known) {
            let expected = joint.covariance(joint.state(t, i), joint.state(t, j));
            close(covariance[(i, j)], expected, 1e-6, "a covariance");
        }
    }
}

/// `prior` is the oracle for the data and one more row, whose inputs are `next`.
fn assert_agrees(model: &Lgssm, data: Data<'_>, mut joint: Joint, next: &[f64], determined: usize) {
    let (filtered, smoothed) = (model.filter(data).unwrap(), model.smooth(data).unwrap());
    let (mut online, mut sum, rows) = (model.online(), 0.0, data.rows());
    let means = |of: &estep_lgssm::Beliefs, t| Vec::from_iter(of.means().row(t).iter().copied());
    for t in 0..rows {
        joint.observe(t, data.row(t));
        sum += online.observe_with_inputs(data.row(t), data.input(t)).unwrap();
        assert_state(&joint, t, online.mean(), online.covariance().to_owned());
        assert_state(&joint, t, &means(&filtered, t), filtered.covariance(t).to_owned());
    }
    let expected = joint.log_likelihood + 0.5 * determined as f64 * VAGUE.ln();
    for found in [sum, model.log_likelihood(data).unwrap(), smoothed.log_likelihood()] {
        close(found, expected, 1e-7, "the log-likelihood");
    }
    (0..rows).for_each(|t| {
        assert_state(&joint, t, &means(&smoothed, t), smoothed.covariance(t).to_owned())
    });
    let Ok(ahead) = model.forecast_with_inputs(data, 1, next) else {
        return assert!(joint.covariance(joint.cell(rows, 0), joint.cell(rows, 0)) > 1e-8 * VAGUE);
    };
    for (t, i, j) in (1..rows).map(|t| (t, t % model.states(), t / 2 % model.states())) {
        let expected = joint.covariance(joint.state(t, i), joint.state(t - 1, j));
        close(smoothed.lag_covariance(t).unwrap()[(i, j)], expected, 1e-6, "a lag covariance");
    }
    for (column, cell) in (0..model.columns()).map(|j| (j, joint.cell(rows, j))) {
        close(ahead.means[(0, column)], joint.mean(cell), 1e-6, "the forecast");
        close(ahead.variances[(0, column)], joint.covariance(cell, cell), 1e-6, "its variance");
    }
}

#[test]
fn a_diffuse_start_is_the_limit_of_a_vague_one() {
    for seed in 0..60 {
        let (random, index) = (&mut seeded(seed), seed as usize);
        let (k, d, rows) = (1 + index % 5, 1 + index / 5 % 3, [12, 12, 12, 2][index % 4]);
        let mut system = cases::system(k, d, index % 2, STRUCTURES[index % 3], random);
        // Nearly a rotation, so that the first state is not forgotten before it is seen.
        let turn = cases::uniform(k, k, random);
        system.transition = (&turn - turn.transpose()) * 0.4 + Mat::<f64>::identity(k, k) * 0.8;
        system.transition_noise = cases::covariance(k, k - index % 3 / 2, random);
        let table = Table::draw(&system, &[rows + 1], random).with_gaps(0.25, 0.15, random);
        let diffuse: Vec<usize> = (0..k).filter(|&i| i == 0 || random.random_bool(0.7)).collect();
        let model = Lgssm::new(system).unwrap().diffuse(&diffuse).unwrap();

        let mut vague = model.system().clone();
        diffuse.iter().for_each(|&i| vague.initial_covariance[(i, i)] = VAGUE);
        let (all, data) = (table.data(), table.data().slice(0..rows).unwrap());
        let cells = data.values().iter().filter(|value| !value.is_nan()).count();
        let joint = Joint::new(&vague, all, 0..rows + 1);
        println!("seed {seed}");
        assert_agrees(&model, data, joint, all.input(rows), cells.min(diffuse.len()));
    }
}

const MATRICES: [LgssmField; 4] = [Transition, TransitionNoise, Observation, ObservationNoise];

#[test]
fn each_row_may_have_its_own_matrices() {
    for seed in 0..12 {
        let (random, k, d, rows) =
            (&mut seeded(seed), 1 + seed as usize % 3, 1 + seed as usize % 2, 9);
        let base = cases::system(k, d, 1, Covariance::Full, random);
        let (mut systems, mut inputs) = (Vec::new(), Vec::new());
        for _ in 0..=rows {
            let System { transition, transition_noise, observation, observation_noise, .. } =
                cases::system(k, d, 1, Covariance::Full, random);
            let noise = Mat::from_fn(d, d, |i, j| observation_noise.entry(i, j));
            inputs.push(random.random());
            for matrix in [&transition, &transition_noise, &observation, &noise] {
                inputs.extend(matrix.row_iter().flat_map(|row| row.iter()));
            }
            systems.push(System {
                transition,
                transition_noise,
                observation,
                observation_noise,
                ..base.clone()
            });
        }
        let firsts = [1, 1 + k * k, 1 + 2 * k * k, 1 + 2 * k * k + d * k];
        let vary = |model: Lgssm, (field, first)| model.vary(field, first).unwrap();
        let model = MATRICES.into_iter().zip(firsts).fold(Lgssm::new(base).unwrap(), vary);
        let values = model.sample_with_inputs(rows + 1, &inputs, random).unwrap().values;
        let table = Table { values, columns: d, inputs, lengths: vec![rows + 1] }
            .with_gaps(0.2, 0.1, random);
        let all = table.data();
        let joint = Joint::by_row(&|t| &systems[t], all, 0..rows + 1);
        assert_agrees(&model, all.slice(0..rows).unwrap(), joint, all.input(rows), 0);
    }
}

/// A position and its velocity, read by two sensors at uneven times.
fn tracker() -> (Lgssm, Table) {
    let random = &mut seeded(3);
    let system = System {
        observation_offset: Some(vec![0.0, 2.0]),
        ..System::new(
            Mat::identity(2, 2),
            mat![[0.5, 0.1], [0.1, 0.2]],
            mat![[1.0, 0.0], [1.0, 0.5]],
            Noise::Full(mat![[1.0, 0.4], [0.4, 2.0]]),
        )
    };
    let model = Lgssm::new(system).unwrap().vary_entry(Transition, [0, 1], 0).unwrap();
    let model = model.diffuse(&[0, 1]).unwrap().fix(Observation);
    let model = model.fix_entries(ObservationOffset, &[[0, 0]]).unwrap();
    let inputs: Vec<f64> = (0..160).map(|_| random.random_range(0.2..2.0)).collect();
    let values = model.sample_with_inputs(160, &inputs, random).unwrap().values;
    (
        model,
        Table { values, columns: 2, inputs, lengths: vec![100, 60] }.with_gaps(0.1, 0.05, random),
    )
}

#[test]
fn the_other_fields_of_such_a_model_are_learned() {
    let (model, table) = tracker();
    check::model(&model, table.data());
    check::coordinates(&model, table.data());
    assert_eq!(model.parameters(), 3 + 3 + 1);
    let fit = Em::default().refine(model, table.data()).unwrap();
    let rebuild = |system| Lgssm::new(system)?.vary_entry(Transition, [0, 1], 0)?.diffuse(&[0, 1]);
    let mut free = vec![(ObservationOffset, vec![[1, 0]])];
    for field in [TransitionNoise, ObservationNoise] {
        free.extend([[0, 0], [0, 1], [1, 1]].map(|place| (field, vec![place])));
    }
    assert_is_the_maximum(&fit, table.data(), &free, &rebuild);
}

#[test]
fn posterior_paths_have_the_smoothed_moments() {
    let (model, table) = tracker();
    let (data, random) = (table.data().slice(0..6).unwrap(), &mut seeded(0));
    let smoothed = model.smooth(data).unwrap();
    let score = |_| {
        let error =
            model.sample_posterior(data, random).unwrap()[(0, 1)] - smoothed.means()[(0, 1)];
        error * error / smoothed.covariance(0)[(1, 1)]
    };
    close((0..1000).map(score).sum::<f64>() / 1000.0, 1.0, 0.15, "the variance");
}

#[test]
fn what_cannot_be_learned_or_cannot_be_is_refused() {
    let (model, table) = tracker();
    let refusal = |model: Lgssm| Em::default().refine(model, table.data()).unwrap_err().to_string();
    let free =
        Lgssm::new(model.system().clone()).unwrap().vary_entry(Transition, [0, 1], 0).unwrap();
    assert!(refusal(free.diffuse(&[1]).unwrap()).starts_with("observation: state 1 is diffuse"));
    let weighted = model.clone().vary_entry(ObservationNoise, [1, 1], 0).unwrap();
    assert!(refusal(weighted).starts_with("observation_offset: it must be held"));
    let impossible = refusal(model.clone().vary_entry(TransitionNoise, [0, 1], 0).unwrap());
    assert!(impossible.contains("input 0: transition_noise: it is not positive"), "{impossible}");
    assert!(model.clone().vary_entry(Observation, [2, 0], 0).is_err());
    assert!(model.diffuse(&[2]).is_err());
}

/// More cells with no noise than there are states, or than there is noise in the states.
#[test]
fn a_cell_that_is_known_beforehand_adds_nothing_or_is_impossible() {
    for seed in 0..600 {
        let (random, k, noises) = (&mut seeded(seed), 1 + seed as usize % 3, seed as usize / 3 % 2);
        let mut system = cases::system(k, k + 2, 0, Covariance::Full, random);
        system.observation_noise = Noise::Full(cases::covariance(k + 2, noises, random));
        system.transition_noise = cases::covariance(k, k - seed as usize / 6 % 2, random);
        let table = Table::draw(&system, &[6], random);
        let plain = Lgssm::new(system).unwrap();
        let (data, expected) = (table.data(), plain.smooth(table.data()).unwrap());

        let entry = [plain.system().transition[(0, 0)]; 6];
        let varying = plain.clone().vary_entry(Transition, [0, 0], 0).unwrap();
        let found = varying.smooth(data.with_inputs(&entry, 1).unwrap()).unwrap();
        // With shared noise, the two filters differ in which cells they take as known.
        if noises == 0 {
            close(found.log_likelihood(), expected.log_likelihood(), 1e-6, &format!("seed {seed}"));
        }
        assert!((found.means() - expected.means()).norm_max() < 1e-6, "seed {seed}");

        let diffuse = plain.diffuse(&Vec::from_iter(0..k)).unwrap();
        let found = diffuse.smooth(data).unwrap();
        assert!((found.means() - expected.means()).norm_max() < 1e-6, "seed {seed}");
        let mut wrong = table.values.clone();
        wrong[2 * (k + 2) + k + 1] += 0.01;
        let refused = diffuse.log_likelihood(Data::from_rows(&wrong, k + 2).unwrap());
        assert_eq!(refused, Err(estep_lgssm::Error::Impossible { row: 2 }), "seed {seed}");
    }
}
