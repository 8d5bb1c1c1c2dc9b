"""Learning after training: new classes, the time of one lesson, and finding flipped labels."""

import json
import random
import shutil
import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from common import data_folder, example, hedgerow, print_race, print_table, race
from tables import evaluate, json_lines, read_rows, shuffled, write_rows


def in_steps(name: str, steps: list[Path], whole: Path, test: Path, scratch: Path) -> None:
    """Trains on the first step and learns the others, beside training on all at once."""
    hedgerow("train", steps[0], "-o", scratch / "steps")
    for step in steps[1:]:
        hedgerow("learn", scratch / "steps", step)
    hedgerow("train", whole, "-o", scratch / "whole")
    figures = {way: evaluate(scratch / way, test) for way in ("steps", "whole")}
    rows = [
        (way, f"{f['accuracy']:.1%}", f"{f['calibration_error']:.3f}", f"{f['unfamiliar']:.1%}")
        for way, f in figures.items()
    ]
    print_table([name, "Accuracy", "Calibration error", "Unfamiliar"], rows)


def new_intents(folder: Path, scratch: Path) -> None:
    """Banking77 as 60 classes and then 17."""
    rows = read_rows(folder / "train.csv")
    first = set(shuffled(sorted({label for _, label in rows}))[:60])
    steps = [
        write_rows(scratch / f"{early}.csv", (r for r in rows if (r[1] in first) == early))
        for early in (True, False)
    ]
    in_steps("Banking77", steps, folder / "train.csv", folder / "test.csv", scratch)


def new_pictures(folder: Path, scratch: Path) -> None:
    """CIFAR-100 in ten steps of ten classes."""
    for number, source in enumerate(shuffled(sorted((folder / "train").iterdir()))):
        shutil.copytree(source, scratch / f"step{number // 10}" / source.name, copy_function=shutil.copyfile)
    in_steps("CIFAR-100", sorted(scratch.glob("step?")), folder / "train", folder / "test", scratch)


def one_lesson(folder: Path, scratch: Path) -> None:
    """One example at a time, taught to a loaded model of 10,003."""
    seconds = race(
        {"training again": partial(hedgerow, "train", folder / "train.csv", "-o", scratch / "model")}, 1
    )
    lessons = write_rows(scratch / "lessons.csv", shuffled(read_rows(folder / "test.csv"))[:101])
    first, *later = json.loads(example("teach_speed", scratch / "model", lessons))
    print_race(
        "Banking77", {"a lesson, mean of 100": statistics.mean(later), "the first lesson": first} | seconds
    )


def flipped_labels(folder: Path, scratch: Path) -> None:
    """The share of the flips among as many top findings."""
    rows, chance = read_rows(folder / "train.csv"), random.Random(0)
    classes = sorted({label for _, label in rows})
    flipped = set(chance.sample(range(len(rows)), len(rows) // 20))
    for index in sorted(flipped):
        rows[index][1] = chance.choice([label for label in classes if label != rows[index][1]])
    rankings = {
        "hedgerow audit": [
            it["id"] - 1 for it in json_lines("audit", write_rows(scratch / "flipped.csv", rows))
        ]
    }

    vectors = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode([text for text, _ in rows])
    labels = np.array([classes.index(label) for _, label in rows])
    for strength in (1, 10):
        chances = cross_val_predict(
            LogisticRegression(C=strength, max_iter=300), vectors, labels, method="predict_proba"
        )
        for method in ("self_confidence", "normalized_margin"):
            quality = get_label_quality_scores(labels, chances, method=method)
            rankings[f"cleanlab, C = {strength}, {method}"] = quality.argsort().tolist()
    found = {
        name: len(flipped & set(ranking[: len(flipped)])) / len(flipped) for name, ranking in rankings.items()
    }
    print_table(
        ["5% of Banking77 flipped", "Flips found"], [(name, f"{share:.1%}") for name, share in found.items()]
    )


def main() -> None:
    banking, cifar = data_folder() / "text/banking77", data_folder() / "images/cifar100"
    for experiment, folder in [
        (new_intents, banking),
        (new_pictures, cifar),
        (one_lesson, banking),
        (flipped_labels, banking),
    ]:
        with tempfile.TemporaryDirectory() as scratch:
            experiment(folder, Path(scratch))


if __name__ == "__main__":
    main()
