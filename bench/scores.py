"""Each preset's scores on the public test sets, their calibration, and what shuffled labels give.

HEDGEROW_BENCH_ONLY takes a pattern such as "^(fast|default) SST", to run some cases alone.
"""

import statistics
import tempfile
from pathlib import Path
from typing import Any

from sklearn.metrics import roc_auc_score

from common import data_folder, hedgerow, is_wanted, print_table, timed
from tables import evaluate, json_lines, read_rows, shuffled, write_rows

SETS = {
    "EmoBank": "text/emobank/train.csv",
    "SST ratings": "text/sst_scores/train.csv",
    "Chinese CVAT": "text/chinese_cvat/train.csv",
    "SST-5": "text/sst5/train.csv",
    "Banking77": "text/banking77/train.csv",
    "Banking77, 10 a class": "text/banking77/train_10shot.csv",
    "CLINC150": "text/clinc150/train.csv",
    "TREC-6": "text/trec6/train.csv",
    "GoEmotions": "text/goemotions/train.csv",
    "Movie reviews": "text/movie_polarity/train.csv",
    "SIB-200": "text/sib200/*/train.csv",
    "CIFAR-10": "images/cifar10/train",
    "CIFAR-100": "images/cifar100/train",
    "Flowers": "images/flowers/train",
    "ORL faces": "images/orl_faces/train",
    "UCR and UEA": "series/ucr/*/*_TRAIN.*",
}
PRESETS = ["fast", "default", "best"]


def main_figure(figures: dict[str, Any]) -> float:
    """Accuracy, macro-F1 for sets of labels, or the mean correlation of valence and arousal."""
    if figures["task"] == "rating":
        return statistics.mean(rating["r"] for rating in figures["ratings"][:2])
    return figures.get("accuracy", figures["macro_f1"])


def honesty(figures: dict[str, Any]) -> str:
    """How well the model knows what it knows."""
    if figures["task"] == "rating":
        return "intervals hold " + ", ".join(f"{rating['covered']:.1%}" for rating in figures["ratings"])
    return f"error {figures['calibration_error']:.3f}" if figures["task"] == "class" else ""


def out_of_scope_auroc(model: Path, folder: Path) -> float:
    """How well familiarity tells CLINC150's out-of-scope test rows from the others."""
    inside, outside = (json_lines("predict", model, folder / name) for name in ("test.csv", "oos_test.csv"))
    return roc_auc_score(
        [1] * len(inside) + [0] * len(outside), [row["familiarity"] for row in inside + outside]
    )


def train_and_test(train: Path, preset: str, model: Path) -> tuple[dict[str, Any], float]:
    """The figures on the test split beside `train`, and the seconds to train."""
    seconds = timed(lambda: hedgerow("train", train, "-o", model, "--preset", preset))[1]
    is_series = "_TRAIN" in train.name
    test = train.name.replace("_TRAIN", "_TEST") if is_series else "test" + train.suffix
    return evaluate(model, train.with_name(test)), seconds


def score_set(data: Path, name: str, preset: str, model: Path) -> list[str]:
    runs = [train_and_test(train, preset, model) for train in sorted(data.glob(SETS[name]))]
    results, seconds = zip(*runs, strict=True)
    remark = honesty(results[0]) if len(results) == 1 else ""
    if name == "CLINC150":
        remark += f"; out-of-scope AUROC {out_of_scope_auroc(model, data / 'text/clinc150'):.3f}"
    score = 100 * statistics.mean(map(main_figure, results))
    return [name, f"{score:.1f}", f"{sum(seconds):.1f}", f"{model.stat().st_size / 1e6:.0f}", remark]


def shuffle_labels(data: Path, model: Path) -> None:
    """With nothing to learn, a model must know that it has learned nothing."""
    folder = data / "text/banking77"
    texts, labels = zip(*shuffled(read_rows(folder / "train.csv"))[:3000], strict=True)
    once = [[text, label] for text, label in zip(texts, shuffled(labels, 1), strict=True)]
    changed = [[text.rstrip("?.!") + " !!", label] for text, label in once]
    rows = []
    for name, examples in {"once": once, "twice": once + once, "twice, repunctuated": once + changed}.items():
        info = json_lines("train", write_rows(model.with_suffix(".csv"), examples), "-o", model)[0]
        figures = evaluate(model, folder / "test.csv")
        confidence = sum(b["confidence"] * b["count"] for b in figures["reliability"]) / figures["rows"]
        shares = [info["training"]["validation"]["accuracy"], figures["accuracy"], confidence]
        rows.append((name, *(f"{share:.1%}" for share in shares)))
    print_table(["Shuffled labels, each row", "Validation", "Test", "Mean confidence"], rows)


def main(data: Path, model: Path) -> None:
    for preset in PRESETS:
        if rows := [score_set(data, name, preset, model) for name in SETS if is_wanted(f"{preset} {name}")]:
            print_table([f"--preset {preset}", "Score", "Seconds to train", "MB", "Calibration"], rows)
    if is_wanted("shuffled"):
        shuffle_labels(data, model)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(data_folder(), Path(scratch) / "model")
