"""The trend of UK house prices over the next quarter from the last four, beside two rules of thumb."""

import json
import sys
from itertools import pairwise
from statistics import mean, mode

from common import data_folder, hedgerow, print_table, read_column

WINDOW = 4
FOLDS = 10
FLAT_PERCENT = 1


def trend(now: float, then: float) -> str:
    if abs(then - now) * 100 <= FLAT_PERCENT * now:
        return "flat"
    return "increase" if then > now else "decrease"


def figures(truth: list[str], answers: list[str]) -> tuple[float, float]:
    """Accuracy and macro-F1."""
    pairs = list(zip(truth, answers, strict=True))
    scores = [2 * pairs.count((k, k)) / (truth.count(k) + answers.count(k)) for k in set(truth)]
    return mean(a == b for a, b in pairs), mean(scores)


def main() -> None:
    table = data_folder() / "series/uk_house_prices/quarterly.csv"
    options = f"--window {WINDOW} --horizon 1 --flat {FLAT_PERCENT} --time date --folds {FOLDS} --json"
    ours = json.loads(hedgerow("crossval", table, *options.split()))["pooled"]

    trends = [trend(*pair) for pair in pairwise(map(float, read_column(table, "price")))]
    labels, latest = trends[WINDOW - 1 :], trends[WINDOW - 2 : -1]
    edges = [len(labels) * fold // (FOLDS + 1) for fold in range(1, FOLDS + 2)]
    truth = labels[edges[0] :]
    if any(truth.count(it["name"]) != it["support"] for it in ours["classes"]):
        sys.exit("the rules of thumb are not being scored on the windows that hedgerow was")
    commonest_so_far = [mode(labels[:start]) for start, end in pairwise(edges) for _ in range(start, end)]
    results = {
        "hedgerow": (ours["accuracy"], ours["macro_f1"]),
        "Always the commonest class so far": figures(truth, commonest_so_far),
        "Always the commonest class, with hindsight": figures(truth, [mode(truth)] * len(truth)),
        "Same as last time": figures(truth, latest[edges[0] :]),
    }
    rows = [(name, f"{100 * right:.1f}", f"{100 * f1:.1f}") for name, (right, f1) in results.items()]
    print_table([f"{len(truth)} quarters, forward in time", "Accuracy", "Macro-F1"], rows)


if __name__ == "__main__":
    main()
