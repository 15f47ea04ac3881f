"""Writes tables, then compares the models that millrace trained on them with LightGBM's own."""

import json
import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import mean_gamma_deviance, ndcg_score

FEATURES = ["a", "b", "c", "d"]


def write():
    """The features have few values, so that both libraries choose the same bins. A query's rows are scattered."""
    rng = np.random.default_rng(3)
    rows = 3000
    table = pd.DataFrame(rng.integers(1, 41, (rows, len(FEATURES))), columns=FEATURES)
    signal = (table.a + table.b * (table.c > 15) - 0.5 * table.d) / 25
    table["query"] = rng.integers(0, 100, rows)
    table["weight"] = rng.choice([0.5, 1, 2], rows)
    labels = {
        "grade": np.digitize(signal + rng.normal(0, 0.5, rows), [1, 1.7, 2.2]),
        "claim": rng.poisson(np.exp(signal - 1)) * rng.gamma(2, size=rows),
        "cost": rng.gamma(4, np.exp(signal)),
    }
    for name, label in labels.items():
        table.assign(**{name: label}).to_csv(f"{name}.csv", index=False)


def train(label, options):
    """The table, LightGBM's model, and its last metrics."""
    table = pd.read_csv(f"{label}.csv").sort_values("query", kind="stable")
    sizes = table.groupby("query").size()
    data = lightgbm.Dataset(table[FEATURES], table[label], weight=table["weight"], group=sizes)
    history = {}
    options = {"verbosity": -1, "num_threads": 1, **options}
    model = lightgbm.train(options, data, valid_sets=[data], callbacks=[lightgbm.record_evaluation(history)])
    return table, model, {name: values[-1] for name, values in history["training"].items()}


def ndcg(table, scores, options):
    """By scikit-learn, which shares gains among equal scores as millrace does."""
    gains = np.array(options.get("label_gain", [0, 1, 3, 7]))
    values, weights = [], []
    for _, rows in table.assign(score=scores).groupby("query"):
        found = ndcg_score([gains[rows.grade]], [rows.score], k=options.get("eval_at", 10))
        values.append(found if rows.grade.any() else 1)
        weights.append(rows.weight.mean())
    return np.average(values, weights=weights)


def compare_exactly(label, options, file, metrics):
    table, theirs, expected = train(label, options)
    ours = lightgbm.Booster(model_file=file).predict(table[FEATURES])
    np.testing.assert_allclose(ours, theirs.predict(table[FEATURES]), rtol=1e-3, atol=1e-3, err_msg=str(options))
    if "l2" in expected:
        expected = {"mse": expected["l2"]}
    elif label == "grade":
        expected = {"ndcg": ndcg(table, ours, options)}
    elif "gamma_deviance" in expected:
        # LightGBM's is a sum over the rows.
        expected["gamma_deviance"] = mean_gamma_deviance(table[label], ours, sample_weight=table["weight"])
    for name, value in expected.items():
        np.testing.assert_allclose(metrics[name], value, rtol=5e-4, err_msg=f"{name} of {options}")


def compare():
    results = json.loads(Path("results.json").read_text())
    random = [result for result in results if "extra_trees" in result["options"]]
    exact = [result for result in results if result not in random]
    for result in exact:
        compare_exactly(**result)

    options = random[0]["options"]
    theirs = [train("cost", {**options, "extra_seed": 100 * seed})[2]["l2"] for seed in range(20)]
    ours = np.mean([result["metrics"]["mse"] for result in random])
    assert min(theirs) < ours < max(theirs), f"{ours} is not within {sorted(theirs)}"
    print(f"{len(exact)} models are the same, and {len(random)} as good")


{"write": write, "compare": compare}[sys.argv[1]]()
