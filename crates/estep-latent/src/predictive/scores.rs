//! One-step-ahead predictive log-densities, fitted values and quantile residuals.

use estep_family::faer::Mat;
use estep_family::parts::conditioned;
use estep_family::rand::RngExt;
use estep_family::{ColumnType, Data, Family, Random, Result, Tail};
use estep_numeric::limits::require_room;
use estep_numeric::parallel::Pieces;

use super::{Emissions, Mixed, Of};
use crate::linkage::{Linkage, predict, row_of};

/// The fewest rows that are worth a thread.
const PIECE_ROWS: usize = 256;

/// How well a model predicts each row from the earlier rows of its sequence.
///
/// NaN marks what does not exist. A symbol has no mean and no residual, and a missing cell no
/// residual. A row has neither if the likelihood is conditional on it: it lacks its lags, or it
/// is used to determine a diffuse start.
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
/// `filtered` has the K probabilities of each row given the rows so far, and with durations
/// `endings` has the K chances that its spell ends there.
pub fn score_rows<F: Family>(
    family: &F,
    linkage: &Linkage<'_>,
    data: Data<'_>,
    log_densities: Vec<f64>,
    [filtered, endings]: [&[f64]; 2],
) -> Result<RowScores> {
    score(&Of(family), linkage, data, log_densities, [filtered, endings])
}

fn score(
    family: &dyn Emissions,
    linkage: &Linkage<'_>,
    data: Data<'_>,
    mut log_densities: Vec<f64>,
    [filtered, endings]: [&[f64]; 2],
) -> Result<RowScores> {
    let (columns, states) = (family.columns(), family.states());
    let symbols: usize = columns.iter().map(|column| column.1).sum();
    let has_jumps = columns.iter().any(|(kind, _)| {
        !matches!(
            kind,
            ColumnType::Real | ColumnType::Proportion | ColumnType::Angle | ColumnType::Symbol
        )
    });
    let per_column = 2 + usize::from(has_jumps);
    let width = per_column * columns.len() + symbols;
    require_room("rows", data.rows(), width)?;
    let is_first: Vec<bool> =
        data.sequences().flat_map(|rows| (0..rows.len()).map(|step| step == 0)).collect();
    let is_given: Vec<bool> = conditioned(data, family.lags()).collect();

    // Otherwise each row has laws of its own: see `StateLaw::marginals` for counts.
    let has_counts = columns.iter().any(|&(kind, _)| kind == ColumnType::Count);
    let rows_share_laws = family.input_columns() + family.lags() == 0 && !has_counts;

    let pieces = Pieces::new(data.rows(), PIECE_ROWS).map(|rows| {
        let (mut mixed, mut predicted) = (Mixed::new(family), vec![0.0; states]);
        if rows_share_laws {
            let any_row = data.row(rows.start);
            mixed.set(vec![1.0; states], |state, add| {
                family.law(state, &[]).marginals(any_row, add)
            });
        }
        let mut cells = Vec::with_capacity(rows.len() * width);
        for row in rows {
            if is_given[row] {
                cells.extend(std::iter::repeat_n(f64::NAN, width));
                continue;
            }
            let next = linkage.next(is_first[row], data.input(row));
            let [before, endings] =
                [filtered, endings].map(|table| row_of(table, row.max(1) - 1, states));
            predict(before, &next, endings, &mut predicted);
            let values = data.row(row);
            if rows_share_laws {
                mixed.reweight(&predicted);
            } else {
                let inputs = family.regressors(data, data.values(), row);
                mixed.set(predicted.iter().copied(), |state, add| {
                    family.law(state, &inputs).marginals(values, add)
                });
            }
            let marginals = &mixed.marginals;
            for ((marginal, &(_, symbols)), &x) in marginals.iter().zip(&columns).zip(values) {
                cells.extend(match symbols {
                    0 => [marginal.mean(), marginal.residual(x)],
                    _ => [f64::NAN; 2],
                });
                cells.extend(has_jumps.then(|| marginal.jump(x)));
            }
            for (marginal, column) in
                marginals.iter().zip(&columns).filter(|(_, column)| column.1 > 0)
            {
                cells.extend(marginal.symbol_probabilities(column.1));
            }
        }
        cells
    });

    let [mut fitted, mut residuals, mut jumps, mut probabilities] =
        [columns.len(), columns.len(), (per_column - 2) * columns.len(), symbols]
            .map(|width| Mat::zeros(data.rows(), width));
    for (row, cells) in pieces.iter().flat_map(|piece| piece.chunks(width)).enumerate() {
        let (features, rest) = cells.split_at(per_column * columns.len());
        for (column, scores) in features.chunks(per_column).enumerate() {
            (fitted[(row, column)], residuals[(row, column)]) = (scores[0], scores[1]);
            if has_jumps {
                jumps[(row, column)] = scores[2];
            }
        }
        rest.iter().enumerate().for_each(|(symbol, &p)| probabilities[(row, symbol)] = p);
        let has_label = data.labels().is_some_and(|labels| labels[row].is_some());
        if (is_given[row] || data.is_blank(row)) && !has_label {
            // The row has probability 1, and anything else is rounding error.
            log_densities[row] = 0.0;
        } else if data.weight(row) == 0.0 && log_densities[row] == 0.0 {
            // A mixture reports 0 for an impossible row that has no weight.
            log_densities[row] = f64::NAN;
        }
    }
    Ok(RowScores { log_densities, fitted, residuals, jumps, probabilities })
}
