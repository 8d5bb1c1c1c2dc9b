"""Users' inputs in the few forms that the extension takes."""

import json
import os
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._columns import as_array, column_names, first_present, floats, is_missing, name_of
from ._errors import DataError

# Whole numbers beyond this would change on the way to a 64-bit float.
_EXACT = 2**53


class Source(NamedTuple):
    """Inputs, and the names of their columns. `strings` are texts or paths: the library tells which."""

    form: Literal["file", "frame", "strings", "text", "image", "series", "vector"]
    content: Any
    names: Sequence[str] = ()


def source(X: Any, kind: str | None, inputs: Sequence[str] = (), without: Sequence[str] = ()) -> Source:
    """`X` as inputs of `kind`, if that is known. Of a frame the model takes `inputs`, and never `without`."""
    if isinstance(X, os.PathLike):
        return Source("file", X)
    if isinstance(X, str | bytes) or _is_picture(X):
        raise DataError("X is one input, not a list of them\nhelp: pass [X], or pathlib.Path(X) for a file")
    names = column_names(X)
    if names is None:
        name = name_of(X)
        found = _of_array(as_array(X, "X"), kind)
        return found._replace(names=[name]) if name and not found.names else found
    names = [name for name in names if name not in without]
    lone = inputs if len(inputs) == 1 and inputs[0] in names else names
    if len(lone) == 1:
        # Pictures cannot be spelled in a cell, and arrays only slowly.
        column = as_array(X[lone[0]], "X")
        first = first_present(column)
        if isinstance(first, bytes | list | tuple | np.ndarray) or _is_picture(first):
            return _of_array(column, kind)._replace(names=lone)
    return frame(X, names)


def frame(X: Any, names: Sequence[str]) -> Source:
    """The named columns of a frame, for the library's reader."""
    columns = [_cells(as_array(X[name], f"column {name!r}"), name) for name in names]
    if len({len(column) for column in columns}) != 1:
        raise DataError("X must have at least one input column, and columns of one length")
    return Source("frame", columns, names)


def _cells(column: NDArray[Any], name: str) -> NDArray[np.float64] | list[str]:
    if column.ndim == 1 and column.dtype.kind == "f":
        floats(column, f"column {name!r}")
        return column.astype(np.float64)
    if column.ndim == 1 and column.dtype.kind in "iu" and (np.abs(column) < _EXACT).all():
        return column.astype(np.float64)
    if column.dtype.kind == "M":
        return ["" if date == "NaT" else date for date in column.astype(str).tolist()]
    return [value if type(value) is str else _cell(value, name) for value in column]


def _cell(value: Any, name: str) -> str:
    if is_missing(value):
        return ""
    if isinstance(value, bytes) or _is_picture(value):
        raise DataError(f"column {name!r} holds pictures or bytes\nhelp: pass that column alone as X")
    if isinstance(value, np.ndarray | list | tuple | set | frozenset):
        return json.dumps(_plain(value), default=str)
    return str(value)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | list | tuple | set | frozenset):
        return [_plain(item) for item in value]
    return None if is_missing(value) else value.item() if isinstance(value, np.generic) else value


def _of_array(array: NDArray[Any], kind: str | None) -> Source:
    if array.ndim == 0:
        raise DataError("X is a single value, not a list of inputs")
    if not len(array):
        return Source("text", [])
    if array.dtype.kind in "OUT" and array.ndim == 2 and any(isinstance(it, str) for it in array[:1].flat):
        if array.shape[1] > 1:
            columns = {f"column {place + 1}": column for place, column in enumerate(array.T)}
            return frame(columns, list(columns))
        array = array[:, 0]
    if array.ndim == 1 and (array.dtype.kind in "OUTS" or kind == "text"):
        return _of_items(array.tolist(), kind)
    if array.ndim == 1:
        raise DataError(
            "X is one row of numbers, not a table\n"
            "help: Reshape your data with X.reshape(-1, 1) for one feature, or X.reshape(1, -1) for one input"
        )
    if kind == "image" or array.ndim > 3 or (kind is None and array.ndim == 3 and array.dtype == np.uint8):
        return Source("image", [_pixels(picture) for picture in array])
    numbers = floats(array, "X")
    if not numbers.size:
        raise DataError(f"X has 0 feature(s) (shape={numbers.shape}) while a minimum of 1 is required.")
    if kind == "series" or array.ndim == 3:
        return Source("series", [np.atleast_2d(series) for series in numbers])
    return Source("vector", numbers)


