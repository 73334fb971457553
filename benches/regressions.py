"""Time whole default fits with inputs, covariates or lags, in CPU seconds on one thread.

    pip install . -r benches/requirements.txt
    python benches/regressions.py [flexmix] [depmixS4] [statsmodels] [--rows N]

The first two need Rscript with the package of that name. A peer gets its default single start.
"""

import argparse
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import estep
from clustering import timed

SLOPES = np.array([[1.0, 0.5], [-1.0, 0.0], [0.0, -1.0]])
IN_R = """
suppressMessages(library({package}))
set.seed(1)
d <- read.csv("data.csv")
time <- system.time(capture.output(found <- {fit}))
cat(format(as.numeric(logLik(found)), digits = 15), time[1] + time[2])
"""


def in_r(package: str, fit: str, frame: pd.DataFrame) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "data.csv"), index=False)
        script = IN_R.format(package=package, fit=fit)
        found, seconds = subprocess.check_output(["Rscript", "-e", script], cwd=folder).split()
    return float(found), float(seconds)


def report(job: str, peer: str, theirs: tuple[float, float], model: Any, X: Any) -> None:
    _, seconds = timed(lambda: model.set_params(n_jobs=1).fit(X))
    ours = f"{model.log_likelihood_:.3f} | {seconds:.3f} | {theirs[1] / seconds:.0f}"
    print(f"| {job} | {peer} | {theirs[0]:.3f} | {theirs[1]:.1f} | {ours} |", flush=True)


def against_flexmix(rows: int) -> None:
    """Three regressions on two inputs, which cross."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "b", "z"])
    state = (frame[["z"]].to_numpy() * [0, 1, -1] + random.gumbel(size=(rows, 3))).argmax(axis=1)
    line = state + (frame[["a", "b"]].to_numpy() * SLOPES[state]).sum(axis=1)
    amounts = line + 0.5 * random.normal(size=rows)
    counts = random.poisson(np.exp(2 + 0.5 * line))
    for job, family, values, more in [
        ("Gaussian regressions", "gaussian", amounts, ""),
        ("Poisson regressions", "poisson", counts, ""),
        ("a covariate on the weights too", "gaussian", amounts, ", concomitant = FLXPmultinom(~z)"),
    ]:
        X = frame.assign(y=values).drop(columns=[] if more else ["z"])
        fit = f"flexmix(y ~ a + b, d, k = 3, model = FLXMRglm(family = '{family}'){more})"
        model = estep.Mixture(3, family, inputs=["a", "b"], covariates=["z"] if more else None)
        report(job, "flexmix", in_r("flexmix", fit, X), model, X)


def against_depmix(rows: int) -> None:
    """Three states, with two covariates on their transitions."""
    random, state = np.random.default_rng(0), np.zeros(rows, int)
    covariates = random.normal(size=(rows, 2))
    for row in range(1, rows):
        logits = np.roll(SLOPES, state[row - 1], axis=0) @ covariates[row]
        logits[state[row - 1]] += 3
        state[row] = np.argmax(logits + random.gumbel(size=3))
    X = pd.DataFrame(covariates, columns=["a", "b"]).assign(y=random.normal(2.0 * state))
    # In depmixS4 a row's covariates act on the move out of it.
    shifted = X.assign(a=np.roll(X["a"], -1), b=np.roll(X["b"], -1))
    model = "depmix(y ~ 1, d, nstates = 3, transition = ~ a + b"
    # From its random start it stops before the states have parted, so it also gets a good one.
    start = "respstart = c(rbind(quantile(d$y, c(1, 3, 5) / 6), sd(d$y) / 2))"
    for job, fit in [
        ("covariates on transitions", f"fit({model}))"),
        ("from quantiles", f"fit({model}, {start}), emcontrol = em.control(random.start = FALSE))"),
    ]:
        theirs = in_r("depmixS4", fit, shifted)
        report(job, "depmixS4", theirs, estep.HMM(3, covariates=["a", "b"]), X)


def against_statsmodels(rows: int) -> None:
    """Two regimes with two lags. The peer's first state has the stationary distribution."""
    from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

    random, y, state = np.random.default_rng(0), np.zeros(rows), 0
    regimes = [(0.0, 0.5, 0.2, 1.0), (0.5, -0.3, 0.1, 2.0)]
    for row in range(2, rows):
        state ^= random.random() < 0.02
        level, first, second, deviation = regimes[state]
        y[row] = random.normal(level + first * y[row - 1] + second * y[row - 2], deviation)
    peer = MarkovRegression(y[2:], 2, exog=np.c_[y[1:-1], y[:-2]], switching_variance=True)
    with warnings.catch_warnings(action="ignore"):
        found, seconds = timed(peer.fit)
    report("autoregression", "statsmodels", (found.llf, seconds), estep.HMM(2, lags=2), y)


def main() -> None:
    peers: dict[str, Callable[[int], None]] = {
        "flexmix": against_flexmix,
        "depmixS4": against_depmix,
        "statsmodels": against_statsmodels,
    }
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--rows", type=int, default=300_000)
    args = parser.parse_args()
    if not set(args.names) <= set(peers):
        parser.error(f"the peers are {', '.join(peers)}")
    print("| model | peer | its log-likelihood | its s | estep | s | ratio |")
    print("| --- | --- | --: | --: | --: | --: | --: |")
    with threadpool_limits(1):
        for name in args.names or peers:
            peers[name](args.rows)


if __name__ == "__main__":
    main()
