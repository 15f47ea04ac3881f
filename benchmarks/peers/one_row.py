"""Times one library on many different rows, each scored once and alone, and prints one JSON line."""

from __future__ import annotations

import argparse
import ctypes
import json
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 10_000

Calls = Sequence[Callable[[], object]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=ENGINES)
    parser.add_argument("model", type=Path)
    parser.add_argument("rows", type=Path, help="Parquet, with the model's columns and `label`")
    args = parser.parse_args()
    rows = pa.table(next(pq.ParquetFile(args.rows).iter_batches(ROWS))).drop_columns("label")
    seconds = []
    for call in ENGINES[args.engine](args.model, rows):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    print(json.dumps({"seconds": statistics.median(seconds), "p99_seconds": statistics.quantiles(seconds, n=100)[98]}))


def with_millrace(path: Path, rows: pa.Table) -> Calls:
    import millrace

    model = millrace.load(path)
    return [partial(model.predict_row, row) for row in rows.to_pylist()]


def with_lightgbm(path: Path, rows: pa.Table) -> Calls:
    import lightgbm

    booster = lightgbm.Booster(model_file=path)
    return [partial(booster.predict, row[None], num_threads=1) for row in as_matrix(rows, booster)]


def with_lightgbm_c(path: Path, rows: pa.Table) -> Calls:
    """LGBM_BoosterPredictForMatSingleRowFast, which its Python package does not offer. Pointers are made beforehand."""
    import lightgbm

    library = vars(lightgbm.basic)["_LIB"]
    booster = lightgbm.Booster(model_file=path)
    matrix = as_matrix(rows, booster)
    probabilities = float32 = first_round = 0
    all_rounds = -1
    config = ctypes.c_void_p()
    settings = [probabilities, first_round, all_rounds, float32, matrix.shape[1], b"num_threads=1"]
    library.LGBM_BoosterPredictForMatSingleRowFastInit(booster._handle, *settings, ctypes.byref(config))
    count = ctypes.byref(ctypes.c_int64())
    result = (ctypes.c_double * booster.num_model_per_iteration())()
    predict = library.LGBM_BoosterPredictForMatSingleRowFast
    calls = [partial(predict, config, row.ctypes.data_as(ctypes.c_void_p), count, result) for row in matrix]
    calls[0]()
    if list(result) != np.asarray(booster.predict(matrix[:1])).ravel().tolist():
        raise SystemExit("LightGBM's two ways give different numbers")
    # `config` points into the booster.
    config.booster = booster  # type: ignore[attr-defined]
    return calls


def as_matrix(rows: pa.Table, booster: Any) -> Any:
    import baseline_scoring
    import polars as pl

    return baseline_scoring.as_matrix(pl.DataFrame(rows), booster)


ENGINES = {"millrace": with_millrace, "lightgbm": with_lightgbm, "lightgbm_c": with_lightgbm_c}

if __name__ == "__main__":
    main()
