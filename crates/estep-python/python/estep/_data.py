"""X before it is read: in memory, or in the partitions of a Dask collection."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from . import _core, _symbols
from ._cells import Cells
from ._layout import Layout
from ._options import Options
from ._reading import Reader, read_table
from ._results import Output
from ._roles import Roles
from ._table import RowWork, Table
from ._threads import threads

if TYPE_CHECKING:
    from ._core import _Goal, _Record

T = TypeVar("T")
#: The symbols in a column, and the number of its cells that are not missing.
Census = tuple[set[str], int]


class Dataset(Protocol):
    """Rows that have been read for a model."""

    @property
    def layout(self) -> Layout: ...
    @property
    def rows(self) -> int: ...
    @property
    def sequences(self) -> int: ...
    def excerpt(self, in_order: bool) -> Table: ...
    def fit(self, goal: "_Goal", options: Options) -> "_Record": ...
    def ask(self, question: Callable[..., T], subject: Any, *more: Any) -> T: ...
    def explain(self, fault: _core.Fault) -> ValueError: ...
    def score(self, model: _core.Model, threads: int) -> tuple[float, float]: ...
    def scored(
        self, model: _core.Model, threads: int, best_path: bool, output: Output
    ) -> tuple[float, Any]: ...
    def per_row(self, work: RowWork, model: _core.Model, threads: int, output: Output) -> Any: ...


class Input(Protocol):
    #: The table, or one with the same columns.
    cells: Cells

    def census(self, columns: Sequence[int]) -> list[Census]: ...
    def texts(self, columns: Sequence[int]) -> list[list[str]]: ...
    def column(self, index: int) -> Any: ...
    def read(self, layout: Layout, roles: Roles, reader: Reader) -> Dataset: ...


class InMemory:
    def __init__(self, cells: Cells) -> None:
        self.cells = cells

    def census(self, columns: Sequence[int]) -> list[Census]:
        return [
            _symbols.census(self.cells.series(index), self.cells.title(index)) for index in columns
        ]

    def texts(self, columns: Sequence[int]) -> list[list[str]]:
        return [_symbols.texts(self.cells.series(index)) for index in columns]

    def column(self, index: int) -> Any:
        return self.cells.series(index)

    def read(self, layout: Layout, roles: Roles, reader: Reader) -> Table:
        table = read_table(self.cells, layout, roles, reader)
        if table.weights is None:
            return table
        is_declared = roles.sampling_weights is not None
        return table.scaled(_core.sampling_scale([table.weight_totals()], is_declared))


def is_on_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def open_input(
    X: Any, is_sequential: bool, takes_vector: bool, takes_sparse: bool, n_jobs: int | None
) -> Input:
    if is_on_dask(X):
        from ._dask import OnDask

        return OnDask(X, is_sequential, takes_vector, n_jobs and threads(n_jobs))
    return InMemory(Cells(X, takes_vector, takes_sparse))
