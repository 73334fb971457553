//! Arithmetic on vectors that are plain slices.

/// Σᵢ aᵢ bᵢ. Four running sums let the compiler vectorise this.
#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let sums = a
        .iter()
        .zip(b)
        .fold([0.0; 4], |sums, (a, b)| std::array::from_fn(|i| sums[i] + a[i] * b[i]));
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// target += weight · source
#[inline(always)]
pub fn add_scaled(target: &mut [f64], weight: f64, source: &[f64]) {
    target.iter_mut().zip(source).for_each(|(sum, term)| *sum += weight * term);
}
