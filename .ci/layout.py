"""Fails if a crate's top-level modules import each other in a cycle, or the core has a dependency that it
must not have."""

import graphlib
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

LIBRARIES = ["nn", "core", "read", "hedgerow"]
# What C code and network clients bring with them. The core must build for any target, WebAssembly too.
BARRED_FROM_CORE = {"cc", "cmake", "http", "socket2"}


def expand(tree: str) -> Iterator[list[str]]:
    """The paths in the tree of a `use`: `a::{b, c::d}` has `a::b` and `a::c::d`."""
    prefixes: list[list[str]] = [[]]
    path: list[str] = []
    for token in re.findall(r"\w+|[{},]", tree + ","):
        if token == "{":
            prefixes.append(prefixes[-1] + path)
        elif token not in ",}":
            path.append(token)
            continue
        elif path:
            yield prefixes[-1] + path
        if token == "}":
            prefixes.pop()
        path = []


def paths(file: Path) -> Iterator[list[str]]:
    """The paths that a file names, outside its comments and tests."""
    code = re.sub(r"//.*", "", file.read_text().split("#[cfg(test)]\nmod tests {")[0])
    for tree in re.findall(r"^ *(?:pub\S* )?use ([^;]+);", code, flags=re.MULTILINE):
        yield from expand(tree)
    for path in re.findall(r"\b(?:crate|super)(?:::\w+)+", code):
        yield path.split("::")


def imports(source: Path) -> dict[str, set[str]]:
    """For each top-level module, the others that it uses, directly or through a name at the crate's root."""
    modules = {entry.stem for entry in source.iterdir()} - {"lib"}
    homes = {name: name for name in modules}
    for path in paths(source / "lib.rs"):
        home = path[1] if path[0] in ("crate", "self") else path[0]
        if home in modules:
            homes.setdefault(path[-1], home)
    graph: dict[str, set[str]] = {name: set() for name in modules}
    for file in source.rglob("*.rs"):
        place = [part for part in file.relative_to(source).with_suffix("").parts if part != "mod"]
        if place == ["lib"] or place[-1].endswith(("tests", "fixtures")):
            continue
        for path in paths(file):
            for root in (["crate"], ["super"] * len(place)):
                if path[: len(root)] == root and len(path) > len(root):
                    graph[place[0]] |= {homes.get(path[len(root)], place[0])} - {place[0]}
    return graph


def faults(root: Path) -> Iterator[str]:
    for crate in LIBRARIES:
        try:
            graphlib.TopologicalSorter(imports(root / "crates" / crate / "src")).prepare()
        except graphlib.CycleError as error:
            yield f"crates/{crate} has a cycle of imports: {' -> '.join(reversed(error.args[1]))}"
    command = ["cargo", "tree", "--locked", "--package=hedgerow-core", "--edges=no-dev", "--prefix=none"]
    tree = subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout
    for name in sorted(BARRED_FROM_CORE & {line.split()[0] for line in tree.splitlines()}):
        yield f"hedgerow-core depends on {name}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).parent.parent)) or None)
