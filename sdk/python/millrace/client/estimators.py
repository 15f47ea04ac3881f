"""millrace's boosted trees behind scikit-learn's interface."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from . import frames
from .errors import BadInput
from .fit import fit
from .model import Model

# The parameters that go to `millrace.fit` as they are.
PASSED_ON = ("rounds", "learning_rate", "num_leaves", "max_depth", "min_data_in_leaf", "feature_fraction", "lambda_l2")


class Trees(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share."""

    model_: Model

    def __init__(
        self,
        *,
        rounds: int | None = None,
        learning_rate: float | None = None,
        num_leaves: int | None = None,
        max_depth: int | None = None,
        min_data_in_leaf: int | None = None,
        feature_fraction: float | None = None,
        lambda_l2: float | None = None,
        random_state: Any = None,
        split: bool | Mapping[str, Any] = False,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.rounds = rounds
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.max_depth = max_depth
        self.min_data_in_leaf = min_data_in_leaf
        self.feature_fraction = feature_fraction
        self.lambda_l2 = lambda_l2
        self.random_state = random_state
        self.split = split
        self.options = options

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _train(self, X: Any, targets: Any, weights: Any, options: dict[str, Any]) -> None:
        table = self._table(X, reset=True)
        check_consistent_length(np.empty(table.num_rows), targets, weights)
        self._columns = table.column_names
        label = unused_name("label", self._columns)
        table = table.append_column(label, pa.array(targets))
        if weights is not None:
            options["weight"] = unused_name("weight", self._columns)
            table = table.append_column(options["weight"], pa.array(column_or_1d(weights, dtype=np.float64)))
        options |= {name: value for name in PASSED_ON if (value := getattr(self, name)) is not None}
        if self.random_state is not None:
            options["seed"] = check_random_state(self.random_state).randint(2**31 - 1)
        options = {
            "name": "scikit-learn",
            "progress": False,
            "objective": "regression",
            **(self.options or {}),
            **options,
        }
        if "effort" not in options:
            options.setdefault("boosting", "gbdt")  # without an option of its own, `fit` would not use `gbdt`
        self.model_ = fit(table, label, keep=self._columns, split=self.split, **options)

    def _score_rows(self, X: Any) -> pa.Table:
        check_is_fitted(self, "model_")
        return self.model_.predict(self._table(X, reset=False).rename_columns(self._columns))

    def _table(self, X: Any, *, reset: bool) -> pa.Table:
        """As in scikit-learn, columns go by position, and their names must not change."""
        if frames.is_pandas(X):
            table = frames.to_arrow(X.reset_index(drop=True))
        elif hasattr(X, "__arrow_c_stream__"):
            table = frames.to_arrow(X)
        else:
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
            table = frames.to_arrow({f"x{at}": column for at, column in enumerate(frames.contiguous(list(X.T)))})
        validate_data(self, X, reset=reset, skip_check_array=True)
        return table


class Classifier(ClassifierMixin, Trees):  # type: ignore[misc]
    """Boosted trees for classes, for scikit-learn 1.6 or later. Each `fit` is a run of `millrace.fit`.

    `X` is a frame or a NumPy array, and may hold nulls, text, categories and times. Every column is a feature.

    Args:
        rounds, learning_rate, num_leaves, max_depth, min_data_in_leaf, feature_fraction, lambda_l2:
            As LightGBM's. `None` leaves one at its default.
        random_state: For the seed. Training is repeatable without it too.
        split: As for `millrace.fit`, but by default all rows are learnt from.
        options: Any other keywords of `millrace.fit`. A `class_weight` is as scikit-learn's.

    Attributes:
        classes_: The labels, sorted.
        model_: The `millrace.Model`, whose classes are positions in `classes_`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Trains on `X` to predict `y`."""
        labels = targets_of(y, dtype=None)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise BadInput("`y` has only one class, so there is nothing to learn")
        options: dict[str, Any] = {"objective": "binary" if len(self.classes_) == 2 else "multiclass"}
        if (class_weight := (self.options or {}).get("class_weight")) and isinstance(class_weight, Mapping):
            factors = compute_sample_weight(dict(class_weight), self.classes_)
            options["class_weight"] = dict(enumerate(factors))
        self._train(X, codes, sample_weight, options)
        return self

    def predict_proba(self, X: Any) -> Any:
        """Each row's probability of each of `classes_`."""
        scores = self._score_rows(X)
        # A class whose rows all had no weight is unknown to the model.
        known = self.model_.classes or []
        probabilities = np.zeros((scores.num_rows, len(self.classes_)))
        if "probability" in scores.column_names:
            probabilities[:, known[1]] = scores["probability"].to_numpy()
            probabilities[:, known[0]] = 1 - probabilities[:, known[1]]
        else:
            for code in known:
                probabilities[:, code] = scores[f"probability_{code}"].to_numpy()
        return probabilities

    def predict(self, X: Any) -> Any:
        """Each row's likeliest class."""
        codes = self._score_rows(X)["prediction"].to_numpy()
        return self.classes_[codes]


class Regressor(RegressorMixin, Trees):  # type: ignore[misc]
    """Boosted trees for a quantity, with the parameters of `Classifier`.

    For another loss, give `options={"objective": "huber"}` or the like.

    Attributes:
        model_: The `millrace.Model`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Trains on `X` to predict `y`."""
        self._train(X, targets_of(y, dtype=np.float64), sample_weight, {})
        return self

    def predict(self, X: Any) -> Any:
        """Each row's value."""
        return np.array(self._score_rows(X)["prediction"])


def targets_of(y: Any, *, dtype: Any) -> Any:
    if y is None:
        raise BadInput("this estimator requires y to be passed, but the target y is None")
    return column_or_1d(check_array(y, dtype=dtype, ensure_2d=False, input_name="y"), warn=True)


def unused_name(name: str, taken: list[str]) -> str:
    while name in taken:
        name += "'"
    return name
