//! One plot of the answers that each state gives.

use estep_model::{Axis, ColumnType, Domain, StateMarginals};
use estep_report::{Document, Figure, Plot};

use crate::{MAX_NAMED_STATES, Subject, extent, state_style};

const MAX_ANSWERS: usize = 40;

struct Answer {
    name: String,
    /// Neighbouring answers are joined by a line if this is the same for both. It is `None` for
    /// yes/no items, so all of those are joined.
    item: Option<usize>,
    /// Its probability in each state.
    probabilities: Vec<f64>,
}

/// The answers to plot: each symbol of a categorical column, the 1 of a binary column, and each
/// column of a multinomial.
fn answers(subject: &Subject, marginals: &[StateMarginals]) -> Vec<Answer> {
    let Subject { schema, parameters, .. } = subject;
    let mut answers = Vec::new();
    for column in 0..subject.data.columns() {
        let probabilities = |code: usize| {
            marginals.iter().map(|state| state.columns[column].density(code as f64)).collect()
        };
        if let Some(symbols) = schema.symbols_of(column) {
            let item = (symbols.len() > 2).then_some(column);
            let prefix =
                if schema.columns > 1 { schema.heading(column) + " = " } else { String::new() };
            // With two symbols, the second's probability is enough.
            let told = symbols.iter().enumerate().skip(usize::from(symbols.len() == 2));
            answers.extend(told.map(|(code, symbol)| Answer {
                name: format!("{prefix}{symbol}"),
                item,
                probabilities: probabilities(code),
            }));
        } else if subject.model.column_type(column) == ColumnType::Binary {
            let name = schema.heading(column) + " = 1";
            answers.push(Answer { name, item: None, probabilities: probabilities(1) });
        }
    }
    for field in &parameters.fields {
        if field.spec.domain == Domain::Simplex && field.axes == [Axis::State, Axis::Column] {
            let shares = field.to_matrix();
            answers.extend(field.columns.iter().enumerate().map(|(j, &column)| Answer {
                name: schema.heading(column),
                item: Some(field.columns[0]),
                probabilities: shares.col_as_slice(j).to_vec(),
            }));
        }
    }
    answers
}

pub(crate) fn draw(page: &mut Document, subject: &Subject, marginals: &[StateMarginals]) {
    if marginals.len() > MAX_NAMED_STATES {
        return;
    }
    let all = answers(subject, marginals);
    let gap = |&index: &usize| {
        let (low, high) = extent(all[index].probabilities.iter().copied());
        high - low
    };
    let mut order: Vec<usize> = (0..all.len()).collect();
    order.sort_by(|a, b| gap(b).total_cmp(&gap(a)));
    order.truncate(MAX_ANSWERS);
    // The first is at the top.
    order.sort_by(|a, b| b.cmp(a));
    let shown: Vec<_> = order.iter().map(|&index| &all[index]).collect();
    if shown.is_empty() {
        return;
    }

    let mut plot =
        Plot::new("probability", "").wide().y_list(shown.iter().map(|answer| &answer.name));
    if shown.iter().any(|answer| answer.probabilities.iter().any(|&probability| probability > 0.5))
    {
        plot = plot.x_range(-0.03, 1.03);
    }
    for state in 0..marginals.len() {
        // A little apart, so that equal probabilities do not hide each other.
        let shift = 0.4 * (0.5 - (state as f64 + 0.5) / marginals.len() as f64);
        let mut points = Vec::new();
        for (place, answer) in shown.iter().enumerate() {
            points.extend(
                (place > 0 && shown[place - 1].item != answer.item).then_some([f64::NAN; 2]),
            );
            points.push([answer.probabilities[state], place as f64 + shift]);
        }
        let style = state_style(state, subject);
        plot = plot.scatter(points.clone(), style.clone().bold()).line(points, style.thin());
    }
    let which = match all.len() {
        count if count > shown.len() => {
            format!(" These {MAX_ANSWERS} of {count} differ most between the states.")
        }
        _ => String::new(),
    };
    let caption = format!("The profile of each state: the probability of each answer.{which}");
    page.figure(&Figure::new().with(plot), &caption);
}
