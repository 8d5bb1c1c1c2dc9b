"""`hedgerow serve` against FastAPI with ONNX Runtime, on Banking77 with all-MiniLM-L6-v2.

The peer runs on uvloop, with the encoder's attention fused and only a linear head. hedgerow serves a whole
default model, whose encoder is about half of the work for a lone request.
"""

import contextlib
import json
import os
import sys
import tempfile
from pathlib import Path

import onnx
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model

from common import ROOT, THREADS, data_folder, hedgerow, print_table, programs, read_column
from load import Server, Speed, measure, request_bodies, serving

EXPORT = "Xenova/all-MiniLM-L6-v2"
ROUNDS, SECONDS = 2, 2
# For each number of connections, the peer's workers, threads in each, and batch size.
LAYOUTS = {1: [(1, THREADS, 1), (1, 1, 1)], 32: [(THREADS, 1, 1), (THREADS, 1, 4)]}


def encoders(folder: Path) -> dict[str, Path]:
    """The encoder with its attention and normalisation fused, in two precisions."""
    exact, rounded = folder / "f32.onnx", folder / "int8.onnx"
    optimize_model(hf_hub_download(EXPORT, "onnx/model.onnx"), opt_level=0).save_model_to_file(str(exact))
    hints = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    kinds = ["MatMul", "Attention"]
    quantize_dynamic(exact, rounded, kinds, weight_type=QuantType.QInt8, extra_options=hints)
    return {"f32": exact, "int8": rounded}


def peer(workers: int, **settings: object) -> contextlib.AbstractContextManager[Server]:
    command = [sys.executable, "-m", "uvicorn", "serving_peer:app", "--app-dir", ROOT / "bench"]
    options = ["--workers", workers, "--log-level", "warning", "--no-access-log"]
    variables = {"PEER": json.dumps(settings), "OPENBLAS_NUM_THREADS": "1"}
    return serving(*command, *options, env={**os.environ, **variables})


def compare(servers: dict[str, Server], bodies: list[str], connections: int, folder: Path) -> None:
    """The servers take turns, and each keeps its best rate and best p99, so a cold start costs nothing."""
    runs: dict[str, list[Speed]] = {name: [] for name in servers}
    for _ in range(ROUNDS):
        for name, server in servers.items():
            runs[name].append(measure(server, bodies, connections, SECONDS, folder))
    rates = {name: max(speed.requests_a_second for speed in speeds) for name, speeds in runs.items()}
    rows = [
        (
            name,
            f"{rate:,.0f}",
            f"{min(it.p99_ms for it in runs[name]):.1f}",
            f"{rates['hedgerow'] / rate:.2f}",
        )
        for name, rate in rates.items()
    ]
    print_table([f"Connections: {connections}", "Requests a second", "p99, ms", "hedgerow's lead"], rows)


def main(folder: Path) -> None:
    data, model = data_folder() / "text/banking77", folder / "model"
    hedgerow("train", data / "train.csv", "-o", model)
    bodies, files = request_bodies(data / "test.csv"), encoders(folder)
    labels = sorted(set(read_column(data / "test.csv", "label")))
    shared = {"labels": labels, "tokenizer": hf_hub_download(EXPORT, "tokenizer.json")}
    for connections, layouts in LAYOUTS.items():
        with contextlib.ExitStack() as stack:
            servers = {"hedgerow": stack.enter_context(serving(programs() / "hedgerow", "serve", model))}
            for precision, file in files.items():
                for workers, threads, batch in layouts:
                    name = f"FastAPI, {precision}, {workers} x {threads} threads, batch {batch}"
                    server = peer(workers, encoder=str(file), threads=threads, batch=batch, **shared)
                    servers[name] = stack.enter_context(server)
            compare(servers, bodies, connections, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
