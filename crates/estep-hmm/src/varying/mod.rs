//! Inference when every row has transitions of its own, from its covariates.
//!
//! The transitions of a block are worked out in vectors, and the `recursion` then takes one row at a
//! time. Runs of whole sequences go to threads.

mod recursion;

use std::sync::{Mutex, PoisonError};

use estep_family::parts::Workspace;
use estep_numeric::parallel;
use estep_regression::parts::LogitBlock;
use recursion::{Arithmetic, Recursion};

use crate::em::FROZEN;
use crate::evidence::Evidence;
use crate::faer::Mat;
use crate::{Chain, Data, Logits, Merge, Result, Strip};

/// Transitions, and the rows whose covariates they depend on.
#[derive(Clone, Copy)]
pub(crate) struct Varying<'a> {
    pub(crate) logits: &'a Logits,
    pub(crate) data: Data<'a>,
}

/// The posterior of a block of rows. The tails of its strips are clear.
#[derive(Debug, Default)]
pub(crate) struct Expected {
    /// It has the rows selected.
    pub(crate) workspace: Workspace,
    pub(crate) transitions: LogitBlock,
    /// p(sₜ = j), a strip for each j.
    pub(crate) states: Vec<Strip>,
    /// p(sₜ₋₁ = i, sₜ = j), in strip i K + j.
    pub(crate) moves: Vec<Strip>,
    /// The expected number of sequences that start in each state.
    pub(crate) initial: Vec<f64>,
}

type Sink<'a, S> = dyn Fn(&mut S, &mut Expected) + Sync + 'a;

impl<'a> Varying<'a> {
    /// The logits, and the inputs of one row.
    pub(crate) fn at(self, row: usize) -> (&'a Logits, &'a [f64]) {
        (self.logits, self.data.input(row))
    }

    /// T ln Σₛ p(x, s)^(1/T)
    pub(crate) fn objective(
        self,
        chain: &Chain,
        evidence: Evidence<'_>,
        temperature: f64,
    ) -> Result<f64> {
        Ok(self.run(chain, evidence, temperature, &|| (), None)?.0)
    }

    /// The objective, and the sum that `add` makes of each block.
    pub(crate) fn expect<S: Merge + Send>(
        self,
        chain: &Chain,
        evidence: Evidence<'_>,
        temperature: f64,
        zero: &(dyn Fn() -> S + Sync),
        add: &Sink<'_, S>,
    ) -> Result<(f64, S)> {
        self.run(chain, evidence, temperature, zero, Some(add))
    }

    /// The rows × K posteriors.
    pub(crate) fn smooth(self, chain: &Chain, evidence: Evidence<'_>) -> Result<Mat<f64>> {
        let mut posterior = Mat::zeros(evidence.timeline.rows, chain.states());
        self.visit(chain, evidence, 1.0, &mut |row, state, p| posterior[(row, state)] = p)?;
        Ok(posterior)
    }

    /// The most probable path, and its ln p(x, s).
    pub(crate) fn viterbi(
        self,
        chain: &Chain,
        evidence: Evidence<'_>,
    ) -> Result<(Vec<usize>, f64)> {
        let mut path = vec![0; evidence.timeline.rows];
        let log_joint =
            self.visit(chain, evidence, 0.0, &mut |row, state, p| path[row] += state * p as usize)?;
        Ok((path, log_joint))
    }

    /// Shows `visit` each row and state with its posterior, and returns the objective.
    fn visit(
        self,
        chain: &Chain,
        evidence: Evidence<'_>,
        temperature: f64,
        visit: &mut (dyn FnMut(usize, usize, f64) + Send),
    ) -> Result<f64> {
        let visit = Mutex::new(visit);
        let add = |(): &mut (), block: &mut Expected| {
            let mut visit = visit.lock().unwrap_or_else(PoisonError::into_inner);
            for (state, strip) in block.states.iter().enumerate() {
                let rows = block.workspace.indices().iter().zip(strip.iter());
                rows.for_each(|(&row, &p)| visit(row, state, p));
            }
        };
        Ok(self.expect(chain, evidence, temperature, &|| (), &add)?.0)
    }

    fn run<S: Merge + Send>(
        self,
        chain: &Chain,
        evidence: Evidence<'_>,
        temperature: f64,
        zero: &(dyn Fn() -> S + Sync),
        sink: Option<&Sink<'_, S>>,
    ) -> Result<(f64, S)> {
        let groups = &evidence.timeline.groups;
        let exact =
            if temperature < FROZEN { Arithmetic::Best } else { Arithmetic::Logs(temperature) };
        parallel::sum(groups.len(), |group| {
            evidence.timeline.buffers.with(|buffers| {
                let (rows, mut sum) = (groups[group].clone(), zero());
                let mut recursion = Recursion {
                    varying: self,
                    evidence,
                    chain,
                    rows,
                    arithmetic: if temperature == 1.0 { Arithmetic::Scaled } else { exact },
                    alphas: &mut buffers.alphas,
                    block: &mut buffers.expected,
                };
                let objective =
                    recursion.forward().or_else(|error| match recursion.arithmetic {
                        Arithmetic::Scaled => {
                            recursion.arithmetic = exact;
                            recursion.forward()
                        }
                        _ => Err(error),
                    })?;
                if let Some(sink) = sink {
                    recursion.backward(&mut |block| sink(&mut sum, block));
                }
                Ok((objective, sum))
            })
        })
    }
}
