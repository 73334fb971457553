//! Diffuse states, and entries that vary with time.

use std::borrow::Cow;
use std::sync::Arc;

use estep_em::{Error, Part, Position, Result};

use super::field::Equation;
use super::{Lgssm, LgssmField, Noise};

/// An entry whose value at each row is one of that row's inputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Varying {
    pub(crate) field: LgssmField,
    pub(crate) position: Position,
    pub(crate) input: usize,
}

/// The most inputs that entries may be read from.
const MOST_INPUTS: usize = 1 << 20;

impl Lgssm {
    /// Gives these states an exact diffuse start: nothing is known of them before the first row.
    /// Their rows and columns of P become 0, and they are not learned, nor are their entries of μ.
    ///
    /// The log-likelihood is the limit of ln p + (d / 2) ln κ, if the states have variance κ and the
    /// data determine d combinations of them. It depends on their units, so a fit must hold their
    /// columns of A and C.
    pub fn diffuse(self, states: &[usize]) -> Result<Self> {
        let (mut system, mut structure) = (self.system.clone(), self.structure.clone());
        if let Some(state) = states.iter().find(|&&state| state >= self.states()) {
            return Err(Error::parameter("diffuse", format!("there is no state {state}")));
        }
        for &state in states {
            system.initial_covariance.row_mut(state).fill(0.0);
            system.initial_covariance.col_mut(state).fill(0.0);
        }
        let diffuse = &mut Arc::make_mut(&mut structure).diffuse;
        *diffuse =
            (0..self.states()).filter(|i| diffuse.contains(i) || states.contains(i)).collect();
        Ok(Self { structure, ..self.with_system(system)? })
    }

    /// Lets an entry of A, Q, C or R vary with time: its value at each row is the input with this
    /// number. A row's A and Q lead into it. In Q and R the entry's mirror image goes with it.
    ///
    /// The field is then not learned. B and E, if there are any, take the first U inputs as ever.
    pub fn vary_entry(
        mut self,
        field: LgssmField,
        position: Position,
        input: usize,
    ) -> Result<Self> {
        use LgssmField::{Observation, ObservationNoise, Transition, TransitionNoise};
        let refuse = |reason: &str| Err(Error::parameter(field.name(), reason));
        self.require_positions(field, &[position])?;
        match (field, &self.system.observation_noise) {
            _ if input >= MOST_INPUTS => return refuse("it varies with an input that cannot be"),
            (ObservationNoise, Noise::Spherical(_)) if self.columns() > 1 => {
                return refuse("to vary, it must be diagonal or full");
            }
            (ObservationNoise, Noise::Diagonal(_)) if position[0] != position[1] => {
                return refuse("it is diagonal, so only its variances can vary");
            }
            (Transition | TransitionNoise | Observation | ObservationNoise, _) => {}
            _ => return refuse("only A, Q, C and R can vary; give the others inputs"),
        }
        let structure = Arc::make_mut(&mut self.structure);
        structure.varying.retain(|own| (own.field, own.position) != (field, position));
        structure.varying.push(Varying { field, position, input });
        structure.varies[field as usize] = true;
        structure.inputs = structure.inputs.max(input + 1);
        Ok(self)
    }

    /// [`Self::vary_entry`] for a whole field, row after row, from the inputs that begin at `first`.
    /// A diagonal R takes only its variances.
    pub fn vary(self, field: LgssmField, first: usize) -> Result<Self> {
        let [rows, columns] = self.sides(field);
        let is_diagonal = field.is_covariance() && self.factor(field).is_none();
        let positions = (0..rows).flat_map(|i| (0..columns).map(move |j| [i, j]));
        let mut own = positions.filter(|[i, j]| !is_diagonal || i == j).zip(first..);
        own.try_fold(self, |model, (position, input)| model.vary_entry(field, position, input))
    }

    /// Whether no state is diffuse and no entry varies. Only such a model reuses its covariances.
    pub fn is_constant(&self) -> bool {
        self.structure.diffuse.is_empty() && self.structure.varying.is_empty()
    }

    /// The model at a row with these inputs. An error is about row 0.
    pub(crate) fn at(&self, inputs: &[f64]) -> Result<Cow<'_, Self>> {
        let varying = &self.structure.varying;
        if varying.is_empty() {
            return Ok(Cow::Borrowed(self));
        }
        let mut system = self.system.clone();
        varying.iter().for_each(|own| system.set(own.field, own.position, inputs[own.input]));
        Self::new(system).map(Cow::Owned).map_err(|error| {
            let is_named = |own: &&Varying| {
                matches!(error, Error::Parameter { field, .. } if field == own.field.name())
            };
            let part = Part::Input(varying.iter().find(is_named).unwrap_or(&varying[0]).input);
            Error::Value { row: 0, part, reason: error.to_string() }
        })
    }

    /// Refuses to learn what has no maximum, or what the statistics do not suffice for.
    pub(crate) fn require_learnable(&self) -> Result<()> {
        for field in [LgssmField::Transition, LgssmField::Observation] {
            let diffuse = &self.structure.diffuse;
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
            if self.structure.varies[noise as usize]
                && let Some(field) = fields.find(|&field| self.is_free(field))
            {
                let reason = format!("it must be held while {} varies", noise.name());
                return Err(Error::parameter(field.name(), reason));
            }
        }
        Ok(())
    }
}
