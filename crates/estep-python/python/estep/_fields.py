"""A model's fields as arrays for users, and back.

They have the names and shapes of a model file, but for two of the peers' conventions. A stack of
covariances has scikit-learn's shape if that has its structure. States with components have an axis
for each.
"""

from collections.abc import Collection, Mapping, Sequence
from numbers import Number
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _core
from ._cells import REAL, Array
from ._registry import FAMILIES, MIXED, FieldSpec, family_named, family_of, fields_of

if TYPE_CHECKING:
    from ._core import _Groups

#: Arrays by name. A field with a table for each of several columns is a list of them. In a model of
#: mixed columns, "families" is a list of the same, each also with its "family" and its "columns".
#: A field of named terms is a dict of numbers.
Values = dict[str, Any]
FAMILIES_KEY = "families"


class Field(NamedTuple):
    """A field as the native module takes it."""

    name: str
    values: Array
    group: int | None
    column: int | None
    structure: str | None
    fixed: bool = False
    terms: Sequence[str] = ()


class Spec(NamedTuple):
    """A model to search for, as the native module takes it."""

    kind: str
    states: int
    components: int
    covariance: str
    #: The family and the columns of each group of columns.
    groups: Sequence[tuple[str, Sequence[int]]]
    lags: int
    has_durations: bool
    is_by_subject: bool


class Form(NamedTuple):
    """What decides the shapes. `components` is None if states have no axis for them."""

    kind: str
    states: int
    components: int | None
    covariance: str


def names_of(kind: str) -> list[str]:
    return [*fields_of(kind), FAMILIES_KEY] if family_of(kind) == MIXED else list(fields_of(kind))


def is_whole(kind: str, names: Collection[str]) -> bool:
    """Whether a model of this kind needs no other fields."""
    specs = fields_of(kind).values()
    has_groups = FAMILIES_KEY in names or family_of(kind) != MIXED
    return has_groups and all(
        spec.is_optional or spec.name in names or spec.replacement in names for spec in specs
    )


def is_of_family(kind: str, name: str) -> bool:
    family = FAMILIES.get(family_of(kind))
    return name == FAMILIES_KEY or (family is not None and name in family.fields)


def values_of(model: _core.Model, components: int | None, arrays: Sequence[Array] = ()) -> Values:
    """Any `arrays` take the place of the values of the fields."""
    kind, groups = model.kind, model.groups
    values: Values = {}
    each = [{"family": family, "columns": list(columns)} for family, columns in groups]
    for place, (name, array, group, structure) in enumerate(model.fields()):
        array = arrays[place] if arrays else array
        spec = (fields_of(kind) if group is None else FAMILIES[groups[group][0]].fields)[name]
        if structure is not None:
            array = _compact(array, spec, structure)
        in_family = group is not None or is_of_family(kind, name)
        if components and in_family and not _is_shared(spec, structure):
            array = array.reshape(-1, components, *array.shape[1:])
        target: Values = values if group is None else each[group]
        if spec.axes == ["Term"]:
            target[name] = dict(zip(model.terms(name), array.tolist(), strict=True))
        elif name not in target:
            target[name] = array
        elif isinstance(target[name], list):
            target[name].append(array)
        else:
            target[name] = [target[name], array]
    return values | {FAMILIES_KEY: each} if each else values


def _is_shared(spec: FieldSpec, structure: str | None) -> bool:
    return spec.is_structured and len(spec.axes) > 2 and structure == "tied"


def _compact(array: Array, spec: FieldSpec, structure: str) -> Array:
    if len(spec.axes) == 2:
        return np.diag(array) if array.ndim == 1 else array
    if structure == "spherical":
        return array[:, 0].copy()
    if array.ndim < len(spec.axes) and structure != "diag":
        return np.asarray(array[..., None] * np.eye(array.shape[-1]))
    return array[0].copy() if structure == "tied" else array


def fingerprint(values: Any) -> Any:
    """Something small that is equal to an earlier one only if the values have not changed since.
    It reads each number once, and copies none."""
    if type(values) is np.ndarray and values.dtype.kind in REAL:
        is_ready = values.dtype == np.float64 and values.flags.c_contiguous and values.flags.aligned
        return values.shape, _core.checksum(values if is_ready else values.astype(np.float64, "C"))
    if isinstance(values, dict):
        return [(name, fingerprint(value)) for name, value in values.items()]
    if isinstance(values, list | tuple):
        return [fingerprint(value) for value in values]
    # Any other object might have been changed in place.
    return values if isinstance(values, str | Number) else object()


