"""The three main encoders as WebAssembly, against the same code compiled natively (1,000,000 rows, one thread)."""

from __future__ import annotations

import json

from ..harness import ROOT, Bench, Row, build, report, say
from ..processes import measure

ENCODERS = ("impute", "target_encode", "count_vectorize")


def run(bench: Bench) -> None:
    rows = bench.rows or 1_000_000
    say("building the encoders both ways")
    for name in ENCODERS:
        source, wasm = ROOT.parent / "plugins" / name, bench.scratch / f"{name}.wasm"
        measure([bench.binary, "plugin", "build", source, "--to", wasm], bench.environment(bench.scratch / "home"))
    program = build("bench-encoders")

    seconds = json.loads(measure([program, bench.scratch, rows]).stdout)
    lines = [Row(f"`{name}`, s", seconds[name]["sandboxed"], seconds[name]["native"]) for name in ENCODERS]
    lines.append(Row("All three, s", sum(line.ours for line in lines), sum(line.theirs for line in lines)))
    compiling = sum(seconds[name]["compile"] for name in ENCODERS)
    report(f"Fit and apply, {rows:,} rows; compiling takes {compiling:.2f} s once", "Native", lines, ours="WebAssembly")
