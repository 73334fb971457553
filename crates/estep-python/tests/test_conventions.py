"""scikit-learn's conventions."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import estep
from support import assert_same_bits, blobs, spells

ALL = [
    estep.Mixture,
    estep.GaussianMixture,
    estep.HMM,
    estep.GaussianHMM,
    estep.GMMHMM,
    estep.LGSSM,
]


def expected_failures(estimator: Any) -> dict[str, str]:
    in_order, vector = "rows depend on those around them", "a vector is a series"
    return (
        {
            "check_methods_sample_order_invariance": in_order,
            "check_methods_subset_invariance": in_order,
            "check_fit1d": vector,
        }
        if isinstance(estimator, estep.HMM | estep.LGSSM)
        else {}
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@estimator_checks.parametrize_with_checks(  # type: ignore[untyped-decorator]
    [
        estep.GaussianMixture(),
        estep.BayesianGaussianMixture(),
        estep.Mixture(family="mixed"),
        estep.HMM(),
        estep.LGSSM(max_iter=5),
    ],
    expected_failed_checks=expected_failures,
)
def test_check_estimator(estimator: Any, check: Any) -> None:
    check(estimator)


def test_gaussian_mixture_is_as_strict_about_names() -> None:
    check = estimator_checks.check_dataframe_column_names_consistency
    check("GaussianMixture", estep.GaussianMixture())


@pytest.mark.parametrize("kind", ALL)
def test_nothing_works_before_a_fit(kind: Any) -> None:
    for method, arguments in {"score": [blobs()], "sample": [], "summary": []}.items():
        with pytest.raises(NotFittedError):
            getattr(kind(), method)(*arguments)


def test_a_parallel_grid_search_of_a_pipeline_finds_the_clusters() -> None:
    X = np.random.default_rng(0).permutation(blobs())
    pipeline = make_pipeline(StandardScaler(), estep.GaussianMixture())
    search = GridSearchCV(pipeline, {"gaussianmixture__n_components": [1, 2, 3]}, cv=2, n_jobs=2)
    assert search.fit(X).best_params_ == {"gaussianmixture__n_components": 3}


def test_a_pickle_keeps_bits_and_fixed_fields_but_few_rows() -> None:
    X = blobs(6000)
    model = estep.HMM(3, init={"initial": [0.5, 0.25, 0.25]}, fixed=["initial"]).fit(X)
    stored = pickle.dumps(model)
    copy = pickle.loads(stored)
    assert len(stored) < X.nbytes / 5
    assert_same_bits(copy, model)
    assert (copy.bic(X), copy.summary()) == (model.bic(X), model.summary())
    assert copy.n_parameters_ == estep.HMM(3).fit(X).n_parameters_ - 2


def test_a_clone_keeps_the_fit_of_its_start() -> None:
    start = estep.Mixture(3).fit(blobs())
    model = clone(estep.Mixture(3, init=start, fixed=["means"])).fit(blobs() + 0.1)
    assert (model.means_ == start.means_).all()


def test_weights_repeat_rows() -> None:
    X, weights = blobs(), np.arange(300) % 3
    weighted = estep.GaussianMixture(3, prior=False).fit(X, sample_weight=weights)
    repeated = estep.GaussianMixture(3, prior=False).fit(X.repeat(weights, axis=0))
    np.testing.assert_allclose(weighted.covariances_, repeated.covariances_, rtol=1e-9)
    assert weighted.bic(X, weights) == pytest.approx(repeated.bic(X.repeat(weights, axis=0)))


def test_random_state_may_be_a_seed_or_a_generator() -> None:
    model = estep.GaussianMixture(3).fit(blobs())

    def draw(random_state: Any) -> float:
        return float(model.set_params(random_state=random_state).sample()[0][0, 0])

    assert draw(1) == draw(1) != draw(2)
    assert draw(None) != draw(None)
    for make in (np.random.RandomState, np.random.default_rng):
        shared = make(0)
        assert draw(shared) == draw(make(0)) != draw(shared)


def test_trouble_is_a_warning_at_the_callers_line() -> None:
    with pytest.warns(ConvergenceWarning, match="after 2 updates") as caught:
        model = estep.GaussianMixture(2, max_iter=2).fit(blobs(states=1))
    assert not model.converged_ and caught[0].filename == __file__
    frame = pd.DataFrame({"x": blobs()[:, 0], "flat": np.where(spells() == 0, 1, blobs()[:, 1])})
    with pytest.warns(estep.FitWarning, match="state 0 has collapsed in column flat"):
        estep.GaussianMixture(3).fit(frame)


@pytest.mark.parametrize(
    "option",
    [
        {"n_components": 0},
        {"n_components": 5000},
        {"n_components": 2.5},
        {"family": "gausian"},
        {"covariance_type": "round"},
        {"tol": -1},
        {"max_iter": None},
        {"n_init": 0},
        {"n_jobs": 0},
        {"prior": "strong"},
        {"random_state": -1},
        {"init": 3},
    ],
)
def test_a_bad_option_is_named(option: dict[str, Any]) -> None:
    with pytest.raises(ValueError, match=next(iter(option))):
        estep.Mixture(**option).fit(blobs())


def test_a_fit_shows_itself(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    frame = pd.DataFrame(blobs(12_000), columns=["<b>x", "y"])
    model = estep.GaussianMixture(3, verbose=1)
    assert "<svg" not in model._repr_html_()
    model.fit(frame)
    assert "converged after" in capsys.readouterr().out
    assert repr(model.summary()).startswith("gaussian-mixture with 3 components\n")
    assert "&lt;svg" in model._repr_mimebundle_()["text/html"]
    model.report(tmp_path / "fit.html")
    page = (tmp_path / "fit.html").read_text("utf-8")
    assert "10000 of the 12000 rows" in page and "<svg" in page and "<b>x" not in page
    with pytest.raises(ValueError, match="pass X"):
        pickle.loads(pickle.dumps(model)).report(tmp_path / "other.html")
    assert [path.name for path in tmp_path.iterdir()] == ["fit.html"]


def test_a_page_has_the_dates_of_its_rows(tmp_path: Path) -> None:
    days = pd.date_range("2020-01-01", periods=200, name="day")
    frame = pd.DataFrame(blobs(200), columns=["x", "y"], index=days)
    model = estep.HMM(2).fit(frame)
    for X, time in [(frame, days), (frame.reset_index(), "day")]:
        model.report(tmp_path / "fit.html", X, time=time)
        page = (tmp_path / "fit.html").read_text("utf-8")
        assert all(part in page for part in [">2020-01-01<", ">day<", "Quantile plot", "Forecast"])
    with pytest.raises(ValueError, match="time has the shape"):
        model.report(tmp_path / "fit.html", frame, time=days[1:])
