//! A family that takes inputs, defined outside the registry: y = slope · u + N(0, 1).

use estep_em::check;
use estep_model::estep_family::rand::RngExt;
use estep_model::estep_hmm::{Chain, Hmm};
use estep_model::estep_mixture::family::{Laws, StateLaw};
use estep_model::estep_mixture::{
    Block, Blueprint, Family, MixtureOf, Moments, Poisson, Product, Strip,
};
use estep_model::faer::mat;
use estep_model::*;

const SLOPES: FieldSpec = FieldSpec::new("slopes", &[Axis::State, Axis::Input], Domain::Real, "");

#[derive(Clone, Debug)]
struct Line(Vec<f64>);

impl Described for Line {
    const NAME: &'static str = "line";
    const FIELDS: &'static [FieldSpec] = &[SLOPES];

    fn to_parameters(&self) -> Parameters {
        Parameters::of_family(Self::NAME, vec![SLOPES.array(&[self.0.len(), 1], self.0.clone())])
    }
    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        Ok(Self(parameters.field(&SLOPES)?.values.clone()))
    }
}

impl Family for Line {
    /// (Σ w u², Σ w u y) for each state.
    type Statistics = Vec<(f64, f64)>;
    type Packed = ();

    fn states(&self) -> usize {
        self.0.len()
    }
    fn columns(&self) -> usize {
        1
    }
    fn input_columns(&self) -> usize {
        1
    }
    fn parameters(&self) -> usize {
        self.0.len()
    }
    fn log_densities(&self, block: &mut Block, out: &mut [Strip]) {
        for (strip, slope) in out.iter_mut().zip(&self.0) {
            for ((density, y), u) in strip.iter_mut().zip(block.rows()).zip(block.inputs()) {
                *density = -0.5 * ((y[0] - slope * u[0]).powi(2) + std::f64::consts::TAU.ln());
            }
        }
    }
    fn zero(&self) -> Self::Statistics {
        vec![(0.0, 0.0); self.0.len()]
    }
    fn accumulate(&self, block: &mut Block, weights: &[Strip], sums: &mut Self::Statistics) {
        for (strip, sum) in weights.iter().zip(sums) {
            let rows = strip.iter().zip(block.rows().zip(block.inputs()));
            for (w, (y, u)) in rows.filter(|(w, _)| **w > 0.0) {
                sum.merge((w * u[0] * u[0], w * u[0] * y[0]));
            }
        }
    }
    fn update(&self, sums: &Self::Statistics, _: Option<&Prior>) -> Result<Self> {
        Ok(Self(sums.iter().map(|(uu, uy)| uy / (uu + 1e-300)).collect()))
    }
    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        self.law(state, &[1.0]).draw(&[], random, row);
    }
    fn moments(&self, state: usize) -> Moments {
        self.law(state, &[1.0]).moments()
    }
    fn law(&self, state: usize, inputs: &[f64]) -> Box<dyn StateLaw + '_> {
        Box::new(UnitNoise(self.0[state] * inputs[0]))
    }
}

/// About this mean.
struct UnitNoise(f64);

impl StateLaw for UnitNoise {
    fn draw(&self, _: &[f64], random: &mut Random, row: &mut [f64]) {
        row[0] = self.0 + (0..12).map(|_| random.random::<f64>() - 0.5).sum::<f64>();
    }
    fn moments(&self) -> Moments {
        Moments { means: vec![self.0], variances: vec![1.0] }
    }
    fn marginals(&self, _: &[f64], _: &mut Laws) {}
}

#[test]
fn inputs_reach_a_family_within_a_product() {
    let counts = AnyFamily::new(Poisson::new(mat![[2.0], [3.0]]).unwrap());
    let groups = vec![(vec![1], AnyFamily::new(Line(vec![-1.0, 2.0]))), (vec![0], counts)];
    let chain = Chain::new(&[1.0, 0.0], mat![[0.9, 0.1], [0.1, 0.9]]).unwrap();
    let truth = Hmm::new(chain, AnyFamily::new(Product::new(groups).unwrap())).unwrap();
    let inputs: Vec<f64> = (0..700).map(|t| 1.0 + f64::from(t % 7)).collect();
    let mut sample = truth.sampler().take(700, &inputs, &mut seeded(1)).unwrap();
    sample.values[11] = f64::NAN;
    let data = sample.data().unwrap();

    let lines = Blueprint::new(2, |states, _| Ok(Line(vec![0.0; states]))).erased();
    let start = Product::start(vec![(vec![1], lines), (vec![0], Poisson::start(2).erased())]);
    let fit = Hmm::fit(start.clone().erased(), data, &Em::default()).unwrap();
    check::recovers(&truth, &fit, data);
    estep_family::check::family(
        &MixtureOf::start(2, start).build(data).unwrap(),
        data.slice(3..9).unwrap(),
    );
    estep_family::check::moments(truth.family(), &[5.0]);

    let model = AnyModel::from(truth);
    let mut filter = model.online();
    assert_eq!(filter.forecast(1, &[4.0]).unwrap().means, mat![[2.0, -4.0]]);
    let total: f64 =
        (0..700).map(|t| filter.observe(data.row(t), data.input(t), None).unwrap()).sum();
    check::close(total, model.log_likelihood(data).unwrap(), 1e-11, "online");

    assert!(model.log_likelihood(Data::from_rows(&sample.values, 2).unwrap()).is_err());
    assert!(model.forecast(data, 2, &[1.0]).is_err());
    assert!(model.sampler().draw(&[], &mut seeded(1)).is_err());
}
