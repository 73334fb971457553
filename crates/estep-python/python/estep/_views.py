"""The peers' attributes that show the covariances in another form, such as their inverses."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ._cells import Array
from ._estimator import Estimator
from ._fields import Values, fingerprint, same
from ._fitted import Fitted


class Views(NamedTuple):
    """The `arrays` that the user holds, with copies that show which have been edited since."""

    arrays: Mapping[str, Array]
    copies: Mapping[str, Array]
    #: The covariances that the copies agree with.
    covariances: Any


class WithViews(Estimator):
    """A view, such as `precisions_`, is stored once it is read or assigned, as in the imitated
    library. So editing one attribute leaves the others unchanged until the next call of a method,
    which makes them all consistent."""

    _views: Views | None = None

    def _to_view(self, name: str, covariances: Any) -> Array:
        raise NotImplementedError

    def _from_view(self, name: str, view: Array) -> Array:
        raise NotImplementedError

    def _last_used(self) -> Views:
        if self._views is not None:
            return self._views
        return Views({}, {}, self._fitted and self._fitted.values["covariances"])

    def _view(self, name: str) -> Array:
        arrays, copies, covariances = self._last_used()
        if name not in arrays:
            source = self.covariances_ if covariances is None else covariances
            view = self._to_view(name, source)
            arrays, copies = {**arrays, name: view}, {**copies, name: view.copy()}
            self._views = Views(arrays, copies, np.array(source))
        return arrays[name]

    def _assign_view(self, name: str, values: Any) -> None:
        view, views = np.asarray(values, np.float64), self._last_used()
        covariances = self._from_view(name, view)
        if not hasattr(self, "covariances_"):
            self.covariances_ = covariances
        self._views = views._replace(arrays={**views.arrays, name: view})

    def _apply_views(self) -> None:
        """Moves any edit into `covariances_`, and forgets the views that are then out of date."""
        if self._views is None:
            return
        arrays, copies, before = self._views
        edited = {name: view for name, view in arrays.items() if not same(view, copies.get(name))}
        is_assigned = not same(before, self.covariances_)
        if not edited and not is_assigned:
            return
        if edited:
            # Where edits disagree, scikit-learn scores by `precisions_cholesky_`.
            name = (
                "precisions_cholesky_" if "precisions_cholesky_" in edited else next(iter(edited))
            )
            implied, edited = self._from_view(name, edited[name]), {name: edited[name]}
            if not (is_assigned and _agree(implied, self.covariances_)):
                self.covariances_ = implied
        copies = {name: view.copy() for name, view in edited.items()}
        self._views = Views(edited, copies, np.array(self.covariances_))

    def _assigned(self) -> Values:
        self._apply_views()
        return super()._assigned()

    def _editable(self) -> list[Any]:
        return [*super()._editable(), self._views.arrays if self._views else {}]

    def __getstate__(self) -> dict[str, Any]:
        """Views that agree with the model can be computed again, so a pickle leaves them out."""
        state, fitted = dict(super().__getstate__()), self._fitted
        if self._views and fitted and fitted.checked == fingerprint(self._editable()):
            del state["_views"]
        return state

    def _adopt(self, fitted: Fitted) -> None:
        self.__dict__.pop("_views", None)
        super()._adopt(fitted)


def _agree(left: Array, right: Any) -> bool:
    """Whether they differ only by the rounding of an inverse."""
    if left.shape != np.shape(right):
        return False
    return bool(np.allclose(left, right, rtol=1e-9, atol=0))
