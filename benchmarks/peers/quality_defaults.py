"""Trains CatBoost or LightGBM with its defaults on a real table, and prints one JSON line. Only fitting is timed."""

from __future__ import annotations

import json
import time
from typing import Any

import catboost
import lightgbm
import pandas as pd

from . import real_tables
from .real_tables import Task


def main() -> None:
    parser = real_tables.parser(__doc__)
    parser.add_argument("--engine", choices=["catboost", "lightgbm"], required=True)
    args = parser.parse_args()
    task = real_tables.load(args)
    train, test = task.train, task.test
    if args.engine == "catboost":
        train, test = with_named_nulls(train, task), with_named_nulls(test, task)
    model = estimator(args.engine, task)
    start = time.perf_counter()
    model.fit(train, task.train_labels)
    seconds = time.perf_counter() - start
    predicted = model.predict_proba(test) if task.has_classes else model.predict(test)
    print(json.dumps({"seconds": seconds, "loss": task.loss(predicted)}))


def estimator(engine: str, task: Task) -> Any:
    if engine == "lightgbm":
        kind = lightgbm.LGBMClassifier if task.has_classes else lightgbm.LGBMRegressor
        return kind(n_jobs=task.threads, verbosity=-1)
    kind = catboost.CatBoostClassifier if task.has_classes else catboost.CatBoostRegressor
    return kind(cat_features=task.categories, thread_count=task.threads, verbose=False, allow_writing_files=False)


def with_named_nulls(frame: pd.DataFrame, task: Task) -> pd.DataFrame:
    """CatBoost refuses a null in a category."""
    return frame.assign(**{name: frame[name].astype(str) for name in task.categories})


if __name__ == "__main__":
    main()
