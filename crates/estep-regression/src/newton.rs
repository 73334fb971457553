//! A Newton step that is shortened so that it cannot lower the likelihood, and the weak prior that
//! keeps the coefficients finite.
//!
//! A row has the counts nₖ of K outcomes, with the total n, and a linear predictor ηₖ for each. Its
//! log-likelihood is Σₖ nₖ ηₖ − n ln Σₖ exp ηₖ, or y η − exp η for a Poisson count y. Let H be minus the
//! Hessian in the coefficients, δ the full Newton step, and t the most that δ changes any difference of two
//! η in any row. At the fraction s of the step, the curvature has grown by at most the factor exp(t s)
//! (generalised self-concordance: Bach, 2010). So the step s δ raises the log-likelihood by at least
//!
//! ```text
//! δᵀHδ · (s − (exp(t s) − 1 − t s) / t²)
//! ```
//!
//! Multiplying all η by 1 + a raises no probability by more than the factor Kᵃ, however far out its
//! row lies. So the part of a step that only scales the η adds just a ln K to t, and separation and
//! outliers do not shorten the step.
//!
//! The log prior of the coefficients is −α ln(1 + q), where q is the variance of the η over the data
//! and α the pseudo-count. It does not depend on the units of the inputs, and penalises a large
//! coefficient little more than a moderate one.

use estep_family::Prior;
use estep_family::faer::{Mat, MatRef};
use estep_numeric::factor::Factor;
use estep_numeric::linalg::product;
use estep_numeric::regression::COLLINEAR;

use crate::derivatives::Derivatives;
use crate::predictors::Predictors;

/// The most that one step changes any η. The bound above may fail beyond it, since H leaves out
/// the probabilities that underflowed.
const LONGEST_STEP: f64 = 30.0;
/// An outcome whose total weight is less than this many rows is left out of the test for separation.
const UNSEEN: f64 = 0.5;
/// The thresholds of the test for separation, which looks at the Newton step that would follow if the prior
/// were dropped. With separation, that step adds about 1 to log-odds that are 10 or 20 already. Otherwise
/// it is of the order of α. So a coefficient counts as held finite only by the prior if its relative change
/// exceeds the first threshold, and the resulting change in η across the input's range exceeds the second.
const HELD_BY_PRIOR: [f64; 2] = [0.01, 0.5];

/// The prior on the coefficients of some of the data's inputs.
pub(crate) struct CoefficientPrior {
    pub(crate) means: Vec<f64>,
    covariance: Mat<f64>,
    pseudo_count: f64,
    row_weight: f64,
}

impl CoefficientPrior {
    /// For the `count` inputs from the `first` on.
    pub(crate) fn new(prior: &Prior, first: usize, count: usize) -> Self {
        let (means, covariance) = (prior.inputs().means(), prior.inputs().covariance());
        // A prior that was surveyed without the inputs says nothing of them.
        let is_known = first + count <= means.len();
        let entry = |i, j| if is_known { covariance[(first + i, first + j)] } else { 0.0 };
        Self {
            means: if is_known { means[first..][..count].to_vec() } else { vec![0.0; count] },
            covariance: Mat::from_fn(count, count, entry),
            pseudo_count: prior.pseudo_count(),
            row_weight: prior.row_weight(),
        }
    }

    /// The log prior −α ln(1 + q). Each of `rows` has the intercept and the coefficients of one outcome.
    pub(crate) fn log_density(&self, rows: &[Vec<f64>]) -> f64 {
        -self.pseudo_count * self.variance(rows).0.ln_1p()
    }

    /// q = Σₖ (bₖ − b̄)ᵀ S (bₖ − b̄), where bₖ are the coefficients of outcome k, b̄ is their mean over the
    /// outcomes, and S is the covariance of the inputs. Also returns half the gradient of q, S (bₖ − b̄),
    /// in a column for each outcome.
    fn variance(&self, rows: &[Vec<f64>]) -> (f64, Mat<f64>) {
        let mean = |j: usize| rows.iter().map(|row| row[j]).sum::<f64>() / rows.len() as f64;
        let means: Vec<f64> = (1..=self.means.len()).map(mean).collect();
        let deviations = Mat::from_fn(means.len(), rows.len(), |j, k| rows[k][1 + j] - means[j]);
        let half = product(self.covariance.as_ref(), deviations.as_ref());
        let terms = (0..rows.len()).map(|k| deviations.col(k).transpose() * half.col(k));
        (terms.sum::<f64>().max(0.0), half)
    }
}

