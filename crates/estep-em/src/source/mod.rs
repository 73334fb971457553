//! Where the rows are: in memory, in chunks on disk, or on other machines.

mod subsample;

pub use subsample::{Plan, Subsample};

use crate::{Error, Expectation, Problem, Result, Rows, Start, Survey};

/// The three passes over the data that a fit needs. The result of each can be computed for each chunk
/// separately, and then merged.
///
/// The methods are called from one thread at a time. An error that is [`Error::Source`] ends the fit.
pub trait Source<M: Start>: Sync {
    /// The merged [`Survey::of_chunk`] of every chunk.
    fn survey(&self) -> Result<Survey>;

    /// The merged [`Plan::draw`] of every chunk.
    fn sample(&self, plan: &Plan<'_, M>) -> Result<Subsample>;

    /// The merged [`crate::Model::expectation`] of every chunk.
    fn expect(&self, model: &M, temperature: f64) -> Result<Expectation<M::Statistics>>;
}

impl<M: Start> Source<M> for Problem<'_, '_, M> {
    fn survey(&self) -> Result<Survey> {
        Ok(Survey::of_chunk(self.data, 0))
    }

    fn sample(&self, plan: &Plan<'_, M>) -> Result<Subsample> {
        plan.draw(self.data, 0)
    }

    fn expect(&self, model: &M, temperature: f64) -> Result<Expectation<M::Statistics>> {
        model.e_step(self.prepared, temperature)
    }
}

/// A [`Source`] that reads one chunk at a time, and reads them again for each pass.
/// A sequence must lie within one chunk.
#[derive(Clone, Copy, Debug)]
pub struct Chunks<F> {
    count: usize,
    read: F,
}

impl<F: Fn(usize) -> Result<Rows>> Chunks<F> {
    /// The chunks `read(0)`, .., `read(count − 1)`. Some may be empty.
    pub fn new(count: usize, read: F) -> Self {
        Self { count, read }
    }

    /// The merged answers of the chunks. Errors count the rows of all chunks as one table.
    fn fold<T>(
        &self,
        ask: impl Fn(crate::Data<'_>, usize) -> Result<T>,
        merge: impl Fn(&mut T, T) -> Result<()>,
    ) -> Result<T> {
        let (mut sum, mut first) = (None, 0);
        for number in 0..self.count {
            let rows = (self.read)(number)?;
            if rows.is_empty() {
                continue;
            }
            let answer = rows.data().and_then(|data| Ok((ask(data, number)?, data.rows())));
            let (answer, count) = answer.map_err(|error| error.after_rows(first))?;
            first += count;
            match &mut sum {
                Some(sum) => merge(sum, answer)?,
                None => sum = Some(answer),
            }
        }
        sum.ok_or_else(|| Error::Data("the data are empty".into()))
    }
}

impl<M: Start, F: Fn(usize) -> Result<Rows> + Sync> Source<M> for Chunks<F> {
    fn survey(&self) -> Result<Survey> {
        self.fold(|chunk, number| Ok(Survey::of_chunk(chunk, number)), Survey::merge)
    }

    fn sample(&self, plan: &Plan<'_, M>) -> Result<Subsample> {
        self.fold(|chunk, number| plan.draw(chunk, number), merge)
    }

    fn expect(&self, model: &M, temperature: f64) -> Result<Expectation<M::Statistics>> {
        self.fold(|chunk, _| model.expectation(chunk, temperature), merge)
    }
}

fn merge<T: crate::Merge>(sum: &mut T, term: T) -> Result<()> {
    sum.merge(term);
    Ok(())
}
