"""What all estimators share: scikit-learn's conventions, the parameters, files and pages."""

import copy
import html
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from . import _core, _options, _plans, _priors, _results, _starts, _symbols, _threads, _uncertainty
from ._cells import Array, Cells
from ._data import Dataset, Input, open_input
from ._end import End
from ._fields import Form, Values, fields_from, fingerprint, is_whole, names_of, same, values_of
from ._fitted import Excerpt, Fitted, Record, read_file
from ._future import coming_rows
from ._layout import FamilyChoice, Key, Layout, Terms, listed
from ._options import Options, Prior, Progress, RandomState, amount, flag, whole
from ._page import framed_page, time_labels
from ._priors import PeerPrior
from ._reading import Plan, Reader
from ._registry import FAMILIES, MIXED, family_named, structure_named
from ._results import Output
from ._roles import Roles, join_trials
from ._table import RowWork, Table, call
from ._uncertainty import Intervals, StandardErrors
from ._warnings import warn_of_fit

if TYPE_CHECKING:
    from ._core import _Goal, _Needs, _Record, _Shape

Path = str | PathLike[str]
RECORD_ATTRIBUTES = ("log_likelihood_", "converged_", "n_iter_", "trace_")


class Estimator(DensityMixin, BaseEstimator):
    """The attributes are the model: assign or change them, and the next call uses them."""

    _model_name: ClassVar[str]
    _is_sequential: ClassVar[bool] = True
    #: Whether the class imitates one of scikit-learn or hmmlearn. Its methods then always return
    #: arrays, and refuse a vector as X.
    _is_peer: ClassVar[bool] = False

    # An estimator whose constructor lacks one of these has this value.
    family: FamilyChoice | None = None
    n_mix: int = 1
    covariance_type: str | None = None
    inputs: Sequence[Key] | None = None
    offset: Key | None = None
    lags: int = 0
    durations: bool = False
    subject: str | bool = False
    covariates: Sequence[Key] | None = None
    init: "Estimator | Path | Mapping[str, Any] | None" = None
    fixed: Sequence[str] = ()
    warm_start: bool = False
    temperature: float = 1.0
    variational: bool = False

    n_components: int
    max_iter: int
    tol: Any
    n_init: int | None
    random_state: RandomState
    prior: Prior
    accelerate: bool
    search: bool | str
    n_jobs: int | None
    verbose: int

    log_likelihood_: float
    converged_: bool
    n_iter_: int
    trace_: Array
    n_features_in_: int
    _fitted: Fitted | None = None
    #: The fitted estimator that this is a clone of. It matters only where this is an `init`.
    _original: "Estimator | None" = None

    if TYPE_CHECKING:
        # The registry says which fields a model has.
        def __getattr__(self, name: str) -> Any: ...

    def _keep(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    # The model that the parameters of the constructor describe.

    def _kind(self) -> str:
        if isinstance(self.family, Mapping) and self.family:
            return f"{MIXED}-{self._model_name}"
        if self.family != MIXED:
            family_named(self.family)
        return f"{self.family}-{self._model_name}"

    def _components(self) -> int | None:
        return None if whole("n_mix", self.n_mix, 1) == 1 else int(self.n_mix)

    def _form(self, start: Fitted | None = None) -> Form:
        covariance = self.covariance_type
        if covariance is None:
            covariance = (start and start.model.covariance) or "full"
        states = whole("n_components", self.n_components, 1)
        return Form(self._kind(), states, self._components(), structure_named(covariance))

    def _shape(self, layout: Layout) -> "_Shape":
        kind, states, components, covariance = self._form()
        lags, durations = whole("lags", self.lags, 0), flag("durations", self.durations)
        by_subject = self._is_by_subject()
        return kind, states, components or 1, covariance, layout.groups, lags, durations, by_subject

    def _goal(self, layout: Layout) -> "_Goal":
        """What a fit with no start searches for."""
        return self._shape(layout)

    def _is_by_subject(self) -> bool:
        if not isinstance(self.subject, str | bool | None):
            raise ValueError(f"subject must be the name of a column or True, not {self.subject!r}")
        return bool(self.subject)

    def _with_subject(self, values: Values) -> Values:
        """The same fields, with the one that marks a mixture by subject if this is one."""
        return values | {"per_subject": {"class": 1}} if values and self.subject else values

    def _keeps_order(self) -> bool:
        return self._is_sequential or bool(self.lags) or self._is_by_subject()

    def _takes_sparse(self) -> bool:
        family = FAMILIES.get(self.family) if isinstance(self.family, str) else None
        return family is not None and family.column_type in ("Count", "Binary")

    def _inputs(self) -> list[Key]:
        return listed(self.inputs)

    def _terms(self) -> Terms:
        if len(offset := listed(self.offset)) > 1:
            raise ValueError(f"offset must be one column, not {self.offset!r}")
        return Terms(self._inputs(), offset, listed(self.covariates))

    def _seasons(self) -> list[str]:
        return []

    def _needs(self) -> "_Needs":
        return call(_core.needs, self._kind(), whole("lags", self.lags, 0), self._seasons())

    def _held(self) -> list[str]:
        return [self.fixed] if isinstance(self.fixed, str) else list(self.fixed or ())

    def _limits(self, data: Dataset) -> tuple[int, float]:
        """The most updates, and the tolerance."""
        return whole("max_iter", self.max_iter, 0), amount("tol", self.tol)

    def _read_priors(self, prior: PeerPrior, data: Dataset) -> None:
        """A class that imitates another library adds the terms that its options ask for."""

    def _options(self, data: Dataset) -> Options:
        search, thorough = _options.search(self.search)
        of_peer = PeerPrior(self)
        self._read_priors(of_peer, data)
        return Options(
            *self._limits(data),
            restarts=None if self.n_init is None else whole("n_init", self.n_init, 1),
            seed=0 if self.random_state is None else _options.seed(self.random_state),
            temperature=amount("temperature", self.temperature),
            prior=_priors.joined(_priors.checked(self.prior), of_peer.terms),
            variational=flag("variational", self.variational),
            accelerate=flag("accelerate", self.accelerate),
            search=search,
            thorough=thorough,
            threads=_threads.threads(self.n_jobs),
            on_progress=Progress(self.verbose) if self.verbose else None,
        )

    # Fitting.

    def _start(self) -> Fitted | Values:
        """A whole model to start from, or the values of any fields."""
        if flag("warm_start", self.warm_start) and self._has_attributes():
            return self._current()
        if self.init is None or isinstance(self.init, Mapping):
            return self._with_subject(dict(self.init or {}))
        if isinstance(self.init, Estimator):
            original = None if self.init._has_attributes() else self.init._original
            return (original or self.init)._current()
        if isinstance(self.init, str | PathLike):
            return read_file(self.init)
        raise ValueError(f"init must be a fitted model, a path or a dict, not {self.init!r}")

    def _open(self, X: Any, roles: Roles, width: int | None = None) -> tuple[Input, Roles]:
        if self._keeps_order():
            X, roles = join_trials(X, roles, width)
        if isinstance(self.subject, str) and roles.groups is None and roles.lengths is None:
            roles = roles._replace(groups=self.subject)
        takes_vector = self._is_sequential and not self._is_peer
        return open_input(
            X, self._keeps_order(), takes_vector, self._takes_sparse(), self.n_jobs
        ), roles

    def _implied_time(self, cells: Cells, dates: Sequence[Key], step: str | None) -> Key | None:
        """The time to use if none is given. A class that imitates another library uses an index of
        dates only if its model has a step."""
        uses_index = self._keeps_order() and (not self._is_peer or step is not None)
        return _plans.implied_time(cells, dates, uses_index)

    def _alphabets(self, source: Input, columns: Sequence[int]) -> Sequence[Sequence[str]]:
        found = zip(source.census(columns), map(source.cells.title, columns), strict=True)
        return [_symbols.alphabet(*census, title) for census, title in found]

    def _plan(
        self, source: Input, roles: Roles, start: Layout | None = None
    ) -> tuple[Layout, Roles]:
        """The layout of a fit, without any symbols or levels that X has yet to show."""
        cells, terms = source.cells, self._terms()
        if start is not None:
            roles = _plans.recalled(source, start, roles, weighted=True)
        families = self.family if isinstance(self.family, Mapping) else ()
        named = {name for key in families for name in (key if type(key) is tuple else [key])}
        named |= {*sum(terms, []), *roles.columns().values()}
        dates, time = [key for key in cells.dates() if key not in named], None
        if roles.time is None and cells.frame is not None:
            time = self._implied_time(cells, dates, start.step if start else None)
            roles = _plans.with_time(source, roles, time)
        others: dict[str, Key] = {**roles.columns()}
        if roles.time is not None:
            others |= {f"date {key}": key for key in dates}
        if start is None:
            layout = Layout.plan(cells, self.family, terms, others)
        else:
            layout = _plans.after_start(cells, self.family, terms, others, start)
        if isinstance(time, int) and layout.width == cells.width:
            layout = replace(layout, places=(layout.places[0], time, layout.places[2]))
        backend = None if cells.frame is None else cells.frame.implementation.value
        return replace(_plans.with_roles(layout, cells, roles), backend=backend), roles

    def _plan_fit(self, X: Any, roles: Roles, start: Fitted | None = None) -> tuple[Input, Plan]:
        needs, owner = self._needs(), type(self).__name__
        source, roles = self._open(X, roles, start.layout.width if start else None)
        is_untold = roles.time is None and roles.step is None and roles.time_format is None
        layout, roles = self._plan(source, roles, start.layout if start else None)
        if start is not None and _plans.has_shape_of(layout, start.layout):
            needs = start.reading.needs
        else:
            found = layout.locate(source.cells, roles.columns().values(), owner)
            nominal = _plans.nominal_features(source, layout, self.family, found)
            if nominal and not layout.symbols:
                columns = [found[layout.features[place]] for place in nominal]
                alphabets = self._alphabets(source, columns)
                layout = layout.with_symbols(dict(zip(nominal, alphabets, strict=True)))
            layout = _plans.with_factors(source, layout, found)
        reader = Reader(owner, is_untold and start is not None and _has_only_labels(start.layout))
        return source, Plan(replace(layout, needs=needs), roles, reader)

    def _read_new(self, X: Any, roles: Roles, start: Fitted | None = None) -> Dataset:
        source, plan = self._plan_fit(X, roles, start)
        data = source.read(*plan)
        if isinstance(data, Table) and data.weights is not None and not data.weights.any():
            raise ValueError("sample_weight is zero for every row")
        return data

    def _fit(self, X: Any, roles: Roles) -> Self:
        start, fixed = self._start(), self._held()
        data = self._read_new(X, roles, start if isinstance(start, Fitted) else None)
        options, shape = self._options(data), self._shape(data.layout)
        if isinstance(start, Fitted):
            form, model = self._form(start), start.model
            wanted, found = shape[:3], (model.kind, *model.sizes[:2])
            if wanted != found:
                describe = "a {} with n_components={} and n_mix={}".format
                raise ValueError(f"the start is {describe(*found)}, not {describe(*wanted)}")
            if model.lags != self.lags:
                raise ValueError(f"the start has lags={model.lags}, not {self.lags}")
            if model.has_durations != self.durations and self.n_components > 1:
                found_has = model.has_durations
                raise ValueError(f"the start has durations={found_has}, not {self.durations}")
            if model.is_by_subject != self._is_by_subject():
                raise ValueError(
                    f"the start has subject={model.is_by_subject}, not {self.subject!r}"
                )
            if _plans.has_shape_of(data.layout, start.layout):
                record = data.fit(_starts.held(model, fixed, form.covariance), options)
            else:
                values = self._carried_over(start, X, roles, data)
                record = _starts.fit_from_values(values, fixed, form, shape, data, options)
        elif start or fixed:
            record = _starts.fit_from_values(start, fixed, self._form(), shape, data, options)
        else:
            record = data.fit(shape, options)
        return self._finish(record, data, options)

    def _carried_over(self, start: Fitted, X: Any, roles: Roles, data: Dataset) -> Values:
        """Starting values for a model with other inputs, covariates or families than `start` has.
        They come from a short fit in which each row is labelled with the state that `start`
        predicts for it."""
        source, given = self._open(X, roles, data.layout.width)
        given = self._plan(source, given, start.layout)[1]
        old, new, reader = start.reading, data.layout, Reader(type(self).__name__)
        if not (old.names and new.names) and not old.inputs:
            old = replace(old, width=new.width, names=new.names, features=new.features)
        rows = source.read(replace(old, step=new.step), given, reader)
        states = rows.per_row(_core.states, start.model, 1, Output("state", False, np.int64))
        labelled = source.read(new, given._replace(labels=states), reader)
        brief = self._options(data).for_draft(10)
        kind, count, each, _, *more = self._shape(new)
        shape: Any = (kind, count, each, self._form(start).covariance, *more)
        values = values_of(labelled.fit(shape, brief)["model"], self._components())
        for name in self._held():
            if name not in values or np.shape(values[name]) != np.shape(start.values.get(name, ())):
                raise ValueError(
                    f"{name} cannot be held, since the start has other inputs or families"
                )
            values[name] = start.values[name]
        return values

    def _finish(self, found: "_Record", data: Dataset, options: Options) -> Self:
        stop, updates = found["stop"], len(found["trace"]) - 1
        record = Record(
            found["log_likelihood"], stop == "Converged", found["seconds"], found["trace"]
        )
        excerpt = Excerpt(data.excerpt(self._keeps_order()), data.rows)
        end = None
        if self._is_sequential and isinstance(data, Table):
            end = End.of(data, is_pickled=not self._is_peer)
        self._adopt(Fitted(found["model"], data.layout, self._components(), record, excerpt, end))
        self._observations = found["observations"]
        outcome = f"{'' if record.converged else 'not '}converged after {updates} updates"
        if self.verbose:
            print(f"{record.seconds:6.1f} s  {outcome}, log-likelihood {record.log_likelihood:.4f}")
        unconverged = None
        if stop == "Stalled":
            unconverged = f"{outcome}; rounding errors outweigh what is left to gain"
        elif stop == "OutOfUpdates" and options.tolerance > 0 and options.iterations > 0:
            unconverged = f"{outcome}; allow more, or raise tol"
        warn_of_fit(unconverged, found["warning"])
        return self

    # The model that the attributes describe.

    def _adopt(self, fitted: Fitted) -> None:
        self.__dict__.pop("_original", None)
        if self._fitted is not None:
            for name in names_of(self._fitted.model.kind):
                self.__dict__.pop(f"{name}_", None)
        for name, values in values_of(fitted.model, fitted.components).items():
            setattr(self, f"{name}_", values)
        self._describe(fitted)

    def _describe(self, fitted: Fitted) -> None:
        """Sets the attributes that are not parameters."""
        self._fitted, layout, record = fitted, fitted.layout, fitted.record
        for name in (*RECORD_ATTRIBUTES, "feature_names_in_", "symbols_"):
            self.__dict__.pop(name, None)
        self.n_features_in_ = layout.width
        if layout.names:
            self.feature_names_in_ = np.array(layout.names, dtype=object)
        if layout.symbols:
            self.symbols_ = [list(symbols) for symbols in layout.symbols]
        if record is not None:
            self.log_likelihood_, self.converged_, _, self.trace_ = record
            self.n_iter_ = len(record.trace) - 1

    def _assigned(self) -> Values:
        """The fields that the attributes give. Subclasses first apply edits of derived ones."""
        return self._attributes()

    def _editable(self) -> list[Any]:
        """Everything that a user may edit to change the model."""
        return [self._attributes()]

    def _attributes(self) -> Values:
        kind, attributes = self._fitted.model.kind if self._fitted else self._kind(), vars(self)
        return {name: attributes[f"{name}_"] for name in names_of(kind) if f"{name}_" in attributes}

    def _has_attributes(self) -> bool:
        return self._fitted is not None or is_whole(self._kind(), self._assigned())

    def _has_whole_init(self) -> bool:
        return isinstance(self.init, Mapping) and is_whole(self._kind(), self.init)

    def __sklearn_is_fitted__(self) -> bool:
        """Until a fit, an `init` that gives every field is the model."""
        return self._has_attributes() or self._has_whole_init()

    def _current(self) -> Fitted:
        """The model, which is built again if the attributes have been assigned or edited."""
        fitted = self._fitted
        if fitted is not None and fitted.checked == fingerprint(self._editable()):
            return fitted
        values = self._assigned()
        if not self._has_attributes():
            check_is_fitted(self)
            start = self._start()
            return self._build((start.values if isinstance(start, Fitted) else start) | values)
        if fitted is None or not same(fitted.values, values):
            fitted = self._build(values)
            self._describe(fitted)
        fitted.checked[:] = fingerprint(self._editable())
        return fitted

    def _build(self, values: Values) -> Fitted:
        old, form = self._fitted, self._form(self._fitted)
        fields, groups = fields_from(self._with_subject(values), form)
        model = call(_core.Model, form.kind, fields, groups, None, 1)
        layout, excerpt, end = Layout.of_model(model), None, None
        if old is not None and _outline(old.layout) == _outline(layout):
            layout, excerpt, end = old.layout, old.excerpt, old.end
            model = call(_core.Model, form.kind, fields, groups, layout.core_names(), 1)
        model = _starts.held(model, self._held(), form.covariance)
        return Fitted(model, layout, form.components, None, excerpt, end)

    @property
    def prior_(self) -> Prior:
        """The `prior` of the fit, with the strengths that "auto" chose, and any defaults."""
        return _priors.recorded(self._current().model)

    @property
    def n_parameters_(self) -> int:
        """The number of free parameters."""
        return self._current().model.free_parameters

    # Applying it.

    def _read(
        self, X: Any, roles: Roles, weighted: bool = False, reader: Reader | None = None
    ) -> tuple[_core.Model, Dataset]:
        """The model, and X read for it. If `weighted`, the column of weights that the fit had is
        used again. `ByGroup` passes a table that it has read already."""
        fitted = self._current()
        if isinstance(X, Table):
            return fitted.model, X
        source, plan = self._plan_use(fitted.reading, X, roles, weighted, reader)
        return fitted.model, source.read(*plan)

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
            is_untold = roles.time is None and roles.step is None and roles.time_format is None
            if is_untold and _has_only_labels(layout):
                reader = reader._replace(times_may_be_labels=True)
            roles = _plans.recalled(source, layout, roles, weighted)
            if roles.time is None and source.cells.frame is not None:
                dates = _plans.spare_dates(source.cells, layout)
                time = self._implied_time(source.cells, dates, layout.step)
                roles = _plans.with_time(source, roles, time)
            layout = _plans.with_roles(layout, source.cells, roles)
        return source, Plan(layout, roles, reader)

    def _check_names(self, cells: Cells, layout: Layout, roles: Roles) -> None:
        """Subclasses may insist on the order of the columns. Here they are found by name."""

    def _table(
        self, X: Any, roles: Roles, weighted: bool = False, reader: Reader | None = None
    ) -> tuple[_core.Model, Table, int]:
        model, data = self._read(X, roles, weighted, reader)
        if not isinstance(data, Table):
            raise TypeError("this method needs X in memory; use it on one partition at a time")
        return model, data, data.threads(_threads.threads(self.n_jobs))

    def _per_row(self, X: Any, roles: Roles, work: RowWork, output: Output) -> Any:
        model, data = self._read(X, roles)
        return data.per_row(work, model, _threads.threads(self.n_jobs), output)

    def _per_state(self, X: Any, roles: Roles, work: RowWork, stem: str, framed: bool) -> Any:
        """A result for each row and state, in the columns `stem_0`, `stem_1`, .."""
        model, data = self._read(X, roles)
        output = Output(_results.numbered(stem, model.sizes[0]), framed)
        return data.per_row(work, model, _threads.threads(self.n_jobs), output)

    def _score(self, X: Any, roles: Roles) -> tuple[float, float]:
        model, data = self._read(X, roles, weighted=True)
        return data.score(model, _threads.threads(self.n_jobs))

    def _criteria(self, X: Any, roles: Roles) -> tuple[float, float]:
        return _core.criteria(self._current().model, *self._score(X, roles))

    def _seed(self, random_state: RandomState) -> int:
        return _options.seed(self.random_state if random_state is None else random_state)

    def _sample(
        self, fitted: Fitted, n_samples: int, random_state: RandomState, future: Any
    ) -> tuple[Any, Any]:
        model, layout, rows = fitted.model, fitted.layout, whole("n_samples", n_samples, 1)
        match = partial(_core.Coming, layout.core_names(), None, ())
        coming = coming_rows(lambda inputs: match(inputs, rows), future, layout)
        values, states = call(_core.sample, model, coming, self._seed(random_state))
        return _results.sampled(values, model, layout, not self._is_peer), self._hidden(states)

    def _sample_posterior(self, X: Any, roles: Roles, draws: int, state: RandomState) -> Any:
        model, table, threads = self._table(X, roles)
        paths = self._paths(model, table, threads, whole("n_draws", draws, 1), self._seed(state))
        return table.restore(paths.swapaxes(0, 1)).swapaxes(0, 1)

    def _paths(self, model: _core.Model, table: Table, threads: int, draws: int, seed: int) -> Any:
        return self._hidden(table.ask(_core.sample_posterior, model, threads, draws, seed))

    def _hidden(self, states: Array) -> Any:
        return states[..., 0].astype(np.int64)

    # How sure it is.

    def standard_errors(self, X: Any, **roles: Any) -> StandardErrors:
        """The standard error of each parameter, from the observed information.

        `X` and any other keywords of `fit` are those that were fitted. With sampling weights, these
        are the sandwich errors.
        """
        data = self._read(X, Roles(**roles), weighted=True)[1]
        return _uncertainty.standard_errors(self._current(), data, self._options(data))

    def bootstrap(
        self,
        X: Any,
        n_draws: int = 999,
        *,
        level: float = 0.95,
        random_state: RandomState = None,
        **roles: Any,
    ) -> Intervals:
        """Intervals for the parameters, from fits to `n_draws` data sets drawn from the model.

        `X` and the `roles` are as for `standard_errors`, but must be in memory.
        """
        data = self._table(X, Roles(**roles), weighted=True)[1]
        options, draws = self._options(data), whole("n_draws", n_draws, 1)
        if random_state is not None:
            options = replace(options, seed=_options.seed(random_state))
        return _uncertainty.intervals(self._current(), data, options, draws, amount("level", level))

    def credible_intervals(self, level: float = 0.95) -> Intervals:
        """Intervals for the parameters, from the posterior of a variational fit."""
        return _uncertainty.credible_intervals(self._current(), _options.confidence(level))

    # Showing and saving it.

    def summary(self) -> str:
        """The facts of the fit and the parameters, as the command prints them."""
        return _Text(self._current().model.summary())

    def save(self, path: Path) -> None:
        """Writes the model file, which `estep.load` and the command read."""
        _core.write(path, self._current().to_json())

    def report(
        self,
        path: Path,
        X: Any = None,
        *,
        shape: tuple[int, int] | None = None,
        time: Any = None,
        **roles: Any,
    ) -> None:
        """Writes one offline HTML page of figures.

        They show `X`, with any `lengths`, `groups`, `labels` or `sample_weight`, or by default up
        to 10,000 of the rows that were fitted. With `shape`, each state is drawn as an image.
        `time` is as in `fit`, and labels the rows of `X`.
        """
        _core.write(path, self._page(X, Roles(**roles), shape, time=time))

    def _page(
        self,
        X: Any = None,
        roles: Roles = Roles(),  # noqa: B008
        shape: tuple[int, int] | None = None,
        selection: _core.Selection | None = None,
        time: Any = None,
    ) -> str:
        fitted, sources = self._current(), []
        if X is not None:
            # A model that has no step may still have its rows labelled.
            reader = Reader(type(self).__name__, times_may_be_labels=fitted.layout.step is None)
            table = self._table(X, roles._replace(time=time), True, reader)[1]
        elif time is not None:
            raise ValueError("time labels the rows of X; pass X too")
        elif fitted.excerpt is not None:
            table, sources = fitted.excerpt.table, fitted.excerpt.sources()
        else:
            raise ValueError("the figures need data, and this model has none; pass X")
        sides = (
            None if shape is None else (whole("shape", shape[0], 1), whole("shape", shape[1], 1))
        )
        threads = _threads.threads(self.n_jobs)
        labels = time_labels(X, time, table)
        more = threads, sources, sides, selection, labels
        return str(_threads.interruptible(table.ask, _core.page, fitted.model, *more))

    def _repr_html_inner(self) -> str:
        """What a notebook shows."""
        if self._fitted is None:
            return str(super()._repr_html_inner())
        if self._current().excerpt is None:
            return f"<pre>{html.escape(self.summary())}</pre>"
        return framed_page(self._page())

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """scikit-learn hides `_repr_html_` if it is set to display text."""
        page = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self)} | page

    # scikit-learn's hooks.

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = self._takes_sparse()
        return tags

    def __sklearn_clone__(self) -> Self:
        """A clone is not fitted. But a grid search clones each `init` in its grid, and a start
        is of no use without its fit, so a clone remembers what it was cloned from."""
        clone: Self = super().__sklearn_clone__()
        if any(name.endswith("_") for name in vars(self)):
            clone._original = copy.copy(self)
        elif self._original is not None:
            clone._original = self._original
        if isinstance(self.init, Estimator):
            clone.init = self.init
        return clone


class _Text(str):
    """Text that a prompt or a notebook shows as it is."""

    def __repr__(self) -> str:
        return str(self)


def _has_only_labels(layout: Layout) -> bool:
    """Whether a model was fitted with a column of times, but took its rows as they came."""
    return "time" in layout.roles and layout.step is None


def _outline(layout: Layout) -> tuple[int, int, int, bool, list[int]]:
    coded, symbols = layout.coded_inputs(), list(map(len, layout.symbols))
    covariates = sum(index >= len(layout.inputs) - layout.covariates for index in coded)
    return len(layout.features), len(coded), covariates, layout.has_offset, symbols
