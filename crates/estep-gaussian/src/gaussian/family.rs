//! [`Gaussian`] as a [`Family`].

use estep_family::faer::Mat;
use estep_family::rand::RngExt;
use estep_family::{
    Assessment, Block, Coordinates, Cost, Diagnostic, Error, Family, Moments, Prior, PriorUses,
    Random, Result, Sizes, StateLaw, Strip,
};
use estep_numeric::linalg::outer_square;
use rand_distr::StandardNormal;

use super::described::{COVARIANCES, MEANS};
use super::factors::{Covariances, Matrices};
use super::statistics::WeightedMoments;
use super::{Covariance, Gaussian, GaussianStatistics, ShiftedLaw, conjugate, draw};

impl Family for Gaussian {
    type Statistics = GaussianStatistics;
    type Packed = ();

    fn states(&self) -> usize {
        self.means.len() / self.columns
    }

    fn columns(&self) -> usize {
        self.columns
    }

    fn parameters(&self) -> usize {
        Sizes { covariance: self.structure, ..Sizes::new(self.states(), self.columns) }
            .free(&[(MEANS, self.fixed_means), (COVARIANCES, self.fixed_covariances)])
    }

    fn log_densities(&self, block: &mut Block, out: &mut [Strip]) {
        self.densities(block, out, None);
        self.posteriors.average(block.len(), out);
    }

    fn zero(&self) -> GaussianStatistics {
        let moments =
            WeightedMoments::empty(self.columns, matches!(self.factored, Covariances::Diagonal(_)));
        GaussianStatistics { states: vec![moments; self.states()], pooled: None, regressors: 0 }
    }

    fn accumulate(
        &self,
        block: &mut Block,
        weights: &[Strip],
        statistics: &mut GaussianStatistics,
    ) {
        self.add_rows(block, weights, statistics);
    }

