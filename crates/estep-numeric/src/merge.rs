//! Adding up the statistics of pieces of data.

/// Statistics whose value for two pieces of data follows from their values for each.
pub trait Merge {
    /// Adds the statistics of another piece, taken under the same model.
    fn merge(&mut self, other: Self);
}

impl Merge for () {
    fn merge(&mut self, (): Self) {}
}

impl Merge for f64 {
    #[inline]
    fn merge(&mut self, other: Self) {
        *self += other;
    }
}

impl Merge for usize {
    fn merge(&mut self, other: Self) {
        *self += other;
    }
}

#[cfg(feature = "faer")]
impl Merge for faer::Mat<f64> {
    fn merge(&mut self, other: Self) {
        *self += other;
    }
}

impl<T: Merge> Merge for Vec<T> {
    fn merge(&mut self, other: Self) {
        assert_eq!(self.len(), other.len(), "statistics of different models cannot be merged");
        self.iter_mut().zip(other).for_each(|(sum, term)| sum.merge(term));
    }
}

impl<A: Merge, B: Merge> Merge for (A, B) {
    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
        self.1.merge(other.1);
    }
}

impl<T: Merge> Merge for Option<T> {
    fn merge(&mut self, other: Self) {
        match (self, other) {
            (Some(sum), Some(term)) => sum.merge(term),
            (None, None) => {}
            _ => panic!("statistics of different models cannot be merged"),
        }
    }
}
