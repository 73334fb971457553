//! Starts and moves, written once for every family and for both mixtures and HMMs.
//!
//! Each start or move is a soft assignment of the rows to the states: a rows × K matrix of
//! responsibilities, here called shares. One M-step turns it into a model.

mod divide;
mod estimate;
mod interest;
mod kurtosis;
mod moves;
mod segments;
mod starts;

use estep_em::Effort;
use estep_family::faer::Mat;
use estep_family::parts::{Member, Packed, Space};
use estep_family::rand::RngExt;
use estep_family::{ColumnType, Data, Family, Prior, Random};

pub use interest::{interest, shares_of};
pub use starts::Seeding;

/// Proposes assignments of rows to the states of a family.
pub struct Assigner<'a, F: Family> {
    /// A template for starts, and a fit for moves.
    pub family: &'a F,
    /// The rows.
    pub data: Data<'a>,
    /// The same rows, packed.
    pub packed: &'a Packed<F::Packed>,
    /// The scales of the data.
    pub prior: &'a Prior,
    /// Whether neighbouring rows tend to have the same state, as in an HMM or within a subject.
    pub sequential: bool,
}

/// The effort that these starts and moves deserve, given what the model costs beyond its family.
pub fn effort<F: Family>(family: &F, data: Data<'_>, per_row: f64, per_update: f64) -> Effort {
    let has_gap = |&row: &usize| data.row(row).iter().any(|x| x.is_nan()) && !data.is_blank(row);
    let gaps = if data.has_missing() { (0..data.rows()).filter(has_gap).count() } else { 0 };
    let (states, cost) = (family.states() * family.component_count(), family.cost());
    Effort {
        per_row: per_row + cost.per_row + cost.per_gap * gaps as f64 / data.rows() as f64,
        per_update: per_update + cost.per_update,
        chance: 0.5 * family.parameters() as f64 / states as f64,
        patience: if states > 1 { 2 * states } else { 0 },
    }
}

impl<'a, F: Family> Assigner<'a, F> {
    fn space(&self, by_spread: bool) -> Space<'a> {
        Space::new(self.family, self.data, self.prior, by_spread)
    }

    fn random_space(&self, random: &mut Random) -> Space<'a> {
        self.space(random.random()).varied(self.sequential, random)
    }

    /// The [directions](kurtosis) in which real columns fall into groups, if there are any.
    fn space_of_groups(&self) -> Option<Space<'a>> {
        let Self { family, data, prior, .. } = *self;
        let is_real = (0..data.columns()).all(|j| family.column_type(j) == ColumnType::Real);
        let (points, scales) = is_real.then(|| kurtosis::projected(data, prior))??;
        Some(Space::of_points(points, scales))
    }

    /// The weight of a row, or 0 if all its cells are missing.
    fn mass(&self, row: usize) -> f64 {
        if self.data.is_blank(row) { 0.0 } else { self.data.weight(row) }
    }

    /// Smooths an assignment. Each labelled row goes to its state, and then a constant is added to every
    /// responsibility, so that each state gains a total weight of `rows` rows. No state then starts empty,
    /// or with a probability of 0.
    fn blurred(&self, mut weights: Mat<f64>, rows: f64) -> Mat<f64> {
        let shares = self.blur(rows * self.prior.row_weight() / self.data.observations());
        for state in 0..weights.ncols() {
            let column = weights.col_as_slice_mut(state);
            for (weight, label) in column.iter_mut().zip(self.data.labels().unwrap_or_default()) {
                *weight = label.map_or(*weight, |label| f64::from(label == state));
            }
            column.iter_mut().zip(&shares).for_each(|(weight, share)| *weight += share);
        }
        weights
    }

    /// The `share` of each row that every state gets. A gross outlier gives less, so that it adds no more to
    /// a state's scatter than one row at the column's spread does. It would otherwise make all states alike.
    fn blur(&self, share: f64) -> Vec<f64> {
        let mut shares = vec![share; self.data.rows()];
        for (j, column) in self.prior.columns().iter().enumerate() {
            let most =
                |x: f64| self.prior.row_weight() * (column.spread / (x - column.mean)).powi(2);
            let has_outlier = column.range.into_iter().any(|end| most(end) < share);
            if has_outlier && self.family.column_type(j) == ColumnType::Real {
                for (row, share) in shares.iter_mut().enumerate() {
                    *share = share.min(most(self.data.row(row)[j]));
                }
            }
        }
        shares
    }
}

/// A number between `low` and `high` whose logarithm is uniform, for a scale that is unknown.
fn log_uniform(low: f64, high: f64, random: &mut Random) -> f64 {
    low * (high.max(low) / low).powf(random.random())
}
