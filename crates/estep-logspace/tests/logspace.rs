//! The vector functions against the standard library, on every instruction set.

use estep_logspace::simd::on_each_instruction_set;
use estep_logspace::{exp, ln, log_sum_exp, softmax};

const INF: f64 = f64::INFINITY;

fn assert_matches(vector: fn(&mut [f64]), scalar: fn(f64) -> f64, inputs: &[f64]) {
    on_each_instruction_set(|| {
        let mut outputs = inputs.to_vec();
        vector(&mut outputs);
        for (&x, got) in inputs.iter().zip(outputs) {
            let want = scalar(x);
            let ulps = got.to_bits().abs_diff(want.to_bits());
            let same = if want.is_finite() { ulps <= 2 } else { got == want };
            assert!(same || (got.is_nan() && want.is_nan()), "at {x}: {got} against {want}");
        }
    });
}

#[test]
fn exp_is_within_two_ulps() {
    let mut inputs: Vec<_> = (0..200_003).map(|i| -708.0 + f64::from(i) * 0.007_093).collect();
    inputs.extend([0.0, -0.0, 1e-300, 709.78, 709.79, 1e300, INF, -INF, -1e300, f64::NAN]);
    assert_matches(exp, f64::exp, &inputs);
}

#[test]
fn exp_never_returns_a_subnormal() {
    assert_matches(exp, |_| 0.0, &[-708.1, -730.0, -746.0]);
}

#[test]
fn ln_is_within_two_ulps() {
    let mut inputs: Vec<_> = (0..100_001).map(|i| (-744.0 + f64::from(i) * 0.0145).exp()).collect();
    inputs.extend((0..100_000).map(|i| 0.5 + f64::from(i) * 1.7e-5));
    inputs.extend([0.0, -0.0, 1.0, -1.0, 5e-324, f64::MAX, INF, -INF, f64::NAN]);
    assert_matches(ln, f64::ln, &inputs);
}

#[test]
fn log_sum_exp_and_softmax_follow_the_formula_at_every_length() {
    on_each_instruction_set(|| {
        for length in 1..20 {
            let plain: Vec<_> = (0..length).map(|i| f64::from(i).sin() * 5.0).collect();
            let total: f64 = plain.iter().map(|x| x.exp()).sum();
            let mut shifted: Vec<_> = plain.iter().map(|x| x - 2000.0).collect();
            assert!((log_sum_exp(&shifted) + 2000.0 - total.ln()).abs() < 1e-11);
            assert!((softmax(&mut shifted) + 2000.0 - total.ln()).abs() < 1e-11);
            for (p, x) in shifted.iter().zip(&plain) {
                assert!((p - x.exp() / total).abs() < 1e-12);
            }
        }
    });
}

#[test]
fn edge_values_have_their_limits() {
    on_each_instruction_set(|| {
        assert_eq!(log_sum_exp(&[]), -INF);
        assert_eq!(log_sum_exp(&[-INF, -INF]), -INF);
        assert_eq!(log_sum_exp(&[-INF, 3.0]), 3.0);
        assert_eq!(log_sum_exp(&[INF, 3.0]), INF);
        assert!(log_sum_exp(&[f64::NAN, INF]).is_nan());
        assert!(log_sum_exp(&[-INF, f64::NAN, 1.0]).is_nan());

        assert_eq!(softmax(&mut []), -INF);
        let mut nothing = [-INF; 2];
        assert_eq!((softmax(&mut nothing), nothing), (-INF, [0.0; 2]));
        let mut infinite = [INF, 1.0, INF];
        assert_eq!((softmax(&mut infinite), infinite), (INF, [0.5, 0.0, 0.5]));
        let mut undefined = [1.0, f64::NAN];
        assert!(softmax(&mut undefined).is_nan() && undefined.iter().all(|x| x.is_nan()));
    });
}
