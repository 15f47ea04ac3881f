"""The classifier and the regressor, used by scikit-learn itself."""

import pickle

import millrace
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

pytestmark = pytest.mark.filterwarnings("error::millrace.DataWarning")


def test_cross_validation_gives_the_same_scores_in_other_processes():
    X, y = load_iris(return_X_y=True)
    classifier = millrace.Classifier(rounds=10)
    scores = cross_val_score(classifier, X, y, cv=2, scoring="roc_auc_ovr", error_score="raise")
    assert scores.min() > 0.95
    assert np.array_equal(cross_val_score(classifier, X, y, cv=2, scoring="roc_auc_ovr", n_jobs=2), scores)


def test_a_regressor_in_a_pipeline_is_cloned_and_pickled():
    X, y = load_diabetes(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), millrace.Regressor(rounds=20, options={"objective": "huber"}))
    pipeline = clone(pipeline).set_params(regressor__options={"objective": "poisson"}).fit(X, y)
    assert pipeline.score(X, y) > 0.5
    assert "objective: poisson" in pipeline[-1].model_.run.source
    assert np.array_equal(pickle.loads(pickle.dumps(pipeline)).predict(X), pipeline.predict(X))
    with pytest.raises(NotFittedError):
        clone(pipeline[-1]).predict(X)


def test_labels_come_back_as_given_and_every_column_is_a_feature():
    X = pd.DataFrame({"id": range(300), "label": ["a", None, "c"] * 100})
    y = np.where(X.id < 100, "Yes", "yes")
    classifier = millrace.Classifier(rounds=20).fit(X, y)
    assert list(classifier.feature_names_in_) == classifier.model_.features == ["id", "label"]
    assert (classifier.predict(X) == y).mean() > 0.98
    assert np.array_equal(classifier.classes_[classifier.predict_proba(X).argmax(axis=1)], classifier.predict(X))
    with pytest.raises(ValueError, match="feature names"):
        classifier.predict(X[["label", "id"]])


def test_weights_of_rows_and_of_classes_are_heeded():
    X = np.zeros((200, 1))
    y = np.array(["no", "yes"] * 100)
    with pytest.warns(millrace.DataWarning, match="predicts a constant"):
        by_row = millrace.Classifier(rounds=1).fit(X, y, sample_weight=np.where(y == "yes", 3, 1))
        by_class = millrace.Classifier(rounds=1, options={"class_weight": {"yes": 3}}).fit(X, y)
    assert by_row.predict_proba(X[:1])[0] == pytest.approx([0.25, 0.75])
    assert by_class.predict_proba(X[:1])[0] == pytest.approx([0.25, 0.75])
