"""hmmlearn's classes."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self, Unpack

import numpy as np
from sklearn.utils.validation import check_is_fitted

from . import _core, _results, _symbols, _threads
from ._cells import Array
from ._data import Dataset, Input
from ._fields import Form, Values, same
from ._fitted import Fitted
from ._hmm import HMM
from ._options import Options, Prior, RandomState, amount, whole
from ._priors import PeerPrior
from ._registry import structure_named
from ._results import Output
from ._roles import Roles, Timing
from ._table import ImpossibleError, Table, smoothed
from ._views import Views, WithViews
from ._warnings import UnusedOptionWarning, warn

STATES = Output("state", False, np.int64)


class Monitor(NamedTuple):
    """How a fit went. `history` has the objective before each update."""

    converged: bool
    iter: int
    history: list[float]


def _alias(field: str) -> Any:
    """hmmlearn's name for a field."""
    return property(
        lambda self: getattr(self, f"{field}_"),
        lambda self, values: setattr(self, f"{field}_", values),
    )


def _likeliest_states(model: _core.Model, table: Table, threads: int) -> Any:
    return smoothed(model, table, threads).argmax(axis=1)


def _largest_probabilities(model: _core.Model, table: Table, threads: int) -> Any:
    return smoothed(model, table, threads).max(axis=1)


def _no_states(model: _core.Model, table: Table, threads: int) -> Any:
    return np.full(table.rows, -1)


def _no_probabilities(model: _core.Model, table: Table, threads: int) -> Any:
    return np.full((table.rows, model.states), np.nan)


def _decode_each_row(model: _core.Model, data: Dataset, threads: int) -> tuple[float, Any]:
    """The expected number of rows whose likeliest state is right, and those states."""
    if not isinstance(data, Table):
        largest = data.per_row(_largest_probabilities, model, threads, Output("p", False))
        states = data.per_row(_likeliest_states, model, threads, STATES)
        return float(largest.sum().compute()), states
    probabilities = data.ask(smoothed, model, data.threads(threads))
    states = STATES.of(data.restore(probabilities.argmax(axis=1)), data.frame)
    return float(np.nansum(data.restore(probabilities.max(axis=1)))), states


