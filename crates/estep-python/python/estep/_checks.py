"""What a model expects of each cell: residuals, gaps filled in, and the smoothed signal."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import _core, _results
from ._cells import Array
from ._data import Dataset
from ._options import confidence
from ._results import Output
from ._table import Table
from ._threads import threads

#: Gives several results for each row.
Work = Callable[[_core.Model, Table, int], Sequence[Array]]


class RowScores(NamedTuple):
    """Each row, given the earlier rows of its sequence.

    `log_density` adds up to the log-likelihood. `fitted` has the predictive means, in the columns
    of `Forecast.means`. `residuals` has Φ⁻¹ of each feature's predictive distribution function,
    which is standard normal if the model is right, and NaN for a symbol or a missing cell.
    """

    log_density: Any
    fitted: Any
    residuals: Any


class Signal(NamedTuple):
    """The rows without their noise, given their whole sequence, and a band about them.

    Where the rows do not determine it, the variance is infinite and the band is NaN.
    """

    means: Any
    variances: Any
    lower: Any
    upper: Any


def score_rows(model: _core.Model, data: Dataset, n_jobs: int | None) -> RowScores:
    names: list[str | list[str]] = ["log_density", _results.entries(data.layout)]
    names.append(_results.headings(data.layout))
    return RowScores(*_several(_scores, names, model, data, threads(n_jobs)))


def signal(model: _core.Model, data: Dataset, n_jobs: int | None, level: float) -> Signal:
    work, names = partial(_signal, confidence(level)), [_results.headings(data.layout)] * 4
    return Signal(*_several(work, names, model, data, threads(n_jobs)))


def fill(model: _core.Model, data: Dataset, n_jobs: int | None) -> Any:
    output = Output(_results.headings(data.layout), True, symbols=data.layout.symbols)
    return data.per_row(_filled, model, threads(n_jobs), output)


def _filled(model: _core.Model, table: Table, count: int) -> Array:
    filled, rows = _core.fill(model, table, count), list(table.without_inputs)
    if rows:
        given = table.values[rows]
        filled[rows] = given if isinstance(given, np.ndarray) else given.toarray()
    return filled


def _known(table: Table, result: Array) -> Array:
    """Sets the result to NaN in the rows that lack an input."""
    result[list(table.without_inputs)] = np.nan
    return result


def _scores(model: _core.Model, table: Table, count: int) -> Sequence[Array]:
    log_density, fitted, residuals, probabilities = _core.score_rows(model, table, count)
    if widths := [len(symbols) for symbols in table.layout.symbols]:
        each = enumerate(np.split(probabilities, np.cumsum(widths)[:-1], axis=1))
        fitted = np.hstack([block if block.size else fitted[:, [place]] for place, block in each])
    return log_density, _known(table, fitted), residuals


def _signal(level: float, model: _core.Model, table: Table, count: int) -> Sequence[Array]:
    return [_known(table, part) for part in _core.signal(model, table, count, level)]


def _several(
    work: Work, names: Sequence[str | list[str]], model: _core.Model, data: Dataset, count: int
) -> list[Any]:
    """In memory the work is done once. On Dask each result is a collection of its own."""
    if isinstance(data, Table):
        results = zip(data.ask(work, model, data.threads(count)), names, strict=True)
        return [_results.beside(data.frame, data.restore(result), name) for result, name in results]
    return [
        data.per_row(partial(_one, work, index), model, count, Output(name, True))
        for index, name in enumerate(names)
    ]


def _one(work: Work, index: int, model: _core.Model, table: Table, count: int) -> Array:
    return work(model, table, count)[index]
