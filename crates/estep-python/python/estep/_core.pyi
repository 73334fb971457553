from collections.abc import Sequence
from os import PathLike
from typing import Any, Protocol, TypedDict, final

import numpy as np
from numpy.typing import NDArray

from ._options import Options
from ._table import Table

_Array = NDArray[np.float64]
_Description = tuple[str, list[str], str, bool, bool, str | None]
_Rows = NDArray[np.int64]
#: Whether order matters, the seasons, the lags, whether it is an HMM, and whether inputs move it.
_Needs = tuple[bool, Sequence[float], int, bool, bool]
#: Dates as ticks with their unit and offsets, or numbers, or text; and any format.
_Times = tuple[tuple[_Rows, int, NDArray[np.int32] | None] | NDArray[Any] | list[str], str | None]
_Future = tuple[_Array, Sequence[str], _Times | None]
_Totals = tuple[int, float, bool]
_Groups = Sequence[tuple[str, Sequence[int]]]
_Field = tuple[str, _Array, int | None, int | None, str | None, bool, Sequence[str]]
_Parts = tuple[str, list[str], bool, int, int]
_Shape = tuple[str, int, int, str, _Groups, int]
_Ahead = list[_Array | None]

VERSION: str

class Fault(ValueError): ...
class Impossible(Fault): ...

class _Names(TypedDict):
    columns: Sequence[str] | None
    symbols: Sequence[Sequence[str]]
    inputs: Sequence[str] | None
    factors: Sequence[Sequence[str]]
    covariates: int
    has_offset: bool
    missing: Sequence[str]
    group: str | None
    weights: str | None
    has_sampling_weights: bool
    time: str | None
    step: str | None
    time_format: str | None
    positions: tuple[int, Sequence[int], Sequence[int], int | None, int | None, int | None]

@final
class Order:
    def sequences(self) -> tuple[_Rows, _Rows]: ...
    def moves(self) -> tuple[_Rows, _Rows] | None: ...
    def timing(self) -> tuple[str | None, str | None]: ...
    def later_labels(self) -> list[str]: ...
    def labels(self) -> list[str] | None: ...

class _Arranged(TypedDict):
    order: Order
    values: _Array | None
    inputs: _Array | None
    weights: _Array | None
    labels: list[int] | None
    without_inputs: list[int]

@final
class Coming:
    def __new__(
        cls,
        names: _Names,
        order: Order | None,
        groups: Sequence[str],
        future: _Future | None,
        steps: int,
    ) -> Coming: ...
    def texts(self) -> list[str] | None: ...
    def ticks(self, unit: int) -> tuple[list[int], bool] | None: ...

class _Record(TypedDict):
    model: Model
    log_likelihood: float
    observations: float
    corrected_bic: float
    stop: str
    trace: _Array
    seconds: float
    warning: str | None

@final
class Model:
    kind: str
    sizes: tuple[int, int, int, int]
    lags: int
    needs: _Needs
    covariance: str | None
    fixed: list[str]
    free_parameters: int
    names: _Names
    groups: _Groups
    shape: _Parts | None
    component_names: list[str]
    def __new__(
        cls,
        kind: str,
        fields: Sequence[_Field],
        groups: _Groups,
        names: _Names | None,
        threads: int,
    ) -> Model: ...
    def changed(self, fixed: Sequence[str], covariance: str) -> Model: ...
    def fields(self) -> list[tuple[str, _Array, int | None, str | None]]: ...
    def terms(self, name: str) -> list[str]: ...
    def summary(self) -> str: ...
    def save(
        self,
        path: str | PathLike[str],
        names: _Names,
        record: tuple[float, bool, float, Any] | None,
    ) -> None: ...

#: A shape to search for, a start, or a template alone in a tuple.
_Goal = _Shape | Model | tuple[Model]

@final
class Selection:
    icl: list[float | None]
    best: int
    left_out: list[tuple[int, Fault]]

@final
class Online:
    def __new__(cls, model: Model, names: _Names) -> Online: ...
    def observe(self, table: Table, time: _Times | None) -> float: ...
    def coming(self, future: _Future | None, steps: int) -> Coming: ...
    def belief(self) -> tuple[_Array, _Array | None]: ...
    def forecast(self, coming: Coming, level: float | None) -> _Ahead: ...

