//! Exercise 3: the terms of identity (24) along a run of EM.

use std::f64::consts::TAU;

use anyhow::Result;
use estep_em::faer::Mat;
use estep_em::{Data, Model};
use estep_logspace::log_sum_exp;
use estep_mixture::{Gaussian, Mixture};
use estep_report::{Figure, Plot, Style};

use super::theta::{Cluster, Theta, expect, run_em};
use crate::numeric::{argmax, largest, least, numbered, tuples};
use crate::results::Results;

const UPDATES: usize = 40;
const TABULATED: [usize; 6] = [1, 2, 3, 5, 10, 20];
/// The update whose bound is drawn.
const DRAWN: usize = 2;

/// The terms of (24) for one update.
struct Gains {
    estimated: f64,
    divergence: f64,
    marginal: f64,
}

impl Gains {
    fn between(old: &Mixture<Gaussian>, new: &Mixture<Gaussian>, data: Data<'_>) -> Result<Self> {
        let (q, next) = (old.posterior(data)?, new.posterior(data)?);
        Ok(Self {
            estimated: Theta::of(new).estimated(data, &q) - Theta::of(old).estimated(data, &q),
            divergence: expect(&q, |t, k| {
                q[(t, k)].ln() - next[(t, k)].max(f64::MIN_POSITIVE).ln()
            }),
            marginal: new.log_likelihood(data)? - old.log_likelihood(data)?,
        })
    }
}

pub(crate) fn run(data: Data<'_>, results: &mut Results) -> Result<()> {
    let estimates = run_em(data, UPDATES)?;
    let gains = estimates.windows(2).map(|pair| Gains::between(&pair[0], &pair[1], data));
    let gains = gains.collect::<Result<Vec<_>>>()?;
    let each = |term: fn(&Gains) -> f64| gains.iter().map(term);

    for number in TABULATED {
        let Gains { estimated, divergence, marginal } = gains[number - 1];
        results
            .at(format!("ascent.update_{number}"))
            .note("number", number)
            .pin("estimated", estimated)
            .pin("divergence", divergence)
            .pin("marginal", marginal);
    }
    let (joint, separate) = continuous_example();
    results
        .at("ascent")
        .count("updates", UPDATES)
        .pin("first", estimates[0].log_likelihood(data)?)
        .pin("last", estimates[UPDATES].log_likelihood(data)?)
        .pin("least_estimated_gain", least(each(|g| g.estimated)))
        .pin("least_divergence", least(each(|g| g.divergence)))
        .pin("least_marginal_gain", least(each(|g| g.marginal)))
        .note("identity_error", largest(each(|g| (g.estimated + g.divergence - g.marginal).abs())))
        .pin("joint_integral", joint)
        .pin("separate_integrals", separate);

    let terms = Plot::new("update", "gain (nats)")
        .title("The gain of each update")
        .log_y()
        .line(numbered(1, each(|g| g.marginal)), Style::series(0).named("log-likelihood"))
        .line(numbered(1, each(|g| g.estimated)), Style::series(1).dashed().named("bound F"))
        .scatter(numbered(1, each(|g| g.divergence)), Style::series(2).named("divergence"));
    let (old, new) = (&estimates[DRAWN - 1], &estimates[DRAWN]);
    let bound = draw_bound([Theta::of(old), Theta::of(new)], &old.posterior(data)?, data, results);
    results.figure("bound", Figure::new().with(bound).with(terms));
    Ok(())
}

/// ℓ_estim for s ~ N(0, 1) and x ~ N(θ s, 1): by definition (19), and by formula (21).
fn continuous_example() -> (f64, f64) {
    let (x, current, other): ([f64; 3], f64, f64) = ([-1.2, 0.4, 2.0], 0.8, 1.5);
    let grid: Vec<f64> = (-20..=20).map(|i| 0.4 * f64::from(i)).collect();
    let (mut mass, mut integral) = (0.0, 0.0);
    for cell in tuples(grid.len(), x.len()) {
        let term = |theta: f64, x: f64, s: f64| -TAU.ln() - (s * s + (x - theta * s).powi(2)) / 2.0;
        let full = |theta| (0..x.len()).map(|t| term(theta, x[t], grid[cell[t]])).sum::<f64>();
        mass += full(current).exp();
        integral += full(current).exp() * full(other);
    }
    // The posterior of each s is N(θ x v, v), with v = 1 / (1 + θ²).
    let variance = 1.0 / (1.0 + current * current);
    let separate = x.map(|x| {
        let mean = current * x * variance;
        let squares = mean * mean + (x - other * mean).powi(2) + (1.0 + other * other) * variance;
        -TAU.ln() - squares / 2.0
    });
    (integral / mass, separate.iter().sum())
}

/// The log-likelihood and its bound along a line through one estimate, at 0, and the next, at 1.
fn draw_bound(ends: [Theta; 2], q: &Mat<f64>, data: Data<'_>, results: &mut Results) -> Plot {
    let entropy = -expect(q, |t, k| q[(t, k)].ln());
    let evaluate = |at: f64| {
        let theta =
            Theta(ends[0].0.iter().zip(&ends[1].0).map(|(a, b)| between(a, b, at)).collect());
        let row = |t| log_sum_exp(&[0, 1, 2].map(|k| theta.log_joint(data.row(t), k)));
        [at, (0..data.rows()).map(row).sum(), theta.estimated(data, q) + entropy]
    };
    let curves: Vec<_> = (-24..=80).map(|step| evaluate(f64::from(step) / 40.0)).collect();
    let ([_, start, touch], [_, end, top]) = (evaluate(0.0), evaluate(1.0));
    results
        .at("ascent.bound")
        .note("update", DRAWN)
        .pin("estimated", top - touch)
        .pin("divergence", end - top)
        .pin("peak", curves[argmax(curves.iter().map(|point| point[2]))][0])
        .note("touch", (start - touch).abs())
        .note("excess", largest(curves.iter().map(|point| point[2] - point[1])));

    let highest = largest(curves.iter().map(|point| point[1]));
    Plot::new("position (0 = this estimate, 1 = the next)", "nats")
        .title("The bound touches the likelihood")
        .y_range(start - 0.8 * (highest - start), highest + 0.15 * (highest - start))
        .line(curves.iter().map(|point| [point[0], point[1]]), Style::series(0))
        .line(curves.iter().map(|point| [point[0], point[2]]), Style::series(1).dashed())
        .line([[1.0, top], [1.0, end]], Style::series(2).bold())
        .scatter([[0.0, start], [1.0, top], [1.0, end]], Style::ink().bold())
}

/// The line is straight in γ, μ, the log-variances and atanh of the correlation, so that every
/// point on it is a valid model.
fn between(a: &Cluster, b: &Cluster, at: f64) -> Cluster {
    let mix = |f: &dyn Fn(&Cluster) -> f64| f(a) + at * (f(b) - f(a));
    let [u, v] = [0, 1].map(|j| mix(&|c| c.covariance[j][j].ln()).exp());
    let correlation = |[[u, c], [_, v]]: [[f64; 2]; 2]| c / (u * v).sqrt();
    let cross = mix(&|c| correlation(c.covariance).atanh()).tanh() * (u * v).sqrt();
    Cluster {
        gamma: mix(&|c| c.gamma),
        mean: [0, 1].map(|j| mix(&|c| c.mean[j])),
        covariance: [[u, cross], [cross, v]],
    }
}
