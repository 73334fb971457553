"""The model and the options of EM that the parameters of an estimator's constructor describe."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from sklearn.base import BaseEstimator, DensityMixin

from . import _core, _options, _priors, _threads
from ._data import Dataset
from ._fields import Form, Spec, Values
from ._fitted import Fitted
from ._layout import FamilyChoice, Key, Layout, Terms, listed
from ._options import Options, Prior, Progress, RandomState, amount, flag, whole
from ._priors import PeerPrior
from ._registry import FAMILIES, MIXED, family_named, structure_named
from ._table import call

if TYPE_CHECKING:
    from ._core import _Goal, _Needs


class Settings(DensityMixin, BaseEstimator):
    _model_name: ClassVar[str]
    _is_sequential: ClassVar[bool] = True
    #: Whether the class imitates one of scikit-learn or hmmlearn. Its methods then always return
    #: arrays, and refuse a vector as X.
    _is_peer: ClassVar[bool] = False

    # An estimator whose constructor lacks one of these has this value.
    family: FamilyChoice | None = None
    n_mix: int = 1
    covariance_type: str | None = None
    inputs: Sequence[Key] | None = None
    offset: Key | None = None
    lags: int = 0
    durations: bool = False
    subject: str | bool = False
    covariates: Sequence[Key] | None = None
    fixed: Sequence[str] = ()
    temperature: float = 1.0
    variational: bool = False

    n_components: int
    max_iter: int
    tol: Any
    n_init: int | None
    random_state: RandomState
    prior: Prior
    accelerate: bool
    search: bool | str
    n_jobs: int | None
    verbose: int

    def _keep(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _kind(self) -> str:
        if isinstance(self.family, Mapping) and self.family:
            return f"{MIXED}-{self._model_name}"
        if self.family != MIXED:
            family_named(self.family)
        return f"{self.family}-{self._model_name}"

    def _components(self) -> int | None:
        return None if whole("n_mix", self.n_mix, 1) == 1 else int(self.n_mix)

    def _form(self, start: Fitted | None = None) -> Form:
        covariance = self.covariance_type
        if covariance is None:
            covariance = (start and start.model.covariance) or "full"
        states = whole("n_components", self.n_components, 1)
        return Form(self._kind(), states, self._components(), structure_named(covariance))

    def _spec(self, layout: Layout) -> Spec:
        kind, states, components, covariance = self._form()
        lags, durations = whole("lags", self.lags, 0), flag("durations", self.durations)
        groups, by_subject = layout.groups, self._is_by_subject()
        return Spec(kind, states, components or 1, covariance, groups, lags, durations, by_subject)

    def _goal(self, layout: Layout) -> "_Goal":
        """What a fit with no start searches for."""
        return self._spec(layout)

    def _is_by_subject(self) -> bool:
        if not isinstance(self.subject, str | bool | None):
            raise ValueError(f"subject must be the name of a column or True, not {self.subject!r}")
        return bool(self.subject)

    def _with_subject(self, values: Values) -> Values:
        """The same fields, with the one that marks a mixture by subject if this is one."""
        return values | {"per_subject": {"class": 1}} if values and self.subject else values

    def _keeps_order(self) -> bool:
        return self._is_sequential or bool(self.lags) or self._is_by_subject()

    def _takes_sparse(self) -> bool:
        family = FAMILIES.get(self.family) if isinstance(self.family, str) else None
        return family is not None and family.column_type in ("Count", "Binary")

    def _inputs(self) -> list[Key]:
        return listed(self.inputs)

    def _terms(self) -> Terms:
        if len(offset := listed(self.offset)) > 1:
            raise ValueError(f"offset must be one column, not {self.offset!r}")
        return Terms(self._inputs(), offset, listed(self.covariates))

    def _seasons(self) -> list[str]:
        return []

    def _needs(self) -> "_Needs":
        return call(_core.needs, self._kind(), whole("lags", self.lags, 0), self._seasons())

    def _held(self) -> list[str]:
        return [self.fixed] if isinstance(self.fixed, str) else list(self.fixed or ())

    def _limits(self, data: Dataset) -> tuple[int, float]:
        """The most updates, and the tolerance."""
        return whole("max_iter", self.max_iter, 0), amount("tol", self.tol)

    def _read_priors(self, prior: PeerPrior, data: Dataset) -> None:
        """A class that imitates another library adds the terms that its options ask for."""

    def _options(self, data: Dataset) -> Options:
        of_peer = PeerPrior(self)
        self._read_priors(of_peer, data)
        return Options(
            *self._limits(data),
            restarts=None if self.n_init is None else whole("n_init", self.n_init, 1),
            seed=0 if self.random_state is None else _options.seed(self.random_state),
            temperature=amount("temperature", self.temperature),
            prior=_priors.joined(_priors.checked(self.prior), of_peer.terms),
            variational=flag("variational", self.variational),
            accelerate=flag("accelerate", self.accelerate),
            search=_options.search(self.search),
            threads=_threads.threads(self.n_jobs),
            on_progress=Progress(self.verbose) if self.verbose else None,
        )
