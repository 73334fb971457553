//! A fit to rows that other processes hold. Each question goes as bytes to every [`Chunk`], and their
//! answers [`merge`] on the way back. The transport is yours.
//!
//! ```
//! use estep_model::remote::{Chunk, Remote, merge};
//! use estep_model::{Dataset, Em, Rows, Spec};
//!
//! let chunks = [
//!     Chunk::new(Rows::new(vec![0.0, 1.0, 2.0], 1), 0)?,
//!     Chunk::new(Rows::new(vec![9.0, 12.0, 11.0], 1), 1)?,
//! ];
//! let source = Remote::new(|question: &[u8]| {
//!     merge([chunks[0].answer(question)?, chunks[1].answer(question)?])
//! });
//! let fit = Spec::new("poisson-mixture".parse()?, 2).fit_on(&Dataset::of(&source)?, &Em::default())?;
//! assert!(fit.converged());
//! # Ok::<(), estep_model::Error>(())
//! ```

mod bytes;
mod chunk;
mod message;

use bytes::{from_model, seal, unseal};
pub use chunk::Chunk;
use estep_em::{Plan, Subsample};
use message::{Answer, Finding, Question, mismatch};

use crate::{AnyModel, Error, Expectation, Result, Source, Statistics, Survey};

/// A [`Source`] that asks by a function from bytes to bytes.
#[derive(Clone, Copy, Debug)]
pub struct Remote<F>(F);

impl<F: Fn(&[u8]) -> Result<Vec<u8>>> Remote<F> {
    /// `ask` returns the [`merge`] of every chunk's [`Chunk::answer`], or an [`Error::Source`] to
    /// end the fit. Errors about the data count the rows of all chunks as one table.
    pub fn new(ask: F) -> Self {
        Self(ask)
    }

    /// The [`crate::ScoreProducts`] of all the rows, for [`crate::Dataset::with_score_products`].
    pub fn score_products(&self, pairs: &[[AnyModel; 2]]) -> Result<Vec<f64>> {
        let pair = |[below, above]: &[AnyModel; 2]| Ok([from_model(below)?, from_model(above)?]);
        let pairs = pairs.iter().map(pair).collect::<Result<_>>()?;
        match self.ask(&Question::ScoreProducts { pairs })? {
            Finding::ScoreProducts(products) => Ok(products),
            _ => Err(mismatch()),
        }
    }

    fn ask(&self, question: &Question) -> Result<Finding> {
        match unseal::<Answer>(&self.0(&seal(question)?)?)?.into_finding()? {
            Finding::NoRows => Err(Error::Data("the data are empty".into())),
            finding => Ok(finding),
        }
    }
}

impl<F: Fn(&[u8]) -> Result<Vec<u8>> + Sync> Source<AnyModel> for Remote<F> {
    fn survey(&self) -> Result<Survey> {
        match self.ask(&Question::Survey)? {
            Finding::Survey(survey) => Ok(survey),
            _ => Err(mismatch()),
        }
    }

    fn sample(
        &self,
        &Plan { model, fitted, rows, seed }: &Plan<'_, AnyModel>,
    ) -> Result<Subsample> {
        match self.ask(&Question::Sample { model: from_model(model)?, fitted, rows, seed })? {
            Finding::Sample(sample) => Ok(sample),
            _ => Err(mismatch()),
        }
    }

    fn expect(&self, model: &AnyModel, temperature: f64) -> Result<Expectation<Statistics>> {
        match self.ask(&Question::Expect { model: from_model(model)?, temperature })? {
            Finding::Expectation(expectation) => Ok(expectation),
            _ => Err(mismatch()),
        }
    }
}

/// Answers to one question as one answer. They are added in the order given, which should be that
/// of their rows, so the same tree of merges always gives the same bits.
pub fn merge(answers: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<Vec<u8>> {
    let mut sum = Answer::new(0, Ok(Finding::NoRows));
    for answer in answers {
        sum = sum.followed_by(unseal(answer.as_ref())?);
    }
    seal(&sum)
}