class Peer(HMM):
    """What hmmlearn's classes share."""

    _is_peer = True
    #: The field that each letter of `params` and `init_params` stands for.
    _letters: ClassVar[dict[str, str]]
    startprob_, transmat_ = _alias("initial"), _alias("transitions")

    def _limits(self, data: Dataset) -> tuple[int, float]:
        """hmmlearn's tolerance is a total, and below zero every update is run."""
        updates = whole("n_iter", self.n_iter, 0)
        if self.tol is None:
            return updates, inspect.signature(HMM).parameters["tol"].default
        is_negative = isinstance(self.tol, Real) and float(self.tol) < 0
        return updates, amount("tol", 0 if is_negative else self.tol) / data.rows

    def _options(self, data: Dataset) -> Options:
        options = super()._options(data)
        if self.implementation is not None:
            instead = "estep scales where that is exact, and works in logs elsewhere"
            warn(f"implementation has no effect: {instead}", UnusedOptionWarning)
        is_plain = np.array_equal(getattr(self, "covars_prior", ()), 0)
        is_plain = is_plain and options.prior in ("weak", "none")
        return replace(options, prior="none", accelerate=False) if is_plain else options

    def _read_priors(self, prior: PeerPrior, data: Dataset) -> None:
        states = self._form().states
        self._read_dirichlet(prior, "initial_counts", "startprob_prior", states)
        self._read_dirichlet(prior, "transition_counts", "transmat_prior", states, states)

    def _read_dirichlet(self, prior: PeerPrior, term: str, option: str, *shape: int) -> None:
        """The mode under Dirichlet(α) has the pseudo-counts α − 1, and the posterior mean α."""
        if self.variational:
            prior.take(term, option, *shape, above=0)
        elif (values := prior.read(option, *shape)) is not None:
            if ((values > 0) & (values < 1)).any():
                instead = "such a prior has no mode; the variational classes can use it"
                warn(f"{option} has no effect below 1: {instead}", UnusedOptionWarning)
            prior.add(term, option, np.maximum(values - 1, 0))

    def _fields(self, option: str, named: bool) -> list[str]:
        """As in hmmlearn, the letters of other classes' parameters mean nothing."""
        letters = getattr(self, option)
        return [field for letter, field in self._letters.items() if (letter in letters) == named]

    def _held(self) -> list[str]:
        return self._fields("params", named=False)

    def _start(self) -> Fitted | Values:
        assigned, fitted = self._assigned(), self._fitted.values if self._fitted else {}
        for field in self._fields("init_params", named=True):
            if field in assigned and not (field in fitted and same(fitted[field], assigned[field])):
                warn(
                    f"the {field} that were assigned will be overwritten, since init_params "
                    "has their letter",
                    UnusedOptionWarning,
                )
            assigned.pop(field, None)
        return assigned

    def _describe(self, fitted: Fitted) -> None:
        super()._describe(fitted)
        self.n_features: int | None = len(fitted.layout.symbols_of(0) or fitted.layout.features)

    @property
    def monitor_(self) -> Monitor:
        """How the fit went."""
        return Monitor(self.converged_, self.n_iter_, self.trace_[:-1].tolist())

    def fit(
        self,
        X: Any,
        lengths: Any = None,
        *,
        groups: Any = None,
        labels: Any = None,
        **timing: Unpack[Timing],
    ) -> Self:
        """Fits the model, from any assigned parameters whose letters `init_params` lacks."""
        return self._fit(X, Roles(lengths, groups, labels, **timing))

    def _score(self, X: Any, roles: Roles) -> tuple[float, float]:
        """Classifiers compare the scores of several models, of which some may rule X out."""
        try:
            return super()._score(X, roles)
        except ImpossibleError:
            return -np.inf, 1.0

    def score(
        self,
        X: Any,
        lengths: Any = None,
        *,
        groups: Any = None,
        labels: Any = None,
        **timing: Unpack[Timing],
    ) -> float:
        """The log-likelihood, as a total. It is minus infinity if X is impossible."""
        return self._score(X, Roles(lengths, groups, labels, **timing))[0]

    def score_samples(
        self,
        X: Any,
        lengths: Any = None,
        *,
        groups: Any = None,
        labels: Any = None,
        **timing: Unpack[Timing],
    ) -> tuple[float, Any]:
        """`score` and `predict_proba`, which is NaN here if X is impossible."""
        model, data = self._read(X, Roles(lengths, groups, labels, **timing))
        output = Output(_results.numbered("p", model.states), False)
        try:
            return data.scored(model, _threads.threads(self.n_jobs), False, output)
        except ImpossibleError:
            return -np.inf, data.per_row(_no_probabilities, model, 1, output)

    def decode(
        self,
        X: Any,
        lengths: Any = None,
        algorithm: str | None = None,
        *,
        groups: Any = None,
        labels: Any = None,
        **timing: Unpack[Timing],
    ) -> tuple[float, Any]:
        """With "viterbi", as `HMM.decode`. With "map", the most probable state of each row, after
        the number of rows for which that is expected to be right. If X is impossible, the number
        is minus infinity and the states are -1."""
        is_viterbi, threads = self._is_viterbi(algorithm), _threads.threads(self.n_jobs)
        model, data = self._read(X, Roles(lengths, groups, labels, **timing))
        try:
            if is_viterbi:
                return data.scored(model, threads, True, STATES)
            return _decode_each_row(model, data, threads)
        except ImpossibleError:
            return -np.inf, data.per_row(_no_states, model, 1, STATES)

    def predict(
        self,
        X: Any,
        lengths: Any = None,
        *,
        groups: Any = None,
        labels: Any = None,
        **timing: Unpack[Timing],
    ) -> Any:
        """The states of `decode`."""
        work = _core.states if self._is_viterbi(None) else _likeliest_states
        return self._per_row(X, Roles(lengths, groups, labels, **timing), work, STATES)

    def _is_viterbi(self, algorithm: str | None) -> bool:
        algorithm = algorithm or self.algorithm
        if algorithm not in ("viterbi", "map"):
            raise ValueError(f"algorithm must be 'viterbi' or 'map', not {algorithm!r}")
        return algorithm == "viterbi"

    def sample(  # type: ignore[override]
        self, n_samples: int = 1, random_state: RandomState = None, currstate: int | None = None
    ) -> tuple[Any, Any]:
        """A new sequence, and its states. The first is `currstate`, if that is given."""
        fitted = self._current()
        if currstate is not None:
            first = np.arange(self.n_components) == whole("currstate", currstate, 0)
            if not first.any():
                raise ValueError(f"currstate: there is no state {currstate}")
            fitted = self._build(self._assigned() | {"initial": first})
        return self._sample(fitted, n_samples, random_state, None)

    def get_stationary_distribution(self) -> Array:
        """The share of its time that the chain spends in each state."""
        if not hasattr(self, "transitions_"):
            check_is_fitted(self)
        transitions = np.asarray(self.transitions_, np.float64)
        is_square = transitions.shape == (self.n_components,) * 2
        if not (is_square and (transitions >= 0).all() and np.allclose(transitions.sum(1), 1)):
            raise ValueError("transmat_ must have a row of probabilities for each state")
        values, vectors = np.linalg.eig(transitions.T)
        shares = vectors[:, values.real.argmax()].real
        return np.asarray(shares / shares.sum())