def same(left: Any, right: Any) -> bool:
    if type(left) is type(right) is np.ndarray and left.dtype == right.dtype:
        return bool(left.shape == right.shape and left.tobytes() == right.tobytes())
    if isinstance(left, dict):
        is_like = isinstance(right, dict) and left.keys() == right.keys()
        return is_like and all(same(value, right[name]) for name, value in left.items())
    if isinstance(left, list):
        return isinstance(right, list) and len(left) == len(right) and all(map(same, left, right))
    return bool(np.array_equal(left, right))


def fields_from(
    values: Mapping[str, Any], form: Form, columns: int | None = None
) -> tuple[list[Field], "_Groups"]:
    """The inverse of `values_of`, for any of the fields. It checks that their shapes agree."""
    reader = _Reader(form, columns)
    specs = fields_of(form.kind)
    if unknown := [name for name in values if name not in names_of(form.kind)]:
        known = ", ".join(names_of(form.kind))
        raise ValueError(f"a {form.kind} has no field {unknown[0]!r}, only {known}")
    for spec in specs.values():
        if spec.name in values and spec.replacement in values:
            raise ValueError(f"a model has either {spec.name} or {spec.replacement}")
    fields = reader.fields(values, specs, None)
    groups = [(entry["family"], list(entry["columns"])) for entry in values.get(FAMILIES_KEY, ())]
    for group, (family, places) in enumerate(groups):
        reader.lengths["Column"] = len(places)
        fields += reader.fields(values[FAMILIES_KEY][group], family_named(family).fields, group)
    return fields, groups


class _Reader:
    def __init__(self, form: Form, columns: int | None) -> None:
        self.form = form
        self.lengths = {"State": form.states, "Component": form.components or 1}
        if columns is not None:
            self.lengths["Column"] = columns

    def fields(
        self, values: Mapping[str, Any], specs: Mapping[str, FieldSpec], group: int | None
    ) -> list[Field]:
        fields = []
        for spec in (spec for spec in specs.values() if spec.name in values):
            given, axes = values[spec.name], spec.axes
            if axes == ["Term"]:
                fields.append(self.named(spec.name, given))
                continue
            if self.form.components and (
                group is not None or is_of_family(self.form.kind, spec.name)
            ):
                axes = [axes[0], "Component", *axes[1:]]
            structure = self.form.covariance if spec.is_structured else None
            is_list = "Symbol" in axes and _depth(given) > len(axes)
            for column, table in enumerate(given if is_list else [given]):
                self.lengths.pop("Symbol", None)
                array = self.array(spec.name, table, axes, structure)
                if len(axes) > len(spec.axes):
                    array = array.reshape(-1, *array.shape[2:])
                place = column if "Symbol" in axes else None
                fields.append(Field(spec.name, array, group, place, structure))
        return fields

    def named(self, name: str, given: Any) -> Field:
        if not isinstance(given, Mapping):
            raise ValueError(f"{name} must be a dict of numbers, not {given!r}")
        self.lengths.pop("Term", None)
        array = self.array(name, list(given.values()), ["Term"], None)
        return Field(name, array, None, None, None, terms=[str(term) for term in given])

    def array(self, name: str, given: Any, axes: list[str], structure: str | None) -> Array:
        try:
            array = np.asarray(given, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} is not an array of numbers: {error}") from None
        short = {"diag": axes[:-1], "spherical": axes[:-2] or axes[:-1], "tied": axes[-2:]}
        wanted = axes if array.ndim == len(axes) else short.get(structure or "", axes)
        if structure == "spherical" and array.ndim == len(axes) - 1:
            wanted = axes[:-1]
        lengths = dict(zip(reversed(wanted), reversed(array.shape), strict=False)) | self.lengths
        if array.shape != tuple(lengths.get(axis) for axis in wanted):
            shape = ", ".join(str(self.lengths.get(axis, f"{axis.lower()}s")) for axis in wanted)
            raise ValueError(f"{name} must have the shape ({shape}), not {array.shape}")
        self.lengths = lengths
        if len(wanted) < len(axes) and structure == "tied":
            return np.broadcast_to(array, [lengths[axis] for axis in axes])
        if len(wanted) == len(axes) - 2:
            return np.broadcast_to(array[..., None], [lengths[axis] for axis in axes[:-1]])
        return array


def _depth(value: Any) -> int:
    is_list = isinstance(value, Sequence) and not isinstance(value, str) and len(value) > 0
    return 1 + _depth(value[0]) if is_list else np.ndim(value)
