//! How a mixture divides the rows, and how well latent classes fit the table of answers.

use estep_mixture::family::BLOCK;
use estep_mixture::{Family, Mixture};
use estep_numeric::parallel;

use super::grid::Side;
use super::margin::Estimate;
use super::{Grid, Summary, fact};
use crate::{AnyFamily, Axis, Data, Domain, Model, Result};

/// The probabilities that one thread holds at a time.
const BATCH_NUMBERS: usize = 1 << 14;
/// The most cells in a table of answers. In a larger one nearly all are empty.
const MAX_CELLS: usize = 1 << 20;

const ABOUT: &str =
    "Rows are expected by their probabilities, and assigned to their likeliest state.";
const ABOUT_SUBJECTS: &str =
    "Subjects are expected by their probabilities, and assigned to their likeliest state.";

/// What the data say about the states of a mixture. Rows count by their weights, and blank ones not.
/// In a mixture by subject, subjects are counted in place of rows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Classes {
    /// Σₙ p(k | row n)
    pub expected: Vec<f64>,
    /// The rows whose likeliest state is k.
    pub assigned: Vec<f64>,
    /// The mean of p(k | row) over those; NaN if there are none.
    pub certainty: Vec<f64>,
    /// 1 + Σₙₖ p ln p / (N ln K): 1 if every row's state is certain, and 0 if no row tells.
    pub relative_entropy: f64,
    /// The fit to the table of answers, if all columns are nominal and nothing else bears on a row.
    pub table: Option<TableFit>,
}

/// The counts O of the patterns of answers, against the counts E that a model expects.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TableFit {
    /// E and O for each pattern that occurs.
    pub counts: Vec<[f64; 2]>,
    /// G² = 2 Σ O ln(O / E)
    pub deviance: f64,
    /// X² = Σ (O − E)² / E
    pub pearson: f64,
    /// The possible patterns, less 1, less the free parameters.
    pub degrees_of_freedom: i64,
}

impl Classes {
    pub(super) fn new(model: &Mixture<AnyFamily>, data: Data<'_>) -> Result<Self> {
        let (states, rows) = (model.states(), data.rows());
        // With lags or subjects, a row cannot be parted from those before it.
        let length = if model.family().lags() > 0 || model.is_by_subject() {
            rows
        } else {
            BLOCK.max(BATCH_NUMBERS / states)
        };
        let mut sums = parallel::sum(rows.div_ceil(length), |piece| match length < rows {
            true => tally(model, data.slice(piece * length..rows.min((piece + 1) * length))?),
            false => tally(model, data),
        })?;
        let mut next = || sums.remove(0);
        let (expected, assigned, assigned_mass, entropy) = (next(), next(), next(), next());
        let most = expected.iter().sum::<f64>() * (states as f64).ln();
        Ok(Self {
            certainty: assigned_mass.iter().zip(&assigned).map(|(sum, rows)| sum / rows).collect(),
            relative_entropy: if most > 0.0 {
                1.0 - entropy.iter().sum::<f64>() / most
            } else {
                1.0
            },
            table: TableFit::new(model, data),
            expected,
            assigned,
        })
    }

    pub(super) fn facts(&self) -> Vec<Vec<String>> {
        let entropy =
            format!("{:.4}, where 1 is a certain state for every row", self.relative_entropy);
        let mut facts =
            Vec::from_iter((self.expected.len() > 1).then(|| fact("relative entropy", entropy)));
        if let Some(TableFit { deviance, pearson, degrees_of_freedom, .. }) = self.table {
            let noun = if degrees_of_freedom == 1 { "degree" } else { "degrees" };
            facts.push(fact(
                "G²",
                format!("{deviance:.4} on {degrees_of_freedom} {noun} of freedom"),
            ));
            facts.push(fact("Pearson's X²", format!("{pearson:.4}")));
        }
        facts
    }
}

