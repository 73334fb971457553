//! Where each component is in the state, and the parts of the equations that no parameter changes.
//!
//! The states are the level, an undamped slope, the seasons and the drifting coefficients, which all start
//! diffuse, and then the cycle, the autoregression and a damped slope, which start stationary.

use std::f64::consts::TAU;
use std::ops::Range;

use estep_em::{Error, Result};
use estep_kalman::sparse::Sparse;

use crate::Transform;
use crate::shape::{Season, Shape, Trend};

/// Some states, each with a weight.
pub(crate) type Weights = Vec<(usize, f64)>;

/// One source of noise, with one variance.
#[derive(Clone, Debug)]
pub(crate) struct Term {
    pub(crate) name: String,
    /// The states that each get an independent disturbance of this variance. The irregular has none.
    pub(crate) shocks: Range<usize>,
}

/// The cycle, the autoregression or a damped slope.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub(crate) term: usize,
    /// Its states, counted from the first that is stationary.
    pub(crate) states: Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    pub(crate) shape: Shape,
    pub(crate) states: usize,
    /// The rows of A for the diffuse states.
    pub(crate) transition: Vec<Weights>,
    /// What the diffuse states are called.
    pub(crate) diffuse_names: Vec<String>,
    /// The irregular first, and the drifting coefficients last.
    pub(crate) terms: Vec<Term>,
    /// The components that are sums of states, with the drifting coefficients last.
    pub(crate) names: Vec<String>,
    pub(crate) components: Sparse,
    /// Whether each component is a term of the series. The slope and the drifting coefficients are not.
    pub(crate) is_added: Vec<bool>,
    /// The weights of the states in the series, but for the drifting coefficients.
    pub(crate) loadings: Weights,
    pub(crate) drifting: Range<usize>,
    pub(crate) cycle: Option<Block>,
    pub(crate) autoregression: Option<Block>,
    pub(crate) damped_slope: Option<Block>,
}

impl Layout {
    pub(crate) fn new(shape: &Shape) -> Result<Self> {
        let shape = shape.settled()?;
        for (name, is_open) in [
            ("trend", shape.trend == Trend::Auto),
            ("transform", shape.transform == Transform::Auto),
        ] {
            if is_open {
                return Err(Error::parameter(
                    name,
                    "auto needs a fit from scratch, with no values given or held",
                ));
            }
        }
        let mut layout = Self { shape: shape.clone(), ..Self::default() };
        let mut components = Vec::new();
        let mut add = |layout: &mut Self, name: &str, shocks: Option<_>, sum: Weights, is_added| {
            layout.terms.extend(shocks.map(|shocks| Term { name: name.to_owned(), shocks }));
            layout.loadings.extend(sum.iter().filter(|_| is_added));
            layout.names.push(name.to_owned());
            layout.is_added.push(is_added);
            components.push(sum);
            layout.terms.len() - 1
        };
        let only = |state: usize| vec![(state, 1.0)];

        layout.add_diffuse("level", only(0));
        if shape.trend.has_diffuse_slope() {
            layout.add_diffuse("slope", only(1));
        }
        let (mut frequencies, mut seasons) = (Vec::new(), Vec::new());
        for season in &shape.seasons {
            let (shocks, sum) = add_season(season, &mut frequencies, &mut layout.transition)?;
            let (name, count) = (shape.season_name(season), layout.diffuse() - shocks.start);
            layout.diffuse_names.extend((0..count).map(|state| format!("{name}[{state}]")));
            seasons.push((name, shocks, sum));
        }
        layout.drifting = layout.diffuse()..layout.diffuse() + shape.drifting;
        for (index, state) in layout.drifting.clone().enumerate() {
            layout.add_diffuse(&format!("drift_{index}"), only(state));
        }
        let first = layout.diffuse();
        let lags = first + 2 * usize::from(shape.cycle);
        layout.states = lags + shape.autoregression + usize::from(shape.trend == Trend::Damped);

        layout.terms.push(Term { name: "irregular".to_owned(), shocks: 0..0 });
        add(&mut layout, "level", (shape.trend != Trend::Smooth).then_some(0..1), only(0), true);
        if shape.trend != Trend::Level {
            let state = if shape.trend == Trend::Damped { layout.states - 1 } else { 1 };
            let shocks = (shape.trend != Trend::Steady).then_some(state..state + 1);
            let term = add(&mut layout, "slope", shocks, only(state), false);
            layout.transition[0].push((state, 1.0));
            layout.damped_slope = (shape.trend == Trend::Damped)
                .then(|| Block { term, states: state - first..layout.states - first });
        }
        for (name, shocks, sum) in seasons {
            add(&mut layout, &name, Some(shocks), sum, true);
        }
        if shape.cycle {
            let term = add(&mut layout, "cycle", Some(first..first + 2), only(first), true);
            layout.cycle = Some(Block { term, states: 0..2 });
        }
        if shape.autoregression > 0 {
            let term = add(&mut layout, "ar", Some(lags..lags + 1), only(lags), true);
            let states = lags - first..lags - first + shape.autoregression;
            layout.autoregression = Some(Block { term, states });
        }
        for (index, state) in layout.drifting.clone().enumerate() {
            add(&mut layout, &format!("drift_{index}"), Some(state..state + 1), only(state), false);
        }
        Ok(Self { components: Sparse::from_rows(components), ..layout })
    }

    fn add_diffuse(&mut self, name: &str, transition: Weights) {
        self.diffuse_names.push(name.to_owned());
        self.transition.push(transition);
    }

    /// The number of diffuse states.
    pub(crate) fn diffuse(&self) -> usize {
        self.transition.len()
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.cycle.iter().chain(&self.autoregression).chain(&self.damped_slope)
    }
}

/// Appends a season's rows of A: the dummy seasonal if it has no harmonics, and otherwise the
/// trigonometric one. Returns the states that get disturbances, and the states whose sum is the
/// seasonal effect. A harmonic among the `frequencies` of earlier seasons is left out.
fn add_season(
    &Season { period, harmonics }: &Season,
    frequencies: &mut Vec<f64>,
    transition: &mut Vec<Weights>,
) -> Result<(Range<usize>, Weights)> {
    let first = transition.len();
    let Some(harmonics) = harmonics else {
        // The dummy seasonal: the effects of any one whole period sum to a disturbance.
        let states = first..first + period as usize - 1;
        transition.push(states.clone().map(|state| (state, -1.0)).collect());
        transition.extend(states.skip(1).map(|state| vec![(state - 1, 1.0)]));
        return Ok((first..first + 1, vec![(first, 1.0)]));
    };
    let mut sum = Vec::new();
    for turns in (1..=harmonics).map(|harmonic| harmonic as f64 / period) {
        if frequencies.iter().any(|other| (other - turns).abs() < 1e-12 * turns) {
            continue;
        }
        frequencies.push(turns);
        let state = transition.len();
        sum.push((state, 1.0));
        let (sin, cos) = if turns == 0.25 { (1.0, 0.0) } else { (TAU * turns).sin_cos() };
        if turns == 0.5 {
            transition.push(vec![(state, -1.0)]);
        } else {
            transition.push(vec![(state, cos), (state + 1, sin)]);
            transition.push(vec![(state, -sin), (state + 1, cos)]);
        }
    }
    match sum.is_empty() {
        true => Err(Error::parameter("season", format!("{period} repeats another season"))),
        false => Ok((first..transition.len(), sum)),
    }
}
