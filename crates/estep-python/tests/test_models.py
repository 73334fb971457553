"""What the models can do, against SciPy and against each other."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
import pytest
import sklearn.mixture
from numpy.testing import assert_allclose
from scipy import stats

import estep
from support import blobs, spells

STRUCTURES = ["full", "tied", "diag", "spherical"]


@pytest.mark.parametrize("structure", STRUCTURES)
def test_plain_em_gives_scikit_learns_numbers(structure: str) -> None:
    X = blobs() / [8, 3] + np.random.default_rng(1).normal(size=(300, 2))
    shapes = {"full": [np.eye(2)] * 3, "tied": np.eye(2), "diag": np.ones((3, 2))}
    options = {
        "covariance_type": structure,
        "weights_init": [0.2, 0.3, 0.5],
        "means_init": X[[0, 25, 50]],
        "precisions_init": np.array(shapes.get(structure, np.ones(3))) * 2,
    }
    ours = estep.GaussianMixture(3, reg_covar=0, tol=0, max_iter=5, **options).fit(X)
    with pytest.warns(UserWarning):
        theirs = sklearn.mixture.GaussianMixture(3, reg_covar=0, tol=0, max_iter=5, **options).fit(
            X
        )
    for name in "weights means covariances precisions precisions_cholesky lower_bounds".split():
        assert_allclose(getattr(ours, f"{name}_"), getattr(theirs, f"{name}_"), 1e-9, strict=True)
    for name in "predict predict_proba score_samples score aic bic".split():
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), 1e-8, strict=True)


def by_hand() -> estep.GaussianHMM:
    model = estep.GaussianHMM(2)
    model.startprob_, model.transmat_ = [0.6, 0.4], np.array([[0.7, 0.3], [0.2, 0.8]])
    model.means_, model.covars_ = [[0], [2]], [[1], [4]]
    return model


def test_an_hmm_agrees_with_a_sum_over_its_paths() -> None:
    model, X = by_hand(), np.array([[0.3], [2.5], [1.0], [-1.0], [4.0]])
    paths = np.array(list(itertools.product([0, 1], repeat=5)))
    joint = (
        stats.norm.pdf(X.T, 2 * paths, 1 + paths).prod(axis=1) * np.array([0.6, 0.4])[paths[:, 0]]
    )
    joint *= model.transmat_[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    assert model.score(X) == pytest.approx(np.log(joint.sum()))
    assert model.decode(X)[0] == pytest.approx(np.log(joint.max()))
    assert model.decode(X)[1].tolist() == paths[joint.argmax()].tolist()
    assert_allclose(model.predict_proba(X)[:, 1], joint @ paths / joint.sum())
    drawn = model.sample_posterior(X, n_draws=4000, random_state=0)
    assert_allclose(drawn.mean(axis=0), joint @ paths / joint.sum(), atol=0.03)
    assert_allclose(model.forecast(X).states[0], model.filter(X)[-1] @ model.transmat_)
    assert_allclose(model.get_stationary_distribution(), [0.4, 0.6])
    assert {model.sample(1, seed, currstate=1)[1][0] for seed in range(20)} == {1}


def test_a_change_in_place_is_used_and_checked() -> None:
    model, X = estep.GaussianHMM(3).fit(blobs()), blobs()
    before = model.score(X)
    model.means_ += 100
    assert model.score(X + 100) == pytest.approx(before) and not hasattr(model, "log_likelihood_")
    model.transmat_[0, 0] = 0.1
    with pytest.raises(ValueError, match="transitions: .*row 0 sum to"):
        model.score(X)
    model.transmat_ = np.eye(2)
    with pytest.raises(ValueError, match=r"transitions must have the shape \(3, 3\)"):
        model.score(X)


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("n_mix", [None, 1, 2])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_hmmlearns_attributes_rebuild_the_model(structure: str, n_mix: int | None) -> None:
    more = {} if n_mix is None else {"n_mix": n_mix}
    kind: Any = estep.GMMHMM if n_mix else estep.GaussianHMM
    X = blobs(columns=4)
    model = kind(3, covariance_type=structure, n_iter=5, **more).fit(X)
    shapes = {"full": (3, n_mix, 4, 4), "diag": (3, n_mix, 4), "spherical": (3, n_mix)}
    assert model.covars_.shape == shapes.get(structure if n_mix else "", (3, 4, 4))
    copy = kind(3, covariance_type=structure, **more)
    for name in ["startprob_", "transmat_", "means_", "covars_", *["weights_"][: len(more)]]:
        setattr(copy, name, getattr(model, name))
    assert copy.bic(X) == pytest.approx(model.bic(X), rel=1e-12)


def test_a_left_to_right_start_keeps_its_zeros() -> None:
    X = np.sort(blobs(columns=1), axis=0)[::-1]
    model = estep.GaussianHMM(3, init_params="mc", params="tmc")
    model.startprob_, model.transmat_ = [1, 0, 0], [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]
    model.fit(X)
    assert model.predict(X).tolist() == [0] * 100 + [1] * 100 + [2] * 100
    assert (np.tril(model.transmat_, -1) == 0).all() and model.transmat_[0, 0] > 0.98


def test_means_alone_are_a_start() -> None:
    means = 12.0 * np.random.default_rng(0).permutation(40)[:, None].repeat(2, axis=1)
    model = estep.GaussianMixture(40, means_init=means + 1).fit(blobs(4000, states=40))
    assert_allclose(model.means_, means, atol=0.4)


def test_labels_name_the_states() -> None:
    labels = np.where(np.arange(300) % 20 == 0, 2 - spells(), -1)
    frame = pd.DataFrame(blobs(), columns=["x", "y"]).assign(known=labels)
    assert (estep.Mixture(3).fit(frame, labels="known").predict(frame) == 2 - spells()).all()


@pytest.mark.parametrize(
    "model",
    [
        estep.GaussianMixture(init_params="random"),
        estep.GaussianHMM(implementation="log"),
        estep.GMMHMM(transmat_prior=0.5),
    ],
)
def test_an_option_with_no_meaning_here_is_not_ignored_in_silence(model: Any) -> None:
    with pytest.warns(estep.UnusedOptionWarning, match="has no effect"):
        model.fit(blobs())


@pytest.mark.parametrize("model", [estep.HMM(3), estep.LGSSM(2, max_iter=5, tol=0)])
def test_online_filtering_matches_the_batch(model: Any) -> None:
    X = blobs()
    X[7, 1] = np.nan
    live = model.fit(X).online()
    assert sum(live.observe(row) for row in X) == pytest.approx(model.score(X))
    batch = model.filter(X)
    assert_allclose(live.belief[-1], batch[-1][-1], atol=1e-9)
    assert_allclose(live.forecast(3).variances, model.forecast(X, 3).variances)
    with pytest.raises(ValueError, match="row 300, column 1"):
        live.observe([0, np.inf])


def test_inputs_drive_a_state_space_model() -> None:
    random = np.random.default_rng(0)
    dose = random.normal(size=500)
    frame = pd.DataFrame({"dose": dose, "y": 5 * dose + np.sin(np.arange(500) / 9)})
    frame["y"] += random.normal(scale=0.1, size=500)
    model = estep.LGSSM(1, inputs=["dose"], max_iter=50, tol=0).fit(frame)
    low, high = (model.forecast(frame, future=[level]).means["y"].item() for level in (0, 1))
    assert high - low == pytest.approx(5, abs=0.1)
    assert model.smooth(frame).means.equals(model.predict(frame))
    with pytest.raises(ValueError, match="future"):
        model.sample(3)


@pytest.mark.parametrize("family", estep.families())
@pytest.mark.parametrize("kind", [estep.Mixture, estep.HMM])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_family_of_the_registry_is_there(kind: Any, family: str) -> None:
    bits = np.random.default_rng(0).random((300, 4)) < 0.1 + 0.8 * spells(300, 2)[:, None]
    X = 0.25 + 0.5 * bits if family == "beta" else bits.astype(float)
    model = kind(2, family).fit(X)
    assert model.score(model.sample(50, random_state=0)[0]) < np.inf
    copy = kind(2, family, init=model._assigned(), max_iter=0).fit(X)
    assert copy.log_likelihood_ == pytest.approx(model.log_likelihood_, rel=1e-12)


def test_select_gives_the_table_and_the_best() -> None:
    frame = pd.DataFrame(blobs(), columns=["x", "y"])
    selection = estep.select(estep.GaussianHMM(), frame, range(1, 5), lengths=[100, 200])
    table, best = selection
    assert best.n_components == 3 and table["n_components"].tolist() == [1, 2, 3, 4]
    assert table["bic"].min() == pytest.approx(best.bic(frame, [100, 200]))
    assert "best" in repr(selection) and "Choosing K" in str(selection._repr_html_())


def test_select_tries_every_covariance_unless_one_is_named() -> None:
    X = blobs()
    table, best = estep.select(estep.Mixture(), X, range(1, 5))
    assert best.n_components == 3 and best.covariance_type == table["covariance_type"][2] != "full"
    assert (
        best.bic(X) == pytest.approx(table["bic"][2])
        and (table["icl"] >= table["bic"] - 1e-6).all()
    )
    full = estep.select(estep.GaussianMixture(), X, [3])
    assert full.best.covariance_type == "full" and full.best.bic(X) > best.bic(X)
    named = estep.select(estep.GaussianMixture(), X, [3], covariance_types="all").best
    assert named.covariance_type == best.covariance_type


@pytest.mark.parametrize(("code", "shape"), [("VVI", (3, 2)), ("EEE", (2, 2)), ("VEI", (3, 2, 2))])
def test_a_code_of_mclust_is_a_covariance_type(code: str, shape: tuple[int, ...]) -> None:
    model = estep.GaussianMixture(3, covariance_type=code).fit(blobs())
    assert model.covariances_.shape == model.precisions_cholesky_.shape == shape
    before, model.means_ = model.score(blobs()), model.means_ + 1e-9
    assert model.score(blobs()) == pytest.approx(before)


def test_amounts_and_angles_are_sampled_as_real_numbers() -> None:
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"step": random.gamma(2, 1, 200), "turn": random.vonmises(3, 2, 200)})
    drawn = estep.HMM(1, {"step": "gamma", "turn": "von-mises"}).fit(frame).sample(20)[0]
    assert (drawn % 1 != 0).all(axis=None)


@pytest.mark.filterwarnings("ignore::estep.FitWarning")
@pytest.mark.parametrize("kind", [estep.Mixture, estep.HMM])
@pytest.mark.parametrize("outliers", [[1e6], [-9999] * 3])
def test_gross_outliers_do_not_hide_the_clusters(kind: Any, outliers: list[float]) -> None:
    X = blobs()
    for seed in range(5):
        model = kind(4, random_state=seed).fit(np.r_[X, np.c_[outliers, outliers]])
        assert len(set(zip(model.predict(X), spells(), strict=True))) == 3
        assert len(set(model.predict(X))) == 3
