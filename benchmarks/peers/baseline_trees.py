"""Trains LightGBM or XGBoost on a Parquet table with a `label` column, and prints one JSON line.

Every fifth row is held out, and text columns are categoricals. Only binning, training and predicting
are timed: the rows are already in memory, as numbers.
"""

from __future__ import annotations

import argparse
import importlib
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--engine", choices=["lightgbm", "xgboost"], required=True)
    parser.add_argument("--layout", choices=["row", "col"], default="col", help="LightGBM's histogram layout")
    parser.add_argument("--quantized", action="store_true", help="LightGBM's use_quantized_grad")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    engine = importlib.import_module(args.engine)

    frame = pl.read_parquet(args.data)
    y = frame.drop_in_place("label").to_numpy().astype(np.int64)
    is_text = [dtype == pl.String for dtype in frame.dtypes]
    x = frame.with_columns(pl.col(pl.String).rank("dense") - 1).cast(pl.Float32).to_numpy(order="c")
    valid = np.arange(len(y)) % 5 == 0
    x_train, y_train, classes = x[~valid], y[~valid], int(y.max()) + 1

    params: dict[str, Any] = {"num_class": classes} if classes > 2 else {}
    start = time.perf_counter()
    if args.engine == "lightgbm":
        params |= {
            "objective": "multiclass" if classes > 2 else "binary",
            f"force_{args.layout}_wise": True,
            "use_quantized_grad": args.quantized,
            "num_threads": args.threads,
            "metric": "none",
            "verbosity": -1,
        }
        data = engine.Dataset(x_train, y_train, categorical_feature=np.flatnonzero(is_text).tolist())
        model = engine.train(params, data, args.rounds, keep_training_booster=True)
        trained = time.perf_counter()
        predicted = model.predict(x, num_threads=args.threads)
    else:
        params |= {
            "objective": "multi:softprob" if classes > 2 else "binary:logistic",
            "grow_policy": "lossguide",
            "max_leaves": 31,
            "max_depth": 0,
            "eta": 0.1,
            "nthread": args.threads,
        }
        types = ["c" if text else "q" for text in is_text]
        data = engine.QuantileDMatrix(
            x_train, y_train, feature_types=types, enable_categorical=True, nthread=args.threads
        )
        model = engine.train(params, data, args.rounds)
        trained = time.perf_counter()
        predicted = model.inplace_predict(x)
    ended = time.perf_counter()

    probabilities = (predicted if classes > 2 else np.column_stack([1 - predicted, predicted]))[valid]
    of_label = probabilities[np.arange(valid.sum()), y[valid]].astype(np.float64)
    result = {
        "version": engine.__version__,
        "rows": x.shape[0],
        "features": x.shape[1],
        "train_seconds": trained - start,
        "predict_seconds": ended - trained,
        "logloss": float(-np.log(np.maximum(of_label, 1e-15)).mean()),
        "accuracy": float((probabilities.argmax(axis=1) == y[valid]).mean()),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
