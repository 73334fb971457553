"""The table of inputs for the rows to come."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from . import _core, _symbols
from ._cells import Cells
from ._layout import Key, Layout
from ._plans import implied_time
from ._reading import read_columns, time_of
from ._table import explain
from ._times import INDEX

if TYPE_CHECKING:
    from ._core import _Future


T = TypeVar("T")


def match_future(
    match: Callable[["_Future | None"], T],
    future: Any,
    layout: Layout,
    group: str | None = None,
    is_timed: bool = False,
) -> T:
    """What `match` makes of `future`, with any column of this `group`, and times if they count."""
    if (future is None) == bool(layout.inputs):
        raise ValueError(
            "the model has inputs or covariates; give their values for the new rows as future"
            if layout.inputs
            else "future is for a model that has inputs or covariates"
        )
    if future is None:
        return match(None)
    try:
        return match(_read(Cells(future, takes_vector=True), layout, group, is_timed))
    except _core.Fault as fault:
        raise ValueError(f"future: {explain(fault, layout)}") from None
    except ValueError as error:
        raise ValueError(f"future: {error}") from None


def _read(cells: Cells, layout: Layout, group: str | None, is_timed: bool) -> "_Future":
    names = cells.names or []
    time: Key | None = layout.roles.get("time")
    if time not in names:
        is_index = time is not None and getattr(cells.index, "name", None) == time
        time = INDEX if is_index else implied_time(cells, cells.dates(), uses_index=True)
    places = list(dict.fromkeys(layout.inputs))
    inputs = Layout(len(places), layout.names and [layout.names[at] for at in places], ())
    found = inputs.locate(
        cells, [key for key in (group, time) if isinstance(key, str)], "the model"
    )
    columns = [found[places.index(place)] for place in layout.inputs]
    groups: Sequence[str] = ()
    if group in names:
        groups = [name or "" for name in _symbols.spellings(cells.column(names.index(group)))]
    given = cells.series(time) if isinstance(time, int) else time
    times = time_of(cells, given, None).cells if given is not None and is_timed else None
    return read_columns(cells, columns, layout.factors, layout.missing, "level"), groups, times
