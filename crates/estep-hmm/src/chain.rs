//! The Markov chain of the states, and its inference on a table of log-densities.

use estep_em::faer::{Mat, MatRef};
use estep_em::rand::RngExt;
use estep_em::{Error, Random, Result};
use estep_family::parts::Stochastic;
use estep_markov::{Evidence, Table, Transitions};

/// p(s₁) and p(sₜ | sₜ₋₁).
///
/// Its inference takes one sequence as a rows × K table of ln p(xₜ | sₜ = k), from any source. The
/// crate `estep-markov` does the same on plain slices, and builds much faster.
///
/// ```
/// use estep_hmm::{Chain, faer::mat};
///
/// let chain = Chain::new(&[0.5, 0.5], mat![[0.9, 0.1], [0.1, 0.9]])?;
/// let table = mat![[-1.0, -5.0], [-2.0, -1.5], [-1.0, f64::NEG_INFINITY]];
/// assert_eq!(chain.viterbi(table.as_ref())?, [0, 0, 0]);
/// assert!(chain.smooth(table.as_ref())?[(1, 0)] > chain.filter(table.as_ref())?[(1, 0)]);
/// # Ok::<(), estep_hmm::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Chain {
    pub(crate) initial: Stochastic,
    pub(crate) transitions: Stochastic,
}

impl Chain {
    /// The most states. Their transitions take 128 MiB, and an update holds several such matrices.
    pub const MAX_STATES: usize = estep_markov::Chain::MAX_STATES;

    /// From K initial probabilities and K × K transitions, with a row for each state that is left.
    pub fn new(initial: &[f64], transitions: Mat<f64>) -> Result<Self> {
        let (states, (rows, columns)) = (initial.len(), transitions.shape());
        estep_markov::Chain::require_room(states)?;
        let initial = Stochastic::new("initial", MatRef::from_row_major_slice(initial, 1, states))?;
        if (rows, columns) != (states, states) {
            let reason =
                format!("the matrix is {rows} by {columns}, but `initial` has {states} states");
            return Err(Error::parameter("transitions", reason));
        }
        Ok(Self { initial, transitions: Stochastic::new("transitions", transitions.as_ref())? })
    }

    /// The number of states, K.
    pub fn states(&self) -> usize {
        self.initial().len()
    }

    /// p(s₁)
    pub fn initial(&self) -> &[f64] {
        self.initial.values()
    }

    /// Entry (i, j) is p(sₜ = j | sₜ₋₁ = i).
    pub fn transitions(&self) -> MatRef<'_, f64> {
        self.transitions.matrix()
    }

    /// ln p(x₁..x_T)
    pub fn log_likelihood(&self, table: MatRef<'_, f64>) -> Result<f64> {
        self.borrowed()?.log_likelihood(&evidence(table)?)
    }

    /// The rows × K probabilities p(sₜ | x₁..xₜ).
    pub fn filter(&self, table: MatRef<'_, f64>) -> Result<Mat<f64>> {
        filter(self.borrowed()?, &evidence(table)?)
    }

    /// The rows × K probabilities p(sₜ | x₁..x_T).
    pub fn smooth(&self, table: MatRef<'_, f64>) -> Result<Mat<f64>> {
        smooth(self.borrowed()?, &evidence(table)?)
    }

    /// The most probable path.
    pub fn viterbi(&self, table: MatRef<'_, f64>) -> Result<Vec<usize>> {
        Ok(self.borrowed()?.viterbi(&evidence(table)?)?.states)
    }

    fn borrowed(&self) -> Result<estep_markov::Chain<'_>> {
        estep_markov::Chain::new(self.initial(), Transitions::Constant(self.transitions.values()))
    }
}

fn evidence(table: MatRef<'_, f64>) -> Result<Table<'_>> {
    Table::from_fn(table.nrows(), table.ncols(), move |row, state| table[(row, state)])
}

pub(crate) fn filter(chain: estep_markov::Chain<'_>, evidence: &dyn Evidence) -> Result<Mat<f64>> {
    let mut table = Mat::zeros(evidence.sequences().rows(), chain.states());
    chain.filter_into(evidence, &mut table.as_mut()).map(|_| table)
}

pub(crate) fn sample_paths(
    chain: estep_markov::Chain<'_>,
    evidence: &dyn Evidence,
    draws: usize,
    random: &mut Random,
) -> Result<Vec<usize>> {
    chain.sample_paths(evidence, draws, &mut || random.random())
}

pub(crate) fn smooth(chain: estep_markov::Chain<'_>, evidence: &dyn Evidence) -> Result<Mat<f64>> {
    let mut table = Mat::zeros(evidence.sequences().rows(), chain.states());
    chain.smooth_into(evidence, &mut table.as_mut()).map(|_| table)
}
