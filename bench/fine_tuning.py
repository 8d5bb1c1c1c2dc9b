"""`hedgerow train` against fine-tuning the same encoder in PyTorch."""

import tempfile
import time
from functools import partial
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from common import THREADS, data_folder, hedgerow, print_race, race
from tables import read_rows, shuffled

BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
BATCH = 32
# The epochs that fine-tuning needs to reach its scores.
EPOCHS = {"emobank": 4, "banking77": 8}
# Every fourth batch of one epoch is timed, and stands for the rest.
STRIDE = 4


def seconds_an_epoch(table: Path) -> float:
    """AdamW on all layers, with bf16 autocast and batches of texts of similar length."""
    rows = sorted(read_rows(table), key=lambda row: len(row[0]))
    is_rated = len(rows[0]) > 2
    classes = sorted({row[1] for row in rows})
    tokenizer = AutoTokenizer.from_pretrained(BACKBONE)
    outputs = len(rows[0]) - 1 if is_rated else len(classes)
    model = AutoModelForSequenceClassification.from_pretrained(BACKBONE, num_labels=outputs).train()
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)

    def step(batch: list[list[str]]) -> float:
        inputs = tokenizer([row[0] for row in batch], padding=True, truncation=True, return_tensors="pt")
        targets = [[float(cell) for cell in row[1:]] if is_rated else classes.index(row[1]) for row in batch]
        loss = torch.nn.functional.mse_loss if is_rated else torch.nn.functional.cross_entropy
        start = time.perf_counter()
        with torch.autocast("cpu", dtype=torch.bfloat16):
            logits = model(**inputs).logits
        loss(logits.float(), torch.tensor(targets)).backward()
        optimiser.step()
        optimiser.zero_grad()
        return time.perf_counter() - start

    batches = [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]
    timed = shuffled(batches[STRIDE // 2 :: STRIDE])
    step(timed[0])
    return sum(map(step, timed)) * len(batches) / len(timed)


def main() -> None:
    torch.set_num_threads(THREADS)
    with tempfile.TemporaryDirectory() as scratch:
        for name, epochs in EPOCHS.items():
            table = data_folder() / "text" / name / "train.csv"
            seconds = race({"hedgerow train": partial(hedgerow, "train", table, "-o", f"{scratch}/m")}, 1)
            print_race(name, seconds | {f"PyTorch, {epochs} epochs": epochs * seconds_an_epoch(table)})


if __name__ == "__main__":
    main()
