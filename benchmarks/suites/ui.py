"""Opening and scrolling a large graph, sweep and log in the web UI, each beside a small one."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys

from ..harness import ROOT, Bench, Row, report

UNITS = {"graph": "steps", "sweep": "tasks", "log": "lines"}


def run(bench: Bench) -> None:
    figures = bench.scratch / "figures.json"
    environment = {**os.environ, "MILLRACE_BIN": str(bench.binary.resolve()), "FIGURES": str(figures)}
    subprocess.run([ROOT.parent / "scripts" / "test-ui", "--benchmark"], env=environment, stdout=sys.stderr, check=True)
    for view, (large, small) in json.loads(figures.read_text()).items():
        opening = [statistics.median(side["openings"]) for side in (large, small)]
        rate = [1000 / statistics.mean(side["frames"]) for side in (large, small)]
        slow = [statistics.quantiles(side["frames"], n=20)[-1] for side in (large, small)]
        rows = [
            Row("Opening, ms", opening[0], opening[1]),
            Row("Frames a second", rate[0], rate[1], kind="rate"),
            Row("95th percentile frame, ms", slow[0], slow[1]),
        ]
        report(f"The {view} view", f"{small['size']:,} {UNITS[view]}", rows, ours=f"{large['size']:,} {UNITS[view]}")
