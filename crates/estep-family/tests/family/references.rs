//! Densities and residuals, against SciPy and mpmath.

use estep_family::faer::{Mat, mat};
use estep_family::scalar::{Independent, Scalar};
use estep_family::*;

const GAP: f64 = f64::NAN;

/// One state and one column.
pub(crate) fn single<S: Scalar>(values: &[f64]) -> Independent<S> {
    Independent::from_matrices(&Vec::from_iter(values.iter().map(|&value| mat![[value]]))).unwrap()
}

#[test]
fn densities_agree_with_scipy_and_mpmath() {
    for (x, mean, shape, expected) in [
        (0.3, 2.0, 0.4, -0.77806930008),
        (5.0, 4.0, 30.0, -1.63624889031),
        (1e-200, 1.0, 0.01, 451.266316833),
        (1000000.5, 1e6, 1e12, -1.04393899154),
    ] {
        let gamma = Gamma::new(Mat::full(1, 2, mean), Mat::full(1, 2, shape)).unwrap();
        check::density(&gamma, &[x, GAP], expected);
        let gamma = gamma.with_zeros(mat![[0.2, 0.1]]).unwrap();
        check::density(&gamma, &[x, 0.0], expected + f64::ln(0.8 * 0.1));
    }
    for (x, direction, kappa, expected) in [
        (1.0, 0.0, 0.0, -1.83787706641),
        (-3.0, 3.0, 2.5, -0.628290020979),
        (6.0, -0.2, 40.0, 0.784019953167),
        (1.000001, 1.0, 1e12, 12.3965720248),
    ] {
        let angles = VonMises::new(Mat::full(1, 2, direction), Mat::full(1, 2, kappa)).unwrap();
        check::density(&angles, &[GAP, x], expected);
    }
    for (x, mean, precision, expected) in [
        (0.3, 0.4, 5.0, 0.567583957585),
        (0.999, 0.9, 0.7, 3.709087797767),
        (1e-200, 0.01, 2.0, 447.414199868488),
        (2e-9, 1e-9, 3e9, 18.712249883511),
        (0.5000005, 0.5, 1e12, 13.089719205411),
    ] {
        let shares = Beta::from_matrices(&[Mat::full(1, 2, mean), Mat::full(1, 2, precision)]);
        check::density(&shares.unwrap(), &[x, GAP], expected);
    }
    let words = Multinomial::new(mat![[0.2, 0.3, 0.5, 0.0]], &[1.0]).unwrap();
    check::density(&words, &[3.0, 0.0, 7.0, 0.0], -4.892852258439872);
    check::density(&words, &[3.0, GAP, 7.0, 0.0], -1.326102819052549);
}

#[test]
fn negative_binomial_densities_agree_with_the_definition_in_60_digits() {
    // From mpmath's loggamma.
    for (x, mean, shape, expected) in [
        (0.0, 2.5, 0.7, -1.06387802762),
        (3.0, 2.5, 0.7, -2.42901265051),
        (31.0, 20.0, 4.0, -4.12216161787),
        (32.0, 20.0, 4.0, -4.21487101597),
        (500.0, 0.01, 1e-8, -24.6357889124),
        (40.0, 35.0, 1e15, -3.10671725518),
        (1e12, 3e12, 2.0, -29.1086179988),
        (1.000001e12, 1e12, 1e15, -15.2344496747),
        (1e15, 1.0, 30.0, -3433987204480000.0),
    ] {
        check::density(&single::<NegativeBinomialCell>(&[mean, shape]), &[x], expected);
    }
    let never = single::<NegativeBinomialCell>(&[0.0, 1.0]);
    let table =
        log_densities(&never, Data::from_rows(&[0.0, GAP, 1.0, 100.0], 1).unwrap()).unwrap();
    assert_eq!(table.col_as_slice(0), [0.0, 0.0, f64::NEG_INFINITY, f64::NEG_INFINITY]);
}

#[test]
fn huge_counts_keep_their_digits() {
    // Within a few deviations of λ, the density is the normal one up to terms of order 1 / √λ.
    for rate in [1e10f64, 1e15] {
        let x = rate + (2.0 * rate.sqrt()).round();
        let found =
            log_densities(&Poisson::new(mat![[rate]]).unwrap(), Data::from_rows(&[x], 1).unwrap())
                .unwrap()[(0, 0)];
        let normal = -0.5 * ((x - rate).powi(2) / rate + (std::f64::consts::TAU * rate).ln());
        assert!((found - normal).abs() < 1.0 / rate.sqrt(), "{found} against {normal}");
    }
}

