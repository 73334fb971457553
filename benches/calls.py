"""Time the calls around a fit, beside a peer or a few lines of NumPy, in CPU time on one thread.

    pip install . -r benches/requirements.txt
    python benches/calls.py [NAME]..

The rows about the command need `estep` on the PATH. Prints a Markdown table.
"""

import json
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from hmmlearn.hmm import GaussianHMM
from scipy import sparse
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import estep

Job = Callable[[], Any]
#: The peer's name, estep's call and the peer's.
Race = tuple[str, Job, Job]
RANDOM = np.random.default_rng(0)


def clusters(rows: int, columns: int, states: int) -> Any:
    means = RANDOM.normal(0, 4 / np.sqrt(2 * columns), (states, columns))
    return RANDOM.normal(means[RANDOM.integers(states, size=rows)])


def mixtures(columns: int, states: int) -> tuple[Any, Any]:
    X = clusters(4 * columns * states + 1000, columns, states)
    ours = estep.GaussianMixture(states, max_iter=1, n_init=1, search=False).fit(X)
    return ours, GaussianMixture(states, max_iter=1, init_params="random").fit(X)


def chains() -> tuple[Any, Any]:
    X = clusters(1000, 2, 4)
    return estep.GaussianHMM(4).fit(X), GaussianHMM(4, implementation="scaling").fit(X)


def command(*words: str) -> Job:
    return lambda: subprocess.run(["estep", *words], check=True, capture_output=True)


def one_row() -> Race:
    (ours, theirs), X = mixtures(16, 8), clusters(1, 16, 1)
    return "scikit-learn", lambda: ours.predict_proba(X), lambda: theirs.predict_proba(X)


def one_wide_row() -> Race:
    (ours, theirs), X = mixtures(128, 16), clusters(1, 128, 1)
    return "scikit-learn", lambda: ours.predict(X), lambda: theirs.predict(X)


def one_row_of_a_frame() -> Race:
    frame = pd.DataFrame(clusters(1000, 16, 4)).add_prefix("x")
    ours, theirs, row = (
        estep.GaussianMixture(4).fit(frame),
        GaussianMixture(4).fit(frame),
        frame[:1],
    )
    return "scikit-learn", lambda: ours.predict(row), lambda: theirs.predict(row)


def observe() -> Race:
    (ours, theirs), X = chains(), clusters(2000, 2, 4)
    means, transitions = theirs.means_, theirs.transmat_

    def by_hand() -> None:
        predicted = np.full(4, 0.25)
        for row in X:
            joint = predicted * np.exp(-0.5 * np.square(row - means).sum(axis=1))
            predicted = joint / joint.sum() @ transitions

    return "NumPy", lambda: list(map(ours.online().observe, X)), by_hand


def text_columns(library: Any) -> Race:
    words = np.array([f"level {index}" for index in range(8)])
    columns = {name: words[RANDOM.integers(8, size=200_000)] for name in "abcd"}
    frame, plain = library.DataFrame(columns), pd.DataFrame(columns)
    model = estep.Mixture(4, "categorical", max_iter=1, n_init=1, search=False).fit(frame[:5000])
    tables = np.log(model.probabilities_).mT

    def by_hand() -> Any:
        codes = (pd.factorize(plain[name], sort=True)[0] for name in "abcd")
        logs = sum(table[code] for table, code in zip(tables, codes, strict=True))
        return (logs + np.log(model.weights_)).argmax(axis=1)

    return "pandas, NumPy", lambda: model.predict(frame), by_hand


def wide_frame() -> Race:
    frame = pd.DataFrame(clusters(500, 600, 3)).add_prefix("x")
    model = estep.Mixture(3, "mixed", covariance_type="diag", max_iter=1, n_init=1, search=False)
    return "estep on an array", lambda: model.fit(frame), lambda: model.fit(frame.to_numpy())


def groups() -> Race:
    (ours, theirs), frame = chains(), pd.DataFrame(clusters(200_000, 2, 4), columns=["x", "y"])
    frame["id"] = np.repeat([f"user {index}" for index in range(10_000)], 20)

    def by_lengths() -> Any:
        return theirs.score(frame[["x", "y"]], frame.groupby("id", sort=False).size().to_numpy())

    return "hmmlearn", lambda: ours.score(frame, groups="id"), by_lengths


