"""Chosen priors and variational Bayes, beside the libraries whose options they take."""

import pickle
from pathlib import Path
from typing import Any

import dask.array as da
import hmmlearn.hmm
import hmmlearn.vhmm
import numpy as np
import pandas as pd
import pytest
import sklearn.mixture
from numpy.testing import assert_allclose
from sklearn.base import clone

import estep
from support import blobs, run, spells

FORMS = ["full", "tied", "diag", "spherical"]
X = blobs()
#: Clusters that overlap, so that every E-step matters.
CLOSE = X - 10.0 * spells()[:, None]
MEANS = np.array([[0.0, 0.5], [2.0, 2.0], [4.5, 4.0]])


def in_form(form: str, matrix: Any) -> Any:
    """One covariance for each of three states, in the shape that the peers give a form."""
    variances = np.diag(matrix)
    shapes = {"full": [matrix] * 3, "tied": matrix, "diag": [variances] * 3}
    return np.array(shapes.get(form, [variances.mean()] * 3))


def with_chain(model: Any) -> Any:
    model.startprob_, model.transmat_ = np.full(3, 1 / 3), 0.1 + 0.7 * np.eye(3)
    return model


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("form", FORMS)
def test_reg_covar_gives_the_updates_of_scikit_learn(form: str) -> None:
    start = {"weights_init": [0.3, 0.3, 0.4], "means_init": MEANS}
    start["precisions_init"] = in_form(form, np.eye(2))
    options: Any = {"covariance_type": form, "reg_covar": 0.4, "tol": 0, "max_iter": 7, **start}
    ours = estep.GaussianMixture(3, accelerate=False, **options).fit(CLOSE)
    theirs = sklearn.mixture.GaussianMixture(3, **options).fit(CLOSE)
    # The weak prior's pseudo-count of 0.001 is still on the weights.
    assert_allclose(ours.covariances_, theirs.covariances_, atol=1e-5)
    assert_allclose(ours.means_, theirs.means_, atol=1e-4)
    assert (np.diff(ours.trace_) > 0).all()


