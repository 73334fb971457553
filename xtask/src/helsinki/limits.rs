//! Exercise 2: densities as limits of the probabilities of shrinking sets.
//!
//! The example is a class and a point in the plane, with independent normal coordinates in each
//! class, so that a rectangle's probability is a product of differences of erf.

use std::f64::consts::{SQRT_2, TAU};

use anyhow::Result;
use estep_report::{Figure, Plot, Style};

use crate::inputs::Inputs;
use crate::results::Results;

const WEIGHTS: [f64; 3] = [0.5, 0.3, 0.2];
const MEANS: [[f64; 2]; 3] = [[0.0, 0.0], [2.0, 1.0], [-1.0, 2.0]];
const DEVIATIONS: [[f64; 2]; 3] = [[1.0, 1.0], [0.8, 1.5], [2.0, 0.7]];
const POINT: [f64; 2] = [1.0, 0.8];

/// The ends of a rectangle along each axis.
type Shape = [[f64; 2]; 2];
const LOPSIDED: Shape = [[-1.0, 2.0], [-0.5, 1.5]];
const CENTRED: Shape = [[-1.0, 1.0], [-1.0, 1.0]];

const ALL: &[usize] = &[0, 1, 2];
/// The event about the class.
const SOME: &[usize] = &[0, 1];

/// P(point ∈ POINT + ε shape, class ∈ classes)
fn probability(classes: &[usize], shape: Shape, epsilon: f64) -> f64 {
    let along = |k: usize, axis: usize| {
        let z = |end: f64| (POINT[axis] + epsilon * end - MEANS[k][axis]) / DEVIATIONS[k][axis];
        (libm::erf(z(shape[axis][1]) / SQRT_2) - libm::erf(z(shape[axis][0]) / SQRT_2)) / 2.0
    };
    classes.iter().map(|&k| WEIGHTS[k] * along(k, 0) * along(k, 1)).sum()
}

/// p(point = POINT | class = k)
fn density(k: usize) -> f64 {
    let along = |axis: usize| {
        let z = (POINT[axis] - MEANS[k][axis]) / DEVIATIONS[k][axis];
        (-z * z / 2.0).exp() / (DEVIATIONS[k][axis] * TAU.sqrt())
    };
    along(0) * along(1)
}

/// p(point = POINT, class ∈ classes)
fn joint(classes: &[usize]) -> f64 {
    classes.iter().map(|&k| WEIGHTS[k] * density(k)).sum()
}

/// The area of ε shape.
fn area(shape: Shape, epsilon: f64) -> f64 {
    shape.iter().map(|[low, high]| epsilon * (high - low)).product()
}

pub(crate) fn run(_: &Inputs, results: &mut Results) -> Result<()> {
    let chance: f64 = SOME.iter().map(|&k| WEIGHTS[k]).sum();
    let given_event = |shape, e| probability(SOME, shape, e) / chance / area(shape, e);
    let given_point = |shape, e| probability(SOME, shape, e) / probability(ALL, shape, e);
    let figure = Figure::new()
        .with(
            converge("density", given_event, joint(SOME) / chance, results)
                .title("2.1: a density, given an event"),
        )
        .with(
            converge("chance", given_point, joint(SOME) / joint(ALL), results)
                .title("2.2: a probability, given a point"),
        );
    results.figure("limits", figure);

    let (class, tiny) = (1, 1e-4);
    let near = |classes| probability(classes, CENTRED, tiny);
    let (classes, marginal) = ([class], near(ALL) / area(CENTRED, tiny));
    results
        .at("limits.mixed")
        .pin("density_given_class", density(class).ln())
        .pin("class", WEIGHTS[class].ln())
        .pin("class_given_point", (near(&classes) / near(ALL)).ln())
        .pin("density", marginal.ln());
    Ok(())
}

/// Records a `ratio` on its way to its `limit`, and plots the error.
fn converge(
    name: &str,
    ratio: impl Fn(Shape, f64) -> f64,
    limit: f64,
    results: &mut Results,
) -> Plot {
    results.at(format!("limits.{name}")).pin("limit", limit);
    for power in 0..=4 {
        let epsilon = 10f64.powi(-power);
        results
            .at(format!("limits.{name}.e{power}"))
            .note("power", power)
            .pin("lopsided", ratio(LOPSIDED, epsilon))
            .pin("centred", ratio(CENTRED, epsilon));
    }
    let epsilons = (0..=32).map(|step| 10f64.powf(-f64::from(step) / 8.0));
    let errors =
        |shape| epsilons.clone().map(|e| [e, (ratio(shape, e) - limit).abs()]).collect::<Vec<_>>();
    Plot::new("ε", "distance from the limit")
        .log_x()
        .log_y()
        .line(errors(LOPSIDED), Style::series(0).named("lopsided rectangle"))
        .line(errors(CENTRED), Style::series(1).dashed().named("centred square"))
}
