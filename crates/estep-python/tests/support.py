"""Seeded data with a known answer, and the command."""

import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[np.float64]
ROOT = Path(__file__).parents[3]
COMMAND = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"), "debug", "estep").resolve()


def run(*arguments: Any) -> str:
    return subprocess.check_output([COMMAND, *map(str, arguments)], encoding="utf-8", timeout=120)


def spells(rows: int = 300, states: int = 3) -> NDArray[np.int64]:
    return np.arange(rows) // 25 % states


def blobs(rows: int = 300, columns: int = 2, states: int = 3) -> Array:
    """Clusters that are far apart, in the order of `spells`."""
    noise = np.random.default_rng(0).normal(size=(rows, columns))
    return noise + 12.0 * spells(rows, states)[:, None]


def visits(rows: int = 300) -> pd.DataFrame:
    """Mixed columns with gaps, in two states, and in three sequences whose rows are interleaved."""
    random, state = np.random.default_rng(1), spells(rows, 2)
    frame = pd.DataFrame(
        {
            "id": np.array(["c", "a", "b"])[np.arange(rows) % 3],
            "spend": random.normal(10.0 * state),
            "count": pd.array(random.poisson(2 + 20 * state), dtype="Int64"),
            "plan": np.where(random.random(rows) < 0.1 + 0.8 * state, "paid", "free"),
        },
        index=pd.date_range("2020-01-01", periods=rows),
    )
    frame.iloc[5, 2] = frame.iloc[7, 3] = None
    return frame


def fields(model: Any) -> dict[str, Any]:
    return dict(model._assigned())


def assert_same_bits(left: Any, right: Any) -> None:
    np.testing.assert_equal(fields(left), fields(right))
