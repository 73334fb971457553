//! Inference in state-space models that are diffuse, vary with time, or have a long season.

use criterion::Criterion;
use estep_lgssm::LgssmField::{Observation, Transition};
use estep_lgssm::{Data, Model, seeded};
use estep_structural::{Season, Shape, Structural, Trend};

use crate::models::lgssm;

pub(crate) fn inference(criterion: &mut Criterion) {
    const ROWS: usize = 20_000;
    let inputs: Vec<f64> = (0..ROWS).map(|row| 0.1 * (row as f64).sin()).collect();
    let (small, wide) = (lgssm(4, 3), lgssm(10, 50));
    let values = small.sample(ROWS, &mut seeded(2)).unwrap().values;
    for (name, model) in [
        ("diffuse", small.clone().diffuse(&[0, 1, 2, 3])),
        ("varying-transition", small.clone().vary_entry(Transition, [0, 1], 0)),
        ("varying-loadings", small.vary_entry(Observation, [0, 1], 0)),
    ] {
        let (model, data) = (model.unwrap(), Data::from_rows(&values, 3).unwrap());
        let each = model.input_columns();
        let data = data.with_inputs(&inputs[..ROWS * each], each).unwrap();
        criterion
            .bench_function(&format!("kalman/smooth-{name}"), |b| b.iter(|| model.smooth(data)));
        criterion.bench_function(&format!("kalman/e-step-{name}"), |b| {
            b.iter(|| model.expectation(data, 1.0))
        });
    }

    let sample = wide.sample(ROWS, &mut seeded(2)).unwrap();
    let data = sample.data().unwrap();
    criterion.bench_function("kalman/forecast", |b| b.iter(|| wide.forecast(data, 10)));
    criterion.bench_function("kalman/predictions", |b| b.iter(|| wide.predictions(data)));

    let shape = Shape { seasons: vec![Season::new(168.0)], ..Shape::new(Trend::Linear) };
    let (model, data) =
        (Structural::new(&shape, 0).unwrap(), Data::from_rows(&values[..1000], 1).unwrap());
    criterion.bench_function("structural/filter", |b| b.iter(|| model.filter(data)));
    criterion.bench_function("structural/predictions", |b| b.iter(|| model.predictions(data)));
}
