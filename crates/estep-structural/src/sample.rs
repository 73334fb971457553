//! Draws of new series, and of the components of a given one.

use std::borrow::Cow;
use std::sync::Arc;

use estep_em::{Data, Error, Random, Result};
use estep_numeric::factor::Factor;
use estep_numeric::limits::{require_finite, require_inputs};
use faer::{Mat, RowRef};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::layout::Layout;
use crate::{Shape, Structural, Transform};

/// Draws one row after another. A diffuse state has no distribution. It starts where it did in the
/// data of the fit, or else at 0.
#[derive(Clone, Debug)]
pub struct Sampler<'a> {
    model: Cow<'a, Structural>,
    rows: usize,
    latent: Vec<f64>,
    components: Vec<f64>,
    row: [f64; 1],
}

impl Structural {
    /// A sampler at the start of a sequence.
    pub fn sampler(&self) -> Sampler<'_> {
        let (mut latent, components) = (self.fitted.start.clone(), vec![0.0; self.states()]);
        latent.resize(self.layout.states, 0.0);
        Sampler { model: Cow::Borrowed(self), rows: 0, latent, components, row: [0.0] }
    }

    /// The components of every row, drawn from the posterior.
    ///
    /// This is Durbin and Koopman's simulation smoother. It draws components x⁺ and a series y⁺ from
    /// the model, and adds to x⁺ the smoothed components of y − y⁺. The error of the smoother has the
    /// same distribution whatever the data, so the sum is a draw from the posterior.
    pub fn sample_posterior(&self, data: Data<'_>, random: &mut Random) -> Result<Mat<f64>> {
        self.require_data(data)?;
        let shape = Shape { transform: Transform::None, ..self.shape().clone() };
        let untransformed = Self { layout: Arc::new(Layout::new(&shape)?), ..self.clone() };
        let mut values = self.values.clone();
        values.coefficients.fill(0.0);
        let (without_effects, mut path) =
            (untransformed.with_values(values)?, Mat::zeros(data.rows(), self.states()));
        for rows in data.sequences() {
            let (mut sampler, mut rest) = (without_effects.sampler(), Vec::new());
            for row in rows.clone() {
                rest.push(
                    self.transformed(data, row)
                        - sampler.draw_with_inputs(data.input(row), random)?[0],
                );
                path.row_mut(row).copy_from(RowRef::from_slice(sampler.state()));
            }
            let inputs = data.slice(rows.clone())?.inputs();
            let rest = Data::from_rows(&rest, 1)?.with_inputs(inputs, self.input_columns())?;
            let smoothed =
                untransformed.smooth(rest).map_err(|error| error.after_rows(rows.start))?;
            if !smoothed.variances.is_all_finite() {
                return Err(Error::Data(
                    "the rows do not determine every component: they are too few for the trend, or \
                     a part of the season or a drifting input has never been seen"
                        .into(),
                ));
            }
            let mut of_sequence = path.get_mut(rows, ..);
            of_sequence += smoothed.means;
        }
        Ok(path)
    }
}

impl Sampler<'_> {
    /// The same sampler with its own copy of the model.
    pub fn into_owned(self) -> Sampler<'static> {
        let Self { model, rows, latent, components, row } = self;
        Sampler { model: Cow::Owned(model.into_owned()), rows, latent, components, row }
    }

    /// The next row, given any inputs that the model takes.
    pub fn draw_with_inputs(&mut self, inputs: &[f64], random: &mut Random) -> Result<&[f64]> {
        let model = &*self.model;
        require_inputs(inputs, 1, model.input_columns()).map_err(|e| e.after_rows(self.rows))?;
        let mut normal = || random.sample::<f64, _>(StandardNormal);
        let sum = |terms: &[(usize, f64)], state: &[f64]| -> f64 {
            terms.iter().map(|&(i, weight)| weight * state[i]).sum()
        };
        if self.rows == 0 {
            for column in Factor::new(model.stationary_covariance().as_ref()).root().col_iter() {
                let (source, stationary) = (normal(), &mut self.latent[model.layout.diffuse()..]);
                stationary
                    .iter_mut()
                    .zip(column.iter())
                    .for_each(|(x, weight)| *x += weight * source);
            }
        } else {
            let next = |i: usize| {
                let shock = model
                    .noise
                    .row(i)
                    .first()
                    .map_or(0.0, |(_, variance)| variance.sqrt() * normal());
                sum(model.transition.row(i), &self.latent) + shock
            };
            self.latent = (0..self.latent.len()).map(next).collect();
        }
        self.rows += 1;

        let (layout, mut loadings) = (&model.layout, Vec::new());
        let reading = model.reading(0.0, inputs, &mut loadings);
        let (added, drifting) = reading.loadings.split_at(layout.loadings.len());
        let regression = model.fixed_effect(inputs) + sum(drifting, &self.latent);
        let irregular = reading.variance.sqrt() * normal();
        self.components.clear();
        self.components
            .extend((0..layout.names.len()).map(|i| sum(layout.components.row(i), &self.latent)));
        self.components.extend((!inputs.is_empty()).then_some(regression));
        self.components.push(irregular);
        let value = sum(added, &self.latent) + regression + irregular;
        self.row = [require_finite(model.shape().transform.invert(value), "the sample")?];
        Ok(&self.row)
    }

    /// The components of the latest row, in the order of [`Structural::component_names`].
    pub fn state(&self) -> &[f64] {
        &self.components
    }
}
