"""Python and the command give the same bits, and read each other's files."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest

import estep
from support import ROOT, assert_same_bits, run, visits

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def table(*arguments: Any) -> Any:
    return pd.read_csv(io.StringIO(run(*arguments)))


def without_time(path: Path) -> Any:
    document = json.loads(path.read_text("utf-8"))
    del document["fit"]["seconds"]
    return document


@pytest.mark.parametrize(
    ("model", "columns", "arguments"),
    [
        (estep.GaussianMixture(3), "spend,count", "gaussian-mixture -k 3"),
        (estep.Mixture(2, "poisson", random_state=7), "count", "poisson-mixture -k 2 --seed 7"),
        (estep.HMM(2, "categorical"), "plan", "categorical-hmm -k 2 --group id"),
        (estep.GaussianHMM(3, "full"), "spend,count", "gaussian-hmm -k 3 --group id"),
        (estep.GMMHMM(2, 2), "spend", "gaussian-hmm -k 2 --components 2 --covariance diag"),
        (estep.HMM(2, durations=True), "spend", "gaussian-hmm -k 2 --durations --group id"),
        (estep.LGSSM(1), "spend,count", "lgssm -k 1 --group id"),
    ],
)
def test_defaults_give_the_same_bits(
    tmp_path: Path, model: Any, columns: str, arguments: str
) -> None:
    data, theirs, ours = tmp_path / "data.csv", tmp_path / "theirs.json", tmp_path / "ours.json"
    visits().to_csv(data, index=False)
    kind, *options = arguments.split()
    run("fit", kind, data, "--columns", columns, *options, "-o", theirs)
    group = ["--group", "id"] if "id" in options else []
    X = visits()[[*columns.split(","), *group[1:]]].reset_index(drop=True)
    model.fit(X, **({"groups": "id"} if group else {})).save(ours)
    assert without_time(ours) == without_time(theirs)

    predicted = table("predict", ours, data, *group).to_numpy()
    states = np.asarray(model.predict(X)).reshape(300, -1)
    assert (predicted[:, : states.shape[1]] == states).all()
    drawn = np.asarray(model.sample(5, random_state=3)[0])
    assert (table("sample", ours, "-n", 5, "--seed", 3).to_numpy() == drawn).all()


@pytest.mark.parametrize("path", sorted(ROOT.glob("crates/estep/tests/format-*/*.json")), ids=str)
def test_every_model_file_opens_and_is_saved_whole(tmp_path: Path, path: Path) -> None:
    model = estep.load(path)
    model.save(tmp_path / "copy.json")
    copy = estep.load(tmp_path / "copy.json")
    if isinstance(model, estep.ByGroup):
        assert (tmp_path / "copy.json").read_text("utf-8") == path.read_text("utf-8")
        model, copy = model.estimators_["north"], copy.estimators_["north"]
    assert_same_bits(copy, model)
    assert (copy.get_params(), copy.summary()) == (model.get_params(), model.summary())
    if model.prior_ is True:
        # From the attributes alone, which hold no prior.
        assert model._build(model._assigned()).model.summary() == model.summary()


def test_a_bad_file_is_named(tmp_path: Path) -> None:
    (tmp_path / "bad.json").write_text('{"format": 2, "model": "poisson-mixture", "weights": [1]}')
    with pytest.raises(ValueError, match="bad.json.*rates"):
        estep.load(tmp_path / "bad.json")
    with pytest.raises(FileNotFoundError, match="nowhere"):
        estep.Mixture().fit([[1.0], [2.0]]).save(tmp_path / "nowhere" / "model.json")


def test_the_examples_in_the_manual_run(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    for page in [
        "README.md",
        "docs/python.md",
        "docs/roles.md",
        "docs/priors.md",
        "docs/uncertainty.md",
    ]:
        blocks = (ROOT / page).read_text("utf-8").split("```python\n")[1:]
        assert blocks
        exec("".join(block.partition("```")[0] for block in blocks), {})
