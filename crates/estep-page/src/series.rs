//! The rows of a hidden Markov model in order, with their states.

use estep_model::faer::Mat;
use estep_report::{Document, Figure, Plot, Style};

use crate::states::States;
use crate::timeline::{MAX_POINTS, place, stretches, strokes};
use crate::{MAX_COLUMNS, MAX_NAMED_STATES, Subject, state_style};

/// `columns` are those to show, the best first.
pub(crate) fn draw(page: &mut Document, subject: &Subject, states: &States, columns: &[usize]) {
    let (schema, data) = (subject.schema, subject.data);
    let shown = &columns[..columns.len().min(MAX_COLUMNS)];
    let plot = |&column: &usize| {
        let name = schema.heading(column);
        let plot = match schema.symbols_of(column) {
            Some(symbols) if symbols.len() <= MAX_NAMED_STATES => {
                subject.strip(&name).y_list(symbols)
            }
            Some(_) => subject.strip(&format!("{name} (code)")),
            None => subject.strip(&name),
        };
        coloured(plot, subject, states, &|row| data.row(row)[column])
    };
    let last = match &states.probabilities {
        Some(probabilities) => stack(subject, probabilities),
        None => coloured(subject.strip("state"), subject, states, &|row| states.path[row] as f64),
    };
    let which = match shown.len() {
        count if count == 0 || count == data.columns() => String::new(),
        count => {
            format!(" These {count} of the {} columns tell the states apart best.", data.columns())
        }
    };
    let stacked = if states.probabilities.is_some() {
        ", and the probability of each state given the whole sequence"
    } else {
        ""
    };
    page.figure(
        &Figure::new().with_all(shown.iter().map(plot)).with(last),
        &format!(
            "The series, coloured by its most probable path of states{stacked}.{which}{}",
            subject.strip_notes()
        ),
    );
}

/// A dot for each row or, if they are many, the range of each state in each stretch.
fn coloured(plot: Plot, subject: &Subject, states: &States, value: &dyn Fn(usize) -> f64) -> Plot {
    if states.path.len() <= MAX_POINTS {
        let plot = plot.line(subject.path(value), Style::pale().thin());
        return states.rows.iter().enumerate().fold(plot, |plot, (state, rows)| {
            let dots = rows.iter().map(|&row| [place(row), value(row)]);
            plot.scatter(dots, state_style(state, subject).thin().unnamed())
        });
    }
    let mut spans = vec![Vec::<[f64; 3]>::new(); states.rows.len()];
    for (middle, rows) in stretches(0..states.path.len()) {
        for row in rows {
            let (state_spans, value) = (&mut spans[states.path[row]], value(row));
            match state_spans.last_mut() {
                Some([x, low, high]) if *x == middle => {
                    (*low, *high) = (low.min(value), high.max(value))
                }
                _ if value.is_nan() => {}
                _ => state_spans.push([middle, value, value]),
            }
        }
    }
    // The states that cover most go behind the others.
    let cover = |state: &usize| spans[*state].iter().map(|[_, low, high]| high - low).sum::<f64>();
    let mut order: Vec<usize> = (0..spans.len()).collect();
    order.sort_by(|a, b| cover(b).total_cmp(&cover(a)));
    order.into_iter().fold(plot, |plot, state| {
        plot.line(strokes(spans[state].iter().copied()), Style::series(state).solid())
    })
}

/// The probabilities of the states one on top of the other, averaged over each stretch.
fn stack(subject: &Subject, probabilities: &Mat<f64>) -> Plot {
    let mut plot = subject.strip("probability of each state").height(90).y_range(0.0, 1.0);
    let mut layer: Vec<_> = stretches(0..subject.data.rows()).map(|(x, _)| [x, 0.0, 0.0]).collect();
    for state in 0..probabilities.ncols() {
        let column = probabilities.col_as_slice(state);
        for ([_, low, high], (_, rows)) in layer.iter_mut().zip(stretches(0..column.len())) {
            *low = *high;
            *high += column[rows.clone()].iter().sum::<f64>() / rows.len() as f64;
        }
        plot = plot.area(layer.clone(), state_style(state, subject));
    }
    plot
}
