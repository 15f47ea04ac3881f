"""Reading CSV, wide and numeric or narrow with text and dates, against Polars."""

from __future__ import annotations

from collections.abc import Callable

import polars as pl

from ..harness import ROOT, Bench, Row, report

FLIGHTS = ROOT.parent / "examples" / "flights" / "flights.csv.gz"


def run(bench: Bench) -> None:
    rows = bench.rows or 200_000
    flights = pl.read_csv(FLIGHTS)
    tables: dict[str, Callable[[], pl.DataFrame]] = {
        "Churn": lambda: pl.read_parquet(bench.table("churn", rows)),
        "Flights": lambda: flights.sample(rows * 25, with_replacement=True, seed=1),
    }
    results = []
    for name, table in tables.items():
        path = bench.scratch / "table.csv"
        table().write_csv(path)
        ours = bench.millrace("read.yaml", data=path)
        peer = bench.peer("baseline_csv.py", path, "--threads", bench.threads)
        what = f"{name}, {peer.json['rows']:,} rows, {path.stat().st_size / 1e6:.0f} MB"
        results.append(Row(f"{what}, s", ours.step_seconds("raw"), peer.json["seconds"]))
        results.append(Row(f"{name}, peak memory, MiB", ours.peak_mib, peer.peak_mib))
    report("CSV; millrace also hashes the file and stores the table durably", f"Polars {peer.json['version']}", results)
