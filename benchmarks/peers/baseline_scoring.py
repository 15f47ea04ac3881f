"""Times LightGBM's predict, for a whole table and for single rows, on rows that are already encoded and in memory."""

from __future__ import annotations

import argparse
import json
import statistics
import time
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a LightGBM text model")
    parser.add_argument("features", type=Path, help="the model's features as Parquet, then `label` and `split`")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    booster = lightgbm.Booster(model_file=args.model)
    rows = pl.read_parquet(args.features).drop("label", "split").cast(pl.Float32).to_numpy(order="c")

    def seconds(some: np.typing.NDArray[np.float32], threads: int) -> float:
        start = time.perf_counter()
        booster.predict(some, num_threads=threads)
        return time.perf_counter() - start

    batch = min(seconds(rows, args.threads) for _ in range(3))
    single = statistics.median(seconds(rows[row : row + 1], 1) for row in range(min(1000, len(rows))))
    print(json.dumps({"version": lightgbm.__version__, "batch_seconds": batch, "row_seconds": single}))


if __name__ == "__main__":
    main()
