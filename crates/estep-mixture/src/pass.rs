//! A pass over the data in blocks and threads, with no rows × K matrix.

use std::ops::Range;
use std::slice;
use std::sync::{Mutex, PoisonError};

use estep_family::BLOCK;
use estep_family::parts::{Packed, Workspace, require_input_columns, softmax};
use estep_latent::rows_after_gaps;
use estep_logspace::strip;
use estep_numeric::parallel::{Pieces, Pool};
use estep_regression::parts::LogitBlock;

use crate::faer::Mat;
use crate::subjects::Subjects;
use crate::{Data, Error, Family, Logits, Merge, Mixture, Model, Result, Strip};

/// The least work, in CPU cycles, that is worth handing to another thread.
const PIECE_CYCLES: f64 = 3e5;

/// Data that are ready for a [`Mixture`]'s E-steps.
#[derive(Debug)]
pub struct MixtureData<'a, P> {
    pub(crate) data: Data<'a>,
    pub(crate) packed: Packed<P>,
    pub(crate) observations: f64,
    pub(crate) rows_after_gaps: usize,
    pub(crate) subjects: Option<Subjects>,
    /// How the blocks, or the batches of subjects, are divided among threads.
    pieces: Pieces,
    buffers: Pool<Responsibilities>,
}

/// The result of Bayes' rule on one block.
#[derive(Debug, Default)]
pub(crate) struct Responsibilities {
    pub(crate) rows: Range<usize>,
    pub(crate) workspace: Workspace,
    /// p(state | row), a strip per state.
    pub(crate) strips: Vec<Strip>,
    /// With subjects, the same at the lead row of each, and 0 at the others.
    pub(crate) at_leads: Vec<Strip>,
    /// ln p(row). With subjects, one row of each has ln p(all its rows), and the others 0.
    pub(crate) totals: Strip,
    /// The mixing proportions at each row, if they depend on covariates.
    pub(crate) weights: LogitBlock,
}

impl<'a, P: Default + Sync> MixtureData<'a, P> {
    pub(crate) fn new<F: Family<Packed = P>>(model: &Mixture<F>, data: Data<'a>) -> Result<Self> {
        let family = &model.family;
        require_input_columns(family, model.covariates(), data)?;
        if family.lags() > 0 && data.weights().is_some() {
            return Err(Error::Data("rows cannot have weights in a model with lags".into()));
        }
        // The work on a piece must also be large beside that of zeroing and merging its statistics.
        let stored = data.stored_cells() as f64 / (data.rows() as f64 * data.columns() as f64);
        let per_row = family.cost().per_row * if family.reads_sparse() { stored } else { 1.0 };
        let least_rows = (PIECE_CYCLES + 200.0 * family.parameters() as f64)
            / (per_row + 4.0 * family.states() as f64);
        let packed = Packed::new(family, data)?;
        let subjects =
            model.is_by_subject.then(|| Subjects::new(data, model.covariates())).transpose()?;
        let blocks = subjects.as_ref().map_or(data.rows().div_ceil(BLOCK), |all| all.batches.len());
        Ok(Self {
            data,
            packed,
            observations: model.observations(data),
            rows_after_gaps: rows_after_gaps(family, data),
            subjects,
            pieces: Pieces::new(blocks, (least_rows as usize).div_ceil(BLOCK)),
            buffers: Pool::default(),
        })
    }

    /// Folds the responsibilities of each block into a sum that starts from `zero`.
    pub(crate) fn sum<F: Family<Packed = P>, S: Merge + Send>(
        &self,
        model: &Mixture<F>,
        temperature: f64,
        zero: impl Fn() -> S + Sync,
        add: impl Fn(&mut S, &mut Responsibilities) -> Result<()> + Sync,
    ) -> Result<S> {
        self.pieces.sum(|indices| {
            self.buffers.with(|block| {
                let mut sum = zero();
                block.strips.resize(model.states(), Strip::default());
                for index in indices {
                    if let Some(subjects) = &self.subjects {
                        let add = |block: &mut Responsibilities| add(&mut sum, block);
                        self.pass_batch(model, temperature, (subjects, index), block, add)?;
                    } else {
                        block.select(index * BLOCK..self.data.rows().min((index + 1) * BLOCK));
                        self.set_log_densities(model, block);
                        block.apply_bayes_rule(model, temperature, self.data, None);
                        add(&mut sum, block)?;
                    }
                }
                Ok(sum)
            })
        })
    }

