"""`ByGroup`: each group's results are those of its rows alone."""

import json
import pickle
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone

import estep
from support import ROOT, assert_same_bits, run

SHOPS = ["north", "east", "7"]
ignore_doubts = pytest.mark.filterwarnings("ignore::estep.FitWarning")


def panel(days: int = 60) -> pd.DataFrame:
    """Shops that differ in their scale, their step, their symbols and their levels. Their rows are
    mixed and out of order."""
    random, frames = np.random.default_rng(0), []
    for number, shop in enumerate(SHOPS):
        state = np.arange(2 * days) // 10 % 2
        columns = {
            "shop": shop,
            "till": np.repeat(["b", "a"], days),
            "day": np.tile(pd.date_range("2024-01-01", periods=days, freq=f"{number + 1}D"), 2),
            "sales": random.normal(10 + 5 * state) * 10**number,
            "visits": random.poisson(2 + 9 * state),
            "sky": random.choice(["sun", "fog", "rain", "hail"][number:], 2 * days),
            "area": random.choice(["x", "y", "z"][number % 2 :], 2 * days),
            "n": 1 + number * random.random(2 * days),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True).sample(frac=1, random_state=0)


def assert_has_rows(joined: Any, alone: Any, rows: Any) -> None:
    """Any columns that the group's model lacks must be empty."""
    if isinstance(alone, tuple):
        for part, expected in zip(joined, alone, strict=True):
            if not isinstance(expected, float):
                assert_has_rows(part, expected, rows)
    elif isinstance(alone, pd.DataFrame):
        pd.testing.assert_frame_equal(joined[rows][alone.columns], alone)
        assert joined[rows].drop(columns=alone.columns).isna().all(axis=None)
    elif isinstance(alone, pd.Series):
        pd.testing.assert_series_equal(joined[rows], alone)
    else:
        np.testing.assert_equal(joined[rows], alone)


TILLS = {"groups": "till"}
CASES = [
    (estep.Structural(inputs=["area"]), "till day sales area", TILLS),
    (estep.Structural("linear", 7), "till day sales", TILLS),
    (estep.LGSSM(1), "till day sales", TILLS),
    (estep.HMM(2, "mixed"), "till day sales sky", TILLS),
    (estep.HMM(2, "poisson", covariates=["area"]), "till day visits area", TILLS),
    (estep.GaussianHMM(2, tol=0.1), "sales", {}),
    (estep.CategoricalHMM(2), "visits", {}),
    (estep.GaussianMixture(2), "sales visits", {}),
    (estep.Mixture(2), "sales n", {"sample_weight": "n"}),
    (estep.Mixture(2, "poisson", init={"rates": [[2], [11]]}, fixed=["rates"]), "visits", {}),
    (estep.Mixture(2, "categorical", subject="till"), "till sky area", {}),
]
METHODS = "predict predict_proba decode smooth filter score_samples score_rows fill signal"


@ignore_doubts
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("estimator", "columns", "roles"), CASES)
def test_each_group_is_as_if_alone(estimator: Any, columns: str, roles: Any) -> None:
    X = panel()[["shop", *columns.split()]]
    model, bics = estep.ByGroup(estimator, "shop").fit(X, **roles), []
    assert set(model.estimators_) == set(SHOPS)
    assert all(hasattr(model, name) == hasattr(estimator, name) for name in METHODS.split())
    results = {name: getattr(model, name)(X) for name in METHODS.split() if hasattr(model, name)}
    for shop in SHOPS:
        rows = (X["shop"] == shop).to_numpy()
        part = X[rows].drop(columns="shop")
        alone = clone(estimator).fit(part, **roles)
        assert_same_bits(model.estimators_[shop], alone)
        assert model.estimators_[shop].log_likelihood_ == alone.log_likelihood_
        for name, result in results.items():
            assert_has_rows(result, getattr(alone, name)(part), rows)
        assert model.score(X[rows]) == alone.score(part)
        bics.append(alone.bic(part))
    assert model.bic(X) == pytest.approx(sum(bics))


@ignore_doubts
@pytest.mark.parametrize(("estimator", "columns", "roles"), CASES[:5])
def test_forecasts_are_those_of_each_group_alone(estimator: Any, columns: str, roles: Any) -> None:
    whole = panel()[["shop", *columns.split()]]
    is_past = whole.groupby("shop")["day"].rank(method="dense") <= 57
    X, future = whole[is_past], whole.drop(columns=["sales", "visits"], errors="ignore")
    model = estep.ByGroup(estimator, "shop").fit(X, **roles)
    ahead = model.forecast(X, 3, level=0.9, future=future if "area" in X else None)
    assert list(ahead.means.index.unique("shop")) == list(X["shop"].unique())
    for shop in SHOPS:
        part, later = (table[table["shop"] == shop].drop(columns="shop") for table in (X, future))
        alone = clone(estimator).fit(part, **roles)
        expected = alone.forecast(part, 3, level=0.9, future=later if "area" in X else None)
        for joined, wanted in zip(ahead, expected, strict=True):
            if wanted is not None:
                assert_has_rows(joined.loc[shop], wanted, slice(None))


