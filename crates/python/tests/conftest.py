"""Fixtures. The script `test` in the folder above sets the two variables that are read here."""

import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

import hedgerow
from samples import reviews


@pytest.fixture(scope="session")
def backbones() -> Path:
    return Path(os.environ["HEDGEROW_TEST_BACKBONES"])


@pytest.fixture(scope="session")
def binary() -> str:
    """The command as cargo builds it, with no Python in it."""
    return os.environ["HEDGEROW_TEST_BINARY"]


@pytest.fixture(scope="session")
def command(binary: str) -> Callable[..., list[Any]]:
    """Runs the command, and gives its lines of JSON."""

    def run(*words: object) -> list[Any]:
        result = subprocess.run([binary, "--json", *map(str, words)], capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    return run


@pytest.fixture(scope="session")
def text_model(backbones: Path) -> hedgerow.Classifier:
    """Trained on enough examples to have every branch. Tests must not change it."""
    return hedgerow.Classifier(backbone=backbones / "text", epochs=2).fit(*reviews(330))