class GaussianPeer(WithViews, Peer):
    """What its classes of Gaussians share."""

    family = "gaussian"

    @property
    def covars_(self) -> Any:
        """The covariances in hmmlearn's shape. They are assigned in that of `covariance_type`."""
        self._apply_views()
        return self._view("covars_")

    @covars_.setter
    def covars_(self, covars: Any) -> None:
        self.covariances_ = self._from_view("covars_", np.array(covars, np.float64))
        self._views = None

    def _sizes(self, data: Dataset) -> tuple[int, int, str]:
        """K, D, and the structure of the covariances."""
        return self._form().states, len(data.layout.features), self._form().covariance

    def _read_scatter(self, prior: PeerPrior, option: str, data: Dataset) -> None:
        """Reads an option that has the shape of the covariances."""
        states, columns, form = self._sizes(data)
        if form == "spherical" and np.shape(getattr(self, option)) == (states,):
            values = prior.read(option, states)
            prior.add("squares", option, None if values is None else values[:, None])
        elif form in ("diag", "spherical"):
            prior.take("squares", option, states, columns)
        else:
            prior.take("scatter", option, states, columns, columns, least=-np.inf)

    def _to_view(self, name: str, covariances: Any) -> Array:
        """A whole matrix for each state."""
        stored = np.asarray(covariances, np.float64)
        if stored.ndim == 3:
            return np.array(stored)
        if structure_named(self.covariance_type) == "tied":
            return np.tile(stored, (self.n_components, 1, 1))
        return np.asarray(stored.reshape(len(stored), -1, 1) * np.eye(np.shape(self.means_)[1]))

    def _from_view(self, name: str, view: Array) -> Array:
        is_scalar = structure_named(self.covariance_type) == "spherical" and view.size == len(view)
        return view.flatten() if is_scalar else view.copy()

    def _last_used(self) -> Views:
        """hmmlearn stores no second form, so this one always follows `covariances_`."""
        return self._views or Views({}, {}, None)


