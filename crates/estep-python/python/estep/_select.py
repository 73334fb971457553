"""Choosing the number of states."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
from sklearn.base import clone

from . import _core, _results
from ._estimator import Estimator, Path
from ._options import whole
from ._page import framed_page
from ._registry import STRUCTURES, structure_named
from ._roles import Roles
from ._table import Table
from ._warnings import FitWarning, warn

E = TypeVar("E", bound=Estimator)


@dataclass(frozen=True, repr=False, eq=False)
class Selection(Generic[E]):
    """The result of `select`. It unpacks as `table, best`, and displays as the table.

    `table` has a row for each K: a frame if X was one, and otherwise a dict of arrays. `best` is
    the fitted estimator with the lowest corrected BIC.
    """

    table: Any
    best: E
    _text: str
    _fits: _core.Selection | None = field(default=None)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.table, self.best))

    def __repr__(self) -> str:
        return self._text

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fits": None}

    @property
    def best_estimator_(self) -> E:
        """`best`, as scikit-learn's searches call it."""
        return self.best

    def report(self, path: Path, X: Any = None, **roles: Any) -> None:
        """Writes the page of the best model, after a comparison of all."""
        _core.write(
            path, self.best._page(X, Roles(**roles), time=roles.get("time"), selection=self._fits)
        )

    def _repr_html_(self) -> str | None:
        return self._fits and framed_page(self.best._page(selection=self._fits))


def select(
    estimator: E,
    X: Any,
    n_components: Iterable[int],
    *,
    covariance_types: Iterable[str] | None = None,
    bootstrap: int | None = None,
    **roles: Any,
) -> Selection[E]:
    """Fits `estimator` with each of `n_components`, and picks the lowest BIC.

    Likelihood that is owed to a state that has collapsed onto tied values is left out of that
    BIC. `roles` are the keywords of the estimator's `fit`, such as `groups` or `time`.

    Each K gets the best of `covariance_types`, which may be "all". By default that is the
    estimator's own `covariance_type`, or all 14 if it has none and its states have covariances.

    With `bootstrap`, each K is tested against K + 1 on up to that many drawn data sets, until one
    is not rejected at 5%. The table gains "ratio" and "p_value", which are NaN for the others.

    >>> from estep import Mixture
    >>> counts = [[0], [1], [2], [1], [0], [21], [19], [25], [22], [18]]
    >>> table, best = select(Mixture(family="poisson"), counts, n_components=range(1, 4))
    >>> best.n_components, table["parameters"].tolist()
    (2, [1, 3, 5])
    """
    if not isinstance(estimator, Estimator):
        raise TypeError(
            f"select compares models of all the rows, and takes no {type(estimator).__name__}"
        )
    if unknown := sorted(roles.keys() - Roles._fields):
        raise TypeError(f"select takes no {unknown[0]}; set it on the estimator")
    tried = list(dict.fromkeys(whole("n_components", count, 1) for count in n_components))
    best: E = clone(estimator).set_params(n_components=min(tried, default=1))
    if best._start() or best._held():
        raise ValueError("select searches for each model, so it takes no start and no fixed field")
    data = best._read_new(X, Roles(**roles))
    if bootstrap is not None:
        bootstrap = whole("bootstrap", bootstrap, 1)
        if not isinstance(data, Table):
            raise TypeError("the bootstrap needs X in memory")
    options, spec = best._options(data), best._spec(data.layout)
    if covariance_types is None:
        is_open = best.covariance_type is None and _core.selects_structure(spec.kind)
        covariance_types = "all" if is_open else spec.covariance
    if isinstance(covariance_types, str):
        covariance_types = STRUCTURES if covariance_types == "all" else [covariance_types]
    forms = [structure_named(name) for name in covariance_types]
    specs = [spec._replace(states=states, covariance=form) for states in tried for form in forms]
    fits, records = data.ask(_core.select, specs, data.layout.core_names(), options)
    for states, fault in fits.left_out:
        warn(f"K = {states} is left out: {data.explain(fault)}", FitWarning)

    rows = []
    for record, icl in zip(records, fits.icl, strict=True):
        model, log_likelihood = record["model"], record["log_likelihood"]
        aic, bic = _core.criteria(model, log_likelihood, record["observations"])
        rows.append(
            {
                "n_components": model.states,
                "parameters": model.free_parameters,
                "log_likelihood": log_likelihood,
                "aic": aic,
                "bic": bic,
                "corrected_bic": record["corrected_bic"],
                "converged": record["stop"] == "Converged",
            }
            | ({} if icl is None else {"icl": icl})
            | ({"covariance_type": model.covariance} if len(forms) > 1 and model.covariance else {})
        )
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    text = str(fits)
    if bootstrap is not None:
        tests, more_text = data.ask(_core.ratio_tests, (fits, bootstrap), options)
        found = {states: numbers for states, *numbers in tests}
        pairs = np.array([found.get(states, [np.nan] * 2) for states in columns["n_components"]])
        columns["ratio"], columns["p_value"] = pairs.T
        text += f"\n{more_text}"
    backend = data.layout.backend
    best.set_params(n_components=rows[fits.best]["n_components"])
    if (form := records[fits.best]["model"].covariance) and forms != [spec.covariance]:
        best.set_params(covariance_type=form)
    best._finish(records[fits.best], data, options)
    table = _results.frame_of(columns, backend) if backend else columns
    return Selection(table, best, text, fits)
