//! Grids of shaded cells: images and matrices.

use std::collections::BTreeMap;

use crate::figure::{HALF_WIDTH, Panel};
use crate::text::{brief, escape, pixel, shorten, widest};

/// Shades on each side of white.
const SHADES: f64 = 32.0;

/// A grid with more cells than this along a side is averaged in blocks.
const CELLS: usize = 96;

/// A small grey image, white at 0 and black at 1 unless given another [`range`](Self::range).
#[derive(Debug, Clone)]
pub struct Pixels {
    columns: usize,
    values: Vec<f64>,
    range: [f64; 2],
    title: String,
}

impl Pixels {
    /// An image from its values, row by row, with `columns` in each row.
    pub fn new(values: impl IntoIterator<Item = f64>, columns: usize) -> Self {
        let values = values.into_iter().collect();
        Self { columns: columns.max(1), values, range: [0.0, 1.0], title: String::new() }
    }

    /// Writes a short title under the image.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Sets the values shown as white and as black.
    pub fn range(self, white: f64, black: f64) -> Self {
        Self { range: [white, black], ..self }
    }
}

impl From<Pixels> for Panel {
    fn from(Pixels { columns, values, range: [white, black], title }: Pixels) -> Self {
        let rows = values.len().div_ceil(columns).max(1);
        let longest = columns.max(rows) as f64;
        let cell = (56.0 / longest).floor().max(2.0).min(HALF_WIDTH / longest);
        let size = [columns, rows].map(|count| pixel((count as f64 * cell).max(4.0)));
        let levels = values.iter().map(|value| ((value - white) / (black - white)).max(0.0));
        let width = (size[0] + 2.0).max(widest([&title]).min(120.0)).ceil();
        let body = format!(
            r#"{}<text x="{}" y="{}" text-anchor="middle" font-size="11">{}</text>"#,
            shade(
                &levels.collect::<Vec<_>>(),
                columns,
                [(width - size[0]) / 2.0, 1.0],
                size,
                [17; 3]
            ),
            width / 2.0,
            size[1] + 14.0,
            escape(&shorten(&title, width))
        );
        let height = size[1] + if title.is_empty() { 2.0 } else { 18.0 };
        Panel::fixed([width, height], body, format!("Image {title}."))
    }
}

/// A matrix of shaded cells, with their values written in when there is room.
///
/// Zero is white, positive values are blue and negative ones orange. The darkest shade is 1 if all
/// values lie between 0 and 1, and otherwise the largest in size.
#[derive(Debug, Clone)]
pub struct Matrix {
    rows: Vec<String>,
    columns: Vec<String>,
    values: Vec<f64>,
    title: String,
}

impl Matrix {
    /// A matrix with these names for its rows and columns, and `value(row, column)` in each cell.
    pub fn new(
        rows: impl IntoIterator<Item = impl ToString>,
        columns: impl IntoIterator<Item = impl ToString>,
        value: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let rows: Vec<_> = rows.into_iter().map(|name| name.to_string()).collect();
        let columns: Vec<_> = columns.into_iter().map(|name| name.to_string()).collect();
        let cells = 0..rows.len() * columns.len();
        let values = cells.map(|at| value(at / columns.len(), at % columns.len())).collect();
        Self { rows, columns, values, title: String::new() }
    }

    /// Writes a title above the matrix.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// The value of the darkest shade.
    fn darkest(&self) -> f64 {
        if self.values.iter().all(|value| (0.0..=1.0).contains(value)) {
            return 1.0;
        }
        self.values.iter().filter(|value| value.is_finite()).fold(0.0, |top, v| v.abs().max(top))
    }
}

