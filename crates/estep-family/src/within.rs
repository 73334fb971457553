//! The range of a field's values.

use crate::{Error, Field, Result};

/// Refuses a value outside these limits, and names its row.
pub fn require_within(field: &Field, [low, high]: [f64; 2]) -> Result<()> {
    let Some(at) = field.values.iter().position(|value| !(low..=high).contains(value)) else {
        return Ok(());
    };
    let (value, row) = (field.values[at], at / (field.values.len() / field.shape[0]));
    let reason = format!("the value {value} of row {row} is not from {low:?} to {high:.1e}");
    Err(Error::parameter(field.spec.name, reason))
}
