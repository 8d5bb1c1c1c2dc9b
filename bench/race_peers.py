"""The peers of race.py. Each is imported, loaded and warm before its clock starts, and reads from memory.

But for fastText, a peer is a frozen encoder and a linear head. It encodes each set of rows once, and that
time is added to every job that needs those rows.
"""

import functools
import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
import transformers
from aeon.transformations.collection.convolution_based import MiniRocket, MultiRocket
from cleanlab.rank import get_label_quality_scores
from numpy.typing import NDArray
from PIL import Image
from river.drift import ADWIN
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from common import THREADS, run, timed
from encoders import Batch, Encoder, exported
from fast_preset import fasttext_accuracy, program, train_fasttext, write_labelled
from race_inputs import Rows

Features: TypeAlias = NDArray[np.float32]
Encode = Callable[[Any], Features]
FOLDS = 3
BACKBONES = {
    ("text", "default"): "sentence-transformers/all-MiniLM-L6-v2",
    ("text", "best"): "FacebookAI/roberta-base",
    ("image", "fast"): "facebook/dinov2-small",
    ("image", "default"): "facebook/dinov2-small",
    ("image", "best"): "facebook/dinov2-base",
}

warnings.simplefilter("ignore")
logging.disable(logging.WARNING)
transformers.logging.disable_progress_bar()
torch.set_num_threads(THREADS)


def means(encoder: Encoder, batches: list[Batch]) -> Features:
    return np.concatenate([encoder(batch)[0].mean(1) for batch in batches])


@functools.cache
def backbone(kind: str, preset: str, folder: Path) -> Encode:
    """The preset's own backbone, frozen, as 8-bit weights in ONNX Runtime."""
    name = BACKBONES[kind, preset]
    if kind == "image":
        side = 112 if preset == "fast" else 224

        def pictures(paths: list[str]) -> Batch:
            scaled = np.stack([Image.open(path).convert("RGB").resize((side, side)) for path in paths])
            return {"pixel_values": torch.from_numpy(scaled / np.float32(58) - 2).permute(0, 3, 1, 2)}

        session = exported(name, {"pixel_values": torch.zeros(2, 3, side, side)}, folder)["int8"]
        return lambda paths: means(session, [pictures(paths[at : at + 8]) for at in range(0, len(paths), 8)])

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    session = exported(name, dict(tokenizer.pad({"input_ids": [[5], [5, 6]]}, return_tensors="pt")), folder)[
        "int8"
    ]

    def encode(texts: list[str]) -> Features:
        ids = tokenizer(texts).input_ids
        order = np.argsort([len(text) for text in ids])
        parts = np.array_split(order, len(order) // 16 + 1)
        batches = [
            tokenizer.pad({"input_ids": [ids[row] for row in part]}, return_tensors="pt") for part in parts
        ]
        return means(session, batches)[order.argsort()]

    return encode


def encoder(kind: str, preset: str, train: Rows, folder: Path) -> tuple[Encode, float]:
    """With the seconds that it took to fit."""
    if kind == "vector":
        return np.asarray, 0
    if kind != "series":
        return backbone(kind, preset, folder), 0
    kernels = (MiniRocket if preset == "fast" else MultiRocket)(n_jobs=THREADS, random_state=0)
    kernels.fit_transform(train.inputs[:4, None])
    return lambda values: kernels.transform(values[:, None]), timed(
        lambda: kernels.fit(train.inputs[:, None])
    )[1]


def fasttext(train: Rows, test: Rows, folder: Path) -> tuple[dict[str, float], float]:
    """The command itself, from start to exit."""
    known, new = (write_labelled(rows.file, rows.file.with_suffix(".txt")) for rows in (train, test))
    model = folder / "fasttext"
    seconds = {"train": timed(lambda: train_fasttext(known, model, 200_000))[1]}
    seconds["predict"] = timed(lambda: run(program(), "predict-prob", f"{model}.bin", new))[1]
    accuracy, seconds["evaluate"] = timed(lambda: fasttext_accuracy(model, new))
    return seconds, accuracy


def race_peer(
    kind: str, preset: str, rows: tuple[Rows, Rows, Rows], folder: Path
) -> tuple[dict[str, float], float]:
    """The seconds of each job that has a peer, and the accuracy, given rows to train, test and learn on."""
    train, test, more = rows
    if (kind, preset) == ("text", "fast"):
        return fasttext(train, test, folder)
    encode, fitting = encoder(kind, preset, train, folder)
    encode(more.inputs[:8])
    (known, first), (new, second), (later, third) = (
        timed(functools.partial(encode, it.inputs)) for it in rows
    )
    first += fitting

    def head() -> Any:
        linear = RidgeClassifier(100) if kind == "series" else LogisticRegression(C=0.01)
        return make_pipeline(StandardScaler(), linear)

    def audit() -> object:
        scores = cross_val_predict(head(), known, train.labels, cv=FOLDS, method="decision_function")
        chances = softmax(scores if scores.ndim == 2 else np.outer(scores, [0, 1]), axis=1)
        return get_label_quality_scores(np.unique(train.labels, return_inverse=True)[1], chances)

    model, training = timed(lambda: head().fit(known, train.labels))
    right, predicting = timed(lambda: model.predict(new) == test.labels)
    alarm = ADWIN()
    return {
        "train": first + training,
        "predict": second + predicting,
        "evaluate": second + predicting,
        "watch": second + predicting + timed(lambda: [alarm.update(float(it)) for it in right])[1],
        "crossval": first + timed(lambda: cross_val_predict(head(), known, train.labels, cv=FOLDS))[1],
        "audit": first + timed(audit)[1],
        "learn": third + timed(lambda: head().fit(np.vstack([known, later]), train.labels + more.labels))[1],
    }, float(right.mean())
