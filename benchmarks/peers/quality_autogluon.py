"""Trains AutoGluon's tree and linear models on a real table, bagged and blended, and prints one JSON line.

The trees are those of its `best_quality` portfolio, in its order, for as long as the time lasts.
"""

from __future__ import annotations

import json
import tempfile
import time

from autogluon.tabular import TabularPredictor
from autogluon.tabular.configs.hyperparameter_configs import get_hyperparameter_config

from . import real_tables

TREES = ("GBM", "CAT", "XGB", "RF", "XT")


def main() -> None:
    parser = real_tables.parser(__doc__)
    parser.add_argument("--seconds", type=float, required=True)
    args = parser.parse_args()
    task = real_tables.load(args.table, args.objective)
    portfolio = get_hyperparameter_config("zeroshot")
    with tempfile.TemporaryDirectory() as folder:
        metric = "log_loss" if task.has_classes else "root_mean_squared_error"
        predictor = TabularPredictor("label", args.objective, metric, path=folder, verbosity=0)
        start = time.perf_counter()
        predictor.fit(
            task.train.assign(label=task.train_labels),
            hyperparameters={"LR": {}, **{kind: portfolio[kind] for kind in TREES}},
            num_bag_folds=8,
            num_stack_levels=0,
            time_limit=args.seconds,
            num_cpus=args.threads,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        seconds = time.perf_counter() - start
        predicted = predictor.predict_proba(task.test) if task.has_classes else predictor.predict(task.test)
        models = len(predictor.model_names()) - 1
    print(json.dumps({"seconds": seconds, "loss": task.loss(predicted), "models": models}))


if __name__ == "__main__":
    main()
