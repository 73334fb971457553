"""Fits on Dask: on worker processes, and on the local scheduler where those would add nothing."""

import _thread
import os
import pickle
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client
from numpy.testing import assert_allclose

import estep
from estep._dask import dataset, worker
from support import ROOT, assert_same_bits, blobs, fields, spells, visits

FAMILY = {"spend": "gaussian", "count": "poisson", "plan": "categorical"}
PLAIN: dict[str, Any] = {"max_iter": 6, "tol": 0}
DRAFT: dict[str, Any] = {"max_iter": 1, "n_init": 1, "search": False}


@pytest.fixture(scope="module")
def cluster() -> Iterator[Client]:
    options: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, set_as_default=False, **options) as client:
        yield client


@pytest.fixture
def client(cluster: Client) -> Iterator[Client]:
    with cluster.as_current():
        yield cluster


def in_parts(*frames: pd.DataFrame) -> Any:
    return dd.from_map(frames.__getitem__, range(len(frames)), meta=frames[0][:0])


def by_id(frame: pd.DataFrame) -> list[pd.DataFrame]:
    """The first has two sequences that are interleaved, and the second is empty."""
    return [frame[frame["id"] != "b"], frame[:0], frame[frame["id"] == "b"]]


def assert_close(left: Any, right: Any) -> None:
    if isinstance(left, dict):
        assert left.keys() == right.keys()
        assert_close(list(left.values()), list(right.values()))
    elif isinstance(left, list):
        for pair in zip(left, right, strict=True):
            assert_close(*pair)
    elif isinstance(left, np.ndarray):
        assert_allclose(left, right, rtol=0, atol=1e-9 * np.abs(right).max())
    else:
        assert left == right


def before_each_pass(monkeypatch: pytest.MonkeyPatch, act: Callable[[int], None]) -> None:
    ask, passes = dataset.Partitioned.answer, iter(range(10**6))

    def asking(self: Any, question: bytes) -> bytes:
        act(next(passes))
        return ask(self, question)

    monkeypatch.setattr(dataset.Partitioned, "answer", asking)


def wait_until(is_so: Callable[[], Any]) -> None:
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("kind", [estep.Mixture, estep.HMM, estep.LGSSM])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_start_leads_where_it_does_in_memory(client: Client, kind: Any) -> None:
    X = blobs(3000, 3) / 8 + np.random.default_rng(1).normal(size=(3000, 3))
    X[::50, 1] = np.nan
    roles = {} if kind is estep.Mixture else {"lengths": [400, 600, 1, 1999]}
    start, parts = kind(2, **DRAFT).fit(X, **roles), ((0, 1000, 0, 1, 1999), (2, 1))
    here = kind(2, init=start, **PLAIN).fit(X, **roles)
    there = kind(2, init=start, **PLAIN).fit(da.from_array(X, parts), **roles)
    assert_close(fields(there), fields(here))
    assert there.summary().splitlines()[1] == here.summary().splitlines()[1]
    assert here.bic(da.from_array(X, parts), **roles) == pytest.approx(here.bic(X, **roles), 1e-12)
    lazy = here.predict(da.from_array(X, parts), **roles)
    assert len(lazy) == len(X)
    assert_close(lazy.compute(), here.predict(X, **roles))
    wait_until(lambda: not client.who_has())


@pytest.mark.parametrize("family", estep.families())
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_family_of_the_registry_is_there(family: str) -> None:
    X = 1.0 * (np.random.default_rng(0).random((300, 4)) < 0.1 + 0.8 * spells(300, 2)[:, None])
    if family == "beta":
        X = np.random.default_rng(1).beta(2 + 6 * X, 4)
    start = estep.HMM(2, family, **DRAFT).fit(X)
    here, there = (
        estep.HMM(2, family, init=start, **PLAIN).fit(data, lengths=[100] * 3)
        for data in (X, da.from_array(X, 100))
    )
    assert_close(fields(there), fields(here))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (estep.Mixture, {"inputs": [1], "covariates": [2], "covariance_type": "VEV"}),
        (estep.HMM, {"inputs": [1], "covariates": [2], "lags": 2}),
        (estep.LGSSM, {"inputs": [1]}),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_regressions_are_there(kind: Any, options: dict[str, Any]) -> None:
    X = blobs(600, 4, 2) / 6 + np.random.default_rng(1).normal(size=(600, 4))
    roles = {} if kind is estep.Mixture else {"lengths": [100, 200, 300]}
    drawn = kind(2, **options, **DRAFT).fit(da.from_array(X, 300), **roles)
    assert drawn.bic(X, **roles) == pytest.approx(
        drawn.n_parameters_ * np.log(drawn._observations) - 2 * drawn.log_likelihood_, 1e-9
    )
    here, there = (
        kind(2, init=drawn, **options, **PLAIN).fit(data, **roles)
        for data in (X, da.from_array(X, 300))
    )
    assert_close(fields(there), fields(here))


