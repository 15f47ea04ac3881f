"""Writes tables for the export test, then compares millrace's predictions with LightGBM's."""

import sys

import lightgbm
import numpy as np
import pandas as pd

OBJECTIVES = ["binary", "multiclass", "regression", "quantile", "huber", "poisson"]
CATEGORIES = ["[a].[b]", "größe"]


def features(rng, rows):
    def with_nulls(values):
        return pd.Series(values).mask(rng.random(rows) < 0.15)

    return pd.DataFrame(
        {
            "distance, km": with_nulls(rng.normal(size=rows).astype("float32")),
            "distance_ km": rng.normal(0.3, size=rows),
            "only its nulls matter": with_nulls(rng.random(rows)),
            "count": rng.poisson(2, rows),
            "[a].[b]": with_nulls([f'"{code}", é' for code in rng.integers(0, 70, rows)]),
            "größe": rng.choice(["s", "m", "l"], rows),
        }
    )


def write():
    rng = np.random.default_rng(1)
    x = features(rng, 3000)
    signal = x.iloc[:, 0].fillna(2) + x.iloc[:, 1] + 2 * x.iloc[:, 2].isna() + 0.3 * x["count"] + (x["größe"] == "m")
    signal += x["[a].[b]"].str.contains("[1357]", na=True) * 2 + rng.normal(size=len(x))
    labels = {"binary": signal > 3, "multiclass": np.digitize(signal, [2, 4]) + 3, "poisson": signal.clip(0).round()}
    for name in OBJECTIVES:
        x.assign(label=labels.get(name, signal)).to_parquet(f"{name}.parquet")

    # What training never saw: nulls in full columns, new levels and infinities.
    new = features(rng, 600)
    new.loc[0:40, "distance_ km"] = np.nan
    new.loc[30:70, "größe"] = None
    new.loc[60:90, "[a].[b]"] = "new"
    new.loc[100:120, "only its nulls matter"] = np.inf
    new.loc[110:130, "distance_ km"] = -np.inf
    new.to_parquet("new.parquet")


def compare():
    new = pd.read_parquet("new.parquet").astype(dict.fromkeys(CATEGORIES, "category"))
    for name in OBJECTIVES:
        model = lightgbm.Booster(model_file=f"{name}.txt")
        assert model.feature_importance().all(), f"{name} leaves a column untested"
        scores = pd.read_parquet(f"{name}-scores.parquet")
        ours = scores.filter(like="probability" if name in ("binary", "multiclass") else "prediction")
        np.testing.assert_allclose(model.predict(new), ours.to_numpy().squeeze(), rtol=0, atol=1e-9, err_msg=name)
        # SHAP values rely on the row counts, and add up to the raw score only if the whole tree is sound.
        shares = model.predict(new, pred_contrib=True).reshape(len(new), -1, new.shape[1] + 1).sum(axis=2)
        np.testing.assert_allclose(shares.squeeze(), model.predict(new, raw_score=True), atol=1e-9)
    print(len(OBJECTIVES), "models agree")


{"write": write, "compare": compare}[sys.argv[1]]()
