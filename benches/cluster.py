"""Time an update on Dask against one process and Spark, all on two threads of this machine.

    pip install '.[dask]' pyspark   # Spark needs Java
    python benches/cluster.py [--without-spark]

Prints a Markdown table. An update is the difference between a long fit and a short one. CPU time is
that of all the processes, less what they use when idle, so it holds on a busy machine too.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import pandas as pd
import psutil
from distributed import Client, wait

import estep

ROWS, COLUMNS, STATES, THREADS = 1_000_000, 16, 16, 2
CENTRES = np.random.default_rng(0).uniform(-1, 1, (STATES, COLUMNS))


class Job(NamedTuple):
    name: str
    fit: Callable[[int], None]
    updates: int


def draw(rows: int, seed: int) -> Any:
    random = np.random.default_rng(seed)
    return CENTRES[random.integers(STATES, size=rows)] + random.normal(size=(rows, COLUMNS))


def timed(work: Callable[[int], None], count: int) -> Any:
    """Wall seconds, and the CPU seconds of this process and of its children."""

    def clocks() -> Any:
        children = psutil.Process().children(recursive=True)
        theirs = sum(sum(child.cpu_times()[:2]) for child in children)
        return np.array([time.perf_counter(), time.process_time(), theirs])

    began = clocks()
    work(count)
    return clocks() - began


def report(jobs: list[Job], repeats: int) -> None:
    """The jobs take turns, so that a change in the machine's speed affects them alike."""
    jobs[-1].fit(1)
    runs = [
        [[timed(job.fit, count) for count in (1, 1 + job.updates)] for job in jobs]
        for _ in range(repeats)
    ]
    idle = timed(time.sleep, 5) / 5 * [0, 1, 1]
    for job, times in zip(jobs, np.swapaxes(runs, 0, 1), strict=True):
        short, long = np.median(times - times[..., :1] * idle, axis=0)
        wall, ours, theirs = 1000 * (long - short) / job.updates
        cells = f"{wall:.0f} | {ours + theirs:.0f} | {ours:.0f} | {short[1:].sum():.1f}"
        print(f"| {job.name} | {cells} |", flush=True)


def plain_em(X: Any, updates: int) -> None:
    start = {"weights_init": np.full(STATES, 1 / STATES), "means_init": CENTRES + 0.3}
    model = estep.GaussianMixture(STATES, reg_covar=0, tol=0, max_iter=updates, n_jobs=THREADS)
    model.set_params(precisions_init=[np.eye(COLUMNS)] * STATES, **start).fit(X)


def on_dask(partitions: int, rows: int, updates: int) -> Job:
    def block(block_id: tuple[int, int]) -> Any:
        return draw(rows, block_id[0])

    X = da.map_blocks(block, chunks=((rows,) * partitions, COLUMNS), meta=np.empty((0, 0)))
    wait(X := X.persist())
    return Job(f"Dask, {partitions} × {rows:,} rows", partial(plain_em, X), updates)


def on_spark(X: Any) -> None:
    from pyspark.ml.clustering import GaussianMixture
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    settings = {"driver.host": "127.0.0.1", "driver.memory": "4g", "ui.enabled": "false"}
    builder = SparkSession.builder.master(f"local[{THREADS}]")
    builder = builder.config(map={f"spark.{key}": value for key, value in settings.items()})
    names = [f"x{column}" for column in range(COLUMNS)]
    with tempfile.TemporaryDirectory() as folder, builder.getOrCreate() as spark:
        for number, part in enumerate(np.split(X, 10)):
            pd.DataFrame(part, columns=names).to_parquet(f"{folder}/{number}.parquet")
        assembler = VectorAssembler(inputCols=names, outputCol="features")
        rows = assembler.transform(spark.read.parquet(folder)).select("features").cache()

        def fit(updates: int) -> None:
            model = GaussianMixture(k=STATES, tol=0, maxIter=updates, seed=0).fit(rows)
            assert model.summary.numIter == updates

        report([Job(f"Spark {spark.version}, {ROWS:,} rows", fit, 3)], repeats=1)


def main() -> None:
    print("| where | wall ms | CPU ms | of it in the client | CPU s of a fit of 1 update |")
    print("| --- | --: | --: | --: | --: |")
    X = np.concat([draw(ROWS // 10, seed) for seed in range(10)])
    with Client(n_workers=THREADS, threads_per_worker=1, dashboard_address="127.0.0.1:0"):
        alone = Job(f"one process, {ROWS:,} rows", partial(plain_em, X), 10)
        # With next to no rows, what is left is the cost of the tasks.
        tasks = on_dask(200, 100, 4)
        report([alone, on_dask(100, ROWS // 10, 3), tasks, on_dask(10, ROWS // 10, 10)], repeats=3)
    if "--without-spark" not in sys.argv:
        on_spark(X)


if __name__ == "__main__":
    main()
