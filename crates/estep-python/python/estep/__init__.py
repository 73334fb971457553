"""Mixtures, hidden Markov models, state-space models and structural time series, fitted by EM.

>>> import estep
>>> X = [[0.1], [0.4], [-0.3], [0.2], [9.8], [10.1], [None], [10.3], [9.6]]
>>> estep.GaussianHMM(2).fit(X).predict(X).tolist()
[0, 0, 0, 0, 1, 1, 1, 1, 1]
"""

from ._by_group import ByGroup
from ._checks import RowScores, Signal
from ._core import VERSION as __version__
from ._hmm import HMM
from ._hmmlearn import GMMHMM, CategoricalHMM, GaussianHMM, MultinomialHMM, PoissonHMM
from ._lgssm import LGSSM
from ._load import load
from ._mixture import Mixture
from ._online import Online
from ._registry import families
from ._results import Components, Forecast, States
from ._select import Selection, select
from ._sklearn import GaussianMixture
from ._structural import Structural
from ._uncertainty import Intervals, StandardErrors
from ._variational import BayesianGaussianMixture, VariationalCategoricalHMM, VariationalGaussianHMM
from ._warnings import FitWarning, UnusedOptionWarning

__all__ = [
    "GMMHMM",
    "HMM",
    "LGSSM",
    "BayesianGaussianMixture",
    "ByGroup",
    "CategoricalHMM",
    "Components",
    "FitWarning",
    "Forecast",
    "GaussianHMM",
    "GaussianMixture",
    "Intervals",
    "Mixture",
    "MultinomialHMM",
    "Online",
    "PoissonHMM",
    "RowScores",
    "Selection",
    "Signal",
    "StandardErrors",
    "States",
    "Structural",
    "UnusedOptionWarning",
    "VariationalCategoricalHMM",
    "VariationalGaussianHMM",
    "__version__",
    "families",
    "load",
    "select",
]