/// Four weighted sums for each state, where p is a row's posterior probability of that state: Σ p,
/// the number of rows assigned to it, Σ p over those rows, and −Σ p ln p.
fn tally(model: &Mixture<AnyFamily>, data: Data<'_>) -> Result<Vec<Vec<f64>>> {
    let (posterior, states) = (model.posterior(data)?, model.states());
    let [mut expected, mut assigned, mut assigned_mass, mut entropy] =
        [(); 4].map(|()| vec![0.0; states]);
    let weight = |row| if data.is_blank(row) { 0.0 } else { data.weight(row) };
    let mut weights: Vec<f64> = (0..data.rows()).map(weight).collect();
    for rows in data.sequences().filter(|_| model.is_by_subject()) {
        weights[rows]
            .iter_mut()
            .filter(|weight| **weight > 0.0)
            .skip(1)
            .for_each(|later| *later = 0.0);
    }
    let (mut likeliest, mut logs) = (vec![(0, 0.0); data.rows()], Vec::new());
    for k in 0..states {
        let column = posterior.col_as_slice(k);
        logs.clear();
        logs.extend(column.iter().map(|p| p.max(f64::MIN_POSITIVE)));
        estep_logspace::ln(&mut logs);
        let terms = weights.iter().zip(column).zip(&logs);
        (expected[k], entropy[k]) =
            terms.fold((0.0, 0.0), |sums, ((w, p), log)| (sums.0 + w * p, sums.1 - w * p * log));
        for (best, &p) in likeliest.iter_mut().zip(column) {
            *best = (if p > best.1 { k } else { best.0 }, p.max(best.1));
        }
    }
    for (weight, (k, p)) in weights.iter().zip(likeliest) {
        assigned[k] += weight;
        assigned_mass[k] += weight * p;
    }
    Ok(vec![expected, assigned, assigned_mass, entropy])
}

impl TableFit {
    fn new(model: &Mixture<AnyFamily>, data: Data<'_>) -> Option<Self> {
        let family = model.family();
        if !estep_family::parts::is_nominal(family)
            || data.input_columns() > 0
            || data.has_labels()
            || model.is_by_subject()
        {
            return None;
        }
        let sizes: Vec<usize> =
            (0..data.columns()).map(|j| family.symbols(j).unwrap_or(2)).collect();
        let cells = sizes.iter().try_fold(1, |cells: usize, &size| cells.checked_mul(size));
        let cells = cells.filter(|&cells| cells <= MAX_CELLS)?;

        let (mut counts, mut seen, mut patterns) = (vec![0.0; cells], Vec::new(), Vec::new());
        for row in (0..data.rows()).filter(|&row| data.weight(row) > 0.0 && !data.is_blank(row)) {
            // A row with a missing or fractional value belongs to no cell of the table, so there is
            // then no table.
            let place = |cell, (x, size): (&f64, &usize)| {
                (x.fract() == 0.0).then(|| cell * size + *x as usize)
            };
            let values = data.dense_row(row);
            let cell = values.iter().zip(&sizes).try_fold(0, place)?;
            if counts[cell] == 0.0 {
                seen.push(cell);
                patterns.extend(values);
            }
            counts[cell] += data.weight(row);
        }
        let logs = model.row_log_likelihoods(Data::from_rows(&patterns, sizes.len()).ok()?).ok()?;
        let (total, mut deviance, mut pearson) = (data.observations(), 0.0, 0.0);
        for (&cell, log) in seen.iter().zip(&logs) {
            let excess = (counts[cell] / total).ln() - log;
            deviance += 2.0 * counts[cell] * excess;
            // Σ (O − E)² / E = Σ O (O / E − 1), as both O and E add up to N.
            pearson += counts[cell] * excess.exp_m1();
        }
        let pair = |(&cell, log): (&usize, f64)| [total * log.exp(), counts[cell]];
        Some(Self {
            counts: seen.iter().zip(logs).map(pair).collect(),
            deviance: f64::max(deviance, 0.0),
            pearson: f64::max(pearson, 0.0),
            degrees_of_freedom: cells as i64 - 1 - model.parameters() as i64,
        })
    }
}

impl Summary {
    /// What the rows of [`Self::with_data`] say about the states, if the model is a mixture.
    pub fn classes(&self) -> Option<&Classes> {
        self.classes.as_ref()
    }

    pub(super) fn class_grid(&self) -> Option<Grid> {
        let classes = self.classes().filter(|_| self.sizes.states > 1)?;
        // The grid would show every digit in which two values that are nearly 1 differ.
        let certainty =
            Vec::from_iter(classes.certainty.iter().map(|&p| if p > 0.999995 { 1.0 } else { p }));
        let [expected, assigned, about] = match self.is_by_subject() {
            true => ["expected subjects", "assigned subjects", ABOUT_SUBJECTS],
            false => ["expected rows", "assigned rows", ABOUT],
        };
        let rows = [
            (expected, &classes.expected),
            (assigned, &classes.assigned),
            ("their mean probability", &certainty),
        ];
        let sides = [
            Side::new(None, rows.len(), &|row| rows[row].0.to_owned()),
            Side::new(Some(Axis::State), self.sizes.states, &|k| format!("state {k}")),
        ];
        let estimate = |row: usize, k: usize| Estimate::bare(rows[row].1[k]);
        Some(self.grid(("sizes", about, Domain::Positive), sides, &estimate))
    }
}
