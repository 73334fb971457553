//! Samples, and the filter and sampler that own their model.

use estep_em::check::close;
use estep_lgssm::{Covariance, Lgssm, System, seeded};

use crate::cases;

#[test]
fn a_sample_without_observation_noise_is_the_signal_of_its_states() {
    let random = &mut seeded(41);
    let system = cases::system(2, 3, 0, Covariance::Full, random);
    let model = Lgssm::new(System {
        observation_noise: estep_lgssm::Noise::Spherical(0.0),
        ..system.clone()
    })
    .unwrap();
    let sample = model.sample(4, random).unwrap();
    let (state, offset) = (sample.states.row(3), system.observation_offset.unwrap()[2]);
    let expected = system.observation.row(2) * state.transpose() + offset;
    close(model.signal(2, state, &[]), expected, 1e-14, "the signal");
    close(sample.data().unwrap().row(3)[2], expected, 1e-14, "the sample");
}

#[test]
fn a_filter_and_a_sampler_can_outlive_their_model() {
    use estep_lgssm::faer::mat;
    use estep_lgssm::{Noise, System};

    let system = System::new(mat![[0.9]], mat![[0.2]], mat![[1.0]], Noise::Spherical(0.5));
    let model = Lgssm::new(system).unwrap();
    let sample = model.sample(5, &mut seeded(1)).unwrap();
    let expected = model.filter(sample.data().unwrap()).unwrap().log_likelihood();

    let (mut random, mut online, mut sampler) = (seeded(1), model.online(), model.sampler());
    let first = online.observe(sampler.draw(&mut random).unwrap()).unwrap();
    let (mut online, mut sampler) = (online.into_owned(), sampler.into_owned());
    drop(model);
    let rest = std::thread::spawn(move || {
        (1..5).map(|_| online.observe(sampler.draw(&mut random).unwrap()).unwrap()).sum::<f64>()
    });
    assert!((first + rest.join().unwrap() - expected).abs() < 1e-12);
}