@pytest.mark.parametrize("form", FORMS)
def test_gaussian_priors_give_the_updates_of_hmmlearn(form: str) -> None:
    options: Any = {"startprob_prior": [2, 3, 4], "transmat_prior": 2 + 30 * np.eye(3)}
    options |= {
        "means_prior": MEANS[::-1],
        "means_weight": 5,
        "covars_prior": 7,
        "covars_weight": 9,
    }

    def fit(module: Any, **more: Any) -> Any:
        model = module.GaussianHMM(3, form, n_iter=5, tol=-1e9, init_params="", **options, **more)
        model.means_, model.covars_ = MEANS, in_form(form, np.eye(2))
        return with_chain(model).fit(CLOSE)

    options["startprob_prior"] = np.array(options["startprob_prior"])
    ours, theirs = fit(estep, accelerate=False), fit(hmmlearn.hmm)
    for name in ("startprob_", "transmat_", "means_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-9)
    assert_allclose(ours.covars_[0], theirs.covars_[0], rtol=1e-9)


@pytest.mark.parametrize("form", ["full", "diag", "spherical"])
def test_priors_on_components_reach_the_mode_of_hmmlearn(form: str) -> None:
    rows = np.r_[X, X + 40]
    options: Any = {"weights_prior": 20.0, "means_prior": 1.0, "means_weight": 0.01}
    options |= {"covars_prior": 3.0, "covars_weight": 6.0, "covariance_type": form}
    ours = estep.GMMHMM(2, 3, tol=1e-10, **options).fit(rows)
    theirs = hmmlearn.hmm.GMMHMM(2, 3, init_params="", n_iter=3, **options)
    for name in ("startprob_", "transmat_", "weights_", "means_", "covars_"):
        setattr(theirs, name, getattr(ours, name).copy())
    theirs.fit(rows)
    for name in ("weights_", "means_", "covars_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-4)


def test_missing_cells_get_no_second_ridge() -> None:
    gaps = np.where(np.arange(300)[:, None] % [1, 5] == 0, X, np.nan)
    model = estep.Mixture(covariance_type="diag", prior="ridge=50", tol=1e-14).fit(gaps)
    assert_allclose(model.covariances_[0], np.nanvar(gaps, axis=0) + 50, rtol=1e-4)


def test_one_outlier_does_not_set_the_scale_of_the_automatic_ridge() -> None:
    model = estep.Mixture(4, prior="auto").fit(np.r_[X, [[1e6, 1e6]]])
    assert len(set(model.predict(X))) == 3


def test_select_points_to_one_variational_fit() -> None:
    with pytest.raises(ValueError, match="fit the largest K"):
        estep.select(estep.Mixture(variational=True), X, range(1, 4))


def test_min_covar_is_the_least_variance() -> None:
    model = estep.GaussianHMM(3, min_covar=4.0).fit(X * [1, 5])
    assert_allclose(model.covariances_[:, 0], 4)
    assert (model.covariances_[:, 1] > 15).all()


def test_priors_on_counts_and_symbols() -> None:
    counts = np.array([[0], [1], [1], [2], [6]])
    model = estep.PoissonHMM(lambdas_prior=4, lambdas_weight=2).fit(counts)
    assert_allclose(model.lambdas_, [[2]])
    symbols = estep.CategoricalHMM(emissionprob_prior=[2, 3, 5]).fit(counts[:4])
    assert_allclose(symbols.emissionprob_, np.array([[2, 4, 5]]) / 11)


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        (estep.GaussianMixture(reg_covar=-1), "reg_covar must be finite and at least 0"),
        (estep.GaussianHMM(3, transmat_prior=np.ones((2, 2))), r"transmat_prior .* \(3, 3\)"),
        (estep.GaussianHMM(means_prior=np.nan), "means_prior must be finite"),
        (estep.GaussianHMM(1, "full", covars_prior=[[1, 2], [2, 1]]), "covars_prior: .*definite"),
        (estep.BayesianGaussianMixture(mean_prior=[1, 2, 3]), "mean_prior must fit"),
        (estep.BayesianGaussianMixture(degrees_of_freedom_prior=1), "freedom_prior .* above 1"),
        (estep.VariationalGaussianHMM(beta_prior=0), "beta_prior .* above 0"),
        (estep.GaussianMixture(reg_covar=1, prior="auto"), "leave the other priors unset"),
        (estep.Mixture(prior={"ridge": "much"}), "ridge must be a number"),
        (estep.Mixture(prior={"shrink": [1, 2]}), "shrink: it must be one number"),
        (estep.Mixture(prior="counts=-1"), "counts: -1.0"),
        (estep.Mixture().set_params(prior=0.1), "prior must be True"),
    ],
)
def test_a_bad_prior_is_named(model: Any, complaint: str) -> None:
    with pytest.raises(ValueError, match=complaint):
        model.fit(X)


@pytest.mark.parametrize("form", FORMS)
def test_the_variational_mixture_has_the_posterior_of_scikit_learn(form: str) -> None:
    rows = np.r_[X[spells() == 0], X[spells() == 1][:60], X[spells() == 2][:30]]
    options: Any = {"n_components": 3, "covariance_type": form, "tol": 1e-10, "reg_covar": 0.1}
    ours = estep.BayesianGaussianMixture(**options).fit(rows)
    # scikit-learn breaks its sticks in the components' order, so it needs the largest first.
    fits = (sklearn.mixture.BayesianGaussianMixture(random_state=i, **options) for i in range(99))
    theirs = next(fit for fit in fits if (np.diff(fit.fit(rows).means_[:, 0]) > 5).all())
    for name in vars(theirs).keys() - {"lower_bound_", "lower_bounds_", "n_iter_"}:
        if name.endswith("_"):
            assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=2e-3, err_msg=name)


