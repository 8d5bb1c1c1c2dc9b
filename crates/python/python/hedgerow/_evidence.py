"""Explanations that draw themselves in a notebook, and the watcher of a stream."""

import json
from typing import TYPE_CHECKING, Any

from . import _native

if TYPE_CHECKING:
    from ._estimator import Estimator


class Explanation(dict[str, Any]):
    """A prediction with its evidence: a line of `hedgerow explain --json`, with labels in their own type.

    `explanation["regions"]` are the parts of the input that mattered, greatest weight first, and
    `explanation["neighbours"]` the stored examples that weighed most.
    """

    html: str
    """The evidence as a fragment of HTML that needs no other file."""
    summary: str
    """The answer in a few words, such as `refund 93%`."""

    def _repr_html_(self) -> str:
        return self.html


class Explanations(list[Explanation]):
    """An explanation for each input."""

    def _repr_html_(self) -> str:
        return "<hr>".join(explanation.html for explanation in self)


class Watcher:
    """Follows one stream, and raises one alarm for each shift in it. An estimator's `watch` starts one."""

    def __init__(self, estimator: "Estimator", adapt: bool, delay: int | None) -> None:
        self._estimator = estimator
        with estimator._job() as job:
            self._watcher = _native.Watcher(estimator._fitted(), adapt, delay, job)

    def observe(self, X: Any, y: Any = None) -> list[dict[str, Any]]:
        """Takes the next rows, with their targets if those are known, and gives the alarms that they raise.

        Each is a line of `hedgerow watch --json`: `row` is where it fired and `began` where the shift most
        likely began, counted from 1 over all calls. How the stream is cut into calls makes no difference.
        """
        reader = self._estimator._reader()
        data = reader.inputs(X) if y is None else reader.paired(X, reader.targets(y))
        with self._estimator._learning() as job:
            return list(json.loads(self._watcher.observe(data, job)))

    def finish(self) -> dict[str, Any]:
        """Ends the stream, learning any rows that still wait, and gives its summary."""
        with self._estimator._learning() as job:
            return dict(json.loads(self._watcher.finish(job)))
