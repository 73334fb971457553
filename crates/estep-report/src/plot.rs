//! Marks on a pair of axes.

use crate::axis::{Axis, Scale, Warp};
use crate::figure::{FULL_WIDTH, HALF_WIDTH, Panel, Piece};
use crate::frame::{self, Frame};
use crate::mark::{self, Mark, Shape};
use crate::style::INK;
use crate::text::{escape, pixel};
use crate::{Point, Style};

/// The most dots in one plot, shared between its scatters.
const DOTS: usize = 9000;

/// Lines, dots, ellipses, bands and bars on a pair of axes, drawn in the order given.
///
/// A plot takes half the width of a page, or all of a phone's. The axes fit the data.
#[derive(Debug, Clone, Default)]
pub struct Plot {
    x: Axis,
    y: Axis,
    title: String,
    wide: bool,
    height: Option<f64>,
    marks: Vec<Mark>,
    levels: Vec<Mark>,
    rules: Vec<Mark>,
    labels: Vec<(Point, String)>,
}

impl Plot {
    /// An empty plot with these axis labels.
    pub fn new(x_label: impl Into<String>, y_label: impl Into<String>) -> Self {
        let axis = |label| Axis { label, ..Axis::default() };
        Self { x: axis(x_label.into()), y: axis(y_label.into()), ..Self::default() }
    }

    /// Writes a title above the plot.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Takes the whole width of the page.
    pub fn wide(self) -> Self {
        Self { wide: true, ..self }
    }

    /// Sets the height of the area inside the axes, which is 210 pixels by default.
    pub fn height(self, pixels: u16) -> Self {
        Self { height: Some(pixels.into()), ..self }
    }

    /// Makes the x axis logarithmic.
    pub fn log_x(mut self) -> Self {
        self.x.warp = Warp::Log;
        self
    }

    /// Makes the y axis logarithmic.
    pub fn log_y(mut self) -> Self {
        self.y.warp = Warp::Log;
        self
    }

    /// Spaces the x axis by square roots, which spreads out small values and keeps 0.
    pub fn root_x(mut self) -> Self {
        self.x.warp = Warp::Root;
        self
    }

    /// Spaces the y axis by square roots.
    pub fn root_y(mut self) -> Self {
        self.y.warp = Warp::Root;
        self
    }

    /// Shows just this range of x.
    pub fn x_range(mut self, low: f64, high: f64) -> Self {
        self.x.range = Some([low, high]);
        self
    }

    /// Shows just this range of y.
    pub fn y_range(mut self, low: f64, high: f64) -> Self {
        self.y.range = Some([low, high]);
        self
    }

    /// Labels y = 0, 1, 2 and so on with names, in place of numbers.
    pub fn y_names(mut self, names: impl IntoIterator<Item = impl ToString>) -> Self {
        self.y.names = names.into_iter().map(|name| name.to_string()).collect();
        self
    }

    /// [`Self::y_names`], in a plot that is just high enough for all of them.
    pub fn y_list(self, names: impl IntoIterator<Item = impl ToString>) -> Self {
        let plot = self.y_names(names);
        Self { height: Some(frame::list_height(&plot.y.names)), ..plot }
    }

    /// Labels these values of x with these texts, in place of round numbers.
    pub fn x_ticks(mut self, ticks: impl IntoIterator<Item = (f64, impl ToString)>) -> Self {
        self.x.ticks = ticks.into_iter().map(|(x, text)| (x, text.to_string())).collect();
        self
    }

    /// Joins the points (x, y) with a line.
    pub fn line(self, points: impl IntoIterator<Item = [f64; 2]>, style: Style) -> Self {
        self.mark(Shape::Line, points, style)
    }

    /// Puts a dot at each point (x, y).
    pub fn scatter(self, points: impl IntoIterator<Item = [f64; 2]>, style: Style) -> Self {
        self.mark(Shape::Dots, points, style)
    }

    /// Outlines a Gaussian at two standard deviations, which encloses 86% of its mass.
    pub fn ellipse(self, mean: [f64; 2], covariance: [[f64; 2]; 2], style: Style) -> Self {
        self.mark(Shape::Outline, mark::ellipse(mean, covariance), style)
    }

    /// Shades between two curves, given as rows (x, low, high) in order of x.
    pub fn band(self, rows: impl IntoIterator<Item = [f64; 3]>, style: Style) -> Self {
        self.mark(Shape::Band(0.22), rows.into_iter().flat_map(edges), style)
    }