def _of_items(items: list[Any], kind: str | None) -> Source:
    first = first_present(items)
    if isinstance(first, os.PathLike | bytes) or _is_picture(first) or kind == "image":
        return Source("image", [_picture(item) for item in items])
    is_row = hasattr(first, "__len__") and not isinstance(first, str)
    if not is_row and (isinstance(first, str) or kind == "text" or (first is None and kind is None)):
        texts = [it if type(it) is str else "" if is_missing(it) else str(it) for it in items]
        return Source("strings" if kind is None else "text", texts)
    if not is_row and first is not None:
        return _of_array(floats(items, "X"), kind)
    if is_row and any(isinstance(value, str) for value in first):
        return _of_array(np.array(items, dtype=object).reshape(len(items), -1), kind)
    return _of_rows([None if is_missing(item) else _row(item) for item in items], kind)


def _row(item: Any) -> NDArray[Any]:
    # Arrow and Polars give a list of lists as an array of arrays.
    is_nested = isinstance(item, np.ndarray) and item.dtype == object
    try:
        return np.asarray(item.tolist() if is_nested else item)
    except ValueError:
        raise DataError("the channels of a series differ in length\nhelp: pad them with NaN") from None


def _of_rows(rows: list[NDArray[Any] | None], kind: str | None) -> Source:
    """Arrays that may differ in shape, with None for a missing one."""
    present = [row for row in rows if row is not None]
    if present and len(present) == len(rows) and len({row.shape for row in present}) == 1:
        return _of_array(np.stack(present), kind)
    if kind is None and (present[0].ndim > 2 or (present[0].ndim == 2 and present[0].dtype == np.uint8)):
        return Source("image", [_picture(row) for row in rows])
    shapes = {row.shape for row in present}
    if kind == "vector" or (kind is None and len(shapes) == 1 and present[0].ndim == 1):
        if len(shapes) > 1:
            raise DataError(f"the vectors differ in length: {sorted(shapes)[:5]}")
        blank = np.full(shapes.pop() if shapes else 0, np.nan)
        stacked = np.array([blank if row is None else row for row in rows])
        return Source("vector", floats(stacked.reshape(len(rows), blank.size), "X"))
    return Source("series", [np.atleast_2d(floats([] if row is None else row, "X")) for row in rows])


def _is_picture(item: object) -> bool:
    return hasattr(type(item), "getbands")


def _picture(item: Any) -> str | bytes | NDArray[Any]:
    if isinstance(item, str | os.PathLike):
        return os.fsdecode(item)
    if isinstance(item, bytes | bytearray) or is_missing(item):
        return b"" if is_missing(item) else bytes(item)
    if not _is_picture(item):
        return _pixels(np.asarray(item))
    from PIL import ImageOps

    picture = ImageOps.exif_transpose(item)
    if picture.mode.startswith("I"):
        return _pixels(np.asarray(picture).astype(np.uint16))
    if picture.mode not in ("L", "LA", "RGB", "RGBA", "F"):
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    return _pixels(np.asarray(picture))


def _pixels(array: NDArray[Any]) -> NDArray[Any]:
    """Rows, columns and channels of 8 or 16 bits."""
    if array.ndim not in (2, 3):
        raise DataError(f"a picture has the shape {array.shape}, not rows, columns and perhaps channels")
    if array.dtype not in (np.uint8, np.uint16):
        greatest = 1 if array.dtype.kind in "fb" else 255
        if not ((array >= 0) & (array <= greatest)).all():
            raise DataError(f"pixels of {array.dtype} must lie between 0 and {greatest}\nhelp: pass uint8")
        array = np.rint(array * (255 / greatest)).astype(np.uint8)
    return np.atleast_3d(array)
