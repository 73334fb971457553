//! Student's t, against SciPy and mpmath.

use estep_family::check;
use estep_family::faer::mat;
use estep_gaussian::{Covariance, Gaussian, Student};

const GAP: f64 = f64::NAN;

#[test]
fn densities_agree_with_scipy_and_mpmath() {
    let scale = mat![[2.0, 0.6, -0.3], [0.6, 1.0, 0.2], [-0.3, 0.2, 0.5]];
    let full = Gaussian::new(mat![[1.0, -2.0, 0.5]], vec![scale], Covariance::Full).unwrap();
    let diagonal = full.with_structure(Covariance::Diagonal).unwrap();
    for (degrees, [whole, two, one, uncorrelated]) in [
        (0.7, [-8.03772119274, -4.17923457146, -2.84061541638, -3.88964183396]),
        (4.0, [-8.3874070735, -3.6389504565, -2.71369720441, -3.29440051375]),
        (1000.0, [-11.74054119226, -3.49452458648, -2.91719517857, -3.0888140459]),
    ] {
        let student = |normal: &Gaussian| Student::new(normal.clone(), &[degrees]).unwrap();
        check::density(&student(&full), &[3.0, -4.0, 1.0], whole);
        check::density(&student(&full), &[3.0, GAP, 1.0], two);
        check::density(&student(&full), &[GAP, -4.0, GAP], one);
        check::density(&student(&diagonal), &[3.0, GAP, 1.0], uncorrelated);
    }
}

#[test]
#[rustfmt::skip]
fn residuals_keep_their_digits_in_the_tails() {
    let unit = Gaussian::new(mat![[0.0]], vec![mat![[1.0]]], Covariance::Full).unwrap();
    let student = |degrees| Student::new(unit.clone(), &[degrees]).unwrap();
    check::residuals(&student(0.5), &[(-0.3, -0.195681900126), (0.0, 0.0), (40.0, 1.63805701884), (1e+99, 14.9324010601)]);
    check::residuals(&student(4.5), &[(0.001, 0.000946369484579), (-2.0, -1.60607283743), (10000.0, 8.56834388326)]);
    check::residuals(&student(1000.0), &[(1.7, 1.69834913089), (-80.0, -44.7285274049)]);
}
