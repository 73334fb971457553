//! A model's gradients, against differences of the log-likelihood.

use rand::RngExt;

use super::close;
use crate::{Data, Described, Domain, Em, Model, Prior, seeded};

/// The gradient that the model gives is that of its log-likelihood: in its fields if it has
/// [`Model::gradient`], and in its [`chart`] if it has one. A model with neither fails.
#[track_caller]
pub fn gradient<M: Model + Described>(model: &M, data: Data<'_>) {
    let (statistics, mut gradient) = (model.expectation(data, 1.0).unwrap().statistics, Vec::new());
    model.gradient(&statistics, &mut gradient);
    let has_chart = model.chart(&statistics, Some(&Prior::new(data))).is_some();
    assert!(has_chart || !gradient.is_empty(), "the model has neither a gradient nor a chart");
    chart(model, data);
    if !gradient.is_empty() {
        in_fields(model, data, &gradient);
    }
}

/// Each field in turn moves a little along the line to its next update, which keeps linear constraints.
/// Covariances whose form is a nonlinear constraint, such as an equal volume, are passed over.
#[track_caller]
fn in_fields<M: Model + Described>(model: &M, data: Data<'_>, mut gradient: &[f64]) {
    const STEP: f64 = 1e-5;
    let (origin, prepared) = (model.to_parameters(), model.prepare(data).unwrap());
    let entries: usize = origin.fields.iter().map(|field| field.values.len()).sum();
    assert_eq!(gradient.len(), entries, "the length of the gradient");
    let next = Em::textbook(1).prior(true).refine(model.clone(), data).unwrap().model;
    for (number, (field, next)) in origin.fields.iter().zip(next.to_parameters().fields).enumerate()
    {
        let pairs = || next.values.iter().zip(&field.values);
        // A shape parameter may jump to its limit in one update, and the step must stay small beside its value.
        let growth =
            pairs().filter(|(_, old)| field.spec.domain == Domain::Positive && **old > 0.0);
        let growth = growth.map(|(new, old)| new / old).fold(1.0, f64::max);
        let changes = || pairs().map(|(new, old)| (new - old) / growth);
        let objective = |step: f64| {
            let mut moved = origin.clone();
            let values = moved.fields[number].values.iter_mut();
            values.zip(changes()).for_each(|(value, change)| *value += step * change);
            M::from_parameters(&moved)?.objective(&prepared, 1.0)
        };
        let terms = changes().zip(gradient.split_off(..field.values.len()).unwrap());
        let slope = terms.map(|(change, slope)| change * slope).filter(|term| !term.is_nan()).sum();
        match objective(STEP)
            .and_then(|near| Ok(4.0 * near - 3.0 * objective(0.0)? - objective(2.0 * STEP)?))
        {
            Ok(rise) => close(slope, rise / (2.0 * STEP), 1e-4, field.spec.name),
            Err(error) => assert!(field.structure.is_some(), "{error}"),
        }
    }
}

/// The model is at the origin of its chart, and near there the gradient is the slope of the
/// objective along every coordinate. A model with no chart passes.
#[track_caller]
pub fn chart<M: Model>(model: &M, data: Data<'_>) {
    const STEP: f64 = 1e-4;
    let (prepared, prior) = (model.prepare(data).unwrap(), Prior::new(data));
    let origin = model.e_step(&prepared, 1.0).unwrap();
    let Some(chart) = model.chart(&origin.statistics, Some(&prior)) else { return };
    let objective = |at: &[f64]| {
        let model = chart.model(at).unwrap();
        model.objective(&prepared, 1.0).unwrap() + model.log_prior(&prior)
    };
    let mut at = vec![0.0; chart.dimension()];
    close(objective(&at), origin.objective + model.log_prior(&prior), 1e-10, "the chart's origin");

    let mut random = seeded(0);
    at.fill_with(|| random.random_range(0.01..0.1));
    let moved = chart.model(&at).unwrap();
    let gradient = chart.gradient(&at, &moved, &moved.e_step(&prepared, 1.0).unwrap().statistics);
    assert_eq!(gradient.len(), at.len(), "the length of the gradient");
    for (index, &slope) in gradient.iter().enumerate() {
        let [below, above] = [-STEP, STEP].map(|step| {
            let mut near = at.clone();
            near[index] += step;
            objective(&near)
        });
        close(slope, (above - below) / (2.0 * STEP), 1e-4, &format!("slope {index}"));
    }
}
