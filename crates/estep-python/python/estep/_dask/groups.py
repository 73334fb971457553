"""A model for each group of a Dask frame. Each task works on whole groups, in memory."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed, delayed

from .._by_group.fitting import Fitting, Outcome
from .._by_group.joining import Answer
from .._by_group.panel import Groups
from .._estimator import Estimator
from .._layout import Key, find
from .._results import Forecast
from .._roles import Roles
from .._symbols import keys
from .collection import Collection
from .worker import in_partition

if TYPE_CHECKING:
    from .._by_group import ByGroup

T = TypeVar("T")
Question = Callable[["ByGroup", pd.DataFrame], Answer]
#: The columns that a shuffle adds: the number of a row's group, and where the row came from.
TARGET, PARTITION, ROW = "\0home", "\0partition", "\0row"


def _open(X: Any, by: Key, roles: Roles) -> tuple[Collection, str]:
    """X, and the name of its column of groups."""
    if not isinstance(X, dd.DataFrame):
        raise TypeError(f"on Dask, ByGroup takes a frame, not a {type(X).__name__}")
    for role, given in zip(Roles._fields[:-2], roles, strict=False):
        if not isinstance(given, str | None):
            raise TypeError(f"on Dask, ByGroup takes {role} only as the name of a column")
    collection = Collection(X, takes_vector=False, threads=None)
    if collection.cells.names is None:
        raise ValueError("on Dask, ByGroup needs columns with names")
    if isinstance(by, str) and by == X.index.name:
        return collection, by
    return collection, collection.cells.names[find(collection.cells, by, "by")]


def _groups(by: str, part: pd.DataFrame) -> Groups:
    return Groups(part[by] if by in part else part.index.to_series())


def _keys(by: str, number: int, part: pd.DataFrame) -> list[str | None]:
    with in_partition(number):
        return keys(_groups(by, part).names) if len(part) else []


def _number_groups(collection: Collection, by: str) -> tuple[dict[str | None, int], bool]:
    """The number of each group as they first occur, and whether any spans partitions."""
    list_keys = delayed(partial(_keys, by))
    each = collection.compute([list_keys(*numbered) for numbered in enumerate(collection.parts)])
    numbers = {
        key: at for at, key in enumerate(dict.fromkeys(key for some in each for key in some))
    }
    if not numbers:
        raise ValueError("X has no rows")
    return numbers, len(numbers) < sum(map(len, each))


def _with_shuffle_columns(
    by: str, targets: dict[str | None, int], number: int, part: pd.DataFrame
) -> Any:
    groups = _groups(by, part)
    target = np.array([targets[key] for key in keys(groups.names)], np.int64)[groups.keys[0]]
    return part.assign(**{TARGET: target, PARTITION: number, ROW: np.arange(len(part))})


def _in_order(part: pd.DataFrame) -> pd.DataFrame:
    return part.sort_values([PARTITION, ROW]).drop(columns=[TARGET, PARTITION, ROW])


def _whole_groups(collection: Collection, by: str) -> tuple[list[Delayed], dict[str | None, int]]:
    """Partitions that each have all the rows of their groups, in the order of X; and the number of
    each group."""
    numbers, is_spread = _number_groups(collection, by)
    if not is_spread:
        return collection.parts, numbers
    # As a task's result, the dictionary travels once to each worker.
    targets, mark = delayed(numbers, traverse=False), delayed(partial(_with_shuffle_columns, by))
    parts = [mark(targets, *numbered) for numbered in enumerate(collection.parts)]
    meta = _with_shuffle_columns(by, {}, 0, collection.X._meta)
    shuffled = dd.from_delayed(parts, meta, verify_meta=False).shuffle(TARGET)
    return [delayed(_in_order)(part) for part in shuffled.to_delayed()], numbers


def fit_groups(
    estimator: Estimator, X: Any, by: Key, roles: Roles
) -> tuple[str, Fitting, list[Outcome]]:
    """The name of the column of groups, what was fitted, and the outcomes as they first occur."""
    collection, name = _open(X, by, roles)
    fitting = Fitting(estimator, X.drop(columns=name) if name in X.columns else X, roles)
    parts, numbers = _whole_groups(collection, name)
    each = collection.compute([delayed(partial(fitting.fit_part, name))(part) for part in parts])
    outcomes = [outcome for some in each for outcome in some]
    places = [numbers[key] for key in keys(name for name, _ in outcomes)]
    return name, fitting, [outcomes[place] for place in np.argsort(places)]


def _ask(question: Callable[..., T], model: "ByGroup", part: pd.DataFrame) -> T | None:
    return question(model, part) if len(part) else None


def _gather(
    question: Callable[..., T], model: "ByGroup", collection: Collection, parts: list[Delayed]
) -> list[T]:
    """`question(model, part)` for each of the parts that have rows."""
    shared, ask = delayed(model, traverse=False), delayed(partial(_ask, question))
    each = collection.compute([ask(shared, part) for part in parts])
    return [answer for answer in each if answer is not None]


def score_groups(question: Question, model: "ByGroup", X: Any, roles: Roles) -> Answer:
    """The scores of all groups."""
    collection, name = _open(X, model.by, roles)
    answers = _gather(question, model, collection, _whole_groups(collection, name)[0])
    return Answer.of_all(answers, [score for answer in answers for score in answer.result])


def forecast_groups(question: Question, model: "ByGroup", X: Any, roles: Roles) -> Answer:
    """The forecasts of all groups in memory, as the groups first occur."""
    collection, name = _open(X, model.by, roles)
    parts, numbers = _whole_groups(collection, name)
    answers = _gather(question, model, collection, parts)

    def joined(frames: Any) -> Any:
        if frames[0] is None:
            return None
        frame = pd.concat(frames)
        places = [numbers[key] for key in keys(frame.index.get_level_values(0))]
        return frame.iloc[np.argsort(places, kind="stable")]

    each = zip(*(answer.result for answer in answers if answer.result), strict=True)
    fields = list(map(joined, each))
    return Answer.of_all(answers, Forecast(*fields) if fields else None)


def _pieces(result: Any) -> list[Any]:
    return list(result) if isinstance(result, tuple) else [result]


def _outline(question: Question, model: "ByGroup", part: pd.DataFrame) -> Answer:
    """The answer without its rows."""
    answer = question(model, part)
    if answer.result is None:
        return answer
    if not all(isinstance(piece, pd.Series | pd.DataFrame) for piece in _pieces(answer.result)):
        raise TypeError("this method needs X in memory; use it on one partition at a time")
    pieces = [piece.iloc[:0].copy() for piece in _pieces(answer.result)]
    return answer._replace(result=_like(answer.result, pieces))


def _like(result: Any, pieces: list[Any]) -> Any:
    return type(result)(*pieces) if isinstance(result, tuple) else pieces[0]


def _piece(question: Question, place: int, meta: Any, part: pd.DataFrame, model: "ByGroup") -> Any:
    """One piece of a partition's result, with all the columns of `meta`."""
    if (answer := _ask(question, model, part)) is None or answer.result is None:
        is_state = isinstance(meta, pd.Series) and meta.dtype.kind == "i"
        blank = meta.reset_index(drop=True).reindex(
            range(len(part)), fill_value=-1 if is_state else None
        )
        return blank.set_axis(part.index)
    piece = _pieces(answer.result)[place]
    return piece if isinstance(piece, pd.Series) else piece.reindex(columns=meta.columns)


def map_groups(question: Question, model: "ByGroup", X: Any, roles: Roles) -> Answer:
    """A lazy result for each row. One pass now finds its columns, and the groups that fail."""
    collection, name = _open(X, model.by, roles)
    if model.estimator._keeps_order() and _number_groups(collection, name)[1]:
        raise ValueError(
            "a group has rows in several partitions, but a result for each row needs its sequences "
            f"whole; repartition with X.shuffle({name!r}), and then give the time, or sort each "
            "partition by it"
        )
    answers = _gather(partial(_outline, question), model, collection, collection.parts)
    outlines = [answer.result for answer in answers if answer.result is not None]
    shared, pieces = delayed(model, traverse=False), []
    for place, metas in enumerate(zip(*map(_pieces, outlines), strict=True)):
        meta = pd.concat(metas)
        task = partial(_piece, question, place, meta)
        pieces.append(dd.map_partitions(task, X, shared, meta=meta))
    return Answer.of_all(answers, _like(outlines[0], pieces) if outlines else None)
