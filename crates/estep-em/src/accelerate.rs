//! SQUAREM (Varadhan and Roland 2008): extrapolation along two successive EM steps.

use crate::Model;

/// The parameters of a model as a vector; see [`Model::coordinates`].
#[derive(Clone, Debug, Default)]
pub struct Coordinates {
    pub(crate) values: Vec<f64>,
    units: Vec<f64>,
}

impl Coordinates {
    /// Appends a value. Its changes are measured in `unit`s, which must scale with the data as
    /// the value does. A unit of 0 leaves the value out of the choice of step length.
    #[inline]
    pub fn push(&mut self, value: f64, unit: f64) {
        self.values.push(value);
        self.units.push(unit);
    }

    pub(crate) fn of(model: &impl Model) -> Self {
        let mut coordinates = Self::default();
        model.coordinates(&mut coordinates);
        coordinates
    }
}

/// The factor by which the longest allowed step grows after a success and shrinks after a failure.
const GROWTH: f64 = 4.0;

pub(crate) struct Squarem {
    /// θ₀, when the current model is one plain step past it.
    anchor: Option<Vec<f64>>,
    longest: f64,
    last: f64,
}

impl Default for Squarem {
    fn default() -> Self {
        Self { anchor: None, longest: 1.0, last: 1.0 }
    }
}

impl Squarem {
    /// On every second call, θ₀ + 2αr + α²v, with r = θ₁ − θ₀, v = θ₂ − 2θ₁ + θ₀ and α = |r| / |v|.
    /// α = 1 would give θ₂, the plain step.
    pub(crate) fn extrapolate<M: Model>(&mut self, current: &M, plain: &M) -> Option<Vec<f64>> {
        let first = Coordinates::of(current).values;
        let Some(anchor) = self.anchor.take() else {
            self.anchor = Some(first);
            return None;
        };
        let Coordinates { values: second, units } = Coordinates::of(plain);
        if anchor.len() != first.len() || second.len() != first.len() {
            return None;
        }
        let r = |i: usize| first[i] - anchor[i];
        let v = |i: usize| (second[i] - first[i]) - r(i);
        let (mut r_square, mut v_square) = (0.0, 0.0);
        for (i, &unit) in units.iter().enumerate().filter(|(_, unit)| **unit > 0.0) {
            r_square += (r(i) / unit).powi(2);
            v_square += (v(i) / unit).powi(2);
        }
        let ideal = (r_square / v_square).sqrt();
        if ideal.is_nan() || ideal <= 1.0 {
            return None;
        }
        let step = ideal.min(self.longest);
        self.last = step;
        if step == 1.0 {
            self.record(true);
            return None;
        }
        Some((0..first.len()).map(|i| anchor[i] + step * (2.0 * r(i) + step * v(i))).collect())
    }

    pub(crate) fn record(&mut self, gained: bool) {
        if !gained {
            self.longest = (self.last / GROWTH).max(1.0);
        } else if self.last == self.longest {
            self.longest *= GROWTH;
        }
    }
}
