//! The limits that every model shares.

use crate::{Error, Part, Result};

/// Sums of squares of values up to this size stay finite.
pub const LARGEST: f64 = 1e100;
/// The most numbers in a result: 8 GB.
const MOST_NUMBERS: f64 = 1e9;
/// There is always memory for this many.
const FEW_NUMBERS: f64 = 1e5;

/// `value`, unless it has overflowed. `what` names it.
pub fn require_finite(value: f64, what: &str) -> Result<f64> {
    if value.is_finite() { Ok(value) } else { Err(Error::Overflow(what.into())) }
}

/// Whether the memory for this many numbers can be had now. An allocation that fails later would end
/// the process.
pub fn has_memory(numbers: usize) -> bool {
    let mut trial = Vec::<f64>::new();
    let is_reserved = trial.try_reserve_exact(numbers).is_ok();
    // Without this, the compiler may remove the allocation, and the test would always pass.
    std::hint::black_box(trial);
    is_reserved
}

/// Refuses a result of `rows` × `each` numbers that the memory would not hold. `field` set its size.
pub fn require_room(field: &'static str, rows: usize, each: usize) -> Result<()> {
    let numbers = rows as f64 * each as f64;
    let fault = if numbers > MOST_NUMBERS {
        format!("are beyond the limit of {MOST_NUMBERS:e} numbers")
    } else if numbers > FEW_NUMBERS && !has_memory(rows * each) {
        format!("need {:.0} MB, which is more memory than there is", 8e-6 * numbers)
    } else {
        return Ok(());
    };
    Err(Error::parameter(field, format!("{rows} rows with {each} numbers each {fault}")))
}

/// Refuses control inputs that are not `rows` rows of `each` numbers.
pub fn require_inputs(inputs: &[f64], rows: usize, each: usize) -> Result<()> {
    if Some(inputs.len()) != rows.checked_mul(each) {
        let count = inputs.len();
        return Err(Error::Data(format!("{count} inputs do not fill {rows} rows of {each}")));
    }
    let Some(at) = inputs.iter().position(|input| !(-LARGEST..=LARGEST).contains(input)) else {
        return Ok(());
    };
    let reason =
        if inputs[at].is_nan() { "the input is missing".into() } else { too_large(inputs[at]) };
    Err(Error::Value { row: at / each, part: Part::Input(at % each), reason })
}

/// Why a value beyond [`LARGEST`] is refused.
pub fn too_large(value: f64) -> String {
    if value.is_infinite() {
        return "the value is infinite".into();
    }
    format!("{value:e} is beyond the limit of ±{LARGEST:e}")
}
