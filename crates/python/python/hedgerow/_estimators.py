"""The classifier and the regressor."""

import json
import os
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._columns import as_array
from ._data import matrix_columns, weights
from ._errors import DataError, ModelError
from ._estimator import Estimator
from ._job import Job
from ._labels import Targets, restore, spell, typed
from ._sklearn import ClassifierMixin, RegressorMixin

_PARAMETERS = """
    Parameters
    ----------
    kind : {"text", "image", "series", "vector"}, optional
        The kind of input, when the guess is wrong. Rows of numbers are vectors unless this says "series".
    preset : {"fast", "default", "best"}, default="default"
        Trades time for score: no transformer, a small frozen one, or a larger one fine-tuned.
    method : {"blend", "regional", "idn"}, default="blend"
        A blend of all methods, or one network alone.
    backbone : str or path, default="auto"
        A Hugging Face id, a folder, "none" to download nothing, or "auto" to choose from the data.
    word_vectors : path, optional
        A GloVe or word2vec text file, in place of a backbone.
    image_size : int, optional
        The side that pictures are scaled to; 224, or 112 for preset="fast". Small defects need more.
    time_limit : float, optional
        Training ends within this many seconds, on fewer examples or epochs if it must.
    augment : {"auto", "sfgan", "none"}, default="auto"
        Whether to add generated examples of what is rare: where validation shows a gain, always, or never.
    balance : bool, default=False
        For classes only: counts every class the same, however rare.
    epochs : int, optional
        The most epochs for each network.
    depth : int, optional
        Where regional networks cut the tree over each input; 1 is the whole input.
    attention : bool, default=True
        Whether the regional network has attention.
    solver : {"adam", "admm"}, optional
        How method="idn" is fitted.
    read : dict, optional
        The command's options for reading frames and files, such as {"input": "title", "window": 50}.
    random_state : int, RandomState or None, default=0
        The same seed gives the same model at any number of threads.
    n_jobs : int, optional
        The number of threads; all cores by default.
    verbose : bool, optional
        By default a slow call shows a bar in a terminal or notebook, and notes are logged as warnings.
        True always shows the bar. False shows none, and logs notes at the level INFO.

    Attributes
    ----------
    notes_ : list of str
        What training guessed, skipped or left unused.
    n_features_in_, feature_names_in_
        The number and names of the columns, for a model of vectors or after `fit` on a frame.
"""