impl From<Matrix> for Panel {
    fn from(matrix: Matrix) -> Self {
        let shortened = |names: &[String]| names.iter().map(|n| shorten(n, 100.0)).collect();
        let [rows, columns]: [Vec<String>; 2] = [&matrix.rows[..], &matrix.columns].map(shortened);
        let numbered = columns.len() <= 10 && rows.len() <= 30;
        let fit = |count: usize| (400.0 / count as f64).min(18.0);
        let cell = if numbered { [40.0, 28.0] } else { [fit(columns.len()), fit(rows.len())] };
        let size = [cell[0] * columns.len() as f64, cell[1] * rows.len() as f64].map(pixel);
        let upright = widest(&columns) <= cell[0];
        let left = (widest(&rows) + 10.0).ceil();
        let top = if matrix.title.is_empty() { 6.0 } else { 26.0 }
            + if upright { 12.0 } else { widest(&columns).ceil() };
        let width = (left + size[0] + 14.0).max(widest([&matrix.title]).min(HALF_WIDTH)).ceil();
        let centre = |row: usize, column: usize| {
            [left + (column as f64 + 0.5) * cell[0], top + (row as f64 + 0.5) * cell[1]].map(pixel)
        };

        let darkest = matrix.darkest();
        let levels: Vec<_> = matrix.values.iter().map(|value| value / darkest).collect();
        let mut body = shade(&levels, columns.len().max(1), [left, top], size, [0, 90, 150]);
        body += &format!(
            r#"<text y="13" font-weight="bold">{}</text>"#,
            escape(&shorten(&matrix.title, width))
        );
        let mut write = |[x, y]: [f64; 2], text: &str, attributes: &str| {
            body +=
                &format!(r#"<text x="{x}" y="{}" {attributes}>{}</text>"#, y + 4.0, escape(text));
        };
        let stride = cell.map(|size| (13.0 / size).ceil().max(1.0) as usize);
        for (row, name) in rows.iter().enumerate().step_by(stride[1]) {
            write([left - 6.0, centre(row, 0)[1]], name, r#"text-anchor="end""#);
        }
        for (column, name) in columns.iter().enumerate().step_by(stride[0]) {
            let x = centre(0, column)[0];
            if upright {
                write([x, top - 10.0], name, r#"text-anchor="middle""#);
            } else {
                write([5.0 - top, x], name, r#"transform="rotate(-90)""#);
            }
        }
        if numbered {
            for (at, (&value, level)) in matrix.values.iter().zip(&levels).enumerate() {
                let ink = if level.abs() > 0.65 { r#" fill="white""# } else { "" };
                let attributes = format!(r#"text-anchor="middle" font-size="11.5"{ink}"#);
                write(centre(at / columns.len(), at % columns.len()), &brief(value), &attributes);
            }
        } else {
            write([0.0, top + size[1] + 12.0], &format!("white 0, darkest {}", brief(darkest)), "");
        }
        let height = top + size[1] + if numbered { 2.0 } else { 22.0 };
        let description = format!("{} Matrix, {} by {}.", matrix.title, rows.len(), columns.len());
        Panel::fixed([width, height], body, description)
    }
}

/// A framed grid of `levels`, from white at 0 to `darkest` at 1 and orange at −1.
fn shade(levels: &[f64], columns: usize, at: [f64; 2], size: [f64; 2], darkest: [u8; 3]) -> String {
    let rows = levels.len().div_ceil(columns).max(1);
    let [across, down] = [columns, rows].map(|count| count.div_ceil(CELLS));
    // One path per shade, made of runs along the rows.
    let mut paths = BTreeMap::<i32, String>::new();
    for (y, strip) in levels.chunks(columns * down).enumerate() {
        let mut blocks = vec![(0.0, 0.0); columns.div_ceil(across)];
        for (index, level) in strip.iter().enumerate().filter(|(_, level)| level.is_finite()) {
            let (sum, count) = &mut blocks[index % columns / across];
            (*sum, *count) = (*sum + level.clamp(-1.0, 1.0), *count + 1.0);
        }
        let shades: Vec<_> = blocks.iter().map(|(s, n)| (s / n * SHADES).round() as i32).collect();
        let mut x = 0;
        for run in shades.chunk_by(i32::eq) {
            *paths.entry(run[0]).or_default() += &format!("M{x} {y}.5h{}", run.len());
            x += run.len();
        }
    }
    let place = format!(r#"x="{}" y="{}" width="{}" height="{}""#, at[0], at[1], size[0], size[1]);
    let mut svg = format!(
        r#"<svg {place} viewBox="0 0 {} {}" preserveAspectRatio="none" shape-rendering="crispEdges">"#,
        columns.div_ceil(across),
        rows.div_ceil(down)
    );
    for (&shade, path) in paths.iter().filter(|(shade, _)| **shade != 0) {
        let share = f64::from(shade.abs()) / SHADES;
        let [r, g, b] = if shade > 0 { darkest } else { [190, 80, 0] }
            .map(|full| (255.0 - share * f64::from(255 - full)).round() as u8);
        svg += &format!(r##"<path stroke="#{r:02x}{g:02x}{b:02x}" d="{path}"/>"##);
    }
    svg + &format!(r##"</svg><rect {place} fill="none" stroke="#b9bec4"/>"##)
}
