"""`gbdt` on a narrow table and a multiclass one, against LightGBM and XGBoost."""

from __future__ import annotations

from pathlib import Path

from ..harness import Bench, Row, report

SETTINGS: dict[str, list[list[str]]] = {
    "lightgbm": [
        ["--layout", "col"],
        ["--layout", "row"],
        ["--layout", "col", "--quantized"],
        ["--layout", "row", "--quantized"],
    ],
    "xgboost": [[]],
}


def run(bench: Bench) -> None:
    compare(bench, "Flights", bench.table("flights"), "binary", 500)
    compare(bench, "Ten classes", bench.table("multiclass", bench.rows or 200_000), "multiclass", 100)


def compare(bench: Bench, title: str, table: Path, objective: str, rounds: int) -> None:
    ours = bench.millrace("trees.yaml", data=table, objective=objective, rounds=rounds)
    for engine, settings in SETTINGS.items():
        common = [table, "--engine", engine, "--rounds", rounds, "--threads", bench.threads]
        peers = [(bench.peer("baseline_trees.py", *common, *setting).json, setting) for setting in settings]
        peer, setting = min(peers, key=lambda pair: pair[0]["train_seconds"])
        report(
            f"{title}, {peer['rows']:,} rows, {peer['features']} features, {rounds} rounds",
            " ".join([engine, peer["version"], *setting]),
            [
                Row("Bin and train, s", ours.step_seconds("train"), peer["train_seconds"]),
                Row("Predict every row, s", ours.step_seconds("scores"), peer["predict_seconds"]),
                Row("Log loss", ours.metric("train", "logloss"), peer["logloss"], "score"),
                Row("Accuracy", ours.metric("train", "accuracy"), peer["accuracy"], "score"),
            ],
        )
