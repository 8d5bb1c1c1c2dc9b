"""The `learn` command with one row, beside `train`, from 2,000 to 100,000 stored texts.

Both are timed from start to exit. The time of `learn` is the median of three runs, each with another row.
"""

import statistics
import tempfile
from pathlib import Path

from common import data_folder, measure, print_table
from scale import short_texts
from tables import read_rows, write_rows

SIZES = (2_000, 5_000, 16_000, 100_000)
LESSONS = 3


def compare(source: Path, size: int, scratch: Path) -> tuple[str, ...]:
    """One line of the table."""
    rows = list(short_texts(read_rows(source), size + LESSONS))
    table, model = scratch / "table.csv", scratch / "model"
    training = measure("train", write_rows(table, rows[:size]), "-o", model)
    lessons = [measure("learn", model, write_rows(table, [row])).seconds for row in rows[size:]]
    lesson = statistics.median(lessons)
    return (
        f"{size:,}",
        f"{training.seconds:.1f}",
        f"{training.megabytes / 1e3:.2f}",
        f"{lesson:.2f}",
        f"{lesson / training.seconds:.1%}",
    )


def main() -> None:
    source = data_folder() / "text/banking77/train.csv"
    with tempfile.TemporaryDirectory() as scratch:
        lines = [compare(source, size, Path(scratch)) for size in SIZES]
    print_table(["Stored texts", "Seconds to train", "Peak GB", "Seconds to learn one", "Share"], lines)


if __name__ == "__main__":
    main()