class GaussianHMM(GaussianPeer):
    """An `HMM` of Gaussians, with the names and shapes of hmmlearn's class.

    `n_iter` is the most updates in a run, and `tol` the total of nats that may be left to gain.
    `n_init`, `prior`, `accelerate`, `search`, `temperature` and `n_jobs` are as in `Mixture`.

    The priors mean what they mean in hmmlearn, and those left unset give estep's weak prior.
    `min_covar` is the least variance. `covars_prior=0` alone asks for plain EM, with no prior and
    no acceleration, which gives hmmlearn's numbers. `implementation` has no effect.

    Examples
    --------
    >>> model = GaussianHMM(2)
    >>> model.startprob_, model.transmat_ = [1, 0], [[0.9, 0.1], [0.2, 0.8]]
    >>> model.means_, model.covars_ = [[0], [10]], [[1], [4]]
    >>> X, states = model.sample(2000, random_state=0)
    >>> GaussianHMM(2).fit(X, [1500, 500]).transmat_.round(1).tolist()
    [[0.9, 0.1], [0.2, 0.8]]
    """

    _letters = {"s": "initial", "t": "transitions", "m": "means", "c": "covariances"}

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "diag",
        min_covar: float | None = None,
        startprob_prior: Any = None,
        transmat_prior: Any = None,
        means_prior: Any = None,
        means_weight: Any = None,
        covars_prior: Any = None,
        covars_weight: Any = None,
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
        temperature: float = 1.0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _read_priors(self, prior: PeerPrior, data: Dataset) -> None:
        super()._read_priors(prior, data)
        states, columns, form = self._sizes(data)
        prior.take("floor", "min_covar")
        prior.take("mean_rows", "means_weight", states)
        means = prior.read("means_prior", states, columns, least=-np.inf)
        if "mean_rows" in prior.terms:
            prior.add("mean", "means_prior", np.zeros(()) if means is None else means)
        self._read_scatter(prior, "covars_prior", data)
        if (weight := prior.read("covars_weight", states)) is not None:
            used = 1 if form in ("diag", "spherical") else columns
            prior.add("scatter_rows", "covars_weight", np.maximum(weight - used, 0))


