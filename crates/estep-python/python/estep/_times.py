"""Times of any type as the native module takes them, and those of a forecast in the same type."""

import datetime
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from . import _core
from ._cells import REAL, Cells, is_missing, vector

if TYPE_CHECKING:
    from ._core import _Times

#: In the place of the name of a column, the index of a pandas frame.
INDEX = "\0index"
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class Times(NamedTuple):
    cells: "_Times"
    rows: int
    #: Gives the times of the rows to come, or None if they are not known.
    future_times: Callable[[_core.FutureRows], Any]


def has_dates_as_index(cells: Cells) -> bool:
    return type(cells.index).__name__ in ("DatetimeIndex", "PeriodIndex")


def step_text(step: Any) -> str | None:
    """A step may also be a number, or a length of time."""
    if isinstance(step, datetime.timedelta | np.timedelta64):
        return f"{np.timedelta64(step, 'ns') / np.timedelta64(1, 's'):.9f}s"
    return None if step is None else str(step)


def read_times(given: Any, time_format: str | None) -> Times:
    given = given.to_series() if hasattr(given, "to_series") else given
    if str(dtype := getattr(given, "dtype", "")).startswith("period"):
        starts = _of_dates(given.dt.start_time.to_numpy())
        return starts._replace(future_times=partial(_later_periods, starts.future_times, dtype))
    series = nw.from_native(given, series_only=True, pass_through=True)
    if isinstance(series, nw.Series) and series.dtype in (nw.Datetime, nw.Date):
        return _of_series(series)
    cells = vector(given)
    if cells.ndim != 1:
        raise ValueError(f"time has the shape {cells.shape}, but must be a vector")
    if cells.dtype.kind == "M":
        return _of_dates(cells)
    if cells.dtype.kind == "m":
        cells = cells / np.timedelta64(1, "s")
    if cells.dtype.kind in REAL:
        kind = np.float64 if cells.dtype.kind == "f" else np.int64
        later = partial(_later_texts, kind)
        return Times((np.ascontiguousarray(cells, kind), time_format), len(cells), later)
    known = [cell for cell in cells.tolist() if not is_missing(cell)]
    if known and all(isinstance(cell, datetime.date) for cell in known):
        # Their text keeps any offset from UTC.
        later = partial(_later_dates, "us")
        time_format = None
    else:
        later = partial(_later_texts, object)
    return Times(([_text(cell) for cell in cells.tolist()], time_format), len(cells), later)


def _text(cell: Any) -> str:
    if isinstance(cell, datetime.timedelta):
        return str(cell.total_seconds())
    return "" if is_missing(cell) else str(cell)


def _of_dates(local: NDArray[Any], offsets: NDArray[np.int32] | None = None) -> Times:
    unit = np.datetime_data(local.dtype)[0]
    unit = unit if unit in NANOSECONDS else "s"
    ticks = np.ascontiguousarray(local, f"datetime64[{unit}]").view(np.int64)
    cells = (ticks, NANOSECONDS[unit], offsets)
    # polars has no unit of seconds.
    return Times((cells, None), len(ticks), partial(_later_dates, "ms" if unit == "s" else unit))


def _of_series(series: nw.Series[Any]) -> Times:
    dtype, backend = series.dtype, series.implementation
    if not isinstance(dtype, nw.Datetime):
        days = _of_dates(series.cast(nw.Datetime("us")).to_numpy())
        return days._replace(future_times=partial(_later_days, days.future_times))
    if dtype.time_zone is None:
        return _of_dates(series.to_numpy())
    local = series.dt.replace_time_zone(None).to_numpy()
    utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
    offsets = np.nan_to_num((local - utc) / np.timedelta64(1, "s")).astype(np.int32)
    later = partial(_later_in_zone, dtype.time_zone, backend)
    return _of_dates(local, offsets)._replace(future_times=later)


# Pickles of fitted models name the functions from here on, so their names and arguments must stay.


def _later_texts(kind: Any, future_rows: _core.FutureRows) -> Any:
    texts = future_rows.texts()
    return texts if texts is None or kind is object else np.array(texts).astype(kind)


def _later_dates(unit: str, future_rows: _core.FutureRows) -> Any:
    found = future_rows.ticks(NANOSECONDS[unit])
    return found and np.array(found[0], f"datetime64[{unit}]")


def _later_days(later: Callable[[_core.FutureRows], Any], future_rows: _core.FutureRows) -> Any:
    dates = later(future_rows)
    return None if dates is None else dates.astype("datetime64[D]")


def _later_periods(
    later: Callable[[_core.FutureRows], Any], dtype: Any, future_rows: _core.FutureRows
) -> Any:
    import pandas as pd

    dates = later(future_rows)
    return None if dates is None else pd.PeriodIndex(pd.DatetimeIndex(dates), dtype=dtype)


def _later_in_zone(zone: str, backend: Any, future_rows: _core.FutureRows) -> Any:
    """Days keep their hour on the local clock, and shorter steps their length."""
    if (found := future_rows.ticks(NANOSECONDS["us"])) is None:
        return None
    ticks, are_local = found
    series = nw.new_series("time", np.array(ticks, "datetime64[us]"), backend=backend)
    placed = series.dt.replace_time_zone(zone if are_local else "UTC")
    return placed.dt.convert_time_zone(zone).to_native()
