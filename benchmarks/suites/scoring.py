"""Scoring with the reference model, in batch and through the HTTP route, against LightGBM's predict."""

from __future__ import annotations

import http.client
import json
import statistics
import time
from pathlib import Path
from urllib.parse import urlsplit

import polars as pl

from ..harness import Bench, Row, report
from ..processes import Failed, measure
from ..team import started

WARM_UP = 50
REQUESTS = 2000


def run(bench: Bench) -> None:
    rows = bench.rows or 200_000
    table = bench.table("churn", rows)
    home = bench.scratch / "home"
    ours = bench.millrace("scoring.yaml", home, data=table)
    model, features = bench.scratch / "model.txt", bench.scratch / "features.parquet"
    for step, path in (("train", model), ("features", features)):
        measure([bench.binary, "export", f"last/{step}", "--to", path], bench.environment(home))
    peer = bench.peer("baseline_scoring.py", model, features, "--threads", bench.threads)
    latencies = route_latencies(bench, table)
    report(
        "Scoring the same trees: millrace from raw rows, LightGBM from encoded rows in memory",
        f"LightGBM {peer.json['version']}",
        [
            Row(f"{rows:,} rows, s", ours.step_seconds("scores"), peer.json["batch_seconds"]),
            Row(
                "One row (millrace over HTTP), median ms", statistics.median(latencies), peer.json["row_seconds"] * 1e3
            ),
        ],
    )
    print(f"\nThe route's 99th percentile: {statistics.quantiles(latencies, n=100)[98]:.2f} ms")


def route_latencies(bench: Bench, table: Path) -> list[float]:
    """Milliseconds for each of many different rows, sent one at a time over one connection."""
    rows = pl.read_parquet(table, n_rows=WARM_UP + REQUESTS).drop("label", "is_validation").to_dicts()
    with started(bench) as team:
        connection = http.client.HTTPConnection(urlsplit(team.server()[1]).netloc, timeout=60)
        headers = {"Authorization": f"Bearer {team.token}", "Content-Type": "application/json"}
        latencies = []
        for body in [json.dumps({"rows": [row]}).encode() for row in rows]:
            start = time.perf_counter()
            connection.request("POST", "/api/v1/models/churn@production/predict", body, headers)
            response = connection.getresponse()
            reply = response.read()
            latencies.append((time.perf_counter() - start) * 1e3)
            if response.status != 200:
                raise Failed(f"the predict route answered {response.status}: {reply.decode()}")
        return latencies[WARM_UP:]
