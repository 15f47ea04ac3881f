"""Writes tables, then gives LightGBM the frames that pandas reads from CSV files, as a user would."""

import sys

import lightgbm
import numpy as np
import pandas as pd

CODES = ["store", "zip", "version", "flag", "mixed"]


def rows(rng, count, step):
    """`step` is the grid of `ratio`. New rows have a finer one, which falls on the trees' thresholds."""
    x = pd.DataFrame(
        {
            "store": rng.choice(["7", "101", "3", "-2", ""], count),
            "zip": rng.choice(["02134", "90210", "00501", "10001"], count),
            "version": rng.choice(["7.10", "7.2", "8"], count),
            "flag": rng.choice(["True", "False"], count),
            "mixed": rng.choice(["1", "01", "x"], count),
            "ratio": (rng.integers(1, round(4 / step), count) * step).round(2),
        }
    )
    marked = x[CODES].isin(["101", "-2", "02134", "10001", "7.10", "True", "01"])
    return x.assign(y=marked.to_numpy() @ [90, 40, 20, 10, 5] + 30 * np.sin(9 * x["ratio"]))


def write():
    rng = np.random.default_rng(2)
    rows(rng, 2000, 0.2).replace("", None).astype({"ratio": "float32"}).to_parquet("train.parquet")
    rows(rng, 400, 0.1).drop(columns="y").to_csv("new.csv", index=False)

    x = rng.integers(0, 5, 2000)
    y = rng.random(2000) < 0.05 + 0.05 * x
    pd.DataFrame({"x": x, "w": np.where(y, 2.5, 1.0), "y": y.astype(int)}).to_csv("rare.csv", index=False)


def compare():
    model = lightgbm.Booster(model_file="model.txt")
    assert model.feature_importance().all(), "a column is left untested"
    ours = pd.read_csv("scores.csv")["prediction"]
    for types in [None, dict.fromkeys(CODES, str), {"store": "Int64"}]:
        frame = pd.read_csv("new.csv", dtype=types).astype(dict.fromkeys(CODES, "category"))
        np.testing.assert_allclose(model.predict(frame), ours, rtol=0, atol=1e-9, err_msg=str(types))
    print("the frames agree")


def unbalanced():
    table = pd.read_csv("rare.csv")
    for name, option in [("unbalance", {"is_unbalance": True}), ("scaled", {"scale_pos_weight": 4})]:
        data = lightgbm.Dataset(table[["x"]], table["y"], weight=table["w"])
        model = lightgbm.train({"objective": "binary", "verbosity": -1, **option}, data, num_boost_round=5)
        ours = pd.read_csv(f"{name}.csv")["probability"]
        np.testing.assert_allclose(ours, model.predict(table[["x"]]), rtol=0, atol=1e-3, err_msg=name)
    print("the classes weigh the same")


{"write": write, "compare": compare, "unbalanced": unbalanced}[sys.argv[1]]()
