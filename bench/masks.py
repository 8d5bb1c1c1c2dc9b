"""Sky masks on CamVid, beside boosted trees on each pixel's colour and position."""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sklearn.ensemble import HistGradientBoostingClassifier

from common import data_folder, hedgerow, print_table

# The trees learn from one pixel in this many.
STRIDE = 7


def pixels(folder: Path) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Each pixel's colour, row and column, and whether it is sky."""
    features, sky = [], []
    for file in sorted((folder / "images").iterdir()):
        colours = np.array(Image.open(file))
        features.append(np.dstack([colours, *np.indices(colours.shape[:2], np.uint8)]).reshape(-1, 5))
        sky.append(np.array(Image.open(folder / "masks" / f"{file.stem}.png")).ravel() > 0)
    return np.concatenate(features), np.concatenate(sky)


def trees(data: Path) -> list[float]:
    """The share of wrong pixels, the sky's IoU, and the seconds to train and to evaluate."""
    start = time.perf_counter()
    features, sky = pixels(data / "train")
    model = HistGradientBoostingClassifier(random_state=0).fit(features[::STRIDE], sky[::STRIDE])
    trained = time.perf_counter()
    features, sky = pixels(data / "test")
    found = model.predict(features)
    iou = np.sum(found & sky) / np.sum(found | sky)
    return [np.mean(found != sky), iou, trained - start, time.perf_counter() - trained]


def ours(data: Path, options: str) -> list[float]:
    """The same figures as `trees`."""
    with tempfile.TemporaryDirectory() as folder:
        model, start = Path(folder) / "model", time.perf_counter()
        hedgerow("train", data / "train", "-o", model, *options.split())
        trained = time.perf_counter()
        score = json.loads(hedgerow("evaluate", model, data / "test", "--json"))
    return [score["pixel_error"], score["classes"][1]["iou"], trained - start, time.perf_counter() - trained]


def main() -> None:
    data = data_folder() / "images/camvid_sky"
    choices = ["", "--method idn", "--backbone none", "--backbone none --method idn"]
    results = {f"`{options}`" if options else "Default": ours(data, options) for options in choices}
    results["Boosted trees on colour and position"] = trees(data)
    print_table(
        ["CamVid sky", "Pixels wrong", "IoU of sky", "Training, s", "Evaluating, s"],
        [
            (name, f"{error:.2%}", f"{iou:.3f}", f"{training:.1f}", f"{evaluating:.1f}")
            for name, (error, iou, training, evaluating) in results.items()
        ],
    )


if __name__ == "__main__":
    main()
