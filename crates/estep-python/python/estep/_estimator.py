"""What all estimators share: scikit-learn's conventions, the parameters, files and pages."""

import copy
import html
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from . import _core, _options, _results, _starts, _symbols, _threads, _uncertainty
from ._cells import Array, Cells
from ._data import Dataset, Input, open_input
from ._fields import Form, Values, fields_from, is_whole, names_of, same, values_of
from ._fitted import Excerpt, Fitted, Record, read_file
from ._layout import FamilyChoice, Key, Layout, Roles, listed
from ._options import Options, Progress, RandomState, amount, flag, whole
from ._page import framed_page, time_labels, write_page
from ._registry import MIXED, family_named, structure_named
from ._results import Output
from ._table import RowWork, Table, call, read_future
from ._uncertainty import Intervals, StandardErrors
from ._warnings import warn_of_fit

if TYPE_CHECKING:
    from ._core import _Record, _Shape

Path = str | PathLike[str]
RECORD_ATTRIBUTES = ("log_likelihood_", "converged_", "n_iter_", "trace_")


class Estimator(DensityMixin, BaseEstimator):
    """The attributes are the model: assign or change them, and the next call uses them."""

    _model_name: ClassVar[str]
    _is_sequential: ClassVar[bool] = True
    #: A peer's methods return arrays whatever they are given, and take no vector for X.
    _is_peer: ClassVar[bool] = False

    # An estimator whose constructor lacks one of these has this value.
    family: FamilyChoice | None = None
    n_mix: int = 1
    covariance_type: str | None = None
    inputs: Sequence[Key] | None = None
    lags: int = 0
    covariates: Sequence[Key] | None = None
    init: "Estimator | Path | Mapping[str, Any] | None" = None
    fixed: Sequence[str] = ()
    warm_start: bool = False
    temperature: float = 1.0

    n_components: int
    max_iter: int
    tol: Any
    n_init: int | None
    random_state: RandomState
    prior: bool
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
        self.__dict__.update({name: own for name, own in arguments.items() if name != "self"})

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
        lags = whole("lags", self.lags, 0)
        return kind, states, components or 1, covariance, layout.groups, lags, layout.covariates

    def _keeps_order(self) -> bool:
        return self._is_sequential or bool(self.lags)

    def _inputs(self) -> list[Key]:
        return listed(self.inputs)

    def _held(self) -> list[str]:
        return [self.fixed] if isinstance(self.fixed, str) else list(self.fixed or ())

    def _limits(self, data: Dataset) -> tuple[int, float]:
        """The most updates, and the tolerance."""
        return whole("max_iter", self.max_iter, 0), amount("tol", self.tol)

    def _options(self, data: Dataset) -> Options:
        search, thorough = _options.search(self.search)
        return Options(
            *self._limits(data),
            restarts=None if self.n_init is None else whole("n_init", self.n_init, 1),
            seed=0 if self.random_state is None else _options.seed(self.random_state),
            temperature=amount("temperature", self.temperature),
            prior=flag("prior", self.prior),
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
            return dict(self.init or {})
        if isinstance(self.init, Estimator):
            original = None if self.init._has_attributes() else self.init._original
            return (original or self.init)._current()
        if isinstance(self.init, str | PathLike):
            return read_file(self.init)
        raise ValueError(f"init must be a fitted model, a path or a dict, not {self.init!r}")

    def _open(self, X: Any) -> Input:
        takes_vector = self._is_sequential and not self._is_peer
        return open_input(X, self._keeps_order(), takes_vector, self.n_jobs)

    def _alphabets(self, source: Input, columns: Sequence[int]) -> Sequence[Sequence[str]]:
        found = zip(source.census(columns), map(source.cells.title, columns), strict=True)
        return [_symbols.alphabet(*census, title) for census, title in found]

    def _read_new(self, X: Any, roles: Roles, start: Fitted | None = None) -> Dataset:
        self._kind()
        source, owner = self._open(X), type(self).__name__
        inputs, covariates = self._inputs(), listed(self.covariates)
        layout, nominal = Layout.plan(source.cells, self.family, inputs, covariates, roles)
        if start is not None:
            own = replace(start.layout, roles=layout.roles, backend=layout.backend)
            is_alike = own.names is None and own.width == layout.width
            layout = replace(own, names=layout.names) if is_alike else own
        elif nominal:
            found = layout.locate(source.cells, roles.columns().values(), owner)
            alphabets = self._alphabets(source, [found[layout.features[own]] for own in nominal])
            layout = layout.with_symbols(dict(zip(nominal, alphabets, strict=True)))
        data = source.read(layout, roles, owner)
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
            record = data.fit(_starts.held(model, fixed, form.covariance), options)
        elif start or fixed:
            record = _starts.fit_from_values(start, fixed, self._form(), shape, data, options)
        else:
            record = data.fit(shape, options)
        return self._finish(record, data, options)

    def _finish(self, found: "_Record", data: Dataset, options: Options) -> Self:
        stop, updates = found["stop"], len(found["trace"]) - 1
        record = Record(
            found["log_likelihood"], stop == "Converged", found["seconds"], found["trace"]
        )
        excerpt = Excerpt(data.excerpt(self._keeps_order()), data.rows)
        self._adopt(Fitted(found["model"], data.layout, self._components(), record, excerpt))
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
        kind, own = self._fitted.model.kind if self._fitted else self._kind(), vars(self)
        return {name: own[f"{name}_"] for name in names_of(kind) if f"{name}_" in own}

    def _has_attributes(self) -> bool:
        return self._fitted is not None or is_whole(self._kind(), self._assigned())

    def _has_whole_init(self) -> bool:
        return isinstance(self.init, Mapping) and is_whole(self._kind(), self.init)

    def __sklearn_is_fitted__(self) -> bool:
        """Until a fit, an `init` that gives every field is the model."""
        return self._has_attributes() or self._has_whole_init()

    def _current(self) -> Fitted:
        fitted, values = self._fitted, self._assigned()
        if not self._has_attributes():
            check_is_fitted(self)
            start = self._start()
            return self._build((start.values if isinstance(start, Fitted) else start) | values)
        if fitted is None or not same(fitted.values, values):
            fitted = self._build(values)
            self._describe(fitted)
        return fitted

    def _build(self, values: Values) -> Fitted:
        old, form = self._fitted, self._form(self._fitted)
        fields, groups = fields_from(values, form)
        model = call(_core.Model, form.kind, fields, groups, (None, (), None), 1)
        layout, excerpt = Layout.of_model(model), None
        if old is not None and _outline(old.layout) == _outline(layout):
            layout, excerpt = old.layout, old.excerpt
            model = call(_core.Model, form.kind, fields, groups, layout.core_names(), 1)
        model = _starts.held(model, self._held(), form.covariance)
        return Fitted(model, layout, form.components, None, excerpt)

    @property
    def n_parameters_(self) -> int:
        """The number of free parameters."""
        return self._current().model.free_parameters

    # Applying it.

    def _read(self, X: Any, roles: Roles) -> tuple[_core.Model, Dataset]:
        fitted, source = self._current(), self._open(X)
        layout = fitted.layout
        if self._fitted is None:
            # The model is `init`, so X is read as a fit would read it.
            inputs, covariates = self._inputs(), listed(self.covariates)
            planned = Layout.plan(source.cells, self.family, inputs, covariates, roles)[0]
            layout = replace(planned, symbols=layout.symbols)
        self._check_names(source.cells, layout, roles)
        groups = layout.roles.get("groups")
        if roles.lengths is None and roles.groups is None and groups in (source.cells.names or ()):
            roles = roles._replace(groups=groups)
        return fitted.model, source.read(layout, roles, type(self).__name__)

    def _check_names(self, cells: Cells, layout: Layout, roles: Roles) -> None:
        """Columns are found by name, so their order is free."""

    def _table(self, X: Any, roles: Roles) -> tuple[_core.Model, Table, int]:
        model, data = self._read(X, roles)
        if not isinstance(data, Table):
            raise TypeError("this method needs X in memory; use it on one partition at a time")
        return model, data, data.threads(_threads.threads(self.n_jobs))

    def _per_row(self, X: Any, roles: Roles, work: RowWork, output: Output) -> Any:
        model, data = self._read(X, roles)
        return data.per_row(work, model, _threads.threads(self.n_jobs), output)

    def _columns(self, stem: str, framed: bool = True) -> Output:
        return Output(_results.numbered(stem, self._current().model.sizes[0]), framed)

    def _score(self, X: Any, roles: Roles, best_path: bool = False) -> tuple[float, float]:
        model, data = self._read(X, roles)
        return data.score(model, _threads.threads(self.n_jobs), best_path)

    def _criteria(self, X: Any, roles: Roles) -> tuple[float, float]:
        return _core.criteria(self._current().model, *self._score(X, roles))

    def _seed(self, random_state: RandomState) -> int:
        return _options.seed(self.random_state if random_state is None else random_state)

    def _sample(
        self, fitted: Fitted, n_samples: int, random_state: RandomState, future: Any
    ) -> tuple[Any, Any]:
        model, layout, rows = fitted.model, fitted.layout, whole("n_samples", n_samples, 1)
        inputs = read_future(future, layout, rows)
        values, states = call(_core.sample, model, rows, inputs, self._seed(random_state))
        return _results.sampled(values, model, layout, not self._is_peer), self._hidden(states)

    def _sample_posterior(self, X: Any, roles: Roles, draws: int, state: RandomState) -> Any:
        model, table, threads = self._table(X, roles)
        more = threads, whole("n_draws", draws, 1), self._seed(state)
        paths = self._hidden(table.ask(_core.sample_posterior, model, *more))
        return table.restore(paths.swapaxes(0, 1)).swapaxes(0, 1)

    def _hidden(self, states: Array) -> Any:
        return states[..., 0].astype(np.int64)

    # How sure it is.

    def standard_errors(self, X: Any, **roles: Any) -> StandardErrors:
        """The standard error of each parameter, from the observed information.

        `X` and any `lengths`, `groups`, `labels` or `sample_weight` are those that were fitted.
        """
        data = self._read(X, Roles(**roles))[1]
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
        data = self._table(X, Roles(**roles))[1]
        options, draws = self._options(data), whole("n_draws", n_draws, 1)
        if random_state is not None:
            options = replace(options, seed=_options.seed(random_state))
        return _uncertainty.intervals(self._current(), data, options, draws, amount("level", level))

    # Showing and saving it.

    def summary(self) -> str:
        """The facts of the fit and the parameters, as the command prints them."""
        return _Text(self._current().model.summary())

    def save(self, path: Path) -> None:
        """Writes the model file, which `estep.load` and the command read."""
        fitted = self._current()
        fitted.model.save(path, fitted.record)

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
        `time` labels the rows of `X`: it is the name of a column, or a vector such as `X.index`.
        """
        write_page(path, self._page(X, Roles(**roles), shape, time=time))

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
            table = self._table(X, roles)[1]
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
        labels = None if time is None else time_labels(X, time, table)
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


def _outline(layout: Layout) -> tuple[int, int, int, list[int]]:
    symbols = [len(own) for own in layout.symbols]
    return len(layout.features), len(layout.inputs), layout.covariates, symbols
