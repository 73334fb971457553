//! The number of parameters that data can identify.
//!
//! Three changes of the parameters leave the distribution of a long series as it is:
//!
//! ```text
//! basis    x → (I + X) x      A += X A − A X,  C −= C X,  Q += X Q + Q Xᵀ,  (B, b, μ) += X (B, b, μ)
//! origin   x → x + o          b += (I − A) o,  d −= C o,  μ += o
//! unseen   Cov(x) += Δ        Q += Δ − A Δ Aᵀ, for a symmetric Δ with C Δ = 0
//! ```
//!
//! X is a small K × K matrix, o a vector and Δ a change in the state's covariance. The count is the
//! number of free parameters, less the dimension of those changes that leave all fixed fields and
//! entries as they are.

use estep_em::rand::RngExt;
use estep_em::{Position, Ties, seeded};
use estep_numeric::factor::Factor;
use estep_numeric::linalg::{outer_square, product};
use faer::{Mat, MatRef};

use crate::model::LgssmField::{
    InitialCovariance, InitialMean, Observation, ObservationNoise, ObservationOffset, Transition,
    TransitionInput, TransitionNoise, TransitionOffset,
};
use crate::model::ties::Block;
use crate::model::{Lgssm, LgssmField};

/// Finding which changes the fixed fields allow costs K⁶. With more states than this, nothing is
/// subtracted from the count for a model with fixed or tied fields.
const MOST_STATES: usize = 24;
/// A change is a combination of others if they leave less than this share of its square unexplained.
const DEPENDENT: f64 = 1e-10;

fn triangle(size: usize) -> usize {
    size * (size + 1) / 2
}

pub(super) fn parameters(model: &Lgssm) -> usize {
    let (k, d, _) = model.system.shape();
    let diffuse = model.diffuse_states();
    let in_block = |block: &Block| {
        if let Block::Matrix(variables) = block { triangle(variables.len()) } else { 1 }
    };
    let numbers = |field| match field {
        // The first observation depends on P only through C P Cᵀ.
        InitialCovariance => triangle((k - diffuse.len()).min(d)),
        TransitionNoise | ObservationNoise => model.blocks(field).iter().map(in_block).sum(),
        InitialMean => model
            .free_entries(field)
            .iter()
            .filter(|positions| !diffuse.contains(&positions[0][0]))
            .count(),
        _ if model.is_tied(field) => model.free_entries(field).len(),
        _ => model.sides(field).iter().product(),
    };
    model.free_fields().map(numbers).sum::<usize>().saturating_sub(redundant(model))
}

/// The dimension of the changes that leave the distribution as it is. With nothing fixed, there are K²
/// for the basis, up to K for the origin, and m (m + 1) / 2 for Δ, where m = max(K − D, 0).
fn redundant(model: &Lgssm) -> usize {
    let (k, d, _) = model.system.shape();
    let is_held = |field| model.system.field(field).is_some() && !model.is_free(field);
    let tied_to_basis =
        [Transition, TransitionNoise, Observation, TransitionOffset, TransitionInput];
    let has_ties = |field| field != ObservationNoise && model.is_tied(field);
    if tied_to_basis.into_iter().any(is_held) || LgssmField::ALL.into_iter().any(has_ties) {
        return if k <= MOST_STATES { allowed_changes(model) } else { 0 };
    }
    let unseen = k.saturating_sub(d);
    let origin = match [TransitionOffset, ObservationOffset].map(|field| model.is_free(field)) {
        [true, true] => k,
        [true, false] => unseen,
        [false, _] => 0,
    };
    k * k + origin + triangle(unseen)
}

