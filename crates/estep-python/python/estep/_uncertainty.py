"""How sure a fit is, in the shapes of the model's attributes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core
from ._data import Dataset
from ._fields import Values, values_of
from ._fitted import Fitted
from ._options import Options
from ._table import call


@dataclass(frozen=True, repr=False, eq=False)
class StandardErrors(Mapping[str, Any]):
    """The standard errors of each field, by its name. It displays as the summary with them.

    An entry that has none is NaN, and `reasons` has a text in its place: "fixed", "boundary",
    "not identified" or "not at a maximum". Other entries have an empty text there.
    """

    _errors: Values
    reasons: Values
    _text: str

    def __getitem__(self, name: str) -> Any:
        return self._errors[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._errors)

    def __len__(self) -> int:
        return len(self._errors)

    def __repr__(self) -> str:
        return self._text


@dataclass(frozen=True, repr=False, eq=False)
class Intervals:
    """The `lower` and `upper` ends of intervals, and the `deviations` of the estimates, by field.

    An entry that is fixed or not identified is NaN. `n_draws` counts the draws that were fitted,
    and is 0 for credible intervals.
    """

    lower: Values
    upper: Values
    deviations: Values
    level: float
    n_draws: int
    _text: str

    def __repr__(self) -> str:
        return self._text


def standard_errors(fitted: Fitted, data: Dataset, options: Options) -> StandardErrors:
    errors, reasons, text = data.ask(_core.standard_errors, fitted.model, options)
    return StandardErrors(_shaped(fitted, errors, np.nan), _shaped(fitted, reasons, "fixed"), text)


def intervals(
    fitted: Fitted, data: Dataset, options: Options, draws: int, level: float
) -> Intervals:
    found = data.ask(_core.intervals, (fitted.model, draws, level), options)
    return _intervals(fitted, level, *found)


def credible_intervals(fitted: Fitted, level: float) -> Intervals:
    return _intervals(fitted, level, *call(_core.credible_intervals, fitted.model, level))


def _intervals(fitted: Fitted, level: float, arrays: list[Any], count: int, text: str) -> Intervals:
    lower, upper, deviations = (_shaped(fitted, flat, np.nan) for flat in arrays)
    return Intervals(lower, upper, deviations, level, count, text)


def _shaped(fitted: Fitted, flat: Any, blank: Any) -> Values:
    """`flat` has a value for each entry, and `blank` stands for the zeros beside a diagonal."""
    table, places, first = np.array([blank, *flat]), [], 1
    for _, array, _, _ in fitted.model.fields():
        places.append(np.arange(first, first + array.size, dtype=np.float64).reshape(array.shape))
        first += array.size

    def fill(indices: Any) -> Any:
        if isinstance(indices, dict):
            kept = ("family", "columns")
            return {key: part if key in kept else fill(part) for key, part in indices.items()}
        if isinstance(indices, list):
            return [fill(part) for part in indices]
        return (
            table[indices.astype(np.intp)]
            if isinstance(indices, np.ndarray)
            else table[int(indices)].item()
        )

    return dict(fill(values_of(fitted.model, fitted.components, places)))
