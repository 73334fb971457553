//! Single entries that are held or shared, as in MARSS, and the free parameters that remain.

use estep_em::{Error, Position, Result, Ties};
use faer::MatRef;

use super::{Lgssm, LgssmField, Noise, System};

/// The most coefficients of one equation that are solved for jointly, when entries are held or shared.
/// The cost is the cube of their number.
const MOST_COUPLED: usize = 2000;

/// A part of a covariance that is learned apart from the rest.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Block {
    /// Any covariance among these variables.
    Matrix(Vec<usize>),
    /// One variance for all these variables, which are uncorrelated.
    Variance(Vec<usize>),
}

impl Block {
    /// Writes its covariance, which for a variance is 1 × 1.
    pub(crate) fn set(&self, system: &mut System, field: LgssmField, covariance: MatRef<'_, f64>) {
        match self {
            Self::Variance(variables) => {
                variables.iter().for_each(|&i| system.set(field, [i, i], covariance[(0, 0)]))
            }
            Self::Matrix(variables) => {
                for (a, b) in (0..variables.len()).flat_map(|a| (0..=a).map(move |b| (a, b))) {
                    system.set(field, [variables[a], variables[b]], covariance[(a, b)]);
                }
            }
        }
    }
}

impl Lgssm {
    /// Holds some entries of a field at their values. Those of a vector are in column 0.
    ///
    /// In Q and R, variables that are linked by covariances other than a held 0 form a block, which
    /// must be held or learned as a whole.
    pub fn fix_entries(self, field: LgssmField, positions: &[Position]) -> Result<Self> {
        let mut ties = self.ties(field).clone();
        ties.fixed.extend(positions);
        self.with_ties(field, ties)
    }

    /// Holds all but the diagonal of a square field. That keeps a diagonal Q diagonal.
    pub fn fix_off_diagonal(self, field: LgssmField) -> Result<Self> {
        let positions: Vec<Position> = Ties::off_diagonal(self.sides(field)[0]).collect();
        self.fix_entries(field, &positions)
    }

    /// Learns some entries of a field as one number. They must be equal already. In Q and R they
    /// must be the variances of uncorrelated variables.
    pub fn share(self, field: LgssmField, positions: &[Position]) -> Result<Self> {
        let mut ties = self.ties(field).clone();
        ties.shared.push(positions.to_vec());
        self.with_ties(field, ties)
    }

    pub(crate) fn ties(&self, field: LgssmField) -> &Ties {
        &self.structure.ties[field as usize]
    }

    /// Whether a field is learned, but with some entries held or shared.
    pub(crate) fn is_tied(&self, field: LgssmField) -> bool {
        self.is_free(field) && !self.ties(field).is_empty()
    }

    pub(crate) fn with_ties(mut self, field: LgssmField, mut ties: Ties) -> Result<Self> {
        let refuse = |reason: String| Err(Error::parameter(field.name(), reason));
        if ties.is_empty() {
            return Ok(self);
        }
        if field == LgssmField::InitialCovariance {
            return refuse("it is held whole or not at all".into());
        }
        if field.is_covariance() {
            ties.fixed.extend(ties.fixed.clone().into_iter().map(|[i, j]| [j, i]));
        }
        ties.fixed.sort_unstable();
        ties.fixed.dedup();
        let mut all = [ties.fixed.clone(), ties.shared.concat()].concat();
        all.sort_unstable();
        self.require_positions(field, &all)?;
        if let Some([[i, j], _]) = all.array_windows().find(|[a, b]| a == b) {
            return refuse(format!("entry ({i}, {j}) is shared twice, or both shared and held"));
        }
        for set in &ties.shared {
            let differs =
                |position: &&Position| self.entry(field, **position) != self.entry(field, set[0]);
            if let Some([i, j]) = set.iter().find(differs) {
                return refuse(format!(
                    "entry ({i}, {j}) differs from those that it is shared with"
                ));
            }
        }
        ties.shared.retain(|set| set.len() > 1);
        std::sync::Arc::make_mut(&mut self.structure).ties[field as usize] = ties;
        if field.is_covariance() {
            self.find_blocks(field)?;
        }
        Ok(self)
    }

    fn require_positions(&self, field: LgssmField, positions: &[Position]) -> Result<()> {
        let [rows, columns] = self.sides(field);
        match positions.iter().find(|&&[i, j]| i >= rows || j >= columns) {
            Some([i, j]) => {
                Err(Error::parameter(field.name(), format!("it has no entry ({i}, {j})")))
            }
            None => Ok(()),
        }
    }

    /// The rows and columns of a field, with R as a matrix whatever its structure.
    pub(crate) fn sides(&self, field: LgssmField) -> [usize; 2] {
        match field {
            LgssmField::ObservationNoise => [self.columns(); 2],
            _ => self.system.field(field).map_or([0; 2], |values| values.shape().into()),
        }
    }

