"""scikit-learn's base classes where it is installed, and the least that stands in for them where not."""

import dataclasses
import importlib.util
from typing import TYPE_CHECKING, Any, Self

if not TYPE_CHECKING and importlib.util.find_spec("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.exceptions import DataConversionWarning, NotFittedError
else:

    @dataclasses.dataclass(eq=False)
    class BaseEstimator:
        def get_params(self, deep: bool = True) -> dict[str, Any]:
            """The parameters by name."""
            return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

        def set_params(self, **params: Any) -> Self:
            """Changes parameters, and returns the estimator."""
            if unknown := params.keys() - self.get_params().keys():
                raise ValueError(f"Invalid parameters {sorted(unknown)} for {type(self).__name__}")
            vars(self).update(params)
            return self

        def __repr__(self) -> str:
            changed = [f"{k}={v!r}" for k, v in self.get_params().items() if v != getattr(type(self), k)]
            return f"{type(self).__name__}({', '.join(changed)})"

        if TYPE_CHECKING:

            def __sklearn_tags__(self) -> Any: ...

    class ClassifierMixin: ...

    class RegressorMixin: ...

    class DataConversionWarning(UserWarning): ...

    class NotFittedError(ValueError, AttributeError): ...


__all__ = ["BaseEstimator", "ClassifierMixin", "DataConversionWarning", "NotFittedError", "RegressorMixin"]
