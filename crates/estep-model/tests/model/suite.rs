//! The generic suite itself: each check fails on a family with the fault that it looks for.

use std::panic::{AssertUnwindSafe, catch_unwind};

use estep_em::{Coordinates, check};
use estep_model::estep_family::scalar::PackedCells;
use estep_model::estep_family::{Block, Family, Moments, Poisson, PoissonStatistics, Strip};
use estep_model::estep_mixture::Mixture;
use estep_model::faer::mat;
use estep_model::*;

use crate::support::case;

/// A Poisson family with one fault, or none at 0.
#[derive(Clone)]
struct Faulty<const FAULT: usize>(Poisson);

impl<const FAULT: usize> Described for Faulty<FAULT> {
    const NAME: &'static str = Poisson::NAME;
    const FIELDS: &'static [FieldSpec] = Poisson::FIELDS;

    fn to_parameters(&self) -> Parameters {
        self.0.to_parameters()
    }
    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let forgetful = parameters.clone().with_fixed(&[""; 0])?;
        Poisson::from_parameters(if FAULT == 1 { &forgetful } else { parameters }).map(Self)
    }
}

impl<const FAULT: usize> Family for Faulty<FAULT> {
    type Statistics = PoissonStatistics;
    type Packed = PackedCells;

    fn states(&self) -> usize {
        self.0.states()
    }
    fn columns(&self) -> usize {
        self.0.columns()
    }
    fn parameters(&self) -> usize {
        self.0.parameters()
    }
    fn pack(&self, data: Data<'_>, packed: &mut PackedCells) -> Result<()> {
        self.0.pack(data, packed)
    }
    fn log_densities(&self, block: &mut Block<PackedCells>, out: &mut [Strip]) {
        self.0.log_densities(block, out);
    }
    fn zero(&self) -> PoissonStatistics {
        self.0.zero()
    }
    fn accumulate(
        &self,
        block: &mut Block<PackedCells>,
        weights: &[Strip],
        sums: &mut PoissonStatistics,
    ) {
        self.0.accumulate(block, weights, sums);
    }
    fn update(&self, sums: &PoissonStatistics, prior: Option<&Prior>) -> Result<Self> {
        self.0.update(sums, prior).map(Self)
    }
    fn log_prior(&self, prior: &Prior) -> f64 {
        self.0.log_prior(prior)
    }
    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        self.0.sample(state, random, row);
    }
    fn moments(&self, state: usize) -> Moments {
        let mut moments = self.0.moments(state);
        moments.means[0] *= if FAULT == 2 { 1.05 } else { 1.0 };
        moments.variances[0] *= if FAULT == 3 { 1.3 } else { 1.0 };
        moments
    }
    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let inverse: Vec<usize> = order.iter().map(|&state| order[state]).collect();
        self.0.reordered(if FAULT == 4 { &inverse } else { order }).map(Self)
    }
    fn coordinates(&self, out: &mut Coordinates) {
        self.0.coordinates(out);
    }
    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        let moved = self.0.with_coordinates(values)?;
        Ok(if FAULT == 5 { self.clone() } else { Self(moved) })
    }
}

/// Whether it passes the checks of fields, of the family, and of coordinates.
fn passes<const FAULT: usize>() -> [bool; 3] {
    let rates = Poisson::new(mat![[1.0, 4.0, 9.0], [4.0, 9.0, 1.0], [20.0, 1.0, 4.0]]).unwrap();
    let (model, case) =
        (Mixture::new(&[0.2, 0.3, 0.5], Faulty::<FAULT>(rates)).unwrap(), case("poisson-mixture"));
    let checks: [&dyn Fn(); 3] = [
        &|| check::described(&model, case.data()),
        &|| estep_family::check::family(model.family(), case.data()),
        &|| check::coordinates(&model, case.data()),
    ];
    checks.map(|check| catch_unwind(AssertUnwindSafe(check)).is_ok())
}

#[test]
fn each_check_finds_its_own_fault() {
    assert_eq!(passes::<0>(), [true, true, true]);
    assert_eq!(passes::<1>(), [false, true, true]);
    assert_eq!([passes::<2>(), passes::<3>(), passes::<4>()], [[true, false, true]; 3]);
    assert_eq!(passes::<5>(), [true, true, false]);
}
