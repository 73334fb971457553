//! The normal-inverse-Wishart prior that a caller chooses: κ₀ imaginary rows at the mean m₀, and ν₀ with
//! the scatter Ψ₀. With n rows that have the mean x̄ and the scatter W, the M-step is
//!
//! μ = (n x̄ + κ₀ m₀) / (n + κ₀),   Σ = (W + Ψ₀ + n (x̄ − μ)(x̄ − μ)ᵀ + κ₀ (μ − m₀)(μ − m₀)ᵀ) / (n + ν₀).
//!
//! In variational Bayes the same μ and Σ⁻¹ are the means of the posterior. Shrinkage by m rows adds m to ν₀,
//! and m times the pooled covariance to Ψ₀. A ridge r adds (n + m) r to the diagonal of Ψ₀.

use std::cell::OnceCell;
use std::f64::consts::TAU;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use estep_family::Hyperparameter::{
    self, Mean, MeanRows, Ridge, Scatter, ScatterRows, Shrink, Squares,
};
use estep_family::faer::{Mat, unzip, zip};
use estep_family::{Family, Prior, PriorUses};
use estep_numeric::linalg::{cholesky, dot, outer_square};

use super::Gaussian;
use super::factors::Covariances;
use super::statistics::WeightedMoments;

/// What a ridge and shrinkage took from the statistics of the last M-step.
#[derive(Debug)]
pub(super) struct Followed {
    /// n for each state and column, less the share of it that is imputed. An imputed variance has its
    /// ridge already.
    rows: Mat<f64>,
    /// The pooled covariance, if there is shrinkage, in the layout of [`Wishart::scatter`].
    pooled: Option<Mat<f64>>,
}

/// The prior of one covariance.
struct Wishart {
    /// ν₀
    rows: f64,
    /// Ψ₀: D × D, or D × 1 if the covariance is diagonal.
    scatter: Mat<f64>,
    /// ln det Ψ₀, once it has been needed.
    log_determinant: OnceCell<f64>,
}

fn value(prior: &Prior, name: Hyperparameter, index: &[usize]) -> f64 {
    prior.chosen(name).map_or(0.0, |array| array.at(index))
}

/// κ₀
pub(super) fn mean_rows(prior: &Prior, state: usize) -> f64 {
    value(prior, MeanRows, &[state])
}

/// Whether the caller chose any term of this prior.
pub(super) fn is_chosen(prior: &Prior) -> bool {
    [Ridge, Shrink, MeanRows, Scatter, Squares, ScatterRows]
        .iter()
        .any(|&name| prior.chosen(name).is_some())
}

impl Gaussian {
    /// Lists the hyperparameters of the covariances, which a Student family and a regression use too.
    pub fn covariance_uses(&self, uses: &mut PriorUses) {
        uses.add_covariances(self.states(), if self.is_dense() { self.columns } else { 1 });
    }

    /// The same family, which remembers what the prior of its next update takes from these statistics.
    pub(super) fn following(&self, states: &[WeightedMoments], prior: &Prior) -> Self {
        let observed =
            |k: usize, j| states[k].weight - states[k].imputed(j, j) / self.variance(k, j);
        let rows = Mat::from_fn(states.len(), self.columns, |k, j| observed(k, j).max(0.0));
        let total = states.iter().map(|moments| moments.weight).sum::<f64>().max(f64::MIN_POSITIVE);
        let pooled = (self.shrink(prior) > 0.0).then(|| {
            let sum = |i, j| states.iter().map(|moments| self.scatter(moments, i, j)).sum::<f64>();
            self.laid_out(|i, j| sum(i.max(j), i.min(j)) / total)
        });
        Self { followed: Some(Arc::new(Followed { rows, pooled })), ..self.clone() }
    }

