"""The README's pipeline from an empty home, against the same job as a Python script."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from ..harness import ROOT, Bench, Row, report

FLIGHTS = Path("examples/flights/flights.csv.gz")

LIGHTGBM_SETTINGS = {
    "row-wise": ["--layout", "row"],
    "column-wise": ["--layout", "col"],
    "row-wise and quantized": ["--layout", "row", "--quantized"],
    "column-wise and quantized": ["--layout", "col", "--quantized"],
}


def run(bench: Bench) -> None:
    table = bench.scratch / FLIGHTS
    table.parent.mkdir(parents=True)
    shutil.copy(ROOT.parent / FLIGHTS, table)
    pipeline = bench.scratch / "late.yaml"
    pipeline.write_text(readme_pipeline())

    ours = bench.millrace(pipeline)
    arguments = [table, "--model", bench.scratch / "late.txt", "--threads", bench.threads]
    peers = {name: bench.peer("baseline_first_run.py", *arguments, *flags) for name, flags in LIGHTGBM_SETTINGS.items()}
    setting = min(peers, key=lambda name: peers[name].seconds)
    peer = peers[setting]
    usual = bench.peer("baseline_first_run.py", *arguments, *LIGHTGBM_SETTINGS[setting], "--optional-imports")
    report(
        "The README's pipeline, from the command's start to its exit",
        f"Polars + LightGBM {peer.json['version']}, {setting}",
        [
            Row("Whole job, s", ours.seconds, peer.seconds),
            Row("Where LightGBM finds pandas and scikit-learn to import, s", ours.seconds, usual.seconds),
            Row("Peak memory, MiB", ours.peak_mib, peer.peak_mib),
            Row("AUC, each on its own test rows", ours.metric("report", "auc"), peer.json["auc"], "score"),
        ],
    )


def readme_pipeline() -> str:
    (pipeline,) = re.findall(r"^```yaml\n(.*?)^```", (ROOT.parent / "README.md").read_text(), re.DOTALL | re.MULTILINE)
    return str(pipeline)
