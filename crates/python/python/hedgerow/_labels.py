"""Targets on their way in, and labels on their way back. The library knows a label only by its name."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._columns import as_array, column_names, first_present, floats, is_missing, name_of
from ._errors import DataError

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


class Targets(NamedTuple):
    """A label's name, a list of them or a row of ratings for each input, and what the columns are called."""

    task: Literal["class", "multilabel", "rating"]
    names: Sequence[str]
    values: Any
    label_type: str | None = None

    def labels(self) -> dict[str, Any]:
        """The label that each name stands for."""
        if self.label_type is None:
            return {}
        rows = [self.values] if self.task == "class" else self.values
        names = list({name for row in rows for name in row or () if name})
        return dict(zip(names, typed(names, self.label_type).tolist(), strict=True))


def ratings(y: Any, known: Sequence[str] = ()) -> Targets:
    """`y` as ratings. A frame's columns are matched by name to the `known` ratings."""
    names = column_names(y)
    if names is not None:
        names = list(known) if set(names) == set(known) else names
        return Targets("rating", names, np.column_stack([floats(y[name], "y") for name in names]))
    values = floats(as_array(y, "y").tolist(), "y")
    if values.ndim == 1 or values.shape[1:] == (1,):
        return Targets("rating", [name_of(y) or "rating"], values.reshape(-1, 1))
    if values.ndim != 2 or not values.shape[1]:
        raise DataError(f"y has the shape {values.shape}, not a row of ratings for each input")
    return Targets("rating", [f"rating {place + 1}" for place in range(values.shape[1])], values)


def labels(y: Any, known: Sequence[str] = (), columns: Sequence[str] = ()) -> Targets:
    """`y` as classes or sets of labels. `known` are a model's labels, and `columns` those of its matrix."""
    names = column_names(y)
    array = _values(y) if names is None else np.column_stack([_values(y[name]) for name in names])
    if array.ndim == 1 and _is_matrix(array):
        array = np.array(array.tolist())
    if array.ndim == 2 and array.shape[1] == 1:
        if names is None:
            _warn_of_column_vector()
        array = array[:, 0]
    if array.ndim != 1:
        return _indicators(array, names or columns)
    name, values = names[0] if names else name_of(y), array.tolist()
    if not isinstance(first_present(values), _COLLECTIONS):
        return Targets("class", [name or "label"], spell(values, known), type_of(array))
    if not all(isinstance(row, _COLLECTIONS) or is_missing(row) for row in values):
        raise DataError("y mixes single labels and lists of them\nhelp: make each a list")
    flat = np.fromiter((label for row in values if not is_missing(row) for label in row), dtype=object)
    spelled = dict(zip(flat, spell(flat, known), strict=True))
    sets = [None if is_missing(row) else sorted(filter(None, {spelled[it] for it in row})) for row in values]
    return Targets("multilabel", [name or "labels"], sets, type_of(flat))


def _values(y: Any) -> NDArray[Any]:
    array = as_array(y, "y")
    if array.dtype.kind == "c":
        raise DataError("Complex data not supported in y")
    # NumPy makes floats of whole numbers with gaps, which the column itself tells apart.
    if array.ndim == 1 and array.dtype.kind == "f" and np.isnan(array).any():
        for method in ("to_list", "to_pylist"):
            if hasattr(y, method):
                return as_array(getattr(y, method)(), "y")
    return array


def _is_matrix(rows: NDArray[Any]) -> bool:
    """Whether these are lists of one length that hold only 0 and 1."""
    if rows.dtype != object or not all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        return False
    return len({len(row) for row in rows} - {0}) == 1 and all(len(row) and set(row) <= {0, 1} for row in rows)


def _indicators(matrix: NDArray[Any], columns: Sequence[str]) -> Targets:
    if matrix.ndim != 2 or not matrix.shape[1] or not all(it in (0, 1) for it in set(matrix.flat)):
        raise DataError(
            "Unknown label type: y has several columns, which must hold only 0 and 1\n"
            "help: train one model for each column of classes"
        )
    names = columns or [str(place) for place in range(matrix.shape[1])]
    if len(names) != matrix.shape[1]:
        raise DataError(f"y has {matrix.shape[1]} columns, but the model has {len(names)}")
    sets = [sorted(names[place] for place in np.flatnonzero(row).tolist()) for row in matrix]
    return Targets("multilabel", names, sets, None if columns else "int64")


def _warn_of_column_vector() -> None:
    from ._sklearn import DataConversionWarning

    message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
    warnings.warn(message, DataConversionWarning, stacklevel=2)


def type_of(values: NDArray[Any]) -> str | None:
    """The NumPy type of numeric or boolean labels, or None for any other."""
    if values.dtype == object:
        present = [value for value in values if not is_missing(value)]
        if not present or not all(isinstance(it, int | float | np.number | np.bool_) for it in present):
            return None
        values = np.array(present)
    return values.dtype.name if values.dtype.kind in "biuf" else None


def spell(values: Iterable[Any], known: Sequence[str] = ()) -> list[str | None]:
    """The name of each label, or None for a missing one. A number takes the `known` name of its value."""
    values = list(values)
    present = [value for value in dict.fromkeys(values) if not is_missing(value)]
    if len({isinstance(value, str) for value in present}) > 1:
        raise DataError("Unknown label type: y mixes strings and other values\nhelp: give all one type")
    by_value = {_value(name): name for name in reversed(known)}
    names = {it: _name(it) if isinstance(it, str) else by_value.get(it) or _name(it) for it in present}
    return [names.get(value) or None for value in values]


def _name(label: object) -> str:
    if isinstance(label, str):
        return "".join(label)
    if isinstance(label, bool | np.bool_):
        return str(label)
    if isinstance(label, float | np.floating) and not float(label).is_integer():
        raise DataError(
            f"Unknown label type: continuous, such as {label}\n"
            "help: use hedgerow.Regressor for ratings, or strings for classes"
        )
    if isinstance(label, int | float | np.integer | np.floating):
        return str(int(label))
    raise DataError(f"Unknown label type: {type(label).__name__}\nhelp: use strings, integers or booleans")


def _value(name: str) -> object:
    """The number or boolean that `name` spells, or else `name`."""
    for parse in (int, float, lambda name: bool(["false", "true"].index(name.lower()))):
        try:
            return parse(name)
        except ValueError:
            pass
    return name


def typed(names: Sequence[str], label_type: str | None) -> NDArray[Any]:
    """The labels that have these names. All are strings if any has since been taught that is no such type."""
    values = [_value(name) for name in names] if label_type else []
    if values and not any(isinstance(value, str) for value in values) and len(set(values)) == len(values):
        exact = np.array(values)
        narrow = exact.astype(label_type)
        return narrow if (narrow == exact).all() else exact
    return np.array(names, dtype=object)


def restore(record: dict[str, Any], labels: Mapping[str, Any]) -> dict[str, Any]:
    """A line of the library's JSON, with each label's name replaced by the label."""
    for key in record.keys() & {"label", "labels", "scores", "explained", "given", "suggested"}:
        value = record[key]
        if isinstance(value, dict):
            record[key] = {labels.get(name, name): score for name, score in value.items()}
        elif isinstance(value, list):
            record[key] = [labels.get(name, name) for name in value]
        else:
            record[key] = labels.get(value, value)
    return record
