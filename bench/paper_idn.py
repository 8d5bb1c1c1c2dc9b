"""The neighbourhood paper: IDN beside its CNN alone, MCDL, MSCDL and HCDL; iterations, solvers and time."""

import random
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image

from common import data_folder, is_wanted, print_table, read_column
from experiment import MULTILINGUAL, Data, Results, Split, percent, spread
from house_prices import WINDOW, trend
from plots import Line, plot_lines
from tables import list_pictures, read_rows, shuffled, write_rows

FOLDS = 10
LANGUAGES = {"English": "eng", "French": "fra", "German": "deu", "Italian": "ita", "Spanish": "spa"}
NETWORKS = {
    "IDN, Adam": "idn_adam",
    "IDN, ADMM": "idn_admm",
    "CNN": "cnn",
    "MCDL": "mcdl",
    "MSCDL": "mscdl",
    "HCDL": "hcdl",
}
# A round is an epoch of at least 32 steps. Texts need more, and the plot's runs are longer still.
ROUNDS, TEXT_ROUNDS, TRACED_ROUNDS, TRACED_FOLDS = 4, 12, 24, 3
# The side of the region around a pixel, and how many pixels are taken from each frame.
REGION, PIXELS = 11, 16


def leave_out(folds: Sequence[object]) -> list[Split]:
    """A split for each fold, given the fold of each row."""

    def rows(fold: object, inside: bool) -> list[int]:
        return [row for row, own in enumerate(folds) if (own == fold) == inside]

    return [
        Split(rows(fold, False), rows(fold, True), seed) for seed, fold in enumerate(dict.fromkeys(folds))
    ]


def stratified(labels: Sequence[str]) -> list[Split]:
    order = sorted(shuffled(range(len(labels))), key=labels.__getitem__)
    folds = {row: place % FOLDS for place, row in enumerate(order)}
    return leave_out([folds[row] for row in range(len(labels))])


def faces(data: Path, scratch: Path) -> Data:
    rows = [row for part in ("train", "test") for row in list_pictures(data / "images/orl_faces" / part)]
    return Data(
        [write_rows(scratch / "faces.csv", rows, ["image", "label"])], stratified([r[1] for r in rows])
    )


def topics(folder: Path) -> Data:
    files = [folder / "train.csv", folder / "test.csv"]
    return Data(files, stratified([row[1] for file in files for row in read_rows(file)]), (MULTILINGUAL, 192))


def sky(data: Path, scratch: Path) -> Data:
    """Random pixels of each frame, each as the region around it. One video is left out at a time."""
    rows, videos, chance = list[list[str]](), [], random.Random(0)
    for frame in sorted((data / "images/camvid_sky").glob("*/images/*")):
        mask = np.array(Image.open(frame.parent.with_name("masks") / f"{frame.stem}.png"))
        padded = np.pad(np.array(Image.open(frame)), [(REGION // 2,) * 2] * 2 + [(0, 0)], "edge")
        for _ in range(PIXELS):
            top, left = map(chance.randrange, mask.shape[:2])
            file = scratch / f"{len(rows)}.png"
            Image.fromarray(padded[top : top + REGION, left : left + REGION]).save(file)
            rows.append([str(file), "sky" if mask[top, left] else "other"])
            videos.append(frame.name[:6])
    return Data([write_rows(scratch / "sky.csv", rows, ["image", "label"])], leave_out(videos))


def houses(data: Path, scratch: Path, years: range) -> tuple[Data, list[float]]:
    """Windows of a year, as changes against their last price, each fold after all that it is trained on.
    With them comes the accuracy of "same as last time" in each fold."""
    table = data / "series/uk_house_prices/quarterly.csv"
    quarters = zip(read_column(table, "date"), read_column(table, "price"), strict=True)
    prices = [float(price) for date, price in quarters if int(date[:4]) in years]
    ends = range(WINDOW - 1, len(prices) - 1)
    windows = [",".join(str(p / prices[end] - 1) for p in prices[end + 1 - WINDOW : end + 1]) for end in ends]
    labels, latest = ([trend(*prices[end - back : end - back + 2]) for end in ends] for back in (0, 1))
    file = scratch / f"{years.start}.ts"
    header = "@classLabel true increase flat decrease\n@data\n"
    file.write_text(header + "".join(f"{w}:{label}\n" for w, label in zip(windows, labels, strict=True)))
    edges = [len(ends) * fold // (FOLDS + 1) for fold in range(1, FOLDS + 2)]
    splits = [Split([*range(start)], [*range(start, end)], 0) for start, end in pairwise(edges)]
    return Data([file], splits), [
        100 * statistics.mean(labels[r] == latest[r] for r in s.test) for s in splits
    ]


def by_round(data: Data) -> dict[str, Line]:
    """Test accuracy after each round, as far as all runs went before they stopped early."""
    models = {
        name: {"network": NETWORKS[name], "epochs": TRACED_ROUNDS, "traced": True} for name in [*NETWORKS][:3]
    }
    results = replace(data, splits=data.splits[-TRACED_FOLDS:]).run(models)
    curves = {name: zip(*(run["curve"] for run in runs), strict=False) for name, runs in results.items()}
    return {
        name: {at: [100 * s for s in scores] for at, scores in enumerate(it, 1)}
        for name, it in curves.items()
    }


def main(scratch: Path) -> None:
    data = data_folder()
    sets = {"Faces": faces(data, scratch), "Sky": sky(data, scratch)}
    sets |= {name: topics(data / "text/sib200" / code) for name, code in LANGUAGES.items()}
    last_time = {}
    for name, years in {"Houses, 1973-2000": range(1973, 2001), "Houses, all": range(3000)}.items():
        sets[name], last_time[name] = houses(data, scratch, years)

    results = dict[str, Results]()
    for name in filter(is_wanted, sets):
        epochs = TEXT_ROUNDS if name in LANGUAGES else ROUNDS
        results[name] = sets[name].run({it: {"network": NETWORKS[it], "epochs": epochs} for it in NETWORKS})
    rows = [[name, *(spread(percent(runs)) for runs in of_set.values())] for name, of_set in results.items()]
    print_table(["Accuracy", *NETWORKS], rows)
    print_table(["Same as last time", "Accuracy"], [(name, spread(it)) for name, it in last_time.items()])
    rows = [
        [name, *(f"{statistics.mean(run['seconds'] for run in runs):.2f}" for runs in of_set.values())]
        for name, of_set in results.items()
    ]
    print_table(["Seconds a fold", *NETWORKS], rows)
    if is_wanted("rounds"):
        traced = {name: by_round(sets[name]) for name in ("Faces", "Sky", "English", "Houses, all")}
        plot_lines("rounds", traced, "Round", "Accuracy")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
