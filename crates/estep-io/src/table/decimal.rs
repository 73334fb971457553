//! The commonest kind of cell, parsed while its end is looked for.

/// With this many digits, they and their power of ten are exact in an `f64`, so one division
/// rounds correctly.
const MAX_DIGITS: usize = 15;
const POWERS: [f64; MAX_DIGITS + 1] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// The value of a decimal such as `-12.5` at `bytes[start..]`, where it ends, and whether it has
/// decimals. Longer ones are left to the standard library.
#[inline(always)]
pub(super) fn short_decimal(bytes: &[u8], start: usize) -> (Option<f64>, usize, bool) {
    // The sign takes no branch, since in real data it cannot be predicted.
    let negative = bytes.get(start) == Some(&b'-');
    let (mut at, mut integer) = (start + usize::from(negative), 0u64);
    let mut digits = |at: &mut usize| {
        let first = *at;
        while let Some(digit @ 0..=9) = bytes.get(*at).map(|byte| byte.wrapping_sub(b'0')) {
            integer = integer.wrapping_mul(10).wrapping_add(digit.into());
            *at += 1;
        }
        *at - first
    };
    let (whole, mut fraction) = (digits(&mut at), 0);
    if bytes.get(at) == Some(&b'.') {
        at += 1;
        fraction = digits(&mut at);
    }
    if !(1..=MAX_DIGITS).contains(&(whole + fraction)) {
        return (None, at, false);
    }
    let size = integer as i64 as f64 / POWERS[fraction];
    (Some(f64::from_bits(size.to_bits() | u64::from(negative) << 63)), at, fraction > 0)
}
