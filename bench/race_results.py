"""race.csv, the published results of race.py. bench/README.md describes its columns."""

import csv
from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from pathlib import Path

RESULTS = Path(__file__).with_name("race.csv")


@dataclass
class Result:
    """One job of one case. What was not measured is None, and its cell is empty."""

    kind: str
    preset: str
    rows: int
    job: str
    interface: str
    seconds: float
    peer_seconds: float | None = None
    speedup: float | None = None
    peak_mb: int | None = None
    accuracy: float | None = None
    peer_accuracy: float | None = None
    encoder: str | None = None

    def cells(self) -> list[str]:
        return [cell(value) for value in astuple(self)]


COLUMNS = [field.name for field in fields(Result)]


def cell(value: str | float | None) -> str:
    """Measures get three significant digits, which is more than their noise allows already."""
    if isinstance(value, float):
        return f"{float(f'{value:.3g}'):g}"
    return "" if value is None else str(value)


def case_of(line: list[str]) -> tuple[str, str, int]:
    kind, preset, rows = line[:3]
    return kind, preset, int(rows)


def update(file: Path, results: Iterable[Result]) -> None:
    """Replaces the lines of the cases that were run, and keeps those of the others."""
    lines = [result.cells() for result in results]
    replaced = set(map(case_of, lines))
    if file.exists():
        with file.open(encoding="utf-8", newline="") as old:
            reader = csv.reader(old)
            if next(reader, COLUMNS) != COLUMNS:
                raise SystemExit(f"{file} has other columns than {','.join(COLUMNS)}: mend or delete it")
            lines += [line for line in reader if line and case_of(line) not in replaced]

    # Written beside the file and then renamed, so that an interrupted race leaves it whole.
    draft = file.with_suffix(".tmp")
    with draft.open("w", encoding="utf-8", newline="") as new:
        csv.writer(new, lineterminator="\n").writerows([COLUMNS, *sorted(lines, key=case_of)])
    draft.replace(file)
