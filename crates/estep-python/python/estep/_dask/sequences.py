"""The check that no sequence is spread over partitions."""

from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import delayed

from .._cells import distinct, vector
from .._roles import Roles
from .._symbols import keys
from .collection import FAN_IN, WITHIN_ONE, Collection, pieces


def require_whole(collection: Collection, roles: Roles) -> None:
    """`lengths` are checked as they are cut."""
    if roles.lengths is not None or len(collection.parts) == 1:
        return
    if roles.groups is not None:
        _require_groups_apart(collection, roles.groups)
    elif (count := np.count_nonzero(np.diff(collection.ends, prepend=0))) > 1:
        raise ValueError(
            f"X is one sequence in {count} partitions, {WITHIN_ONE}; give groups or lengths, or "
            "join them with X.repartition(npartitions=1) or X.rechunk(-1)"
        )


def _require_groups_apart(collection: Collection, groups: Any) -> None:
    """The ids may be as many as the rows, so they meet on the workers, by a shuffle."""
    is_column = isinstance(groups, str)
    each = pieces(collection.X[groups]) if is_column else collection.cut("groups", groups)
    lists = [delayed(_ids)(part, number) for number, part in enumerate(each)]
    ids = dd.from_delayed(lists, _ids([], 0), verify_meta=False)
    ids = ids.repartition(npartitions=-(-len(lists) // FAN_IN))
    repeats = ids.shuffle("id", shuffle_method="tasks").map_partitions(_first_repeat)
    found = _first_repeat(repeats.compute(**collection.settings))
    if len(found):
        first, second = found["partition"]
        column = repr(groups) if is_column else "the ids"
        raise ValueError(
            f"the sequence {found['id'].iloc[0]!r:.60} has rows in partitions {first} and "
            f"{second}, {WITHIN_ONE}; repartition with X.shuffle({column}), and then give the "
            "time, or sort each partition by it"
        )


def _ids(groups: Any, number: int) -> pd.DataFrame:
    spellings = set(keys(distinct(vector(groups))[0])) - {None}
    return pd.DataFrame({"id": pd.array(list(spellings), "string"), "partition": number})


def _first_repeat(ids: pd.DataFrame) -> pd.DataFrame:
    return ids[ids.duplicated("id", keep=False)].sort_values(["id", "partition"]).head(2)
