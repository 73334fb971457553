"""From the cells of X to a table. The native module then arranges its rows by their roles."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core, _symbols
from ._cells import Array, Cells, distinct, numbers, vector
from ._layout import Layout, find
from ._roles import Roles
from ._table import Table, explain
from ._times import INDEX, Times, read_times

if TYPE_CHECKING:
    from ._core import _Arranged, _Keys


class Reader(NamedTuple):
    #: What messages call the model.
    owner: str
    #: Whether times that cannot be put on steps leave the rows as they come.
    times_may_be_labels: bool = False
    #: Whether the sequences must be known to the native module, as for a forecast.
    needs_order: bool = False


class Plan(NamedTuple):
    """How X is to be read."""

    layout: Layout
    roles: Roles
    reader: Reader


def read_cells(cells: Cells, layout: Layout, roles: Roles, owner: str) -> Table:
    """The rows as they are in X. A factor has the code of its level."""
    found = layout.locate(cells, roles.columns().values(), owner)
    if not cells.rows:
        raise ValueError("X has no rows")
    is_in_place = found == range(layout.width)
    features = layout.features if is_in_place else [found[place] for place in layout.features]
    if cells.is_sparse:
        values = cells.sparse_numbers(features, layout.missing)
    else:
        values = read_columns(cells, features, layout.symbols, layout.missing, "symbol")
    inputs = weights = labels = lengths = None
    if layout.inputs:
        columns = [found[place] for place in layout.inputs]
        inputs = read_columns(cells, columns, layout.factors, layout.missing, "level")
    if roles.sample_weight is not None and roles.sampling_weights is not None:
        raise ValueError("give either sample_weight or sampling_weights")
    for role in ("sample_weight", "sampling_weights"):
        if (given := getattr(roles, role)) is not None:
            weights = numbers(role_of(cells, given, role), role, layout.missing)
            weights = np.require(weights, requirements=["C", "A"])
    if roles.labels is not None:
        labels = _labels(numbers(role_of(cells, roles.labels, "labels"), "labels", layout.missing))
    if roles.lengths is not None:
        if roles.groups is not None:
            raise ValueError("give either lengths or groups")
        lengths = read_lengths(roles.lengths, cells.rows)
    return Table(layout, values, inputs, lengths, weights, labels, frame=cells.frame)


def read_table(cells: Cells, layout: Layout, roles: Roles, reader: Reader) -> Table:
    """The rows as the model takes them. Its layout has the step that they turned out to have."""
    table, times = read_cells(cells, layout, roles, reader.owner), times_of(cells, layout, roles)
    has_gaps = _has_gaps(table.inputs) or _has_gaps(table.weights)
    is_plain = times is None and roles.groups is None and not has_gaps and not layout.factors
    if is_plain and not reader.needs_order:
        return table

    ids, groups = sequences_of(cells, roles)
    try:
        model, lenient = (layout.core_names(), layout.needs), reader.times_may_be_labels
        arranged = _core.arrange_rows(model, table, groups, times and times.cells, lenient)
    except _core.Fault as fault:
        raise explain(fault, layout) from None
    return arranged_table(table, arranged, ids, times)


def times_of(cells: Cells, layout: Layout, roles: Roles) -> Times | None:
    """The times of the rows, if they are more than labels to the model."""
    if roles.time is not None and layout.is_ordered:
        return time_of(cells, roles.time, roles.time_format)
    if roles.step is not None and layout.step != "row":
        raise ValueError("step needs a model of sequences, and times: name their column as time")
    return None


def sequences_of(cells: Cells, roles: Roles) -> "tuple[list[Any], _Keys] | tuple[None, None]":
    """`numbered` for any groups."""
    if roles.groups is None:
        return None, None
    if isinstance(roles.groups, str):
        return numbered(cells.series(find(cells, roles.groups, "groups")), "groups")
    return numbered(role_of(cells, roles.groups, "groups"), "groups")


def arranged_table(
    table: Table, arranged: "_Arranged", ids: Sequence[Any] | None, times: Times | None
) -> Table:
    """What the native module has made of the rows of `table`."""
    order, labels = arranged["order"], arranged["labels"]
    positions, sources = order.moves() or (None, None)
    step, time_format = order.timing()
    is_one = table.lengths is None and ids is None
    values = table.values if arranged["values"] is None else arranged["values"]
    if sources is not None and not isinstance(values, np.ndarray):
        if (sources < 0).any():
            raise ValueError(
                "some time steps have no row, and a sparse matrix cannot have missing rows; "
                'pass X.toarray(), or step="uneven"'
            )
        values = values[sources]
    return Table(
        replace(table.layout, step=step, time_format=time_format) if times else table.layout,
        values=values,
        inputs=table.inputs if arranged["inputs"] is None else arranged["inputs"],
        lengths=None if is_one else order.sequences()[0].astype(np.uintp),
        weights=table.weights if arranged["weights"] is None else arranged["weights"],
        labels=None if labels is None else labels.astype(np.int64),
        sources=sources,
        positions=positions,
        without_inputs=arranged["without_inputs"],
        ids=ids,
        frame=table.frame,
        order=order,
        times=times.cells if times else None,
        future_times=times.future_times if times else None,
    )


def _has_gaps(cells: Array | None) -> bool:
    return cells is not None and bool(np.isnan(cells).any())


def read_columns(
    cells: Cells,
    columns: Sequence[int],
    symbols: Sequence[Sequence[str]],
    missing: Sequence[str],
    noun: str,
) -> Array:
    """Numbers, or the codes of a column's `symbols`, which messages call by this `noun`."""
    if not symbols:
        return cells.numbers(columns, missing)
    values = np.empty((cells.rows, len(columns)))
    if places := [place for place, known in enumerate(symbols) if not known]:
        values[:, places] = cells.numbers([columns[place] for place in places], missing)
    for place, (index, known) in enumerate(zip(columns, symbols, strict=True)):
        if known:
            title = cells.title(index)
            values[:, place] = _symbols.encode(cells.series(index), known, title, missing, noun)
    return values


