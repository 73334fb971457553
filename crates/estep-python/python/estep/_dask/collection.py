"""An array or a frame as partitions, with the roles of their rows."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.base import compute, get_scheduler, is_dask_collection
from dask.delayed import Delayed, delayed
from distributed import Client

from .._cells import Cells, vector
from .._reading import read_lengths
from .._roles import Roles

#: The results that one task merges. It is fixed so that the number of workers changes no bit.
FAN_IN = 16
WITHIN_ONE = "but a sequence must lie within one partition"


def is_frame(X: Any) -> bool:
    return isinstance(X, dd.DataFrame | dd.Series | dd.Index)


def pieces(X: Any) -> list[Delayed]:
    """Dask's tuning would join the files of a narrow selection, and so renumber them."""
    with dask.config.set({"optimization.tune.active": False}):
        return list(X.to_delayed() if is_frame(X) else X.to_delayed().ravel())


def tree(merge: Callable[..., Any], terms: Sequence[Delayed]) -> Delayed:
    """`merge(*terms)`, by levels."""
    while len(terms) > 1:
        terms = [delayed(merge)(*terms[at : at + FAN_IN]) for at in range(0, len(terms), FAN_IN)]
    return terms[0]


def _together(*parts: Any) -> tuple[Any, ...]:
    return parts


class Collection:
    """`cells` has the columns of X, and none of its rows."""

    def __init__(self, X: Any, takes_vector: bool, threads: int | None) -> None:
        if isinstance(X, da.Array):
            self.cells = Cells(np.zeros((1, *X.shape[1:]), X.dtype), takes_vector)
            X = X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X
        elif is_frame(X):
            self.cells = Cells(X._meta)
        else:
            raise TypeError(f"X must be a Dask array or frame, not a {type(X).__name__}")
        self.X = X
        #: The partitions of the roles that `join` has tied to those of X.
        self.joined: dict[str, list[Delayed]] = {}
        owner = getattr(get_scheduler(collections=[X]), "__self__", None)
        self.client = owner if isinstance(owner, Client) else None
        self.settings = {"num_workers": threads} if threads and self.client is None else {}

    def compute(self, tasks: Any) -> Any:
        return compute(tasks, optimize_graph=False, **self.settings)[0]

    @cached_property
    def parts(self) -> list[Delayed]:
        return pieces(self.X)

    def join(self, roles: Roles) -> None:
        """Makes one query of X and the roles that are Dask series. As two queries they would each
        run any shuffle that they share, and a shuffle leaves rows in no fixed order."""
        series = {
            role: given
            for role, given in roles._asdict().items()
            if role != "lengths" and is_frame(given) and is_frame(self.X)
            if given.npartitions == self.X.npartitions
        }
        if series:
            options = {"meta": self.X._meta, "enforce_metadata": False, "clear_divisions": True}
            together = dd.map_partitions(_together, self.X, *series.values(), **options)
            tuples: list[Any] = pieces(together)
            self.parts, *columns = ([pair[at] for pair in tuples] for at in range(len(series) + 1))
            self.joined = dict(zip(series, columns, strict=True))

    @property
    def known_sizes(self) -> Sequence[float]:
        """The rows of each partition, or NaN."""
        return [np.nan] * self.X.npartitions if is_frame(self.X) else self.X.chunks[0]

    @cached_property
    def ends(self) -> Any:
        """The row after each partition, which may take a pass to find."""
        sizes = self.known_sizes
        if np.isnan(sizes).any():
            sizes = self.compute([delayed(len)(part) for part in self.parts])
        return np.cumsum(sizes)

    def roles(self, roles: Roles) -> list[Roles]:
        """Those of each partition."""
        return list(map(Roles, *(self.cut(*named) for named in roles._asdict().items())))

    def cut(self, role: str, given: Any) -> Sequence[Any]:
        """A role for each partition."""
        if given is None or isinstance(given, str):
            return [given] * len(self.parts)
        if role in self.joined:
            return self.joined[role]
        if role == "lengths":
            return self._cut_lengths(given.compute() if is_dask_collection(given) else given)
        if not is_dask_collection(given):
            values = vector(given)
            if values.ndim == 0:
                return [given] * len(self.parts)
            self._require_shape(role, values.shape)
            return np.split(values, self.ends[:-1])
        if isinstance(given, da.Array) and not np.isnan(given.shape).any():
            self._require_shape(role, given.shape)
            given = given.rechunk((tuple(np.diff(self.ends, prepend=0).tolist()),))
        if len(each := pieces(given)) != len(self.parts):
            raise ValueError(f"{role} has {len(each)} partitions, but X has {len(self.parts)}")
        return each

    def _require_shape(self, role: str, shape: tuple[Any, ...]) -> None:
        if shape != (self.ends[-1],):
            raise ValueError(f"{role} has the shape {shape}, but X has {self.ends[-1]} rows")

    def _cut_lengths(self, given: Any) -> Sequence[Any]:
        lengths = read_lengths(given, self.ends[-1]).astype(np.int64)
        bounds = np.cumsum([0, *lengths])
        cuts = np.searchsorted(bounds, self.ends)
        if (crossed := np.flatnonzero(bounds[cuts] != self.ends)).size:
            raise ValueError(
                f"sequence {cuts[crossed[0]] - 1} runs past the end of partition {crossed[0]}, "
                f"{WITHIN_ONE}; rechunk or repartition X so that each ends where a sequence does"
            )
        return np.split(lengths, cuts[:-1])
