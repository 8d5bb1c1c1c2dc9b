"""Training and prediction with the kernels held to the instructions of older CPUs.

The libraries for f32 matrix products and for scaling pictures still use the widest instructions there are.
"""

import tempfile
from functools import partial
from pathlib import Path

from common import hedgerow, print_table, race
from race_inputs import USUAL, make

LIMITS = {"AVX-512": "", "AVX-VNNI": "avx-vnni", "AVX2": "avx2"}


def main(folder: Path) -> None:
    rows, model = [], folder / "model"
    for kind, preset in [("text", "default"), ("text", "fast"), ("image", "fast"), ("series", "default")]:
        data = make(kind, slice(USUAL[kind]), folder / "rows.csv").file
        jobs: dict[str, list[object]] = {
            "train": [data, "-o", model, "--kind", kind, "--preset", preset],
            "predict": [model, data],
        }
        for job, arguments in jobs.items():
            run = partial(hedgerow, job, *arguments)
            seconds = race(
                {name: partial(run, env={"HEDGEROW_VECTORS": it}) for name, it in LIMITS.items()}, 1
            )
            rows.append([f"{kind.capitalize()}, {preset}: {job}", *(f"{it:.2f}" for it in seconds.values())])
    print_table(["Seconds", *LIMITS], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
