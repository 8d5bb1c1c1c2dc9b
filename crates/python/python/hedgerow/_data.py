"""All that the extension is told about some data."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ._columns import as_array, column_names, floats, is_missing
from ._errors import DataError, UsageError
from ._labels import Targets, labels, ratings, type_of
from ._source import Source, frame, source


class Data(NamedTuple):
    source: Source
    options: str = "{}"
    """The library's options for reading, as JSON."""
    targets: Targets | None = None
    weights: list[float] | None = None
    groups: list[str | None] | None = None
    label_types: Mapping[str, str] = {}


class Reader(NamedTuple):
    """Makes `Data` of users' objects, to train on or for a model that has this schema and these outputs."""

    options: Mapping[str, Any]
    rates: bool
    schema: Mapping[str, Any] = {}
    outputs: Sequence[str] = ()

    def inputs(self, X: Any) -> Data:
        return Data(self.source(X), _to_json(self.options))

    def labelled(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Data:
        """Inputs with targets. `y` holds those, or names the columns of `X` that do, or is None to guess."""
        names = column_names(X)
        if isinstance(X, str | os.PathLike) or (names and (y is None or _names_columns(y, names, X))):
            if sample_weight is not None or groups is not None:
                raise UsageError(
                    "sample_weight and groups need y as values, not as a column's name\n"
                    'help: pass X[name] for y, or name the column of groups in read["group"]'
                )
            return self._table(X, y, names)
        if y is None:
            raise UsageError("this requires y to be passed, but the target y is None")
        return self.paired(X, self.targets(y), sample_weight, groups)

    def paired(self, X: Any, targets: Targets, sample_weight: Any = None, groups: Any = None) -> Data:
        return Data(
            self.source(X, without=targets.names),
            _to_json(self.options),
            targets,
            None if sample_weight is None else weights(sample_weight),
            None
            if groups is None
            else [None if is_missing(it) else str(it) for it in as_array(groups, "groups")],
            {targets.names[0]: targets.label_type} if targets.label_type else {},
        )

    def targets(self, y: Any) -> Targets:
        names = self.schema.get("targets", [])
        return ratings(y, names) if self.rates else labels(y, self.outputs, matrix_columns(self.schema))

    def source(self, X: Any, without: Sequence[str] = ()) -> Source:
        kind = self.schema.get("kind") or self.options.get("kind")
        return source(X, kind, self.options.get("input") or self.schema.get("inputs", ()), without)

    def _table(self, X: Any, y: Any, names: list[str] | None) -> Data:
        """A file or frame that holds its own targets, to be read as the command would."""
        options = {**self.options, "task": "rating"} if self.rates and not self.schema else dict(self.options)
        if y is not None:
            options["target"] = [y] if isinstance(y, str) else y
            if not isinstance(options["target"], list) or not all(isinstance(it, str) for it in y):
                raise UsageError("a file holds its own targets\nhelp: give y as a column's name, or None")
        if names is None:
            return Data(Source("file", Path(X)), _to_json(options))
        types = {name: type_of(as_array(X[name], "X")) for name in names}
        return Data(frame(X, names), _to_json(options), label_types={k: v for k, v in types.items() if v})


def matrix_columns(schema: Mapping[str, Any]) -> Sequence[str]:
    """The labels of a model that was trained on a column of 0 and 1 for each, or else nothing."""
    names: Sequence[str] = schema.get("targets", ())
    return names if schema.get("task") == "multilabel" and len(names) > 1 else ()


def weights(sample_weight: Any) -> list[float]:
    array = floats(as_array(sample_weight, "sample_weight").tolist(), "sample_weight")
    if array.ndim != 1:
        raise DataError(f"sample_weight has the shape {array.shape}, not a number for each input")
    return list(array.astype(np.float64))


def _names_columns(y: object, names: list[str], X: Any) -> bool:
    if isinstance(y, list) and 0 < len(y) != len(X[names[0]]):
        return all(isinstance(name, str) and name in names for name in y)
    return isinstance(y, str)


def _to_json(options: Mapping[str, Any]) -> str:
    return json.dumps(options, default=lambda number: number.item()) if options else "{}"
