"""Runs the papers' networks and their baselines through the program `papers`, and sums up the results."""

import json
import statistics
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from common import example

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

Model = Mapping[str, object]
# For each model, its result on each split.
Results = dict[str, list[dict[str, Any]]]


@dataclass
class Split:
    train: list[int]
    test: list[int]
    seed: int


@dataclass
class Data:
    """Files whose examples are numbered on from one to the next, with the splits to run."""

    files: Sequence[Path]
    splits: Sequence[Split]
    # With the width of its input table to keep, or its image size. Without one, inputs are read raw.
    backbone: tuple[str, int] | None = None

    def run(self, models: Mapping[str, Model]) -> Results:
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump(asdict(self) | {"models": list(models.values())}, file, default=str)
            file.flush()
            lines = [json.loads(line) for line in example("papers", file.name).splitlines()]
        return {name: lines[place :: len(models)] for place, name in enumerate(models)}


def percent(results: Iterable[Mapping[str, Any]], figure: str = "score") -> list[float]:
    return [100 * result[figure] for result in results]


def spread(values: Sequence[float]) -> str:
    """The mean and the sample standard deviation."""
    return f"{statistics.mean(values):.1f} ± {statistics.stdev(values):.1f}"
