"""Small tables and hedgerow's JSON, for the benchmarks that build their own data."""

import csv
import json
import random
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from common import hedgerow

T = TypeVar("T")
Row = list[str]
HEADER = ["text", "label"]


def read_rows(table: Path) -> list[Row]:
    """The rows of a CSV file, without its header."""
    with table.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]


def write_rows(table: Path, rows: Iterable[Sequence[str]], header: Sequence[str] = HEADER) -> Path:
    """Writes a CSV file, and gives its path."""
    with table.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)
    return table


def shuffled(items: Iterable[T], seed: int = 0) -> list[T]:
    """A copy in a fixed random order."""
    copy = list(items)
    random.Random(seed).shuffle(copy)
    return copy


def json_lines(*arguments: object) -> list[dict[str, Any]]:
    """What a hedgerow command prints under --json."""
    return [json.loads(line) for line in hedgerow(*arguments, "--json").splitlines()]


def evaluate(model: Path, data: Path) -> dict[str, Any]:
    """A model's figures on labelled data."""
    return json_lines("evaluate", model, data)[0]


def list_pictures(folder: Path) -> list[Row]:
    """The path and class of each picture in a folder per class."""
    return [[str(file.resolve()), file.parent.name] for file in sorted(folder.glob("*/*"))]
