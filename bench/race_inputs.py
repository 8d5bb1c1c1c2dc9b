"""The inputs of race.py, at any size: none was used to choose hedgerow's settings for its kind."""

import functools
import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from common import data_folder, fashion_folder
from tables import read_rows, shuffled, write_rows

# The usual number of rows of each kind.
USUAL = {"text": 2000, "image": 200, "series": 200, "vector": 2000}


@dataclass
class Rows:
    """Labelled inputs in memory, and the same as a file."""

    inputs: Any
    labels: list[str]
    file: Path


@functools.cache
def sentences() -> list[tuple[str, str]]:
    """Each sentence of the movie reviews, with the label of its review."""
    reviews = read_rows(data_folder() / "text/movie_polarity/train.csv")
    return shuffled((line, label) for text, label in reviews for line in text.splitlines() if len(line) > 20)


@functools.cache
def fashion() -> tuple[NDArray[np.uint8], list[str]]:
    def read(name: str, header: int) -> NDArray[np.uint8]:
        content = gzip.decompress((fashion_folder() / f"train-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 28, 28), [f"class{n}" for n in read("labels-idx1", 8)]


def make(kind: str, part: slice, file: Path) -> Rows:
    """Sentences, or Fashion-MNIST as pictures, as 196 steps of a series, or as vectors of 784 numbers."""
    if kind == "text":
        texts, labels = map(list, zip(*sentences()[part], strict=True))
        return Rows(texts, labels, write_rows(file, zip(texts, labels, strict=True)))
    pictures, labels = fashion()[0][part], fashion()[1][part]
    if kind == "image":
        paths = [str(file.with_name(f"{file.stem}{number}.png")) for number in range(len(labels))]
        for picture, path in zip(pictures, paths, strict=True):
            Image.fromarray(picture).save(path)
        return Rows(paths, labels, write_rows(file, zip(paths, labels, strict=True), ["image", "label"]))
    values = (pictures[:, ::2, ::2] if kind == "series" else pictures).reshape(len(labels), -1)
    header = [*(f"x{column}" for column in range(values.shape[1])), "label"]
    write_rows(file, ([*row, label] for row, label in zip(values.tolist(), labels, strict=True)), header)
    return Rows(values.astype(np.float32), labels, file)
