"""Classifiers and rating models for text, images, time series and vectors, trained in seconds on a CPU.

>>> model = hedgerow.Classifier().fit(texts, labels)
>>> model.predict(["my card never arrived"])
"""

import importlib
from typing import TYPE_CHECKING

from ._errors import BackboneError, DataError, FileError, HedgerowError, ModelError, TrainingError, UsageError
from ._native import VERSION

if TYPE_CHECKING:
    from ._estimator import NotFittedError
    from ._estimators import Classifier, Regressor, load
    from ._evidence import Explanation, Explanations, Watcher
else:
    # These bring in NumPy and scikit-learn, which the command would wait a second for and never use.
    _LAZY = {
        "_estimator": ["NotFittedError"],
        "_estimators": ["Classifier", "Regressor", "load"],
        "_evidence": ["Explanation", "Explanations", "Watcher"],
    }

    def __getattr__(name: str) -> object:
        for module, names in _LAZY.items():
            if name in names:
                return getattr(importlib.import_module(f".{module}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


__version__ = VERSION
__all__ = [
    "BackboneError",
    "Classifier",
    "DataError",
    "Explanation",
    "Explanations",
    "FileError",
    "HedgerowError",
    "ModelError",
    "NotFittedError",
    "Regressor",
    "TrainingError",
    "UsageError",
    "Watcher",
    "load",
]
