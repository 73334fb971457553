//! Independent columns of angles.

mod kernels;
mod law;

use std::f64::consts::TAU;

pub use kernels::AngleSums;
pub use law::VonMisesCell;
use rand_distr::StandardNormal;

use crate::Axis::{Column, State};
use crate::faer::{Mat, MatRef};
use crate::rand::RngExt;
use crate::scalar::{Cells, ColumnPrior, Independent, Range, Scalar, Scale, argmax};
use crate::special::bessel;
use crate::{ColumnSummary, ColumnType, Domain, FieldSpec, Law, Merge, Random, Result, Strip};

/// Two turns. Angles beyond are likely to be in degrees.
const LARGEST_ANGLE: f64 = 2.0 * TAU;
/// The least κ that a fit gives. Its density differs from that at 0 by less than this many nats.
const LEAST_CONCENTRATION: f64 = 1e-12;
/// The largest κ. There the standard deviation 1/√κ is about the rounding error of an angle.
const MOST_CONCENTRATION: f64 = 1e30;

/// p(x | k) = Πⱼ exp(κₖⱼ cos(xⱼ − μₖⱼ)) / (2π I₀(κₖⱼ)), for angles in radians.
pub type VonMises = Independent<VonMisesCell>;

/// The statistics of [`VonMises`], for each state and column.
pub type VonMisesStatistics = crate::scalar::CellSums<AngleSums>;

/// A field of [`VonMises`] that a fit can hold fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VonMisesField {
    /// μ
    Directions,
    /// κ
    Concentrations,
}

impl VonMises {
    /// From the K × D mean directions and concentrations.
    pub fn new(directions: Mat<f64>, concentrations: Mat<f64>) -> Result<Self> {
        Self::from_matrices(&[directions, concentrations])
    }

    /// The same family, with one more field that a fit leaves alone.
    #[must_use]
    pub fn fix(self, field: VonMisesField) -> Self {
        self.fix_field(field as usize)
    }

    /// The K × D mean directions μ. A fit puts them between −π and π.
    pub fn directions(&self) -> MatRef<'_, f64> {
        self.matrix(0)
    }

    /// The K × D concentrations κ.
    pub fn concentrations(&self) -> MatRef<'_, f64> {
        self.matrix(1)
    }
}

/// An angle as a point on the unit circle.
#[inline]
fn point(angle: f64) -> [f64; 2] {
    let (sine, cosine) = angle.sin_cos();
    [cosine, sine]
}

/// The largest κ that leaves the variance 1/κ above the prior's floor.
fn most_concentration(prior: ColumnPrior) -> f64 {
    prior.variance_floor(1.0).recip()
}

