"""Trains millrace or LightGBM on a pandas frame of the churn table, and prints one JSON line.

The first `--rows` rows train, and the rest give the AUC. Only the call that trains is timed. The columns of tags are
left out, since LightGBM cannot take them.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import time
from pathlib import Path
from typing import Any

import pandas as pd

ROUNDS = 100
SETTINGS = {"objective": "binary", "num_leaves": 31, "learning_rate": 0.1, "max_bin": 255, "min_data_in_leaf": 20}


def read(path: Path) -> pd.DataFrame:
    frame = pd.read_parquet(path).drop(columns=["tags_0", "tags_1", "is_validation"])
    return frame.astype({name: "category" for name in frame if name.startswith("cat_")})


def auc(label: pd.Series, scores: pd.Series) -> float:
    positives = int(label.sum())
    mean_rank = scores.rank()[label.to_numpy() == 1].mean()
    return float(mean_rank - (positives + 1) / 2) / (len(label) - positives)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, required=True)
    parser.add_argument("--engine", choices=["millrace", "lightgbm"], required=True)
    parser.add_argument("--layout", choices=["row", "col"], default="col", help="LightGBM's histogram layout")
    parser.add_argument("--quantized", action="store_true", help="LightGBM's use_quantized_grad")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    # millrace takes every core that it may.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    engine = importlib.import_module(args.engine)

    frame = read(args.data)
    train = frame.iloc[: args.rows]
    held_out = frame.iloc[args.rows :]
    new_rows = held_out.drop(columns="label")

    start = time.perf_counter()
    if args.engine == "millrace":
        model = engine.fit(train, label="label", split=False, rounds=ROUNDS, progress=False, **SETTINGS)
        seconds = time.perf_counter() - start
        scores = model.predict(new_rows)["probability"]
    else:
        params: dict[str, Any] = SETTINGS | {
            f"force_{args.layout}_wise": True,
            "use_quantized_grad": args.quantized,
            "num_threads": args.threads,
            "metric": "none",
            "verbosity": -1,
        }
        data = engine.Dataset(train.drop(columns="label"), train["label"])
        model = engine.train(params, data, ROUNDS, keep_training_booster=True)
        seconds = time.perf_counter() - start
        scores = pd.Series(model.predict(new_rows))

    result = {
        "version": engine.__version__,
        "features": new_rows.shape[1],
        "seconds": seconds,
        "auc": auc(held_out["label"], scores),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
