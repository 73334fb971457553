"""Hidden Markov models of any family."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from . import _core, _threads
from ._cells import Array
from ._estimator import Estimator, Path
from ._layout import FamilyChoice, Key
from ._options import Prior, RandomState
from ._results import Output
from ._roles import Roles, Timing
from ._sequences import SequenceModel
from ._table import Table, signed, smoothed


def filtered(model: _core.Model, table: Table, threads: int) -> Array:
    return _core.state_means(model, table, threads, True)


class HMM(SequenceModel):
    """Sequences whose rows come from a Markov chain of K hidden states.

    X is one sequence, unless `lengths` cuts it into several, or `groups` gives each row the id of
    its sequence. If the fit had its groups in a column, later calls use that column too. A list
    of arrays, or an array of three dimensions, is one sequence for each.

    The rows of a sequence are put in the order of their times, and an absent step is a missing row.
    The time is `time`, which is a column or a vector; or else a `DatetimeIndex` or a `PeriodIndex`;
    or else the one column of dates. `step`, such as "1d", "3mo" or "row", overrides the commonest
    gap, and `time_format`, such as "%d/%m/%Y", says how text is read.

    The parameters and attributes are those of `Mixture`, with `initial_` and `transitions_` in
    place of `weights_`, and `covariates` acting on the transitions. With `n_mix` above 1 each state
    emits a mixture: the model then has `component_weights_`, and the fields of the family have an
    axis for the components.

    With `durations`, each state lasts for a spell whose rows after the first are negative binomial,
    with `duration_means_` and `duration_shapes_`. `transitions_` then leads from spell to spell,
    and has zeros on its diagonal.

    Examples
    --------
    >>> counts = [1, 0, 2, 1, 14, 11, None, 15, 2, 0]
    >>> model = HMM(2, family="poisson").fit(counts)
    >>> model.predict(counts).tolist()
    [0, 0, 0, 0, 1, 1, 1, 1, 0, 0]
    >>> model.forecast(counts, steps=3).means.shape
    (3, 1)
    """

    _model_name = "hmm"

    def __init__(
        self,
        n_components: int = 1,
        family: FamilyChoice = "gaussian",
        *,
        n_mix: int = 1,
        covariance_type: str | None = None,
        inputs: Sequence[Key] | None = None,
        offset: Key | None = None,
        lags: int = 0,
        covariates: Sequence[Key] | None = None,
        durations: bool = False,
        init: Estimator | Path | Mapping[str, Any] | None = None,
        fixed: Sequence[str] = (),
        warm_start: bool = False,
        max_iter: int = 1000,
        tol: float = 1e-8,
        n_init: int | None = None,
        random_state: RandomState = None,
        prior: Prior = True,
        variational: bool = False,
        accelerate: bool = True,
        search: bool | str = True,
        temperature: float = 1.0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def predict(
        self,
        X: Any,
        lengths: Any = None,
        *,
        groups: Any = None,
        labels: Any = None,
        **timing: Unpack[Timing],
    ) -> Any:
        """The most probable path."""
        output = Output("state", not self._is_peer, np.int64)
        return self._per_row(X, Roles(lengths, groups, labels, **timing), _core.states, output)

    def decode(
        self,
        X: Any,
        lengths: Any = None,
        *,
        groups: Any = None,
        labels: Any = None,
        **timing: Unpack[Timing],
    ) -> tuple[float, Any]:
        """The log of the joint density of X and the most probable path, and that path."""
        model, data = self._read(X, Roles(lengths, groups, labels, **timing))
        output = Output("state", not self._is_peer, np.int64)
        return data.scored(model, _threads.threads(self.n_jobs), True, output)

    def _paths(self, model: _core.Model, table: Table, threads: int, draws: int, seed: int) -> Any:
        states = table.ask(_core.sample_paths, model, threads, draws, seed)
        return signed(states).reshape(draws, -1)

    def predict_proba(
        self,
        X: Any,
        lengths: Any = None,
        *,
        groups: Any = None,
        labels: Any = None,
        **timing: Unpack[Timing],
    ) -> Any:
        """The probability of each state at each row, given its whole sequence."""
        roles = Roles(lengths, groups, labels, **timing)
        return self._per_state(X, roles, smoothed, "p", not self._is_peer)

    def filter(
        self,
        X: Any,
        lengths: Any = None,
        *,
        groups: Any = None,
        labels: Any = None,
        **timing: Unpack[Timing],
    ) -> Any:
        """The probability of each state at each row, given its sequence so far."""
        return self._per_state(X, Roles(lengths, groups, labels, **timing), filtered, "p", True)
