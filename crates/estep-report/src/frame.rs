//! The grid and the text around a plot. Horizontal positions are in percent, so that a narrow
//! screen squeezes the plot but not its text.

use crate::axis::Scale;
use crate::text::{CHARACTER, escape, pixel, wrap};

/// The height of a line of text.
const LINE: f64 = 13.0;
/// The width of a plot with its margins on a small phone.
const NARROWEST: f64 = 328.0;
/// The width of a line of a name on the y axis.
const NAME: f64 = 155.0;
const RIGHT: f64 = 14.0;

/// The width of a label in the widest of the usual fonts, whose digits and signs are broad.
fn width(label: &str) -> f64 {
    let advance = |character: char| match character {
        '−' | '+' | '=' | '×' => 10.0,
        '0'..='9' | 'A'..='Z' => 7.7,
        '.' | '-' | ':' | ' ' => 4.2,
        _ => CHARACTER,
    };
    label.chars().map(advance).sum()
}

fn widest<'a>(labels: impl Iterator<Item = &'a String>) -> f64 {
    labels.map(|label| width(label)).fold(0.0, f64::max)
}

/// The height in which these names fit one above the other.
pub(crate) fn list_height(names: &[String]) -> f64 {
    let lines = names.iter().map(|name| wrap(name, NAME).len()).max().unwrap_or(1);
    (names.len() as f64 + 0.2) * (lines as f64 * LINE + 6.0).max(19.0)
}

pub(crate) struct Frame<'a> {
    scales: [&'a Scale; 2],
    height: f64,
    /// The lines of the title, of the label of x, and of that of y.
    texts: [Vec<String>; 3],
    /// The lines at each tick of y.
    names: Vec<Vec<String>>,
    /// Room at the top, right, bottom and left.
    pub(crate) margin: [f64; 4],
}

impl<'a> Frame<'a> {
    pub(crate) fn new(scales @ [x, y]: [&'a Scale; 2], title: &str, height: f64) -> Self {
        let depth = |lines: &[String]| lines.len() as f64 * LINE;
        let names: Vec<_> = y.ticks.iter().map(|(_, name)| wrap(name, NAME)).collect();
        let beside = wrap(&y.label, height + 40.0);
        let gap = if beside.is_empty() { 8.0 } else { 13.0 };
        let left = (widest(names.iter().flatten()) + gap + depth(&beside)).max(54.0).round();
        let above = wrap(title, (NARROWEST - left) * 0.94);
        let below = wrap(&x.label, NARROWEST - left + RIGHT);
        let top = if above.is_empty() { 8.0 } else { 13.0 + depth(&above) };
        let margin = [top, RIGHT, 29.0 + depth(&below).max(LINE), left];
        Self { scales, height, texts: [above, below, beside], names, margin }
    }

    pub(crate) fn draw(&self) -> String {
        let Self { scales: [x, y], height, texts: [above, below, beside], .. } = self;
        let (left, mut lines, mut ticks) = (self.margin[3], String::new(), String::new());
        let least = NARROWEST - left - RIGHT;
        let room = widest(x.ticks.iter().map(|(_, label)| label)) + 4.0;
        let is_crowded =
            |pair: &[(f64, String)]| (x.place(pair[1].0) - x.place(pair[0].0)) * least < room;
        let is_thinned = x.ticks.windows(2).any(is_crowded);
        for (index, (value, label)) in x.ticks.iter().enumerate() {
            let (place, half) = (x.place(*value), width(label) / 2.0);
            let at = format!("{:.2}%", 100.0 * place);
            lines += &format!(r#"<line x1="{at}" x2="{at}" y2="{height}"/>"#);
            // A narrow screen hides every other label if they would touch.
            let class = if is_thinned && index % 2 == 1 { r#" class="spare""# } else { "" };
            let anchor = match (place * least + left, (1.0 - place) * least + RIGHT + 12.0) {
                (before, _) if before < half => r#" text-anchor="start""#,
                (_, after) if after < half => continue,
                _ => "",
            };
            ticks +=
                &text(std::slice::from_ref(label), &at, height + 16.0, &[class, anchor].concat());
        }
        let stride = (y.ticks.len() * LINE as usize).div_ceil(*height as usize).max(1);
        for ((value, _), name) in y.ticks.iter().zip(&self.names).step_by(stride) {
            let at = pixel((1.0 - y.place(*value)) * height);
            lines += &format!(r#"<line y1="{at}" y2="{at}" x2="100%"/>"#);
            let first = at + 4.0 - (name.len() as f64 - 1.0) * LINE / 2.0;
            ticks += &text(name, "-6", first, r#" text-anchor="end""#);
        }
        let turned =
            format!(r#" transform="translate({} {}) rotate(-90)""#, 12.0 - left, height / 2.0);
        format!(
            r##"<g stroke="#e8eaed">{lines}</g><rect width="100%" height="{height}" fill="none" stroke="#b9bec4"/><g fill="#57606a">{ticks}</g>{}{}{}"##,
            text(below, "50%", height + 34.0, ""),
            text(beside, "0", 0.0, &turned),
            text(above, "0", 17.0 - self.margin[0], r#" text-anchor="start" font-weight="bold""#),
        )
    }
}

/// Lines of text, the first of them at `y`.
fn text(lines: &[String], x: &str, y: f64, attributes: &str) -> String {
    let line = |(index, line): (usize, &String)| {
        let y = pixel(y + index as f64 * LINE);
        format!(r#"<text x="{x}" y="{y}"{attributes}>{}</text>"#, escape(line))
    };
    lines.iter().enumerate().map(line).collect()
}
