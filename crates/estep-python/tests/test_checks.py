"""Residuals, filled cells, bands and intervals, against SciPy."""

from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import estep
from support import blobs, visits

FAMILY = {"spend": "gaussian", "count": "poisson", "plan": "categorical"}
DRAFT: dict[str, Any] = {"max_iter": 5, "tol": 0, "n_init": 1, "search": False}
#: The fields of one state of each family that has a distribution function, and its first column.
LAWS: dict[str, tuple[dict[str, Any], Any]] = {
    "gaussian": ({"means": [[1]], "covariances": [[[4]]]}, stats.norm(1, 2)),
    "student": (
        {"means": [[1]], "scales": [[[4]]], "degrees_of_freedom": [1.5]},
        stats.t(1.5, 1, 2),
    ),
    "gamma": ({"means": [[3]], "shapes": [[0.6]]}, stats.gamma(0.6, scale=5)),
    "beta": ({"means": [[0.25]], "precisions": [[6]]}, stats.beta(1.5, 4.5)),
    "von-mises": ({"directions": [[3]], "concentrations": [[1.7]]}, stats.vonmises(1.7, 3)),
    "bernoulli": ({"probabilities": [[0.3]]}, stats.bernoulli(0.3)),
    "poisson": ({"rates": [[41.5]]}, stats.poisson(41.5)),
    "negative-binomial": ({"means": [[6]], "shapes": [[2]]}, stats.nbinom(2, 0.25)),
    "multinomial": ({"probabilities": [[0.2, 0.8]], "totals": [60]}, stats.binom(60, 0.2)),
}


@pytest.mark.parametrize("family", [name for name in estep.families() if name != "categorical"])
def test_every_family_has_scipys_distribution(family: str) -> None:
    fields, law = LAWS[family]
    model = estep.HMM(1, family)
    for name, values in {"initial": [1], "transitions": [[1]], **fields}.items():
        setattr(model, f"{name}_", values)
    x = law.ppf([1e-5, 0.1, 0.45, 0.8, 1 - 1e-5])
    X = np.column_stack([x, 60 - x]) if family == "multinomial" else x
    below = law.cdf(x) - (law.pmf(x) / 2 if hasattr(law, "pmf") else 0)
    assert_allclose(model.score_rows(X).residuals[:, 0], stats.norm.ppf(below), atol=1e-7)
    for level in (0.5, 0.99):
        ahead = model.forecast(X, level=level)
        assert_allclose([ahead.lower[0, 0], ahead.upper[0, 0]], law.interval(level), rtol=1e-8)


def test_frames_keep_their_names_their_order_and_their_symbols() -> None:
    frame = visits()
    model = estep.HMM(2, FAMILY, **DRAFT).fit(frame, groups="id")
    log_density, fitted, residuals = model.score_rows(frame)
    assert log_density.sum() == pytest.approx(model.score(frame))
    assert list(fitted) == ["spend", "count", "plan=free", "plan=paid"]
    assert residuals.index.equals(frame.index) and residuals["plan"].isna().all()
    assert residuals["count"].isna().equals(frame["count"].isna())
    sequence = frame[frame["id"] == "a"]
    assert_allclose(
        fitted.loc[sequence.index[-1]], model.forecast(sequence[:-1]).means.iloc[0, 1:].tolist()
    )

    filled = model.fill(frame)
    assert filled["plan"].iloc[7] == "free" and filled["count"].iloc[5] == pytest.approx(2, abs=0.5)
    assert filled["plan"].iloc[8:].tolist() == frame["plan"].iloc[8:].tolist()
    in_polars = model.fill(pl.from_pandas(frame))
    assert in_polars["plan"].to_list() == filled["plan"].tolist()

    ahead = model.forecast(frame, 2, level=0.9)
    assert list(ahead.upper) == ["id", "spend", "count", "plan"]
    assert model.forecast(frame).upper is None
    live = model.online()
    for _, row in sequence.iterrows():
        live.observe(row)
    expected = ahead.upper[ahead.upper["id"] == "a"].iloc[:, 1:]
    assert_allclose(live.forecast(2, level=0.9).upper, expected)
    with pytest.raises(ValueError, match="level must be"):
        model.forecast(frame, level=95)


def test_a_signal_is_the_smoothed_state_as_the_rows_see_it() -> None:
    X = blobs(100)
    model = estep.LGSSM(2, **DRAFT).fit(X)
    (means, covariances), loadings = model.smooth(X), model.observation_
    signal = model.signal(X, level=0.8)
    assert_allclose(signal.means, means @ loadings.T + model.observation_offset_)
    assert_allclose(signal.variances, np.einsum("jk,tkl,jl->tj", loadings, covariances, loadings))
    assert_allclose(signal[2:], stats.norm.interval(0.8, signal.means, signal.variances**0.5))


def test_on_dask_the_results_are_lazy_and_the_same() -> None:
    frame = visits(60)
    model, parts = estep.Mixture(2, FAMILY, **DRAFT).fit(frame), dd.from_pandas(frame, 3)
    lazy = *model.score_rows(parts), model.fill(parts)
    for found, expected in zip(lazy, (*model.score_rows(frame), model.fill(frame)), strict=True):
        tables = (pd.DataFrame(table) for table in (found.compute(), expected))
        pd.testing.assert_frame_equal(*tables, check_dtype=False, check_freq=False)

    y, lengths = blobs(60, 1), [30, 30]
    trend = estep.Structural(**DRAFT).fit(y, lengths=lengths)
    upper = trend.signal(da.from_array(y, chunks=30), lengths).upper
    assert_allclose(upper.compute(), trend.signal(y, lengths).upper)
