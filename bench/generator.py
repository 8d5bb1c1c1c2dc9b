"""SFGAN on Fashion-MNIST: are its samples recognisable, varied and new, and do they meet constraints?

The judge is a small CNN trained on the real pictures. Distances are Euclidean, over pixels from 0 to 1. The
spectrum gap is the mean absolute difference between the real and generated log spectra. Each constraint is
the default one, nearer to a real example than to its nearest rival; samples that break it are not judged.
"""

import gzip
import json
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

from common import fashion_folder, hedgerow, print_table

SEEDS = range(3)


def fashion(split: str) -> tuple[torch.Tensor, torch.Tensor]:
    """The pictures, from 0 to 1, and the labels of "train" or "t10k"."""

    def read(name: str, header: int) -> torch.Tensor:
        content = gzip.decompress((fashion_folder() / f"{split}-{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(content, np.uint8, offset=header))

    return read("images-idx3", 16).view(-1, 1, 28, 28) / 255, read("labels-idx1", 8).long()


def train_judge(pictures: torch.Tensor, labels: torch.Tensor) -> nn.Module:
    """A small CNN that has seen real pictures only."""
    torch.manual_seed(0)
    judge = nn.Sequential(
        *(nn.Conv2d(1, 16, 5, 2, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * 49, 128), nn.ReLU(), nn.Linear(128, 10)),
    )
    batches = [batch for _ in range(2) for batch in torch.randperm(len(labels)).split(128)]
    optimiser = torch.optim.Adam(judge.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=len(batches))
    for batch in batches:
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(judge(pictures[batch]), labels[batch]))
        optimiser.step()
        schedule.step()
    return judge.requires_grad_(False)


def describe(
    judge: nn.Module, real: torch.Tensor, pictures: torch.Tensor, labels: torch.Tensor
) -> dict[str, float]:
    """How often the judge agrees, and distances within each class and to the nearest training picture."""
    nearest = torch.cdist(pictures.flatten(1), real.flatten(1)).min(1).values
    spreads = [torch.pdist(pictures[labels == label].flatten(1)).mean().item() for label in range(10)]
    return {
        "Intended class, %": 100 * (judge(pictures).argmax(1) == labels).float().mean().item(),
        "Distance within a class": statistics.mean(spreads),
        "To the nearest training picture, median": nearest.median().item(),
        "The same, least": nearest.min().item(),
    }


def read_samples(folder: Path) -> tuple[torch.Tensor, torch.Tensor]:
    """The pictures and labels that `augment` wrote."""
    files = sorted(folder.glob("*/*.png"))
    pictures = torch.tensor(np.stack([np.asarray(Image.open(file)) for file in files]))
    return pictures[:, None] / 255, torch.tensor([int(file.parent.name) for file in files])


def main() -> None:
    real, labels = fashion("train")
    judge = train_judge(real, labels)
    data = fashion_folder() / "train-images-idx3-ubyte.gz"
    unseen, unseen_labels = fashion("t10k")
    rows = {"Real test pictures": describe(judge, real, unseen[:1000], unseen_labels[:1000])}
    for name, options in {"SFGAN": [], "Without the frequency-aware classifier": ["--no-spectrum"]}.items():
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as folder:
                start = time.perf_counter()
                result = json.loads(
                    hedgerow("augment", data, "-o", folder, "--seed", seed, "--json", *options)
                )
                seconds = time.perf_counter() - start
                rows[f"{name}, seed {seed}"] = describe(judge, real, *read_samples(Path(folder))) | {
                    "Spectrum gap": result["spectra"]["gap"],
                    "Constraints met, %": 100 * result["examples"] / result["drawn"],
                    "Seconds": seconds,
                }
    columns = list(rows["SFGAN, seed 0"])
    cells = [[name, *(f"{row[it]:.3g}" if it in row else "" for it in columns)] for name, row in rows.items()]
    print_table(["Pictures", *columns], cells)


if __name__ == "__main__":
    main()
