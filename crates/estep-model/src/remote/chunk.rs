//! The worker's side of a remote fit.

use std::sync::{Mutex, PoisonError};

use estep_em::Plan;

use super::bytes::{seal, to_model, unseal};
use super::message::{Answer, Finding, Question};
use crate::sandwich::score_products;
use crate::{Data, Described, Model, Prepared, Result, Rows, Spec, Survey};

/// Rows that answer the questions of a [`Remote`](super::Remote). They are checked once, and packed
/// once for each shape of model in turn. A sequence must lie within one chunk, which may be empty.
pub struct Chunk {
    held: Option<Held>,
    number: usize,
}

struct Borrowed<'a> {
    data: Data<'a>,
    packed: Mutex<Option<(Spec, Prepared<'a>)>>,
}

self_cell::self_cell!(
    struct Held {
        owner: Rows,
        #[not_covariant]
        dependent: Borrowed,
    }
);

impl Chunk {
    /// The chunks of one fit need different numbers, in the order of their rows.
    pub fn new(rows: Rows, number: usize) -> Result<Self> {
        let hold = |rows| {
            Held::try_new(rows, |rows| {
                rows.data().map(|data| Borrowed { data, packed: Mutex::new(None) })
            })
        };
        Ok(Self { held: (!rows.is_empty()).then(|| hold(rows)).transpose()?, number })
    }

    /// The rows that it was given, if there were any.
    pub fn rows(&self) -> Option<&Rows> {
        self.held.as_ref().map(Held::borrow_owner)
    }

    /// Its share of the answer, which may be that the rows do not suit the model.
    pub fn answer(&self, question: &[u8]) -> Result<Vec<u8>> {
        let question = unseal(question)?;
        seal(&match &self.held {
            None => Answer::new(0, Ok(Finding::NoRows)),
            Some(held) => held.with_dependent(|_, rows| {
                Answer::new(rows.data.rows(), rows.find(question, self.number))
            }),
        })
    }
}

impl Borrowed<'_> {
    fn find(&self, question: Question, number: usize) -> Result<Finding> {
        match question {
            Question::Survey => Ok(Finding::Survey(Survey::of_chunk(self.data, number))),
            Question::Sample { model, fitted, rows, seed } => {
                let plan = Plan { model: &to_model(&model)?, fitted, rows, seed };
                plan.draw(self.data, number).map(Finding::Sample)
            }
            Question::ScoreProducts { pairs } => {
                let pair = |[below, above]: &[Vec<u8>; 2]| Ok([to_model(below)?, to_model(above)?]);
                let pairs = pairs.iter().map(pair).collect::<Result<Vec<_>>>()?;
                score_products(&pairs, self.data).map(Finding::ScoreProducts)
            }
            Question::Expect { model, temperature } => {
                let model = to_model(&model)?;
                let shape = Spec::of(&model.to_parameters())?;
                let slot = || self.packed.lock().unwrap_or_else(PoisonError::into_inner);
                let kept = slot().take().filter(|(spec, _)| *spec == shape);
                let prepared = kept.map_or_else(|| model.prepare(self.data), |kept| Ok(kept.1))?;
                let expectation = model.e_step(&prepared, temperature);
                *slot() = Some((shape, prepared));
                expectation.map(Finding::Expectation)
            }
        }
    }
}
