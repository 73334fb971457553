//! What follows from the rows × K probabilities of the states, given all the rows.

use estep_family::faer::{Mat, MatRef};
use estep_family::parts::{Mean, conditioned};
use estep_family::{Data, Family, Marginal};

use super::{Emissions, Of};

/// The size of the sample of rows in [`state_marginals`].
const TYPICAL_ROWS: usize = 200;

/// What one state emits in some data.
#[derive(Debug)]
#[non_exhaustive]
pub struct StateMarginals {
    /// Its share of the rows.
    pub share: f64,
    /// The distribution of each column.
    pub columns: Vec<Marginal>,
}

/// The data with each missing cell at its posterior mean, or its most probable symbol.
///
/// With lags, a cell follows from the rows before it as they were filled in, and stays missing if
/// its sequence has too few of them.
pub fn fill<F: Family>(family: &F, data: Data<'_>, posterior: MatRef<'_, f64>) -> Mat<f64> {
    filled(&Of(family), data, posterior)
}

fn filled(family: &dyn Emissions, data: Data<'_>, posterior: MatRef<'_, f64>) -> Mat<f64> {
    let (mut values, columns) = (data.values().to_vec(), family.columns());
    let empty = Vec::from_iter(columns.iter().map(|column| Mean::new(column.0)));
    let (mut laws, mut means) = (Vec::new(), empty.clone());
    let mut chances = Vec::from_iter(columns.iter().map(|&(_, symbols)| vec![0.0; symbols]));
    for row in data.sequences().flat_map(|rows| rows.skip(family.lags())) {
        let cells = data.row(row);
        if !cells.iter().any(|x| x.is_nan()) {
            continue;
        }
        let inputs = family.regressors(data, &values, row);
        if inputs.iter().any(|x| x.is_nan()) {
            continue;
        }
        if laws.is_empty() || !inputs.is_empty() {
            laws = (0..family.states()).map(|state| family.law(state, &inputs)).collect();
        }
        means.copy_from_slice(&empty);
        for (law, &weight) in laws.iter().zip(posterior.row(row).iter()) {
            // A state that is less probable than this changes a mean only by rounding error.
            if weight < f64::EPSILON {
                continue;
            }
            law.imputations(cells, &mut |column, share, law| {
                if cells[column].is_nan() && share > 0.0 {
                    means[column].add(weight * share, law);
                    if columns[column].1 > 0 {
                        chances[column][law.mean() as usize] += weight * share;
                    }
                }
            });
        }
        for column in (0..cells.len()).filter(|&j| cells[j].is_nan()) {
            let (mean, chances) = (means[column].value(), &mut chances[column]);
            let possible = (0..chances.len()).rev().filter(|&symbol| chances[symbol] > 0.0);
            let likeliest = possible.max_by(|&a, &b| chances[a].total_cmp(&chances[b]));
            values[row * cells.len() + column] = likeliest.map_or(mean, |symbol| symbol as f64);
            chances.fill(0.0);
        }
    }
    MatRef::from_row_major_slice(&values, data.rows(), data.columns()).to_owned()
}

/// The marginals of each state. One that depends on a row's inputs, lags or total is averaged over
/// a systematic sample of the rows, weighted by their probability of that state.
pub fn state_marginals<F: Family>(
    family: &F,
    data: Data<'_>,
    posterior: MatRef<'_, f64>,
) -> Vec<StateMarginals> {
    averaged(&Of(family), data, posterior)
}

fn averaged(
    family: &dyn Emissions,
    data: Data<'_>,
    posterior: MatRef<'_, f64>,
) -> Vec<StateMarginals> {
    let rows = conditioned(data, family.lags()).enumerate();
    let rows: Vec<usize> = rows
        .filter(|&(row, is_given)| !is_given && !data.is_blank(row))
        .map(|(row, _)| row)
        .collect();
    let all: f64 = rows.iter().map(|&row| data.weight(row)).sum();
    let of_state = |state: usize| {
        let running = rows.iter().scan(0.0, |sum, &row| {
            *sum += data.weight(row) * posterior[(row, state)];
            Some(*sum)
        });
        let running: Vec<f64> = running.collect();
        let (total, mut columns) =
            (running.last().copied().unwrap_or(0.0), family.empty_marginals());
        let typical = (0..TYPICAL_ROWS).filter_map(|index| {
            let target = total * (index as f64 + 0.5) / TYPICAL_ROWS as f64;
            let row = *rows.get(running.partition_point(|&sum| sum < target))?;
            let (inputs, mut means) = (family.regressors(data, data.values(), row), Vec::new());
            family
                .law(state, &inputs)
                .marginals(data.row(row), &mut |_, weight, law| means.push(weight * law.mean()));
            Some((means, inputs, row))
        });
        // Rows that give the same means give the same laws, as all do in most families.
        for same in Vec::from_iter(typical).chunk_by(|a, b| a.0 == b.0) {
            let ((_, inputs, row), share) = (&same[0], same.len() as f64 / TYPICAL_ROWS as f64);
            family.law(state, inputs).marginals(data.row(*row), &mut |column, weight, law| {
                columns[column].add(share * weight, law)
            });
        }
        StateMarginals { share: if all > 0.0 { total / all } else { 0.0 }, columns }
    };
    (0..family.states()).map(of_state).collect()
}
