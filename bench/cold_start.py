"""One prediction from a new process, against a Python script that embeds one text with sentence-transformers.

Both sides find their files in the operating system's cache, and neither touches the network.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from common import data_folder, hedgerow, print_race, race, run

CASES = {
    "sentence-transformers/all-MiniLM-L6-v2": ("text/sib200/eng", "The match ended in a draw."),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "text/sib200/deu",
        "Das Spiel endete remis.",
    ),
}
SCRIPT = "import sys, sentence_transformers as s; s.SentenceTransformer(sys.argv[1]).encode(sys.argv[2])"


def main() -> None:
    data = data_folder()
    for backbone, (folder, text) in CASES.items():
        peer = partial(run, sys.executable, "-c", SCRIPT, backbone, text)
        peer()  # Downloads whatever the cache lacks.
        with tempfile.TemporaryDirectory() as scratch:
            model = Path(scratch, "model.hedgerow")
            hedgerow("train", data / folder / "train.csv", "-o", model, "--backbone", backbone)
            contenders = {
                "hedgerow predict": partial(hedgerow, "predict", model, "--text", text, "--json"),
                "sentence-transformers": partial(peer, env={"HF_HUB_OFFLINE": "1"}),
            }
            print_race(backbone.split("/")[1], race(contenders))


if __name__ == "__main__":
    main()
