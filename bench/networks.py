"""Training steps of the regional network and of the neighbourhood network's CNN, beside PyTorch.

hedgerow's step includes gathering and standardising its batch. PyTorch is handed finished batches, uses
its fused AdamW, and is spared the dropout on the token vectors.

The regional network gets 32 EmoBank texts a step, cut at depth 3, with random vectors for their words. The
CNN gets 64 Fashion-MNIST pictures, and its E-step is not timed. PyTorch runs the same layers eagerly. The
ratios move by up to a quarter with the machine's load.
"""

import gzip
import json
import random
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from common import THREADS, data_folder, example, fashion_folder, print_table, read_column

STEPS = 64
ROUNDS = 3
WIDTH, UNITS = 384, 128

Batch = tuple[Tensor, ...]
Timer = Callable[[], float]


class Regional(nn.Module):
    """What follows the convolution. The LSTM runs on padded rows, which is faster than on packed ones."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(UNITS, UNITS, batch_first=True)
        self.score = nn.Sequential(nn.Linear(UNITS, UNITS), nn.Tanh(), nn.Linear(UNITS, 1, bias=False))
        self.gate = nn.Linear(UNITS, UNITS)
        self.output = nn.Linear(UNITS, 3)

    def loss(self, pooled: Tensor, slots: Tensor, present: Tensor, ratings: Tensor) -> Tensor:
        regions = functional.dropout(pooled.relu(), 0.1).index_select(0, slots.flatten())
        hidden, _ = self.lstm(regions.view(*slots.shape, UNITS))
        shares = self.score(hidden).masked_fill(~present[..., None], -torch.inf).softmax(1)
        summary = (shares * hidden).sum(1)
        features = functional.dropout(2 * self.gate(summary).sigmoid() * summary, 0.1)
        return functional.mse_loss(self.output(features).float(), ratings)


class PaddedRegions(Regional):
    """The usual form: Conv1d over regions that are padded to one length."""

    def __init__(self) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(WIDTH, UNITS, 3, padding=1)

    @staticmethod
    def prepare(lengths: Tensor) -> Batch:
        inside = (torch.arange(int(lengths.max())) < lengths[:, None])[:, None]
        return torch.randn(len(lengths), WIDTH, inside.shape[2]) * inside, inside

    def forward(self, tokens: Tensor, inside: Tensor, *rest: Tensor) -> Tensor:
        return self.loss((self.convolution(tokens) * inside).max(2).values, *rest)


class PackedRegions(Regional):
    """No padding: one product with every token's window, which is copied out before the clock starts."""

    def __init__(self) -> None:
        super().__init__()
        self.convolution = nn.Linear(3 * WIDTH, UNITS)

    @staticmethod
    def prepare(lengths: Tensor) -> Batch:
        steps = torch.arange(int(lengths.max())).minimum(lengths[:, None] - 1)
        return torch.randn(int(lengths.sum()), 3 * WIDTH), (lengths.cumsum(0) - lengths)[:, None] + steps

    def forward(self, windows: Tensor, members: Tensor, *rest: Tensor) -> Tensor:
        sums = self.convolution(windows).index_select(0, members.flatten())
        return self.loss(sums.view(*members.shape, UNITS).max(1).values, *rest)


