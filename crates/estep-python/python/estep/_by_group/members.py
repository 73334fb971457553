"""The estimators of single groups."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from .. import _core, _symbols
from .._estimator import Estimator
from .._files import estimator_of
from .._fitted import with_record
from .panel import Panel


class Members(Mapping[Any, Any]):
    """Builds the estimator of a group when it is asked for. A group may be given by its id or by
    its name, which is the id as text."""

    def __init__(
        self, models: _core.ByGroup, template: Estimator | None, past: Panel | None
    ) -> None:
        self.models, self.template, self.past = models, template, past

    def __getitem__(self, group: Any) -> Any:
        name = _symbols.spellings([group])[0] or ""
        model, text = self.models.model(name), self.models.file(name)
        if model is None or text is None:
            raise KeyError(group)
        fitted = with_record(model, text)
        if self.template is None:
            return estimator_of(fitted)
        member = copy.copy(self.template)
        if self.past is not None:
            fitted = self.past.with_end(name, fitted, is_pickled=not member._is_peer)
        member._adopt(replace(fitted, components=member._components()))
        return member

    def __iter__(self) -> Iterator[str]:
        return iter(self.models.fitted())

    def __len__(self) -> int:
        return len(self.models.fitted())

    def __repr__(self) -> str:
        return f"<the estimators of {len(self)} groups>"
