"""`--preset fast` against fastText with word bigrams: training, and predicting from file to file.

Both are timed from start to exit, and keep the better of two runs. They predict a million texts. fastText
gives only its top class, gets texts that are lower-cased and split already, and predicts on one thread only.
The published rates are on the texts of other sets, where hedgerow meets more new tokens and is slower.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from common import data_folder, hedgerow, print_race, print_table, programs, race, read_column, run
from tables import evaluate, read_rows, shuffled, write_rows

# fastText's default of two million buckets takes 800 MB. A tenth of that is faster, and as accurate here.
BUCKETS = {"fastText": 2_000_000, "fastText, 200,000 buckets": 200_000}
TEXTS = 1_000_000
# None of these is Banking77, so many of their words are new to both models.
OTHER_SETS = ["clinc150", "emobank", "goemotions", "sst5", "trec6"]


def program() -> str:
    return shutil.which("fasttext") or sys.exit("this benchmark needs the fasttext command")


def prepared(text: str) -> str:
    """In lower case and with punctuation set apart, as fastText's guide advises. This is not timed."""
    return " ".join(re.findall(r"\w+|[^\w\s]", text.lower()))


def write_labelled(table: Path, file: Path) -> Path:
    rows = shuffled(read_rows(table))
    file.write_text("".join(f"__label__{label} {prepared(text)}\n" for text, label in rows))
    return file


def train_fasttext(lines: Path, model: Path, buckets: int) -> None:
    settings = f"-wordNgrams 2 -epoch 25 -lr 0.5 -bucket {buckets} -thread {os.cpu_count()} -verbose 0"
    run(program(), "supervised", "-input", lines, "-output", model, *settings.split())


def fasttext_accuracy(model: Path, lines: Path) -> float:
    return float(run(program(), "test", f"{model}.bin", lines).split()[3])


def to_file(command: Sequence[object], cores: int, out: Path) -> Callable[[], object]:
    """Runs a command on so many cores alone."""

    def work() -> None:
        allowed = sorted(os.sched_getaffinity(0))[:cores]
        out.unlink(missing_ok=True)
        with out.open("wb") as file:
            confine = partial(os.sched_setaffinity, 0, allowed)
            subprocess.run([str(word) for word in command], stdout=file, check=True, preexec_fn=confine)

    return work


def race_predictions(title: str, texts: list[str], folder: Path) -> None:
    copies = -(-TEXTS // len(texts))
    table = write_rows(folder / "texts.csv", ([text] for text in (texts * copies)[:TEXTS]), ["text"])
    lines = folder / "texts.txt"
    lines.write_text("".join(([prepared(text) + "\n" for text in texts] * copies)[:TEXTS]))
    ours = [programs() / "hedgerow", "predict", folder / "model", table]
    commands: dict[str, tuple[Sequence[object], int]] = {
        f"{name}, 1 core": ([program(), "predict-prob", folder / f"{buckets}.bin", lines], 1)
        for name, buckets in BUCKETS.items()
    }
    for name, options in {"hedgerow --brief": ["--brief"], "hedgerow, with all scores": []}.items():
        commands[f"{name}, 1 core"] = ([*ours, *options, "--threads", 1], 1)
        commands[f"{name}, 2 cores"] = ([*ours, *options, "--threads", 2], 2)
    seconds = race({name: to_file(*command, folder / "out") for name, command in commands.items()}, 2)
    peer = min(taken for name, taken in seconds.items() if name.startswith("fastText"))
    rows = [(name, f"{TEXTS / taken:,.0f}", f"{peer / taken:.2f}") for name, taken in seconds.items()]
    print_table([title, "Texts a second", "Times the faster fastText"], rows)


def main(folder: Path) -> None:
    data, model = data_folder() / "text", folder / "model"
    train, test = (data / f"banking77/{part}.csv" for part in ("train", "test"))
    lines, test_lines = write_labelled(train, folder / "train"), write_labelled(test, folder / "test")
    trainings: dict[str, Callable[[], object]] = {
        name: partial(train_fasttext, lines, folder / str(buckets), buckets)
        for name, buckets in BUCKETS.items()
    }
    trainings["hedgerow"] = partial(hedgerow, "train", train, "-o", model, "--preset", "fast")
    print_race("Training on Banking77", race(trainings, 2))
    models = [
        (name, fasttext_accuracy(folder / str(buckets), test_lines), folder / f"{buckets}.bin")
        for name, buckets in BUCKETS.items()
    ]
    models.append(("hedgerow", evaluate(model, test)["accuracy"], model))
    print_table(
        ["Model", "Accuracy", "MB"],
        [(name, f"{100 * right:.1f}", f"{file.stat().st_size / 1e6:.0f}") for name, right, file in models],
    )
    race_predictions("Banking77's test texts", shuffled(read_column(test, "text")), folder)
    others = [text for name in OTHER_SETS for text in read_column(data / name / "train.csv", "text")]
    race_predictions(f"{len(others):,} texts of other sets", shuffled(others), folder)

    # With few classes fastText has far less to do, and hedgerow hardly less.
    for buckets in BUCKETS.values():
        train_fasttext(write_labelled(data / "sst5/train.csv", lines), folder / str(buckets), buckets)
    hedgerow("train", data / "sst5/train.csv", "-o", model, "--preset", "fast")
    race_predictions("The same texts, with models of SST-5", shuffled(others), folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
