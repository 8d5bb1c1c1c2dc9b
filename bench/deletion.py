"""Whether explanations are faithful: deletes regions of test texts, and asks `predict` again.

The random region is any of a text's regions, the top one included. The random words are a run as long as the
top region, so that length does not account for the gap.
"""

import json
import random
import re
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from common import data_folder, hedgerow, print_table, read_column

SETS = {"SST-5": "sst5", "Banking77": "banking77"}
TARGET = 2.0

Line = dict[str, Any]
Span = tuple[int, int]


def run_on(command: str, model: Path, texts: list[str]) -> list[Line]:
    """The JSON lines that a command gives for some texts."""
    rows = model.with_suffix(".jsonl")
    rows.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts), encoding="utf-8")
    return [json.loads(line) for line in hedgerow(command, model, rows, "--json").split("\n") if line]


def spans_to_delete(text: str, explanation: Line, rng: random.Random) -> tuple[Span, Span, Span]:
    """The top region, a random region, and a random run of as many words as the top region has."""
    top = max(explanation["regions"], key=lambda region: region["weight"])
    other = rng.choice(explanation["regions"])
    words = [word.span() for word in re.finditer(r"\S+", text)]
    length = len(top["text"].split())
    first = rng.randrange(len(words) - length + 1)
    run = (words[first][0], words[first + length - 1][1])
    return (top["start"], top["end"]), (other["start"], other["end"]), run


def mean_falls(model: Path, texts: list[str]) -> list[float]:
    """How far the predicted class's score falls, on average, for each kind of deletion."""
    rng = random.Random(0)
    explanations = run_on("explain", model, texts)
    spans = [spans_to_delete(text, line, rng) for text, line in zip(texts, explanations, strict=True)]
    falls = []
    for kind in zip(*spans, strict=True):
        cut = [text[:start] + text[end:] for text, (start, end) in zip(texts, kind, strict=True)]
        pairs = zip(explanations, run_on("predict", model, cut), strict=True)
        falls.append(statistics.fmean(old["confidence"] - new["scores"][old["label"]] for old, new in pairs))
    return falls


def main() -> None:
    """Prints the table, and fails if a ratio is under the target."""

    rows, ratios = [], []
    for name, folder_name in SETS.items():
        folder = data_folder() / "text" / folder_name
        texts = read_column(folder / "test.csv", "text")
        with tempfile.TemporaryDirectory() as scratch:
            model = Path(scratch) / "model"
            hedgerow("train", folder / "train.csv", "-o", model)
            top, region, run = mean_falls(model, texts)
        ratios.append(top / region)
        falls = [f"{top:.3f}", f"{region:.3f}", f"{top / region:.2f}", f"{run:.3f}", f"{top / run:.2f}"]
        rows.append([name, len(texts), *falls])
    print_table(["Set", "Texts", "Top region", "Random region", "Ratio", "Random words", "Ratio"], rows)
    if min(ratios) < TARGET:
        sys.exit(f"a ratio is under the target of {TARGET}")


if __name__ == "__main__":
    main()
