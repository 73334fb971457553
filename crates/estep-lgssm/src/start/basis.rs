//! The basis of the state in which a fit is returned.

use estep_em::{Data, Model, Result};
use estep_numeric::linalg::{product, symmetric_eigen};
use faer::{Mat, MatRef, RowRef};

use super::matrices::map_eigenvalues;
use crate::model::{Lgssm, System};

impl Lgssm {
    /// The same model in the basis that [`Self::fit`] describes. It must have both offsets.
    pub(crate) fn in_principal_basis(&self, data: Data<'_>) -> Result<Self> {
        let (k, d, _) = self.system.shape();
        let moments = self.expectation(data, 1.0)?.statistics.observation;
        let state_covariance = moments.covariance(k);
        let root = |power: f64| {
            map_eigenvalues(state_covariance.as_ref(), |value, top| {
                value.max(1e-14 * top).powf(power)
            })
        };
        let (root, whitener) = (root(0.5)?, root(-0.5)?);
        let mut loadings = product(self.system.observation.as_ref(), root.as_ref());
        for i in 0..d {
            let variance =
                loadings.row(i).squared_norm_l2() + self.system.observation_noise.entry(i, i);
            let mut row = loadings.row_mut(i);
            row /= variance.sqrt();
        }
        let (_, vectors) =
            symmetric_eigen(product(loadings.transpose(), loadings.as_ref()).as_ref())?;
        let mut rotation = vectors.reverse_cols().to_owned();
        for (mut axis, loadings) in rotation
            .col_iter_mut()
            .zip(product(loadings.as_ref(), vectors.reverse_cols()).col_iter())
        {
            axis *= loadings
                .iter()
                .copied()
                .max_by(|a, b| a.abs().total_cmp(&b.abs()))
                .map_or(1.0, f64::signum);
        }

        let (forward, back) = (
            product(rotation.transpose(), whitener.as_ref()),
            product(root.as_ref(), rotation.as_ref()),
        );
        let moved = |vectors: MatRef<'_, f64>| product(forward.as_ref(), vectors);
        let (old, centre, no_input) =
            (&self.system, RowRef::from_slice(&moments.mean[..k]), vec![0.0; self.input_columns()]);
        let recentred = |state: &dyn Fn(usize) -> f64| {
            moved(Mat::from_fn(k, 1, |i, _| state(i) - centre[i]).as_ref()).col_as_slice(0).to_vec()
        };
        let system = System {
            initial_mean: recentred(&|i| old.initial_mean[i]),
            transition_offset: Some(recentred(&|i| {
                let drift = old.transition_offset.as_ref().map_or(0.0, |offset| offset[i]);
                drift + old.transition.row(i) * centre.transpose()
            })),
            observation_offset: Some(
                (0..d).map(|column| self.signal(column, centre, &no_input)).collect(),
            ),
            ..self.in_basis(forward.as_ref(), back.as_ref())
        };
        Self::new(system)
    }
}
