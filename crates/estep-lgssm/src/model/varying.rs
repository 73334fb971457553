//! Diffuse states, and entries that vary with time.

use estep_em::{Error, Position, Result};
use estep_kalman::Varying;

use super::equation::Equation;
use super::{Lgssm, LgssmField};

impl Lgssm {
    /// Gives these states an exact diffuse start: nothing is known of them before the first row.
    /// Their rows and columns of P become 0, and they are not learned, nor are their entries of μ.
    ///
    /// The log-likelihood is the limit of ln p + (d / 2) ln κ, if the states have variance κ and the
    /// data determine d combinations of them. It depends on their units, so a fit must hold their
    /// columns of A and C.
    pub fn diffuse(self, states: &[usize]) -> Result<Self> {
        self.with_more(states, [])
    }

    /// Lets an entry of A, Q, C or R vary with time: its value at each row is the input with this
    /// number. The A and Q of row t are those of the transition from xₜ₋₁ to xₜ. In Q and R, entry (j,
    /// i) takes the same value as (i, j).
    ///
    /// The field is then not learned. B and E, if there are any, still take the first U inputs.
    pub fn vary_entry(self, field: LgssmField, position: Position, input: usize) -> Result<Self> {
        self.with_more(&[], [Varying { field, position, input }])
    }

    /// [`Self::vary_entry`] for a whole field, row after row, from the inputs that begin at `first`.
    /// A diagonal R takes only its variances.
    pub fn vary(self, field: LgssmField, first: usize) -> Result<Self> {
        let [rows, columns] = self.sides(field);
        let is_diagonal = field.is_covariance() && self.factor(field).is_none();
        let positions = (0..rows).flat_map(|i| (0..columns).map(move |j| [i, j]));
        let entries = positions.filter(|[i, j]| !is_diagonal || i == j).zip(first..);
        self.with_more(&[], entries.map(|(position, input)| Varying { field, position, input }))
    }

    /// The model with further diffuse states and varying entries.
    pub(super) fn with_more(
        self,
        diffuse: &[usize],
        varying: impl IntoIterator<Item = Varying>,
    ) -> Result<Self> {
        let diffuse = [self.diffuse_states(), diffuse].concat();
        let varying = self.varying().iter().copied().chain(varying).collect();
        Self::build(self.system, diffuse, varying, self.structure)
    }

    pub(crate) fn diffuse_states(&self) -> &[usize] {
        &self.kalman.system().diffuse
    }

    pub(crate) fn varying(&self) -> &[Varying] {
        &self.kalman.system().varying
    }

    /// Whether no state is diffuse and no entry varies.
    pub fn is_constant(&self) -> bool {
        self.diffuse_states().is_empty() && self.varying().is_empty()
    }

    /// Refuses to learn what has no maximum, or what the statistics do not suffice for.
    pub(crate) fn require_learnable(&self) -> Result<()> {
        for field in [LgssmField::Transition, LgssmField::Observation] {
            let diffuse = self.diffuse_states();
            let positions =
                if diffuse.is_empty() { Vec::new() } else { self.free_entries(field).concat() };
            if let Some([_, state]) =
                positions.iter().find(|position| diffuse.contains(&position[1]))
            {
                let reason = format!(
                    "state {state} is diffuse, so its column must be held, or the likelihood has \
                     no maximum"
                );
                return Err(Error::parameter(field.name(), reason));
            }
        }
        for Equation { state, input, offset, noise } in
            [Equation::TRANSITION, Equation::OBSERVATION]
        {
            let mut fields = state.into_iter().chain(input).chain([offset]);
            if self.kalman.varies(noise)
                && let Some(field) = fields.find(|&field| self.is_free(field))
            {
                let reason = format!("it must be held while {} varies", noise.name());
                return Err(Error::parameter(field.name(), reason));
            }
        }
        Ok(())
    }
}
