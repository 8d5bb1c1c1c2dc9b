"""Training and prediction on the UCR and UEA sets, against aeon's MultiRocket-Hydra.

hedgerow's time is that of two commands, with reading the files and saving and loading the model. The
peer's is that of `fit` and `predict` alone, on arrays, after its kernels have been compiled.

hedgerow's encoder was chosen by cross-validation on these sets' training files and on ACSF1,
PickupGestureWiimoteZ, PigCVP and PLAID.
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import TypeAlias

import numpy as np
from aeon.classification.convolution_based import MultiRocketHydraClassifier
from numpy.typing import NDArray

from common import THREADS, data_folder, hedgerow, print_table

Values: TypeAlias = NDArray[np.float32]


def read(file: Path) -> tuple[list[Values], list[str]]:
    """The series of a .ts or UCR .tsv file, each with a row per channel, and their labels."""
    series, labels = [], []
    for line in file.read_text().splitlines():
        if not line.strip() or line[0] in "#@%":
            continue
        if file.suffix == ".ts":
            *channels, label = line.split(":")
            values = np.array([channel.split(",") for channel in channels], dtype=np.float32)
        else:
            label, *steps = line.split("\t")
            values = np.array([steps], dtype=np.float32)
        series.append(values[:, ~np.isnan(values[0])])
        labels.append(label.strip())
    return series, labels


def padded(series: list[Values], steps: int) -> Values:
    """The peer takes series of one length only."""
    return np.stack([np.pad(values, ((0, 0), (0, steps - values.shape[1]))) for values in series])


def peer(train: Path, test: Path) -> tuple[list[str], float]:
    """The peer's answers, and its seconds."""
    (known, labels), (unknown, _) = read(train), read(test)
    steps = max(values.shape[1] for values in known + unknown)
    x, y, new = padded(known, steps), np.array(labels), padded(unknown, steps)
    model = MultiRocketHydraClassifier(n_jobs=THREADS, random_state=0)
    # Two series of different classes are enough to make it compile all that it needs.
    pair = np.unique(y, return_index=True)[1][:2]
    model.fit(x[pair], y[pair]).predict(x[pair])
    start = time.perf_counter()
    answers = model.fit(x, y).predict(new)
    return list(answers), time.perf_counter() - start


def ours(train: Path, test: Path) -> tuple[list[str], float]:
    """hedgerow's answers, and its seconds."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model"
        start = time.perf_counter()
        hedgerow("train", train, "-o", model)
        lines = hedgerow("predict", model, test, "--json")
        seconds = time.perf_counter() - start
    return [json.loads(line)["label"] for line in lines.splitlines()], seconds


def main() -> None:
    results = {}
    for folder in sorted((data_folder() / "series/ucr").iterdir()):
        train, test = (next(folder.glob(f"*_{part}.*")) for part in ("TRAIN", "TEST"))
        truth = np.array(read(test)[1])
        runs = [ours(train, test), peer(train, test)]
        accuracies = [100 * float(np.mean(truth == answers)) for answers, _ in runs]
        results[folder.name] = accuracies + [seconds for _, seconds in runs]
        print(f"{folder.name} done", file=sys.stderr)
    totals = np.sum(list(results.values()), axis=0)
    results["Mean accuracy, total time"] = [*totals[:2] / len(results), *totals[2:]]
    print_table(
        ["Set", "Accuracy", "Peer's accuracy", "Seconds", "Peer's seconds", "Times as fast"],
        [
            (name, f"{right:.1f}", f"{rival:.1f}", f"{taken:.2f}", f"{slower:.2f}", f"{slower / taken:.1f}")
            for name, (right, rival, taken, slower) in results.items()
        ],
    )


if __name__ == "__main__":
    main()
