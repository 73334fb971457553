//! The types of column.

/// What the values of a column are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnType {
    /// Real numbers.
    Real,
    /// Real numbers of at least 0.
    Positive,
    /// Shares of a whole, strictly between 0 and 1.
    Proportion,
    /// Angles in radians.
    Angle,
    /// 0, 1, 2, …
    Count,
    /// 0 or 1.
    Binary,
    /// The codes 0, 1, 2, … of symbols.
    Symbol,
}

impl ColumnType {
    /// Whether the values are unordered categories, which can only be equal or unequal.
    pub fn is_nominal(self) -> bool {
        matches!(self, Self::Binary | Self::Symbol)
    }
}
