"""Writes a synthetic table as Parquet: 50 numeric columns, and ten classes from a small random network."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import polars as pl

FEATURES, HIDDEN, CLASSES = 50, 32, 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, required=True)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    rng = np.random.default_rng(1)
    first = rng.normal(size=(FEATURES, HIDDEN)) * (rng.random((FEATURES, HIDDEN)) < 0.06)
    second = rng.normal(size=(HIDDEN, CLASSES))
    x = rng.standard_normal((args.rows, FEATURES), dtype=np.float32)
    label = (np.tanh(x @ first) @ second + rng.gumbel(size=(args.rows, CLASSES))).argmax(axis=1)
    x[:, ::3] = np.round(x[:, ::3] * 4)  # a third of the columns have few distinct values
    pl.DataFrame({f"x{j:02d}": x[:, j] for j in range(FEATURES)} | {"label": label}).write_parquet(args.out)


if __name__ == "__main__":
    main()
