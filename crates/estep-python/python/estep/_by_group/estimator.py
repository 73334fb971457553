"""The estimator that holds a model for each group."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin, MetaEstimatorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .. import _core, _results
from .._cells import Cells
from .._data import is_on_dask
from .._estimator import Estimator, Path, _Text
from .._fields import fingerprint
from .._fitted import Fitted
from .._future import match_future
from .._layout import Key, Layout
from .._options import confidence, whole
from .._results import Forecast
from .._roles import Roles
from .._table import Table, call, explain
from .._threads import interruptible, threads
from .._warnings import FitWarning, collected, warn
from .fitting import Fitting
from .joining import Answer, GroupForecast, join_forecasts, join_rows
from .members import Members
from .panel import Groups, Panel, has_groups, separate

if TYPE_CHECKING:
    from .._core import _Future

T = TypeVar("T")
NO_MODEL = "its fit failed"
#: The log-likelihood, the observations, AIC and BIC.
Totals = tuple[float, ...]


def _unfitted(estimator: Estimator) -> Estimator:
    """Unlike a clone, it keeps nothing of any fit."""
    return type(estimator)(**estimator.get_params(deep=False))


def _if_estimator_has(name: str) -> Callable[[T], T]:
    return cast(Callable[[T], T], available_if(lambda self: hasattr(self.estimator, name)))


def _for_each_row(name: str) -> Any:
    """A method that gives the estimator's result for each row, from the model of its group."""

    def method(self: "ByGroup", X: Any, **options: Any) -> Any:
        roles = self._roles({key: options.pop(key) for key in Roles._fields if key in options})
        question = partial(ByGroup._rows, method=name, options=options, framed=is_on_dask(X))
        return self._ask(question, "map_groups", X, roles)

    method.__name__, method.__qualname__ = name, f"ByGroup.{name}"
    method.__doc__ = f"The estimator's `{name}`, with the model of each row's group."
    return _if_estimator_has(name)(method)


