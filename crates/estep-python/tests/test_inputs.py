"""Every form of the same data gives the same fit, and bad data say where they are."""

import tracemalloc
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pytest

import estep
from support import assert_same_bits, blobs, spells, visits

WHOLE = blobs().round() + 5
GAPS = np.where(np.arange(600).reshape(300, 2) % 17 == 0, np.nan, WHOLE)
NONES = [[None if np.isnan(cell) else int(cell) for cell in row] for row in GAPS]
FAMILY = {"spend": "gaussian", "count": "poisson", "plan": "categorical"}


@pytest.mark.parametrize(
    ("X", "plain"),
    [
        (np.asfortranarray(WHOLE), WHOLE),
        (WHOLE[::-1].repeat(2, axis=1)[::-1, ::2], WHOLE),
        (np.frombuffer(b"-" + WHOLE.tobytes(), offset=1).reshape(300, 2), WHOLE),
        *[(WHOLE.astype(dtype), WHOLE) for dtype in ("f2", "f4", ">f8", "i2", "u1", object)],
        (NONES, GAPS),
        (np.ma.array(WHOLE.astype(int), mask=np.isnan(GAPS)), GAPS),
        (pd.DataFrame(GAPS), GAPS),
        (pd.DataFrame(NONES, dtype="Int32"), GAPS),
        (pd.DataFrame(NONES, dtype="Int32").to_numpy(), GAPS),
        (pd.DataFrame(NONES, dtype="int64[pyarrow]"), GAPS),
        (pl.DataFrame(NONES, orient="row"), GAPS),
    ],
)
def test_every_form_gives_the_same_bits(X: Any, plain: Any) -> None:
    assert_same_bits(estep.Mixture(3).fit(X), estep.Mixture(3).fit(plain))


def test_c_ordered_floats_are_not_copied() -> None:
    X = blobs(400_000, 4)
    tracemalloc.start()
    estep.GaussianMixture(1).fit(X).score(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3


def test_text_is_the_same_in_every_library() -> None:
    frame = visits().drop(columns="id")
    model = estep.Mixture(2, "mixed").fit(frame)
    assert model.symbols_ == [[], [], ["free", "paid"]]
    assert [group["family"] for group in model.families_] == ["gaussian", "categorical"]
    unused = pd.CategoricalDtype(["unused", "paid", "free"])
    polars = pl.from_pandas(frame)
    for other in [
        frame.astype({"plan": unused}),
        frame.astype({"plan": object}),
        frame.to_numpy().tolist(),
        polars,
        polars.cast({"plan": pl.Categorical}),
    ]:
        assert_same_bits(estep.Mixture(2, "mixed").fit(other), model)


def test_a_frame_gives_frames_with_its_index() -> None:
    frame = visits()
    model = estep.HMM(2, FAMILY).fit(frame, groups="id")
    assert model.feature_names_in_.tolist() == ["spend", "count", "plan"]
    states, shares = model.predict(frame), model.filter(frame)
    assert states.index.equals(frame.index) and shares.index.equals(frame.index)
    assert states.tolist() == spells(300, 2).tolist() and list(shares) == ["p_0", "p_1"]
    assert (
        model.predict_proba(pl.from_pandas(frame.reset_index()))
        .to_pandas()
        .equals(model.predict_proba(frame[frame.columns[::-1]]).reset_index(drop=True))
    )
    ahead = model.forecast(frame, steps=2).means
    assert list(ahead) == ["id", "spend", "count", "plan=free", "plan=paid"]
    assert ahead["id"].tolist() == list("ccaabb")
    drawn = model.sample(50, random_state=0)[0]
    assert set(drawn["plan"]) == {"free", "paid"} and drawn["count"].dtype == np.int64
    assert type(estep.GaussianHMM().fit(frame[["spend"]]).predict(frame)) is np.ndarray


def test_groups_gather_their_rows() -> None:
    frame = visits().reset_index(drop=True)
    gathered = pd.concat([frame[frame["id"] == name] for name in "cab"]).drop(columns="id")
    by_id = estep.HMM(2, FAMILY).fit(frame, groups="id")
    assert_same_bits(by_id, estep.HMM(2, FAMILY).fit(gathered, lengths=[100] * 3))
    assert by_id.filter(frame).loc[gathered.index].equals(by_id.filter(gathered, [100] * 3))
    paths = by_id.sample_posterior(frame, n_draws=2)
    assert paths.tolist() == [spells(300, 2).tolist()] * 2


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("spend", np.inf, "row 40, column 'spend'"),
        ("spend", "n/k", "row 40, column 'spend': 'n/k' is not a number"),
        ("spend", {}, "row 40, column 'spend'"),
        ("count", 2.5, "row 40, column 'count'"),
        ("plan", "gold", "row 40, column 'plan': the model has no symbol 'gold'"),
        ("id", None, "row 40, groups: the id is missing"),
    ],
)
def test_a_bad_cell_is_found(column: str, cell: Any, message: str) -> None:
    model, frame = estep.HMM(2, FAMILY).fit(visits(), groups="id"), visits().astype(object)
    frame.at[frame.index[40], column] = cell
    with pytest.raises(ValueError, match=message):
        model.predict(frame)


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"lengths": [100, 100]}, "add up to 200, but X has 300"),
        ({"lengths": [301, -1]}, "sequence 1 cannot have -1 rows"),
        ({"y": [100, 200]}, "lengths="),
        ({"groups": "id"}, "there is no column 'id'"),
        ({"groups": [1, 2]}, "X has 300 rows"),
        ({"labels": [0.5] * 300}, "row 0, labels"),
        ({"labels": [-1] * 299 + [3]}, "row 299, labels"),
    ],
)
def test_a_bad_role_is_refused(roles: dict[str, Any], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        estep.HMM(3).fit(blobs(), **roles)


def test_ids_and_dates_are_no_features() -> None:
    with pytest.raises(ValueError, match="column 'id' has 300 different symbols"):
        estep.Mixture(2, "mixed").fit(visits().assign(id=[f"u{row}" for row in range(300)]))
    dated = visits().reset_index()
    assert "index" not in estep.Mixture(2, "mixed").fit(dated).feature_names_in_
    with pytest.raises(ValueError, match="row 0, column 'index'"):
        estep.Mixture(2, "mixed").fit(dated.assign(again=dated["index"]))


def test_text_that_seldom_repeats_is_categorical_only_on_request() -> None:
    frame = pd.DataFrame({"x": np.arange(50) ** 2 % 17, "name": [f"n{t % 30}" for t in range(50)]})
    with pytest.raises(ValueError, match="'name' has 30 different values in 50 rows"):
        estep.Mixture(2, "mixed").fit(frame)
    named = estep.Mixture(1, {"x": "gaussian", "name": "categorical"}).fit(frame)
    assert len(named.symbols_[1]) == 30
