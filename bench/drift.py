"""How soon `hedgerow watch` notices a shift, how seldom it raises a false alarm, and how well it adapts."""

import random
import tempfile
from pathlib import Path

from PIL import Image, ImageFilter

from common import data_folder, hedgerow, print_table
from tables import Row, json_lines, read_rows, shuffled, write_rows

BEFORE = 600
AFTER = 400


def watch(name: str, model: Path, stream: Path, *options: str) -> tuple[str, str, str]:
    """A row for the table: where each alarm fired and was said to begin, and the score."""
    *alarms, summary = json_lines("watch", model, stream, *options)
    fired = "; ".join(f"{alarm['row']} (began {alarm['began']}, {alarm['cause']})" for alarm in alarms[:3])
    return (
        name,
        fired if 0 < len(alarms) <= 3 else str(len(alarms)),
        f"{summary['score']:.1%}" if summary["score"] else "",
    )


def text_streams(data: Path, scratch: Path) -> list[tuple[str, str, str]]:
    """Streams for a model of TREC-6, and one of Banking77."""
    model, stream, results = scratch / "model", scratch / "stream.csv", []
    hedgerow("train", data / "text/banking77/train.csv", "-o", model)
    usual = shuffled(read_rows(data / "text/banking77/test.csv"))
    other = shuffled(read_rows(data / "text/clinc150/test.csv"))
    narrow = [row for row in usual[BEFORE:] if "card" in row[1]]
    for name, after in {
        "Banking77, then CLINC150": other,
        "Banking77, then its card intents alone": narrow,
    }.items():
        write_rows(stream, ([text] for text, _ in usual[:BEFORE] + after[:AFTER]), ["text"])
        results.append(watch(f"{name}; no labels", model, stream))
    write_rows(stream, random.Random(0).choices(usual, k=50_000))
    results.append(watch("Banking77, 50,000 unchanged rows", model, stream))

    rows = shuffled(read_rows(data / "text/trec6/train.csv"))
    hedgerow("train", write_rows(scratch / "train.csv", rows[2000:]), "-o", model)
    swap = {"HUM": "LOC", "LOC": "HUM"}
    swapped: list[Row] = [[text, swap.get(label, label)] for text, label in rows[BEFORE:2000]]
    write_rows(stream, rows[:BEFORE] + swapped)
    results.append(watch("TREC-6, then two labels swapped", model, stream))
    return [*results, watch("The same with --adapt", model, stream, "--adapt")]


def blurred_stream(folder: Path, scratch: Path) -> tuple[str, str, str]:
    """CIFAR-10's test pictures, of which the later ones are blurred."""
    hedgerow("train", folder / "train", "-o", scratch / "model")
    (scratch / "pictures").mkdir()
    for number, path in enumerate(shuffled(sorted((folder / "test").glob("*/*")))[: BEFORE + AFTER]):
        picture = Image.open(path).filter(ImageFilter.GaussianBlur(1 if number >= BEFORE else 0))
        picture.save(scratch / "pictures" / f"{number:04}.png")
    return watch("CIFAR-10, then blurred; no labels", scratch / "model", scratch / "pictures")


def electricity(table: Path, scratch: Path) -> list[tuple[str, str, str]]:
    """Three weeks to train on, and then labels once a week."""
    header, *lines = table.read_text().splitlines(keepends=True)
    (scratch / "first.csv").write_text("".join([header, *lines[:1008]]))
    (scratch / "rest.csv").write_text("".join([header, *lines[1008:]]))
    hedgerow("train", scratch / "first.csv", "-o", scratch / "model")
    ways = {"Elec2": [], "Elec2 with --adapt --delay 336": ["--adapt", "--delay", "336"]}
    return [watch(name, scratch / "model", scratch / "rest.csv", *options) for name, options in ways.items()]


def main() -> None:
    data = data_folder()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        rows = [*text_streams(data, scratch), blurred_stream(data / "images/cifar10", scratch)]
        rows += electricity(data / "series/elec2/stream.csv", scratch)
    print_table([f"Stream; shifts begin at row {BEFORE + 1}", "Alarms", "Accuracy"], rows)


if __name__ == "__main__":
    main()
