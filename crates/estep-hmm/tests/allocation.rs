//! A binary of its own with one test, because the allocator counts every thread.

use std::alloc::System;

use estep_hmm::faer::{Mat, mat};
use estep_hmm::*;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn assert_no_allocation<F: Family>(family: F) {
    let model =
        Hmm::new(Chain::new(&[0.5, 0.5], mat![[0.9, 0.1], [0.0, 1.0]]).unwrap(), family).unwrap();
    let mut values = model.sample(500, &mut seeded(1)).unwrap().values;
    values
        .iter_mut()
        .enumerate()
        .filter(|(at, _)| at % 7 < 2)
        .for_each(|(_, value)| *value = f64::NAN);
    let mut online = model.online();
    let mut observe =
        |values: &[f64]| values.chunks(5).map(|row| online.observe(row).unwrap()).sum::<f64>();
    observe(&values[..100]);
    let region = Region::new(ALLOCATOR);
    assert!(observe(&values[100..]) < 0.0);
    assert_eq!((region.change().allocations, region.change().reallocations), (0, 0));
}

#[test]
fn the_online_filter_does_not_allocate() {
    let rising = Mat::from_fn(2, 5, |state, column| 0.1 + 0.1 * (state + column) as f64);
    let gaussian =
        |structure| Gaussian::new(rising.clone(), vec![Mat::identity(5, 5); 2], structure).unwrap();
    assert_no_allocation(gaussian(Covariance::Full));
    assert_no_allocation(gaussian(Covariance::Diagonal));
    assert_no_allocation(MixtureOf::new(Mat::ones(2, 1), gaussian(Covariance::Tied)).unwrap());
    assert_no_allocation(Bernoulli::new(rising.clone()).unwrap());
    assert_no_allocation(Poisson::new(rising).unwrap());
    assert_no_allocation(Categorical::new(vec![mat![[0.2, 0.8], [0.6, 0.4]]; 5]).unwrap());
}
