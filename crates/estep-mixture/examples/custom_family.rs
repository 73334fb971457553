//! A family defined outside estep, used in a mixture and in an HMM: exponential waiting times.

use estep_hmm::Hmm;
use estep_mixture::rand::RngExt;
use estep_mixture::*;

#[derive(Clone, Debug)]
struct Exponential {
    means: Vec<f64>,
}

impl Family for Exponential {
    /// (Σ w, Σ w x) for each state.
    type Statistics = Vec<(f64, f64)>;
    type Packed = ();

    fn states(&self) -> usize {
        self.means.len()
    }
    fn columns(&self) -> usize {
        1
    }
    fn parameters(&self) -> usize {
        self.means.len()
    }
    fn log_densities(&self, block: &mut Block, out: &mut [Strip]) {
        for (strip, mean) in out.iter_mut().zip(&self.means) {
            for (density, row) in strip.iter_mut().zip(block.rows()) {
                *density = -mean.ln() - row[0] / mean;
            }
        }
    }
    fn zero(&self) -> Self::Statistics {
        vec![(0.0, 0.0); self.states()]
    }
    fn accumulate(&self, block: &mut Block, weights: &[Strip], sums: &mut Self::Statistics) {
        for (strip, sum) in weights.iter().zip(sums) {
            for (&w, row) in strip.iter().zip(block.rows()).filter(|(w, _)| **w > 0.0) {
                sum.merge((w, w * row[0]));
            }
        }
    }
    fn update(&self, sums: &Self::Statistics, _: Option<&Prior>) -> Result<Self> {
        let mean = |(&(w, wx), &old): (&(f64, f64), &f64)| if w > 0.0 { wx / w } else { old };
        Ok(Self { means: sums.iter().zip(&self.means).map(mean).collect() })
    }
    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        row[0] = -self.means[state] * (1.0 - random.random::<f64>()).ln();
    }
    fn moments(&self, state: usize) -> Moments {
        Moments { means: vec![self.means[state]], variances: vec![self.means[state].powi(2)] }
    }
}

fn main() -> Result<()> {
    let truth = Mixture::new(&[0.5, 0.5], Exponential { means: vec![1.0, 30.0] })?;
    let sample = truth.sample(2000, &mut seeded(1))?;
    let start = Blueprint::new(2, |states, _| Ok(Exponential { means: vec![1.0; states] }));

    let mixture = Mixture::fit(start.clone(), sample.data()?, &Em::default())?;
    let hmm = Hmm::fit(start, sample.data()?, &Em::default())?;
    for family in [mixture.model.family(), hmm.model.family()] {
        println!("{family:.2?}");
        assert!([1.0, 30.0].iter().all(|t| family.means.iter().any(|m| (m / t - 1.0).abs() < 0.1)));
    }
    Ok(())
}

#[test]
fn runs() -> Result<()> {
    main()
}

/// The checks ask for nothing that a family may leave out.
#[test]
fn passes_the_checks() -> Result<()> {
    let model = |means| Mixture::new(&[0.5, 0.5], Exponential { means });
    let sample = model(vec![1.0, 30.0])?.sample(2000, &mut seeded(1))?;
    let (start, data) = (model(vec![4.0, 9.0])?, sample.data()?.with_lengths(&[1000; 2])?);
    estep_em::check::model(&start, data);
    estep_family::check::family(start.family(), data);
    Ok(())
}