/// What a Newton step needs to know of a multinomial logit, whose outcomes each have a linear
/// predictor. A regression for one column has two outcomes, of which the first has a predictor of 0.
pub(crate) struct LogitStep<'a> {
    pub(crate) derivatives: &'a Derivatives,
    /// The intercept and the coefficients of each outcome.
    pub(crate) rows: Vec<Vec<f64>>,
    /// The gradient for each, in the centred regressors. That of the reference is not read.
    pub(crate) gradients: Vec<Vec<f64>>,
    /// The index of the curvature that is Σ n p₁ p₀ z zᵀ. The pairs (2, 0), (2, 1), (3, 0), .. follow.
    pub(crate) first_pair: usize,
    /// The outcome whose predictor stays as it is.
    pub(crate) reference: usize,
    pub(crate) is_poisson: bool,
    pub(crate) predictors: &'a Predictors,
}

impl LogitStep<'_> {
    /// The change to each outcome's intercept and coefficients, times `damping`.
    pub(crate) fn step(&self, prior: Option<&CoefficientPrior>, damping: f64) -> Vec<Vec<f64>> {
        let outcomes: Vec<usize> = (0..self.rows.len()).collect();
        let mut step = self.solve(&outcomes, prior);
        let t = self.growth(&step);
        // The fraction s solves exp(t s) = 1 + (t + 1) ln(1 + t). That keeps the guaranteed gain, given at
        // the top of this file, above 0.
        let fraction =
            if t > 0.0 { ((t + 1.0) * t.ln_1p()).ln_1p().min(LONGEST_STEP) / t } else { 1.0 };
        let is_sound = step.iter().flatten().all(|change| (change * fraction).is_finite());
        for row in &mut step {
            row.iter_mut().for_each(|x| *x = if is_sound { *x * fraction * damping } else { 0.0 });
            row[0] -= self.at_origin(row) - row[0];
        }
        step
    }

    /// Whether only the prior keeps the coefficients finite. `gradients` must be those of its pseudo-row, and
    /// `counts` the weight that each outcome has in the data.
    pub(crate) fn is_separated(&self, counts: &[f64], prior: &CoefficientPrior) -> bool {
        let is_seen = |&k: &usize| counts[k] >= UNSEEN * prior.row_weight;
        let seen: Vec<usize> = (0..counts.len()).filter(is_seen).collect();
        if !seen.contains(&self.reference) {
            return false;
        }
        let step = self.solve(&seen, Some(prior));
        let is_held = |k: usize, term: usize| {
            let (change, coefficient) =
                (step[k][term].abs(), self.rows[k][term] - self.rows[self.reference][term]);
            change > HELD_BY_PRIOR[0] * coefficient.abs()
                && change * self.derivatives.width(term - 1) > HELD_BY_PRIOR[1]
        };
        seen.iter().any(|&k| (1..self.derivatives.size).any(|term| is_held(k, term)))
    }

    /// The predictor η of a row of coefficients, where the inputs are at their origin.
    fn at_origin(&self, row: &[f64]) -> f64 {
        row[1..].iter().zip(&self.derivatives.origin).fold(row[0], |sum, (b, u)| sum + b * u)
    }

    /// The full Newton step δ for the logit restricted to these `outcomes`, as coefficients of the centred
    /// regressors. It solves H δ = gradient over the free coefficients, with the prior included in both
    /// sides.
    fn solve(&self, outcomes: &[usize], prior: Option<&CoefficientPrior>) -> Vec<Vec<f64>> {
        let (size, basis) = (self.derivatives.size, self.basis());
        let moving = || outcomes.iter().copied().enumerate().filter(|&(_, k)| k != self.reference);
        let (free, count) = (basis.ncols(), moving().count());
        let reduced = |entry: &dyn Fn(usize, usize) -> f64| {
            let whole = Mat::from_fn(size, size, entry);
            match free == size {
                true => whole,
                false => {
                    product(basis.transpose(), product(whole.as_ref(), basis.as_ref()).as_ref())
                }
            }
        };
        let pair = |k: usize, l: usize, i, j| {
            let (high, low) = (k.max(l), k.min(l));
            self.derivatives.curvature(self.first_pair + high * (high - 1) / 2 + low, i, j)
        };
        // ln(1 + q) is concave, so its tangent at the current q is an upper bound. Using the tangent (an MM
        // step) turns the prior into a ridge penalty.
        let rows: Vec<_> = outcomes.iter().map(|&k| self.rows[k].clone()).collect();
        let ridge = prior.map(|prior| {
            let (q, half) = prior.variance(&rows);
            (2.0 * prior.pseudo_count / (1.0 + q), &prior.covariance, half)
        });

        let (mut hessian, mut right) = (Mat::zeros(count * free, count * free), Vec::new());
        for (a, (place, k)) in moving().enumerate() {
            let penalty = |i: usize| match &ridge {
                Some((strength, _, half)) if i > 0 => strength * half[(i - 1, place)],
                _ => 0.0,
            };
            let along = |f: usize| {
                (0..size).map(|i| basis[(i, f)] * (self.gradients[k][i] - penalty(i))).sum::<f64>()
            };
            right.extend((0..free).map(along));
            for (b, (_, l)) in moving().enumerate() {
                let others = || outcomes.iter().filter(|&&other| other != k);
                let entry = |i: usize, j: usize| {
                    let data = match k == l {
                        true => others().map(|&other| pair(k, other, i, j)).sum(),
                        false => -pair(k, l, i, j),
                    };
                    let centring = f64::from(k == l) - (outcomes.len() as f64).recip();
                    let ridge = ridge.as_ref().filter(|_| i > 0 && j > 0);
                    data + ridge
                        .map_or(0.0, |(strength, s, _)| strength * centring * s[(i - 1, j - 1)])
                };
                hessian.submatrix_mut(a * free, b * free, free, free).copy_from(reduced(&entry));
            }
        }
        let solution = Factor::with_tolerance(hessian.as_ref(), COLLINEAR)
            .solve(MatRef::from_column_major_slice(&right, right.len(), 1));

        let mut step = vec![vec![0.0; size]; self.rows.len()];
        for (a, (_, k)) in moving().enumerate() {
            let found = &solution.col_as_slice(0)[a * free..][..free];
            step[k] =
                (0..size).map(|i| (0..free).map(|f| basis[(i, f)] * found[f]).sum()).collect();
        }
        step
    }

    /// The directions in which an outcome's coefficients may move, as columns. If the intercept is
    /// held, η at u = 0 must stay, so η at the origin moves with each coefficient.
    fn basis(&self) -> Mat<f64> {
        let fixed = &self.predictors.fixed;
        let free: Vec<usize> = (0..fixed.len()).filter(|&term| !fixed[term]).collect();
        Mat::from_fn(fixed.len(), free.len(), |i, f| match i {
            0 if fixed[0] => self.derivatives.origin[free[f] - 1],
            _ => f64::from(i == free[f]),
        })
    }

    /// t, the rate at which the curvature can grow along a step. See the top of this file.
    fn growth(&self, step: &[Vec<f64>]) -> f64 {
        if self.is_poisson {
            return self.derivatives.bounds(&step[1])[1].max(0.0);
        }
        let mut rows = self.rows.clone();
        rows.iter_mut().for_each(|row| row[0] = self.at_origin(row));
        let minus = |a: &[f64], b: &[f64], times: f64| -> Vec<f64> {
            a.iter().zip(b).map(|(a, b)| a - times * b).collect()
        };
        let pairs = (0..rows.len()).flat_map(|k| (0..k).map(move |l| (k, l)));
        let differences: Vec<[Vec<f64>; 2]> =
            pairs.map(|(k, l)| [step, &rows].map(|of| minus(&of[k], &of[l], 1.0))).collect();
        let rate = |a: f64| {
            let ends = differences
                .iter()
                .flat_map(|[step, row]| self.derivatives.bounds(&minus(step, row, a)));
            a * (rows.len() as f64).ln() + ends.fold(0.0, |most: f64, end| most.max(end.abs()))
        };
        // The least-squares estimate of a, the amount by which the step only scales the η.
        let [along, whole] = [0, 1].map(|which| {
            differences
                .iter()
                .map(|pair| self.derivatives.scatter(&pair[which], &pair[1]))
                .sum::<f64>()
        });
        if along > 0.0 && whole > 0.0 { rate(0.0).min(rate(along / whole)) } else { rate(0.0) }
    }
}
