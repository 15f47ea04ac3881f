"""Times one library's predictions with the trees of a LightGBM file, and prints one JSON line.

The rows are a matrix of float32 in memory. Loading, compiling and building TL2cgen's own matrix are not timed.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import polars as pl

TOLERANCE = 2e-5
"""Of a probability. XGBoost and lleaves add in single precision."""

Matrix = np.typing.NDArray[np.float32]
Predict = Callable[[], Any]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a LightGBM text model")
    parser.add_argument("rows", type=Path, help="the model's features as Parquet, then `label`")
    parser.add_argument("expected", type=Path, help="millrace's predictions")
    parser.add_argument("--engine", choices=ENGINES, required=True)
    parser.add_argument("--compiled", type=Path, required=True, help="where compiled models are kept")
    parser.add_argument("--block", type=int, default=34, help="the trees in one of lleaves's cache blocks")
    parser.add_argument("--quantize", action="store_true", help="TL2cgen's integer thresholds")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--times", type=int, default=3)
    args = parser.parse_args()

    booster = lightgbm.Booster(model_file=args.model)
    rows = as_matrix(pl.read_parquet(args.rows).drop("label"), booster)
    predict = ENGINES[args.engine](booster, rows, args)
    seconds = []
    for _ in range(args.times):
        start = time.perf_counter()
        predicted = predict()
        seconds.append(time.perf_counter() - start)

    expected = pl.read_parquet(args.expected).select("^probability.*$").to_numpy()
    error = np.abs(predicted.reshape(expected.shape) - expected).max()
    if not error <= TOLERANCE:
        sys.exit(f"{args.engine}'s predictions differ from millrace's by up to {error}")
    result = {
        "version": version(packages_distributions()[args.engine][0]),
        "rows": rows.shape[0],
        "features": rows.shape[1],
        "seconds": min(seconds),
    }
    print(json.dumps(result))


def as_matrix(frame: pl.DataFrame, booster: lightgbm.Booster) -> Matrix:
    """With text as the model's codes."""
    texts = frame.select(pl.col(pl.String)).columns
    for name, levels in zip(texts, booster.pandas_categorical or [], strict=True):
        codes = {level: code for code, level in enumerate(levels) if isinstance(level, str)}
        frame = frame.with_columns(pl.col(name).replace_strict(codes, default=None))
    return frame.cast(pl.Float32).to_numpy(order="c")


def with_lightgbm(booster: lightgbm.Booster, rows: Matrix, args: argparse.Namespace) -> Predict:
    return lambda: booster.predict(rows, num_threads=args.threads)


def with_xgboost(booster: lightgbm.Booster, rows: Matrix, args: argparse.Namespace) -> Predict:
    from to_xgboost import to_xgboost

    model = to_xgboost(booster.dump_model())
    model.set_param({"nthread": args.threads})
    return lambda: model.inplace_predict(rows)


def with_lleaves(booster: lightgbm.Booster, rows: Matrix, args: argparse.Namespace) -> Predict:
    import lleaves

    with tempfile.NamedTemporaryFile() as file:
        # It needs `tree_sizes`, which LightGBM adds.
        booster.save_model(file.name)
        model = lleaves.Model(file.name)
        model.compile(compiled_path(args, ".o"), fblocksize=args.block, fcodemodel="small", use_fp64=False)
    return lambda: model.predict(rows, n_jobs=args.threads)


def with_tl2cgen(booster: lightgbm.Booster, rows: Matrix, args: argparse.Namespace) -> Predict:
    import tl2cgen
    import treelite

    library = compiled_path(args, ".so")
    if not library.exists():
        # It takes the likelier branch of each split from the file's counts of rows.
        model = treelite.frontend.from_lightgbm(booster)
        params = {"quantize": int(args.quantize), "parallel_comp": 8}
        tl2cgen.export_lib(model, "gcc", library, params, options=["-march=native"])
    predictor = tl2cgen.Predictor(library, nthread=args.threads)
    matrix = tl2cgen.DMatrix(rows)
    return lambda: predictor.predict(matrix)


def compiled_path(args: argparse.Namespace, suffix: str) -> Path:
    """Compiling takes minutes, so the result is kept under a digest of what went into it."""
    setting = [args.engine, version(args.engine), args.block, args.quantize]
    digest = hashlib.sha256(args.model.read_bytes() + json.dumps(setting).encode()).hexdigest()
    args.compiled.mkdir(parents=True, exist_ok=True)
    return Path(args.compiled, digest + suffix)


ENGINES = {"lightgbm": with_lightgbm, "xgboost": with_xgboost, "lleaves": with_lleaves, "tl2cgen": with_tl2cgen}

if __name__ == "__main__":
    main()
