"""Plain maximum-likelihood EM in each Python library.

Each function takes the data as [sequence, row, column], a model file and a number of updates. It
does what should not be timed, such as compiling, and returns the job: the updates, and then the
log-likelihood of the result.
"""

import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.hidden_markov_model import hmm_filter, hmm_two_filter_smoother
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn.mixture import GaussianMixture
from statsmodels.tsa.statespace import kalman_smoother

from workloads import ModelFile

Array = NDArray[np.float64]
Job = Callable[[], float]

jax.config.update("jax_enable_x64", True)
warnings.filterwarnings("ignore", message=".*did not converge.*")


def scikit_learn(data: Array, start: ModelFile, updates: int) -> Job:
    rows, precisions = data[0], np.linalg.inv(start["covariances"])
    if start["covariance"] == "diag":
        precisions = np.einsum("kii->ki", precisions)
    given = {"weights_init": start["weights"], "means_init": start["means"]}
    model = GaussianMixture(len(precisions), precisions_init=precisions, **given)
    model.set_params(covariance_type=start["covariance"], max_iter=updates, tol=0, reg_covar=0)
    # fit() ends with a scoring pass but drops its result, so a second one is kept off the clock.
    log_likelihood = float(model.fit(rows).score(rows) * len(rows))

    def job() -> float:
        model.fit(rows)
        return log_likelihood

    return job


def scipy_sparse(data: Array, start: ModelFile, updates: int) -> Job:
    ones = sparse.csr_array(data[0])

    def log_joint(weights: Array, p: Array) -> Any:
        return ones @ special.logit(p).T + np.log1p(-p).sum(axis=1) + np.log(weights)

    def job() -> float:
        weights, p = np.array(start["weights"]), np.array(start["probabilities"])
        for _ in range(updates):
            shares = special.softmax(log_joint(weights, p), axis=1)
            weights, p = shares.mean(axis=0), (ones.T @ shares / shares.sum(axis=0)).T
        return float(special.logsumexp(log_joint(weights, p), axis=1).sum())

    return job


def hmmlearn(data: Array, start: ModelFile, updates: int) -> Job:
    rows, lengths = data.reshape(-1, data.shape[2]), [len(sequence) for sequence in data]

    def job() -> float:
        if "symbols" in start:
            model, x = CategoricalHMM(len(start["initial"])), rows.astype(int)
            model.emissionprob_ = np.array(start["probabilities"])
        else:
            one_column = rows.shape[1] == 1
            kind = "diag" if one_column else "full"
            model, x = GaussianHMM(len(start["initial"]), kind, covars_prior=0), rows
            model.covars_weight, model.means_ = 0, np.array(start["means"])
            covariances = np.array(start["covariances"])
            model.covars_ = covariances[:, 0] if one_column else covariances
        model.startprob_, model.transmat_ = map(np.array, (start["initial"], start["transitions"]))
        model.init_params, model.implementation = "", "scaling"
        model.n_iter = model.monitor_.n_iter = updates
        model.monitor_.tol = -np.inf
        return float(model.fit(x, lengths).score(x, lengths))

    return job


