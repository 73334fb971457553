//! One estimator for all of mclust's covariance models, Σₖ = λₖ Dₖ Aₖ Dₖᵀ. The volume λₖ is a scalar, the
//! shape Aₖ is diagonal with entries aₖⱼ and determinant 1, and the orientation Dₖ is orthogonal, with the
//! axes as its columns. The estimator lowers Σₖ nₖ (ln det Σₖ + tr Σₖ⁻¹Sₖ), where state k has the weight nₖ
//! and the sample covariance Sₖ.
//!
//! Given Dₖ, only the sample variances along the axes matter. These are the `spreads` tₖⱼ = (Dₖᵀ Sₖ Dₖ)ⱼⱼ,
//! and λₖ and Aₖ follow from them as in a diagonal model. If the orientation varies between states, Dₖ
//! holds the eigenvectors of Sₖ in the order of their eigenvalues. A shared orientation has no closed form,
//! and is improved by Jacobi rotations of one pair of axes at a time.

use estep_em::Sharing::{Equal, Identity, Variable};
use estep_family::Covariance;
use estep_family::faer::{Mat, MatRef};
use estep_numeric::axes::{Frame, common_axes, principal_axes};
use estep_numeric::linalg::outer_square;

/// The number of Jacobi sweeps over a shared orientation in one M-step. The next M-step continues from the
/// result.
const SWEEPS: usize = 2;

/// The maximum-likelihood covariances with this structure, for the sample covariances `samples` with these
/// positive `weights`. A shared orientation is only improved, starting from that of the matrices in
/// `start`.
///
/// A diagonal structure takes and gives columns of variances. Samples that determine no
/// estimate give singular matrices or NaN.
pub fn estimate(
    form: Covariance,
    weights: &[f64],
    samples: &[Mat<f64>],
    start: &[Mat<f64>],
) -> Vec<Mat<f64>> {
    let matrix = |axes: MatRef<'_, f64>, variances: &[f64]| {
        let roots: Vec<f64> = variances.iter().map(|variance| variance.sqrt()).collect();
        outer_square(
            Mat::from_fn(roots.len(), roots.len(), |i, j| axes[(i, j)] * roots[j]).as_ref(),
        )
    };
    match form.letters()[2] {
        Identity => {
            let spreads = samples.iter().map(|sample| sample.col_as_slice(0).to_vec()).collect();
            let column = |values: Vec<f64>| Mat::from_fn(values.len(), 1, |j, _| values[j]);
            axis_variances(form, weights, spreads).into_iter().map(column).collect()
        }
        Variable => {
            let (spreads, axes): (_, Vec<_>) =
                samples.iter().map(|sample| principal_axes(sample.as_ref())).unzip();
            let variances = axis_variances(form, weights, spreads);
            axes.iter()
                .zip(&variances)
                .map(|(axes, variances)| matrix(axes.as_ref(), variances))
                .collect()
        }
        Equal => {
            let mut frame = Frame::new(common_axes(start).as_ref(), samples);
            for _ in 0..SWEEPS {
                let mut costs = axis_variances(form, weights, frame.spreads());
                for (costs, weight) in costs.iter_mut().zip(weights) {
                    costs.iter_mut().for_each(|variance| *variance = weight / *variance);
                }
                frame.sweep(&costs);
            }
            let variances = axis_variances(form, weights, frame.spreads());
            variances.iter().map(|variances| matrix(frame.axes(), variances)).collect()
        }
    }
}

/// The covariances with this structure that are nearest to `matrices`: the maximum-likelihood estimates if
/// those were sample covariances of equal weight.
pub fn nearest(form: Covariance, matrices: &[Mat<f64>]) -> Vec<Mat<f64>> {
    estimate(form, &vec![1.0; matrices.len()], matrices, matrices)
}

/// λₖ aₖⱼ for each state and axis, from the `spreads` tₖⱼ.
fn axis_variances(form: Covariance, weights: &[f64], mut spreads: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    spreads.iter_mut().flatten().for_each(|spread| *spread = spread.max(0.0));
    let ([volume, shape, _], side) = (form.letters(), spreads[0].len());
    let total: f64 = weights.iter().sum();
    let pooled = |term: &dyn Fn(usize) -> f64| -> f64 {
        weights.iter().enumerate().map(|(k, weight)| weight / total * term(k)).sum()
    };
    // λₖ = the mean of tₖⱼ / aₖⱼ
    let volume_of = |k: usize, shape: &[f64]| {
        spreads[k].iter().zip(shape).map(|(t, a)| t / a).sum::<f64>() / side as f64
    };
    let shapes = match shape {
        Identity => vec![vec![1.0; side]; weights.len()],
        Variable => spreads.iter().cloned().map(normalised).collect(),
        Equal => {
            // aⱼ ∝ Σₖ nₖ tₖⱼ / λₖ, alternating with the volumes λₖ. The loss is convex in the logarithms of
            // both, so this converges to its minimum.
            let given = |volumes: &[f64]| {
                normalised((0..side).map(|j| pooled(&|k| spreads[k][j] / volumes[k])).collect())
            };
            let mut shape = given(&vec![1.0; weights.len()]);
            for _ in 0..if volume == Variable { 200 } else { 0 } {
                let next = given(&Vec::from_iter((0..weights.len()).map(|k| volume_of(k, &shape))));
                let has_moved =
                    next.iter().zip(&shape).any(|(new, old)| (new - old).abs() > 1e-12 * old);
                shape = next;
                if !has_moved {
                    break;
                }
            }
            vec![shape; weights.len()]
        }
    };
    let shared = (volume == Equal).then(|| pooled(&|k| volume_of(k, &shapes[k])));
    let variances = |(k, shape): (usize, &Vec<f64>)| {
        let volume = shared.unwrap_or_else(|| volume_of(k, shape));
        shape.iter().map(|a| volume * a).collect()
    };
    shapes.iter().enumerate().map(variances).collect()
}

/// The values divided by their geometric mean, so that their product is 1.
fn normalised(mut values: Vec<f64>) -> Vec<f64> {
    let scale = (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp();
    values.iter_mut().for_each(|value| *value /= scale);
    values
}
