//! Pairs of columns, coloured by the rows' most probable states.

use estep_model::{Axis, Data, Domain, Field};
use estep_report::{Document, Figure, Plot, Style};

use crate::states::States;
use crate::{Subject, state_style};

/// More dots than this hide where they are dense.
pub(crate) const MAX_DOTS: usize = 2500;

/// Each pair of the `shown` columns, which were chosen among `count`.
pub(crate) fn draw(
    page: &mut Document,
    subject: &Subject,
    states: &States,
    shown: &[usize],
    count: usize,
) {
    if shown.len() < 2 {
        return;
    }
    let stride = states.path.len().div_ceil(MAX_DOTS);
    let dots: Vec<_> =
        states.rows.iter().map(|rows| thinned(subject.data, rows, stride, shown)).collect();
    let pairs = || (0..shown.len()).flat_map(|y| (0..y).map(move |x| [shown[x], shown[y]]));
    let plots = pairs().map(|pair| scatter(subject, &dots, pair));
    let sized = |plot: Plot| if shown.len() == 2 { plot.wide().height(320) } else { plot };
    let mut caption = match stride {
        1 => "The rows, coloured by state.".to_owned(),
        _ => format!("One row in {stride} and the outermost, coloured by state."),
    };
    if pairs().any(|pair| !ellipses(subject, pair).is_empty()) {
        caption += " Ellipses are at a Mahalanobis distance of 2.";
    }
    if count > shown.len() {
        caption +=
            &format!(" These {} of {count} columns tell the states apart best.", shown.len());
    }
    page.figure(&Figure::new().with_all(plots.map(sized)), &caption);
}

/// One of each `stride` rows, and those with the least and the greatest value in each column.
fn thinned(data: Data<'_>, rows: &[usize], stride: usize, columns: &[usize]) -> Vec<usize> {
    let mut kept: Vec<usize> = rows.iter().copied().step_by(stride).collect();
    for &column in columns.iter().filter(|_| stride > 1) {
        let value = |row: &usize| data.row(*row)[column];
        let seen = || rows.iter().copied().filter(|row| !value(row).is_nan());
        let by_value = |a: &usize, b: &usize| value(a).total_cmp(&value(b));
        kept.extend(seen().min_by(by_value).into_iter().chain(seen().max_by(by_value)));
    }
    kept
}

fn scatter(subject: &Subject, rows: &[Vec<usize>], pair: [usize; 2]) -> Plot {
    let Subject { schema, data, .. } = subject;
    let mut plot = Plot::new(schema.heading(pair[0]), schema.heading(pair[1]));
    for (state, rows) in rows.iter().enumerate() {
        let points = rows.iter().map(|&row| pair.map(|j| data.row(row)[j]));
        let style = state_style(state, subject);
        plot = plot.scatter(points, if data.rows() > 500 { style.thin() } else { style });
    }
    let each = subject.parameters.length(Axis::Component).unwrap_or(1);
    for (component, (centre, covariance)) in ellipses(subject, pair).into_iter().enumerate() {
        plot = plot.ellipse(centre, covariance, Style::series(component / each).bold());
    }
    plot
}

/// The centre and covariance of each state or component, if one family has them for both columns.
fn ellipses(subject: &Subject, pair: [usize; 2]) -> Vec<([f64; 2], [[f64; 2]; 2])> {
    let places = |field: &Field| {
        let [x, y] = pair.map(|column| field.columns.iter().position(|&other| other == column));
        Some([x?, y?])
    };
    let find = |domain, axes: &[Axis]| {
        let mut fields = subject.parameters.fields.iter();
        fields.find_map(|field| {
            let suits = field.spec.domain == domain && field.spec.axes == axes;
            // The intercept of a regression is not the centre of its rows.
            let suits = suits && !field.spec.is_optional;
            Some(field).filter(|_| suits).zip(places(field))
        })
    };
    let centres = find(Domain::Real, &[Axis::State, Axis::Column]);
    let spreads = find(Domain::Covariance, &[Axis::State, Axis::Column, Axis::Column]);
    let Some(((centres, pair), (spreads, _))) = centres.zip(spreads) else { return Vec::new() };
    let ellipse = |(k, centre): (usize, &[f64])| {
        (pair.map(|j| centre[j]), pair.map(|i| pair.map(|j| spreads.covariance(k, i, j))))
    };
    centres.values.chunks(centres.columns.len()).enumerate().map(ellipse).collect()
}
