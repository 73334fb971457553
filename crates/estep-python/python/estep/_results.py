"""Results as arrays, or as frames of the library that the data came from."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from . import _core, _symbols
from ._cells import Array
from ._layout import Layout
from ._registry import FAMILIES, family_of
from ._warnings import FitWarning, warn


class States(NamedTuple):
    """The latent state of each row: its `means` [row, K] and `covariances` [row, K, K]."""

    means: Any
    covariances: Array


class Components(NamedTuple):
    """The components of each row in a structural model: their `means` and `variances`.

    A variance is infinite where the rows do not determine the component.
    """

    means: Any
    variances: Any


class Forecast(NamedTuple):
    """The rows to come, a row for each step.

    `means` and `variances` have a column for each feature, or for each symbol of a feature, whose
    mean is then a probability. `states` has the probability of each state, if they are discrete.
    Given a level, `lower` and `upper` have the ends of each feature's interval, NaN for a symbol.
    After several sequences, arrays gain a first axis, and frames a first column, that says which.
    Times that go on evenly are the index of a pandas frame, and a column of any other.
    """

    means: Any
    variances: Any
    states: Any
    lower: Any = None
    upper: Any = None


class Output(NamedTuple):
    """A result for each row: the name of its series or those of its columns, and its type."""

    names: str | list[str]
    framed: bool
    dtype: type = np.float64
    #: For each column, if any holds the codes of symbols.
    symbols: Sequence[Sequence[str]] = ()

    def shape(self, rows: Any) -> tuple[Any, ...]:
        return (rows,) if isinstance(self.names, str) else (rows, len(self.names))

    def of(self, result: NDArray[Any], frame: nw.DataFrame[Any] | None) -> Any:
        """The result as the caller gets it, for rows that came in `frame`."""
        if frame is OF_GROUP:
            return GroupResult(result, self)
        frame = frame if self.framed else None
        if not self.symbols:
            return beside(frame, result, self.names)
        each = zip(result.T, self.symbols, strict=True)
        columns = [_symbols.decode(codes, symbols) if symbols else codes for codes, symbols in each]
        if frame is None:
            return np.column_stack(columns)
        return _indexed(_frame_of_cells(self.names, columns, frame.implementation), frame)


class GroupResult(NamedTuple):
    """The result for the rows of one group, which is yet to be joined to those of the others."""

    values: NDArray[Any]
    output: Output


#: In the place of a frame, it asks for a `GroupResult`.
OF_GROUP = cast("nw.DataFrame[Any]", object())


def numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}_{index}" for index in range(count)]


def frame_of(columns: Mapping[str, Any], backend: Any) -> Any:
    return nw.from_dict(columns, backend=backend).to_native()


def _frame_of_cells(names: Sequence[str], columns: Sequence[NDArray[Any]], backend: Any) -> Any:
    """Text is passed as a list, so that each library gives it its usual string type."""
    plain = (column.tolist() if column.dtype == object else column for column in columns)
    return frame_of(dict(zip(names, plain, strict=True)), backend)


def beside(frame: nw.DataFrame[Any] | None, result: NDArray[Any], names: str | list[str]) -> Any:
    """A series or a frame with the index of `frame`, if there is one."""
    if frame is None:
        return result
    if frame is OF_GROUP:
        return GroupResult(result, Output(names, True))
    backend: Any = frame.implementation
    if isinstance(names, str):
        native = nw.new_series(names, result, backend=backend).to_native()
    else:
        native = nw.from_numpy(result, names, backend=backend).to_native()
    return _indexed(native, frame)


def _indexed(native: Any, frame: nw.DataFrame[Any]) -> Any:
    if (index := nw.maybe_get_index(frame)) is not None:
        native.index = index
    return native


def headings(layout: Layout) -> list[str]:
    return list(
        layout.core_names()["columns"] or (f"x{place}" for place in range(len(layout.features)))
    )


def entries(layout: Layout) -> list[str]:
    """A name for each feature, or for each symbol of a feature."""
    return [
        entry
        for place, name in enumerate(headings(layout))
        for entry in [f"{name}={symbol}" for symbol in layout.symbols_of(place)] or [name]
    ]


def _warn_of_empty_steps(is_empty: NDArray[np.bool_], ids: Sequence[Any] | None) -> None:
    places = np.argwhere(is_empty.any(axis=2))
    named = [f"step {j + 1}" + ("" if ids is None else f" of {ids[i]}") for i, j in places[:5]]
    more = f" and {len(places) - len(named)} more" if len(places) > len(named) else ""
    if named:
        warn(f"the rows do not determine {', '.join(named)}{more}, so those are NaN", FitWarning)


def forecast(
    parts: Sequence[Array | None],
    layout: Layout,
    ids: Sequence[Any] | None,
    key: str,
    backend: Any,
    times: Any = None,
) -> Forecast:
    """`parts` has each field of the result as an array [sequence, step, column].

    `ids` name the sequences, if the caller spoke of any, in a column that is called `key`. The
    `times` of all rows become the index of a frame, or a column where frames have none."""
    means, variances = parts[:2]
    if means is not None and variances is not None and np.isinf(variances).any():
        _warn_of_empty_steps(np.isnan(means) & np.isinf(variances), ids)

    def part(which: int) -> Any:
        if (stack := parts[which]) is None:
            return None
        if backend is None:
            return stack[0] if ids is None else stack
        _, steps, width = stack.shape
        columns = {} if ids is None else {key: [name for name in ids for _ in range(steps)]}
        names = entries(layout) if which < 2 else headings(layout)
        titles = numbered("p", width) if which == 2 else names
        values = zip(titles, stack.reshape(-1, width).T, strict=True)
        if times is None:
            return frame_of({**columns, **dict(values)}, backend)
        if not backend.is_pandas_like():
            columns[layout.roles.get("time", "time")] = times
            return frame_of({**columns, **dict(values)}, backend)
        frame = frame_of({**columns, **dict(values)}, backend)
        frame.index = times
        return frame.rename_axis(layout.roles.get("time"))

    return Forecast(*map(part, range(len(parts))))


def sampled(values: Array, model: _core.Model, layout: Layout, framed: bool) -> Any:
    """Drawn rows with their symbols, and with integers for counts."""
    groups = model.groups or [(family_of(model.kind), range(values.shape[1]))]
    columns: list[NDArray[Any]] = list(values.T)
    for family, places in groups:
        for place in places if family and FAMILIES[family].is_discrete else ():
            if symbols := layout.symbols_of(place):
                columns[place] = _symbols.decode(columns[place], symbols)
            elif columns[place].max() < 2.0**63:
                columns[place] = columns[place].astype(np.int64)
    if framed and layout.backend and layout.names:
        return _frame_of_cells(headings(layout), columns, layout.backend)
    return (
        values
        if all(column.dtype == np.float64 for column in columns)
        else np.column_stack(columns)
    )
