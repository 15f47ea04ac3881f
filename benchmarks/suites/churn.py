"""The reference job, stage by stage, against Polars and LightGBM (1,000,000 rows)."""

from __future__ import annotations

from ..harness import Bench, Row, report


def run(bench: Bench) -> None:
    rows = bench.rows or 1_000_000
    table = bench.table("churn", rows)
    ours = bench.millrace("churn.yaml", data=table)
    peer = bench.peer("baseline_churn.py", table, "--layout", "col", "--quantized", "--threads", bench.threads)
    stages = peer.json["seconds"]
    report(
        f"Churn, {rows:,} rows; the store takes {ours.store_bytes / 1e9:.2f} GB",
        f"Polars + LightGBM {peer.json['version']}",
        [
            Row("Read and split, s", ours.step_seconds("raw", "split"), stages["read"]),
            Row("Encode, s", ours.step_seconds("imputed", "encoded", "features"), stages["encode"]),
            Row("Bin and train, s", ours.step_seconds("train"), stages["bin"] + stages["train"]),
            Row("Evaluate, s", ours.step_seconds("report"), stages["predict"]),
            Row("Whole job, s", ours.seconds, peer.json["total_seconds"]),
            Row("Peak memory, MiB", ours.peak_mib, peer.peak_mib),
            Row("AUC", ours.metric("report", "auc"), peer.json["auc"], "score"),
        ],
    )
