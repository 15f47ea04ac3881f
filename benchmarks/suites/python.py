"""The Python package: importing, `fit` against LightGBM, and a `python` step (only on request).

`--millrace` must be the command of a virtual environment that has the wheel and pandas.
"""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

from ..harness import ROOT, Bench, Peer, Row, report, say
from ..processes import Failed, measure

ON_REQUEST = True

LIGHTGBM = [["--layout", layout, *quantized] for layout in ("col", "row") for quantized in ([], ["--quantized"])]
EQUAL_AUC = 0.002
WARM_STEPS = 100

IMPORT = """
import json, time
start = time.perf_counter()
import millrace
print(json.dumps({"seconds": time.perf_counter() - start}))
"""
FIRST_FIT = """
import json, sys, time, millrace, pandas
frame = pandas.read_csv(sys.argv[1], nrows=1000).drop(columns="date")
start = time.perf_counter()
millrace.fit(frame, label="late", progress=False)
print(json.dumps({"seconds": time.perf_counter() - start}))
"""
DOES_NOTHING = """
import pyarrow

def step(rows: pyarrow.Table) -> pyarrow.Table:
    return rows
"""


def run(bench: Bench) -> None:
    require_wheel(bench)
    imported = in_wheel(bench, "-c", IMPORT).json["seconds"]
    first_fit = in_wheel(bench, "-c", FIRST_FIT, ROOT.parent / "examples/flights/flights.csv.gz").json["seconds"]
    report(
        "The Python package",
        "Target",
        [
            Row("import millrace, s", imported, 0.3),
            Row("The first fit, of 1,000 rows, from an empty home, s", first_fit, 5),
            Row("A warm python step that does nothing, ms", 1000 * warm_step_seconds(bench), 50),
        ],
    )
    compare_fit(bench, bench.rows or 1_000_000)


def require_wheel(bench: Bench) -> None:
    if not bench.binary.with_name("python").exists():
        raise Failed("install the wheel and pandas in a virtual environment, and give --millrace its bin/millrace")


def in_wheel(bench: Bench, *arguments: object) -> Peer:
    """Runs the wheel's Python with an empty home. It prints JSON that has `seconds`."""

    def once() -> Peer:
        say("running the wheel's Python")
        home = Path(tempfile.mkdtemp(dir=bench.scratch))
        done = measure([bench.binary.with_name("python"), *arguments], bench.environment(home))
        return Peer(done.seconds, done.peak_mib, json.loads(done.stdout))

    return bench.median(once, lambda peer: peer.json["seconds"])


def warm_step_seconds(bench: Bench) -> float:
    """What each further step adds to a whole run, with its dispatch and the storing of its table."""
    (bench.scratch / "rows.csv").write_text("x\n1\n2\n")
    (bench.scratch / "nothing.py").write_text(DOES_NOTHING)

    def chain_seconds(length: int) -> float:
        steps: dict[str, object] = {"step0": {"uses": "read", "with": {"path": "rows.csv"}}}
        step = {"uses": "python", "with": {"function": "nothing.py:step"}, "cache": False}
        steps |= {f"step{index + 1}": step | {"in": f"step{index}"} for index in range(length)}
        pipeline = bench.scratch / f"chain-of-{length}.yaml"
        pipeline.write_text(json.dumps({"steps": steps}))
        return bench.millrace(pipeline).seconds

    return (chain_seconds(1 + WARM_STEPS) - chain_seconds(1)) / WARM_STEPS


def compare_fit(bench: Bench, rows: int) -> None:
    common = [bench.table("churn", rows + rows // 5), "--rows", rows, "--threads", bench.threads, "--engine"]
    ours = in_wheel(bench, ROOT / "peers/train_on_frame.py", *common, "millrace")
    peers = [(bench.peer("train_on_frame.py", *common, "lightgbm", *setting), setting) for setting in LIGHTGBM]
    as_good = [(peer, setting) for peer, setting in peers if peer.json["auc"] >= ours.json["auc"] - EQUAL_AUC]
    peer, setting = min(as_good or peers, key=lambda pair: pair[0].json["seconds"])
    report(
        f"Training on a frame of {rows:,} rows and {ours.json['features']} features, from an empty home",
        " ".join(["lightgbm", peer.json["version"], *setting]),
        [
            Row("Train, s", ours.json["seconds"], peer.json["seconds"]),
            Row("Peak memory with the frame, MiB", ours.peak_mib, peer.peak_mib),
            Row("AUC", ours.json["auc"], peer.json["auc"], "score"),
        ],
    )
