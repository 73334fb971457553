//! The laws of the lengths of spells, as parameters that a fit estimates.

use estep_em::Axis::State;
use estep_em::{Coordinates, Domain, Error, Field, FieldSpec, Parameters, Prior, Result};
use estep_family::parts::NO_WEIGHT;
pub use estep_markov::Duration;
use estep_markov::SpellCounts;

/// The field of the mean lengths.
pub const MEANS: FieldSpec = FieldSpec::new(
    "duration_means",
    &[State],
    Domain::Positive,
    "The mean number of rows in a spell of each state.",
)
.optional();
/// The field of the shapes.
pub const SHAPES: FieldSpec = FieldSpec::new(
    "duration_shapes",
    &[State],
    Domain::Positive,
    "The shape of the negative binomial law of a spell's rows after its first. At 1 they are \
     geometric, as in a plain HMM, and above 1 spells are more alike in length.",
)
.optional();

/// A fit keeps each mean at least this far above 1.
const LEAST_EXCESS: f64 = 1e-6;
/// The step of the central differences in ln(mean − 1) and ln shape.
const DIFFERENCE: f64 = 1e-4;
/// The most rounds of Newton steps in one M-step. A few are usual.
const MOST_ROUNDS: usize = 30;

/// The law of each state's spells.
#[derive(Clone, Debug)]
pub(crate) struct Durations {
    pub(crate) laws: Vec<Duration>,
    /// Whether a fit leaves the means alone, and the shapes.
    pub(crate) fixed: [bool; 2],
}

/// The law of each state's spells, if these are the parameters of an HMM with durations.
pub fn laws(parameters: &Parameters) -> Option<Vec<Duration>> {
    Some(Durations::from_fields(parameters, parameters.length(State)?).ok()??.laws)
}

/// The coordinates that a law is fitted in: ln(mean − 1) and ln shape.
fn point(law: Duration) -> [f64; 2] {
    [(law.mean() - 1.0).ln(), law.shape().ln()]
}

/// The law with one coordinate changed, as far as the limits allow.
fn moved(law: Duration, axis: usize, coordinate: f64) -> Duration {
    let changed = match axis {
        0 => Duration::new(
            (1.0 + coordinate.exp().max(LEAST_EXCESS)).min(Duration::MEANS[1]),
            law.shape(),
        ),
        _ => Duration::new(
            law.mean(),
            coordinate.exp().clamp(Duration::SHAPES[0], Duration::SHAPES[1]),
        ),
    };
    changed.unwrap_or(law)
}

/// A function's values on either side of a law, along one axis.
fn either_side(function: impl Fn(Duration) -> f64, law: Duration, axis: usize) -> [f64; 2] {
    [-DIFFERENCE, DIFFERENCE].map(|step| function(moved(law, axis, point(law)[axis] + step)))
}

/// The log prior of one state's durations. With the mean m, the shape r and the pseudo-count a, it is a
/// (ln(m − 1) − (1 + `successors`) ln m + ln r − 2 ln((1 + r) / 2)). For geometric spells (r = 1), this and
/// the prior on the transitions between spells add up to the Dirichlet prior of a plain HMM's row, whose
/// probability of staying is 1 − 1/m. The term in r peaks at r = 1.
fn log_prior(law: Duration, successors: usize, prior: &Prior) -> f64 {
    let [log_excess, log_shape] = point(law);
    if law.mean() == 1.0 {
        return 0.0;
    }
    let of_mean = log_excess - (1 + successors) as f64 * law.mean().ln();
    prior.pseudo_count() * (of_mean + log_shape - 2.0 * (0.5 + 0.5 * law.shape()).ln())
}

impl Durations {
    pub(crate) fn new(means: &[f64], shapes: &[f64], states: usize) -> Result<Self> {
        for (spec, count) in [(MEANS, means.len()), (SHAPES, shapes.len())] {
            if count != states {
                let reason = format!("there are {count} values for {states} states");
                return Err(Error::parameter(spec.name, reason));
            }
        }
        let laws = means.iter().zip(shapes).map(|(&mean, &shape)| Duration::new(mean, shape));
        Ok(Self { laws: laws.collect::<Result<_>>()?, fixed: [false; 2] })
    }

    /// From their fields, if either is there.
    pub(crate) fn from_fields(parameters: &Parameters, states: usize) -> Result<Option<Self>> {
        if parameters.optional(&MEANS)?.or(parameters.optional(&SHAPES)?).is_none() {
            return Ok(None);
        }
        let (means, shapes) = (parameters.field(&MEANS)?, parameters.field(&SHAPES)?);
        let free = Self::new(&means.values, &shapes.values, states)?;
        Ok(Some(Self { fixed: [means.fixed, shapes.fixed], ..free }))
    }

