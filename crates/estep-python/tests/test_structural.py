"""Structural models, and the state-space model's ties, diffuse states and varying matrices."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import estep
from estep import LGSSM, Structural


def shop(rows: int = 96) -> pd.DataFrame:
    random = np.random.default_rng(0)
    price, rain, t = random.normal(size=rows), random.normal(size=rows), np.arange(rows)
    sales = t / 4 + 5 * (t % 12 == 11) - 2 * price + rain * t / rows + random.normal(0, 0.2, rows)
    index = pd.period_range("2001-01", periods=rows, freq="M")
    return pd.DataFrame({"rain": rain, "sales": sales, "price": price}, index=index)


def test_components_add_up_and_survive_a_file(tmp_path: Path) -> None:
    frame = shop()
    model = Structural("linear", 12, inputs=["price"], drifting=["rain"]).fit(frame)
    assert model.converged_ and model.coefficients_ == pytest.approx([-2], abs=0.1)
    means, variances = model.smooth(frame)
    added = means[["level", "seasonal", "regression", "irregular"]].sum(axis=1)
    pd.testing.assert_series_equal(added, frame["sales"], check_names=False)
    assert np.isinf(model.filter(frame).variances.iloc[0, 0]) and np.isfinite(variances).all(
        axis=None
    )

    model.save(tmp_path / "m.json")
    loaded = estep.load(tmp_path / "m.json")
    for other in (loaded, pickle.loads(pickle.dumps(model)), clone(loaded).fit(frame)):
        pd.testing.assert_frame_equal(other.predict(frame), means)


def test_a_variance_can_be_held_or_assigned() -> None:
    sales = shop()["sales"]
    held = Structural("linear", init={"variances": {"level": 0.5}}, fixed=["variances.level"])
    assert held.fit(sales).variances_["level"] == 0.5 and held.n_parameters_ == 2
    before = held.score(sales)
    held.variances_["irregular"] *= 2
    assert held.score(sales) < before
    with pytest.raises(ValueError, match="variances.slope is to be held"):
        held.set_params(fixed=["variances.slope"]).fit(sales)


def test_a_state_space_model_by_hand_is_the_structural_one(tmp_path: Path) -> None:
    frame = shop()[["sales", "rain"]]
    start: dict[str, Any] = dict.fromkeys(["transition", "transition_noise"], np.eye(2))
    start |= {"observation": [[1, 0]], "observation_noise": [[1]], "diffuse": [1, 1]}
    start |= {"initial_mean": [0, 0], "initial_covariance": np.zeros((2, 2))}
    fixed = ["transition", "transition_noise.off-diagonal"]
    model = LGSSM(2, varying={"observation": [[None, "rain"]]}, init=start, fixed=fixed).fit(frame)
    named = Structural(drifting=["rain"]).fit(frame)
    assert model.log_likelihood_ == pytest.approx(named.log_likelihood_, abs=1e-4)
    assert model.n_parameters_ == named.n_parameters_ == 3

    model.save(tmp_path / "m.json")
    expected = named.predict(frame)[["level", "drift_0"]]
    np.testing.assert_allclose(estep.load(tmp_path / "m.json").predict(frame), expected, atol=0.01)


def test_what_the_rows_do_not_determine_is_said() -> None:
    week = np.random.default_rng(0).normal(100, 1, 70)
    week[5::7] = np.nan
    model = Structural(season=7).fit(week)
    with pytest.warns(estep.FitWarning, match="do not determine step 6,"):
        means = model.forecast(week, 7).means
    assert np.isnan(means[:, 0]).tolist() == [step == 5 for step in range(7)]
    with pytest.raises(ValueError, match="no value is left to score"):
        model.score(week[:7])


def test_a_season_that_the_data_do_not_cover_has_few_harmonics() -> None:
    days = np.random.default_rng(0).normal(100, 1, 400)
    model = Structural(season=365.25, warm_start=True)
    with pytest.warns(estep.FitWarning, match="245 rows do not cover the season of 365.25"):
        model.fit(days[:245])
    assert model.harmonics_ == {"seasonal": 1}
    assert abs(model.forecast(days[:245], 30).means[-1, 0] - 100) < 5
    assert model.fit(days).harmonics_ == {"seasonal": 1}
    assert clone(model).fit(days).harmonics_ == {"seasonal": 12}


def test_a_chosen_model_is_like_any_other(tmp_path: Path) -> None:
    noise = np.random.default_rng(0).normal(0, 0.02, 64)
    y = np.exp(3 + np.arange(64) / 10 + noise)
    model = Structural("auto", 4, transform="auto").fit(y[:60])
    assert (model.trend_, model.transform_) == ("steady", "log") and not hasattr(model, "periods_")
    ahead = model.forecast(y[:60], 4, level=0.99)
    assert ((ahead.lower[:, 0] < y[60:]) & (y[60:] < ahead.upper[:, 0])).all()

    model.save(tmp_path / "m.json")
    loaded, again = estep.load(tmp_path / "m.json"), clone(model).set_params(init=model).fit(y[:60])
    for other in (loaded, pickle.loads(pickle.dumps(model)), clone(loaded).fit(y[:60]), again):
        np.testing.assert_allclose(other.forecast(y[:60], 4, level=0.99).upper, ahead.upper, 1e-4)
    gappy = np.where(np.arange(64) == 30, np.nan, y)
    assert model.fill(gappy)[30, 0] == pytest.approx(np.exp(6), rel=0.02)
    with pytest.raises(ValueError, match="row 2, column 0: a model of the logarithm needs"):
        model.score([1.0, 2.0, 0.0])
    with pytest.raises(ValueError, match="trend: auto needs a fit from scratch"):
        Structural("auto", init={"variances": {"level": 1}}).fit(y)


def test_a_pipeline_does_not_take_it_for_a_transformer() -> None:
    pipeline = make_pipeline(StandardScaler(), Structural()).set_output(transform="pandas")
    assert pipeline.fit(shop()[["sales"]])[-1].converged_


def test_a_damped_forecast_levels_off() -> None:
    given = {"variances": {"irregular": 0.01, "level": 0.01, "slope": 1}, "damping": {"slope": 0.5}}
    y = np.arange(20.0) ** 2
    model = Structural("damped", init=given, fixed=["variances", "damping"]).fit(y)
    changes = np.diff(model.forecast(y, 5).means[:, 0])
    np.testing.assert_allclose(changes[1:] / changes[:-1], 0.5)
