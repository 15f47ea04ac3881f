"""The README's pipeline as a script, with Polars and LightGBM. Prints one JSON line.

It reads and splits the flights, trains two models, picks one on the validation rows, judges it on the
test rows, and saves it if it is good enough. The whole process is timed, imports included.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

# LightGBM imports these if they are installed, though this job needs none of them.
OPTIONAL_IMPORTS = ("sklearn", "pandas", "pyarrow", "matplotlib", "cffi", "dask", "graphviz")
HELD_OUT = 0.15
LEAST_AUC = 0.8


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, required=True, help="where to save the model")
    parser.add_argument("--layout", choices=["row", "col"], default="row", help="LightGBM's histogram layout")
    parser.add_argument("--quantized", action="store_true", help="LightGBM's use_quantized_grad")
    parser.add_argument("--optional-imports", action="store_true", help="let LightGBM import what it finds")
    parser.add_argument("--threads", type=int, default=2)
    return parser.parse_args()


def auc(label: Any, score: Any) -> float:
    import numpy as np

    _, group, counts = np.unique(score, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - (counts - 1) / 2)[group]
    positives = int(label.sum())
    return float((ranks[label].sum() - positives * (positives + 1) / 2) / positives / (label.size - positives))


def main() -> None:
    args = parse_args()
    os.environ["POLARS_MAX_THREADS"] = str(args.threads)  # read when Polars is imported
    if not args.optional_imports:
        hidden: dict[str, Any] = dict.fromkeys(OPTIONAL_IMPORTS)
        sys.modules.update(hidden)
    import lightgbm
    import numpy as np
    import polars as pl

    frame = pl.read_csv(args.data).drop("date", "flight", "tailnum")
    y = frame.drop_in_place("late").to_numpy()
    categories = [at for at, dtype in enumerate(frame.dtypes) if dtype == pl.String]
    x = frame.with_columns(pl.col(pl.String).cast(pl.Categorical).to_physical()).cast(pl.Float32).to_numpy(order="c")
    lot = np.random.default_rng(1).random(len(y))
    test = lot < HELD_OUT
    train = lot >= 2 * HELD_OUT
    valid = ~test & ~train

    params = {
        "objective": "binary",
        f"force_{args.layout}_wise": True,
        "use_quantized_grad": args.quantized,
        "num_threads": args.threads,
        "metric": "none",
        "verbosity": -1,
    }
    data = lightgbm.Dataset(x[train], y[train], categorical_feature=categories, params=params)
    models = [lightgbm.train({**params, "num_leaves": leaves}, data, keep_training_booster=True) for leaves in (15, 63)]
    best = max(models, key=lambda model: auc(y[valid], model.predict(x[valid], num_threads=args.threads)))
    judged = auc(y[test], best.predict(x[test], num_threads=args.threads))
    if judged < LEAST_AUC:
        sys.exit(f"an AUC of {judged} is too low")
    best.save_model(args.model)
    print(json.dumps({"version": lightgbm.__version__, "auc": judged}))


if __name__ == "__main__":
    main()