def dynamax(data: Array, start: ModelFile, updates: int) -> Job:
    """dynamax's inference, compiled together with an M-step that has no prior."""

    def log_densities(model: Any, x: Any) -> Any:
        if "probabilities" in model:
            return jnp.log(model["probabilities"]).T[x[..., 0].astype(int)]
        density = jax.vmap(jax.scipy.stats.multivariate_normal.logpdf, (None, 0, 0), -1)
        flat = density(x.reshape(-1, x.shape[2]), model["means"], model["covariances"])
        return flat.reshape(*x.shape[:2], -1)

    def infer(algorithm: Any, model: Any, x: Any) -> Any:
        each = jax.vmap(algorithm, (None, None, 0))
        return each(model["initial"], model["transitions"], log_densities(model, x))

    def update(model: Any, x: Any) -> Any:
        posterior = infer(hmm_two_filter_smoother, model, x)
        counts, rows = posterior.trans_probs.sum(0), x.reshape(-1, x.shape[2])
        shares = posterior.smoothed_probs.reshape(len(rows), -1)
        shares /= shares.sum(0)
        chain = {"initial": posterior.initial_probs.mean(0)}
        chain["transitions"] = counts / counts.sum(1, keepdims=True)
        if "probabilities" in model:
            indicators = jax.nn.one_hot(rows[:, 0].astype(int), len(start["symbols"]))
            return chain | {"probabilities": shares.T @ indicators}
        means = shares.T @ rows
        squares = jnp.einsum("nk,ni,nj->kij", shares, rows, rows)
        return chain | {"means": means, "covariances": squares - jax.vmap(jnp.outer)(means, means)}

    def fit(model: Any, x: Any) -> Any:
        model = jax.lax.fori_loop(0, updates, lambda _, model: update(model, x), model)
        return infer(hmm_filter, model, x).marginal_loglik.sum()

    fields = {"initial", "transitions", "means", "covariances", "probabilities"} & set(start)
    arguments = {name: jnp.array(start[name]) for name in fields}, jnp.array(data)
    compiled = jax.jit(fit).lower(*arguments).compile()
    return lambda: float(compiled(*arguments))


def statsmodels(data: Array, start: ModelFile, updates: int) -> Job:
    """statsmodels has no EM for this model, so its smoother feeds an M-step in NumPy."""
    present = ~np.isnan(data[0, :, 0])
    y, k = data[0, present], len(start["initial_mean"])
    model = kalman_smoother.KalmanSmoother(y.shape[1], k, selection=np.eye(k))
    model.bind(data[0].copy())
    model.set_smoother_output(0, smoother_state=True, smoother_state_cov=True)
    model.smoother_state_autocov = True
    model.filter_collapsed = y.shape[1] > 2 * k
    names = ["transition", "state_cov", "design", "obs_cov"]

    def load(a: Array, q: Array, c: Array, r: Array, mean: Array, covariance: Array) -> None:
        for name, matrix in zip(names, (a, (q + q.T) / 2, c, (r + r.T) / 2), strict=True):
            model[name] = matrix
        model.initialize_known(mean.copy(), (covariance + covariance.T) / 2)

    def regress(xx: Array, yx: Array, yy: Array, rows: int) -> tuple[Any, Any]:
        weights = np.linalg.solve(xx, yx.T).T
        return weights, (yy - weights @ yx.T) / rows

    def job() -> float:
        fields = "transition transition_noise observation observation_noise".split()
        load(*(np.array(start[name]) for name in [*fields, "initial_mean", "initial_covariance"]))
        for _ in range(updates):
            # The underscored calls skip copying every array into a results object.
            model._filter()
            smoothed = model._smooth()
            z, v = np.asarray(smoothed.smoothed_state), np.asarray(smoothed.smoothed_state_cov)
            lagged = np.asarray(smoothed.smoothed_state_autocov)[..., :-1].sum(axis=2)
            total = z @ z.T + v.sum(axis=2)

            def without(rows: Any, z: Array = z, v: Array = v, total: Array = total) -> Any:
                return total - z[:, rows] @ z[:, rows].T - v[..., rows].sum(axis=2)

            cross = z[:, 1:] @ z[:, :-1].T + lagged
            dynamics = regress(without([-1]), cross, without([0]), z.shape[1] - 1)
            sensors = regress(without(~present), (z[:, present] @ y).T, y.T @ y, len(y))
            load(*dynamics, *sensors, z[:, 0], v[..., 0])
        return float(model.loglike())

    return job


PEERS: dict[str, dict[str, Callable[[Array, ModelFile, int], Job]]] = {
    "gaussian-mixture": {"scikit-learn": scikit_learn},
    "bernoulli-mixture": {"SciPy sparse": scipy_sparse},
    "gaussian-hmm": {"hmmlearn": hmmlearn, "dynamax": dynamax},
    "categorical-hmm": {"hmmlearn": hmmlearn, "dynamax": dynamax},
    "lgssm": {"statsmodels": statsmodels},
}
