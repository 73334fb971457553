//! A Gaussian mixture in the plane, written from the sheet's formulas to check the library's.

use std::f64::consts::TAU;

use anyhow::Result;
use estep_em::faer::Mat;
use estep_mixture::{Data, Em, Gaussian, Mixture};

use crate::eruptions;

/// θ₀, θ₁ and so on, from the library's EM on the geyser data.
pub(super) fn run_em(data: Data<'_>, updates: usize) -> Result<Vec<Mixture<Gaussian>>> {
    let start = eruptions::start_at([[-1.2, -1.0], [0.6, 1.7], [-0.1, -1.3]], data)?;
    // BEGIN run
    let mut estimates = vec![Mixture::new(&[1.0 / 3.0; 3], start)?];
    for k in 0..updates {
        estimates.push(Em::textbook(1).refine(estimates[k].clone(), data)?.model);
    }
    // END
    Ok(estimates)
}

/// The parameters of one cluster. The weights are the softmax of the `gamma`s.
#[derive(Clone, Copy)]
pub(super) struct Cluster {
    pub(super) gamma: f64,
    pub(super) mean: [f64; 2],
    /// Finite differences move one entry at a time, so nothing here assumes symmetry.
    pub(super) covariance: [[f64; 2]; 2],
}

impl Cluster {
    fn determinant(&self) -> f64 {
        let [[a, b], [c, d]] = self.covariance;
        a * d - b * c
    }

    /// C⁻¹
    pub(super) fn precision(&self) -> [[f64; 2]; 2] {
        let [[a, b], [c, d]] = self.covariance;
        [[d, -b], [-c, a]].map(|row| row.map(|entry| entry / self.determinant()))
    }

    /// C⁻¹ (x − μ)
    pub(super) fn pull(&self, x: &[f64]) -> [f64; 2] {
        self.precision().map(|row| row[0] * (x[0] - self.mean[0]) + row[1] * (x[1] - self.mean[1]))
    }

    /// ln N(x; μ, C)
    fn log_density(&self, x: &[f64]) -> f64 {
        let pull = self.pull(x);
        let square = (x[0] - self.mean[0]) * pull[0] + (x[1] - self.mean[1]) * pull[1];
        -TAU.ln() - self.determinant().ln() / 2.0 - square / 2.0
    }
}

#[derive(Clone)]
pub(super) struct Theta(pub(super) Vec<Cluster>);

impl Theta {
    pub(super) fn of(model: &Mixture<Gaussian>) -> Self {
        let cluster = |k| {
            let (mean, covariance) = eruptions::moments(model.family(), k);
            Cluster { gamma: model.weights()[k].ln(), mean, covariance }
        };
        Self((0..model.states()).map(cluster).collect())
    }

    /// πₖ
    pub(super) fn weight(&self, k: usize) -> f64 {
        self.0[k].gamma.exp() / self.0.iter().map(|cluster| cluster.gamma.exp()).sum::<f64>()
    }

    /// ln p(x, k)
    pub(super) fn log_joint(&self, x: &[f64], k: usize) -> f64 {
        self.weight(k).ln() + self.0[k].log_density(x)
    }

    /// ℓ_full
    pub(super) fn full(&self, data: Data<'_>, labels: &[usize]) -> f64 {
        labels.iter().enumerate().map(|(t, &k)| self.log_joint(data.row(t), k)).sum()
    }

    /// ℓ_estim, under the responsibilities `q`.
    pub(super) fn estimated(&self, data: Data<'_>, q: &Mat<f64>) -> f64 {
        expect(q, |t, k| self.log_joint(data.row(t), k))
    }
}

/// Σₜ Σₖ qₜₖ f(t, k), where a term of no weight counts as zero.
pub(super) fn expect(q: &Mat<f64>, f: impl Fn(usize, usize) -> f64) -> f64 {
    let cells = (0..q.nrows()).flat_map(|t| (0..q.ncols()).map(move |k| (t, k)));
    cells.filter(|&cell| q[cell] > 0.0).map(|(t, k)| q[(t, k)] * f(t, k)).sum()
}
