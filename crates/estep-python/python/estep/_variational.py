"""The variational classes of scikit-learn and hmmlearn."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ._cells import Array
from ._data import Dataset
from ._estimator import Estimator
from ._hmmlearn import CategoricalHMM, GaussianHMM, GaussianPeer
from ._options import Options, Prior, RandomState
from ._priors import PeerPrior
from ._sklearn import GaussianMixture

if TYPE_CHECKING:
    from ._core import _Record

#: The share of each variance that is added to the covariance of the data, so that it is a proper
#: prior even if some columns follow from others.
NUGGET = 1e-9


class _Variational(Estimator):
    variational = True

    def _rows(self, field: str) -> Array:
        """The number of rows, real and imaginary, behind each distribution of a field."""
        for name, rows, _ in self._current().model.posteriors:
            if name == field:
                return rows
        raise AttributeError(f"the {field} have no posterior, since they were held or assigned")

    def _term(self, name: str, *shape: int) -> Array:
        """One hyperparameter of the fit."""
        terms = dict(self._current().model.prior)
        if name.endswith("_counts") and name not in terms:
            name = "counts"
        if name not in terms:
            raise AttributeError(f"the fit has no {name} among its hyperparameters")
        return np.array(np.broadcast_to(terms[name], shape or terms[name].shape))


class BayesianGaussianMixture(_Variational, GaussianMixture):
    """A variational `Mixture` of Gaussians, with the names and shapes of scikit-learn's class.

    The priors and their defaults are scikit-learn's. As there, predictions and scores average the
    log-densities over the posterior. The other parameters are as in `GaussianMixture`, so `tol` is
    in nats for each row.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(random.choice([0, 8, 16], 600))[:, None]
    >>> model = BayesianGaussianMixture(n_components=8).fit(X)
    >>> model.means_[model.weights_ > 0.01].round().astype(int).ravel().tolist()
    [0, 8, 16]
    """

    weights_init = means_init = precisions_init = None

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-6,
        reg_covar: float | None = None,
        max_iter: int = 1000,
        n_init: int | None = None,
        init_params: str | None = None,
        weight_concentration_prior_type: str = "dirichlet_process",
        weight_concentration_prior: float | None = None,
        mean_precision_prior: float | None = None,
        mean_prior: Any = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: Any = None,
        random_state: RandomState = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int | None = None,
        prior: Prior = True,
        accelerate: bool = True,
        search: bool | str = True,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _weights_term(self) -> str:
        terms = {"dirichlet_process": "sticks", "dirichlet_distribution": "weight_counts"}
        if (kind := self.weight_concentration_prior_type) not in terms:
            raise ValueError(
                f"weight_concentration_prior_type must be one of {list(terms)}, not {kind!r}"
            )
        return terms[kind]

    def _copies(self) -> int:
        """scikit-learn counts the prior of a tied covariance once for each component."""
        return self._form().states if self._form().covariance == "tied" else 1

    def _read_priors(self, prior: PeerPrior, data: Dataset) -> None:
        super()._read_priors(prior, data)
        form, columns = self._form(), len(data.layout.features)
        prior.terms[self._weights_term()] = np.array(1 / form.states)
        prior.take(self._weights_term(), "weight_concentration_prior", above=0)
        prior.terms["mean_rows"] = np.array(1.0)
        prior.take("mean_rows", "mean_precision_prior", above=0)
        prior.take("mean", "mean_prior", columns, least=-np.inf)
        degrees = prior.read("degrees_of_freedom_prior", above=columns - 1)
        prior.terms["scatter_rows"] = np.array(self._copies() * (degrees or columns), np.float64)
        if self._is_diagonal():
            shape = (columns,) if form.covariance == "diag" else ()
            scatter = prior.read("covariance_prior", *shape, above=0)
        else:
            scatter = prior.read("covariance_prior", columns, columns, least=-np.inf)
            if scatter is not None:
                self._inverse(scatter, "covariance_prior")
        scatter = self._covariance_of(data) if scatter is None else scatter
        term = "squares" if self._is_diagonal() else "scatter"
        prior.add(term, "covariance_prior", self._copies() * scatter)

    def _covariance_of(self, data: Dataset) -> Array:
        """The unbiased covariance of the data. One Gaussian gives it, wherever the rows are and
        whichever cells are missing."""
        form = "diag" if self._is_diagonal() else "full"
        spec = self._spec(data.layout)._replace(states=1, covariance=form)
        # One update is exact where no cell is missing, and near enough for a prior elsewhere.
        options = GaussianMixture(max_iter=1, n_jobs=self.n_jobs)._options(data)
        found = data.fit(spec, options)
        covariance, rows = found["model"].fields()[-1][1][0], found["observations"]
        if not self._is_diagonal():
            covariance += NUGGET * np.diag(np.diag(covariance))
        return np.asarray(covariance * rows / max(rows - 1, 1))

    def _finish(self, found: "_Record", data: Dataset, options: Options) -> Self:
        return super()._finish(found | {"model": found["model"].averaged()}, data, options)

    @property
    def weight_concentration_(self) -> Any:
        """The parameters of the Dirichlet posterior, or the two of each stick's beta posterior."""
        rows = self._rows("weights")
        if "sticks" not in dict(self._current().model.prior):
            return rows * self.weights_
        # The sticks are broken in descending order of the counts.
        order, later = np.argsort(-rows, kind="stable"), np.empty_like(rows)
        later[order] = np.maximum(rows.sum() - rows[order].cumsum(), 0)
        return 1 + rows, self._term("sticks") + later

    @property
    def mean_precision_(self) -> Array:
        """The precision of each mean, as a multiple of that of its component."""
        return self._rows("means")

    @property
    def degrees_of_freedom_(self) -> Any:
        """Those of the Wishart posterior of each precision."""
        rows = self._rows("covariances") / self._copies()
        return rows[0] if self._form().covariance == "tied" else rows

    @property
    def covariance_prior_(self) -> Any:
        """The scatter of the Wishart prior."""
        scatter = self._term("squares" if self._is_diagonal() else "scatter") / self._copies()
        return scatter.mean() if self._form().covariance == "spherical" else scatter

    weight_concentration_prior_ = property(lambda self: float(self._term(self._weights_term())))
    mean_precision_prior_ = property(lambda self: float(self._term("mean_rows")))
    mean_prior_ = property(lambda self: self._term("mean", self.means_.shape[1]))
    degrees_of_freedom_prior_ = property(
        lambda self: float(self._term("scatter_rows")) / self._copies()
    )

    @property
    def lower_bounds_(self) -> list[float]:
        """The evidence lower bound after each update."""
        return list(self.trace_)

    @property
    def lower_bound_(self) -> float:
        """The evidence lower bound, as a total. Unlike scikit-learn's it has all its constants, so
        that it compares models."""
        return float(self.trace_[-1])


