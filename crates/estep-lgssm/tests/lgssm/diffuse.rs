//! Learning a model that has diffuse states, and entries that vary with time.

use estep_em::check;
use estep_lgssm::LgssmField::*;
use estep_lgssm::faer::{Mat, mat};
use estep_lgssm::rand::RngExt;
use estep_lgssm::{Em, Lgssm, Model, Noise, System, seeded};

use crate::cases::Table;
use crate::ties::assert_is_the_maximum;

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
