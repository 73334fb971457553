"""A result for each row of a frame, which Dask knows to be in line with that frame.

Dask assigns a column partition by partition only if it descends from the same source. Anything else
it matches by the index, which repeats from file to file. It may also join partitions or leave some
out, so a task cannot find its rows by the number of its partition.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import is_dask_collection
from dask.dataframe.dask_expr._expr import are_co_aligned
from dask.delayed import delayed

from .._cells import vector
from .._reading import read_lengths
from .._roles import Roles
from .collection import Collection, is_frame


def map_rows(task: Callable[..., Any], collection: Collection, roles: Roles) -> Any:
    """`task(number, part, *roles)` for each partition."""
    X = collection.X
    meta = task(0, X._meta)
    whole = {role: given for role, given in roles._asdict().items() if not _goes_with(X, given)}
    if not whole:
        return dd.map_partitions(partial(_apply, task, ()), X, None, *roles, meta=meta)
    for role, given in whole.items():
        # This raises now what a task would raise later.
        collection.cut(role, given)
        if role == "lengths":
            lengths = given.compute() if is_dask_collection(given) else given
            given = np.cumsum([0, *read_lengths(lengths, collection.ends[-1]).tolist()])
        shared = delayed(vector)(given) if is_dask_collection(given) else delayed(vector(given))
        roles = roles._replace(**{role: shared})
    counts = X.map_partitions(_ones, meta=(None, np.int64)).cumsum()
    return dd.map_partitions(partial(_apply, task, tuple(whole)), X, counts, *roles, meta=meta)


def _goes_with(X: Any, role: Any) -> bool:
    if is_frame(role):
        return bool(are_co_aligned(X.expr, role.expr))
    return role is None or isinstance(role, str)


def _ones(part: Any) -> Any:
    """A 1 for each row. The index holds hashes of the rows, by which a task can check that Dask has
    paired the series with the right partition."""
    return pd.Series(1, np.resize(_first_hashes(part), len(part)), np.int64)


def _first_hashes(part: Any) -> Any:
    return pd.util.hash_pandas_object(part.iloc[:100].astype(str)).to_numpy()


def _apply(
    task: Callable[..., Any],
    whole: tuple[str, ...],
    part: Any,
    counts: Any,
    *given: Any,
    partition_info: Any = None,
) -> Any:
    """`counts` numbers the rows from 1 across all partitions. The roles that are named in `whole`
    are vectors for all the rows, with the first row of each sequence in place of the lengths."""
    roles = Roles(*given)._asdict()
    for role in whole if len(part) else ():
        hashes = _first_hashes(part)
        if not np.array_equal(hashes, counts.index[: len(hashes)]):
            raise ValueError(
                f"Dask has renumbered the partitions, so {role} cannot be matched with their rows; "
                "give a column of X in its place, or persist the result before choosing partitions"
            )
        start, values = counts.iloc[0] - 1, roles[role]
        end = start + len(part)
        if role == "lengths":
            first, last = np.searchsorted(values, [start, end])
            roles[role] = np.diff(values[first : last + 1])
        else:
            roles[role] = values[start:end]
    return task(partition_info["number"], part, *roles.values())
