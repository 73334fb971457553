"""The rows of X in memory, split into groups."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._cells import Cells, unmasked
from .._layout import Key, Layout, find
from .._reading import Plan, arranged_table, numbered, read_cells, sequences_of, times_of
from .._results import OF_GROUP
from .._table import Table, explain
from .._times import step_text


class Separated(NamedTuple):
    #: X without its column of groups.
    rest: Any
    #: That column, with its name or its position.
    groups: Any
    by: Key


def has_groups(X: Any, by: Key) -> bool:
    """Whether X has a column, or a level of its index, of that name."""
    levels = getattr(getattr(X, "index", None), "names", ())
    return isinstance(by, str) and by in (*getattr(X, "columns", ()), *levels)


def separate(X: Any, by: Key) -> Separated:
    """`by` is a column, or a level of the index of a pandas frame."""
    if not isinstance(by, str | int | np.integer):
        raise ValueError(
            f"by must be the name or the position of one column, not a {type(by).__name__}"
        )
    cells = Cells(X, takes_vector=True)
    levels = getattr(cells.index, "names", ())
    if isinstance(by, str) and by in levels and by not in (cells.names or ()):
        rest = X.droplevel(by) if len(levels) > 1 else X.reset_index(drop=True)
        return Separated(rest, X.index.get_level_values(by).to_series(), by)
    place = find(cells, by, "by")
    if cells.frame is None:
        return Separated(np.delete(cells.array, place, axis=1), cells.series(place), place)
    rest = cells.frame[:, [other for other in range(cells.width) if other != place]].to_native()
    return Separated(rest, cells.series(place), cells.names[place] if cells.names else place)


def take(given: Any, rows: NDArray[np.intp]) -> Any:
    """Some rows of a table or a vector. Anything else is the same for all rows."""
    if isinstance(given, str) or not hasattr(given, "__len__"):
        return given
    table = nw.from_native(given, allow_series=True, pass_through=True)
    if isinstance(table, nw.DataFrame | nw.Series):
        return table[rows].to_native()
    return (unmasked(given) if isinstance(given, list | tuple) else given)[rows]


class Groups:
    """Which rows have each value of a column."""

    def __init__(self, column: Any) -> None:
        self.ids, self.keys = numbered(column, "by")
        self.names = self.keys[1]

    @cached_property
    def rows(self) -> list[NDArray[np.intp]]:
        """Those of each group, in order."""
        numbers = self.keys[0].astype(np.intp)
        return np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])


class Panel:
    """The cells of all rows, from which the native module takes those of each group."""

    def __init__(self, rest: Any, groups: Groups, plan: Plan) -> None:
        cells, (layout, roles, reader) = Cells(rest, takes_vector=True), plan
        self.groups, self.layout = groups, layout
        table, times = (
            read_cells(cells, layout, roles, reader.owner),
            times_of(cells, layout, roles),
        )
        #: The ids of any sequences, and what gives the times of a forecast.
        self.ids: list[Any] | None
        self.ids, sequences = sequences_of(cells, roles)
        self.later = times.later if times else None
        self.backend = None if cells.frame is None else cells.frame.implementation
        names = replace(
            layout, has_sampling_weights=roles.sampling_weights is not None
        ).core_names()
        timing = times and times.cells, reader.times_may_be_labels, step_text(roles.step)
        try:
            self.native = _core.Panel(names, table, sequences, *timing, groups.keys)
        except _core.Fault as fault:
            raise explain(fault, layout) from None

    def table(self, group: int, model: _core.Model, layout: Layout) -> Table:
        """The rows of a group for its model. Errors about them count the rows of X."""
        try:
            arranged = self.native.rows(group, model)
        except _core.Fault as fault:
            raise explain(fault, layout) from None
        table = arranged_table(Table(layout, None, frame=OF_GROUP), arranged, self.ids, None)
        rows, sources = self.groups.rows[group], table.sources
        sources = rows if sources is None else np.where(sources < 0, -1, rows[sources])
        return replace(table, sources=sources, later=self.later)