    /// The same as [`Self::band`] in full colour, for a layer of a stack.
    pub fn area(self, rows: impl IntoIterator<Item = [f64; 3]>, style: Style) -> Self {
        self.mark(Shape::Band(0.85), rows.into_iter().flat_map(edges), style)
    }

    /// Draws upright bars of one `width`, given as rows (x, bottom, top).
    pub fn bars(self, rows: impl IntoIterator<Item = [f64; 3]>, width: f64, style: Style) -> Self {
        let corners =
            |[x, bottom, top]: [f64; 3]| [[x - width / 2.0, bottom], [x + width / 2.0, top]];
        self.mark(Shape::Bars, rows.into_iter().flat_map(corners), style)
    }

    /// Draws a horizontal line across the plot at `y`.
    pub fn level(mut self, y: f64, style: Style) -> Self {
        self.levels.push(Mark { shape: Shape::Line, points: vec![[0.0, y], [1.0, y]], style });
        self
    }

    /// Draws an upright line over the plot at each of these values of x.
    pub fn rules(mut self, places: impl IntoIterator<Item = f64>, style: Style) -> Self {
        let ends = places.into_iter().flat_map(|x| [[x, 0.0], [x, 1.0], [f64::NAN; 2]]);
        self.rules.push(Mark { shape: Shape::Line, points: ends.collect(), style });
        self
    }

    /// Writes `text` centred on the point (x, y).
    pub fn label(mut self, point: [f64; 2], text: impl Into<String>) -> Self {
        self.labels.push((point, text.into()));
        self
    }

    fn mark(mut self, shape: Shape, points: impl IntoIterator<Item = Point>, style: Style) -> Self {
        self.marks.push(Mark { shape, points: points.into_iter().collect(), style });
        self
    }

    /// The marks, in a box that stretches with the page while strokes keep their width.
    fn draw_marks(&self, x: &Scale, y: &Scale, [width, height]: Point) -> String {
        let scatters = self.marks.iter().filter(|mark| mark.shape == Shape::Dots).count();
        let dots = (DOTS / scatters.max(1)).max(50);
        let down = |value: f64| (1.0 - y.place(value)) * height;
        let mut svg = format!(
            r#"<svg width="100%" height="{height}" viewBox="0 0 {width} {height}" preserveAspectRatio="none">"#
        );
        svg.extend(self.levels.iter().map(|level| level.draw(|p| [p[0] * width, down(p[1])], 0)));
        for mark in &self.marks {
            svg += &mark.draw(|p| [x.place(p[0]) * width, down(p[1])], dots);
        }
        for rules in &self.rules {
            svg += &rules.draw(|p| [x.place(p[0]) * width, p[1] * height], 0);
        }
        svg += "</svg>";
        for ([across, up], text) in &self.labels {
            if [x.place(*across), y.place(*up)].iter().all(|at| (0.0..=1.0).contains(at)) {
                svg += &format!(
                    r#"<text x="{:.2}%" y="{}" font-weight="bold" stroke="white" stroke-width="3" paint-order="stroke">{}</text>"#,
                    100.0 * x.place(*across),
                    pixel(down(*up) + 4.0),
                    escape(text)
                );
            }
        }
        svg
    }
}

fn edges([x, low, high]: [f64; 3]) -> [Point; 2] {
    [[x, low], [x, high]]
}

impl From<Plot> for Panel {
    fn from(plot: Plot) -> Self {
        let points = || plot.marks.iter().flat_map(|mark| &mark.points);
        let levels = plot.levels.iter().map(|level| level.points[0][1]);
        let x = plot.x.fit(points().map(|point| point[0]));
        let y = plot.y.fit(points().map(|point| point[1]).chain(levels));

        let height = plot.height.unwrap_or(210.0).max(20.0);
        let frame = Frame::new([&x, &y], &plot.title, height);
        let outer = if plot.wide { FULL_WIDTH } else { HALF_WIDTH };
        let size = [outer - frame.margin[1] - frame.margin[3], height];
        let body = format!(
            r#"<g text-anchor="middle" fill="{INK}">{}{}</g>"#,
            frame.draw(),
            plot.draw_marks(&x, &y, size),
        );
        let named = |mark: &Mark| Some((mark.style.name.clone()?, mark.key()));
        let marks = plot.marks.iter().chain(&plot.levels).chain(&plot.rules);
        let of = if y.label.is_empty() { String::new() } else { format!(" of {}", y.label) };
        Panel {
            piece: Piece { size, margin: Some(frame.margin), body },
            legend: marks.filter_map(named).collect(),
            description: format!("{} Plot{of} against {}.", plot.title, x.label),
        }
    }
}
