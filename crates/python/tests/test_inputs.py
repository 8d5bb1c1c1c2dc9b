"""Every way to hold the same inputs gives the same answers."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from PIL import Image

import hedgerow
from samples import blobs, pictures, reviews, waves


def assert_all_alike(model: hedgerow.Classifier, forms: list[Any], y: Any) -> None:
    """Each form, as training data and as input, gives what the first does."""
    expected = model.fit(forms[0], y).predict_proba(forms[0])
    assert model.score(forms[0], y) > 0.9
    for form in forms[1:]:
        assert (model.fit(form, y).predict_proba(form) == expected).all(), type(form)
        assert (model.predict_proba(forms[0]) == expected).all(), type(form)


def test_texts() -> None:
    texts, labels = reviews(45)
    columns = [
        tuple(texts),
        np.array(texts),
        pd.Series(texts, range(9, 54)),
        pl.Series(texts),
        pa.array(texts),
    ]
    frames = [make({"body": texts, "id": list(range(45))}) for make in (pd.DataFrame, pl.DataFrame, pa.table)]
    assert_all_alike(hedgerow.Classifier(backbone="none"), [texts, *columns, *frames], labels)


def test_vectors() -> None:
    X, y = blobs(45)
    X[3, 3] = np.nan
    arrays = [X.tolist(), np.asfortranarray(X), X.astype(">f8"), X.astype(object), pd.DataFrame(X)]
    named = dict(zip("abcd", X.T, strict=True))
    frames = [pd.DataFrame(named), pl.DataFrame(named), pd.DataFrame({**named, "id": range(45)})]
    embeddings = [pd.Series(list(X)), pl.DataFrame({"embedding": X})]
    assert_all_alike(hedgerow.Classifier(), [X, *arrays, *frames, *embeddings], y)


def test_series() -> None:
    X, y = waves(20)
    assert_all_alike(hedgerow.Classifier(), [X, list(X), pa.array(X.tolist())], y)
    assert_all_alike(hedgerow.Classifier(kind="series"), [X[:, :1], X[:, 0]], y)
    ragged = [series[0, : 30 + row % 7] for row, series in enumerate(X)]
    assert hedgerow.Classifier().fit(ragged, y).info()["kind"] == "series"


def test_pictures(tmp_path: Path, backbones: Path) -> None:
    pixels, labels = pictures(12)
    images = [Image.fromarray(picture) for picture in pixels]
    paths = [tmp_path / f"{row}.png" for row in range(12)]
    for image, path in zip(images, paths, strict=True):
        image.save(path)
    model, names = hedgerow.Classifier(backbone=backbones / "image"), [str(path) for path in paths]
    files = [names, [path.read_bytes() for path in paths], pd.DataFrame({"photo": names})]
    assert_all_alike(model, [paths, *files], labels)
    assert_all_alike(model, [pixels, images, pixels / 255, pd.DataFrame({"photo": images})], labels)
    assert (model.predict_proba(paths) == model.predict_proba(images)).all()
    assert model.predict([images[0].convert(mode) for mode in ("P", "CMYK", "RGBA")]).tolist() == ["red"] * 3

    exif, turned = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    images[0].rotate(90, expand=True).save(turned, "PNG", exif=exif)
    assert (model.predict_proba([Image.open(turned)]) == model.predict_proba(images[:1])).all()

    broken = [paths[0], tmp_path / "none.png", None]
    assert ["error" in record for record in model.predict_records(broken)] == [False, True, True]
    with pytest.raises(hedgerow.DataError, match=r"index 1: .*none\.png"):
        model.predict(broken)


def test_frame_columns_go_by_name_and_unused_ones_are_noted(caplog: pytest.LogCaptureFixture) -> None:
    X, y = blobs(45)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(label=y)
    model = hedgerow.Classifier().fit(frame, frame["label"])
    assert model.info()["inputs"] == list("abcd")
    assert (model.predict_proba(frame[list("dcba")]) == model.predict_proba(X)).all()
    with pytest.raises(hedgerow.DataError, match='"d" is missing'):
        model.predict(frame[list("abc")])
    texts, labels = reviews(45)
    hedgerow.Classifier(backbone="none").fit(pd.DataFrame({"text": texts, "stars": y}), labels)
    assert 'Not used: "stars"' in caplog.text
    assert "--input" not in caplog.text


def test_a_frame_or_file_may_hold_the_target(tmp_path: Path) -> None:
    texts, labels = reviews(45)
    frame = pd.DataFrame(
        {"text": texts, "label": [len(label) for label in labels], "stars": np.linspace(1, 5, 45)}
    )
    frame.to_csv(tmp_path / "data.csv", index=False)
    model = hedgerow.Classifier(backbone="none")
    assert model.fit(frame).classes_.tolist() == model.fit(frame, "label").classes_.tolist() == [3, 4]
    assert model.fit(str(tmp_path / "data.csv")).classes_.tolist() == ["3", "4"]
    assert model.evaluate(frame) == model.evaluate(texts, frame["label"])
    assert (model.predict(tmp_path / "data.csv") == model.predict(texts)).all()
    assert hedgerow.Regressor(backbone="none").fit(frame, ["label", "stars"]).predict(texts).shape == (45, 2)
    with pytest.raises(hedgerow.DataError, match="Regressor"):
        model.fit(frame, "stars")


def test_a_recording_is_cut_into_windows() -> None:
    X, y = waves(10)
    frame = pd.DataFrame({"level": X[:, 0].ravel(), "label": np.repeat(y, 40)})
    model = hedgerow.Classifier(read={"window": 20}).fit(frame)
    assert len(model.predict(frame[["level"]])) == 39


def test_odd_texts_get_an_answer_each(text_model: hedgerow.Classifier) -> None:
    texts = [None, "the soup was awful", float("nan"), "", "half an emoji \ud83d", 7]
    records = text_model.predict_records(texts)
    assert [record["unfamiliar"] for record in records[:4:2]] == [True, True]
    assert len(records) == 6
    assert records[1]["scores"] == text_model.predict_records(texts[1:2])[0]["scores"]
    assert len(text_model.predict(pd.DataFrame({"text": [None, "text", "fine"]}))) == 3
    assert text_model.predict_proba([]).shape == (0, 3)


@pytest.mark.parametrize(
    ("X", "cause"), [("a text", r"pass \[X\]"), (np.ones((2, 2)), "takes text"), (7, "list or an array")]
)
def test_wrong_inputs_are_refused(text_model: hedgerow.Classifier, X: Any, cause: str) -> None:
    with pytest.raises(hedgerow.DataError, match=cause):
        text_model.predict(X)


def test_groups_and_validation_data_reach_the_library() -> None:
    X, y = blobs(60)
    assert any("unvalidated" in note for note in hedgerow.Classifier().fit(X, y, groups=y).notes_)
    training = hedgerow.Classifier().fit(X, y, validation=blobs(21, seed=1)).info()["training"]
    assert training["validated_by"] == "on the validation data"
