//! Subjects: sequences whose rows all share one class.
//!
//! For a subject with the rows x₁, .., xₙ, p(class k | rows) ∝ πₖ Πᵢ p(xᵢ | k). So each row's
//! log-densities are replaced by their sum over its subject, and Bayes' rule is that of any mixture.

use std::ops::Range;

use estep_family::BLOCK;
use estep_family::parts::conditioned;

use crate::{Data, Error, Part, Result, Strip};

/// The subjects of some data.
#[derive(Debug)]
pub(crate) struct Subjects {
    /// The rows of each.
    rows: Vec<Range<usize>>,
    /// For each row, the row that stands for its subject: see [`lead`].
    pub(crate) leads: Vec<usize>,
    /// Runs of subjects that fit into one block together. A longer subject is alone.
    pub(crate) batches: Vec<Range<usize>>,
}

/// Whether a row has a value or a label.
pub(crate) fn is_informative(data: Data<'_>, row: usize) -> bool {
    !data.is_blank(row) || data.labels().is_some_and(|labels| labels[row].is_some())
}

/// The *lead row* of a subject, which gives it its weight and covariates: the first that is informative.
fn lead(data: Data<'_>, rows: Range<usize>) -> usize {
    rows.clone().find(|&row| is_informative(data, row)).unwrap_or(rows.start)
}

/// The total weight of the subjects that have a value beyond their first `lags` rows.
pub(crate) fn observations(data: Data<'_>, lags: usize) -> f64 {
    let is_given: Vec<bool> = conditioned(data, lags).collect();
    let counted = |mut rows: Range<usize>| rows.find(|&row| !is_given[row] && !data.is_blank(row));
    data.sequences().filter_map(counted).map(|row| data.weight(row)).sum()
}

/// The error for a part of a row that differs from the earlier rows of its subject.
pub(crate) fn varies(row: usize, part: Part) -> Error {
    let reason =
        "it differs from an earlier row of the same subject, but it must be the same in all";
    Error::Value { row, part, reason: reason.into() }
}

/// Refuses a weight, a label or one of the last `covariates` inputs that varies among the `rows` of a
/// subject.
pub(crate) fn require_constant(
    data: Data<'_>,
    rows: Range<usize>,
    covariates: usize,
) -> Result<()> {
    let (lead, mut known) = (lead(data, rows.clone()), None);
    for row in rows.filter(|&row| is_informative(data, row)) {
        let label = data.labels().and_then(|labels| labels[row]);
        if label.is_some_and(|label| label != *known.get_or_insert(label)) {
            return Err(varies(row, Part::Label));
        }
        if data.weight(row) != data.weight(lead) {
            return Err(varies(row, Part::Weight));
        }
        let mut inputs = data.input_columns() - covariates..data.input_columns();
        if let Some(input) = inputs.find(|&j| data.input(row)[j] != data.input(lead)[j]) {
            return Err(varies(row, Part::Input(input)));
        }
    }
    Ok(())
}

impl Subjects {
    /// The sequences of data that have so many `covariates`.
    pub(crate) fn new(data: Data<'_>, covariates: usize) -> Result<Self> {
        let rows: Vec<Range<usize>> = data.sequences().collect();
        let (mut leads, mut batches) =
            (Vec::with_capacity(data.rows()), Vec::<Range<usize>>::new());
        for (subject, its_rows) in rows.iter().enumerate() {
            require_constant(data, its_rows.clone(), covariates)?;
            leads.resize(its_rows.end, lead(data, its_rows.clone()));
            match batches.last_mut() {
                Some(batch) if its_rows.end - rows[batch.start].start <= BLOCK => batch.end += 1,
                _ => batches.push(subject..subject + 1),
            }
        }
        Ok(Self { rows, leads, batches })
    }

    /// The rows of a batch.
    pub(crate) fn rows_of(&self, batch: usize) -> Range<usize> {
        let subjects = &self.rows[self.batches[batch].clone()];
        subjects[0].start..subjects[subjects.len() - 1].end
    }

    /// Gives each row of a batch that fits in a block the sum over its subject, in each strip.
    pub(crate) fn pool(&self, batch: usize, strips: &mut [Strip]) {
        let subjects = &self.rows[self.batches[batch].clone()];
        for rows in subjects {
            let slots = rows.start - subjects[0].start..rows.end - subjects[0].start;
            for strip in strips.iter_mut() {
                let cells = &mut strip[slots.clone()];
                cells.fill(cells.iter().sum());
            }
        }
    }

    /// Sets each strip of `kept` to that of `strips` at the lead rows among these `rows`, and to 0 elsewhere.
    /// A sum over it then counts each subject once.
    pub(crate) fn keep_leads(&self, rows: Range<usize>, strips: &[Strip], kept: &mut [Strip]) {
        kept.iter_mut().for_each(|kept| kept.fill(0.0));
        let first = self.rows.partition_point(|subject| subject.end <= rows.start);
        let subjects = self.rows[first..].iter().take_while(|subject| subject.start < rows.end);
        let leads = subjects.map(|subject| self.leads[subject.start]);
        for slot in leads.filter(|lead| rows.contains(lead)).map(|lead| lead - rows.start) {
            kept.iter_mut().zip(strips).for_each(|(kept, strip)| kept[slot] = strip[slot]);
        }
    }
}
