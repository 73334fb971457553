"""The linear-Gaussian state-space model."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from . import _core, _results
from ._data import Dataset
from ._estimator import Estimator, Path
from ._fields import Values, is_whole
from ._fitted import Fitted
from ._layout import Key, listed
from ._options import RandomState
from ._results import States
from ._roles import Roles, Timing
from ._sequences import StateSpaceModel
from ._table import smoothed


class LGSSM(StateSpaceModel):
    """Sequences whose rows are noisy linear functions of a latent state of K dimensions.

    Sequences are given as for `HMM`, and the parameters are those of `Mixture`. `covariance_type`
    is the structure of the observation noise. The attributes are `transition_`, `observation_`,
    `transition_noise_`, `observation_noise_`, `initial_mean_` and `initial_covariance_`, with any
    offsets and input matrices, as in the model file.

    `fixed` may name single entries, or share some, as the command's `--fix` does, and `init` may
    mark states as `diffuse`. `varying` lets any of the four matrices change from row to row: it
    gives for each entry the column of X that holds it, or None, as in
    `{"transition": [[None, "dt"], [None, None]]}`. It needs all six fields in `init`.

    Examples
    --------
    A level that is a random walk, with its two noises learned:

    >>> random = np.random.default_rng(0)
    >>> y = random.normal(size=2000).cumsum() + random.normal(scale=3, size=2000)
    >>> walk = {"transition": [[1]], "observation": [[1]], "transition_offset": [0]}
    >>> model = LGSSM(1, init=walk, fixed=list(walk)).fit(y)
    >>> round(model.transition_noise_.item()), round(model.observation_noise_.item())
    (1, 9)
    >>> means, covariances = model.smooth(y)
    >>> means.shape, covariances.shape
    ((2000, 1), (2000, 1, 1))
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str | None = None,
        inputs: Sequence[Key] | None = None,
        varying: Mapping[str, Any] | None = None,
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
        return "lgssm"

    def _entries(self) -> dict[str, Key]:
        """The column of X for each entry that varies."""
        entries: dict[str, Key] = {}
        for name, keys in (self.varying or {}).items():
            if np.ndim(matrix := np.array(keys, dtype=object)) != 2:
                raise ValueError(f"varying: {name} must be a matrix of columns, not {keys!r}")
            for (i, j), key in np.ndenumerate(matrix):
                entries |= {} if key is None else {f"{name}.{i}.{j}": key}
        return entries

    def _inputs(self) -> list[Key]:
        controls = listed(self.inputs)
        return controls + [
            key for key in dict.fromkeys(self._entries().values()) if key not in controls
        ]

    def _start(self) -> Fitted | Values:
        start, entries = super()._start(), self._entries()
        if not entries:
            return start
        places = {key: place for place, key in enumerate(self._inputs())}
        varying = {entry: places[key] for entry, key in entries.items()}
        if isinstance(start, Fitted):
            if start.values.get("varying") == varying:
                return start
            start = start.values
        if not is_whole("lgssm", start):
            raise ValueError("with varying, init must give the four matrices and the first state")
        return start | {"varying": varying}

    def _read_new(self, X: Any, roles: Roles, start: Fitted | None = None) -> Dataset:
        data = super()._read_new(X, roles, start)
        if self.varying and data.layout.factors:
            raise ValueError("with varying, the inputs must be numbers; code a factor as 0 and 1")
        return data

    def _carried_over(self, start: Fitted, X: Any, roles: Roles, data: Dataset) -> Values:
        """The new inputs start with no effect."""
        inputs, columns = len(data.layout.coded_inputs()), len(start.layout.features)
        return start.values | {
            "transition_input": np.zeros((start.model.states, inputs)),
            "observation_input": np.zeros((columns, inputs)),
        }

    def predict(
        self, X: Any, lengths: Any = None, *, groups: Any = None, **timing: Unpack[Timing]
    ) -> Any:
        """The means of `smooth` alone."""
        return self._per_state(X, Roles(lengths, groups, **timing), smoothed, "mean", True)

    def smooth(
        self, X: Any, lengths: Any = None, *, groups: Any = None, **timing: Unpack[Timing]
    ) -> States:
        """The latent state of each row, given its whole sequence."""
        return self._states(X, Roles(lengths, groups, **timing), filter=False)

    def filter(
        self, X: Any, lengths: Any = None, *, groups: Any = None, **timing: Unpack[Timing]
    ) -> States:
        """The latent state of each row, given its sequence so far."""
        return self._states(X, Roles(lengths, groups, **timing), filter=True)

    def _states(self, X: Any, roles: Roles, filter: bool) -> States:
        model, table, threads = self._table(X, roles)
        means, covariances = table.ask(_core.beliefs, model, threads, filter)
        names = _results.numbered("mean", model.states)
        framed = _results.beside(table.frame, table.restore(means), names)
        return States(framed, table.restore(covariances))
