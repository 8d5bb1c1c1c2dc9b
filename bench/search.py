"""Neighbour search against FAISS, at 10,000 and at a million vectors.

Each finds the ten nearest of 3,000 queries, in one batch, among MiniLM vectors of Banking77. The million are
made by mixing real vectors three at a time; there, HNSW and product quantisation are not tried. hedgerow
searches its 8-bit vectors. A model asks three cells, and the published figure is of eight, for a like recall.
"""

import json
import tempfile
from functools import partial
from pathlib import Path
from typing import TypeAlias

import faiss
import numpy as np
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer

from common import THREADS, data_folder, example, print_table, race, read_column

Vectors: TypeAlias = NDArray[np.float32]
K = 10
QUERIES = 3000


def blends(vectors: Vectors, count: int, seed: int) -> Vectors:
    """Many distinct vectors with the clusters of a few real ones: each leans towards two others."""
    random = np.random.default_rng(seed)
    mixed = vectors[random.integers(len(vectors), size=count)]
    for _ in range(2):
        mixed += 0.4 * vectors[random.integers(len(vectors), size=count)]
    faiss.normalize_L2(mixed)
    return mixed


def compare(keys: Vectors, queries: Vectors, probes: list[int], scratch: Path) -> None:
    """Prints each contender's recall of the ten nearest, and its speed."""
    width = keys.shape[1]
    flat = faiss.IndexFlatL2(width)
    flat.add(keys)
    truth = flat.search(queries, K)[1]
    rows = []

    def report(name: str, found: list[list[int]], seconds: float) -> None:
        recall = np.mean(
            [len(set(ours[:K]) & set(true)) / K for ours, true in zip(found, truth, strict=True)]
        )
        rows.append((name, f"{recall:.3f}", f"{len(queries) / seconds:,.0f}"))

    def try_faiss(name: str, index: faiss.Index, rounds: int = 3) -> None:
        seconds = race({name: partial(index.search, queries, K)}, rounds)[name]
        report(name, index.search(queries, K)[1].tolist(), seconds)

    keys.tofile(scratch / "keys")
    queries.tofile(scratch / "queries")
    lines = example("search_speed", scratch / "keys", scratch / "queries", width, *probes).splitlines()
    for count, result in zip(probes, map(json.loads, lines), strict=True):
        report(f"hedgerow, {count} cells asked", result["found"], result["seconds"])
    if len(probes) == 1:
        try_faiss("FAISS flat", flat)
        graph = faiss.IndexHNSWFlat(width, 32)
        graph.add(keys)
        for breadth in (16, 64):
            graph.hnsw.efSearch = breadth
            try_faiss(f"FAISS HNSW32, efSearch {breadth}", graph)
    else:
        lists = faiss.index_factory(width, "IVF2048,SQ8")
        lists.cp.niter = 8
        lists.train(keys[:100_000])
        lists.add(keys)
        for lists.nprobe in (2, 8, 32):
            try_faiss(f"FAISS IVF2048,SQ8, {lists.nprobe} lists", lists, 1)
    print_table([f"{len(keys):,} vectors", "Recall", "Queries a second"], rows)


def main() -> None:
    faiss.omp_set_num_threads(THREADS)
    folder = data_folder() / "text/banking77"
    encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    keys, queries = (encoder.encode(read_column(folder / name, "text")) for name in ("train.csv", "test.csv"))
    with tempfile.TemporaryDirectory() as scratch:
        compare(keys[:10_000], queries[:QUERIES], [1], Path(scratch))
        compare(blends(keys, 1_000_000, 0), blends(queries, QUERIES, 1), [1, 3, 8], Path(scratch))


if __name__ == "__main__":
    main()