    /// Shows `visit` the responsibilities of each block of one batch of subjects.
    fn pass_batch<F: Family<Packed = P>>(
        &self,
        model: &Mixture<F>,
        temperature: f64,
        (subjects, batch): (&Subjects, usize),
        block: &mut Responsibilities,
        mut visit: impl FnMut(&mut Responsibilities) -> Result<()>,
    ) -> Result<()> {
        let rows = subjects.rows_of(batch);
        // A subject that is longer than a block takes a pass of its own to add up its rows.
        let sums = (rows.len() > BLOCK).then(|| self.summed_log_densities(model, &rows, block));
        for rows in blocks(&rows) {
            block.select(rows.clone());
            if let Some(sums) = &sums {
                self.packed.classify(self.data, &mut block.workspace);
                block.strips.iter_mut().zip(sums).for_each(|(strip, &sum)| strip.fill(sum));
            } else {
                self.set_log_densities(model, block);
                subjects.pool(batch, &mut block.strips);
            }
            let leads = &subjects.leads[rows.clone()];
            block.apply_bayes_rule(model, temperature, self.data, Some(leads));
            block.excuse_weightless_rows(self.data, model.weights());
            let totals = [block.totals.clone()];
            subjects.keep_leads(rows, &totals, slice::from_mut(&mut block.totals));
            visit(block)?;
        }
        Ok(())
    }

    fn set_log_densities<F: Family<Packed = P>>(
        &self,
        model: &Mixture<F>,
        block: &mut Responsibilities,
    ) {
        self.packed.log_densities(
            &model.family,
            self.data,
            &mut block.workspace,
            &mut block.strips,
        );
    }

    /// ln p(rows | state) for each state.
    fn summed_log_densities<F: Family<Packed = P>>(
        &self,
        model: &Mixture<F>,
        rows: &Range<usize>,
        block: &mut Responsibilities,
    ) -> Vec<f64> {
        let mut sums = vec![0.0; model.states()];
        for rows in blocks(rows) {
            block.select(rows.clone());
            self.set_log_densities(model, block);
            for (total, strip) in sums.iter_mut().zip(&mut block.strips) {
                strip.clear_tail(rows.len());
                *total += strip::sum(strip, rows.len());
            }
        }
        sums
    }

    /// Shows `visit` each block's rows, responsibilities and log-likelihoods, in no fixed order.
    pub(crate) fn visit<F: Family<Packed = P>>(
        &self,
        model: &Mixture<F>,
        temperature: f64,
        visit: impl FnMut(Range<usize>, &[Strip], &Strip) + Send,
    ) -> Result<()> {
        let visit = Mutex::new(visit);
        self.sum(
            model,
            temperature,
            || (),
            |(), block| {
                block.excuse_weightless_rows(self.data, model.weights());
                block.require_possible()?;
                visit.lock().unwrap_or_else(PoisonError::into_inner)(
                    block.rows.clone(),
                    &block.strips,
                    &block.totals,
                );
                Ok(())
            },
        )
    }

    pub(crate) fn posterior<F: Family<Packed = P>>(&self, model: &Mixture<F>) -> Result<Mat<f64>> {
        let mut posterior = Mat::zeros(self.data.rows(), model.states());
        self.visit(model, 1.0, |rows, strips, _| {
            for (state, strip) in strips.iter().enumerate() {
                posterior.col_as_slice_mut(state)[rows.clone()]
                    .copy_from_slice(&strip[..rows.len()]);
            }
        })?;
        Ok(posterior)
    }
}

fn blocks(rows: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(BLOCK).map(move |first| first..rows.end.min(first + BLOCK))
}

impl Responsibilities {
    fn select(&mut self, rows: Range<usize>) {
        self.workspace.select(rows.clone());
        self.rows = rows;
    }

    /// Turns the log-densities in the strips into responsibilities. Each row takes the covariates of its
    /// lead row, if there are `leads`.
    fn apply_bayes_rule<F: Family>(
        &mut self,
        model: &Mixture<F>,
        temperature: f64,
        data: Data<'_>,
        leads: Option<&[usize]>,
    ) {
        let log_weights = match &model.logits {
            None => model.weights.logs(),
            Some(logits) => {
                logits.evaluate(data, leads.unwrap_or(self.workspace.indices()), &mut self.weights);
                Logits::add_logs(&self.weights, &mut self.strips);
                &vec![0.0; model.states()]
            }
        };
        softmax(&mut self.strips, log_weights, temperature, self.rows.len(), &mut self.totals);
    }

    /// A row of weight 0 took no part in the fit, so it may be impossible. It then counts as blank.
    fn excuse_weightless_rows(&mut self, data: Data<'_>, weights: &[f64]) {
        let row_weights = data.weights().map_or(&[][..], |all| &all[self.rows.clone()]);
        for (slot, &row_weight) in row_weights.iter().enumerate() {
            if row_weight == 0.0 && !self.totals[slot].is_finite() {
                self.totals[slot] = 0.0;
                self.strips
                    .iter_mut()
                    .zip(weights)
                    .for_each(|(strip, &weight)| strip[slot] = weight);
            }
        }
    }

    pub(crate) fn require_possible(&self) -> Result<()> {
        match self.totals[..self.rows.len()].iter().position(|total| !total.is_finite()) {
            Some(slot) => Err(Error::Impossible { row: self.rows.start + slot }),
            None => Ok(()),
        }
    }
}
