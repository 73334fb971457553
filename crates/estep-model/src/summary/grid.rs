//! A labelled table of numbers, and its cells as text.

use unicode_width::UnicodeWidthStr;

use super::margin::Estimate;
use super::{Margin, Summary};
use crate::faer::Mat;
use crate::text::rounded;
use crate::{Axis, Domain};

/// The most rows and columns that a table keeps; the model file has the rest.
pub(super) const MAX_SIDE: usize = 64;
/// The most columns that are written out.
const MAX_COLUMNS: usize = 12;
/// The rows or columns that are written out if there are too many for all.
const PREVIEW: usize = 10;

/// A table of parameters, or of numbers that follow from them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Grid {
    /// What it holds, in a word or two.
    pub title: String,
    /// The same in a sentence.
    pub about: &'static str,
    /// What the rows and the columns run over, where that is one axis of a field.
    pub axes: [Option<Axis>; 2],
    /// The names of the first rows.
    pub rows: Vec<String>,
    /// The names of the first columns.
    pub columns: Vec<String>,
    /// The numbers of further rows and columns, which it does not hold.
    pub omitted: [usize; 2],
    /// The numbers.
    pub values: Mat<f64>,
    /// Their standard errors, row after row.
    pub margins: Vec<Margin>,
    /// The values that they may take.
    pub domain: Domain,
    /// Whether they are probabilities or correlations, which have no units.
    pub is_unitless: bool,
}

/// The labels of a table's rows, or of its columns.
#[derive(Clone)]
pub(super) struct Side {
    axis: Option<Axis>,
    count: usize,
    names: Vec<String>,
}

impl Side {
    pub(super) fn new(axis: Option<Axis>, count: usize, name: &dyn Fn(usize) -> String) -> Self {
        Self { axis, count, names: (0..count.min(MAX_SIDE)).map(name).collect() }
    }
}

impl Summary {
    pub(super) fn grid(
        &self,
        (title, about, domain): (&str, &'static str, Domain),
        [rows, columns]: [Side; 2],
        estimate: &dyn Fn(usize, usize) -> Estimate,
    ) -> Grid {
        let (height, width) = (rows.names.len(), columns.names.len());
        let estimates: Vec<_> =
            (0..height * width).map(|cell| estimate(cell / width, cell % width)).collect();
        Grid {
            title: title.to_owned(),
            about,
            axes: [rows.axis, columns.axis],
            omitted: [rows.count - height, columns.count - width],
            values: Mat::from_fn(height, width, |i, j| estimates[i * width + j].value),
            margins: estimates.iter().map(|estimate| self.margin(estimate)).collect(),
            rows: rows.names,
            columns: columns.names,
            domain,
            is_unitless: matches!(domain, Domain::Probability | Domain::Simplex),
        }
    }
}

impl Grid {
    /// The header and the rows, cut to a readable size. A table with many columns and fewer rows is
    /// turned on its side.
    pub fn cells(&self) -> Vec<Vec<String>> {
        let mut names = [&self.rows, &self.columns];
        let mut counts = [0, 1].map(|side| names[side].len() + self.omitted[side]);
        let is_turned = counts[1] > MAX_COLUMNS && counts[0] < counts[1];
        if is_turned {
            names.reverse();
            counts.reverse();
        }
        let [height, width] = [(counts[0], MAX_SIDE), (counts[1], MAX_COLUMNS)]
            .map(|(count, most)| if count > most { PREVIEW } else { count });
        let more = |count: usize, shown: usize| {
            (count > shown).then(|| format!("({} more)", count - shown))
        };

        let mut cells = vec![[std::slice::from_ref(&self.title), &names[1][..width]].concat()];
        cells[0].extend(more(counts[1], width));
        cells.extend(names[0][..height].iter().map(|name| vec![name.clone()]));
        for across in 0..width {
            let text =
                |down| if is_turned { self.text(across, down) } else { self.text(down, across) };
            let texts: Vec<_> = (0..height).map(text).collect();
            // The margins are padded, so that the numbers line up.
            let room = texts.iter().map(|[_, margin]| margin.width()).max().unwrap_or(0);
            for (row, [value, margin]) in cells[1..].iter_mut().zip(texts) {
                row.push(if room == 0 { value } else { format!("{value} {margin:room$}") });
            }
        }
        cells.extend(more(counts[0], height).map(|more| vec![more]));
        cells
    }

    /// A number and its margin.
    fn text(&self, row: usize, column: usize) -> [String; 2] {
        let (value, peers) = (self.values[(row, column)], self.values.row(row));
        let is_whole = |value: &f64| value.fract() == 0.0 && value.abs() < 1e12;
        let may_count =
            self.axes[0].is_none() || matches!(self.domain, Domain::Shape | Domain::Input);
        let text = match value {
            _ if value.is_nan() => String::new(),
            _ if value.is_infinite() => "∞".to_owned(),
            _ if self.is_unitless => format!("{value:.4}"),
            _ if may_count && peers.iter().all(is_whole) => format!("{value:.0}"),
            _ => rounded(value, digits(peers.iter())),
        };
        [text, self.margins[row * self.columns.len() + column].to_string()]
    }
}

/// Five digits, and more where the values differ only in later ones.
fn digits<'a>(values: impl Iterator<Item = &'a f64>) -> usize {
    let (low, high) = values
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &x| (low.min(x), high.max(x)));
    let hidden = if high > low { (high.abs().max(low.abs()) / (high - low)).log10() } else { 0.0 };
    (hidden as usize + 4).clamp(5, 15)
}
