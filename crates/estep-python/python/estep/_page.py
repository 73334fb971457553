"""The HTML page, in a file or in a notebook."""

import html
import tempfile
from os import PathLike
from pathlib import Path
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
    times = role_of(Cells(X, takes_vector=True), time, "time")
    if times.dtype.kind == "M":
        times = times.astype("datetime64[us]").astype(object)
    labels = [
        str(one) for one in (times if table.sources is None else np.take(times, table.sources))
    ]
    if all(label.endswith(" 00:00:00") for label in labels):
        labels = [label.removesuffix(" 00:00:00") for label in labels]
    return name, labels, []


def write_page(path: str | PathLike[str], page: str) -> None:
    """Whole or not at all. A link stays a link, and a device a device."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        target.write_text(page, "utf-8")
        return
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".estep-") as folder:
        draft = Path(folder, target.name)
        draft.write_text(page, "utf-8")
        draft.replace(target)


def framed_page(page: str) -> str:
    """The frame keeps the page's styles out of the notebook."""
    style = "width: 100%; height: 40em; border: 0; resize: vertical"
    return f'<iframe sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'
