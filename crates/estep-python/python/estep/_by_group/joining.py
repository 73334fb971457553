"""The results of the groups, joined into those of X."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from .. import _core, _results
from .._cells import Cells
from .._results import Forecast, GroupResult
from .._warnings import FitWarning, warn
from .panel import Panel

if TYPE_CHECKING:
    from .._core import _ForecastArrays

Rows = NDArray[np.intp]


class Answer(NamedTuple):
    """A result for some groups, with their failures and warnings."""

    result: Any
    #: The names of the groups.
    names: Sequence[str]
    #: Why some have no result, and the warnings about others, by their names.
    failures: dict[str, str]
    warnings: dict[str, str]

    @classmethod
    def of_all(cls, answers: Sequence["Answer"], result: Any) -> Self:
        """The `result` for all the groups of some answers."""
        return cls(
            result,
            list(dict.fromkeys(name for answer in answers for name in answer.names)),
            {name: text for answer in answers for name, text in answer.failures.items()},
            {name: text for answer in answers for name, text in answer.warnings.items()},
        )

    def checked(self) -> Any:
        """The result, after any warnings. It is an error if no group has one."""
        if not self.names:
            raise ValueError("X has no rows")
        reasons = _core.about_groups(list(self.failures.items()))
        if len(self.failures) == len(self.names):
            raise ValueError(f"no group has a result: {reasons}")
        if reasons:
            share = f"{len(self.failures)} of {len(self.names)} groups"
            warn(f"there is no result for {share}: {reasons}", FitWarning)
        if warnings := _core.about_groups(list(self.warnings.items())):
            warn(f"in {warnings}", FitWarning)
        return self.result


def union(lists: Iterable[Sequence[str]]) -> list[str]:
    """Each name once. The order is that of the longest list, and then that of the others."""
    distinct = sorted(dict.fromkeys(map(tuple, lists)), key=len, reverse=True)
    return list(dict.fromkeys(name for names in distinct for name in names))


def join_rows(results: Sequence[Any], rows: Sequence[Rows], cells: Cells, framed: bool) -> Any:
    """Puts the result of each group in its `rows` of a result for all `cells`, and adds up any
    totals. Rows that have none are NaN, or -1 for a state. If `framed`, a method that would give
    an array gives a frame."""
    first = results[0]
    if isinstance(first, float):
        return math.fsum(results)
    if isinstance(first, np.ndarray):
        joined = _empty((cells.rows, *first.shape[1:]), first)
        joined[np.concat(rows)] = np.concat(results)
        return joined
    if not isinstance(first, GroupResult):
        parts = [join_rows(part, rows, cells, framed) for part in zip(*results, strict=True)]
        return tuple(parts) if type(first) is tuple else type(first)(*parts)
    output = first.output._replace(framed=framed or first.output.framed)
    if all(result.output == first.output for result in results):
        values = [result.values for result in results]
        return output.of(join_rows(values, rows, cells, framed), cells.frame)
    names = union(result.output.names for result in results)
    each = zip(*(result.output.symbols for result in results), strict=True)
    output = output._replace(names=names, symbols=[union(symbols) for symbols in each])
    joined = _empty(output.shape(cells.rows), first.values)
    codes = [_places(symbols) for symbols in output.symbols]
    places = _places(names)
    for (values, given), some in zip(results, rows, strict=True):
        for column, symbols in enumerate(given.symbols):
            known = ~np.isnan(values[:, column]) & bool(symbols)
            new = np.array([codes[column][symbol] for symbol in symbols])
            values[known, column] = new[values[known, column].astype(np.intp)]
        joined[some[:, None], [places[name] for name in given.names]] = values
    return output.of(joined, cells.frame)


def _places(names: Sequence[str]) -> dict[str, int]:
    return {name: place for place, name in enumerate(names)}


def _empty(shape: tuple[int, ...], like: NDArray[Any]) -> NDArray[Any]:
    return np.full(shape, np.nan if like.dtype.kind == "f" else -1, like.dtype)


class GroupForecast(NamedTuple):
    #: The fields of a `Forecast`, with a row for each sequence and step.
    arrays: "_ForecastArrays"
    future_rows: _core.FutureRows
    #: The number that each of its sequences has in X.
    sequences: list[int]
    #: The names of its means, if the model has symbols.
    entries: list[str] | None


def join_forecasts(
    forecasts: Sequence[GroupForecast | None], panel: Panel, by: str, steps: int
) -> Forecast:
    """One sequence after another, in the order of X. A group with no forecast has a sequence of
    NaN."""
    layout, first = panel.layout, next(filter(None, forecasts))
    places = _places(_results.entries(layout))
    counts = [len(found.sequences) if found else 1 for found in forecasts]
    # The means and the variances have a column for each symbol of any group.
    widths = [len(places)] * 2 + [None if it is None else it.shape[1] for it in first.arrays[2:]]
    parts = [None if it is None else np.full((sum(counts), steps, it), np.nan) for it in widths]
    sequences: list[Any] = []
    for found in forecasts:
        if found is None:
            sequences.append(None)
            continue
        # A group's sequences are arranged by their names, and shown as they first occur in it.
        order, start = found.future_rows.given_order(), len(sequences)
        sequences += [panel.ids and panel.ids[found.sequences[place]] for place in order]
        of_entries = [places[name] for name in found.entries] if found.entries else slice(None)
        for field, (part, array) in enumerate(zip(parts, found.arrays, strict=True)):
            if part is not None and array is not None:
                block = part[start : len(sequences)]
                columns = of_entries if field < 2 else slice(None)
                block[:, :, columns] = array.reshape(len(order), steps, -1)[order]
    groups = _repeated(panel.groups.ids, counts)
    futures = [found.future_rows if found else None for found in forecasts]
    times = _times(panel, futures, [count * steps for count in counts])
    if panel.backend is None:
        return _results.forecast(parts, layout, groups, by, None)
    key, ids = layout.roles.get("groups", "sequence"), sequences if panel.ids else None
    frames = _results.forecast(parts, layout, ids, key, panel.backend, times)
    column = nw.new_series(by, _repeated(groups, [steps] * len(groups)), backend=panel.backend)
    return Forecast(*(None if frame is None else _keyed(frame, column, times) for frame in frames))


def _repeated(ids: Sequence[Any], counts: Sequence[int]) -> list[Any]:
    return [name for name, count in zip(ids, counts, strict=True) for _ in range(count)]


def _keyed(frame: Any, groups: nw.Series[Any], times: Any) -> Any:
    """The groups become the outer level of a pandas index, so that `.loc` picks one, and the
    first column of any other frame."""
    if not groups.implementation.is_pandas_like():
        keyed = nw.from_native(frame).with_columns(groups)
        return keyed.select(groups.name, *frame.columns).to_native()
    keys = groups.to_native()
    inner = keys.groupby(keys).cumcount().to_numpy() if times is None else frame.index
    return frame.set_index([keys, inner])


class _Joined:
    """The rows to come of several groups, as one `FutureRows`."""

    def __init__(self, futures: Sequence[_core.FutureRows]) -> None:
        self.futures = futures

    def texts(self) -> list[str]:
        return [text for rows in self.futures for text in rows.texts() or ()]

    def ticks(self, unit: int) -> tuple[list[int], bool] | None:
        each = [found for rows in self.futures if (found := rows.ticks(unit))]
        # In a time zone, days are counted on the local clock, and shorter steps in UTC.
        if len(each) < len(self.futures) or len({is_local for _, is_local in each}) > 1:
            return None
        return [tick for ticks, _ in each for tick in ticks], each[0][1]


def _times(panel: Panel, futures: Sequence[_core.FutureRows | None], counts: Sequence[int]) -> Any:
    """The times of all rows of a forecast, with None where they are not known."""
    has_times = [rows is not None and rows.has_times() for rows in futures]
    if panel.future_times is None or panel.backend is None or not any(has_times):
        return None
    known = [rows for rows, has in zip(futures, has_times, strict=True) if rows and has]
    times = panel.future_times(cast(_core.FutureRows, _Joined(known)))
    if times is None or all(has_times):
        return times
    cells = iter(nw.new_series("time", times, backend=panel.backend).to_list())
    return [next(cells) if has else None for has in np.repeat(has_times, counts)]
