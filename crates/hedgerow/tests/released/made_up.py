"""Made-up data of each kind. A row's class is `row % 3`, and its input hints at that class through noise."""

import csv
import datetime
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

Row = dict[str, object]
Source = Callable[[np.random.Generator, int, Path], Row]

WORDS = (Path(__file__).parent / "../../../fixtures/src/words.txt").read_text().split()[60:96]
CLASSES = ["ash", "Birch", "érable"]


def write(path: Path, rows: list[Row]) -> Path:
    with path.open("w", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        table.writeheader()
        table.writerows(rows)
    return path


def one_class(rng: np.random.Generator, row: int, folder: Path) -> Row:
    return {"label": CLASSES[0]}


def classes(rng: np.random.Generator, row: int, folder: Path) -> Row:
    return {"label": CLASSES[row % 3]}


def labels(rng: np.random.Generator, row: int, folder: Path) -> Row:
    return {"labels": CLASSES[row % 3] + (";tall" if row % 3 == 0 and row % 5 else "")}


def labels_or_none(rng: np.random.Generator, row: int, folder: Path) -> Row:
    return {"labels": json.dumps(CLASSES[: row % 3])}


def ratings(rng: np.random.Generator, row: int, folder: Path) -> Row:
    height = round(10 + 3 * (row % 3) + rng.normal(0, 0.5), 2)
    girth = round(-0.5 * (row % 3 == 1) + rng.normal(0, 0.1), 2)
    return {"height": height, "girth": "" if row % 7 == 3 else girth}


def sentence(rng: np.random.Generator, row: int, words: int) -> str:
    """The class shows both in which words are common, and in the order of a few."""
    chosen = list(rng.choice(WORDS[:12], words))
    chosen[0] = rng.choice(WORDS[12 + 3 * (row % 3) :][:6])
    if rng.random() < 0.5:
        chosen[2:4] = np.roll(WORDS[30:33], row % 3)[:2]
    return " ".join(chosen).capitalize() + rng.choice(
        [".", "!", ", café.", " 包裹 😀"], p=[0.6, 0.2, 0.1, 0.1]
    )


def short_text(rng: np.random.Generator, row: int, folder: Path) -> Row:
    return {"text": f"{sentence(rng, row, 5)} {sentence(rng, row, 4)}"}


def letter(rng: np.random.Generator, row: int, folder: Path) -> Row:
    body = " ".join(sentence(rng, row if rng.random() < 0.3 else int(rng.integers(3)), 9) for _ in range(6))
    return {"id": f"L{row}", "author": f"A{row // 2}", "subject": sentence(rng, row, 4), "body": body}


def picture(rng: np.random.Generator, row: int, folder: Path, mode: str = "RGB") -> Row:
    pixels = rng.integers(0, 5, (8, 12, 3)) * 40
    pixels[2:6, 4 * (row % 3) :][:, :4] += 40
    Image.fromarray(pixels.astype(np.uint8)).convert(mode).save(folder / f"{row}.png")
    return {"path": f"{row}.png"}


def grey_picture(rng: np.random.Generator, row: int, folder: Path) -> Row:
    return picture(rng, row, folder, "L")


def series(rng: np.random.Generator, row: int, folder: Path) -> Row:
    waves = np.sin(np.arange(16) * (0.5 + 0.3 * (row % 3)) + rng.random((2, 1))) + rng.normal(0, 0.7, (2, 16))
    cells: Row = {
        f"{name}{step}": round(waves[at, step], 2) for at, name in enumerate("xy") for step in range(16)
    }
    return cells | {f"x{1 + row % 14}": ""}


def vector(rng: np.random.Generator, row: int, folder: Path, width: int = 3) -> Row:
    values = rng.normal(0, 0.6, width) + (np.arange(width) % 3 == row % 3)
    return {f"f{at}": round(value, 2 if width > 3 else 4) for at, value in enumerate(values)}


def wide_vector(rng: np.random.Generator, row: int, folder: Path) -> Row:
    """Just wide enough to be projected."""
    return vector(rng, row, folder, 513)


def prices(rng: np.random.Generator, row: int, folder: Path) -> Row:
    """A day of a recording. The price swings in proportion to its level, so it is read as logarithms."""
    day = datetime.date(2020, 1, 1) + datetime.timedelta(days=row)
    price = 5 * np.exp(0.02 * row + 0.08 * np.sin(row) + rng.normal(0, 0.02))
    return {"date": f"{day:%d/%m/%Y}", "price": round(price, 3), "mood": round(rng.normal(), 2)}


def masks(rng: np.random.Generator, folder: Path, count: int, suffix: str) -> Path:
    """Pictures with two boxes. Their masks are coloured as PNG, and grey and blurred as JPEG."""
    for name in ["images", "masks"]:
        (folder / name).mkdir(parents=True)
    for row in range(count):
        boxes = np.zeros((36, 48), dtype=np.uint8)
        for box in [1, 2]:
            top, left = rng.integers(0, 20), rng.integers(0, 30)
            boxes[top : top + 16, left : left + 18] = box
        colours = np.array([[0, 0, 0], [0, 200, 0], [200, 0, 0]], dtype=np.uint8)[boxes]
        pixels = colours // 4 + rng.integers(0, 3, colours.shape, dtype=np.uint8) * 60
        Image.fromarray(pixels).save(folder / f"images/{row}.png")
        mask = colours if suffix == "png" else (boxes > 0).astype(np.uint8) * 255
        Image.fromarray(mask).save(folder / f"masks/{row}.{suffix}")
    return folder


def word_vectors(rng: np.random.Generator, path: Path) -> None:
    path.write_text(
        "".join(f"{word} {' '.join(f'{it:.3f}' for it in rng.normal(size=8))}\n" for word in WORDS)
    )
