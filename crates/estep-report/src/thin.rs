//! Drops the points that would not show. All coordinates are in pixels.

use std::collections::HashSet;

use crate::Point;

/// A series up to this long is drawn in full.
const SHORT: usize = 1500;

/// The most points kept of a line whose x does not always rise. Such a line cannot be reduced to
/// the extremes of each pixel column.
const WINDING: usize = 6000;

pub(crate) fn is_finite(point: &Point) -> bool {
    point[0].is_finite() && point[1].is_finite()
}

/// The unbroken stretches of a line. A long one keeps the extremes of each pixel column.
pub(crate) fn line(points: &[Point]) -> Vec<Vec<Point>> {
    let stretches = points.split(|point| !is_finite(point)).filter(|run| !run.is_empty());
    if points.len() <= SHORT {
        return stretches.map(<[Point]>::to_vec).collect();
    }
    let mut joined: Vec<Vec<Point>> = Vec::new();
    for stretch in stretches {
        match joined.last_mut() {
            // A gap of under a pixel does not show.
            Some(last) if (last[last.len() - 1][0] - stretch[0][0]).abs() < 1.0 => {
                last.extend(stretch);
            }
            _ => joined.push(stretch.to_vec()),
        }
    }
    for stretch in &mut joined {
        *stretch =
            stretch.chunk_by(|a, b| a[0].floor() == b[0].floor()).flat_map(extremes).collect();
        stretch.dedup();
    }
    let stride = joined.iter().map(Vec::len).sum::<usize>().div_ceil(WINDING).max(1);
    let mut seen = 0;
    for stretch in &mut joined {
        stretch.retain(|_| {
            seen += 1;
            seen % stride == 0
        });
    }
    joined.retain(|stretch| !stretch.is_empty());
    joined
}

/// The lowest and the highest point, in their order.
fn extremes(column: &[Point]) -> [Point; 2] {
    let by_height = |a: &usize, b: &usize| column[*a][1].total_cmp(&column[*b][1]);
    let low = (0..column.len()).min_by(by_height).unwrap_or(0);
    let high = (0..column.len()).max_by(by_height).unwrap_or(0);
    [column[low.min(high)], column[low.max(high)]]
}

/// At most `limit` dots: one per cell of the finest grid that allows it, so outliers survive.
pub(crate) fn dots(mut points: Vec<Point>, limit: usize) -> Vec<Point> {
    points.retain(is_finite);
    let mut cell = 1.0;
    while points.len() > limit {
        let mut taken = HashSet::new();
        points.retain(|point| taken.insert(point.map(|value| (value / cell).floor() as i32)));
        cell *= 1.5;
    }
    points
}

/// The outline of a band given as (x, one edge, other edge), with one entry per pixel column.
pub(crate) fn band(rows: &[[f64; 3]]) -> Vec<[f64; 3]> {
    let shown: Vec<_> = rows.iter().filter(|row| row.iter().all(|v| v.is_finite())).collect();
    let envelope = |column: &[&[f64; 3]]| {
        column.iter().fold([column[0][0], f64::INFINITY, f64::NEG_INFINITY], |[x, low, high], r| {
            [x, low.min(r[1]).min(r[2]), high.max(r[1]).max(r[2])]
        })
    };
    shown.chunk_by(|a, b| a[0].floor() == b[0].floor()).map(envelope).collect()
}
