"""States that last for spells with a fitted law, from Python and from the command."""

import pickle
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

import estep
from support import run

TRUTH: dict[str, Any] = {
    "initial": [0.5, 0.5],
    "transitions": [[0, 1], [1, 0]],
    "duration_means": [8, 20],
    "duration_shapes": [5, 9],
    "means": [[0], [3]],
    "covariances": [[[1]], [[1]]],
}


def series(rows: int = 2000) -> tuple[Any, Any]:
    return estep.HMM(2, durations=True, init=TRUTH).sample(rows, random_state=0)


@pytest.mark.parametrize("family", estep.families())
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_family_can_have_durations(family: str) -> None:
    states = series(600)[1]
    X = 1.0 * (
        np.random.default_rng(0).random((600, 4)) < 0.1 + 0.8 * (states[:, None] == [0, 1, 0, 1])
    )
    X = 0.2 + 0.6 * X if family == "beta" else X
    plain, lasting = (estep.HMM(2, family, durations=flag).fit(X) for flag in (False, True))
    assert lasting.n_parameters_ == plain.n_parameters_ + 2
    assert lasting.score(X) > plain.score(X)


def test_a_fit_has_errors_and_survives_files(tmp_path: Path) -> None:
    X = series()[0]
    model = estep.HMM(2, durations=True).fit(X)
    errors = model.standard_errors(X)["duration_means"]
    assert (np.abs(model.duration_means_ - [8, 20]) < 3 * errors).all()
    # About 70 spells, whose deviations are 4.1 and 7.7.
    assert_allclose(errors, np.array([4.1, 7.7]) / np.sqrt(70), rtol=0.3)
    model.save(tmp_path / "model.json")
    for copy in estep.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert copy.durations
        assert copy.score(X) == model.score(X)
    assert estep.select(estep.HMM(durations=True), X, range(1, 4)).best.n_components == 2


def test_dask_gives_the_same_fit() -> None:
    X = series()[0]
    here, there = (
        estep.HMM(2, durations=True, init=TRUTH, max_iter=5, tol=0).fit(data, lengths=[500] * 4)
        for data in (X, da.from_array(X, 1000))
    )
    assert_allclose(there.duration_shapes_, here.duration_shapes_, rtol=1e-7)
    searched = estep.HMM(2, durations=True).fit(da.from_array(X, 1000), lengths=[500] * 4)
    assert_allclose(searched.duration_means_, here.duration_means_, rtol=1e-2)


def test_shapes_can_be_held_and_starts_must_agree() -> None:
    X, start = series()[0], {"duration_shapes": [1, 1]}
    held = estep.HMM(2, durations=True, init=start, fixed=list(start)).fit(X)
    plain = estep.HMM(2).fit(X)
    assert held.score(X) == pytest.approx(plain.score(X), abs=1e-3)
    with pytest.raises(ValueError, match="needs durations=True"):
        estep.HMM(2, init=TRUTH).fit(X)
    with pytest.raises(ValueError, match="cannot be combined with covariates"):
        estep.HMM(2, durations=True, covariates=[1]).fit(np.column_stack([X, X]))


def test_the_summary_and_the_page_show_the_spells(tmp_path: Path) -> None:
    data, model, page = (tmp_path / name for name in ("x.csv", "model.json", "page.html"))
    np.savetxt(data, series()[0])
    summary = run(
        "fit", "gaussian-hmm", data, "-k", 2, "--durations", "-o", model, "--report", page
    )
    fitted = estep.load(model)
    means, shapes = fitted.duration_means_, fitted.duration_shapes_
    for name, wanted in [
        ("standard deviation ", np.sqrt(means - 1 + (means - 1) ** 2 / shapes)),
        ("long-run share", means / means.sum()),
    ]:
        (line,) = (line for line in summary.splitlines() if line.startswith(name))
        assert_allclose([float(word) for word in line.split()[2:]], wanted, rtol=0.01)
    assert page.read_text("utf-8").count("rows in a spell") >= 2


@pytest.mark.parametrize("given", ["means", "plain"])
def test_a_start_need_not_have_durations(given: str) -> None:
    X = series()[0]
    plain, searched = estep.HMM(2).fit(X), estep.HMM(2, durations=True).fit(X)
    start = plain if given == "plain" else {"means": plain.means_}
    found = estep.HMM(2, durations=True, init=start).fit(X)
    assert found.score(X) == pytest.approx(searched.score(X), abs=0.01)