@ignore_doubts
@pytest.mark.parametrize(("estimator", "columns", "roles"), CASES[:5])
def test_each_group_goes_on_from_its_fitted_rows(estimator: Any, columns: str, roles: Any) -> None:
    whole = panel()[["shop", *columns.split()]]
    is_past = whole.groupby("shop")["day"].rank(method="dense") <= 55
    X, later, future = whole[is_past], whole[~is_past], whole if "area" in whole else None
    model = pickle.loads(pickle.dumps(estep.ByGroup(estimator, "shop").fit(X, **roles)))
    ahead = model.forecast(X, 2, future=future).means
    pd.testing.assert_frame_equal(model.forecast(steps=2, future=future).means, ahead)
    if future is None:
        alone = model.estimators_["east"].forecast(steps=2).means
        assert_has_rows(ahead.loc["east"], alone, slice(None))
    assert model.score(later) == pytest.approx(model.score(whole) - model.score(X))
    densities = model.score_rows(whole).log_density[~is_past]
    pd.testing.assert_series_equal(model.score_rows(later).log_density, densities)


def test_groups_may_choose_different_components() -> None:
    random, months = np.random.default_rng(0), np.arange(72)
    seasonal = 100 + 2 * months + 20 * np.sin(months * np.pi / 6)
    sales = random.normal(np.r_[np.full(72, 100), seasonal])
    X = pd.DataFrame({"shop": np.repeat(["flat", "busy"], 72), "sales": sales})
    components = estep.ByGroup(estep.Structural("auto", 12), "shop").fit(X).predict(X)
    assert components["seasonal"].isna().equals(X["shop"] == "flat")
    assert components["level"].notna().all()


def test_a_group_that_fails_is_named_and_stops_no_other() -> None:
    X = panel()[["shop", "till", "day", "visits"]].reset_index(drop=True)
    X.loc[len(X)] = "west", "a", X["day"].min(), -3
    with pytest.warns(estep.FitWarning, match='1 of 4 groups could not be fitted: "west"'):
        model = estep.ByGroup(estep.HMM(2, "poisson"), "shop").fit(X, groups="till")
    assert model.failures_["west"].startswith("row 360, column 'visits'")
    with pytest.warns(estep.FitWarning, match='no result for 1 of 4 groups: "west"'):
        states, ahead, total = model.predict(X), model.forecast(X, 2).means, model.score(X)
    days = ahead.index.get_level_values("day")
    assert states.iloc[-1] == -1 and states.iloc[:-1].min() == 0 and total == model.score(X[:-1])
    assert ahead["visits"].isna().tolist() == days.isna().tolist() == [False] * 12 + [True] * 2

    bad = X[:-1].assign(visits=X["visits"].mask(X.index == 100, -1))
    with pytest.warns(estep.FitWarning, match="row 100, column 'visits'"):
        assert ((model.predict(bad) == -1) == (bad["shop"] == bad["shop"][100])).all()
    with pytest.raises(ValueError, match="group '.*': row 100"):
        model.score(bad)
    with pytest.raises(ValueError, match='no model for "south"'):
        model.predict(X.replace("west", "south"))
    with pytest.raises(ValueError, match="no group could be fitted"):
        clone(model).fit(X[-1:], groups="till")


def test_files_and_pickles_hold_every_group(tmp_path: Path) -> None:
    X = panel()[["shop", "till", "day", "sales", "area"]]
    model = estep.ByGroup(estep.Structural(inputs=["area"]), "shop").fit(X, groups="till")
    X.to_csv(tmp_path / "X.csv", index=False)
    model.save(tmp_path / "python.json")
    options = "--by shop --group till --time day --inputs area".split()
    run("fit", "structural", tmp_path / "X.csv", *options, "-o", tmp_path / "command.json")
    copies = [estep.load(tmp_path / f"{name}.json") for name in ("python", "command")]
    for other in [*copies, pickle.loads(pickle.dumps(model))]:
        assert other.summary() == model.summary()
        pd.testing.assert_frame_equal(other.predict(X), model.predict(X))
    assert_same_bits(clone(copies[0]).fit(X, groups="till").estimators_[7], model.estimators_["7"])
    scored = json.loads(run("score", tmp_path / "python.json", tmp_path / "X.csv", "--json"))
    assert scored["log_likelihood"] == pytest.approx(model.score(X))
    saved = estep.load(ROOT / "crates/estep/tests/format-3/by-group.json")
    assert list(saved.estimators_) == ["north", "east"] and list(saved.failures_) == ["west"]