class GMMHMM(GaussianPeer):
    """An `HMM` whose states each emit a mixture of `n_mix` Gaussians, as in hmmlearn.

    The parameters are as in `GaussianHMM`. A "tied" fit has one covariance for all the components
    of all the states, where hmmlearn has one for each state.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(np.arange(800) // 40 % 2 * 20 + random.choice([0, 5], 800))[:, None]
    >>> GMMHMM(2, n_mix=2).fit(X).means_.round().astype(int)[..., 0].tolist()
    [[0, 5], [20, 25]]
    """

    _letters = GaussianHMM._letters | {"w": "component_weights"}

    def __init__(
        self,
        n_components: int = 1,
        n_mix: int = 1,
        min_covar: float | None = None,
        startprob_prior: Any = None,
        transmat_prior: Any = None,
        weights_prior: Any = None,
        means_prior: Any = None,
        means_weight: Any = None,
        covars_prior: Any = None,
        covars_weight: Any = None,
        algorithm: str = "viterbi",
        covariance_type: str = "diag",
        random_state: RandomState = None,
        n_iter: int = 1000,
        tol: float | None = None,
        verbose: int = False,
        params: str = "stmcw",
        init_params: str = "stmcw",
        implementation: str | None = None,
        *,
        n_init: int | None = None,
        prior: Prior = True,
        accelerate: bool = True,
        search: bool | str = True,
        temperature: float = 1.0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _read_priors(self, prior: PeerPrior, data: Dataset) -> None:
        super()._read_priors(prior, data)
        (states, columns, form), each = self._sizes(data), self._components()

        def read(option: str, *rest: int, least: float = 0.0) -> Array | None:
            """The two axes of the states and their components become one."""
            values = prior.read(option, states, each, *rest, least=least)
            if values is None or values.ndim <= len(rest):
                return values
            return np.broadcast_to(values, (states, each, *rest)).reshape(-1, *rest)

        prior.take("floor", "min_covar")
        if each > 1:
            self._read_dirichlet(prior, "component_counts", "weights_prior", states, each)
        prior.add("mean_rows", "means_weight", read("means_weight"))
        means = read("means_prior", columns, least=-np.inf)
        if "mean_rows" in prior.terms:
            prior.add("mean", "means_prior", np.zeros(()) if means is None else means)
        if np.array_equal(self.covars_prior, 0) and self.covars_weight is None:
            return
        if form in ("diag", "spherical"):
            # Here `covars_prior` is the shape of an inverse gamma, and `covars_weight` its scale.
            rest, shared = ((columns,), 1) if form == "diag" else ((), columns)
            if (shapes := read("covars_prior", *rest, least=-1 - shared / 2)) is not None:
                if rest and shapes.ndim and (shapes != shapes[..., :1]).any():
                    raise ValueError("covars_prior must be the same in every column")
                shapes = shapes[..., 0] if rest and shapes.ndim else shapes
                prior.add("scatter_rows", "covars_prior", 1 + 2 * (shapes + 1) / shared)
            if (scales := read("covars_weight", *rest)) is not None:
                scales = scales if rest else scales[..., None]
                prior.add("squares", "covars_weight", 2 * scales / shared)
        elif form == "tied":
            # hmmlearn has a covariance for each state, and their priors add up to that of estep's.
            scatter = prior.read("covars_prior", states, columns, columns, least=-np.inf)
            if scatter is not None:
                total = np.broadcast_to(scatter, (states, columns, columns)).sum(axis=0)
                prior.add("scatter", "covars_prior", total)
            extra = each + columns + 1
            if (weight := prior.read("covars_weight", states, least=-extra)) is not None:
                prior.add("scatter_rows", "covars_weight", states * (weight + extra).mean())
        else:
            scatter = read("covars_prior", columns, columns, least=-np.inf)
            prior.add("scatter", "covars_prior", scatter)
            if (weight := read("covars_weight", least=-columns - 2)) is not None:
                prior.add("scatter_rows", "covars_weight", weight + columns + 2)

    def _components(self) -> int:
        return whole("n_mix", self.n_mix, 1)

    def _form(self, start: Fitted | None = None) -> Form:
        """Assigned covariances that are tied only within each state are kept as full ones."""
        form = super()._form(start)
        is_loose = form.covariance == "tied" and np.ndim(getattr(self, "covariances_", ())) == 4
        return form._replace(covariance="full") if is_loose else form

    @property
    def weights_(self) -> Any:
        """The share of each component in its state."""
        return np.ones(self.means_.shape[:2]) if self.n_mix == 1 else self.component_weights_

    @weights_.setter
    def weights_(self, weights: Any) -> None:
        if self.n_mix > 1 or not np.array_equal(weights, np.ones((self.n_components, 1))):
            self.component_weights_ = weights

    def _to_view(self, name: str, covariances: Any) -> Array:
        """The shape of `covariance_type`, in which "tied" has a matrix for each state."""
        if structure_named(self.covariance_type) != "tied":
            return np.array(covariances, np.float64)
        shape = self.n_components, self.n_mix, *np.shape(covariances)[-2:]
        return np.array(np.broadcast_to(covariances, shape)[:, 0], np.float64)

    def _from_view(self, name: str, view: Array) -> Array:
        if structure_named(self.covariance_type) != "tied" or view.ndim != 3:
            return view.copy()
        is_shared = (view == view[0]).all()
        return np.array(view[0]) if is_shared else view[:, None].repeat(self.n_mix, axis=1)


class CategoricalHMM(Peer):
    """An `HMM` of one column of the codes 0, 1, .., as in hmmlearn. For text, use `HMM`.

    `n_features` is the number of codes; by default, up to the largest in X. The other parameters
    are as in `GaussianHMM`.

    Examples
    --------
    >>> X = np.array([0, 0, 1, 0, 0, 1, 0, 2, 2, 2, 2, 2])[:, None]
    >>> CategoricalHMM(2).fit(X).emissionprob_.shape
    (2, 3)
    """

    family = "categorical"
    _letters = {"s": "initial", "t": "transitions", "e": "probabilities"}
    emissionprob_ = _alias("probabilities")

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = None,
        transmat_prior: Any = None,
        *,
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
        n_init: int | None = None,
        prior: Prior = True,
        accelerate: bool = True,
        search: bool | str = True,
        temperature: float = 1.0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _read_priors(self, prior: PeerPrior, data: Dataset) -> None:
        super()._read_priors(prior, data)
        shape = self._form().states, len(data.layout.symbols_of(0))
        self._read_dirichlet(prior, "symbol_counts", "emissionprob_prior", *shape)

    def _alphabets(self, source: Input, columns: Sequence[int]) -> Sequence[Sequence[str]]:
        if len(columns) != 1:
            raise ValueError(f"X must have one column of codes, not {len(columns)}")
        if "e" not in self.init_params and np.ndim(getattr(self, "probabilities_", ())) == 2:
            count = np.shape(self.emissionprob_)[1]
        elif self.n_features is not None:
            count = whole("n_features", self.n_features, 1)
        else:
            ((symbols, _),) = source.census(columns)
            count = 1 + max((int(symbol) for symbol in symbols if symbol.isdecimal()), default=0)
        _symbols.require_few(count, source.cells.title(columns[0]))
        return [[str(code) for code in range(count)]]


class PoissonHMM(Peer):
    """An `HMM` of counts, as in hmmlearn. The parameters are as in `GaussianHMM`.

    Examples
    --------
    >>> X = np.array([1, 0, 2, 1, 14, 11, 12, 15, 2, 0])[:, None]
    >>> PoissonHMM(2).fit(X).lambdas_.round().tolist()
    [[1.0], [13.0]]
    """

    family = "poisson"
    _letters = {"s": "initial", "t": "transitions", "l": "rates"}
    lambdas_ = _alias("rates")

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = None,
        transmat_prior: Any = None,
        lambdas_prior: Any = None,
        lambdas_weight: Any = None,
        algorithm: str = "viterbi",
        random_state: RandomState = None,
        n_iter: int = 1000,
        tol: float | None = None,
        verbose: int = False,
        params: str = "stl",
        init_params: str = "stl",
        implementation: str | None = None,
        *,
        n_init: int | None = None,
        prior: Prior = True,
        accelerate: bool = True,
        search: bool | str = True,
        temperature: float = 1.0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _read_priors(self, prior: PeerPrior, data: Dataset) -> None:
        super()._read_priors(prior, data)
        shape = self._form().states, len(data.layout.features)
        prior.take("rate_counts", "lambdas_prior", *shape)
        prior.take("rate_rows", "lambdas_weight", *shape)


class MultinomialHMM(Peer):
    """An `HMM` whose rows share a total among the columns, as in hmmlearn.

    The likelihood takes each row's total from X, so `n_trials` only sets that of the samples of a
    model that has not been fitted. The other parameters are as in `GaussianHMM`.

    Examples
    --------
    >>> X = np.array([[5, 0], [4, 1], [5, 0], [1, 4], [0, 5], [1, 4]])
    >>> MultinomialHMM(2).fit(X).predict(X).tolist()
    [1, 1, 1, 0, 0, 0]
    """

    family = "multinomial"
    _letters = CategoricalHMM._letters
    emissionprob_ = _alias("probabilities")

    def __init__(
        self,
        n_components: int = 1,
        n_trials: Any = None,
        startprob_prior: Any = None,
        transmat_prior: Any = None,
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
        temperature: float = 1.0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _attributes(self) -> Values:
        """Until a fit gives each state its mean total, `n_trials` does."""
        fields = super()._attributes()
        if "probabilities" not in fields or "totals" in fields:
            return fields
        trials = 1 if self.n_trials is None else amount("n_trials", np.mean(self.n_trials))
        return fields | {"totals": np.full(self._form().states, trials)}

    def _start(self) -> Fitted | Values:
        start = super()._start()
        if isinstance(start, dict) and "probabilities" not in start:
            start.pop("totals", None)
        return start

    def _sample(
        self, fitted: Fitted, n_samples: int, random_state: RandomState, future: Any
    ) -> tuple[Any, Any]:
        if self.n_trials is None and not hasattr(self, "totals_"):
            raise ValueError("n_trials must be set, to give the total of each row")
        return super()._sample(fitted, n_samples, random_state, future)
