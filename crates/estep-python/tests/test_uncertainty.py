"""Standard errors against the Hessians of likelihoods that are written here, and the bootstrap."""

from collections.abc import Callable
from itertools import combinations_with_replacement, product
from typing import Any

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

import estep
from support import Array, blobs, fields, visits

QUICK: dict[str, Any] = {"n_init": 2, "search": False}
SHARES = [[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]]
#: The distribution of a row in one state, and the true fields.
LAWS: dict[str, tuple[Callable[..., Any], dict[str, Any]]] = {
    "gaussian": (
        lambda means, covariances: stats.norm(means, covariances[0] ** 0.5),
        {"means": [[0], [4]], "covariances": [[[1]], [[2]]]},
    ),
    "student": (
        lambda means, scales, degrees_of_freedom: stats.t(
            degrees_of_freedom, means, scales[0] ** 0.5
        ),
        {"means": [[0], [7]], "scales": [[[1]], [[2]]], "degrees_of_freedom": [3, 3]},
    ),
    "gamma": (
        lambda means, shapes: stats.gamma(shapes, scale=means / shapes),
        {"means": [[1], [8]], "shapes": [[3], [6]]},
    ),
    "beta": (
        lambda means, precisions: stats.beta(means * precisions, (1 - means) * precisions),
        {"means": [[0.2], [0.7]], "precisions": [[12], [20]]},
    ),
    "von-mises": (
        lambda directions, concentrations: stats.vonmises(concentrations, directions),
        {"directions": [[-1], [1.5]], "concentrations": [[3], [6]]},
    ),
    "bernoulli": (
        lambda probabilities: stats.bernoulli(probabilities),
        {"probabilities": [[0.2] * 4, [0.8] * 4]},
    ),
    "poisson": (lambda rates: stats.poisson(rates), {"rates": [[2], [9]]}),
    "negative-binomial": (
        lambda means, shapes: stats.nbinom(shapes, shapes / (shapes + means)),
        {"means": [[2, 3], [30, 20]], "shapes": [[2, 2], [4, 4]]},
    ),
    "multinomial": (
        lambda probabilities, totals: stats.multinomial(8, probabilities),
        {"probabilities": SHARES, "totals": [8, 8]},
    ),
    "categorical": (
        lambda probabilities: stats.rv_discrete(values=(range(3), probabilities)),
        {"probabilities": SHARES},
    ),
}


def hessian_errors(log_likelihood: Callable[[Array], float], at: Array, steps: Array) -> Any:
    hessian, moves = np.zeros((len(at), len(at))), np.diag(steps)
    for i, j in combinations_with_replacement(range(len(at)), 2):
        corners = product((1, -1), repeat=2)
        total = sum(a * b * log_likelihood(at + a * moves[i] + b * moves[j]) for a, b in corners)
        hessian[i, j] = hessian[j, i] = total / (4 * steps[i] * steps[j])
    return np.sqrt(np.diag(np.linalg.inv(-hessian)))


@pytest.mark.parametrize("kind", [estep.Mixture, estep.HMM])
@pytest.mark.parametrize("family", [name for name in estep.families() if name in LAWS])
@pytest.mark.filterwarnings("ignore:the model has 5 free parameters")
def test_each_family_agrees_with_scipy(family: str, kind: Any) -> None:
    (law, truth), is_hmm = LAWS[family], kind is estep.HMM
    links = {"initial": [0.5, 0.5], "transitions": [[0.95, 0.05], [0.1, 0.9]]}
    start = kind(2, family=family)
    for name, values in (truth | (links if is_hmm else {"weights": [0.4, 0.6]})).items():
        setattr(start, f"{name}_", np.array(values, float))
    X = start.sample(600, random_state=0)[0]
    # A mixture of one column of symbols is not identified without some labels.
    labels = np.where(np.arange(600) % 3 == 0, start.sample(600, random_state=0)[1], -1)
    roles = {"lengths": [30] * 20} if is_hmm else {"labels": labels}
    model = kind(2, family=family, init=start, tol=1e-12).fit(X, **roles)
    errors, fitted = model.standard_errors(X, **roles), fields(model)
    simplices = {"weights", *links} | ({"probabilities"} if family != "bernoulli" else set())
    free = [
        (name, index)
        for name in fitted.keys() - {"totals"}
        for index in np.ndindex(fitted[name].shape)
        if name not in simplices or index[-1] > 0
    ]

    def log_likelihood(values: Array) -> float:
        trial = {name: array.copy() for name, array in fitted.items()}
        for (name, index), value in zip(free, values, strict=True):
            trial[name][index] = value
        for name in simplices & trial.keys():
            trial[name][..., 0] = 1 - trial[name][..., 1:].sum(-1)
        laws = [law(**{name: trial[name][k] for name in truth}) for k in range(2)]
        each = [(one.pmf if hasattr(one, "pmf") else one.pdf)(X.astype(float)) for one in laws]
        densities = np.stack([one.reshape(600, -1).prod(1) for one in each], 1)
        if not is_hmm:
            is_possible = (labels[:, None] < 0) | (labels[:, None] == np.arange(2))
            return float(np.log((densities * is_possible) @ trial["weights"]).sum())
        forward = trial["initial"] * densities[::30]
        for row in range(1, 30):
            forward = forward @ trial["transitions"] * densities[row::30]
        return float(np.log(forward.sum(1)).sum())

    at, found = (
        np.array([values[name][index] for name, index in free]) for values in (fitted, errors)
    )
    assert_allclose(found, hessian_errors(log_likelihood, at, 1e-3 * found), rtol=2e-3)


