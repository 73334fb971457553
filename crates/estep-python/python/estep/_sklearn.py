"""scikit-learn's `GaussianMixture`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from ._cells import Array, Cells
from ._data import Dataset
from ._fields import Values
from ._fitted import Fitted
from ._layout import Layout
from ._mixture import Mixture
from ._options import Options, Prior, RandomState
from ._priors import PeerPrior
from ._registry import structure_named
from ._roles import Roles
from ._views import WithViews
from ._warnings import UnusedOptionWarning, warn


class GaussianMixture(WithViews, Mixture):
    """A `Mixture` of Gaussians, with the names and shapes of scikit-learn's class.

    `max_iter`, `tol`, `n_init` and the parameters that scikit-learn lacks are as in `Mixture`.
    `fixed` names any of "weights", "means" and "covariances" whose `*_init` is to be held.

    `reg_covar=0` asks for plain EM, with no prior and no acceleration, which gives scikit-learn's
    numbers. Any other `reg_covar` is added to each variance. `init_params` and `verbose_interval`
    give a warning instead of an effect.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X = load_iris().data
    >>> model = GaussianMixture(n_components=3, covariance_type="tied").fit(X)
    >>> model.means_.shape, model.covariances_.shape
    ((3, 4), (4, 4))
    >>> np.bincount(model.predict(X)).tolist()
    [50, 49, 51]
    """

    family = "gaussian"
    _is_peer = True

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-8,
        reg_covar: float | None = None,
        max_iter: int = 1000,
        n_init: int | None = None,
        init_params: str | None = None,
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: RandomState = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int | None = None,
        fixed: Sequence[str] = (),
        prior: Prior = True,
        accelerate: bool = True,
        search: bool | str = True,
        temperature: float = 1.0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _read_priors(self, prior: PeerPrior, data: Dataset) -> None:
        prior.take("ridge", "reg_covar")

    def _options(self, data: Dataset) -> Options:
        options = super()._options(data)
        if data.rows < self._form().states:
            raise ValueError(
                f"Expected n_samples >= n_components, but n_samples = {data.rows} "
                f"and n_components = {self.n_components}"
            )
        is_plain = self.reg_covar == 0 and options.prior in ("weak", "none")
        for name, instead in [
            ("init_params", "the search draws starts of several kinds"),
            ("verbose_interval", "progress is shown by time"),
        ]:
            if getattr(self, name):
                warn(f"{name} has no effect: {instead}", UnusedOptionWarning)
        return replace(options, prior="none", accelerate=False) if is_plain else options

    def _start(self) -> Fitted | Values:
        if start := super()._start():
            return start
        given = {"weights": self.weights_init, "means": self.means_init}
        if self.precisions_init is not None:
            given["covariances"] = self._inverse(self.precisions_init, "precisions_init")
        return {name: values for name, values in given.items() if values is not None}

    def _check_names(self, cells: Cells, layout: Layout, roles: Roles) -> None:
        """As in scikit-learn, a frame must have the columns of the fit, in their order."""
        if cells.frame is None or not cells.names:
            return
        others = {*layout.roles.values(), *roles.columns().values()}
        if [name for name in cells.names if name not in others] != layout.names:
            features = cells.frame.drop(*others, strict=False).to_native()
            validate_data(self, features, reset=False, skip_check_array=True)

    def _is_diagonal(self) -> bool:
        return structure_named(self.covariance_type) in ("diag", "spherical")

    def _inverse(self, matrices: Any, name: str) -> Array:
        matrices = np.asarray(matrices, np.float64)
        if self._is_diagonal():
            if not (matrices > 0).all():
                raise ValueError(f"{name} must be positive")
            return np.asarray(1 / matrices)
        try:
            np.linalg.cholesky(matrices)
        except np.linalg.LinAlgError:
            raise ValueError(f"{name} must be square and positive definite") from None
        if not np.allclose(matrices, matrices.mT, atol=1e-6 * np.abs(matrices).max()):
            raise ValueError(f"{name} must be symmetric")
        inverse = np.linalg.inv(matrices)
        return np.asarray((inverse + inverse.mT) / 2)

    def _to_view(self, name: str, covariances: Any) -> Array:
        precisions = self._inverse(covariances, "covariances_")
        if name == "precisions_":
            return precisions
        if self._is_diagonal():
            return np.sqrt(precisions)
        return np.asarray(np.triu(np.linalg.inv(np.linalg.cholesky(covariances)).mT))

    def _from_view(self, name: str, view: Array) -> Array:
        if name == "precisions_cholesky_":
            view = view**2 if self._is_diagonal() else view @ view.mT
        return self._inverse(view, name)

    @property
    def precisions_(self) -> Array:
        """The inverses of `covariances_`."""
        return self._view("precisions_")

    @precisions_.setter
    def precisions_(self, precisions: Any) -> None:
        self._assign_view("precisions_", precisions)

    @property
    def precisions_cholesky_(self) -> Array:
        """Upper triangular U for which U Uᵀ is `precisions_`."""
        return self._view("precisions_cholesky_")

    @precisions_cholesky_.setter
    def precisions_cholesky_(self, factors: Any) -> None:
        self._assign_view("precisions_cholesky_", factors)

    @property
    def lower_bounds_(self) -> list[float]:
        """The objective for each row, before each update."""
        return list(self.trace_[:-1] / self._observations)

    @property
    def lower_bound_(self) -> float:
        """The mean log-density of the fitted rows."""
        return float(self.log_likelihood_ / self._observations)
