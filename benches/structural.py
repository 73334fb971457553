"""Structural models against statsmodels' `UnobservedComponents`, with an exact diffuse start.

    pip install . -r benches/requirements.txt
    python benches/structural.py [agree | optima | monthly | hourly ...]

`agree` compares the filter and smoother on random models with gaps, and `optima` the default fits
of such. The others time a whole default fit, in CPU seconds on one thread. Each fails if it
disagrees, or if estep ends lower.
"""

import sys
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from statsmodels.tsa.statespace.initialization import Initialization
from statsmodels.tsa.statespace.structural import UnobservedComponents
from threadpoolctl import threadpool_limits

import estep

TRENDS = {"level": "llevel", "linear": "lltrend", "smooth": "strend"}
MODELS = 60
#: The nats by which two fits of one optimum may differ.
SAME = 1e-3


class Case(NamedTuple):
    truth: Any
    #: The series, and then its inputs.
    table: Any


def draw(seed: int, rows: int, gaps: float, **shape: Any) -> Case:
    """A model of this shape with random parameters, a quarter of its variances 0, and a series."""
    random = np.random.default_rng(seed)
    inputs = random.normal(size=(rows, len(shape.get("inputs", ()))))
    noise = np.column_stack([random.normal(size=rows), inputs])
    truth = estep.Structural(**shape, max_iter=0, n_init=1, search=False).fit(noise)
    for name in truth.variances_:
        size = {"irregular": 1.0, "slope": 1e-3}.get(name, 0.1) * 10 ** random.uniform(-1.5, 0.5)
        truth.variances_[name] = size * (
            name in ("irregular", "cycle", "ar") or random.random() < 0.75
        )
    if truth.cycle:
        truth.cycle_ = {"period": random.uniform(5, 30), "damping": random.uniform(0.85, 0.98)}
    if truth.ar:
        roots = np.poly(random.uniform(-0.8, 0.8, truth.ar))[1:]
        truth.autoregression_ = {f"lag_{lag + 1}": -root for lag, root in enumerate(roots)}
    if inputs.size:
        truth.coefficients_ = random.normal(size=inputs.shape[1])
    series = truth.sample(rows, seed, future=inputs if inputs.size else None)[0][:, 0] + 50
    if truth.season:
        series += 3 * np.sin(2 * np.pi * np.arange(rows) / truth.season)
    series[random.random(rows) < gaps] = np.nan
    return Case(truth, np.column_stack([series, inputs]))


def random_case(seed: int) -> Case:
    random = np.random.default_rng([seed, 1])
    return draw(
        seed,
        rows=int(random.integers(60, 200)),
        gaps=random.choice([0, 0.1, 0.3]),
        trend=list(TRENDS)[seed % 3],
        season=[None, 4, 7, 12, 6.5][seed % 5],
        cycle=bool(random.random() < 0.25),
        ar=int(random.choice([0, 0, 0, 1, 2])),
        inputs=list(range(1, random.integers(1, 4))),
    )


def peer(case: Case) -> Any:
    """Its damped cycle starts diffuse, so here it is made stationary, as estep's is."""
    truth, is_whole = case.truth, isinstance(case.truth.season, int)
    model = UnobservedComponents(
        case.table[:, 0],
        TRENDS[truth.trend],
        seasonal=truth.season if is_whole else None,
        freq_seasonal=[{"period": truth.season}] if truth.season and not is_whole else None,
        cycle=truth.cycle,
        stochastic_cycle=truth.cycle,
        damped_cycle=truth.cycle,
        cycle_period_bounds=(2, np.inf),
        autoregressive=truth.ar,
        exog=case.table[:, 1:] if truth.inputs else None,
        use_exact_diffuse=True,
    )
    if truth.cycle:
        start, first = Initialization(model.k_states), model.k_states - 2 - truth.ar
        start.set((0, first), "diffuse")
        start.set((first, model.k_states), "stationary")
        model.ssm.initialization = start
    return model


