"""Fitting the groups of rows in memory."""

import copy
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

from .. import _core
from .._data import Dataset
from .._estimator import Estimator
from .._fitted import Fitted
from .._hmmlearn import CategoricalHMM, Peer
from .._layout import Key
from .._options import Options, Progress
from .._roles import Roles
from .._table import explain
from .._threads import threads
from .._variational import BayesianGaussianMixture
from .._warnings import collected
from .panel import Groups, Panel, separate, take

if TYPE_CHECKING:
    from .._core import _Goal

#: The name of a group, with its model or the reason why it has none.
Outcome = tuple[str, _core.GroupModel | str]


class Fitting:
    """What to fit to each group. It holds no rows, so Dask can send it to the workers."""

    def __init__(self, estimator: Estimator, rest: Any, roles: Roles) -> None:
        """`rest` is X without its column of groups."""
        if estimator.warm_start:
            raise ValueError("ByGroup fits each group afresh, so warm_start must be False")
        self.estimator, self.roles = estimator, roles
        start = estimator._start()
        fitted = start if isinstance(start, Fitted) else None
        _, self.plan = estimator._plan_fit(rest, roles, fitted)
        #: The goal and the options, if they are the same for all groups.
        self.search: tuple[_Goal, Options] | None = None
        if not (start or estimator._held() or _depends_on_rows(estimator)):
            any_rows = cast(Dataset, SimpleNamespace(rows=sys.maxsize, layout=self.plan.layout))
            self.search = estimator._goal(self.plan.layout), estimator._options(any_rows)

    def fit(self, rest: Any, panel: Panel, n_jobs: int | None) -> list[Outcome]:
        groups = panel.groups
        progress, count = Progress(self.estimator.verbose), len(groups.names)

        def report(done: int) -> None:
            if self.estimator.verbose:
                progress.show(f"{done} of {count} groups")

        if self.search is None:
            found = self._fit_one_by_one(rest, groups, threads(n_jobs), report)
        else:
            layout, (goal, options) = self.plan.layout, self.search
            options = replace(options, threads=threads(n_jobs), on_progress=report)
            fits = panel.native.fit(goal, layout.needs, options)
            found = [str(explain(it, layout)) if isinstance(it, _core.Fault) else it for it in fits]
        return list(zip(groups.names, found, strict=True))

    def fit_part(self, by: Key, part: Any) -> list[Outcome]:
        """On one thread, for a partition that has all the rows of its groups."""
        if not len(part):
            return []
        rest, column, _ = separate(part, by)
        return self.fit(rest, Panel(rest, Groups(column), self.plan), 1)

    def _fit_one_by_one(
        self, rest: Any, groups: Groups, workers: int, report: Callable[[int], None]
    ) -> list[_core.GroupModel | str]:
        """The estimator itself fits each group, since its steps depend on the rows."""

        def fit(rows: Any) -> _core.GroupModel | str:
            member = copy.copy(self.estimator).set_params(n_jobs=1, verbose=0)
            try:
                with collected() as warnings:
                    member._fit(take(rest, rows), Roles(*(take(role, rows) for role in self.roles)))
            except ValueError as error:
                return f"{'in its rows alone, ' * str(error).startswith('row ')}{error}"
            score = member.log_likelihood_, member._observations, member.n_parameters_
            return _core.GroupModel(member._current().to_json(), score, ". ".join(warnings) or None)

        found = []
        with ThreadPoolExecutor(workers) as pool:
            for outcome in pool.map(fit, groups.rows):
                found.append(outcome)
                report(len(found))
        return found


def _depends_on_rows(estimator: Estimator) -> bool:
    """hmmlearn's `tol` is a total over the rows, and its symbols run up to the largest code.
    scikit-learn's default priors come from the rows too."""
    has_total = isinstance(estimator, Peer) and estimator.tol is not None
    return has_total or isinstance(estimator, CategoricalHMM | BayesianGaussianMixture)
