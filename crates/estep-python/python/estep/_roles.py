"""What else is known of the rows of X, and which of its columns say so."""

from typing import Any, NamedTuple, TypedDict

import narwhals as nw
import numpy as np

from ._cells import unmasked
from ._times import INDEX

WEIGHTS = ("sample_weight", "sampling_weights")


class Roles(NamedTuple):
    """From `groups` to `time`, each is a vector or the name of a column."""

    lengths: Any = None
    groups: Any = None
    labels: Any = None
    sample_weight: Any = None
    sampling_weights: Any = None
    time: Any = None
    step: Any = None
    time_format: str | None = None

    def columns(self) -> dict[str, str]:
        if str not in map(type, self):
            return {}
        each = zip(self._fields[1:-2], self[1:-2], strict=True)
        return {role: name for role, name in each if type(name) is str and name != INDEX}


class Timing(TypedDict, total=False):
    """The keywords about time, which every method takes that reads sequences."""

    time: Any
    step: Any
    time_format: str | None


class Grouping(Timing, total=False):
    """The same, with the keywords that divide the rows of a mixture among its subjects."""

    groups: Any
    lengths: Any


def join_trials(X: Any, roles: Roles, width: int | None) -> tuple[Any, Roles]:
    """A list of arrays, or an array of three dimensions, as one table with `lengths`.

    Vectors of one length are rows if that is the `width` of the model or, where there is no model
    yet, if they are at least as many as they are long.
    """
    if isinstance(X, np.ndarray):
        if X.ndim != 3:
            return X, roles
    elif not isinstance(X, list | tuple) or not X or not _are_trials(X, width):
        return X, roles
    if roles.lengths is not None or roles.groups is not None:
        raise ValueError("X has an array for each sequence, so it takes no lengths or groups")
    joined: dict[str, Any] = {"lengths": [len(trial) for trial in X]}
    for role in ("labels", "time"):
        given = getattr(roles, role)
        if not isinstance(given, str | None) and len(given) == len(X) and np.ndim(given[0]) == 1:
            joined[role] = _joined(given)
    return _joined(X), roles._replace(**joined)


def _are_trials(X: list[Any] | tuple[Any, ...], width: int | None) -> bool:
    if np.ndim(X[0]) == 2:
        return True
    if np.ndim(X[0]) != 1 or not all(hasattr(item, "shape") for item in X):
        return False
    length = len(X[0])
    if any(len(item) != length for item in X):
        return True
    return length > len(X) if width is None else width == 1 != length


def _joined(trials: Any) -> Any:
    if isinstance(trials, np.ndarray):
        return trials.reshape(-1, *trials.shape[2:])
    frames = [nw.from_native(trial, allow_series=True, pass_through=True) for trial in trials]
    if isinstance(frames[0], nw.DataFrame):
        return nw.concat(frames).to_native()
    if isinstance(frames[0], nw.Series):
        return nw.concat([series.to_frame() for series in frames]).to_native()
    for number, trial in enumerate(trials):
        if np.shape(trial)[1:] != np.shape(trials[0])[1:]:
            shapes = f"{np.shape(trial)}, but the first has {np.shape(trials[0])}"
            raise ValueError(f"sequence {number} has the shape {shapes}")
    return np.concatenate([unmasked(trial) for trial in trials])