def test_a_structural_model_is_there() -> None:
    random = np.random.default_rng(0)
    y = random.normal(size=240).cumsum() + np.tile([3, -1, 0, -2], 60) + random.normal(size=240)
    parts, lengths = da.from_array(y, 120), [120, 120]
    here, there = (estep.Structural(season=4).fit(data, lengths=lengths) for data in (y, parts))
    assert there.log_likelihood_ == pytest.approx(here.log_likelihood_, 1e-6)
    assert_close(here.predict(parts, lengths).compute(), here.predict(y, lengths))
    here, there = (
        estep.Structural(season=4, init=here, **PLAIN).fit(data / 2, lengths=lengths)
        for data in (y, parts)
    )
    assert there.variances_ == pytest.approx(here.variances_, 1e-9)


def sorted_clusters() -> Any:
    """One partition has all the 20 rows of a cluster."""
    centres = np.repeat([-15, 0, 15], [15_000, 20, 15_000])
    return da.from_array(np.random.default_rng(0).normal(centres[:, None], size=(30_020, 2)), 1700)


def test_select_finds_a_rare_cluster_in_sorted_rows() -> None:
    best: Any = estep.select(estep.GaussianMixture(), sorted_clusters(), [2, 3]).best
    assert_allclose(best.weights_ * 30_020, [15_000, 20, 15_000], 1e-2)
    shown = best._current().excerpt.table.values
    assert 9900 < len(shown) <= 10_000 and abs(shown.mean()) < 0.1


def test_neither_the_workers_nor_the_death_of_one_change_a_bit(
    cluster: Client, monkeypatch: pytest.MonkeyPatch
) -> None:
    X, killed = sorted_clusters(), []
    alone = estep.GaussianMixture(3, n_jobs=1).fit(X)

    def kill(number: int) -> None:
        if number == 3:
            address, _ = max(cluster.has_what().items(), key=lambda item: len(item[1]))
            killed.append(cluster.run(os.getpid, workers=[address])[address])
            psutil.Process(killed[0]).kill()

    before_each_pass(monkeypatch, kill)
    with cluster.as_current():
        assert_same_bits(estep.GaussianMixture(3).fit(X), alone)
    cluster.wait_for_workers(2, timeout=60)
    assert killed[0] not in cluster.run(os.getpid).values()


