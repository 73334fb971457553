//! Each row, given those before it.

use estep_family::faer::{Mat, MatRef};
use estep_family::parts::conditioned;
use estep_family::rand::RngExt;
use estep_family::{ColumnType, Data, Family, Random, Result, Tail};
use estep_numeric::limits::require_room;
use estep_numeric::parallel::Pieces;

use super::{Emissions, Of, mix};
use crate::linkage::Linkage;

/// The fewest rows that are worth a thread.
const PIECE_ROWS: usize = 256;

/// How well a model foresees each row from the earlier rows of its sequence.
///
/// NaN marks what does not exist. A symbol has no mean and no residual, and a missing cell no
/// residual. A row has neither if the likelihood is conditional on it: it lacks its lags, or it
/// goes to determine a diffuse start.
#[derive(Clone, Debug)]
pub struct RowScores {
    /// ln p(row | the earlier rows). Times any weights, they add up to the log-likelihood.
    pub log_densities: Vec<f64>,
    /// Rows × D predictive means.
    pub fitted: Mat<f64>,
    /// Rows × D quantile residuals: Φ⁻¹ of each column's predictive distribution function, at its
    /// midpoint where it jumps.
    pub residuals: Mat<f64>,
    /// Rows × D heights of those jumps, or no columns if every feature is continuous.
    pub jumps: Mat<f64>,
    /// The predictive probability of each symbol, for one column of symbols after another.
    pub probabilities: Mat<f64>,
}

impl RowScores {
    /// Moves each residual from the middle of its jump to a uniform draw from it (Dunn and Smyth,
    /// 1996). Under a right model, even those of small counts are then standard normal.
    pub fn randomise(&mut self, random: &mut Random) {
        for column in 0..self.jumps.ncols() {
            let residuals = self.residuals.col_as_slice_mut(column).iter_mut();
            for (z, &jump) in residuals.zip(self.jumps.col_as_slice(column)) {
                if jump > 0.0 {
                    *z = Tail::score_moved(*z, jump * (random.random::<f64>() - 0.5));
                }
            }
        }
    }
}

/// The scores of rows that have these `log_densities`. If a state depends on the one before,
/// `filtered` has the rows × K probabilities given the rows so far.
pub fn score_rows<F: Family>(
    family: &F,
    linkage: &Linkage<'_>,
    data: Data<'_>,
    log_densities: Vec<f64>,
    filtered: MatRef<'_, f64>,
) -> Result<RowScores> {
    score(&Of(family), linkage, data, log_densities, filtered)
}

fn score(
    family: &dyn Emissions,
    linkage: &Linkage<'_>,
    data: Data<'_>,
    mut log_densities: Vec<f64>,
    filtered: MatRef<'_, f64>,
) -> Result<RowScores> {
    let (columns, states) = (family.columns(), family.states());
    let symbols: usize = columns.iter().map(|column| column.1).sum();
    let has_jumps = columns
        .iter()
        .any(|own| !matches!(own.0, ColumnType::Real | ColumnType::Angle | ColumnType::Symbol));
    let each = 2 + usize::from(has_jumps);
    let width = each * columns.len() + symbols;
    require_room("rows", data.rows(), width)?;
    let is_first: Vec<bool> =
        data.sequences().flat_map(|rows| (0..rows.len()).map(|step| step == 0)).collect();
    let is_given: Vec<bool> = conditioned(data, family.lags()).collect();

    let pieces = Pieces::new(data.rows(), PIECE_ROWS).map(|rows| {
        let mut marginals = family.empty_marginals();
        let mut cells = Vec::with_capacity(rows.len() * width);
        for row in rows {
            if is_given[row] {
                cells.extend(std::iter::repeat_n(f64::NAN, width));
                continue;
            }
            let next = linkage.next(is_first[row], data.input(row));
            let predicted = (0..states).map(|state| match next.len() == states {
                true => next[state],
                false => {
                    (0..states).map(|k| filtered[(row - 1, k)] * next[k * states + state]).sum()
                }
            });
            let (inputs, values) = (family.regressors(data, data.values(), row), data.row(row));
            mix(&mut marginals, predicted, |state, add| {
                family.law(state, &inputs).marginals(values, add)
            });
            for ((marginal, &(_, symbols)), &x) in marginals.iter().zip(&columns).zip(values) {
                cells.extend(match symbols {
                    0 => [marginal.mean(), marginal.residual(x)],
                    _ => [f64::NAN; 2],
                });
                cells.extend(has_jumps.then(|| marginal.jump(x)));
            }
            for (marginal, column) in marginals.iter().zip(&columns).filter(|own| own.1.1 > 0) {
                cells.extend(marginal.symbol_probabilities(column.1));
            }
        }
        cells
    });

    let [mut fitted, mut residuals, mut jumps, mut probabilities] =
        [columns.len(), columns.len(), (each - 2) * columns.len(), symbols]
            .map(|width| Mat::zeros(data.rows(), width));
    for (row, cells) in pieces.iter().flat_map(|piece| piece.chunks(width)).enumerate() {
        let (features, rest) = cells.split_at(each * columns.len());
        for (column, own) in features.chunks(each).enumerate() {
            (fitted[(row, column)], residuals[(row, column)]) = (own[0], own[1]);
            if has_jumps {
                jumps[(row, column)] = own[2];
            }
        }
        rest.iter().enumerate().for_each(|(symbol, &p)| probabilities[(row, symbol)] = p);
        let has_label = data.labels().is_some_and(|labels| labels[row].is_some());
        if (is_given[row] || data.is_blank(row)) && !has_label {
            // It is ln 1 but for rounding.
            log_densities[row] = 0.0;
        } else if data.weight(row) == 0.0 && log_densities[row] == 0.0 {
            // A mixture excuses an impossible row that has no weight.
            log_densities[row] = f64::NAN;
        }
    }
    Ok(RowScores { log_densities, fitted, residuals, jumps, probabilities })
}
