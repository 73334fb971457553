"""Cells as symbols, spelled and ordered as the command does, so that both give the same model."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._cells import Array, distinct, is_missing, vector

MAX_SYMBOLS = 100_000
#: The different cells of text that show what a column holds.
SHOWN = 1000
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def _text(cell: Any) -> str:
    """`3.0` is `3`, since a column of whole numbers turns to floats once it has a gap."""
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    return "" if is_missing(cell) else cell.decode() if isinstance(cell, bytes) else str(cell)


def _spelt(cells: Iterable[Any], missing: Sequence[str], which: int) -> list[str | None]:
    found = _core.spellings([_text(cell) for cell in cells], missing)
    return [(pair and pair[which]) or None for pair in found]


def spellings(cells: Iterable[Any]) -> list[str | None]:
    """The one spelling of each cell, unless it is missing."""
    return _spelt(cells, (), 0)


def keys(cells: Iterable[Any], missing: Sequence[str] = ()) -> list[str | None]:
    """What equal cells share, such as `True` and `"TRUE"`. A missing one has nothing."""
    return _spelt(cells, missing, 1)


def texts(cells: Any) -> list[str]:
    """The first different cells that are text or truth values."""
    # Objects may be of any type, even one that cannot be hashed.
    has_objects = str(getattr(cells, "dtype", "")).lower() == "object"
    found: dict[str, None] = {}
    for cell in vector(cells).tolist() if has_objects else distinct(cells)[0]:
        if isinstance(cell, str | bytes | bool) and cell != "":
            found[_text(cell)] = None
            if len(found) == SHOWN:
                break
    return list(found)


def census(cells: Any, title: str) -> tuple[set[str], int]:
    """The symbols in a column, and the number of its cells that are not missing."""
    found, codes = distinct(cells)
    spelt = spellings(found)
    symbols = {symbol for symbol in spelt if symbol is not None}
    require_few(len(symbols), title)
    return symbols, int(np.array([symbol is not None for symbol in spelt], bool)[codes].sum())


def require_few(symbols: int, title: str, cells: int = 0) -> None:
    if symbols > MAX_SYMBOLS or (cells >= 20 and symbols > 0.95 * cells):
        raise ValueError(
            f"{title} has {symbols} different symbols; leave it out if it is an id or a measurement"
        )


def alphabet(symbols: Iterable[str], cells: int, title: str) -> list[str]:
    """Numbers come first and by value, and then text."""
    spelt = sorted(symbols)
    by_key = {str(key): symbol for key, symbol in zip(keys(spelt), spelt, strict=True)}
    ranked = sorted(by_key, key=lambda key: (float(key) if NUMBER.fullmatch(key) else np.inf, key))
    order = [by_key[key] for key in ranked]
    require_few(len(order), title, cells)
    if not order:
        raise ValueError(f"{title} has no symbols: every cell is missing")
    return order


def levels(symbols: Sequence[str], categories: Sequence[Any], title: str) -> list[str]:
    """The symbols of a factor, in the order of any categories that its column declares."""
    if len(symbols) < 2:
        raise ValueError(f"{title}: a factor needs two levels or more, not only {symbols[0]!r}")
    present = set(symbols)
    declared = [level for level in spellings(categories) if level in present]
    return [str(level) for level in declared] if len(declared) == len(symbols) else list(symbols)


def encode(
    cells: Any, symbols: Sequence[str], title: str, missing: Sequence[str], noun: str
) -> Array:
    by_key: dict[str | None, int] = {key: code for code, key in enumerate(keys(symbols))}
    # A model may have both `TRUE` and `true`.
    exact = {symbol: code for code, symbol in enumerate(symbols)}
    found, indices = distinct(cells)
    each = zip(found, keys(found, missing), strict=True)
    coded = [exact.get(cell, by_key.get(key, -1)) if key else np.nan for cell, key in each]
    codes = np.array(coded, np.float64).take(indices)
    if -1 in coded:
        row = np.argmax(codes == -1)
        listed = ", ".join([*symbols[:12], *[".."][: len(symbols) > 12]])
        raise ValueError(
            f"row {row}, {title}: the model has no {noun} "
            f"{_text(found[indices[row]])!r:.60}; it has {listed}"
        )
    return codes


def decode(codes: Array, symbols: Sequence[str]) -> NDArray[Any]:
    """Integers or truth values, if all the symbols are such, and otherwise text. NaN is None."""
    values: NDArray[Any] = np.array(symbols, object)
    if all(re.fullmatch("0|-?[1-9][0-9]{0,17}", symbol) for symbol in symbols):
        values = values.astype(np.int64)
    elif set(folded := keys(symbols)) <= {"FALSE", "TRUE"}:
        values = np.array(folded) == "TRUE"
    if not (is_blank := np.isnan(codes)).any():
        return values[codes.astype(np.intp)]
    return np.array([*values.tolist(), None], object)[np.where(is_blank, -1, codes).astype(np.intp)]
