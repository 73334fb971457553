//! Colours and strokes.

/// Okabe and Ito's colours and then three of Paul Tol's, all chosen for colour-blind readers.
const PALETTE: [&str; 9] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255",
    "#999933",
];

pub(crate) const INK: &str = "#1f2328";

/// How a series is drawn, and its name in the legend.
#[derive(Debug, Clone, PartialEq)]
pub struct Style {
    pub(crate) colour: &'static str,
    pub(crate) name: Option<String>,
    pub(crate) weight: f64,
    dashed: bool,
}

impl Style {
    /// The colour of series `index`. There are nine; further series repeat them with dashed lines.
    pub fn series(index: usize) -> Self {
        Self { dashed: index >= PALETTE.len(), ..Self::coloured(PALETTE[index % PALETTE.len()]) }
    }

    /// Black, for a reference.
    pub fn ink() -> Self {
        Self::coloured(INK)
    }

    /// Grey, for context.
    pub fn grey() -> Self {
        Self::coloured("#a3a9b0")
    }

    /// Light grey, for what lies behind lines.
    pub fn pale() -> Self {
        Self::coloured("#d5d9de")
    }

    fn coloured(colour: &'static str) -> Self {
        Self { colour, name: None, weight: 1.0, dashed: false }
    }

    /// Lists the series in the figure's legend. Series that share a name share an entry.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Keeps the series out of the legend.
    pub fn unnamed(self) -> Self {
        Self { name: None, ..self }
    }

    /// Draws lines whole, even those of a series beyond the ninth.
    pub fn solid(self) -> Self {
        Self { dashed: false, ..self }
    }

    /// Dashes lines.
    pub fn dashed(self) -> Self {
        Self { dashed: true, ..self }
    }

    /// Makes lines thinner and dots smaller.
    pub fn thin(self) -> Self {
        Self { weight: 0.6, ..self }
    }

    /// Makes lines thicker and dots larger.
    pub fn bold(self) -> Self {
        Self { weight: 1.6, ..self }
    }

    /// A line along the path data `path`.
    pub(crate) fn line(&self, path: &str) -> String {
        let dashes = if self.dashed { r#" stroke-dasharray="5 5""# } else { "" };
        self.stroke(path, 1.75, dashes)
    }

    /// Dots, as the round ends of very short lines: these stay round when a plot is stretched.
    pub(crate) fn dots(&self, path: &str) -> String {
        self.stroke(path, 5.0, r#" stroke-opacity=".8""#)
    }

    /// The inside of the path data `path`.
    pub(crate) fn area(&self, path: &str, opacity: f64) -> String {
        format!(r#"<path d="{path}" fill="{}" fill-opacity="{opacity}"/>"#, self.colour)
    }

    fn stroke(&self, path: &str, width: f64, extra: &str) -> String {
        format!(
            r#"<path d="{path}" fill="none" stroke="{}" stroke-width="{:.2}" stroke-linecap="round" stroke-linejoin="round" vector-effect="non-scaling-stroke"{extra}/>"#,
            self.colour,
            width * self.weight
        )
    }
}
