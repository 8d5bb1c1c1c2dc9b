"""A fine-tuning step of `--preset best`, beside PyTorch's on the same layers of roberta-base.

PyTorch runs under bf16 autocast with fused AdamW, its frozen weights in bf16 already, and no dropout. It is
handed tokenised batches of texts of like length, so it pads next to nothing.
"""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
import transformers
from torch import Tensor, nn

from common import THREADS, data_folder, example, print_race
from tables import Row, read_rows, shuffled, write_rows

BACKBONE = "FacebookAI/roberta-base"
# What hedgerow chooses for these texts.
LAYERS, RANK, BATCH = 8, 16, 32
ROWS = 1216
# PyTorch takes every so-manieth batch, from short to long.
STRIDE = 3


class Adapted(nn.Module):
    """A frozen layer with a low-rank detour."""

    def __init__(self, frozen: nn.Linear) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Linear(frozen.in_features, RANK, bias=False)
        self.up = nn.Linear(RANK, frozen.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, values: Tensor) -> Tensor:
        return self.frozen(values) + self.up(self.down(values))


def add_adapters(layers: nn.Module) -> None:
    for parent in list(layers.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                setattr(parent, name, Adapted(child))


def unfreeze(layers: nn.Module) -> None:
    layers.float().requires_grad_(True)


def seconds_a_step(rows: list[Row], prepare: Callable[[nn.Module], None]) -> float:
    model = transformers.AutoModel.from_pretrained(BACKBONE, dtype=torch.bfloat16, add_pooling_layer=False)
    prepare(model.eval().requires_grad_(False).encoder.layer[-LAYERS:])
    head, tokenizer = nn.Linear(768, 3), transformers.AutoTokenizer.from_pretrained(BACKBONE)
    weights = [weight for weight in [*model.parameters(), *head.parameters()] if weight.requires_grad]
    optimiser = torch.optim.AdamW(weights, lr=1e-5, fused=True)
    ids = sorted(tokenizer([row[0] for row in rows]).input_ids, key=len)
    starts = range(STRIDE // 2 * BATCH, len(ids), STRIDE * BATCH)
    batches = [tokenizer.pad({"input_ids": ids[at : at + BATCH]}, return_tensors="pt") for at in starts]

    def step(batch: dict[str, Tensor]) -> float:
        start = time.perf_counter()
        with torch.autocast("cpu", dtype=torch.bfloat16):
            ratings = head(model(**batch).last_hidden_state.mean(1))
        ratings.float().square().mean().backward()
        optimiser.step()
        optimiser.zero_grad()
        return time.perf_counter() - start

    step(batches[0])
    # The batches that are timed stand for all by their real tokens.
    share = sum(int(batch["attention_mask"].sum()) for batch in batches) / sum(map(len, ids))
    return sum(map(step, batches)) / share * BATCH / len(ids)


def main(folder: Path) -> None:
    torch.set_num_threads(THREADS)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    rows = shuffled(read_rows(data_folder() / "text/emobank/train.csv"))[:ROWS]
    table = write_rows(folder / "rows.csv", rows, ["text", "valence", "arousal", "dominance"])
    seconds = {
        "hedgerow": json.loads(example("train_steps", "tuning", table))["seconds"],
        "PyTorch, the same adapters": seconds_a_step(rows, add_adapters),
        "PyTorch, all weights of those layers": seconds_a_step(rows, unfreeze),
    }
    print_race(f"A step on {BATCH} EmoBank texts", seconds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
