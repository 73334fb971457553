"""From the columns of X, and what a model remembers, to a layout and roles to read X with."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from . import _core, _symbols
from ._cells import Cells
from ._data import Input
from ._layout import FamilyChoice, Key, Layout, Terms
from ._registry import MIXED, family_named
from ._roles import WEIGHTS, Roles
from ._times import INDEX, has_dates_as_index, step_text


def recalled(source: Input, layout: Layout, roles: Roles, weighted: bool) -> Roles:
    """The roles that are not given go to the columns that had them in the fit, if X has those."""
    if not layout.roles and layout.places == (None, None, None):
        return roles
    cells, (group, time, weights) = source.cells, layout.places

    def column(role: str, place: int | None) -> Any:
        name = layout.roles.get(role)
        if name in (cells.names or ()):
            return name
        if place is not None and cells.width == layout.width:
            return source.column(place)
        return (
            INDEX
            if role == "time" and name and getattr(cells.index, "name", None) == name
            else None
        )

    found = {} if roles.time is not None else {"time": column("time", time)}
    if roles.lengths is None and roles.groups is None:
        found["groups"] = column("groups", group)
    if weighted and roles.sample_weight is None and roles.sampling_weights is None:
        role = WEIGHTS[layout.has_sampling_weights]
        found[role] = column(role, weights)
    return roles._replace(**found)


def implied_time(cells: Cells, dates: Sequence[Key], uses_index: bool) -> Key | None:
    """An index of dates, or else the one column of `dates`."""
    if uses_index and has_dates_as_index(cells):
        return INDEX
    return dates[0] if len(dates) == 1 else None


def with_time(source: Input, roles: Roles, time: Key | None) -> Roles:
    """The roles with this `time`. A role cannot be a position, so a position is replaced by that
    column's values."""
    if time is None:
        return roles
    return roles._replace(time=source.column(time) if isinstance(time, int) else time)


def spare_dates(cells: Cells, layout: Layout) -> list[Key]:
    """The columns of dates that a model does not take."""
    if cells.width > layout.width:
        return [key for key in cells.dates() if key not in (layout.names or ())]
    taken = {*layout.features, *layout.inputs}
    if cells.names or cells.width == len(taken):
        return []
    return [key for key in cells.dates() if key not in taken]


def with_roles(layout: Layout, cells: Cells, roles: Roles) -> Layout:
    """The layout with the names of the columns that have these roles, and with any given step."""
    names = roles.columns()
    if roles.time is INDEX and isinstance(name := cells.index.name, str):
        names["time"] = name
    step = step_text(roles.step) or layout.step
    return replace(layout, roles=names, step=step) if names or layout.roles or step else layout


def after_start(
    cells: Cells,
    family: FamilyChoice | None,
    terms: Terms,
    others: Mapping[str, Key],
    start: Layout,
) -> Layout:
    """The layout of a fit from a `start`, which supplies whatever the estimator leaves open. It has
    the start's symbols and levels if the model keeps its shape."""
    is_named = bool(start.names and cells.names)
    is_regrouped = isinstance(family, Mapping)
    if is_regrouped:
        planned = Layout.plan(cells, family, terms, others)
        if is_named:
            is_regrouped = _sets(planned.families()) != _sets(start.families())
        else:
            is_regrouped = sorted(map(str, planned.groups)) != sorted(map(str, start.groups))
    if not any(terms) and not is_regrouped:
        if start.names is None and cells.names:
            planned = Layout.plan(cells, family, terms, others)
            return replace(start, names=planned.names) if planned.width == start.width else start
        return start
    if is_named or cells.width == start.width:
        known = start.terms() if is_named else replace(start, names=None).terms()
        # Columns that are named in another order keep that of the start's coefficients.
        each = zip(terms, known, strict=True)
        terms = Terms(*(new if new and set(new) != set(old) else old for new, old in each))
    features = start.keys(start.features) if is_named and not is_regrouped else ()
    layout = Layout.plan(cells, None if features else family, terms, others, features)
    layout = replace(layout, missing=start.missing, step=start.step, time_format=start.time_format)
    if is_regrouped:
        return layout
    layout = replace(layout, groups=start.groups, symbols=start.symbols)
    return replace(layout, factors=start.factors) if has_shape_of(layout, start) else layout


def _sets(families: Mapping[tuple[Any, ...], str]) -> set[tuple[frozenset[Any], str]]:
    return {(frozenset(columns), name) for columns, name in families.items()}


def has_shape_of(layout: Layout, start: Layout) -> bool:
    """Whether the parameters of a start suit a model that has this layout."""
    counts = [[len(keys) for keys in each.terms()] for each in (layout, start)]
    return counts[0] == counts[1] and list(layout.groups) == list(start.groups)


def nominal_features(
    source: Input, layout: Layout, family: FamilyChoice | None, found: Sequence[int]
) -> list[int]:
    """The features that hold symbols. `found` has the place in X of each column of the layout."""
    places = range(len(layout.features))
    if family != MIXED or layout.groups:
        groups = layout.groups or ([(family, places)] if isinstance(family, str) else [])
        nominal = (
            members for name, members in groups if family_named(name).column_type == "Symbol"
        )
        return [place for group in nominal for place in group]
    columns = [found[place] for place in layout.features]
    return [
        place
        for place, (content, texts) in zip(places, _contents(source, columns), strict=True)
        if content in ("truths", "categories") or (texts and not _are_amounts(texts))
    ]


def _are_amounts(texts: Sequence[str]) -> bool:
    """Whether a column of text holds quantities, such as `$41`. Plain digits stored as text are
    taken as category codes."""
    words, numbers, is_formatted = _core.tally(texts)
    return is_formatted and numbers > words


def with_factors(source: Input, layout: Layout, found: Sequence[int]) -> Layout:
    """An input is a factor if its type is categorical, or if it has words and no numbers."""
    offset = len(layout.inputs) - layout.covariates - 1 if layout.has_offset else None
    columns = [found[place] for place in layout.inputs]
    factors = {}
    for index, (content, texts) in enumerate(_contents(source, columns)):
        words, numbers, _ = _core.tally(texts)
        if index != offset and (content == "categories" or (words and not numbers)):
            factors[index] = columns[index]
    levels, cells = {}, source.cells
    censuses = source.census(list(factors.values())) if factors else []
    for (index, column), census in zip(factors.items(), censuses, strict=True):
        symbols = _symbols.alphabet(*census, cells.title(column))
        levels[index] = _symbols.levels(symbols, cells.categories(column), cells.title(column))
    return layout.with_factors(levels)


def _contents(source: Input, columns: Sequence[int]) -> list[tuple[str, list[str]]]:
    """What each column holds, with some of its text."""
    contents = [source.cells.content(column) for column in columns]
    unknown = [column for column, kind in zip(columns, contents, strict=True) if kind == "objects"]
    texts = dict(zip(unknown, source.texts(unknown) if unknown else (), strict=True))
    return [(kind, texts.get(column, [])) for column, kind in zip(columns, contents, strict=True)]
