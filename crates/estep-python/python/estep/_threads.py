"""How many threads a call may use, and a thread for calls that Ctrl-C must not wait for."""

import os
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from functools import cache
from typing import Any, TypeVar

import numpy as np

from . import _core

T = TypeVar("T")
cores = cache(_core.cores)


def _has_dask_settings() -> bool:
    """Whether the environment holds Dask's settings for workers. A local cluster writes them into
    the client's environment too."""
    if "distributed" not in sys.modules:
        return False
    settings = sys.modules["dask"].config.get("distributed.nanny.pre-spawn-environ", {})
    is_same = os.environ.get("OMP_NUM_THREADS") == str(settings.get("OMP_NUM_THREADS"))
    return is_same and all(name in os.environ for name in settings if settings[name] is not None)


def _without_dask_settings() -> Mapping[str, str]:
    """The environment as this process was started with it, if Dask has changed it. A worker was
    started with Dask's settings, and a client was not."""
    if not _has_dask_settings():
        return os.environ
    import psutil

    return dict(psutil.Process().environ())


_ALLOWED_AT_IMPORT = _without_dask_settings().get("OMP_NUM_THREADS", "")


def threads(n_jobs: Any) -> int:
    """By default all cores, or the share that joblib or Dask has given to this process."""
    if n_jobs is None:
        allowed = os.environ.get("OMP_NUM_THREADS", "")
        if allowed and _has_dask_settings():
            allowed = _ALLOWED_AT_IMPORT
        return min(int(allowed) or cores(), cores()) if allowed.isdecimal() else cores()
    if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    return int(min(n_jobs, cores()) if n_jobs > 0 else max(cores() + 1 + n_jobs, 1))


def interruptible(function: Callable[..., T], *arguments: Any) -> T:
    """For native work that can take long and cannot be stopped. Ctrl-C leaves it to end alone."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(function(*arguments))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    # Windows delivers Ctrl-C only between waits.
    while not wait([outcome], timeout=0.05).done:
        pass
    return outcome.result()