    pub(crate) fn to_fields(&self) -> [Field; 2] {
        let field = |spec: FieldSpec, value: fn(Duration) -> f64, fixed| {
            let values = self.laws.iter().copied().map(value).collect();
            spec.array(&[self.laws.len()], values).fixed_if(fixed)
        };
        [field(MEANS, Duration::mean, self.fixed[0]), field(SHAPES, Duration::shape, self.fixed[1])]
    }

    /// The coordinates that a fit may change: 0 for the mean and 1 for the shape. A mean of exactly 1 is
    /// held, since it amounts to a structural zero on the diagonal of a plain HMM, and the shape then has
    /// no effect.
    fn free(&self, law: Duration) -> impl Iterator<Item = usize> {
        (0..2).filter(move |&axis| !self.fixed[axis] && law.mean() > 1.0)
    }

    fn with_laws(&self, law: impl FnMut((usize, Duration)) -> Duration) -> Self {
        Self { laws: self.laws.iter().copied().enumerate().map(law).collect(), ..*self }
    }

    pub(crate) fn reordered(&self, order: &[usize]) -> Self {
        self.with_laws(|(state, _)| self.laws[order[state]])
    }

    /// Geometric spells, apart from what is fixed. `log_odds(state)` are those of staying another row.
    pub(crate) fn geometric(&self, log_odds: impl Fn(usize) -> f64) -> Self {
        self.with_laws(|(state, law)| {
            self.free(law).fold(law, |law, axis| moved(law, axis, [log_odds(state), 0.0][axis]))
        })
    }

    pub(crate) fn parameters(&self) -> usize {
        self.laws.iter().map(|&law| self.free(law).count()).sum()
    }

    /// `successors(state)` is the number of states that may follow it.
    pub(crate) fn log_prior(&self, successors: impl Fn(usize) -> usize, prior: &Prior) -> f64 {
        let each = self.laws.iter().enumerate();
        each.map(|(state, &law)| log_prior(law, successors(state), prior)).sum()
    }

    /// The M-step. It has no closed form, and the last spell of each sequence is right-censored. So it
    /// takes Newton steps in the mean and the shape in turn, which are nearly orthogonal. A state with no
    /// spells is unchanged.
    pub(crate) fn update(
        &self,
        counts: &[SpellCounts],
        successors: impl Fn(usize) -> usize,
        prior: Option<&Prior>,
    ) -> Self {
        self.with_laws(|(state, mut law)| {
            let (spells, successors) = (&counts[state], successors(state));
            let objective = |law| {
                spells.log_likelihood(law)
                    + prior.map_or(0.0, |prior| log_prior(law, successors, prior))
            };
            let mut best = objective(law);
            for _ in (0..MOST_ROUNDS).filter(|_| spells.total() > NO_WEIGHT) {
                let mut expected_gain = 0.0;
                for axis in self.free(law) {
                    let [below, above] = either_side(objective, law, axis);
                    let derivative = (above - below) / (2.0 * DIFFERENCE);
                    let curvature = (2.0 * best - above - below) / DIFFERENCE.powi(2);
                    // The step is at most 2, and is halved until it gains. A short one is always
                    // taken: it is safe, and rounding could hide its gain.
                    let step = derivative / curvature.max(0.5 * derivative.abs());
                    let steps = std::iter::successors(Some(step), |step| Some(0.5 * step));
                    let tried = steps.take(8).map(|step| moved(law, axis, point(law)[axis] + step));
                    let found = tried
                        .map(|law| (law, objective(law)))
                        .find(|found| found.1 > best || step.abs() < DIFFERENCE);
                    let (next, value) = found.unwrap_or((law, best));
                    expected_gain += derivative * (point(next)[axis] - point(law)[axis]);
                    (law, best) = (next, value);
                }
                if expected_gain <= 1e-15 * spells.total() {
                    break;
                }
            }
            law
        })
    }

    /// See [`estep_em::Model::gradient`].
    pub(crate) fn gradient(&self, counts: &[SpellCounts], out: &mut Vec<f64>) {
        for axis in 0..2 {
            out.extend(self.laws.iter().zip(counts).map(|(&law, spells)| {
                let [below, above] = either_side(|law| spells.log_likelihood(law), law, axis);
                let derivative = (above - below) / (2.0 * DIFFERENCE * point(law)[axis].exp());
                if law.mean() > 1.0 { derivative } else { f64::NAN }
            }));
        }
    }

    pub(crate) fn coordinates(&self, out: &mut Coordinates) {
        for &law in &self.laws {
            // Beyond the mean, a larger shape hardly changes the law.
            let units = [1.0, 1.0 + law.shape() / law.mean()];
            self.free(law).for_each(|axis| out.push(point(law)[axis], units[axis]));
        }
    }

    pub(crate) fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Self {
        self.with_laws(|(_, law)| {
            self.free(law)
                .fold(law, |law, axis| values.next().map_or(law, |value| moved(law, axis, value)))
        })
    }
}
