//! A fit whose data stay in separate processes, which send back serialised statistics.
//!
//! Each worker here is this program again, and makes its share of the data from a seed. A real one
//! would read a file. Run with `cargo run --example processes --features serde`.

use std::error::Error;
use std::process::Command;

use estep_mixture::faer::Mat;
use estep_mixture::{
    Data, Em, Expectation, Mixture, MixtureStatistics, Model, Poisson, PoissonStatistics, Survey,
    seeded,
};

type Outcome<T> = Result<T, Box<dyn Error>>;
/// The weights and the rates.
type Parameters = (Vec<f64>, Vec<f64>);

const WORKERS: u64 = 3;

fn mixture((weights, rates): &Parameters) -> Outcome<Mixture<Poisson>> {
    Ok(Mixture::new(weights, Poisson::new(Mat::from_fn(rates.len(), 1, |state, _| rates[state]))?)?)
}

fn share(worker: u64) -> Outcome<Vec<f64>> {
    Ok(mixture(&(vec![0.3, 0.7], vec![2.0, 9.0]))?.sample(10_000, &mut seeded(worker))?.values)
}

fn work(request: &str) -> Outcome<()> {
    let (worker, parameters, temperature): (u64, Parameters, f64) = serde_json::from_str(request)?;
    let expectation =
        mixture(&parameters)?.expectation(Data::from_rows(&share(worker)?, 1)?, temperature)?;
    println!("{}", serde_json::to_string(&expectation)?);
    Ok(())
}

fn ask(
    worker: u64,
    model: &Mixture<Poisson>,
    temperature: f64,
) -> Outcome<Expectation<MixtureStatistics<PoissonStatistics>>> {
    let rates: Vec<f64> = model.family().rates().col(0).iter().copied().collect();
    let request = serde_json::to_string(&(worker, (model.weights(), rates), temperature))?;
    let reply = Command::new(std::env::current_exe()?).arg(request).output()?;
    Ok(serde_json::from_slice(&reply.stdout)?)
}

fn main() -> Outcome<()> {
    if let Some(request) = std::env::args().nth(1) {
        return work(&request);
    }
    // The prior needs one look at the data, a chunk at a time.
    let mut survey = Survey::new(1);
    for worker in 0..WORKERS {
        survey.add(Data::from_rows(&share(worker)?, 1)?)?;
    }
    let start = mixture(&(vec![0.5, 0.5], vec![1.0, 5.0]))?;
    let spread =
        Em::default().refine_with(start.clone(), &survey.prior(), |model, temperature| {
            Expectation::merged((0..WORKERS).map(|worker| ask(worker, model, temperature)))
        })?;

    let all = (0..WORKERS).map(share).collect::<Outcome<Vec<_>>>()?.concat();
    let in_memory = Em::default().refine(start, Data::from_rows(&all, 1)?)?;
    println!(
        "{WORKERS} processes: {:.6}\nin memory:   {:.6}",
        spread.log_likelihood, in_memory.log_likelihood
    );
    assert!((spread.log_likelihood - in_memory.log_likelihood).abs() < 1e-6);
    Ok(())
}
