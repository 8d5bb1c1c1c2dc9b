"""Scoring and training on a real Spark, with two workers on this machine."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyspark.sql import DataFrame, SparkSession

import hedgerow
import hedgerow.spark
from samples import blobs, pictures, reviews


@pytest.fixture(scope="module")
def spark(tmp_path_factory: pytest.TempPathFactory) -> Iterator[SparkSession]:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings: dict[str, Any] = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": False,
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.sql.execution.arrow.maxRecordsPerBatch": 50,
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


def frame_of(spark: SparkSession, **columns: Any) -> DataFrame:
    """The columns in two partitions, in order."""
    table = pa.table(columns)
    halves = [
        spark.createDataFrame(half).coalesce(1)
        for half in (table[: len(table) // 2], table[len(table) // 2 :])
    ]
    return halves[0].union(halves[1])


def scored(model: Any, frame: DataFrame, inputs: Any = None, **options: Any) -> list[dict[str, Any]]:
    return [
        row.prediction.asDict(True)
        for row in hedgerow.spark.predict(model, frame, inputs, **options).collect()
    ]


def as_spark_has_it(value: Any) -> Any:
    """A record of `predict_records`, with string keys. Another batch size can change a float's last digit."""
    if isinstance(value, dict):
        return {str(key): as_spark_has_it(it) for key, it in value.items() if key != "id"}
    return pytest.approx(value, abs=1e-6) if isinstance(value, float) else value


def assert_same(found: list[dict[str, Any]], records: list[dict[str, Any]]) -> None:
    assert found == [{**as_spark_has_it(record), "error": None} for record in records]


def test_scores_are_pythons(spark: SparkSession, text_model: hedgerow.Classifier, tmp_path: Path) -> None:
    texts = [*reviews(300, seed=1)[0], None]
    text_model.save(tmp_path / "model")
    found = scored(tmp_path / "model", frame_of(spark, body=texts), "body", min_confidence=0.5)
    assert_same(found, text_model.predict_records(texts, min_confidence=0.5))
    assert found[-1]["label"] is None


def test_a_worker_opens_the_model_once(spark: SparkSession, text_model: hedgerow.Classifier) -> None:
    def report(_: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        counts = hedgerow.spark._open.cache_info()
        yield pa.record_batch(
            {"pid": [os.getpid()], "tasks": [counts.hits + counts.misses], "opened": [counts.misses]}
        )

    def workers() -> dict[int, Any]:
        rows = (
            spark.range(8, numPartitions=8).mapInArrow(report, "pid long, tasks long, opened long").collect()
        )
        return {row.pid: np.array([row.tasks, row.opened]) for row in rows}

    before = workers()
    assert (
        len(scored(text_model, spark.range(80, numPartitions=8).selectExpr("string(id) as text"), "text"))
        == 80
    )
    tasks, opened = np.transpose([counts - before.get(pid, 0) for pid, counts in workers().items()])
    assert tasks.max() > 1
    assert opened.max() == 1


def test_training_gives_the_model_of_one_machine(
    spark: SparkSession, text_model: hedgerow.Classifier
) -> None:
    texts, labels = reviews(330)
    model = hedgerow.Classifier(**text_model.get_params())
    hedgerow.spark.train(model, frame_of(spark, text=texts, label=labels), "text", "label")
    assert model.predict_records(texts) == text_model.predict_records(texts)
    assert model.info()["inputs"] == ["text"]


def test_training_past_the_sample_keeps_every_row(spark: SparkSession) -> None:
    X, y = blobs(4500)
    labels = [None, *y[1:].tolist()]
    frame = frame_of(
        spark, embedding=X.tolist(), label=labels, weight=[1.0] * 4499 + [0.0], shop=np.arange(4500) % 50
    )
    model = hedgerow.spark.train(
        hedgerow.Classifier(), frame, "embedding", "label", weight="weight", group="shop"
    )
    assert model.info()["stored_examples"] == 4498
    assert any("Skipped examples: 1." in note for note in model.notes_)
    assert_same(scored(model, frame.limit(20)), model.predict_records(X[:20]))


def test_ratings_and_sets_of_labels_from_several_columns(spark: SparkSession) -> None:
    X, y = blobs(120)
    tags = [[0, 1][: int(label)] for label in y]
    frame = frame_of(spark, **dict(zip("abcd", X.T, strict=True)), tags=tags, high=X[:, 0], wide=X[:, 1])
    tagger = hedgerow.spark.train(hedgerow.Classifier(), frame, list("abcd"), "tags")
    assert tagger.predict(X).tolist() == tags
    assert_same(scored(tagger, frame), tagger.predict_records(X))
    rater = hedgerow.spark.train(hedgerow.Regressor(), frame, list("abcd"), ["high", "wide"])
    found = scored(rater, frame)
    ratings = [[it["ratings"][name] for name in ("high", "wide")] for it in found]
    assert np.allclose(ratings, rater.predict(X), atol=1e-5)
    intervals = [list(it["intervals"]["wide"].values()) for it in found]
    assert np.allclose(intervals, rater.predict_interval(X)[:, 1], atol=1e-5)


def test_a_broken_picture_fails_only_its_row(spark: SparkSession) -> None:
    pixels, labels = pictures(12)
    files = [io.BytesIO() for _ in pixels]
    for picture, file in zip(pixels, files, strict=True):
        Image.fromarray(picture).save(file, "PNG")
    frame = frame_of(spark, content=[file.getvalue() for file in files] + [b"junk"], label=[*labels, "red"])
    found = scored(
        hedgerow.spark.train(hedgerow.Classifier(backbone="none"), frame, "content", "label"), frame
    )
    assert [it["label"] for it in found] == [*labels, None]
    assert "not a picture" in found[-1]["error"]


def test_wrong_columns_are_named_before_any_work(
    spark: SparkSession, text_model: hedgerow.Classifier
) -> None:
    with pytest.raises(hedgerow.UsageError, match=r"among the columns \['id'\]"):
        hedgerow.spark.predict(text_model, spark.range(1), "body")
