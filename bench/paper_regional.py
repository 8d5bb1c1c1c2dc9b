"""The regional paper: its three networks beside a CNN and an LSTM, tree depth, parses and abrupt changes."""

import tempfile
from dataclasses import replace
from pathlib import Path

from common import data_folder, print_table
from experiment import ENGLISH, MULTILINGUAL, Data, Results, Split, percent, spread
from plots import Line, plot_lines
from tables import list_pictures, read_rows, write_rows

SEEDS = range(3)
EPOCHS = 4
DEPTHS = range(1, 6)
MODELS: dict[str, dict[str, object]] = {
    "CNN": {"network": "plain_cnn"},
    "LSTM": {"network": "plain_lstm"},
    "T-CNN-LSTM": {"network": "regional"},
    "A-T-CNN-LSTM": {"network": "regional", "augmented": True},
    "AA-T-CNN-LSTM": {"network": "attentive", "augmented": True},
    "Attention without augmentation": {"network": "attentive"},
}


def given_split(files: list[Path], backbone: tuple[str, int]) -> Data:
    """Trains on the first file and tests on the second, once for each seed."""
    train, test = (len(read_rows(file)) for file in files)
    return Data(files, [Split([*range(train)], [*range(train, train + test)], s) for s in SEEDS], backbone)


def data_sets(data: Path, scratch: Path) -> dict[str, Data]:
    def text(name: str, backbone: str) -> Data:
        return given_split([data / f"text/{name}/{part}.csv" for part in ("train", "test")], (backbone, 384))

    train, test = (list_pictures(data / "images/cifar10" / part) for part in ("train", "test"))
    # The generator makes only what is rare, so half of the classes keep a fifth of their pictures.
    rare = sorted({label for _, label in train})[5:]
    train = [row for number, row in enumerate(train) if row[1] not in rare or number % 5 == 0]
    tables = [write_rows(scratch / f"{len(rows)}.csv", rows, ["image", "label"]) for rows in (train, test)]
    return {
        "SST-5": text("sst5", ENGLISH),
        "EmoBank": text("emobank", ENGLISH),
        "CVAT": text("chinese_cvat", MULTILINGUAL),
        "CIFAR-10": given_split(tables, ("facebook/dinov2-small", 112)),
    }


def at_depth(depth: int) -> dict[str, object]:
    return {"network": "attentive", "depth": depth, "epochs": EPOCHS}


def by_depth(results: Results) -> Line:
    return {depth: percent(results[str(depth)]) for depth in DEPTHS if str(depth) in results}


def print_abrupt_changes(results: dict[str, Results]) -> None:
    def loss(runs: list[dict[str, float]], change: str) -> str:
        return spread([100 * (run["score"] - run[change]) for run in runs])

    rows = [
        [f"{title}: {model}", *(loss(of_set[model], change) for of_set in results.values())]
        for change, title in [("noisy", "Noise"), ("spliced", "Another input")]
        for model in ("T-CNN-LSTM", "Attention without augmentation")
    ]
    print_table(["Points lost to a changed quarter", *results], rows)


def main(scratch: Path) -> None:
    sets, results = data_sets(data_folder(), scratch), dict[str, Results]()
    for name, data in sets.items():
        # A quadtree over 8 x 8 patches ends at depth 4.
        depths = {str(depth): at_depth(depth) for depth in DEPTHS if name != "CIFAR-10" or depth <= 4}
        results[name] = data.run(
            {name: model | {"epochs": EPOCHS} for name, model in MODELS.items()} | depths
        )
    rows = [[model, *(spread(percent(of_set[model])) for of_set in results.values())] for model in MODELS]
    generated = [str(of_set["CNN"][0]["generated"]) for of_set in results.values()]
    print_table(["Network", *sets], [*rows, ["Generated examples, first seed", *generated]])
    print_abrupt_changes(results)

    parses = replace(sets["SST-5"], files=[file.with_suffix(".ptb") for file in sets["SST-5"].files])
    panels = {name: {"Built-in tree": by_depth(of_set)} for name, of_set in results.items()}
    panels["SST-5"]["Given parses"] = by_depth(parses.run({str(depth): at_depth(depth) for depth in DEPTHS}))
    rows = [
        [f"{name}, {tree.lower()}", *(spread(line[depth]) if depth in line else "" for depth in DEPTHS)]
        for name, lines in panels.items()
        for tree, line in lines.items()
    ]
    print_table(["Depth", *map(str, DEPTHS)], rows)
    plot_lines("depth", panels, "Depth", "Accuracy, or 100 r")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
