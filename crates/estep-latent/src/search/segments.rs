//! Cutting a sequence into stretches of like rows, by Ward's agglomeration of neighbours.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use estep_family::parts::Space;

/// Consecutive rows. A list holds each stretch at the place of its first row.
struct Stretch {
    /// 0 once it has been merged into the one before.
    length: usize,
    previous: usize,
    mean: Vec<f64>,
}

/// The lengths of `count` stretches that cover `rows`. Each row begins as a stretch, and the two
/// neighbours whose merger adds least to the sum of squares are merged until that many are left.
pub(super) fn segments(space: &Space, rows: Range<usize>, count: usize) -> Vec<usize> {
    let single = |(place, row): (usize, usize)| Stretch {
        length: 1,
        previous: place.wrapping_sub(1),
        mean: space.point(row),
    };
    let mut list: Vec<Stretch> = rows.enumerate().map(single).collect();
    // The cost of merging the stretch at `first` with the next, and where that one ends. Rounding
    // the cost keeps the columns' units from deciding a tie, and its bits sort as it does.
    let offer = |list: &[Stretch], first: usize| {
        let a = list.get(first)?;
        let b = list.get(first + a.length)?;
        let (m, n) = (a.length as f64, b.length as f64);
        let cost = m * n / (m + n) * space.between(&a.mean, &b.mean);
        Some(Reverse(((cost as f32).to_bits(), first, first + a.length + b.length)))
    };
    let mut offers: BinaryHeap<_> =
        (0..list.len()).filter_map(|first| offer(&list, first)).collect();
    let mut left = list.len();
    while left > count
        && let Some(popped @ Reverse((_, first, end))) = offers.pop()
    {
        if list[first].length == 0 || offer(&list, first) != Some(popped) {
            continue;
        }
        let second = first + list[first].length;
        let (length, mean) =
            (std::mem::take(&mut list[second].length), std::mem::take(&mut list[second].mean));
        let share = length as f64 / (end - first) as f64;
        for (merged, other) in list[first].mean.iter_mut().zip(mean).filter(|(_, x)| !x.is_nan()) {
            *merged = if merged.is_nan() { other } else { *merged + share * (other - *merged) };
        }
        list[first].length += length;
        list.get_mut(end).into_iter().for_each(|next| next.previous = first);
        offers.extend(
            [list[first].previous, first].into_iter().filter_map(|first| offer(&list, first)),
        );
        left -= 1;
    }
    list.into_iter().map(|stretch| stretch.length).filter(|&length| length > 0).collect()
}