def test_groups_may_be_in_any_kind_of_table(tmp_path: Path) -> None:
    X = panel().query("till == 'a'")[["day", "shop", "sales"]].sort_values("day")
    estimator = estep.Structural()
    expected = estep.ByGroup(estimator, "shop").fit(X).forecast(X, 2).means

    series = X.set_index(["shop", "day"])["sales"]
    model = estep.ByGroup(estimator, "shop").fit(series)
    pd.testing.assert_frame_equal(model.forecast(series, 2).means, expected)
    assert model.predict(series).index.equals(series.index)

    polars = pl.from_pandas(X)
    ahead = estep.ByGroup(estimator, "shop").fit(polars).forecast(polars, 2).means
    assert ahead.columns == ["shop", "day", "sales"] and ahead["day"].to_list() == [
        day for _, day in expected.index
    ]

    array = np.column_stack([X["sales"], pd.factorize(X["shop"])[0]])
    model = estep.ByGroup(estimator, 1).fit(array)
    np.testing.assert_equal(model.forecast(array, 2).means.ravel(), expected["sales"].to_numpy())
    model.save(tmp_path / "m.json")
    np.savetxt(tmp_path / "X.csv", array, "%.17g", ",")
    scored = json.loads(run("score", tmp_path / "m.json", tmp_path / "X.csv", "--json"))
    assert scored["log_likelihood"] == pytest.approx(model.score(array))


@ignore_doubts
@pytest.mark.parametrize("is_spread", [False, True])
def test_dask_gives_the_fits_of_whole_groups(is_spread: bool) -> None:
    # With no times, the order of a group's rows across the partitions matters.
    X = panel()[["shop", "sales", "sky"]].reset_index(drop=True)
    X.loc[len(X)] = "west", 1.0, None
    parts = [X[at : at + 70] for at in range(0, len(X), 70)]
    if not is_spread:
        parts = [part for _, part in X.groupby("shop", sort=False)]
    frame, X = dd.from_map(lambda at: parts[at], range(len(parts))), pd.concat(parts)
    model = estep.ByGroup(estep.HMM(2, "mixed"), "shop")
    local, spread = clone(model).fit(X), clone(model).fit(frame)
    assert list(spread.estimators_) == list(local.estimators_) and "west" in spread.failures_
    for shop in SHOPS:
        assert_same_bits(spread.estimators_[shop], local.estimators_[shop])
    assert spread.score(frame) == pytest.approx(local.score(X))
    ahead = [it.means.dropna(subset="sales") for it in (local.forecast(X), spread.forecast(frame))]
    pd.testing.assert_frame_equal(*ahead, check_like=True, check_dtype=False)
    if is_spread:
        with pytest.raises(ValueError, match="several partitions.*shuffle"):
            spread.predict(frame)
        mixture = estep.ByGroup(estep.Mixture(2, "mixed"), "shop").fit(frame)
        assert (mixture.predict(frame).compute() == mixture.predict(X)).all()
    else:
        states = frame.assign(state=spread.predict(frame)).compute()["state"]
        pd.testing.assert_series_equal(states, local.predict(X))
        fitted = spread.score_rows(frame).fitted.compute()
        pd.testing.assert_frame_equal(fitted, local.score_rows(X).fitted, check_like=True)


def test_what_makes_no_sense_is_refused() -> None:
    X = panel()[["shop", "sales"]]
    model = estep.ByGroup(estep.HMM(2), "shop")
    for message, wrong, table, roles in [
        ("no column 'store'", clone(model).set_params(by="store"), X, {}),
        ("one column", clone(model).set_params(by=["shop", "till"]), X, {}),
        ("no lengths", model, X, {"lengths": [len(X)]}),
        ("row 0, by: the id is missing", model, X.assign(shop=X["shop"].shift()), {}),
        ("warm_start", clone(model).set_params(estimator__warm_start=True), X, {}),
    ]:
        with pytest.raises(ValueError, match=message):
            wrong.fit(table, **roles)
    with pytest.raises(TypeError, match="takes no ByGroup"):
        estep.select(model, X, [1, 2])


@pytest.mark.parametrize("algorithm", ["viterbi", "map"])
def test_hmmlearn_decodes_each_group_even_if_one_is_impossible(algorithm: str) -> None:
    X = pd.DataFrame({"shop": np.repeat(["shut", "open"], 20), "visits": np.r_[[0] * 20, :20]})
    estimator = estep.PoissonHMM(2, algorithm=algorithm, prior=False)
    model, shut = estep.ByGroup(estimator, "shop").fit(X), (X["shop"] == "shut").to_numpy()
    score, states = clone(estimator).fit(X[~shut][["visits"]]).decode(X[~shut][["visits"]])
    assert model.decode(X[~shut])[0] == score
    X["visits"] += shut
    total, found = model.decode(X)
    assert total == -np.inf and found.tolist() == [-1] * 20 + states.tolist()
    assert (np.isnan(model.score_samples(X)[1]).all(axis=1) == shut).all()
