"""What an estimator knows once it has a model."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._cells import Array
from ._end import End
from ._fields import Values, values_of
from ._layout import Layout
from ._table import Table, call


class Record(NamedTuple):
    """The "fit" of a model file."""

    log_likelihood: float
    converged: bool
    seconds: float
    trace: Array


class Excerpt(NamedTuple):
    """Some of the `rows` rows that were fitted."""

    table: Table
    rows: int

    def sources(self) -> list[str]:
        shown = self.table.rows
        return [f"{shown} of the {self.rows} rows that were fitted"] if shown < self.rows else []


@dataclass(frozen=True, eq=False)
class Fitted:
    model: _core.Model
    layout: Layout
    #: The length of the attributes' axis for components, if they have one.
    components: int | None
    record: Record | None = None
    excerpt: Excerpt | None = None
    end: End | None = None

    @cached_property
    def values(self) -> Values:
        """A private copy of the attributes, which shows whether they have been changed."""
        return values_of(self.model, self.components)

    @cached_property
    def checked(self) -> list[Any]:
        """The fingerprint of the attributes when they were last found to describe this model."""
        return []

    @cached_property
    def reading(self) -> Layout:
        """The layout, with what the model asks of the rows."""
        return replace(self.layout, needs=self.model.needs)

    def to_json(self) -> str:
        return self.model.to_json(self.layout.core_names(), self.record)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no rows of the data but those of its end."""
        end = self.end if self.end and self.end.is_pickled else None
        return vars(replace(self, excerpt=None, end=end))


def read_file(path: str | PathLike[str]) -> Fitted:
    text = Path(path).read_bytes()
    return with_record(call(_core.parse, str(path), text, None), text)


def with_record(model: _core.Model, text: str | bytes) -> Fitted:
    """A model, with what the `text` of its file says of its fit."""
    try:
        # Converting the parameters' digits a second time would take longer than all the rest.
        fit = json.loads(text, parse_float=str)["fit"]
        trace = np.array(fit["trace"], np.float64).ravel()
        record = Record(
            float(fit["log_likelihood"]), bool(fit["converged"]), float(fit["seconds"]), trace
        )
    except (KeyError, TypeError, ValueError):
        # The record is optional, and no part of the model.
        record = None
    components = model.components
    return Fitted(model, Layout.of_model(model), components if components > 1 else None, record)
