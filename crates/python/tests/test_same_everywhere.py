"""Python, Rust, the command and the server share model files, and agree to the last digit."""

import json
import re
import subprocess
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import pytest

import hedgerow
from samples import blobs, reviews

Command = Callable[..., list[Any]]
TEXTS, LABELS = reviews(330)
VECTORS = pd.DataFrame(blobs(330)[0], columns=list("abcd"))


@pytest.mark.parametrize(
    ("inputs", "y"),
    [
        (pd.DataFrame({"text": TEXTS}), pd.Series(LABELS, name="label")),
        (pd.DataFrame({"text": TEXTS}), pd.Series([len(text) / 7 for text in TEXTS], name="target")),
        (VECTORS, pd.Series(LABELS, name="label")),
    ],
    ids=["classes", "ratings", "vectors"],
)
def test_python_and_the_command_train_the_same_model(
    inputs: Any, y: Any, command: Command, backbones: Path, tmp_path: Path
) -> None:
    data, theirs, ours = (tmp_path / name for name in ("data.csv", "theirs", "ours"))
    (frame := inputs.join(y)).to_csv(data, index=False)
    backbone = backbones / "text" if "text" in inputs else "none"
    command("train", data, "-o", theirs, "--backbone", backbone, "--seed", 5, "--epochs", 2)
    expected = command("predict", theirs, data)
    assert hedgerow.load(theirs).predict_records(inputs) == expected

    estimator = hedgerow.Regressor if y.name == "target" else hedgerow.Classifier
    model = estimator(backbone=backbone, random_state=5, epochs=2)
    model.fit(data).save(ours)
    assert ours.read_bytes() == theirs.read_bytes()
    for arguments in [
        (frame,),
        (inputs, y),
        (inputs.to_numpy(), y.tolist() if estimator is hedgerow.Classifier else y),
    ]:
        model.fit(*arguments).save(ours)
        assert model.predict_records(inputs) == command("predict", ours, data) == expected


@pytest.mark.parametrize(("preset", "branch"), [("fast", "convolution on tokens"), ("best", "fine-tuned")])
def test_a_preset_gives_the_same_model_and_is_restored(
    preset: Any, branch: str, command: Command, backbones: Path, tmp_path: Path
) -> None:
    data, theirs, ours = (tmp_path / name for name in ("data.csv", "theirs", "ours"))
    pd.DataFrame({"text": TEXTS, "label": LABELS}).to_csv(data, index=False)
    command("train", data, "-o", theirs, "--backbone", backbones / "text", "--preset", preset, "--epochs", 2)
    hedgerow.Classifier(backbone=backbones / "text", preset=preset, epochs=2).fit(data).save(ours)
    assert ours.read_bytes() == theirs.read_bytes()
    loaded = hedgerow.load(theirs)
    assert loaded.preset == preset
    assert any(branch in part["name"] for part in loaded.info()["branches"])


def test_a_class_that_the_command_teaches_reaches_python(command: Command, tmp_path: Path) -> None:
    model, lesson = tmp_path / "model", tmp_path / "lesson.csv"
    hedgerow.Classifier(backbone="none").fit(TEXTS[:60], [len(label) for label in LABELS[:60]]).save(model)
    for label, expected in [("9", 9), ("other", "other")]:
        lesson.write_text(f"text,label\nwhere is my card,{label}\n")
        command("learn", model, lesson)
        assert hedgerow.load(model).predict(["where is my card"]).tolist() == [expected]


def test_rust_answers_as_python_does(text_model: hedgerow.Classifier, binary: str, tmp_path: Path) -> None:
    text_model.save(tmp_path / "model")
    texts, words = (
        reviews(12, seed=1)[0],
        [Path(binary).parent / "examples/predict_lines", tmp_path / "model"],
    )
    lines = subprocess.check_output(words, input="\n".join(texts), text=True).splitlines()
    found = [{"id": 1, **json.loads(line)["prediction"]} for line in lines]
    assert found == [text_model.predict_records([text])[0] for text in texts]


def test_the_server_answers_as_python_does(
    text_model: hedgerow.Classifier, binary: str, tmp_path: Path
) -> None:
    text_model.save(tmp_path / "model")
    words = [binary, "serve", str(tmp_path / "model"), "--port", "0"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            address = next(
                filter(None, (re.search(r"http://127\.0\.0\.1:\d+", it) for it in server.stdout or ()))
            )
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for text in reviews(12, seed=1)[0]:
                body, headers = json.dumps({"inputs": text}).encode(), {"Content-Type": "application/json"}
                answer = json.load(
                    direct.open(urllib.request.Request(f"{address[0]}/predict/full", body, headers))
                )
                assert {"id": 1, **answer} == text_model.predict_records([text])[0]
        finally:
            server.terminate()
