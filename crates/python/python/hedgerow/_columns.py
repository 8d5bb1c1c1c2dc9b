"""The little that is needed of pandas, Polars and Arrow, none of which is imported."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import DataError


def column_names(frame: object) -> list[str] | None:
    """The names of a frame's columns, or None for anything else, a frame of numbered columns included."""
    if isinstance(frame, list | np.ndarray):
        return None
    names = frame if isinstance(frame, Mapping) else None
    for attribute in ("column_names", "columns"):
        # On the type, since a pandas column offers its index as attributes.
        if names is None and hasattr(type(frame), attribute):
            names = getattr(frame, attribute)
    if names is None or not any(isinstance(name, str) for name in names):
        return None
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise DataError(f"the columns need distinct strings for names, not {list(names)}")
    return list(names)


def name_of(column: object) -> str | None:
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name else None


def is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def first_present(values: Iterable[Any]) -> Any:
    return next((value for value in values if not is_missing(value)), None)


def as_array(values: Any, what: str) -> NDArray[Any]:
    """An array of the values, each of which keeps its type: NumPy would make `[1, "a"]` two strings."""
    if hasattr(values, "nnz"):
        raise DataError(
            f"{what} is sparse\nhelp: pass {what}.toarray(), or the texts in place of their counts"
        )
    if hasattr(values, "__array__"):
        return np.asarray(values)
    if isinstance(values, str | bytes | set | Mapping) or not isinstance(values, Iterable):
        raise DataError(f"{what} must be a list or an array, not {type(values).__name__}")
    return np.fromiter(values, dtype=object)


def floats(values: Any, what: str) -> NDArray[np.float32]:
    """An array of 32-bit floats, with NaN for what is missing."""
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise DataError(f"Complex data not supported in {what}")
    if array.dtype == object:
        present = [np.nan if is_missing(value) else value for value in array.flat]
        array = np.fromiter(present, dtype=object).reshape(array.shape)
    try:
        with np.errstate(over="ignore"):
            numbers = np.require(array, np.float32, ["ALIGNED"])
    except ValueError as error:
        raise DataError(f"{what} must hold numbers: {error}") from None
    if np.isinf(numbers).any():
        raise DataError(f"{what} holds infinity, or a number too large for float32\nhelp: use NaN for a gap")
    return numbers
