"""From the columns of X, and what a model remembers, to a layout and roles to read X with."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from . import _core, _symbols
from ._cells import Cells
from ._data import Dataset, Input, open_input
from ._fitted import Fitted
from ._layout import FamilyChoice, Key, Layout, Terms, find
from ._reading import Plan, Reader
from ._registry import MIXED, family_named
from ._roles import WEIGHTS, Roles, join_trials
from ._settings import Settings
from ._table import Table
from ._times import INDEX, has_dates_as_index, step_text


class Planner(Settings):
    """How an estimator reads X, for a fit and for the model that it has."""

    _fitted: Fitted | None = None

    def _open(self, X: Any, roles: Roles, width: int | None = None) -> tuple[Input, Roles]:
        if self._keeps_order():
            X, roles = join_trials(X, roles, width)
        takes_vector = self._is_sequential and not self._is_peer
        source = open_input(X, self._keeps_order(), takes_vector, self._takes_sparse(), self.n_jobs)
        if isinstance(self.subject, str) and roles.groups is None and roles.lengths is None:
            find(source.cells, self.subject, "subject")
            roles = roles._replace(groups=self.subject)
        return source, roles

    def _implied_time(self, cells: Cells, dates: Sequence[Key], step: str | None) -> Key | None:
        """The time to use if none is given. A class that imitates another library uses an index of
        dates only if its model has a step."""
        uses_index = self._keeps_order() and (not self._is_peer or step is not None)
        return implied_time(cells, dates, uses_index)

    def _alphabets(self, source: Input, columns: Sequence[int]) -> Sequence[Sequence[str]]:
        alphabets = []
        for column, (symbols, cells) in zip(columns, source.census(columns), strict=True):
            title = source.cells.title(column)
            alphabets.append(_symbols.alphabet(symbols, cells, title))
            if self.family == MIXED and _core.is_mostly_distinct(len(symbols), cells):
                raise ValueError(
                    f"{title} has {len(symbols)} different values in {cells} rows, as ids and "
                    "dates do; leave it out, or to model it as categorical, name it in family"
                )
        return alphabets

    def _plan(
        self, source: Input, roles: Roles, start: Layout | None = None
    ) -> tuple[Layout, Roles]:
        """The layout of a fit, without any symbols or levels that X has yet to show."""
        cells, terms = source.cells, self._terms()
        if start is not None:
            roles = _recalled(source, start, roles, weighted=True)
        families = self.family if isinstance(self.family, Mapping) else ()
        named = {name for key in families for name in (key if type(key) is tuple else [key])}
        named |= {*sum(terms, []), *roles.columns().values()}
        dates, time = [key for key in cells.dates() if key not in named], None
        if roles.time is None and cells.frame is not None:
            time = self._implied_time(cells, dates, start.step if start else None)
            roles = _with_time(source, roles, time)
        others: dict[str, Key] = {**roles.columns()}
        if roles.time is not None:
            others |= {f"date {key}": key for key in dates}
        if start is None:
            layout = Layout.plan(cells, self.family, terms, others)
        else:
            layout = _after_start(cells, self.family, terms, others, start)
        if isinstance(time, int) and layout.width == cells.width:
            layout = replace(layout, places=(layout.places[0], time, layout.places[2]))
        backend = None if cells.frame is None else cells.frame.implementation.value
        return replace(_with_roles(layout, cells, roles), backend=backend), roles

    def _plan_fit(self, X: Any, roles: Roles, start: Fitted | None = None) -> tuple[Input, Plan]:
        needs, owner = self._needs(), type(self).__name__
        source, roles = self._open(X, roles, start.layout.width if start else None)
        may_be_labels = start is not None and _has_only_labels(start.layout, roles)
        layout, roles = self._plan(source, roles, start.layout if start else None)
        if start is not None and has_shape_of(layout, start.layout):
            needs = start.reading.needs
        else:
            found = layout.locate(source.cells, roles.columns().values(), owner)
            nominal = _nominal_features(source, layout, self.family, found)
            if nominal and not layout.symbols:
                columns = [found[layout.features[place]] for place in nominal]
                alphabets = self._alphabets(source, columns)
                layout = layout.with_symbols(dict(zip(nominal, alphabets, strict=True)))
            layout = _with_factors(source, layout, found)
        return source, Plan(replace(layout, needs=needs), roles, Reader(owner, may_be_labels))

    def _read_new(self, X: Any, roles: Roles, start: Fitted | None = None) -> Dataset:
        source, plan = self._plan_fit(X, roles, start)
        data = source.read(*plan)
        if isinstance(data, Table) and data.weights is not None and not data.weights.any():
            raise ValueError("sample_weight is zero for every row")
        return data

    def _plan_use(
        self, layout: Layout, X: Any, roles: Roles, weighted: bool, reader: Reader | None = None
    ) -> tuple[Input, Plan]:
        reader = reader or Reader(type(self).__name__)
        source, roles = self._open(X, roles, layout.width)
        if self._fitted is None:
            # The model is `init`, so X is read as a fit would read it.
            planned, roles = self._plan(source, roles)
            layout = replace(planned, symbols=layout.symbols, needs=layout.needs)
        self._check_names(source.cells, layout, roles)
        if source.cells.frame is not None or roles.step is not None or set(layout.places) != {None}:
            if _has_only_labels(layout, roles):
                reader = reader._replace(times_may_be_labels=True)
            roles = _recalled(source, layout, roles, weighted)
            if roles.time is None and source.cells.frame is not None:
                dates = _spare_dates(source.cells, layout)
                time = self._implied_time(source.cells, dates, layout.step)
                roles = _with_time(source, roles, time)
            layout = _with_roles(layout, source.cells, roles)
        return source, Plan(layout, roles, reader)

    def _check_names(self, cells: Cells, layout: Layout, roles: Roles) -> None:
        """Subclasses may insist on the order of the columns. Here they are found by name."""


def _has_only_labels(layout: Layout, roles: Roles) -> bool:
    """Whether a model was fitted with a column of times but took its rows as they came, and the
    `roles` of this call say nothing of times."""
    is_unsaid = roles.time is None and roles.step is None and roles.time_format is None
    return is_unsaid and "time" in layout.roles and layout.step is None


def _recalled(source: Input, layout: Layout, roles: Roles, weighted: bool) -> Roles:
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


def _with_time(source: Input, roles: Roles, time: Key | None) -> Roles:
    """The roles with this `time`. A role cannot be a position, so a position is replaced by that
    column's values."""
    if time is None:
        return roles
    return roles._replace(time=source.column(time) if isinstance(time, int) else time)


def _spare_dates(cells: Cells, layout: Layout) -> list[Key]:
    """The columns of dates that a model does not take."""
    if cells.width > layout.width:
        return [key for key in cells.dates() if key not in (layout.names or ())]
    taken = {*layout.features, *layout.inputs}
    if cells.names or cells.width == len(taken):
        return []
    return [key for key in cells.dates() if key not in taken]


def _with_roles(layout: Layout, cells: Cells, roles: Roles) -> Layout:
    """The layout with the names of the columns that have these roles, and with any given step."""
    names = roles.columns()
    if roles.time is INDEX and isinstance(name := cells.index.name, str):
        names["time"] = name
    step = step_text(roles.step) or layout.step
    return replace(layout, roles=names, step=step) if names or layout.roles or step else layout


def _after_start(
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


def _nominal_features(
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


def _with_factors(source: Input, layout: Layout, found: Sequence[int]) -> Layout:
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
