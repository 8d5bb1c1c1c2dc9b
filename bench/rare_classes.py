"""Macro-F1 when every second class is cut to 2% of its examples, or to 5 if that is more.

One table is of the default model under each option. The other changes only the training rows of one regional
network, with the blend's short schedule, no validation and no calibration.
"""

import csv
import json
import random
import statistics
import struct
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from sklearn.metrics import f1_score

from common import data_folder, example, hedgerow, print_table, read_column
from generator import SEEDS, fashion

# The training file, the test file and the test labels.
Files = tuple[Path, Path, list[str]]


def cut(labels: Sequence[str], seed: int, most: int) -> list[int]:
    """Rows of at most `most` a class, with half the classes cut. The seed picks the classes and the rows."""
    rng, names, rows = random.Random(seed), sorted(set(labels)), []
    rare = rng.sample(names, len(names) // 2)
    for name in names:
        own = [row for row, label in enumerate(labels) if label == name]
        size = min(most, len(own))
        rows += rng.sample(own, max(5, round(0.02 * size)) if name in rare else size)
    return sorted(rows)


def fashion_mnist(folder: Path, seed: int) -> Files:
    """300 pictures of each common class and 6 of each rare one, and the first 2,000 test pictures."""
    for split in ["train", "t10k"]:
        pictures, numbers = fashion(split)
        labels = [str(number) for number in numbers.tolist()]
        rows = cut(labels, seed, 300) if split == "train" else list(range(2000))
        pixels = (255 * pictures[rows]).round().byte().numpy().tobytes()
        (folder / f"{split}-images-idx3-ubyte").write_bytes(
            struct.pack(">4I", 2051, len(rows), 28, 28) + pixels
        )
        header = struct.pack(">2I", 2049, len(rows))
        (folder / f"{split}-labels-idx1-ubyte").write_bytes(header + bytes(numbers[rows].tolist()))
    return folder / "train-images-idx3-ubyte", folder / "t10k-images-idx3-ubyte", labels[:2000]


def swedish_leaf(folder: Path, seed: int) -> Files:
    """About 33 series of each common class, and 5 of each rare one."""
    train, test = (data_folder() / f"series/ucr/SwedishLeaf/SwedishLeaf_{it}.tsv" for it in ["TRAIN", "TEST"])
    lines = train.read_text().splitlines(keepends=True)
    rows = cut([line.split("\t")[0] for line in lines], seed, len(lines))
    (folder / train.name).write_text("".join(lines[row] for row in rows))
    return folder / train.name, test, [line.split("\t")[0] for line in test.read_text().splitlines()]


def trec6(folder: Path, seed: int) -> Files:
    """All questions of the common classes, and 5 to 25 of each rare one."""
    train, test = (data_folder() / f"text/trec6/{split}.csv" for split in ["train", "test"])
    texts, labels = read_column(train, "text"), read_column(train, "label")
    with (folder / train.name).open("w", encoding="utf-8", newline="") as file:
        rows = ((texts[row], labels[row]) for row in cut(labels, seed, len(labels)))
        csv.writer(file).writerows([("text", "label"), *rows])
    return folder / train.name, test, read_column(test, "label")


SETS: dict[str, tuple[Callable[[Path, int], Files], list[str]]] = {
    "Fashion-MNIST": (fashion_mnist, ["--backbone", "none"]),
    "SwedishLeaf": (swedish_leaf, []),
    "TREC-6": (trec6, []),
}


def macro_f1(truth: Sequence[str], predicted: Sequence[str]) -> float:
    return 100 * float(f1_score(truth, predicted, average="macro"))


def one_network(files: Files, seed: int, _: Sequence[str]) -> dict[str, float]:
    """The regional network alone, so that only its training rows differ."""
    train, test, truth = files
    lines = map(json.loads, example("rare_classes", train, test, seed).splitlines())
    return {line["treatment"]: macro_f1(truth, line["labels"]) for line in lines}


def whole_model(files: Files, seed: int, options: Sequence[str]) -> dict[str, float]:
    """The default blend, as a user trains it."""
    train, test, truth = files
    model, figures = train.with_name("model"), {}
    for choice in ["none", "auto", "none --balance", "sfgan"]:
        start = time.perf_counter()
        hedgerow("train", train, "-o", model, "--seed", seed, "--augment", *choice.split(), *options)
        figures[f"`{choice}`, seconds"] = time.perf_counter() - start
        lines = hedgerow("predict", model, test, "--json").splitlines()
        figures[f"`{choice}`"] = macro_f1(truth, [json.loads(line)["label"] for line in lines])
    return dict(sorted(figures.items(), key=lambda item: "seconds" in item[0]))


def compare(title: str, measure: Callable[[Files, int, Sequence[str]], dict[str, float]]) -> None:
    """Prints each figure's mean over the seeds, and its value for each."""
    cells: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name, (write, options) in SETS.items():
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as folder:
                for row, figure in measure(write(Path(folder), seed), seed, options).items():
                    cells[row][name].append(figure)

    def shown(figures: list[float]) -> str:
        return f"{statistics.mean(figures):.1f} ({', '.join(f'{it:.1f}' for it in figures)})"

    print_table([title, *SETS], [[row, *map(shown, sets.values())] for row, sets in cells.items()])


if __name__ == "__main__":
    compare("Regional network", one_network)
    compare("`train --augment`", whole_model)
