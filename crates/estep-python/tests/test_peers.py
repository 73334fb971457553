"""What programs that were written for scikit-learn and hmmlearn do with a model."""

import pickle
from typing import Any

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import estep
from support import blobs, spells

FORMS = ["full", "diag", "spherical", "tied"]
X = blobs() * (1 + spells()[:, None])


@pytest.mark.parametrize("form", FORMS[:3])
@pytest.mark.parametrize(
    "names",
    [
        ["covariances_"],
        ["precisions_cholesky_"],
        ["covariances_", "precisions_cholesky_"],
        ["precisions_cholesky_", "covariances_"],
        ["precisions_", "covariances_", "precisions_cholesky_"],
    ],
)
def test_sorting_the_components_changes_no_score(form: str, names: list[str]) -> None:
    model = estep.GaussianMixture(3, covariance_type=form).fit(X)
    score, covariances, precisions = (
        model.score(X),
        model.covariances_,
        clone(model).fit(X).precisions_,
    )
    for order in ([1, 2, 0], [1, 2, 0]):
        for name in ["weights_", "means_", *names]:
            setattr(model, name, getattr(model, name)[order])
        assert model.score(X) == pytest.approx(score, 1e-12)
    assert_allclose(model.covariances_, covariances[[2, 0, 1]])
    assert_allclose(model.precisions_, precisions[[2, 0, 1]])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("name", "factor"), [("precisions_cholesky_", 0.5), ("precisions_", 0.25)])
def test_precisions_may_be_edited_in_place(form: str, name: str, factor: float) -> None:
    edited, assigned = (estep.GaussianMixture(3, covariance_type=form).fit(X) for _ in range(2))
    held = getattr(edited, name)
    for _ in range(2):
        held *= factor
        assigned.covariances_ = 4 * assigned.covariances_
        assert pickle.loads(pickle.dumps(edited)).score(X) == pytest.approx(assigned.score(X))
        assert edited.score(X) == pytest.approx(assigned.score(X))
    assert_allclose(getattr(edited.fit(X), name), held / factor**2)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", [estep.GaussianHMM, estep.GMMHMM])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_covars_may_be_edited_in_place(kind: Any, form: str) -> None:
    more = {"n_mix": 2} if kind is estep.GMMHMM else {}
    edited, assigned = (kind(3, covariance_type=form, n_iter=3, **more).fit(X) for _ in range(2))
    edited.covars_[:] *= 4
    assigned.covariances_ = 4 * assigned.covariances_
    assert edited.score(X) == pytest.approx(assigned.score(X))
    edited.covariances_ *= 2
    assert_allclose(edited.covars_, 2 * assigned.covars_)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_one_state_of_a_tied_gmmhmm_may_be_edited() -> None:
    model = estep.GMMHMM(3, 2, covariance_type="tied", n_iter=3).fit(X)
    before = model.score(X)
    model.covars_[1] *= 4
    assert model.score(X) < before - 10
    assert_allclose(model.covars_[1], 4 * model.covars_[0])


@pytest.mark.parametrize("algorithm", ["viterbi", "map"])
def test_an_impossible_sequence_scores_minus_infinity(algorithm: str) -> None:
    model = estep.CategoricalHMM(2, algorithm=algorithm)
    model.startprob_, model.transmat_, model.emissionprob_ = [1, 0], np.eye(2), np.eye(2)
    rows = [[0], [1]]
    assert model.score(rows) == model.score_samples(rows)[0] == model.decode(rows)[0] == -np.inf
    assert model.bic(rows) == np.inf and model.score([[0], [0]]) == 0
    assert model.decode([np.array(rows)] * 3)[1].tolist() == [-1] * 6
    with pytest.raises(ValueError, match="row 1: .* probability zero"):
        model.predict(rows)
    with pytest.raises(ValueError, match="row 1"):
        model.score([[0], [0.5]])


def test_a_negative_tolerance_runs_every_update() -> None:
    assert estep.GaussianHMM(3, tol=-1, n_iter=30).fit(X).monitor_.iter == 30


def test_the_letters_of_other_classes_mean_nothing() -> None:
    plain = estep.GaussianHMM(3).fit(X)
    spare = estep.GaussianHMM(3, params="stmcw", init_params="stmcew").fit(X)
    assert spare.score(X) == plain.score(X)


def test_groups_are_routed_to_predict() -> None:
    model = estep.GaussianHMM(2)
    model.startprob_, model.transmat_ = [1, 0], [[0, 1], [1, 0]]
    model.means_, model.covars_ = [[0], [0]], [[1], [1]]
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(FunctionTransformer(), model.set_predict_request(groups=True))
        assert pipeline.predict(np.zeros((4, 1)), groups=[0, 0, 0, 1]).tolist() == [0, 1, 0, 0]


def test_the_stationary_distribution_needs_only_the_transitions() -> None:
    model = estep.GaussianHMM(2)
    with pytest.raises(NotFittedError):
        model.get_stationary_distribution()
    model.transmat_ = [[0.9, 0.1], [0.3, 0.7]]
    assert_allclose(model.get_stationary_distribution(), [0.75, 0.25])
    model.transmat_ = [[0.9, 0.2], [0.3, 0.7]]
    with pytest.raises(ValueError, match="transmat_"):
        model.get_stationary_distribution()


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_fitted_start_survives_a_grid_search(n_jobs: int) -> None:
    start, rows = estep.Mixture(3).fit(X), np.random.default_rng(0).permutation(X)
    model = estep.Mixture(3, fixed=["means"])
    search = GridSearchCV(model, {"init": [start]}, cv=2, error_score="raise", n_jobs=n_jobs)
    assert (search.fit(rows + 0.1).best_estimator_.means_ == start.means_).all()
    with pytest.raises(NotFittedError):
        clone(start).predict(X)


def test_a_start_with_every_field_is_a_model() -> None:
    frame = pd.DataFrame({"u": [1.0, 2.0], "y": [3.0, 5.0]})
    start: dict[str, Any] = {name: [[1]] for name in ["transition", "observation"]}
    start |= {name: [[1]] for name in ["transition_noise", "observation_noise"]}
    start |= {"initial_mean": [0], "initial_covariance": [[1]]}
    model = estep.LGSSM(1, init=start)
    assert_allclose(model.filter([3, 5]).means, [[1.5], [3.6]])
    model.set_params(init=start | {"observation_input": [[1]]}, inputs=["u"])
    assert_allclose(model.filter(frame).means, [[1.0], [2.2]])
    varying = estep.LGSSM(1, init=start, varying={"observation": [["u"]]})
    assert_allclose(varying.filter(frame).means, [[1.5], [1.5 + 6 / 7]])
    with pytest.raises(NotFittedError):
        estep.LGSSM(1, init={"transition": [[1]]}).filter([3, 5])


def test_a_notebook_shows_the_page_unless_text_is_asked_for() -> None:
    model = estep.GaussianMixture(3).fit(X)
    assert "&lt;svg" in model._repr_html_() and "&lt;svg" in model._repr_mimebundle_()["text/html"]
    with config_context(display="text"):
        assert list(model._repr_mimebundle_()) == ["text/plain"]
