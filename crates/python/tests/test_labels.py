"""Labels come back as they were given, from a saved model too."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hedgerow
from samples import blobs

X, CLASSES = blobs(60)


def reloaded(model: hedgerow.Classifier, folder: Path) -> hedgerow.Classifier:
    model.save(folder / "model")
    loaded = hedgerow.load(folder / "model")
    assert isinstance(loaded, hedgerow.Classifier)
    return loaded


@pytest.mark.parametrize(
    "labels",
    [
        [10, -1, 2],
        [True, False, True],
        [1.0, 2.0, 30.0],
        ["007", "1.0", "10"],
        ["a", "A", "a "],
        [2**62 + 1, 0, 1],
    ],
    ids=str,
)
@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series, pd.Categorical])
def test_types_survive(labels: list[Any], container: Any, tmp_path: Path) -> None:
    y = [labels[place] for place in CLASSES]
    model = hedgerow.Classifier().fit(X, container(y))
    for it in (model, reloaded(model, tmp_path)):
        assert repr(it.predict(X).tolist()) == repr(y)
        assert repr(it.classes_.tolist()) == repr(sorted(set(labels)))
        assert (it.classes_[it.predict_proba(X).argmax(axis=1)] == it.predict(X)).all()
        assert repr(it.predict_records(X[:1])[0]["label"]) == repr(y[0])


@pytest.mark.parametrize("column", [pl.Series, lambda values: pd.Series(values, dtype="Int64"), list])
def test_missing_labels_are_skipped_aloud(column: Any) -> None:
    y = column([None, *CLASSES[1:].tolist()])
    model = hedgerow.Classifier().fit(X, y)
    assert repr(model.classes_.tolist()) == "[0, 1, 2]"
    assert "Skipped example 1" in model.notes_[0]
    assert model.score(X, y) == 1


def test_a_new_class_takes_its_sorted_place() -> None:
    model = hedgerow.Classifier().partial_fit(X[CLASSES > 0], CLASSES[CLASSES > 0], classes=[1, 2, 7])
    assert model.classes_.tolist() == [1, 2, 7]
    model.partial_fit(X[CLASSES == 0], CLASSES[CLASSES == 0])
    assert model.classes_.tolist() == [0, 1, 2, 7]
    assert (model.predict_proba(X).argmax(axis=1) == CLASSES).all()
    assert not model.predict_proba(X)[:, 3].any()
    assert model.fit(X, CLASSES).classes_.tolist() == [0, 1, 2]


def test_numbers_find_the_names_that_a_file_gave_them() -> None:
    model = hedgerow.Classifier().fit(X, [f"{label}.0" for label in CLASSES])
    assert model.partial_fit(X + 0.1, CLASSES).classes_.tolist() == ["0.0", "1.0", "2.0"]
    assert model.score(X, CLASSES) == 1


def test_several_labels_keep_their_form(tmp_path: Path) -> None:
    matrix = np.column_stack([CLASSES > 0, np.zeros(60), CLASSES == 1]).astype(int)
    sets = [np.flatnonzero(row).tolist() for row in matrix]
    for y, classes, expected in [
        (matrix, [0, 1, 2], matrix.tolist()),
        (pd.DataFrame(matrix, columns=["z", "never", "a"]), ["z", "never", "a"], matrix.tolist()),
        (sets, [0, 2], sets),
    ]:
        model = reloaded(hedgerow.Classifier().fit(X, y), tmp_path)
        assert model.classes_.tolist() == classes
        assert model.predict(X).tolist() == expected
        assert model.predict_proba(X).shape == (60, len(model.classes_))
        assert model.score(X, y) == 1


def test_ratings_go_by_name_and_have_intervals() -> None:
    y = pd.DataFrame({"valence": X[:, 0], "arousal": np.where(CLASSES == 2, np.nan, X[:, 1])})
    model = hedgerow.Regressor().fit(X, y)
    assert model.score(X, y[["arousal", "valence"]]) == model.score(X, y) > 0.9
    low, high = np.moveaxis(model.predict_interval(X), -1, 0)
    assert ((low <= model.predict(X)) & (model.predict(X) <= high)).all()
    assert list(model.predict_records(X[:1])[0]["ratings"]) == ["valence", "arousal"]


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (X[:, 0], "Regressor"),
        ([1, "a"] * 30, "mixes strings"),
        ([["a"], "b"] * 30, "mixes single"),
        (np.column_stack([CLASSES, CLASSES]), "only 0 and 1"),
        (CLASSES[1:], "X has 60, and y has 59"),
        (pd.date_range("2024", periods=60), "Unknown label type"),
    ],
)
def test_targets_that_are_no_labels_are_refused(y: Any, cause: str) -> None:
    with pytest.raises(hedgerow.DataError, match=cause):
        hedgerow.Classifier().fit(X, y)


def test_a_loaded_model_has_the_parameters_that_it_was_trained_with(tmp_path: Path) -> None:
    X, y = np.random.default_rng(0).normal(size=(40, 3)), ["a", "b", "b", "b"] * 10
    model = hedgerow.Classifier(method="idn", balance=True, epochs=2, solver="admm", random_state=5).fit(X, y)
    assert reloaded(model, tmp_path).get_params() == model.get_params()