/// The dimension of the changes (X, o, Δ) that respect all constraints. It is the rank of their linear
/// effect on all fields (`on_all`), less the rank of their effect on what must not change (`on_held`).
/// It depends on the fixed values: A = I commutes with all K² directions of X, but most A with only K.
fn allowed_changes(model: &Lgssm) -> usize {
    let (k, d, u) = model.system.shape();
    let mut random = seeded(0);
    // Entries that are learned or vary get random values, so that no accident of their current values
    // lowers the rank. The others are scaled to about 1.
    let mut values = |field: LgssmField, rows, columns| {
        let Some(values) = model.system.field(field) else { return Mat::zeros(rows, columns) };
        let size = |i: usize| match field {
            Transition => 1.0,
            Observation if !model.is_tied(field) => values.row(i).norm_max(),
            _ => values.norm_max(),
        };
        let mut generic =
            Mat::from_fn(rows, columns, |i, j| values[(i, j)] / size(i).max(f64::MIN_POSITIVE));
        let varying = model.varying().iter().filter(|entry| entry.field == field);
        for positions in
            model.free_entries(field).into_iter().chain(varying.map(|entry| vec![entry.position]))
        {
            let value = random.random_range(-1.0..1.0);
            positions.iter().for_each(|&[i, j]| generic[(i, j)] = value);
        }
        generic
    };
    let (a, q, c) =
        (values(Transition, k, k), values(TransitionNoise, k, k), values(Observation, d, k));
    let (input, offset, mean) =
        (values(TransitionInput, k, u), values(TransitionOffset, k, 1), values(InitialMean, k, 1));
    let q = &q + q.transpose();
    // C and CᵀC have the same null space, which is all that X, o and Δ depend on, and CᵀC is smaller.
    let is_tied = model.is_tied(Observation) || model.is_tied(ObservationOffset);
    let c = if d > k && !is_tied { product(c.transpose(), c.as_ref()) } else { c };

    let times = |a: &Mat<f64>, b: &Mat<f64>| product(a.as_ref(), b.as_ref());
    let (mut on_all, mut on_held) = (Vec::new(), Vec::new());
    let mut change = |x: &Mat<f64>, o: &Mat<f64>, delta: &Mat<f64>| {
        let half = times(x, &q) + delta - product(times(&a, delta).as_ref(), a.transpose());
        let effects = [
            (Some(Transition), times(x, &a) - times(&a, x)),
            (Some(Observation), -times(&c, x)),
            (Some(TransitionNoise), &half + half.transpose()),
            (Some(TransitionInput), times(x, &input)),
            (Some(TransitionOffset), times(x, &offset) + o - times(&a, o)),
            (Some(ObservationOffset), -times(&c, o)),
            (None, times(&c, delta)),
            (Some(InitialMean), times(x, &mean) + o),
        ];
        // An entry that varies takes any value, so a change must also keep a matrix that
        // has only that entry as it is.
        for entry in model.varying().iter().filter(|entry| entry.field != ObservationNoise) {
            let [i, j] = entry.position;
            let i = if entry.field == Observation { 0 } else { i };
            let alone = Mat::from_fn(k, k, |row, column| f64::from([row, column] == [i, j]));
            let half = times(x, &alone) + product(x.as_ref(), alone.transpose());
            let effects = match entry.field {
                Transition => vec![
                    times(x, &alone) - times(&alone, x),
                    times(&alone, o),
                    times(&alone, delta),
                ],
                Observation => [x, o, delta].map(|change| times(&alone, change)).to_vec(),
                _ => vec![&half + half.transpose()],
            };
            let entries =
                || effects.iter().flat_map(Mat::col_iter).flat_map(|column| column.iter().copied());
            on_all.extend(entries());
            on_held.extend(entries());
        }
        for (field, effect) in &effects {
            let entries = || effect.col_iter().flat_map(|column| column.iter().copied());
            if let Some(field) = field.filter(|&field| model.is_free(field)) {
                let (Ties { fixed, shared }, at) =
                    (model.ties(field), |&[i, j]: &Position| effect[(i, j)]);
                let counts = |&(i, _): &(usize, f64)| {
                    field != InitialMean || !model.diffuse_states().contains(&i)
                };
                on_all.extend(entries().enumerate().filter(counts).map(|entry| entry.1));
                if field != InitialMean {
                    on_held.extend(fixed.iter().map(at));
                    on_held.extend(
                        shared
                            .iter()
                            .flat_map(|set| set.iter().map(|position| at(position) - at(&set[0]))),
                    );
                }
            } else if *field != Some(InitialMean) {
                // A long series forgets its start, so a fixed μ rules out no change.
                on_all.extend(entries());
                on_held.extend(entries());
            }
        }
    };
    let (square, column) = (Mat::zeros(k, k), Mat::zeros(k, 1));
    let unit = |columns, at| Mat::from_fn(k, columns, |i, j| f64::from((i, j) == at));
    for i in 0..k {
        (0..k).for_each(|j| change(&unit(k, (i, j)), &column, &square));
        change(&square, &unit(1, (i, 0)), &square);
        (0..=i).for_each(|j| change(&square, &column, &(unit(k, (i, j)) + unit(k, (j, i)))));
    }
    let changes = k * k + k + triangle(k);
    let rank = |effects: &[f64]| {
        let effects = MatRef::from_row_major_slice(effects, changes, effects.len() / changes);
        Factor::with_tolerance(outer_square(effects).as_ref(), DEPENDENT).rank()
    };
    rank(&on_all).saturating_sub(rank(&on_held))
}
