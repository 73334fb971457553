//! What the families of counts share.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use crate::special::stirling_error;

/// 2⁵³, past which `f64` cannot tell one count from the next.
pub const LARGEST: f64 = (1u64 << 53) as f64;

/// Refuses a value that is not a whole number from 0 to 2⁵³.
#[inline]
pub fn check_count(x: f64) -> Result<(), String> {
    if x as i64 as f64 == x && (0.0..=LARGEST).contains(&x) {
        return Ok(());
    }
    Err(format!("{x} is not a count (a whole number from 0 to 9e15)"))
}

/// ln x!
#[inline]
pub(crate) fn log_factorial(x: f64) -> f64 {
    static SMALL: LazyLock<[f64; 256]> =
        LazyLock::new(|| std::array::from_fn(|x| libm::lgamma(x as f64 + 1.0)));
    SMALL.get(x as u32 as usize).copied().unwrap_or_else(|| libm::lgamma(x + 1.0))
}

/// ln Poisson(x | x), the log-probability of the count x under the saturated model, whose rate is x.
///
/// Log-densities of counts are computed as this plus a remainder. No term of the remainder is much larger
/// than the distance of x from the mean, which avoids catastrophic cancellation for huge counts.
#[inline]
pub fn log_saturated(x: f64) -> f64 {
    fn formula(x: f64) -> f64 {
        if x == 0.0 { 0.0 } else { -stirling_error(x) - 0.5 * (TAU * x).ln() }
    }
    static SMALL: LazyLock<[f64; 1024]> =
        LazyLock::new(|| std::array::from_fn(|x| formula(x as f64)));
    SMALL.get(x as u32 as usize).copied().unwrap_or_else(|| formula(x))
}
