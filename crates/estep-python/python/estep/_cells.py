"""Columns of arrays, lists and data frames, with one meaning of "missing"."""

import datetime
from collections.abc import Sequence
from functools import cached_property
from numbers import Number
from typing import Any, Literal

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from . import _core

Array = NDArray[np.float64]
REAL = "fiub"
#: What a column holds. "objects" may be anything, text included.
Content = Literal["numbers", "truths", "categories", "dates", "objects"]


class NotANumber(ValueError, TypeError):
    """scikit-learn expects a TypeError for a cell that is neither a number nor text."""


def is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell
    if cell is None or type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return True
    return isinstance(cell, Number) and cell != cell


def unmasked(cells: Any) -> NDArray[Any]:
    """An array, with NaN or None for masked cells. Numbers in a list with text stay numbers."""
    if isinstance(cells, np.ma.MaskedArray):
        filler: Any = np.nan if cells.dtype.kind in REAL else None
        return np.where(cells.mask, filler, cells.data) if cells.mask.any() else cells.data
    array = np.asarray(cells)
    if not isinstance(cells, list | tuple):
        return array
    # Converting to float would make distinct large integers, such as ids, equal.
    is_rounded = array.dtype.kind == "f" and bool((np.abs(array) >= 2**53).any())
    return np.asarray(cells, dtype=object) if is_rounded or array.dtype.kind in "US" else array


