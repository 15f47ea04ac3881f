"""A search of `gbdt` against Optuna's TPE on LightGBM, over the same ranges and the same validation rows."""

from __future__ import annotations

import json
import shutil
from dataclasses import replace

import pandas as pd

from .contest import Contest, Table
from .results import Result, compare

TRIALS = 40
MOST_ROWS = 8000
SETTINGS = {"num_iterations": 300, "early_stopping_round": 20}
SWEEP = {
    "learning_rate": {"log": [0.02, 0.3]},
    "num_leaves": {"log": [4, 128]},
    "min_data_in_leaf": {"log": [2, 100]},
    "feature_fraction": {"range": [0.3, 1.0]},
    "lambda_l2": {"log": [0.001, 30.0]},
}


def run(contest: Contest) -> None:
    reached = {}
    tested = {}
    tables = [without_duplicates(contest, table) for table in contest.tables if table.rows() <= MOST_ROWS]
    for seed, table in enumerate(tables):
        given = {"settings": json.dumps(SETTINGS), "sweep": json.dumps(SWEEP), "trials": TRIALS, "seed": seed}
        theirs = contest.peer("quality_optuna", table, **given)
        validation, ours = search(contest, table, seed)
        reached[table.name] = (Result(validation, ours.seconds), Result(theirs["validation"], theirs["seconds"]))
        tested[table.name] = (ours, Result(theirs["loss"], theirs["seconds"]))
    compare(f"The best of {TRIALS} trials, on the validation rows", "Optuna", reached)
    compare(f"The best of {TRIALS} trials, on the test rows", "Optuna", tested)


def without_duplicates(contest: Contest, table: Table) -> Table:
    """millrace measures no copy of a training row, but LightGBM does. So both get a table that has none."""
    copy = replace(table, path=contest.bench.scratch / table.name)
    rows = pd.read_parquet(f"{table.path}.train.parquet")
    rows.drop_duplicates(list(rows.columns.drop("label"))).to_parquet(f"{copy.path}.train.parquet", index=False)
    shutil.copy(f"{table.path}.test.parquet", f"{copy.path}.test.parquet")
    return copy


def search(contest: Contest, table: Table, seed: int) -> tuple[float, Result]:
    metric = "rmse" if table.objective == "regression" else "logloss"
    steps = {
        "split": {"uses": "split", "in": "raw", "with": {"every": 4}},
        "train": {
            "uses": "gbdt",
            "in": "split",
            "with": {**SETTINGS, "objective": table.objective},
            "sweep": SWEEP,
            "search": {"trials": TRIALS, "minimize": metric, "seed": seed},
        },
        "best": {"uses": "pick_best", "in": "train"},
    }
    run, losses = contest.millrace(table, steps, ["best"])
    return run.metric("best", metric), Result(losses["best"], run.seconds)
