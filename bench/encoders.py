"""`hedgerow predict`, from start to exit, against the same encoder alone in ONNX Runtime and PyTorch.

The peers' models are loaded and warm. Their texts are tokenised and sorted by length beforehand; their
pictures are decoded and scaled beforehand. Each gets the batch size at which it runs fastest.

hedgerow's time covers loading, reading, tokenising or decoding, every branch of the model, and JSON. Times
are the best of three. Two settings that are not tried help ONNX Runtime a little: its transformer optimiser
makes the int8 text model 7% faster, and batches of 16 pictures are up to 8% faster than those of 4.
"""

import csv
import logging
import shutil
import tempfile
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from onnxruntime.quantization import QuantType, quantize_dynamic
from PIL import Image

from common import THREADS, data_folder, hedgerow, print_race, race, read_column

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
IMAGE_MODEL = "facebook/dinov2-small"

# The model is trained on all rows, and timed on every third.
STEP = 3

Batch = dict[str, torch.Tensor]
Encoder = Callable[[Batch], Any]


class LastState(torch.nn.Module):
    """A model with named inputs and one output, as the exporter wants it."""

    def __init__(self, model: torch.nn.Module, names: Sequence[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.names, inputs, strict=True))).last_hidden_state


def onnx_encoder(path: Path) -> Encoder:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda batch: session.run(None, {name: tensor.numpy() for name, tensor in batch.items()})


def exported(name: str, sample: Batch, folder: Path) -> dict[str, Encoder]:
    """A model in ONNX Runtime, in two precisions."""
    model = transformers.AutoModel.from_pretrained(name, attn_implementation="eager")
    names, exact, rounded = list(sample), folder / "f32.onnx", folder / "int8.onnx"
    axes = {0: "batch", 1: "tokens"} if "input_ids" in sample else {0: "batch"}
    torch.onnx.export(
        LastState(model, names).eval(),
        tuple(sample.values()),
        exact,
        input_names=names,
        dynamic_axes=dict.fromkeys(names, axes),
        dynamo=False,
    )
    quantize_dynamic(exact, rounded, weight_type=QuantType.QInt8, op_types_to_quantize=["MatMul"])
    return {"f32": onnx_encoder(exact), "int8": onnx_encoder(rounded)}


def peers(name: str, sample: Batch, folder: Path) -> dict[str, Encoder]:
    halved = transformers.AutoModel.from_pretrained(name, dtype=torch.bfloat16)
    sessions = {f"ONNX Runtime {form}": it for form, it in exported(name, sample, folder).items()}
    return sessions | {"PyTorch bf16": lambda batch: halved(**batch)}


def run_all(encoder: Encoder, batches: Sequence[Batch]) -> None:
    for batch in batches:
        encoder(batch)


def contenders(
    encoders: dict[str, Encoder], batchings: dict[int, list[Batch]]
) -> dict[str, Callable[[], object]]:
    """Each encoder over all inputs, at the batch size that was fastest on a sample from the middle."""
    largest, chosen = max(batchings), dict[str, Callable[[], object]]()
    for name, encoder in encoders.items():
        trials = {
            str(size): partial(run_all, encoder, batches[len(batches) // 2 :][: 2 * largest // size])
            for size, batches in batchings.items()
        }
        seconds = race(trials, rounds=2)
        size = min(seconds, key=seconds.__getitem__)
        chosen[f"{name}, batches of {size}"] = partial(run_all, encoder, batchings[int(size)])
    return chosen


def predict(train: Path, inputs: Path, backbone: str, folder: Path) -> dict[str, Callable[[], object]]:
    model = folder / "model.hedgerow"
    hedgerow("train", train, "-o", model, "--backbone", backbone)
    return {"hedgerow predict": partial(hedgerow, "predict", model, inputs, "--json")}


def race_text(data: Path, folder: Path) -> None:
    table = data / "text/emobank/train.csv"
    texts, sample = read_column(table, "text")[::STEP], folder / "texts.csv"
    with sample.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([text] for text in ["text", *texts])
    tokenizer = transformers.AutoTokenizer.from_pretrained(TEXT_MODEL)
    ids = sorted(tokenizer(texts).input_ids, key=len)
    batchings = {
        size: [
            dict(tokenizer.pad({"input_ids": ids[at : at + size]}, return_tensors="pt"))
            for at in range(0, len(ids), size)
        ]
        for size in (16, 32, 64)
    }
    others = contenders(peers(TEXT_MODEL, batchings[16][-1], folder), batchings)
    print_race(f"{len(texts):,} texts", race(predict(table, sample, TEXT_MODEL, folder) | others))


def race_images(data: Path, folder: Path) -> None:
    pictures = data / "images/flowers/train"
    paths, sample = sorted(pictures.glob("*/*"))[::STEP], folder / "pictures"
    sample.mkdir()
    for path in paths:
        shutil.copy(path, sample)
    scaled = [Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC) for path in paths]
    pixels = torch.from_numpy(np.stack(scaled) / np.float32(64) - 2).permute(0, 3, 1, 2).contiguous()
    batchings = {size: [{"pixel_values": batch} for batch in pixels.split(size)] for size in (1, 2, 4)}
    others = contenders(peers(IMAGE_MODEL, batchings[2][0], folder), batchings)
    print_race(f"{len(paths)} pictures", race(predict(pictures, sample, IMAGE_MODEL, folder) | others))


def main() -> None:
    data = data_folder()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    torch.set_num_threads(THREADS)
    for contest in (race_text, race_images):
        with tempfile.TemporaryDirectory() as folder:
            contest(data, Path(folder))


if __name__ == "__main__":
    main()