def vector(cells: Any) -> NDArray[Any]:
    """A series or a list as numbers with NaN, or else as objects."""
    if isinstance(cells, np.ndarray | list):
        return unmasked(cells)
    series = nw.from_native(cells, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return unmasked(cells)
    if series.dtype.is_numeric() or series.dtype == nw.Boolean:
        values = series.to_numpy()
        if values.dtype.kind in REAL:
            return values
    return np.fromiter(series.to_list(), dtype=object, count=len(series))


def numbers(cells: NDArray[Any], what: str, missing: Sequence[str] = ()) -> Array:
    """A vector as floats, with NaN for the `missing` codes. `what` names it in errors."""
    if cells.dtype.kind in REAL:
        return _without_codes(cells.astype(np.float64, copy=False), missing)
    if cells.dtype.kind not in "OUST":
        raise ValueError(f"row 0, {what}: {cells[0]!r} is not a number")
    values, texts = np.empty(len(cells)), {}
    for row, cell in enumerate(cells.tolist()):
        try:
            if isinstance(cell, str):
                texts[row] = cell
            else:
                values[row] = np.nan if is_missing(cell) else float(cell)
        except TypeError as error:
            raise NotANumber(f"row {row}, {what}: {error}") from None
        except (ValueError, OverflowError):
            raise ValueError(f"row {row}, {what}: {cell!r:.60} is not a number") from None
    try:
        values[list(texts)] = _core.numbers(list(texts.values()), missing)
    except _core.Fault as fault:
        row, reason = list(texts)[fault.args[1]], fault.args[0]
        if reason.endswith(" is not a number"):
            reason = f"{texts[row]!r:.60} is not a number"
        raise ValueError(f"row {row}, {what}: {reason}") from None
    return _without_codes(values, missing)


def _without_codes(values: Array, missing: Sequence[str]) -> Array:
    if not missing:
        return values
    return np.where(np.isin(values, _core.missing_numbers(missing)), np.nan, values)


def distinct(cells: Any) -> tuple[Sequence[Any], NDArray[np.intp]]:
    """The different cells of a vector or a series, and the index among them of each cell.

    A series of text is coded by its library, so that its cells never become Python objects.
    """
    series = nw.from_native(cells, series_only=True, pass_through=True)
    if isinstance(series, nw.Series) and series.implementation.is_pandas():
        if cells.dtype.kind == "O":
            codes, found = cells.factorize()
            is_gap = codes < 0
            if not is_gap.any():
                return found.tolist(), codes
            return [*found.tolist(), None], np.where(is_gap, len(found), codes)
    elif isinstance(series, nw.Series) and series.implementation.is_polars():
        if series.dtype in (nw.String, nw.Categorical, nw.Enum):
            # polars hashes cells several times as fast as it codes them. Equal hashes are checked.
            codes, firsts = _core.factorize(cells.hash().to_numpy())
            if (found := cells.gather(firsts)).gather(codes).equals(cells):
                return found.to_list(), codes
    cells = vector(cells)
    if cells.dtype != object:
        found, codes = np.unique(cells, return_inverse=True)
        return list(found), codes
    seen: dict[Any, int] = {}
    indices = (seen.setdefault(cell, len(seen)) for cell in cells.tolist())
    codes = np.fromiter(indices, dtype=np.intp, count=len(cells))
    return list(seen), codes


def _canonical(X: Any) -> Any:
    """A sparse matrix in CSR form, with floats and with each row's columns in order. The arrays of
    X are shared where they suit, and never changed."""
    if X.ndim != 2 or X.dtype.kind not in REAL or not 0 < X.shape[1] < 2**31:
        raise ValueError(
            f"a sparse X must be a matrix of real numbers, not of {X.dtype} and shape {X.shape}"
        )
    matrix = sparse.csr_array(X, dtype=np.float64)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


class Cells:
    """A table in memory. With `takes_vector`, a one-dimensional array is a single column. With
    `takes_sparse`, it may be one of SciPy's sparse matrices."""

    frame: nw.DataFrame[Any] | None = None
    names: list[str] | None = None
    #: An array, or a sparse matrix in CSR form.
    array: Any
    was_vector = is_sparse = False

    def __init__(self, X: Any, takes_vector: bool = False, takes_sparse: bool = False) -> None:
        if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in REAL:
            self.array, (self.rows, self.width) = X, X.shape
            return
        table = nw.from_native(X, allow_series=True, pass_through=True)
        if isinstance(table, nw.LazyFrame):
            raise TypeError("X is a lazy frame; collect it first")
        if isinstance(table, nw.Series | nw.DataFrame):
            self.frame = table.to_frame() if isinstance(table, nw.Series) else table
            self.rows, self.width = self.frame.shape
            self.keys: list[Any] = self.frame.columns
            if self.keys and all(isinstance(key, str) and key for key in self.keys):
                self.names = self.keys
            return
        if sparse.issparse(X):
            if not takes_sparse:
                raise TypeError(
                    "a sparse matrix is for the bernoulli, poisson and multinomial families, in "
                    "memory; for any other model, pass X.toarray()"
                )
            self.array, self.is_sparse = _canonical(X), True
            self.rows, self.width = self.array.shape
            return
        array = unmasked(X)
        if takes_vector and array.ndim == 1:
            array, self.was_vector = array[:, None], True
        # This is called only for its error messages, which scikit-learn's users know.
        self.array = check_array(array, dtype=None, ensure_all_finite=False, input_name="X")
        self.rows, self.width = self.array.shape

    @cached_property
    def _dtypes(self) -> list[Any]:
        """The type of each column of a frame. narwhals would work out all of them for each one."""
        assert self.frame is not None
        return list(self.frame.schema.values())

    def column(self, index: int) -> NDArray[Any]:
        if self.frame is None:
            return np.asarray(self.series(index))
        return vector(self.frame.get_column(self.keys[index]))

    def title(self, index: int) -> str:
        return f"column {self.names[index]!r}" if self.names else f"column {index}"

    def series(self, index: int) -> Any:
        """A column in the type of its library."""
        if self.is_sparse:
            return self.array[:, [index]].toarray().ravel()
        if self.frame is None:
            return self.array[:, index]
        return self.frame.get_column(self.keys[index]).to_native()

    @property
    def index(self) -> Any:
        """The index of a pandas frame."""
        return None if self.frame is None else nw.maybe_get_index(self.frame)

    def content(self, index: int) -> Content:
        if self.frame is None:
            kinds: dict[str, Content] = {"b": "truths", "M": "dates"}
            return kinds.get(
                self.array.dtype.kind, "numbers" if self.array.dtype.kind in REAL else "objects"
            )
        dtype = self._dtypes[index]
        if dtype.is_numeric():
            return "numbers"
        if dtype == nw.Boolean:
            return "truths"
        if dtype in (nw.Categorical, nw.Enum):
            return "categories"
        column = self.series(index)
        native = str(getattr(column, "dtype", "")).lower()
        if dtype in (nw.Datetime, nw.Date) or native.startswith("period"):
            return "dates"
        if native == "object":
            first = next((cell for cell in column if not is_missing(cell)), None)
            return "dates" if isinstance(first, datetime.date) else "objects"
        return "objects" if dtype in (nw.String, nw.Binary) else "numbers"

    def dates(self) -> list[str | int]:
        """The columns of dates in a frame: their names, or their positions if it has no names."""
        if self.frame is None:
            return []
        keys: Sequence[str | int] = self.names or range(self.width)
        return [key for at, key in enumerate(keys) if self.content(at) == "dates"]

    def categories(self, index: int) -> list[Any]:
        """Those of a column in the order that it declares, if it declares one."""
        dtype = getattr(self.series(index), "dtype", None)
        # A plain categorical of polars has no order of its own.
        is_declared = hasattr(dtype, "ordered") or type(dtype).__name__ == "Enum"
        return list(getattr(dtype, "categories", ())) if is_declared else []

    def numbers(self, columns: Sequence[int], missing: Sequence[str] = ()) -> Array:
        """These columns in C order. An array that is so already is not copied."""
        whole = self._block(list(columns))
        if whole is not None:
            values = np.ascontiguousarray(whole, dtype=np.float64)
            return _without_codes(values if values.flags.aligned else values.copy(), missing)
        values = np.empty((self.rows, len(columns)))
        for place, index in enumerate(columns):
            values[:, place] = numbers(self.column(index), self.title(index), missing)
        return values

    def sparse_numbers(self, columns: Sequence[int], missing: Sequence[str]) -> Any:
        """These columns of a sparse matrix, as another."""
        matrix = self.array
        if list(columns) != list(range(self.width)):
            matrix = _canonical(matrix[:, list(columns)])
        if codes := _core.missing_numbers(missing):
            if 0 in codes or np.isin(matrix.data, codes).any():
                raise ValueError("a sparse matrix cannot have missing values; pass X.toarray()")
        return matrix

    def _block(self, columns: list[int]) -> NDArray[Any] | None:
        """These columns in one step, if all have NumPy's types of numbers."""
        is_all = columns == list(range(self.width))
        if self.frame is None:
            if self.is_sparse or self.array.dtype.kind not in REAL:
                return None
            block: NDArray[Any] = self.array if is_all else self.array.take(columns, axis=1)
            return block
        if not self.frame.implementation.is_pandas():
            return None
        native = self.frame.to_native()
        native = native if is_all else native.iloc[:, columns]
        is_plain = all(isinstance(kind, np.dtype) and kind.kind in "fiu" for kind in native.dtypes)
        return native.to_numpy() if is_plain else None
