"""The options of EM, checked."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

#: What the estimators call the things that the native module's errors name.
OPTION_NAMES = {
    "states": "n_components",
    "components": "n_mix",
    "covariance": "covariance_type",
    "weight": "sample_weight",
    "label": "labels",
}
RandomState = int | np.random.RandomState | np.random.Generator | None
Prior = bool | str | Mapping[str, Any]


@dataclass(frozen=True)
class Options:
    iterations: int
    tolerance: float
    restarts: int | None
    seed: int
    temperature: float
    #: A word, or the name and the values of each hyperparameter.
    prior: str | list[tuple[str, Any]]
    variational: bool
    accelerate: bool
    #: As in the command: "none", "moves" or "thorough".
    search: str
    threads: int
    on_progress: Callable[..., None] | None

    def for_draft(self, iterations: int) -> "Options":
        """The options of a short fit that only prepares a start."""
        weak = replace(self, prior="weak", variational=False)
        return replace(weak, iterations=iterations, restarts=1, search="none")


def whole(name: str, value: Any, least: int) -> int:
    if type(value) is bool or not isinstance(value, int | np.integer) or not least <= value < 2**63:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def amount(name: str, value: Any) -> float:
    if not isinstance(value, int | float | np.integer | np.floating) or not 0 <= value < np.inf:
        raise ValueError(f"{name} must be a finite number of at least 0, not {value!r}")
    return float(value)


def confidence(level: Any) -> float:
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    return float(level)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def search(value: Any) -> str:
    if isinstance(value, str) and value == "thorough":
        return value
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"search must be True, False or 'thorough', not {value!r}")
    return "moves" if value else "none"


def seed(random_state: RandomState) -> int:
    """An integer is the command's `--seed`. A generator, or NumPy's own for None, is drawn from."""
    if isinstance(random_state, int | np.integer):
        return whole("random_state", int(random_state), 0)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    return int(check_random_state(random_state).randint(2**63, dtype=np.int64))


class Progress:
    """Prints a line a second, or as often as there is news if `verbose` is above 1."""

    def __init__(self, verbose: int) -> None:
        self.pause = 1.0 if verbose == 1 else 0.0
        self.began = self.shown = time.monotonic()
        self.line = ""

    def __call__(self, states: int, update: int, objective: float, search: float | None) -> None:
        doing = f"update {update}" if search is None else f"searching, {search:.0%} done"
        self.show(f"K = {states}: {doing}, objective {objective:.4f}")

    def show(self, line: str) -> None:
        now = time.monotonic()
        if line != self.line and now - self.shown >= self.pause:
            self.line, self.shown = line, now
            print(f"{now - self.began:6.1f} s  {line}", flush=True)
