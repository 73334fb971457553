"""What the models of sequences share."""

from functools import partial
from typing import Any, Self, Unpack

import narwhals as nw
import numpy as np

from . import _checks, _core, _results, _symbols
from ._cells import Array
from ._checks import RowScores, Signal
from ._data import Dataset
from ._estimator import Estimator
from ._future import match_future
from ._online import Online
from ._options import RandomState, confidence, whole
from ._reading import Reader
from ._results import Forecast
from ._roles import Roles, Timing
from ._table import Table
from ._threads import interruptible, threads


class SequenceModel(Estimator):
    """X is one sequence, unless `lengths` cuts it into several, or `groups` gives each row the id
    of its sequence. `groups` and `labels` may be the names of columns of X, and a column of groups
    that the fit used is used again wherever X has it.

    A fitted model remembers where its sequences ended. `forecast` with no X goes on from there, and
    so do the scores of a sequence whose times follow the fitted ones.
    """

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        lengths: Any = None,
        groups: Any = None,
        labels: Any = None,
        **timing: Unpack[Timing],
    ) -> Self:
        """Fits the model. `y` is ignored, as in scikit-learn.

        `labels` gives an HMM the state of each row where that is known, and is -1 or missing
        elsewhere.
        """
        _refuse_lengths(X, y)
        return self._fit(X, Roles(lengths, groups, labels, **timing))

    def score(
        self,
        X: Any,
        y: Any = None,
        *,
        lengths: Any = None,
        groups: Any = None,
        labels: Any = None,
        **timing: Unpack[Timing],
    ) -> float:
        """The log-likelihood, as a total."""
        _refuse_lengths(X, y)
        return self._score(X, Roles(lengths, groups, labels, **timing))[0]

    def _continued(self, model: _core.Model, data: Dataset) -> tuple[Dataset, Table | None]:
        """The data after any fitted rows that they follow, and those rows alone."""
        end = self._fitted and self._fitted.end
        joined = end.joined(model, data) if end and isinstance(data, Table) else None
        return joined or (data, None)

    def _score(self, X: Any, roles: Roles) -> tuple[float, float]:
        model, data = self._read(X, roles, weighted=True)
        data, before = self._continued(model, data)
        if isinstance(data, Table):
            data.ask(_core.require_rows_to_score, model)
        count = threads(self.n_jobs)
        total, observations = data.score(model, count)
        fitted_total, fitted_observations = before.score(model, count) if before else (0, 0)
        return total - fitted_total, observations - fitted_observations

    def aic(
        self,
        X: Any,
        lengths: Any = None,
        *,
        groups: Any = None,
        labels: Any = None,
        **timing: Unpack[Timing],
    ) -> float:
        """Akaike's criterion. Lower is better."""
        return self._criteria(X, Roles(lengths, groups, labels, **timing))[0]

    def bic(
        self,
        X: Any,
        lengths: Any = None,
        *,
        groups: Any = None,
        labels: Any = None,
        **timing: Unpack[Timing],
    ) -> float:
        """The Bayesian criterion. Lower is better."""
        return self._criteria(X, Roles(lengths, groups, labels, **timing))[1]

    def score_rows(
        self,
        X: Any,
        lengths: Any = None,
        *,
        groups: Any = None,
        labels: Any = None,
        **timing: Unpack[Timing],
    ) -> RowScores:
        """The log-density, fitted values and residuals of each row, given the rows before it."""
        model, data = self._read(X, Roles(lengths, groups, labels, **timing))
        return _checks.score_rows(model, self._continued(model, data)[0], self.n_jobs)

    def fill(
        self,
        X: Any,
        lengths: Any = None,
        *,
        groups: Any = None,
        labels: Any = None,
        **timing: Unpack[Timing],
    ) -> Any:
        """The features, with each missing cell at its posterior mean or its likeliest symbol."""
        return _checks.fill(*self._read(X, Roles(lengths, groups, labels, **timing)), self.n_jobs)

    def forecast(
        self,
        X: Any = None,
        steps: int = 1,
        *,
        lengths: Any = None,
        groups: Any = None,
        labels: Any = None,
        future: Any = None,
        level: float | None = None,
        **timing: Unpack[Timing],
    ) -> Forecast:
        """The `steps` rows after each sequence of X, or by default of the fit.

        `future` has their inputs, if there are any. It is matched by its groups and its times,
        where it has them, so it may hold past rows too.
        A `level` such as 0.95 adds the ends of central intervals that have that probability.
        """
        level = None if level is None else confidence(level)
        roles, count = Roles(lengths, groups, labels, **timing), whole("steps", steps, 1)
        model, table, backend = self._past(X, roles)
        layout, order = table.layout, table.order
        assert order is not None
        numbers = order.sequences()[1]
        ids = table.ids or (None if table.lengths is None else range(numbers.max() + 1))
        name = getattr(groups, "name", None)
        key = layout.roles.get("groups", name if isinstance(name, str) else "sequence")
        # Only a table of the future is matched by name.
        names = list(map(str, _symbols.spellings(ids))) if ids and future is not None else []
        match = partial(_core.FutureRows, layout.core_names(), order, names)
        is_timed = table.future_times is not None and layout.step not in (None, "row")
        future_rows = match_future(
            lambda inputs: match(inputs, count), future, layout, key, is_timed
        )
        ask = partial(
            table.ask,
            _core.forecast,
            model,
            table.threads(threads(self.n_jobs)),
            future_rows,
            level,
        )
        ahead = ask() if level is None else interruptible(ask)
        times = table.future_times(future_rows) if table.future_times and backend else None
        given_order = np.argsort(numbers)
        parts = [
            None if part is None else part.reshape(len(given_order), count, -1) for part in ahead
        ]
        if (np.diff(numbers) < 0).any():
            parts = [None if part is None else part[given_order] for part in parts]
        shown = ids and [ids[number] for number in numbers[given_order].tolist()]
        return _results.forecast(parts, layout, shown, key, backend, times)

    def _past(self, X: Any, roles: Roles) -> tuple[_core.Model, Table, nw.Implementation | None]:
        """The model, the rows that a forecast follows, and the library of their frame."""
        if isinstance(X, int | np.integer):
            raise TypeError(f"the first argument is X; for the fitted rows, write steps={X}")
        if X is not None:
            reader = Reader(type(self).__name__, needs_order=True)
            model, table, _ = self._table(X, roles, reader=reader)
            return model, table, None if table.frame is None else table.frame.implementation
        if any(role is not None for role in roles):
            raise ValueError("lengths, groups, labels and times describe X; pass X too")
        fitted = self._current()
        if fitted.end is None:
            raise ValueError(
                "this model does not hold the end of its data, since it was not fitted here on "
                "rows in memory; pass the rows that the forecast follows as X"
            )
        backend = nw.Implementation(fitted.layout.backend) if fitted.layout.backend else None
        return fitted.model, fitted.end.table(fitted.model, fitted.reading), backend

    def sample(
        self, n_samples: int = 1, random_state: RandomState = None, *, future: Any = None
    ) -> tuple[Any, Any]:
        """A new sequence, and its states. `future` has its inputs, if the model takes any."""
        return self._sample(self._current(), n_samples, random_state, future)

    def sample_posterior(
        self,
        X: Any,
        lengths: Any = None,
        *,
        n_draws: int = 1,
        groups: Any = None,
        labels: Any = None,
        random_state: RandomState = None,
        **timing: Unpack[Timing],
    ) -> Any:
        """Paths of the hidden state drawn from the posterior, as an array [draw, row, ..]."""
        return self._sample_posterior(
            X, Roles(lengths, groups, labels, **timing), n_draws, random_state
        )

    def online(self) -> Online:
        """A filter at the start of a sequence, to be fed one row at a time."""
        return Online(self._current())


class StateSpaceModel(SequenceModel):
    """One whose rows are a signal and noise."""

    def signal(
        self,
        X: Any,
        lengths: Any = None,
        *,
        groups: Any = None,
        level: float = 0.95,
        **timing: Unpack[Timing],
    ) -> Signal:
        """The smoothed rows without their noise, and a band that covers with this probability."""
        return _checks.signal(*self._read(X, Roles(lengths, groups, **timing)), self.n_jobs, level)

    def _hidden(self, states: Array) -> Any:
        return states


def _refuse_lengths(X: Any, y: Any) -> None:
    """hmmlearn has `lengths` where scikit-learn has `y`, and they must not be lost in silence."""
    if y is None:
        return
    rows, given = (
        data.shape[:1] if hasattr(data, "shape") else np.shape(data)[:1] for data in (X, y)
    )
    # The rows of a Dask collection are not known yet.
    if not all(isinstance(size, int) for size in (*rows, *given)) or rows != given:
        raise ValueError("y does not have a value for each row; give lengths as lengths=..")
