"""One call into the library: its threads, its progress bar and its notes."""

import html
import logging
import os
import sys
import time
from typing import Any, Self

from ._errors import UsageError

_LOG = logging.getLogger("hedgerow")
# A call that is over within this many seconds shows no bar.
_PATIENCE = 0.5
_BAR_WIDTH = 28


class Job:
    """Receives a call's progress on the calling thread. Leaving its `with` block removes the bar."""

    def __init__(self, n_jobs: int | None = None, verbose: bool | None = None) -> None:
        self.threads = _threads(n_jobs)
        self.notes: list[str] = []
        self._verbose = verbose
        self._start = time.monotonic()
        self._name, self._steps, self._done = "", 0, 0
        self._bar: _NotebookBar | _TerminalBar | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.clear()

    def stage(self, name: str, steps: int) -> None:
        self._name, self._steps, self._done = name, steps, 0
        self.advance(0)

    def advance(self, steps: int) -> None:
        self._done += steps
        if not self._verbose and (self._verbose is not None or time.monotonic() - self._start < _PATIENCE):
            return
        if not self._bar:
            if _in_notebook():
                self._bar = _NotebookBar()
            elif self._verbose or (sys.stderr is not None and sys.stderr.isatty()):
                self._bar = _TerminalBar()
            else:
                return
        self._bar.draw(self._name, min(self._done / max(self._steps, 1), 1.0))

    def note(self, note: str) -> None:
        if isinstance(self._bar, _TerminalBar):
            self._bar.clear()
        note = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in note)
        self.notes.append(note)
        _LOG.log(logging.WARNING if self._verbose is None or self._verbose else logging.INFO, "%s", note)


def _threads(n_jobs: int | None) -> int:
    """The size of the pool, with 0 for one thread per core."""
    if n_jobs is None:
        # joblib and Spark set this in their workers, to each one's share of the cores.
        share = "" if "RAYON_NUM_THREADS" in os.environ else os.environ.get("OMP_NUM_THREADS", "")
        return int(share) if share.isdecimal() else 0
    if n_jobs == 0:
        raise UsageError("n_jobs must not be 0\nhelp: pass None or -1 for all cores")
    return n_jobs if n_jobs > 0 else max((os.cpu_count() or 1) + 1 + n_jobs, 1)


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class _TerminalBar:
    def __init__(self) -> None:
        self._shown = ""

    def draw(self, name: str, share: float) -> None:
        line = f"{name:32} [{'#' * round(share * _BAR_WIDTH):{_BAR_WIDTH}}] {share:4.0%}"
        if line != self._shown:
            print(f"\r{line:{len(self._shown)}}", end="", file=sys.stderr, flush=True)
            self._shown = line

    def clear(self) -> None:
        print(f"\r{'':{len(self._shown)}}\r", end="", file=sys.stderr, flush=True)
        self._shown = ""


class _NotebookBar:
    """Plain HTML in one output that is updated, which needs no widget extension."""

    def __init__(self) -> None:
        from IPython.display import display

        self._output: Any = display({"text/plain": ""}, raw=True, display_id=True)

    def draw(self, name: str, share: float) -> None:
        text = f"{name} {share:.0%}"
        markup = f'<progress value="{share:.3f}"></progress> {html.escape(text)}'
        self._output.update({"text/html": markup, "text/plain": text}, raw=True)

    def clear(self) -> None:
        self._output.update({"text/html": "", "text/plain": ""}, raw=True)
