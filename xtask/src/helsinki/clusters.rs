//! Exercise 4: the Gaussian mixture's formulas against the library, and its ellipses as it runs.

use anyhow::Result;
use estep_em::faer::Mat;
use estep_em::{Data, Model};
use estep_mixture::{Gaussian, Mixture};
use estep_report::{Figure, Plot, Style};

use super::theta::{Cluster, Theta, run_em};
use crate::eruptions::plot_states;
use crate::numeric::{column, largest, least, numbered, tuples};
use crate::results::Results;

const UPDATES: usize = 60;
const DRAWN: [usize; 4] = [0, 1, 5, UPDATES];
/// The i of θᵢ.
const CHECKED_AT: usize = 2;
/// The points whose every labelling is listed.
const ENUMERATED: usize = 10;

pub(crate) fn run(data: Data<'_>, results: &mut Results) -> Result<()> {
    let estimates = run_em(data, UPDATES)?;
    draw(&estimates, data, results)?;

    let (model, next) = (&estimates[CHECKED_AT], &estimates[CHECKED_AT + 1]);
    let (theta, q) = (Theta::of(model), model.posterior(data)?);
    let labels = model.predict(data)?;
    let known: Vec<_> = labels.iter().copied().map(Some).collect();
    let posterior_errors = (0..data.rows()).flat_map(|t| {
        let joint = [0, 1, 2].map(|k| theta.log_joint(data.row(t), k).exp());
        [0, 1, 2].map(|k| (joint[k] / joint.iter().sum::<f64>() - q[(t, k)]).abs())
    });
    results
        .at("clusters")
        .note("rows", data.rows())
        .note("checked_at", CHECKED_AT)
        .pin("full.formula", theta.full(data, &labels))
        .pin("full.library", model.log_likelihood(data.with_labels(&known)?)?)
        .note("posterior_error", largest(posterior_errors))
        .note("weights", next.weights());

    enumerate(model, &Theta::of(next), data.slice(0..ENUMERATED)?, results)?;
    differentiate(&theta, &Theta::of(next), data, &q, results);
    Ok(())
}

fn draw(estimates: &[Mixture<Gaussian>], data: Data<'_>, results: &mut Results) -> Result<()> {
    let trace = estimates.iter().map(|model| model.log_likelihood(data));
    let trace = trace.collect::<Result<Vec<_>, _>>()?;
    // All panels get the same axes.
    let [x, y] = [0, 1].map(|j| {
        let (low, high) = (least(column(data, j)), largest(column(data, j)));
        (low - 0.06 * (high - low), high + 0.06 * (high - low))
    });
    let mut figure = Figure::new();
    for updates in DRAWN {
        let model = &estimates[updates];
        let title = match updates {
            0 => "The start".into(),
            1 => "After one update".into(),
            _ => format!("After {updates} updates"),
        };
        let plot = plot_states(data, &model.predict(data)?, model.family());
        figure = figure.with(plot.title(title).x_range(x.0, x.1).y_range(y.0, y.1).height(180));
        results.at(format!("clusters.after_{updates}")).pin("log_likelihood", trace[updates]);
    }
    results.at("clusters.last").note("updates", UPDATES).note("log_likelihood", trace[UPDATES]);
    let climb = Plot::new("updates", "log-likelihood (nats)")
        .wide()
        .height(110)
        .line(numbered(1, trace[1..].iter().copied()), Style::ink())
        .scatter(
            DRAWN[1..].iter().map(|&updates| [updates as f64, trace[updates]]),
            Style::ink().bold(),
        );
    results.figure("clusters", figure.with(climb));
    Ok(())
}