class ByGroup(MetaEstimatorMixin, DensityMixin, BaseEstimator):
    """A separate model for each value of a column, each fitted as if its rows were alone.

    The methods are those of the estimator, with the same keywords. Results come one for each row of
    X, in its order, and scores are over all groups. A group that fails is named in a `FitWarning`,
    and its results are NaN, or -1 for a state. A group that the fit never saw is an error.

    Parameters
    ----------
    estimator
        Any estimator of this package. Its `n_jobs` is the most threads for all groups together.
    by : str or int
        The name or the position of the column, or the name of a level of a pandas index.

    Attributes
    ----------
    estimators_ : mapping
        A fitted estimator for each group. Each is a copy, so to change it changes nothing here.
    failures_ : dict
        Why each of the other groups could not be fitted.

    Examples
    --------
    >>> import pandas as pd
    >>> from estep import Mixture
    >>> sales = pd.DataFrame({"shop": ["north", "south"] * 3, "sold": [1, 90, 3, 110, 2, 100]})
    >>> model = ByGroup(Mixture(1, "poisson"), by="shop").fit(sales)
    >>> model.estimators_["south"].rates_.round().tolist()
    [[100.0]]
    """

    _models: _core.ByGroup
    #: The estimator as it was at the fit, or None if the models come from a file.
    _template: Estimator | None
    #: The rows of a fit of sequences in memory, which forecasts and scores go on from.
    _past: Panel | None = None

    def __init__(self, estimator: Estimator, by: Key) -> None:
        self.estimator, self.by = estimator, by

    @classmethod
    def _of_file(cls, models: _core.ByGroup) -> Self:
        first = next(iter(Members(models, None, None).values()))
        loaded = cls(_unfitted(first), models.by)
        loaded._models, loaded._template = models, None
        return loaded

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_models")

    def __getstate__(self) -> dict[str, Any]:
        """As for one model, the classes of hmmlearn keep no rows in a pickle."""
        state = dict(super().__getstate__())
        return state | {"_past": None} if self._past and self.estimator._is_peer else state

    @property
    def estimators_(self) -> Mapping[Any, Any]:
        return Members(self._fitted_models(), self._template, self._past)

    @property
    def failures_(self) -> dict[str, str]:
        return dict(self._fitted_models().failures())

    def _fitted_models(self) -> _core.ByGroup:
        check_is_fitted(self)
        return self._models

    def _roles(self, keywords: Mapping[str, Any]) -> Roles:
        roles = Roles(**keywords)
        if roles.lengths is not None:
            raise ValueError("ByGroup takes no lengths; give the id of each sequence as groups")
        # A group is one sequence anyway.
        is_same = isinstance(roles.groups, str) and roles.groups == self.by
        return roles._replace(groups=None) if is_same else roles

    def fit(self, X: Any, y: Any = None, **roles: Any) -> Self:
        """Fits the groups in parallel. The keywords are those of the estimator's `fit`, and `y` is
        ignored."""
        if not isinstance(self.estimator, Estimator):
            raise TypeError(f"ByGroup takes an estimator of estep, not {self.estimator!r:.60}")
        given = self._roles(roles)
        by: Key
        past = None
        if is_on_dask(X):
            from .._dask.groups import fit_groups

            by, fitting, outcomes = fit_groups(self.estimator, X, self.by, given)
        else:
            rest, column, by = separate(X, self.by)
            fitting = Fitting(self.estimator, rest, given)
            panel = Panel(rest, Groups(column), fitting.plan)
            outcomes = fitting.fit(rest, panel, self.estimator.n_jobs)
            if self.estimator._is_sequential:
                # Its arrays may be those of X, which the caller may change.
                past = copy.copy(panel)
                past.cells, past.times = copy.deepcopy((panel.cells, panel.times))
        self._models = call(_core.ByGroup, by, fitting.plan.layout.core_names(), outcomes)
        self._template, self._past = _unfitted(self.estimator), past
        if warnings := self._models.warnings():
            warn(". Also, ".join(warnings), FitWarning)
        return self

    @_if_estimator_has("fit_predict")
    def fit_predict(self, X: Any, y: Any = None, **roles: Any) -> Any:
        """`fit`, and then `predict`."""
        return self.fit(X, **roles).predict(X, **roles)

    def summary(self) -> str:
        """The totals, and the scores and parameters of the first groups."""
        return _Text(self._fitted_models().summary())

    def save(self, path: Path) -> None:
        """Writes one file with all the models, which `estep.load` and the command read."""
        self._fitted_models().save(path)

    # Applying the models.

    def _read(self, X: Any, roles: Roles, weighted: bool = False) -> tuple[Panel, Estimator]:
        """The rows, and an estimator that can take the model of each group in turn."""
        models = self._fitted_models()
        member = next(iter(Members(models, self._template, None).values()))
        names = models.names
        layout = replace(
            member._current().reading,
            symbols=names["symbols"],
            factors=names["factors"],
            step=names["step"],
            time_format=names["time_format"],
            has_sampling_weights=names["has_sampling_weights"],
        )
        rest, column, _ = separate(X, self.by)
        plan = member._plan_use(layout, rest, roles, weighted)[1]
        panel = Panel(rest, Groups(column), plan)
        call(panel.native.require_known, models)
        return panel, member

    def _each(
        self, panel: Panel, member: Estimator, work: Callable[[Any, Table], Any], is_score: bool
    ) -> Answer:
        """What `work` gives for the estimator and the rows of each group, by its number. A score
        takes rows whose times follow the fitted ones as their continuation."""
        past = self._past if is_score and panel.times and self._past and self._past.times else None
        answer, components = Answer({}, panel.groups.names, {}, {}), member._current().components
        # To set the attributes of each group's model would take longer than the work on its rows.
        member = _unfitted(member)
        unedited = fingerprint(member._editable())
        for group, name in enumerate(answer.names):
            if (model := self._models.model(name)) is None:
                answer.failures[name] = NO_MODEL
                continue
            fitted = Fitted(model, Layout.of_model(model), components)
            member._fitted = past.with_end(name, fitted) if past else fitted
            member._fitted.checked[:] = unedited
            try:
                with collected() as messages:
                    answer.result[group] = work(member, panel.table(group, fitted))
            except ValueError as error:
                answer.failures[name] = str(error)
            if messages:
                answer.warnings[name] = ". ".join(messages)
        return answer

    def _ask(self, question: Callable[..., Answer], on_dask: str, X: Any, roles: Roles) -> Any:
        """The result of `question(self, X, roles=roles)`. `on_dask` names the function that asks it
        of the parts of a Dask frame."""
        question = partial(question, roles=roles)
        if not is_on_dask(X):
            return question(self, X).checked()
        from .._dask import groups

        return getattr(groups, on_dask)(question, self, X, roles).checked()

    def _rows(self, X: Any, roles: Roles, method: str, options: Any, framed: bool) -> Answer:
        panel, member = self._read(X, roles)

        def apply(member: Estimator, table: Table) -> Any:
            return getattr(member, method)(table, **options)

        answer = self._each(panel, member, apply, is_score=method.startswith("score"))
        results, cells = list(answer.result.values()), Cells(X, takes_vector=True)
        rows = [panel.groups.rows[group] for group in answer.result]
        return answer._replace(result=join_rows(results, rows, cells, framed) if rows else None)

    predict = _for_each_row("predict")
    predict_proba = _for_each_row("predict_proba")
    decode = _for_each_row("decode")
    smooth = _for_each_row("smooth")
    filter = _for_each_row("filter")
    score_samples = _for_each_row("score_samples")
    score_rows = _for_each_row("score_rows")
    fill = _for_each_row("fill")
    signal = _for_each_row("signal")

    def _scores(self, X: Any, roles: Roles) -> Answer:
        def score(member: Estimator, table: Table) -> Totals:
            found = member._score(table, Roles())
            return *found, *_core.criteria(member._current().model, *found)

        answer = self._each(*self._read(X, roles, weighted=True), score, is_score=True)
        # A total without the rows that a model cannot explain would flatter it.
        for name, reason in answer.failures.items():
            if reason != NO_MODEL:
                raise ValueError(f"group {name!r}: {reason}")
        return answer._replace(result=list(answer.result.values()))

    def _totals(self, X: Any, keywords: Mapping[str, Any]) -> Totals:
        scores = self._ask(ByGroup._scores, "score_groups", X, self._roles(keywords))
        return tuple(map(math.fsum, zip(*scores, strict=True)))

    def score(self, X: Any, y: Any = None, **roles: Any) -> float:
        """The log-likelihood of the groups that have a model. As in the estimator, it is a total
        for sequences, and a mean for a mixture."""
        total, observations, *_ = self._totals(X, roles)
        if self.estimator._is_sequential:
            return total
        if not observations:
            raise ValueError("no row has both a value and a weight above zero")
        return total / observations

    def aic(self, X: Any, **roles: Any) -> float:
        """The sum of each group's AIC. Lower is better."""
        return self._totals(X, roles)[2]

    def bic(self, X: Any, **roles: Any) -> float:
        """The sum of each group's BIC. Lower is better."""
        return self._totals(X, roles)[3]

    @_if_estimator_has("forecast")
    def forecast(
        self,
        X: Any = None,
        steps: int = 1,
        *,
        future: Any = None,
        level: float | None = None,
        **roles: Any,
    ) -> Forecast:
        """The `steps` rows after each group's sequences in X, or by default in the fit.

        The group is the outer level of the index of a pandas frame, and the first column of any
        other. `future` is matched by its groups, if it has them. If X is on Dask, `future` and the
        result are still in memory.
        """
        if isinstance(X, int | np.integer):
            raise TypeError(f"the first argument is X; for the fitted rows, write steps={X}")
        level, steps = None if level is None else confidence(level), whole("steps", steps, 1)
        question = partial(ByGroup._forecasts, steps=steps, future=future, level=level)
        found: Forecast = self._ask(question, "forecast_groups", X, self._roles(roles))
        return found

    def _fitted_rows(self, roles: Roles) -> Panel:
        check_is_fitted(self)
        if any(role is not None for role in roles):
            raise ValueError("groups, labels and times describe X; pass X too")
        if self._past is None:
            raise ValueError(
                "these models do not hold the end of their data, since they were not fitted here "
                "on rows in memory; pass the rows that the forecast follows as X"
            )
        return self._past

    def _forecasts(
        self, X: Any, roles: Roles, steps: int, future: Any, level: float | None
    ) -> Answer:
        panel, keys = self._fitted_rows(roles) if X is None else self._read(X, roles)[0], None
        if has_groups(future, self.by):
            future, column, _ = separate(future, self.by)
            keys = Groups(column).keys

        def forecast(inputs: "_Future | None") -> Any:
            options = inputs and (inputs, keys), steps, level, threads(self.estimator.n_jobs)
            return interruptible(panel.native.forecast, self._models, *options)

        layout, answer = panel.layout, Answer(None, panel.groups.names, {}, {})
        is_timed = panel.future_times is not None and layout.step != "row"
        each = match_future(forecast, future, layout, layout.roles.get("groups"), is_timed)
        forecasts: list[GroupForecast | None] = []
        for name, found in zip(answer.names, each, strict=True):
            if isinstance(found, tuple):
                model = self._models.model(name) if layout.symbols else None
                entries = _results.entries(Layout.of_model(model)) if model else None
                forecasts.append(GroupForecast(found[0], found[1], found[2], entries))
            else:
                answer.failures[name] = str(explain(found, layout)) if found else NO_MODEL
                forecasts.append(None)
        if not any(forecasts):
            return answer
        by = self.by if isinstance(self.by, str) else "by"
        return answer._replace(result=join_forecasts(forecasts, panel, by, steps))
