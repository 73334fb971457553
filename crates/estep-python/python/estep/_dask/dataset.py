"""The client's side: graphs of tasks, which bring back only what is merged or bounded."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

import dask.array as da
from dask.delayed import Delayed, delayed
from distributed import futures_of
from distributed.system import MEMORY_LIMIT

from .. import _core
from .._data import Census
from .._layout import Layout, find
from .._options import Options
from .._reading import Reader
from .._results import Output
from .._roles import Roles
from .._table import RowWork, Table, explain, smoothed, with_kind_of_weights
from .._times import step_text
from . import worker
from .collection import Collection, is_frame, tree
from .frames import map_rows
from .sequences import require_whole

if TYPE_CHECKING:
    from .._core import _Goal, _Record

T = TypeVar("T")
#: Dask's local scheduler cannot spill, so it keeps this many bytes and reads the rest again.
LOCAL_BYTES = MEMORY_LIMIT / 3


class OnDask:
    """The `Input` of a Dask collection."""

    def __init__(
        self, X: Any, is_sequential: bool, takes_vector: bool, threads: int | None
    ) -> None:
        self.collection, self.is_sequential = Collection(X, takes_vector, threads), is_sequential
        self.cells = self.collection.cells

    def census(self, columns: Sequence[int]) -> list[Census]:
        count = delayed(partial(worker.census, columns))
        each = [count(number, part) for number, part in enumerate(self.collection.parts)]
        merge = partial(worker.merge_censuses, [self.cells.title(column) for column in columns])
        return list(self.collection.compute(tree(merge, each)))

    def texts(self, columns: Sequence[int]) -> list[list[str]]:
        each = [delayed(partial(worker.texts, columns))(part) for part in self.collection.parts]
        return list(self.collection.compute(tree(worker.merge_texts, each)))

    def column(self, index: int) -> Any:
        X = self.collection.X
        return X.iloc[:, index] if is_frame(X) else X[:, index]

    def read(self, layout: Layout, roles: Roles, reader: Reader) -> "Partitioned":
        layout.locate(self.cells, roles.columns().values(), reader.owner)
        roles = roles._replace(step=step_text(roles.step))
        for role, name in roles.columns().items():
            find(self.cells, name, role)
        self.collection.join(roles)
        if self.is_sequential:
            require_whole(self.collection, roles)
        return Partitioned(self.collection, worker.Tasks(layout, reader), roles)


class Partitioned:
    """The `Dataset` of a Dask collection. Only a fit makes the workers hold it."""

    def __init__(self, collection: Collection, tasks: worker.Tasks, roles: Roles) -> None:
        self._collection, self._tasks, self._roles = collection, tasks, roles
        is_weighted = roles.sample_weight is not None or roles.sampling_weights is not None
        lacks_step = (
            roles.time is not None and tasks.layout.is_ordered and tasks.layout.step is None
        )
        if is_weighted or lacks_step:
            self._tasks = self._agreed(is_weighted)
        self.layout, self.has_sampling_weights = self._tasks.layout, self._tasks.scale is not None

    def _agreed(self, is_weighted: bool) -> worker.Tasks:
        """The tasks, with the time step and the scale of any sampling weights inferred from all
        partitions together."""
        each = self._collection.compute(self._each(partial(self._tasks.survey)))
        surveys, layout = [survey for survey in each if survey], self._tasks.layout
        step = _core.shared_step([survey.step for survey in surveys if survey.step])
        formats = (survey.time_format for survey in surveys if survey.time_format)
        layout = replace(layout, step=step, time_format=next(formats, None))
        if not is_weighted:
            return replace(self._tasks, layout=layout)
        is_declared = self._roles.sampling_weights is not None
        scale = _core.sampling_scale([survey.weights for survey in surveys], is_declared)
        return replace(
            self._tasks, layout=with_kind_of_weights(layout, scale is not None), scale=scale
        )

    def _each(self, task: Callable[..., Any]) -> list[Delayed]:
        each = zip(self._collection.parts, self._collection.roles(self._roles), strict=True)
        return [delayed(task)(number, part, *roles) for number, (part, roles) in enumerate(each)]

    # Fitting.

    @cached_property
    def _held(self) -> tuple[list[Delayed], list[worker.Size]]:
        """The partitions that have rows, and their sizes."""
        collection, partitions = self._collection, self._each(partial(self._tasks.convert))
        sizes = [delayed(worker.size)(partition) for partition in partitions]
        if collection.client is None:
            small = [
                delayed(worker.if_smaller)(partition, LOCAL_BYTES / len(sizes))
                for partition in partitions
            ]
            kept, sizes = collection.compute((small, sizes))
            each = zip(kept, partitions, strict=True)
            partitions = [delayed(loaded) if loaded else lazy for loaded, lazy in each]
        else:
            held = collection.client.persist([*partitions, *sizes], optimize_graph=False)
            partitions = held[: len(sizes)]
            with _cancelling(held):
                sizes = collection.compute(held[len(sizes) :])
        filled = [number for number, size in enumerate(sizes) if size.rows]
        if not filled:
            raise ValueError("X has no rows")
        return [partitions[number] for number in filled], [sizes[number] for number in filled]

    @property
    def size(self) -> worker.Size:
        return worker.Size(*map(sum, zip(*self._held[1], strict=True)))

    @property
    def rows(self) -> int:
        return self.size.rows

    @property
    def sequences(self) -> int:
        return self.size.sequences

    def answer(self, question: bytes) -> bytes:
        """One pass. The question is a task's input, so that it travels once to each worker."""
        shared, answer = delayed(question), delayed(worker.answer)
        answers = [answer(partition, shared) for partition in self._held[0]]
        return bytes(self._collection.compute(tree(worker.merge, answers)))

    def ask(self, question: Callable[..., T], subject: Any, *more: Any) -> T:
        with _cancelling(self._held[0]):
            try:
                return question(subject, self, *more)
            except _core.Fault as fault:
                raise self.explain(fault) from None

    def fit(self, goal: "_Goal", options: Options) -> "_Record":
        return self.ask(_core.fit, goal, self.layout.core_names(), options)

    def explain(self, fault: _core.Fault) -> ValueError:
        """The native module counts the rows of all the partitions as one table."""
        reason, row, *place = fault.args
        for partition, size in zip(*self._held, strict=True) if row is not None else ():
            if row < size.rows:
                task = delayed(worker.explain)(partition, reason, row, *place)
                error: ValueError = self._collection.compute(task)
                return error
            row -= size.rows
        return explain(fault, self.layout)

    def excerpt(self, in_order: bool) -> Table:
        (partitions, sizes), take, rows = self._held, delayed(worker.excerpt), self.rows
        shares = [1.0] if in_order else [size.rows / rows for size in sizes]
        each = [
            take(partition, in_order, share)
            for partition, share in zip(partitions, shares, strict=False)
        ]
        return Table.joined(self._collection.compute(each))

    # Applying a model.

    def score(
        self, model: _core.Model, threads: int, best_path: bool = False
    ) -> tuple[float, float]:
        each = self._collection.compute(self._each(partial(self._tasks.score, model, best_path)))
        totals, observations, _ = zip(*each, strict=True)
        reasons = [reason for _, count, reason in each if count or reason]
        if reasons and all(reasons):
            raise ValueError(reasons[0])
        return math.fsum(totals), math.fsum(observations)

    def scored(
        self, model: _core.Model, threads: int, best_path: bool, output: Output
    ) -> tuple[float, Any]:
        """The score is computed now, and the rows only when the caller asks for them."""
        work: RowWork = _core.states if best_path else smoothed
        return self.score(model, threads, best_path)[0], self.per_row(work, model, threads, output)

    def per_row(self, work: RowWork, model: _core.Model, threads: int, output: Output) -> Any:
        """A frame gives a series or a frame, since Dask cannot keep an array in line with it."""
        X = self._collection.X
        output = output._replace(framed=is_frame(X))
        task = partial(self._tasks.per_row, work, model, output)
        if is_frame(X):
            return map_rows(task, self._collection, self._roles)
        each = zip(self._each(task), self._collection.known_sizes, strict=True)
        meta = task(0, ())
        return da.concatenate(
            [da.from_delayed(part, output.shape(n), meta=meta) for part, n in each]
        )


@contextmanager
def _cancelling(held: Sequence[Delayed]) -> Iterator[None]:
    """A notebook keeps the frames of an exception, which would keep the workers busy and full."""
    try:
        yield
    except BaseException:
        for future in futures_of(held):
            future.release()
        raise