/// ℓ_estim(`other`; `model`) as a sum over every labelling, and in its short form.
fn enumerate(
    model: &Mixture<Gaussian>,
    other: &Theta,
    data: Data<'_>,
    results: &mut Results,
) -> Result<()> {
    let (theta, evidence) = (Theta::of(model), model.log_likelihood(data)?);
    let labellings = || tuples(model.states(), data.rows());
    let term = |labels: Vec<usize>| {
        (theta.full(data, &labels) - evidence).exp() * other.full(data, &labels)
    };
    results
        .at("clusters.estimated")
        .note("rows", data.rows())
        .count("terms", labellings().count())
        .pin("long", labellings().map(term).sum())
        .pin("short", other.estimated(data, &model.posterior(data)?));
    Ok(())
}

/// One number among a cluster's parameters.
#[derive(Clone, Copy)]
enum Coordinate {
    Gamma,
    Mean(usize),
    Covariance(usize, usize),
}

impl Coordinate {
    fn of(self, cluster: &mut Cluster) -> &mut f64 {
        match self {
            Self::Gamma => &mut cluster.gamma,
            Self::Mean(i) => &mut cluster.mean[i],
            Self::Covariance(i, j) => &mut cluster.covariance[i][j],
        }
    }

    /// Its natural size, which frees a derivative from the units of the data.
    fn unit(self, cluster: &Cluster) -> f64 {
        let deviation = |i: usize| cluster.precision()[i][i].powf(-0.5);
        match self {
            Self::Gamma => 1.0,
            Self::Mean(i) => deviation(i),
            Self::Covariance(i, j) => deviation(i) * deviation(j),
        }
    }

    /// The derivative of ℓ_estim in cluster `k`, by the formulas of 4.4 and 4.5.
    fn derivative(self, theta: &Theta, k: usize, data: Data<'_>, q: &Mat<f64>) -> f64 {
        let cluster = &theta.0[k];
        let term = |t: usize| {
            let pull = cluster.pull(data.row(t));
            match self {
                Self::Gamma => q[(t, k)] - theta.weight(k),
                Self::Mean(i) => q[(t, k)] * pull[i],
                Self::Covariance(i, j) => {
                    q[(t, k)] * (pull[i] * pull[j] - cluster.precision()[i][j]) / 2.0
                }
            }
        };
        (0..data.rows()).map(term).sum::<f64>() * self.unit(cluster)
    }

    fn finite_difference(self, theta: &Theta, k: usize, data: Data<'_>, q: &Mat<f64>) -> f64 {
        const STEP: f64 = 1e-5;
        let unit = self.unit(&theta.0[k]);
        let moved = |step: f64| {
            let mut moved = theta.clone();
            *self.of(&mut moved.0[k]) += step * unit;
            (*self.of(&mut moved.0[k]), moved.estimated(data, q))
        };
        // Far from the origin a step is rounded, so this divides by the one really taken.
        let ((above, high), (below, low)) = (moved(STEP), moved(-STEP));
        (high - low) / (above - below) * unit
    }
}

fn differentiate(theta: &Theta, next: &Theta, data: Data<'_>, q: &Mat<f64>, results: &mut Results) {
    use Coordinate::{Covariance, Gamma, Mean};
    let groups: [(&str, &[Coordinate]); 3] = [
        ("weight", &[Gamma]),
        ("mean", &[Mean(0), Mean(1)]),
        ("covariance", &[Covariance(0, 0), Covariance(0, 1), Covariance(1, 0), Covariance(1, 1)]),
    ];
    for (name, coordinates) in groups {
        let worst = |size: &dyn Fn(Coordinate, usize) -> f64| {
            largest(coordinates.iter().flat_map(|&c| [0, 1, 2].map(|k| size(c, k).abs())))
        };
        let at_theta = |c: Coordinate, k| c.derivative(theta, k, data, q);
        results
            .at(format!("clusters.gradient.{name}"))
            .pin("before", worst(&at_theta))
            .note("error", worst(&|c, k| at_theta(c, k) - c.finite_difference(theta, k, data, q)))
            .note("after", worst(&|c, k| c.derivative(next, k, data, q)));
    }
}