def parameters(model: Any) -> list[float]:
    """In the order of statsmodels."""
    variances, fields = dict(model.variances_), vars(model)
    ar = [variances.pop("ar"), *model.autoregression_.values()] if model.ar else []
    cycle = [2 * np.pi / model.cycle_["period"], model.cycle_["damping"]] if model.cycle else []
    return [*variances.values(), *ar[:1], *cycle, *ar[1:], *fields.get("coefficients_", ())]


def agree() -> None:
    errors = []
    for case in map(random_case, range(MODELS)):
        (truth, table), theirs = case, peer(case).smooth(parameters(case.truth))
        future = np.ones((8, table.shape[1] - 1)) if truth.inputs else None
        ahead, their_ahead = (
            truth.forecast(table, 8, future=future),
            theirs.get_forecast(8, exog=future),
        )
        smoothed, filtered, later = truth.smooth(table), truth.filter(table), theirs.nobs_diffuse
        pairs = [
            (truth.score(table), theirs.llf),
            (smoothed.means[:, 0], theirs.level.smoothed),
            (smoothed.variances[:, 0], theirs.level.smoothed_cov),
            (filtered.means[later:, 0], theirs.level.filtered[later:]),
            (filtered.variances[later:, 0], theirs.level.filtered_cov[later:]),
            (ahead.means[:, 0], their_ahead.predicted_mean),
            (ahead.variances[:, 0], their_ahead.var_pred_mean),
        ]
        errors.append(max(np.max(np.abs(a - b)) / np.max(np.abs(b)) for a, b in pairs))
    print(f"agree: on {MODELS} models the relative error is at most {max(errors):.1e}")
    if max(errors) > 1e-6:
        sys.exit(f"they disagree on seed {np.argmax(errors)}")


def timed(fit: Callable[[], float], repeats: int) -> tuple[float, float]:
    runs = []
    for _ in range(repeats):
        began = time.process_time()
        log_likelihood = fit()
        runs.append((time.process_time() - began, log_likelihood))
    return min(runs)


def both(case: Case, repeats: int) -> tuple[tuple[float, float], tuple[float, float]]:
    ours = estep.Structural(**case.truth.get_params()).set_params(max_iter=1000, n_init=None)
    ours.set_params(search=True, n_jobs=1)

    def theirs() -> float:
        try:
            return float(peer(case).fit(disp=False).llf)
        except np.linalg.LinAlgError:
            return -np.inf

    return timed(lambda: ours.fit(case.table).log_likelihood_, repeats), timed(theirs, repeats)


def optima() -> None:
    leads = np.array(
        [
            ours[1] - theirs[1]
            for ours, theirs in (both(random_case(seed), 1) for seed in range(MODELS))
        ]
    )
    higher, lower = (leads > SAME).sum(), (leads < -SAME).sum()
    print(f"optima: of {MODELS} fits, {higher} end higher and {lower} lower")
    if lower:
        sys.exit(f"estep ends lower on seeds {np.flatnonzero(leads < -SAME)}")


def race(name: str, rows: int, season: int, repeats: int) -> None:
    ours, theirs = both(draw(1, rows, 0, trend="linear", season=season), repeats)
    times = f"{theirs[0]:.3g} s against {ours[0]:.3g} s, a ratio of {theirs[0] / ours[0]:.0f}"
    print(f"{name}: {times}; estep ends {ours[1] - theirs[1]:.2g} nats higher", flush=True)
    if ours[1] < theirs[1] - SAME:
        sys.exit("estep ends lower")


JOBS: dict[str, Callable[[], None]] = {
    "agree": agree,
    "optima": optima,
    "monthly": lambda: race("monthly", 120, 12, 5),
    "hourly": lambda: race("hourly", 100_000, 24, 1),
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(JOBS):
        sys.exit(__doc__)
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for job in sys.argv[1:] or JOBS:
            JOBS[job]()
