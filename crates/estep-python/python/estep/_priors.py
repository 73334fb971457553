"""The `prior` of an estimator, and the options of the peers that add to it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _core
from ._cells import Array
from ._options import Prior
from ._table import call

#: The values of hyperparameters, by their names in estep.
Terms = dict[str, Array]
WORDS = ("weak", "none", "auto")


def checked(prior: Any) -> str | Terms:
    """One of the `WORDS`, or terms."""
    if isinstance(prior, bool | np.bool_):
        return "weak" if prior else "none"
    if isinstance(prior, Mapping):
        terms = [(str(name), _numbers(f"prior: {name}", values)) for name, values in prior.items()]
        return dict(call(_core.prior_terms, terms))
    if isinstance(prior, str):
        return prior if prior in WORDS else dict(call(_core.prior_terms, prior))
    raise ValueError(
        f"prior must be True, False, 'auto', a text such as 'ridge=0.1', or a dict, not {prior!r}"
    )


def joined(prior: str | Terms, of_peer: Terms) -> str | list[tuple[str, Array]]:
    """The prior of a fit. Where `prior` and an option of the peer give one term, `prior` wins."""
    if isinstance(prior, str) and not of_peer:
        return prior
    if prior == "auto":
        raise ValueError("prior='auto' chooses the strengths, so leave the other priors unset")
    return list((of_peer if isinstance(prior, str) else of_peer | prior).items())


def recorded(model: _core.Model) -> Prior:
    """The `prior` that gives the fit of a model again."""
    return {name: array.tolist() for name, array in model.prior} or True


def _numbers(name: str, values: Any) -> Array:
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a number or an array of them, not {values!r}") from None


class PeerPrior:
    """Collects the terms that the options of a peer's class ask for. Errors name those options."""

    def __init__(self, estimator: Any) -> None:
        self._estimator = estimator
        self.terms: Terms = {}

    def read(
        self, option: str, *shape: int, least: float = 0.0, above: float = -np.inf
    ) -> Array | None:
        """The values of an option that is set. They must broadcast to `shape`."""
        if (values := getattr(self._estimator, option, None)) is None:
            return None
        array = _numbers(option, values)
        if len(shape) == 1 and array.shape == (*shape, 1):
            array = array[:, 0]
        lengths = zip(reversed(array.shape), reversed(shape), strict=False)
        if array.ndim > len(shape) or any(given not in (1, needed) for given, needed in lengths):
            wanted = f"fit the shape {shape}" if shape else "be one number"
            raise ValueError(f"{option} must {wanted}, but has the shape {array.shape}")
        if (bad := array[~(np.isfinite(array) & (array >= least) & (array > above))]).size:
            bound = f" and above {above:g}" if above >= least else f" and at least {least:g}"
            bound = "" if max(least, above) == -np.inf else bound
            raise ValueError(f"{option} must be finite{bound}, not {bad[0]:g}")
        return array

    def add(self, term: str, option: str, values: Array | None) -> None:
        """Sets a term from the `values` of an option, unless they ask for nothing."""
        if values is None or (term != "mean" and not values.any()):
            return
        try:
            self.terms |= _core.prior_terms([(term, np.asarray(values))])
        except _core.Fault as fault:
            raise ValueError(f"{option}: {fault.args[0]}") from None

    def take(
        self, term: str, option: str, *shape: int, least: float = 0.0, above: float = -np.inf
    ) -> None:
        """Sets a term that means just what an option does."""
        self.add(term, option, self.read(option, *shape, least=least, above=above))