    fn update(&self, statistics: &GaussianStatistics, prior: Option<&Prior>) -> Result<Self> {
        let states = &self.unpooled(statistics).states;
        let Some(prior) = prior.filter(|prior| conjugate::is_chosen(prior)) else {
            return self.maximise(states, prior);
        };
        let family = self.following(states, prior);
        let next = family.maximise(&family.with_imaginary_rows(states, prior), Some(prior))?;
        Ok(next.with_posteriors_of(states, prior))
    }

    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        row.fill_with(|| random.sample(StandardNormal));
        match &self.factored {
            Covariances::Diagonal(diagonal) => {
                let variances = &diagonal.variances[state * self.columns..];
                row.iter_mut().zip(variances).for_each(|(z, variance)| *z *= variance.sqrt());
            }
            Covariances::Dense(matrices) => {
                let (factor, slabs) =
                    (matrices[state].factor.as_ref(), &matrices[state].factor_slabs);
                draw::multiply(slabs.get_or_init(|| draw::slabs(factor)), row);
            }
        }
        row.iter_mut().zip(self.mean(state)).for_each(|(x, mean)| *x += mean);
    }

    fn moments(&self, state: usize) -> Moments {
        Moments {
            means: self.mean(state).to_vec(),
            variances: (0..self.columns).map(|j| self.variance(state, j)).collect(),
        }
    }

    fn law(&self, state: usize, _inputs: &[f64]) -> Box<dyn StateLaw + '_> {
        Box::new(ShiftedLaw {
            family: self,
            normal: self,
            degrees: f64::INFINITY,
            state,
            shifts: Vec::new(),
        })
    }

    fn gradient(&self, sums: &GaussianStatistics, out: &mut Vec<f64>) {
        self.add_gradient(&self.unpooled(sums), None, out);
    }

    fn prior_uses(&self, uses: &mut PriorUses) {
        uses.add_means(self.states());
        self.covariance_uses(uses);
        if self.form().is_coupled() {
            uses.has_no_posterior("covariances that share only a part");
        }
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        let chosen = conjugate::is_chosen(prior).then(|| self.log_conjugate_prior(prior));
        self.log_weak_prior(prior) + chosen.unwrap_or(0.0)
    }

    /// Means and Cholesky factors, in units of their column's standard deviation.
    fn coordinates(&self, out: &mut Coordinates) {
        let cells =
            || (0..self.states()).flat_map(|state| (0..self.columns).map(move |i| (state, i)));
        if !self.fixed_means {
            cells().for_each(|(state, i)| {
                out.push(self.mean(state)[i], self.variance(state, i).sqrt())
            });
        }
        for (state, i) in cells().filter(|_| !self.fixed_covariances) {
            let deviation = self.variance(state, i).sqrt();
            match &self.factored {
                Covariances::Diagonal(_) => out.push(deviation, deviation),
                Covariances::Dense(_) if state > 0 && self.structure == Covariance::Tied => {}
                Covariances::Dense(matrices) => {
                    (0..=i).for_each(|j| out.push(matrices[state].factor[(i, j)], deviation))
                }
            }
        }
        self.posteriors.coordinates(out);
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        let (columns, cells) = (self.columns, self.means.len());
        let means =
            if self.fixed_means { self.means.clone() } else { values.take(cells).collect() };
        let factored = match self.factored {
            _ if self.fixed_covariances => Ok(self.factored.clone()),
            Covariances::Diagonal(_) => Covariances::diagonal(
                columns,
                values.take(cells).map(|deviation| deviation * deviation).collect(),
            ),
            Covariances::Dense(_) => Covariances::dense(self.structure, self.states(), |_| {
                let mut factor = Mat::zeros(columns, columns);
                for (i, j) in (0..columns).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                    factor[(i, j)] = values.next()?;
                }
                Some(outer_square(factor.as_ref()))
            }),
        };
        let moved = factored.ok().map(|factored| self.with(means, factored));
        // Extrapolation breaks the constraints of a coupled structure, so the nearest valid matrices are taken.
        let moved = match self.form().is_coupled() && !self.fixed_covariances {
            true => moved.and_then(|family| {
                family.with_matrices(crate::forms::nearest(self.structure, &family.matrices()))
            }),
            false => moved,
        };
        let moved = moved.map(|family| family.with_posteriors_at(&self.posteriors, values));
        moved.ok_or_else(|| Error::Collapsed { what: "an extrapolated covariance".into() })
    }

    fn assess(&self, statistics: &GaussianStatistics, prior: &Prior) -> Assessment {
        if self.fixed_covariances {
            return Assessment { optimism: vec![0.0; self.states()], ..Assessment::default() };
        }
        let statistics = &self.unpooled(statistics);
        let (mut assessment, informative) = self.assess_states(statistics, prior);
        // Shrinkage keeps every state from overfitting, and the log posterior then ranks fits by itself.
        if self.is_shrunk(prior) {
            assessment.diagnostics.retain(|found| !matches!(found, Diagnostic::FewRows { .. }));
            return Assessment { diagnostics: assessment.diagnostics, ..Assessment::default() };
        }
        assessment.shapes = self.shape_priors(statistics, &informative, prior);
        let shrunk = prior.shapes().iter().map(|shape| shape.state);
        assessment
            .diagnostics
            .extend(shrunk.map(|state| Diagnostic::Shrunk { state, rows: informative[state] }));
        assessment
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let factored = match &self.factored {
            Covariances::Diagonal(_) => Covariances::diagonal(
                self.columns,
                order.iter().flat_map(|&state| self.moments(state).variances).collect(),
            )
            .ok()?,
            Covariances::Dense(matrices) => Covariances::Dense(Matrices::new(
                order.iter().map(|&k| matrices[k].clone()).collect(),
            )),
        };
        let means = order.iter().flat_map(|&state| self.mean(state)).copied().collect();
        let [of_means, of_covariances] = [&self.posteriors.means, &self.posteriors.covariances]
            .map(|posterior| posterior.as_ref().map(|old| old.rearranged(|state| order[state])));
        let family = Self { followed: None, ..self.with(means, factored) };
        Some(family.with_posteriors(of_means, of_covariances))
    }

    fn cost(&self) -> Cost {
        let (states, d) = (self.states() as f64, self.columns as f64);
        let coupling = f64::from(self.form().is_coupled());
        match self.factored {
            Covariances::Diagonal(_) => Cost {
                per_row: d * (1.5 + 0.4 * states) + 0.5 * states,
                per_gap: states * 10.0,
                per_update: states * (400.0 + 60.0 * d) * (1.0 + 5.0 * coupling),
            },
            Covariances::Dense(ref matrices)
                if self.structure.is_tied() && matrices.shared().is_some() =>
            {
                Cost {
                    per_row: 3.0 * d + 0.1 * d * d + states * 0.3 * d,
                    per_gap: states * (200.0 + 6.0 * d + 0.1 * d * d),
                    per_update: states * (4000.0 + d * d) + d * d * (30.0 + 0.2 * d),
                }
            }
            Covariances::Dense(_) => Cost {
                per_row: 1.5 * d + states * (0.5 * d + 0.1 * d * d),
                per_gap: states * (200.0 + 6.0 * d),
                per_update: states * (4000.0 + d * d * (30.0 + 0.2 * d)) * (1.0 + 10.0 * coupling),
            },
        }
    }
}
