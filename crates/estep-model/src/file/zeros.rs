//! The count, for each field, of the zeros that were estimated. They count as free parameters,
//! while any other zeros are structural.

use super::Result;
use super::object::Object;
use super::write::{object, scalar};
use crate::Field;

pub(super) const ESTIMATED_ZEROS: &str = "estimated_zeros";

/// The entry for these fields, if any of them needs one.
pub(super) fn entry(fields: &[&Field], depth: usize) -> Option<(&'static str, String)> {
    let count = |tables: &[&Field]| {
        let total: usize = tables.iter().map(|table| table.estimated_zeros).sum();
        (total > 0).then(|| (tables[0].spec.name, scalar(&total)))
    };
    let counts: Vec<_> =
        fields.chunk_by(|a, b| a.spec.name == b.spec.name).filter_map(count).collect();
    (!counts.is_empty()).then(|| (ESTIMATED_ZEROS, object(counts, depth)))
}

/// Reads the counts into `fields`. A field with a table for each column has one count for all its
/// tables. A count larger than the number of zeros is reduced to it, since the file may have been
/// edited by hand.
pub(super) fn read(object: &Object, fields: &mut [Field]) -> Result<()> {
    if object.get(ESTIMATED_ZEROS).is_none() {
        return Ok(());
    }
    for (name, count) in object.terms(ESTIMATED_ZEROS)? {
        let is_known = fields.iter().any(|field| field.spec.name == name);
        if !is_known || count < 0.0 || count.fract() != 0.0 {
            let reason = format!("{name:?} must be a field, with a whole number of zeros");
            return Err(object.fault(ESTIMATED_ZEROS, reason));
        }
        let mut left = count as usize;
        for table in fields.iter_mut().filter(|field| field.spec.name == name) {
            table.estimated_zeros = left.min(table.zeros());
            left -= table.estimated_zeros;
        }
    }
    Ok(())
}