def numbered(groups: Any, role: str) -> tuple[list[Any], "_Keys"]:
    """The ids in the order in which they first occur, with each row's number and their names."""
    ids, codes = distinct(groups)
    first, keys = np.unique(codes, return_index=True)[1], _symbols.keys(ids)
    if missing := [row for row, key in zip(first, keys, strict=True) if key is None]:
        raise ValueError(f"row {min(missing)}, {role}: the id is missing")
    numbers_of: dict[str | None, int] = {}
    sequences = np.empty(len(ids), np.uintp)
    kept: list[Any] = []
    for code in np.argsort(first).tolist():
        if keys[code] not in numbers_of:
            numbers_of[keys[code]] = len(kept)
            kept.append(ids[code])
        sequences[code] = numbers_of[keys[code]]
    return kept, (sequences[codes], [str(name) for name in _symbols.spellings(kept)])


def time_cells(cells: Cells, given: Any) -> Any:
    """The times in the type of their library."""
    if not isinstance(given, str):
        return given
    return cells.index if given == INDEX else cells.series(find(cells, given, "time"))


def time_of(cells: Cells, given: Any, time_format: str | None) -> Times:
    times = read_times(time_cells(cells, given), time_format)
    if times.rows != cells.rows:
        raise ValueError(f"time has the shape ({times.rows},), but X has {cells.rows} rows")
    return times


def role_of(cells: Cells, given: Any, role: str) -> NDArray[Any]:
    if isinstance(given, str):
        return cells.column(find(cells, given, role))
    values = vector(given)
    if role == "sample_weight" and values.ndim == 0:
        return np.full(cells.rows, values)
    if values.shape != (cells.rows,):
        raise ValueError(f"{role} has the shape {values.shape}, but X has {cells.rows} rows")
    return values


def _labels(labels: Array) -> NDArray[np.int64]:
    labels = np.where(np.isnan(labels), -1, labels)
    if (bad := np.flatnonzero((labels != np.floor(labels)) | (labels < -1) | (labels > 1e9))).size:
        raise ValueError(
            f"row {bad[0]}, labels: {labels[bad[0]]:g} is neither a state nor -1 for an unknown one"
        )
    return labels.astype(np.int64)


def read_lengths(given: Any, rows: int) -> NDArray[np.uintp]:
    lengths = numbers(np.atleast_1d(vector(given)).ravel(), "lengths")
    if (bad := np.flatnonzero(~(lengths >= 1) | (lengths != np.floor(lengths)))).size:
        raise ValueError(f"lengths: sequence {bad[0]} cannot have {lengths[bad[0]]:g} rows")
    if lengths.sum() != rows:
        raise ValueError(f"lengths add up to {lengths.sum():.0f}, but X has {rows} rows")
    return lengths.astype(np.uintp)
