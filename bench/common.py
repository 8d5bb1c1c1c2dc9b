"""What every benchmark needs: the data folder, hedgerow's programs, fair timings and a table."""

import csv
import functools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

T = TypeVar("T")
ROOT = Path(__file__).resolve().parent.parent

# Every side gets the same number of threads: hedgerow reads this variable too.
THREADS = int(os.environ.setdefault("RAYON_NUM_THREADS", str(os.cpu_count())))


def data_folder() -> Path:
    """The folder of data sets, which is each script's first argument."""
    if len(sys.argv) < 2 or not Path(sys.argv[1]).is_dir():
        sys.exit(f"usage: {sys.argv[0]} DATA")
    return Path(sys.argv[1])


def fashion_folder() -> Path:
    """Fashion-MNIST in the data folder, or else where Debian's package puts it."""
    given = data_folder() / "images/fashion-mnist"
    return given if given.is_dir() else Path("/usr/share/datasets/fashion-mnist")


def read_column(table: Path, name: str) -> list[str]:
    """One column of a CSV file."""
    with table.open(encoding="utf-8", newline="") as file:
        return [row[name] for row in csv.DictReader(file)]


@functools.cache
def programs() -> Path:
    """The folder of the release build."""
    if folder := os.environ.get("HEDGEROW_BENCH_BIN"):
        return Path(folder)
    metadata = run(
        "cargo", "metadata", "--format-version=1", "--no-deps", "--manifest-path", ROOT / "Cargo.toml"
    )
    return Path(json.loads(metadata)["target_directory"]) / "release"


def run(*command: object, env: Mapping[str, str] | None = None) -> str:
    """A command's standard output. If it fails, the benchmark ends with its message."""
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, env={**os.environ, **(env or {})})
    if result.returncode != 0:
        sys.exit(f"{' '.join(words)} failed:\n{result.stderr}")
    return result.stdout


def hedgerow(*arguments: object, env: Mapping[str, str] | None = None) -> str:
    """Runs the hedgerow command."""
    return run(programs() / "hedgerow", *arguments, env=env)


class Measured(NamedTuple):
    output: str
    seconds: float
    megabytes: float


def measure(*arguments: object) -> Measured:
    """Runs the hedgerow command under GNU time. A child of Python would inherit Python's peak memory."""
    with tempfile.NamedTemporaryFile("r") as report:
        start = time.perf_counter()
        output = run("time", "--format=%M", "--output", report.name, programs() / "hedgerow", *arguments)
        return Measured(output, time.perf_counter() - start, int(report.read()) / 1e3)


def example(name: str, *arguments: object, env: Mapping[str, str] | None = None) -> str:
    """Runs one of the workspace's Cargo examples."""
    return run(programs() / "examples" / name, *arguments, env=env)


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """The result of some work, and its seconds."""
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def is_wanted(case: str) -> bool:
    """Whether a case matches the pattern in HEDGEROW_BENCH_ONLY, if there is one."""
    return bool(re.search(os.environ.get("HEDGEROW_BENCH_ONLY", ""), case))


def race(contenders: Mapping[str, Callable[[], object]], rounds: int = 3) -> dict[str, float]:
    """Each contender's best time in seconds. They take turns, so that a noisy spell hits all alike."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, work in contenders.items():
            start = time.perf_counter()
            work()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table, ready for docs/benchmarks.md."""
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(str(cell) for cell in row) + " |")
    print(flush=True)


def print_race(title: str, seconds: Mapping[str, float]) -> None:
    """Prints the result of `race`, with each time as a multiple of the first."""
    first = next(iter(seconds.values()))
    rows = [(name, f"{taken:.3g}", f"{taken / first:.2f}") for name, taken in seconds.items()]
    print_table([title, "Seconds", "Times as long"], rows)