    /// The statistics of the real and the imaginary rows together. Their means and covariances are those of
    /// the M-step above.
    pub(super) fn with_imaginary_rows(
        &self,
        states: &[WeightedMoments],
        prior: &Prior,
    ) -> Vec<WeightedMoments> {
        let mut all = Vec::with_capacity(states.len());
        for (sharing, wishart) in self.wisharts(prior) {
            let share = (sharing.len() as f64).recip();
            for state in sharing {
                let (real, kappa) = (&states[state], self.kappa(prior, state));
                let centre = self.to_prior_mean(prior, state);
                let step = |(real_step, to_centre): (&f64, &f64)| match self.fixed_means {
                    true => 0.0,
                    false if kappa == 0.0 => *real_step,
                    false => (real.weight * real_step + kappa * to_centre) / (real.weight + kappa),
                };
                let shift: Vec<f64> = real.shift.iter().zip(&centre).map(step).collect();
                let outer =
                    |from: &[f64], i: usize, j: usize| (from[i] - shift[i]) * (from[j] - shift[j]);
                let mut moments = WeightedMoments::empty(self.columns, real.is_diagonal);
                moments.set_scatter(|i, j| {
                    real.scatter(i, j)
                        + real.imputed(i, j)
                        + share * wishart.scatter[(i, j.min(wishart.scatter.ncols() - 1))]
                        + real.weight * outer(&real.shift, i, j)
                        + kappa * outer(&centre, i, j)
                });
                all.push(WeightedMoments {
                    weight: real.weight + share * wishart.rows,
                    shift,
                    ..moments
                });
            }
        }
        all
    }

    /// The log density, up to a constant: the sum of −(ν₀ ln det Σ + tr Ψ₀Σ⁻¹) / 2 over the covariances, and
    /// of −κ₀ (μ − m₀)ᵀ Σ⁻¹ (μ − m₀) / 2 over the means. In variational Bayes it is −KL(posterior ‖ prior).
    pub(super) fn log_conjugate_prior(&self, prior: &Prior) -> f64 {
        let (mut sum, columns) = (0.0, self.columns as f64);
        for (sharing, wishart) in self.wisharts(prior) {
            let first = sharing.start;
            let precision = match &self.factored {
                Covariances::Dense(all) => outer_square(all[first].whitener.transpose()),
                Covariances::Diagonal(_) => self.laid_out(|j, _| self.variance(first, j).recip()),
            };
            for state in sharing.clone().filter(|&state| self.kappa(prior, state) > 0.0) {
                let centre = self.to_prior_mean(prior, state);
                let distance: f64 = match self.is_dense() {
                    true => (0..self.columns)
                        .map(|j| centre[j] * dot(precision.col_as_slice(j), &centre))
                        .sum::<f64>(),
                    false => {
                        precision.col_as_slice(0).iter().zip(&centre).map(|(p, x)| p * x * x).sum()
                    }
                };
                sum -= 0.5 * mean_rows(prior, state) * distance;
            }
            if !self.fixed_covariances {
                let log_determinant = -2.0 * self.factored.constant(first) - columns * TAU.ln();
                let of_column = |j| dot(precision.col_as_slice(j), wishart.scatter.col_as_slice(j));
                let of_scatter: f64 = (0..precision.ncols()).map(of_column).sum();
                sum -= 0.5 * (wishart.rows * log_determinant + of_scatter);
                if prior.is_variational() {
                    let compute = || self.log_determinant(&wishart.scatter);
                    sum += 0.5 * wishart.rows * wishart.log_determinant.get_or_init(compute);
                }
            }
        }
        match prior.is_variational() {
            true => sum - self.other_divergence(prior),
            false => sum + self.shrinkage_constant(prior),
        }
    }

    /// What makes the penalty of shrinkage m KL(N(0, P) ‖ N(0, Σ)) for each state, so that the search can
    /// compare fits whose pooled covariances P differ.
    fn shrinkage_constant(&self, prior: &Prior) -> f64 {
        let pooled = self.followed.as_ref().and_then(|last| last.pooled.as_ref());
        let Some(pooled) = pooled.filter(|_| !self.fixed_covariances) else { return 0.0 };
        let (mut target, floors) = (pooled.clone(), self.floors(prior));
        for (j, floor) in floors.into_iter().enumerate() {
            target[(j, if self.is_dense() { j } else { 0 })] +=
                value(prior, Ridge, &[prior.place(j)]).max(floor);
        }
        let of_state =
            0.5 * self.shrink(prior) * (self.log_determinant(&target) + self.columns as f64);
        if of_state.is_finite() { self.states() as f64 * of_state } else { 0.0 }
    }

    /// The states that share each distinct covariance.
    pub(super) fn sharing(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let size = if self.form().is_tied() { self.states() } else { 1 };
        (0..self.states()).step_by(size).map(move |first| first..first + size)
    }

    /// ν₀ for the covariance of these states.
    pub(super) fn scatter_rows(&self, prior: &Prior, states: Range<usize>) -> f64 {
        let size = states.len() as f64;
        states.map(|k| value(prior, ScatterRows, &[k])).sum::<f64>() / size + self.shrink(prior)
    }

