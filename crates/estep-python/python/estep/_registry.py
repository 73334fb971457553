"""The families and their fields, as the native registry lists them."""

from functools import cache
from typing import NamedTuple

from . import _core


class FieldSpec(NamedTuple):
    name: str
    axes: list[str]
    domain: str
    is_optional: bool
    is_structured: bool
    #: The field that takes its place if there are inputs or covariates.
    replacement: str | None


class Family(NamedTuple):
    about: str
    column_type: str
    fields: dict[str, FieldSpec]

    @property
    def is_discrete(self) -> bool:
        return self.column_type in ("Count", "Binary", "Symbol")


FAMILIES = {
    name: Family(about, column_type, {spec[0]: FieldSpec(*spec) for spec in fields})
    for name, about, column_type, fields in _core.families()
}
MIXED = "mixed"
#: The name of each structure of a covariance, by its code in mclust.
STRUCTURES = {code: name for name, code in _core.structures()}


def structure_named(name: object) -> str:
    """Such as `diag` for `VVI`."""
    return STRUCTURES.get(str(name), str(name))


def families() -> dict[str, str]:
    """The families that `Mixture` and `HMM` take, and the data that each is for.

    >>> families()["gaussian"]
    'real numbers'
    """
    return {name: family.about for name, family in FAMILIES.items()}


def family_named(name: object) -> Family:
    if not isinstance(name, str) or name not in FAMILIES:
        raise ValueError(f"family: {name!r} is not one of {', '.join(FAMILIES)}")
    return FAMILIES[name]


@cache
def fields_of(kind: str) -> dict[str, FieldSpec]:
    """The fields of a kind of model, without those of any groups of columns."""
    return {spec[0]: FieldSpec(*spec) for spec in _core.fields(kind)}


def family_of(kind: str) -> str:
    """Such as `poisson` for `poisson-hmm`. It is empty for a model with no family."""
    return kind.rpartition("-")[0]
