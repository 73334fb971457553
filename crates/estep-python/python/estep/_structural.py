"""Structural time series."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from . import _core, _plans, _results, _starts
from ._data import Dataset
from ._estimator import Estimator, Path
from ._fields import Values, fields_from, values_of
from ._fitted import Fitted
from ._layout import Key, Layout, listed
from ._options import RandomState, flag, whole
from ._registry import fields_of
from ._results import Components, Output
from ._roles import Roles, Timing
from ._sequences import StateSpaceModel
from ._table import call, smoothed

if TYPE_CHECKING:
    from ._core import _StructuralShape

#: A period, or a period and its number of harmonics.
Season = float | str


def _period(season: str) -> float:
    """NaN, unless the text is a period alone."""
    return float(season) if season.replace(".", "", 1).isdecimal() else np.nan


class Structural(StateSpaceModel):
    """One column as a trend, seasons, a cycle, an autoregression, the effects of inputs, and noise.

    Sequences are given as for `HMM`, and share the parameters. The options of EM are those of
    `Mixture`.

    Parameters
    ----------
    trend : "level", "steady", "linear", "smooth", "damped" or "auto"
        A random walk; one with a constant slope; one whose slope is another; the same with noise in
        the slope alone; or one whose slope decays. "auto" chooses, and also whether to keep each
        season.
    season : a period, or a list of them
        The rows after which a pattern repeats. "365.25:4" is a season of 4 harmonics.
    cycle : bool
        Whether there is a damped cycle, whose period is learned.
    ar : int
        The order of a stationary autoregression.
    transform : "none", "log" or "auto"
        Whether the components add up to the series or to its logarithm. Scores, forecasts and
        samples are always those of the series.
    inputs, drifting : lists of columns of X
        Regressors with fixed coefficients, and those whose coefficients are random walks.
    init, fixed
        A model to start from, or some values, and what to hold. `init={"variances": {"level": 0}}`
        with `fixed=["variances.level"]` makes the level constant.

    Attributes
    ----------
    variances_ : dict
        With any `coefficients_`, `drift_variances_`, `cycle_`, `autoregression_`, `damping_` and
        `periods_`, as in the model file.
    trend_, transform_ : str
        Those of the fitted model, which are never "auto".

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> y = np.arange(80) / 2 + np.tile([3, -1, 0, -2], 20) + random.normal(0, 0.1, 80)
    >>> model = Structural(trend="linear", season=4).fit(y)
    >>> model.component_names_
    ['level', 'slope', 'seasonal', 'irregular']
    >>> model.forecast(y, steps=3).means.round().ravel().tolist()[::2]
    [43.0, 41.0]
    """

    n_components = 1
    #: Pickles of earlier versions lack it.
    transform = "none"

    def __init__(
        self,
        trend: str = "level",
        season: Season | Sequence[Season] | None = None,
        *,
        cycle: bool = False,
        ar: int = 0,
        transform: str = "none",
        inputs: Sequence[Key] | None = None,
        drifting: Sequence[Key] | None = None,
        init: Estimator | Path | Mapping[str, Any] | None = None,
        fixed: Sequence[str] = (),
        warm_start: bool = False,
        max_iter: int = 1000,
        tol: float = 1e-8,
        n_init: int | None = None,
        random_state: RandomState = None,
        prior: bool = True,
        accelerate: bool = True,
        search: bool | str = True,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def _kind(self) -> str:
        return "structural"

    def _inputs(self) -> list[Key]:
        return listed(self.inputs) + listed(self.drifting)

    def _has_whole_init(self) -> bool:
        """A field of `init` may name only some of the terms, which a fit completes."""
        return False

    def _fit(self, X: Any, roles: Roles) -> Self:
        start, fixed = self._start(), self._held()
        data = self._read_new(X, roles, start if isinstance(start, Fitted) else None)
        options = self._options(data)
        if not start and not fixed:
            return self._finish(data.fit(self._goal(data.layout), options), data, options)
        template = self._template(data, start)
        if isinstance(start, Fitted):
            is_alike = _plans.has_shape_of(data.layout, start.layout)
            # The last part of a shape is about the inputs.
            found, wanted = (
                (model.shape or ())[: None if is_alike else -1] for model in (start.model, template)
            )
            if found != wanted:
                raise ValueError(f"the start has {start.model.shape}, not {template.shape}")
            if is_alike:
                record = data.fit(_starts.held(start.model, fixed, "full"), options)
                return self._finish(record, data, options)
            specs = fields_of(self._kind())
            start = {
                name: part
                for name, part in start.values.items()
                if specs[name].axes == ["Term"] and specs[name].domain != "Shape"
            }
        if loose := [name for name in fixed if not _is_given(name, start)]:
            raise ValueError(f"{loose[0]} is to be held, so its values must be given")
        model = _starts.held(self._changed(template, start, data.layout), fixed, "full")
        records = [data.fit((model,), options)]
        if start:
            records.append(data.fit(model, options))
        return self._finish(
            max(records, key=lambda record: record["log_likelihood"]), data, options
        )

    def _seasons(self) -> list[str]:
        return [str(season) for season in np.ravel(() if self.season is None else self.season)]

    def _goal(self, layout: Layout) -> "_StructuralShape":
        if len(layout.features) != 1:
            raise ValueError(f"X has {len(layout.features)} features, but Structural takes one")
        stationary = flag("cycle", self.cycle), whole("ar", self.ar, 0)
        drifting = len(listed(self.drifting))
        return str(self.trend), self._seasons(), *stationary, str(self.transform), drifting

    def _template(self, data: Dataset, start: object) -> _core.Model:
        """A fitted start settles what is "auto", and the harmonics of a season that does not say
        how many it has. Otherwise those are as many as the data support."""
        trend, seasons, cycle, ar, transform, drifting = self._goal(data.layout)
        if isinstance(start, Fitted) and (found := start.model.shape):
            fitted = {_period(season.split(":")[0]): season for season in found[1]}
            if trend == "auto":
                trend = found[0]
                seasons = [season for season in seasons if _period(season.split(":")[0]) in fitted]
            seasons = [fitted.get(_period(season), season) for season in seasons]
            transform = found[4] if transform == "auto" else transform
        shape = trend, seasons, cycle, ar, transform, drifting
        return call(_core.structural, shape, data.layout.core_names(), data.rows / data.sequences)

    def _changed(self, template: _core.Model, given: Values, layout: Layout) -> _core.Model:
        values = values_of(template, None)
        for name, value in given.items():
            values[name] = (
                {**values.get(name, {}), **value} if isinstance(value, Mapping) else value
            )
        fields, groups = fields_from(values, self._form())
        return call(_core.Model, self._kind(), fields, groups, layout.core_names(), 1)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Changes nothing. A pipeline calls it, since it takes `transform` for a method."""
        return self

    def _fitted_shape(self) -> "_StructuralShape":
        shape = self._current().model.shape
        assert shape is not None
        return shape

    @property
    def trend_(self) -> str:
        return self._fitted_shape()[0]

    @property
    def transform_(self) -> str:
        return self._fitted_shape()[4]

    @property
    def component_names_(self) -> list[str]:
        """The columns of `predict`, `smooth` and `filter`."""
        return self._current().model.component_names

    def predict(
        self, X: Any, lengths: Any = None, *, groups: Any = None, **timing: Unpack[Timing]
    ) -> Any:
        """The means of `smooth` alone."""
        output = Output(self.component_names_, framed=True)
        return self._per_row(X, Roles(lengths, groups, **timing), smoothed, output)

    def smooth(
        self, X: Any, lengths: Any = None, *, groups: Any = None, **timing: Unpack[Timing]
    ) -> Components:
        """The components of each row, given its whole sequence."""
        return self._parts(X, Roles(lengths, groups, **timing), filter=False)

    def filter(
        self, X: Any, lengths: Any = None, *, groups: Any = None, **timing: Unpack[Timing]
    ) -> Components:
        """The components of each row, given its sequence so far."""
        return self._parts(X, Roles(lengths, groups, **timing), filter=True)

    def _parts(self, X: Any, roles: Roles, filter: bool) -> Components:
        model, table, threads = self._table(X, roles)
        means, variances = table.ask(_core.beliefs, model, threads, filter)
        names = model.component_names
        both = (table.restore(moments) for moments in (means, variances))
        return Components(*(_results.beside(table.frame, moments, names) for moments in both))


def _is_given(name: str, values: Values) -> bool:
    field, _, entry = name.partition(".")
    value = values.get(field)
    return value is not None and not (entry and isinstance(value, Mapping) and entry not in value)
