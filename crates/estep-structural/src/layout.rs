//! Where each component is in the state, and the parts of the equations that no parameter changes.
//!
//! The states are the level, any slope, the seasons and the drifting coefficients, which all start
//! diffuse, and then the cycle and the autoregression.

use std::f64::consts::TAU;
use std::ops::Range;

use estep_em::{Error, Result};
use estep_kalman::sparse::Sparse;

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

/// The cycle or the autoregression.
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
}

impl Layout {
    pub(crate) fn new(shape: &Shape) -> Result<Self> {
        let shape = shape.settled()?;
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

        layout.terms.push(Term { name: "irregular".to_owned(), shocks: 0..0 });
        add(&mut layout, "level", (shape.trend != Trend::Smooth).then_some(0..1), only(0), true);
        layout.transition.push(only(0));
        if shape.trend != Trend::Level {
            add(&mut layout, "slope", Some(1..2), only(1), false);
            layout.transition[0].push((1, 1.0));
            layout.transition.push(only(1));
        }
        let mut frequencies = Vec::new();
        for season in &shape.seasons {
            let (shocks, sum) = add_season(season, &mut frequencies, &mut layout.transition)?;
            add(&mut layout, &shape.season_name(season), Some(shocks), sum, true);
        }
        layout.drifting = layout.transition.len()..layout.transition.len() + shape.drifting;
        layout.transition.extend(layout.drifting.clone().map(only));

        let first = layout.transition.len();
        layout.states = first;
        if shape.cycle {
            let term = add(&mut layout, "cycle", Some(first..first + 2), only(first), true);
            layout.cycle = Some(Block { term, states: 0..2 });
            layout.states += 2;
        }
        if shape.autoregression > 0 {
            let state = layout.states;
            let term = add(&mut layout, "ar", Some(state..state + 1), only(state), true);
            layout.states += shape.autoregression;
            layout.autoregression =
                Some(Block { term, states: state - first..layout.states - first });
        }
        for (index, state) in layout.drifting.clone().enumerate() {
            add(&mut layout, &format!("drift_{index}"), Some(state..state + 1), only(state), false);
        }
        Ok(Self { components: Sparse::from_rows(components), ..layout })
    }

    /// The number of diffuse states.
    pub(crate) fn diffuse(&self) -> usize {
        self.transition.len()
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.cycle.iter().chain(&self.autoregression)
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
