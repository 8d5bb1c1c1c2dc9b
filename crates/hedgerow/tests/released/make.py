"""Saves the models in `models/` with the binary of the first release, and records its answers.

python make.py BINARY [NAME…]

It needs numpy and Pillow, and leaves a model that exists as it is.
"""

import json
import shutil
import struct
import subprocess
import sys
import tempfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import made_up
import numpy as np
from made_up import Row, Source

HERE = Path(__file__).resolve().parent
# The tiny checkpoint that stands in for each automatic backbone.
HUB = {
    "sentence-transformers/all-MiniLM-L6-v2": "bert",
    "FacebookAI/roberta-base": "roberta",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "bert",
    "FacebookAI/xlm-roberta-base": "roberta",
    "tiny/xlm-roberta": "xlm-roberta",
    "tiny/vit": "vit",
    "facebook/dinov2-small": "dinov2",
    "facebook/dinov2-base": "vit",
}
# The blend drops a branch that earns no weight, so seeds are tried until a model has what it is there for.
SEEDS = 30
INPUTS = 9
NEW_CLASS = "yew"


@dataclass
class Case:
    name: str
    rows: int
    columns: list[Source]
    options: str
    # Keys that the file's header must have, with a value other than null. `-Regional` bars that large branch.
    holds: str
    # "learn", "journal", "forget", or "keep" to keep a few training rows.
    afterwards: str = ""


def cases() -> list[Case]:
    m = made_up
    text = m.short_text
    fast = "--preset fast"
    best = "--preset best --epochs 2"
    none = "--backbone none"
    xlmr = "--backbone tiny/xlm-roberta"
    words = "--word-vectors words.txt"
    idn = "--method idn"
    regional = "--method regional --no-attention"
    several = "--label-separator ;"
    rated = "--target height --target girth"
    series = "--preset fast --kind series"
    letters = "--input subject --input body --group author --depth 2"
    trend = "--window 8 --horizon 1 --flat 3 --target price --input price --input mood --date-order dmy"
    return [
        Case("text-blend", 700, [m.letter, m.classes], letters, "Regional Lexical Ngrams attention"),
        Case("text-best-pair", 320, [text, m.labels], f"{best} {several}", "Pair Tuned Regional"),
        Case("text-best", 320, [text, m.ratings], f"{best} {rated} {xlmr}", "Tuned unigram -Regional"),
        Case("text-fast", 320, [text, m.labels_or_none], fast, "Table Grams Windows shortcut"),
        Case("text-fast-taught", 320, [text, m.classes], f"{fast} {xlmr}", "Windows unigram", "learn"),
        Case("text-fast-journal", 320, [text, m.classes], fast, "Grams Windows shortcut", "journal"),
        Case("text-hashed-regional", 36, [text, m.classes], f"{none} {regional}", "Hashes Learned"),
        Case("text-word-vectors-idn", 90, [text, m.classes], f"{words} {idn}", "WordVectors Idn"),
        Case("image-best-pair", 320, [m.picture, m.classes], f"{best} --image-size 24", "Pair Tuned"),
        Case("image-grey-idn", 60, [m.grey_picture, m.classes], f"{none} {idn}", "Pixels Idn"),
        Case("image-rgb-regional", 60, [m.picture, m.ratings], f"{none} {rated} {regional}", "Pixels"),
        Case("image-fast-taught", 60, [m.picture, m.classes], f"{fast} --balance", "Image", "learn"),
        Case("series-trend", 70, [m.prices], f"{fast} {trend}", "knee windows trend time"),
        Case("series-idn", 30, [m.series, m.labels], f"{series} {several} {idn} --solver admm", "Idn"),
        Case("series-regional", 30, [m.series, m.classes], f"{series} {regional}", "Series Regional", "keep"),
        Case("vector-cells", 16_400, [m.vector, m.classes], "--kind vector", "Vector"),
        Case("vector-projected", 1500, [m.wide_vector, m.classes], "--kind vector", "projection", "forget"),
        Case("vector-idn", 60, [m.vector, m.ratings], f"{rated} --kind vector {idn}", "Idn Margins"),
        Case("vector-one-class", 40, [m.vector, m.one_class], "--kind vector", "Vector", "keep"),
        Case("masks-backbone", 6, [], "--image-size 48", "backbone Kernel"),
        Case("masks-backbone-idn", 6, [], "--backbone tiny/vit --image-size 48 --method idn", "backbone Idn"),
        Case("masks-plain-blurred", 1, [], f"{none} --image-size 56", "Kernel"),
        Case("masks-plain-idn", 6, [], f"{none} --image-size 56 --method idn", "Idn"),
    ]


def keys(value: Any) -> set[str]:
    if isinstance(value, dict):
        return {key for key, inner in value.items() if inner is not None}.union(*map(keys, value.values()))
    return set().union(*map(keys, value)) if isinstance(value, list) else set()


def header(model: Path) -> Any:
    content = model.read_bytes()
    (length,) = struct.unpack_from("<Q", content)
    return json.loads(json.loads(content[8 : 8 + length])["__metadata__"]["hedgerow"])


