//! Part (c): how much of a fit's loss on the test file is overfitting, and how much is sampling
//! noise in that file.

use anyhow::Result;
use estep_lgssm::{Data, Lgssm, Model, seeded};

use super::{OPENING, SAMPLES, stated};
use crate::numeric::{deviation, mean};
use crate::results::Results;

/// Sets `fit` against the stated model, on the test file and on fresh sequences from that model.
pub(super) fn measure(
    fit: &Lgssm,
    train: Data<'_>,
    test: Data<'_>,
    results: &mut Results,
) -> Result<()> {
    let stated = stated(train)?.1;
    let loss = |data: Data<'_>| -> Result<f64> {
        Ok(stated.log_likelihood(data)? - fit.log_likelihood(data)?)
    };
    let (mut random, mut whole, mut opening) = (seeded(0), Vec::new(), Vec::new());
    for _ in 0..SAMPLES {
        let sample = stated.sample(test.rows(), &mut random)?;
        whole.push(loss(sample.data()?)?);
        opening.push(loss(sample.data()?.slice(0..OPENING)?)?);
    }
    let on_test = loss(test)?;
    results
        .at("spins.overfitting")
        .pin("typical", mean(&whole))
        .pin("spread", deviation(&whole))
        .pin("typical_opening", mean(&opening))
        .pin("opening", loss(test.slice(0..OPENING)?)?)
        .count("worse_samples", whole.iter().filter(|&&loss| loss >= on_test).count());
    Ok(())
}
