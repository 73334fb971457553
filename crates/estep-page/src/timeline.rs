//! Plots along the rows. However many there are, all are drawn: a long series as its envelope.

use std::ops::Range;

use estep_report::{Plot, Style};

use crate::Subject;

/// Up to this many rows are drawn one by one.
pub(crate) const MAX_POINTS: usize = 3000;
/// More rows are cut into this many stretches, each little over a pixel wide.
const STRETCHES: usize = 480;
/// More ends of sequences than this would hide the rows.
const MAX_ENDS: usize = 60;
/// The most labels on the axis, and the room for all of them in characters.
const TICKS: usize = 8;
const CHARACTERS: usize = 76;

/// Labels for the rows, in place of their numbers.
#[derive(Clone, Copy, Debug)]
pub struct Times<'a> {
    /// What the axis is called.
    pub name: &'a str,
    /// One for each row of the data.
    pub labels: &'a [&'a str],
    /// Those of the rows after the last sequence, up to [`Self::LATER`], for a forecast. Any
    /// that are lacking become `+1`, `+2`, ..
    pub later: &'a [String],
}

impl Times<'_> {
    /// The most rows that a page forecasts.
    pub const LATER: usize = 250;
}

/// Where a row is drawn: row 0 is at 1.
pub(crate) fn place(row: usize) -> f64 {
    row as f64 + 1.0
}

/// The rows in at most [`STRETCHES`] stretches, each with the place of its middle.
pub(crate) fn stretches(rows: Range<usize>) -> impl Iterator<Item = (f64, Range<usize>)> {
    let count = rows.len().min(STRETCHES);
    (0..count).map(move |index| {
        let [first, end] = [index, index + 1].map(|index| rows.start + rows.len() * index / count);
        (0.5 * (place(first) + place(end - 1)), first..end)
    })
}

/// The points (x, low, high) of a band whose `edges` are given for each row. If the rows are many,
/// each stretch of them gives one point, with its lowest and highest edge.
fn envelope(rows: Range<usize>, edges: &dyn Fn(usize) -> [f64; 2]) -> Vec<[f64; 3]> {
    let outline = |(middle, rows): (f64, Range<usize>)| {
        let (mut low, mut high) = (f64::NAN, f64::NAN);
        for row in rows {
            let [below, above] = edges(row);
            (low, high) = (low.min(below), high.max(above));
        }
        [middle, low, high]
    };
    match rows.len() <= MAX_POINTS {
        true => rows.map(|row| outline((place(row), row..row + 1))).collect(),
        false => stretches(rows).map(outline).collect(),
    }
}

/// An upright stroke for each of (x, low, high), as the points of a broken line.
pub(crate) fn strokes(spans: impl IntoIterator<Item = [f64; 3]>) -> Vec<[f64; 2]> {
    spans.into_iter().flat_map(|[x, low, high]| [[x, low], [x, high], [f64::NAN; 2]]).collect()
}

/// A dot for each row, or the range of each stretch of many rows.
pub(crate) fn dots(
    plot: Plot,
    rows: Range<usize>,
    style: Style,
    value: &dyn Fn(usize) -> f64,
) -> Plot {
    match rows.len() <= MAX_POINTS {
        true => plot.scatter(rows.map(|row| [place(row), value(row)]), style),
        false => plot.line(strokes(envelope(rows, &|row| [value(row); 2])), style),
    }
}

impl Subject<'_> {
    /// A line through the rows, which is broken between sequences unless the rows are many.
    pub(crate) fn path(&self, value: &dyn Fn(usize) -> f64) -> Vec<[f64; 2]> {
        if self.data.rows() > MAX_POINTS {
            let spans = envelope(0..self.data.rows(), &|row| [value(row); 2]);
            return spans.into_iter().flat_map(|[x, low, high]| [[x, low], [x, high]]).collect();
        }
        let points =
            |rows: Range<usize>| rows.map(|row| [place(row), value(row)]).chain([[f64::NAN; 2]]);
        self.data.sequences().flat_map(points).collect()
    }

    /// A line in a band of two standard deviations. `moments` gives a row's mean and variance.
    pub(crate) fn banded(
        &self,
        plot: Plot,
        style: Style,
        moments: &dyn Fn(usize) -> [f64; 2],
    ) -> Plot {
        self.banded_through(plot, style, moments, &|value| value)
    }

    /// The same, taken to another scale by a rising function.
    pub(crate) fn banded_through(
        &self,
        plot: Plot,
        style: Style,
        moments: &dyn Fn(usize) -> [f64; 2],
        scale: &dyn Fn(f64) -> f64,
    ) -> Plot {
        let known = |row: usize| match moments(row) {
            [mean, variance] if variance.is_finite() => [mean, 2.0 * variance.max(0.0).sqrt()],
            _ => [f64::NAN; 2],
        };
        let band = envelope(0..self.data.rows(), &|row| {
            let [mean, spread] = known(row);
            [mean - spread, mean + spread].map(scale)
        });
        let unnamed = style.clone().unnamed();
        plot.band(band, unnamed).line(self.path(&|row| scale(known(row)[0])), style.thin())
    }

    /// A wide, low plot of all rows, with the ends of the sequences.
    pub(crate) fn strip(&self, title: &str) -> Plot {
        let plot = self.strip_of(title, 0..self.data.rows());
        let ends: Vec<_> =
            self.data.sequences().skip(1).map(|rows| rows.start as f64 + 0.5).collect();
        match ends.len() {
            1..=MAX_ENDS => {
                plot.rules(ends, Style::ink().thin().dashed().named("end of a sequence"))
            }
            _ => plot,
        }
    }

    /// What a caption must add about such plots.
    pub(crate) fn strip_notes(&self) -> String {
        let (rows, sequences) = (self.data.rows(), self.data.sequences().count());
        let mut notes = String::new();
        if rows > MAX_POINTS {
            notes += &format!(
                " Each stroke spans the values of about {} rows.",
                (rows + STRETCHES / 2) / STRETCHES
            );
        }
        if sequences > MAX_ENDS + 1 {
            notes += &format!(" The {sequences} sequences follow each other unmarked.");
        }
        notes
    }

    /// A wide, low plot of some rows. Those beyond the data are a forecast's.
    pub(crate) fn strip_of(&self, title: &str, rows: Range<usize>) -> Plot {
        let plot = Plot::new(self.times.map_or("row", |times| times.name), "").title(title);
        let plot = plot.wide().height(120);
        let Some(Times { labels, later, .. }) = self.times else { return plot };
        let name = |row: usize| match row.checked_sub(self.data.rows()) {
            Some(ahead) => later.get(ahead).cloned().or(Some(format!("+{}", ahead + 1))),
            None => labels.get(row).map(|&label| label.to_owned()),
        };
        let width = |row| name(row).map_or(0, |label| label.chars().count());
        let width = width(rows.start).max(width(rows.end - 1)) + 1;
        let least = rows.len().div_ceil((CHARACTERS / width).clamp(2, TICKS));
        // Steps that suit months, hours and years alike.
        let steps =
            [1, 2, 4, 6, 12, 24, 48, 60, 120].into_iter().chain((1..).map(|count| 240 * count));
        let step = steps.into_iter().find(|&step| step >= least).unwrap_or(least);
        plot.x_ticks(rows.step_by(step).filter_map(|row| Some((place(row), name(row)?))))
    }
}
