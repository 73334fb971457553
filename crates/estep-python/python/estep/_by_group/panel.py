"""The rows of X in memory, split into groups."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from .. import _core, _symbols
from .._cells import Cells, unmasked
from .._end import End
from .._fitted import Fitted
from .._layout import Key, find
from .._reading import Plan, arranged_table, numbered, read_cells, sequences_of, times_of
from .._results import OF_GROUP
from .._table import Table, explain
from .._times import step_text

if TYPE_CHECKING:
    from .._core import _Keys, _Times


def has_groups(X: Any, by: Key) -> bool:
    """Whether X has a column, or a level of its index, of that name."""
    levels = getattr(getattr(X, "index", None), "names", ())
    return isinstance(by, str) and by in (*getattr(X, "columns", ()), *levels)


def separate(X: Any, by: Key) -> tuple[Any, Any, Key]:
    """X without its column of groups, that column, and its name or else its position. `by` may
    also be a level of the index of a pandas frame."""
    if not isinstance(by, str | int | np.integer):
        raise ValueError(
            f"by must be the name or the position of one column, not a {type(by).__name__}"
        )
    cells = Cells(X, takes_vector=True)
    levels = getattr(cells.index, "names", ())
    if isinstance(by, str) and by in levels and by not in (cells.names or ()):
        rest = X.droplevel(by) if len(levels) > 1 else X.reset_index(drop=True)
        return rest, X.index.get_level_values(by).to_series(), by
    place = find(cells, by, "by")
    if cells.frame is None:
        return np.delete(cells.array, place, axis=1), cells.series(place), place
    rest = cells.frame[:, [other for other in range(cells.width) if other != place]].to_native()
    return rest, cells.series(place), cells.names[place] if cells.names else place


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
    def numbers(self) -> dict[str | None, int]:
        """That of each group, by the key of its name."""
        return {key: number for number, key in enumerate(_symbols.keys(self.names))}

    @cached_property
    def rows(self) -> list[NDArray[np.intp]]:
        """Those of each group, in order."""
        numbers = self.keys[0].astype(np.intp)
        return np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])


class Panel:
    """The cells of all rows, from which the native module takes those of each group.

    Pickles of fitted models hold the attributes of this and of `Groups`, so their names must stay.
    """

    times: "_Times | None"
    future_times: Callable[[_core.FutureRows], Any] | None
    #: The ids of any sequences, and the sequence of each row.
    ids: list[Any] | None
    sequences: "_Keys | None"

    def __init__(self, rest: Any, groups: Groups, plan: Plan) -> None:
        cells, (layout, roles, reader) = Cells(rest, takes_vector=True), plan
        self.groups, self.step = groups, step_text(roles.step)
        self.layout = replace(layout, has_sampling_weights=roles.sampling_weights is not None)
        self.cells = read_cells(cells, layout, roles, reader.owner).bare()
        times, self.times_may_be_labels = times_of(cells, layout, roles), reader.times_may_be_labels
        self.times, self.future_times = (times.cells, times.future_times) if times else (None, None)
        self.ids, self.sequences = sequences_of(cells, roles)
        self.library = None if cells.frame is None else cells.frame.implementation.value

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "native"}

    @property
    def backend(self) -> Any:
        return self.library and nw.Implementation(self.library)

    @cached_property
    def native(self) -> _core.Panel:
        rows = self.layout.core_names(), self.cells, self.sequences
        timing = self.times, self.times_may_be_labels, self.step
        try:
            return _core.Panel(*rows, *timing, self.groups.keys)
        except _core.Fault as fault:
            raise explain(fault, self.layout) from None

    def table(self, group: int, fitted: Fitted) -> Table:
        """The rows of a group for its model. Errors about them count the rows of X."""
        try:
            arranged, sequences = self.native.rows(group, fitted.model)
        except _core.Fault as fault:
            raise explain(fault, fitted.layout) from None
        ids = self.ids and [self.ids[sequence] for sequence in sequences]
        table = arranged_table(Table(fitted.reading, None, frame=OF_GROUP), arranged, ids, None)
        rows, sources = self.groups.rows[group], table.sources
        sources = rows if sources is None else np.where(sources < 0, -1, rows[sources])
        return replace(table, sources=sources, times=self.times, future_times=self.future_times)

    def with_end(self, name: str, fitted: Fitted, is_pickled: bool = False) -> Fitted:
        """A model that remembers where the rows of the group with this `name` end."""
        end = End.of(self.table(self.groups.numbers[_symbols.keys([name])[0]], fitted), is_pickled)
        return replace(fitted, layout=replace(fitted.layout, backend=self.library), end=end)
