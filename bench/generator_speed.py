"""The time of an SFGAN training step on 28 x 28 pictures, against the same networks and step in PyTorch.

PyTorch runs eagerly, with fused Adam, and only its steps are timed. hedgerow's time also covers starting,
reading, checking the generator and sampling.
"""

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

from common import THREADS, hedgerow, print_race, race
from generator import fashion
from rare_classes import fashion_mnist

BATCH, STEPS, CLASSES = 32, 200, 10


class Discriminator(nn.Module):
    """Gives the spatial and frequency-aware scores, and the classifier's logits."""

    def __init__(self) -> None:
        super().__init__()
        normalised = nn.utils.spectral_norm
        self.body = nn.Sequential(
            *(normalised(nn.Conv2d(1, 16, 4, 2, 1)), nn.LeakyReLU(0.2, inplace=True)),
            *(normalised(nn.Conv2d(16, 32, 4, 2, 1)), nn.LeakyReLU(0.2, inplace=True)),
            *(nn.Flatten(), normalised(nn.Linear(32 * 49, 128)), nn.LeakyReLU(0.2, inplace=True)),
        )
        self.realness, self.classifier = normalised(nn.Linear(128, 1 + CLASSES)), nn.Linear(128, CLASSES)
        radii = torch.hypot(torch.fft.fftfreq(28, 1 / 28)[:, None], torch.arange(15.0)).round().long()
        rings = functional.one_hot(radii.flatten())[:, 1:].float()
        self.rings, self.frequency = rings / rings.sum(0), nn.Linear(rings.shape[1], 1)

    def forward(self, pictures: torch.Tensor, targets: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        features = self.body(pictures)
        scores = self.realness(features)
        spatial = scores[:, 0] + (scores[:, 1:] * targets).sum(1)
        waves = torch.fft.rfft2(pictures.float(), norm="ortho").flatten(1)
        spectra = 0.5 * (waves.real.square() + waves.imag.square() + 1e-3).log() @ self.rings
        return torch.stack([spatial, self.frequency(spectra)[:, 0]]), self.classifier(features)


def pytorch(layout: torch.memory_format, bf16: bool) -> Callable[[], None]:
    """A function that takes `STEPS` steps."""
    pictures, labels = fashion("t10k")
    pictures, one_hot = 2 * pictures - 1, functional.one_hot(labels).float()
    generator = nn.Sequential(
        *(nn.Linear(32 + CLASSES, 128), nn.LeakyReLU(0.2, inplace=True)),
        *(nn.Linear(128, 32 * 49), nn.LeakyReLU(0.2, inplace=True), nn.Unflatten(1, (32, 7, 7))),
        *(nn.ConvTranspose2d(32, 16, 4, 2, 1), nn.LeakyReLU(0.2, inplace=True)),
        *(nn.ConvTranspose2d(16, 1, 4, 2, 1), nn.Tanh()),
    )
    discriminator = Discriminator()
    networks = [discriminator, generator]
    for weight in (weight for it in networks for weight in it.parameters() if weight.dim() == 4):
        weight.data = weight.data.contiguous(memory_format=layout)
    optimisers = [torch.optim.Adam(it.parameters(), 2e-3, (0.0, 0.9), fused=True) for it in networks]
    signs = torch.tensor([1.0, -1.0]).repeat_interleave(BATCH)

    def move(network: int, loss: torch.Tensor) -> None:
        optimisers[network].zero_grad()
        torch.autograd.backward(loss, inputs=list(networks[network].parameters()))
        optimisers[network].step()

    def train() -> None:
        for batch in torch.randint(len(labels), (STEPS, BATCH)):
            targets = one_hot[batch]
            with torch.autocast("cpu", enabled=bf16):
                fakes = generator(torch.cat([torch.randn(BATCH, 32), 4 * targets], 1))
                scores, logits = discriminator(
                    torch.cat([pictures[batch], fakes.detach()]), targets.repeat(2, 1)
                )
                loss = (1 - signs * scores).relu().sum() / BATCH + functional.cross_entropy(
                    logits[:BATCH], targets
                )
            move(0, loss)
            with torch.autocast("cpu", enabled=bf16):
                scores, logits = discriminator(fakes, targets)
                loss = 0.05 * functional.cross_entropy(logits, targets) - scores.mean()
            move(1, loss)

    return train


def main() -> None:
    torch.set_num_threads(THREADS)
    with tempfile.TemporaryDirectory() as folder:
        data = fashion_mnist(Path(folder), 0)[1]

        def ours(steps: int) -> None:
            hedgerow("augment", data, "-o", tempfile.mkdtemp(dir=folder), "--count", 1, "--steps", steps)

        contenders: dict[str, Callable[[], None]] = {
            "hedgerow, the whole command": functools.partial(ours, STEPS),
            "PyTorch, steps only": pytorch(torch.contiguous_format, bf16=False),
            "PyTorch, channels last": pytorch(torch.channels_last, bf16=False),
            "PyTorch, channels last, bf16": pytorch(torch.channels_last, bf16=True),
        }
        print_race(f"{STEPS} steps of {BATCH} pictures", race(contenders))


if __name__ == "__main__":
    main()