    pub(crate) fn entry(&self, field: LgssmField, [i, j]: Position) -> f64 {
        match field {
            LgssmField::ObservationNoise => self.system.observation_noise.entry(i, j),
            _ => self.system.field(field).map_or(0.0, |values| values[(i, j)]),
        }
    }

    /// For each free parameter in a field of coefficients, the positions that hold it: one position, or
    /// several if the parameter is shared.
    pub(crate) fn free_entries(&self, field: LgssmField) -> Vec<Vec<Position>> {
        if !self.is_free(field) {
            return Vec::new();
        }
        let ([rows, columns], ties) = (self.sides(field), self.ties(field));
        let mut is_unshared = vec![true; rows * columns];
        for [i, j] in ties.fixed.iter().chain(ties.shared.iter().flatten()) {
            is_unshared[i * columns + j] = false;
        }
        let unshared = (0..rows * columns).filter(|&at| is_unshared[at]);
        unshared
            .map(|at| vec![[at / columns, at % columns]])
            .chain(ties.shared.iter().cloned())
            .collect()
    }

    /// Refuses more entries than can be solved for at once.
    pub(crate) fn require_few(field: LgssmField, coupled: usize) -> Result<()> {
        if coupled <= MOST_COUPLED {
            return Ok(());
        }
        let reason = format!(
            "with single entries held or shared, {coupled} coefficients depend on each other, \
             beyond the limit of {MOST_COUPLED}"
        );
        Err(Error::parameter(field.name(), reason))
    }

    /// The parts of a covariance that are learned.
    pub(crate) fn blocks(&self, field: LgssmField) -> Vec<Block> {
        let blocks = self.is_free(field).then(|| self.find_blocks(field));
        blocks.and_then(Result::ok).unwrap_or_default()
    }

    /// Splits the variables of a covariance into independent blocks: the connected sets, where two
    /// variables are linked unless their covariance is held at 0. A block that is held whole is left
    /// out, and one that is held in part is refused, since its M-step has no closed form.
    fn find_blocks(&self, field: LgssmField) -> Result<Vec<Block>> {
        let (side, Ties { fixed, shared }) = (self.sides(field)[0], self.ties(field));
        let refuse = |reason: String| Err(Error::parameter(field.name(), reason));
        let is_dense = self.factor(field).is_some();
        let is_spherical =
            !is_dense && matches!(self.system.observation_noise, Noise::Spherical(_));
        match self.ties(field).is_empty() {
            true if is_dense => return Ok(vec![Block::Matrix((0..side).collect())]),
            true if is_spherical => return Ok(vec![Block::Variance((0..side).collect())]),
            false if is_spherical => return refuse("it is one number, as it is spherical".into()),
            _ => {}
        }
        let is_fixed = |position: Position| fixed.binary_search(&position).is_ok();
        let is_linked =
            |position: Position| !is_fixed(position) || self.entry(field, position) != 0.0;
        let (mut blocks, mut is_placed, mut is_alone) =
            (Vec::new(), vec![false; side], vec![false; side]);
        for first in 0..side {
            if std::mem::replace(&mut is_placed[first], true) {
                continue;
            }
            let (mut variables, mut next) = (vec![first], 0);
            while let Some(&i) = variables.get(next).filter(|_| is_dense) {
                for j in 0..side {
                    if !is_placed[j] && is_linked([i, j]) {
                        is_placed[j] = true;
                        variables.push(j);
                    }
                }
                next += 1;
            }
            variables.sort_unstable();
            is_alone[first] = variables.len() == 1;
            let held = variables
                .iter()
                .flat_map(|&i| variables.iter().filter(move |&&j| is_fixed([i, j])))
                .count();
            match (held, variables.len()) {
                (0, 1) if shared.iter().any(|set| set.contains(&[first; 2])) => {}
                (0, 1) => blocks.push(Block::Variance(variables)),
                (0, _) => blocks.push(Block::Matrix(variables)),
                (held, size) if held == size * size => {}
                _ => {
                    return refuse(format!(
                        "the variables {variables:?} may be correlated, so their entries are all held or \
                         all learned; hold covariances at 0 to part them"
                    ));
                }
            }
        }
        if let Some([i, j]) = shared.iter().flatten().find(|&&[i, j]| i != j || !is_alone[i]) {
            return refuse(format!(
                "entry ({i}, {j}) cannot be shared: only variances can, if their covariances are \
                 held at 0"
            ));
        }
        blocks.extend(
            shared
                .iter()
                .map(|set| Block::Variance(set.iter().map(|position| position[0]).collect())),
        );
        Ok(blocks)
    }
}
