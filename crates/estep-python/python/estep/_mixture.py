"""Mixtures of any family."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

import numpy as np

from . import _checks, _core
from ._checks import RowScores
from ._estimator import Estimator, Path
from ._layout import FamilyChoice, Key
from ._options import Prior, RandomState
from ._results import Output
from ._roles import Grouping, Roles
from ._table import smoothed


def _weighted(counts: Any, sampling_weights: Any, labels: Any, others: Grouping) -> Roles:
    return Roles(labels=labels, sample_weight=counts, sampling_weights=sampling_weights, **others)


class Mixture(Estimator):
    """Independent rows, each from one of K components.

    Parameters
    ----------
    n_components : int
        K.
    family : str or dict
        One of `estep.families()` for all the columns. "mixed" puts the numbers in one Gaussian
        group and takes text, categories and truth values as categorical. A dict gives the family
        of each column, or tuple of columns, by name or position, and leaves the others out.
    covariance_type : str, optional
        "full", "diag", "tied", "spherical", or any of mclust's 14 codes, such as "VVE". By default
        that of `init`, or else "full".
    inputs : list of str or int, optional
        The columns of X that each state's mean is a regression on. The family then has
        `intercepts_` and `coefficients_` in place of its means, rates or probabilities. Text
        and categories, here or among the covariates, get one for each level but the first.
    offset : str or int, optional
        The column of X that is added to the log of each mean count, with no coefficient.
    lags : int
        The number of earlier rows that Gaussian or Student states are regressed on too.
    covariates : list of str or int, optional
        The columns of X that the weights are a multinomial logit in. The model then has
        `weight_intercepts_` and `weight_coefficients_` in place of `weights_`.
    subject : str or bool
        The column of X that says whose row each is. All the rows of a subject then share one
        component, and weights, labels and covariates must be the same within a subject. With True,
        the methods take `groups` or `lengths`, or X is a list with an array for each subject.
    init : fitted model, path or dict, optional
        The only start, in place of the search. A dict may give any of the fields by name.
    fixed : list of str
        The fields of `init` that the fit holds.
    warm_start : bool
        Whether each fit starts from the last.
    max_iter : int
        The most updates in a run.
    tol : float
        A run stops when this many nats for each row are left to gain. At 0 it does every update.
    n_init : int, optional
        The number of starts. By default the search decides.
    random_state : int, RandomState or Generator, optional
        The seed. None is 0 for a fit, as in the command, and NumPy's global state for samples.
    prior : bool, str or dict
        True is the weak prior, and False maximum likelihood. "auto" chooses strengths on held-out
        rows. Terms of your own are a text, such as "ridge=0.1,shrink=5,counts=1", or a dict.
    variational : bool
        Whether to fit a posterior by variational Bayes, which empties the components that are not
        needed. The attributes are then its means, and `trace_` is the evidence lower bound.
    accelerate : bool
        Whether to extrapolate the updates.
    search : bool or "thorough"
        True improves the best start by moves until they gain no more than chance would,
        "thorough" goes on until many runs agree, and False runs starts only.
    temperature : float
        Tempers the E-step; 0 is hard EM.
    n_jobs : int, optional
        The most threads; by default all. It changes no bit of the result.
    verbose : int
        1 prints progress once a second, and 2 more often.

    Attributes
    ----------
    weights_, means_, .. : ndarray
        Each field of the model file. With mixed columns, `families_` has a dict for each group.
    symbols_ : list of list of str
        The symbols of each feature in the order of their probabilities, if any has symbols.
    log_likelihood_ : float
        The total over the fitted rows, without the prior.
    converged_, n_iter_, trace_
        How the winning run ended, its updates, and its objective at the start and after each.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({
    ...     "visits": [0, 1, 2, 1, 0, 21, 19, None, 25, 22],
    ...     "plan": ["free"] * 5 + ["paid"] * 5,
    ... })
    >>> model = Mixture(2, family={"visits": "poisson", "plan": "categorical"}).fit(frame)
    >>> model.predict(frame).tolist()
    [0, 0, 0, 0, 0, 1, 1, 1, 1, 1]
    >>> model.families_[0]["rates"].round().ravel().tolist()
    [1.0, 22.0]
    """

    _model_name = "mixture"
    _is_sequential = False

    def __init__(
        self,
        n_components: int = 1,
        family: FamilyChoice = "gaussian",
        *,
        covariance_type: str | None = None,
        inputs: Sequence[Key] | None = None,
        offset: Key | None = None,
        lags: int = 0,
        covariates: Sequence[Key] | None = None,
        subject: str | bool = False,
        init: Estimator | Path | Mapping[str, Any] | None = None,
        fixed: Sequence[str] = (),
        warm_start: bool = False,
        max_iter: int = 1000,
        tol: float = 1e-8,
        n_init: int | None = None,
        random_state: RandomState = None,
        prior: Prior = True,
        variational: bool = False,
        accelerate: bool = True,
        search: bool | str = True,
        temperature: float = 1.0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        labels: Any = None,
        sampling_weights: Any = None,
        **others: Unpack[Grouping],
    ) -> Self:
        """Fits the model. `y` is ignored, as in scikit-learn.

        A row counts `sample_weight` times if all those are whole numbers. Otherwise they are
        `sampling_weights`, whose scale changes nothing. `labels` gives a row's component where that
        is known, and is -1 or missing elsewhere. Each may be the name of a column of X. `time` is
        as for `HMM` if there are lags, and is otherwise only a label.
        """
        return self._fit(X, _weighted(sample_weight, sampling_weights, labels, others))

    def fit_predict(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        labels: Any = None,
        sampling_weights: Any = None,
        **others: Unpack[Grouping],
    ) -> Any:
        """`fit`, and then `predict`."""
        self.fit(X, y, sample_weight, labels=labels, sampling_weights=sampling_weights, **others)
        return self.predict(X, labels=labels, **others)

    def predict(self, X: Any, *, labels: Any = None, **others: Unpack[Grouping]) -> Any:
        """The most probable component of each row."""
        output = Output("state", not self._is_peer, np.int64)
        return self._per_row(X, Roles(labels=labels, **others), _core.states, output)

    def predict_proba(self, X: Any, *, labels: Any = None, **others: Unpack[Grouping]) -> Any:
        """The probability of each component, for each row."""
        return self._per_state(X, Roles(labels=labels, **others), smoothed, "p", not self._is_peer)

    def score_samples(self, X: Any, *, labels: Any = None, **others: Unpack[Grouping]) -> Any:
        """The log-density of each row."""
        output = Output("log_density", not self._is_peer)
        return self._per_row(X, Roles(labels=labels, **others), _core.row_log_likelihoods, output)

    def score_rows(self, X: Any, *, labels: Any = None, **others: Unpack[Grouping]) -> RowScores:
        """The log-density, fitted values and residuals of each row."""
        return _checks.score_rows(*self._read(X, Roles(labels=labels, **others)), self.n_jobs)

    def fill(self, X: Any, *, labels: Any = None, **others: Unpack[Grouping]) -> Any:
        """The features, with each missing cell at its posterior mean or its likeliest symbol."""
        return _checks.fill(*self._read(X, Roles(labels=labels, **others)), self.n_jobs)

    def score(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        labels: Any = None,
        sampling_weights: Any = None,
        **others: Unpack[Grouping],
    ) -> float:
        """The mean log-density of the rows, or of the subjects, that have any value."""
        roles = _weighted(sample_weight, sampling_weights, labels, others)
        total, observations = self._score(X, roles)
        if not observations:
            raise ValueError("no row has both a value and a weight above zero")
        return total / observations

    def aic(
        self,
        X: Any,
        sample_weight: Any = None,
        *,
        labels: Any = None,
        sampling_weights: Any = None,
        **others: Unpack[Grouping],
    ) -> float:
        """Akaike's criterion. Lower is better."""
        return self._criteria(X, _weighted(sample_weight, sampling_weights, labels, others))[0]

    def bic(
        self,
        X: Any,
        sample_weight: Any = None,
        *,
        labels: Any = None,
        sampling_weights: Any = None,
        **others: Unpack[Grouping],
    ) -> float:
        """The Bayesian criterion. Lower is better."""
        return self._criteria(X, _weighted(sample_weight, sampling_weights, labels, others))[1]

    def sample(
        self, n_samples: int = 1, random_state: RandomState = None, *, future: Any = None
    ) -> tuple[Any, Any]:
        """New rows, and the component of each. `future` has their inputs, if there are any."""
        return self._sample(self._current(), n_samples, random_state, future)

    def sample_posterior(
        self,
        X: Any,
        *,
        n_draws: int = 1,
        labels: Any = None,
        random_state: RandomState = None,
        **others: Unpack[Grouping],
    ) -> Any:
        """Components drawn from the posterior of each row, as an array [draw, row]."""
        return self._sample_posterior(X, Roles(labels=labels, **others), n_draws, random_state)
