//! The values that one parameter can take, and the coordinates in which acceleration moves it.

use crate::Coordinates;

/// The range of one parameter of a [`Scalar`](super::Scalar).
#[derive(Clone, Copy, Debug)]
pub struct Range {
    /// Its least and its greatest value.
    pub limits: [f64; 2],
    /// Its placeholder value in the family that a blueprint builds, before the search initialises it.
    pub start: f64,
    /// The scale on which it is extrapolated.
    pub scale: Scale,
}

/// A transformation of a parameter, chosen so that EM's iterates move at a roughly constant rate and can be
/// extrapolated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scale {
    /// x itself.
    Linear,
    /// ln x
    Log,
    /// arsinh x, which is like a logarithm but passes through 0.
    Arsinh,
    /// 1/√x, in which an infinite x is an ordinary point.
    InverseRoot,
    /// √x, for a rate. A value of 0 is structural: no fit changes it.
    Root,
    /// arcsin √x, for a probability. Values of 0 and 1 are structural.
    Arcsine,
    /// The cosine and the sine of an angle, which have no jump at ±π.
    Angle,
}

impl Range {
    pub(super) fn has_structural_zeros(&self) -> bool {
        matches!(self.scale, Scale::Root | Scale::Arcsine)
    }

    /// Appends x on its transformed scale, with the unit in which its changes are measured. Given a `step`
    /// in x, the unit is that step times the derivative of the transformation. Otherwise it is 1.
    pub(super) fn push(&self, x: f64, step: Option<f64>, out: &mut Coordinates) {
        let (value, derivative) = match self.scale {
            Scale::Linear => (x, 1.0),
            Scale::Log => (x.ln(), x.recip()),
            Scale::Arsinh => (x.asinh(), x.hypot(1.0).recip()),
            Scale::InverseRoot => (x.sqrt().recip(), 0.5 / (x * x.sqrt())),
            Scale::Root => (x.sqrt(), 0.5 / x.sqrt()),
            Scale::Arcsine => (x.sqrt().asin(), 0.5 / (x * (1.0 - x)).sqrt()),
            Scale::Angle => return out.extend([x.cos(), x.sin()], step.unwrap_or(1.0)),
        };
        let unit = step.map_or(1.0, |step| step * derivative);
        out.push(value, if unit.is_finite() { unit } else { 0.0 });
    }

    /// The inverse of [`Self::push`], for a parameter whose previous value was `old`. It keeps a structural
    /// zero, and never creates one.
    pub(super) fn take(&self, old: f64, coordinates: &mut dyn Iterator<Item = f64>) -> f64 {
        let mut next = || coordinates.next().unwrap_or(f64::NAN);
        let value = next();
        let new = match self.scale {
            Scale::Linear => value,
            Scale::Log => value.exp(),
            Scale::Arsinh => value.sinh(),
            Scale::InverseRoot => value.powi(-2),
            Scale::Root if old == 0.0 => old,
            Scale::Root => (value * value).clamp(1e-290, f64::MAX),
            Scale::Arcsine if old == 0.0 || old == 1.0 => old,
            Scale::Arcsine => value.sin().powi(2).clamp(1e-290, 1.0 - f64::EPSILON),
            Scale::Angle => next().atan2(value),
        };
        if new.is_nan() { old } else { new.clamp(self.limits[0], self.limits[1]) }
    }
}
