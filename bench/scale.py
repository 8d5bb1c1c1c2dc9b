"""Time and peak memory of `hedgerow train` on 100,000 and a million short texts, and on 100,000 images."""

import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from common import data_folder, measure, print_table
from tables import Row, read_rows, write_rows

# Patches of DINOv2 along a side. What is kept of a picture does not depend on its size, but the time does.
IMAGE_SIZE = 2 * 14


def short_texts(rows: list[Row], count: int) -> Iterator[Row]:
    """Distinct texts of up to nine words: the start of a real one, and two words from others."""
    choose = random.Random(0).choice
    words = [word for text, _ in rows for word in text.split()]
    for _ in range(count):
        text, label = choose(rows)
        yield [" ".join([*text.split()[:7], choose(words), choose(words)]), label]


def train(*arguments: object) -> tuple[str, str]:
    """The seconds and peak gigabytes of one training."""
    _, seconds, megabytes = measure("train", *arguments)
    return f"{seconds:.1f}", f"{megabytes / 1e3:.2f}"


def main() -> None:
    data, results = data_folder(), []
    with tempfile.TemporaryDirectory() as scratch:
        table, model = Path(scratch) / "table.csv", Path(scratch) / "model"
        for count in (100_000, 1_000_000):
            write_rows(table, short_texts(read_rows(data / "text/banking77/train.csv"), count))
            results.append((f"{count:,} texts", *train(table, "-o", model)))

        # Bytes after its end make each copy of a picture an example of its own.
        pictures = sorted((data / "images/cifar10/train").glob("*/*"))
        for number in range(100_000):
            picture = pictures[number % len(pictures)]
            copy = Path(scratch) / "images" / picture.parent.name / f"{number}.jpg"
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(picture.read_bytes() + str(number).encode())
        results.append(
            ("100,000 images", *train(f"{scratch}/images", "-o", model, "--image-size", IMAGE_SIZE))
        )
    print_table(["Training on", "Seconds", "Peak GB"], results)


if __name__ == "__main__":
    main()
