//! Both ends of a fit to rows that other processes hold. Python carries the bytes.

use std::sync::mpsc::{Sender, channel};

use estep_model::remote::{self, Remote};
use estep_model::{Error, Result, Rows};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::arrays::{Array, Table};
use crate::error::fault;
use crate::threads::run;

/// Rows that are elsewhere, as the Python package describes them.
#[derive(FromPyObject)]
pub(crate) struct Elsewhere {
    /// Gives the merged answers of all chunks to a question.
    answer: Py<PyAny>,
    /// The numbers of rows, sequences and missing cells.
    pub(crate) size: (usize, usize, usize),
    pub(crate) has_sampling_weights: bool,
}

/// A question, and where its answer goes.
pub(crate) type Call = (Vec<u8>, Sender<Vec<u8>>);

impl Elsewhere {
    pub(crate) fn serve(&self, py: Python<'_>, (question, reply): Call) -> PyResult<()> {
        // The fit waits for this, so it cannot have gone.
        reply.send(self.answer.call1(py, (question,))?.extract(py)?).ok();
        Ok(())
    }
}

/// A source whose questions the calling thread serves. If that thread stops, so does the fit.
pub(crate) fn source(calls: Sender<Call>) -> Remote<impl Fn(&[u8]) -> Result<Vec<u8>> + Sync> {
    Remote::new(move |question: &[u8]| {
        let (reply, answer) = channel();
        calls.send((question.to_vec(), reply)).ok();
        answer.recv().map_err(|_| Error::Source("the fit was stopped".into()))
    })
}

/// A copy of a table that answers questions, on one thread.
#[pyclass(frozen, module = "estep._core")]
pub(crate) struct Chunk(remote::Chunk);

#[pymethods]
impl Chunk {
    #[new]
    fn new(py: Python<'_>, table: Table<'_>, number: usize) -> PyResult<Self> {
        let slices = table.slices()?;
        run(py, 1, || remote::Chunk::new(slices.into_rows(), number).map(Self))
    }

    fn answer(&self, py: Python<'_>, question: &[u8]) -> PyResult<Vec<u8>> {
        run(py, 1, || self.0.answer(question))
    }

    /// A copy of the table's `values`.
    fn values(&self, py: Python<'_>) -> Array {
        let copy = |Rows { values, columns, .. }: &Rows| {
            Array::new(&[values.len() / columns, *columns], values.clone())
        };
        py.detach(|| self.0.rows().map_or(Array::new(&[0, 0], Vec::new()), copy))
    }
}

/// Answers to one question as one, added in this order.
#[pyfunction]
pub(crate) fn merge(py: Python<'_>, answers: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    py.detach(|| remote::merge(&answers)).map_err(fault)
}
