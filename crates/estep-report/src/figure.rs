//! Panels side by side, under one legend.

use crate::style::INK;
use crate::text::{escape, pixel, shorten, widest};

/// The width of a page's column, in pixels.
pub(crate) const FULL_WIDTH: f64 = 736.0;
pub(crate) const HALF_WIDTH: f64 = (FULL_WIDTH - GAP) / 2.0;
const GAP: f64 = 8.0;

/// A box of SVG. Pieces are laid out like words in a paragraph: by the browser on a page, and by
/// [`Figure::svg`] in a file.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Piece {
    pub(crate) size: [f64; 2],
    /// Room for labels at the top, right, bottom and left. A piece that has it can be stretched.
    pub(crate) margin: Option<[f64; 4]>,
    pub(crate) body: String,
}

impl Piece {
    fn outer_size(&self) -> [f64; 2] {
        let [top, right, bottom, left] = self.margin.unwrap_or_default();
        [left + self.size[0] + right, top + self.size[1] + bottom]
    }

    fn html(&self) -> String {
        let Self { size: [width, height], body, .. } = self;
        match self.margin {
            Some([top, right, bottom, left]) => format!(
                r#"<div class="{}" style="padding:{top}px {right}px {bottom}px {left}px"><svg width="100%" height="{height}">{body}</svg></div>"#,
                if self.outer_size()[0] > HALF_WIDTH { "wide" } else { "half" }
            ),
            None => format!(
                r#"<svg width="{width}" height="{height}" viewBox="0 0 {width} {height}">{body}</svg>"#
            ),
        }
    }
}

/// A [`Plot`](crate::Plot), [`Pixels`](crate::Pixels) or [`Matrix`](crate::Matrix), once drawn.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Panel {
    pub(crate) piece: Piece,
    /// The name and the sample of each named series.
    pub(crate) legend: Vec<(String, String)>,
    pub(crate) description: String,
}

impl Panel {
    pub(crate) fn fixed(size: [f64; 2], body: String, description: String) -> Self {
        Self { piece: Piece { size, margin: None, body }, legend: Vec::new(), description }
    }
}

/// Panels that wrap to the width of the page, under a legend of their named series.
#[derive(Debug, Clone, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Figure {
    /// Each row has a heading, which may be empty.
    rows: Vec<(String, Vec<Panel>)>,
}

impl Figure {
    /// An empty figure.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a panel.
    pub fn with(self, panel: impl Into<Panel>) -> Self {
        self.with_all([panel])
    }

    /// Adds several panels.
    pub fn with_all(mut self, panels: impl IntoIterator<Item = impl Into<Panel>>) -> Self {
        let mut row = self.rows.pop().unwrap_or_default();
        row.1.extend(panels.into_iter().map(Into::into));
        self.rows.push(row);
        self
    }

    /// Starts a new row of panels, under a short `heading` unless that is empty.
    pub fn row(mut self, heading: impl Into<String>) -> Self {
        self.rows.push((heading.into(), Vec::new()));
        self
    }

    /// The figure as an SVG file.
    pub fn svg(&self) -> String {
        let mut lines: Vec<(f64, Vec<Piece>)> = Vec::new();
        for row in self.pieces() {
            lines.push((-GAP, Vec::new()));
            for piece in row {
                let advance = GAP + piece.outer_size()[0];
                match lines.last_mut() {
                    Some((width, line)) if *width + advance <= FULL_WIDTH => {
                        *width += advance;
                        line.push(piece);
                    }
                    _ => lines.push((advance - GAP, vec![piece])),
                }
            }
        }
        let width = lines.iter().fold(0.0, |widest, line| line.0.max(widest)) + 2.0 * GAP;
        let (mut body, mut y) = (String::new(), GAP);
        for (line_width, line) in lines {
            let mut x = (width - line_width) / 2.0;
            for piece in &line {
                let [top, _, _, left] = piece.margin.unwrap_or_default();
                body += &format!(
                    r#"<svg x="{}" y="{}" width="{}" height="{}" overflow="visible">{}</svg>"#,
                    pixel(x + left),
                    pixel(y + top),
                    piece.size[0],
                    piece.size[1],
                    piece.body
                );
                x += piece.outer_size()[0] + GAP;
            }
            y += line.iter().fold(0.0, |tallest, piece| piece.outer_size()[1].max(tallest)) + GAP;
        }
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{y}" viewBox="0 0 {width} {y}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="{INK}"><title>{}</title><rect width="100%" height="100%" fill="white"/>{body}</svg>
"#,
            escape(&self.description())
        )
    }

    /// The figure as part of a page. `alt` describes it to readers who cannot see it.
    pub(crate) fn html(&self, alt: &str) -> String {
        let mut html = format!(r#"<div class="panels" role="img" aria-label="{}">"#, escape(alt));
        for row in self.pieces() {
            html += &format!("<div>{}</div>", row.iter().map(Piece::html).collect::<String>());
        }
        html + "</div>"
    }

    pub(crate) fn description(&self) -> String {
        self.panels().map(|panel| panel.description.trim()).collect::<Vec<_>>().join(" ")
    }

    fn panels(&self) -> impl Iterator<Item = &Panel> {
        self.rows.iter().flat_map(|(_, panels)| panels)
    }

    /// The legend, the headings and the panels, in rows.
    fn pieces(&self) -> Vec<Vec<Piece>> {
        let mut listed = std::collections::HashSet::new();
        let entries = self.panels().flat_map(|panel| &panel.legend);
        let entries = entries.filter(|(name, _)| listed.insert(name));
        let mut rows = vec![entries.map(|(name, key)| words(name, key)).collect::<Vec<_>>()];
        for (heading, panels) in &self.rows {
            if !heading.is_empty() {
                rows.push(vec![words(heading, "")]);
            }
            rows.push(lined_up(panels.iter().map(|panel| panel.piece.clone()).collect()));
        }
        rows.retain(|row| !row.is_empty());
        rows
    }
}

/// The wide plots get the same left margin, so that their x axes lie under each other.
fn lined_up(mut pieces: Vec<Piece>) -> Vec<Piece> {
    let is_wide = |piece: &Piece| piece.outer_size()[0] > HALF_WIDTH;
    let margins = pieces.iter().filter(|piece| is_wide(piece)).filter_map(|piece| piece.margin);
    let widest = margins.fold(0.0, |widest, margin| margin[3].max(widest));
    for piece in pieces.iter_mut().filter(|piece| is_wide(piece)) {
        if let Some([.., left]) = &mut piece.margin {
            piece.size[0] -= widest - *left;
            *left = widest;
        }
    }
    pieces
}

/// An entry of the legend or, if there is no `key`, a heading.
fn words(text: &str, key: &str) -> Piece {
    let text = shorten(text, HALF_WIDTH - 40.0);
    let width = (widest([&text]) * 0.92 + 32.0).round();
    let place = match key {
        "" => r#"x="50%" text-anchor="middle" font-weight="bold""#,
        _ => r#"x="23""#,
    };
    let body = format!(r#"{key}<text {place} y="13">{}</text>"#, escape(&text));
    Piece { size: [width, 16.0], margin: None, body }
}
