//! The data as subspace identification sees them: standardised, and narrowed if they are wide.

use std::ops::Range;

use estep_em::{Data, Prior, Result, seeded};
use estep_numeric::linalg::product;
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

use super::matrices::{map_eigenvalues, normal};

/// Up to this many columns, or twice the number of states, are used as they are.
const NARROW: usize = 24;
/// The rounds of subspace iteration that find the principal components of more columns.
const ROUNDS: usize = 4;

pub(crate) struct Series<'a> {
    data: Data<'a>,
    /// A column is centre + scale · z.
    pub(crate) centres: Vec<f64>,
    pub(crate) scales: Vec<f64>,
    /// The mean square of z in each column, or 1 if that is 0.
    pub(crate) powers: Vec<f64>,
    /// The least noise variance that the data resolve in each column of z.
    pub(crate) floors: Vec<f64>,
    /// For wide data, the orthonormal directions in z that `values` are the scores on.
    pub(crate) directions: Option<Mat<f64>>,
    /// One column per row of the data, with 0 for what is missing.
    values: Mat<f64>,
    /// 1 where a value is present, and 0 where it is missing; absent if none is missing.
    present: Option<Mat<f64>>,
}

impl<'a> Series<'a> {
    pub(crate) fn new(
        data: Data<'a>,
        prior: &Prior,
        states: usize,
        centre: bool,
        standardise: bool,
    ) -> Result<Self> {
        let (rows, columns) = (data.rows(), data.columns());
        let (mut centres, mut scales, mut powers) = (Vec::new(), Vec::new(), Vec::new());
        for column in prior.columns() {
            let square = column.variance + if centre { 0.0 } else { column.mean.powi(2) };
            let square = square
                .max(if column.variance > 0.0 { 0.0 } else { column.spread.powi(2) })
                .max(column.variance_floor());
            centres.push(if centre { column.mean } else { 0.0 });
            scales.push(if standardise { square.sqrt() } else { 1.0 });
            powers.push(if standardise { 1.0 } else { square });
        }
        let floors = prior
            .variance_floors()
            .iter()
            .zip(&scales)
            .map(|(floor, scale)| floor / (scale * scale))
            .collect();
        let is_present = |i: usize, row: usize| !data.row(row)[i].is_nan();
        let z = |i: usize, row: usize| {
            if is_present(i, row) { (data.row(row)[i] - centres[i]) / scales[i] } else { 0.0 }
        };
        let mut values = Mat::from_fn(columns, rows, z);

        let width = (2 * states).max(NARROW / 2);
        let mut directions = None;
        if columns > width.max(NARROW) {
            let mut basis = normal(columns, width, &mut seeded(0));
            for _ in 0..ROUNDS {
                let image =
                    product(values.as_ref(), product(values.transpose(), basis.as_ref()).as_ref());
                let gram = product(image.transpose(), image.as_ref());
                let whitener = map_eigenvalues(gram.as_ref(), |x, top| {
                    if x > 1e-12 * top { x.powf(-0.5) } else { 0.0 }
                })?;
                basis = product(image.as_ref(), whitener.as_ref());
            }
            values = product(basis.transpose(), values.as_ref());
            for (row, mut scores) in values.col_iter_mut().enumerate() {
                scores *= columns as f64
                    / (0..columns).filter(|&i| is_present(i, row)).count().max(1) as f64;
            }
            directions = Some(basis);
        }
        let present = |i, row| {
            f64::from(if directions.is_some() { !data.is_blank(row) } else { is_present(i, row) })
        };
        let present = data.has_missing().then(|| Mat::from_fn(values.nrows(), rows, present));
        Ok(Self { data, centres, scales, powers, floors, directions, values, present })
    }

    pub(crate) fn width(&self) -> usize {
        self.values.nrows()
    }

    pub(super) fn sequences(&self) -> impl Iterator<Item = Range<usize>> {
        self.data.sequences()
    }

    /// One column's values, with 0 for the missing ones, and the rest divided by the share that is
    /// present. With `detrend`, their least-squares line is subtracted first, and its slope is returned
    /// too.
    pub(super) fn column(
        &self,
        column: usize,
        rows: Range<usize>,
        detrend: bool,
    ) -> (Vec<f64>, f64) {
        let is_present =
            |&row: &usize| self.present.as_ref().is_none_or(|p| p[(column, row)] > 0.0);
        let points =
            || rows.clone().filter(is_present).map(|row| (row as f64, self.values[(column, row)]));
        let count = points().count().max(1) as f64;
        let mean = |term: &dyn Fn(f64, f64) -> f64| {
            if detrend { points().map(|(t, y)| term(t, y)).sum::<f64>() / count } else { 0.0 }
        };
        let (middle, level) = (mean(&|t, _| t), mean(&|_, y| y));
        let slope = mean(&|t, y| (t - middle) * y) / mean(&|t, _| (t - middle).powi(2)).max(0.25);
        let mut values = vec![0.0; rows.len()];
        for (t, y) in points() {
            values[t as usize - rows.start] =
                (y - level - slope * (t - middle)) * rows.len() as f64 / count;
        }
        (values, slope)
    }

    /// The sample autocovariance of `values` v at lag l = `lag`: the mean of vₛ₊ₗ vₛᵀ. Each entry is a
    /// mean over the pairs in which both values are present, or 0 if there is no such pair.
    pub(crate) fn lag_covariance(&self, lag: usize) -> Mat<f64> {
        let overlaps = || {
            self.data
                .sequences()
                .filter(|rows| rows.len() > lag)
                .map(|rows| (rows.start, rows.len() - lag))
        };
        let sum = |series: MatRef<'_, f64>| {
            let mut sum = Mat::zeros(self.width(), self.width());
            for (start, pairs) in overlaps() {
                let (later, earlier) =
                    (series.subcols(start + lag, pairs), series.subcols(start, pairs));
                matmul(&mut sum, Accum::Add, later, earlier.transpose(), 1.0, Par::Seq);
            }
            sum
        };
        let (sums, counts) =
            (sum(self.values.as_ref()), self.present.as_ref().map(|present| sum(present.as_ref())));
        let all = overlaps().map(|(_, pairs)| pairs).sum::<usize>() as f64;
        let pairs = |i, j| counts.as_ref().map_or(all, |counts| counts[(i, j)]);
        Mat::from_fn(self.width(), self.width(), |i, j| sums[(i, j)] / pairs(i, j).max(1.0))
    }
}
