"""Rows in memory as the native module takes them, and its results in the order of X."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from . import _core, _results, _symbols
from ._cells import Array, Cells, distinct, is_missing, numbers, vector
from ._layout import Layout, Roles, find
from ._options import OPTION_NAMES, Options

if TYPE_CHECKING:
    from ._core import _Goal, _Record, _Shape

T = TypeVar("T")
#: Gives a result for each row, from a model, a table and a number of threads.
RowWork = Callable[[_core.Model, "Table", int], NDArray[Any]]
#: A fitted model keeps up to this many rows, and this many cells, for its figures.
EXCERPT_ROWS, EXCERPT_CELLS = 10_000, 1 << 17


@dataclass(frozen=True)
class Table:
    layout: Layout
    values: Array
    inputs: Array | None = None
    lengths: NDArray[np.uintp] | None = None
    weights: Array | None = None
    labels: NDArray[np.int64] | None = None
    #: The row of X that each row was, if the rows of a sequence had to be gathered.
    order: NDArray[np.intp] | None = None
    #: The id of each sequence.
    ids: Sequence[Any] | None = None
    frame: nw.DataFrame[Any] | None = None

    @classmethod
    def read(cls, cells: Cells, layout: Layout, roles: Roles, owner: str) -> Self:
        found = layout.locate(cells, roles.columns().values(), owner)
        if not cells.rows:
            raise ValueError("X has no rows")
        features = [found[place] for place in layout.features]
        if layout.symbols:
            values = np.empty((cells.rows, len(features)))
            for place, (index, symbols) in enumerate(zip(features, layout.symbols, strict=True)):
                own, title = cells.column(index), cells.title(index)
                values[:, place] = (
                    _symbols.encode(own, symbols, title) if symbols else numbers(own, title)
                )
        else:
            values = cells.numbers(features)
        inputs = cells.numbers([found[place] for place in layout.inputs]) if layout.inputs else None
        weights = labels = lengths = None
        if roles.sample_weight is not None:
            weights = _weights(role_of(cells, roles.sample_weight, "sample_weight"))
        if roles.labels is not None:
            labels = _labels(role_of(cells, roles.labels, "labels"))
        if roles.lengths is not None:
            if roles.groups is not None:
                raise ValueError("give either lengths or groups")
            lengths = read_lengths(roles.lengths, cells.rows)
        table = cls(layout, values, inputs, lengths, weights, labels, frame=cells.frame)
        return table if roles.groups is None else table._by(role_of(cells, roles.groups, "groups"))

    def _by(self, groups: NDArray[Any]) -> Self:
        """A sequence for each id, in the order in which they first occur."""
        ids, codes = distinct(groups)
        first = np.unique(codes, return_index=True)[1]
        if missing := [row for row, own in zip(first, ids, strict=True) if is_missing(own)]:
            raise ValueError(f"row {min(missing)}, groups: the id is missing")
        turn, starts = np.argsort(first), first[codes]
        lengths = np.bincount(codes)[turn].astype(np.uintp)
        table = replace(self, lengths=lengths, ids=[ids[code] for code in turn])
        if (starts[1:] >= starts[:-1]).all():
            return table
        order = np.argsort(starts, kind="stable")
        return replace(table._take(order), order=order)

    def _take(self, rows: NDArray[np.intp]) -> Self:
        parts = {name: getattr(self, name) for name in ("values", "inputs", "weights", "labels")}
        return replace(self, **{name: own[rows] for name, own in parts.items() if own is not None})

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: own for name, own in vars(self).items() if isinstance(own, np.ndarray)}

    @staticmethod
    def joined(excerpts: Sequence["Table"]) -> "Table":
        names, each = excerpts[0].arrays(), [own.arrays() for own in excerpts]
        arrays: dict[str, Any] = {name: np.concat([own[name] for own in each]) for name in names}
        return replace(excerpts[0], **arrays)

    @property
    def rows(self) -> int:
        return len(self.values)

    def excerpt(self, in_order: bool, share: float = 1) -> "Table":
        """A copy of the first rows of sequences, or of rows from all over."""
        most = max(EXCERPT_CELLS // self.values.shape[1], 100)
        count = min(self.rows, max(int(min(EXCERPT_ROWS, most) * share), 1))
        rows = np.arange(count)
        if not in_order and count < self.rows:
            rows = np.sort(np.random.default_rng(0).choice(self.rows, count, replace=False))
        lengths = self.lengths
        if lengths is not None and count < self.rows:
            lengths = np.diff(np.minimum(np.cumsum(lengths), count), prepend=0).astype(np.uintp)
            lengths = lengths[lengths > 0]
        return replace(self._take(rows), lengths=lengths, order=None, ids=None, frame=None)

    def ask(self, question: Callable[..., T], subject: Any, *more: Any) -> T:
        """`question(subject, self, ..)`, with its faults in the terms of X."""
        try:
            return question(subject, self, *more)
        except _core.Fault as fault:
            raise self.explain(fault) from None

    def explain(self, fault: _core.Fault) -> ValueError:
        return explain(fault, self.layout, self.order)

    def fit(self, goal: "_Goal", options: Options) -> "_Record":
        return self.ask(_core.fit, goal, self.layout.core_names(), options)

    def select(
        self, shapes: Sequence["_Shape"], options: Options
    ) -> tuple[_core.Selection, list["_Record"]]:
        return self.ask(_core.select, shapes, self.layout.core_names(), options)

    def run(self, function: Callable[..., T], goal: Any, *more: Any) -> T:
        return self.ask(function, goal, *more)

    def threads(self, most: int) -> int:
        """Waking more threads would take longer than the work on a few rows."""
        return most if self.values.size > 1000 else 1

    def score(self, model: _core.Model, threads: int, best_path: bool) -> tuple[float, float]:
        return self.ask(_core.score, model, self.threads(threads), best_path)

    def restore(self, result: NDArray[Any]) -> NDArray[Any]:
        if self.order is None:
            return result
        restored = np.empty_like(result)
        restored[self.order] = result
        return restored

    def per_row(
        self, work: RowWork, model: _core.Model, threads: int, output: _results.Output
    ) -> Any:
        result = self.restore(self.ask(work, model, self.threads(threads)))
        return output.of(result, self.frame)


class ImpossibleError(ValueError):
    """The model gives the data probability zero."""


def explain(
    fault: _core.Fault, layout: Layout | None = None, order: NDArray[np.intp] | None = None
) -> ValueError:
    reason, row, part, index = fault.args
    place = [] if row is None else [f"row {row if order is None else order[row]}"]
    if index is not None and layout is not None:
        position = (layout.features if part == "column" else layout.inputs)[index]
        place.append(f"column {layout.names[position]!r}" if layout.names else f"column {position}")
    elif part is not None:
        place.append(OPTION_NAMES.get(part, part))
    error = ImpossibleError if isinstance(fault, _core.Impossible) else ValueError
    return error(f"{', '.join(place)}: {reason}" if place else reason)


def call(function: Callable[..., T], *arguments: Any) -> T:
    """A call of the native module that involves no table."""
    try:
        return function(*arguments)
    except _core.Fault as fault:
        raise explain(fault) from None


def role_of(cells: Cells, given: Any, role: str) -> NDArray[Any]:
    if isinstance(given, str):
        return cells.column(find(cells, given, role))
    values = vector(given)
    if role == "sample_weight" and values.ndim == 0:
        return np.full(cells.rows, values)
    if values.shape != (cells.rows,):
        raise ValueError(f"{role} has the shape {values.shape}, but X has {cells.rows} rows")
    return values


def _weights(cells: NDArray[Any]) -> Array:
    return np.require(numbers(cells, "sample_weight"), requirements=["C", "A"])


def _labels(cells: NDArray[Any]) -> NDArray[np.int64]:
    labels = numbers(cells, "labels")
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


def read_future(future: Any, layout: Layout, rows: int) -> Array | None:
    """The inputs of the rows to come."""
    if (future is None) == bool(layout.inputs):
        raise ValueError(
            "the model has inputs or covariates; give their values for the new rows as future"
            if layout.inputs
            else "future is for a model that has inputs or covariates"
        )
    if future is None:
        return None
    cells, places = Cells(future, takes_vector=True), list(dict.fromkeys(layout.inputs))
    names = layout.names and [layout.names[place] for place in places]
    try:
        found = Layout(len(places), names, ()).locate(cells, (), "the model")
        values = cells.numbers([found[places.index(place)] for place in layout.inputs])[:rows]
    except ValueError as error:
        raise ValueError(f"future: {error}") from None
    if len(values) < rows:
        raise ValueError(f"future has {len(values)} rows, but {rows} are needed")
    if (bad := np.argwhere(~np.isfinite(values))).size:
        raise ValueError(f"future: row {bad[0][0]}, input {bad[0][1]}: it is not a finite number")
    return values
