"""Each role means the same in a frame, on Dask, in a saved model and in the command."""

import io
import json
import pickle
from collections import namedtuple
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import estep
from support import assert_same_bits, run

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK: dict[str, Any] = {"n_init": 1, "search": False, "max_iter": 25}
DATED = {"groups": "shop", "time": "day"}


def shops(seed: int = 0) -> pd.DataFrame:
    """Two shops over 60 days, a few of which are blank."""
    random, step = np.random.default_rng(seed), np.arange(120) // 2
    price, hours = random.integers(1, 9, 120), random.uniform(0, 1, 120).round(3)
    mean = (30 * (step // 15 % 2) + 40 - 3 * price) * np.exp(hours)
    frame = pd.DataFrame(
        {
            "shop": ["north", "east"] * 60,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(step, "D"),
            "price": price,
            "area": random.choice(["town", "mall", "road"], 120),
            "hours": hours,
            "size": random.integers(1, 5, 120),
            "share": random.uniform(50, 90, 120).round(2),
            "sales": random.poisson(mean),
        }
    )
    is_blank = (random.random(120) < 0.1) & (step > 0) & (step < 59)
    for name in frame.columns[2:]:
        frame[name] = frame[name].mask(is_blank)
    return frame


#: An estimator, the keywords of its fit, and the same for the command.
ROLES = [
    (
        estep.Structural(season=7, inputs=["price"], drifting=["area"], **QUICK),
        DATED,
        "structural --season 7 --inputs price --drifting area",
    ),
    (
        estep.HMM(2, inputs=["area"], covariates=["price"], **QUICK),
        DATED,
        "gaussian-hmm -k 2 --inputs area --covariates price",
    ),
    (estep.HMM(2, "poisson", offset="hours", **QUICK), DATED, "poisson-hmm -k 2 --offset hours"),
    (estep.LGSSM(1, **QUICK), DATED, "lgssm -k 1"),
    (estep.Mixture(2, lags=1, **QUICK), {"time": "day"}, "gaussian-mixture -k 2 --lags 1"),
    (
        estep.Mixture(2, covariates=["area"], **QUICK),
        {"sample_weight": "size"},
        "gaussian-mixture -k 2 --covariates area",
    ),
    (estep.Mixture(2, "gamma", **QUICK), {"sample_weight": "share"}, "gamma-mixture -k 2"),
    (
        estep.Mixture(2, "negative-binomial", inputs=["price"], offset="hours", **QUICK),
        {"sampling_weights": "size"},
        "negative-binomial-mixture -k 2 --inputs price --offset hours",
    ),
]
FLAGS = {"groups": "--group", "time": "--time", "sample_weight": "--weights"}


def prepared(model: Any, roles: dict[str, str], seed: int) -> tuple[Any, list[str]]:
    """A frame, and those of its columns that the fit is to see."""
    frame = shops(seed)
    terms = [name for names in model._terms() for name in names]
    return frame if "groups" in roles else frame[::2], ["sales", *terms, *roles.values()]


def total(model: Any, X: Any) -> float:
    return float(model.n_parameters_ - model.aic(X) / 2)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("model", "roles", "arguments"), ROLES)
def test_a_saved_model_gives_the_answers_of_the_fitted_one(
    tmp_path: Path, model: Any, roles: dict[str, str], arguments: str, seed: int
) -> None:
    frame, columns = prepared(model, roles, seed)
    data, ours, theirs = (tmp_path / name for name in ("data.csv", "ours.json", "theirs.json"))
    model.fit(frame[columns], **roles).save(ours)
    frame.to_csv(data, index=False)
    kind, *options = arguments.split()
    for role, name in roles.items():
        options += [FLAGS.get(role, "--sampling-weights"), name]
    quick = "--restarts", 1, "--search", "none", "--iters", 25
    run("fit", kind, data, "--columns", "sales", *options, *quick, "-o", theirs)
    files = [json.loads(path.read_text()) for path in (ours, theirs)]
    for file in files:
        del file["fit"]["seconds"]
        file.pop("positions", None)
    assert files[0] == files[1]

    frame = frame.sample(frac=1, random_state=seed)
    frame.to_csv(data, index=False)
    expected = model.score_rows(frame).log_density
    for other in (model, estep.load(ours), estep.load(theirs), pickle.loads(pickle.dumps(model))):
        # Dates that are text, as they come from a file, serve as well.
        for X in (frame, pd.read_csv(data), pl.read_csv(data)):
            assert total(other, X) == approx(model.log_likelihood_)
            assert np.asarray(other.score_rows(X).log_density) == approx(
                expected.to_numpy(), nan_ok=True
            )
    assert json.loads(run("score", ours, data, "--json"))["log_likelihood"] == approx(
        model.log_likelihood_
    )
    rows = pd.read_csv(io.StringIO(run("score", ours, data, "--rows")))
    assert rows["log_density"].to_numpy() == approx(expected.to_numpy(), nan_ok=True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("model", "roles"), [case[:2] for case in ROLES[:5]])
def test_shuffling_or_dropping_blank_rows_changes_no_bit(
    model: Any, roles: dict[str, str], seed: int
) -> None:
    frame, columns = prepared(model, roles, seed)
    expected = pickle.loads(pickle.dumps(model.fit(frame[columns], **roles)))
    other = frame[columns].dropna().sample(frac=1, random_state=seed)
    assert_same_bits(model.fit(other, **roles), expected)
    assert model.predict(other).equals(expected.predict(frame).loc[other.index])


@pytest.mark.parametrize(("model", "roles"), [ROLES[index][:2] for index in (1, 2, 6, 7)])
def test_dask_reads_the_roles_alike(model: Any, roles: dict[str, str]) -> None:
    frame = shops().dropna().sample(frac=1, random_state=0)
    parts = [part[prepared(model, roles, 0)[1]] for _, part in frame.groupby("shop")]
    X, here = dd.from_map(lambda part: part, parts), pd.concat(parts)
    model = type(model)(**model.get_params() | {"max_iter": 500}).fit(here, **roles)
    again = type(model)(**model.get_params() | {"init": model, "max_iter": 0}).fit(X, **roles)
    assert again.log_likelihood_ == approx(model.log_likelihood_)
    assert (model.predict(X).compute() == model.predict(here)).all()
    fresh = type(model)(**model.get_params() | {"max_iter": 1}).fit(X, **roles)
    assert fresh._current().layout.core_names() == model._current().layout.core_names()
    name = "means" if hasattr(model, "means_") else "intercepts"
    errors = [model.standard_errors(rows)[name] for rows in (X, here)]
    assert errors[0] == approx(errors[1], rel=1e-4, nan_ok=True)


MONTHS = pd.date_range("2021-01-01", periods=24, freq="MS").delete(7)
BERLIN = {"tz": "Europe/Berlin", "end": "2024-03-31 01:00", "periods": 23}


@pytest.mark.parametrize(
    ("times", "following"),
    [
        (MONTHS, pd.Timestamp("2023-01-01")),
        (MONTHS + pd.offsets.MonthEnd(), pd.Timestamp("2023-01-31")),
        (MONTHS.to_period("M"), pd.Period("2023-01")),
        (pd.period_range(end="2022Q4", periods=23, freq="Q"), pd.Period("2023Q1")),
        (pd.bdate_range(end="2024-03-08", periods=23), pd.Timestamp("2024-03-11")),
        (pd.date_range(freq="h", **BERLIN), pd.Timestamp("2024-03-31 03:00+02:00")),
        (pd.date_range(freq="D", **BERLIN), pd.Timestamp("2024-04-01 01:00+02:00")),
        (pd.date_range("2024", freq="2500ms", periods=23), pd.Timestamp("2024-01-01 00:00:57.5")),
        (MONTHS.strftime("%b %Y"), "Jan 2023"),
        (MONTHS.year * 100 + MONTHS.month, 202301),
        (pd.Index(MONTHS.date), pd.Timestamp("2023-01-01")),
    ],
)
def test_forecasts_have_times_of_the_same_type(times: Any, following: Any) -> None:
    y = pd.Series(np.sin(np.arange(23.0)), times.rename("when"), name="y")[::-1]
    model = estep.Structural().fit(y.reset_index(), time="when")
    for X in (y, y.reset_index()):
        index = model.forecast(X, 2).means.index
        assert (index[0], index.name) == (following, "when")


def test_polars_has_its_dates_in_a_column() -> None:
    frame = pl.DataFrame({"month": MONTHS.date.tolist(), "y": np.sin(np.arange(23.0))}).reverse()
    model = estep.Structural().fit(frame)
    assert "a step of 1 month" in model.summary()
    means = model.forecast(frame, 1).means
    assert (means.schema["month"], str(means["month"][0])) == (pl.Date, "2023-01-01")


def test_the_step_may_be_named_and_the_peers_ignore_the_index() -> None:
    y = shops()[["day", "sales"]].dropna().set_index("day")
    with pytest.raises(ValueError, match=r'row 1, time: .*2024-01-01 .*groups.*step="row"'):
        estep.HMM(2).fit(y)
    plain = estep.HMM(2, **QUICK).fit(y.to_numpy())
    assert_same_bits(estep.HMM(2, **QUICK).fit(y, step="row"), plain)
    assert_same_bits(estep.GaussianHMM(2).fit(y), estep.GaussianHMM(2).fit(y.to_numpy()))
    assert estep.Mixture(2).fit(y.reset_index()).n_features_in_ == 1
    daily = y[~y.index.duplicated()]
    halves = estep.HMM(1).fit(daily, step=pd.Timedelta(hours=12))
    assert "rows            119" in halves.summary()


def test_the_future_is_matched_by_group_and_time() -> None:
    frame = shops()[["shop", "day", "price", "sales"]]
    model = estep.Structural(inputs=["price"]).fit(frame, groups="shop")
    days = pd.to_datetime(["2024-03-02", "2024-03-01"]).repeat(2)
    plans = pd.DataFrame({"day": days, "shop": ["east", "north"] * 2, "price": [1, 2, 4, 8]})
    means = model.forecast(frame, 2, future=pd.concat([frame, plans])).means
    assert means["shop"].tolist() == ["north", "north", "east", "east"]
    assert means.index.day.tolist() == [1, 2, 1, 2]
    assert np.diff(means["sales"])[::2] == approx(model.coefficients_ * [-6, -3])
    with pytest.raises(ValueError, match='future: .*no row of "east" for 2024-03-01'):
        model.forecast(frame, 2, future=plans.drop(2))


def test_an_online_filter_has_the_absent_steps_and_the_names() -> None:
    frame = shops()[::2][["sales", "area", "day"]].dropna()
    model = estep.HMM(2, covariates=["area"], **QUICK).fit(frame)
    expected = model.score_rows(frame).log_density.tolist()
    Row = namedtuple("Row", "day area sales")
    for rows in (
        frame.to_dict("records"),
        frame.set_index("day").itertuples(),
        (row for _, row in frame.set_index("day").iterrows()),
        pl.from_pandas(frame).iter_slices(1),
        map(Row, frame["day"], frame["area"], frame["sales"]),
    ):
        live = model.online()
        assert [live.observe(row) for row in rows] == approx(expected)
    with pytest.raises(ValueError, match="cannot be sorted"):
        live.observe(frame.iloc[3])


def test_factors_keep_the_order_of_their_categories_and_refuse_other_levels() -> None:
    frame = shops()[["sales", "area"]].dropna()
    frame["area"] = pd.Categorical(frame["area"], ["town", "pier", "road", "mall"])
    model, means = (
        estep.Mixture(1, inputs=["area"]).fit(frame),
        frame.groupby("area", observed=True).mean(),
    )
    assert model.coefficients_.ravel() == approx(means["sales"][1:] - means["sales"]["town"])
    with pytest.raises(ValueError, match="row 0, column 'area': the model has no level 'pier'"):
        model.score(frame.assign(area="pier"))


def test_text_may_be_formatted_numbers() -> None:
    frame = pd.DataFrame({"pay": ["$41,000", "$950.50", None], "code": ["1", "2", "1"]})
    assert estep.Mixture(1, "mixed").fit(frame).families_[0]["means"].item() == approx(20975.25)
    with pytest.raises(ValueError, match="row 0, column 'pay': .* thousands"):
        estep.Mixture(1, "mixed").fit(frame.assign(pay=["41,000", "38,500", None]))


def test_truth_values_stay_so_and_large_ids_stay_apart(tmp_path: Path) -> None:
    frame = pd.DataFrame({"x": [0.1, 0.2, 0.4, 0.3], "b": [True, None, True, False]})
    model = estep.Mixture(1, "mixed").fit(frame)
    assert model.fill(frame)["b"].tolist() == [True, True, True, False]
    assert model.score(frame.assign(b=["TRUE", "", "true", "FALSE"])) == model.score(frame)
    ids = [1, 2**63 + 1, 2**63 + 2, 1]
    assert "in 3 sequences" in estep.HMM(1).fit(frame["x"], groups=ids).summary()


@pytest.mark.parametrize(
    ("start", "model", "field"),
    [
        (estep.HMM(2), estep.HMM(2, covariates=["price"]), "transition_coefficients_"),
        (estep.Mixture(2, "poisson"), estep.Mixture(2, "poisson", offset="price"), "intercepts_"),
        (estep.Mixture(2, "mixed"), estep.Mixture(2, {"sales": "poisson"}), "families_"),
        (estep.LGSSM(1), estep.LGSSM(1, inputs=["price"]), "observation_input_"),
        (estep.Structural(), estep.Structural(inputs=["price"]), "coefficients_"),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_start_keeps_what_the_estimator_adds(start: Any, model: Any, field: str) -> None:
    frame = shops()[["price", "sales"]].dropna()
    model.set_params(init=start.fit(frame[["sales"]]), max_iter=20).fit(frame)
    assert hasattr(model, field)
    assert all(group["family"] == "poisson" for group in getattr(model, "families_", ()))


def test_trials_of_any_length_are_sequences() -> None:
    y = shops()["sales"].dropna().to_numpy()
    whole = estep.HMM(2, **QUICK).fit(y, lengths=[40, len(y) - 40])
    assert_same_bits(estep.HMM(2, **QUICK).fit([y[:40], y[40:]]), whole)
    assert whole.score([y[:40], y[40:80]]) == whole.score(y[:80], lengths=[40, 40])
    assert estep.HMM(1).fit(list(y[:40].reshape(20, 2))).n_features_in_ == 2


def test_pickles_of_the_release_open_and_are_saved_with_their_roles(tmp_path: Path) -> None:
    frame = shops()[["price", "sales", "shop"]].dropna()
    with Path(__file__).with_name("format-2.pickle").open("rb") as file:
        cases = pickle.load(file)
    assert len({type(model) for model, *_ in cases}) == 9
    for model, columns, expected in cases:
        X = frame if columns is None else frame[columns].to_numpy()
        model.save(tmp_path / "model.json")
        for reopened in (model, estep.load(tmp_path / "model.json")):
            assert reopened.score(X) == approx(expected)


def months() -> pd.DataFrame:
    """Four years with the newest month first, one of which is absent."""
    random, month = np.random.default_rng(0), pd.date_range("2019-01", periods=48, freq="MS")
    frame = pd.DataFrame({"month": month, "y": random.normal(size=48), "x": random.random(48)})
    return frame.drop(index=7)[::-1]


@pytest.mark.parametrize("keys", [[0, 1, 2], [2001, 2002, 2003], ["month", 0, 1]])
def test_a_frame_with_no_names_has_its_dates_as_the_time(keys: list[Any], tmp_path: Path) -> None:
    named = months()
    bare = named.set_axis(keys, axis=1)
    wanted = estep.HMM(2, inputs=["x"], **QUICK).fit(named)
    model = estep.HMM(2, inputs=[2], **QUICK).fit(bare)
    model.save(tmp_path / "model.json")
    coming = pd.DataFrame({"month": pd.to_datetime(["2023-02", "2023-01"]), "x": [5.0, 1.0]})
    ahead = wanted.forecast(named, 2, future=coming).means
    for found in (model, estep.load(tmp_path / "model.json")):
        assert isinstance(found, estep.HMM)
        assert found.score(bare) == wanted.score(named) == wanted.score(bare)
        mean = found.forecast(bare, 2, future=coming.set_axis([0, 1], axis=1)).means
        assert np.array_equal(mean, ahead) and list(mean.index) == list(ahead.index)
    plain = estep.HMM(2, **QUICK).fit(bare, time=named["month"])
    assert plain.score(bare) == approx(plain.log_likelihood_)
    assert estep.GaussianMixture(2, **QUICK).fit(bare).means_.shape == (2, 2)
    on_dask = dd.from_pandas(bare, npartitions=1)
    assert estep.HMM(2, **QUICK).fit(on_dask).log_likelihood_ == approx(plain.log_likelihood_)


def test_the_forecast_of_a_page_has_dates(tmp_path: Path) -> None:
    frame = months()[["month", "y"]]
    estep.HMM(2, **QUICK).fit(frame).report(tmp_path / "page.html", frame)
    page = (tmp_path / "page.html").read_text()
    assert ">2023-" in page and ">+" not in page
