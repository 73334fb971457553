//! Between a table that is stored row after row, and one strip per column.

use super::{BLOCK, Strip};
use crate::simd::prefetch;

/// columns\[j\]\[i\] = table\[rows\[i\] · stride + j\], with the tails cleared.
///
/// The same rows one block further on are prefetched.
pub fn gather(columns: &mut [Strip], table: &[f64], stride: usize, rows: &[usize]) {
    let done = 0;
    #[cfg(target_arch = "x86_64")]
    let done = super::tiles::gather(columns, table, stride, rows).unwrap_or(done);
    let mut first = 0;
    while first < columns.len() && done < rows.len() {
        let (columns, table) = (&mut columns[first..], &table[first..]);
        first += match columns.len() {
            1 => gather_cells::<1>(columns, table, stride, rows, done),
            2 | 3 => gather_cells::<2>(columns, table, stride, rows, done),
            _ => gather_cells::<4>(columns, table, stride, rows, done),
        };
    }
    columns.iter_mut().for_each(|column| column.clear_tail(rows.len()));
}

/// The first J columns, in the slots from `start` on. Returns J.
fn gather_cells<const J: usize>(
    columns: &mut [Strip],
    table: &[f64],
    stride: usize,
    rows: &[usize],
    start: usize,
) -> usize {
    let columns = &mut columns[..J];
    for slot in start..rows.len().min(BLOCK) {
        let cells = &table[rows[slot] * stride..rows[slot] * stride + J];
        prefetch(cells, rows.len() * stride);
        for j in 0..J {
            columns[j][slot] = cells[j];
        }
    }
    J
}

/// The reverse of [`gather`], which pads each row with zeros to a multiple of four cells.
pub fn scatter(columns: &[Strip], table: &mut [f64], stride: usize, rows: &[usize]) {
    for (index, four) in columns.chunks(4).enumerate() {
        let four: [_; 4] =
            std::array::from_fn(|j| four.get(j).map_or(&[0.0; BLOCK], |strip| &**strip));
        let (table, done) = (&mut table[4 * index..], 0);
        #[cfg(target_arch = "x86_64")]
        let done = super::tiles::scatter(four, table, stride, rows).unwrap_or(done);
        for slot in done..rows.len() {
            table[rows[slot] * stride..][..4].copy_from_slice(&four.map(|column| column[slot]));
        }
    }
}