def test_the_variational_hmms_have_the_bound_of_hmmlearn() -> None:
    codes = (CLOSE[:, :1] > [1, 3]).sum(axis=1, keepdims=True)
    gaussian: Any = {"scale_prior": np.array([2 * np.eye(2)] * 3), "means_prior": MEANS}
    gaussian |= {"beta_prior": np.full(3, 0.5), "dof_prior": np.full(3, 4.0)}
    cases: list[Any] = [
        ("VariationalGaussianHMM", CLOSE, gaussian, "means beta dof scale", np.log(2 * np.pi)),
        ("VariationalCategoricalHMM", codes, {"emissionprob_prior": 0.8}, "emissionprob", 0),
    ]
    for name, rows, options, fields, constant in cases:
        ours = getattr(estep, name)(3, tol=1e-11, **options).fit(rows)
        theirs = getattr(hmmlearn.vhmm, name)(3, init_params="", n_iter=1)
        for field in ["startprob", "transmat", *fields.split()]:
            prior = options["scale_prior"] if field == "scale" else getattr(ours, f"{field}_prior_")
            setattr(theirs, f"{field}_prior_", prior)
            setattr(theirs, f"{field}_posterior_", getattr(ours, f"{field}_posterior_").copy())
        theirs.fit(rows)
        assert_allclose(theirs.transmat_posterior_, ours.transmat_posterior_, atol=1e-4)
        # hmmlearn leaves out the densities' constant.
        assert_allclose(theirs.monitor_.history[0] - constant * len(rows), ours.trace_[-1])


def test_a_multinomial_hmm_needs_only_its_probabilities() -> None:
    model = with_chain(estep.MultinomialHMM(3, n_trials=9))
    model.emissionprob_ = 0.05 + 0.85 * np.eye(3)
    rows, states = model.sample(500, random_state=0)
    assert (rows.sum(axis=1) == 9).all()
    found = model.fit(rows).fit(rows).predict(rows)
    assert (model.emissionprob_.argmax(axis=1)[found] == states).mean() > 0.99


MODELS = [
    estep.GaussianMixture(3, reg_covar=0.3),
    estep.BayesianGaussianMixture(5),
    estep.VariationalGaussianHMM(5),
    estep.Mixture(5, variational=True),
    estep.HMM(3, prior="auto"),
]


@pytest.mark.parametrize("model", MODELS)
def test_the_prior_and_the_posterior_are_kept(model: Any, tmp_path: Path) -> None:
    model = clone(model).fit(X)
    model.save(tmp_path / "model.json")
    for copy in (estep.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert copy.score(X) == model.score(X)
        np.testing.assert_equal(copy.prior_, model.prior_)
        if model.variational:
            assert repr(copy.credible_intervals()) == repr(model.credible_intervals())
            assert "3 of 5" in copy.summary()
        assert_allclose(clone(copy).fit(X).score(X), model.score(X), rtol=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_dask_and_groups_give_the_same_fit(model: Any) -> None:
    parts: Any = {"lengths": [150, 150]} if isinstance(model, estep.HMM) else {}
    here = clone(model).fit(X, **parts)
    there = clone(model).fit(da.from_array(X, chunks=(150, 2)), **parts)
    assert_allclose(there.trace_[-1], here.trace_[-1], rtol=1e-6)
    frame = pd.DataFrame(np.r_[X, 3 * X], columns=["x", "y"]).assign(site=np.repeat([1, 2], 300))
    first = estep.ByGroup(model, by="site").fit(frame).estimators_["1"]
    np.testing.assert_equal(first.prior_, clone(model).fit(X).prior_)


def test_the_command_gives_the_same_posterior(tmp_path: Path) -> None:
    np.savetxt(tmp_path / "x.csv", X, delimiter=",")
    options = ["-k", 6, "--variational", "--prior", "sticks=2", "-o", tmp_path / "model.json"]
    summary = run("fit", "gaussian-mixture", tmp_path / "x.csv", *options)
    model = estep.Mixture(6, variational=True, prior="sticks=2").fit(X)
    assert "3 of 6" in summary and "BIC" not in summary
    assert repr(model.credible_intervals()) in summary
    assert_allclose(estep.load(tmp_path / "model.json").means_, model.means_)


def test_a_fit_by_maximum_likelihood_reports_no_prior() -> None:
    for prior in (True, False):
        assert estep.Mixture(1, prior=prior).fit(np.arange(40.0)[:, None]).prior_ is prior