    /// m. A covariance that all the states share is the pooled one already.
    fn shrink(&self, prior: &Prior) -> f64 {
        if self.form().is_tied() { 0.0 } else { value(prior, Shrink, &[]) }
    }

    /// Whether shrinkage gives every state at least a row's worth of a pooled covariance that is regular.
    pub(super) fn is_shrunk(&self, prior: &Prior) -> bool {
        let side = if self.is_dense() { self.columns } else { 1 };
        let is_regular =
            prior.chosen(Ridge).is_some() || prior.observed_rows() > side + self.states();
        self.shrink(prior) >= prior.row_weight() && is_regular
    }

    /// The states that share each distinct covariance, with its prior. One that is the same for all is
    /// built once.
    fn wisharts(&self, prior: &Prior) -> impl Iterator<Item = (Range<usize>, Rc<Wishart>)> {
        let differs = prior.follows_the_fit()
            || prior.hyperparameters().is_some_and(|all| all.tell_states_apart());
        let mut last = None;
        self.sharing().map(move |states| {
            last.take_if(|_| differs);
            let wishart = last.get_or_insert_with(|| Rc::new(self.wishart(prior, states.clone())));
            (states, Rc::clone(wishart))
        })
    }

    /// The prior of the covariance of these states.
    fn wishart(&self, prior: &Prior, states: Range<usize>) -> Wishart {
        let (shrink, size) = (self.shrink(prior), states.len() as f64);
        let places: Vec<usize> = (0..self.columns).map(|j| prior.place(j)).collect();
        let mut scatter = match prior.chosen(Scatter) {
            Some(array) => self.laid_out(|i, j| {
                states.clone().map(|k| array.at(&[k, places[i], places[j]])).sum::<f64>() / size
            }),
            None => self.laid_out(|_, _| 0.0),
        };
        let followed = self.followed.as_deref();
        if let Some(pooled) = followed.and_then(|last| last.pooled.as_ref()) {
            zip!(&mut scatter, pooled).for_each(|unzip!(sum, entry)| *sum += shrink * entry);
        }
        for (j, &place) in places.iter().enumerate() {
            let squares: f64 = states.clone().map(|k| value(prior, Squares, &[k, place])).sum();
            let real = followed.map_or(0.0, |last| last.rows.get(states.clone(), j).sum());
            let ridge = (real + shrink) * value(prior, Ridge, &[place]);
            scatter[(j, if self.is_dense() { j } else { 0 })] += squares / size + ridge;
        }
        Wishart {
            rows: self.scatter_rows(prior, states),
            scatter,
            log_determinant: OnceCell::new(),
        }
    }

    /// κ₀, or 0 if the means are held and so have no prior.
    fn kappa(&self, prior: &Prior, state: usize) -> f64 {
        if self.fixed_means { 0.0 } else { mean_rows(prior, state) }
    }

    /// m₀ − μ
    fn to_prior_mean(&self, prior: &Prior, state: usize) -> Vec<f64> {
        let means = self.mean(state).iter().enumerate();
        means.map(|(j, mean)| value(prior, Mean, &[state, prior.place(j)]) - mean).collect()
    }

    /// The D × D matrix with these entries, or its diagonal as a column if the covariances are diagonal.
    fn laid_out(&self, entry: impl Fn(usize, usize) -> f64) -> Mat<f64> {
        match self.is_dense() {
            true => Mat::from_fn(self.columns, self.columns, entry),
            false => Mat::from_fn(self.columns, 1, |j, _| entry(j, j)),
        }
    }

    /// ln det of a matrix that is [laid out](Self::laid_out), after it is made spherical if the covariances
    /// are. It is −∞ for a singular one.
    fn log_determinant(&self, matrix: &Mat<f64>) -> f64 {
        let columns = self.columns as f64;
        match self.is_dense() {
            true => cholesky(matrix.as_ref()).map_or(f64::NEG_INFINITY, |factor| {
                (0..self.columns).map(|j| 2.0 * factor[(j, j)].ln()).sum()
            }),
            false if self.structure.is_spherical() => columns * (matrix.sum() / columns).ln(),
            false => matrix.col_as_slice(0).iter().map(|entry| entry.ln()).sum(),
        }
    }

    fn is_dense(&self) -> bool {
        matches!(self.factored, Covariances::Dense(_))
    }
}
