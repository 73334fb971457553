"""SciPy's sparse matrices give the results of the dense matrix."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

import estep
from support import fields, spells

FAMILIES = ["bernoulli", "poisson", "multinomial"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def documents(family: str = "poisson", rows: int = 300, words: int = 30) -> Any:
    rates = np.where(np.arange(words) % 3 == spells(rows)[:, None], 0.8, 0.05)
    counts = np.random.default_rng(0).poisson(rates)
    return np.minimum(counts, 1) if family == "bernoulli" else counts


def assert_close(found: Any, expected: Any) -> None:
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)


def assert_same_fit(found: Any, expected: Any) -> None:
    for name, values in fields(expected).items():
        assert_close(fields(found)[name], values)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", [estep.Mixture, estep.HMM])
def test_every_method_agrees_with_the_dense_matrix(kind: Any, family: str, tmp_path: Path) -> None:
    dense = documents(family)
    X = sparse.csr_array(dense)
    model, reference = kind(3, family).fit(X), kind(3, family).fit(dense)
    assert_same_fit(model, reference)
    for method in ["predict", "predict_proba", "score", "bic", "fill"]:
        assert_close(getattr(model, method)(X), getattr(reference, method)(dense))
    assert_close(model.score_rows(X).residuals, reference.score_rows(dense).residuals)
    assert_close(pickle.loads(pickle.dumps(model)).score(X), model.score(dense))
    assert estep.select(kind(family=family), X, range(2, 5)).best.n_components == 3
    assert "svg" in model._repr_html_()
    model.report(tmp_path / "page.html", X)


@pytest.mark.parametrize("form", ["csr_matrix", "csc_array", "coo_array", "lil_array", "dok_array"])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
def test_any_format_and_type_will_do(form: str, dtype: Any) -> None:
    dense = documents("bernoulli")
    model = estep.Mixture(3, "bernoulli").fit(dense)
    X = getattr(sparse, form)(dense.astype(dtype))
    assert_close(model.score_samples(X), model.score_samples(dense))


def test_repeated_and_unsorted_cells_add_up_and_are_left_alone() -> None:
    X = sparse.csr_array(([1.0, 2.0, 3.0, 0.0], [2, 0, 2, 1], [0, 3, 3, 4]), shape=(3, 3))
    assert_close(estep.Mixture(1, "poisson", prior=False).fit(X).rates_, [[2 / 3, 0, 4 / 3]])
    assert X.indices.tolist() == [2, 0, 2, 1]


def test_roles_work_as_on_the_dense_matrix() -> None:
    dense, rows = documents(), np.arange(300)
    labels = np.where(rows % 20 == 0, spells(), -1)
    cases: list[tuple[Any, dict[str, Any], dict[str, Any]]] = [
        (estep.Mixture, {}, {"sample_weight": rows % 3, "labels": labels}),
        (estep.Mixture, {"covariates": [0]}, {"sample_weight": 1}),
        (estep.Mixture, {"inputs": [0], "max_iter": 5, "search": False}, {}),
        (estep.HMM, {}, {"groups": rows % 2, "time": -(rows // 2)}),
        (estep.HMM, {}, {"lengths": [100, 200]}),
    ]
    for kind, options, roles in cases:
        X = sparse.csr_array(dense)
        model, reference = (kind(3, "poisson", **options).fit(M, **roles) for M in [X, dense])
        assert_same_fit(model, reference)
        assert_close(model.predict_proba(X, **roles), reference.predict_proba(dense, **roles))


def test_one_row_can_be_observed() -> None:
    X = sparse.csr_array(documents())
    model = estep.HMM(3, "multinomial").fit(X)
    assert_close(model.online().observe(X[[0]]), model.score(X[[0]]))


def test_words_go_through_a_pipeline() -> None:
    texts = [" ".join(f"w{j}" for j in row.nonzero()[0]) for row in documents(words=90)]
    pipeline = make_pipeline(CountVectorizer(), estep.Mixture(3, "multinomial"))
    assert adjusted_rand_score(pipeline.fit_predict(texts), spells()) > 0.99


def test_a_matrix_too_large_to_be_dense_is_fitted() -> None:
    """As a dense matrix it would take 16 GB."""
    rows, words, topics = 20_000, 100_000, spells(20_000, 2)
    drawn = 2 * np.random.default_rng(0).zipf(1.3, (rows, 10)) % words + topics[:, None]
    cells = np.ones(drawn.size), drawn.ravel(), 10 * np.arange(rows + 1)
    X = sparse.csr_array(cells, shape=(rows, words))
    model = estep.Mixture(2, "multinomial", n_init=2, search=False).fit(X)
    assert adjusted_rand_score(model.predict(X), topics) > 0.99
    with pytest.raises(ValueError, match="needs dense rows"):
        model.score_rows(X)


def test_what_cannot_be_sparse_is_refused() -> None:
    X = sparse.csr_array(documents().astype(float))
    for model in [estep.GaussianMixture(), estep.Mixture(family="categorical"), estep.LGSSM()]:
        with pytest.raises(TypeError, match="toarray"):
            model.fit(X)
    with pytest.raises(ValueError, match="missing rows"):
        estep.HMM(2, "poisson").fit(X, time=np.r_[:150, 151:301])
    for value, words in [(np.nan, "missing"), (-1, "not a count"), (np.inf, "inf")]:
        X.data[-1] = value
        with pytest.raises(ValueError, match=f"row 299.*{words}"):
            estep.Mixture(2, "poisson").fit(X)
