"""What the peers of the `quality` suite share: a table as they take it, and the loss that all are judged by."""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Task:
    """A table of tables/make_real.py. Classes are numbered in sorted order."""

    objective: str
    threads: int
    train: pd.DataFrame
    train_labels: Any
    test: pd.DataFrame
    test_labels: Any

    @property
    def has_classes(self) -> bool:
        return self.objective != "regression"

    @property
    def categories(self) -> list[str]:
        return list(self.train.select_dtypes("category").columns)

    def loss(self, predicted: Any) -> float:
        """On the test rows: the log loss of each class's probabilities, or the RMSE of values."""
        predicted = np.asarray(predicted, dtype=np.float64)
        if not self.has_classes:
            return float(np.sqrt(np.mean((predicted - self.test_labels) ** 2)))
        if predicted.ndim == 1:
            predicted = np.column_stack([1 - predicted, predicted])
        of_label = predicted[np.arange(len(predicted)), self.test_labels]
        return float(-np.log(np.maximum(of_label, LEAST_PROBABILITY)).mean())


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("table", help="the path before .train.parquet and .test.parquet")
    parser.add_argument("--objective", choices=["binary", "multiclass", "regression"], required=True)
    parser.add_argument("--threads", type=int, default=2)
    return parser


def load(args: argparse.Namespace, date_parts: bool = True) -> Task:
    """Text becomes categories. A date becomes a number and, as a user would see to, its month and weekday."""
    train = pd.read_parquet(f"{args.table}.train.parquet")
    frame = pd.concat([train, pd.read_parquet(f"{args.table}.test.parquet")], ignore_index=True)
    label = frame.pop("label")
    labels = label.to_numpy(dtype=np.float64) if args.objective == "regression" else pd.factorize(label, sort=True)[0]
    for name in frame.select_dtypes("datetime").columns:
        if date_parts:
            frame[f"{name}_month"] = frame[name].dt.month
            frame[f"{name}_weekday"] = frame[name].dt.weekday
        frame[name] = frame[name].astype("int64")
    for name in frame.select_dtypes("string").columns:
        frame[name] = frame[name].astype(object).astype("category")
    rows = len(train)
    return Task(args.objective, args.threads, frame[:rows], labels[:rows], frame[rows:], labels[rows:])
