"""The estimators among scikit-learn's own tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import hedgerow
from samples import blobs, reviews

# docs/python.md gives the reasons.
EXCEPTIONS = {"check_sample_weight_equivalence_on_dense_data"}


@pytest.mark.parametrize("estimator", [hedgerow.Classifier(), hedgerow.Regressor()], ids=repr)
def test_estimator_checks(estimator: object) -> None:
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    failed = {it["check_name"]: it["exception"] for it in results if it["status"] == "failed"}
    assert failed.keys() == EXCEPTIONS, failed
    assert sum(it["status"] == "passed" for it in results) > 50


def test_grid_search_over_a_pipeline_of_text() -> None:
    pipeline = make_pipeline(FunctionTransformer(np.char.lower), hedgerow.Classifier(backbone="none"))
    search = GridSearchCV(pipeline, {"classifier__random_state": np.arange(2)}, cv=3, scoring="neg_log_loss")
    assert search.fit(*reviews(90)).predict(["THE SOUP WAS AWFUL"]).tolist() == ["bad"]
    assert search.best_score_ > -0.5


def test_cross_validation_in_two_processes_scores_as_in_one() -> None:
    model, (texts, labels) = hedgerow.Classifier(backbone="none"), reviews(90)
    scores = [cross_val_score(model, texts, labels, cv=3, n_jobs=n, scoring="neg_log_loss") for n in (1, 2)]
    assert scores[0].tolist() == scores[1].tolist()
    assert cross_val_score(model, pd.Series(texts), labels, cv=3, n_jobs=2).min() > 0.9


def test_a_column_transformer_picks_the_text() -> None:
    texts, labels = reviews(60)
    frame = pd.DataFrame({"stars": 3, "body": texts})
    pipeline = make_pipeline(
        ColumnTransformer([("body", "passthrough", ["body"])]), hedgerow.Classifier(backbone="none")
    )
    assert pipeline.fit(frame, labels).score(frame, labels) > 0.9


def test_a_pickle_keeps_the_model_and_a_clone_drops_it(text_model: hedgerow.Classifier) -> None:
    texts, _ = reviews(9, seed=1)
    assert (
        pickle.loads(pickle.dumps(text_model)).predict_proba(texts) == text_model.predict_proba(texts)
    ).all()
    assert clone(text_model).get_params() == text_model.get_params()
    with pytest.raises(hedgerow.NotFittedError):
        clone(text_model).predict(texts)


def test_scores_are_scikit_learns() -> None:
    (X, y), random = blobs(90), np.random.default_rng(0)
    weights, noisy, ratings = (
        random.uniform(size=90),
        random.permutation(y),
        X[:, :2] + random.normal(size=(90, 2)),
    )
    classifier, regressor = hedgerow.Classifier().fit(X, y), hedgerow.Regressor().fit(X, X[:, :2])
    expected = accuracy_score(noisy, classifier.predict(X), sample_weight=weights)
    assert classifier.score(X, noisy, weights) == pytest.approx(expected)
    expected = r2_score(ratings, regressor.predict(X), sample_weight=weights)
    assert regressor.score(X, ratings, weights) == pytest.approx(expected)


def test_weights_settle_a_conflict_and_zero_drops_an_example() -> None:
    X, y = blobs(60)
    twice, labels = np.vstack([X, X + 0.01]), np.append(y, (y + 1) % 3)
    for weights, winner in [([9, 1], y), ([1, 9], (y + 1) % 3)]:
        assert hedgerow.Classifier().fit(twice, labels, np.repeat(weights, 60)).score(X, winner) > 0.9
    dropped = hedgerow.Classifier().fit(twice, labels, np.repeat([1, 0], 60))
    assert (dropped.predict_proba(X) == hedgerow.Classifier().fit(X, y).predict_proba(X)).all()
