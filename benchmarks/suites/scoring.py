"""Scoring with the reference model, in batch and through the HTTP route, against LightGBM's predict."""

from __future__ import annotations

import http.client
import json
import re
import statistics
import subprocess
import time
from pathlib import Path

import polars as pl

from ..harness import Bench, Row, report
from ..processes import Failed, measure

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
    latencies = route_latencies(bench, home, table)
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


def route_latencies(bench: Bench, home: Path, table: Path) -> list[float]:
    """Milliseconds for each of many different rows, sent one at a time over one connection."""
    rows = pl.read_parquet(table, n_rows=WARM_UP + REQUESTS).drop("label", "is_validation").to_dicts()
    environment = bench.environment(home)
    token = measure([bench.binary, "token", "create", "benchmark", "--role", "operator"], environment).stdout.strip()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    log = bench.scratch / "server.log"
    with log.open("w") as errors:
        server = subprocess.Popen([bench.binary, "server", "--listen", "127.0.0.1:0"], env=environment, stderr=errors)
    try:
        while not (listening := re.search(r"listening on http://(\S+)\n", log.read_text())):
            if server.poll() is not None:
                raise Failed(f"the server did not start:\n{log.read_text()}")
            time.sleep(0.05)
        connection = http.client.HTTPConnection(listening[1], timeout=60)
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
    finally:
        server.terminate()
        server.wait()
