"""Opening a model file of any kind."""

import pathlib
from typing import Any

from . import _core
from ._by_group import ByGroup
from ._estimator import Path
from ._files import estimator_of
from ._fitted import with_record
from ._table import call


def load(path: Path) -> Any:
    """The fitted estimator in a model file, from `save` or from the command.

    It is of scikit-learn's or hmmlearn's kind where one suits, and otherwise a `Mixture`, an `HMM`,
    an `LGSSM` or a `Structural`. A file with a model for each group gives a `ByGroup`.

    >>> import tempfile
    >>> from estep import Mixture
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Mixture(1, family="poisson").fit([[2], [4]]).save(f"{folder}/model.json")
    ...     load(f"{folder}/model.json").rates_.round(2).tolist()
    [[3.0]]
    """
    text = pathlib.Path(path).read_bytes()
    saved = call(_core.parse_saved, str(path), text)
    if isinstance(saved, _core.ByGroup):
        return ByGroup._of_file(saved)
    return estimator_of(with_record(saved, text))
