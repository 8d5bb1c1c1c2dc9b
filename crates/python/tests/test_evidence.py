"""Explanations, audits, drift and forgetting."""

import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter

import hedgerow
from samples import blobs, reviews


def test_an_explanation_names_the_phrase_and_draws_itself(text_model: hedgerow.Classifier) -> None:
    text, (texts, _) = "the <script> came today. the soup was awful", reviews(330)
    explanations = text_model.explain([text], output="bad", examples=texts)
    explanation = explanations[0]
    assert explanation["scores"] == text_model.predict_records([text])[0]["scores"]
    region, neighbour = explanation["regions"][0], explanation["neighbours"][0]
    assert "awful" in region["text"] == text[region["start"] : region["end"]]
    assert neighbour["text"] == texts[neighbour["id"] - 1]
    for shown in (explanation, explanations):
        markup = DisplayFormatter().format(shown)[0]["text/html"]
        assert "awful" in markup
        assert "<script" not in markup


def test_explanations_have_typed_labels() -> None:
    X, y = blobs(60)
    explanation = hedgerow.Classifier().fit(X, y).explain(X[1:2], output=2)[0]
    assert (explanation["label"], explanation["explained"], explanation["neighbours"][0]["label"]) == (
        1,
        2,
        1,
    )


def test_an_audit_finds_the_wrong_label() -> None:
    X, y = blobs(90)
    y[30] = 2
    worst = hedgerow.Classifier().audit(X, y)[0]
    assert (worst["index"], worst["issue"], worst["given"], worst["suggested"]) == (30, "label", 2, 0)


def test_one_shift_raises_one_alarm() -> None:
    watcher = hedgerow.Classifier().fit(*blobs(300)).watch()
    assert watcher.observe(blobs(400, seed=1)[0]) == []
    (alarm,) = watcher.observe(blobs(400, seed=2)[0] + 20)
    assert 350 < alarm["began"] <= alarm["row"] < 600
    assert watcher.finish()["rows"] == 800
    with pytest.raises(hedgerow.UsageError, match="finished"):
        watcher.finish()


def test_an_adapting_watcher_teaches_the_estimator() -> None:
    model, (X, _) = hedgerow.Classifier().fit(*blobs(90)), blobs(40, seed=1)
    watcher = model.watch(adapt=True)
    watcher.observe(X - 20, np.full(40, -1))
    assert watcher.finish()["learned"] == 40
    assert model.predict(X - 20.1).tolist() == [-1] * 40


def test_a_correction_holds_until_it_is_forgotten() -> None:
    model, (X, y) = hedgerow.Classifier().fit(*blobs(90)), blobs(1, seed=1)
    assert model.partial_fit(X, [2]).predict(X) == [2]
    assert (model.learned_["added"], model.learned_["held_out"]["rows"]) == (1, 90)
    assert model.forget(X) == 1
    assert model.predict(X) == y
    assert model.familiarity(X + 50) < 0.05
    assert model.predict_records(X + 50, min_confidence=0)[0]["label"] is None