class Maker:
    """Makes one case with one seed, in `scratch/out`."""

    def __init__(self, binary: Path, case: Case, seed: int, scratch: Path) -> None:
        self.binary = binary
        self.case = case
        self.seed = seed
        self.scratch = scratch
        self.rng = np.random.default_rng(seed)
        self.out = scratch / "out"
        self.model = self.out / "model.hedgerow"
        self.environment = {"HF_HUB_CACHE": str(scratch / "hub"), "HF_HUB_OFFLINE": "1"}
        self.out.mkdir()
        made_up.word_vectors(self.rng, scratch / "words.txt")
        for name, checkpoint in HUB.items():
            repository = scratch / "hub" / f"models--{name.replace('/', '--')}"
            shutil.copytree(HERE.parent / "backbones" / checkpoint, repository / "snapshots/tiny")
            (repository / "refs").mkdir()
            (repository / "refs/main").write_text("tiny")

    def run(self, *arguments: object, portable: bool = False) -> str:
        environment = self.environment | {"HEDGEROW_PORTABLE": str(int(portable))}
        command = [str(self.binary), *map(str, arguments), "--json"]
        done = subprocess.run(command, cwd=self.scratch, env=environment, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"{self.case.name}: {done.stderr}")
        return done.stdout

    def rows(self, numbers: range, folder: Path) -> list[Row]:
        sources = self.case.columns
        return [
            {key: cell for it in sources for key, cell in it(self.rng, row, folder).items()}
            for row in numbers
        ]

    def train(self, data: Path) -> bool:
        self.run("train", data, "-o", self.model, "--seed", self.seed, *self.case.options.split())
        present = keys(header(self.model))
        unmet = [
            key for key in self.case.holds.split() if (key.lstrip("-") in present) == key.startswith("-")
        ]
        if unmet:
            print(f"{self.case.name}: seed {self.seed} fails {unmet}", flush=True)
        return not unmet

    def make_segmenter(self) -> bool:
        suffix = "jpg" if "blurred" in self.case.name else "png"
        if not self.train(made_up.masks(self.rng, self.scratch / "data", self.case.rows, suffix)):
            return False
        shutil.copy(
            made_up.masks(self.rng, self.scratch / "later", 1, suffix) / "images/0.png",
            self.out / "input.png",
        )
        for name, portable in [("mask.png", False), ("mask-portable.png", True)]:
            line = self.run("predict", self.model, self.out / "input.png", "-o", name[:-4], portable=portable)
            shutil.move(self.scratch / json.loads(line)["mask"], self.out / name)
        return True

    def make_predictor(self) -> bool:
        count = self.case.rows
        training = self.rows(range(count), self.scratch)
        if not self.train(made_up.write(self.scratch / "train.csv", training)):
            return False
        is_recording = "--window" in self.case.options
        later = self.rows(
            range(count - 16, count) if is_recording else range(count, count + INPUTS), self.out
        )
        if self.case.afterwards == "forget":
            self.run(
                "learn", self.model, made_up.write(self.scratch / "forget.csv", training[60:]), "--forget"
            )
        elif self.case.afterwards == "keep":
            made_up.write(self.out / "trained.csv", training[:3])
        elif self.case.afterwards:
            later += self.teach(training[0])
        inputs = made_up.write(self.out / "inputs.csv", later)
        for name, portable in [("predictions.jsonl", False), ("predictions-portable.jsonl", True)]:
            (self.out / name).write_text(self.run("predict", self.model, inputs, portable=portable))
        return True

    def teach(self, trained_on: Row) -> list[Row]:
        """Teaches a correction, a new class and a new example, and returns their rows."""
        if "path" in trained_on:
            shutil.copy(self.scratch / str(trained_on["path"]), self.out)
        added, *strangers = self.rows(range(100_000, 100_004), self.out)
        for at, stranger in enumerate(strangers):
            stranger["label"] = NEW_CLASS
            if "text" in stranger:
                stranger["text"] = f"Zebras graze quietly by gate {at}"
        lessons = [[trained_on | {"label": made_up.CLASSES[1]}], strangers, [added]]
        rows = [row for lesson in lessons for row in lesson]
        taught = made_up.write(self.out / "taught.csv", rows)
        if self.case.afterwards == "journal":
            self.teach_server(lessons)
        else:
            learned = json.loads(self.run("learn", self.model, taught))
            assert learned["corrected"] == 1 and learned["new_classes"] == [NEW_CLASS], learned
        return rows

    def teach_server(self, lessons: list[list[Row]]) -> None:
        """Kills the server before it can fold its journal into the model."""
        command = [str(self.binary), "serve", str(self.model), "--learn", "--port", "0", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=self.environment) as server:
            try:
                assert server.stdout
                address = json.loads(server.stdout.readline())
                headers = {"Authorization": f"Bearer {address['token']}", "Content-Type": "application/json"}
                client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                for lesson in lessons:
                    body = {"examples": [{"input": row["text"], "label": row["label"]} for row in lesson]}
                    request = urllib.request.Request(
                        f"{address['url']}/learn", json.dumps(body).encode(), headers
                    )
                    client.open(request).close()
            finally:
                server.kill()

    def make(self) -> bool:
        if not (self.make_predictor() if self.case.columns else self.make_segmenter()):
            return False
        (self.out / "info.json").write_text(self.run("info", self.model))
        shutil.copytree(self.out, HERE / "models" / self.case.name, ignore=shutil.ignore_patterns(".*"))
        return True


def make(binary: Path, case: Case) -> None:
    for seed in range(SEEDS):
        with tempfile.TemporaryDirectory() as scratch:
            if Maker(binary, case, seed, Path(scratch)).make():
                return
    sys.exit(f"{case.name}: no seed gave a model with {case.holds}")


if __name__ == "__main__":
    binary, *names = sys.argv[1:]
    for case in cases():
        if case.name in (names or [case.name]) and not (HERE / "models" / case.name).exists():
            make(Path(binary).resolve(), case)
