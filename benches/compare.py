"""Time estep against Python libraries, in one process, on the same plain EM updates.

    pip install . -r benches/requirements.txt
    python benches/compare.py [WORKLOAD ...]

Prints a Markdown table, and fails unless the final log-likelihoods agree to 6 digits.
"""

import json
import math
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

import estep
from libraries import PEERS, Job
from workloads import WORKLOADS, ModelFile, Workload, model_file

REPEATS = 4
Outcome = TypeVar("Outcome")


def timed(job: Callable[[], Outcome]) -> tuple[float, Outcome]:
    """The best seconds, with one BLAS thread or all, and what the job returns."""
    seconds = []
    for threads in [1, None] * (REPEATS // 2):
        with threadpool_limits(threads):
            began = time.perf_counter()
            outcome = job()
            seconds.append(time.perf_counter() - began)
    return min(seconds), outcome


def loaded(fields: ModelFile) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        path.write_text(json.dumps(fields))
        return estep.load(path)


def draw(work: Workload) -> Any:
    values = loaded(model_file(work, seed=1)).sample(work.rows, random_state=0)[0].astype(float)
    if work.blank_every:
        values[3 :: work.blank_every] = math.nan
    return values


def plain_em(work: Workload, values: Any) -> Job:
    family, _, kind = work.model.partition("-")
    options: dict[str, Any] = {"max_iter": work.updates, "tol": 0, "prior": False}
    options |= {"accelerate": False, "init": loaded(model_file(work, seed=2))}
    if kind == "mixture":
        mixture = estep.Mixture(work.states, family, **options)
        return lambda: mixture.fit(values).log_likelihood_
    model = (
        estep.HMM(work.states, family, **options) if kind else estep.LGSSM(work.states, **options)
    )
    lengths = np.full(work.sequences, work.rows // work.sequences)
    return lambda: model.fit(values, lengths=lengths).log_likelihood_


def compare(name: str, work: Workload) -> float:
    """Prints one row of the table and returns its ratio."""
    values = draw(work)
    ours, reached = timed(plain_em(work, values))
    seconds = {}
    for peer, prepare in PEERS[work.model].items():
        sequences = values.reshape(work.sequences, -1, values.shape[1])
        seconds[peer], theirs = timed(prepare(sequences, model_file(work, 2), work.updates))
        if not math.isclose(theirs, reached, rel_tol=1e-6):
            sys.exit(f"{name}: {peer} reaches {theirs}, and estep {reached}")
    peer, best = min(seconds.items(), key=lambda item: item[1])
    milliseconds = 1000 / work.updates
    cells = [name, peer, f"{best * milliseconds:.1f}", f"{ours * milliseconds:.3g}"]
    print("|", " | ".join(cells), f"| {best / ours:.0f} |", flush=True)
    return best / ours


def main() -> None:
    if not set(sys.argv[1:]) <= set(WORKLOADS):
        sys.exit(f"{__doc__}\nWorkloads: {', '.join(WORKLOADS)}")
    print(
        "| workload | fastest peer | its ms | estep ms | ratio |\n| --- | --- | --: | --: | --: |"
    )
    ratios = [compare(name, WORKLOADS[name]) for name in sys.argv[1:] or WORKLOADS]
    print(f"\nGeometric mean of the ratios: {statistics.geometric_mean(ratios):.0f}")


if __name__ == "__main__":
    main()
