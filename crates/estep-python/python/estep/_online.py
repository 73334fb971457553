"""Filtering one row at a time."""

import datetime
from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from . import _core, _results
from ._cells import REAL, Array, Cells, unmasked
from ._fitted import Fitted
from ._future import match_future
from ._options import confidence, whole
from ._reading import read_cells
from ._results import Components, Forecast, States
from ._roles import Roles
from ._table import call, explain
from ._times import has_dates_as_index, read_times


class Online:
    """A filter that is fed one row at a time, in constant memory. A model's `online` makes one.

    >>> from estep import HMM
    >>> live = HMM(2, family="poisson").fit([1, 0, 2, 1, 14, 11, 12, 15, 2, 0]).online()
    >>> expected, surprising = live.observe(1), live.observe(40)
    >>> surprising < expected, int(live.belief.argmax())
    (True, 1)
    """

    def __init__(self, fitted: Fitted) -> None:
        self._layout = layout = fitted.layout
        self._filter = _core.Online(fitted.model, layout.core_names())
        self._rows = 0
        #: Whether a vector of numbers is a row as it stands, with nothing to pick out or to code.
        self._takes_numbers = list(layout.features) == list(range(layout.width)) and not (
            layout.inputs or layout.symbols or layout.missing
        )

    def observe(self, row: Any, label: int | None = None, *, time: Any = None) -> float:
        """Takes in the next row, and returns its log-density given those before.

        The row has the columns of X in order, or by name: it may be a dict, a named tuple, a pandas
        row or a frame of one row. If the model has a step, the row's `time`, which may also be one
        of those columns or its index, must follow the last, and any absent steps are missing rows.
        After an error the filter is as it was.
        """
        layout, (named, index) = self._layout, _by_name(row)
        if time is None and layout.step not in (None, "row"):
            time = named.get(layout.roles.get("time", ""), index)
        if named and layout.names and any(isinstance(name, str) for name in named):
            if missing := [name for name in layout.names if name not in named]:
                raise ValueError(f"the row lacks columns that the model needs: {missing}")
            row = [named[name] for name in layout.names]
        cells = unmasked(row.toarray() if sparse.issparse(row) else row)
        if cells.ndim == 2 and len(cells) != 1:
            raise ValueError(f"observe takes one row, not {len(cells)}")
        try:
            times = None if time is None else read_times([_plain(time)], None).cells
            density = self._filter.observe(*self._read(cells, label), times)
        except _core.Fault as fault:
            reason, _, part, index = fault.args
            raise explain(_core.Fault(reason, self._rows, part, index), self._layout) from None
        except ValueError as error:
            raise ValueError(str(error).replace("row 0,", f"row {self._rows},", 1)) from None
        self._rows += 1
        return density

    def _read(self, cells: Any, label: int | None) -> tuple[Array, Array | None, int | None]:
        """The features, the inputs and the known state of a row."""
        is_numbers = cells.dtype.kind in REAL and cells.ndim < 2
        if (
            self._takes_numbers
            and is_numbers
            and cells.size == self._layout.width
            and label is None
        ):
            return cells.astype(np.float64), None, None
        roles = Roles(labels=None if label is None else [label])
        table = read_cells(Cells(np.atleast_2d(cells)), self._layout, roles, "the model")
        state = -1 if table.labels is None else int(table.labels[0])
        return table.values, table.inputs, state if state >= 0 else None

    @property
    def belief(self) -> Any:
        """The state of the latest row: its probabilities, its `States` or its `Components`."""
        first, covariance = self._filter.belief()
        if covariance is None:
            return first
        return (Components if covariance.ndim == 1 else States)(first, covariance)

    def forecast(
        self, steps: int = 1, *, future: Any = None, level: float | None = None
    ) -> Forecast:
        """The next `steps` rows. `future` and `level` are as in the model's `forecast`."""
        count, is_timed = whole("steps", steps, 1), self._layout.step not in (None, "row")
        future_rows = match_future(
            lambda inputs: self._filter.future_rows(inputs, count),
            future,
            self._layout,
            None,
            is_timed,
        )
        ahead = call(
            self._filter.forecast, future_rows, None if level is None else confidence(level)
        )
        parts = [None if part is None else part[None] for part in ahead]
        return _results.forecast(parts, self._layout, None, "", None)


def _by_name(row: Any) -> tuple[Mapping[Any, Any], Any]:
    """The cells of a row that has names, and any date that is its index."""
    if isinstance(row, (list, np.ndarray, float, int)):
        return {}, None
    if isinstance(nw.from_native(row, pass_through=True), nw.DataFrame):
        cells = Cells(row)
        assert cells.frame is not None
        if cells.rows != 1:
            raise ValueError(f"observe takes one row, not {cells.rows}")
        return cells.frame.rows(named=True)[0], cells.index[0] if has_dates_as_index(
            cells
        ) else None
    # pandas renames the fields that are not identifiers, so that only their order is left.
    if hasattr(row, "_fields") and not any(name.startswith("_") for name in row._fields):
        named, index = row._asdict(), getattr(row, "Index", None)
    elif hasattr(row, "keys"):
        named, index = dict(row), getattr(row, "name", None)
    else:
        return {}, None
    return named, index if isinstance(_plain(index), datetime.date) else None


def _plain(time: Any) -> Any:
    """A period stands for its start."""
    return getattr(time, "start_time", time)
