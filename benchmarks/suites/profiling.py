"""What the always-on profiler costs: the reference job with and without it, in turns (1,000,000 rows)."""

from __future__ import annotations

import shutil
from statistics import median

from ..harness import ROOT, Bench, Row, report, say
from ..processes import measure


def run(bench: Bench) -> None:
    rows, pairs = bench.rows or 1_000_000, max(bench.repeat, 3)
    table, home = bench.table("churn", rows), bench.scratch / "home"
    command = [bench.binary, "run", ROOT / "pipelines/churn.yaml", "--threads", bench.threads, "-p", f"data={table}"]
    seconds: dict[str, list[float]] = {"on": [], "off": []}
    for pair in range(pairs):
        for setting in ("on", "off") if pair % 2 else ("off", "on"):
            seconds[setting].append(measure(command, {**bench.environment(home), "MILLRACE_PROFILES": setting}).seconds)
            say(f"profiles {setting}: {seconds[setting][-1]:.2f} s")
            shutil.rmtree(home, ignore_errors=True)
    lines = [
        Row("Whole job, median, s", median(seconds["on"]), median(seconds["off"])),
        Row("Whole job, fastest, s", min(seconds["on"]), min(seconds["off"])),
    ]
    report(f"Churn, {rows:,} rows, {pairs} runs each", "Without profiles", lines, ours="With profiles")
