"""Which columns of X a model reads, and as what."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from . import _core
from ._cells import Cells
from ._roles import WEIGHTS

if TYPE_CHECKING:
    from ._core import _Groups, _Names, _Needs

Key = str | int
FamilyChoice = str | Mapping[Any, str]


class Terms(NamedTuple):
    """The columns that a model depends on. There is at most one offset."""

    inputs: list[Key]
    offset: list[Key]
    covariates: list[Key]


@dataclass(frozen=True)
class Layout:
    """`features` and `inputs` are positions among the `width` columns that the model takes."""

    width: int
    names: Sequence[str] | None
    features: Sequence[int]
    inputs: Sequence[int] = ()
    #: For each feature, unless none has any.
    symbols: Sequence[Sequence[str]] = ()
    groups: "_Groups" = ()
    #: The columns that had a role in the fit.
    roles: Mapping[str, str] = field(default_factory=dict)
    #: The library of the frame that was fitted.
    backend: str | None = None
    #: How many of the inputs, the last ones, are covariates. A column may be both.
    covariates: int = 0
    #: Whether the last input before those is an offset.
    has_offset: bool = False
    #: The levels of each input, unless none is a factor.
    factors: Sequence[Sequence[str]] = ()
    missing: Sequence[str] = ()
    has_sampling_weights: bool = False
    step: str | None = None
    #: The format that the dates had in the fit.
    time_format: str | None = None
    #: Where the groups, the times and the weights are in a table with no names.
    places: tuple[int | None, int | None, int | None] = (None, None, None)
    #: What the model asks of the rows, which is set whenever some are read.
    needs: "_Needs" = (False, (), 0, False, False)

    is_ordered = property(lambda self: self.needs[0])
    has_chain = property(lambda self: self.needs[3])
    inputs_move_state = property(lambda self: self.needs[4])

    @classmethod
    def of_model(cls, model: _core.Model) -> Self:
        found = model.names
        width, features, inputs, group, time, weights = found["positions"]
        titles = [*(found["columns"] or ()), *(found["inputs"] or ())]
        by_place = dict(zip([*features, *inputs], titles, strict=False))
        is_named = len(titles) == len(features) + len(inputs)
        if is_named and len(by_place) < width:
            # The other columns have no names, so only those that the model takes are kept.
            kept = {place: index for index, place in enumerate(by_place)}
            features, inputs = [kept[at] for at in features], [kept[at] for at in inputs]
            by_place = dict(enumerate(by_place.values()))
            width, group, time, weights = len(kept), None, None, None
        roles = {"groups": found["group"], "time": found["time"]}
        roles[WEIGHTS[found["has_sampling_weights"]]] = found["weights"]
        return cls(
            width=width,
            names=[by_place[place] for place in range(width)] if is_named else None,
            features=features,
            inputs=inputs,
            symbols=found["symbols"],
            groups=model.groups,
            roles={role: name for role, name in roles.items() if name is not None},
            covariates=found["covariates"],
            has_offset=found["has_offset"],
            factors=found["factors"],
            missing=found["missing"],
            has_sampling_weights=found["has_sampling_weights"],
            step=found["step"],
            time_format=found["time_format"],
            places=(group, time, weights),
        )

    @classmethod
    def plan(
        cls,
        cells: Cells,
        family: FamilyChoice | None,
        terms: Terms,
        others: Mapping[str, Key],
        features: Sequence[Key] = (),
    ) -> Self:
        """The layout of new data, without its symbols and levels. The features are those that are
        given, or those of the `family`, or else all but the `terms` and the `others`."""
        taken = {find(cells, name, role) for role, name in others.items()}
        controls, offset, drivers = (
            [find(cells, key, role) for key in keys] for role, keys in terms._asdict().items()
        )
        controls += offset
        more = [index for index in drivers if index not in controls]
        groups = [
            (name, [find(cells, one, "family") for one in (key if type(key) is tuple else [key])])
            for key, name in (family.items() if isinstance(family, Mapping) else ())
        ]
        chosen = [find(cells, key, "init") for key in features]
        chosen = chosen or sorted(index for _, columns in groups for index in columns)
        claimed = [*taken, *controls, *more, *chosen]
        if len(set(claimed)) < len(claimed):
            twice = next(index for index in claimed if claimed.count(index) > 1)
            raise ValueError(f"{cells.title(twice)} is given more than one role")
        chosen = chosen or np.delete(np.arange(cells.width), claimed).tolist()
        if not chosen:
            raise ValueError("X has no column left to be a feature")

        used = sorted(chosen + controls + more) if cells.names else range(cells.width)
        feature = {index: place for place, index in enumerate(chosen)} if groups else {}
        inputs = controls + drivers
        if len(used) < cells.width:
            position = {index: place for place, index in enumerate(used)}
            chosen, inputs = ([position[index] for index in some] for some in [chosen, inputs])
        return cls(
            width=len(used),
            names=cells.names and [cells.names[index] for index in used],
            features=chosen,
            inputs=inputs,
            covariates=len(drivers),
            has_offset=bool(offset),
            groups=[(name, [feature[index] for index in columns]) for name, columns in groups],
        )

    def keys(self, places: Sequence[int]) -> list[Key]:
        """The names of some columns, or else their positions."""
        return [self.names[place] if self.names else place for place in places]

    def terms(self) -> Terms:
        keys, end = self.keys(self.inputs), len(self.inputs) - self.covariates
        return Terms(keys[: end - self.has_offset], keys[end - self.has_offset : end], keys[end:])

    def families(self) -> dict[tuple[Key, ...], str]:
        """The family of each group of columns."""
        features = self.keys(self.features)
        return {tuple(features[at] for at in columns): name for name, columns in self.groups}

    def coded_inputs(self) -> list[int]:
        """The column behind each input of the model. A factor has one for each later level."""
        counts = [max(len(levels) - 1, 1) for levels in self.factors] or [1] * len(self.inputs)
        return [index for index, count in enumerate(counts) for _ in range(count)]

    def with_symbols(self, symbols: Mapping[int, Sequence[str]]) -> Self:
        each = [symbols.get(feature, ()) for feature in range(len(self.features))]
        return replace(self, symbols=each) if symbols else self

    def with_factors(self, levels: Mapping[int, Sequence[str]]) -> Self:
        each = [levels.get(index, ()) for index in range(len(self.inputs))]
        return replace(self, factors=each) if levels else self

    def symbols_of(self, feature: int) -> Sequence[str]:
        return self.symbols[feature] if self.symbols else ()

    def core_names(self) -> "_Names":
        names, roles = self.names, self.roles
        return {
            "columns": names and [names[place] for place in self.features],
            "symbols": self.symbols,
            "inputs": (names and [names[place] for place in self.inputs]) or None,
            "factors": self.factors,
            "covariates": self.covariates,
            "has_offset": self.has_offset,
            "missing": self.missing,
            "group": roles.get("groups"),
            "weights": roles.get("sampling_weights") or roles.get("sample_weight"),
            "has_sampling_weights": self.has_sampling_weights,
            "time": roles.get("time"),
            "step": self.step,
            "time_format": self.time_format,
            "positions": (self.width, self.features, self.inputs, *self.places),
        }

    def locate(self, cells: Cells, others: Collection[str], owner: str) -> Sequence[int]:
        """Where the model's columns are in a table: by name if both have names, or by position.

        A table that has only the columns that the model takes has its features first.
        """
        if self.names and cells.names:
            index = {name: place for place, name in enumerate(cells.names)}
            if missing := [name for name in self.names if name not in index]:
                raise ValueError(f"X lacks columns that {owner} needs: {missing}")
            return [index[name] for name in self.names]
        found: Sequence[int] = range(cells.width)
        if names := cells.names:
            found = [index for index in found if names[index] not in others]
        if len(found) == self.width:
            return found
        if not names and (dates := cells.dates()):
            found = [index for index in found if index not in dates]
            if len(found) == self.width:
                return found
        taken = dict.fromkeys([*self.features, *self.inputs])
        if len(found) == len(taken):
            index_of = dict(zip(taken, found, strict=True))
            return [index_of.get(place, -1) for place in range(self.width)]
        raise ValueError(
            f"X has {len(found)} features, but {owner} is expecting {self.width} features "
            "as input" + (". Reshape your data: a vector is one column" if cells.was_vector else "")
        )


def listed(keys: Sequence[Key] | Key | None) -> list[Key]:
    """Columns that are given as a list, as one name or position, or not at all."""
    if isinstance(keys, str | int | np.integer):
        return [keys]
    return list(() if keys is None else keys)


def find(cells: Cells, key: object, role: str) -> int:
    """The position of a column that is given by name or by position."""
    if isinstance(key, int | np.integer) and 0 <= key < cells.width:
        return int(key)
    if isinstance(key, str) and cells.names and key in cells.names:
        return cells.names.index(key)
    has = f"the columns {cells.names}" if cells.names else f"{cells.width} columns with no names"
    raise ValueError(f"{role}: there is no column {key!r}; X has {has:.500}")