def test_state_space_models_agree_with_one_dense_gaussian() -> None:
    random, rows = np.random.default_rng(0), np.arange(150)
    y = np.cumsum(random.normal(size=150)) + random.normal(size=150)

    def of_changes(values: Array) -> float:
        column = [2 * values[0] + values[1], -values[0], *[0] * 147]
        return float(stats.multivariate_normal(cov=linalg.toeplitz(column)).logpdf(np.diff(y)))

    level = estep.Structural().fit(y)
    at, found = (
        np.array([*values.values()])
        for values in (level.variances_, level.standard_errors(y)["variances"])
    )
    assert_allclose(found, hessian_errors(of_changes, at, 1e-3 * found), rtol=2e-3)

    def of_rows(values: Array) -> float:
        paths = np.tril(values[0] ** np.abs(rows[:, None] - rows))
        states = paths * [1, *[values[1]] * 149] @ paths.T
        return float(stats.multivariate_normal(cov=states + values[2] * np.eye(150)).logpdf(y))

    free = {"transition": [[0.9]], "transition_noise": [[1]], "observation_noise": [[1]]}
    held = {"observation": [[1]], "initial_mean": [0], "initial_covariance": [[1]]}
    model = estep.LGSSM(1, init=free | held, fixed=[*held]).fit(y)
    errors = model.standard_errors(y)
    at, found = (
        np.array([values[name].item() for name in free]) for values in (fields(model), errors)
    )
    assert_allclose(found, hessian_errors(of_rows, at, 1e-3 * found), rtol=2e-3)
    assert errors.reasons["observation"].tolist() == [["fixed"]]


def test_results_have_the_shapes_of_the_attributes() -> None:
    X = visits()
    model = estep.Mixture(2, family="mixed", **QUICK).fit(X.drop(columns="id"))
    errors = model.standard_errors(X.drop(columns="id"))
    for group_errors, group in zip(errors["families"], model.families_, strict=True):
        assert {name: np.shape(one) for name, one in group_errors.items()} == {
            name: np.shape(one) for name, one in group.items()
        }
    assert "from the observed information" in repr(errors)
    for form in ("spherical", "tied", "EEI"):
        model = estep.Mixture(3, covariance_type=form, **QUICK).fit(blobs())
        found = model.standard_errors(blobs())["covariances"]
        assert np.array_equal(np.isnan(found), model.covariances_ == 0)


def test_dask_gives_the_errors_of_the_whole() -> None:
    X, lengths = blobs(), [100] * 3
    model = estep.HMM(3, **QUICK).fit(X, lengths=lengths)
    here = model.standard_errors(X, lengths=lengths)
    there = model.standard_errors(da.from_array(X, (100, 2)), lengths=lengths)
    for name in here:
        assert_allclose(there[name], here[name], rtol=1e-6)
    assert there.reasons["transitions"][0].tolist() == ["", "", "boundary"]
    with pytest.raises(TypeError, match="in memory"):
        model.bootstrap(da.from_array(X, (100, 2)), lengths=lengths)


def test_the_bootstrap_gives_intervals_and_tests() -> None:
    X = blobs(100, 1, 2)
    model = estep.Mixture(2, **QUICK).fit(X)
    found = model.bootstrap(X, 199, random_state=1)
    assert (found.lower["means"] < model.means_).all() and (
        model.means_ < found.upper["means"]
    ).all()
    assert_allclose(found.deviations["means"], model.standard_errors(X)["means"], rtol=0.2)
    alone = model.set_params(n_jobs=1).bootstrap(X, 199, random_state=1)
    np.testing.assert_equal(alone.lower, found.lower)
    assert repr(model.bootstrap(X, 199, random_state=2)) != repr(found)

    table, _ = estep.select(model.set_params(covariance_type="full"), X, range(1, 4), bootstrap=99)
    assert (
        table["p_value"][0] == 0.01 and table["p_value"][1] > 0.05 and np.isnan(table["p_value"][2])
    )
