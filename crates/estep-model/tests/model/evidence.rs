//! The variational bound against the exact evidence, which is found here by the chain rule: each row is
//! predicted from the earlier rows of its state.

use std::f64::consts::PI;

use estep_em::check::close;
use estep_model::*;
use libm::lgamma;

const ROWS: usize = 8;
const REALS: [f64; 2 * ROWS] =
    [0.1, 1.2, -0.7, 0.4, 0.5, 0.9, 3.1, -1.0, 2.4, -2.2, 0.3, 0.2, 2.9, -1.4, -0.2, 1.7];
const GAP: f64 = f64::NAN;
const COUNTS: [f64; 2 * ROWS] = [0., 1., 1., 0., 0., GAP, 2., 2., 2., 1., 0., 0., GAP, 2., 1., 0.];
const BITS: [f64; 2 * ROWS] = [0., 1., 0., 1., 0., GAP, 1., 0., 1., 0., 0., 0., GAP, 0., 1., 1.];
const PATH: [usize; ROWS] = [0, 0, 0, 1, 1, 0, 1, 0];

// The hyperparameters of all the cases.
const ALPHA: f64 = 0.7;
const NORMAL: &str = "mean=0.5,mean_rows=0.3,squares=1.5,scatter_rows=2.5";
const RATES: &str = "rate_counts=1.5,rate_rows=0.8";

/// ln p of an outcome that has been seen `seen` times in `total` draws among so many `outcomes`.
fn urn(seen: usize, total: usize, outcomes: f64) -> f64 {
    ((seen as f64 + ALPHA) / (total as f64 + outcomes * ALPHA)).ln()
}

/// The log density of Student's t in some dimensions, given ln det and the squared distance in its scale.
fn student(degrees: f64, dimensions: f64, log_determinant: f64, distance: f64) -> f64 {
    let half = 0.5 * (degrees + dimensions);
    lgamma(half)
        - lgamma(0.5 * degrees)
        - 0.5 * (dimensions * (degrees * PI).ln() + log_determinant)
        - half * (distance / degrees).ln_1p()
}

/// ln p(REALS | path)
fn normal_evidence(path: &[usize], form: Covariance) -> f64 {
    let (mut means, mut kappas) = ([[0.5; 2]; 2], [0.3; 2]);
    // Ψ₀₀, Ψ₁₁, Ψ₀₁ and ν
    let (mut wisharts, mut sum) = ([[1.5, 1.5, 0.0, 2.5]; 2], 0.0);
    for (row, &state) in REALS.chunks(2).zip(path) {
        let wishart = &mut wisharts[if form == Covariance::Tied { 0 } else { state }];
        let ([a, b, c, nu], kappa) = (*wishart, kappas[state]);
        let ([x, y], wider) = ([0, 1].map(|j| row[j] - means[state][j]), 1.0 + 1.0 / kappa);
        let alone = |x: f64, psi: f64| {
            student(nu, 1.0, (wider * psi / nu).ln(), x * x * nu / (wider * psi))
        };
        sum += match form {
            Covariance::Diagonal => alone(x, a) + alone(y, b),
            Covariance::Spherical => {
                let scale = wider * 0.5 * (a + b) / nu;
                student(2.0 * nu, 2.0, 2.0 * scale.ln(), (x * x + y * y) / scale)
            }
            _ => {
                let (factor, determinant) = (wider / (nu - 1.0), a * b - c * c);
                let distance = (b * x * x - 2.0 * c * x * y + a * y * y) / determinant / factor;
                student(nu - 1.0, 2.0, (factor * factor * determinant).ln(), distance)
            }
        };
        *wishart = [a + x * x / wider, b + y * y / wider, c + x * y / wider, nu + 1.0];
        means[state] = [means[state][0] + x / (kappa + 1.0), means[state][1] + y / (kappa + 1.0)];
        kappas[state] += 1.0;
    }
    sum
}

/// ln p(values | path), where `predict` gives ln p of a cell from the earlier ones of its state and column.
fn cell_evidence(values: &[f64], path: &[usize], predict: impl Fn(f64, &[f64]) -> f64) -> f64 {
    let (mut earlier, mut sum) = (vec![Vec::new(); 4], 0.0);
    for (at, &x) in values.iter().enumerate().filter(|(_, x)| !x.is_nan()) {
        let earlier = &mut earlier[2 * path[at / 2] + at % 2];
        sum += predict(x, earlier);
        earlier.push(x);
    }
    sum
}

