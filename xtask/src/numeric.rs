//! Small numerical helpers that several questions share.

use estep_em::faer::{Mat, MatRef, c64};
use estep_em::{Data, Error, Fit, Result};
use estep_numeric::linalg::{cholesky, invert_lower, outer_square};

/// Every vector of `length` entries from `0..values`.
pub(crate) fn tuples(values: usize, length: usize) -> impl Iterator<Item = Vec<usize>> {
    let digit = move |code: usize, place: usize| code / values.pow(place as u32) % values;
    let decode = move |code| (0..length).map(|place| digit(code, place)).collect();
    (0..values.pow(length as u32)).map(decode)
}

/// The largest value. Unlike `f64::max` this keeps a NaN, so that a check on it cannot pass.
pub(crate) fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(f64::NEG_INFINITY, |top, x| if x > top || x.is_nan() { x } else { top })
}

pub(crate) fn least(values: impl IntoIterator<Item = f64>) -> f64 {
    -largest(values.into_iter().map(|x| -x))
}

/// The model of the first of the fits that have the highest likelihood.
pub(crate) fn likeliest<M>(fits: impl Iterator<Item = Result<Fit<M>>>) -> Result<M> {
    let mut fits = fits.collect::<Result<Vec<_>>>()?;
    Ok(fits.swap_remove(argmax(fits.iter().map(|fit| fit.log_likelihood))).model)
}

/// The index of the first of the largest values.
pub(crate) fn argmax(values: impl IntoIterator<Item = f64>) -> usize {
    let better = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    values.into_iter().enumerate().fold((0, f64::NEG_INFINITY), better).0
}

pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub(crate) fn covariance(a: &[f64], b: &[f64]) -> f64 {
    let (mean_a, mean_b) = (mean(a), mean(b));
    a.iter().zip(b).map(|(a, b)| (a - mean_a) * (b - mean_b)).sum::<f64>() / a.len() as f64
}

pub(crate) fn deviation(values: &[f64]) -> f64 {
    covariance(values, values).sqrt()
}

pub(crate) fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
}

/// The largest difference between corresponding values.
pub(crate) fn distance<'a>(
    a: impl IntoIterator<Item = &'a f64>,
    b: impl IntoIterator<Item = &'a f64>,
) -> f64 {
    largest(a.into_iter().zip(b).map(|(a, b)| (a - b).abs()))
}

/// The entries of a matrix, row by row.
pub(crate) fn entries(matrix: MatRef<'_, f64>) -> impl Iterator<Item = &f64> {
    matrix.row_iter().flat_map(|row| row.iter())
}

/// The largest fall from one entry of a trace to the next, or 0 if there is none.
pub(crate) fn largest_fall(trace: &[f64]) -> f64 {
    largest(trace.windows(2).map(|pair| pair[0] - pair[1]).chain([0.0]))
}

/// The points (first, y₀), (first + 1, y₁) and so on.
pub(crate) fn numbered(first: u32, values: impl IntoIterator<Item = f64>) -> Vec<[f64; 2]> {
    (first..).zip(values).map(|(x, y)| [x.into(), y]).collect()
}

/// The pairing of `0..count` with itself that has the least total `cost(ours, theirs)`, as the
/// partner of each of ours. It is exact, by dynamic programming over the subsets of theirs.
pub(crate) fn best_matching(count: usize, cost: impl Fn(usize, usize) -> f64) -> Vec<usize> {
    let costs = Mat::from_fn(count, count, cost);
    // For each subset, the least cost of giving it to our first few, and the last one's partner.
    let mut best = vec![(0.0, 0); 1 << count];
    for subset in 1..best.len() {
        let ours = subset.count_ones() as usize - 1;
        let members = (0..count).filter(|theirs| subset >> theirs & 1 == 1);
        let options = members.map(|j| (best[subset ^ (1 << j)].0 + costs[(ours, j)], j));
        best[subset] = options.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    }
    let (mut partners, mut subset) = (vec![0; count], best.len() - 1);
    for partner in partners.iter_mut().rev() {
        *partner = best[subset].1;
        subset ^= 1 << *partner;
    }
    partners
}

/// One column of the data.
pub(crate) fn column(data: Data<'_>, index: usize) -> Vec<f64> {
    data.matrix().col(index).iter().copied().collect()
}

/// The least modulus of an eigenvalue of a small matrix, as a root of its characteristic
/// polynomial. A general eigensolver would add much to the time that the report takes to compile.
pub(crate) fn least_eigenvalue(a: &Mat<f64>) -> f64 {
    // Faddeev–LeVerrier gives the coefficients, from the highest power down.
    let size = a.nrows();
    let (mut coefficients, mut term) = (vec![1.0], Mat::zeros(size, size));
    for k in 1..=size {
        (0..size).for_each(|i| term[(i, i)] += coefficients[k - 1]);
        term = a * term;
        coefficients.push(-(0..size).map(|i| term[(i, i)]).sum::<f64>() / k as f64);
    }
    // Durand–Kerner finds all the roots at once.
    let mut roots: Vec<_> = (0..size).map(|i| c64::new(0.4, 0.9).powi(i as i32)).collect();
    for i in (0..size).cycle().take(200 * size) {
        let z = roots[i];
        let value = coefficients.iter().fold(c64::default(), |sum, c| sum * z + c);
        let others: c64 = (0..size).filter(|&j| j != i).map(|j| z - roots[j]).product();
        roots[i] -= value / others;
    }
    least(roots.iter().map(|root| root.norm()))
}

/// The inverse of a covariance matrix.
pub(crate) fn inverse(matrix: &Mat<f64>) -> Result<Mat<f64>> {
    let singular = || Error::Data("some columns are exact combinations of the others".into());
    let root = invert_lower(cholesky(matrix.as_ref()).ok_or_else(singular)?.as_ref());
    Ok(outer_square(root.transpose()))
}