class _VariationalChain(_Variational):
    startprob_prior_ = property(lambda self: self._term("initial_counts", *self.initial_.shape))
    transmat_prior_ = property(
        lambda self: self._term("transition_counts", *self.transitions_.shape)
    )
    startprob_posterior_ = property(lambda self: self._rows("initial") * self.initial_)
    transmat_posterior_ = property(
        lambda self: self._rows("transitions")[:, None] * self.transitions_
    )


class VariationalGaussianHMM(_VariationalChain, GaussianPeer):
    """A variational `HMM` of Gaussians, with the names and shapes of hmmlearn's class.

    The priors mean what they mean there, and those left unset follow the scale of the data. The
    other parameters are as in `GaussianHMM`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(np.arange(400) // 20 % 2 * 6)[:, None]
    >>> len(set(VariationalGaussianHMM(5).fit(X).predict(X)))
    2
    """

    _letters = GaussianHMM._letters

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "full",
        startprob_prior: Any = None,
        transmat_prior: Any = None,
        means_prior: Any = None,
        beta_prior: Any = None,
        dof_prior: Any = None,
        scale_prior: Any = None,
        algorithm: str = "viterbi",
        random_state: RandomState = None,
        n_iter: int = 1000,
        tol: float | None = None,
        verbose: int = False,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str | None = None,
        *,
        n_init: int | None = None,
        prior: Prior = True,
        accelerate: bool = True,
        search: bool | str = True,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _read_priors(self, prior: PeerPrior, data: Dataset) -> None:
        super()._read_priors(prior, data)
        states, columns, form = self._sizes(data)
        prior.take("mean", "means_prior", states, columns, least=-np.inf)
        prior.take("mean_rows", "beta_prior", states, above=0)
        side = 1 if form in ("diag", "spherical") else columns
        prior.take("scatter_rows", "dof_prior", states, above=side - 1)
        self._read_scatter(prior, "scale_prior", data)

    means_prior_ = property(lambda self: self._term("mean", *self.means_.shape))
    beta_prior_ = property(lambda self: self._term("mean_rows", len(self.means_)))
    dof_prior_ = property(lambda self: self._term("scatter_rows", len(self.means_)))
    means_posterior_ = property(lambda self: self.means_)
    beta_posterior_ = property(lambda self: self._rows("means"))

    @property
    def dof_posterior_(self) -> Any:
        """The degrees of freedom of the Wishart posterior of each precision."""
        rows = self._rows("covariances")
        return rows[0] if self._form().covariance == "tied" else rows

    @property
    def scale_posterior_(self) -> Array:
        """Its scatter, in the shape of `covariance_type`."""
        return np.asarray((self.covariances_.T * self.dof_posterior_).T)


class VariationalCategoricalHMM(_VariationalChain, CategoricalHMM):
    """A variational `HMM` of one column of codes, as in hmmlearn. The parameters are as in
    `VariationalGaussianHMM` and `CategoricalHMM`.

    Examples
    --------
    >>> X = np.tile([0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2], 20)[:, None]
    >>> VariationalCategoricalHMM(3).fit(X).emissionprob_.argmax(axis=1).tolist()
    [2, 1, 0]
    """

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = None,
        transmat_prior: Any = None,
        emissionprob_prior: Any = None,
        n_features: int | None = None,
        algorithm: str = "viterbi",
        random_state: RandomState = None,
        n_iter: int = 1000,
        tol: float | None = None,
        verbose: int = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str | None = None,
        *,
        n_init: int | None = None,
        prior: Prior = True,
        accelerate: bool = True,
        search: bool | str = True,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    emissionprob_prior_ = property(
        lambda self: self._term("symbol_counts", *self.probabilities_.shape)
    )
    emissionprob_posterior_ = property(
        lambda self: self._rows("probabilities")[:, None] * self.probabilities_
    )
