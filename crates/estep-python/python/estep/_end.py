"""Where the data of a fit ended, so that forecasts and scores can go on from there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from . import _core, _symbols
from ._cells import Array
from ._layout import Layout
from ._starts import model_fields
from ._table import Table, call

if TYPE_CHECKING:
    from ._core import _Times

Rows = NDArray[np.intp]
#: The most cells that are kept, over all sequences.
END_CELLS = 1 << 20
#: The most rows that an HMM keeps of a sequence. Most chains forget their past within 128.
CHAIN_ROWS = 512
#: The rows at the end of a sequence whose times show how they go on.
TIMED_ROWS = 24
#: Earlier rows do not matter if the last state changes by less than this share of its size when the
#: filter starts halfway through those that are kept. The error is then about the square of this.
FORGOTTEN = 1e-4
#: Rows that begin after more absent cells than this are a new sequence.
MOST_ABSENT_CELLS = 10**7


@dataclass(frozen=True, eq=False)
class End:
    """The last rows of each sequence, as the model takes them. The sequences are in the order of X.

    Rows serve every model, whatever its filter holds, and stay right if the parameters are edited.
    Pickles hold these fields and the functions in `future_times`, so their names must stay.
    """

    values: Any
    inputs: Array | None
    labels: NDArray[np.int64] | None
    lengths: Rows
    #: Whether each sequence had further rows before these.
    is_cut: NDArray[np.bool_]
    #: The id or the number of each sequence, unless X was one sequence.
    ids: Sequence[Any] | None
    has_groups: bool
    #: The last few times of each sequence, and how many they are.
    times: "tuple[_Times, Rows] | None"
    future_times: Callable[[_core.FutureRows], Any] | None
    is_pickled: bool

    @classmethod
    def of(cls, table: Table, is_pickled: bool) -> Self:
        lengths = _lengths(table)
        numbers = np.arange(len(lengths)) if table.order is None else table.order.sequences()[1]
        given_order = np.argsort(numbers)
        ends, lengths = np.cumsum(lengths)[given_order], lengths[given_order]
        width = table.values.shape[1] + (0 if table.inputs is None else table.inputs.shape[1])
        most = max(END_CELLS // (width * len(lengths)), 2)
        kept = np.minimum(lengths, min(most, CHAIN_ROWS) if table.layout.has_chain else most)
        tail, times = table.take(_before(ends, kept)), None
        if table.times is not None:
            given, counts = np.arange(table.rows), lengths
            if table.sources is not None:
                # Absent steps have no time.
                places = np.flatnonzero(table.sources >= 0)
                starts, ends = places.searchsorted(ends - lengths), places.searchsorted(ends)
                given, counts = table.sources[places], ends - starts
            counts = np.minimum(counts, TIMED_ROWS)
            times = _times_of(table.times, given[_before(ends, counts)]), counts
        ids = None if table.lengths is None else numbers[given_order].tolist()
        if table.ids is not None:
            ids = [table.ids[number] for number in numbers[given_order]]
        arrays = tail.values, tail.inputs, tail.labels
        return cls(
            *arrays,
            kept,
            kept < lengths,
            ids,
            bool(table.ids),
            times,
            table.future_times,
            is_pickled,
        )

    def table(self, model: _core.Model, layout: Layout) -> Table:
        """The rows, to forecast from."""
        table = self._rows_for(model, layout, np.arange(len(self.lengths)))
        lengths = None if self.ids is None else table.lengths
        order = self._order(layout)
        return replace(
            table, lengths=lengths, ids=self.ids, order=order, future_times=self.future_times
        )

    def joined(self, model: _core.Model, table: Table) -> tuple[Table, Table] | None:
        """The `table` with these rows in front of each sequence that follows them, and those rows
        alone. Results for the first are still those of X. It is None if no sequence follows."""
        layout, found = table.layout, self._followers(table)
        if not found:
            return None
        followers, matches, gaps = np.array(found).T
        if gaps.any() and layout.inputs_move_state:
            raise ValueError(
                f"X starts {gaps.max() + 1} steps after the fitted rows, and the model needs the "
                "inputs of the steps between; add those rows, with or without their values"
            )
        before, lengths = self._rows_for(model, layout, matches), _lengths(table)
        starts, kept = np.cumsum(lengths) - lengths, self.lengths[matches]
        # An absent step has the inputs of the row before it.
        repeats = np.ones(before.rows, np.intp)
        repeats[np.cumsum(kept) - 1] += gaps
        added = np.repeat(np.arange(before.rows), repeats)
        at = np.repeat(starts[followers], kept + gaps)
        rows = np.insert(before.rows + np.arange(table.rows), at, added)
        is_absent = np.insert(np.zeros(table.rows, bool), at, np.diff(added, prepend=-1) == 0)
        both = _stacked(before, table).take(rows)
        if gaps.any():
            both = replace(both, values=_dense(both.values))
            both.values[is_absent] = np.nan
            if both.labels is not None:
                both.labels[is_absent] = -1

        places, lengths = np.flatnonzero(rows >= before.rows), lengths.copy()
        lengths[followers] += kept + gaps
        sources = np.arange(table.rows) if table.sources is None else table.sources
        positions = np.arange(table.rows) if table.positions is None else table.positions
        return replace(
            both,
            lengths=lengths.astype(np.uintp),
            sources=np.insert(sources, at, sources[at]),
            positions=np.where(positions < 0, -1, places[positions]),
            without_inputs=places[list(table.without_inputs)].tolist(),
        ), before

    def _followers(self, table: Table) -> list[tuple[int, int, int]]:
        """Each sequence of the table that follows one of these, with that one and the absent steps
        between them. Sequences are matched by their ids, or else by their numbers."""
        if self.times is None or table.times is None or table.order is None:
            return []
        if self.has_groups != (table.ids is not None):
            return []
        numbers = table.order.sequences()[1].tolist()
        ids = numbers if table.ids is None else [table.ids[number] for number in numbers]
        known = {key: place for place, key in enumerate(_symbols.keys(self.ids or [0]))}
        matches = [known.get(key) for key in _symbols.keys(ids)]
        gaps = table.order.steps_after(self._order(table.layout), matches)
        most = MOST_ABSENT_CELLS // (table.values.shape[1] * len(ids))
        each = enumerate(zip(matches, gaps, strict=True))
        return [
            (place, match, gap)
            for place, (match, gap) in each
            if match is not None and gap is not None and gap <= most
        ]

    def _order(self, layout: Layout) -> _core.Order:
        """The sequences with their last times, as the native module knows them."""
        times, counts = self.times or (None, np.ones_like(self.lengths))
        plain = Layout(1, None, [0], step=layout.step, time_format=layout.time_format)
        rows = Table(plain, np.zeros((counts.sum(), 1)), lengths=counts.astype(np.uintp))
        model = plain.core_names(), layout.needs
        return call(_core.arrange_rows, model, rows, None, times, True)["order"]

    def _rows_for(self, model: _core.Model, layout: Layout, sequences: Rows) -> Table:
        """The rows of these sequences, if they are enough to give the model's last states."""
        whole = Table(layout, self.values, self.inputs, labels=self.labels)

        def last(chosen: Rows, counts: Rows) -> Table:
            rows = _before(np.cumsum(self.lengths)[chosen], counts)
            return replace(whole.take(rows), lengths=counts.astype(np.uintp))

        def last_states(start: _core.Model, chosen: Rows, counts: Rows) -> Array:
            table = last(chosen, counts)
            return call(_core.state_means, start, table, 1, True)[np.cumsum(counts) - 1]

        if (cut := sequences[self.is_cut[sequences]]).size:
            kept = self.lengths[cut]
            full = last_states(model, cut, kept)
            half = last_states(
                _from_any_state(model) if layout.has_chain else model, cut, kept // 2
            )
            is_lost = np.abs(full - half).max(axis=1) > FORGOTTEN * np.abs(full).max(axis=1)
            if is_lost.any() or kept[0] <= 2 * model.lags:
                raise ValueError(
                    f"the model keeps the last {kept[0]} rows of each sequence, but its state "
                    "depends on earlier ones; pass the fitted rows in X too"
                )
        return last(sequences, self.lengths[sequences])


