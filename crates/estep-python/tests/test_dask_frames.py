"""Roles and results stay with their rows, however Dask shuffles, joins or skips partitions."""

from collections.abc import Callable
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import estep

FILES, ROWS = 8, 200
QUERIES: dict[str, Callable[[Any], Any]] = {
    "as read": lambda table: table,
    "filtered": lambda table: table[table["file"] % 3 < 2],
    "sorted": lambda table: table.sort_values("key"),
    "shuffled": lambda table: table.shuffle("key", ignore_index=True),
    "merged": lambda table: table.merge(table[["key"]].drop_duplicates(), broadcast=False),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory: pytest.TempPathFactory) -> Any:
    """Each file has the same index, and two states that are far apart."""
    folder, random = tmp_path_factory.mktemp("files"), np.random.default_rng(0)
    for file in range(FILES):
        state = random.integers(2, size=ROWS // 10).repeat(10)
        columns = {"x": random.normal(20 * state), "state": state, "file": file}
        frame = pd.DataFrame(columns).assign(key=random.integers(50, size=ROWS))
        frame.to_parquet(folder / f"{file}.parquet")
    return dd.read_parquet(folder)


def assert_assigned(table: Any, states: Any) -> None:
    both = table.assign(predicted=states)
    for rows in (both.compute(), both[["state", "predicted"]].compute()):
        assert len(rows) and (rows["state"] == rows["predicted"]).all()


@pytest.mark.parametrize("query", QUERIES)
def test_weights_and_labels_stay_with_their_rows(files: Any, query: str) -> None:
    rows = QUERIES[query](files)
    model = estep.GaussianMixture(1).fit(rows[["x"]], sample_weight=rows["state"])
    assert model.means_.item() == pytest.approx(20, abs=0.2)
    model = estep.GaussianMixture(2).fit(rows[["x"]], labels=1 - rows["state"])
    assert model.means_.ravel() == pytest.approx([20, 0], abs=0.2)
    assert model.score(rows[["x"]], sample_weight=rows["state"], labels=1 - rows["state"]) > -2.5


@pytest.mark.parametrize("query", QUERIES)
def test_components_of_chosen_columns_can_be_assigned_back(files: Any, query: str) -> None:
    model, rows = estep.GaussianMixture(2).fit(files[["x"]].compute()), QUERIES[query](files)
    assert_assigned(rows, model.predict(rows[["x"]]))
    assert_assigned(rows, model.predict_proba(rows[["x"]])["p_1"].round())


@pytest.mark.parametrize("query", ["as read", "filtered"])
def test_roles_in_memory_find_their_rows(files: Any, query: str) -> None:
    """This chain alternates whatever it sees, so its states show where sequences begin."""
    model: Any = estep.GaussianHMM(2, algorithm="map")
    model.startprob_, model.transmat_ = [1, 0], [[0, 1], [1, 0]]
    model.means_, model.covars_ = [[0], [0]], [[1], [1]]
    rows = QUERIES[query](files)
    whole = rows.compute()
    lengths = [count for file in whole["file"].unique() for count in (2 * file + 1, 199 - 2 * file)]
    ids = np.arange(len(lengths)).repeat(lengths)
    first = 2 * rows["file"] + 1
    place = rows["file"].map_partitions(lambda part: 0 * part + part.index)
    rows = rows.assign(state=place.where(place < first, place - first) % 2)
    for roles in ({"lengths": lengths}, {"groups": ids}, {"groups": da.from_array(ids, 77)}):
        assert_assigned(rows, model.predict(rows[["x"]], **roles))
    assert rows.assign(s=model.predict(rows[["x"]], lengths)).head(3)["s"].tolist() == [0, 0, 1]
    try:
        second = model.predict(rows[["x"]], lengths).partitions[1].compute()
    except ValueError as error:
        assert "renumbered the partitions" in str(error)
    else:
        assert second.tolist() == rows["state"].partitions[1].compute().tolist()


def test_an_impossible_partition_scores_minus_infinity() -> None:
    model = estep.CategoricalHMM(2)
    model.startprob_, model.transmat_, model.emissionprob_ = [1, 0], np.eye(2), np.eye(2)
    assert model.score(da.from_array(np.array([[0], [0], [0], [1]]), 2), [2, 2]) == -np.inf


def test_a_frame_with_no_names_gives_a_series() -> None:
    X = np.repeat([[0.0], [10], [1], [11]], 3, axis=0)
    states = estep.GaussianMixture(2).fit(X).predict(dd.from_pandas(pd.DataFrame(X), 2))
    assert states.compute().tolist() == np.repeat([0, 1, 0, 1], 3).tolist()


def test_the_likeliest_state_of_each_row_is_decoded() -> None:
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(np.arange(80) // 10 % 2 * 3)})
    model, lengths = estep.GaussianHMM(2, algorithm="map").fit(X), [40, 40]
    frame = dd.from_pandas(X, 2)
    (found, lazy), (expected, states) = (model.decode(rows, lengths) for rows in (frame, X))
    assert found == pytest.approx(expected) and lazy.compute().tolist() == states.tolist()
