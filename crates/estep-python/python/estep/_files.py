"""Model files as estimators."""

from typing import Any

from ._estimator import Estimator
from ._fitted import Fitted
from ._hmm import HMM
from ._hmmlearn import GMMHMM, CategoricalHMM, GaussianHMM, PoissonHMM
from ._lgssm import LGSSM
from ._mixture import Mixture
from ._priors import recorded
from ._registry import family_of
from ._sklearn import GaussianMixture
from ._structural import Structural
from ._variational import BayesianGaussianMixture, VariationalCategoricalHMM, VariationalGaussianHMM


def estimator_of(fitted: Fitted) -> Estimator:
    """An estimator that has this model, and the parameters that would fit one like it."""
    model, layout = fitted.model, fitted.layout
    estimator = _class_for(fitted)()
    inputs, offset, covariates = layout.terms()
    letters = getattr(estimator, "_letters", {}).items()
    parameters: dict[str, Any] = {
        "n_components": model.states,
        "n_mix": model.components,
        "family": layout.families() or family_of(model.kind),
        "covariance_type": model.covariance,
        "inputs": inputs or None,
        "offset": offset[0] if offset else None,
        "lags": model.lags,
        "subject": model.is_by_subject,
        "durations": model.has_durations,
        "covariates": covariates or None,
        "prior": recorded(model),
        "variational": bool(model.posteriors),
        "weight_concentration_prior_type": (
            "dirichlet_process" if "sticks" in dict(model.prior) else "dirichlet_distribution"
        ),
        "fixed": tuple(model.fixed),
        "params": "".join(letter for letter, field in letters if field not in model.fixed),
    }
    if model.shape:
        trend, seasons, cycle, ar, transform, drifting = model.shape
        first = layout.coded_inputs()[-drifting] if drifting else len(inputs)
        parameters |= {"trend": trend, "season": seasons or None, "cycle": cycle, "ar": ar}
        parameters |= {"transform": transform}
        parameters |= {"inputs": inputs[:first] or None, "drifting": inputs[first:] or None}
    estimator.set_params(**{name: parameters[name] for name in parameters.keys() & vars(estimator)})
    estimator._adopt(fitted)
    return estimator


def _class_for(fitted: Fitted) -> type[Estimator]:
    kind, symbols = fitted.model.kind, fitted.layout.symbols
    is_coded = len(symbols) == 1 and all(name == str(code) for code, name in enumerate(symbols[0]))
    peers: dict[tuple[str, bool], type[Estimator]] = {
        ("gaussian-mixture", False): GaussianMixture,
        ("gaussian-hmm", False): GaussianHMM,
        ("gaussian-hmm", True): GMMHMM,
        ("poisson-hmm", False): PoissonHMM,
        ("categorical-hmm", False): CategoricalHMM if is_coded else HMM,
    }
    if posteriors := fitted.model.posteriors:
        peers = {("gaussian-hmm", False): VariationalGaussianHMM}
        peers["categorical-hmm", False] = VariationalCategoricalHMM if is_coded else HMM
        is_averaged = posteriors[0][2]
        peers["gaussian-mixture", False] = BayesianGaussianMixture if is_averaged else Mixture
    general: dict[str, type[Estimator]] = {"mixture": Mixture, "hmm": HMM, "lgssm": LGSSM}
    general["structural"] = Structural
    is_beyond_peers = fitted.layout.inputs or fitted.model.lags or fitted.model.has_durations
    is_beyond_peers = is_beyond_peers or fitted.model.is_by_subject
    peer = None if is_beyond_peers else peers.get((kind, fitted.components is not None))
    return peer or general[kind.rpartition("-")[2]]
