"""Score against training time for the three presets and four peers, with the README's plot."""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from common import data_folder, print_table, timed
from fast_preset import fasttext_accuracy, train_fasttext, write_labelled
from fine_tuning import FineTuning
from plots import save
from race_peers import backbone
from scores import PRESETS, train_and_test
from tables import read_rows

# For each set: its folder, the epochs of fine-tuning, and the C of the two linear models.
SETS = {"Banking77": ("banking77", 8, 1.0, 0.03), "SST-5": ("sst5", 3, 0.1, 0.003)}

# Where each label stands beside its point, and which of its ends is there.
LABELS = dict.fromkeys(PRESETS, ((0, 6), "right")) | {
    "fastText": ((6, -3), "left"),
    "TF-IDF + linear": ((5, 2), "left"),
    "MiniLM + linear": ((5, -7), "left"),
    "MiniLM fine-tuned": ((25, -13), "right"),
}

# The accuracy, and the seconds to train.
Point = tuple[float, float]


def peers(folder: Path, settings: tuple[int, float, float], scratch: Path) -> dict[str, Point]:
    """Only fastText's time includes starting and reading."""
    epochs, sparse_c, dense_c = settings
    files = [folder / "train.csv", folder / "test.csv"]
    (texts, labels), (new, truth) = (map(list, zip(*read_rows(file), strict=True)) for file in files)
    lines, test_lines = (write_labelled(file, scratch / file.stem) for file in files)
    seconds = timed(lambda: train_fasttext(lines, scratch / "fasttext", 200_000))[1]
    points = {"fastText": (fasttext_accuracy(scratch / "fasttext", test_lines), seconds)}

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2)
    sparse = make_pipeline(make_union(words, letters), LinearSVC(C=sparse_c))
    seconds = timed(lambda: sparse.fit(texts, labels))[1]
    points["TF-IDF + linear"] = (sparse.score(new, truth), seconds)

    encode = backbone("text", "default", scratch)
    dense = make_pipeline(StandardScaler(), LogisticRegression(C=dense_c, max_iter=300))
    seconds = timed(lambda: dense.fit(encode(texts), labels))[1]
    points["MiniLM + linear"] = (dense.score(encode(new), truth), seconds)

    tuning = FineTuning(files[0])
    seconds = timed(lambda: tuning.train(epochs))[1]
    points["MiniLM fine-tuned"] = (float(np.mean(np.array(tuning.predict(new)) == truth)), seconds)
    return points


def plot(results: dict[str, dict[str, Point]]) -> None:
    figure, axes = plt.subplots(1, len(results), figsize=(8, 3.2), layout="constrained")
    for panel, (title, points) in zip(axes, results.items(), strict=True):
        ours = [points[f"hedgerow {preset}"] for preset in PRESETS]
        times, scores = [seconds for _, seconds in ours], [100 * score for score, _ in ours]
        panel.plot(times, scores, "o-", label="hedgerow's presets")
        for name, (score, seconds) in points.items():
            label, place = name.removeprefix("hedgerow "), (seconds, 100 * score)
            colour, (shift, side) = "C0" if label in PRESETS else "C3", LABELS[label]
            panel.plot(*place, "o", color=colour)
            panel.annotate(label, place, shift, textcoords="offset points", ha=side, color=colour)
        panel.set(title=title, xscale="log", xlabel="Seconds to train on 2 cores")
        panel.xaxis.set_major_formatter("{x:g}")
        panel.margins(0.15)
    axes[0].set(ylabel="Test accuracy, %")
    axes[0].legend(loc="lower right")
    save(figure, "tradeoff")


def main(scratch: Path) -> None:
    results = {}
    for name, (folder, epochs, sparse_c, dense_c) in SETS.items():
        data = data_folder() / "text" / folder
        results[name] = peers(data, (epochs, sparse_c, dense_c), scratch)
        for preset in PRESETS:
            figures, seconds = train_and_test(data / "train.csv", preset, scratch / "model")
            results[name][f"hedgerow {preset}"] = (figures["accuracy"], seconds)
        rows = [
            (it, f"{100 * score:.1f}", f"{seconds:.1f}") for it, (score, seconds) in results[name].items()
        ]
        print_table([name, "Accuracy", "Seconds to train"], rows)
    plot(results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
