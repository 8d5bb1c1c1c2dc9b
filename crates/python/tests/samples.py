"""Small seeded data sets that are easy to learn."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

WORDS = {"good": ["lovely", "great"], "bad": ["awful", "terrible"], "late": ["slow", "late"]}
THINGS = ["soup", "film", "hotel", "train", "parcel", "coffee", "room", "book", "garden", "phone"]
DAYS = ["today", "yesterday", "again", "this morning", "last week", "last night", "as always"]


def reviews(count: int, seed: int = 0) -> tuple[list[str], list[str]]:
    random = np.random.default_rng(seed)
    labels = [list(WORDS)[row % 3] for row in range(count)]
    texts = [
        f"the {random.choice(THINGS)} and the {random.choice(THINGS)} "
        f"were {random.choice(WORDS[label])} {random.choice(DAYS)}"
        for label in labels
    ]
    return texts, labels


def blobs(count: int, seed: int = 0) -> tuple[NDArray[Any], NDArray[Any]]:
    """Rows of four numbers, of which the class picks one to be high."""
    classes = np.arange(count) % 3
    return np.random.default_rng(seed).normal(size=(count, 4)) + 8 * np.eye(4)[classes], classes


def waves(count: int, seed: int = 0) -> tuple[NDArray[Any], NDArray[Any]]:
    """Series of 2 channels and 40 steps, slow or fast."""
    random, is_fast = np.random.default_rng(seed), np.arange(count) % 2 == 1
    angles = np.arange(40) * np.where(is_fast, 1.3, 0.2)[:, None, None] + random.uniform(0, 6, (count, 2, 1))
    return np.sin(angles) + random.normal(0, 0.05, angles.shape), is_fast


def pictures(count: int, seed: int = 0) -> tuple[NDArray[np.uint8], list[str]]:
    """Noisy pictures of 12 rows and 16 columns, mostly red or blue."""
    pixels = np.random.default_rng(seed).integers(0, 60, (count, 12, 16, 3), np.uint8)
    pixels[::2, :, :, 0] += 180
    pixels[1::2, :, :, 2] += 180
    return pixels, [["red", "blue"][row % 2] for row in range(count)]
