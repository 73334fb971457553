//! Single kernels, and inference without the statistics.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use estep_family::parts::{Packed, Workspace, softmax};
use estep_logspace::strip::add_products;
use estep_mixture::family::BLOCK;
use estep_mixture::{Covariance, Data, Family, Model, Strip, seeded};

use crate::models::{bernoulli, categorical, gaussian, hmm, hmm_with, lgssm, mixture, poisson};
use crate::updates::with_gaps;

/// The vector functions beside the standard library's, on 4096 values.
pub(crate) fn elementary(criterion: &mut Criterion) {
    let negative: Vec<f64> = (0..4096).map(|i| -f64::from(i) / 100.0).collect();
    let positive: Vec<f64> = negative.iter().map(|x| 0.01 - x).collect();
    let mut group = criterion.benchmark_group("kernel");
    group.throughput(Throughput::Elements(4096));
    let mut time = |name: &str, input: &[f64], function: fn(&mut [f64])| {
        let mut values = input.to_vec();
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                values.copy_from_slice(input);
                function(black_box(&mut values));
            });
        });
    };
    time("exp", &negative, estep_logspace::exp);
    time("exp-std", &negative, |values| values.iter_mut().for_each(|x| *x = x.exp()));
    time("ln", &positive, estep_logspace::ln);
    time("ln-std", &positive, |values| values.iter_mut().for_each(|x| *x = x.ln()));
    time("log-sum-exp", &negative, |values| values[0] = estep_logspace::log_sum_exp(values));
}

/// The kernels of an E-step, on one block of rows.
pub(crate) fn families(criterion: &mut Criterion) {
    for columns in [2, 3, 9, 16, 17, 128] {
        family(criterion, &format!("full-{columns}"), gaussian(8, columns, Covariance::Full));
    }
    family(criterion, "diagonal-39", gaussian(8, 39, Covariance::Diagonal));
    family(criterion, "bernoulli-784", bernoulli(8, 784));
    family(criterion, "poisson-4", poisson(8, 4));
    family(criterion, "categorical", categorical(8, 32));

    let (mut strips, mut totals) = (vec![Strip::default(); 8], Strip::default());
    let mut group = criterion.benchmark_group("kernel");
    group.throughput(Throughput::Elements(BLOCK as u64));
    group.bench_function("softmax", |bencher| {
        bencher.iter(|| softmax(&mut strips, &[0.0; 8], 1.0, BLOCK, &mut totals))
    });
    let wide = mixture(gaussian(8, 64, Covariance::Full));
    group.bench_function("draws-64", |bencher| bencher.iter(|| wide.sample(BLOCK, &mut seeded(2))));
    group.bench_function("products", |bencher| {
        bencher.iter(|| add_products(&strips, &strips, BLOCK, black_box(&mut [0.0; 64])))
    });
}

fn family<F: Family>(criterion: &mut Criterion, name: &str, family: F) {
    let sample = mixture(family.clone()).sample(BLOCK, &mut seeded(2)).unwrap();
    let data = sample.data().unwrap();
    let (packed, mut workspace) = (Packed::new(&family, data).unwrap(), Workspace::default());
    let (mut strips, mut statistics) = (vec![Strip::default(); family.states()], family.zero());
    workspace.select(0..BLOCK);

    let mut group = criterion.benchmark_group("kernel");
    group.throughput(Throughput::Elements(BLOCK as u64));
    group.bench_function(format!("densities-{name}"), |bencher| {
        bencher.iter(|| packed.log_densities(&family, data, &mut workspace, &mut strips))
    });
    strips.iter_mut().for_each(|strip| strip.fill(0.125));
    group.bench_function(format!("statistics-{name}"), |bencher| {
        bencher.iter(|| {
            packed.accumulate(&family, data, &mut workspace, &mut strips, &mut statistics)
        });
    });
}

/// The recursions along time, on 100,000 rows.
pub(crate) fn inference(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("inference");
    let model = hmm(gaussian(4, 1, Covariance::Full));
    let sample = model.sample(100_000, &mut seeded(2)).unwrap();
    let data = sample.data().unwrap();
    group.bench_function("hmm-score", |bencher| {
        bencher.iter(|| model.log_likelihood(data).unwrap())
    });
    group.bench_function("hmm-smooth", |bencher| bencher.iter(|| model.smooth(data).unwrap()));
    group.bench_function("hmm-filter", |bencher| bencher.iter(|| model.filter(data).unwrap()));
    group.bench_function("hmm-viterbi", |bencher| bencher.iter(|| model.viterbi(data).unwrap()));
    let short = data.slice(0..1000).unwrap();
    group.bench_function("hmm-1000-paths", |bencher| {
        bencher.iter(|| model.sample_paths(short, 1000, &mut seeded(3)).unwrap())
    });
    let (lengths, futures) = ([20; 5000], [(12, &[][..]); 5000]);
    group.bench_function("hmm-5000-forecasts", |bencher| {
        bencher
            .iter(|| model.forecast_each(data.with_lengths(&lengths).unwrap(), &futures).unwrap())
    });
    group.bench_function("hmm-online", |bencher| {
        let mut filter = model.online();
        bencher.iter(|| filter.observe(&[0.5]).unwrap())
    });
    for states in [2, 64] {
        let model = hmm(gaussian(states, 1, Covariance::Full));
        let name = format!("hmm-viterbi-k{states}");
        group.bench_function(name, |bencher| bencher.iter(|| model.viterbi(data).unwrap()));
    }
    for states in [4, 64] {
        let model = hmm_with(gaussian(states, 1, Covariance::Full), |from, to| {
            match to.checked_sub(from) {
                Some(0) => (100_000 / states) as f64,
                step => f64::from(step == Some(1)),
            }
        });
        let sample = model.sample(100_000, &mut seeded(2)).unwrap();
        let (data, name) = (sample.data().unwrap(), format!("left-to-right-k{states}"));
        group.bench_function(format!("{name}-smooth"), |b| b.iter(|| model.smooth(data).unwrap()));
        group
            .bench_function(format!("{name}-viterbi"), |b| b.iter(|| model.viterbi(data).unwrap()));
        group.bench_function(format!("{name}-filter"), |b| b.iter(|| model.filter(data).unwrap()));
    }

    let model = mixture(gaussian(8, 16, Covariance::Full));
    let values = with_gaps(model.sample(20_000, &mut seeded(2)).unwrap().values, 1, 0.1);
    let data = Data::from_rows(&values, 16).unwrap();
    group.bench_function("gmm-fill", |bencher| bencher.iter(|| model.fill(data).unwrap()));

    let model = lgssm(4, 5);
    let values = model.sample(100_000, &mut seeded(2)).unwrap().values;
    let data = Data::from_rows(&values, 5).unwrap();
    group.bench_function("lgssm-score", |bencher| {
        bencher.iter(|| model.log_likelihood(data).unwrap())
    });
    group.bench_function("lgssm-smooth", |bencher| bencher.iter(|| model.smooth(data).unwrap()));
    group.bench_function("lgssm-filter", |bencher| bencher.iter(|| model.filter(data).unwrap()));
}
