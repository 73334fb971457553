"""Time whole default fits against scikit-learn and hmmlearn, and score them on held-out rows.

    pip install . -r benches/requirements.txt
    python benches/defaults.py

Prints a Markdown table. Times are CPU time on one thread.
"""

import logging
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from hmmlearn import hmm
from sklearn import datasets, mixture
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from statsmodels.datasets import nile
from threadpoolctl import threadpool_limits

import estep
from clustering import timed

ROOT = Path(__file__).parents[1]
SEEDS = range(200, 220)


class Problem(NamedTuple):
    name: str
    is_series: bool
    k: int
    #: The rows, or a way to simulate them.
    rows: Any | Callable[[np.random.Generator], Any]
    #: The share of the training cells that are made missing.
    missing: float = 0


def simulate(is_series: bool, rows: int, apart: float, random: np.random.Generator) -> Any:
    """Five unit Gaussians in four columns, whose means are about `apart` from each other."""
    means = random.normal(size=(5, 4)) * apart / 8**0.5
    spells = np.cumsum(random.random(rows) < (0.1 if is_series else 1))
    return random.normal(means[random.integers(5, size=rows + 1)[spells]])


def problems() -> list[Problem]:
    penguins = pd.read_csv(ROOT / "docs/recipes/penguins.csv").select_dtypes("number")
    sizes = penguins.dropna().to_numpy(float)
    geyser = np.loadtxt(ROOT / "fixtures/geyser.txt")
    spots = pd.read_csv(ROOT / "docs/recipes/sunspots.csv")[["spots"]].to_numpy(float)
    digits = PCA(16, svd_solver="full").fit_transform(datasets.load_digits().data)
    real = [
        Problem("iris", False, 3, datasets.load_iris().data),
        Problem("wine", False, 3, datasets.load_wine().data),
        Problem("penguins", False, 3, sizes),
        Problem("penguins, a fifth missing", False, 3, sizes, missing=0.2),
        Problem("digits, 16 components", False, 10, digits),
        Problem("Nile", True, 2, nile.load_pandas().data[["volume"]].to_numpy()),
        Problem("geyser", True, 3, geyser),
        Problem("sunspots", True, 3, np.sqrt(spots)),
    ]
    simulated = [
        Problem(name, is_series, 5, partial(simulate, is_series, rows, apart))
        for is_series in (False, True)
        for name, apart in [("separate", 20), ("overlapping", 3)]
        for rows in (1000, 100_000)
    ]
    return sorted(real + simulated, key=lambda problem: problem.is_series)


def measure(problem: Problem, seed: int) -> list[list[float]]:
    """For estep and its peer: the rows, the seconds, and the log-density of a held-out row."""
    random, k = np.random.default_rng(seed), problem.k
    rows = problem.rows(random) if callable(problem.rows) else problem.rows
    rows, cut = rows if problem.is_series else random.permutation(rows), 3 * len(rows) // 4
    train = np.where(random.random(rows[:cut].shape) < problem.missing, np.nan, rows[:cut])
    models: list[Any]
    if problem.is_series:
        ours = estep.GaussianHMM(k, random_state=seed, n_jobs=1)
        models = [ours, hmm.GaussianHMM(k, random_state=seed)]
    else:
        peer = mixture.GaussianMixture(k, random_state=seed)
        models = [estep.GaussianMixture(k, random_state=seed, n_jobs=1), peer]
        if problem.missing:
            models[1] = make_pipeline(SimpleImputer(), peer)

    def held_out(model: Any) -> Any:
        if problem.is_series:
            return (model.score(rows) - model.score(train)) / (len(rows) - cut)
        return model.score(rows[cut:])

    fits = [timed(partial(model.fit, train)) for model in models]
    return [[len(rows), seconds, held_out(model)] for model, seconds in fits]


def main() -> None:
    print("| data | rows | K | peer | its ms | estep ms | ratio | gain |")
    print("| --- | --: | --: | --- | --: | --: | --: | --: |")
    for problem in problems():
        measure(problem, 0)  # The first fit pays for imports.
        ours, theirs = np.mean([measure(problem, seed) for seed in SEEDS], axis=0)
        peer = "hmmlearn" if problem.is_series else "scikit-learn"
        times = f"{1000 * theirs[1]:.1f} | {1000 * ours[1]:.1f} | {theirs[1] / ours[1]:.2g}"
        size = f"{ours[0]:,.0f} | {problem.k}"
        print(
            f"| {problem.name} | {size} | {peer} | {times} | {ours[2] - theirs[2]:+.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable()
    threadpool_limits(1)
    main()
