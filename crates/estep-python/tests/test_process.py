"""Threads, signals and forks. Each script has a process of its own, and a hang is a timeout."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import estep
from support import assert_same_bits, blobs

PRELUDE = """
import os, signal, sys, threading, numpy as np, estep
X = np.random.default_rng(0).normal(size=(50_000, 4))
"""


def run(script: str) -> str:
    command = [sys.executable, "-W", "ignore", "-c", PRELUDE + textwrap.dedent(script)]
    return subprocess.check_output(command, text=True, timeout=120).strip()


def test_threads_change_no_bit() -> None:
    X = blobs(20_000)
    assert_same_bits(estep.HMM(3, n_jobs=1).fit(X), estep.HMM(3, n_jobs=-1).fit(X))


def test_another_thread_runs_during_a_fit_and_ctrl_c_stops_it() -> None:
    script = """
    threading.Timer(1.5, signal.raise_signal, [signal.SIGINT]).start()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    model = estep.GaussianMixture(8, tol=0, max_iter=10**9, n_init=1, search=False, verbose=2)
    try:
        model.fit(X)
    except KeyboardInterrupt:
        print("stopped", hasattr(model, "means_"))
    """
    output = run(script)
    assert "K = 8: update" in output and output.endswith("stopped False")


@pytest.mark.parametrize(
    "call", ["model.forecast(y[:9], 300_000, level=0.9)", "model.report(os.devnull, y)"]
)
def test_ctrl_c_does_not_wait_for_intervals_or_a_page(call: str) -> None:
    """The signal comes when the native work has begun, and must be seen before that ends."""
    script = f"""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    y = np.random.default_rng(0).negative_binomial(2, 1e-4, size=(300_000, 1))
    model = estep.HMM(2, "negative-binomial", n_init=1, search=False).fit(y[:99])
    def watched(native):
        def function(*arguments):
            timer = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
            # It would be a daemon like the thread that starts it, and so be counted with that.
            timer.daemon = False
            timer.start()
            return native(*arguments)
        return function
    estep._core.forecast, estep._core.page = map(watched, [estep._core.forecast, estep._core.page])
    try:
        {call}
    except KeyboardInterrupt:
        print(sum(thread.daemon and thread.is_alive() for thread in threading.enumerate()))
    """
    assert run(script) == "1"


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="it counts threads in /proc")
def test_n_jobs_caps_the_threads_and_a_fork_has_its_own() -> None:
    script = """
    count = lambda: len(os.listdir("/proc/self/task"))
    fit = lambda n_jobs: estep.GaussianMixture(2, max_iter=3, n_jobs=n_jobs).fit(X).score(X)
    before = count()
    score = fit(1)
    print(count() - before, flush=True)
    fit(None)
    if os.fork() == 0:
        os._exit(fit(None) != score or fit(1) != score)
    print(os.wait()[1])
    """
    assert run(script).split() == ["1", "0"]


@pytest.mark.parametrize(("allowed", "is_late"), [("", False), ("", True), ("1", True)])
def test_a_local_cluster_leaves_the_client_its_threads(allowed: str, is_late: bool) -> None:
    script = f"""
    from distributed import Client
    def threads():
        from estep import _threads
        _threads.cores = lambda: 4
        return _threads.threads(None)
    {is_late} or threads()
    with Client(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        print(threads(), client.submit(threads).result())
    print(threads())
    """
    command = [sys.executable, "-W", "ignore", "-c", textwrap.dedent(script)]
    environment = {name: value for name, value in os.environ.items() if "_THREADS" not in name}
    environment |= {"OMP_NUM_THREADS": allowed} if allowed else {}
    output = subprocess.check_output(command, text=True, timeout=120, env=environment)
    assert output.split() == [allowed or "4", "1", allowed or "4"]