class Cnn(nn.Module):
    """Channels last, and each ReLU after its max-pool, where it has less to do."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *(nn.Conv2d(1, 32, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(32, 64, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(64, 64, 3, padding=1), nn.ReLU()),
        ).to(memory_format=torch.channels_last)
        self.dense = nn.Sequential(nn.Dropout(0.25), nn.Linear(7 * 7 * 64, UNITS), nn.ReLU())
        self.output = nn.Sequential(nn.Dropout(0.25), nn.Linear(UNITS + 10, 10))

    def forward(self, images: Tensor, maps: Tensor, classes: Tensor) -> Tensor:
        features = self.dense(self.body(images).permute(0, 2, 3, 1).flatten(1))
        return functional.cross_entropy(self.output(torch.cat([features, maps], 1)), classes)


def torch_timer(network: nn.Module, batches: Sequence[Batch], bf16: bool) -> Timer:
    """A function that trains on the batches and gives the seconds for a step."""
    optimiser = torch.optim.AdamW(network.parameters(), lr=1e-3, fused=True)

    def timer() -> float:
        start = time.perf_counter()
        for batch in batches:
            with torch.autocast("cpu", enabled=bf16):
                loss = network(*batch)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        return (time.perf_counter() - start) / len(batches)

    return timer


def compare(network: str, file: Path, peers: dict[str, Timer]) -> None:
    """Prints each side's best round. The first round warms PyTorch's caches."""

    def ours(portable: str) -> Timer:
        env = {"HEDGEROW_PORTABLE": portable}
        return lambda: json.loads(example("train_steps", network, file, env=env))["seconds"]

    timers = {"hedgerow": ours("0"), "hedgerow, f32 only": ours("1"), **peers}
    rounds = [[timer() for timer in timers.values()] for _ in range(ROUNDS)]
    best = np.min(rounds, axis=0)
    rows = [(name, f"{1000 * s:.2f}", f"{s / best[0]:.2f}") for name, s in zip(timers, best, strict=True)]
    print_table([network, "ms a step", "Times as long"], rows)


def region_batch(form: type[PaddedRegions | PackedRegions], texts: Sequence[Sequence[int]]) -> Batch:
    """A batch of random tokens, for texts that are given as the lengths of their regions."""
    counts = torch.tensor([len(text) for text in texts])
    present = torch.arange(int(counts.max())) < counts[:, None]
    slots = (present.flatten().cumsum(0) - 1).view(present.shape)
    lengths = torch.tensor([length for text in texts for length in text])
    return *form.prepare(lengths), slots, present, torch.randn(len(texts), 3)


def regional(file: Path) -> None:
    texts = read_column(data_folder() / "text/emobank/train.csv", "text")
    file.write_text(json.dumps(random.Random(0).sample(texts, 32 * STEPS)))
    report = json.loads(example("train_steps", "regional", file))
    size, regions = report["batch"], report["regions"]
    peers = {}
    for name, form in [("packed", PackedRegions), ("padded", PaddedRegions)]:
        batches = [region_batch(form, regions[at : at + size]) for at in range(0, len(regions), size)]
        for bf16 in [False, True]:
            peers[f"PyTorch {'bf16' if bf16 else 'f32'}, {name} regions"] = torch_timer(form(), batches, bf16)
    compare("regional", file, peers)


def idn(file: Path) -> None:
    def read(name: str, header: int, width: int) -> np.ndarray:
        with gzip.open(fashion_folder() / name) as idx:
            return np.frombuffer(idx.read(header + 64 * STEPS * width)[header:], np.uint8).reshape(-1, width)

    labels, pixels = read("train-labels-idx1-ubyte.gz", 8, 1), read("train-images-idx3-ubyte.gz", 16, 784)
    np.hstack([labels, pixels]).tofile(file)
    size = json.loads(example("train_steps", "idn", file))["batch"]
    images = torch.tensor((pixels - pixels.mean()) / pixels.std()).float().view(-1, 28, 28, 1)
    tensors = images.permute(0, 3, 1, 2), torch.zeros(len(images), 10), torch.tensor(labels[:, 0]).long()
    batches = list(zip(*(tensor.split(size) for tensor in tensors), strict=True))
    precisions = {"PyTorch f32": False, "PyTorch bf16": True}
    compare("idn", file, {name: torch_timer(Cnn(), batches, bf16) for name, bf16 in precisions.items()})


if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    with tempfile.TemporaryDirectory() as folder:
        regional(Path(folder) / "texts.json")
        idn(Path(folder) / "images.bin")
