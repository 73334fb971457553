"""Filtering one row at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _core, _results
from ._cells import Cells, unmasked
from ._fitted import Fitted
from ._layout import Roles
from ._options import confidence, whole
from ._results import Components, Forecast, States
from ._table import Table, call, explain, read_future


class Online:
    """A filter that is fed one row at a time, in constant memory. A model's `online` makes one.

    >>> from estep import HMM
    >>> live = HMM(2, family="poisson").fit([1, 0, 2, 1, 14, 11, 12, 15, 2, 0]).online()
    >>> expected, surprising = live.observe(1), live.observe(40)
    >>> surprising < expected, int(live.belief.argmax())
    (True, 1)
    """

    def __init__(self, fitted: Fitted) -> None:
        self._layout, self._filter = fitted.layout, _core.Online(fitted.model)
        self._rows = 0

    def observe(self, row: Any, label: int | None = None) -> float:
        """Takes in the next row, and returns its log-density given those before.

        The row has the columns of X in order, or is a dict or a pandas row that has them by name.
        After an error the filter is as it was.
        """
        if self._layout.names and (isinstance(row, Mapping) or hasattr(row, "keys")):
            if missing := [name for name in self._layout.names if name not in row]:
                raise ValueError(f"the row lacks columns that the model needs: {missing}")
            row = [row[name] for name in self._layout.names]
        cells = Cells(np.atleast_2d(unmasked(row)))
        if cells.rows != 1:
            raise ValueError(f"observe takes one row, not {cells.rows}")
        roles = Roles(labels=None if label is None else [label])
        try:
            density = self._filter.observe(Table.read(cells, self._layout, roles, "the model"))
        except _core.Fault as fault:
            reason, _, part, index = fault.args
            raise explain(_core.Fault(reason, self._rows, part, index), self._layout) from None
        except ValueError as error:
            raise ValueError(str(error).replace("row 0,", f"row {self._rows},", 1)) from None
        self._rows += 1
        return density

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
        inputs = read_future(future, self._layout, whole("steps", steps, 1))
        ahead = call(
            self._filter.forecast, int(steps), inputs, None if level is None else confidence(level)
        )
        return _results.forecast([ahead], self._layout, None, "", None)
