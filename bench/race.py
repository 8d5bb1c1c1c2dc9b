"""Every command, kind of input and preset at three sizes, through each interface, beside the fastest peer.

Each case goes into race.csv as soon as it ends, in place of its earlier lines. HEDGEROW_BENCH_ONLY takes a
pattern such as "text (fast|default) 2000$", to run some cases alone. bench/README.md has the method.
"""

import base64
import http.client
import json
import re
import sys
import tempfile
from pathlib import Path

import hedgerow as package

from common import is_wanted, measure, print_table, programs, timed
from load import serving
from race_inputs import USUAL, Rows, make
from race_peers import FOLDS, race_peer
from race_results import COLUMNS, RESULTS, Result, update

# Vectors have no encoder, and so the same model under every preset.
PRESETS = {kind: ["default"] if kind == "vector" else ["fast", "default", "best"] for kind in USUAL}
# Unless it is told otherwise, the best preset spends minutes on fine-tuning.
TUNING_SECONDS = 30
EXPLAINED = 5
REQUEST_ROWS = 50

Seconds = dict[str, float]


def has_large_encoder(kind: str, preset: str) -> bool:
    return preset == "best" and kind in ("text", "image")


def time_limit(kind: str, preset: str, train: Rows) -> int | None:
    """Only where there are examples enough to fine-tune."""
    return TUNING_SECONDS if has_large_encoder(kind, preset) and len(train.labels) >= 300 else None


def commands(
    kind: str, preset: str, rows: tuple[Rows, Rows, Rows], model: Path
) -> tuple[Seconds, Seconds, float]:
    """The seconds and the peak megabytes of each command from start to exit, and the accuracy."""
    (train, test, more), encoding = rows, ["--preset", preset, "--kind", kind]
    limit = time_limit(kind, preset, train)
    training = encoding + (["--time-limit", str(limit)] if limit else [])
    few = test.file.with_name("few.csv")
    few.write_text("".join(test.file.read_text().splitlines(keepends=True)[: 1 + EXPLAINED]))
    jobs: dict[str, list[object]] = {
        "train": [train.file, "-o", model, *training],
        "predict": [model, test.file],
        "evaluate": [model, test.file, "--json"],
        "watch": [model, test.file],
        "crossval": [train.file, "--folds", FOLDS, *training],
        "audit": [train.file, *encoding],
        "learn": [model, more.file, "-o", model.with_name("taught")],
        "explain": [model, few],
        "info": [model],
    }
    runs = {name: measure(name, *arguments) for name, arguments in jobs.items()}
    accuracy = json.loads(runs["evaluate"].output)["accuracy"]
    return {n: it.seconds for n, it in runs.items()}, {n: it.megabytes for n, it in runs.items()}, accuracy


def through_python(kind: str, preset: str, train: Rows, test: Rows, more: Rows) -> Seconds:
    limit = time_limit(kind, preset, train)
    model = package.Classifier(kind=kind, preset=preset, time_limit=limit, verbose=False)
    return {
        "train": timed(lambda: model.fit(train.inputs, train.labels))[1],
        "predict": timed(lambda: model.predict(test.inputs))[1],
        "learn": timed(lambda: model.partial_fit(more.inputs, more.labels))[1],
    }


def through_http(kind: str, test: Rows, model: Path) -> Seconds:
    """One client sends the rows in small batches, each when the last is answered."""
    inputs = test.inputs if kind in ("text", "image") else test.inputs.tolist()
    if kind == "image":
        inputs = [base64.b64encode(Path(path).read_bytes()).decode() for path in inputs]
    bodies = [
        json.dumps({"inputs": inputs[at : at + REQUEST_ROWS]}) for at in range(0, len(inputs), REQUEST_ROWS)
    ]
    with serving(programs() / "hedgerow", "serve", model) as server:
        connection = http.client.HTTPConnection("127.0.0.1", server.port)

        def send(body: str) -> None:
            connection.request("POST", "/predict", body.encode(), {"Content-Type": "application/json"})
            response = connection.getresponse()
            if (answer := response.read()) and response.status != 200:
                sys.exit(answer.decode())

        return {"predict": timed(lambda: list(map(send, bodies)))[1]}


def race_case(kind: str, preset: str, size: int, folder: Path) -> list[Result]:
    """Each job through each interface that has it."""
    parts = {
        "train": slice(size),
        "test": slice(size, 2 * size),
        "more": slice(2 * size, 2 * size + size // 10),
    }
    train, test, more = (make(kind, part, folder / f"{name}.csv") for name, part in parts.items())
    model = folder / "model"
    command_seconds, megabytes, accuracy = commands(kind, preset, (train, test, more), model)
    interfaces = {
        "command": command_seconds,
        "python": through_python(kind, preset, train, test, more),
        "http": through_http(kind, test, model),
    }
    peer, peer_accuracy = race_peer(kind, preset, (train, test, more), folder)

    results = {}
    for interface, jobs in interfaces.items():
        for job, seconds in jobs.items():
            results[interface, job] = Result(
                kind=kind,
                preset=preset,
                rows=size,
                job=job,
                interface=interface,
                seconds=seconds,
                peer_seconds=peer.get(job),
                speedup=peer[job] / seconds if job in peer else None,
                peak_mb=round(megabytes[job]) if interface == "command" else None,
            )
    results["command", "evaluate"].accuracy = 100 * accuracy
    results["command", "evaluate"].peer_accuracy = 100 * peer_accuracy
    if has_large_encoder(kind, preset):
        info = json.loads(measure("info", model, "--json").output)
        results["command", "train"].encoder = re.sub(r"\S+/", "", info["encoder"])
    return list(results.values())


def main(folder: Path) -> None:
    for kind, presets in PRESETS.items():
        for preset in presets:
            sizes = [100, USUAL[kind]] + ([] if has_large_encoder(kind, preset) else [10 * USUAL[kind]])
            for size in sizes:
                if is_wanted(f"{kind} {preset} {size}"):
                    results = race_case(kind, preset, size, folder)
                    print_table(COLUMNS, [result.cells() for result in results])
                    update(RESULTS, results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
