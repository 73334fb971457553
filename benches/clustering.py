"""Time whole default fits against mclust and StepMix, in CPU seconds on one thread.

    pip install . -r benches/requirements.txt
    python benches/clustering.py [mclust] [stepmix]

The first needs Rscript with the packages mclust and MASS, which also have five of its data sets.
"""

import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import estep

MCLUST = """
suppressMessages(library(mclust))
crabs <- MASS::crabs
sets <- list(iris = iris[c(5, 1:4)], wine = read.csv("wine.csv"), diabetes = diabetes,
  crabs = cbind(class = paste(crabs$sp, crabs$sex), crabs[4:8]), banknote = banknote,
  thyroid = thyroid)
for (name in names(sets)) {
  set <- sets[[name]]
  write.csv(set, paste0(name, ".csv"), row.names = FALSE)
  time <- system.time(fit <- Mclust(set[-1], verbose = FALSE))
  index <- adjustedRandIndex(fit$classification, set[[1]])
  cat(name, fit$modelName, fit$G, -fit$bic, index, time[1] + time[2], "\\n")
}
"""


def timed(job: Callable[[], Any]) -> tuple[Any, float]:
    began = time.process_time()
    return job(), time.process_time() - began


def against_mclust() -> None:
    print("| data | Mclust | BIC | ARI | s | estep | BIC | ARI | s |")
    print("| --- | --- | --: | --: | --: | --- | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as folder:
        wine = load_wine(as_frame=True)
        pd.concat([wine.target, wine.data], axis=1).to_csv(Path(folder, "wine.csv"), index=False)
        lines = subprocess.check_output(["Rscript", "-e", MCLUST], cwd=folder, text=True)
        for name, form, states, *numbers in map(str.split, lines.splitlines()):
            frame = pd.read_csv(Path(folder, f"{name}.csv"))
            theirs = scores(f"{form}, {states}", *map(float, numbers))
            print(f"| {name} | {theirs} | {selected(frame)} |", flush=True)


def selected(frame: pd.DataFrame) -> str:
    classes, X = frame.iloc[:, 0], frame.iloc[:, 1:]
    (_, best), seconds = timed(lambda: estep.select(estep.Mixture(n_jobs=1), X, range(1, 10)))
    index = adjusted_rand_score(classes, best.predict(X))
    return scores(f"{best.covariance_type}, {best.n_components}", best.bic(X), index, seconds)


def scores(model: str, bic: float, index: float, seconds: float) -> str:
    return f"{model} | {bic:.1f} | {index:.3f} | {seconds:.2f}"


def against_stepmix() -> None:
    print("| rows | spread | StepMix reaches | s | estep reaches | s | ratio | one start, s |")
    print("| --: | --: | --: | --: | --: | --: | --: | --: |")
    for rows, spread in itertools.product([20_000, 300_000], [1, 2, 4]):
        print(f"| {rows:,} | {spread} | {mixed_columns(spread, rows)} |", flush=True)


def mixed_columns(spread: float, rows: int, states: int = 4) -> str:
    """Four measurements, whose means have this `spread`, and five answers of three kinds."""
    from stepmix.stepmix import StepMix

    random = np.random.default_rng(0)
    truth = random.integers(states, size=rows)
    numbers = spread * random.normal(size=(states, 4))[truth] + random.normal(size=(rows, 4))
    chances = random.dirichlet([2, 2, 2], size=(states, 5))[truth].cumsum(axis=2)
    X = np.hstack([numbers, (random.random((rows, 5, 1)) > chances).sum(axis=2)])
    measurement = {
        "numbers": {"model": "gaussian_full", "n_columns": 4},
        "answers": {"model": "categorical", "n_columns": 5},
    }
    peer = StepMix(states, measurement=measurement, random_state=0, progress_bar=0)
    _, theirs = timed(lambda: peer.fit(X))
    model = estep.Mixture(states, {(0, 1, 2, 3): "gaussian", (4, 5, 6, 7, 8): "categorical"})
    reached, ours = timed(lambda: model.set_params(n_jobs=1).fit(X).log_likelihood_)
    _, single = timed(lambda: model.set_params(n_init=1, search=False).fit(X))
    return (
        f"{peer.score(X) * rows:.2f} | {theirs:.2f} | {reached:.2f} | {ours:.3f} | "
        f"{theirs / ours:.1f} | {single:.3f}"
    )


def main() -> None:
    peers: dict[str, Callable[[], None]] = {"mclust": against_mclust, "stepmix": against_stepmix}
    if not set(sys.argv[1:]) <= set(peers):
        sys.exit(__doc__)
    with threadpool_limits(1):
        for name in sys.argv[1:] or peers:
            peers[name]()


if __name__ == "__main__":
    main()
