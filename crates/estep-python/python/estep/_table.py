"""Rows in memory as the native module takes them, and its results in the order of X."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from . import _core, _results
from ._cells import Array
from ._layout import Layout
from ._options import OPTION_NAMES, Options
from ._roles import WEIGHTS

if TYPE_CHECKING:
    from ._core import _Goal, _Record, _Times, _Totals

T = TypeVar("T")
#: Gives a result for each row, from a model, a table and a number of threads.
RowWork = Callable[[_core.Model, "Table", int], NDArray[Any]]
#: A fitted model keeps up to this many rows, and this many cells, for its figures.
EXCERPT_ROWS, EXCERPT_CELLS = 10_000, 1 << 17


@dataclass(frozen=True)
class Table:
    layout: Layout
    #: An array, or a sparse matrix in CSR form.
    values: Any
    inputs: Array | None = None
    lengths: NDArray[np.uintp] | None = None
    weights: Array | None = None
    labels: NDArray[np.int64] | None = None
    has_sampling_weights: bool = False
    #: The row of X that each row was, and the row that each of X became, or -1, if any has moved.
    sources: NDArray[np.int64] | None = None
    positions: NDArray[np.int64] | None = None
    #: The rows with a blank input, which have no fitted values.
    without_inputs: Sequence[int] = ()
    #: The id of each sequence, in the order of X.
    ids: Sequence[Any] | None = None
    frame: nw.DataFrame[Any] | None = None
    order: _core.Order | None = None
    #: The times of the rows of X, if they are more than labels.
    times: "_Times | None" = None
    #: Gives the times of the rows to come, in the type of those of X.
    future_times: Callable[[_core.FutureRows], Any] | None = None

    def weight_totals(self) -> "_Totals":
        return self.ask(lambda _, table: _core.weight_totals(table), None)

    def scaled(self, scale: float | None) -> Self:
        """With sampling weights that are divided by this, unless it is None."""
        if self.weights is None:
            return self
        layout = with_kind_of_weights(self.layout, scale is not None)
        if scale is None:
            return replace(self, layout=layout)
        return replace(self, layout=layout, weights=self.weights / scale, has_sampling_weights=True)

    def bare(self) -> Self:
        """The table without its references to X, so that it can be kept or sent to another
        process."""
        return replace(self, ids=None, frame=None, order=None, times=None, future_times=None)

    def take(self, rows: NDArray[np.intp]) -> Self:
        parts = {name: getattr(self, name) for name in ("values", "inputs", "weights", "labels")}
        # On narrow arrays, `take` is several times quicker than an index.
        taken: dict[str, Any] = {
            name: array.take(rows, axis=0) if isinstance(array, np.ndarray) else array[rows]
            for name, array in parts.items()
            if array is not None
        }
        return replace(self, **taken)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: array for name, array in vars(self).items() if isinstance(array, np.ndarray)}

    @staticmethod
    def joined(excerpts: Sequence["Table"]) -> "Table":
        names, each = excerpts[0].arrays(), [excerpt.arrays() for excerpt in excerpts]
        arrays: dict[str, Any] = {
            name: np.concat([arrays[name] for arrays in each]) for name in names
        }
        return replace(excerpts[0], **arrays)

    @property
    def rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def sequences(self) -> int:
        return 1 if self.lengths is None else len(self.lengths)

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
        return replace(self.take(rows), lengths=lengths, sources=None, positions=None).bare()

    def ask(self, question: Callable[..., T], subject: Any, *more: Any) -> T:
        """Calls the native `question(subject, self, ..)`, and rewords its errors with the row
        numbers and column names of X."""
        try:
            return question(subject, self, *more)
        except _core.Fault as fault:
            raise self.explain(fault) from None

    def explain(self, fault: _core.Fault) -> ValueError:
        reason, row, part, index = fault.args
        if row is not None and self.sources is not None:
            # An absent step is blamed on the row before it.
            row = next(int(source) for source in self.sources[row::-1] if source >= 0)
        if part == "input" and index is not None:
            index = self.layout.coded_inputs()[index]
        return explain(type(fault)(reason, row, part, index), self.layout)

    def fit(self, goal: "_Goal", options: Options) -> "_Record":
        return self.ask(_core.fit, goal, self.layout.core_names(), options)

    def threads(self, most: int) -> int:
        """Waking more threads would take longer than the work on a few rows."""
        return most if self.values.size > 1000 else 1

    def score(
        self, model: _core.Model, threads: int, best_path: bool = False
    ) -> tuple[float, float]:
        return self.ask(_core.score, model, self.threads(threads), best_path)

    def scored(
        self, model: _core.Model, threads: int, best_path: bool, output: _results.Output
    ) -> tuple[float, Any]:
        """An HMM's best path or its probabilities of the states, after the score that goes with
        them. One pass gives both."""
        if best_path:
            score, states = self.ask(_core.decode, model, self.threads(threads))
            return score, output.of(self.restore(signed(states)), self.frame)
        score, probabilities = self.ask(_core.smooth, model, self.threads(threads))
        return score, output.of(self.restore(probabilities), self.frame)

    def restore(self, result: NDArray[Any]) -> NDArray[Any]:
        """A result for each row of X. A blank row with no time has NaN, or -1 for a state."""
        if self.positions is None:
            return result
        restored = result[self.positions]
        restored[self.positions < 0] = np.nan if result.dtype.kind == "f" else -1
        return restored

    def per_row(
        self, work: RowWork, model: _core.Model, threads: int, output: _results.Output
    ) -> Any:
        result = self.restore(self.ask(work, model, self.threads(threads)))
        return output.of(result, self.frame)


def signed(states: NDArray[np.uintp]) -> NDArray[np.int64]:
    """The same numbers, which are not copied on a 64-bit machine."""
    return states.view(np.intp).astype(np.int64, copy=False)


def smoothed(model: _core.Model, table: Table, threads: int) -> Array:
    return _core.state_means(model, table, threads, False)


class ImpossibleError(ValueError):
    """The model gives the data probability zero."""


def with_kind_of_weights(layout: Layout, are_sampling: bool) -> Layout:
    roles = {
        WEIGHTS[are_sampling] if role in WEIGHTS else role: name
        for role, name in layout.roles.items()
    }
    return replace(layout, roles=roles, has_sampling_weights=are_sampling)


def explain(fault: _core.Fault, layout: Layout | None = None) -> ValueError:
    reason, row, part, index = fault.args
    if part in ("time", "input"):
        # The remedies are worded for the command.
        reason = re.sub(r"--(step|time-format) (row|uneven|[1%]\S*?)(?=,? |$)", r'\1="\2"', reason)
        reason = reason.replace("--group", "groups").replace("--step", "step")
        reason = re.sub("(--)?time-format", "time_format", reason)
    place = [] if row is None else [f"row {row}"]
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
