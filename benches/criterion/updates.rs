//! One E-step and one M-step, on data that are already prepared.

use criterion::Criterion;
use estep_hmm::Hmm;
use estep_mixture::Covariance::{Diagonal, Full};
use estep_mixture::rand::RngExt;
use estep_mixture::{Data, Family, Model, seeded};

use crate::models::{bernoulli, categorical, gaussian, hmm, hmm_with, lgssm, mixture, poisson};

/// `values` are made only if the benchmark is selected.
fn update<M: Model>(
    criterion: &mut Criterion,
    name: &str,
    model: &M,
    lengths: &[usize],
    values: impl Fn() -> Vec<f64>,
) {
    let values = std::cell::LazyCell::new(values);
    criterion.bench_function(name, |bencher| {
        let columns = values.len() / lengths.iter().sum::<usize>();
        let prepared = model
            .prepare(Data::from_rows(&values, columns).unwrap().with_lengths(lengths).unwrap())
            .unwrap();
        let update =
            || model.m_step(&model.e_step(&prepared, 1.0).unwrap().statistics, None).unwrap();
        // The first update allocates the workspaces.
        update();
        bencher.iter(update);
    });
}

/// Blanks this share of the runs of `run` cells.
fn with_gaps(mut values: Vec<f64>, run: usize, share: f64) -> Vec<f64> {
    let mut random = seeded(3);
    values
        .chunks_mut(run)
        .filter(|_| random.random_bool(share))
        .for_each(|cells| cells.fill(f64::NAN));
    values
}

fn of_mixture<F: Family>(criterion: &mut Criterion, name: &str, family: F, rows: usize, gaps: f64) {
    let model = mixture(family);
    update(criterion, name, &model, &[rows], || {
        with_gaps(model.sample(rows, &mut seeded(2)).values, 1, gaps)
    });
}

/// The data come from a chain that mixes well, whatever the model's chain.
fn of_hmm<F: Family>(criterion: &mut Criterion, name: &str, model: &Hmm<F>, lengths: &[usize]) {
    let rows = lengths.iter().sum();
    update(criterion, name, model, lengths, || {
        hmm(model.family().clone()).sample(rows, &mut seeded(2)).values
    });
}

fn of_lgssm(
    criterion: &mut Criterion,
    name: &str,
    [rows, states, columns]: [usize; 3],
    (run, share): (usize, f64),
) {
    let model = lgssm(states, columns);
    update(criterion, name, &model, &[rows], || {
        with_gaps(model.sample(rows, &mut seeded(2)).unwrap().values, run, share)
    });
}

/// The shapes of `compare.py`.
pub(crate) fn workloads(criterion: &mut Criterion) {
    of_mixture(criterion, "update/gmm-low", gaussian(8, 2, Full), 500_000, 0.0);
    of_mixture(criterion, "update/gmm-mid", gaussian(16, 16, Full), 100_000, 0.0);
    of_mixture(criterion, "update/gmm-high", gaussian(8, 128, Full), 20_000, 0.0);
    of_mixture(criterion, "update/gmm-diag", gaussian(64, 39, Diagonal), 100_000, 0.0);
    of_mixture(criterion, "update/bernoulli", bernoulli(10, 784), 60_000, 0.0);
    of_hmm(criterion, "update/hmm-small", &hmm(gaussian(4, 1, Full)), &[1_000_000]);
    of_hmm(criterion, "update/hmm-large", &hmm(categorical(64, 32)), &[50_000]);
    of_hmm(criterion, "update/hmm-many", &hmm(gaussian(8, 4, Full)), &[100; 2000]);
    of_lgssm(criterion, "update/lgssm-spins", [1000, 4, 5], (1, 0.0));
    of_lgssm(criterion, "update/lgssm-long", [100_000, 4, 5], (1, 0.0));
    of_lgssm(criterion, "update/lgssm-gaps", [20_000, 4, 5], (5, 0.1));
    of_lgssm(criterion, "update/lgssm-wide", [5000, 16, 64], (1, 0.0));
}

/// Odd sizes, missing cells and awkward chains, on 100,000 rows.
pub(crate) fn variations(criterion: &mut Criterion) {
    const ROWS: usize = 100_000;
    for columns in [3, 4, 8, 9, 16, 17] {
        of_mixture(
            criterion,
            &format!("vary/gmm-d{columns}"),
            gaussian(5, columns, Full),
            ROWS,
            0.0,
        );
    }
    for percent in [0.1, 1.0] {
        of_mixture(
            criterion,
            &format!("vary/gmm-d16-missing-{percent}%"),
            gaussian(5, 16, Full),
            ROWS,
            percent / 100.0,
        );
        of_lgssm(
            criterion,
            &format!("vary/lgssm-k4-missing-{percent}%"),
            [ROWS, 4, 5],
            (1, percent / 100.0),
        );
    }
    of_mixture(criterion, "vary/poisson", poisson(5, 4), ROWS, 0.0);
    for states in [3, 4, 5, 7, 8] {
        of_hmm(criterion, &format!("vary/hmm-k{states}"), &hmm(gaussian(states, 1, Full)), &[ROWS]);
        of_lgssm(criterion, &format!("vary/lgssm-k{states}"), [ROWS, states, 5], (1, 0.0));
    }
    for (name, rest) in [("left-to-right", 0.0), ("nearly-sparse", 1e-200)] {
        // The nearly sparse chain also goes from the last state back to the first.
        let next = |from: usize| if rest > 0.0 { (from + 1) % 4 } else { from + 1 };
        let model = hmm_with(gaussian(4, 1, Full), |from, to| {
            if to == from {
                9.0
            } else if to == next(from) {
                1.0
            } else {
                rest
            }
        });
        of_hmm(criterion, &format!("vary/hmm-k4-{name}"), &model, &[ROWS]);
        of_hmm(criterion, &format!("vary/hmm-k4-{name}-short"), &model, &[100; ROWS / 100]);
    }
}
