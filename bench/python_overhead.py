"""What the Python package costs over the command and over Rust.

After DATA, `train`, `predict` or `single` runs only that part.

Predicting many rows is one run of each, and both open the model file. The command reads and writes CSV, while
Python starts from a list and has imported the package already.
"""

import csv
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import hedgerow

import common

ROWS = 100_000
SINGLE_ROWS = 300


def write_questions(data: Path, path: Path) -> tuple[list[str], list[str]]:
    """TREC's questions over and over, each made distinct by a number."""
    source = data / "text/trec6/train.csv"
    questions, classes = common.read_column(source, "text"), common.read_column(source, "label")
    texts = [f"{questions[row % len(questions)]} {row // len(questions)}" for row in range(ROWS)]
    labels = [classes[row % len(classes)] for row in range(ROWS)]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *zip(texts, labels, strict=True)])
    return texts, labels


def single_rows(path: Path, texts: list[str]) -> None:
    """The median time of one call. Python and Rust take turns, and each keeps its best time for each text."""
    model, rust = hedgerow.load(path), []
    python: list[list[float]] = []
    for _ in range(5):
        program = [common.programs() / "examples/predict_lines", path]
        lines = subprocess.check_output(program, input="\n".join(texts), text=True).splitlines()
        rust.append([json.loads(line)["seconds"] for line in lines])
        python.append([])
        for text in texts:
            start = time.perf_counter()
            model.predict([text])
            python[-1].append(time.perf_counter() - start)
    in_rust, in_python = (1000 * statistics.median(map(min, *rounds)) for rounds in (rust, python))
    rows = [("Rust", in_rust), ("Python", in_python), ("Overhead", in_python - in_rust)]
    common.print_table(["One row", "Milliseconds"], [(name, f"{taken:.3f}") for name, taken in rows])


def main() -> None:
    data, parts = common.data_folder(), sys.argv[2:] or ["train", "predict", "single"]
    untrained = hedgerow.Classifier(verbose=False)
    with tempfile.TemporaryDirectory() as folder:
        table, model = Path(folder, "questions.csv"), Path(folder, "model")
        texts, labels = write_questions(data, table)
        if "train" in parts:
            contenders = {
                "The command": lambda: common.hedgerow("train", table, "-o", model),
                "Python": lambda: untrained.fit(texts, labels).save(model),
            }
            common.print_race(f"Train on {ROWS:,} rows", common.race(contenders, rounds=1))
        untrained.fit(data / "text/trec6/train.csv").save(model)
        if "predict" in parts:
            contenders = {
                "The command": lambda: common.hedgerow("predict", model, table),
                "Python": lambda: hedgerow.load(model).predict(texts),
            }
            common.print_race(f"Predict {ROWS:,} rows", common.race(contenders, rounds=1))
        if "single" in parts:
            single_rows(model, common.read_column(data / "text/trec6/test.csv", "text")[:SINGLE_ROWS])


if __name__ == "__main__":
    main()
