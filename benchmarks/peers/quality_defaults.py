"""Trains CatBoost or LightGBM with its defaults on a real table, and prints one JSON line. Only fitting is timed."""

from __future__ import annotations

import importlib
import json
import time
from typing import Any

from . import real_tables
from .real_tables import Task


def main() -> None:
    parser = real_tables.parser(__doc__)
    parser.add_argument("--engine", choices=["catboost", "lightgbm"], required=True)
    args = parser.parse_args()
    task = real_tables.load(args.table, args.objective)
    frames = [real_tables.dates_as_numbers(frame, with_parts=True) for frame in (task.train, task.test)]
    if args.engine == "catboost":  # it refuses a null in a category
        frames = [frame.astype(dict.fromkeys(task.categories, str)) for frame in frames]
    train, test = frames
    model = estimator(args.engine, task, args.threads)
    start = time.perf_counter()
    model.fit(train, task.train_labels)
    seconds = time.perf_counter() - start
    predicted = model.predict_proba(test) if task.has_classes else model.predict(test)
    print(json.dumps({"seconds": seconds, "loss": task.loss(predicted)}))


def estimator(name: str, task: Task, threads: int) -> Any:
    engine = importlib.import_module(name)
    if name == "lightgbm":
        kind = engine.LGBMClassifier if task.has_classes else engine.LGBMRegressor
        return kind(n_jobs=threads, verbosity=-1)
    kind = engine.CatBoostClassifier if task.has_classes else engine.CatBoostRegressor
    return kind(cat_features=task.categories, thread_count=threads, verbose=False, allow_writing_files=False)


if __name__ == "__main__":
    main()
