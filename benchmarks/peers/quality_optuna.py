"""Tunes LightGBM on a real table with Optuna's TPE, and prints one JSON line. Every fourth row validates."""

from __future__ import annotations

import json
import time
from typing import Any

import lightgbm
import numpy as np
import optuna

from . import real_tables

METRICS = {"binary": "binary_logloss", "multiclass": "multi_logloss", "regression": "rmse"}


def main() -> None:
    parser = real_tables.parser(__doc__)
    parser.add_argument("--settings", type=json.loads, required=True)
    parser.add_argument("--sweep", type=json.loads, required=True, help="as in a pipeline")
    parser.add_argument("--trials", type=int, required=True)
    parser.add_argument("--seed", type=int, required=True)
    args = parser.parse_args()
    task = real_tables.load(args.table, args.objective)
    rows, test = (real_tables.dates_as_numbers(frame, with_parts=False) for frame in (task.train, task.test))
    labels = task.train_labels
    validates = np.arange(len(rows)) % 4 == 0
    metric = METRICS[args.objective]
    settings = {**args.settings, "objective": args.objective, "metric": metric, "num_threads": args.threads}
    if args.objective == "multiclass":
        settings["num_class"] = int(labels.max()) + 1
    models = []

    def try_out(trial: Any) -> float:
        values = {name: suggest(trial, name, axis) for name, axis in args.sweep.items()}
        train = lightgbm.Dataset(rows[~validates], labels[~validates])
        valid = train.create_valid(rows[validates], labels[validates])
        models.append(lightgbm.train({**settings, **values, "verbosity": -1}, train, valid_sets=[valid]))
        return float(models[-1].best_score["valid_0"][metric])

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=args.seed))
    start = time.perf_counter()
    study.optimize(try_out, n_trials=args.trials)
    seconds = time.perf_counter() - start
    loss = task.loss(models[study.best_trial.number].predict(test))
    print(json.dumps({"seconds": seconds, "validation": study.best_value, "loss": loss}))


def suggest(trial: Any, name: str, axis: dict[str, list[float]]) -> Any:
    [(scale, (low, high))] = axis.items()
    draw = trial.suggest_int if isinstance(low, int) else trial.suggest_float
    return draw(name, low, high, log=scale == "log")


if __name__ == "__main__":
    main()
