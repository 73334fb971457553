"""Time estep against Python libraries on the same plain EM updates from the same start.

    pip install -r benches/requirements.txt
    cargo build --release
    python benches/compare.py target/release/estep [WORKLOAD ...]

Prints a Markdown table, and fails unless the final log-likelihoods agree to 6 digits.
"""

import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from libraries import PEERS, Job
from workloads import WORKLOADS, Workload, model_file

REPEATS = 3


def time_peer(job: Job) -> tuple[float, float]:
    """The best seconds, with one BLAS thread or all, and the log-likelihood."""
    runs = []
    for threads in [1, None] * (REPEATS - 1):
        with threadpool_limits(threads):
            began = time.perf_counter()
            log_likelihood = job()
            runs.append((time.perf_counter() - began, log_likelihood))
    return min(runs)


def compare(estep: str, name: str, work: Workload, folder: Path) -> float:
    """Prints one row of the table and returns its ratio."""
    truth, start, data = folder / "truth.json", folder / "start.json", folder / "data.csv"
    truth.write_text(json.dumps(model_file(work, seed=1)))
    start.write_text(json.dumps(model_file(work, seed=2)))
    with data.open("w") as out:
        subprocess.run([estep, "sample", truth, "-n", str(work.rows)], stdout=out, check=True)
    table = pd.read_csv(data)
    if work.blank_every:
        table.iloc[3 :: work.blank_every] = math.nan
    values = table.to_numpy(float)
    table["run"] = table.index // (work.rows // work.sequences)
    table.to_csv(data, index=False, na_rep="NA")

    options = f"--iters {work.updates} --tol 0 --prior none --accelerate none --group run".split()
    command = [estep, "fit", work.model, str(data), "--init", str(start), *options]
    fits = [json.loads(subprocess.check_output(command))["fit"] for _ in range(REPEATS)]
    ours = min(float(fit["seconds"]) for fit in fits)

    seconds = {}
    for peer, prepare in PEERS[work.model].items():
        sequences = values.reshape(work.sequences, -1, values.shape[1])
        seconds[peer], theirs = time_peer(prepare(sequences, model_file(work, 2), work.updates))
        if not math.isclose(theirs, fits[0]["log_likelihood"], rel_tol=1e-6):
            sys.exit(f"{name}: {peer} reaches {theirs}, and estep {fits[0]['log_likelihood']}")
    peer, best = min(seconds.items(), key=lambda item: item[1])
    milliseconds = 1000 / work.updates
    cells = [name, peer, f"{best * milliseconds:.1f}", f"{ours * milliseconds:.3g}"]
    print("|", " | ".join(cells), f"| {best / ours:.0f} |", flush=True)
    return best / ours


def main() -> None:
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(WORKLOADS):
        sys.exit(f"{__doc__}\nWorkloads: {', '.join(WORKLOADS)}")
    print(
        "| workload | fastest peer | its ms | estep ms | ratio |\n| --- | --- | --: | --: | --: |"
    )
    with tempfile.TemporaryDirectory() as folder:
        names = sys.argv[2:] or list(WORKLOADS)
        ratios = [compare(sys.argv[1], name, WORKLOADS[name], Path(folder)) for name in names]
    print(f"\nGeometric mean of the ratios: {statistics.geometric_mean(ratios):.0f}")


if __name__ == "__main__":
    main()
