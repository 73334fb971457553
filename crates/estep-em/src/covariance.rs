//! The structures that a learned covariance can have.

use Sharing::{Equal, Identity, Variable};
use faer::Mat;

/// The structure that the covariances keep: one of the 14 forms of mclust.
///
/// Write Σₖ = λₖ Dₖ Aₖ Dₖᵀ, with a volume λ, a diagonal shape A of determinant 1 and an orthogonal
/// orientation D. The three letters of a code say whether each of these is **E**qual in all states,
/// **V**ariable, or the **I**dentity (Celeux and Govaert, 1995).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Covariance {
    /// Any matrix for each state: VVV.
    #[default]
    Full,
    /// Uncorrelated columns: VVI.
    Diagonal,
    /// One full matrix for all states: EEE.
    Tied,
    /// One variance for all columns of a state: VII.
    Spherical,
    /// One variance for all columns and states.
    Eii,
    /// One diagonal matrix for all states.
    Eei,
    /// Multiples of one diagonal matrix.
    Vei,
    /// Diagonal matrices with one determinant.
    Evi,
    /// Multiples of one matrix.
    Vee,
    /// Matrices with the same eigenvectors and determinant.
    Eve,
    /// Matrices with the same eigenvectors.
    Vve,
    /// Rotations of one matrix.
    Eev,
    /// Multiples of rotations of one matrix.
    Vev,
    /// Matrices with one determinant.
    Evv,
}

/// A letter in the code of a [`Covariance`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// There is nothing to learn.
    Identity,
    /// All states have the same.
    Equal,
    /// Each state has its own.
    Variable,
}

/// A function that gives the matrices with a [coupled](Covariance::is_coupled) structure that are nearest
/// to some others. A diagonal structure takes and gives columns of variances.
#[derive(Clone, Copy, Debug)]
pub struct Projection(pub fn(Covariance, &[Mat<f64>]) -> Matrices);

type Matrices = Vec<Mat<f64>>;

/// Functions cannot be compared, and a field is told from others by its name.
impl PartialEq for Projection {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Projection {}

impl Covariance {
    /// Every structure.
    pub const ALL: [Self; 14] = [
        Self::Full,
        Self::Diagonal,
        Self::Tied,
        Self::Spherical,
        Self::Eii,
        Self::Eei,
        Self::Vei,
        Self::Evi,
        Self::Vee,
        Self::Eve,
        Self::Vve,
        Self::Eev,
        Self::Vev,
        Self::Evv,
    ];

    /// Its code in mclust.
    pub fn code(self) -> &'static str {
        const CODES: [&str; 14] = [
            "VVV", "VVI", "EEE", "VII", "EII", "EEI", "VEI", "EVI", "VEE", "EVE", "VVE", "EEV",
            "VEV", "EVV",
        ];
        CODES[self as usize]
    }

    /// The name in model files and on the command line: scikit-learn's, or else the code.
    pub fn name(self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::Diagonal => "diag",
            Self::Tied => "tied",
            Self::Spherical => "spherical",
            _ => self.code(),
        }
    }

    /// Its volume, shape and orientation.
    pub fn letters(self) -> [Sharing; 3] {
        [0, 1, 2].map(|place| match self.code().as_bytes()[place] {
            b'I' => Identity,
            b'E' => Equal,
            _ => Variable,
        })
    }

    /// Whether the columns are uncorrelated, so that their variances say all.
    pub fn is_diagonal(self) -> bool {
        self.letters()[2] == Identity
    }

    /// Whether all columns of a state have one variance.
    pub fn is_spherical(self) -> bool {
        self.letters()[1] == Identity
    }

    /// Whether all states have one matrix.
    pub fn is_tied(self) -> bool {
        !self.letters().contains(&Variable)
    }

    /// Whether the states share a part of their matrices, but not all.
    pub fn is_coupled(self) -> bool {
        self.letters().contains(&Equal) && !self.is_tied()
    }

    /// The one structure that stands for all that are the same model as this at these sizes.
    #[must_use]
    pub fn simplest(self, states: usize, columns: usize) -> Self {
        match self.letters() {
            [Equal, ..] if columns == 1 && states > 1 => Self::Tied,
            _ if columns == 1 => Self::Full,
            _ if states > 1 => self,
            [_, Identity, _] => Self::Spherical,
            [_, _, Identity] => Self::Diagonal,
            _ => Self::Full,
        }
    }

    /// The free parameters of this many matrices with this side.
    pub(crate) fn parameters(self, matrices: f64, side: f64) -> f64 {
        let copies = self.letters().map(|letter| match letter {
            Identity => 0.0,
            Equal => 1.0,
            Variable => matrices,
        });
        copies[0] + copies[1] * (side - 1.0) + copies[2] * side * (side - 1.0) / 2.0
    }
}
