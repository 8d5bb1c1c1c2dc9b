"""Fine-tunes all layers of the default encoder in PyTorch, as a peer for classes."""

from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, get_linear_schedule_with_warmup

from tables import read_rows, shuffled

BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
BATCH = 32
LEARNING_RATE = 1e-4
# So many batches are drawn at random and then sorted by length, so that little is padding.
POOL = 16


class FineTuning:
    """Fused AdamW under bf16 autocast."""

    def __init__(self, table: Path) -> None:
        torch.manual_seed(0)
        self.rows = read_rows(table)
        self.classes = sorted({label for _, label in self.rows})
        self.tokenizer = AutoTokenizer.from_pretrained(BACKBONE)
        self.model = AutoModelForSequenceClassification.from_pretrained(
            BACKBONE, num_labels=len(self.classes)
        )

    def logits(self, texts: list[str]) -> torch.Tensor:
        inputs = self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        with torch.autocast("cpu", dtype=torch.bfloat16):
            return self.model(**inputs).logits.float()

    def batches(self, seed: int) -> list[list[list[str]]]:
        rows, size = shuffled(self.rows, seed), POOL * BATCH
        pools = [
            sorted(rows[at : at + size], key=lambda row: len(row[0])) for at in range(0, len(rows), size)
        ]
        return shuffled((pool[at : at + BATCH] for pool in pools for at in range(0, len(pool), BATCH)), seed)

    def train(self, epochs: int) -> None:
        batches = [batch for epoch in range(epochs) for batch in self.batches(epoch)]
        optimiser = torch.optim.AdamW(self.model.train().parameters(), lr=LEARNING_RATE, fused=True)
        schedule = get_linear_schedule_with_warmup(optimiser, len(batches) // 10, len(batches))
        for batch in batches:
            targets = torch.tensor([self.classes.index(label) for _, label in batch])
            torch.nn.functional.cross_entropy(self.logits([text for text, _ in batch]), targets).backward()
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()

    @torch.no_grad()
    def predict(self, texts: list[str]) -> list[str]:
        self.model.eval()
        logits = torch.cat([self.logits(texts[at : at + BATCH]) for at in range(0, len(texts), BATCH)])
        return [self.classes[place] for place in logits.argmax(1)]
