"""Time priors and variational Bayes against scikit-learn, in CPU seconds on one thread.

pip install . -r benches/requirements.txt
python benches/priors.py
"""

import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn import datasets, mixture
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import estep
from clustering import timed

SEEDS = range(100, 130)


def tables() -> list[tuple[str, Any, int]]:
    """Standardised tables, since scikit-learn's ridge is the same in every column."""
    digits = PCA(16, svd_solver="full").fit_transform(datasets.load_digits().data)
    return [
        ("iris", scale(datasets.load_iris().data), 3),
        ("wine", scale(datasets.load_wine().data), 3),
        ("diabetes", scale(np.delete(datasets.load_diabetes().data, [1, 7], axis=1)), 4),
        ("breast cancer", scale(datasets.load_breast_cancer().data), 4),
        ("digits, 16 components", scale(digits), 10),
    ]


def tuned(k: int, seed: int) -> list[Any]:
    grid = {"reg_covar": np.logspace(-4, 0, 5)}
    theirs = GridSearchCV(mixture.GaussianMixture(k, random_state=seed), grid)
    return [estep.Mixture(k, prior="auto", random_state=seed, n_jobs=1), theirs]


def variational(k: int, seed: int) -> list[Any]:
    theirs = mixture.BayesianGaussianMixture(n_components=k, random_state=seed)
    return [estep.BayesianGaussianMixture(k, random_state=seed, n_jobs=1), theirs]


def whole_fits() -> None:
    """For each kind of fit: estep's time over scikit-learn's, and its gain per held-out row."""
    print("| data | K | auto: time | gain | variational: time | gain |")
    print("| --- | --: | --: | --: | --: | --: |")
    for name, rows, k in tables():
        cells = []
        for pair in (tuned, variational):
            found = []
            for seed in SEEDS:
                train, test = train_test_split(rows, random_state=seed)
                fits = [timed(partial(model.fit, train)) for model in pair(k, seed)]
                found.append([[seconds, fit.score(test)] for fit, seconds in fits])
            ours, theirs = np.mean(found, axis=0)
            cells += [f"{ours[0] / theirs[0]:.2f}", f"{ours[1] - theirs[1]:+.2f}"]
        print(f"| {name} | {k} | {' | '.join(cells)} |", flush=True)


def updates() -> None:
    """The time of one update, from the difference between a short fit and a longer one."""
    random = np.random.default_rng(0)
    rows = random.normal(random.normal(size=(16, 16))[random.integers(16, size=100_000)])
    plain: Any = {"accelerate": False, "search": False, "n_init": 1, "n_jobs": 1}
    for name, build in [
        ("estep, plain", partial(estep.GaussianMixture, **plain)),
        ("estep, variational", partial(estep.BayesianGaussianMixture, **plain)),
        ("scikit-learn", partial(mixture.BayesianGaussianMixture, init_params="random_from_data")),
    ]:
        short, long = (
            min(
                timed(partial(build(n_components=16, tol=0, max_iter=n).fit, rows))[1]
                for _ in range(3)
            )
            for n in (2, 12)
        )
        print(f"{name}: {100 * (long - short):.1f} ms an update", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    whole_fits()
    updates()