/// From mpmath at 60 digits, by sums and by quadrature, and for the beta from SciPy.
#[test]
#[rustfmt::skip]
#[expect(clippy::approx_constant, reason = "an angle just short of the cut")]
fn residuals_keep_their_digits_in_the_tails() {
    check::residuals(&single::<GammaCell>(&[2.0, 0.0001]), &[(1e-09, 2.74773202734), (3.0, 3.14782496555), (10000000.0, 31.9700343931)]);
    check::residuals(&single::<GammaCell>(&[2.0, 2.5]), &[(1e-200, -47.8987932413), (1.9, 0.13287555052), (2.9, 0.832010499782), (100000.0, 499.951091837)]);
    check::residuals(&single::<GammaCell>(&[2.0, 1e6]), &[(1.999, -0.499750010415), (2.0001, 0.0503324986436), (2.03, 14.9259824019)]);
    check::residuals(&single::<GammaCell>(&[2.0, 1e12]), &[(1.999999, -0.499999749959), (2.00002, 9.99996700026)]);
    check::residuals(&single::<PoissonCell>(&[1e-200]), &[(1.0, 30.2285080807), (3.0, 52.5196244237)]);
    check::residuals(&single::<PoissonCell>(&[3.5]), &[(0.0, -2.16749167988), (3.0, -0.179583108224), (4.0, 0.334605919732), (900.0, 90.5289952577)]);
    check::residuals(&single::<PoissonCell>(&[2000.0]), &[(0.0, -63.1763884315), (1990.0, -0.220050080929), (2100.0, 2.22137365918)]);
    check::residuals(&single::<PoissonCell>(&[1e13]), &[(10000003000000.0, 0.948683303321)]);
    check::residuals(&single::<NegativeBinomialCell>(&[5.0, 0.01]), &[(0.0, -0.0756132158395), (1.0, 1.59296588199), (300.0, 2.60613012722)]);
    check::residuals(&single::<NegativeBinomialCell>(&[5.0, 2.5]), &[(2.0, -0.727581739375), (9.0, 1.06654569681), (5000.0, 63.428613053)]);
    check::residuals(&single::<NegativeBinomialCell>(&[5.0, 1e15]), &[(1.0, -1.98480986975), (6.0, 0.493221791228), (400.0, 52.1060678636)]);
    check::residuals(&single::<NegativeBinomialCell>(&[800.0, 30.0]), &[(3.0, -13.2816712216), (790.0, -0.00651516328935)]);
    check::residuals(&single::<VonMisesCell>(&[0.0, 1e-12]), &[(-3.0, -2.00399737655), (0.5, 0.20081266821)]);
    check::residuals(&single::<VonMisesCell>(&[0.0, 2.0]), &[(0.1, 0.12924266034), (-2.0, -2.11278017521), (3.14159, 5.4507908265)]);
    check::residuals(&single::<VonMisesCell>(&[0.0, 40.0]), &[(0.3, 1.88421738355), (-3.0, -12.4454805453)]);
    check::residuals(&single::<VonMisesCell>(&[0.0, 1e8]), &[(0.0001, 0.999999998333), (-2.0, -16829.4196596)]);
    check::residuals(&single::<BetaCell>(&[0.3, 6.0]), &[(1e-9, -8.00814829617), (0.25, -0.144043415818), (0.99, 5.53408783406)]);
    check::residuals(&single::<BetaCell>(&[0.9, 0.5]), &[(1e-4, -2.9422627649), (0.97, -0.761873669974)]);
    check::residuals(&single::<BetaCell>(&[0.02, 4e4]), &[(0.019, -1.4411190674), (0.03, 12.4755084169)]);
    check::residuals(&Multinomial::new(mat![[0.3, 0.7]], &[1000.0]).unwrap(), &[(0.0, -26.5769711108), (290.0, -0.68721722582), (301.0, 0.0735312361941), (999.0, 48.8283191113), (1000.0, 48.9868358864)]);
}