def sparse_updates(family: str) -> Race:
    """One start and ten updates, on 10,000 documents of 50 words out of 10,000."""
    rows, words, states = 10_000, 10_000, 10
    cells = np.ones(50 * rows), RANDOM.integers(words, size=50 * rows), 50 * np.arange(rows + 1)
    X = sparse.csr_array(sparse.csr_array(cells, shape=(rows, words)) > 0, dtype=float)
    model = estep.Mixture(
        states, family, max_iter=10, tol=0, n_init=1, search=False, accelerate=False
    )

    def by_hand() -> None:
        shares = RANDOM.dirichlet(np.ones(states), rows)
        for _ in range(11):
            counts = X.T @ shares + 1e-3
            logs = X @ np.log(counts / counts.sum(axis=0)) + np.log(shares.mean(axis=0))
            shares = np.exp(logs - logs.max(axis=1, keepdims=True))
            shares /= shares.sum(axis=1, keepdims=True)

    return "a multinomial in SciPy", lambda: model.fit(X), by_hand


def pickles() -> Race:
    ours, theirs = mixtures(128, 16)
    return (
        "scikit-learn",
        lambda: pickle.loads(pickle.dumps(ours)),
        lambda: pickle.loads(pickle.dumps(theirs)),
    )


def files() -> Race:
    ours, theirs = mixtures(64, 16)

    def there_and_back() -> Any:
        ours.save("model.json")
        return estep.load("model.json")

    def by_hand() -> Any:
        Path("plain.json").write_text(json.dumps(theirs.covariances_.tolist()))
        return np.linalg.cholesky(json.loads(Path("plain.json").read_text()))

    return "json, NumPy", there_and_back, by_hand


def select() -> Race:
    X, sizes = clusters(2000, 5, 4), range(1, 9)
    return (
        "scikit-learn",
        lambda: estep.select(estep.GaussianMixture(), X, sizes),
        lambda: [GaussianMixture(size, random_state=0).fit(X).bic(X) for size in sizes],
    )


def command_score() -> Race:
    ours, theirs = mixtures(16, 8)
    ours.save("model.json")
    pd.DataFrame(clusters(100_000, 16, 8)).add_prefix("x").to_csv("rows.csv", index=False)
    scored = command("score", "model.json", "rows.csv")
    return "pandas, scikit-learn", scored, lambda: theirs.score(pd.read_csv("rows.csv").to_numpy())


def command_sample() -> Race:
    ours, theirs = mixtures(16, 8)
    ours.save("model.json")
    drawn = command("sample", "model.json", "-n", "100000")
    return (
        "scikit-learn, polars",
        drawn,
        lambda: pl.DataFrame(theirs.sample(100_000)[0]).write_csv(),
    )


RACES: dict[str, Callable[[], Race]] = {
    "one-row": one_row,
    "one-wide-row": one_wide_row,
    "one-row-of-a-frame": one_row_of_a_frame,
    "observe": observe,
    "text-pandas": lambda: text_columns(pd),
    "text-polars": lambda: text_columns(pl),
    "wide-frame": wide_frame,
    "groups": groups,
    "sparse-multinomial": lambda: sparse_updates("multinomial"),
    "sparse-bernoulli": lambda: sparse_updates("bernoulli"),
    "sparse-poisson": lambda: sparse_updates("poisson"),
    "pickle": pickles,
    "save-load": files,
    "select": select,
    "command-score": command_score,
    "command-sample": command_sample,
}


def clock() -> float:
    """CPU seconds, with those of the child processes that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def milliseconds(job: Job) -> float:
    """The least of three means, each over at least 0.1 s."""
    means = []
    for _ in range(3):
        began, calls = clock(), 0
        while (spent := clock() - began) < 0.1:
            job()
            calls += 1
        means.append(1000 * spent / calls)
    return min(means)


def main() -> None:
    if not set(sys.argv[1:]) <= set(RACES):
        sys.exit(f"{__doc__}\nThe names are {', '.join(RACES)}.")
    os.environ["OMP_NUM_THREADS"] = os.environ["RAYON_NUM_THREADS"] = "1"
    warnings.simplefilter("ignore")
    print("| call | peer | its ms | estep ms | ratio |\n| --- | --- | --: | --: | --: |")
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in sys.argv[1:] or RACES:
            peer, our_job, their_job = RACES[name]()
            ours, theirs = milliseconds(our_job), milliseconds(their_job)
            print(
                f"| {name} | {peer} | {theirs:.3g} | {ours:.3g} | {theirs / ours:.2g} |", flush=True
            )


if __name__ == "__main__":
    main()
