"""Scoring and training on Apache Spark. Needs `pip install "hedgerow[spark]"`, on the workers too.

The model or encoder is broadcast, opened once in each Python worker, and given Arrow batches.
"""

import functools
import json
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pyarrow as pa
from pyspark import Broadcast, TaskContext
from pyspark.sql import DataFrame, functions
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField, StructType

from . import _native
from ._data import Data, Reader
from ._errors import UsageError
from ._job import Job
from ._labels import typed

if TYPE_CHECKING:
    from ._estimator import Estimator

__all__ = ["predict", "train"]

E = TypeVar("E", bound="Estimator")

# With their tokens, this many examples make a part of a few megabytes, or some tens for pictures.
_PART_ROWS = 256
# The driver fetches the parts in at most this many pieces, so that its JVM holds one piece at a time.
_PIECES = 64


def predict(
    model: "Estimator | str | os.PathLike[str]",
    frame: DataFrame,
    inputs: str | Sequence[str] | None = None,
    *,
    output: str = "prediction",
    min_confidence: float | None = None,
) -> DataFrame:
    """`frame` with one more column, a struct with the fields of a line of `hedgerow predict --json`.

    A row that cannot be read has the cause in the field `error`, and nulls in the others.

    Parameters
    ----------
    model
        A fitted estimator, or the path of a model file on the driver.
    inputs
        The input column or columns; by default those that the model was trained on.
    output
        The name of the new column.
    min_confidence
        Withholds labels that score less, and all labels of an unfamiliar input.
    """
    native = _native.Model.load(model, Job()) if isinstance(model, str | os.PathLike) else model._fitted()
    schema, outputs = json.loads(native.schema()), native.outputs()
    columns = _columns(frame, schema["inputs"] if inputs is None else inputs, "inputs")
    if output in frame.columns:
        raise UsageError(f"there is a column {output!r} already\nhelp: name another with `output`")
    reader = Reader({}, schema["task"] == "rating", schema, outputs)
    shipped = _ship(frame, _native.Model, native.to_bytes())

    def score(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        model = _open(shipped)
        for batch in filter(len, batches):
            data = reader.inputs(_pick(batch, columns))
            predictions = model.predict(data, min_confidence, Job(verbose=False))
            yield batch.append_column(output, _to_arrow(predictions, reader))

    no_predictions = native.predict(reader.inputs([]), min_confidence, Job())
    new = StructField(output, from_arrow_type(_to_arrow(no_predictions, reader).type))
    return frame.mapInArrow(score, StructType([*frame.schema.fields, new]))


def train(
    estimator: E,
    frame: DataFrame,
    inputs: str | Sequence[str],
    target: str | Sequence[str],
    *,
    weight: str | None = None,
    group: str | None = None,
) -> E:
    """Fits `estimator` to `frame`, with the encoding spread over the workers, and returns it.

    The driver fits the encoder to a sample, and then the model to what the workers send back: about half
    a kilobyte for each row, and tokens for a sample of bounded size. `frame` is read three times, so cache
    it if it is costly to compute.

    Parameters
    ----------
    inputs
        The input column or columns.
    target
        A column of classes, of arrays of labels or of ratings; or several of ratings, or of 0 and 1.
    weight, group
        Columns that act as `sample_weight` and `groups` do in `fit`.
    """
    sources, targets = _columns(frame, inputs, "inputs"), _columns(frame, target, "target")
    extras = [_columns(frame, name, "weight and group")[0] for name in (weight, group) if name]
    frame = frame.select(*map(_quoted, dict.fromkeys([*sources, *targets, *extras])))

    def labelled(reader: Reader, rows: pa.RecordBatch | pa.Table) -> Data:
        y = {name: _targets(rows[name]) for name in targets}
        extra = (rows[name].to_pylist() if name else None for name in (weight, group))
        data = reader.paired(_pick(rows, sources), reader.targets(y), *extra)
        return data._replace(source=data.source._replace(names=sources))

    settings, total = estimator._settings(), frame.count()
    shuffled = frame.orderBy(functions.xxhash64(*map(_quoted, sources)))
    sample = shuffled.limit(_native.SharedEncoder.SAMPLE_ROWS).toArrow()
    untrained = estimator._training_reader()
    with estimator._job() as job:
        encoder = _native.SharedEncoder.fit(labelled(untrained, sample), total, settings, job)
        shipped = _ship(frame, _native.SharedEncoder, encoder)

        def encode(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            shared, task = _open(shipped), TaskContext.get()
            reader = untrained._replace(schema=json.loads(shared.schema()))
            slices = (it.slice(at, _PART_ROWS) for it in batches for at in range(0, len(it), _PART_ROWS))
            for place, rows in enumerate(slices, task.partitionId() << 32 if task else 0):
                part = shared.encode(labelled(reader, rows), Job(verbose=False))
                yield pa.record_batch({"place": [place], "part": [part]})

        try:
            encoded = frame.mapInArrow(encode, "place long, part binary")
            job.stage("Encoding on the workers", total // _PART_ROWS)
            parts = _fetch(encoded.repartition(min(total // _PART_ROWS + 1, _PIECES), "place"), job)
            estimator._adopt(_native.SharedEncoder.train(encoder, parts, settings, job), job)
        finally:
            shipped.content.unpersist()
    return estimator


def _fetch(encoded: DataFrame, job: Job) -> Iterator[bytes]:
    """The parts in the order of the rows. The shuffle before this lets the workers encode side by side."""
    parts = {}
    for place, part in encoded.toLocalIterator():
        parts[place] = bytes(part)
        job.advance(1)
    for place in sorted(parts):
        yield parts.pop(place)


@dataclass(frozen=True)
class _Shipped:
    """A model or an encoder on its way to the workers."""

    key: uuid.UUID
    open: Callable[[bytes], Any] = field(compare=False)
    content: "Broadcast[bytes]" = field(compare=False)


def _ship(frame: DataFrame, opener: Callable[[bytes], Any], content: bytes) -> _Shipped:
    return _Shipped(uuid.uuid4(), opener, frame.sparkSession.sparkContext.broadcast(content))


@functools.lru_cache(maxsize=4)
def _open(shipped: _Shipped) -> Any:
    return shipped.open(shipped.content.value)


def _columns(frame: DataFrame, given: str | Sequence[str], parameter: str) -> list[str]:
    names = [given] if isinstance(given, str) else list(given)
    if not names or not set(names) <= set(frame.columns):
        raise UsageError(f"{parameter} must be among the columns {frame.columns}, not {names}")
    return names


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _pick(rows: pa.RecordBatch | pa.Table, names: Sequence[str]) -> Any:
    """One column of texts, pictures or arrays as it is, and anything else as a frame."""
    first = rows[names[0]]
    return first if len(names) == 1 and not pa.types.is_primitive(first.type) else rows.select(names)


def _targets(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    # As sets, so that a batch whose labels happen to be 0 and 1 is not taken for a matrix.
    return [set(value) if isinstance(value, list) else value for value in column.to_pylist()]


def _to_arrow(predictions: _native.Predictions, reader: Reader) -> pa.StructArray:
    names, task = reader.outputs, reader.schema["task"]
    values = np.frombuffer(predictions.values(), np.float32).reshape(-1, len(names))
    errors = np.full(len(values), None)
    for index, cause in predictions.errors():
        errors[index] = cause
    failed = errors.astype(bool)
    nulls = pa.array(failed, pa.bool_())

    def offsets(lengths: Any) -> pa.Array:
        return pa.array(np.append(0, np.broadcast_to(lengths, len(values)).cumsum()), pa.int32())

    def by_name(items: pa.Array) -> pa.MapArray:
        keys = pa.array(names).take(np.tile(np.arange(len(names)), len(values)))
        return pa.MapArray.from_arrays(offsets(len(names)), keys, items, mask=nulls)

    if task == "rating":
        ends = np.frombuffer(predictions.intervals(), np.float32).reshape(-1, 2)
        intervals = pa.StructArray.from_arrays([ends[:, 0], ends[:, 1]], ["low", "high"])
        fields = {"ratings": by_name(pa.array(values.ravel())), "intervals": by_name(intervals)}
    else:
        labels = pa.array(typed(names, reader.schema["label_type"]).tolist())
        chosen = np.frombuffer(predictions.chosen(), np.bool_).reshape(values.shape)
        if task == "class":
            label = labels.take(pa.array(chosen.argmax(axis=1), mask=~chosen.any(axis=1)))
            fields = {"label": label, "confidence": pa.array(values.max(axis=1), mask=failed)}
        else:
            rows, places = np.nonzero(chosen)
            likeliest_first = labels.take(places[np.lexsort((-values[rows, places], rows))])
            fields = {
                "labels": pa.ListArray.from_arrays(offsets(chosen.sum(axis=1)), likeliest_first, mask=nulls)
            }
        fields["scores"] = by_name(pa.array(values.ravel()))
    fields["familiarity"] = pa.array(np.frombuffer(predictions.familiarity(), np.float32), mask=failed)
    fields["unfamiliar"] = pa.array(np.frombuffer(predictions.unfamiliar(), np.bool_), mask=failed)
    fields["error"] = pa.array(errors, pa.string())
    return pa.StructArray.from_arrays(list(fields.values()), list(fields))
