"""What the `quality` suite and its peers share: a table as the peers take it, and the loss that all are judged by."""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

LEAST_PROBABILITY = 1e-15
NDCG_AT = 10


@dataclass(frozen=True)
class Task:
    """A table of tables/make_real.py. Classes are numbered in sorted order."""

    objective: str
    train: pd.DataFrame
    train_labels: Any
    test: pd.DataFrame
    test_labels: Any
    group: str | None
    """The column within whose values `lambdarank` ranks."""

    @property
    def has_classes(self) -> bool:
        return self.objective in ("binary", "multiclass")

    @property
    def categories(self) -> list[str]:
        return list(self.train.select_dtypes("category").columns)

    def loss(self, predicted: Any) -> float:
        """On the test rows: the log loss of probabilities, the RMSE of values, or what a ranking's NDCG lacks of 1."""
        predicted = np.asarray(predicted, dtype=np.float64)
        if self.group:
            rows = pd.DataFrame({"gain": 2.0**self.test_labels - 1, "score": predicted})
            return 1 - float(np.mean([ndcg(own) for _, own in rows.groupby(self.test[self.group].to_numpy())]))
        if not self.has_classes:
            return float(np.sqrt(np.mean((predicted - self.test_labels) ** 2)))
        if predicted.ndim == 1:
            predicted = np.column_stack([1 - predicted, predicted])
        of_label = predicted[np.arange(len(predicted)), self.test_labels]
        return float(-np.log(np.maximum(of_label, LEAST_PROBABILITY)).mean())


def ndcg(rows: pd.DataFrame) -> float:
    gains = rows["gain"].to_numpy()
    found = gains[np.argsort(-rows["score"].to_numpy(), kind="stable")][:NDCG_AT]
    discounts = 1 / np.log2(np.arange(len(found)) + 2)
    ideal = np.sort(gains)[::-1][:NDCG_AT] @ discounts
    return float(found @ discounts / ideal) if ideal else 1.0


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("table", help="the path before .train.parquet and .test.parquet")
    parser.add_argument("--objective", choices=["binary", "multiclass", "regression", "lambdarank"], required=True)
    parser.add_argument("--threads", type=int, default=2)
    return parser


def load(table: str, objective: str, group: str | None = None) -> Task:
    """Text becomes categories. Dates stay as they are."""
    train = pd.read_parquet(f"{table}.train.parquet")
    frame = pd.concat([train, pd.read_parquet(f"{table}.test.parquet")], ignore_index=True)
    label = frame.pop("label")
    has_classes = objective in ("binary", "multiclass")
    labels = pd.factorize(label, sort=True)[0] if has_classes else label.to_numpy(dtype=np.float64)
    for name in frame.select_dtypes("string").columns:
        frame[name] = frame[name].astype(object).astype("category")
    rows = len(train)
    return Task(objective, frame[:rows], labels[:rows], frame[rows:], labels[rows:], group)


def dates_as_numbers(frame: pd.DataFrame, with_parts: bool) -> pd.DataFrame:
    """The parts are the month and the weekday, which a user would add by hand."""
    frame = frame.copy()
    for name in frame.select_dtypes("datetime").columns:
        if with_parts:
            frame[f"{name}_month"] = frame[name].dt.month
            frame[f"{name}_weekday"] = frame[name].dt.weekday
        frame[name] = frame[name].astype("int64")
    return frame