impl Scalar for VonMisesCell {
    const NAME: &'static str = "von-mises";
    const ABOUT: &'static str = "angles in radians";
    const COLUMN_TYPE: ColumnType = ColumnType::Angle;
    const FIELDS: &'static [FieldSpec] = &[
        FieldSpec::new(
            "directions",
            &[State, Column],
            Domain::Real,
            "The mean direction μ in each state, in radians.",
        ),
        FieldSpec::new(
            "concentrations",
            &[State, Column],
            Domain::Positive,
            "κ in each state. At 0 all angles are equally likely, and a large κ gives the variance 1/κ.",
        ),
    ];
    const RANGES: &'static [Range] = &[
        Range { limits: [-LARGEST_ANGLE, LARGEST_ANGLE], start: 0.0, scale: Scale::Angle },
        Range { limits: [0.0, MOST_CONCENTRATION], start: 0.0, scale: Scale::Arsinh },
    ];
    const COST: [f64; 2] = [2.5, 2500.0];
    const FEATURES: usize = 2;

    type Values = [f64; 2];
    type Sums = AngleSums;

    fn new([direction, concentration]: [f64; 2]) -> Self {
        let constant = -(TAU * bessel(concentration).scaled).ln();
        Self { direction, concentration, centre: point(direction), constant }
    }

    #[inline]
    fn check<'a>(x: f64, _states: impl Iterator<Item = &'a Self>) -> Result<(), String> {
        match x.abs() <= LARGEST_ANGLE {
            true => Ok(()),
            false => Err(format!(
                "{x} is not an angle in radians (from -4π to 4π); degrees are π/180 each"
            )),
        }
    }

    #[inline]
    fn features(x: f64, out: &mut [f64]) {
        [out[0], out[1]] = point(x);
    }

    fn add_log_densities(&self, cells: &Cells, out: &mut Strip) {
        let Self { centre, concentration, constant, .. } = *self;
        kernels::add_log_densities(
            cells.rows,
            cells.features,
            centre,
            concentration,
            constant,
            out,
        );
    }

    fn add(sums: &mut AngleSums, cells: &Cells, weights: &Strip) {
        sums.merge(kernels::sums(cells.rows, cells.features, weights));
    }

    /// μ is the direction of the mean resultant vector, and κ solves I₁(κ)/I₀(κ) = the weighted mean of
    /// cos(x − μ). The `deficit` is 1 minus either side of that equation.
    fn maximise(
        &self,
        sums: &AngleSums,
        fixed: &[bool],
        prior: Option<ColumnPrior>,
    ) -> Option<[f64; 2]> {
        let is_empty = sums.weight == 0.0;
        let direction =
            if fixed[0] || is_empty { self.direction } else { sums.mean[1].atan2(sums.mean[0]) };
        if fixed[1] || is_empty {
            return Some([direction, self.concentration]);
        }
        let deficit = 0.5 * sums.scatter_about(point(direction)) / sums.weight;
        let limits = [LEAST_CONCENTRATION, prior.map_or(MOST_CONCENTRATION, most_concentration)];
        // A closed-form approximation to κ, with a relative error of at most a third.
        let start = (1.0 - deficit) * (0.5 + 1.5 * deficit) / deficit.max(f64::MIN_POSITIVE);
        let concentration = argmax(|kappa| bessel(kappa).deficit - deficit, start, limits);
        (concentration < MOST_CONCENTRATION).then_some([direction, concentration])
    }

    fn log_prior(&self, fixed: &[bool], prior: ColumnPrior) -> f64 {
        let ratio = self.concentration / most_concentration(prior);
        if fixed[1] { 0.0 } else { prior.log_density_of_floor(ratio) }
    }

    fn gradient(&self, sums: &AngleSums) -> [f64; 2] {
        let (kappa, [cosine, sine]) = (self.concentration, self.centre);
        [
            kappa * sums.weight * (sums.mean[1] * cosine - sums.mean[0] * sine),
            sums.weight * bessel(kappa).deficit - 0.5 * sums.scatter_about(self.centre),
        ]
    }

    fn moments(&self) -> (f64, f64) {
        (self.direction, 2.0 * bessel(self.concentration).deficit)
    }

    /// Rejection sampling, after Kent, Ganeiber and Mardia. The half-angle h = (x − μ)/2 has a density
    /// proportional to exp(−u), with u = 2κ sin² h. The proposal is the direction of a bivariate normal
    /// vector with variances 1 and 1/(1 + 4κ), whose density is proportional to 1/(1 + 2u). About two
    /// proposals in three are accepted.
    fn draw(&self, random: &mut Random) -> f64 {
        loop {
            let [x, y]: [f64; 2] = [(); 2].map(|()| random.sample(StandardNormal));
            let half = (y / (1.0 + 4.0 * self.concentration).sqrt()).atan2(x.abs());
            let u = 2.0 * self.concentration * half.sin().powi(2);
            if random.random::<f64>() < (0.5 + u) * (0.5 - u).exp() {
                let [cosine, sine] = point(self.direction + 2.0 * half);
                return sine.atan2(cosine);
            }
        }
    }

    fn laws(&self, add: &mut dyn FnMut(f64, Box<dyn Law>)) {
        add(1.0, Box::new(self.clone()));
    }

    fn normal_approximation(&self, sums: &AngleSums) -> Option<[f64; 3]> {
        Some([sums.weight, self.moments().1, ColumnSummary::arithmetic_floor(1.0)])
    }
}
