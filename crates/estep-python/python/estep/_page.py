"""The HTML page, in a file or in a notebook."""

import html
from typing import Any

import numpy as np

from ._cells import Cells
from ._reading import role_of
from ._table import Table


def time_labels(X: Any, time: Any, table: Table) -> tuple[str, list[str], list[str]] | None:
    """The name of the axis, a label for each row in the table's order, and any for the rows to
    come, if the rows have times."""
    name = table.layout.roles.get("time") or str(getattr(time, "name", None) or "time")
    if table.order is not None and (labels := table.order.labels()):
        return name, labels, table.order.later_labels()
    if time is None:
        return None
    times = role_of(Cells(X, takes_vector=True, takes_sparse=True), time, "time")
    if times.dtype.kind == "M":
        times = times.astype("datetime64[us]").astype(object)
    labels = [
        str(one) for one in (times if table.sources is None else np.take(times, table.sources))
    ]
    if all(label.endswith(" 00:00:00") for label in labels):
        labels = [label.removesuffix(" 00:00:00") for label in labels]
    return name, labels, []


def framed_page(page: str) -> str:
    """The frame keeps the page's styles out of the notebook."""
    style = "width: 100%; height: 40em; border: 0; resize: vertical"
    return f'<iframe sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'
