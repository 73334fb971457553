"""The tasks. Each runs on one thread, since a worker has a thread for each task that it takes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core, _symbols
from .._cells import Cells
from .._data import Census, InMemory
from .._layout import Layout
from .._reading import Reader, read_table
from .._results import Output
from .._roles import Roles
from .._table import ImpossibleError, RowWork, Table, call

if TYPE_CHECKING:
    from .._core import _Totals


def placed(error: ValueError, number: int) -> ValueError:
    kind = ImpossibleError if isinstance(error, ImpossibleError) else ValueError
    return kind(f"partition {number}{',' if str(error).startswith('row ') else ':'} {error}")


@contextmanager
def in_partition(number: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise placed(error, number) from None


def census(columns: Sequence[int], number: int, part: Any) -> list[Census]:
    if not len(part):
        return [(set(), 0) for _ in columns]
    with in_partition(number):
        return InMemory(Cells(part, takes_vector=True)).census(columns)


def texts(columns: Sequence[int], part: Any) -> list[list[str]]:
    return (
        InMemory(Cells(part, takes_vector=True)).texts(columns)
        if len(part)
        else [[]] * len(columns)
    )


def merge_texts(*each: list[list[str]]) -> list[list[str]]:
    return [
        list(dict.fromkeys(chain(*column)))[: _symbols.SHOWN] for column in zip(*each, strict=True)
    ]


def merge_censuses(titles: Sequence[str], *each: list[Census]) -> list[Census]:
    merged = []
    for title, *column in zip(titles, *each, strict=True):
        symbols, cells = zip(*column, strict=True)
        merged.append((set().union(*symbols), sum(cells)))
        _symbols.require_few(len(merged[-1][0]), title)
    return merged


class Size(NamedTuple):
    rows: int = 0
    sequences: int = 0
    missing: int = 0


class Partition:
    """Rows that have been converted, and keep their packing from one update to the next."""

    def __init__(self, table: Table, number: int) -> None:
        # Arrays that have come over the network may lie at any address.
        aligned: dict[str, Any] = {
            name: np.require(array, requirements="A") for name, array in table.arrays().items()
        }
        table, self.number = replace(table, **aligned), number
        self.chunk = table.ask(lambda _, table: _core.Chunk(table, number), None)
        self.size = Size(table.rows, table.sequences, int(np.count_nonzero(np.isnan(table.values))))
        # The chunk has the values. The rest is copied, since a view would keep its frame alive.
        rest = replace(table, values=np.empty((0, 0))).bare()
        arrays: dict[str, Any] = {name: array.copy() for name, array in rest.arrays().items()}
        self.rest = replace(rest, **arrays)
        self.bytes: int = table.values.nbytes + 2 * sum(array.nbytes for array in arrays.values())

    def table(self) -> Table:
        return replace(self.rest, values=self.chunk.values())

    def __sizeof__(self) -> int:
        """Dask spills by this."""
        return self.bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return Partition, (self.table(), self.number)


def size(partition: Partition | None) -> Size:
    return partition.size if partition else Size()


def if_smaller(partition: Partition | None, most: float) -> Partition | None:
    return partition if partition and partition.bytes <= most else None


def answer(partition: Partition, question: bytes) -> bytes:
    return call(partition.chunk.answer, question)


def merge(*answers: bytes) -> bytes:
    return call(_core.merge, answers)


def excerpt(partition: Partition, in_order: bool, share: float) -> Table:
    return partition.table().excerpt(in_order, share)


def explain(partition: Partition, *fault: Any) -> ValueError:
    return placed(partition.rest.explain(_core.Fault(*fault)), partition.number)


class Survey(NamedTuple):
    """One partition's time step, date format and weight totals, from which those of all the data
    are inferred."""

    step: str | None
    time_format: str | None
    weights: "_Totals"


@dataclass(frozen=True)
class Tasks:
    """Each method takes a partition's number, its part of X, and its roles in their order."""

    layout: Layout
    reader: Reader
    #: What sampling weights are divided by.
    scale: float | None = None

    def _table(self, part: Any, roles: Sequence[Any]) -> Table:
        cells = Cells(part, takes_vector=True)
        return read_table(cells, self.layout, Roles(*roles), self.reader).scaled(self.scale)

    def survey(self, number: int, part: Any, *roles: Any) -> Survey | None:
        if not len(part):
            return None
        with in_partition(number):
            table = self._table(part, roles)
            return Survey(table.layout.step, table.layout.time_format, table.weight_totals())

    def convert(self, number: int, part: Any, *roles: Any) -> Partition | None:
        with in_partition(number):
            return Partition(self._table(part, roles), number) if len(part) else None

    def score(
        self, model: _core.Model, best_path: bool, number: int, part: Any, *roles: Any
    ) -> tuple[float, float, str | None]:
        """The total, the observations, and why they say nothing if a diffuse start uses them up."""
        if not len(part):
            return 0, 0, None
        with in_partition(number):
            table = self._table(part, roles)
            total, observations = table.score(model, 1, best_path)
        try:
            table.ask(_core.require_rows_to_score, model)
        except ValueError as error:
            return total, observations, str(error)
        return total, observations, None

    def per_row(
        self, work: RowWork, model: _core.Model, output: Output, number: int, part: Any, *roles: Any
    ) -> Any:
        if not len(part):
            frame = Cells(part).frame if output.framed else None
            return output.of(np.empty(output.shape(0), output.dtype), frame)
        with in_partition(number):
            return self._table(part, roles).per_row(work, model, 1, output)
