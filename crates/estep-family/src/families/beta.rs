//! Independent columns of proportions.
//!
//! Take two independent gamma variates, one with mean μ and shape μφ, and one with mean 1 − μ and shape
//! (1 − μ)φ. Given that their sum is 1, the first has the beta distribution with mean μ and precision φ. So
//! the beta's density and sufficient statistics are computed from those of two gammas, for x and 1 − x.

use rand_distr::Distribution;

use crate::Axis::{Column, State};
use crate::scalar::*;
use crate::{ColumnType, Domain, FieldSpec, Law, Random, Strip, Tail};

/// The limits on the odds μ/(1 − μ) of the mean.
const ODDS: [f64; 2] = [1e-30, 1e15];
/// The limits on the precision φ. Above the upper one, the rounding of 1 − x would affect the likelihood.
const PRECISIONS: [f64; 2] = [1e-8, 1e22];

/// p(x | k) = Πⱼ xⱼᵃ⁻¹ (1 − xⱼ)ᵇ⁻¹ / B(a, b), with a = μφ and b = (1 − μ)φ for each state and column.
pub type Beta = Independent<BetaCell>;

/// One column of one state of a [`Beta`].
#[derive(Clone, Debug)]
pub struct BetaCell {
    /// The gamma densities of x, of 1 − x, and of their sum, whose shape is φ.
    parts: [GammaDensity; 3],
}

impl Scalar for BetaCell {
    const NAME: &'static str = "beta";
    const ABOUT: &'static str = "shares strictly between 0 and 1";
    const COLUMN_TYPE: ColumnType = ColumnType::Proportion;
    const FIELDS: &'static [FieldSpec] = &[
        FieldSpec::new("means", &[State, Column], Domain::Probability, "The mean share μ."),
        FieldSpec::new(
            "precisions",
            &[State, Column],
            Domain::Positive,
            "φ in the variance μ(1 − μ)/(1 + φ).",
        ),
    ];
    const RANGES: &'static [Range] = &[
        Range { limits: [0.5 * ODDS[0], 1.0 - 0.5 / ODDS[1]], start: 0.5, scale: Scale::Arcsine },
        Range { limits: PRECISIONS, start: 2.0, scale: Scale::Log },
    ];
    const COST: [f64; 2] = [5.0, 50_000.0];
    const FEATURES: usize = 3;

    type Values = [f64; 2];
    type Sums = (Deviance, Deviance);

    fn new([mean, precision]: [f64; 2]) -> Self {
        Self { parts: [mean, 1.0 - mean, 1.0].map(|m| GammaDensity::new(m, m * precision)) }
    }

    #[inline]
    fn check<'a>(x: f64, _states: impl Iterator<Item = &'a Self>) -> Result<(), String> {
        let reason = || format!("{x} is not a share strictly between 0 and 1");
        if 0.0 < x && x < 1.0 { Ok(()) } else { Err(reason()) }
    }

    fn features(x: f64, out: &mut [f64]) {
        out.copy_from_slice(&[x.ln(), 1.0 - x, (-x).ln_1p()]);
    }

    fn add_log_densities(&self, Cells { rows, values, features, .. }: &Cells, out: &mut Strip) {
        let [share, rest, sum] = &self.parts;
        share.add_logs(*rows, [values, &features[0]], -sum.constant, out);
        rest.add_logs(*rows, [&features[1], &features[2]], 0.0, out);
    }

    fn add(sums: &mut Self::Sums, Cells { rows, values, features, .. }: &Cells, weights: &Strip) {
        sums.0.add(*rows, [values, &features[0]], weights);
        sums.1.add(*rows, [&features[1], &features[2]], weights);
    }

    /// Maximises the profile likelihood of φ: for each trial φ, an inner search finds the best μ.
    fn maximise(
        &self,
        sums: &Self::Sums,
        fixed: &[bool],
        prior: Option<ColumnPrior>,
    ) -> Option<[f64; 2]> {
        let old @ [mean, precision] = [self.parts[0].mean, self.parts[2].shape];
        let is_free = |field: usize| !fixed[field] && sums.0.weight > 0.0;
        let with_best_mean = |precision: f64| {
            let at = |odds: f64| [odds / (1.0 + odds), precision];
            let best =
                || argmax(|odds| gradient(at(odds), sums)[0], sums.0.mean / sums.1.mean, ODDS);
            if is_free(0) { at(best()) } else { [mean, precision] }
        };
        if !is_free(1) {
            return Some(with_best_mean(precision));
        }
        let derivative = |precision| gradient(with_best_mean(precision), sums)[1];
        let best = with_best_mean(argmax(derivative, precision, PRECISIONS));
        let Some(prior) = prior else { return (best[1] < PRECISIONS[1]).then_some(best) };
        // If the variance floor caps φ, the μ found without the cap is no longer optimal. The old
        // parameters may then be better, and are kept if so.
        let new = [best[0], best[1].min(most_precision(best[0], prior))];
        let objective = |cell: &Self| {
            let [share, rest, sum] = &cell.parts;
            share.log_likelihood(&sums.0) + rest.log_likelihood(&sums.1)
                - sums.0.weight * sum.constant
                + cell.log_prior(fixed, prior)
        };
        Some(if new != best && objective(&Self::new(new)) < objective(self) { old } else { new })
    }

    fn log_prior(&self, fixed: &[bool], prior: ColumnPrior) -> f64 {
        let ratio = self.parts[2].shape / most_precision(self.mean(), prior);
        if fixed[1] { 0.0 } else { prior.log_density_of_floor(ratio) }
    }

    fn gradient(&self, sums: &Self::Sums) -> [f64; 2] {
        gradient([self.mean(), self.parts[2].shape], sums)
    }

    fn moments(&self) -> (f64, f64) {
        (self.mean(), self.mean() * self.parts[1].mean / (1.0 + self.parts[2].shape))
    }

    fn draw(&self, random: &mut Random) -> f64 {
        let shares = rand_distr::Beta::new(self.parts[0].shape, self.parts[1].shape);
        let share = shares.map_or(self.mean(), |shares| shares.sample(random));
        share.clamp(f64::MIN_POSITIVE, 1f64.next_down())
    }

    fn laws(&self, add: &mut dyn FnMut(f64, Box<dyn Law>)) {
        add(1.0, Box::new(self.clone()));
    }

    fn normal_approximation(&self, sums: &Self::Sums) -> Option<[f64; 3]> {
        Some([sums.0.weight, self.moments().1, self.mean() * self.parts[1].mean / PRECISIONS[1]])
    }
}

