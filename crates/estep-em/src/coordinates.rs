//! The vector of parameters in which acceleration extrapolates.

/// The parameters of a model as a vector; see [`crate::Model::coordinates`].
#[derive(Clone, Debug, Default)]
pub struct Coordinates {
    pub(crate) values: Vec<f64>,
    pub(crate) units: Vec<f64>,
}

impl Coordinates {
    /// Appends a value. Its changes are measured in `unit`s, which must scale with the data as
    /// the value does. A unit of 0 leaves the value out of the choice of step length.
    #[inline]
    pub fn push(&mut self, value: f64, unit: f64) {
        self.values.push(value);
        self.units.push(unit);
    }

    /// Appends values that share a unit.
    pub fn extend(&mut self, values: impl IntoIterator<Item = f64>, unit: f64) {
        self.values.extend(values);
        self.units.resize(self.values.len(), unit);
    }
}
