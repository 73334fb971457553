"""Warnings, which point at the caller's line."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import FrameType

from sklearn.exceptions import ConvergenceWarning


class FitWarning(UserWarning):
    """A reason to distrust a fit, such as a state that has collapsed onto tied values."""


class UnconvergedFitWarning(FitWarning, ConvergenceWarning):
    """Both at once, so that a filter for either catches it."""


class UnusedOptionWarning(UserWarning):
    """An option of scikit-learn or hmmlearn was set that has no effect here."""


_COLLECTED: ContextVar[list[str] | None] = ContextVar("collected", default=None)


@contextmanager
def collected() -> Iterator[list[str]]:
    """Gathers this thread's warnings about a fit, in place of giving them."""
    messages: list[str] = []
    token = _COLLECTED.set(messages)
    try:
        yield messages
    finally:
        _COLLECTED.reset(token)


def warn(message: str, category: type[Warning]) -> None:
    if (messages := _COLLECTED.get()) is not None and category is not UnusedOptionWarning:
        messages.append(message)
        return
    frame: FrameType | None = sys._getframe()
    level, package = 1, Path(__file__).parent
    while frame is not None and Path(frame.f_code.co_filename).is_relative_to(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_of_fit(unconverged: str | None, doubts: str | None) -> None:
    """Gives one warning at most."""
    if unconverged and doubts:
        warn(f"{unconverged}. Also, {doubts}", UnconvergedFitWarning)
    elif unconverged:
        warn(unconverged, ConvergenceWarning)
    elif doubts:
        warn(doubts, FitWarning)
