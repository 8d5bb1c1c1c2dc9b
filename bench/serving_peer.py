"""The peer in serving.py: FastAPI, ONNX Runtime and a linear head, set up by the PEER variable."""

import asyncio
import os

import numpy as np
import onnxruntime
import orjson
from fastapi import FastAPI, Response
from pydantic import BaseModel
from tokenizers import Tokenizer

SETTINGS = orjson.loads(os.environ["PEER"])
LABELS, BATCH = SETTINGS["labels"], SETTINGS["batch"]
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = SETTINGS["threads"]
session = onnxruntime.InferenceSession(SETTINGS["encoder"], options)
tokenizer = Tokenizer.from_file(SETTINGS["tokenizer"])
tokenizer.no_padding()
# The head's values make no difference to its speed.
head = np.random.default_rng(0).standard_normal((384, len(LABELS)), dtype=np.float32)
waiting: list[tuple[list[int], asyncio.Future[bytes]]] = []
app = FastAPI()


class Request(BaseModel):
    inputs: str


def answers(texts: list[list[int]]) -> list[bytes]:
    longest = max(map(len, texts))
    ids = np.array([text + [0] * (longest - len(text)) for text in texts], dtype=np.int64)
    mask = (ids > 0).astype(np.int64)
    states = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
    pooled = (mask[:, None].astype(np.float32) @ states)[:, 0]
    weights = np.exp(pooled / np.linalg.norm(pooled, axis=1, keepdims=True) @ head)
    scores = weights / weights.sum(axis=1, keepdims=True)
    return [
        orjson.dumps([{"label": LABELS[at], "score": row[at]} for at in order])
        for row, order in zip(scores.tolist(), np.argsort(-scores).tolist(), strict=True)
    ]


def answer_waiting() -> None:
    """Batches texts of like length, so that little is padding."""
    waiting.sort(key=lambda entry: len(entry[0]))
    for start in range(0, len(waiting), BATCH):
        texts, futures = zip(*waiting[start : start + BATCH], strict=True)
        for future, answer in zip(futures, answers(list(texts)), strict=True):
            future.set_result(answer)
    waiting.clear()


# Inference runs on the event loop, which saves the hand-over to FastAPI's thread pool.
@app.post("/predict")
async def predict(request: Request) -> Response:
    ids, loop = tokenizer.encode(request.inputs).ids, asyncio.get_running_loop()
    if BATCH == 1:
        return Response(answers([ids])[0], media_type="application/json")
    if not waiting:
        loop.call_soon(answer_waiting)
    waiting.append((ids, future := loop.create_future()))
    return Response(await future, media_type="application/json")
