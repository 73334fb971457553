//! One E-step and one M-step, on data that are already prepared.

use criterion::Criterion;
use estep_hmm::Hmm;
use estep_mixture::Covariance::{Diagonal, Full, Tied};
use estep_mixture::faer::Mat;
use estep_mixture::rand::RngExt;
use estep_mixture::{
    Bernoulli, Beta, Data, Em, Family, Gamma, Gaussian, Model, NegativeBinomial, VonMises, seeded,
};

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
pub(crate) fn with_gaps(mut values: Vec<f64>, run: usize, share: f64) -> Vec<f64> {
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
        with_gaps(model.sample(rows, &mut seeded(2)).unwrap().values, 1, gaps)
    });
}

fn of_hmm<F: Family>(criterion: &mut Criterion, name: &str, model: &Hmm<F>, lengths: &[usize]) {
    update(criterion, name, model, lengths, || {
        let mut random = seeded(2);
        lengths.iter().flat_map(|&rows| model.sample(rows, &mut random).unwrap().values).collect()
    });
}

/// An HMM whose transitions are logits in two covariates.
fn of_covariates(criterion: &mut Criterion, states: usize, rows: usize) {
    criterion.bench_function(&format!("vary/hmm-k{states}-covariates"), |bencher| {
        let mut random = seeded(2);
        let values = hmm(gaussian(states, 1, Full)).sample(rows, &mut random).unwrap().values;
        let covariates: Vec<f64> = (0..2 * rows).map(|_| random.random()).collect();
        let data = Data::from_rows(&values, 1).unwrap().with_inputs(&covariates, 2).unwrap();
        let blueprint = Gaussian::start(states, Full).with_covariates(2);
        let model = Hmm::fit(blueprint, data, &Em::textbook(1)).unwrap().model;
        let prepared = model.prepare(data).unwrap();
        bencher.iter(|| model.m_step(&model.e_step(&prepared, 1.0).unwrap().statistics, None));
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
    of_lgssm(criterion, "vary/lgssm-k40-missing-10%", [300, 40, 10], (1, 0.1));
    of_lgssm(criterion, "vary/lgssm-d200-missing-10%", [1000, 4, 200], (1, 0.1));
    // Every row lacks four cells, in one of ten ways.
    let model = mixture(gaussian(5, 16, Full));
    update(criterion, "vary/gmm-d16-ten-patterns", &model, &[ROWS], || {
        let mut values = model.sample(ROWS, &mut seeded(2)).unwrap().values;
        for (row, cells) in values.chunks_mut(16).enumerate() {
            [0, 1, 3, 6].iter().for_each(|column| cells[row % 10 + column] = f64::NAN);
        }
        values
    });
    // The same rows and states as `vary/gmm-d4`.
    for rows in [10, 1000] {
        let model = mixture(gaussian(5, 4, Full));
        let (name, lengths) = (format!("vary/gmm-d4-subjects-of-{rows}"), vec![rows; ROWS / rows]);
        update(criterion, &name, &model.clone().by_subject(), &lengths, || {
            model.sample(ROWS, &mut seeded(2)).unwrap().values
        });
    }
    let dense = Bernoulli::new(Mat::full(10, 784, 0.4)).unwrap();
    of_mixture(criterion, "vary/bernoulli-40%", dense, 20_000, 0.0);
    of_mixture(criterion, "vary/poisson", poisson(5, 4), ROWS, 0.0);
    let means = |size: f64| Mat::from_fn(6, 10, |k, j| size * (1.0 + 0.5 * ((k * j) as f64).sin()));
    let shapes = || Mat::full(6, 10, 4.0);
    of_mixture(criterion, "vary/gamma", Gamma::new(means(1.0), shapes()).unwrap(), ROWS, 0.0);
    of_mixture(
        criterion,
        "vary/beta",
        Beta::from_matrices(&[means(0.5), shapes()]).unwrap(),
        ROWS,
        0.0,
    );
    of_mixture(
        criterion,
        "vary/von-mises",
        VonMises::new(means(1.0), shapes()).unwrap(),
        ROWS,
        0.0,
    );
    for size in [5.0, 200.0, 1e5] {
        let family = NegativeBinomial::new(means(size), shapes()).unwrap();
        of_mixture(criterion, &format!("vary/negative-binomial-{size}"), family, ROWS, 0.0);
    }
    of_mixture(criterion, "vary/gmm-d100-tied", gaussian(32, 100, Tied), 10_000, 0.0);
    of_mixture(criterion, "vary/gmm-d128-k256-diag", gaussian(256, 128, Diagonal), 20_000, 0.0);
    of_mixture(criterion, "vary/gmm-d40-missing-30%", gaussian(4, 40, Full), 10_000, 0.3);
    for states in [3, 4, 5, 7, 8] {
        of_hmm(criterion, &format!("vary/hmm-k{states}"), &hmm(gaussian(states, 1, Full)), &[ROWS]);
        of_lgssm(criterion, &format!("vary/lgssm-k{states}"), [ROWS, states, 5], (1, 0.0));
    }
    for (states, rows) in [(4, 100), (4, 1000), (4, ROWS), (64, 1000), (64, ROWS)] {
        let (family, lengths) = (gaussian(states, 1, Full), vec![rows; ROWS / rows]);
        // A sequence is about long enough to pass through every state.
        let forward = |from: usize, to: usize| match to.checked_sub(from) {
            Some(0) => (rows / states) as f64,
            step => f64::from(step == Some(1)),
        };
        let cyclic = |from: usize, to: usize| match (states + to - from) % states {
            0 => 9.0,
            1 => 1.0,
            _ => 1e-200,
        };
        for (name, model) in [
            ("dense", hmm(family.clone())),
            ("left-to-right", hmm_with(family.clone(), forward)),
            ("nearly-sparse", hmm_with(family, cyclic)),
        ] {
            of_hmm(criterion, &format!("vary/chain-k{states}-t{rows}-{name}"), &model, &lengths);
        }
    }
    // Both have spells of 20 rows on average, and states whose means are `gap` standard deviations apart.
    for gap in [1.0, 3.0, 15.0] {
        let levels = Mat::from_fn(4, 1, |state, _| gap * state as f64);
        let family = Gaussian::new(levels, vec![Mat::identity(1, 1); 4], Full).unwrap();
        let plain = hmm_with(family.clone(), |from, to| if from == to { 57.0 } else { 1.0 });
        let semi = hmm_with(family, |from, to| f64::from(from != to));
        let semi = semi.with_durations(&[20.0; 4], &[6.0; 4]).unwrap();
        let name = format!("vary/spells-{gap}-apart");
        of_hmm(criterion, &format!("{name}-geometric"), &plain, &[ROWS]);
        of_hmm(criterion, &format!("{name}-durations"), &semi, &[ROWS]);
        // After some ordinary spells, the first state lasts to the end.
        update(criterion, &format!("{name}-stuck"), &semi, &[ROWS], || {
            let ordinary = semi.sample(1000, &mut seeded(2)).unwrap().values;
            ordinary.into_iter().chain((1000..ROWS).map(|row| (row as f64).sin())).collect()
        });
    }
    for states in [2, 8] {
        of_covariates(criterion, states, ROWS);
    }
    for reach in [1, 4, 16, 512] {
        let model = hmm_with(gaussian(512, 1, Full), |from, to| match from.abs_diff(to) {
            0 => 4.0 * reach as f64,
            distance => f64::from(distance <= reach),
        });
        of_hmm(criterion, &format!("vary/chain-k512-reach{reach}"), &model, &[20_000]);
    }
    let model =
        hmm_with(gaussian(4, 1, Full), |from, to| f64::from((from..from + 2).contains(&to)));
    update(criterion, "vary/chain-k4-contradicted", &model, &[ROWS], || {
        hmm(model.family().clone()).sample(ROWS, &mut seeded(2)).unwrap().values
    });
}
