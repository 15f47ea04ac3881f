"""`linear` on a sparse table of a million rows, against scikit-learn."""

from __future__ import annotations

from ..harness import Bench, Row, report


def run(bench: Bench) -> None:
    table = bench.table("sparse", bench.rows or 1_000_000, "libsvm")
    ours = bench.millrace("linear.yaml", data=table)
    logloss = ours.metric("train", "logloss")
    peer = bench.peer("baseline_linear.py", table, "--logloss", logloss, "--threads", bench.threads).json
    report(
        f"Sparse logistic regression, {peer['rows']:,} rows, {peer['features']:,} features",
        f"scikit-learn {peer['version']} {peer['solver']}, tol {peer['tolerance']}",
        [
            Row("Read, s", ours.step_seconds("raw"), peer["read_seconds"]),
            Row("Train, s", ours.step_seconds("train"), peer["train_seconds"]),
            Row("Log loss", logloss, peer["logloss"], "score"),
            Row("AUC", ours.metric("train", "auc"), peer["auc"], "score"),
        ],
    )