class Classifier(ClassifierMixin, Estimator):
    """Predicts a class, or a set of labels, for texts, pictures, series or vectors.

    Labels are strings, whole numbers or booleans, and come back as given. For several labels per input,
    `y` is a matrix of 0 and 1 or a list of sets.
    """

    __doc__ = (
        f"{__doc__}{_PARAMETERS}    classes_ : array\n        The labels, in the order of `predict_proba`.\n"
    )
    _TASKS: ClassVar[list[str]] = ["class", "multilabel"]
    classes_: NDArray[Any]

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Teaches the model more examples, corrections and classes, or trains it if there is none yet.

        The encoder and the networks stay as the first call left them, so give that call plenty of data.
        An input that the model has stored already gets the new label. New classes need no notice, but
        those in `classes` have a column in `predict_proba` before any example of them has come.
        """
        super().partial_fit(X, y, sample_weight)
        if classes is not None and not matrix_columns(self._schema):
            self._names += filter(None, spell(as_array(classes, "classes").tolist(), self._names))
            self._refresh()
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each input.

        For several labels it has the form of the training targets: a matrix of 0 and 1, or a list of labels
        for each input.
        """
        chosen = self._per_output(self._predict(X).chosen(), np.bool_)
        if self._schema["task"] == "class":
            return np.asarray(self.classes_[self._places[chosen.argmax(axis=1)]])
        chosen = self._by_class(chosen)
        if matrix_columns(self._schema):
            return chosen.astype(np.int64)
        return np.fromiter((self.classes_[row].tolist() for row in chosen), dtype=object)

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        """Calibrated probabilities, with a row for each input and a column for each of `classes_`."""
        return self._by_class(self._per_output(self._predict(X).values(), np.float32))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of inputs whose class, or whole set of labels, is right. Missing targets are left out."""
        truth = self._reader().targets(y)
        chosen, names = self._per_output(self._predict(X).chosen(), np.bool_), np.array(self._outputs)
        weight = _weights(truth, len(chosen), sample_weight) * [it is not None for it in truth.values]
        right = [
            set(names[row]) == ({labels} if isinstance(labels, str) else set(labels or ()))
            for row, labels in zip(chosen, truth.values, strict=True)
        ]
        return float(np.average(right, weights=weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _adopt(self, model: _native.Model, job: Job) -> None:
        self._names: list[str] = []
        super()._adopt(model, job)

    def _refresh(self) -> None:
        super()._refresh()
        columns = matrix_columns(self._schema)
        names = list(dict.fromkeys([*columns, *self._names, *self._outputs]))
        labels = typed(names, self._schema["label_type"])
        order = np.arange(len(names)) if columns else np.argsort(labels)
        self.classes_, self._names = labels[order], [names[place] for place in order]
        places = {name: place for place, name in enumerate(self._names)}
        self._places = np.array([places[name] for name in self._outputs])
        self._labels = dict(zip(self._names, self.classes_.tolist(), strict=True))

    def _by_class(self, by_output: NDArray[Any]) -> NDArray[Any]:
        by_class = np.zeros((len(by_output), len(self.classes_)), by_output.dtype)
        by_class[:, self._places] = by_output
        return by_class

    def _name(self, output: Any) -> str:
        return spell([output], self._outputs)[0] or ""

    def _typed(self, record: dict[str, Any]) -> dict[str, Any]:
        return restore(record, self._labels)


class Regressor(RegressorMixin, Estimator):
    """Predicts one or more ratings for texts, pictures, series or vectors.

    Predictions stay within the range of the training targets. NaN in `y` skips that rating of that example.
    """

    __doc__ = f"{__doc__}{_PARAMETERS}"
    _TASKS: ClassVar[list[str]] = ["rating"]

    def predict(self, X: Any) -> NDArray[np.float64]:
        """A number for each input, or a row of them if the model has several ratings."""
        return self._shaped(self._per_output(self._predict(X).values(), np.float32))

    def predict_interval(self, X: Any) -> NDArray[np.float64]:
        """Ranges that hold the true values about 90% of the time: `predict`'s shape, and a last axis of 2."""
        return self._shaped(
            np.frombuffer(self._predict(X).intervals(), np.float32).reshape(-1, len(self._outputs), 2)
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared, averaged over the ratings. Missing targets are left out."""
        truth, predicted = self._reader().targets(y), self._per_output(self._predict(X).values(), np.float32)
        if truth.values.shape[1] != predicted.shape[1]:
            raise DataError(f"y must have a column for each of the ratings {self._outputs}")
        weight = _weights(truth, len(predicted), sample_weight)[:, None] * ~np.isnan(truth.values)
        values = np.nan_to_num(truth.values).astype(np.float64)
        missed = (weight * (values - predicted) ** 2).sum(axis=0)
        spread = (weight * (values - np.average(values, axis=0, weights=weight)) ** 2).sum(axis=0)
        # As in scikit-learn, a constant target scores 1 if it is hit and 0 if not.
        return float(np.mean(1 - np.divide(missed, spread, out=np.sign(missed), where=spread > 0)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _shaped(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return (values[:, 0] if len(self._outputs) == 1 else values).astype(np.float64)


def _weights(truth: Targets, inputs: int, sample_weight: Any) -> NDArray[np.float64]:
    weight = np.ones(inputs) if sample_weight is None else np.array(weights(sample_weight))
    if not inputs == len(truth.values) == len(weight):
        raise DataError(f"inconsistent numbers of samples: {[inputs, len(truth.values), len(weight)]}")
    return weight


def load(path: str | os.PathLike[str]) -> Classifier | Regressor:
    """Opens a model file, whether Python, the command or Rust saved it. Opening it runs no code from it."""
    with Job() as job:
        model = _native.Model.load(path, job)
    task = json.loads(model.schema())["task"]
    if task == "mask":
        raise ModelError(f"{os.fspath(path)} predicts masks\nhelp: use it with the hedgerow command")
    estimator = (Regressor if task == "rating" else Classifier)(**_parameters(json.loads(model.info())))
    estimator._adopt(model, job)
    return estimator


def _parameters(info: dict[str, Any]) -> dict[str, Any]:
    """The parameters that a model was trained with, so that a clone of it trains alike."""
    training = info["training"]
    parameters = {
        "preset": training["preset"],
        "method": training["method"],
        "random_state": training["seed"],
    }
    if info["kind"] == "series":
        parameters["kind"] = "series"
    if provenance := training["provenance"]:
        options = dict(provenance["options"])
        del options["validation_examples"]
        parameters |= {"attention": not options.pop("no_attention")} | options
    return parameters