def test_ctrl_c_frees_the_workers(
    client: Client, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    before_each_pass(monkeypatch, lambda number: _thread.interrupt_main() if number == 5 else None)
    model = estep.GaussianMixture(3, tol=0, max_iter=10**9, n_init=1, search=False, verbose=2)
    with pytest.raises(KeyboardInterrupt) as kept_as_in_a_notebook:
        model.fit(sorted_clusters())
    wait_until(lambda: not client.who_has())
    assert kept_as_in_a_notebook.traceback and not hasattr(model, "means_")
    assert "K = 3: update" in capsys.readouterr().out


@pytest.mark.parametrize("room", [True, False])
def test_partitions_are_read_once_if_there_is_room(
    room: bool, monkeypatch: pytest.MonkeyPatch
) -> None:
    reads = []

    def read(block: Any) -> Any:
        reads.append(len(block))
        return block

    X = da.from_array(blobs(), 100).map_blocks(read, meta=np.empty((0, 0)))
    monkeypatch.setattr(dataset, "LOCAL_BYTES", 4800 if room else 4799)
    model = estep.Mixture(3, init=estep.Mixture(3).fit(blobs()), **PLAIN).fit(X)
    assert (reads == [100] * 3) == room
    reads.clear()
    lazy = model.predict_proba(X)
    assert not reads and lazy.compute().argmax(axis=1).tolist() == spells().tolist()


def test_a_spilled_partition_gives_the_same_bits(monkeypatch: pytest.MonkeyPatch) -> None:
    frame, answer = visits().assign(known=spells(300, 2)), worker.answer

    def fit() -> Any:
        return estep.HMM(2, FAMILY).fit(in_parts(*by_id(frame)), groups="id", labels="known")

    def spilled(partition: Any, question: bytes) -> bytes:
        assert dask.sizeof.sizeof(partition) > 3 * 8 * partition.size.rows
        buffers: list[Any] = []
        stored = pickle.dumps(partition, 5, buffer_callback=buffers.append)
        askew = [memoryview(b"-" + buffer.raw())[1:] for buffer in buffers]
        return answer(pickle.loads(stored, buffers=askew), question)

    kept = fit()
    monkeypatch.setattr(worker, "answer", spilled)
    assert_same_bits(fit(), kept)


def test_frames_keep_their_rows_and_share_their_symbols(client: Client) -> None:
    frame = visits()
    frame.loc[frame.index[-1], "plan"] = "gold"
    parts = [part.reset_index(drop=True) for part in by_id(frame)]
    X, whole = in_parts(*parts), pd.concat(parts)
    there, here = (estep.HMM(2, FAMILY).fit(data, groups="id") for data in (X, whole))
    assert there.symbols_[2] == ["free", "gold", "paid"]
    assert there.log_likelihood_ == pytest.approx(here.log_likelihood_, 1e-6)
    # The index repeats, so only the order can tell which row a result is for.
    assert X.assign(state=there.predict(X)).compute()["state"].equals(there.predict(whole))
    assert there.filter(X).compute().equals(there.filter(whole))
    lengths = [150, 50, 100]
    assert there.filter(X, lengths).compute().equals(there.filter(whole, lengths))


def test_roles_may_be_columns_collections_or_vectors() -> None:
    frame = pd.DataFrame(blobs(), columns=["x", "y"]).assign(w=np.arange(300) % 3)
    here, X = estep.GaussianMixture(3).fit(frame, sample_weight="w"), dd.from_pandas(frame, 3)
    rows, weights = X[["x", "y"]], frame["w"].to_numpy()
    for data, given in [
        (X, "w"),
        (rows, X["w"]),
        (rows, weights),
        (rows, da.from_array(weights, 7)),
    ]:
        assert estep.GaussianMixture(3).fit(data, sample_weight=given).log_likelihood_ == (
            pytest.approx(here.log_likelihood_)
        )
    assert here.predict(rows).compute().tolist() == spells().tolist()
    with pytest.raises(ValueError, match="sample_weight has 2 partitions, but X has 3"):
        here.score(rows, sample_weight=X["w"].repartition(npartitions=2))


@pytest.mark.parametrize(
    ("column", "cell", "reason"),
    [("spend", np.inf, "infinite"), ("count", -1, "count"), ("id", None, "id is missing")],
)
def test_a_bad_cell_is_found(client: Client, column: str, cell: Any, reason: str) -> None:
    parts = [part.copy() for part in by_id(visits())[::-1]]
    parts[2].loc[parts[2].index[41], column] = cell
    model: Any = estep.HMM(2, FAMILY).fit(visits(), groups="id")
    for use in (model.predict, model.score, lambda X: model.fit(X, groups="id")):
        with pytest.raises(ValueError, match=f"^partition 2, row 41, .*{reason}"):
            use(in_parts(*parts)).compute()


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({}, r"one sequence in 20 partitions.*X.repartition"),
        ({"lengths": [15, 20, 265]}, "sequence 1 runs past the end of partition 1.*rechunk"),
        ({"groups": "id"}, r"'0' has rows in partitions 0 and 19.*X.shuffle\('id'\)"),
    ],
)
def test_a_sequence_may_not_be_split(roles: dict[str, Any], message: str) -> None:
    frame = pd.DataFrame({"x": blobs()[:, 0], "id": np.arange(300) // 5 % 59})
    with pytest.raises(ValueError, match=message):
        estep.HMM(2).fit(dd.from_pandas(frame, 20), **roles)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_example_in_the_manual_runs(
    client: Client, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    blocks = (ROOT / "docs/dask.md").read_text("utf-8").split("```python\n")[1:]
    # The blocks that start a cluster give way to this one, whose workers are in another folder.
    code = "".join(block.partition("```")[0] for block in blocks if "Client(" not in block)
    monkeypatch.chdir(tmp_path)
    client.run(os.chdir, tmp_path)
    exec(code, {})
    assert set(pd.read_parquet("states")["state"]) == {0, 1}


def test_many_series_share_a_structural_model() -> None:
    random = np.random.default_rng(0)
    walks = random.normal(size=(6, 40)).cumsum(axis=1) + np.tile([4, 0, -1, -3], 10)
    y, lengths = (walks + random.normal(size=walks.shape)).reshape(-1, 1), [40] * 6
    model = estep.Structural(season=4)
    here = model.fit(y, lengths=lengths).log_likelihood_, model.predict(y, lengths)
    parts = da.from_array(y, 80)
    assert_allclose(model.fit(parts, lengths=lengths).log_likelihood_, here[0], 1e-9)
    assert_allclose(model.predict(parts, lengths).compute(), here[1], atol=1e-4)


def test_rows_that_a_diffuse_start_uses_up_cannot_be_scored() -> None:
    series = blobs(60, 1)
    model = estep.Structural("linear", 12).fit(series)
    with pytest.raises(ValueError, match="no value is left to score"):
        model.score(da.from_array(series[:20], chunks=10), lengths=[10, 10])
    parts = da.from_array(series, chunks=((10, 50), 1))
    assert_allclose(model.score(parts, lengths=[10, 50]), model.score(series, lengths=[10, 50]))
