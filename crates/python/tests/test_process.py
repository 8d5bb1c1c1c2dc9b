"""Life in a Python process: threads, signals, forks, progress and errors."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import IPython.display
import pytest

import hedgerow
from samples import blobs, reviews


@pytest.fixture(autouse=True)
def heeding_ctrl_c() -> Iterator[None]:
    """A shell starts background jobs, which this may be, with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_another_thread_runs_during_training_and_its_ctrl_c_stops_it(monkeypatch: pytest.MonkeyPatch) -> None:
    model, (texts, labels) = hedgerow.Classifier(backbone="none").fit(*reviews(30)), reviews(20_000)
    before, stages, begun = model.predict_proba(texts[:5]), [], threading.Event()

    def stage(job: object, name: str, steps: int) -> None:
        stages.append(name)
        begun.set()

    def interrupt() -> None:
        begun.wait()
        os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr("hedgerow._job.Job.stage", stage)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(texts, labels)
    assert stages == ["Encoding"]
    assert (model.predict_proba(texts[:5]) == before).all()


def test_the_gil_is_free_while_a_call_waits(tmp_path: Path) -> None:
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as threads:
        fitting = threads.submit(hedgerow.Classifier(backbone="none").fit, pipe)
        # Opening returns once the library has opened the other end, and is waiting to read.
        with pipe.open("w") as file:
            file.writelines(["text,label\n", *map("{},{}\n".format, *reviews(30))])
        assert len(fitting.result(60).classes_) == 3


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_predicts_and_trains(text_model: hedgerow.Classifier) -> None:
    texts, labels = reviews(300, seed=1)
    expected = text_model.predict_proba(texts)

    def child() -> None:
        assert (text_model.predict_proba(texts) == expected).all()
        assert hedgerow.Classifier(backbone="none").fit(texts[:60], labels[:60]).score(texts, labels) > 0.9

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


def test_threads_predict_while_another_teaches() -> None:
    (X, y), model = blobs(60, seed=1), hedgerow.Classifier().fit(*blobs(60))
    with ThreadPoolExecutor(4) as threads:
        lessons = [threads.submit(model.partial_fit, *blobs(9, seed)) for seed in range(2, 12)]
        assert min(threads.map(model.score, [X] * 40, [y] * 40)) > 0.9
    assert all(lesson.result() is model for lesson in lessons)
    assert model.info()["taught_examples"] == 90


def test_the_thread_count_does_not_change_the_model() -> None:
    texts, labels = reviews(330)
    one, three = (hedgerow.Classifier(backbone="none", epochs=2, n_jobs=n).fit(texts, labels) for n in (1, 3))
    assert (one.predict_proba(texts) == three.predict_proba(texts)).all()


def test_progress_goes_to_the_terminal_or_the_notebook(
    capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch
) -> None:
    hedgerow.Classifier().fit(*blobs(60))
    assert capsys.readouterr() == ("", "")
    hedgerow.Classifier(verbose=True).fit(*blobs(60))
    assert "Encoding" in capsys.readouterr().err

    shown: list[str] = []
    output = SimpleNamespace(update=lambda content, raw: shown.append(content["text/html"]))
    monkeypatch.setattr(IPython, "get_ipython", lambda: SimpleNamespace(kernel=None))
    monkeypatch.setattr(IPython.display, "display", lambda *_, **__: output)
    hedgerow.Classifier(verbose=True).fit(*blobs(60))
    assert shown[0].startswith("<progress")
    assert shown[-1] == ""


@pytest.mark.parametrize(
    ("parameters", "error", "cause"),
    [
        ({"method": "tree"}, hedgerow.UsageError, "blend, regional or idn"),
        ({"method": "regional"}, hedgerow.UsageError, 'method="blend"'),
        ({"read": {"windw": 3}}, hedgerow.UsageError, "windw"),
        ({"augment": "more"}, hedgerow.UsageError, "auto, sfgan or none"),
        ({"kind": "sound"}, hedgerow.UsageError, "sound"),
        ({"time_limit": -1}, hedgerow.UsageError, "time_limit"),
        ({"epochs": "many"}, TypeError, "epochs"),
    ],
)
def test_wrong_parameters_are_named(parameters: dict[str, Any], error: type[Exception], cause: str) -> None:
    with pytest.raises(error, match=cause) as raised:
        hedgerow.Classifier(**parameters).fit(*blobs(30))
    assert type(pickle.loads(pickle.dumps(raised.value))) is error


def test_ratings_cannot_be_balanced() -> None:
    with pytest.raises(hedgerow.UsageError, match="drop `balance`"):
        hedgerow.Regressor(balance=True).fit(*blobs(30))


def test_file_errors_have_their_types(text_model: hedgerow.Classifier, tmp_path: Path) -> None:
    with pytest.raises(hedgerow.FileError):
        hedgerow.load(tmp_path / "none")
    with pytest.raises(hedgerow.BackboneError):
        hedgerow.Classifier(backbone=tmp_path).fit(*reviews(9))
    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(hedgerow.ModelError):
        hedgerow.load(notes)
    with pytest.raises(hedgerow.HedgerowError):
        text_model.save(notes)
    assert notes.read_text() == "mine"


def test_the_command_has_its_exit_status_and_stops_at_ctrl_c(
    text_model: hedgerow.Classifier, tmp_path: Path
) -> None:
    command = [sys.executable, "-m", "hedgerow"]
    assert subprocess.run([*command, "train"], capture_output=True).returncode == 2
    text_model.save(tmp_path / "model")
    os.mkfifo(pipe := tmp_path / "pipe")
    with subprocess.Popen([*command, "predict", tmp_path / "model", pipe]) as process, pipe.open("w"):
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == -signal.SIGINT
