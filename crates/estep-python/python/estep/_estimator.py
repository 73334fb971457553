"""What all estimators share: fitting, the attributes that hold the model, files and pages."""

import copy
import html
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from . import _core, _options, _priors, _results, _starts, _threads, _uncertainty
from ._cells import Array
from ._data import Dataset
from ._end import End
from ._fields import Values, fields_from, fingerprint, is_whole, names_of, same, values_of
from ._fitted import Excerpt, Fitted, Record, read_file
from ._future import match_future
from ._layout import Layout
from ._options import Options, Prior, RandomState, amount, flag, whole
from ._page import framed_page, time_labels
from ._plans import Planner, has_shape_of
from ._reading import Reader
from ._results import Output
from ._roles import Roles
from ._table import RowWork, Table, call
from ._uncertainty import Intervals, StandardErrors
from ._warnings import FitWarning, warn, warn_of_fit

if TYPE_CHECKING:
    from ._core import _Record

Path = str | PathLike[str]
IGNORES_GROUPS = (
    "a mixture classifies each row by itself, so groups changes nothing; for one class for all the "
    "rows of a group, use Mixture(subject=..)"
)
RECORD_ATTRIBUTES = ("log_likelihood_", "converged_", "n_iter_", "trace_")


class Estimator(Planner):
    """The attributes are the model: assign or change them, and the next call uses them."""

    init: "Estimator | Path | Mapping[str, Any] | None" = None
    warm_start: bool = False

    log_likelihood_: float
    converged_: bool
    n_iter_: int
    trace_: Array
    n_features_in_: int
    #: The fitted estimator that this is a clone of. It matters only where this is an `init`.
    _original: "Estimator | None" = None

    if TYPE_CHECKING:
        # The registry says which fields a model has.
        def __getattr__(self, name: str) -> Any: ...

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

    def _fit(self, X: Any, roles: Roles) -> Self:
        start, fixed = self._start(), self._held()
        if roles.groups is not None and not (self._keeps_order() or self.subject):
            warn(IGNORES_GROUPS, FitWarning)
        data = self._read_new(X, roles, start if isinstance(start, Fitted) else None)
        options, spec = self._options(data), self._spec(data.layout)
        if isinstance(start, Fitted):
            form = self._form(start)
            _starts.require_match(start.model, spec, self.subject)
            lacks_durations = (
                spec.has_durations and spec.states > 1 and not start.model.has_durations
            )
            if has_shape_of(data.layout, start.layout) and not lacks_durations:
                record = data.fit(_starts.held(start.model, fixed, form.covariance), options)
            else:
                values = self._carried_over(start, X, roles, data)
                record = _starts.fit_from_values(values, fixed, form, spec, data, options)
        elif start or fixed:
            record = _starts.fit_from_values(start, fixed, self._form(), spec, data, options)
        else:
            record = data.fit(spec, options)
        return self._finish(record, data, options)

    def _carried_over(self, start: Fitted, X: Any, roles: Roles, data: Dataset) -> Values:
        """Starting values for a model with other inputs, covariates or families than `start` has,
        or with durations. They come from a short fit in which each row is labelled with the state
        that `start` predicts for it."""
        source, given = self._open(X, roles, data.layout.width)
        given = self._plan(source, given, start.layout)[1]
        old, new, reader = start.reading, data.layout, Reader(type(self).__name__)
        if not (old.names and new.names) and not old.inputs:
            old = replace(old, width=new.width, names=new.names, features=new.features)
        rows = source.read(replace(old, step=new.step), given, reader)
        states = rows.per_row(_core.states, start.model, 1, Output("state", False, np.int64))
        labelled = source.read(new, given._replace(labels=states), reader)
        brief = self._options(data).for_draft(10)
        spec = self._spec(new)._replace(covariance=self._form(start).covariance)
        values = values_of(labelled.fit(spec, brief)["model"], self._components())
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
        terms = _priors.recorded(self._current().model)
        return terms if isinstance(terms, dict) else _priors.checked(self.prior) != "none"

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
        output = Output(_results.numbered(stem, model.states), framed)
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
        match = partial(_core.FutureRows, layout.core_names(), None, ())
        future_rows = match_future(lambda inputs: match(inputs, rows), future, layout)
        values, states = call(_core.sample, model, future_rows, self._seed(random_state))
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


def _outline(layout: Layout) -> tuple[int, int, int, bool, list[int]]:
    coded, symbols = layout.coded_inputs(), list(map(len, layout.symbols))
    covariates = sum(index >= len(layout.inputs) - layout.covariates for index in coded)
    return len(layout.features), len(coded), covariates, layout.has_offset, symbols
