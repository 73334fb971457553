"""Fits from parameters that are given, in whole or in part."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from . import _core
from ._fields import FAMILIES_KEY, Field, Form, Spec, Values, fields_from, is_of_family, is_whole
from ._options import Options
from ._registry import fields_of
from ._table import call

if TYPE_CHECKING:
    from ._core import _Record
    from ._data import Dataset

NEEDS_DURATIONS = "the start has durations, so the model needs durations=True"


def held(model: _core.Model, fixed: Sequence[str], covariance: str) -> _core.Model:
    """The model with these fields fixed and this covariance structure."""
    if not (fixed or model.fixed or model.posteriors) and model.covariance in (None, covariance):
        return model
    return call(model.changed, fixed, covariance)


def require_match(start: _core.Model, spec: Spec, subject: str | bool) -> None:
    """Refuses a start that is not the model which an estimator with this `subject` asks for."""
    if (found := (start.kind, start.states, start.components)) != spec[:3]:
        describe = "a {} with n_components={} and n_mix={}".format
        raise ValueError(f"the start is {describe(*found)}, not {describe(*spec)}")
    if start.lags != spec.lags:
        raise ValueError(f"the start has lags={start.lags}, not {spec.lags}")
    if start.has_durations and not spec.has_durations:
        raise ValueError(NEEDS_DURATIONS)
    if start.is_by_subject != spec.is_by_subject:
        raise ValueError(f"the start has subject={start.is_by_subject}, not {subject!r}")


def fit_from_values(
    given: Values,
    fixed: Sequence[str],
    form: Form,
    spec: Spec,
    data: "Dataset",
    options: Options,
) -> "_Record":
    """Fields that are not given are first learned with those that are given held."""
    kind, layout = form.kind, data.layout
    fields, groups = fields_from(given, form, len(layout.features))

    def build(fields: Sequence[Field]) -> _core.Model:
        return call(_core.Model, kind, fields, groups, layout.core_names(), options.threads)

    durations = {"duration_means", "duration_shapes"}
    if not spec.has_durations and durations & given.keys():
        raise ValueError(NEEDS_DURATIONS)
    if is_whole(kind, given) and (not spec.has_durations or durations <= given.keys()):
        return data.fit(held(build(fields), fixed, form.covariance), options)

    names = {field.name for field in fields}
    if loose := [name for name in fixed if name.partition(".")[0] not in names]:
        raise ValueError(f"{loose[0]} is to be held, so its values must be given")
    brief = replace(options.for_draft(0), accelerate=False)
    draft = data.fit(spec, brief)["model"]
    groups = groups or draft.groups
    drafted = {name for name, *_ in draft.fields()}
    for name, field_spec in fields_of(kind).items():
        if name in given and field_spec.replacement in drafted:
            raise ValueError(f"this model has {field_spec.replacement} in place of {name}")
    others = [field for field in model_fields(draft) if field.name not in names]
    fields = [field._replace(fixed=True) for field in fields]
    if any(_places_states(kind, name) for name in given):
        # The draft's states do not correspond to the given ones. So give all states the draft's
        # average values, and let one update of hard EM learn the other fields from the rows nearest
        # to each given state.
        pooled = [field._replace(values=_pooled(field)) for field in others]
        found = data.fit(build(fields + pooled), replace(brief, iterations=1, temperature=0.0))
    else:
        found = data.fit((build(fields + others),), options)
        if names == set(fixed):
            return found
    return data.fit(held(found["model"], fixed, form.covariance), options)


def _places_states(kind: str, name: str) -> bool:
    is_spread = name != FAMILIES_KEY and fields_of(kind)[name].domain == "Covariance"
    return is_of_family(kind, name) and not is_spread


def _pooled(field: Field) -> np.ndarray:
    """The same values for every state. Transitions, whose diagonal may have to be 0, become equal
    where they are possible."""
    if field.name == "transitions":
        return np.asarray((field.values > 0) / (field.values > 0).sum(axis=1, keepdims=True))
    return np.broadcast_to(field.values.mean(axis=0), field.values.shape)


def model_fields(model: _core.Model) -> list[Field]:
    """A field that comes more than once in a group has a table for each column in turn."""
    fields: list[Field] = []
    for name, values, group, structure in model.fields():
        if fields and (fields[-1].name, fields[-1].group) == (name, group):
            column = (fields[-1].column or 0) + 1
            fields.append(Field(name, values, group, column, structure))
        else:
            fields.append(Field(name, values, group, None, structure))
    return fields
