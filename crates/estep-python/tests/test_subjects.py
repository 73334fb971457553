"""Mixtures in which all the rows of a subject share one class."""

import json
import pickle
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import estep
from support import run

VISITS = 6


@pytest.fixture
def visits() -> pd.DataFrame:
    """Flat and rising subjects, whose rows overlap."""
    random = np.random.default_rng(0)
    rises, visit = (np.arange(60) % 3 == 0).repeat(VISITS), np.tile(np.arange(VISITS), 60)
    score = random.normal(10 + rises * visit)
    return pd.DataFrame({"id": np.arange(60).repeat(VISITS), "visit": visit, "score": score})


def growth(subject: str | bool = "id", init: Any = None) -> estep.Mixture:
    return estep.Mixture(2, inputs=["visit"], subject=subject, init=init)


def test_each_subject_has_one_class_wherever_its_rows_are(visits: pd.DataFrame) -> None:
    shuffled = visits.sample(frac=1, random_state=0)
    model = growth().fit(shuffled)
    assert (model.predict(shuffled) == (shuffled["id"] % 3 == 0)).all()
    assert model.weights_ == pytest.approx([2 / 3, 1 / 3], abs=0.01)
    assert model.bic(visits) == pytest.approx(7 * np.log(60) - 2 * model.log_likelihood_)
    assert "360 of 60 subjects" in model.summary()

    rows = visits[["visit", "score"]]
    for X, roles in [(rows, {"groups": visits["id"]}), (rows, {"lengths": [VISITS] * 60})]:
        other = growth(subject=True).fit(X, **roles)
        assert other.log_likelihood_ == pytest.approx(model.log_likelihood_)
    with pytest.raises(ValueError, match="at least two subjects"):
        growth(subject=True).fit(rows)


def test_files_pickles_starts_and_the_command_keep_it(visits: pd.DataFrame, tmp_path: Path) -> None:
    model = growth().fit(visits)
    visits.to_csv(data := tmp_path / "visits.csv", index=False)
    options = "-k", "2", "--subject", "id", "--inputs", "visit"
    run("fit", "gaussian-mixture", data, *options, "-o", path := tmp_path / "model.json")
    assert json.loads(path.read_text())["per_subject"] == {"class": 1}
    fields = {name: getattr(model, f"{name}_") for name in ("intercepts", "coefficients")}
    for other in (
        estep.load(path),
        pickle.loads(pickle.dumps(model)),
        growth(init=model).fit(visits),
        growth(init=fields).fit(visits),
    ):
        assert other.score(visits) == pytest.approx(model.log_likelihood_ / 60)


def test_dask_gives_the_fit_in_memory(visits: pd.DataFrame) -> None:
    visits["weight"] = 1 + visits["id"] % 2
    expected = growth().fit(visits, sample_weight="weight")
    parts = dd.from_pandas(visits, npartitions=4)
    found = growth().fit(parts, sample_weight="weight")
    assert found.log_likelihood_ == pytest.approx(expected.log_likelihood_)
    assert (found.predict(parts).compute() == expected.predict(visits)).all()
    with pytest.raises(ValueError, match="has rows in partitions"):
        growth().fit(dd.from_pandas(visits, npartitions=7), sample_weight="weight")


def test_errors_count_subjects(visits: pd.DataFrame) -> None:
    model, of_share = growth().fit(visits), np.sqrt(2 / 9 / 60)
    assert model.standard_errors(visits)["weights"][0] == pytest.approx(of_share, rel=0.03)
    sandwich = model.standard_errors(visits, sampling_weights=np.full(360, 2.5))
    assert sandwich["weights"][0] == pytest.approx(of_share, rel=0.03)
    deviations = model.bootstrap(visits, 199).deviations
    assert deviations["weights"][0] == pytest.approx(of_share, rel=0.2)


def test_a_covariate_that_varies_within_a_subject_is_named(visits: pd.DataFrame) -> None:
    with pytest.raises(ValueError, match=r"visit.*same subject"):
        estep.Mixture(2, covariates=["visit"], subject="id").fit(visits)


def test_mistakes_about_subjects_are_named(visits: pd.DataFrame) -> None:
    with pytest.warns(estep.FitWarning, match="subject="):
        growth(False).fit(visits, groups="id")
    with pytest.raises(ValueError, match="subject: there is no column 'id'"):
        growth().fit(visits.rename(columns={"id": "patient"}))
    with pytest.raises(TypeError, match="select takes no subject"):
        estep.select(estep.Mixture(), visits, [1, 2], subject="id")
