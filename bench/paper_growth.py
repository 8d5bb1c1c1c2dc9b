"""Tree-CNN's growth beside `learn`: CIFAR-100 in ten steps of ten classes, on one frozen encoder."""

import json
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from common import data_folder, example, hedgerow, print_table
from experiment import spread
from tables import Row, evaluate, list_pictures, shuffled, write_rows

SEEDS = range(3)
STEP = 10
SHOWN = (20, 50, 100)
# By how much one child must beat the next for a new class to join it.
MARGIN = 0.1
BACKBONE, IMAGE_SIZE = "facebook/dinov2-small", 112

Features: TypeAlias = NDArray[np.float32]


@dataclass
class Tree:
    """A root that picks a child, and in each child of several classes a node that picks one of them.

    A node is a softmax layer. Unlike `learn`, retraining one reads the old training data again.
    """

    children: list[list[str]] = field(default_factory=list)
    nodes: dict[tuple[str, ...], LogisticRegression] = field(default_factory=dict)
    root: LogisticRegression = field(default_factory=lambda: LogisticRegression(C=0.1, max_iter=200))

    def grow(self, new: list[str], features: Features, labels: NDArray[np.str_]) -> None:
        owners, leaves = [*self.children], []
        for label in new:
            if not owners:
                leaves.append([label])
                continue
            likelihoods = softmax(self.root.decision_function(features[labels == label]).mean(0))
            order = np.argsort(-likelihoods)
            first, second, third = [*likelihoods[order], 0][:3]
            best, next_best = owners[order[0]], owners[order[1]]
            if first - second > MARGIN:
                best.append(label)
            elif second - third > MARGIN:
                best.extend([label] if best is next_best else [*next_best, label])
                owners = [best if child is next_best else child for child in owners]
            else:
                leaves.append([label])
        self.children = [*{id(child): child for child in owners}.values(), *leaves]
        self.retrain(features, labels)

    def retrain(self, features: Features, labels: NDArray[np.str_]) -> None:
        """The root, and the children that have changed."""
        places = {label: place for place, child in enumerate(self.children) for label in child}
        known = np.isin(labels, [*places])
        self.root.fit(features[known], [places[label] for label in labels[known]])
        for child in map(tuple, self.children):
            if len(child) > 1 and child not in self.nodes:
                rows = np.isin(labels, child)
                self.nodes[child] = LogisticRegression(C=0.1, max_iter=200).fit(features[rows], labels[rows])

    def predict(self, features: Features) -> NDArray[np.object_]:
        places, answers = self.root.predict(features), np.empty(len(features), object)
        for place in set(places):
            child, rows = tuple(self.children[place]), places == place
            answers[rows] = self.nodes[child].predict(features[rows]) if len(child) > 1 else child[0]
        return answers


def encode(rows: list[Row], scratch: Path) -> Features:
    (paths := scratch / "paths.json").write_text(json.dumps([path for path, _ in rows]))
    example("encode", IMAGE_SIZE, BACKBONE, paths, scratch / "features")
    tensors = safe_open(scratch / "features", "numpy")
    return np.stack([tensors.get_tensor(f"pooled.{number}").ravel() for number in range(len(rows))])


def main(scratch: Path) -> None:
    train, test = (list_pictures(data_folder() / "images/cifar100" / part) for part in ("train", "test"))
    (known, unknown), scaler = (encode(rows, scratch) for rows in (train, test)), StandardScaler()
    known, unknown = scaler.fit_transform(known), scaler.transform(unknown)
    labels, truth = (np.array([label for _, label in rows]) for rows in (train, test))

    def table(rows: list[Row], classes: list[str]) -> Path:
        return write_rows(
            scratch / "rows.csv", (row for row in rows if row[1] in classes), ["image", "label"]
        )

    scores, model = dict[str, dict[int, list[float]]](), scratch / "model"
    seconds = {"Tree-CNN growth": 0.0, "`learn`": 0.0, "One softmax layer, trained afresh": 0.0}
    for seed in SEEDS:
        order, tree = shuffled(sorted(set(labels)), seed), Tree()
        for count in range(STEP, len(order) + 1, STEP):
            new, flat, times = order[count - STEP : count], Tree(), [time.perf_counter()]
            tree.grow(new, known, labels)
            times.append(time.perf_counter())
            if count == STEP:
                hedgerow("train", table(train, new), "-o", model, "--preset", "fast")
            else:
                hedgerow("learn", model, table(train, new))
            times.append(time.perf_counter())
            flat.grow(order[:count], known, labels)
            for name, taken in zip(seconds, np.diff([*times, time.perf_counter()]), strict=True):
                seconds[name] += taken / len(SEEDS)
            if count in SHOWN:
                rows = np.isin(truth, order[:count])
                grown, afresh = (np.mean(it.predict(unknown[rows]) == truth[rows]) for it in (tree, flat))
                learned = evaluate(model, table(test, order[:count]))["accuracy"]
                for name, right in zip(seconds, (grown, learned, afresh), strict=True):
                    scores.setdefault(name, {}).setdefault(count, []).append(100 * float(right))
    print_table(
        ["Accuracy", *(f"{count} classes" for count in SHOWN), "Seconds in all"],
        [[name, *map(spread, line.values()), f"{seconds[name]:.1f}"] for name, line in scores.items()],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
