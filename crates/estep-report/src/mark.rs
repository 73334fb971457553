//! The things that a plot draws, as path data.

use std::fmt::Write;

use crate::text::pixel;
use crate::{Point, Style, thin};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Line,
    Dots,
    /// A closed, tinted line.
    Outline,
    /// Pairs of points: the two edges at one x. It has this opacity.
    Band(f64),
    /// Pairs of points: opposite corners.
    Bars,
}

#[derive(Debug, Clone)]
pub(crate) struct Mark {
    pub(crate) shape: Shape,
    pub(crate) points: Vec<Point>,
    pub(crate) style: Style,
}

impl Mark {
    /// The SVG of the mark, with `to_pixels` applied to its points and at most `dots` dots.
    pub(crate) fn draw(&self, to_pixels: impl Fn(Point) -> Point, dots: usize) -> String {
        let points: Vec<Point> = self.points.iter().map(|&point| to_pixels(point)).collect();
        let style = &self.style;
        match self.shape {
            Shape::Line => style.line(&polylines(&thin::line(&points))),
            Shape::Dots => {
                style.dots(&polylines(&thin::dots(points, dots).chunks(1).collect::<Vec<_>>()))
            }
            Shape::Outline => {
                let path = polylines(&thin::line(&points));
                style.area(&path, 0.08) + &style.line(&path)
            }
            Shape::Band(opacity) => {
                let rows: Vec<_> = points.chunks(2).map(|p| [p[0][0], p[0][1], p[1][1]]).collect();
                let rows = thin::band(&rows);
                let there = rows.iter().map(|row| [row[0], row[1]]);
                let back = rows.iter().rev().map(|row| [row[0], row[2]]);
                style.area(&polylines(&[there.chain(back).collect::<Vec<_>>()]), opacity)
            }
            Shape::Bars => {
                let bars = points.chunks(2).filter(|corners| corners.iter().all(thin::is_finite));
                let bars = bars.map(|p| [p[0], [p[0][0], p[1][1]], p[1], [p[1][0], p[0][1]]]);
                style.area(&polylines(&bars.collect::<Vec<_>>()), 0.9)
            }
        }
    }

    /// The mark's sample in a legend, 18 pixels wide and high.
    pub(crate) fn key(&self) -> String {
        match self.shape {
            Shape::Line | Shape::Outline => self.style.line("M1 9h16"),
            Shape::Dots => self.style.clone().bold().dots("M9 9h.01"),
            Shape::Band(opacity) => self.style.area("M1 3h16v12H1z", opacity),
            Shape::Bars => self.style.area("M3 3h12v12H3z", 0.9),
        }
    }
}

/// Path data for separate lines. A lone point gets a tiny length, so that its round ends show.
fn polylines(lines: &[impl AsRef<[Point]>]) -> String {
    let mut path = String::new();
    for line in lines.iter().map(AsRef::as_ref) {
        for (index, &[x, y]) in line.iter().enumerate() {
            let _ = write!(path, "{}{} {}", if index == 0 { 'M' } else { ' ' }, pixel(x), pixel(y));
        }
        if line.len() == 1 {
            path += "h.01";
        }
    }
    path
}

/// The points at Mahalanobis distance 2: mean + 2 L (cos a, sin a), where L Lᵀ is the covariance.
pub(crate) fn ellipse(mean: Point, covariance: [[f64; 2]; 2]) -> Vec<Point> {
    const SEGMENTS: u32 = 72;
    let l00 = covariance[0][0].max(0.0).sqrt();
    let l10 = if l00 > 0.0 { covariance[1][0] / l00 } else { 0.0 };
    let l11 = (covariance[1][1] - l10 * l10).max(0.0).sqrt();
    (0..=SEGMENTS)
        .map(|step| (std::f64::consts::TAU * f64::from(step) / f64::from(SEGMENTS)).sin_cos())
        .map(|(sin, cos)| [mean[0] + 2.0 * l00 * cos, mean[1] + 2.0 * (l10 * cos + l11 * sin)])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ellipse_lies_at_two_standard_deviations() {
        for [x, y] in ellipse([1.0, -2.0], [[4.0, 1.5], [1.5, 1.0]]) {
            let (x, y) = (x - 1.0, y + 2.0);
            let squared_distance = (x * x - 3.0 * x * y + 4.0 * y * y) / (4.0 - 1.5 * 1.5);
            assert!((squared_distance - 4.0).abs() < 1e-12);
        }
    }
}