@final
class Chunk:
    def __new__(cls, table: Table, number: int) -> Chunk: ...
    def answer(self, question: bytes) -> bytes: ...
    def values(self) -> _Array: ...

class _Elsewhere(Protocol):
    @property
    def size(self) -> tuple[int, int, int]: ...
    @property
    def has_sampling_weights(self) -> bool: ...
    def ask(self, question: bytes) -> bytes: ...

def merge(answers: Sequence[bytes]) -> bytes: ...
def needs(kind: str, lags: int, seasons: Sequence[str]) -> _Needs: ...
def numbers(cells: Sequence[str], missing: Sequence[str]) -> _Array: ...
def tally(cells: Sequence[str]) -> tuple[int, int, bool]: ...
def missing_numbers(missing: Sequence[str]) -> list[float]: ...
def spellings(cells: Sequence[str], missing: Sequence[str]) -> list[tuple[str, str] | None]: ...
def arrange_rows(
    model: tuple[_Names, _Needs],
    table: Table,
    groups: tuple[NDArray[np.uintp], Sequence[str]] | None,
    times: _Times | None,
    times_may_be_labels: bool,
) -> _Arranged: ...
def weight_totals(table: Table) -> _Totals: ...
def sampling_scale(parts: Sequence[_Totals], declared: bool) -> float | None: ...
def shared_step(steps: Sequence[str]) -> str | None: ...
def write(path: str | PathLike[str], text: str) -> None: ...
def cores() -> int: ...
def families() -> list[tuple[str, str, str, list[_Description]]]: ...
def structures() -> list[tuple[str, str]]: ...
def fields(kind: str) -> list[_Description]: ...
def selects_structure(kind: str) -> bool: ...
def structural(shape: _Parts, names: _Names) -> Model: ...
def parse(file: str, bytes: bytes, text: str | None) -> Model: ...
def fit(goal: _Goal, passed: Table | _Elsewhere, names: _Names, options: Options) -> _Record: ...
def select(
    shapes: Sequence[_Shape], passed: Table | _Elsewhere, names: _Names, options: Options
) -> tuple[Selection, list[_Record]]: ...
def standard_errors(
    model: Model, passed: Table | _Elsewhere, options: Options
) -> tuple[_Array, list[str], str]: ...
def intervals(
    goal: tuple[Model, int, float], passed: Table | _Elsewhere, options: Options
) -> tuple[list[_Array], int, str]: ...
def ratio_tests(
    goal: tuple[Selection, int], passed: Table | _Elsewhere, options: Options
) -> tuple[list[tuple[int, float, float]], str]: ...
def score(model: Model, table: Table, threads: int, best_path: bool) -> tuple[float, float]: ...
def criteria(model: Model, log_likelihood: float, observations: float) -> tuple[float, float]: ...
def row_log_likelihoods(model: Model, table: Table, threads: int) -> _Array: ...
def score_rows(model: Model, table: Table, threads: int) -> list[_Array]: ...
def fill(model: Model, table: Table, threads: int) -> _Array: ...
def signal(model: Model, table: Table, threads: int, level: float) -> list[_Array]: ...
def states(model: Model, table: Table, threads: int) -> NDArray[np.int64]: ...
def beliefs(
    model: Model, table: Table, threads: int, filter: bool, with_covariances: bool
) -> tuple[_Array, _Array | None]: ...
def sample_posterior(model: Model, table: Table, threads: int, draws: int, seed: int) -> _Array: ...
def forecast(
    model: Model, table: Table, threads: int, coming: Coming, level: float | None
) -> list[_Ahead]: ...
def sample(model: Model, coming: Coming, seed: int) -> tuple[_Array, _Array]: ...
def page(
    model: Model,
    table: Table,
    threads: int,
    sources: Sequence[str],
    shape: tuple[int, int] | None,
    selection: Selection | None,
    time: tuple[str, Sequence[str], Sequence[str]] | None,
) -> str: ...
