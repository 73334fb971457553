//! NumPy's arrays in and out.

use std::hash::{BuildHasher, Hasher};

use estep_model::faer::MatRef;
use estep_model::{Data, Error, Result, Rows, SparseRows, row_after_row};
use numpy::ndarray::{ArrayD, IxDyn};
use numpy::{
    IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArrayDyn,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;

/// A `Table` of the Python package. Its arrays are C-ordered, and borrowed rather than copied.
#[derive(FromPyObject)]
pub(crate) struct Table<'py> {
    values: Values<'py>,
    inputs: Option<PyReadonlyArray2<'py, f64>>,
    lengths: Option<PyReadonlyArray1<'py, usize>>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    /// Negative where the state is not known.
    labels: Option<PyReadonlyArray1<'py, i64>>,
    pub(crate) has_sampling_weights: bool,
}

#[derive(FromPyObject)]
enum Values<'py> {
    Dense(PyReadonlyArray2<'py, f64>),
    /// SciPy's `csr_array`.
    Sparse {
        shape: (usize, usize),
        #[pyo3(from_py_with = converted)]
        indptr: PyReadonlyArray1<'py, usize>,
        #[pyo3(from_py_with = converted)]
        indices: PyReadonlyArray1<'py, i32>,
        #[pyo3(from_py_with = converted)]
        data: PyReadonlyArray1<'py, f64>,
    },
}

/// A contiguous vector of this type. It is a copy only if the array is not one already.
fn converted<'py, T: numpy::Element>(
    array: &Bound<'py, PyAny>,
) -> PyResult<PyReadonlyArray1<'py, T>> {
    let py = array.py();
    let array =
        py.import("numpy")?.call_method1("require", (array, numpy::dtype::<T>(py), "CA"))?;
    array.extract()
}

/// A [`Table`] that needs no GIL. What is absent is empty.
pub(crate) struct Slices<'a> {
    /// Empty if the values are `sparse`.
    pub(crate) values: &'a [f64],
    pub(crate) sparse: Option<SparseRows<'a>>,
    pub(crate) columns: usize,
    pub(crate) inputs: &'a [f64],
    pub(crate) input_columns: usize,
    pub(crate) lengths: &'a [usize],
    pub(crate) weights: &'a [f64],
    pub(crate) labels: Vec<Option<usize>>,
}

pub(crate) fn slice<'a, T: numpy::Element, D: numpy::ndarray::Dimension>(
    array: &'a Option<numpy::PyReadonlyArray<'_, T, D>>,
) -> PyResult<&'a [T]> {
    array.as_ref().map_or(Ok(&[]), |array| Ok(array.as_slice()?))
}

impl Table<'_> {
    pub(crate) fn slices(&self) -> PyResult<Slices<'_>> {
        let (values, sparse, columns) = match &self.values {
            Values::Dense(values) => (values.as_slice()?, None, values.shape()[1]),
            Values::Sparse { shape: (_, columns), indptr, indices, data } => {
                let indices: &[u32] = bytemuck::cast_slice(indices.as_slice()?);
                let (starts, values) = (indptr.as_slice()?, data.as_slice()?);
                (&[][..], Some(SparseRows::from_csr(*columns, starts, indices, values)), *columns)
            }
        };
        Ok(Slices {
            values,
            sparse,
            columns,
            inputs: slice(&self.inputs)?,
            input_columns: self.inputs.as_ref().map_or(0, |inputs| inputs.shape()[1]),
            lengths: slice(&self.lengths)?,
            weights: slice(&self.weights)?,
            labels: slice(&self.labels)?.iter().map(|&label| label.try_into().ok()).collect(),
        })
    }

    /// Lends `work` the data, on this many threads.
    pub(crate) fn run<T: Send>(
        &self,
        threads: usize,
        work: impl FnOnce(Data<'_>) -> Result<T> + Send,
    ) -> PyResult<T> {
        let slices = self.slices()?;
        let py = match &self.values {
            Values::Dense(array) => array.py(),
            Values::Sparse { data, .. } => data.py(),
        };
        crate::threads::run(py, threads, || work(slices.data()?))
    }
}

impl Slices<'_> {
    /// A copy of dense rows.
    pub(crate) fn into_rows(self) -> Rows {
        Rows {
            values: self.values.to_vec(),
            columns: self.columns,
            lengths: self.lengths.to_vec(),
            weights: self.weights.to_vec(),
            labels: self.labels,
            inputs: self.inputs.to_vec(),
            input_columns: self.input_columns,
            sparse: None,
        }
    }

    pub(crate) fn data(&self) -> Result<Data<'_>> {
        let dense = || Data::from_rows(self.values, self.columns);
        let data = self.sparse.as_ref().map_or_else(dense, Data::from_sparse)?;
        let mut data = data.with_inputs(self.inputs, self.input_columns)?;
        if !self.lengths.is_empty() {
            data = data.with_lengths(self.lengths)?;
        }
        if !self.weights.is_empty() {
            data = data.with_weights(self.weights)?;
        }
        if !self.labels.is_empty() {
            data = data.with_labels(&self.labels)?;
        }
        Ok(data)
    }
}

/// A 64-bit hash of a contiguous array. It may differ between versions, and so must not be stored.
#[pyfunction]
pub(crate) fn checksum(array: PyReadonlyArrayDyn<'_, f64>) -> PyResult<u64> {
    let mut hasher = foldhash::quality::FixedState::default().build_hasher();
    hasher.write(bytemuck::cast_slice(array.as_slice()?));
    Ok(hasher.finish())
}

/// The number of each key, counted as they first occur, and the first row of each.
#[pyfunction]
pub(crate) fn factorize<'py>(
    keys: PyReadonlyArray1<'py, u64>,
) -> PyResult<[Bound<'py, PyArray1<isize>>; 2]> {
    let (mut numbers, mut firsts) = (foldhash::HashMap::default(), Vec::new());
    let codes = Vec::from_iter(keys.as_slice()?.iter().zip(0..).map(|(&key, row)| {
        *numbers.entry(key).or_insert_with(|| {
            firsts.push(row);
            firsts.len() as isize - 1
        })
    }));
    Ok([codes, firsts].map(|numbers| numbers.into_pyarray(keys.py())))
}

/// A result that becomes a C-ordered array without a copy.
pub(crate) struct Array {
    shape: Vec<usize>,
    pub(crate) values: Vec<f64>,
}

impl Array {
    /// Room for the values. A failed allocation is an error here, and would end the process later.
    pub(crate) fn reserve(shape: &[usize]) -> Result<Self> {
        let count = shape.iter().fold(1, |count: usize, &length| count.saturating_mul(length));
        let mut values = Vec::new();
        values.try_reserve_exact(count).map_err(|_| {
            Error::Data(format!("a result of shape {shape:?} needs more memory than there is"))
        })?;
        Ok(Self { shape: shape.to_vec(), values })
    }

    pub(crate) fn new(shape: &[usize], values: Vec<f64>) -> Self {
        Self { shape: shape.to_vec(), values }
    }

    pub(crate) fn of(matrix: MatRef<'_, f64>) -> Result<Self> {
        let shape = [matrix.nrows(), matrix.ncols()];
        drop(Self::reserve(&shape)?);
        Ok(Self::new(&shape, row_after_row(matrix)))
    }
}

impl<'py> IntoPyObject<'py> for Array {
    type Target = numpy::PyArrayDyn<f64>;
    type Output = Bound<'py, Self::Target>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let array = ArrayD::from_shape_vec(IxDyn(&self.shape), self.values);
        Ok(array.expect("the values fill the shape").into_pyarray(py))
    }
}
