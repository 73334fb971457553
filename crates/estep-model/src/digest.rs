//! Checksums that are the same on every machine. They catch mistakes, not forgeries.

use crate::Parameters;

/// The checksum of every bit of a model.
pub(crate) fn of_parameters(parameters: &Parameters) -> u64 {
    let mut sum = of_bytes(parameters.name().as_bytes());
    for field in &parameters.fields {
        let structure = field.structure.map_or(0, |structure| 1 + structure as usize);
        let outline = [usize::from(field.fixed), structure, field.spec.name.len()];
        let sizes = outline.iter().chain(&field.shape).chain(&field.columns);
        sum = sizes.map(|&size| size as u64).fold(sum, mix);
        sum = field
            .terms
            .iter()
            .chain(&field.fixed_names())
            .map(|name| of_bytes(name.as_bytes()))
            .fold(sum, mix);
        sum = field.values.iter().map(|value| value.to_bits()).fold(sum, mix);
    }
    parameters.groups.iter().map(|group| of_bytes(group.family.as_bytes())).fold(sum, mix)
}

pub(crate) fn of_bytes(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let words = words.iter().map(|&word| u64::from_le_bytes(word));
    words.chain(rest.iter().map(|&byte| u64::from(byte))).fold(bytes.len() as u64, mix)
}

/// A bijection in each argument, so that a change to one word always changes the sum.
fn mix(sum: u64, word: u64) -> u64 {
    let product = (sum ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ (product >> 29)
}
