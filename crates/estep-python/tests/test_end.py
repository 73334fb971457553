"""A fitted model goes on from the end of its data. The oracle is the same call on all the rows."""

import pickle
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

import estep
from estep import HMM, LGSSM, Structural
from support import blobs

QUICK: dict[str, Any] = {"max_iter": 5, "tol": 0, "n_init": 1, "search": False}
MODELS = [
    Structural("linear", 7, inputs=["price"], transform="log", **QUICK),
    LGSSM(2, **QUICK),
    HMM(2, lags=2, inputs=["price"], **QUICK),
    HMM(2, covariates=["price"], **QUICK),
    HMM(2, durations=True, **QUICK),
]


def shops() -> pd.DataFrame:
    """Sixty days of three shops in no order, with a few days absent."""
    random = np.random.default_rng(0)
    days, price = np.tile(np.arange(60), 3), random.normal(size=180)
    table = {
        "shop": np.repeat(["west", "north", "east"], 60),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
        "sales": 50 + 9 * (days // 9 % 2) + price + random.normal(size=180),
        "price": price,
    }
    return pd.DataFrame(table).drop([30, 35, 100]).sample(frac=1, random_state=0)


def assert_same(found: Any, expected: Any) -> None:
    for ours, theirs in zip(found, expected, strict=True):
        assert type(ours) is type(theirs)
        if isinstance(ours, pd.DataFrame):
            pd.testing.assert_frame_equal(ours, theirs)
        elif isinstance(ours, pl.DataFrame):
            assert ours.equals(theirs)
        elif ours is not None:
            np.testing.assert_allclose(ours, theirs, 1e-7, 1e-9)


@pytest.mark.filterwarnings("ignore:the fit leaves out")
@pytest.mark.parametrize("model", MODELS)
def test_forecasts_and_scores_go_on_from_the_fitted_rows(model: Any) -> None:
    frame = shops()
    is_past = frame["day"] < "2024-02-20"
    past, later = frame[is_past], frame[~is_past]
    model = clone(model).fit(past, groups="shop")
    options = {"level": 0.9, "future": later if model.inputs or model.covariates else None}
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert_same(each.forecast(steps=3, **options), model.forecast(past, 3, **options))

    # One shop resumes after a gap, one is new, and one is not scored.
    later = later[(later["shop"] != "west") | (later["day"] > "2024-02-22")].replace("east", "new")
    both = pd.concat([past, later])
    assert model.score(later) == pytest.approx(model.score(both) - model.score(past), 1e-9)
    expected = [part.loc[later.index] for part in model.score_rows(both)]
    for found, wanted in zip(model.score_rows(later), expected, strict=True):
        np.testing.assert_allclose(found, wanted, 1e-7)


@pytest.mark.parametrize(
    "form",
    [
        lambda y: y.to_numpy(),
        lambda y: y.to_period(),
        lambda y: y.tz_localize("Europe/Paris"),
        lambda y: pl.DataFrame({"month": y.index.date.tolist(), "y": y.to_numpy()}),
        lambda y: [y.to_numpy()[:20], y.to_numpy()[20:]],
    ],
)
def test_a_forecast_has_the_form_of_the_fitted_data(form: Any) -> None:
    months = pd.date_range("2020-01-31", periods=37, freq="ME")
    X = form(pd.Series(np.random.default_rng(0).normal(size=37), months, name="y"))
    model = pickle.loads(pickle.dumps(Structural().fit(X)))
    assert_same(model.forecast(steps=4), model.forecast(X, 4))


def test_cross_validation_prefers_the_true_season() -> None:
    random, months = np.random.default_rng(0), pd.period_range("2001-01", periods=84, freq="M")
    y = pd.Series(np.tile(random.normal(0, 3, 12), 7) + random.normal(size=84), months)
    folds = TimeSeriesSplit(3, test_size=6)
    none, true = (cross_val_score(Structural(season=s), y, cv=folds) for s in (None, 12))
    assert (true > none).all()


def test_other_rows_are_scored_as_a_new_sequence() -> None:
    y = pd.Series(blobs(90, 1)[:, 0], pd.date_range("2024-01-01", periods=90))
    model = LGSSM(1, **QUICK).fit(y[:60])
    for rows in (y[59:], y[:30]):
        assert model.score(rows) == model.score(np.asarray(rows))
    assert model.score(y[60:]) != model.score(y[60:].to_numpy())
    named = clone(model).fit(y[:60], groups=np.zeros(60, int))
    assert named.score(y[60:]) == named.score(y[60:].to_numpy())


def test_the_end_is_a_copy_and_serves_edited_parameters() -> None:
    y = blobs(50, 1)
    model, kept = Structural().fit(y), y.copy()
    y[:] = 0
    model.variances_["irregular"] += 50
    assert_same(model.forecast(steps=2), model.forecast(kept, 2))


def test_long_sequences_are_cut_only_if_the_model_forgets() -> None:
    X = blobs(2000)
    model = HMM(3, **QUICK).fit(X)
    assert_same(model.forecast(steps=2), model.forecast(X, 2))
    # The last state looks like the first, and only earlier rows tell them apart.
    given: dict[str, Any] = {"initial": [1, 0, 0], "rates": [[1], [20], [1]]}
    given["transitions"] = [[0.999, 0.001, 0], [0, 0.9, 0.1], [0, 0, 1]]
    stuck = HMM(3, "poisson", init=given, fixed=list(given)).fit(np.repeat([1, 20, 1], [9, 9, 600]))
    with pytest.raises(ValueError, match="keeps the last 512 rows .* depends on earlier ones"):
        stuck.forecast(steps=2)


def test_sparse_rows_and_labels_are_kept() -> None:
    counts, labels = np.round(np.abs(blobs(60)) / 9), np.where(np.arange(60) == 39, 0, -1)
    times = np.r_[:40, 42:62]
    parts = [
        {"X": sparse.csr_array(counts[rows]), "time": times[rows]}
        for rows in (slice(40), slice(40, None))
    ]
    model = HMM(2, "poisson", **QUICK).fit(**parts[0], labels=labels[:40])
    expected = model.score(counts, time=times, labels=labels)
    expected -= model.score(**parts[0], labels=labels[:40])
    assert model.score(**parts[1]) == pytest.approx(expected)


def test_a_model_without_its_end_asks_for_rows(tmp_path: Path) -> None:
    X = blobs()
    peer = estep.GaussianHMM(3).fit(X)
    assert_same(peer.forecast(steps=2), peer.forecast(X, 2))
    peer.save(tmp_path / "m.json")
    elsewhere = HMM(3, **QUICK).fit(da.from_array(X, 150), lengths=[150, 150])
    for model in (estep.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(peer)), elsewhere):
        with pytest.raises(ValueError, match="pass the rows that the forecast follows"):
            model.forecast(steps=2)
    with pytest.raises(TypeError, match="write steps=2"):
        peer.forecast(2)


def test_absent_inputs_that_move_the_state_are_asked_for() -> None:
    frame = shops().query("shop == 'east'").drop(columns="shop").sort_values("day")
    model = LGSSM(1, inputs=["price"], **QUICK).fit(frame[:40])
    expected = model.score(frame) - model.score(frame[:40])
    assert model.score(frame[40:]) == pytest.approx(expected)
    with pytest.raises(ValueError, match="X starts 3 steps after the fitted rows"):
        model.score(frame[42:])
