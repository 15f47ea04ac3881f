"""The reference job at 19,074,476 rows against itself at a million (on request; needs 45 GB of disk)."""

from __future__ import annotations

from ..harness import Bench, Row, report

ON_REQUEST = True
STEPS = ("raw", "split", "imputed", "encoded", "features", "train", "report")


def run(bench: Bench) -> None:
    rows = bench.rows or 19_074_476
    small, full = (bench.millrace("churn.yaml", data=bench.table("churn", size)) for size in (1_000_000, rows))
    millions = rows / 1e6
    report(
        f"Churn, {rows:,} rows: {full.seconds:.0f} s, {full.peak_mib / 1024:.2f} GiB of memory, "
        f"a store of {full.store_bytes / 1e9:.1f} GB",
        "1,000,000 rows",
        [
            *(
                Row(f"`{step}`, s per million rows", full.step_seconds(step) / millions, small.step_seconds(step))
                for step in STEPS
            ),
            Row("Whole job, s per million rows", full.seconds / millions, small.seconds),
            Row("AUC", full.metric("report", "auc"), small.metric("report", "auc"), "score"),
        ],
        ours=f"{rows:,} rows",
    )
