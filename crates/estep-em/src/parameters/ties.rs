//! Single entries of a field that are held or shared, and their names.
//!
//! | name | meaning |
//! | --- | --- |
//! | `transition` | the whole field is held |
//! | `transition.0.1`, `initial_mean.2`, `variances.slope` | one entry is, counted from 0 |
//! | `transition_noise.off-diagonal` | all but the diagonal is |
//! | `transition.0.0=transition.1.1` | two or more entries of a field are learned as one number |

use super::{Domain, Field};
use crate::{Error, Result};

const OFF_DIAGONAL: &str = "off-diagonal";

/// The row and the column of an entry. Those of a vector are in column 0.
pub type Position = [usize; 2];

/// The entries of a field that a fit may not move freely.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ties {
    /// Those that keep their values.
    pub fixed: Vec<Position>,
    /// Sets of entries that stay equal.
    pub shared: Vec<Vec<Position>>,
}

impl Ties {
    /// Whether every entry is free.
    pub fn is_empty(&self) -> bool {
        self.fixed.is_empty() && self.shared.is_empty()
    }

    /// Every position off the diagonal of a square matrix.
    pub fn off_diagonal(side: usize) -> impl Iterator<Item = Position> {
        (0..side * side).map(move |at| [at / side, at % side]).filter(|[i, j]| i != j)
    }
}

impl Field {
    /// The same vector, with the entries held that are `true` here.
    #[must_use]
    pub fn holding(mut self, held: &[bool]) -> Self {
        self.fixed = !held.contains(&false);
        self.ties.fixed =
            (0..held.len()).filter(|&i| held[i] && !self.fixed).map(|i| [i, 0]).collect();
        self
    }

    /// Whether a fit leaves this entry of a vector alone.
    pub fn holds(&self, index: usize) -> bool {
        self.fixed || self.ties.fixed.contains(&[index, 0])
    }

    /// Whether a name is that of this field, or of entries in it.
    pub fn is_named_by(&self, name: &str) -> bool {
        name.split('.').next() == Some(self.spec.name)
    }

    /// The position of an entry such as `transition.0.1`.
    pub fn position(&self, name: &str) -> Result<Position> {
        let path = name.strip_prefix(self.spec.name).and_then(|rest| rest.strip_prefix('.'));
        let [rows, columns] = self.sides();
        let position = path.and_then(|path| match (self.spec.axes.len(), path.split_once('.')) {
            _ if !self.terms.is_empty() => {
                Some([self.terms.iter().position(|term| term == path)?, 0])
            }
            (1, None) => Some([path.parse().ok()?, 0]),
            (2, Some((row, column))) => Some([row.parse().ok()?, column.parse().ok()?]),
            _ => None,
        });
        position.filter(|&[i, j]| i < rows && j < columns).ok_or_else(|| {
            let [first, last] =
                [[0, 0], [rows - 1, columns - 1]].map(|corner| self.position_name(corner));
            Error::parameter(self.spec.name, format!("{name:?} is no entry from {first} to {last}"))
        })
    }

    /// The inverse of [`Self::position`].
    pub fn position_name(&self, [i, j]: Position) -> String {
        match (self.terms.get(i), self.spec.axes.len()) {
            (Some(term), _) => format!("{}.{term}", self.spec.name),
            (None, 1) => format!("{}.{i}", self.spec.name),
            (None, _) => format!("{}.{i}.{j}", self.spec.name),
        }
    }

    /// Holds and shares what those of the `names` that are about this field say, and frees the rest.
    pub fn fix_by_names(&mut self, names: &[impl AsRef<str>]) -> Result<()> {
        let (mut fixed, mut ties) = (false, Ties::default());
        for name in names.iter().map(AsRef::as_ref).filter(|name| self.is_named_by(name)) {
            let [rows, columns] = self.sides();
            if name == self.spec.name {
                fixed = true;
            } else if !self.spec.has_ties {
                return Err(Error::parameter(self.spec.name, "it is held whole or not at all"));
            } else if name.contains('=') {
                ties.shared.push(
                    name.split('=').map(|entry| self.position(entry)).collect::<Result<_>>()?,
                );
            } else if name[self.spec.name.len() + 1..] == *OFF_DIAGONAL && rows == columns {
                ties.fixed.extend(Ties::off_diagonal(rows));
            } else {
                ties.fixed.push(self.position(name)?);
            }
        }
        ties.fixed.sort_unstable();
        ties.fixed.dedup();
        (self.fixed, self.ties) = (fixed, if fixed { Ties::default() } else { ties });
        Ok(())
    }

    /// The inverse of [`Self::fix_by_names`].
    pub fn fixed_names(&self) -> Vec<String> {
        if self.fixed || self.ties.is_empty() {
            return Vec::from_iter(self.fixed.then(|| self.spec.name.to_owned()));
        }
        let ([rows, columns], Ties { fixed, shared }) = (self.sides(), &self.ties);
        let off_diagonal = fixed.iter().filter(|[i, j]| i != j).count();
        let is_diagonal = rows > 1 && rows == columns && off_diagonal == rows * (rows - 1);
        let mut names =
            Vec::from_iter(is_diagonal.then(|| format!("{}.{OFF_DIAGONAL}", self.spec.name)));
        let name = |position: &Position| self.position_name(*position);
        names.extend(fixed.iter().filter(|[i, j]| !is_diagonal || i == j).map(name));
        names.extend(shared.iter().map(|set| set.iter().map(name).collect::<Vec<_>>().join("=")));
        names
    }

    fn sides(&self) -> [usize; 2] {
        match self.shape[..] {
            [side] if self.spec.domain == Domain::Covariance => [side, side],
            [rows, columns] => [rows, columns],
            _ => [self.values.len(), 1],
        }
        .map(|side| side.max(1))
    }
}