/// ln p(path) among so many states.
fn path_evidence(path: &[usize], states: usize, link: &str) -> f64 {
    let count = |end: usize, is: &dyn Fn(usize) -> bool| (0..end).filter(|&t| is(t)).count();
    let term = |t: usize| match link {
        "hmm" if t == 0 => urn(0, 0, states as f64),
        "hmm" => {
            let from_here = |s: usize| path[s] == path[t - 1];
            urn(
                count(t - 1, &|s| from_here(s) && path[s + 1] == path[t]),
                count(t - 1, &from_here),
                states as f64,
            )
        }
        // Each stick in turn is Beta(1, ALPHA).
        "sticks" => {
            let at_stick = |k: usize| {
                let (stayed, passed) = (count(t, &|s| path[s] == k), count(t, &|s| path[s] > k));
                let part = if k == path[t] { 1.0 + stayed as f64 } else { ALPHA + passed as f64 };
                (part / (1.0 + ALPHA + (stayed + passed) as f64)).ln()
            };
            (0..=path[t]).map(at_stick).sum()
        }
        _ => urn(count(t, &|s| path[s] == path[t]), t, states as f64),
    };
    (0..ROWS).map(term).sum()
}

#[test]
fn the_bound_is_the_evidence_if_no_state_is_hidden_and_otherwise_below_it() {
    let symbols = |outcomes: f64| {
        move |x: f64, earlier: &[f64]| {
            urn(earlier.iter().filter(|&&y| y == x).count(), earlier.len(), outcomes)
        }
    };
    let poisson = |x: f64, earlier: &[f64]| {
        let (a, b) = (1.5 + earlier.iter().sum::<f64>(), 0.8 + earlier.len() as f64);
        lgamma(a + x) - lgamma(a) - lgamma(x + 1.0) + a * b.ln() - (a + x) * (b + 1.0).ln()
    };
    let forms = [Covariance::Full, Covariance::Tied, Covariance::Diagonal, Covariance::Spherical];
    let mut cases = Vec::from(forms.map(|form| ("gaussian", form, &REALS, NORMAL)));
    for (family, values, terms) in [
        ("poisson", &COUNTS, RATES),
        ("categorical", &COUNTS, "symbol_counts=0.7"),
        ("bernoulli", &BITS, "symbol_counts=0.7"),
    ] {
        cases.push((family, Covariance::Full, values, terms));
    }
    for ((family, form, values, terms), link) in
        cases.into_iter().flat_map(|case| ["mixture", "sticks", "hmm"].map(|link| (case, link)))
    {
        let joint = |path: &[usize], states| {
            path_evidence(path, states, link)
                + match family {
                    "gaussian" => normal_evidence(path, form),
                    "poisson" => cell_evidence(values, path, poisson),
                    "categorical" => cell_evidence(values, path, symbols(3.0)),
                    _ => cell_evidence(values, path, symbols(2.0)),
                }
        };
        let bound = |data, states| {
            let (model, weights) =
                if link == "sticks" { ("mixture", link) } else { (link, "counts") };
            let prior: PriorChoice = format!("{terms},{weights}={ALPHA}").parse().unwrap();
            let spec = Spec::new(format!("{family}-{model}").parse().unwrap(), states)
                .with_covariance(form);
            *spec
                .fit(data, &Em::default().variational(true).prior(prior))
                .unwrap()
                .trace
                .last()
                .unwrap()
        };
        let (data, labels) = (Data::from_rows(values, 2).unwrap(), PATH.map(Some));
        let what = format!("{family}, {}, {link}", form.name());
        close(bound(data, 1), joint(&[0; ROWS], 1), 1e-10, &what);
        close(bound(data.with_labels(&labels).unwrap(), 2), joint(&PATH, 2), 1e-10, &what);

        let path = |bits: usize| Vec::from_iter((0..ROWS).map(|t| bits >> t & 1));
        let exact = (0..1 << ROWS).map(|bits| joint(&path(bits), 2).exp()).sum::<f64>().ln();
        let found = bound(data, 2);
        assert!(exact - 4.0 < found && found < exact, "{what}: {found} against {exact}");
    }
}
