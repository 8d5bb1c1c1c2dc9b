"""What the classifier and the regressor share."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from . import _native, _sklearn
from ._columns import column_names
from ._data import Data, Reader
from ._errors import DataError, HedgerowError
from ._evidence import Explanation, Explanations, Watcher
from ._job import Job
from ._labels import restore


class NotFittedError(HedgerowError, _sklearn.NotFittedError):
    """The estimator has no model yet."""


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(_sklearn.BaseEstimator):
    kind: Literal["text", "image", "series", "vector"] | None = None
    preset: Literal["fast", "default", "best"] = "default"
    method: Literal["blend", "regional", "idn"] = "blend"
    backbone: str | os.PathLike[str] = "auto"
    word_vectors: str | os.PathLike[str] | None = None
    image_size: int | None = None
    time_limit: float | None = None
    augment: Literal["auto", "sfgan", "none"] = "auto"
    balance: bool = False
    epochs: int | None = None
    depth: int | None = None
    attention: bool = True
    solver: Literal["adam", "admm"] | None = None
    read: Mapping[str, Any] | None = None
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None
    verbose: bool | None = None

    _TASKS: ClassVar[list[str]]

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        validation: tuple[Any, Any] | None = None,
    ) -> Self:
        """Trains a new model.

        Parameters
        ----------
        X
            Texts, pictures (paths, bytes, PIL images or arrays), series or rows of numbers, in a list, an
            array, or a pandas, Polars or Arrow column or frame. Or the path of a file or folder.
        y
            A target for each input; None or NaN skips one. Where `X` is a frame or a file, it may instead
            name the target column or columns, or be None to find them as the command does.
        sample_weight
            How much each example counts.
        groups
            Examples of one group, such as a speaker, stay on one side of the validation split.
        validation
            An `(X, y)` to validate on, in place of a part of the training data.
        """
        reader = self._training_reader()
        data = reader.labelled(X, y, sample_weight, groups)
        if data.weights and not any(data.weights):
            raise DataError("every sample_weight is zero")
        held_out = None if validation is None else reader.labelled(*validation)
        with self._job() as job:
            self._adopt(_native.Model.train(data, held_out, self._TASKS, self._settings(), job), job)
        if data.targets and data.source.form == "frame":
            self.feature_names_in_ = np.array(column_names(X), dtype=object)
            self.n_features_in_ = len(self.feature_names_in_)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Teaches the model more examples and corrections, or trains it if there is none yet.

        The encoder and the networks stay as the first call left them, so give that call plenty of data.
        Afterwards `learned_` has the JSON of `hedgerow learn`, with the score before and after.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        with self._learning() as job:
            learned = self._model.learn(self._checked(self._reader().labelled(X, y, sample_weight)), job)
        self.learned_: dict[str, Any] = json.loads(learned)
        return self

    def forget(self, X: Any) -> int:
        """Takes the examples with these inputs out of the neighbourhood, and says how many there were."""
        with self._job() as job:
            return self._fitted().forget(self._inputs(X), job)

    def predict_records(self, X: Any, *, min_confidence: float | None = None) -> list[dict[str, Any]]:
        """All that the model says of each input, as the lines of `hedgerow predict --json`.

        An input that cannot be read gets `{"id", "error"}` and the rest go on. With `min_confidence`, labels
        that score less are withheld, and so are all labels of an unfamiliar input.
        """
        with self._job() as job:
            predictions = self._fitted().predict(self._inputs(X), min_confidence, job)
        return [self._typed(record) for record in json.loads(predictions.to_json())]

    def familiarity(self, X: Any) -> NDArray[np.float32]:
        """The share of held-out training examples that look stranger than each input. Below 0.05 is odd."""
        return np.frombuffer(self._predict(X).familiarity(), np.float32)

    def evaluate(self, X: Any, y: Any = None) -> dict[str, Any]:
        """The figures of `hedgerow evaluate --json` on labelled data."""
        with self._job() as job:
            return dict(json.loads(self._fitted().evaluate(self._reader().labelled(X, y), job)))

    def explain(self, X: Any, *, output: Any = None, examples: Any = None) -> Explanations:
        """Each input's prediction with its evidence. In a notebook the result draws itself.

        Parameters
        ----------
        output
            The class, label or rating to explain, in place of the likeliest class or the first rating.
        examples
            The training inputs. The model keeps none, so without them neighbours have no content.
        """
        model, known = self._fitted(), None if examples is None else self._inputs(examples)
        with self._job() as job:
            found = model.explain(self._inputs(X), None if output is None else self._name(output), known, job)
        explanations = Explanations()
        for record, html, summary in found:
            explanation = Explanation(self._typed(json.loads(record)))
            explanation["neighbours"] = [self._typed(neighbour) for neighbour in explanation["neighbours"]]
            explanation.html, explanation.summary = html, summary
            explanations.append(explanation)
        return explanations

    def audit(self, X: Any, y: Any = None) -> list[dict[str, Any]]:
        """Likely wrong labels, duplicates and outliers, worst first. The estimator need not be fitted.

        Each is a line of `hedgerow audit --json`. Where `y` holds the targets, `index` is added: the
        example's position in `X`, from 0.
        """
        data = self._training_reader().labelled(X, y)
        with self._job() as job:
            found = [(index, json.loads(line)) for index, line in _native.audit(data, self._settings(), job)]
        if data.targets is None:
            return [finding for _, finding in found]
        labels = data.targets.labels()
        return [{"index": index, **restore(finding, labels)} for index, finding in found]

    def watch(self, *, adapt: bool = False, delay: int | None = None) -> Watcher:
        """Watches a stream for drift. With `adapt`, the model learns from it, `delay` rows at a time."""
        return Watcher(self, adapt, delay)

    def info(self) -> dict[str, Any]:
        """What `hedgerow info --json` says, with the validation figures under `training`."""
        return dict(json.loads(self._fitted().info()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model's file atomically. It refuses to replace a file that is not a model."""
        with self._job() as job:
            self._fitted().save(path, job)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _job(self) -> Job:
        return Job(self.n_jobs, self.verbose)

    @contextlib.contextmanager
    def _learning(self) -> Iterator[Job]:
        """A job that may add classes, even if Ctrl-C ends it."""
        try:
            with self._job() as job:
                yield job
        finally:
            self._refresh()

    def _settings(self) -> dict[str, Any]:
        """The parameters, with a number for the seed."""
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = int((seed or np.random).randint(2**31))
        return {**vars(self), "random_state": seed}

    def _training_reader(self) -> Reader:
        options = dict(self.read or {})
        for name in ("input", "target"):
            if isinstance(options.get(name), str):
                options[name] = [options[name]]
        return Reader({**options, "kind": self.kind} if self.kind else options, "rating" in self._TASKS)

    def _fitted(self) -> _native.Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet\nhelp: call fit, or load one")
        return self._model

    def _adopt(self, model: _native.Model, job: Job) -> None:
        """Makes `model` the fitted model, and drops all that was known of an earlier one."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._model: _native.Model = model
        self._schema: dict[str, Any] = json.loads(model.schema())
        self._width = model.input_width() if self._schema["kind"] == "vector" else None
        if self._width is not None:
            self.n_features_in_ = self._width
        self.notes_: list[str] = job.notes
        self._refresh()

    def _refresh(self) -> None:
        """Catches up with the outputs of the model, which grow as it learns."""
        self._outputs = self._model.outputs()

    def _reader(self) -> Reader:
        self._fitted()
        return self._training_reader()._replace(schema=self._schema, outputs=self._outputs)

    def _inputs(self, X: Any) -> Data:
        return self._checked(self._reader().inputs(X))

    def _checked(self, data: Data) -> Data:
        if data.source.form == "vector" and self._width not in (None, data.source.content.shape[1]):
            given, name = data.source.content.shape[1], type(self).__name__
            raise DataError(
                f"X has {given} features, but {name} is expecting {self._width} features as input"
            )
        return data

    def _predict(self, X: Any) -> _native.Predictions:
        with self._job() as job:
            predictions = self._fitted().predict(self._inputs(X), None, job)
        if errors := predictions.errors():
            index, cause = errors[0]
            raise DataError(
                f"{len(errors)} of the inputs could not be predicted. At index {index}: {cause}\n"
                "help: predict_records gives the others"
            )
        return predictions

    def _per_output(self, values: bytearray, dtype: type[np.generic]) -> NDArray[Any]:
        return np.frombuffer(values, dtype).reshape(-1, len(self._outputs))

    def _name(self, output: Any) -> str:
        """What the library calls one of the outputs."""
        return str(output)

    def _typed(self, record: dict[str, Any]) -> dict[str, Any]:
        """A line of JSON output, with labels in their own type."""
        return record