/// The odds ratio (x/(1 − x)) / (μ/(1 − μ)) has the F distribution with 2a and 2b degrees of freedom.
impl Law for BetaCell {
    fn mean(&self) -> f64 {
        self.parts[0].mean
    }

    fn density(&self, x: f64) -> f64 {
        let [a, b, _] = self.parts;
        let log = ratio::log_density(a.shape, b.shape, (x / a.mean * b.mean / (1.0 - x)).ln());
        if 0.0 < x && x < 1.0 { log.exp() / (x * (1.0 - x)) } else { 0.0 }
    }

    fn tail(&self, x: f64, _centre: f64) -> Tail {
        let [a, b, _] = self.parts;
        match x {
            ..=0.0 => Tail::lower(f64::NEG_INFINITY),
            1.0.. => Tail::upper(f64::NEG_INFINITY),
            _ => ratio::tail(a.shape, b.shape, (x / a.mean * b.mean / (1.0 - x)).ln()),
        }
    }
}

/// The derivatives of the weighted log-likelihood with respect to μ and φ, by the chain rule from the
/// shapes a = μφ and b = (1 − μ)φ. The derivative with respect to a is `Σw [ln x + ψ(φ) − ψ(a)]`, where ψ
/// is the digamma function. For b, x is replaced by 1 − x.
fn gradient([mean, precision]: [f64; 2], sums: &(Deviance, Deviance)) -> [f64; 2] {
    // The derivatives with respect to the shapes a and b, each without its term Σw (x/μ − 1). Those terms
    // cancel in the derivative for φ, and `linear` restores them in the derivative for μ.
    let [a, b] = [(sums.0, mean), (sums.1, 1.0 - mean)].map(|(sums, m)| {
        sums.weight * (log_minus_digamma(m * precision) - log_minus_digamma(precision))
            - sums.about(m)
    });
    let linear = sums.0.weight * (sums.0.mean - mean) / (mean * (1.0 - mean));
    [precision * (a - b + linear), mean * a + (1.0 - mean) * b]
}

/// The largest φ that leaves the variance above the prior's floor.
fn most_precision(mean: f64, prior: ColumnPrior) -> f64 {
    (mean * (1.0 - mean) / prior.variance_floor(mean)).clamp(PRECISIONS[0], PRECISIONS[1])
}