def _from_any_state(model: _core.Model) -> _core.Model:
    """The same HMM with a uniform initial distribution."""
    uniform = np.full(model.states, 1 / model.states)
    fields = [
        it._replace(values=uniform) if it.name == "initial" else it for it in model_fields(model)
    ]
    return call(_core.Model, model.kind, fields, model.groups, None, 1)


def _lengths(table: Table) -> Rows:
    return np.array([table.rows]) if table.lengths is None else table.lengths.astype(np.intp)


def _before(ends: Rows, counts: Rows) -> Rows:
    """So many rows before each end, one run after another."""
    return np.arange(counts.sum()) + np.repeat(ends - np.cumsum(counts), counts)


def _times_of(times: "_Times", rows: Rows) -> "_Times":
    cells, time_format = times
    if isinstance(cells, tuple):
        ticks, unit, offsets = cells
        return (ticks[rows], unit, None if offsets is None else offsets[rows]), time_format
    return [cells[row] for row in rows] if isinstance(cells, list) else cells[rows], time_format


def _dense(values: Any) -> Any:
    return values.toarray() if sparse.issparse(values) else values


def _stacked(first: Table, second: Table) -> Table:
    """The second table, with the rows of the first in front."""
    if sparse.issparse(first.values) and sparse.issparse(second.values):
        values = sparse.vstack([first.values, second.values], "csr")
    else:
        values = np.concat([_dense(first.values), _dense(second.values)])
    inputs = labels = None
    if first.inputs is not None and second.inputs is not None:
        inputs = np.concat([first.inputs, second.inputs])
    if first.labels is not None or second.labels is not None:
        both = first, second
        labels = np.concat(
            [np.full(it.rows, -1) if it.labels is None else it.labels for it in both]
        )
    return replace(second, values=values, inputs=inputs, labels=labels, order=None, times=None)
